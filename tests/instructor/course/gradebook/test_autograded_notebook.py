"""Rebuilding the released notebook with a student's text."""

import pytest
from bs4 import BeautifulSoup
from nbconvert.filters import markdown2html

from sarsalab.instructor.course.gradebook.autograded_notebook import (
    WORD_JOINER,
    hash_answer,
    rebuild_notebook,
    sanitize_markdown,
)
from sarsalab.instructor.course.notebook_cells import get_cell_source, get_grade_id
from tests.instructor.course.support import (
    QUESTION_ID,
    find_cell,
    find_written_cell,
    make_code_cell,
    make_markdown_cell,
    make_solved_notebook,
    read_blank_notebook,
)

ANSWER = "Because it keeps exploring."


def make_answered_notebook(answer=ANSWER):
    notebook = make_solved_notebook()
    find_written_cell(notebook)["source"] = answer
    return notebook


def rebuild_from_release(notebook):
    return rebuild_notebook(read_blank_notebook()["cells"], notebook["cells"])


def list_sources(cells):
    return [get_cell_source(cell) for cell in cells]


def list_grade_ids(cells):
    return [get_grade_id(cell) for cell in cells if get_grade_id(cell)]


def test_answers_are_matched_to_cells_without_metadata():
    notebook = make_answered_notebook()
    cells_without_metadata = [
        {"cell_type": cell["cell_type"], "source": cell["source"]} for cell in notebook["cells"]
    ]
    rebuilt = rebuild_from_release({"cells": cells_without_metadata})
    assert rebuilt == rebuild_from_release(notebook)
    assert list_sources(rebuilt.cells) == list_sources(notebook["cells"])


def test_duplicated_deleted_and_edited_cells_lose_no_text():
    notebook = make_answered_notebook()
    duplicate = {**find_cell(notebook, "cliff_step"), "source": "def cliff_step(s, a): ..."}
    notebook["cells"] += [duplicate, make_code_cell("helper = 1")]
    notebook["cells"].remove(find_cell(notebook, "check-cliff_step"))
    find_cell(notebook, "check-sarsa_update")["source"] = "print('edited')"
    cells = rebuild_from_release(notebook).cells
    assert set(list_sources(cells)) >= set(list_sources(notebook["cells"]))
    assert list_grade_ids(cells) == list_grade_ids(read_blank_notebook()["cells"])
    assert len({cell["id"] for cell in cells}) == len(cells)


def test_question_is_unanswered_only_if_no_other_cell_may_hold_the_answer():
    notebook = make_solved_notebook()
    assert rebuild_from_release(notebook).unanswered == {QUESTION_ID}
    notebook["cells"].append(make_markdown_cell(ANSWER))
    assert not rebuild_from_release(notebook).unanswered
    assert not rebuild_from_release({"cells": [make_code_cell(f"# {ANSWER}")]}).unanswered


def test_outputs_and_metadata_are_dropped():
    notebook = make_solved_notebook()
    output = {"output_type": "display_data", "data": {"text/html": "<b>injected</b>"}}
    find_cell(notebook, "cliff_step").update(outputs=[output], metadata={"nbgrader": "injected"})
    assert "injected" not in str(rebuild_from_release(notebook))


@pytest.mark.parametrize(
    "markdown",
    [
        "<script>alert()</script>",
        "<img src=x onerror=alert()>",
        "<!-- hides all that follows",
        "[here](javascript:alert())",
        "![](image.png)",
        "[here]\n\n[here]: page.html",
        "```mermaid\n</pre><img src=x>\n```",
        r"$\href{javascript:alert()}{x}$",
    ],
)
def test_markup_in_an_answer_renders_as_text(markdown):
    cells = rebuild_from_release(make_answered_notebook(markdown)).cells
    [answer_cell] = [cell for cell in cells if get_grade_id(cell) == QUESTION_ID]
    html = markdown2html(answer_cell["source"])
    assert not BeautifulSoup(html, "html.parser").select("script, img, a")
    assert "<!--" not in html
    assert "\\href" not in html
    assert answer_cell["source"].replace(WORD_JOINER, "") == markdown


def test_formulas_and_attached_images_are_preserved():
    prose = r"**So** $\epsilon < 0.1$ and $\left[Q \leq 0\right]$"
    assert sanitize_markdown(prose) == prose
    notebook = make_answered_notebook("![](attachment:a.png)")
    find_written_cell(notebook)["attachments"] = {"a.png": {"image/png": "AAAA\n"}}
    assert "![](data:image/png;base64,AAAA)" in list_sources(rebuild_from_release(notebook).cells)


def test_answer_digest_keeps_the_value_that_gradebooks_store():
    stored_digest = "9f0f268890ce28becfa203088bbf1a4538ee33e9c8453d9ecdb6194c4ed965ee"
    assert hash_answer(ANSWER, "stub", "files") == stored_digest
    assert hash_answer("stub", "stub", "files") == "files"
