"""Checks of `SarsaAgent.train`: scripted episodes first, then full runs on Cliff Walking."""

from functools import cache

from sarsalab.rl import (
    Student,
    Text,
    check,
    check_explores_at_truncation,
    check_exploring,
    check_ties,
    episode,
    make_two_step_sampler,
    record_trial,
    suite,
)

from .magnitudes import HUGE, HUGE_TABLE
from .training import LOOP, make_trial

test_updates = suite.updates(
    LOOP,
    6,
    make_trial([episode([0, 3], [-1])], runs=4),
    make_trial([episode([0, 1, 3], [-1, 6])], runs=12),
    make_trial([episode([2, 1, 2, 3], [3, 0, -2])], alpha=0.2, gamma=0.8, runs=12),
    make_trial([episode([0, 1, 3], [-1, 2]), episode([1, 0, 2], [4, -5])], runs=12),
    title=Text(
        "Each step makes the SARSA update, with the action that is then really taken.",
        "每一步都做 SARSA 更新，所用的下一动作正是随后真正执行的动作。",
    ),
)

test_choices = suite.choices(
    LOOP,
    3,
    make_trial([episode([0, 1, 0, 3], [-1, -1, -1])], epsilon=0.0),
    make_trial([episode([1, 1, 1, 1, 3], [-20, -1, -9, 0])], epsilon=0.0),
    make_trial([episode([1, 3], [-9]), episode([1, 2], [-9]), episode([0, 2], [1])], epsilon=0.0),
    title=Text(
        "Each action is chosen for the state reached, before the update, from the latest values.",
        "每个动作都针对刚到达的状态、在更新之前、依据最新的价值来选择。",
    ),
)

test_truncation = suite.truncation(
    LOOP,
    4,
    make_trial([episode([0, 1], [-1], "truncated")], epsilon=0.0),
    make_trial([episode([0, 1], [-1], "both")], epsilon=0.0),
    make_trial([episode([2, 0, 1], [1, 2], "truncated"), episode([0, 3], [3])], runs=6),
    outputs=["actions", "learnt"],
)

VARIED_REWARD_SCRIPT = [episode([0, 1, 3], [-1.5, 6]), episode([1, 3], [2]), episode([2, 3], [-4])]
test_returns = suite.returns(
    LOOP,
    3,
    make_trial(VARIED_REWARD_SCRIPT),
    make_trial(VARIED_REWARD_SCRIPT, episodes=[2, 1]),
    title=Text(
        "It returns each episode's undiscounted sum of rewards, on a second call too.",
        "返回每个回合未打折扣的奖励之和，再次调用时也是如此。",
    ),
)

CONSTANT_REWARD_SCRIPT = [
    episode([0, 1, 3], [-1, -1]),
    episode([1, 3], [-1]),
    episode([2, 3], [-1]),
]
test_schedule = suite.replayed(
    LOOP,
    3,
    make_trial(CONSTANT_REWARD_SCRIPT),
    make_trial(CONSTANT_REWARD_SCRIPT, episodes=[1, 2], epsilon_decay=True),
    outputs=["schedule"],
    title=Text(
        "It calls `update_epsilon(episode, episodes)` before each episode's first action.",
        "在每个回合的第一个动作之前调用 `update_epsilon(episode, episodes)`。",
    ),
)

test_edge_cases = suite.replayed(
    LOOP,
    1,
    make_trial([episode([0, 0, 0], [-1, 2])], Q=[[2.0]], alpha=1, gamma=1),
    make_trial([episode([0, 1, 3], [-1, 6])], alpha=0.0),
    make_trial([episode([0, 1, 0], [-HUGE, 4 * HUGE])], Q=HUGE_TABLE, runs=4),
    make_trial(VARIED_REWARD_SCRIPT[:1], episodes=[0, 1], epsilon_decay=True),
    outputs=["learnt", "reported"],
    title=suite.EDGE_CASES_TITLE,
    after=test_updates,
)

test_seed = suite.seeds(
    LOOP,
    1,
    make_trial([episode([0, 1, 2], [0, 0])] * 40, Q=suite.ALL_TIED, epsilon=0.5),
    after=test_updates,
    title=Text("All randomness comes from `self.rng`.", "所有随机性都来自 `self.rng`。"),
)


@check(3, after=test_seed)
def test_exploration(student: Student) -> None:
    """It explores as often as `self.epsilon` says, and breaks ties uniformly.

    按 `self.epsilon` 的比例探索，并在并列最优的动作中等概率选择。
    """
    settings = suite.STABLE_GREEDY_SETTINGS
    # Epsilon alternates between episodes, which exposes a loop that reads it only once.
    alternating = settings | {"epsilon": 0.2, "epsilon_decay": True, "epsilons": [0.6, 0.0]}
    sample_all = cache(make_two_step_sampler(student, LOOP, 600, alternating))

    def sample_second_episodes(multiplier: int) -> list[list[int]]:
        """Return the actions of the last episode of many two-episode calls of `train`."""
        script = [episode([0, 1, 2], [0, 0])] * 200 * multiplier
        trial = make_trial(script, **settings, episodes=[2] * 100 * multiplier)
        episodes = record_trial(student, LOOP, trial)["episodes"]
        return [record["actions"] for record in episodes[1::2]]

    check_exploring(student, lambda multiplier: sample_all(multiplier)[0::2], 0.6, best=[1, 2])
    check_exploring(student, lambda multiplier: sample_all(multiplier)[1::2], 0.0, best=[1, 2])
    check_exploring(student, sample_second_episodes, 0.6, best=[1, 2])
    tied_settings = settings | {"Q": suite.ALL_TIED, "epsilon": 0.0}
    check_ties(student, make_two_step_sampler(student, LOOP, 200, tied_settings))
    truncated_trial = make_trial([episode([0, 1], [-1], "truncated")], runs=40)
    check_explores_at_truncation(student, LOOP, truncated_trial)


test_learning_curve = suite.curve(
    LOOP,
    3,
    after=test_updates,
    title=Text(
        "On the cliff, the returns rise as SARSA's do.",
        "在悬崖环境中，回报像 SARSA 应有的那样上升。",
    ),
)

test_safe_path = suite.policy(
    LOOP,
    3,
    after=test_learning_curve,
    title=Text(
        "The learnt greedy policy reaches the goal by a path that keeps off the cliff's edge.",
        "学到的贪心策略沿着远离悬崖边缘的路径到达终点。",
    ),
)
