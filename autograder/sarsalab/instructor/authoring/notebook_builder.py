"""Builds an assignment's notebook from its lesson. docs/authoring.md describes the format."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
lazy from nbgrader.preprocessors import ClearSolutions, LockCells

from sarsalab import config_schema
from sarsalab.engine.assignment import Assignment, Section
from sarsalab.engine.reference import Definition, Reference, find_definitions, get_source_span
from sarsalab.engine.reference_keys import execute_source
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError, report_authoring_errors
from sarsalab.i18n import Language, Text
from sarsalab.instructor.file_io import write_file

NOTEBOOK_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}
MISSING_PACKAGE_MESSAGE = Text(
    "This notebook needs the folders that came with it. Unzip them all, open it from there, "
    "and restart the kernel. On Colab, ask your instructor for the standalone notebook.",
    "这个笔记本需要随它一起下发的文件夹。请全部解压，从那里打开它，再重启内核。"
    "如果使用 Colab，请向老师索取单文件版（standalone）笔记本。",
)
FIND_PACKAGE_SOURCE = """import sys
from importlib.util import find_spec

sys.path.insert(0, "autograder")
if not find_spec("sarsalab"):
    raise FileNotFoundError("{message}")
"""
SETUP_SOURCE = """from sarsalab.notebook import check, lab_of, ready, start, total

start("{{ assignment }}", language="{{ language }}")
lab = lab_of("{{ assignment }}")"""
CONSTANTS_CELL_ID = "given-constants"
EXERCISE_HEADING = Text(
    "### ✏️ Exercise {number}: `{name}` ({points:g} points)",
    "### ✏️ 练习 {number}：`{name}`（{points:g} 分）",
)
GIVEN_HEADING = Text(
    "### `{name}` (given: just run its cell)", "### `{name}`（已给出，运行该单元格即可）"
)
QUESTION_FOOTER = Text(
    "*{points:g} points, marked by your instructor. Double-click the cell below to write in it.*",
    "本题 {points:g} 分，由老师评阅。请双击下面的 YOUR ANSWER HERE，把它换成你的回答。",
)
DUE_DATE_CELL_ID = "due-date"
DUE_DATE = Text("**Due:** {date}", "**截止时间：** {date}")
# Errors that a malformed directive or `{{ expression }}` can raise.
_LESSON_ERRORS = (ArithmeticError, NameError, OSError, SyntaxError, TypeError, ValueError)

# A line of prose, or a finished cell.
type LessonPart = str | NotebookNode


def build_source_notebook(assignment: Assignment, settings: Settings) -> NotebookNode:
    """Build the instructor's notebook, with solutions, model answers and nbgrader metadata."""
    return NotebookBuilder(assignment, settings).build_notebook()


def build_stub_notebook(assignment: Assignment, settings: Settings) -> NotebookNode:
    """Build the student's notebook, with a stub for every exercise."""
    notebook = build_source_notebook(assignment, settings)
    for preprocessor in (LockCells(), ClearSolutions()):
        notebook, _ = preprocessor.preprocess(notebook, {})
    return notebook


def get_stub_path(assignment: Assignment) -> Path:
    """Return the path of the student's notebook under `assignments/`."""
    return assignment.get_directory("assignments") / f"{assignment.name}.ipynb"


def write_stub(assignment: Assignment) -> None:
    """Write the student's notebook, with the default settings, to `get_stub_path`."""
    text = nbformat.writes(build_stub_notebook(assignment, Settings())) + "\n"
    write_file(get_stub_path(assignment), text.encode())


def get_cell_id(exercise: str) -> str:
    """Return the id of an exercise's solution cell. Cell ids cannot contain dots."""
    return exercise.replace(".", "-")


def load_docstring_translations(assignment: Assignment, language: Language) -> dict[str, str]:
    """Load translated docstrings by qualified name, such as "TileCoder.active_features"."""
    translations = {}
    for file_name, path in assignment.list_files("assignments").items():
        if Path(file_name).match(f"docstrings*.{language}.toml"):
            with config_schema.read_toml(path) as table:
                for name, docstring in table.items():
                    if not isinstance(docstring, str):
                        raise ValueError(f"{name} must be text in quotes, not {docstring!r}.")
                    translations[name] = docstring.strip()
    return translations


