"""Finds the notebook's file on disk, which is what the student will submit."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.submission import Submission, UnreadableError, read_submission

ANSWER_PLACEHOLDER = "YOUR ANSWER HERE"


@dataclass(frozen=True)
class SavedNotebook:
    """A notebook file, parsed as the grader will parse it."""

    file_name: str
    submission: Submission

    @property
    def has_blank_answer(self) -> bool:
        """Whether a Markdown cell still holds the placeholder, or is an empty nbgrader cell."""
        for cell in self.submission.notebook_cells:
            if cell["cell_type"] != "markdown":
                continue
            text = cell["source"].strip()
            if text == ANSWER_PLACEHOLDER or (not text and "nbgrader" in cell["metadata"]):
                return True
        return False


def find_saved_notebook(
    assignment: Assignment, namespace: Mapping[str, object], executed_sources: Collection[str]
) -> SavedNotebook | None:
    """Find the file of the running notebook.

    Args:
        assignment: The notebook's assignment.
        namespace: The kernel's user namespace, in which VS Code stores the file's path.
        executed_sources: The source of each cell that the kernel has executed.

    Returns:
        The file that the editor names, if it is readable. Otherwise, among the notebooks in the
        working directory that attempt an exercise, the one with the most cells in
        `executed_sources`, and the newest of those. None if there is no such notebook.
    """
    reported_path = Path(
        str(namespace.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", ""))
    )
    # Jupyter's path may be relative to the server's directory, and is not updated by a rename.
    for path in (reported_path, Path(reported_path.name)):
        if path.suffix == ".ipynb" and (notebook := _read_notebook(path, assignment)):
            return notebook

    stripped_sources = {source.strip() for source in executed_sources}

    def count_executed_cells(notebook: SavedNotebook) -> int:
        saved_sources = {cell["source"].strip() for cell in notebook.submission.notebook_cells}
        return len(saved_sources & stripped_sources)

    return max(_list_attempted_notebooks(assignment), key=count_executed_cells, default=None)


def _list_attempted_notebooks(assignment: Assignment) -> list[SavedNotebook]:
    """List the working directory's notebooks that attempt an exercise, newest first."""
    notebooks = []
    for path in sorted(Path.cwd().glob("*.ipynb"), key=lambda path: -path.lstat().st_mtime):
        notebook = _read_notebook(path, assignment)
        if notebook and any(map(notebook.submission.is_attempted, assignment.exercise_names)):
            notebooks.append(notebook)
    return notebooks


def _read_notebook(path: Path, assignment: Assignment) -> SavedNotebook | None:
    exercises_by_assignment = {assignment.name: assignment.exercise_names}
    try:
        submission = read_submission(path, assignment.name, exercises_by_assignment)
    except UnreadableError:
        return None
    return SavedNotebook(path.name, submission)
