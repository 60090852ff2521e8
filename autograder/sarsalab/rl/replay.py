"""Checks a training loop by recording its run and replaying the solution in the same environment.

A run is correct if the solution could have produced it. That does not depend on how either of them
draws its random numbers.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NoReturn

from sarsalab.engine.answer_key import Mistake, Variant
from sarsalab.engine.check_context import CheckFailure, Student
from sarsalab.engine.trivial_code import PAIR_BUILDERS
from sarsalab.errors import GraderError
from sarsalab.i18n import Text
from sarsalab.rl import frequency_tests
from sarsalab.rl.episodes import Run
from sarsalab.rl.execution_paths import (
    build_forced_case,
    contains_run,
    filter_paths_by_actions,
    filter_paths_by_learned_values,
    is_enumerable,
    normalize_seed,
)
from sarsalab.rl.function_checks import REUSES_RESULT
from sarsalab.rl.legacy_gym import OLD_GYM_INTERFACE
from sarsalab.rl.loop_pairs import build_loop_pairs
from sarsalab.rl.replay_feedback import (
    LEARNING_CAUSE,
    get_expected_trace,
    report_impossible_action,
    report_output_mismatch,
    report_violation,
)
from sarsalab.rl.training_loop import ExecutionPath, Loop, Trial, list_trial_cases
from sarsalab.rl.violations import VIOLATION_HINTS
from sarsalab.workers.comparison import TOLERANCE, format_value, get_max_magnitude, values_match
from sarsalab.workers.probe import Case

# The self-check cannot replay, but its recording holds all paths of a long trial that has so few.
MAX_RECORDED_PATHS = 8

EXTRA_RESET = Mistake("extra_reset", VIOLATION_HINTS["extra_reset"], weight=0.9)
IGNORES_SEED = Mistake(
    "ignores_seed",
    Text(
        "Different seeds gave the very same run. Draw from the generator that the seed made.",
        "不同的种子给出了完全相同的过程。应使用由该种子创建的生成器。",
    ),
)
GREEDY_AT_TRUNCATION = Mistake(
    "greedy_at_cut",
    Text(
        "When an episode is cut short, your last update always bootstraps from the best action. "
        "SARSA uses the action that its policy would take, exploring included.",
        "回合被截断时，你的最后一次更新总是用最优动作自举。SARSA 用的是策略本会选择的动作，"
        "其中也包括探索。",
    ),
)


def check_trials(
    student: Student, loop: Loop, trials: Sequence[Trial], outputs: Sequence[str]
) -> list[Run]:
    """Fail the check unless the solution could have produced each of the student's runs.

    Args:
        student: The check's argument.
        loop: The training loop.
        trials: The scripted environments and settings in which to run it.
        outputs: The names of the outputs of `Loop.call` to compare. "actions" also requires that
            the solution could have taken the same actions.

    Returns:
        The student's runs, one per trial and seed.
    """
    PAIR_BUILDERS[loop.record_run] = partial(build_loop_pairs, loop)
    cases = [case for trial in trials for case in list_trial_cases(trial)]
    # Known mistakes are matched separately against the learned outputs (None) and against each
    # independent output, so that one mistake of each kind can be diagnosed.
    matchers = [
        partial(_matches_variant_outputs, student, loop, output)
        for output in (None, *loop.independent_outputs)
    ]
    runs: list[Run] = student.observe(
        loop.record_run,
        cases,
        loop.describe_case,
        *matchers,
        confirms=partial(_confirm_variant, student, loop),
        judge=partial(_verify_scripted_run, student, loop, outputs),
    )
    return runs


def replay_run(
    student: Student,
    loop: Loop,
    case: Case,
    run: Run,
    outputs: Sequence[str],
    extra_settings: Case | None = None,
) -> bool:
    """Force the solution to take a run's actions, and fail the check if the outputs differ.

    Args:
        student: The check's argument.
        loop: The training loop.
        case: The script and settings that produced `run`.
        run: The student's run.
        outputs: The names of the outputs to compare, as for `check_trials`.
        extra_settings: Settings that only the replay receives.

    Returns:
        Whether the replay took place. The self-check's answer key cannot run the solution.

    Raises:
        GraderError: If the solution raises an exception.
    """
    forced_case = build_forced_case(case, run, extra_settings)
    if not forced_case:
        report_violation(student, loop, case, run)
    result = student.key.compute_result(loop.enumerate_paths, forced_case)
    if result is None:
        return False
    if "value" not in result:
        raise GraderError(f"The solution raised {result['raised']} in a replay: {result['text']}")
    _verify_run(student, loop, case, run, result["value"], outputs)
    return True


def check_explores_at_truncation(student: Student, loop: Loop, trial: Trial) -> None:
    """Fail the check if the update at a truncation always bootstraps from the greedy action.

    Args:
        student: The check's argument.
        loop: An on-policy training loop.
        trial: A short trial that ends in a truncation. It needs so many runs that a correct loop
            almost surely explores in the last action selection of at least one.
    """
    runs = check_trials(student, loop, [trial], [])
    paths = student.get_expected(loop.enumerate_paths, list_trial_cases(trial)[0])
    greedy_paths = [path for path in paths if not path["is_last_action_exploratory"]]
    if all(
        filter_paths_by_learned_values(filter_paths_by_actions(greedy_paths, run), run)
        for run in runs
    ):
        student.record_mistake(GREEDY_AT_TRUNCATION)
        student.fail(loop.describe_case(trial), GREEDY_AT_TRUNCATION.hint, cause=LEARNING_CAUSE)


def check_seeds(student: Student, loop: Loop, trial: Trial) -> None:
    """Fail the check unless equal seeds give equal actions and different seeds different ones.

    The check also fails if a later call overwrites the outputs of an earlier one.

    Args:
        student: The check's argument.
        loop: The training loop.
        trial: A trial with so many random actions that two seeds almost surely differ.
    """
    case = list_trial_cases(trial)[0]
    [observation] = student.observe(loop.compare_seeds, [case], loop.describe_case)
    first_actions, other_seed_actions, same_seed_actions = observation["actions"]
    outcome_before, outcome_after = observation["first_outcome"]

    def report_mistake(mistake: Mistake, message: Text) -> NoReturn:
        student.record_mistake(mistake)
        student.fail(loop.describe_case(case), message)

    if first_actions != same_seed_actions:
        contrast = frequency_tests.SAME_SEED_TWICE.format(
            first=format_value(first_actions), second=format_value(same_seed_actions)
        )
        report_mistake(frequency_tests.OTHER_RANDOMNESS, contrast)
    if first_actions == other_seed_actions:
        report_mistake(IGNORES_SEED, IGNORES_SEED.hint)
    if outcome_before != outcome_after:
        report_mistake(REUSES_RESULT, REUSES_RESULT.hint)


def record_trial(student: Student, loop: Loop, trial: Trial) -> Run:
    """Run the student's loop once, and fail the check only on an exception or a violation.

    Args:
        student: The check's argument.
        loop: The training loop.
        trial: The scripted environment and settings. The run uses seed 0.

    Returns:
        The run, which has not been compared with the solution.
    """
    case = list_trial_cases(trial)[0]
    run: Run = student.observe(loop.record_run, [case], loop.describe_case)[0]
    if run["violation"]:
        report_violation(student, loop, case, run)
    return run


@contextmanager
def diagnose_legacy_gym(student: Student, loop: Loop, trial: Trial) -> Iterator[None]:
    """Attribute an exception of the student's loop to the legacy Gym API, if that explains it.

    Args:
        student: The check's argument.
        loop: The training loop.
        trial: The trial in which to retry the loop with the legacy API.

    Raises:
        CheckFailure: The failure of the enclosed block, unchanged.
    """
    try:
        yield
    except CheckFailure:
        cases = list_trial_cases(trial)[:1]
        if student.errors and student.observe(loop.needs_legacy_gym, cases, loop.describe_case)[0]:
            # This replaces the hint for the exception, which is less specific.
            student.record.mistake = OLD_GYM_INTERFACE
        raise


def _verify_scripted_run(
    student: Student, loop: Loop, outputs: Sequence[str], case: Case, run: Run
) -> None:
    if run["extra_reset_count"] and not run["violation"]:
        student.record_minor_mistake(EXTRA_RESET, loop.describe_case(case), EXTRA_RESET.hint)
    if is_enumerable(loop, case):
        paths = student.get_expected(loop.enumerate_paths, normalize_seed(case))
        _verify_run(student, loop, case, run, paths, outputs)
    elif not replay_run(student, loop, case, run, outputs):
        bounded_case = normalize_seed(case) | {"max_paths": MAX_RECORDED_PATHS}
        paths = student.key.get_reference_result(loop.enumerate_paths, bounded_case).get("value")
        if paths:
            _verify_run(student, loop, case, run, paths, outputs)


def _verify_run(
    student: Student,
    loop: Loop,
    case: Case,
    run: Run,
    paths: list[ExecutionPath],
    outputs: Sequence[str],
) -> None:
    """Fail the check unless `run` matches one of the solution's `paths` in the named outputs."""
    if run["violation"]:
        report_violation(student, loop, case, run)
    candidates = filter_paths_by_actions(paths, run)
    if not candidates and "actions" in outputs:
        report_impossible_action(student, loop, case, run, paths)
    # The candidates differ only in actions that were selected but not taken, as at a truncation.
    # The first candidate is the fallback, so it need not be compared.
    closest_path = (filter_paths_by_learned_values(candidates[1:], run) or candidates or paths)[0]
    for output in outputs:
        if output == "actions":
            continue
        if output not in closest_path["outcome"]:
            raise GraderError(
                f"`outputs` includes {output!r}, but the `call` of {loop.name} does not return it. "
                "Add it to the dict that `call` returns, or remove it from `outputs`."
            )
        if not values_match(closest_path["outcome"][output], run["outcome"].get(output)):
            report_output_mismatch(student, loop, case, run, closest_path, output)
    if student.key.is_recording:
        # Only an incorrect loop needs the trace, but the recording is made from the solution.
        get_expected_trace(student, loop, case, run, closest_path)


