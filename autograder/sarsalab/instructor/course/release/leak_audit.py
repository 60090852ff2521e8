"""Rejects a release that contains a solution, a model answer, hidden cases or known mistakes."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import NoReturn

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import SOLUTION_REGION, Reference
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.build_cache import load_reference
from sarsalab.instructor.authoring.notebook_builder import get_cell_id
from sarsalab.instructor.authoring.student_files import list_public_package_files
from sarsalab.instructor.course.config import CourseConfig
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_grade_id,
    get_nbgrader_metadata,
)
from sarsalab.instructor.course.release.content_extraction import ExtractedContent, extract_content
from sarsalab.instructor.course.release.function_extraction import extract_functions
from sarsalab.instructor.course.release.leak_matching import Passage, Secret
from sarsalab.instructor.course.release.solution_cells import (
    extract_hidden_attachments,
    find_uncleared_data,
)
from sarsalab.instructor.file_io import read_json
from sarsalab.instructor.runner.grading_config import can_sandbox, create_final_grader
from sarsalab.submission import Submission
lazy from sarsalab.instructor.course.release import wrapper_audit

FENCED_CODE_PATTERN = re.compile(r"^ *```.*?\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# Long texts are searched in overlapping windows of this many characters, to bound memory use.
WINDOW_LENGTH = 400_000
WINDOW_OVERLAP = 50_000
MAX_HEADING_BYTES = 80
SECRET_FILE_PATTERNS = {
    "written/*.md": "a model answer",
    "hidden*.py": "the hidden cases",
    "mistakes*.toml": "the known mistakes",
}

# Assignments share files and solutions, whose n-grams are then computed once.
_get_cached_passage = cache(Passage)


class LeakAudit:
    """Searches drafts for the secrets that all of a course's assignments have at construction."""

    def __init__(self, course: Course, config: CourseConfig) -> None:
        self._course = course
        self._config = config
        self._bundled_secrets: list[Secret] = []
        self._all_secrets: list[Secret] = []
        self._hidden_attachments: list[bytes] = []
        for name in config.assignment_names:
            assignment = config.registry[name]
            secrets = list_secrets(assignment, config.settings[name].given)
            self._all_secrets += secrets
            if assignment.root == BUNDLED_ROOT:
                self._bundled_secrets += secrets
        # The instructor may have rewritten solutions and model answers, or added questions.
        for name in config.assignment_names:
            for cell in _read_source_cells(course, name):
                self._all_secrets += _find_cell_secrets(cell, name, config.settings[name].given)
                self._hidden_attachments += filter(None, extract_hidden_attachments(cell))

        # Bundled code may resemble an instructor's one-line solution by coincidence. So the
        # package is not searched, and bundled assignments are searched only for bundled secrets.
        self._approved_files = {path.read_bytes() for path in list_public_package_files().values()}
        self._bundled_files = {
            path.read_bytes()
            for bundled in AssignmentRegistry(BUNDLED_ROOT)
            for section in ("assignments", "autograder")
            for path in bundled.list_files(section).values()
        }

    def validate_draft(self, draft: Path, name: str, standalone: bytes = b"") -> None:
        """Verify that a draft contains no secret.

        Args:
            draft: The directory that students would receive.
            name: The name of the draft's assignment.
            standalone: The content of the draft's standalone notebook, if it has one.

        Raises:
            UsageError: A file contains a secret. The message names the file to edit.
        """
        files = [
            (path.relative_to(draft), path.read_bytes())
            for path in sorted(draft.rglob("*"))
            if path.is_file()
        ]
        files.append((Path(f"{name}.ipynb"), standalone))
        snippets_by_path: dict[str, list[str]] = {}
        searched_files = set(self._approved_files)
        for relative_path, content in files:
            extracted = extract_content(content, searched_files)
            if leak := self._find_leak(content, extracted):
                self._reject_draft(name, relative_path, leak)
            searched_files.add(content)
            # The standalone notebook adds only its setup cell to the other files.
            if content not in self._bundled_files and content is not standalone:
                snippets_by_path[relative_path.as_posix()] = _list_snippets(extracted.texts)
        self._validate_functions(name, snippets_by_path)
        self._approved_files = searched_files

    def _validate_functions(self, name: str, snippets_by_path: Mapping[str, Sequence[str]]) -> None:
        """Reject a draft in which one of the instructor's functions solves an exercise."""
        # A notebook holds bundled code, which the project's own tests audit.
        assignment = self._config.registry[name]
        bundled = (
            AssignmentRegistry(BUNDLED_ROOT) if assignment.root != BUNDLED_ROOT else [assignment]
        )
        bundled_sources = [source for other in bundled for source in _list_notebook_sources(other)]
        functions = [
            function
            for function in extract_functions(snippets_by_path, bundled_sources)
            if function.name not in self._config.settings[name].given
        ]
        # Without a sandbox, calling a function with arbitrary arguments could destroy data.
        if not (functions and self._audited_exercises and can_sandbox()):
            return
        with closing(wrapper_audit.find_wrapper_leaks(functions, self._audited_exercises)) as leaks:
            if leak := next(leaks, None):
                description = (
                    f"a solution of {leak.exercise} in {leak.assignment_name}, as `{leak.wrapper}`"
                )
                self._reject_draft(name, Path(leak.function.path), description)

    @cached_property
    def _audited_exercises(self) -> list[wrapper_audit.AuditedExercise]:
        return [
            exercise
            for name in self._config.assignment_names
            for exercise in wrapper_audit.list_audited_exercises(
                self._config.registry[name], self._config.settings[name].given
            )
        ]

    def _reject_draft(self, name: str, relative_path: Path, leak: str) -> NoReturn:
        raise UsageError(
            f"{name} is not released: students would get {leak}, from "
            f"{self._get_origin_path(name, relative_path)}. "
            "Remove it, or put it in a solution cell between the markers."
        )

    def _find_leak(self, content: bytes, extracted: ExtractedContent) -> str | None:
        """Return the description of the first secret in a file, if there is one."""
        if content in self._bundled_files:
            return find_secret(extracted.texts, self._bundled_secrets)
        return (
            _find_uncleared_cell(extracted.cells)
            or _find_hidden_attachment(extracted, self._hidden_attachments)
            or find_secret(extracted.texts, self._all_secrets)
            or _find_passing_solution(extracted.texts, self._config)
        )

    def _get_origin_path(self, name: str, relative_path: Path) -> Path:
        """Return the instructor's file from which a file of the draft was generated."""
        root = self._config.registry[name].root
        if root != BUNDLED_ROOT and (root / relative_path).exists():
            return root / relative_path
        return self._course.get_directory("source", name) / relative_path


