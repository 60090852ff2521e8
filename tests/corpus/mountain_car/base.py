import numpy as np

X_MIN, X_MAX = -1.2, 0.5
V_MIN, V_MAX = -0.07, 0.07
ACTIONS = [-1, 0, 1]


def mountain_car_reset(rng):
    return rng.uniform(-0.6, -0.4), 0.0


def mountain_car_step(x, v, action_index):
    v = v + 0.001 * ACTIONS[action_index] - 0.0025 * np.cos(3 * x)
    v = min(max(v, V_MIN), V_MAX)
    x = min(max(x + v, X_MIN), X_MAX)
    if x <= X_MIN:
        v = 0.0
    return x, v, -1.0, x >= X_MAX


class TileCoder:
    def __init__(self, n_tilings=8, n_tiles=8):
        self.n_tilings = n_tilings
        self.n_tiles = n_tiles
        self.side = n_tiles + 1
        self.n_features = n_tilings * self.side**2

    def active_features(self, x, v):
        x_scaled = (x - X_MIN) / (X_MAX - X_MIN) * self.n_tiles
        v_scaled = (v - V_MIN) / (V_MAX - V_MIN) * self.n_tiles
        features = []
        for i in range(self.n_tilings):
            col = int(x_scaled + i / self.n_tilings)
            row = int(v_scaled + (3 * i / self.n_tilings) % 1)
            features.append(i * self.side**2 + row * self.side + col)
        return np.array(features)


def q_values(w, features):
    return w[:, features].sum(axis=1)


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(rng.choice(best))


def semi_gradient_update(
    w, features, action, reward, next_features, next_action, done, alpha, gamma=1.0
):
    target = reward
    if not done:
        target = reward + gamma * q_values(w, next_features)[next_action]
    td_error = target - q_values(w, features)[action]
    w[action, features] += alpha / len(features) * td_error


def semi_gradient_sarsa(n_episodes, n_tilings=8, alpha=0.5, epsilon=0.0, seed=0, max_steps=10_000):
    rng = np.random.default_rng(seed)
    tile_coder = TileCoder(n_tilings)
    w = np.zeros((len(ACTIONS), tile_coder.n_features))
    steps = []
    for _ in range(n_episodes):
        x, v = mountain_car_reset(rng)
        f = tile_coder.active_features(x, v)
        a = epsilon_greedy(q_values(w, f), epsilon, rng)
        count = 0
        done = False
        while not done and count < max_steps:
            x, v, reward, done = mountain_car_step(x, v, a)
            count += 1
            f2 = tile_coder.active_features(x, v)
            a2 = epsilon_greedy(q_values(w, f2), epsilon, rng)
            semi_gradient_update(w, f, a, reward, f2, a2, done, alpha)
            f, a = f2, a2
        steps.append(count)
    return w, tile_coder, steps


def greedy_rollout(w, tile_coder, seed=0, max_steps=1000):
    x, v = mountain_car_reset(np.random.default_rng(seed))
    positions = [x]
    for _ in range(max_steps):
        action = int(np.argmax(q_values(w, tile_coder.active_features(x, v))))
        x, v, _, done = mountain_car_step(x, v, action)
        positions.append(x)
        if done:
            break
    return positions
