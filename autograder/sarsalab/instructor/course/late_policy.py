"""The late policy, from `[late]` in `sarsalab.toml` or from `nbgrader_config.py`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

lazy from traitlets.utils.importstring import import_item

from sarsalab.errors import UsageError
from sarsalab.instructor.course.layout import Course, add_to_import_path
from sarsalab.instructor.course.nbgrader_patches import skip_iri_parser_import

SECONDS_PER_DAY = 86_400

# nbgrader's plugin method: from a student id, a score and the seconds late to a penalty in points.
type PenaltyFunction = Callable[[str, float, float], float | None]


@dataclass(frozen=True)
class LatePolicy:
    """The penalty for late work. `LateTable` describes the settings.

    Attributes:
        plugin: The penalty function of an nbgrader plugin, which replaces the percentages.
    """

    percent: float = 0
    percent_per_day: float = 0
    grace_minutes: float = 0
    plugin: PenaltyFunction | None = None

    @property
    def is_enabled(self) -> bool:
        """Whether late work can lose points."""
        return bool(self.percent or self.percent_per_day or self.plugin)

    def compute_penalty(
        self, student_id: str, earned_points: float, seconds_late: float | None
    ) -> float | None:
        """Compute the penalty for a submission that is known to be late.

        Args:
            student_id: The id that is passed to an nbgrader plugin.
            earned_points: The score before the penalty.
            seconds_late: How late the submission is, or None if the LMS does not say.

        Returns:
            The points to deduct, from 0 to `earned_points`. None if the penalty depends on
            `seconds_late` and that is unknown.
        """
        if seconds_late is None:
            if self._needs_duration:
                return None
            penalty = earned_points * self.percent / 100
        elif self.plugin:
            penalty = self.plugin(student_id, earned_points, seconds_late) or 0
        else:
            days_late = ceil(seconds_late / SECONDS_PER_DAY)
            penalty = earned_points * (self.percent + self.percent_per_day * days_late) / 100
        return max(min(penalty, earned_points), 0)

    def merge_nbgrader_policy(self, course: Course) -> Self:
        """Combine this policy with the one in the course's `nbgrader_config.py`.

        Returns:
            nbgrader's policy with this one's grace period, if nbgrader has a policy.
            Otherwise this policy.

        Raises:
            UsageError: Both files set a penalty, or nbgrader's plugin cannot be loaded.
        """
        plugin_class = course.config.AssignLatePenalties.get("plugin_class")
        scores_zero = course.config.LateSubmissionPlugin.get("penalty_method") == "zero"
        if self.is_enabled and (plugin_class or scores_zero):
            raise UsageError(
                f"{course.root} has two late policies, one in sarsalab.toml and one in "
                "nbgrader_config.py. Remove one of them."
            )
        if plugin_class:
            return replace(self, plugin=_load_penalty_function(plugin_class, course))
        return replace(self, percent=100) if scores_zero else self

    @property
    def _needs_duration(self) -> bool:
        has_grace_period = self.is_enabled and self.grace_minutes > 0
        return bool(self.plugin or self.percent_per_day or has_grace_period)


def _load_penalty_function(plugin: str | type, course: Course) -> PenaltyFunction:
    """Instantiate an nbgrader plugin, given as a class or as a dotted name."""
    skip_iri_parser_import()
    try:
        with add_to_import_path(course.root):
            plugin_class = import_item(plugin) if isinstance(plugin, str) else plugin
            function: PenaltyFunction = plugin_class(config=course.config).late_submission_penalty
    except Exception as error:
        raise UsageError(f"The late policy in nbgrader_config.py does not load: {error}") from None
    return function
