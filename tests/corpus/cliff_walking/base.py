import gymnasium as gym
import numpy as np

N_ROWS = 4
N_COLS = 12
START = 36
GOAL = 47


def cliff_step(state, action):
    row, col = divmod(state, N_COLS)
    if action == 0:
        row = max(row - 1, 0)
    elif action == 1:
        col = min(col + 1, N_COLS - 1)
    elif action == 2:
        row = min(row + 1, N_ROWS - 1)
    else:
        col = max(col - 1, 0)
    next_state = row * N_COLS + col
    if START < next_state < GOAL:
        return START, -100, False
    if next_state == GOAL:
        return GOAL, 0, True
    return next_state, -1, False


class CliffWalkingEnv(gym.Env):
    def __init__(self):
        self.observation_space = gym.spaces.Discrete(N_ROWS * N_COLS)
        self.action_space = gym.spaces.Discrete(4)
        self.state = START

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = START
        return self.state, {}

    def step(self, action):
        next_state, reward, done = cliff_step(self.state, action)
        self.state = int(next_state)
        return self.state, float(reward), bool(done), False, {}


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(rng.choice(best))


def linear_epsilon(episode, total_episodes, epsilon_initial, epsilon_min):
    return max(epsilon_min, epsilon_initial * (1 - episode / total_episodes))


def sarsa_update(Q, state, action, reward, next_state, next_action, done, alpha, gamma):
    target = reward if done else reward + gamma * Q[next_state, next_action]
    Q[state, action] += alpha * (target - Q[state, action])


class SarsaAgent:
    def __init__(
        self,
        obs_n,
        act_n,
        alpha=0.1,
        gamma=0.9,
        epsilon=0.1,
        epsilon_min=0.01,
        epsilon_decay=True,
        seed=0,
    ):
        self.Q = np.zeros((obs_n, act_n))
        self.rng = np.random.default_rng(seed)
        self.alpha = alpha
        self.gamma = gamma
        self.epsilon = epsilon
        self.epsilon_initial = epsilon
        self.epsilon_min = epsilon_min
        self.epsilon_decay = epsilon_decay

    def update_epsilon(self, episode, total_episodes):
        if self.epsilon_decay:
            self.epsilon = linear_epsilon(
                episode, total_episodes, self.epsilon_initial, self.epsilon_min
            )

    def train(self, env, episodes):
        returns = []
        for episode in range(episodes):
            self.update_epsilon(episode, episodes)
            s, _ = env.reset()
            a = epsilon_greedy(self.Q[s], self.epsilon, self.rng)
            total = 0.0
            done = False
            while not done:
                s2, r, terminated, truncated, _ = env.step(a)
                a2 = epsilon_greedy(self.Q[s2], self.epsilon, self.rng)
                sarsa_update(self.Q, s, a, r, s2, a2, terminated, self.alpha, self.gamma)
                total += r
                s, a = s2, a2
                done = terminated or truncated
            returns.append(total)
        return returns

    def visualize_policy(self):
        arrows = ["^>v<"[action] for action in greedy_policy(self.Q)]
        for first in range(0, len(arrows), N_COLS):
            print(" ".join(arrows[first : first + N_COLS]))

    def print_q_values_sample(self):
        for state in range(0, len(self.Q), N_COLS):
            print(state, np.round(self.Q[state], 2))


def greedy_policy(Q):
    return np.argmax(Q, axis=1)
