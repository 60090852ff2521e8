"""Checks of `ucb_bandit`: scripted rewards first, then a full training run."""

from sarsalab.rl import Text, suite

from .magnitudes import HUGE
from .training import CURVE_TITLE, make_bandit_loop, make_replay_check, make_script

LOOP = make_bandit_loop("ucb_bandit", None, trial_settings={"c": 2.0}, training_settings={"c": 1.0})

test_ucb_play = make_replay_check(
    LOOP,
    9,
    Text(
        "It tries each arm in turn, then pulls the highest bound, and returns the mean rewards.",
        "先依次试遍每个臂，之后总是拉动置信上界最高的臂，最后返回各臂的平均奖励。",
    ),
    LOOP.trial(make_script(1.5, -2, 4), n_arms=3),
    LOOP.trial(make_script(-1, 3, 0.5, 7e4), c=0.0),
    LOOP.trial(make_script(-2, -3, -1.5, -4, -2.5, -1), c=0.5),
    # In the next two trials, the last action changes if t is too low or too high by one.
    LOOP.trial(make_script(1.5, 1, 1.8, 5)),
    LOOP.trial(make_script(1.5, 1, 1.94, 5)),
    LOOP.trial(make_script(1.5, 1, 1.94, 1.2, 0.3, 2.5, -1, 0.9, 1.1, 0.2)),
    LOOP.trial(
        make_script(0.4, 1.3, -0.2, 0.9, 1.6, 0.1, 0.7, -0.6, 1.2, 0.5, 0, 0.8), n_arms=3, c=0.7
    ),
)
test_edge_cases = make_replay_check(
    LOOP,
    1,
    suite.EDGE_CASES_TITLE,
    LOOP.trial(make_script(2.5), n_arms=1),
    LOOP.trial(make_script(0, -1, -3, 2), c=0),
    LOOP.trial(make_script(-3 * HUGE, -HUGE, 5 * HUGE)),
    LOOP.trial(make_script(0, 4e-9, 1), c=0.0),
    after=test_ucb_play,
)
test_ucb_curve = suite.curve(LOOP, 2, after=test_ucb_play, title=CURVE_TITLE)
