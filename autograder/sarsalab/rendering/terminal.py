"""Renders a result as plain text, and formats points for every renderer."""

import io
import sys
from textwrap import indent

from sarsalab.engine.result import CheckResult, ExerciseResult, Result, Status
from sarsalab.i18n import Language, Text

STATUS_LABELS: dict[Status, Text] = {
    "passed": Text("passed", "通过"),
    "failed": Text("failed", "未通过"),
    "blocked": Text("blocked", "暂无法检查"),
    "not attempted": Text("not attempted", "未作答"),
    "given": Text("given", "已给出"),
}
HINT_LABEL = Text("Hint:", "提示：")
TOTAL_SCORE = Text("Score: {points}", "得分：{points}")


def format_points(points: float) -> str:
    """Format points with at most two decimals and no trailing zeros."""
    return f"{round(points, 2):g}"


def format_score(result: CheckResult | ExerciseResult | Result) -> str:
    """Format a score and its maximum, such as `12 / 15`."""
    return f"{format_points(result.score)} / {format_points(result.max_score)}"


def configure_utf8_output() -> None:
    """Write UTF-8 to pipes and files. Windows would use a code page that lacks ε and Chinese."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")


def format_report(result: Result) -> str:
    """Format the feedback on each exercise that has any, followed by the score table."""
    sections = []
    for name, exercise in result.exercises.items():
        if exercise.status in ("failed", "blocked") or exercise.notes:
            feedback = indent(_format_feedback(exercise, result.language), "  ")
            sections.append(f"{name} ({format_score(exercise)})\n{feedback}")
    return "\n\n".join([*sections, format_score_table(result)])


def format_score_table(result: Result) -> str:
    """Format the score and status of each exercise, and the total."""
    name_width = max(map(len, result.exercises))
    lines = [result.assignment]
    for name, exercise in result.exercises.items():
        score = f"{format_points(exercise.score):>5} / {format_points(exercise.max_score):<4}"
        status = STATUS_LABELS[exercise.status][result.language]
        lines.append(f"  {name:<{name_width}}  {score}  {status}")
    lines.append(TOTAL_SCORE.format(points=format_score(result))[result.language])
    return "\n".join(lines)


def _format_feedback(exercise: ExerciseResult, language: Language) -> str:
    paragraphs = [exercise.summary]
    if exercise.hint:
        paragraphs.append(f"{HINT_LABEL[language]} {exercise.hint}")
    for check in exercise.checks:
        if check.message or (check.status == "failed" and not exercise.summary):
            # Under a weight, the checks' points do not add up to the exercise's score.
            prefix = "" if exercise.weights else f"[{format_score(check)}] "
            paragraphs.append(prefix + f"{check.title}\n{indent(check.message, '    ')}".rstrip())
    return "\n".join(filter(None, [*paragraphs, *exercise.notes]))
