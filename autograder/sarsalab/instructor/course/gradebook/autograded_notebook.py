"""Builds the autograded notebook: the released notebook with a student's text and results.

Only the source of the student's cells is copied, so their outputs and metadata have no effect.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sarsalab.engine.result import Result
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_checked_exercise,
    get_grade_id,
    get_nbgrader_metadata,
)
from sarsalab.instructor.digests import hash_json
from sarsalab.rendering.html import render_exercise_html

# The target of a Markdown image link that embeds a raster image, with the closing parenthesis.
INLINE_IMAGE = r"data:image/(?:png|jpeg|gif);base64,[\w+/=]+\)"
# The start of an HTML tag, a link, a link definition, or a TeX command that can create or hide a
# link.
ACTIVE_MARKUP = re.compile(
    rf"<(?=[A-Za-z/!?])|\](?=:|\((?!{INLINE_IMAGE}))"
    r"|\\(?=href|require|style|class|cssId|unicode|mmlToken|[gex]?def|let\b|(?:re)?new[ce]|Declare)"
)
ATTACHMENT_LINK = re.compile(r"\(attachment:([^()\n]+)\)")
DEFINITION = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
# A line of code that may be part of an answer: a comment, a string, a sentence or Chinese text.
PROSE_IN_CODE = re.compile(r"""#\s*\w|\"{3}|'{3}|(?:[^\W\d]+,? +){3}[^\W\d]|[\u4e00-\u9fff]""")
WORD_JOINER = "\u2060"  # Invisible in prose, code spans and formulas.
BEFORE_FIRST_CELL = -1


@dataclass(frozen=True)
class RebuiltNotebook:
    """The released notebook with a student's text.

    Attributes:
        cells: The released cells, containing the student's answers, and the student's extra cells.
        unanswered: The grade ids of the solution cells whose answer is nowhere in the notebook.
    """

    cells: list[NotebookCell]
    unanswered: set[str]


class _CellIdentity(NamedTuple):
    """The properties that match a submitted cell to a released one, most reliable first."""

    grade_id: str
    first_definition: str
    cell_id: object
    source: str


def rebuild_notebook(
    released_cells: list[NotebookCell],
    submitted_cells: Sequence[NotebookCell],
    earlier_prose: Collection[str] = (),
) -> RebuiltNotebook:
    """Insert each answer into its released cell, and each extra cell near its original position.

    Args:
        released_cells: The cells of the current release.
        submitted_cells: The student's cells, which may be duplicated, reordered or lack metadata.
        earlier_prose: The prose of earlier releases, which the student did not write either.

    Returns:
        The rebuilt notebook.
    """
    released_sources = {get_cell_source(cell).strip() for cell in released_cells}
    released_sources.update(earlier_prose)
    identities = [_identify_cell(cell) for cell in released_cells]

    # These are keyed by an index into `released_cells`. Extra cells follow the cell at that index.
    answers: dict[int, NotebookCell] = {}
    extra_cells: dict[int, list[NotebookCell]] = defaultdict(list)
    unedited_indices: set[int | None] = set()
    current_index = BEFORE_FIRST_CELL
    for cell in submitted_cells:
        source = get_cell_source(cell).strip()
        if not source:
            continue
        index = _match_released_cell(cell, released_cells, identities, current_index)
        if index is not None:
            current_index = index
        if source in released_sources:
            unedited_indices.add(index)
        elif index is not None and index not in answers and _is_editable(released_cells[index]):
            answers[index] = cell
        else:
            extra_cells[current_index].append(cell)

    # An answer may be in any extra prose cell, in a comment outside the exercises, or in an extra
    # code cell next to the question. The instructor must then look for it.
    added_cells = [cell for cells in extra_cells.values() for cell in cells]
    edited_cells = [
        cell for index, cell in answers.items() if not _is_solution_cell(released_cells[index])
    ]
    released_lines = {line.strip() for source in released_sources for line in source.splitlines()}
    has_extra_prose = any(
        _has_added_prose(cell, released_lines) for cell in (*added_cells, *edited_cells)
    )
    unanswered = {
        get_grade_id(cell)
        for index, cell in enumerate(released_cells)
        if _is_solution_cell(cell)
        and index in unedited_indices
        and index not in answers
        and not (has_extra_prose or extra_cells[index] or extra_cells[index - 1])
    }
    return RebuiltNotebook(_merge_cells(released_cells, answers, extra_cells), unanswered)


def attach_results(
    cells: list[NotebookCell], result: Result, exercises: Collection[str]
) -> list[NotebookCell]:
    """Return `cells` with the result of each of `exercises` as the output of its check cell."""
    updated_cells = []
    for cell in cells:
        exercise = get_checked_exercise(cell)
        if exercise in exercises:
            cell = {**cell, "outputs": [_render_result_output(exercise, result)]}
        updated_cells.append(cell)
    return updated_cells


