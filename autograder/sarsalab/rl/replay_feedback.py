"""Fails a check with a message that shows where a run first differs from the solution's."""

from dataclasses import replace
from typing import Any, NoReturn

from sarsalab.engine.check_context import Student
from sarsalab.i18n import Text, join_lines
from sarsalab.rl.episodes import Run, count_steps, list_actions, list_transitions
from sarsalab.rl.execution_paths import (
    build_forced_case,
    filter_paths_by_actions,
    is_enumerable,
    normalize_seed,
)
from sarsalab.rl.formatting import format_contrast, get_entry
from sarsalab.rl.function_checks import diagnose_result_form, diagnose_rounding
from sarsalab.rl.training_loop import ExecutionPath, Loop
from sarsalab.rl.trajectories import format_trajectory
from sarsalab.rl.update_feedback import explain_first_difference
from sarsalab.rl.update_trace import UpdateTrace
from sarsalab.rl.violations import get_violation_mistake
from sarsalab.workers.comparison import format_value, values_match
from sarsalab.workers.probe import Case

MAX_TRACED_STEPS = 200
# The `cause` shared by every failure that an incorrect update or action selection can produce, so
# that only the first of those failures is explained.
LEARNING_CAUSE = "learning"

ACTION_CONTRAST = Text(
    "Step {n} took action {actual}. The best action, when it was due to be chosen, was {expected}.",
    "第 {n} 步执行了动作 {actual}。在应当做出选择的那一刻，最优动作是 {expected}。",
)
STEP_VALUE_HEADING = Text(
    "The value of step {n}'s state and action, after training:",
    "训练结束后，第 {n} 步的状态—动作对的价值：",
)
OUTPUT_HEADING = Text("`{name}` after training:", "训练结束后的 `{name}`：")
DEFAULT_OUTPUT_HEADINGS = {
    "learnt": Text(
        "What the loop has learnt, where it first differs:", "循环学到的结果中，第一处不同："
    ),
    "reported": Text("What your function returned:", "你的函数的返回值："),
}


def report_violation(student: Student, loop: Loop, case: Case, run: Run) -> NoReturn:
    """Fail the check because `run` violated the environment protocol."""
    mistake = get_violation_mistake(run["violation"])
    mistake = replace(mistake, hint=loop.violation_hints.get(mistake.name, mistake.hint))
    student.record_mistake(mistake)
    trajectory = _format_run(run, count_steps(run["episodes"]) - 1)
    student.fail(loop.describe_case(case), trajectory, mistake.hint, cause=LEARNING_CAUSE)


def report_impossible_action(
    student: Student, loop: Loop, case: Case, run: Run, paths: list[ExecutionPath]
) -> NoReturn:
    """Fail the check at the first action of `run` that none of the solution's `paths` takes."""
    actions = list_actions(run["episodes"])
    step_index, closest_actions = max(
        (_measure_common_prefix(path["actions"], actions), path["actions"]) for path in paths
    )
    contrast = ACTION_CONTRAST.format(
        n=step_index + 1,
        expected=format_value(get_entry(closest_actions, [step_index])),
        actual=format_value(get_entry(actions, [step_index])),
    )
    trajectory = _format_run(run, step_index)
    student.fail(loop.describe_case(case), trajectory, contrast, cause=LEARNING_CAUSE)


def report_output_mismatch(
    student: Student, loop: Loop, case: Case, run: Run, path: ExecutionPath, output: str
) -> NoReturn:
    """Fail the check because `run` and the solution's `path` differ in the named output."""
    expected = path["outcome"][output]
    actual = run["outcome"].get(output)
    diagnose_rounding(student, expected, actual)
    if output == "reported":
        diagnose_result_form(student, expected, actual)
    is_independent = output in loop.independent_outputs
    explanation = None if is_independent else _explain_first_update(student, loop, case, run, path)
    student.fail(
        loop.describe_case(case),
        explanation or _format_output_contrast(loop, run, output, expected, actual),
        cause=output if is_independent else LEARNING_CAUSE,
    )


