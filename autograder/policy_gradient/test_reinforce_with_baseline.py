"""Checks of `reinforce_with_baseline`: scripted episodes first, then full runs in the corridor."""

from sarsalab.rl import Text, suite

from . import loops
from .test_reinforce import SAMPLING_SCRIPT, TRUNCATION_TITLE

LEARNED_OUTPUTS = ["w", "theta"]
TRAINING = loops.make_corridor_training(
    LEARNED_OUTPUTS, n_episodes=48, w=[0.0], alpha_theta=0.004, alpha_w=0.04
)
LOOP = loops.make_policy_loop("reinforce_with_baseline", TRAINING, alpha_theta=0.3, alpha_w=0.4)

UPDATES_TITLE = Text(
    "Each step's return minus its state's value moves both `w` and `theta`.",
    "每一步都用回报与状态价值之差来更新 `w` 和 `theta`。",
)

test_baseline_steps = loops.make_updates_check(LOOP, 6, LEARNED_OUTPUTS, UPDATES_TITLE)
test_baseline_discounts = loops.make_discount_check(LOOP, 3, LEARNED_OUTPUTS, test_baseline_steps)
test_baseline_episodes = suite.carries_on(
    LOOP, 2, outputs=LEARNED_OUTPUTS, after=test_baseline_discounts
)
test_baseline_cuts = suite.truncation(
    LOOP, 1, outputs=LEARNED_OUTPUTS, after=test_baseline_episodes, title=TRUNCATION_TITLE
)
test_baseline_totals = loops.make_returns_check(LOOP, 1)
test_edge_cases = loops.make_edge_cases_check(LOOP, 1, LEARNED_OUTPUTS, test_baseline_steps)
test_baseline_seeds = loops.make_seeds_check(LOOP, 1, test_baseline_episodes)
test_baseline_draws = loops.make_sampling_check(LOOP, 1, test_baseline_episodes, SAMPLING_SCRIPT)
test_baseline_curve = suite.curve(LOOP, 2, after=test_baseline_draws)
