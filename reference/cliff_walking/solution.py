"""Tabular SARSA on Cliff Walking (Sutton and Barto, section 6.4 and Example 6.6)."""

import gymnasium as gym
import numpy as np

N_ROWS, N_COLS = 4, 12
START, GOAL = 36, 47
MOVE_REWARD, CLIFF_REWARD, GOAL_REWARD = -1.0, -100.0, 0.0


def cliff_step(state: int, action: int) -> tuple[int, float, bool]:
    """Make one move, and return (next_state, reward, done).

    - Actions are 0 up, 1 right, 2 down and 3 left. States are integers.
    - A move off the grid stays in place.
    - Entering the cliff (states 37 to 46) gives CLIFF_REWARD and returns to START. The episode
      goes on.
    - Entering GOAL gives GOAL_REWARD and ends the episode.
    - Any other move gives MOVE_REWARD.

    It is never called from a cliff state or from GOAL.
    """
    ### BEGIN SOLUTION
    row, column = divmod(state, N_COLS)
    down, right = [(-1, 0), (0, 1), (1, 0), (0, -1)][action]
    row = min(max(row + down, 0), N_ROWS - 1)
    column = min(max(column + right, 0), N_COLS - 1)
    next_state = row * N_COLS + column
    if START < next_state < GOAL:
        return START, CLIFF_REWARD, False
    if next_state == GOAL:
        return GOAL, GOAL_REWARD, True
    return next_state, MOVE_REWARD, False
    ### END SOLUTION


class CliffWalkingEnv(gym.Env):
    """A Gymnasium environment that moves with `cliff_step`."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Discrete(N_ROWS * N_COLS)
        self.action_space = gym.spaces.Discrete(4)
        self.state = START

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state = START
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        self.state, reward, terminated = cliff_step(self.state, action)
        return self.state, reward, bool(terminated), False, {}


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


def linear_epsilon(
    episode: int, total_episodes: int, epsilon_initial: float, epsilon_min: float
) -> float:
    """Return the exploration rate for `episode`, counting episodes from 0.

    It follows the straight line from `epsilon_initial` at episode 0 to zero at episode
    `total_episodes`, except that it is never less than `epsilon_min`.
    """
    ### BEGIN SOLUTION
    return max(epsilon_min, epsilon_initial * (1 - episode / total_episodes))
    ### END SOLUTION


def sarsa_update(
    Q: np.ndarray,
    state: int,
    action: int,
    reward: float,
    next_state: int,
    next_action: int,
    done: bool,
    alpha: float,
    gamma: float,
) -> None:
    """Move the value of (state, action) a fraction `alpha` of the way to its target, in place.

    - The target is the reward plus `gamma` times the value of (next_state, next_action).
    - When `done`, the target is the reward alone, whatever `Q` holds for `next_state`.
      `next_action` is still a valid action then.
    - No other entry of `Q` changes.
    """
    ### BEGIN SOLUTION
    target = reward if done else reward + gamma * Q[next_state, next_action]
    Q[state, action] += alpha * (target - Q[state, action])
    ### END SOLUTION


def greedy_policy(Q: np.ndarray) -> np.ndarray:
    """Return one integer action per state (row of `Q`): any action with the highest value.

    `Q` may have any number of states and actions. Leave it unchanged.
    """
    ### BEGIN SOLUTION
    return np.argmax(Q, axis=1)
    ### END SOLUTION


class SarsaAgent:
    """A table of action values, learnt by SARSA."""

    def __init__(
        self,
        obs_n: int,
        act_n: int,
        alpha: float = 0.1,
        gamma: float = 0.9,
        epsilon: float = 0.1,
        epsilon_min: float = 0.01,
        epsilon_decay: bool = True,
        seed: int = 0,
    ) -> None:
        self.Q = np.zeros((obs_n, act_n))
        self.rng = np.random.default_rng(seed)
        self.alpha = alpha
        self.gamma = gamma
        self.epsilon = epsilon
        self.epsilon_initial = epsilon
        self.epsilon_min = epsilon_min
        self.epsilon_decay = epsilon_decay

    def update_epsilon(self, episode: int, total_episodes: int) -> None:
        """Set the exploration rate for this episode, if it decays."""
        if self.epsilon_decay:
            self.epsilon = linear_epsilon(
                episode, total_episodes, self.epsilon_initial, self.epsilon_min
            )

    def train(self, env: gym.Env, episodes: int) -> list[float]:
        """Run SARSA for `episodes` episodes, and return each one's undiscounted sum of rewards.

        - `env` is any Gymnasium environment whose states and actions are numbered from 0.
          Reset it once per episode.
        - Call `self.update_epsilon(episode, episodes)` before each episode's first action,
          counting episodes from 0.
        - Act epsilon-greedily with `self.epsilon`, and take all randomness from `self.rng`.
        - Choose the next action before the update, and then take that very action.
        - `terminated` or `truncated` ends the episode. Only `terminated` drops the bootstrap.
        - Learn into `self.Q` with `self.alpha` and `self.gamma`, going on from what it holds.
        - A later call leaves the returns of an earlier one unchanged.
        """
        ### BEGIN SOLUTION
        Q, alpha, gamma = self.Q, self.alpha, self.gamma
        returns = []
        for episode in range(episodes):
            self.update_epsilon(episode, episodes)
            state, _ = env.reset()
            action = epsilon_greedy(Q[state], self.epsilon, self.rng)
            total = 0.0
            while True:
                next_state, reward, terminated, truncated, _ = env.step(action)
                reward = float(reward)
                total += reward
                next_action = epsilon_greedy(Q[next_state], self.epsilon, self.rng)
                sarsa_update(
                    Q, state, action, reward, next_state, next_action, terminated, alpha, gamma
                )
                if terminated or truncated:
                    break
                state, action = next_state, next_action
            returns.append(total)
        return returns
        ### END SOLUTION

    def visualize_policy(self) -> None:
        """Print the greedy action of every cell of the cliff as an arrow."""
        cells = ["↑→↓←"[action] for action in greedy_policy(self.Q)]
        cells[START + 1 :] = "C" * (GOAL - START - 1) + "G"
        for first in range(0, len(cells), N_COLS):
            print(" ".join(cells[first : first + N_COLS]))

    def print_q_values_sample(self) -> None:
        """Print the action values at the start, along the cliff's edge and in the top row."""
        print("state" + "".join(f"{arrow:>9}" for arrow in "↑→↓←"))
        for state in (START, 24, 30, 35, 6):
            print(f"{state:>5}" + "".join(f"{value:>9.2f}" for value in self.Q[state]))
