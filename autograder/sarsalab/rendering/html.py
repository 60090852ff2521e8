"""Renders a result as an HTML fragment, for notebooks and feedback pages.

Styles are inline and inherit the page's text color, so a fragment suits any theme. Each status has
a symbol and a label, so it is readable without color and without styles.
"""

import re
from html import escape

from sarsalab.engine.result import CheckResult, ExerciseResult, Result, Status
from sarsalab.i18n import Language, Text
from sarsalab.rendering.svg import render_figure
from sarsalab.rendering.terminal import HINT_LABEL, STATUS_LABELS, format_points, format_score

STATUS_SYMBOLS: dict[Status, str] = {
    "passed": "✓",
    "failed": "✗",
    "blocked": "–",
    "not attempted": "?",
    "given": "✓",
}
STATUS_COLORS: dict[Status, str] = {
    "passed": "#1f883d",
    "failed": "#cf222e",
    "blocked": "#9a6700",
    "not attempted": "#6e7781",
    "given": "#6e7781",
}
PASSED_COUNT = Text("{passed} of {total} exercises passed", "共 {total} 题，已通过 {passed} 题")
ALL_PASSED = Text("Every exercise passed. Well done!", "全部通过，做得好！")

CODE_BACKGROUND = "rgba(128,128,128,.12)"
MONOSPACE_FONT = "font-family:ui-monospace,Menlo,Consolas,monospace"


def render_exercise_html(name: str, exercise: ExerciseResult, language: Language) -> str:
    """Render one exercise's result as an expanded card."""
    return _wrap_fragment(_render_card(name, exercise, language, is_expanded=True), language)


def render_result_html(result: Result) -> str:
    """Render the total and a card per exercise. A pass without notes is collapsed."""
    parts = [_render_total(result)]
    for name, exercise in result.exercises.items():
        is_expanded = not exercise.is_passed or bool(exercise.notes)
        parts.append(_render_card(name, exercise, result.language, is_expanded=is_expanded))
    return _wrap_fragment("".join(parts), result.language)


def render_inline_code(text: str) -> str:
    """Escape `text`, and render each span in backticks as a `code` element."""
    style = (
        f"{MONOSPACE_FONT};font-size:.9em;background:{CODE_BACKGROUND};color:inherit;padding:0 3px"
    )
    return re.sub(r"`([^`\n]+)`", rf'<code style="{style}">\1</code>', escape(text))


def _wrap_fragment(content: str, language: Language) -> str:
    # The classes stop MathJax from typesetting the text between two dollar signs.
    return (
        f'<div lang="{language}" class="sarsalab tex2jax_ignore mathjax_ignore" '
        f'style="max-width:900px;line-height:1.5;overflow-wrap:anywhere">{content}</div>'
    )


def _render_total(result: Result) -> str:
    """Render the total score, and a progress bar with one segment per exercise."""
    exercises = [exercise for exercise in result.exercises.values() if exercise.status != "given"]
    passed_count = sum(exercise.status == "passed" for exercise in exercises)
    template = ALL_PASSED if passed_count == len(exercises) else PASSED_COUNT
    summary = template.format(passed=passed_count, total=len(exercises))[result.language]
    segments = "".join(
        f'<div style="flex:{exercise.max_score:g};background:rgba(128,128,128,.25)">'
        f'<div style="height:10px;width:{exercise.score / exercise.max_score:.0%};'
        f'background:{STATUS_COLORS["passed"]}"></div></div>'
        for exercise in exercises
        if exercise.max_score
    )
    return (
        f'<div><b style="font-size:2.4em">{format_points(result.score)}</b> '
        '<span style="font-size:1.2em;margin-right:12px">'
        f"/ {format_points(result.max_score)}</span> "
        f'<span style="display:inline-block">{summary}</span></div>'
        '<div aria-hidden="true" style="display:flex;gap:3px;margin:2px 0 16px;'
        f'border-radius:5px;overflow:hidden">{segments}</div>'
    )


