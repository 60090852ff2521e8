"""Planning in a Markov decision process whose model is known (Sutton and Barto, chapters 3, 4)."""

import numpy as np

# P[state][action] lists the outcomes, each as (probability, next_state, reward, terminated).
# There are len(P) states, each with len(P[0]) actions. Both are numbered from 0.
Model = dict[int, dict[int, list[tuple[float, int, float, bool]]]]


def episode_return(rewards: np.ndarray, gamma: float) -> float:
    """Return the discounted sum of `rewards`, which are in the order in which they came.

    - The first reward counts in full, and each later one `gamma` times as much as the one before.
    - `gamma` is from 0 to 1. With no rewards, the return is 0. Leave `rewards` unchanged.
    """
    return float(sum(r * gamma**k for k, r in enumerate(rewards)))


def action_values(P: Model, V: np.ndarray, state: int, gamma: float) -> np.ndarray:
    """Look one step ahead from `state`, and return one value per action.

    - An action's value is the mean worth of its outcomes, weighted by their probabilities.
      Several outcomes may have the same next state.
    - An outcome is worth its reward plus `gamma` times the value in `V` of its next state.
    - A `terminated` outcome is worth its reward alone, whatever `V` holds. Leave `V` unchanged.
    """
    return np.array(
        [
            sum(p * (r if end else r + gamma * V[n]) for p, n, r, end in P[state][a])
            for a in range(len(P[0]))
        ],
        float,
    )


def evaluate_policy(P: Model, policy: np.ndarray, gamma: float, theta: float) -> np.ndarray:
    """Return the value of each state under `policy`, by iterative policy evaluation.

    - `policy[state, action]` is the chance of that action in that state. Leave it unchanged.
    - Start from zeros. A sweep sets each state's value to the mean of its `action_values`,
      weighted by the policy. Sweep in place or into a second array, as you like.
    - Stop after the first sweep in which no value changes by `theta` or more, however many sweeps
      that takes. Values within 500 * theta of the true ones pass.
    - `gamma` is 1 only where every episode ends.
    """
    V = np.zeros(len(P))
    while True:
        new = np.array([policy[s] @ action_values(P, V, s, gamma) for s in range(len(P))])
        if np.max(np.abs(new - V)) < theta:
            return new
        V = new


def improve_policy(P: Model, V: np.ndarray, gamma: float) -> np.ndarray:
    """Return a policy that is greedy for `V`: a row per state, with a chance per action.

    - In each state, the action with the highest of the `action_values` has chance 1, and the
      others 0.
    - Where actions tie for the highest, give the 1 to any of them, or share it among them.
    - Leave `V` unchanged.
    """
    return np.eye(len(P[0]))[[np.argmax(action_values(P, V, s, gamma)) for s in range(len(P))]]


def policy_iteration(P: Model, policy: np.ndarray, gamma: float, theta: float) -> list[np.ndarray]:
    """Improve `policy` until it is optimal, and return the list of all the policies on the way.

    - A round evaluates the newest policy as `evaluate_policy` does, with this `gamma` and `theta`,
      and then improves it as `improve_policy` does.
    - Stop at the first round that leaves the policy as it was. In the checks, no actions tie.
    - The list begins with `policy` itself and ends with the optimal one, and holds none twice. So
      if `policy` is optimal and greedy already, it is the only entry. Leave `policy` unchanged.
    """
    seen = [policy]
    while True:
        new = improve_policy(P, evaluate_policy(P, seen[-1], gamma, theta), gamma)
        if np.array_equal(new, seen[-1]):
            return seen
        seen.append(new)


def value_iteration(P: Model, gamma: float, theta: float) -> np.ndarray:
    """Return the optimal value of each state, by value iteration.

    - Start from zeros. A sweep sets each state's value to the highest of its `action_values`.
      Sweep in place or into a second array, as you like.
    - Stop after the first sweep in which no value changes by `theta` or more, however many sweeps
      that takes. Values within 500 * theta of the true ones pass.
    - `gamma` is 1 only where the best policy ends every episode.
    """
    V = np.zeros(len(P))
    while True:
        new = np.array([max(action_values(P, V, s, gamma)) for s in range(len(P))])
        if np.max(np.abs(new - V)) < theta:
            return new
        V = new
