"""Sutton and Barto's 10-armed testbed."""

import numpy as np

N_ARMS = 10


class Testbed:
    """One bandit problem, which records the arms that are pulled during one run.

    All rewards are sampled in advance, so agents that get the same seed face the same noise.

    Args:
        seed: The seed of the true values and the rewards.
        steps: The length of the run.
        level: The mean of the arms' initial true values.
        drift: The standard deviation of the random change in each true value per step.

    Attributes:
        true_values: The expected reward, indexed by step and arm.
        pulled_arms: The arm that was pulled at each step so far.
    """

    def __init__(self, seed: int, steps: int, level: float = 0.0, drift: float = 0.0) -> None:
        rng = np.random.default_rng([seed, N_ARMS])  # independent of the agent's default_rng(seed)
        self.true_values = np.tile(rng.normal(level, 1, N_ARMS), (steps, 1))
        noise = rng.normal(0, 1, (steps, N_ARMS))
        if drift:
            self.true_values += rng.normal(0, drift, (steps, N_ARMS)).cumsum(axis=0)
        self._rewards = self.true_values + noise
        self.pulled_arms: list[int] = []

    def pull(self, arm: int) -> float:
        """Pull `arm` as the next step, and return its reward."""
        reward = self._rewards.item(len(self.pulled_arms), arm)
        self.pulled_arms.append(arm)
        return reward

    def get_rewards(self) -> np.ndarray:
        """Return the reward of each step so far."""
        return self._rewards[np.arange(len(self.pulled_arms)), self.pulled_arms]

    def get_optimal_mask(self) -> np.ndarray:
        """Return whether each step of the finished run pulled the arm that was optimal then."""
        return np.asarray(self.true_values.argmax(axis=1) == self.pulled_arms)
