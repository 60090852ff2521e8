"""The per-student record from which `grades.csv`, the class report and the summary are built."""

from dataclasses import dataclass, replace
from typing import Self

from sarsalab.engine.result import ExerciseResult, Result
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.runner.outcome import Outcome, Ungraded
lazy from sarsalab.instructor.course.gradebook.final_grade import FinalGrade


@dataclass(frozen=True)
class StudentRow:
    """The outcome of grading one student, without the details that only their feedback shows.

    Attributes:
        submission: Who submitted what.
        status: "graded", or the reason why there is no score, such as "not handed in".
        score: The autograded score, or None if there is none.
        exercises: The results by exercise name. They keep only the failed checks, without
            messages or figures.
        cause: Why the instructor should review this student. Empty if there is no reason.
        is_cached: Whether the result was reused from an earlier run.
        change: How the score differs from that of an earlier run. Empty if it does not.
        final: The final grade, or None when grading without a course.
    """

    submission: SubmissionRecord
    status: str
    score: float | None
    exercises: dict[str, ExerciseResult]
    cause: str
    is_cached: bool = False
    change: str = ""
    # `dataclass` evaluates an unquoted annotation, and looks up the first name in a quoted one.
    # Either would resolve the lazy import, and load SQLAlchemy even when there is no course.
    final: "None | FinalGrade" = None  # noqa: RUF036, UP037

    def add_causes(self, *causes: str) -> Self:
        """Return a copy with the non-empty `causes` appended to `cause`."""
        return replace(self, cause=" ".join(cause for cause in (self.cause, *causes) if cause))


def build_student_row(submission: SubmissionRecord, outcome: Outcome) -> StudentRow:
    """Summarize the outcome of grading a submission, with every reason to review it."""
    if isinstance(outcome, Ungraded):
        row = StudentRow(
            submission, outcome.status, score=None, exercises={}, cause=outcome.cause.en
        )
        return row.add_causes(submission.note)
    result = outcome.result
    row = StudentRow(
        submission,
        "graded",
        score=result.score,
        exercises={
            name: _strip_check_details(exercise) for name, exercise in result.exercises.items()
        },
        cause=_describe_suspicious_score(result),
        is_cached=outcome.is_cached,
    )
    return row.add_causes(*result.instructor_warnings, submission.note)


def _strip_check_details(exercise: ExerciseResult) -> ExerciseResult:
    """Keep only the checks that ran and failed, without their messages and figures."""
    if exercise.summary:  # A summary explains why no check ran.
        return replace(exercise, checks=[])
    failed_checks = [
        replace(check, message="", pictures=[])
        for check in exercise.checks
        if check.status == "failed"
    ]
    return replace(exercise, checks=failed_checks)


def _describe_suspicious_score(result: Result) -> str:
    """Return why the score may reflect a problem with the submitted file, or an empty string."""
    if all(exercise.status in ("not attempted", "given") for exercise in result.exercises.values()):
        return "No exercise is attempted. It may be the wrong copy, or an unsaved one."
    unchecked_exercises = [
        name
        for name, exercise in result.exercises.items()
        if exercise.status == "failed" and exercise.summary
    ]
    if unchecked_exercises:
        return f"The code of {', '.join(unchecked_exercises)} does not run, so no check saw it."
    if result.score == 0 and result.max_score:
        return "Every check failed."
    return ""
