"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% valley
lab.show_valley()

# %% full-throttle
lab.drive(">" * 200)

# %% by-hand
lab.drive("<" * 30 + ">" * 100)

# %% tilings
lab.show_tilings()

# %% offsets
lab.show_offsets()

# %% explorer
lab.explore_tiles(a=(-0.5, 0.01), b=(-0.41, 0.016), n_tilings=8)

# %% one-update
lab.update_once(state=(-0.5, 0.01), alpha=0.5, n_tilings=[1, 4, 16])

# %% optimism
lab.show_optimism(steps=[100, 400, 1000])

# %% alpha
lab.compare(alpha=[0.2, 0.5], runs=1, episodes=25)

# %% tiling-counts
lab.compare(n_tilings=[1, 2, 8, 16], runs=1, episodes=15)

# %% cost-to-go
lab.show_cost_to_go(episodes=[1, 10, 100])

# %% watch
lab.watch(episodes=100)

# %% policy
lab.show_policy(episodes=100)
