"""Formats the steps of a recorded run for feedback."""

from collections.abc import Sequence

from sarsalab.i18n import Text, join_lines
from sarsalab.rl.episodes import Episode, Transition, list_transitions
from sarsalab.workers.comparison import format_value

MAX_STEPS_SHOWN = 6

TRAJECTORY_HEADING = Text(
    "in the check's environment, with these steps:", "在检查所用的环境中，经过如下："
)
STEP_LINE = Text(
    "  step {n}: state {state}, action {action} -> reward {reward}, state {next_state}{end}",
    "  第 {n} 步：状态 {state}，动作 {action} -> 奖励 {reward}，状态 {next_state}{end}",
)
BANDIT_STEP_LINE = Text(
    "  step {n}: arm {action} -> reward {reward}", "  第 {n} 步：臂 {action} -> 奖励 {reward}"
)
END_SUFFIXES = {
    "terminated": Text(", terminated", "，终止"),
    "truncated": Text(", truncated", "，被截断"),
    "both": Text(", terminated and truncated at once", "，终止且同时被截断"),
}


def format_trajectory(episodes: Sequence[Episode], step_index: int) -> Text | str:
    """Format up to `MAX_STEPS_SHOWN` consecutive steps.

    Args:
        episodes: The recorded episodes.
        step_index: The index, counted across episodes, of a step that must be included.

    Returns:
        A heading and one line per step, or "" if there are no steps.
    """
    start = max(0, step_index - MAX_STEPS_SHOWN + 2)
    transitions = list_transitions(episodes)[start : start + MAX_STEPS_SHOWN]
    lines = [_format_step(number, step) for number, step in enumerate(transitions, start + 1)]
    return join_lines(TRAJECTORY_HEADING, *lines) if lines else ""


def _format_step(number: int, step: Transition) -> Text:
    template = BANDIT_STEP_LINE if step.state is None else STEP_LINE
    return template.format(
        n=number,
        state=format_value(step.state, 2),
        action=step.action,
        reward=format_value(step.reward),
        next_state=format_value(step.next_state, 2),
        end=END_SUFFIXES.get(step.end, ""),
    )
