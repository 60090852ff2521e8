"""Builds the pairs of cases that show whether a training loop learns anything."""

from functools import partial

from sarsalab.engine.answer_key import AnswerKey
from sarsalab.engine.trivial_code import CasePair
from sarsalab.rl.episodes import Run, count_steps, list_actions
from sarsalab.rl.training_loop import Loop
from sarsalab.workers.probe import Case

MAX_SCRIPT_STEPS = 50
MAX_CASES = 100  # Each gives two pairs.


def build_loop_pairs(loop: Loop, key: AnswerKey, cases: list[Case]) -> list[CasePair]:
    """Pair each run with one that has other rewards, and with one that repeats its episodes.

    A loop's `independent_outputs`, such as its sums of rewards, are not compared.

    Args:
        loop: The training loop.
        key: The answer key.
        cases: The cases of `Loop.record_run` that the checks ran, in order.

    Returns:
        The pairs, or none if the solution itself learns nothing in the first case.
    """
    first_run, changed_run = [
        key.get_reference_result(loop.record_run, case).get("value")
        for case in (cases[0], _change_rewards(cases[0]))
    ]
    if not (first_run and changed_run and _learned_outputs_differ(loop, first_run, changed_run)):
        return []
    short_cases = [case for case in cases if count_steps(case["script"]) <= MAX_SCRIPT_STEPS]
    # With the lowest seeds first, the limit omits no trial.
    selected_cases = sorted(short_cases, key=lambda case: case["settings"]["seed"])[:MAX_CASES]
    reward_pairs = [
        CasePair(loop.record_run, case, _change_rewards(case), partial(_runs_differ, loop))
        for case in selected_cases
    ]
    # These detect learning that ignores the rewards. They come last, because their two sides
    # consume different amounts of random numbers.
    repetition_pairs = [
        CasePair(
            loop.record_run,
            case,
            case | {"script": case["script"] * 2},
            partial(_learned_outputs_differ, loop),
        )
        for case in selected_cases
    ]
    return [*reward_pairs, *repetition_pairs]


def _change_rewards(case: Case) -> Case:
    """Change the sign and magnitude of the rewards, which also changes the greedy actions."""
    script = [
        scripted | {"rewards": [1 - 10 * reward for reward in scripted["rewards"]]}
        for scripted in case["script"]
    ]
    return case | {"script": script}


def _runs_differ(loop: Loop, first: Run, second: Run) -> bool:
    # A loop that updates a copy of its table shows its learning only in its actions.
    actions_differ = list_actions(first["episodes"]) != list_actions(second["episodes"])
    return actions_differ or _learned_outputs_differ(loop, first, second)


def _learned_outputs_differ(loop: Loop, first: Run, second: Run) -> bool:
    # A run with a violation has no outputs.
    names = (first["outcome"].keys() & second["outcome"].keys()) - set(loop.independent_outputs)
    return any(repr(first["outcome"][name]) != repr(second["outcome"][name]) for name in names)
