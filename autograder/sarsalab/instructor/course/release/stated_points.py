"""Keeps the point values in a notebook's prose correct, even in cells that were edited."""

import re

from sarsalab.i18n import LANGUAGES
from sarsalab.instructor.authoring.notebook_builder import QUESTION_FOOTER

NUMBER_PATTERN = r"\d+(?:\.\d+)?"
# Captures the text before a point value, the value, and its unit.
POINTS_PATTERN = re.compile(rf"([^\d\n]{{0,20}})({NUMBER_PATTERN})((?: points?\b| 分).?)")


def update_stated_points(edited_text: str, generated_text: str) -> str:
    """Copy point values into the edited text, wherever their surrounding words are unchanged."""
    for prefix, points, suffix in POINTS_PATTERN.findall(generated_text):
        pattern = f"(?<={re.escape(prefix)}){NUMBER_PATTERN}(?={re.escape(suffix)})"
        edited_text = re.sub(pattern, points, edited_text)
    return edited_text


def update_question_footer(text: str, old_points: float, new_points: float) -> str:
    """Replace the point value in the footer that precedes a written question's answer cell."""
    for language in LANGUAGES:
        old_footer = QUESTION_FOOTER.format(points=old_points)[language]
        new_footer = QUESTION_FOOTER.format(points=new_points)[language]
        text = text.replace(old_footer, new_footer)
    return text
