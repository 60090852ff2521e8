"""Factories for the standard checks of a training loop.

Assign each result to a test name, as in `test_seeds = suite.seeds(LOOP, 1)`. The default trials
are for a loop over the states 0 to 3. A check that accepts `*trials` also runs those that the
function of its name in `hidden.py` yields.
"""

from collections.abc import Sequence

from sarsalab.engine.check_context import Student
from sarsalab.engine.checks import Check
from sarsalab.i18n import Text, join_lines
from sarsalab.rl import action_frequencies, learning_curves, replay
from sarsalab.rl.episodes import episode
from sarsalab.rl.training_loop import Loop, Trial

__all__ = [
    "ALL_TIED",
    "EDGE_CASES_TITLE",
    "EXPLORATION_TITLE",
    "STABLE_GREEDY_SETTINGS",
    "carries_on",
    "choices",
    "curve",
    "exploring",
    "frequencies",
    "policy",
    "replayed",
    "returns",
    "seeds",
    "truncation",
    "updates",
]

LONG_EPISODE_STEPS = 10_010  # Beyond the step limits that students commonly add.
# A `Q` for three states in which all three actions are tied.
ALL_TIED = [[0.0] * 3] * 3
# Trial settings whose tiny step size keeps action 1 greedy in state 0, and action 2 in state 1.
STABLE_GREEDY_SETTINGS = {"Q": [[0, 9, 0], [0, 0, 9], [0, 0, 0]], "alpha": 1e-6, "epsilon": 0.6}

UPDATES_TITLE = Text("Each step makes the right update.", "每一步都做正确的更新。")
CHOICES_TITLE = Text(
    "Each action is chosen at the right moment, for the state reached.",
    "每个动作都在正确的时刻、针对刚到达的状态来选择。",
)
CARRIES_ON_TITLE = Text("Each episode builds on what was learnt.", "每个回合都沿用此前学到的结果。")
TRUNCATION_TITLE = Text(
    "`truncated` ends an episode too, but only `terminated` drops the bootstrap.",
    "`truncated` 同样会结束回合，但只有 `terminated` 才取消自举。",
)
RETURNS_TITLE = Text(
    "It returns each episode's undiscounted sum of rewards.", "返回每个回合未打折扣的奖励之和。"
)
SEEDS_TITLE = Text("All randomness comes from `rng`.", "所有随机性都来自 `rng`。")
EXPLORATION_TITLE = Text(
    "It explores as often as `epsilon` says, and breaks ties uniformly.",
    "按 `epsilon` 的比例探索，并在并列最优的动作中等概率选择。",
)
EDGE_CASES_TITLE = Text(
    "Must handle the smallest problems, and extreme settings and values.",
    "必须能处理规模最小的问题，以及极端的参数和数值。",
)
FREQUENCIES_TITLE = Text(
    "It takes each action as often as it should.", "各个动作被选中的频率正确。"
)
CURVE_TITLE = Text(
    "In a real run, it learns as fast as it should.", "在真实的训练中，学习速度符合预期。"
)
POLICY_TITLE = Text("The learnt greedy policy reaches the goal.", "学到的贪心策略能到达终点。")


def replayed(
    loop: Loop,
    weight: float,
    *trials: Trial,
    outputs: Sequence[str],
    title: Text | str,
    after: Check | None = None,
) -> Check:
    """Create a check that the solution could have produced the loop's outputs in the given trials.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: The trials to run.
        outputs: The names of the outputs of `Loop.call` to compare. "actions" also requires that
            the solution could have taken the same actions.
        title: The title that students see.
        after: A check that must pass before this one runs.

    Returns:
        The check.
    """

    def run_check(student: Student) -> None:
        replay.check_trials(student, loop, student.cases(*trials), outputs)

    return Check(run_check, join_lines(title), weight, after)


