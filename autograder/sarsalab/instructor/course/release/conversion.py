"""Converts an assignment from `source/` to an audited `release/`, using nbgrader's preprocessors.

Both `sarsalab release` and `nbgrader generate_assignment` call `generate_assignment`.
"""

import os
import re
from contextlib import chdir, suppress
from contextvars import ContextVar
from logging import Logger
from pathlib import Path

from nbconvert.exporters import ResourcesDict
from nbconvert.writers.files import FilesWriter
from nbformat import NotebookNode, ValidationError
from nbgrader.converters import GenerateAssignment, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.nbgraderformat import ValidationError as MetadataError
from nbgrader.preprocessors import ClearSolutions
from sqlalchemy.exc import DatabaseError

from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.notebook_builder import get_cell_id
from sarsalab.instructor.course import nbgrader_patches
from sarsalab.instructor.course.config import CourseConfig, load_config
from sarsalab.instructor.course.gradebook.final_grade import read_final_grades, store_late_penalties
from sarsalab.instructor.course.gradebook.repository import (
    NotReleasedError,
    translate_database_errors,
)
from sarsalab.instructor.course.gradebook.transactions import edit_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import get_checked_exercise, get_grade_id
from sarsalab.instructor.course.release.leak_audit import LeakAudit
from sarsalab.instructor.course.release.publish import (
    create_draft_directory,
    list_source_notebooks,
    prepare_source,
    publish_draft,
    withdraw_release,
)
from sarsalab.instructor.course.release.source_sync import read_notebook
from sarsalab.instructor.course.release_history import store_released_prose
from sarsalab.workers.probe import patch_attributes

# Without the hooks, nbgrader would run students' notebooks outside the sandbox, in the kernel that
# the gradebook names. This name is not a valid kernel, so nbgrader stops and prints it instead.
INVALID_KERNEL_NAME = "NOT GRADED: sarsalab is not hooked in. Run `sarsalab release` on the course."
SOLUTION_DELIMITER = re.compile(r"\n *### (BEGIN|END) SOLUTION.*")

# The grade ids of the given exercises, while a managed assignment is being converted.
_given_grade_ids: ContextVar[frozenset[str]] = ContextVar("given_grade_ids", default=frozenset())


class ClearSolutionsExceptGiven(ClearSolutions):  # type: ignore[misc]
    """Clears solutions, except those of exercises with 0 points, which students are given.

    A given exercise remains a solution cell, because nbgrader does not allow such a cell to be
    removed once a submission has been graded.
    """

    def preprocess_cell(
        self, cell: NotebookNode, resources: ResourcesDict, cell_index: int
    ) -> tuple[NotebookNode, ResourcesDict]:
        """Return the cell without its solution or, if that is given, without its delimiters."""
        if get_grade_id(cell) in _given_grade_ids.get():
            cell.source = SOLUTION_DELIMITER.sub("", cell.source)
        else:
            cell, resources = super().preprocess_cell(cell, resources, cell_index)
        return cell, resources


def create_converter(course: Course, assignment: str, log: Logger) -> GenerateAssignment:
    """Create a converter for `generate_assignment`, outside an nbgrader command.

    This repeats the setup in `BaseConverter.start`. Calling that method would also search for
    notebooks, treating the course's path as a glob pattern.

    Args:
        course: The course.
        assignment: The name of the assignment.
        log: Receives nbgrader's messages and the release's warnings.

    Returns:
        A converter that overwrites an existing release.
    """
    directories = CourseDirectory(config=course.config, assignment_id=assignment, log=log)
    directories.student_id = "."
    converter = GenerateAssignment(directories, config=course.config, force=True, log=log)
    converter.writer = FilesWriter(parent=converter, config=converter.config)
    converter.exporter = converter.exporter_class(parent=converter, config=converter.config)
    for preprocessor in converter.preprocessors:
        converter.exporter.register_preprocessor(preprocessor)
    return converter


