"""Checks of `actor_critic`: scripted episodes first, then full runs on CartPole."""

from sarsalab.rl import Text, Training, episode, suite

from . import loops
from .environments import make_cart_pole

LEARNED_OUTPUTS = ["w", "theta"]
TRAINING = Training(
    settings={"n_episodes": 24, "alpha_theta": 0.08, "alpha_w": 0.5, "gamma": 0.99},
    env=lambda code: make_cart_pole(max_steps=60),
    n_actions=2,
    window=8,
    outputs=tuple(LEARNED_OUTPUTS),
)
LOOP = loops.make_policy_loop(
    "actor_critic", TRAINING, is_monte_carlo=False, alpha_theta=0.3, alpha_w=0.4
)

UPDATES_TITLE = Text(
    "Each step's TD error moves both `w` and `theta`.", "每一步都用 TD 误差来更新 `w` 和 `theta`。"
)
CURVE_TITLE = Text("It learns to balance the pole.", "它能学会让杆保持平衡。")
SAMPLING_SCRIPTS = (
    [episode([0, 3], [90]), episode([0, 3], [0])],
    [episode([0, 0, 2, 3], [90, 0, 0])],
)

test_critic_steps = loops.make_updates_check(LOOP, 6, LEARNED_OUTPUTS, UPDATES_TITLE)
test_critic_discounts = loops.make_discount_check(LOOP, 3, LEARNED_OUTPUTS, test_critic_steps)
test_critic_episodes = suite.carries_on(
    LOOP, 2, outputs=LEARNED_OUTPUTS, after=test_critic_discounts
)
test_critic_cuts = suite.truncation(LOOP, 3, outputs=LEARNED_OUTPUTS, after=test_critic_episodes)
test_critic_totals = loops.make_returns_check(LOOP, 2)
test_edge_cases = loops.make_edge_cases_check(LOOP, 1, LEARNED_OUTPUTS, test_critic_steps)
test_critic_seeds = loops.make_seeds_check(LOOP, 1, test_critic_episodes)
test_critic_draws = loops.make_sampling_check(LOOP, 2, test_critic_episodes, *SAMPLING_SCRIPTS)
test_critic_curve = suite.curve(LOOP, 2, after=test_critic_draws, title=CURVE_TITLE)
