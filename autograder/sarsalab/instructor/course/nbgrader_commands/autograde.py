"""`nbgrader autograde` for managed assignments, which sarsalab grades without a Jupyter kernel."""

from fnmatch import fnmatchcase
from logging import Logger

from nbgrader.converters import BaseConverter

from sarsalab.errors import UsageError
from sarsalab.instructor import sandbox
from sarsalab.instructor.course.config import CONFIG_FILE, load_config
from sarsalab.instructor.course.gradebook.final_grade import read_final_grades, store_late_penalties
from sarsalab.instructor.course.gradebook.removed_students import copy_shared_submissions
from sarsalab.instructor.course.gradebook.result_writer import open_result_writer
from sarsalab.instructor.course.gradebook.transactions import refresh_gradebook
from sarsalab.instructor.course.layout import Course, Stage
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.grading_loop import GradingEvent, grade_and_record
from sarsalab.instructor.runner.outcome import Ungraded
from sarsalab.instructor.runner.result_cache import ResultCache


def autograde_assignment(converter: BaseConverter, course: Course, assignment: str) -> None:
    """Grade the submissions that the command's options select.

    Args:
        converter: nbgrader's converter, which holds the options and the log.
        course: The course.
        assignment: The name of a managed assignment.

    Raises:
        UsageError: Some submissions got no score. All the others are recorded.
    """
    student_ids = select_students(converter, course, "submitted", assignment)
    if not student_ids:
        return
    if ungraded_ids := grade_students(converter, course, assignment, student_ids):
        raise UsageError(
            f"{assignment} has no score for {', '.join(sorted(ungraded_ids))}. The reasons are "
            "above. They are flagged in formgrader; all the others are graded."
        )


def select_students(
    converter: BaseConverter, course: Course, stage: Stage, assignment: str
) -> list[str]:
    """Select students by nbgrader's `--student` option and its list of excluded students.

    Unlike nbgrader, this includes a directory with a renamed notebook, a script or no file.

    Args:
        converter: nbgrader's converter, which holds the options.
        course: The course.
        stage: The stage in which a student must have a directory.
        assignment: The name of the assignment.

    Returns:
        The sorted student ids.

    Raises:
        UsageError: The command names this assignment exactly, and no student matches.
    """
    options = converter.coursedir
    pattern: str = options.student_id
    student_ids = course.list_students(stage, assignment)
    if pattern in student_ids:  # An id such as "ed[2]" is not a pattern.
        matching_ids = [pattern]
    else:
        matching_ids = [
            student_id for student_id in student_ids if fnmatchcase(student_id, pattern)
        ]
    if not matching_ids and options.assignment_id == assignment:
        raise UsageError(f"There is no work in {course.get_directory(stage, assignment, pattern)}.")
    excluded_ids = options.student_id_exclude.split(",")
    return [student_id for student_id in matching_ids if student_id not in excluded_ids]


def grade_students(
    converter: BaseConverter,
    course: Course,
    assignment: str,
    student_ids: list[str],
    *,
    run_hooks: bool = True,
) -> list[str]:
    """Grade students' submissions, record the outcomes and log the scores that changed.

    Args:
        converter: nbgrader's converter, which holds `--force` and the log.
        course: The course.
        assignment: The name of a managed assignment.
        student_ids: The students to grade.
        run_hooks: Whether to run the converter's `pre_convert_hook` and `post_convert_hook` for
            each submission that is not skipped as unchanged.

    Returns:
        The ids of the students who got no score.
    """
    config = _load_grading_config(course, assignment)
    hooked_ids = set()
    ungraded_ids = []
    score_changes = []

    def set_current_notebook(student_id: str) -> None:
        converter.notebooks = [str(course.get_notebook_path("submitted", assignment, student_id))]

    def report_outcome(event: GradingEvent) -> None:
        _log_outcome(converter.log, event)
        if event.score_change:
            score_changes.append(f"{event.submission.id}: {event.score_change}")
        if isinstance(event.outcome, Ungraded):
            ungraded_ids.append(event.submission.id)

    def run_post_convert_hook(event: GradingEvent) -> None:
        if event.submission.id in hooked_ids:
            set_current_notebook(event.submission.id)
            converter.run_post_convert_hook()

    with open_result_writer(course, config) as writer:
        gradebook = writer.gradebook
        submissions = [gradebook.get_submission(student_id) for student_id in student_ids]
        writer.validate_students(student_ids)
        for submission in submissions:
            if run_hooks and (converter.force or not writer.has_current_result(submission)):
                hooked_ids.add(submission.id)
                set_current_notebook(submission.id)
                converter.run_pre_convert_hook()
        grade_and_record(
            submissions,
            config,
            ResultCache(course.root, assignment, reuse=not converter.force),
            writer,
            before_record=report_outcome,
            after_record=run_post_convert_hook,
        )
        refresh_gradebook(gradebook)
        copy_shared_submissions(gradebook)
        store_late_penalties(gradebook, read_final_grades(gradebook))
    for score_change in sorted(score_changes):
        converter.log.warning("The autograded score has changed for %s.", score_change)
    return ungraded_ids


def _log_outcome(log: Logger, event: GradingEvent) -> None:
    submission, outcome = event.submission, event.outcome
    if isinstance(outcome, Ungraded):
        log.error("%s: %s", submission.path, f"{outcome.cause.en}\n{outcome.traceback}".strip())
        return
    result = outcome.result
    if outcome.is_cached:
        log.info("Skipping %s: nothing has changed.", submission.path)
    else:
        log.info("Graded %s: %g / %g", submission.path, result.score, result.max_score)
    for warning in result.instructor_warnings:
        log.warning("%s needs review: %s", submission.id, warning)


def _load_grading_config(course: Course, assignment: str) -> GradingConfig:
    course_config = load_config(course.root)
    sandboxed = not course_config.uncontained
    if sandboxed:
        try:
            sandbox.require_sandbox(course.root)
        except UsageError as error:
            raise UsageError(
                f"{error} Under nbgrader, the equivalent of --uncontained is "
                f"`uncontained = true` in {CONFIG_FILE}."
            ) from None
    return course_config.get_grading_config(assignment, sandboxed=sandboxed)