def _render_card(
    name: str, exercise: ExerciseResult, language: Language, *, is_expanded: bool
) -> str:
    open_attribute = " open" if is_expanded else ""
    symbol = _render_status_symbol(exercise.status, language)
    return (
        f'<details{open_attribute} style="margin:8px 0;padding:8px 10px;'
        "border:1px solid rgba(128,128,128,.35);border-radius:6px;"
        f'border-left:4px solid {STATUS_COLORS[exercise.status]}">'
        '<summary style="display:list-item;cursor:pointer">'
        '<span style="display:inline-flex;flex-wrap:wrap;column-gap:8px;width:calc(100% - 1.4em);'
        'justify-content:space-between">'
        f'<b style="{MONOSPACE_FONT}">{escape(name)}</b> '
        f'<span style="white-space:nowrap">{symbol} {STATUS_LABELS[exercise.status][language]} · '
        f"<b>{format_score(exercise)}</b></span></span></summary>\n"
        f"{_render_card_body(exercise, language)}</details>\n"
    )


def _render_card_body(exercise: ExerciseResult, language: Language) -> str:
    parts = [_render_message(exercise.summary)]
    if exercise.hint:
        parts.append(
            '<div style="margin:8px 0;padding:8px 10px;border-radius:6px;white-space:pre-wrap;'
            f'background:rgba(212,167,44,.18)"><b>{HINT_LABEL[language]}</b> '
            f"{render_inline_code(exercise.hint)}</div>"
        )
    checks = [] if exercise.summary else exercise.checks  # A summary means that no check ran.
    # Under a weight, the checks' points do not add up to the exercise's score.
    parts += [_render_check(check, language, show_points=not exercise.weights) for check in checks]
    parts += [_render_note(note) for note in exercise.notes]
    parts.append(_render_figures([check for check in checks if check.status == "passed"], language))
    return "".join(parts)


def _render_check(check: CheckResult, language: Language, *, show_points: bool) -> str:
    title = render_inline_code(check.title)
    message = ""
    if check.status == "passed":
        message = _render_message(check.message)
    elif check.status == "failed":
        title = f"<b>{title}</b>"
        message = _render_message(check.message)
    else:
        reason = f"<br><small>{render_inline_code(check.message)}</small>" if check.message else ""
        label = STATUS_LABELS[check.status][language]
        title = f'<span style="opacity:.75">{title} ({label}){reason}</span>'
    points = format_score(check) if show_points else ""
    # The figures of passed checks are shown together, at the end of the card.
    figures = "" if check.status == "passed" else _render_figures([check], language)
    return (
        '<div style="display:flex;gap:8px;align-items:baseline;margin-top:6px">'
        f'{_render_status_symbol(check.status, language)} <span style="flex:1">{title}</span> '
        f'<span style="opacity:.75;white-space:nowrap">{points}</span></div>{message}{figures}'
    )


def _render_figures(checks: list[CheckResult], language: Language) -> str:
    figures = "".join(
        render_figure(figure, language) for check in checks for figure in check.pictures
    )
    if not figures:
        return ""
    return f'<div style="display:flex;flex-wrap:wrap;gap:16px;margin:12px 0">{figures}</div>'


def _render_note(note: str) -> str:
    if "\n" in note:
        return _render_message(note)
    return f'<p style="margin:8px 0 0">{render_inline_code(note)}</p>'


def _render_message(message: str) -> str:
    """Render a multiline message as a preformatted block."""
    if not message:
        return ""
    lines = "".join(map(_render_message_line, message.splitlines(keepends=True)))
    return (
        f'<pre style="{MONOSPACE_FONT};font-size:13px;line-height:1.45;margin:6px 0;'
        f"padding:8px 10px;border:0;border-radius:6px;background:{CODE_BACKGROUND};color:inherit;"
        f'white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere">{lines}</pre>'
    )


def _render_message_line(line: str) -> str:
    # An indented line quotes code or data, in which a backtick may be the student's mistake.
    content = escape(line) if line.startswith(" ") else render_inline_code(line)
    # The hanging indent distinguishes a wrapped line from a new one on a narrow screen.
    return f'<span style="display:block;padding-left:4ch;text-indent:-4ch">{content}</span>'


def _render_status_symbol(status: Status, language: Language) -> str:
    return (
        f'<span role="img" aria-label="{STATUS_LABELS[status][language]}" '
        'style="display:inline-block;flex:none;width:18px;line-height:18px;border-radius:9px;'
        "text-align:center;font-size:12px;font-weight:700;color:#fff;"
        f'background:{STATUS_COLORS[status]}">{STATUS_SYMBOLS[status]}</span>'
    )
