"""The records of a training run: episodes and their transitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict


class Episode(TypedDict):
    """One episode, either scripted by a check or recorded by a `World`.

    Attributes:
        states: The states in order. There is one more state than there are rewards.
        actions: The actions taken. Empty in a script.
        rewards: The reward of each step.
        end: "terminated", "truncated", "both", or "" for an episode that is in progress.
    """

    states: list[Any]
    actions: list[int]
    rewards: list[float]
    end: str


class Run(TypedDict):
    """The record of one call of a training loop.

    Attributes:
        outcome: The outputs of `Loop.call`, by name. Empty after a violation.
        episodes: The episodes, as the environment recorded them.
        violation: The name of the environment rule that the loop violated, or "".
        extra_reset_count: The number of resets beyond one per episode.
        extras: Additional data from `Training.record`.
    """

    outcome: dict[str, Any]
    episodes: list[Episode]
    violation: str
    extra_reset_count: int
    extras: dict[str, Any]


class Transition(NamedTuple):
    """One step of an episode. `end` is empty except on the episode's last step."""

    state: Any
    action: int
    reward: float
    next_state: Any
    end: str


# The JSON shape that a worker's `Run` must have, in the notation of `matches_shape`.
RUN_SHAPE = {
    "outcome": dict,
    "episodes": [{"states": list, "actions": [int], "rewards": [float], "end": str}],
    "violation": str,
    "extra_reset_count": int,
    "extras": dict,
}


def episode(states: Sequence[Any], rewards: Sequence[float], end: str = "terminated") -> Episode:
    """Create a scripted episode, which the environment follows whatever actions the loop takes.

    Args:
        states: The initial state, followed by the state after each step.
        rewards: The reward of each step.
        end: The flag that the last step sets: "terminated", "truncated" or "both".

    Returns:
        The episode, with no actions.

    Raises:
        ValueError: If `states` is not exactly one element longer than `rewards`.
    """
    if len(states) != len(rewards) + 1:
        raise ValueError(
            f"An episode with {len(rewards)} rewards needs {len(rewards) + 1} states, but `states` "
            f"has {len(states)}. List the initial state and the state after each step."
        )
    return Episode(states=list(states), actions=[], rewards=list(map(float, rewards)), end=end)


def list_actions(episodes: Sequence[Episode]) -> list[int]:
    """Return the actions of all `episodes` as one flat list."""
    return [action for record in episodes for action in record["actions"]]


def count_steps(episodes: Sequence[Episode]) -> int:
    """Return the total number of steps in `episodes`."""
    return sum(len(record["rewards"]) for record in episodes)


def list_transitions(episodes: Sequence[Episode]) -> list[Transition]:
    """Return the transitions of all `episodes` as one flat list."""
    transitions: list[Transition] = []
    for record in episodes:
        states = record["states"]
        ends = [""] * (len(record["actions"]) - 1) + [record["end"]]
        transitions.extend(
            map(Transition, states, record["actions"], record["rewards"], states[1:], ends)
        )
    return transitions
