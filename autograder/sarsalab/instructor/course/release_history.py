"""The prose of an assignment's earlier releases.

A student submits the release that they fetched, which may not be the current one. Its prose must
not be mistaken for text that the student wrote.
"""

from pathlib import Path

from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import get_cell_source, read_cells_or_empty
from sarsalab.instructor.file_io import STATE_DIRECTORY, read_json_or_empty, write_json


def load_earlier_prose(course: Course, assignment: str) -> set[str]:
    """Return the stripped source of every non-code cell in the releases that were replaced."""
    return set(read_json_or_empty(_get_history_path(course, assignment)).get("prose", []))


def store_released_prose(course: Course, assignment: str) -> None:
    """Add the current release's prose to the history. Call this before replacing the release."""
    cells = read_cells_or_empty(course.get_notebook_path("release", assignment))
    prose = {get_cell_source(cell).strip() for cell in cells if cell["cell_type"] != "code"}
    earlier_prose = load_earlier_prose(course, assignment)
    if not prose <= earlier_prose:
        write_json(_get_history_path(course, assignment), {"prose": sorted(prose | earlier_prose)})


def _get_history_path(course: Course, assignment: str) -> Path:
    return course.root / STATE_DIRECTORY / "editions" / f"{assignment}.json"
