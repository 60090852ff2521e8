"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% cliff
lab.show_cliff()

# %% q-routes
lab.show_q_learning(epsilon=[0.01, 0.2], episodes=300)

# %% expected-routes
lab.show_expected_sarsa(epsilon=[0.01, 0.2], episodes=300)

# %% n-step-credit
lab.show_credit(n=[1, 4, 8], alpha=0.5, episodes=1)

# %% race
lab.race(alpha=0.5, epsilon=0.1, runs=3, episodes=200)

# %% n-sweep
lab.sweep(n=[1, 4, 16], alpha=[0.3, 1.1], runs=1, episodes=15)

# %% trace-credit
lab.show_credit(lam=[0, 0.6, 0.9], alpha=0.5, episodes=1)

# %% lambda-sweep
lab.sweep(lam=[0, 0.95], alpha=[0.3, 1.1], runs=1, episodes=15)

# %% challenge
lab.challenge(lam=0.5, alpha=0.5, epsilon=0, episodes=20, seed=0)
