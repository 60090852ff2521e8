"""The grading settings that an instructor can change for one assignment."""

from dataclasses import dataclass, field
from typing import Any, Self

from sarsalab.i18n import Language
from sarsalab.workers.limits import Limits


@dataclass(frozen=True)
class Settings:
    """The settings of one assignment. A release's recording stores them under these names.

    Attributes:
        language: The language of the feedback.
        points: Points by exercise name. Other exercises keep the points in `assignment.toml`.
        limits: The time and memory limits of a worker.
        given: The dropped exercises, whose solutions students receive as given code.
        weights: Weights by "exercise.mistake". Other mistakes keep those in `mistakes.toml`.
    """

    language: Language = "en"
    points: dict[str, float] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    given: tuple[str, ...] = ()
    weights: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        """Deserialize the JSON form of `dataclasses.asdict(settings)`."""
        return cls(
            language=record["language"],
            points=record["points"],
            limits=Limits(**record["limits"]),
            given=tuple(record["given"]),
            weights=record["weights"],
        )
