"""The two entry points to a gradebook: one for reading and one for writing."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.gradebook.removed_students import reassign_removed_work
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.scaling import apply_current_points
from sarsalab.instructor.course.gradebook.staged_files import apply_staged_changes
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.lock import lock_course
from sarsalab.instructor.course.migrations.format_2 import upgrade_format_2
from sarsalab.instructor.course.migrations.gradebook import backfill_entries


@contextmanager
def open_gradebook(
    course: Course, assignment: str, student_id: str | None = None
) -> Iterator[AssignmentGradebook]:
    """Open an assignment's gradebook for reading. This works on a read-only database.

    Args:
        course: The course.
        assignment: The name of a released assignment.
        student_id: If given, only this student and their team are loaded.

    Yields:
        A consistent snapshot of the gradebook, which cannot commit.
    """
    with closing(AssignmentGradebook(course, assignment, is_writable=False)) as gradebook:
        gradebook.load(student_id)
        _derive_current_state(gradebook)
        yield gradebook


@contextmanager
def edit_gradebook(course: Course, assignment: str) -> Iterator[AssignmentGradebook]:
    """Lock the course and open an assignment's gradebook for writing.

    This first stores any pending migration, completes an interrupted import, and copies the due
    date to nbgrader.

    Args:
        course: The course.
        assignment: The name of a released assignment.

    Yields:
        The gradebook. Pending changes are committed when the block ends, or discarded if it raises.
        A long operation calls `commit` to save its progress.
    """
    with (
        lock_course(course.root),
        closing(AssignmentGradebook(course, assignment, is_writable=True)) as gradebook,
    ):
        upgrade_format_2(course)
        gradebook.load()
        apply_staged_changes(gradebook)
        _derive_current_state(gradebook)
        gradebook.store_due_date(load_config(course.root).calendar)
        apply_staged_changes(gradebook)
        yield gradebook
        gradebook.commit()


def refresh_gradebook(gradebook: AssignmentGradebook) -> None:
    """Commit, then reload to include what formgrader has stored in the meantime."""
    gradebook.commit()
    gradebook.load()
    _derive_current_state(gradebook)
    apply_staged_changes(gradebook)


def _derive_current_state(gradebook: AssignmentGradebook) -> None:
    """Apply what has happened since the last edit. A reader does so only in memory."""
    backfill_entries(gradebook)
    reassign_removed_work(gradebook)
    apply_current_points(gradebook)
