"""Keeps solutions and grades out of the directories whose files students receive."""

from pathlib import Path

from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import list_managed_assignments
from sarsalab.instructor.course.layout import Course


def validate_undistributed(course: Course, output_directory: Path) -> None:
    """Raise `UsageError` if students would receive the files in `output_directory`."""
    names = (".", *list_managed_assignments(course))  # "." selects the directory that holds them.
    distributed_directories = (
        *(course.get_directory("source", name) for name in names),
        *(course.get_directory("release", name) for name in names),
        course.get_standalone_path("").parent,
        course.exchange_directory,
    )
    for directory in distributed_directories:
        if output_directory.resolve().is_relative_to(directory.resolve()):
            raise UsageError(
                f"Students receive the files in {directory} with their assignments. "
                "Choose an --out outside it."
            )
