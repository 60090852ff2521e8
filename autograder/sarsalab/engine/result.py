"""The result of grading, from which every output is rendered.

The field names are the keys of `results.json`. Strings are already in the student's language.
They can quote the student's code, so every renderer must escape them.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from sarsalab.i18n import Language

FORMAT_VERSION = 1

Status = Literal["passed", "failed", "blocked", "not attempted", "given"]


@dataclass(frozen=True)
class Chart:
    """A line chart whose x values are 1, 2, 3 and so on.

    Attributes:
        title: The caption.
        x_label: The label of the x axis.
        y_label: The label of the y axis.
        series: The y values of each line, by legend label.
        band: `[low, high]` at each x: the range of correct solutions. It may be empty.
        kind: The type tag in JSON.
    """

    title: str
    x_label: str
    y_label: str
    series: dict[str, list[float]]
    band: list[list[float]] = field(default_factory=list)
    kind: Literal["chart"] = "chart"


@dataclass(frozen=True)
class Grid:
    """A heat map with a label in each cell, such as a policy's arrows.

    Attributes:
        title: The caption.
        cells: Rows of labels, from top to bottom. A label has one or two characters.
        shades: Rows of intensities, from 0 (light) to 1 (dark).
        x_label: The label below the grid.
        y_label: The label to the left of the grid.
        kind: The type tag in JSON.
    """

    title: str
    cells: list[list[str]]
    shades: list[list[float]]
    x_label: str = ""
    y_label: str = ""
    kind: Literal["grid"] = "grid"


ResultFigure = Chart | Grid


@dataclass(frozen=True)
class CheckResult:
    """The result of one check.

    Attributes:
        message: Why the check failed or was blocked. Its lines are aligned for a monospace font.
        pictures: The figures, which are shown side by side.
    """

    name: str
    title: str
    status: Status
    score: float
    max_score: float
    message: str = ""
    pictures: list[ResultFigure] = field(default_factory=list)


@dataclass(frozen=True)
class ExerciseResult:
    """The result of one exercise.

    Attributes:
        summary: Why no check ran, if none did, such as a syntax error.
        mistake: The names of the diagnosed mistakes, joined by "+".
        hint: The explanation of those mistakes.
        weights: The weights of the diagnosed mistakes, by "exercise.mistake". If there are any,
            `score` is their product times `weighed_points`.
        weighed_points: The points that the weights apply to.
        stopped: Why the worker was terminated, if it was.
        notes: Further messages for the student.
        concerns: Warnings for the instructor, in English.
    """

    status: Status
    score: float
    max_score: float
    checks: list[CheckResult]
    summary: str = ""
    mistake: str = ""
    hint: str = ""
    weights: dict[str, float] = field(default_factory=dict)
    weighed_points: float = 0
    stopped: str = ""
    notes: list[str] = field(default_factory=list)
    concerns: list[str] = field(default_factory=list)

    @property
    def is_passed(self) -> bool:
        """Whether the exercise passed, or was given and so needs no work."""
        return self.status in ("passed", "given")

    @property
    def messages(self) -> list[str]:
        """All the feedback as plain text: the summary, the hint, each failure and the notes."""
        failures = [
            f"{check.title}\n{check.message}"
            for check in self.checks
            if check.status == "failed" and check.message
        ]
        return [message for message in (self.summary, self.hint, *failures, *self.notes) if message]

    def apply_weights(self, overrides: Mapping[str, float]) -> Self:
        """Return a copy whose score is computed from its weights, with `overrides` applied."""
        if not self.weights:
            return self
        weights = {name: overrides.get(name, weight) for name, weight in self.weights.items()}
        score = round_points(round(self.weighed_points * math.prod(weights.values()), 2))
        return replace(self, score=score, weights=weights)


@dataclass(frozen=True)
class Result:
    """The result of one submission of one assignment, with its exercises in lesson order."""

    assignment: str
    language: Language
    exercises: dict[str, ExerciseResult]

    @property
    def score(self) -> float:
        """The total autograded score."""
        return round_points(sum(exercise.score for exercise in self.exercises.values()))

    @property
    def max_score(self) -> float:
        """The highest possible autograded score."""
        return round_points(sum(exercise.max_score for exercise in self.exercises.values()))

    @property
    def instructor_warnings(self) -> list[str]:
        """The warnings of all exercises, without duplicates."""
        warnings = [text for exercise in self.exercises.values() for text in exercise.concerns]
        return list(dict.fromkeys(warnings))

    def apply_weights(self, overrides: Mapping[str, float]) -> Self:
        """Return a copy that is rescored with a course's weights, without running any code."""
        exercises = {
            name: exercise.apply_weights(overrides) for name, exercise in self.exercises.items()
        }
        return replace(self, exercises=exercises)

    def to_json(self) -> dict[str, Any]:
        """Return the contents of `results.json`."""
        return {
            "format_version": FORMAT_VERSION,
            "assignment": self.assignment,
            "language": self.language,
            "score": self.score,
            "max_score": self.max_score,
            "exercises": {
                name: _serialize_exercise(exercise) for name, exercise in self.exercises.items()
            },
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """Deserialize the output of `to_json`."""
        exercises = {
            name: _deserialize_exercise(exercise_record)
            for name, exercise_record in record["exercises"].items()
        }
        return cls(record["assignment"], record["language"], exercises)


def round_points(points: float) -> float:
    """Remove floating-point error from a sum of points, and return a whole number as an `int`."""
    rounded = round(points, 6)
    return int(rounded) if rounded == int(rounded) else rounded


def _serialize_exercise(exercise: ExerciseResult) -> dict[str, Any]:
    # `dataclasses.asdict` is several times slower on the points of a chart.
    record = json.loads(json.dumps(exercise, default=vars))
    return {**record, "messages": exercise.messages}


def _deserialize_exercise(record: dict[str, Any]) -> ExerciseResult:
    fields = {name: value for name, value in record.items() if name != "messages"}
    fields["checks"] = [_deserialize_check(check_record) for check_record in record["checks"]]
    return ExerciseResult(**fields)


def _deserialize_check(record: dict[str, Any]) -> CheckResult:
    figures = [
        Chart(**figure) if figure["kind"] == "chart" else Grid(**figure)
        for figure in record["pictures"]
    ]
    return CheckResult(**{**record, "pictures": figures})
