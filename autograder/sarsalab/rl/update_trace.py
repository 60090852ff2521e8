"""Records how a loop's values change from step to step. No points depend on this record."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from sarsalab.rl.episodes import list_transitions
from sarsalab.rl.recording_env import ValueReader, World

# What a policy-gradient loop has in place of an action value: `[amount, rate]` under "preference"
# and, with a critic, under "value". An update changes the amount by the rate times its error. A
# rate of 0 means that the error cannot be inferred.
type PolicyValues = dict[str, list[float]]


class UpdateTrace(TypedDict, total=False):
    """Snapshots from before each step and after the last. Empty if none could be taken.

    Attributes:
        values: For each snapshot, the value of every step's state-action pair.
        weights: For each snapshot, the weights. Empty unless the loop uses eligibility traces.
    """

    values: list[list[Any]]
    weights: list[Any]


def build_update_trace(world: World, include_weights: bool) -> UpdateTrace:
    """Take the final snapshot of a finished run, and return the trace of all its snapshots."""
    snapshots = world.snapshots
    if not snapshots or snapshots.get_parameters() is None or world.violation:
        return {}
    snapshots.take_snapshot()
    steps = list_transitions(world.episodes)
    values = [
        [snapshots.read_value(parameters, step.state, step.action) for step in steps]
        for parameters in snapshots.history
    ]
    return {"values": values, "weights": snapshots.history if include_weights else []}


def make_policy_reader(
    world: World,
    get_features: Callable[[Any], NDArray[np.int_]],
    compute_probabilities: Callable[..., Sequence[float]],
    step_sizes: Sequence[float],
    updates_at_episode_end: bool,
) -> ValueReader:
    """Create the `read_value` argument of `World.show` for a linear softmax policy.

    The parameters must be a dict with the array "theta" and, for a learned state value, "w".

    Args:
        world: The world in which the loop runs.
        get_features: Returns the indices of a state's active features.
        compute_probabilities: `compute_probabilities(theta, features)` returns the policy's action
            probabilities.
        step_sizes: The step size of "theta", followed by that of "w".
        updates_at_episode_end: Whether all updates happen at the end of the episode. The error of
            a step that shares a feature with another step then cannot be inferred.

    Returns:
        A function that reads an action's preference and the state's value from the parameters.
    """

    def is_update_isolated(features: NDArray[np.int_]) -> bool:
        if not updates_at_episode_end:
            return True
        states = [state for episode in world.episodes for state in episode["states"][:-1]]
        return sum(bool(np.isin(get_features(state), features).any()) for state in states) == 1

    def read_values(
        parameters: dict[str, NDArray[np.float64]], state: Any, action: int
    ) -> PolicyValues:
        features = get_features(state)
        is_isolated = is_update_isolated(features)
        values: PolicyValues = {}
        if "w" in parameters:
            values["value"] = [
                parameters["w"][features].sum(),
                step_sizes[1] if is_isolated else 0.0,
            ]
        theta = parameters["theta"]
        probability = compute_probabilities(theta, features)[action]
        rate = step_sizes[0] * (1 - probability) if is_isolated else 0.0
        values["preference"] = [theta[action, features].sum(), rate]
        return values

    return read_values
