"""The classes that connect nbgrader's commands to sarsalab.

A course's nbgrader configuration stores the import paths of `GenerateHook`, `AutogradeHook`,
`FeedbackHook`, `ShowFinal` and `Export` in this module, so they must not be moved or renamed.

nbgrader's preprocessors run too late to serve as hooks: by then nbgrader has skipped a renamed
notebook, failed on a damaged one, and copied the student's files. However, each converter creates
its exporter, whose class is configurable, just before it converts. The exporters here use that
moment to handle the assignments that sarsalab manages, and leave all others to nbgrader.
"""

from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, override

from nbconvert.exporters import Exporter, HTMLExporter, NotebookExporter
from nbgrader.converters import BaseConverter, NbGraderException
from nbgrader.preprocessors import ClearSolutions

from sarsalab.errors import GraderError, UsageError
from sarsalab.instructor.course import nbgrader_patches
from sarsalab.instructor.course.config import SOURCE_MANIFEST, list_managed_assignments
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations.assignments import migrate_assignments
from sarsalab.instructor.course.nbgrader_commands import autograde, feedback, formgrader
from sarsalab.instructor.course.nbgrader_commands.export import Export
from sarsalab.instructor.course.nbgrader_commands.formgrader import ShowFinal
from sarsalab.instructor.course.release import conversion

__all__ = ["AutogradeHook", "Export", "FeedbackHook", "GenerateHook", "ShowFinal"]

INTERRUPTED_MESSAGE = "Interrupted. Completed work is saved: run the same command to resume."


class _ConversionHook(Exporter):
    """An exporter that replaces the conversion loop of the converter that creates it."""

    def __init__(self, *, parent: BaseConverter, **options: Any) -> None:
        super().__init__(parent=parent, **options)  # type: ignore[no-untyped-call]
        nbgrader_patches.replace_notebook_conversion(parent, partial(self._convert_all, parent))

    def convert_managed(self, converter: BaseConverter, course: Course, assignment: str) -> None:
        """Run the command for one assignment that sarsalab manages."""
        raise NotImplementedError

    def convert_unmanaged(self, converter: BaseConverter) -> None:
        """Run the command for the other assignments, which are left in `converter.assignments`."""
        nbgrader_patches.run_original_conversion(converter)

    def _convert_all(self, converter: BaseConverter) -> None:
        try:
            # `Course.open` raises if the configuration is invalid. nbgrader would continue
            # without it, and therefore without the late policy.
            root = Course.open(Path(converter.coursedir.root)).root
            course = Course(root, converter.config)
            managed_assignments = list_managed_assignments(course)
            migrate_assignments(course.root)
            for assignment in managed_assignments:
                if fnmatchcase(assignment, converter.coursedir.assignment_id):
                    self.convert_managed(converter, course, assignment)
            converter.assignments = {
                directory: notebook_paths
                for directory, notebook_paths in converter.assignments.items()
                if _get_assignment_name(converter, notebook_paths[0]) not in managed_assignments
            }
            self.convert_unmanaged(converter)
        except (UsageError, GraderError, OSError, KeyboardInterrupt) as error:
            message = INTERRUPTED_MESSAGE if isinstance(error, KeyboardInterrupt) else str(error)
            nbgrader_patches.set_formgrader_error(converter, message)
            converter.log.error("%s", message)
            raise NbGraderException(message) from None


class GenerateHook(_ConversionHook, NotebookExporter):
    """The hook for `nbgrader generate_assignment`."""

    @override
    def convert_managed(self, converter: BaseConverter, course: Course, assignment: str) -> None:
        conversion.generate_assignment(converter, course, assignment)

    @override
    def convert_unmanaged(self, converter: BaseConverter) -> None:
        for notebook_paths in converter.assignments.values():
            conversion.reject_renamed_copies(notebook_paths)
        super().convert_unmanaged(converter)

    @override
    def register_preprocessor(self, preprocessor: object, enabled: bool = False) -> object:
        if preprocessor in (ClearSolutions, "nbgrader.preprocessors.ClearSolutions"):
            preprocessor = conversion.ClearSolutionsExceptGiven
        return super().register_preprocessor(preprocessor, enabled)  # type: ignore[no-untyped-call]


class AutogradeHook(_ConversionHook, NotebookExporter):
    """The hook for `nbgrader autograde`."""

    @override
    def convert_managed(self, converter: BaseConverter, course: Course, assignment: str) -> None:
        autograde.autograde_assignment(converter, course, assignment)


class FeedbackHook(_ConversionHook, HTMLExporter):
    """The hook for `nbgrader generate_feedback`."""

    @override
    def convert_managed(self, converter: BaseConverter, course: Course, assignment: str) -> None:
        feedback.generate_feedback(converter, course, assignment)


def _get_assignment_name(converter: BaseConverter, notebook_path: str) -> str:
    return str(converter.init_single_notebook_resources(notebook_path)["nbgrader"]["assignment"])


def _is_converting_managed_assignment(converter: BaseConverter) -> bool:
    directories = converter.coursedir
    source_directory = directories.format_path(
        directories.source_directory, ".", directories.assignment_id
    )
    is_hooked = issubclass(converter.exporter_class, _ConversionHook)
    return is_hooked and Path(source_directory, SOURCE_MANIFEST).exists()


# nbgrader imports this module when it loads a course's configuration, before it runs a command.
nbgrader_patches.patch_notebook_discovery(_is_converting_managed_assignment)
nbgrader_patches.patch_formgrader_errors()
nbgrader_patches.patch_formgrader_glob()
nbgrader_patches.patch_formgrader_indices()
nbgrader_patches.patch_formgrader_handlers()
for method_name, update_rows in formgrader.ROW_UPDATERS.items():
    nbgrader_patches.patch_formgrader_listing(method_name, update_rows)