def updates(
    loop: Loop,
    weight: float,
    *trials: Trial,
    outputs: Sequence[str] = ("learnt",),
    title: Text = UPDATES_TITLE,
) -> Check:
    """Create a check of what the loop learns. It also diagnoses use of the legacy Gym API.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: Replacements for the default trials.
        outputs: The names of the outputs of `Loop.call` to compare.
        title: The title that students see.

    Returns:
        The check.
    """
    trials = trials or (
        loop.trial([episode([0, 3], [-1])], runs=3),
        loop.trial([episode([0, 1, 3], [-1, 6])], runs=12),
        loop.trial([episode([1, 2, 2, 3], [3, 0, -2])], runs=12),
        loop.trial([episode([2, 1, 2, 1, 3], [3, -2, 5, 1])], runs=12),
        loop.trial([episode([0, 1, 3], [-1, 2]), episode([1, 0, 2], [4, -5])], runs=8),
        loop.trial([episode([0, 1, 0, 2, 2, 1, 0, 3], [-1, 2, 0, -3e4, 1, 4e4, 5])] * 3, runs=2),
    )

    def run_check(student: Student) -> None:
        with replay.diagnose_legacy_gym(student, loop, trials[0]):
            replay.check_trials(student, loop, student.cases(*trials), outputs)

    return Check(run_check, title, weight)


def choices(loop: Loop, weight: float, *trials: Trial, title: Text = CHOICES_TITLE) -> Check:
    """Create a check that each action is selected at the correct time relative to the updates.

    Args:
        loop: A training loop that is greedy when its setting `epsilon` is 0.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: Replacements for the default trials.
        title: The title that students see.

    Returns:
        The check.
    """
    trials = trials or (
        loop.trial([episode([0, 1, 0, 3], [-1, -1, -1])], epsilon=0.0),
        loop.trial([episode([1, 1, 1, 1, 3], [-40, -1, -9, 0])], epsilon=0.0),
        loop.trial([episode([1, 3], [-40]), episode([1, 2], [-9])], epsilon=0.0),
    )
    return replayed(loop, weight, *trials, outputs=["actions"], title=title)


def carries_on(
    loop: Loop, weight: float, *, outputs: Sequence[str] = ("learnt",), after: Check
) -> Check:
    """Create a check that each episode continues from the values learned in the previous one.

    It is needed only if every trial of the `updates` check has a single episode.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        outputs: The names of the outputs of `Loop.call` to compare.
        after: A check that must pass before this one runs.

    Returns:
        The check.
    """
    trial = loop.trial([episode([0, 1, 3], [-1, 2]), episode([2, 3], [4])], runs=4)
    return replayed(loop, weight, trial, outputs=outputs, title=CARRIES_ON_TITLE, after=after)


def truncation(
    loop: Loop,
    weight: float,
    *trials: Trial,
    outputs: Sequence[str] = ("learnt",),
    after: Check | None = None,
    title: Text = TRUNCATION_TITLE,
) -> Check:
    """Create a check of what the loop learns from truncated episodes.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: Replacements for the default trials.
        outputs: The names of the outputs of `Loop.call` to compare.
        after: A check that must pass before this one runs.
        title: The title that students see.

    Returns:
        The check.
    """
    trials = trials or (
        loop.trial([episode([0, 1], [-1], "truncated")], runs=6),
        loop.trial([episode([0, 1], [-1], "both")], runs=6),
        loop.trial([episode([2, 0, 1], [1, 2], "truncated"), episode([0, 3], [3])], runs=6),
    )
    return replayed(loop, weight, *trials, outputs=outputs, title=title, after=after)


def returns(
    loop: Loop,
    weight: float,
    *trials: Trial,
    title: Text = RETURNS_TITLE,
    max_episode_steps: int = LONG_EPISODE_STEPS,
) -> Check:
    """Create a check of the output "reported", and that the loop has no step limit of its own.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: Replacements for the default trials.
        title: The title that students see.
        max_episode_steps: The length of an episode that the loop must run to its end.

    Returns:
        The check.
    """
    default_script = [episode([0, 1, 3], [-1.5, 6]), episode([1, 2], [2], "truncated")]
    long_script = [episode([0] * max_episode_steps + [3], [0] * max_episode_steps)]

    def run_check(student: Student) -> None:
        public_trials = trials or [loop.trial(default_script)]
        replay.check_trials(student, loop, student.cases(*public_trials), ["reported"])
        replay.record_trial(student, loop, loop.trial(long_script))

    return Check(run_check, title, weight)


