"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% lake
import gymnasium as gym

lake = gym.make("FrozenLake-v1").unwrapped.P
print(*lake[14][2], sep="\n")
lab.show_outcomes(state=14, action=2)

# %% patience
lab.compare_returns(soon=[1, 0, 0, 0, 0], late=[0, 0, 0, 0, 3])

# %% look-ahead
lab.look_ahead(state=14, gamma=0.9)

# %% corners
lab.evaluate(world="corners", gamma=1, theta=[1, 0.1, 0.0001])

# %% jumps
lab.evaluate(world="jumps", gamma=0.9)

# %% improve
lab.improve(world="jumps", gamma=0.9)

# %% rounds
lab.iterate_policy(world="lake", gamma=0.99)

# %% best-jumps
lab.iterate_values(world="jumps", gamma=0.9, theta=[5, 1, 0.0001])

# %% skate
lab.skate(gamma=0.99, episodes=500)

# %% cliff
lab.plan_cliff(slip=[0, 0.1], gamma=1)
