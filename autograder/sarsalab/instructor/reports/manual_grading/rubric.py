"""Parses the written questions of a source notebook, with their model answers and rubrics."""

import re
from dataclasses import dataclass

from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_nbgrader_metadata,
)
from sarsalab.instructor.course.rubric_syntax import NUMBER_PATTERN, RUBRIC_ITEM, RUBRIC_TITLE
from sarsalab.instructor.reports.manual_grading.figures import IMAGE_DATA_URL
from sarsalab.instructor.reports.manual_grading.markdown import render_markdown, render_preformatted
from sarsalab.instructor.reports.manual_grading.student_work import get_question_name

_MODEL_ANSWER_LABEL = re.compile(r"\A\*\*(?:Model answer|参考答案)[.。]\*\*")
_NBGRADER_DELIMITER = re.compile(
    r"^.*\b(?:BEGIN|END) (?:SOLUTION|MARK SCHEME)\b.*\n?", re.MULTILINE
)
_THROUGH_LAST_HEADING = re.compile(r".*^#+ [^\n]*", re.MULTILINE | re.DOTALL)
_EDITING_INSTRUCTION = re.compile(
    r"^.*(?:Double-click the cell below|请双击下面的).*", re.MULTILINE
)


@dataclass(frozen=True)
class RubricItem:
    """A criterion that the grader can select."""

    points: float  # negative for a deduction
    html: str


@dataclass(frozen=True)
class Question:
    """A written question. The page's scripts read these fields by name."""

    name: str
    points: float
    prompt_html: str
    model_answer_html: str
    rubric: list[RubricItem]
    rubric_warning: str  # empty unless the rubric's total differs from `points`


def extract_questions(source_cells: list[NotebookCell]) -> list[Question]:
    """Return the manually graded questions. Each one's prompt is in the preceding cell."""
    return [
        _parse_question(cell, source_cells[index - 1] if index else None)
        for index, cell in enumerate(source_cells)
        if get_question_name(cell)
    ]


def _parse_question(answer_cell: NotebookCell, preceding_cell: NotebookCell | None) -> Question:
    points = float(get_nbgrader_metadata(answer_cell).get("points", 0))
    text = IMAGE_DATA_URL.sub("", _NBGRADER_DELIMITER.sub("", get_cell_source(answer_cell)))
    rubric, rubric_warning = _parse_rubric(text, points)
    if rubric:
        text = RUBRIC_TITLE.sub("", RUBRIC_ITEM.sub("", text))
    model_answer = _MODEL_ANSWER_LABEL.sub("", text).strip()
    render = render_preformatted if answer_cell["cell_type"] == "code" else render_markdown
    return Question(
        name=get_question_name(answer_cell),
        points=points,
        prompt_html=render_markdown(_extract_prompt(preceding_cell)),
        model_answer_html=render(model_answer),
        rubric=rubric,
        rubric_warning=rubric_warning,
    )


def _extract_prompt(cell: NotebookCell | None) -> str:
    """Return the last section of a Markdown cell, without the instruction on how to answer."""
    if not cell or cell["cell_type"] != "markdown":
        return ""
    last_section = _THROUGH_LAST_HEADING.sub("", get_cell_source(cell), count=1)
    return IMAGE_DATA_URL.sub("", _EDITING_INSTRUCTION.sub("", last_section))


def _parse_rubric(text: str, question_points: float) -> tuple[list[RubricItem], str]:
    """Return the rubric's items, and a warning if they do not add up to `question_points`."""
    items = [
        RubricItem(_parse_number(match["points"]), render_markdown(match["criterion"].strip()))
        for match in RUBRIC_ITEM.finditer(text)
    ]
    total = round(sum(item.points for item in items if item.points > 0), 6)
    if total in (0, question_points):
        return items, ""

    mismatch = f"The rubric adds up to {total:g}, but the question is worth {question_points:g}"
    title = "".join(RUBRIC_TITLE.findall(text))
    numbers_in_title = [_parse_number(number) for number in re.findall(NUMBER_PATTERN, title)]
    if total not in numbers_in_title:
        # The items may be alternative grades, not parts of a sum, so they are not scaled.
        return items, f"{mismatch}, and no mark goes above {question_points:g}."
    # The title states the total, so the question's points changed after the rubric was written.
    scale = question_points / total
    scaled_items = [RubricItem(item.points * scale, item.html) for item in items]
    return scaled_items, f"{mismatch}, so its items are scaled."


def _parse_number(text: str) -> float:
    """Parse a number that may have a decimal comma or a Unicode minus sign."""
    return float(text.replace(",", ".").replace("−", "-"))