def list_secrets(assignment: Assignment, given: Collection[str] = ()) -> list[Secret]:
    """List the secrets in an assignment's `reference/`, except solutions of `given` exercises."""
    return _list_reference_secrets(load_reference(assignment), tuple(given))


def find_secret(texts: Sequence[str], secrets: Sequence[Secret]) -> str | None:
    """Return the name of the first secret that the concatenated texts contain, if any."""
    text = "\n".join(dict.fromkeys(texts))
    for start in range(0, len(text), WINDOW_LENGTH - WINDOW_OVERLAP):
        passage = Passage(text[start : start + WINDOW_LENGTH])
        for secret in secrets:
            if secret.is_in(passage):
                return secret.name
    return None


@cache
def _list_reference_secrets(reference: Reference, given: tuple[str, ...]) -> list[Secret]:
    secrets = [
        _make_solution_secret(region, reference.assignment.name)
        for region in SOLUTION_REGION.finditer(reference.source)
        if reference.find_owning_exercise(region) not in given
    ]
    # A release's recording contains the mistakes' names and hints by design.
    hints = "\n".join(
        f"{mistake.name} {mistake.hint.en}\n{mistake.hint.zh}"
        for mistake in chain.from_iterable(reference.mistakes.values())
    )
    public_ngrams = _get_cached_passage(hints).literal_ngrams
    for pattern, description in SECRET_FILE_PATTERNS.items():
        for path in reference.find_files(pattern):
            text = path.read_text(encoding="utf-8-sig")
            for part in _split_model_answer(text) if path.suffix == ".md" else [text]:
                ngrams = _get_cached_passage(part).literal_ngrams - public_ngrams
                secrets.append(Secret(description, ngrams))
    return secrets


