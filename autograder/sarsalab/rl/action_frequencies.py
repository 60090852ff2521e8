"""Checks how often a training loop takes each action."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from sarsalab.engine.answer_key import Mistake, Variant
from sarsalab.engine.check_context import Student
from sarsalab.i18n import Text
from sarsalab.rl import frequency_tests
from sarsalab.rl.episodes import episode
from sarsalab.rl.formatting import get_entry
from sarsalab.rl.replay import record_trial
from sarsalab.rl.replay_feedback import LEARNING_CAUSE
from sarsalab.rl.training_loop import ExecutionPath, Loop, Trial, list_trial_cases
from sarsalab.workers.probe import Case

N_ACTIONS = 3

# `sample_actions(multiplier)` returns the actions of each episode, in a sample that is
# `multiplier` times the base size.
type ActionSampler = Callable[[int], Sequence[Sequence[int]]]
type SequenceProbabilities = dict[tuple[int, ...], float]

EXPLORATION_HEADING = Text(
    "How often step {n} of an episode took each action, with epsilon {epsilon:g} and action {best} "
    "the best:",
    "探索率为 {epsilon:g}、最优动作为 {best} 时，回合第 {n} 步选择各动作的频率：",
)
TIES_HEADING = Text(
    "How often step {n} of an episode took each action, with epsilon 0 and all actions tied:",
    "探索率为 0、所有动作价值相同时，回合第 {n} 步选择各动作的频率：",
)
SEQUENCES_HEADING = Text(
    "How often a run took the actions {series}, and any others:",
    "各次运行中，动作序列依次为 {series} 以及其他情况的频率：",
)
WRONG_EXPLORATION = Mistake(
    "wrong_exploration",
    Text(
        "Your loop does not explore the way its current epsilon says. Every action, an episode's "
        "first included, is an epsilon-greedy choice with the epsilon that holds at that moment.",
        "你的循环没有按当前的探索率进行探索。包括回合第一个动作在内，每个动作都应按"
        "当时的探索率做 ε-贪心选择。",
    ),
)
BIASED_TIES = Mistake(
    "loop_breaks_ties_unevenly",
    Text(
        "When actions tie, your loop favours one of them, as `argmax` does. Early on all values "
        "tie, so each needs the same chance.",
        "动作价值并列时，你的循环偏向其中某一个，就像 `argmax` 那样。学习初期所有价值都相同，"
        "每个动作都应有同等机会。",
    ),
)


def make_two_step_sampler(
    student: Student, loop: Loop, n_episodes: int, settings: Case
) -> ActionSampler:
    """Create a sampler for `check_exploring` and `check_ties`.

    Each sample is one run of many episodes, which visit the states 0, 1 and 2 with no reward.

    Args:
        student: The check's argument.
        loop: The training loop.
        n_episodes: The number of episodes in a sample of the base size.
        settings: Overrides of the loop's default trial settings.

    Returns:
        A function that takes a multiplier of the sample size and returns each episode's actions.
    """

    def sample_actions(multiplier: int) -> list[list[int]]:
        script = [episode([0, 1, 2], [0, 0])] * n_episodes * multiplier
        run = record_trial(student, loop, loop.trial(script, **settings))
        return [record["actions"] for record in run["episodes"]]

    return sample_actions


def check_frequencies(student: Student, loop: Loop, trial: Trial) -> None:
    """Fail the check unless each action sequence of a short trial has the solution's frequency."""
    case = list_trial_cases(trial)[0]
    probabilities = _compute_sequence_probabilities(
        student.get_expected(loop.enumerate_paths, case)
    )

    def matches_variant(variant: Variant, _: Case, sequences: list[list[int]] | None) -> bool:
        result = student.key.get_result(loop.enumerate_paths, case, variant)
        if sequences is None:
            return True
        variant_probabilities = _compute_sequence_probabilities(result.get("value", []))
        counts = _count_sequences(sequences, variant_probabilities)
        return frequency_tests.is_plausible(counts, [*variant_probabilities.values(), 0.0])

    def sample_counts(multiplier: int) -> list[int]:
        sample_case = case | {"runs": trial["runs"] * multiplier}
        [sequences] = student.observe(
            loop.sample_action_sequences, [sample_case], loop.describe_case, matches_variant
        )
        return _count_sequences(sequences, probabilities)

    mismatch = frequency_tests.find_frequency_mismatch(
        sample_counts, [*probabilities.values(), 0.0], sample_counts(1)
    )
    if mismatch:
        series = ", ".join(str(list(sequence)) for sequence in probabilities)
        heading = SEQUENCES_HEADING.format(series=series)
        student.fail(loop.describe_case(case), heading, mismatch, cause=LEARNING_CAUSE)


