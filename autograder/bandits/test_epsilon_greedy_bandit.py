"""Checks of `epsilon_greedy_bandit`: scripted rewards first, then a full training run."""

from sarsalab.rl import Text, epsilon_greedy_by, suite

from .magnitudes import HUGE
from .training import CURVE_TITLE, make_bandit_loop, make_replay_check, make_script

LOOP = make_bandit_loop(
    "epsilon_greedy_bandit",
    epsilon_greedy_by("epsilon_greedy"),
    trial_settings={"epsilon": 1.0},
    training_settings={"epsilon": 0.1},
)

test_averages = make_replay_check(
    LOOP,
    5,
    Text(
        "Each step pulls one arm, whose estimate stays the mean of its own rewards.",
        "每一步拉动一个臂，它的估计值始终是它自己各次奖励的平均值。",
    ),
    LOOP.trial(make_script(3.5), runs=3, n_arms=3),
    LOOP.trial(make_script(3.5, -1, 8, 0), runs=12),
    LOOP.trial(make_script(-2, 0.25, 7e4, 5), n_arms=1),
)
test_start_and_step = make_replay_check(
    LOOP,
    4,
    Text(
        "The estimates start at `initial`, and `alpha` sets a constant step size.",
        "估计值从 `initial` 开始；给出 `alpha` 时使用固定步长。",
    ),
    LOOP.trial(make_script(1.5, -2, 0.7), runs=6, n_arms=3, initial=5, alpha=0.25),
    LOOP.trial(make_script(1.5, -2.25), runs=4, n_arms=3, initial=-3.5),
    after=test_averages,
)
test_greedy_arms = make_replay_check(
    LOOP,
    4,
    Text(
        "With epsilon 0, each arm pulled has the highest of the newest estimates.",
        "探索率为 0 时，每次拉动的都是最新估计值最高的臂。",
    ),
    LOOP.trial(make_script(2, 1, -9, 4), runs=6, epsilon=0.0),
    LOOP.trial(make_script(1, 3, 2, 0), runs=6, epsilon=0.0, n_arms=3, initial=5.0, alpha=0.5),
    after=test_start_and_step,
)
test_edge_cases = make_replay_check(
    LOOP,
    1,
    suite.EDGE_CASES_TITLE,
    LOOP.trial(make_script(), initial=2.5),
    LOOP.trial(make_script(3, -1), n_arms=1, initial=4, alpha=1),
    LOOP.trial(make_script(0, 0, 0), runs=2, epsilon=0),
    LOOP.trial(make_script(-4 * HUGE, 2 * HUGE), runs=4, initial=-HUGE, alpha=0.5),
    after=test_averages,
)
test_arm_shares = suite.frequencies(
    LOOP,
    3,
    LOOP.trial(make_script(1), runs=200, n_arms=3, epsilon=0.0),
    LOOP.trial(make_script(4, 1, 3), runs=700, epsilon=0.6),
    after=test_greedy_arms,
    title=suite.EXPLORATION_TITLE,
)
test_bandit_seeds = suite.seeds(
    LOOP, 1, LOOP.trial(make_script(*[0.0] * 100), n_arms=3, epsilon=0.5), after=test_arm_shares
)
test_reward_curve = suite.curve(LOOP, 2, after=test_bandit_seeds, title=CURVE_TITLE)
