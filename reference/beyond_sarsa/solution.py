"""Q-learning, Expected SARSA, n-step SARSA and SARSA(λ) (Sutton and Barto, chapters 6, 10, 12)."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np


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


def q_learning(
    env: gym.Env,
    Q: np.ndarray,
    n_episodes: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run Q-learning for `n_episodes` episodes, and return each one's undiscounted sum of rewards.

    - `env` is any Gymnasium environment whose states and actions are numbered from 0. Reset it
      once per episode. `terminated` or `truncated` ends the episode.
    - Learn into the table `Q` in place, going on from what it holds.
    - Act epsilon-greedily with this very `epsilon`, and take all randomness from `rng`. Choose each
      action just before you take it, so after the previous step's update.
    - After each step, move the value of its state and action a fraction `alpha` (which may be 0)
      of the way to the target: the reward plus `gamma` times the next state's highest value.
    - When `terminated`, and only then, the target is the reward alone, whatever `Q` holds.
    """
    ### BEGIN SOLUTION
    returns = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        total, over = 0.0, False
        while not over:
            action = epsilon_greedy(Q[state], epsilon, rng)
            next_state, reward, terminated, truncated, _ = env.step(action)
            tail = 0.0 if terminated else Q[next_state].max()
            target = float(reward) + gamma * tail
            Q[state, action] += alpha * (target - Q[state, action])
            total += float(reward)
            state, over = next_state, terminated or truncated
        returns.append(total)
    return returns
    ### END SOLUTION


def expected_value(q: np.ndarray, epsilon: float) -> float:
    """Return the expected value of the action that `epsilon_greedy` would choose from `q`.

    `q` is 1-D, of any length, and may hold ties. `epsilon` lies in [0, 1]. Work the number out
    exactly, without sampling, and leave `q` unchanged.
    """
    ### BEGIN SOLUTION
    return float(epsilon * q.mean() + (1 - epsilon) * q.max())
    ### END SOLUTION


