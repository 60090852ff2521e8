"""Bandits: ε-greedy, optimistic starts, UCB and gradients (Sutton and Barto, chapter 2)."""

from collections.abc import Callable

import numpy as np


def update_estimate(estimate: float, reward: float, n: int, alpha: float | None = None) -> float:
    """Return an arm's new estimate: the old one, moved part of the way to `reward`.

    - `n` is the number of this arm's rewards, this one included, so it is at least 1.
    - If `alpha` is None, the step size is 1 / n, which keeps the estimate the mean of the rewards.
    - Otherwise the step size is `alpha` (above 0, and at most 1), whatever `n` is.
    """
    ### BEGIN SOLUTION
    step_size = 1 / n if alpha is None else alpha
    return estimate + step_size * (reward - estimate)
    ### END SOLUTION


def epsilon_greedy(q: np.ndarray, epsilon: float, rng: np.random.Generator) -> int:
    """Choose an action, as an integer, from the action values `q` (1-D, of any length).

    - With probability `epsilon`, choose uniformly among all the actions, the best included.
    - Otherwise choose an action with the highest value. Break exact ties uniformly at random;
      values 1e-9 apart are not a tie.
    - Take all randomness from `rng`, and leave `q` unchanged.
    """
    ### BEGIN SOLUTION
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    highest = np.max(q)
    best = np.flatnonzero(q == highest)
    return int(rng.choice(best))
    ### END SOLUTION


def epsilon_greedy_bandit(
    pull: Callable[[int], float],
    n_arms: int,
    n_steps: int,
    epsilon: float,
    rng: np.random.Generator,
    initial: float = 0.0,
    alpha: float | None = None,
) -> np.ndarray:
    """Play epsilon-greedily for `n_steps` steps, and return the final estimates, one per arm.

    - `pull(arm)` returns a reward. Arms are the integers from 0 to `n_arms - 1`. Call it exactly
      once per step.
    - Every estimate starts at `initial`, which may be an integer.
    - Choose each arm as `epsilon_greedy` does, from the newest estimates and with this very
      `epsilon`. Take all randomness from `rng`.
    - After each pull, update that arm's estimate as `update_estimate` does, with this `alpha`.
    """
    ### BEGIN SOLUTION
    Q, N = np.full(n_arms, float(initial)), np.zeros(n_arms, dtype=int)
    for _ in range(n_steps):
        arm = epsilon_greedy(Q, epsilon, rng)
        reward = pull(arm)
        N[arm] += 1
        Q[arm] = update_estimate(Q[arm], reward, N[arm], alpha)
    return Q
    ### END SOLUTION


def ucb_scores(Q: np.ndarray, N: np.ndarray, t: int, c: float) -> np.ndarray:
    """Return each arm's upper confidence bound at step `t`.

    - An arm's bound is its estimate in `Q`, plus `c` times the square root of ln(t) / its count.
    - `N` holds the counts: how often each arm has been pulled, which is at least once.
    - `t` is at least 1 and `c` at least 0. Leave `Q` and `N` unchanged.
    """
    ### BEGIN SOLUTION
    bonus = c * np.sqrt(np.log(t) / N)
    return Q + bonus
    ### END SOLUTION


def ucb_bandit(pull: Callable[[int], float], n_arms: int, n_steps: int, c: float) -> np.ndarray:
    """Play by upper confidence bounds for `n_steps` steps, and return the final estimates.

    - Call `pull(arm)` exactly once per step. The steps are t = 1, 2, ..., `n_steps`.
    - The first `n_arms` of them pull the arms 0, 1, 2, ... in turn. `n_steps >= n_arms`.
    - Each later step t pulls an arm with the highest of the `ucb_scores` for that t.
    - An arm's estimate is the mean of its rewards so far.
    """
    ### BEGIN SOLUTION
    Q, N = np.zeros(n_arms), np.zeros(n_arms, dtype=int)
    for t in range(1, n_steps + 1):
        arm = t - 1 if t <= n_arms else int(np.argmax(ucb_scores(Q, N, t, c)))
        reward = pull(arm)
        N[arm] += 1
        Q[arm] = update_estimate(Q[arm], reward, N[arm])
    return Q
    ### END SOLUTION


def softmax(preferences: np.ndarray) -> np.ndarray:
    """Return each action's chance, in proportion to the exponential of its preference.

    - `preferences` is a 1-D array of any length from 1, of integers or floats. Leave it unchanged.
    - A preference may be anywhere from -10,000 to 10,000, where `exp` alone gives 0 or overflows.
    """
    ### BEGIN SOLUTION
    weights = np.exp(preferences - preferences.max())
    return weights / weights.sum()
    ### END SOLUTION


def update_preferences(
    H: np.ndarray, arm: int, reward: float, baseline: float, alpha: float
) -> None:
    """Take one step of the gradient bandit, changing the preferences `H` in place.

    - Let the push be `alpha` times the amount by which `reward` exceeds `baseline`. It may be
      negative.
    - The preference of `arm`, which was pulled, rises by the push times (1 - its chance).
    - Each other arm's preference falls by the push times that other arm's chance.
    - All the chances are the `softmax` of `H` as it was before this update.
    """
    ### BEGIN SOLUTION
    chances, push = softmax(H), alpha * (reward - baseline)
    H -= push * chances
    H[arm] += push
    ### END SOLUTION


def sample_arm(chances: np.ndarray, rng: np.random.Generator) -> int:
    """Return an arm, drawn at random with these chances."""
    return int(rng.choice(len(chances), p=chances))


def gradient_bandit(
    pull: Callable[[int], float],
    n_arms: int,
    n_steps: int,
    alpha: float,
    rng: np.random.Generator,
    use_baseline: bool = True,
) -> np.ndarray:
    """Play as a gradient bandit for `n_steps` steps, and return the final preferences.

    - Every preference starts at 0. Call `pull(arm)` exactly once per step.
    - Draw each arm with the chances that `softmax` gives the newest preferences; `sample_arm` is
      there to help. Take all randomness from `rng`.
    - After each pull, change the preferences as `update_preferences` does.
    - The baseline is the mean of all the rewards so far, from all arms, this step's included.
      If `use_baseline` is false, it is always 0.
    """
    ### BEGIN SOLUTION
    H, baseline = np.zeros(n_arms), 0.0
    for t in range(1, n_steps + 1):
        arm = sample_arm(softmax(H), rng)
        reward = pull(arm)
        if use_baseline:
            baseline = update_estimate(baseline, reward, t)
        update_preferences(H, arm, reward, baseline, alpha)
    return H
    ### END SOLUTION