def _matches_variant_outputs(
    student: Student,
    loop: Loop,
    independent_output: str | None,
    variant: Variant,
    case: Case,
    run: Run | None,
) -> bool:
    """Return whether `variant` could produce one independent output or, for None, all others."""
    if run is None or not is_enumerable(loop, case):
        return True

    def is_compared(output: str) -> bool:
        if independent_output is None:
            return output not in loop.independent_outputs
        return output == independent_output

    result = student.key.get_result(loop.enumerate_paths, normalize_seed(case), variant)
    return contains_run(result.get("value", []), run, is_compared)


def _confirm_variant(
    student: Student, loop: Loop, variant: Variant, case: Case, run: Run | None
) -> bool:
    """Return whether `variant` also explains an exception (`run` is None) or a long run."""
    if not is_enumerable(loop, case):
        return run is not None and _matches_long_run(student, loop, case, run, variant)
    if run:
        return True
    return "raised" in student.key.get_result(loop.enumerate_paths, normalize_seed(case), variant)


def _matches_long_run(student: Student, loop: Loop, case: Case, run: Run, variant: Variant) -> bool:
    def can_reproduce(target_run: Run) -> bool:
        forced_case = build_forced_case(case, target_run)
        if not forced_case:
            return False
        result = student.key.compute_result(loop.enumerate_paths, forced_case, variant)
        paths: list[ExecutionPath] = result.get("value", []) if result else []
        # Some mistakes make the values diverge, and the rounding errors grow with them.
        magnitude = max((get_max_magnitude(path["outcome"]) for path in paths), default=0)
        return contains_run(paths, target_run, tolerance=TOLERANCE * max(magnitude / 100, 1))

    if can_reproduce(run):
        return True
    # A replay cannot refute a variant if it cannot even reproduce that variant's own run.
    own_result = student.key.compute_result(loop.record_run, case, variant)
    return not (own_result and "value" in own_result and can_reproduce(own_result["value"]))