def sanitize_markdown(markdown: str) -> str:
    """Turn HTML and links into text that looks the same, because nbgrader does not escape them."""
    return ACTIVE_MARKUP.sub(rf"\g<0>{WORD_JOINER}", markdown)


def hash_answer(answer: str, stub: str | None, submission_digest: str) -> str:
    """Compute the digest that detects a change to a written answer. Gradebooks store it.

    Args:
        answer: The source of the question's cell in the rebuilt notebook.
        stub: The source of that cell in the release.
        submission_digest: The digest of all the submitted files.

    Returns:
        The digest of `answer`, or `submission_digest` if the cell is unedited: the answer may then
        be anywhere in the files.
    """
    return submission_digest if answer == stub else hash_json(answer)


def _has_added_prose(cell: NotebookCell, released_lines: Collection[str]) -> bool:
    added_lines = [
        line for line in get_cell_source(cell).splitlines() if line.strip() not in released_lines
    ]
    return not _is_code(cell) or any(map(PROSE_IN_CODE.search, added_lines))


def _identify_cell(cell: NotebookCell) -> _CellIdentity:
    source = get_cell_source(cell)
    definition = DEFINITION.search(source) if _is_code(cell) else None
    first_definition = definition[1] if definition else ""
    return _CellIdentity(get_grade_id(cell), first_definition, cell.get("id"), source)


def _match_released_cell(
    cell: NotebookCell,
    released_cells: list[NotebookCell],
    identities: list[_CellIdentity],
    previous_index: int,
) -> int | None:
    """Return the index of the released cell that `cell` is a version of, if there is one."""
    for field_index, value in enumerate(_identify_cell(cell)):
        if not value:
            continue
        matching_indices = [
            index for index, identity in enumerate(identities) if identity[field_index] == value
        ]
        if matching_indices:
            later_indices = [index for index in matching_indices if index > previous_index]
            return (later_indices or matching_indices)[0]

    # Unmatched prose directly after a question is its answer.
    next_index = previous_index + 1
    if next_index < len(released_cells) and not _is_code(cell):
        next_cell = released_cells[next_index]
        if _is_solution_cell(next_cell) and not _is_code(next_cell):
            return next_index
    return None


def _merge_cells(
    released_cells: list[NotebookCell],
    answers: dict[int, NotebookCell],
    extra_cells: dict[int, list[NotebookCell]],
) -> list[NotebookCell]:
    cells = [_copy_extra_cell(cell) for cell in extra_cells.get(BEFORE_FIRST_CELL, [])]
    for index, cell in enumerate(released_cells):
        if index in answers:
            answer = answers[index]
            source = get_cell_source(answer) if _is_code(cell) else _extract_markdown(answer)
            cell = {**cell, "source": source}
        cells.append(cell)
        cells.extend(map(_copy_extra_cell, extra_cells.get(index, [])))
    return [{**cell, "id": f"cell-{index}"} for index, cell in enumerate(cells)]


def _is_code(cell: NotebookCell) -> bool:
    return bool(cell["cell_type"] == "code")


def _is_solution_cell(cell: NotebookCell) -> bool:
    return bool(get_nbgrader_metadata(cell).get("solution"))


def _is_editable(released_cell: NotebookCell) -> bool:
    """Return whether a student's version replaces this cell, instead of being shown after it."""
    is_ungraded_code = _is_code(released_cell) and not get_grade_id(released_cell)
    return is_ungraded_code or _is_solution_cell(released_cell)


def _copy_extra_cell(cell: NotebookCell) -> NotebookCell:
    if not _is_code(cell):
        return {"cell_type": "markdown", "metadata": {}, "source": _extract_markdown(cell)}
    return {
        "cell_type": "code",
        "source": get_cell_source(cell),
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }


def _extract_markdown(cell: NotebookCell) -> str:
    """Return the cell's sanitized source, with attachments such as photos inlined."""

    def embed_attachment(link: re.Match[str]) -> str:
        try:
            [(mime_type, lines)] = cell["attachments"][link[1]].items()
            base64_data = "".join("".join(lines).split())
        except AttributeError, KeyError, TypeError, ValueError:
            return link[0]
        return f"(data:{mime_type};base64,{base64_data})"

    return sanitize_markdown(ATTACHMENT_LINK.sub(embed_attachment, get_cell_source(cell)))


def _render_result_output(exercise: str, result: Result) -> dict[str, object]:
    exercise_result = result.exercises[exercise]
    score_line = f"{exercise_result.score:g} / {exercise_result.max_score:g}"
    data = {
        "text/html": render_exercise_html(exercise, exercise_result, result.language),
        "text/plain": "\n".join([score_line, *exercise_result.messages]),
    }
    return {"output_type": "display_data", "data": data, "metadata": {}}
