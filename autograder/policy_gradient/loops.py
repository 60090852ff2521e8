"""Declares the three policy-gradient loops, and the checks that they share."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from sarsalab.rl import (
    Check,
    Episode,
    Loop,
    Text,
    Training,
    World,
    episode,
    make_policy_reader,
    sampled_by,
    suite,
    trials,
)

from .environments import N_FEATURES, ShortCorridor, make_corridor_theta, stripe_features

MAX_EPISODE_LENGTH = 1200  # As the exercises' docstrings state.
# Ties and zeros would hide mistakes, so there are none, even in state 3, where episodes end.
THETA = [[0.3, -0.2, 0.6, -0.9, 0.4], [0.5, 0.4, -0.3, -0.2, 0.1]]
W = [1.0, -2.0, 0.5, 3.0, 1.5]
SHARED_FEATURES = [[0, 1], [1, 2], [2, 3], [3, 4]]  # Adjacent states share a feature.
DISJOINT_FEATURES = [[0], [1], [2], [3]]  # These let the feedback separate the steps' updates.
THREE_ACTION_THETA = [*THETA, [-0.4, 0.7, 0.2, 0.8, -0.6]]
THREE_ACTIVE_FEATURES = [[0, 1, 4], [3, 1, 2], [2, 3, 0], [4, 3, 1]]

DISCOUNT_TITLE = Text("`gamma` counts wherever it should.", "该用到 `gamma` 的地方都用对了。")
SAMPLING_TITLE = Text(
    "Each action is drawn from the latest policy.", "每个动作都按最新的策略抽样。"
)


def make_policy_loop(
    name: str, training: Training, is_monte_carlo: bool = True, **step_sizes: Any
) -> Loop:
    """Declare a policy-gradient exercise.

    Args:
        name: The exercise's name.
        training: The full training run.
        is_monte_carlo: Whether the updates happen at the end of the episode.
        **step_sizes: The default step sizes of the trials, in the order of the exercise's
            parameters. With `alpha_w`, the loop also learns `w`.

    Returns:
        The loop.
    """
    weights: dict[str, Any] = {"theta": THETA}
    if "alpha_w" in step_sizes:
        weights["w"] = W
    return Loop(
        name,
        partial(_call_loop, name, list(weights), list(step_sizes), is_monte_carlo),
        trials("theta", **weights, features=SHARED_FEATURES, **step_sizes, gamma=0.8),
        sampled_by("sample_action"),
        training,
        update_delay=lambda settings: MAX_EPISODE_LENGTH if is_monte_carlo else 0,
        tables=["features"],
    )


def make_corridor_training(outputs: Sequence[str], **settings: Any) -> Training:
    """Declare a run in the short corridor, from a policy that goes right with probability 0.1."""
    # All states have the same feature, so the policy cannot distinguish them.
    initial_settings = {"theta": make_corridor_theta(0.1).tolist(), "features": [[0]] * 4}
    return Training(
        settings=initial_settings | settings | {"gamma": 1.0},
        # Rounding errors would accumulate in longer episodes.
        env=lambda code: gym.wrappers.TimeLimit(ShortCorridor(), 60),
        n_actions=2,
        window=3,
        # Single returns are so noisy that they hide the improvement.
        smoothing=settings["n_episodes"] // 3,
        outputs=tuple(outputs),
    )


def make_updates_check(loop: Loop, weight: float, outputs: Sequence[str], title: Text) -> Check:
    """Create the check of the update rule, on single undiscounted episodes."""
    make_trial = partial(loop.trial, gamma=1.0)
    return suite.updates(
        loop,
        weight,
        # The first trial is insensitive to most mistakes, which helps to diagnose two at once.
        make_trial(
            [episode([0, 3], [-1])], features=DISJOINT_FEATURES, **_make_step_sizes(loop, 0.5)
        ),
        make_trial([episode([0, 3], [-1])], runs=3),
        make_trial([episode([1, 2, 3], [3, -2])], features=DISJOINT_FEATURES),
        make_trial([episode([1, 2, 1, 3], [3, 0, -2])], runs=6),
        make_trial(
            [episode([2, 0, 3], [2, -300])],
            runs=4,
            theta=THREE_ACTION_THETA,
            features=THREE_ACTIVE_FEATURES,
        ),
        outputs=outputs,
        title=title,
    )


def make_discount_check(loop: Loop, weight: float, outputs: Sequence[str], after: Check) -> Check:
    """Create the check of the updates when `gamma` is below 1."""
    return suite.replayed(
        loop,
        weight,
        loop.trial([episode([0, 1, 3], [2, 5])], features=DISJOINT_FEATURES),
        loop.trial([episode([0, 1, 2, 3], [2, -1, 5])], runs=3),
        loop.trial([episode([1, 0, 3], [-3, 4])], runs=2, gamma=0.0),
        outputs=outputs,
        title=DISCOUNT_TITLE,
        after=after,
    )


def make_returns_check(loop: Loop, weight: float) -> Check:
    """Create the check of the returned reward sums."""
    trial = loop.trial([episode([0, 1, 3], [-1.5, 6]), episode([1, 2], [2], "both")])
    return suite.returns(loop, weight, trial, max_episode_steps=MAX_EPISODE_LENGTH)


def make_edge_cases_check(loop: Loop, weight: float, outputs: Sequence[str], after: Check) -> Check:
    """Create the check of a single action, step sizes of 0, large preferences and no episode."""
    script = [episode([0, 0, 3], [2, -5])]
    make_trial = partial(loop.trial, script, gamma=1)
    return suite.replayed(
        loop,
        weight,
        make_trial(theta=THETA[:1]),
        *(make_trial(**{name: 0.0}) for name in _make_step_sizes(loop, 0.0)),
        *(make_trial(theta=(np.array(THETA) + offset).tolist()) for offset in (-500, 500)),
        make_trial(episodes=[0, 1]),
        outputs=[*outputs, "reported"],
        title=suite.EDGE_CASES_TITLE,
        after=after,
    )


def make_seeds_check(loop: Loop, weight: float, after: Check) -> Check:
    """Create the check of seeding. The step sizes are 0, so that the policy stays stochastic."""
    trial = loop.trial([episode([0, 1, 2], [0, 0])] * 40, **_make_step_sizes(loop, 0.0))
    return suite.seeds(loop, weight, trial, after=after)


def make_sampling_check(loop: Loop, weight: float, after: Check, *scripts: list[Episode]) -> Check:
    """Create the check that each action is sampled from the latest policy.

    Args:
        loop: The training loop.
        weight: The check's weight.
        after: The check that must pass first.
        *scripts: Scripts in which a large reward nearly determines the next action in its state.

    Returns:
        The check.
    """
    theta = [[1.0, 0.5, -2.0, 0.0, 0.0], [0.0] * 5]
    sampling_trials = [loop.trial(script, runs=120, theta=theta) for script in scripts]
    return suite.frequencies(loop, weight, *sampling_trials, after=after, title=SAMPLING_TITLE)


def _make_step_sizes(loop: Loop, value: float) -> dict[str, Any]:
    return {name: value for name in loop.trial([])["settings"] if name.startswith("alpha")}


def _call_loop(
    name: str,
    weight_names: list[str],
    step_size_names: list[str],
    is_monte_carlo: bool,
    code: ModuleType,
    world: World,
    **settings: Any,
) -> dict[str, Any]:
    """Run the loop. Without the setting "features", a table by state, the states are CartPole's."""
    feature_table = settings.get("features")
    if feature_table:
        env = world.env(len(feature_table))
        weights = {key: np.array(settings[key], dtype=float) for key in weight_names}
    else:
        env = world.env(gym.spaces.Box(-np.inf, np.inf, (4,)))
        weights = {"theta": np.zeros((2, N_FEATURES)), "w": np.zeros(N_FEATURES)}

    def get_features(state: Any) -> np.ndarray:
        return np.array(feature_table[state]) if feature_table else stripe_features(state)

    step_sizes = [settings[key] for key in step_size_names]
    read_values = make_policy_reader(
        world, get_features, code.action_chances, step_sizes, updates_at_episode_end=is_monte_carlo
    )
    world.show(lambda: weights, read_values)
    rng = np.random.default_rng(settings["seed"])
    results = [
        getattr(code, name)(
            env, *weights.values(), get_features, count, *step_sizes, settings["gamma"], rng
        )
        for count in settings.get("episodes", [world.n_episodes])  # One call for each count.
    ]
    return {**weights, "reported": results if "episodes" in settings else results[0]}
