"""The steps before and after nbgrader's conversion of an assignment."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from logging import Logger
from pathlib import Path

from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.standalone import MAX_ARCHIVE_MB, build_standalone_notebook
from sarsalab.instructor.authoring.student_files import README
from sarsalab.instructor.course.config import (
    CONFIG_FILE,
    SOURCE_MANIFEST,
    CourseConfig,
    find_given_exercise_conflicts,
)
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.lock import lock_course
from sarsalab.instructor.course.notebook_cells import get_nbgrader_metadata
from sarsalab.instructor.course.release.leak_audit import LeakAudit
from sarsalab.instructor.course.release.solution_cells import clear_solution_cells
from sarsalab.instructor.course.release.source_sync import (
    read_notebook,
    update_source,
    write_notebook,
)
from sarsalab.instructor.file_io import remove_directory, write_file

DRAFT_PREFIX = ".draft-"


def prepare_source(course: Course, config: CourseConfig, assignment: str, log: Logger) -> None:
    """Update an assignment's source directory, and verify that it can be released.

    Args:
        course: The course.
        config: The course's settings.
        assignment: The assignment's name.
        log: Receives a warning for every edit that conflicts with a generated change.

    Raises:
        UsageError: The course does not list the assignment, or it cannot be released as it is.
    """
    if assignment not in config.assignment_names:
        raise UsageError(f"To release {assignment}, add it to `assignments` in {CONFIG_FILE}.")
    _validate_given_exercises(course, config, assignment)
    for conflict in update_source(course, config, assignment):
        log.warning(
            "%s: kept your edit of %s, although its generated version has changed.",
            assignment,
            conflict,
        )
    for path in list_source_notebooks(course, assignment):
        if path.stem != assignment and _has_graded_cells(path):
            raise UsageError(
                f"{path} has graded cells, but only {assignment}.ipynb is graded in this "
                "directory. Move it, or make it a separate assignment."
            )


def list_source_notebooks(course: Course, assignment: str) -> list[Path]:
    """List the notebooks that nbgrader converts for an assignment."""
    return sorted(course.get_directory("source", assignment).glob("[!.]*.ipynb"))


def withdraw_release(course: Course, assignment: str) -> None:
    """Delete an assignment's release directory and standalone notebook, if they exist."""
    release_directory = course.get_directory("release", assignment)
    if release_directory.exists():
        remove_directory(release_directory)
    course.get_standalone_path(assignment).unlink(missing_ok=True)


@contextmanager
def create_draft_directory(course: Course, assignments: Iterable[str]) -> Iterator[Path]:
    """Create a temporary directory for drafts, so that `release/` holds only audited files.

    The context holds the course's lock, and first removes what a killed release left.

    Args:
        course: The course.
        assignments: The names of the assignments that will be generated.

    Yields:
        The directory, which is in the course's root and is removed on exit.
    """
    with lock_course(course.root):
        for stale_draft in course.root.glob(f"{DRAFT_PREFIX}*"):
            remove_directory(stale_draft)
        for assignment in assignments:
            for partial_file in course.get_directory("source", assignment).rglob(".*.partial"):
                partial_file.unlink()
        with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=course.root) as directory:
            yield Path(directory)


def publish_draft(
    draft: Path, course: Course, config: CourseConfig, name: str, audit: LeakAudit, log: Logger
) -> None:
    """Complete and audit a draft, then move it to `release/` and write the standalone notebook.

    Args:
        draft: The directory that nbgrader generated.
        course: The course, whose earlier release of this assignment must have been withdrawn.
        config: The course's settings.
        name: The assignment's name.
        audit: The audit that the draft must pass.
        log: Receives warnings for the instructor.
    """
    language = config.settings[name].language
    (draft / SOURCE_MANIFEST).unlink(missing_ok=True)
    for source_path in list_source_notebooks(course, name):
        _clear_solution_data(draft / source_path.name, source_path)
    if not (draft / "README.md").exists():
        write_file(draft / "README.md", README.format(name=name)[language].encode())
    standalone = build_standalone_notebook(draft, name, language)
    audit.validate_draft(draft, name, standalone or b"")

    release_directory = course.get_directory("release", name)
    release_directory.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(draft, release_directory)
    if standalone:
        write_file(course.get_standalone_path(name), standalone)
    else:
        log.warning(
            "%s gets no standalone notebook: its files compress to over %d MB.",
            name,
            MAX_ARCHIVE_MB,
        )
    if (course.exchange_directory / course.id / "outbound" / name).is_dir():
        log.warning(
            f"Students still get the earlier {name}. Run `nbgrader release_assignment {name} "
            "--force`. Those who have fetched it keep their copy."
        )


def _validate_given_exercises(course: Course, config: CourseConfig, assignment: str) -> None:
    """Reject an assignment that gives away the solution of an exercise that another grades."""
    for exercise, given_in, graded_in in find_given_exercise_conflicts(config):
        if given_in == assignment:
            # Its current release may already give the solution, from before `graded_in` was listed.
            withdraw_release(course, assignment)
            raise UsageError(
                f"{course.root / CONFIG_FILE}: with 0 points, {exercise} would be given code in "
                f"{given_in}, but {graded_in} grades it. Give it 0 points there too, or keep it an "
                f'ungraded stub with keep_stubs = ["{exercise}"] at the top of the file.'
            )


def _has_graded_cells(notebook_path: Path) -> bool:
    cell_metadata = map(get_nbgrader_metadata, read_notebook(notebook_path).cells)
    return any(metadata.get("grade") or metadata.get("task") for metadata in cell_metadata)


def _clear_solution_data(draft_path: Path, source_path: Path) -> None:
    original = read_notebook(draft_path)
    cleared = deepcopy(original)
    clear_solution_cells(cleared, read_notebook(source_path))
    if cleared != original:
        mode = draft_path.stat().st_mode  # nbgrader has set it from the course's configuration.
        write_notebook(draft_path, cleared)
        draft_path.chmod(mode)
