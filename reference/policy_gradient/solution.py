"""A softmax policy, REINFORCE and one-step actor-critic (Sutton and Barto, chapter 13)."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np


def softmax(preferences: np.ndarray) -> np.ndarray:
    """Return each action's chance, in proportion to the exponential of its preference.

    - `preferences` is a 1-D array of any length from 1, of integers or floats. Leave it unchanged.
    - A preference may be anywhere from -10,000 to 10,000, where `exp` alone gives 0 or overflows.
    """
    ### BEGIN SOLUTION
    weights = np.exp(preferences - preferences.max())
    return weights / weights.sum()
    ### END SOLUTION


def action_chances(theta: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Return the policy's chance of each action, in a state with these active features.

    - `theta` holds floats, and its shape is (n_actions, n_features), for any number of actions.
      `active` is an integer array without repeats. Leave both unchanged.
    - An action's preference is the sum of its entries of `theta` at the active features. The
      chances are the softmax of the preferences, which may be as large as `softmax` allows.
    """
    ### BEGIN SOLUTION
    return softmax(theta[:, active].sum(axis=1))
    ### END SOLUTION


def sample_action(chances: np.ndarray, rng: np.random.Generator) -> int:
    """Draw one action with these chances, as `rng.choice` would, but faster."""
    remainder = rng.random()
    for action, chance in enumerate(chances):
        remainder -= chance
        if remainder < 0:
            return action
    return len(chances) - 1


def log_gradient(theta: np.ndarray, active: np.ndarray, action: int) -> np.ndarray:
    """Return the gradient, with respect to `theta`, of the natural log of `action`'s chance.

    - `theta` and `active` are as in `action_chances`. Leave both unchanged.
    - The result is a new array of the same shape as `theta`, with a derivative for each entry.
      Work it out exactly, by the formula, also where a chance is as good as 0.
    """
    ### BEGIN SOLUTION
    slopes = -action_chances(theta, active)
    slopes[action] += 1.0
    gradient = np.zeros(theta.shape)
    gradient[:, active] = slopes[:, None]
    return gradient
    ### END SOLUTION


def discounted_returns(rewards: np.ndarray, gamma: float) -> np.ndarray:
    """Return, for each step of an episode in order, the return from that step on.

    - `rewards` is a 1-D array of 1 to 1,200 integers or floats, earliest first. Leave it unchanged.
    - A step's return counts that step's own reward in full. Each later reward is discounted by one
      more factor of `gamma`, which lies in [0, 1].
    """
    ### BEGIN SOLUTION
    returns, G = np.zeros(len(rewards)), 0.0
    for t in reversed(range(len(rewards))):
        G = rewards[t] + gamma * G
        returns[t] = G
    return returns
    ### END SOLUTION