class NotebookBuilder:
    """Converts a lesson into a notebook. An instance builds one notebook.

    Args:
        assignment: The assignment.
        settings: The course's language, points and limits.
        due_date: The due date to state after the first cell, or "" for none.

    Attributes:
        constants: The numeric constants of the solution's given code, by name.
        rule_values: By the id of a prose cell, the values that its `{{ expressions }}` computed
            from `constants`. `build_notebook` fills it.
    """

    def __init__(self, assignment: Assignment, settings: Settings, due_date: str = "") -> None:
        self._due_date = due_date
        self._assignment = assignment
        self._settings = settings
        self._language = settings.language
        self._points = assignment.get_points(settings)

        reference = Reference(assignment)
        with report_authoring_errors(reference.path):
            starter = execute_source(reference.build_starter(), reference.path)
        self.constants: dict[str, float] = {
            name: value for name, value in vars(starter).items() if _is_number(value)
        }
        self.rule_values: dict[str, list[float]] = {}
        self._pending_rule_values: list[float] = []
        self._setting_values = {
            **asdict(settings.limits),
            "points": sum(self._points.values()),
            "language": self._language,
            "assignment": assignment.name,
        }
        self._unused_definitions = _split_definitions(
            _translate_docstrings(reference, self._language)
        )
        self._code_blocks = _load_code_blocks(assignment, self._language)
        self._directives: dict[str, Callable[..., Iterator[LessonPart]]] = {
            "code": self._expand_code,
            "exercise": self._expand_exercise,
            "given": self._expand_given,
            "include": self._expand_include,
            "question": self._expand_question,
        }

    def build_notebook(self) -> NotebookNode:
        """Build the instructor's notebook.

        Returns:
            The notebook, with solutions and model answers.

        Raises:
            UsageError: The lesson is malformed, repeats a cell, or omits a required directive.
        """
        lesson_path = self._get_localized_path("assignments", "lesson")
        cells: list[NotebookNode] = []
        prose_lines: list[str] = []
        for part in self._parse_lesson(lesson_path):
            if isinstance(part, str):
                prose_lines.append(part)
                continue
            if any(cell.id == part.id for cell in cells):
                raise UsageError(f"{lesson_path} includes the cell {part.id} twice.")
            # Prose is named after the next cell, so that an edit renames no other cell.
            cells += self._build_prose_cells(prose_lines, f"before-{part.id}")
            cells.append(part)
            prose_lines = []
        cells += self._build_prose_cells(prose_lines, "end")
        if self._due_date:
            text = DUE_DATE.format(date=self._due_date)[self._language]
            cells.insert(1, new_markdown_cell(text, id=DUE_DATE_CELL_ID))

        if missing_directives := self._list_missing_directives({cell.id for cell in cells}):
            raise UsageError(f"{lesson_path} lacks the line `{missing_directives[0]}`.")
        notebook: NotebookNode = new_notebook(
            cells=cells, metadata=nbformat.from_dict(NOTEBOOK_METADATA)
        )
        return notebook

    def _list_missing_directives(self, cell_ids: set[str]) -> list[str]:
        directives = [] if "setup" in cell_ids else ["@code setup"]
        for name in self._points:
            if f"check-{get_cell_id(name)}" not in cell_ids:
                directives.append(f"@exercise {name}")
        for name, source in self._unused_definitions.items():
            if source:
                directives.append(f"@given {name}".strip())
        return directives

    def _parse_lesson(self, path: Path) -> Iterator[LessonPart]:
        with report_authoring_errors(path):
            lines = _read_text(path).splitlines()
        is_in_code_fence = False
        for line_number, line in enumerate(lines, start=1):
            if line.startswith("```"):
                is_in_code_fence = not is_in_code_fence
            try:
                if line.startswith("@") and not is_in_code_fence:
                    yield from self._expand_directive(line)
                else:
                    yield self._substitute_expressions(line)
            except _LESSON_ERRORS as error:
                raise UsageError(
                    f"{path}, line {line_number}: cannot build {line!r}: {error}."
                ) from error

    def _expand_directive(self, line: str) -> Iterator[LessonPart]:
        directive, *arguments = line.removeprefix("@").split()
        if directive not in self._directives:
            raise ValueError(f"a directive is one of {', '.join(self._directives)}")
        return self._directives[directive](*arguments)

    def _expand_include(self, name: str) -> Iterator[LessonPart]:
        return self._parse_lesson(self._get_localized_path("assignments", name))

    def _expand_code(self, name: str) -> Iterator[LessonPart]:
        if name not in self._code_blocks:
            raise ValueError(f"cells.py has no line `# %% {name}`")
        source = self._substitute_expressions(self._code_blocks[name], minus_sign="-")
        yield new_code_cell(source.strip(), id=name)

    def _expand_given(self, name: str = "") -> Iterator[LessonPart]:
        is_exercise = any(name == exercise.partition(".")[0] for exercise in self._points)
        if is_exercise or name not in self._unused_definitions:
            raise ValueError(f"the solution has no given {name}, or the lesson already includes it")
        # The cell is not locked: nbgrader would undo an import that a student adds to it.
        if source := self._unused_definitions.pop(name):
            yield new_code_cell(source, id=f"given-{name}" if name else CONSTANTS_CELL_ID)

    def _expand_exercise(self, name: str) -> Iterator[LessonPart]:
        if name not in self._points:
            raise ValueError(f"assignment.toml lists no exercise {name}")
        yield f"\n{self._format_exercise_heading(name)}"

        cell_id = get_cell_id(name)
        # Several methods of a class can be exercises. The class appears with the first of them.
        if source := self._unused_definitions.pop(name.partition(".")[0], ""):
            metadata = _build_nbgrader_metadata(cell_id, is_solution=True)
            yield new_code_cell(source, id=cell_id, metadata=metadata)

        check_id = f"check-{cell_id}"
        metadata = _build_nbgrader_metadata(check_id, points=self._points[name])
        metadata["sarsalab"] = {"exercise": name}
        yield new_code_cell(f'check("{name}")', id=check_id, metadata=metadata)

    def _expand_question(self, name: str, points: str) -> Iterator[LessonPart]:
        yield f"\n{QUESTION_FOOTER.format(points=float(points))[self._language]}"
        # The rubric is part of the solution, which nbgrader drops before it stores the cell.
        # A MARK SCHEME region would be stored, and would reappear in the student's feedback.
        answer_path = self._get_localized_path("reference", f"written/{name}")
        answer = self._substitute_expressions(_read_text(answer_path))
        cell_id = f"written-{name}"
        metadata = _build_nbgrader_metadata(cell_id, is_solution=True, points=float(points))
        yield new_markdown_cell(answer.strip(), id=cell_id, metadata=metadata)

    def _format_exercise_heading(self, name: str) -> str:
        if name in self._settings.given:
            return GIVEN_HEADING.format(name=name)[self._language]
        graded = [exercise for exercise in self._points if exercise not in self._settings.given]
        heading = EXERCISE_HEADING.format(
            number=graded.index(name) + 1, name=name, points=self._points[name]
        )
        return heading[self._language]

    def _get_localized_path(self, section: Section, stem: str) -> Path:
        """Return the Markdown file in the course's language, or else the English one."""
        path = self._assignment.get_file(section, f"{stem}.{self._language}.md")
        return path if path.exists() else self._assignment.get_file(section, f"{stem}.en.md")

    def _substitute_expressions(self, text: str, minus_sign: str = "−") -> str:
        """Replace every `{{ expression }}` in `text` with its value."""

        def evaluate_expression(match: re.Match[str]) -> str:
            expression = match[1]
            value = eval(expression, self.constants | self._setting_values)
            if expression not in self._setting_values:
                self._pending_rule_values.append(value)
            return f"{value:.15g}".replace("-", minus_sign) if _is_number(value) else str(value)

        return re.sub(r"\{\{ (.+?) \}\}", evaluate_expression, text)

    def _build_prose_cells(self, lines: list[str], cell_id: str) -> list[NotebookNode]:
        """Build one Markdown cell, or none if the lines are blank."""
        self.rule_values[cell_id] = self._pending_rule_values
        self._pending_rule_values = []
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
        return [new_markdown_cell(text, id=cell_id)] if text else []


