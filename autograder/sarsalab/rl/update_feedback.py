"""Explains the first update in which a student's update trace differs from the solution's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sarsalab.engine.result import Grid, ResultFigure
from sarsalab.i18n import Language, Text, join_lines
from sarsalab.rl.episodes import Episode, Transition, list_transitions
from sarsalab.rl.formatting import get_entry
from sarsalab.rl.trajectories import format_trajectory
from sarsalab.rl.update_trace import PolicyValues, UpdateTrace
from sarsalab.workers.comparison import format_value, is_number, values_match

MAX_ELIGIBILITY_TRACES = 40  # More cannot be plotted legibly.
ELIGIBILITY_TOLERANCE = 1e-6


class QuantityLabels(NamedTuple):
    """The labels of a quantity in `PolicyValues`, and of the error that drives its update."""

    quantity: Text
    error: Text


VALUE_UPDATE_HEADING = Text(
    "After step {after}, the value of step {n} (state {state}, action {action}) moves from {old}:",
    "第 {after} 步之后，第 {n} 步（状态 {state}，动作 {action}）的价值从 {old} 开始更新：",
)
POLICY_UPDATE_HEADING = Text(
    "After step {after}, the update for step {n} (state {state}, action {action}):",
    "第 {after} 步之后，对第 {n} 步（状态 {state}，动作 {action}）的更新：",
)
OBSERVED_ROW = Text(
    "  {what}: expected {expected}, yours {actual}", "  {what}：应为 {expected}，你的是 {actual}"
)
INFERRED_ROW = Text(
    "  {what}: expected {expected}, yours implies {actual}",
    "  {what}：应为 {expected}，由你的结果反推为 {actual}",
)
NEW_VALUE_LABEL = Text("new value", "新的价值")
TARGET_LABEL = Text("target", "目标")
TD_ERROR_LABEL = Text("TD error", "TD 误差")
TRACES_LABEL = Text("traces", "资格迹")
POLICY_LABELS = {
    "value": QuantityLabels(
        Text("the state's value, from {old}", "状态的价值（原为 {old}）"),
        Text("the error δ", "误差 δ"),
    ),
    "preference": QuantityLabels(
        Text("the action's preference, from {old}", "该动作的偏好（原为 {old}）"),
        Text(
            "what multiplies the log-gradient, besides the step size",
            "除步长之外，对数梯度所乘的数",
        ),
    ),
}
EXPECTED_TRACES_TITLE = Text("Expected traces", "应有的资格迹")
ACTUAL_TRACES_TITLE = Text("Yours imply", "由你的结果反推")
FEATURE_AXIS = Text("feature", "特征")
ACTION_AXIS = Text("action", "动作")


@dataclass(frozen=True)
class UpdateExplanation:
    """Feedback on one incorrect update."""

    message: Text
    figures: list[ResultFigure] = field(default_factory=list)


@dataclass(frozen=True)
class _Divergence:
    """The first snapshot in which two update traces differ. All indices are those of steps."""

    episodes: Sequence[Episode]
    expected: UpdateTrace
    actual: UpdateTrace
    step_count: int  # The number of steps before the snapshot, which is also its index.
    differing_indices: list[int]
    first_persistent_index: int  # The first differing value that still differs at the end.
    due_index: int | None  # The only step that the solution updates at this point.

    def get_values(self, step_index: int) -> tuple[Any, Any, Any]:
        """Return a step's value before the update, and its expected and actual values after it."""
        expected_values = self.expected["values"]
        return (
            expected_values[self.step_count - 1][step_index],
            expected_values[self.step_count][step_index],
            get_entry(self.actual.get("values"), [self.step_count, step_index]),
        )

    def format_heading(self, template: Text, step_index: int, **fields: str) -> Text:
        """Format the steps up to the update, followed by a heading that names the updated step."""
        step = list_transitions(self.episodes)[step_index]
        heading = template.format(
            after=self.step_count,
            n=step_index + 1,
            state=format_value(step.state, 2),
            action=step.action,
            **fields,
        )
        return join_lines(format_trajectory(self.episodes, self.step_count - 1), heading)


