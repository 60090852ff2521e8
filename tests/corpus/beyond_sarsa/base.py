import numpy as np


def epsilon_greedy(q, epsilon, rng):
    if rng.random() < epsilon:
        return int(rng.integers(len(q)))
    best = np.flatnonzero(q == np.max(q))
    return int(rng.choice(best))


def q_learning(env, Q, n_episodes, alpha, gamma, epsilon, rng):
    returns = []
    for _ in range(n_episodes):
        s, _ = env.reset()
        total = 0.0
        done = False
        while not done:
            a = epsilon_greedy(Q[s], epsilon, rng)
            s2, r, terminated, truncated, _ = env.step(a)
            target = r if terminated else r + gamma * np.max(Q[s2])
            Q[s, a] += alpha * (target - Q[s, a])
            total += r
            s = s2
            done = terminated or truncated
        returns.append(total)
    return returns


def expected_value(q, epsilon):
    return (1 - epsilon) * np.max(q) + epsilon * np.mean(q)


def expected_sarsa(env, Q, n_episodes, alpha, gamma, epsilon, rng):
    returns = []
    for _ in range(n_episodes):
        s, _ = env.reset()
        total = 0.0
        done = False
        while not done:
            a = epsilon_greedy(Q[s], epsilon, rng)
            s2, r, terminated, truncated, _ = env.step(a)
            target = r if terminated else r + gamma * expected_value(Q[s2], epsilon)
            Q[s, a] += alpha * (target - Q[s, a])
            total += r
            s = s2
            done = terminated or truncated
        returns.append(total)
    return returns


def n_step_return(rewards, tail, gamma):
    result = tail
    for reward in rewards[::-1]:
        result = reward + gamma * result
    return result


def n_step_sarsa(env, w, features, n_episodes, n, alpha, gamma, epsilon, rng):
    returns = []
    for _ in range(n_episodes):
        s, _ = env.reset()
        f = features(s)
        a = epsilon_greedy(w[:, f].sum(axis=1), epsilon, rng)
        waiting = []
        total = 0.0
        done = False
        while not done:
            s, r, terminated, truncated, _ = env.step(a)
            waiting.append((f, a, r))
            total += r
            done = terminated or truncated
            if not terminated:
                f = features(s)
                a = epsilon_greedy(w[:, f].sum(axis=1), epsilon, rng)
            while len(waiting) == n or (done and waiting):
                tail = 0.0 if terminated else w[a, f].sum()
                target = n_step_return(np.array([step[2] for step in waiting]), tail, gamma)
                old_f, old_a, _ = waiting.pop(0)
                w[old_a, old_f] += alpha / len(old_f) * (target - w[old_a, old_f].sum())
        returns.append(total)
    return returns


def update_traces(z, active, action, gamma, lam):
    z *= gamma * lam
    z[action, active] = 1.0


def sarsa_lambda(env, w, features, n_episodes, lam, alpha, gamma, epsilon, rng):
    returns = []
    for _ in range(n_episodes):
        z = np.zeros(w.shape)
        s, _ = env.reset()
        f = features(s)
        a = epsilon_greedy(w[:, f].sum(axis=1), epsilon, rng)
        total = 0.0
        done = False
        while not done:
            s, r, terminated, truncated, _ = env.step(a)
            update_traces(z, f, a, gamma, lam)
            delta = r - w[a, f].sum()
            if not terminated:
                f = features(s)
                a = epsilon_greedy(w[:, f].sum(axis=1), epsilon, rng)
                delta += gamma * w[a, f].sum()
            w += alpha / len(f) * delta * z
            total += r
            done = terminated or truncated
        returns.append(total)
    return returns