def _read_source_cells(course: Course, assignment_name: str) -> list[NotebookCell]:
    path = course.get_notebook_path("source", assignment_name)
    return list(read_json(path)["cells"]) if path.is_file() else []


def _find_cell_secrets(
    cell: NotebookCell, assignment_name: str, given: Collection[str]
) -> Iterator[Secret]:
    source = get_cell_source(cell)
    if cell["cell_type"] == "code":
        if get_grade_id(cell) not in map(get_cell_id, given):
            for region in SOLUTION_REGION.finditer(source):
                yield _make_solution_secret(region, assignment_name)
    elif get_nbgrader_metadata(cell).get("solution"):
        for answer in SOLUTION_REGION.findall(source) or [source]:
            for paragraph in _split_model_answer(answer):
                yield Secret("a model answer", Passage(paragraph).literal_ngrams)


def _make_solution_secret(region: re.Match[str], assignment_name: str) -> Secret:
    preceding_functions = re.findall(r"def (\w+)", region.string[: region.start()])
    function_name = preceding_functions[-1] if preceding_functions else "code"
    ngrams = _get_cached_passage(region[0]).code_ngrams
    return Secret(f"the solution of {function_name} in {assignment_name}", ngrams, is_code=True)


def _split_model_answer(text: str) -> list[str]:
    """Split into paragraphs, because one may be pasted alone. Headings reveal nothing."""
    paragraphs = text.split("\n\n")
    return [paragraph for paragraph in paragraphs if len(paragraph.encode()) > MAX_HEADING_BYTES]


def _find_uncleared_cell(cells: Sequence[NotebookCell]) -> str | None:
    for cell in cells:
        if description := find_uncleared_data(cell):
            return f"{description} of the solution cell {get_grade_id(cell)}"
    return None


def _find_hidden_attachment(
    extracted: ExtractedContent, attachments: Sequence[bytes]
) -> str | None:
    """Find a copy of an attachment: a file, or base64 in any cell, output, metadata or page."""
    if not attachments:
        return None
    text = "".join("".join(extracted.texts).split())  # Base64 may be wrapped into lines.
    for attachment in attachments:
        if attachment in extracted.files or base64.b64encode(attachment).decode() in text:
            return "an attachment of a model answer"
    return None


def _list_snippets(texts: Sequence[str]) -> list[str]:
    """Return the code blocks of each text that has any, and every other text whole."""
    return [code for text in texts for code in FENCED_CODE_PATTERN.findall(text) or [text]]


def _list_notebook_sources(assignment: Assignment) -> list[str]:
    """Return the code from which an assignment's notebook is generated."""
    reference = load_reference(assignment)
    cells_path = assignment.get_file("assignments", "cells.py")
    return [reference.source, reference.build_starter(), cells_path.read_text(encoding="utf-8")]


def _find_passing_solution(texts: Sequence[str], config: CourseConfig) -> str | None:
    """Find a solution that does not resemble the reference, by running the checks on it."""
    definitions = [code for code in _list_snippets(texts) if "def " in code]
    if not definitions:
        return None
    for assignment_name in config.assignment_names:
        assignment = config.registry[assignment_name]
        submission = Submission.from_cells(definitions, assignment.exercise_names)
        points = assignment.get_points(config.settings[assignment_name])
        attempted = [name for name in points if points[name] and submission.is_attempted(name)]
        if not attempted:
            continue
        with create_final_grader(assignment, sandboxed=can_sandbox()) as grader:
            for name in attempted:
                if grader.grade_exercise(submission, name).status == "passed":
                    return f"a solution of {name} in {assignment_name}"
    return None