def explain_first_difference(
    episodes: Sequence[Episode],
    expected: UpdateTrace,
    actual: UpdateTrace,
    *,
    alpha: float,
    update_delay: int,
    language: Language,
) -> UpdateExplanation | None:
    """Explain the first incorrect update, with the target and TD error that it implies.

    Args:
        episodes: The episodes that both loops ran.
        expected: The solution's trace.
        actual: The student's trace, whose structure is not trusted.
        alpha: The step size, or 0 if the target cannot be inferred from it.
        update_delay: The number of steps by which the solution delays the update of a step.
        language: The language of the figures.

    Returns:
        The explanation, or None if the traces do not identify an incorrect update.
    """
    divergence = _find_divergence(episodes, expected, actual, update_delay)
    if divergence is None:
        return None
    if isinstance(expected["values"][0][0], dict):
        return _explain_policy_update(divergence)
    return _explain_value_update(divergence, alpha, language)


def _find_divergence(
    episodes: Sequence[Episode], expected: UpdateTrace, actual: UpdateTrace, update_delay: int
) -> _Divergence | None:
    expected_values = expected.get("values", [])
    actual_values = actual.get("values")

    def is_different(*index: int) -> bool:
        return not values_match(get_entry(expected_values, index), get_entry(actual_values, index))

    step_count = next(filter(is_different, range(len(expected_values))), 0)
    differing_indices = [index for index in range(step_count) if is_different(step_count, index)]
    # A difference that disappears later is only in the timing, which the student may choose.
    last_snapshot = len(expected_values) - 1
    persistent_indices = [
        index for index in differing_indices if is_different(last_snapshot, index)
    ]
    if not persistent_indices:
        return None
    due_index = _find_due_step(list_transitions(episodes), step_count, update_delay)
    return _Divergence(
        episodes, expected, actual, step_count, differing_indices, persistent_indices[0], due_index
    )


def _find_due_step(steps: list[Transition], step_count: int, update_delay: int) -> int | None:
    """Return the index of the step updated after `step_count` steps, if there is exactly one."""
    latest_index = step_count - 1
    episode_start = max((index + 1 for index in range(latest_index) if steps[index].end), default=0)
    delayed_index = latest_index - update_delay
    if steps[latest_index].end:  # All pending steps are updated at the end of an episode.
        return latest_index if max(delayed_index, episode_start) == latest_index else None
    return delayed_index if delayed_index >= episode_start else None


def _explain_value_update(
    divergence: _Divergence, alpha: float, language: Language
) -> UpdateExplanation | None:
    step_count = divergence.step_count
    due_index = divergence.due_index
    actual_snapshot = get_entry(divergence.actual.get("values"), [step_count])
    if not all(is_number(get_entry(actual_snapshot, [index])) for index in range(step_count)):
        return None
    # With eligibility traces, the due step's TD error explains the changes of all other values.
    has_traces = bool(divergence.expected["weights"])
    if due_index is not None and (due_index in divergence.differing_indices or has_traces):
        step_index = due_index
    else:
        step_index = divergence.first_persistent_index

    old_value, expected_value, actual_value = divergence.get_values(step_index)
    lines = [
        divergence.format_heading(VALUE_UPDATE_HEADING, step_index, old=format_value(old_value))
    ]
    if step_index == due_index and alpha:
        expected_error = (expected_value - old_value) / alpha
        actual_error = (actual_value - old_value) / alpha
        targets = (old_value + expected_error, old_value + actual_error)
        lines.append(_format_row(INFERRED_ROW, TARGET_LABEL, *targets))
        lines.append(_format_row(INFERRED_ROW, TD_ERROR_LABEL, expected_error, actual_error))
    lines.append(_format_row(OBSERVED_ROW, NEW_VALUE_LABEL, expected_value, actual_value))

    if step_index == due_index and (traces := _explain_traces(divergence, step_index, language)):
        return UpdateExplanation(join_lines(*lines, traces.message), traces.figures)
    return UpdateExplanation(join_lines(*lines))


