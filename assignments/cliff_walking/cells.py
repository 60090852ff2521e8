"""The lesson's given cells, for every language. `@code NAME` places the block `# %% NAME`."""
# The notebook defines these names in cells that are not here.
# ruff: noqa: F821

# %% grid
lab.show_grid()

# %% walk
lab.walk("^ >>> v ^^ >>>>>>")

# %% env
env = CliffWalkingEnv()

# %% choices
lab.count_choices(q=[-3, -1, -1, -9], epsilon=[0, 0.2, 1])

# %% schedule
lab.show_schedule(total_episodes=1000, epsilon_initial=0.1, epsilon_min=0.01)

# %% step
lab.show_step()

# %% one-path
lab.repeat_one_path(times=[1, 2, 3, 6, 12], alpha=1.0, gamma=1.0)

# %% first-agent
if ready("SarsaAgent.train", "greedy_policy"):
    my_agent = SarsaAgent(obs_n=48, act_n=4, seed=0)
    my_agent.train(env, episodes=1000)
    lab.show_policy(my_agent)

# %% decay
lab.compare(epsilon_decay=[False, True], runs=2, episodes=500)

# %% alpha
lab.compare(alpha=[0.02, 0.1, 0.9], runs=2, episodes=500)

# %% gamma
lab.compare(gamma=[0.2, 0.9, 1.0], runs=1, episodes=500)

# %% epsilon
lab.compare(epsilon=[0, 0.1, 0.3], epsilon_decay=False, runs=1, episodes=500)

# %% gymnasium
if ready("SarsaAgent.train", "greedy_policy"):
    gym_agent = SarsaAgent(obs_n=48, act_n=4, seed=0)
    gym_returns = gym_agent.train(gym.make("CliffWalking-v1"), episodes=500)
    print(np.mean(gym_returns[-100:]), end="\n\n")
    gym_agent.visualize_policy()
    print()
    gym_agent.print_q_values_sample()
