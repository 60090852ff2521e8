"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% play
lab.play(arms=[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], reveal=False)

# %% one-arm
lab.follow_one_arm(alpha=[None, 0.1], jump=0)

# %% generator
dice = np.random.default_rng(seed=1)
print(dice.random(), dice.integers(6), dice.choice([10, 20, 30]))

# %% watch
lab.watch(epsilon=[0, 0.1], steps=300, seed=2)

# %% epsilon
lab.compare_epsilon_greedy(epsilon=[0, 0.01, 0.1], runs=50, steps=1000)

# %% jump
lab.follow_one_arm(alpha=[None, 0.1], jump=3)

# %% drift
lab.compare_epsilon_greedy(alpha=[None, 0.1], epsilon=0.1, drift=0.05, runs=20, steps=2500)

# %% optimism
lab.compare_epsilon_greedy(initial=[0, 5], epsilon=0, alpha=0.1, runs=50, steps=500)

# %% bounds
lab.show_bounds(estimates=[1.2, 0.9, 0.1], counts=[60, 12, 2], c=[0, 1, 2])

# %% ucb
lab.compare_ucb(c=[2], runs=50, steps=1000)

# %% push
lab.show_push(preferences=[0, 1, 0, -1], arm=2, reward=4, baseline=[2, 4, 6], alpha=0.5)

# %% baseline
lab.compare_gradient(use_baseline=[True, False], alpha=0.1, level=4, runs=30, steps=600)

# %% study
lab.study(runs=12, steps=400)