def expected_sarsa(
    env: gym.Env,
    Q: np.ndarray,
    n_episodes: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run Expected SARSA, and return each episode's undiscounted sum of rewards.

    Every rule of `q_learning` holds, such as choosing each action after the previous step's
    update. Only the target differs: in place of the next state's highest value, use its expected
    value under the epsilon-greedy policy, with the same `epsilon` that you act with.
    """
    ### BEGIN SOLUTION
    returns = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        total, over = 0.0, False
        while not over:
            action = epsilon_greedy(Q[state], epsilon, rng)
            next_state, reward, terminated, truncated, _ = env.step(action)
            tail = 0.0 if terminated else expected_value(Q[next_state], epsilon)
            target = float(reward) + gamma * tail
            Q[state, action] += alpha * (target - Q[state, action])
            total += float(reward)
            state, over = next_state, terminated or truncated
        returns.append(total)
    return returns
    ### END SOLUTION


def n_step_return(rewards: np.ndarray, tail: float, gamma: float) -> float:
    """Return the discounted sum of `rewards` and then `tail`, the value of all that comes after.

    - `rewards` is a 1-D array of one or more integers or floats, oldest first. Leave it unchanged.
    - The first reward counts in full. Each later one, and finally `tail`, is discounted by one
      more factor of `gamma`, which lies in [0, 1].
    """
    ### BEGIN SOLUTION
    result = tail
    for reward in reversed(rewards):
        result = reward + gamma * result
    return float(result)
    ### END SOLUTION


def n_step_sarsa(
    env: gym.Env,
    w: np.ndarray,
    features: Callable[..., np.ndarray],
    n_episodes: int,
    n: int,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run n-step semi-gradient SARSA, and return each episode's undiscounted sum of rewards.

    - `env` is any Gymnasium environment whose actions are numbered from 0. Reset it once for each
      of `n_episodes` episodes. `terminated` or `truncated` ends the episode.
    - `features(state)` gives a state's active features: an integer array without repeats, equally
      long for all states. An action's value is the sum of its weights at those features.
    - Learn into `w`, of shape (n_actions, n_features), in place, going on from what it holds.
    - Act epsilon-greedily with this very `epsilon`, and take all randomness from `rng`. After each
      step, choose the next action before any update, and then take that very action.
    - Update a step as soon as `n` rewards are known, its own included. The target is their n-step
      return, whose tail is the value of the newest state and the action chosen there.
    - An update adds `alpha` (which may be 0), divided by the number of active features, times
      (target - value) to each active weight of that step's action. Both the tail and the value
      come from the weights as they stand just before that update.
    - When the episode ends, update every step that still waits, oldest first, each with the
      rewards from it to the end. When `terminated`, the tail is 0. When only `truncated`, choose
      one more action as usual, and use it in all of those tails.
    """
    ### BEGIN SOLUTION
    returns = []
    for _ in range(n_episodes):
        state, _ = env.reset()
        active = features(state)
        action = epsilon_greedy(w[:, active].sum(axis=1), epsilon, rng)
        waiting, rewards = [], []
        total, over = 0.0, False
        while not over:
            state, reward, terminated, truncated, _ = env.step(action)
            waiting.append((active, action))
            rewards.append(float(reward))
            total += float(reward)
            over = terminated or truncated
            if not terminated:
                active = features(state)
                action = epsilon_greedy(w[:, active].sum(axis=1), epsilon, rng)
            while len(waiting) == n or (over and waiting):
                tail = 0.0 if terminated else w[action, active].sum()
                target = n_step_return(np.array(rewards), tail, gamma)
                old_active, old_action = waiting.pop(0)
                rewards.pop(0)
                error = target - w[old_action, old_active].sum()
                w[old_action, old_active] += alpha / len(old_active) * error
        returns.append(total)
    return returns
    ### END SOLUTION


def update_traces(z: np.ndarray, active: np.ndarray, action: int, gamma: float, lam: float) -> None:
    """Bring the replacing traces `z` up to date for a step that takes `action`, in place.

    - `z` has one trace per weight, so its shape is (n_actions, n_features). `active` holds the
      state's active features: an integer array without repeats. Leave `active` unchanged.
    - The traces of `action` at the active features become exactly 1.
    - Every other trace, those of the other actions too, fades by the factor `gamma` times `lam`.
      Both lie in [0, 1].
    """
    ### BEGIN SOLUTION
    z *= gamma * lam
    z[action, active] = 1.0
    ### END SOLUTION


def sarsa_lambda(
    env: gym.Env,
    w: np.ndarray,
    features: Callable[..., np.ndarray],
    n_episodes: int,
    lam: float,
    alpha: float,
    gamma: float,
    epsilon: float,
    rng: np.random.Generator,
) -> list[float]:
    """Run SARSA(λ) with replacing traces, and return each episode's undiscounted sum of rewards.

    - `env`, `w`, `features` and `n_episodes` are as in `n_step_sarsa`, and so is the choice of
      actions: epsilon-greedy, from `rng`, and before the update.
    - Every episode starts with all traces at 0.
    - After each step, first bring the traces up to date, as `update_traces` does, for the state
      and action of that step. Then add to every weight its trace times the TD error times `alpha`
      (which may be 0), divided by the number of active features.
    - The TD error is the reward, plus `gamma` times the value of the next state and action, minus
      the value of this step's state and action, all before any weight changes.
    - When `terminated`, the next value is 0. When only `truncated`, choose one more action as
      usual, and use its value.
    """
    ### BEGIN SOLUTION
    returns = []
    for _ in range(n_episodes):
        z = np.zeros_like(w)
        state, _ = env.reset()
        active = features(state)
        action = epsilon_greedy(w[:, active].sum(axis=1), epsilon, rng)
        total, over = 0.0, False
        while not over:
            state, reward, terminated, truncated, _ = env.step(action)
            next_active = features(state)
            next_values = w[:, next_active].sum(axis=1)
            next_action = epsilon_greedy(next_values, epsilon, rng)
            tail = 0.0 if terminated else next_values[next_action]
            error = float(reward) + gamma * tail - w[action, active].sum()
            update_traces(z, active, action, gamma, lam)
            w += alpha / len(active) * error * z
            total += float(reward)
            active, action, over = next_active, next_action, terminated or truncated
        returns.append(total)
    return returns
    ### END SOLUTION