def _load_code_blocks(assignment: Assignment, language: Language) -> dict[str, str]:
    """Load the sources that `@code` can name: two built-in ones, and those in `cells.py`."""
    find_package = FIND_PACKAGE_SOURCE.format(message=MISSING_PACKAGE_MESSAGE[language])
    blocks = {"setup": find_package + SETUP_SOURCE, "total": "total()"}
    path = assignment.get_file("assignments", "cells.py")
    if path.exists():
        _, *names_and_sources = re.split(r"^# %% (\S+) *$", _read_text(path), flags=re.MULTILINE)
        blocks.update(zip(names_and_sources[::2], names_and_sources[1::2], strict=True))
    return blocks


def _split_definitions(source: str) -> dict[str, str]:
    """Split a module before every top-level definition.

    Args:
        source: The module's source code.

    Returns:
        By name, every definition with the statements that follow it. The key "" holds the code
        between the module's docstring and the first definition.
    """
    tree = ast.parse(source)
    docstring_line_count = tree.body[0].end_lineno if ast.get_docstring(tree) else 0
    starts = {"": len("".join(source.splitlines(keepends=True)[:docstring_line_count]))}
    for node in tree.body:
        if isinstance(node, Definition):
            starts[node.name] = get_source_span(node, source).start
    ends = [*list(starts.values())[1:], len(source)]
    return {
        name: source[starts[name] : end].strip() for name, end in zip(starts, ends, strict=True)
    }


def _translate_docstrings(reference: Reference, language: Language) -> str:
    """Return the solution's source, replacing the docstrings that have a translation."""
    translations = load_docstring_translations(reference.assignment, language)
    lines = reference.source.split("\n")
    # Work from the bottom up, so that the remaining line numbers stay valid.
    for name, node in reversed(find_definitions(ast.parse(reference.source)).items()):
        if name in translations and ast.get_docstring(node):
            original = node.body[0]
            text = translations[name]
            literal = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
            indented = textwrap.indent(literal, " " * original.col_offset)
            lines[original.lineno - 1 : original.end_lineno] = [indented]
    return "\n".join(lines)


def _build_nbgrader_metadata(
    grade_id: str, *, is_solution: bool = False, points: float | None = None
) -> dict[str, object]:
    fields: dict[str, object] = {
        "schema_version": 3,
        "grade_id": grade_id,
        "solution": is_solution,
        "locked": not is_solution,
        "grade": points is not None,
        "task": False,
    }
    if points is not None:
        fields["points"] = points
    return {"nbgrader": fields}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")
