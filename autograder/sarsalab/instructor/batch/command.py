"""The entry point of `sarsalab grade`: validates the arguments, and runs the steps in order."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from sarsalab.engine.result import round_points
from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.instructor.batch.class_files import write_class_files
from sarsalab.instructor.batch.grading_run import GradingRun
from sarsalab.instructor.course.config import is_course, load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.output_layout import is_class_file
from sarsalab.instructor.file_io import STATE_DIRECTORY
from sarsalab.instructor.lms import open_submissions, read_sheet
from sarsalab.instructor.reports.output_directory import open_output_directory
from sarsalab.instructor.sandbox import require_sandbox

# These import SQLAlchemy, which is slow to import and is needed only in a course.
lazy from sarsalab.instructor.batch.course_grading import CourseGrading
lazy from sarsalab.instructor.course.gradebook.result_writer import open_result_writer

GRADER_ERROR_EXIT_CODE = 3


def grade_class(
    submissions_path: Path,
    assignment: str,
    output_path: Path,
    *,
    course: Path | None = None,
    jobs: int | None = None,
    sandboxed: bool = True,
    language: Language | None = None,
    sheet: Path | None = None,
    column: str | None = None,
    marks: Sequence[Path] = (),
    autograded_only: bool = False,
) -> int:
    """Grade every student, write the output files and print a summary.

    The keyword arguments are named after the command's options.

    Args:
        submissions_path: A course, an LMS download, or a directory with an entry per student.
        assignment: The name of the assignment.
        output_path: The output directory.
        course: The course whose settings and gradebook to use.
        jobs: The number of students to grade at a time. The default is one per usable core.
        sandboxed: Whether to run students' code in the sandbox.
        language: The language of the feedback. The default is the course's, or English.
        sheet: The LMS's grade sheet, which serves as the roster and of which a copy is filled.
        column: The header of the sheet's column to fill.
        marks: Manual grades files to import. They require a course.
        autograded_only: Whether to fill the sheet with autograded scores instead of final grades.

    Returns:
        The exit code: `GRADER_ERROR_EXIT_CODE` if the grader failed on a submission, otherwise 0.

    Raises:
        UsageError: The arguments or the input files are invalid.
        KeyboardInterrupt: The user interrupted the run, which the same command resumes.
    """
    if is_course(submissions_path):
        if course and not course.samefile(submissions_path):
            raise UsageError(f"{submissions_path} is a course itself, so omit --course.")
        course = submissions_path
    if marks and not course:
        raise UsageError("--marks needs a course's gradebook. Name the course with --course.")
    config = load_config(course, language).get_grading_config(assignment, sandboxed=sandboxed)
    if sandboxed:
        private_paths = [submissions_path, output_path]
        if course:
            private_paths.append(course)
        require_sandbox(*private_paths)
    input_paths = [sheet, *marks] if sheet else list(marks)
    _validate_output_path(output_path, submissions_path, input_paths)
    grade_sheet = read_sheet(sheet, config.registry, assignment, column) if sheet else None
    max_score = round_points(sum(config.exercise_points.values()))

    # The instructor's own files may be inside `submissions_path`, and are not submissions.
    ignored_paths = [output_path, *input_paths]
    if course and course.resolve().is_relative_to(submissions_path.resolve()):
        ignored_paths.append(course)
    output_context = open_output_directory(output_path, config.assignment, max_score)

    try:
        with ExitStack() as stack:
            if course:
                writer = stack.enter_context(open_result_writer(Course.open(course), config))
                course_grading = CourseGrading(writer, grade_sheet)
                run = GradingRun(config, stack.enter_context(output_context), course_grading)
                submissions = course_grading.collect_submissions(
                    submissions_path, ignored_paths, marks, run.output.delete_class_files
                )
            else:
                submissions = stack.enter_context(
                    open_submissions(submissions_path, ignored_paths, grade_sheet)
                )
                run = GradingRun(config, stack.enter_context(output_context), None)
                run.content_reader.validate_stated_points(submissions)
                run.output.delete_filled_sheet()
            rows = run.grade_submissions(submissions, jobs)
            summary = write_class_files(run, rows, grade_sheet, autograded_only=autograded_only)
            print("\n".join(summary))
    except KeyboardInterrupt:
        print("Completed results are saved. Run the same command to resume.", file=sys.stderr)
        raise
    return GRADER_ERROR_EXIT_CODE if any(row.status == "grader error" for row in rows) else 0


def _validate_output_path(
    output_path: Path, submissions_path: Path, input_paths: list[Path]
) -> None:
    """Raise `UsageError` if writing to `output_path` could overwrite an input."""
    resolved_output = output_path.resolve()
    resolved_submissions = submissions_path.resolve()
    for path in input_paths:
        if path.resolve().parent == resolved_output and is_class_file(path.name):
            raise UsageError(f"Grading would overwrite {path}. Pass a copy with a different name.")
    has_other_files = any(output_path.glob("*")) and not (output_path / STATE_DIRECTORY).is_dir()
    if resolved_output == resolved_submissions or (
        has_other_files and resolved_output.is_relative_to(resolved_submissions)
    ):
        raise UsageError(
            f"{output_path} may hold students' work. Choose a new directory for --out."
        )
