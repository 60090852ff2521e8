"""The checks shared by `q_learning` and `expected_sarsa`, which differ only in their target."""

from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv

from sarsalab.rl import (
    Check,
    Loop,
    Run,
    Text,
    Training,
    World,
    episode,
    epsilon_greedy_by,
    greedy_actions,
    suite,
    trials,
    walk,
)

from .figures import N_STATES, plot_cliff_policy
from .magnitudes import HUGE, HUGE_TABLE

# Ties and zeros would hide mistakes, so there are none, even in state 3, where episodes end.
Q_TABLE = [[1.0, 2.0], [8.0, 4.0], [-3.0, -6.0], [5.0, 7.0]]
make_tabular_trial = trials(Q=Q_TABLE, alpha=0.5, gamma=0.8, epsilon=1.0)

CURVE_TITLE = Text(
    "On the cliff, the returns rise as they should.", "在悬崖环境中，回报像应有的那样上升。"
)


def make_tabular_loop(name: str) -> Loop:
    """Declare the exercise of this name, with a full training run on Cliff Walking."""

    def call_loop(
        code: ModuleType,
        world: World,
        seed: int,
        alpha: float,
        gamma: float,
        epsilon: float,
        Q: list[list[float]] | None = None,
        episodes: list[int] | None = None,  # The number of episodes in each of several calls.
    ) -> dict[str, Any]:
        table = np.zeros((N_STATES, 4)) if Q is None else np.array(Q, dtype=float)
        world.show(lambda: table)
        env = world.env(len(table))
        rng = np.random.default_rng(seed)
        results = [
            getattr(code, name)(env, table, count, alpha, gamma, epsilon, rng)
            for count in episodes or [world.n_episodes]
        ]
        return {"learnt": table, "reported": results if episodes else results[0]}

    training = Training(
        settings={"n_episodes": 50, "alpha": 0.9, "gamma": 1.0, "epsilon": 0.02},
        env=lambda code: CliffWalkingEnv(),
        n_actions=4,
        max_steps=30_000,
        window=15,
        arrives=_can_reach_goal,
        plot=plot_cliff_policy,
    )
    return Loop(name, call_loop, make_tabular_trial, epsilon_greedy_by("epsilon_greedy"), training)


def make_updates_check(loop: Loop) -> Check:
    """Create the check of the update rule."""
    return suite.updates(
        loop,
        8,
        loop.trial([episode([0, 3], [-1])], runs=3),
        loop.trial([episode([0, 1, 3], [-1, 6])], epsilon=0.5, runs=12),
        loop.trial([episode([1, 2, 2, 3], [3, 0, -2])], alpha=0.2, gamma=0.5, epsilon=0.8, runs=12),
        loop.trial([episode([0, 1, 3], [-1, 2]), episode([1, 0, 2], [4, -5])], epsilon=0.9, runs=8),
        title=Text(
            "Each step moves one value towards this method's target, whichever action comes next.",
            "每一步都让一个价值朝本方法的目标靠近，与接下来执行哪个动作无关。",
        ),
    )


def make_choices_check(loop: Loop) -> Check:
    """Create the check that each action is selected after the previous update."""
    return suite.choices(
        loop,
        4,
        loop.trial([episode([0, 1, 0, 3], [-1, -1, -1])], epsilon=0.0),
        loop.trial([episode([1, 1, 1, 1, 3], [-20, -30, -9, 0])], epsilon=0.0),
        loop.trial(
            [episode([1, 3], [-9]), episode([1, 2], [-9]), episode([0, 2], [1])], epsilon=0.0
        ),
        title=Text(
            "Each action is chosen for the state reached, after the previous step's update.",
            "每个动作都针对刚到达的状态、在上一步的更新之后选择。",
        ),
    )


def make_truncation_check(loop: Loop) -> Check:
    """Create the check of truncated episodes."""
    return suite.truncation(
        loop,
        4,
        loop.trial([episode([0, 1], [-1], "truncated")], epsilon=0.0),
        loop.trial([episode([0, 1], [-1], "both")], epsilon=0.0),
        loop.trial(
            [episode([2, 0, 1], [1, 2], "truncated"), episode([0, 3], [3])], epsilon=0.7, runs=6
        ),
    )


def make_edge_cases_check(loop: Loop, after: Check) -> Check:
    """Create the check of a table with one entry, very large values and zero episodes."""
    return suite.replayed(
        loop,
        1,
        loop.trial([episode([0, 0, 0], [-1, 2])], Q=[[2.0]], alpha=1, gamma=1, epsilon=0),
        loop.trial([episode([0, 1, 0], [-HUGE, 4 * HUGE])], Q=HUGE_TABLE, gamma=0.5, runs=4),
        loop.trial([episode([0, 3], [-1.5])], episodes=[0, 1]),
        outputs=["learnt", "reported"],
        title=suite.EDGE_CASES_TITLE,
        after=after,
    )


def _can_reach_goal(run: Run) -> bool:
    policy = greedy_actions(run["outcome"]["learnt"])
    return bool(walk(CliffWalkingEnv(), policy, steps=N_STATES)["end"])