def check_exploring(
    student: Student, sample_actions: ActionSampler, epsilon: float, best: list[int]
) -> None:
    """Fail the check unless a loop with three actions selects them ε-greedily.

    Args:
        student: The check's argument.
        sample_actions: Takes a multiplier of the sample size and returns each episode's actions.
        epsilon: The exploration rate that the loop was given.
        best: The greedy action of each step. A step is counted only in the episodes whose earlier
            actions were all greedy.
    """
    sample_actions = cache(sample_actions)
    for step_index, greedy_action in enumerate(best):
        probabilities = [epsilon / N_ACTIONS] * N_ACTIONS
        probabilities[greedy_action] = 1 - sum(probabilities[1:])
        mismatch = _find_step_mismatch(sample_actions, step_index, best[:step_index], probabilities)
        if mismatch:
            student.record_mistake(WRONG_EXPLORATION)
            heading = EXPLORATION_HEADING.format(
                n=step_index + 1, epsilon=epsilon, best=greedy_action
            )
            student.fail(heading, mismatch, cause=LEARNING_CAUSE)


def check_ties(student: Student, sample_actions: ActionSampler) -> None:
    """Fail the check unless a greedy loop selects uniformly among three tied actions.

    Args:
        student: The check's argument.
        sample_actions: Takes a multiplier of the sample size and returns each episode's actions.
            All actions must be tied in the first two steps.
    """
    sample_actions = cache(sample_actions)
    probabilities = [1 / N_ACTIONS] * N_ACTIONS
    for step_index in (0, 1):
        if mismatch := _find_step_mismatch(sample_actions, step_index, [], probabilities):
            student.record_mistake(BIASED_TIES)
            student.fail(TIES_HEADING.format(n=step_index + 1), mismatch, cause=LEARNING_CAUSE)


def _find_step_mismatch(
    sample_actions: ActionSampler, step_index: int, prefix: list[int], probabilities: list[float]
) -> Text | None:
    """Test the action frequencies of one step, in the episodes that begin with `prefix`."""

    def sample_counts(multiplier: int) -> list[int]:
        step_actions = [
            get_entry(actions, [step_index])
            for actions in sample_actions(multiplier)
            if actions[: len(prefix)] == prefix
        ]
        return [step_actions.count(action) for action in range(N_ACTIONS)]

    return frequency_tests.find_frequency_mismatch(sample_counts, probabilities, sample_counts(1))


def _compute_sequence_probabilities(paths: list[ExecutionPath]) -> SequenceProbabilities:
    probabilities: SequenceProbabilities = {}
    for path in sorted(paths, key=lambda path: path["actions"]):
        sequence = tuple(path["actions"])
        probabilities[sequence] = min(probabilities.get(sequence, 0.0) + path["probability"], 1.0)
    return probabilities


def _count_sequences(sequences: list[list[int]], possible: SequenceProbabilities) -> list[int]:
    """Return the count of each possible sequence, followed by the count of all others."""
    counter = Counter(map(tuple, sequences))
    counts = [counter[sequence] for sequence in possible]
    return [*counts, len(sequences) - sum(counts)]
