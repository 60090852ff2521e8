"""Evaluates the greedy policy of learned action values."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from sarsalab.rl.episodes import Episode
from sarsalab.rl.recording_env import GymDynamics, World
from sarsalab.workers.probe import SUBMISSION_MODULE_NAME

# Selecting a greedy action is an exercise, so the rule is recorded data and not code. An entry is
# the index of the action selected from a pair, by the order of their values and of two random keys.
_PAIRWISE_CHOICES = np.array(
    json.loads(Path(__file__).with_name("pairwise_choices.json").read_bytes())
)


def greedy_actions(table: ArrayLike) -> list[int]:
    """Select a greedy action for each state.

    Args:
        table: Action values, with one row per state.

    Returns:
        One action per row. Ties are broken uniformly, with a fixed seed.

    Raises:
        PermissionError: If a submission calls it.
    """
    if sys._getframe(1).f_globals.get("__name__") == SUBMISSION_MODULE_NAME:
        raise PermissionError("`greedy_actions` is for checks. A submission cannot call it.")
    values = np.asarray(table, dtype=float)
    random_keys = np.random.default_rng(0).random(values.shape)
    states = np.arange(len(values))
    actions = np.zeros_like(states)
    for action in range(1, values.shape[1]):
        first, second = values[states, actions], values[:, action]
        value_order = 1 + (first < second) - (second < first)
        key_order = (random_keys[states, actions] < random_keys[:, action]).astype(int)
        actions = np.where(_PAIRWISE_CHOICES[value_order, key_order], action, actions)
    return [int(action) for action in actions]


def walk(
    env: gym.Env[Any, Any], policy: Sequence[int] | Callable[[Any], int], steps: int
) -> Episode:
    """Run one episode under a fixed policy.

    Args:
        env: An environment with a discrete action space.
        policy: The action for each state, as a sequence or a function.
        steps: The maximum number of steps.

    Returns:
        The episode. Its "end" is empty if it did not end within `steps`.
    """
    n_actions = int(env.action_space.n)  # type: ignore[attr-defined]
    world = World(GymDynamics(env), n_actions, n_episodes=1, max_steps=steps)
    return world.run_policy(policy if callable(policy) else policy.__getitem__)
