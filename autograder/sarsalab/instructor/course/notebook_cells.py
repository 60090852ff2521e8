"""Accessors for notebook cells. Cells are plain JSON here, because nbformat is slow to import."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sarsalab.instructor.file_io import read_json_or_empty

# A cell in nbformat 4, from any notebook. A student's is a `SubmittedCell`.
type NotebookCell = Mapping[str, Any]

# The grade id of a check cell is "check-<exercise>", and that of a question "written-<question>".
CHECK_PREFIX = "check-"
QUESTION_PREFIX = "written-"


def read_cells_or_empty(path: Path) -> list[NotebookCell]:
    """Return the cells of a notebook that sarsalab wrote, or none if it is missing or damaged."""
    cells: list[NotebookCell] = read_json_or_empty(path).get("cells", [])
    return cells


def get_cell_source(cell: NotebookCell) -> str:
    """Return a cell's source, which nbformat stores as a string or as a list of lines."""
    return "".join(cell["source"])


def get_nbgrader_metadata(cell: NotebookCell) -> dict[str, Any]:
    """Return a cell's nbgrader metadata, or an empty dict if it is missing or malformed."""
    metadata = cell.get("metadata", {}).get("nbgrader")
    return metadata if isinstance(metadata, dict) else {}


def get_grade_id(cell: NotebookCell) -> str:
    """Return the id by which nbgrader's gradebook knows a cell, or "" if it has none."""
    return str(get_nbgrader_metadata(cell).get("grade_id", ""))


def get_checked_exercise(cell: NotebookCell) -> str:
    """Return the name of the exercise that a cell checks, or "" if it is not a check cell."""
    metadata = cell["metadata"].get("sarsalab")
    return str(metadata.get("exercise", "")) if isinstance(metadata, dict) else ""


def get_stated_points(cells: Sequence[NotebookCell]) -> dict[str, object]:
    """Return the unvalidated points in the check cells' metadata, by exercise name."""
    return {
        exercise: get_nbgrader_metadata(cell).get("points")
        for cell in cells
        if (exercise := get_checked_exercise(cell))
    }


def get_sources_by_grade_id(cells: Sequence[NotebookCell]) -> dict[str, str]:
    """Return the source of each cell that has a grade id."""
    return {grade_id: get_cell_source(cell) for cell in cells if (grade_id := get_grade_id(cell))}


def is_check_grade_id(grade_id: str) -> bool:
    """Return whether `grade_id` belongs to a check cell, which is graded automatically."""
    return grade_id.startswith(CHECK_PREFIX)


def get_cell_label(grade_id: str) -> str:
    """Return the name that users see for a graded cell: that of its exercise or question."""
    if is_check_grade_id(grade_id):
        return grade_id.removeprefix(CHECK_PREFIX).replace("-", ".")
    return grade_id.removeprefix(QUESTION_PREFIX)