def get_expected_trace(
    student: Student, loop: Loop, case: Case, run: Run, path: ExecutionPath
) -> UpdateTrace | None:
    """Return the solution's update trace along `path`, or None if it is unavailable."""
    if run["extras"] or count_steps(case["script"]) > MAX_TRACED_STEPS:
        return None
    result = None
    if is_enumerable(loop, case):
        traced_case = normalize_seed(case) | {"is_traced": True}
        result = student.key.get_reference_result(loop.enumerate_paths, traced_case)
    elif forced_case := build_forced_case(case, run):
        result = student.key.compute_result(loop.enumerate_paths, forced_case | {"is_traced": True})
    traced_paths: list[ExecutionPath] = result.get("value", []) if result else []
    for traced_path in filter_paths_by_actions(traced_paths, run):
        if values_match(path["outcome"], traced_path["outcome"]):
            return traced_path["update_trace"]
    return None


def _explain_first_update(
    student: Student, loop: Loop, case: Case, run: Run, path: ExecutionPath
) -> Text | None:
    """Rerun both loops with snapshots, and explain the first update in which they differ."""
    expected = get_expected_trace(student, loop, case, run, path)
    if not expected or student.key.is_recording:
        return None
    [actual] = student.observe(loop.trace_updates, [case], loop.describe_case)
    explanation = explain_first_difference(
        run["episodes"],
        expected,
        actual,
        alpha=case["settings"].get("alpha", 0),
        update_delay=loop.update_delay(case["settings"]),
        language=student.language,
    )
    if explanation is None:
        return None
    student.figures += explanation.figures
    return explanation.message


def _format_output_contrast(loop: Loop, run: Run, output: str, expected: Any, actual: Any) -> Text:
    if output == "learnt" and isinstance(expected, list):
        if contrast := _format_step_value_contrast(loop, run, expected, actual):
            return contrast
        expected, actual = _find_first_differing_row(expected, actual)
    default_heading = DEFAULT_OUTPUT_HEADINGS.get(output, OUTPUT_HEADING.format(name=output))
    heading = loop.labels.get(output, default_heading)
    return join_lines(_format_run(run, 0), heading, format_contrast(expected, actual))


def _format_step_value_contrast(
    loop: Loop, run: Run, expected: list[Any], actual: Any
) -> Text | None:
    """Format the first visited state-action pair whose learned value is incorrect, if any."""
    if run["extras"]:  # `Training.record` orders the rows in its own way.
        return None
    episodes = run["episodes"]
    row_by_state = loop.rows(episodes)
    for step_index, step in enumerate(list_transitions(episodes)):
        index = [row_by_state.get(str(step.state), -1), step.action]
        expected_value = get_entry(expected, index)
        actual_value = get_entry(actual, index)
        if not values_match(expected_value, actual_value):
            return join_lines(
                format_trajectory(episodes, step_index),
                STEP_VALUE_HEADING.format(n=step_index + 1),
                format_contrast(expected_value, actual_value),
            )
    return None


def _find_first_differing_row(expected: list[Any], actual: Any) -> tuple[Any, Any]:
    """Return the first pair of rows that differ, or both whole values if there is none."""
    if isinstance(get_entry(expected, [0]), list):
        for row_index, expected_row in enumerate(expected):
            actual_row = get_entry(actual, [row_index])
            if not values_match(expected_row, actual_row):
                return expected_row, actual_row
    return expected, actual


def _format_run(run: Run, step_index: int) -> Text | str:
    # `Training.record` replaces the states by its own indices, which would mislead the student.
    return "" if run["extras"] else format_trajectory(run["episodes"], step_index)


def _measure_common_prefix(first: list[int], second: list[int]) -> int:
    for index, (first_action, second_action) in enumerate(zip(first, second, strict=False)):
        if first_action != second_action:
            return index
    return min(len(first), len(second))
