"""Declares the training loop `SarsaAgent.train`."""

from types import ModuleType
from typing import Any

from gymnasium.envs.toy_text import CliffWalkingEnv

from sarsalab.rl import (
    Loop,
    Run,
    Text,
    Training,
    World,
    epsilon_greedy_by,
    greedy_actions,
    trials,
    walk,
)

from .figures import N_STATES, plot_cliff_policy

EDGE_PATH_STEPS = 13  # The shortest path runs along the edge of the cliff.
# Ties and zeros would hide mistakes, so there are none, even in the last row, where episodes end.
Q_TABLE = [[1.0, 2.0], [8.0, 4.0], [-3.0, -6.0], [5.0, 7.0]]

make_trial = trials(Q=Q_TABLE, alpha=0.5, gamma=0.5, epsilon=1.0, epsilon_decay=False)


def call_train(
    code: ModuleType,
    world: World,
    Q: list[list[float]] | None = None,
    episodes: list[int] | None = None,
    epsilons: list[float] | None = None,
    **agent_options: Any,
) -> dict[str, Any]:
    """Create an agent and train it in `world`.

    Args:
        code: The module that defines `SarsaAgent`.
        world: The environment.
        Q: The initial table. The default is zeros, for the Cliff Walking grid.
        episodes: The number of episodes in each call of `train`. The default is a single call.
        epsilons: Values that `update_epsilon` cycles through, instead of its schedule.
        **agent_options: Keyword arguments of the constructor.

    Returns:
        The table under "learnt", the results of `train` under "reported", and each episode's
        arguments of `update_epsilon` under "schedule".
    """
    schedule: list[list[int]] = [[] for _ in range(world.n_episodes)]

    class RecordingAgent(code.SarsaAgent):  # type: ignore[misc, name-defined]
        def update_epsilon(self, episode: int, total_episodes: int) -> None:
            # The episode in progress or, between episodes, the next one.
            index = len(world.episodes) if world.is_over else len(world.episodes) - 1
            if index < len(schedule):
                is_before_first_action = world.is_over or not world.episodes[-1]["actions"]
                arguments = [episode, total_episodes]
                # A call within the episode is too late to count, but it overrides a timely one.
                if is_before_first_action or schedule[index] not in ([], arguments):
                    schedule[index] = arguments
            super().update_epsilon(episode, total_episodes)
            if epsilons:
                self.epsilon = epsilons[index % len(epsilons)]

    RecordingAgent.__name__ = "SarsaAgent"  # Exception messages show this name.
    n_states = N_STATES if Q is None else len(Q)
    agent = RecordingAgent(n_states, world.n_actions, **agent_options)
    agent.Q[:] = 0.0 if Q is None else Q
    env = world.env(n_states)
    world.show(lambda: agent.Q)
    results = [agent.train(env, count) for count in episodes or [world.n_episodes]]
    return {
        "learnt": agent.Q,
        "reported": results if episodes else results[0],
        "schedule": schedule,
    }


def has_safe_policy(run: Run) -> bool:
    """Return whether the greedy policy reaches the goal by a longer path than the cliff's edge."""
    # A deterministic policy that falls off the cliff repeats its path and never reaches the goal.
    path = walk(CliffWalkingEnv(), greedy_actions(run["outcome"]["learnt"]), N_STATES)
    return bool(path["end"]) and len(path["actions"]) > EDGE_PATH_STEPS


LOOP = Loop(
    "SarsaAgent.train",
    call_train,
    make_trial,
    chooses=epsilon_greedy_by("epsilon_greedy"),
    independent_outputs=("reported", "schedule"),
    labels={
        "reported": Text("What `train` returned:", "`train` 的返回值："),
        "schedule": Text(
            "The arguments of `update_epsilon` before each episode's first action:",
            "每个回合第一个动作之前，`update_epsilon` 收到的参数：",
        ),
    },
    training=Training(
        settings={
            "n_episodes": 500,
            "alpha": 0.1,
            "gamma": 0.9,
            "epsilon": 0.1,
            "epsilon_min": 0.01,
            "epsilon_decay": True,
        },
        env=lambda code: code.CliffWalkingEnv(),
        n_actions=4,
        window=100,
        arrives=has_safe_policy,
        plot=plot_cliff_policy,
    ),
)
