"""Replaces the reference solution's action selector, to enumerate or replay its runs.

A release omits this module, because its distributions would solve exercises. The self-check reads
the enumerated runs from the recording.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sarsalab.rl.action_selection import ActionPlan, Choice
from sarsalab.rl.episodes import Episode
from sarsalab.rl.recording_env import World
from sarsalab.workers.comparison import TOLERANCE

type ActionScores = Sequence[float] | NDArray[np.float64]


def _compute_epsilon_greedy_probabilities(
    values: ActionScores, epsilon: float, *_: object, **__: object
) -> list[float]:
    greedy_mask = _compute_greedy_mask(values)
    base_probability = epsilon / len(greedy_mask)
    greedy_bonus = (1 - epsilon) / (sum(greedy_mask) or 1)
    return [
        base_probability + greedy_bonus if is_greedy else base_probability
        for is_greedy in greedy_mask
    ]


def _compute_greedy_probabilities(scores: ActionScores, *_: object, **__: object) -> list[float]:
    return _compute_epsilon_greedy_probabilities(scores, 0.0)


def _compute_greedy_mask(values: ActionScores) -> list[bool]:
    scores = values.tolist() if isinstance(values, np.ndarray) else values
    threshold = max(scores) - TOLERANCE
    return [score >= threshold for score in scores]


_DISTRIBUTIONS: dict[str, Callable[..., Sequence[float]]] = {
    "epsilon_greedy": _compute_epsilon_greedy_probabilities,
    "greedy": _compute_greedy_probabilities,
}


class ForcedActionSelector:
    """Replaces the solution's action selector during one execution path.

    Args:
        choice: The selector's declaration.
        world: The world in which the solution runs.
        plan: The actions that the first calls must return. Each later call returns the first
            possible action, and adds a plan for every other one to `alternative_plans`.
        recorded_episodes: A student's episodes. If there are any, the selector returns their
            actions wherever the solution could have selected them.

    Attributes:
        alternative_plans: The plans of the branches that this path did not take.
        path_probability: The product of the probabilities of the planned actions so far.
        is_last_action_exploratory: Whether the latest planned action was not greedy.
    """

    def __init__(
        self, choice: Choice, world: World, plan: ActionPlan, recorded_episodes: Sequence[Episode]
    ) -> None:
        self.alternative_plans: list[ActionPlan] = []
        self.path_probability = 1.0
        self.is_last_action_exploratory = False
        distribution = choice.probabilities
        self._compute_probabilities = (
            _DISTRIBUTIONS[distribution] if isinstance(distribution, str) else distribution
        )
        self._world = world
        self._plan = plan
        self._recorded_episodes = recorded_episodes
        self._call_count = 0

    def __call__(self, values: ActionScores, *args: Any, **kwargs: Any) -> int:
        """Return the recorded or planned action. The arguments are the replaced function's."""
        call_index = self._call_count
        self._call_count += 1
        probabilities = self._compute_probabilities(values, *args, **kwargs)
        if self._recorded_episodes:
            if not self._world.is_over:
                return self._get_recorded_action(probabilities)
            if self._world.episodes[-1]["end"] != "truncated":
                return 0  # No update bootstraps from an action in a terminal state.
        if call_index not in self._plan:
            self._extend_plan(call_index, probabilities)
        action = self._plan[call_index]
        self.path_probability *= probabilities[action]
        self.is_last_action_exploratory = not _compute_greedy_mask(values)[action]
        return action

    def _get_recorded_action(self, probabilities: Sequence[float]) -> int:
        """Return the student's action at this step, or the likeliest one if that is impossible."""
        episodes = self._world.episodes
        step_index = len(episodes[-1]["actions"])
        action = self._recorded_episodes[len(episodes) - 1]["actions"][step_index]
        return action if probabilities[action] > 0 else int(np.argmax(probabilities))

    def _extend_plan(self, call_index: int, probabilities: Sequence[float]) -> None:
        first_action, *other_actions = [
            action for action, probability in enumerate(probabilities) if probability > 0
        ]
        self.alternative_plans += [self._plan | {call_index: action} for action in other_actions]
        self._plan = self._plan | {call_index: first_action}