def _explain_traces(
    divergence: _Divergence, step_index: int, language: Language
) -> UpdateExplanation | None:
    """Contrast the eligibility traces that the two updates imply, if they differ."""
    action = list_transitions(divergence.episodes)[step_index].action
    expected = _infer_traces(divergence.expected.get("weights"), divergence.step_count, action)
    actual = _infer_traces(divergence.actual.get("weights"), divergence.step_count, action)
    if not expected or not actual or values_match(expected, actual, ELIGIBILITY_TOLERANCE):
        return None
    figures: list[ResultFigure] = [
        _plot_traces(EXPECTED_TRACES_TITLE, expected, language),
        _plot_traces(ACTUAL_TRACES_TITLE, actual, language),
    ]
    return UpdateExplanation(_format_row(INFERRED_ROW, TRACES_LABEL, expected, actual), figures)


def _explain_policy_update(divergence: _Divergence) -> UpdateExplanation | None:
    due_index = divergence.due_index
    if due_index is not None and due_index in divergence.differing_indices:
        step_index = due_index
    else:
        step_index = divergence.first_persistent_index
    can_infer_error = due_index in (None, step_index)
    rows = _format_policy_rows(*divergence.get_values(step_index), can_infer_error)
    if not rows:
        return None
    heading = divergence.format_heading(POLICY_UPDATE_HEADING, step_index)
    return UpdateExplanation(join_lines(heading, *rows))


def _format_policy_rows(
    old: PolicyValues, expected: PolicyValues, actual: object, can_infer_error: bool
) -> list[Text]:
    """Return the rows for one policy update, or no rows if they would show no difference."""
    actual_quantities = actual if isinstance(actual, dict) else {}
    names = [name for name in POLICY_LABELS if name in old]
    expected_values = [expected[name][0] for name in names]
    actual_values = [get_entry(actual_quantities.get(name), [0]) for name in names]
    if values_match(expected_values, actual_values) or not all(map(is_number, actual_values)):
        return []
    rows = []
    for name, *new_values in zip(names, expected_values, actual_values, strict=True):
        old_value, rate = old[name]
        labels = POLICY_LABELS[name]
        if rate and can_infer_error:
            errors = [(new_value - old_value) / rate for new_value in new_values]
            rows.append(_format_row(INFERRED_ROW, labels.error, *errors))
        label = labels.quantity.format(old=format_value(round(old_value, 10)))
        rows.append(_format_row(OBSERVED_ROW, label, *new_values))
    return rows


def _infer_traces(weights: Any, step_count: int, action: int) -> list[list[float]]:
    """Return each weight's change relative to the largest change among `action`'s, or []."""
    try:
        after = np.array(weights[step_count], dtype=float)
        changes = after - np.array(weights[step_count - 1], dtype=float)
        largest_change = max(changes[action], key=abs)
    except (IndexError, KeyError, TypeError, ValueError):
        return []
    is_plottable = changes.ndim == 2 and changes.size <= MAX_ELIGIBILITY_TRACES
    if not (is_plottable and np.isfinite(changes).all() and largest_change):
        return []
    # Adding 0.0 turns -0.0 into 0.0.
    traces: list[list[float]] = ((changes / largest_change).round(6) + 0.0).tolist()
    return traces


def _format_row(template: Text, label: Text, expected: object, actual: object) -> Text:
    def format_rounded(value: object) -> str:
        return format_value(round(value, 10) if is_number(value) else value, MAX_ELIGIBILITY_TRACES)

    return template.format(
        what=label, expected=format_rounded(expected), actual=format_rounded(actual)
    )


def _plot_traces(title: Text, traces: list[list[float]], language: Language) -> Grid:
    cells = [[f"{trace:.1f}".lstrip("0") if trace else "" for trace in row] for row in traces]
    shades = np.clip(traces, 0, 1).tolist()
    return Grid(title[language], cells, shades, FEATURE_AXIS[language], ACTION_AXIS[language])
