"""Tile coding and semi-gradient SARSA on Mountain Car (Sutton and Barto, section 10.1)."""

import numpy as np

X_MIN, X_MAX = -1.2, 0.5
V_MIN, V_MAX = -0.07, 0.07
ACTIONS = [-1, 0, 1]


def mountain_car_reset(rng: np.random.Generator) -> tuple[float, float]:
    """Return a start state (x, v): x uniform in [-0.6, -0.4), drawn from `rng`, and v = 0."""
    ### BEGIN SOLUTION
    return rng.uniform(-0.6, -0.4), 0.0
    ### END SOLUTION


def mountain_car_step(x: float, v: float, action_index: int) -> tuple[float, float, float, bool]:
    """Move the car one step, and return (x, v, reward, done).

    - The velocity changes first: by 0.001 times the push `ACTIONS[action_index]`, and by
      -0.0025 cos(3x) for gravity. It is then kept within [V_MIN, V_MAX].
    - The position then changes by that new velocity, and is kept within [X_MIN, X_MAX].
    - At the left wall, and only there, the velocity becomes 0.
    - The reward is always -1. `done` is true when the new position has reached X_MAX.
    """
    ### BEGIN SOLUTION
    v = v + 0.001 * ACTIONS[action_index] - 0.0025 * float(np.cos(3 * x))
    v = min(max(v, V_MIN), V_MAX)
    x = min(max(x + v, X_MIN), X_MAX)
    if x <= X_MIN:
        v = 0.0
    return x, v, -1.0, x >= X_MAX
    ### END SOLUTION


class TileCoder:
    """Describe a state by the tiles that it lies in, one from each of `n_tilings` grids.

    - Each range, of x and of v, is cut into `n_tiles` tile widths. Tiling 0 has edges at X_MIN
      and V_MIN.
    - Tiling i is shifted by i / n_tilings of a width in x and 3i / n_tilings of a width in v,
      modulo one width. Add both shifts, or subtract both.
    - Tiles neither merge nor wrap, so a shifted tiling needs n_tiles + 1 tiles per side.
    - Number the tiles as you like. Two states share an index exactly when they share that tile.
    """

    def __init__(self, n_tilings: int = 8, n_tiles: int = 8) -> None:
        """Set `self.n_tilings` and `self.n_features`, which is fixed and may count unused tiles."""
        ### BEGIN SOLUTION
        self.n_tilings = n_tilings
        self.n_tiles = n_tiles
        self.side = n_tiles + 1
        self.n_features = n_tilings * self.side**2
        self.shifts = [(i / n_tilings, 3 * i % n_tilings / n_tilings) for i in range(n_tilings)]
        ### END SOLUTION

    def active_features(self, x: float, v: float) -> np.ndarray:
        """Return `n_tilings` distinct integers in [0, n_features), one per tiling, in any order.

        The state may lie on the ends of both ranges. Within rounding error of a tile's edge, it
        may fall on either side. A later call leaves an earlier result unchanged.
        """
        ### BEGIN SOLUTION
        x_in_widths = (x - X_MIN) / (X_MAX - X_MIN) * self.n_tiles
        v_in_widths = (v - V_MIN) / (V_MAX - V_MIN) * self.n_tiles
        side = self.side
        features = []
        for tiling, (x_shift, v_shift) in enumerate(self.shifts):
            column = int(x_in_widths + x_shift)
            row = int(v_in_widths + v_shift)
            features.append(tiling * side * side + row * side + column)
        return np.array(features)
        ### END SOLUTION


def q_values(w: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return one value per action: the sum of that action's weights at the active features.

    `w` has shape (n_actions, n_features), for any number of actions, and `features` is an integer
    array without repeats. Leave both unchanged.
    """
    ### BEGIN SOLUTION
    return w[:, features].sum(axis=1)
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


def semi_gradient_update(
    w: np.ndarray,
    features: np.ndarray,
    action: int,
    reward: float,
    next_features: np.ndarray | None,
    next_action: int | None,
    done: bool,
    alpha: float,
    gamma: float = 1.0,
) -> None:
    """Add alpha / len(features) times the TD error to each active weight of `action`, in place.

    - The TD error is the target minus the value of (features, action). Compute it before any
      weight changes.
    - The target is the reward plus `gamma` times the value of (next_features, next_action).
    - When `done`, the target is the reward alone, and `next_features` and `next_action` may be
      None.
    - No other weight changes.
    """
    ### BEGIN SOLUTION
    target = reward
    if not done:
        assert next_features is not None and next_action is not None
        target += gamma * q_values(w, next_features)[next_action]
    td_error = target - q_values(w, features)[action]
    w[action, features] += alpha / len(features) * td_error
    ### END SOLUTION


def semi_gradient_sarsa(
    n_episodes: int,
    n_tilings: int = 8,
    alpha: float = 0.5,
    epsilon: float = 0.0,
    seed: int = 0,
    max_steps: int = 10_000,
) -> tuple[np.ndarray, TileCoder, list[int]]:
    """Learn to drive, and return (w, tile_coder, steps), with each episode's number of steps.

    - Start from zero weights of shape (3, n_features), with `TileCoder(n_tilings)` and gamma 1.
    - Take all randomness from one generator, made from `seed`.
    - Move the car only through `mountain_car_reset` and `mountain_car_step`, one call a step.
    - Act epsilon-greedily. Choose the next action before the update, and then take that very
      action.
    - An episode ends at the goal or after `max_steps` steps. One that is cut short still
      bootstraps its last update, unless that step reaches the goal.
    - Keep the default values above. A later call leaves an earlier result unchanged.
    """
    ### BEGIN SOLUTION
    rng = np.random.default_rng(seed)
    tile_coder = TileCoder(n_tilings)
    w = np.zeros((len(ACTIONS), tile_coder.n_features))
    steps = []
    for _ in range(n_episodes):
        x, v = mountain_car_reset(rng)
        features = tile_coder.active_features(x, v)
        action = epsilon_greedy(q_values(w, features), epsilon, rng)
        step = 0
        while step < max_steps:
            x, v, reward, done = mountain_car_step(x, v, action)
            step += 1
            if done:
                semi_gradient_update(w, features, action, reward, None, None, True, alpha)
                break
            next_features = tile_coder.active_features(x, v)
            next_action = epsilon_greedy(q_values(w, next_features), epsilon, rng)
            semi_gradient_update(
                w, features, action, reward, next_features, next_action, False, alpha
            )
            features, action = next_features, next_action
        steps.append(step)
    return w, tile_coder, steps
    ### END SOLUTION


def greedy_rollout(
    w: np.ndarray, tile_coder: TileCoder, seed: int = 0, max_steps: int = 1000
) -> list[float]:
    """Drive one episode without exploring or learning, and return the car's positions.

    - Start from `mountain_car_reset(np.random.default_rng(seed))`.
    - At each step take an action with the highest value, through one call of
      `mountain_car_step`. Break ties as you like, and leave `w` unchanged.
    - Stop at the goal or after `max_steps` steps. k steps give k + 1 positions.
    """
    ### BEGIN SOLUTION
    x, v = mountain_car_reset(np.random.default_rng(seed))
    positions = [x]
    for _ in range(max_steps):
        action = int(np.argmax(q_values(w, tile_coder.active_features(x, v))))
        x, v, _, done = mountain_car_step(x, v, action)
        positions.append(x)
        if done:
            break
    return positions
    ### END SOLUTION
