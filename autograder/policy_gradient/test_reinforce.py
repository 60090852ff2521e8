"""Checks of `reinforce`: scripted episodes first, then full runs in the corridor."""

from sarsalab.rl import Text, episode, suite

from . import loops

LEARNED_OUTPUTS = ["theta"]
TRAINING = loops.make_corridor_training(LEARNED_OUTPUTS, n_episodes=90, alpha=2**-11)
LOOP = loops.make_policy_loop("reinforce", TRAINING, alpha=0.3)

UPDATES_TITLE = Text(
    "Each step moves `theta` along its log-gradient, in proportion to its return.",
    "每一步都让 `theta` 沿对数梯度移动，幅度与这一步的回报成正比。",
)
TRUNCATION_TITLE = Text(
    "A `truncated` episode ends, and is learnt from.", "被截断的回合同样结束并用于学习。"
)
SAMPLING_SCRIPT = [episode([0, 3], [90]), episode([0, 2, 3], [0, 0])]

test_reinforce_steps = loops.make_updates_check(LOOP, 6, LEARNED_OUTPUTS, UPDATES_TITLE)
test_reinforce_discounts = loops.make_discount_check(LOOP, 3, LEARNED_OUTPUTS, test_reinforce_steps)
test_reinforce_episodes = suite.carries_on(
    LOOP, 2, outputs=LEARNED_OUTPUTS, after=test_reinforce_discounts
)
test_reinforce_cuts = suite.truncation(
    LOOP, 2, outputs=LEARNED_OUTPUTS, after=test_reinforce_episodes, title=TRUNCATION_TITLE
)
test_reinforce_totals = loops.make_returns_check(LOOP, 2)
test_edge_cases = loops.make_edge_cases_check(LOOP, 1, LEARNED_OUTPUTS, test_reinforce_steps)
test_reinforce_seeds = loops.make_seeds_check(LOOP, 1, test_reinforce_episodes)
test_reinforce_draws = loops.make_sampling_check(LOOP, 3, test_reinforce_episodes, SAMPLING_SCRIPT)
test_reinforce_curve = suite.curve(LOOP, 2, after=test_reinforce_draws)