def seeds(
    loop: Loop,
    weight: float,
    trial: Trial | None = None,
    *,
    after: Check | None = None,
    title: Text = SEEDS_TITLE,
) -> Check:
    """Create a check that the seed determines all of the loop's randomness.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        trial: A replacement for the default trial. It needs so many random actions that two seeds
            almost surely differ.
        after: A check that must pass before this one runs.
        title: The title that students see.

    Returns:
        The check.
    """
    seed_trial = trial or loop.trial([episode([0, 1, 2], [0, 0])] * 100)

    def run_check(student: Student) -> None:
        replay.check_seeds(student, loop, seed_trial)

    return Check(run_check, title, weight, after)


def exploring(loop: Loop, weight: float, *, after: Check, at_truncation: bool = False) -> Check:
    """Create a check of an ε-greedy loop's exploration rate and tie-breaking, over many episodes.

    Args:
        loop: A training loop with the settings `Q`, `alpha` and `epsilon`.
        weight: The check's share of the exercise's points, relative to the other checks.
        after: A check that must pass before this one runs.
        at_truncation: Whether the action selected at a truncation must be ε-greedy too.

    Returns:
        The check.
    """

    def run_check(student: Student) -> None:
        sampler = action_frequencies.make_two_step_sampler(
            student, loop, 400, STABLE_GREEDY_SETTINGS
        )
        action_frequencies.check_exploring(student, sampler, epsilon=0.6, best=[1, 2])
        tied_sampler = action_frequencies.make_two_step_sampler(
            student, loop, 80, {"Q": ALL_TIED, "epsilon": 0.0}
        )
        action_frequencies.check_ties(student, tied_sampler)
        if at_truncation:
            trial = loop.trial([episode([0, 1], [-1], "truncated")], runs=36, epsilon=1.0)
            replay.check_explores_at_truncation(student, loop, trial)

    return Check(run_check, EXPLORATION_TITLE, weight, after)


def frequencies(
    loop: Loop, weight: float, *trials: Trial, after: Check, title: Text = FREQUENCIES_TITLE
) -> Check:
    """Create a check of how often the loop takes each action sequence, for any action selector.

    Args:
        loop: The training loop.
        weight: The check's share of the exercise's points, relative to the other checks.
        *trials: Replacements for the default trial. Each must be short, and have many runs.
        after: A check that must pass before this one runs.
        title: The title that students see.

    Returns:
        The check.
    """
    trials = trials or (loop.trial([episode([0, 1, 3], [-1, 6])], runs=600),)

    def run_check(student: Student) -> None:
        for trial in student.cases(*trials):
            action_frequencies.check_frequencies(student, loop, trial)

    return Check(run_check, title, weight, after)


def curve(loop: Loop, weight: float, *, after: Check, title: Text = CURVE_TITLE) -> Check:
    """Create a check that a full training run reaches the calibrated threshold.

    Args:
        loop: A training loop that has a `training`.
        weight: The check's share of the exercise's points, relative to the other checks.
        after: A check that must pass before this one runs.
        title: The title that students see.

    Returns:
        The check.
    """

    def run_check(student: Student) -> None:
        learning_curves.check_curve(student, loop)

    return Check(run_check, title, weight, after, is_slow=True)


def policy(loop: Loop, weight: float, *, after: Check, title: Text = POLICY_TITLE) -> Check:
    """Create a check that a full training run learns a policy that satisfies `Training.arrives`.

    Args:
        loop: A training loop whose `training` has `arrives`.
        weight: The check's share of the exercise's points, relative to the other checks.
        after: A check that must pass before this one runs.
        title: The title that students see.

    Returns:
        The check.

    Raises:
        ValueError: If `loop.training` or its `arrives` is None.
    """
    if not (loop.training and loop.training.arrives):
        raise ValueError(
            f"`suite.policy` needs a test of the learned policy. Pass `arrives` to the Training of "
            f"{loop.name}."
        )

    def run_check(student: Student) -> None:
        learning_curves.check_policy(student, loop)

    return Check(run_check, title, weight, after, is_slow=True)
