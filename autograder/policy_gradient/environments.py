"""The two environments of the checks and the experiments, and their features."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

LEFT, RIGHT = 0, 1
SWITCHED_STATE = 1  # The corridor state in which the actions are reversed.
GOAL = 3
MAX_CORRIDOR_STEPS = 1000

# A tiling divides CartPole's state space into parallel stripes, along a random direction.
N_TILINGS = 16
N_STRIPES = 8
N_FEATURES = N_TILINGS * N_STRIPES
# Typical magnitudes of the cart's position and velocity, and the pole's angle and angular velocity.
STATE_SCALES = [4.0, 3.0, 0.15, 1.0]
# The legacy generator returns the same numbers in every version of NumPy.
_TILING_RNG = np.random.RandomState(0)
TILING_DIRECTIONS = _TILING_RNG.normal(size=(N_TILINGS, 4)) / STATE_SCALES
TILING_SHIFTS = _TILING_RNG.uniform(-0.5, 0.5, N_TILINGS)
STRIPE_EDGES = np.arange(1, N_STRIPES) - N_STRIPES / 2
FEATURE_OFFSETS = N_STRIPES * np.arange(N_TILINGS)


class ShortCorridor(gym.Env[Any, Any]):
    """Sutton and Barto's Example 13.1, truncated after `MAX_CORRIDOR_STEPS` steps."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Discrete(GOAL + 1)
        self.action_space = gym.spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Return to the leftmost state."""
        self._state = 0
        self._step_count = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Move one state to the left or right, with a reward of -1."""
        moves_right = (action == RIGHT) != (self._state == SWITCHED_STATE)
        self._state = max(0, self._state + (1 if moves_right else -1))
        self._step_count += 1
        return self._state, -1.0, self._state == GOAL, self._step_count >= MAX_CORRIDOR_STEPS, {}


def make_corridor_theta(right_probability: float) -> np.ndarray:
    """Create the corridor's `theta` for a policy that selects `RIGHT` with this probability."""
    return np.array([[0.0], [math.log(right_probability / (1 - right_probability))]])


def make_cart_pole(max_steps: int) -> gym.Env[Any, Any]:
    """Create a CartPole environment that truncates episodes after `max_steps` steps."""
    env: gym.Env[Any, Any] = gym.wrappers.TimeLimit(CartPoleEnv(), max_steps)
    return env


def stripe_features(state: Sequence[float]) -> np.ndarray:
    """Return the index of the stripe that contains a CartPole state, for each tiling."""
    projections = TILING_DIRECTIONS.dot(state) + TILING_SHIFTS
    features: np.ndarray = FEATURE_OFFSETS + STRIPE_EDGES.searchsorted(projections)
    return features