def generate_assignment(converter: GenerateAssignment, course: Course, assignment: str) -> None:
    """Update the assignment's source, convert it to a draft, audit the draft and publish it.

    An existing release is kept unless `converter.force` is set.
    """
    release_directory = course.get_directory("release", assignment)
    if release_directory.exists() and not converter.force:
        converter.log.info("Skipping existing assignment: %s", release_directory)
        return
    with create_draft_directory(course, [assignment]) as draft_root:
        config = load_config(course.root)
        prepare_source(course, config, assignment, converter.log)
        _prepare_gradebook(course, assignment)
        draft = _convert_to_draft(converter, course, config, assignment, draft_root)
        if not converter.no_database:
            _record_release(course, assignment)
        # The gradebook now describes the draft, so the previous release is invalid even if the
        # draft fails the audit.
        withdraw_release(course, assignment)
        publish_draft(draft, course, config, assignment, LeakAudit(course, config), converter.log)
    with chdir(course.root):
        converter.run_post_convert_hook()


def reject_renamed_copies(notebook_paths: list[str]) -> None:
    """Reject a copy of a sarsalab notebook in an assignment that sarsalab does not manage.

    nbgrader would release such a copy without the audit, and grade it outside the sandbox.

    Args:
        notebook_paths: The source notebooks of an unmanaged assignment.

    Raises:
        UsageError: One of the notebooks has a check cell.
    """
    for path in map(Path, notebook_paths):
        if any(get_checked_exercise(cell) for cell in read_notebook(path).cells):
            raise UsageError(f"{path} is a copy of a sarsalab notebook, which must keep its name.")


def _prepare_gradebook(course: Course, assignment: str) -> None:
    """Create the database if it is missing, and record the points that its scores refer to."""
    with chdir(course.root), nbgrader_patches.reuse_database_engine():
        with translate_database_errors(course):
            nbgrader_patches.initialize_gradebook(course.db_url, course.id)
        with suppress(NotReleasedError), edit_gradebook(course, assignment):
            pass  # Opening it for writing stores any pending migration.


def _convert_to_draft(
    converter: GenerateAssignment,
    course: Course,
    config: CourseConfig,
    assignment: str,
    draft_root: Path,
) -> Path:
    """Write the student version under `draft_root`, and store its cells in the gradebook."""
    given_grade_ids = frozenset(map(get_cell_id, config.settings[assignment].given))
    with (
        chdir(course.root),
        patch_attributes(converter.coursedir, release_directory=draft_root.name),
        _given_grade_ids.set(given_grade_ids),
        nbgrader_patches.reuse_database_engine(),
        nbgrader_patches.save_cells_atomically(),
    ):
        _convert_notebooks(converter, assignment, list_source_notebooks(course, assignment))
        return Path(converter.coursedir.format_path(draft_root.name, ".", assignment))


def _convert_notebooks(
    converter: GenerateAssignment, assignment: str, notebook_paths: list[Path]
) -> None:
    """Run the steps of `BaseConverter.convert_notebooks` for one assignment."""
    directories = converter.coursedir
    source_directory = directories.format_path(directories.source_directory, ".", assignment)
    # nbgrader matches these paths against a pattern that contains "/./", which `Path` would drop.
    converter.notebooks = [os.path.join(source_directory, path.name) for path in notebook_paths]
    converter.exporter.optimistic_validation = True  # Validate only after the last preprocessor.
    converter.run_pre_convert_hook()
    try:
        converter.init_assignment(assignment, ".")
    except NbGraderException as error:
        raise UsageError(str(error)) from None
    for notebook_path in converter.notebooks:
        try:
            converter.convert_single_notebook(notebook_path)
        except (RuntimeError, ValueError, ValidationError, MetadataError, DatabaseError) as error:
            raise UsageError(f"nbgrader cannot release {notebook_path}: {error}") from None
    converter.set_permissions(assignment, ".")


def _record_release(course: Course, assignment: str) -> None:
    """Disable nbgrader's own grading, and update its copies of the scores and the due date."""
    store_released_prose(course, assignment)
    with edit_gradebook(course, assignment) as gradebook:
        gradebook.set_kernel_name(INVALID_KERNEL_NAME)
        if gradebook.submitted_notebooks:
            # An invalid late policy does not block a release. Grading and export report it.
            with suppress(UsageError):
                store_late_penalties(gradebook, read_final_grades(gradebook))
