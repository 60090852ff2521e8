"""Checks of `n_step_sarsa`: scripted episodes first, then full runs on Mountain Car."""

from sarsalab.rl import Text, episode, suite

from .linear import CHOICES_TITLE, CURVE_TITLE, LEARNED_OUTPUTS, POLICY_TITLE, make_linear_loop
from .magnitudes import HUGE, HUGE_TABLE

LOOP = make_linear_loop(
    "n_step_sarsa",
    parameter="n",
    trial_value=2,
    training_settings={"n_episodes": 12, "n": 8, "alpha": 0.3},
)

test_one_step = suite.updates(
    LOOP,
    3,
    LOOP.trial([episode([0, 3], [-1])], n=1, runs=3),
    LOOP.trial([episode([0, 1, 2, 3], [-1, 6, 2])], n=1, alpha=0.3, runs=16),
    outputs=LEARNED_OUTPUTS,
    title=Text(
        "With n = 1 it is one-step SARSA, with the action that is then really taken.",
        "n = 1 时就是单步 SARSA，所用的下一动作正是随后真正执行的动作。",
    ),
)
test_n_steps = suite.replayed(
    LOOP,
    4,
    LOOP.trial([episode([0, 1, 2, 3], [-1, 6, 2])], runs=12),
    LOOP.trial([episode([2, 1, 2, 1, 3], [3, -2, 5, 1])], n=3, gamma=0.5, runs=12),
    LOOP.trial([episode([1, 1, 1, 1, 3], [3, -2, 5, 1])], epsilon=0.0),
    LOOP.trial([episode([0, 1, 3], [-1, 2]), episode([1, 0, 2], [4, -5])], n=5, runs=6),
    outputs=LEARNED_OUTPUTS,
    title=Text(
        "Every step is updated once, from n rewards or, near the end, from those that remain.",
        "每一步都恰好更新一次：用 n 个奖励，临近回合结束时则用剩下的全部奖励。",
    ),
)
test_n_step_choices = suite.choices(LOOP, 2, title=CHOICES_TITLE)
test_n_step_truncation = suite.truncation(
    LOOP,
    4,
    LOOP.trial([episode([0, 1], [-1], "truncated")], n=1, epsilon=0.0),
    LOOP.trial([episode([0, 2, 1], [-1, 3], "both")], epsilon=0.0),
    LOOP.trial([episode([1, 0, 1, 1], [-30, 2, 4], "truncated")], n=3, epsilon=0.0),
    LOOP.trial([episode([2, 0, 1], [1, 2], "truncated"), episode([0, 3], [3])], runs=16),
    outputs=["actions", *LEARNED_OUTPUTS],
    title=Text(
        "When an episode is only cut short, the steps that still wait all bootstrap from its end.",
        "回合只是被截断时，仍在等待的各步都要从回合的最后状态自举。",
    ),
)
test_n_step_returns = suite.returns(
    LOOP,
    2,
    LOOP.trial(
        [episode([0, 1, 2, 3], [-1.5, 6, 3]), episode([1, 2], [2], "truncated")], epsilon=0.0
    ),
)
test_edge_cases = suite.replayed(
    LOOP,
    1,
    LOOP.trial([episode([0, 0, 0, 0], [-1, 2, 4])], Q=[[2.0]], alpha=1, gamma=1, epsilon=0),
    LOOP.trial([episode([0, 1, 2, 3], [-1, 6, 2])], gamma=0.0, runs=2),
    LOOP.trial([episode([0, 1, 1, 0], [-HUGE, 4 * HUGE, HUGE])], Q=HUGE_TABLE, gamma=0.5, runs=4),
    LOOP.trial([episode([0, 1, 3], [-1.5, 6])], episodes=[0, 1]),
    outputs=[*LEARNED_OUTPUTS, "reported"],
    title=suite.EDGE_CASES_TITLE,
    after=test_n_steps,
)
test_n_step_generator = suite.seeds(LOOP, 1, after=test_one_step)
test_n_step_exploration = suite.exploring(LOOP, 3, after=test_n_step_generator, at_truncation=True)
test_n_step_curve = suite.curve(LOOP, 2, after=test_n_steps, title=CURVE_TITLE)
test_n_step_policy = suite.policy(LOOP, 2, after=test_n_step_curve, title=POLICY_TITLE)
