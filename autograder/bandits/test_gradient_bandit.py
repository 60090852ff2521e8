"""Checks of `gradient_bandit`: scripted rewards first, then a full training run."""

from sarsalab.rl import Text, sampled_by, suite

from .training import CURVE_TITLE, make_bandit_loop, make_replay_check, make_script

LOOP = make_bandit_loop(
    "gradient_bandit",
    sampled_by("sample_arm"),
    trial_settings={"alpha": 0.3},
    training_settings={"alpha": 0.2},
)

test_no_baseline = make_replay_check(
    LOOP,
    4,
    Text(
        "Without a baseline, each pull changes the preferences by its reward alone.",
        "不用基线时，每次拉动只按奖励本身改变偏好。",
    ),
    LOOP.trial(make_script(2), runs=3, n_arms=3, use_baseline=False),
    LOOP.trial(make_script(2, -1, 0, 3.5), runs=8, use_baseline=False),
)
test_baseline = make_replay_check(
    LOOP,
    4,
    Text(
        "The baseline is the mean of all rewards so far, this step's included.",
        "基线是至今所有奖励的平均值，包括这一步的奖励。",
    ),
    LOOP.trial(make_script(4, 1), runs=3, n_arms=3, use_baseline=True),
    LOOP.trial(make_script(4, 1, 0, 6.5), runs=8, alpha=0.4),
    after=test_no_baseline,
)
test_edge_cases = make_replay_check(
    LOOP,
    1,
    suite.EDGE_CASES_TITLE,
    LOOP.trial(make_script()),
    LOOP.trial(make_script(3, -1), n_arms=1),
    LOOP.trial(make_script(3, -1), runs=2, alpha=0.0),
    LOOP.trial(make_script(8e3, -1, 2), runs=2, use_baseline=False),
    after=test_no_baseline,
)
test_drawn_shares = suite.frequencies(
    LOOP,
    3,
    LOOP.trial(make_script(5, 1), runs=500, use_baseline=False),
    after=test_baseline,
    title=Text(
        "Each arm is drawn with the chance that the newest preferences give it.",
        "每个臂都按最新偏好所给出的概率被抽中。",
    ),
)
test_gradient_seeds = suite.seeds(
    LOOP, 1, LOOP.trial(make_script(*[0.0] * 100), n_arms=3), after=test_drawn_shares
)
test_gradient_curve = suite.curve(LOOP, 2, after=test_gradient_seeds, title=CURVE_TITLE)
