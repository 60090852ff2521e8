"""Checks of `sarsa_lambda`: scripted episodes first, then full runs on Mountain Car."""

from sarsalab.rl import Text, episode, suite

from .linear import CHOICES_TITLE, CURVE_TITLE, LEARNED_OUTPUTS, POLICY_TITLE, make_linear_loop
from .magnitudes import HUGE, HUGE_TABLE

LOOP = make_linear_loop(
    "sarsa_lambda",
    parameter="lam",
    trial_value=0.6,
    training_settings={"n_episodes": 10, "lam": 0.95, "alpha": 0.5},
)

test_traced_updates = suite.updates(
    LOOP,
    4,
    LOOP.trial([episode([0, 3], [-1])], runs=3),
    LOOP.trial([episode([0, 1, 3], [-1, 6])], lam=0.0, runs=12),
    LOOP.trial([episode([0, 1, 1, 3], [3, -2, 5])], alpha=0.3, gamma=0.5, runs=16),
    LOOP.trial([episode([1, 1, 2, 1, 3], [3, -2, 5, 1])], lam=1.0, epsilon=0.0),
    outputs=LEARNED_OUTPUTS,
    title=Text(
        "Each step's TD error reaches every weight, in proportion to its trace.",
        "每一步的 TD 误差都按资格迹的大小分给各个权重。",
    ),
)
test_fresh_traces = suite.replayed(
    LOOP,
    2,
    LOOP.trial([episode([0, 3], [-1]), episode([2, 1, 3], [4, -5])], runs=4),
    LOOP.trial([episode([0, 1], [-1], "truncated"), episode([2, 3], [4])], epsilon=0.0),
    outputs=LEARNED_OUTPUTS,
    after=test_traced_updates,
    title=Text(
        "Every episode starts with its traces at 0, and with the weights learnt so far.",
        "每个回合开始时资格迹都为 0，权重则沿用此前学到的。",
    ),
)
test_lambda_choices = suite.choices(LOOP, 2, title=CHOICES_TITLE)
test_lambda_truncation = suite.truncation(
    LOOP,
    2,
    LOOP.trial([episode([0, 1], [-1], "truncated")], epsilon=0.0),
    LOOP.trial([episode([0, 1], [-1], "both")], epsilon=0.0),
    LOOP.trial([episode([2, 0, 1], [1, 2], "truncated")], runs=8),
    outputs=LEARNED_OUTPUTS,
)
test_lambda_returns = suite.returns(
    LOOP,
    2,
    LOOP.trial([episode([0, 1, 3], [-1.5, 6]), episode([1, 2], [2], "truncated")], epsilon=0.0),
)
test_edge_cases = suite.replayed(
    LOOP,
    1,
    LOOP.trial([episode([0, 0, 0, 0], [-1, 2, 4])], Q=[[2.0]], alpha=1, gamma=1, epsilon=0),
    LOOP.trial([episode([0, 1, 2, 3], [-1, 6, 2])], gamma=0.0, runs=2),
    LOOP.trial(
        [episode([0, 1, 1, 0], [-HUGE, 4 * HUGE, HUGE])], Q=HUGE_TABLE, gamma=0.5, lam=0.5, runs=4
    ),
    LOOP.trial([episode([0, 1, 3], [-1.5, 6])], episodes=[0, 1]),
    outputs=[*LEARNED_OUTPUTS, "reported"],
    title=suite.EDGE_CASES_TITLE,
    after=test_traced_updates,
)
test_lambda_generator = suite.seeds(LOOP, 1, after=test_traced_updates)
test_lambda_exploration = suite.exploring(LOOP, 2, after=test_lambda_generator, at_truncation=True)
test_lambda_curve = suite.curve(LOOP, 2, after=test_traced_updates, title=CURVE_TITLE)
test_lambda_policy = suite.policy(LOOP, 2, after=test_lambda_curve, title=POLICY_TITLE)
