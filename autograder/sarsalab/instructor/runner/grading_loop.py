"""The grade-and-record loop of `sarsalab grade` and `nbgrader autograde`."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.outcome import Outcome, describe_score_change
from sarsalab.instructor.runner.pool import grade_submissions
from sarsalab.instructor.runner.result_cache import ResultCache
from sarsalab.submission import SubmittedCell


@dataclass(frozen=True)
class GradingEvent:
    """The outcome of one submission, as the loop passes it to the recorder and the callbacks.

    Attributes:
        config: The configuration with which the submission was graded.
        submission: The student and the path of their files.
        outcome: The result, or the reason why there is none.
        score_change: A text such as "90 -> 100" if the recorded score changes, otherwise "".
    """

    config: GradingConfig
    submission: SubmissionRecord
    outcome: Outcome
    score_change: str

    @cached_property
    def notebook_cells(self) -> list[SubmittedCell]:
        """The submission's cells. They are parsed here only if no job has returned them."""
        if self.outcome.notebook_cells is not None:
            return self.outcome.notebook_cells
        return read_notebook_cells(self.config, self.submission)


class OutcomeRecorder(Protocol):
    """Persistent storage for outcomes: a course's gradebook, or an output directory."""

    def get_recorded_score(self, submission: SubmissionRecord) -> float | None:
        """Return the autograded score that an earlier run recorded, if any."""

    def record_outcome(self, event: GradingEvent) -> None:
        """Store the outcome, replacing the student's previous one."""


def grade_and_record(
    submissions: list[SubmissionRecord],
    config: GradingConfig,
    cache: ResultCache,
    recorder: OutcomeRecorder,
    *,
    job_count: int | None = None,
    before_record: Callable[[GradingEvent], None],
    after_record: Callable[[GradingEvent], None],
) -> None:
    """Grade submissions and record each outcome as it arrives, so that a stopped run can resume.

    Args:
        submissions: The submissions to grade.
        config: The assignment and its settings.
        cache: The results of earlier runs.
        recorder: Stores the outcomes.
        job_count: The maximum number of job processes. The default is one per usable core.
        before_record: Called for each submission while `recorder` has its previous outcome.
        after_record: Called for each submission once `recorder` has its new outcome.
    """
    with closing(grade_submissions(submissions, config, cache, job_count)) as outcomes:
        for submission, outcome in outcomes:
            score_change = describe_score_change(recorder.get_recorded_score(submission), outcome)
            event = GradingEvent(config, submission, outcome, score_change)
            before_record(event)
            recorder.record_outcome(event)
            after_record(event)


def read_notebook_cells(config: GradingConfig, submission: SubmissionRecord) -> list[SubmittedCell]:
    """Parse a submission for display. Return no cells on any error, which grading reports."""
    try:
        parsed_submission = config.registry.read_submission(submission.path, config.assignment.name)
    except Exception:
        return []
    return parsed_submission.notebook_cells
