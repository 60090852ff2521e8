"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% corridor
lab.show_corridor()

# %% scales
lab.show_softmax(preferences=[1, 0, -1], scale=[0, 1, 4])

# %% policies
lab.try_policies(lean=[-2.9, -1.5, 0, 1.5, 2.9], episodes=200)

# %% nudge
lab.nudge(action=0, push=[0.3, -0.3], times=30)

# %% returns
lab.show_returns(rewards=[0, 0, 2, 0, 0, 0, 0, 10], gamma=[0, 0.7, 1])

# %% step-sizes
lab.climb(alpha=[2**-14, 2**-13, 2**-12], runs=2, episodes=300)

# %% pushes
lab.show_pushes(right=0.2, baseline=[0, -20, -80], episodes=300)

# %% race
lab.race(alpha=[2**-13, 2**-9], alpha_theta=2**-9, alpha_w=2**-6, runs=3, episodes=300)

# %% stripes
lab.show_stripes()

# %% balance
lab.balance(alpha_theta=[0.002, 0.3, 5], alpha_w=0.5, runs=2, episodes=50)

# %% watch
lab.watch(episodes=50, alpha_theta=0.3, alpha_w=0.5, seed=0)

# %% blind-critic
lab.blind_critic(alpha_theta=2**-8, alpha_w=2**-6, runs=2, episodes=250)
