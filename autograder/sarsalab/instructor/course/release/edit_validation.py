"""Rejects edits of a source notebook that state a different rule than grading applies."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import SOLUTION_REGION
from sarsalab.engine.registry import BUNDLED_ROOT
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.notebook_builder import NotebookBuilder
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_nbgrader_metadata,
)
from sarsalab.instructor.runner.grading_config import can_sandbox, create_final_grader
from sarsalab.submission import Submission

TOKEN_PATTERN = re.compile(r"[-−]?\d+(?:\.\d+)?|\w+|\S")


@dataclass(frozen=True)
class CellEdit:
    """A generated cell, and the instructor's version of it."""

    generated: NotebookCell
    edited: NotebookCell


def validate_edits(
    assignment: Assignment,
    builder: NotebookBuilder,
    edits: Sequence[CellEdit],
    cells: Sequence[NotebookCell],
    notebook_path: Path,
    course_root: Path,
) -> None:
    """Verify that the instructor's edits change no rule of the assignment.

    Args:
        assignment: The assignment that the notebook was generated from.
        builder: The builder that generated it.
        edits: The cells whose text differs from the generated text.
        cells: All cells of the edited notebook.
        notebook_path: The notebook's path, for the error message.
        course_root: The course's root, for the error message.

    Raises:
        UsageError: An edit changes a number of the rules, or makes a solution fail its checks.
    """
    violation = next(_find_changed_rules(builder, edits), None)
    if not violation and any(_is_from_solution(edit.generated) for edit in edits):
        violation = next(_find_failing_exercises(assignment, cells), None)
    if violation:
        raise UsageError(
            f"{notebook_path}: {violation}. Grading does not follow this notebook, so undo that "
            f"edit. To change a rule, {_describe_remedy(assignment, course_root)}."
        )


def append_missing_constants(edited_source: str, generated_source: str) -> str:
    """Extend an edited cell of constants with those that the solution has gained since."""
    existing_names = set(re.findall(r"\w+", edited_source))
    statements = [edited_source]
    for statement in ast.parse(generated_source).body:
        if isinstance(statement, ast.Assign):
            target_names = re.findall(r"\w+", ast.unparse(statement.targets[0]))
            if existing_names.isdisjoint(target_names):
                statements.append(ast.get_source_segment(generated_source, statement) or "")
    return "\n".join(statements)


def _describe_remedy(assignment: Assignment, course_root: Path) -> str:
    if assignment.root != BUNDLED_ROOT:
        return f"edit {assignment.get_file('reference', 'solution.py')}"
    name = assignment.name
    solution_path = course_root / "reference" / name / "solution.py"
    return f"run `sarsalab new {course_root} {name} --from {name}`, and edit {solution_path}"


def _find_changed_rules(builder: NotebookBuilder, edits: Sequence[CellEdit]) -> Iterator[str]:
    for edit in edits:
        cell_id = edit.generated["id"]
        rule_values = builder.rule_values.get(cell_id, [])
        for original, replacement in _find_changed_numbers(edit, builder.constants):
            if _is_from_solution(edit.generated) or original in rule_values:
                yield f"cell {cell_id} says {replacement:g} where the rule is {original:g}"


def _find_failing_exercises(assignment: Assignment, cells: Sequence[NotebookCell]) -> Iterator[str]:
    sources = [get_cell_source(cell) for cell in cells if cell["cell_type"] == "code"]
    with create_final_grader(assignment, sandboxed=can_sandbox()) as grader:
        result = grader.grade_submission(Submission.from_cells(sources, assignment.exercise_names))
    for name, exercise in result.exercises.items():
        if exercise.status == "failed":
            yield f"its {name} fails the checks"


def _is_from_solution(cell: NotebookCell) -> bool:
    """Return whether a generated cell holds part of `solution.py`."""
    if cell["cell_type"] != "code":
        return False
    return bool(cell["id"].startswith("given-") or get_nbgrader_metadata(cell).get("solution"))


def _find_changed_numbers(
    edit: CellEdit, constants: Mapping[str, float]
) -> Iterator[tuple[float, float]]:
    """Yield the old and new value where one number or constant alone replaces another."""
    old_tokens = _tokenize_cell(edit.generated, constants)
    new_tokens = _tokenize_cell(edit.edited, constants)
    matcher = SequenceMatcher(None, old_tokens, new_tokens, autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        match old_tokens[old_start:old_end], new_tokens[new_start:new_end]:
            case [float(original)], [float(replacement)] if original != replacement:
                yield original, replacement


def _tokenize_cell(cell: NotebookCell, constants: Mapping[str, float]) -> list[str | float]:
    """Tokenize the text outside solution regions, converting numbers and constants to floats."""
    tokens: list[str | float] = []
    for token in TOKEN_PATTERN.findall(SOLUTION_REGION.sub("", get_cell_source(cell))):
        try:
            tokens.append(float(constants.get(token, token.replace("−", "-"))))
        except ValueError:
            tokens.append(token)
    return tokens
