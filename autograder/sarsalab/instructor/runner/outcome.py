"""The outcome of grading one submission: a result, or the reason why there is none."""

from dataclasses import dataclass, field
from typing import Literal

from sarsalab.engine.result import Result
from sarsalab.i18n import Text
from sarsalab.submission import SubmittedCell


@dataclass(frozen=True)
class Graded:
    """A submission that has a result.

    Attributes:
        result: The scores and the feedback.
        cache_key: Identifies the submission and the configuration that produced `result`.
        is_cached: Whether `result` comes from an earlier run.
        notebook_cells: The submission's cells, or None if no job parsed it in this run.
    """

    result: Result
    cache_key: str
    is_cached: bool
    notebook_cells: list[SubmittedCell] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Ungraded:
    """A submission that has no score, which is different from a score of zero.

    Attributes:
        status: The value of the `status` column in `grades.csv`.
        cause: The explanation that the student reads.
        traceback: Details of a grader error, for the instructor only.
        notebook_cells: The submission's cells, or None if no job parsed it in this run.
    """

    status: Literal["unreadable", "grader error", "not handed in"]
    cause: Text
    traceback: str = ""
    notebook_cells: list[SubmittedCell] | None = field(default=None, repr=False)


Outcome = Graded | Ungraded


def describe_score_change(previous_score: float | None, outcome: Outcome) -> str:
    """Return a text such as "90 -> 100", or "" if `previous_score` is None or unchanged."""
    score = outcome.result.score if isinstance(outcome, Graded) else None
    if previous_score is None or previous_score == score:
        return ""
    score_text = "no score" if score is None else f"{score:g}"
    return f"{previous_score:g} -> {score_text}"
