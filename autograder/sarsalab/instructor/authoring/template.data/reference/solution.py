"""The solution. Students receive everything except the lines between the markers."""

import numpy as np


def discounted_return(rewards: np.ndarray, gamma: float) -> float:
    """Return the sum of `rewards`, weighting the reward at index k by `gamma` to the power of k."""
    ### BEGIN SOLUTION
    return float(sum(gamma**k * reward for k, reward in enumerate(rewards)))
    ### END SOLUTION


def best_episode(episodes: np.ndarray, gamma: float) -> int:
    """Return the index of the row of rewards with the highest discounted return. No rows tie."""
    ### BEGIN SOLUTION
    return int(np.argmax([discounted_return(rewards, gamma) for rewards in episodes]))
    ### END SOLUTION