def reinforce(
    env: gym.Env,
    theta: np.ndarray,
    features: Callable[..., np.ndarray],
    n_episodes: int,
    alpha: float,
    gamma: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run REINFORCE for `n_episodes` episodes, and return each one's undiscounted sum of rewards.

    - `env` is any Gymnasium environment whose actions are numbered from 0. Reset it once per
      episode. Only `terminated` or `truncated` ends an episode, which may take up to 1,200 steps.
    - `features(state)` gives a state's active features: an integer array without repeats, of the
      same length for every state.
    - Learn into `theta` in place, going on from what it holds.
    - Draw each action with the policy's chances in the current state; `sample_action` is there to
      help. Take all randomness from `rng`. Play the whole episode before any update.
    - Then update once for each step t = 0, 1, ..., in that order. Add to `theta` the product of:
      `alpha` (which may be 0) divided by the number of active features; `gamma` (in [0, 1]) to the
      power t; the return from step t on; and the log-gradient for that step's state and action.
    - Work out each log-gradient from `theta` as it is just before that update.
    - Learn from a truncated episode in the same way, with the rewards that it has.
    """
    ### BEGIN SOLUTION
    totals = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        steps, rewards, over = [], [], False
        while not over:
            active = features(state)
            action = sample_action(action_chances(theta, active), rng)
            state, reward, terminated, truncated, _ = env.step(action)
            steps.append((active, action))
            rewards.append(float(reward))
            over = terminated or truncated
        returns = discounted_returns(np.array(rewards), gamma)
        for t, (active, action) in enumerate(steps):
            gradient = log_gradient(theta, active, action)
            theta += alpha / len(active) * gamma**t * returns[t] * gradient
        totals.append(sum(rewards))
    return totals
    ### END SOLUTION


def reinforce_with_baseline(
    env: gym.Env,
    theta: np.ndarray,
    w: np.ndarray,
    features: Callable[..., np.ndarray],
    n_episodes: int,
    alpha_theta: float,
    alpha_w: float,
    gamma: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run REINFORCE with a baseline, and return each episode's undiscounted sum of rewards.

    Every rule of `reinforce` holds, with `alpha_theta` for `alpha`, except for these.

    - `w` is a 1-D array with a weight for each feature. A state's value is the sum of its active
      weights. Learn into `w` in place too, going on from what it holds.
    - Step t's error is its return minus its state's value. Work it out once, from `w` as it is
      just before that step's update.
    - Add to each of the state's active weights the error times `alpha_w` (which may be 0), divided
      by the number of active features. There is no power of `gamma` in this update.
    - In the update of `theta`, the same error takes the place of the return.
    """
    ### BEGIN SOLUTION
    totals = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        steps, rewards, over = [], [], False
        while not over:
            active = features(state)
            action = sample_action(action_chances(theta, active), rng)
            state, reward, terminated, truncated, _ = env.step(action)
            steps.append((active, action))
            rewards.append(float(reward))
            over = terminated or truncated
        returns = discounted_returns(np.array(rewards), gamma)
        for t, (active, action) in enumerate(steps):
            error = returns[t] - w[active].sum()
            w[active] += alpha_w / len(active) * error
            gradient = log_gradient(theta, active, action)
            theta += alpha_theta / len(active) * gamma**t * error * gradient
        totals.append(sum(rewards))
    return totals
    ### END SOLUTION


def actor_critic(
    env: gym.Env,
    theta: np.ndarray,
    w: np.ndarray,
    features: Callable[..., np.ndarray],
    n_episodes: int,
    alpha_theta: float,
    alpha_w: float,
    gamma: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run one-step actor-critic, and return each episode's undiscounted sum of rewards.

    - The arguments, a state's value, and the rules for resetting and ending an episode are as in
      `reinforce_with_baseline`. Learn into `theta` and `w` in place, after every step.
    - Draw each action from the policy, with `rng`, just before you take it, so after the previous
      step's update.
    - The TD error is the reward, plus `gamma` times the value of the next state, minus the value
      of this step's state. Work it out once, before any weight changes.
    - When, and only when, `terminated`, the next state's value counts as 0, whatever `w` holds.
    - Update `w` and `theta` for this step's state and action as `reinforce_with_baseline` does,
      with the TD error as the error. So only `theta`'s update has `gamma` to the power t, where t
      counts from 0 in every episode.
    """
    ### BEGIN SOLUTION
    totals = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        active = features(state)
        total, discount, over = 0.0, 1.0, False
        while not over:
            action = sample_action(action_chances(theta, active), rng)
            state, reward, terminated, truncated, _ = env.step(action)
            next_active = features(state)
            tail = 0.0 if terminated else w[next_active].sum()
            error = float(reward) + gamma * tail - w[active].sum()
            w[active] += alpha_w / len(active) * error
            gradient = log_gradient(theta, active, action)
            theta += alpha_theta / len(active) * discount * error * gradient
            discount *= gamma
            total += float(reward)
            active, over = next_active, terminated or truncated
        totals.append(total)
    return totals
    ### END SOLUTION
