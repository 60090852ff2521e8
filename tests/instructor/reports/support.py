"""Builds synthetic submissions for the manual grading page and the similarity detection."""

import base64
import io
import json
from functools import cache

from PIL import Image

from sarsalab.engine.settings import Settings
from sarsalab.instructor.authoring.notebook_builder import build_source_notebook, get_stub_path
from sarsalab.instructor.reports.manual_grading.student_work import (
    ManualGradingItem,
    extract_student_work,
)
from tests.support import BUNDLED_ASSIGNMENTS

ASSIGNMENT = "cliff_walking"
QUESTION = "exploration"
ANSWER_CELL_ID = f"written-{QUESTION}"
SVG_TEMPLATE = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20">{}</svg>'


@cache
def load_released_cells(assignment=ASSIGNMENT):
    stub_path = get_stub_path(BUNDLED_ASSIGNMENTS[assignment])
    cells = json.loads(stub_path.read_text(encoding="utf-8"))["cells"]
    return [{**cell, "source": "".join(cell["source"])} for cell in cells]


@cache
def build_source_cells(assignment=ASSIGNMENT, language="en"):
    return build_source_notebook(BUNDLED_ASSIGNMENTS[assignment], Settings(language=language)).cells


def make_answered_cells(answer, **cell_fields):
    """Return the released notebook's cells, with `answer` in the written-answer cell."""
    return [
        {**cell, "source": answer, **cell_fields} if cell["id"] == ANSWER_CELL_ID else cell
        for cell in load_released_cells()
    ]


def make_markdown_cell(source):
    return {"cell_type": "markdown", "source": source, "metadata": {}}


def make_code_cell(source, *mime_bundles):
    outputs = [{"output_type": "display_data", "data": bundle} for bundle in mime_bundles]
    return {"cell_type": "code", "source": source, "metadata": {}, "outputs": outputs}


def make_question_cell(name, points, source):
    metadata = {"grade_id": f"written-{name}", "grade": True, "solution": True, "points": points}
    return {**make_markdown_cell(source), "metadata": {"nbgrader": metadata}}


def make_item(student_id, cells, assignment=ASSIGNMENT, **item_fields):
    work = extract_student_work(cells, load_released_cells(assignment))
    return ManualGradingItem(student_id, f"Name of {student_id}", work, **item_fields)


def encode_base64(data):
    return base64.b64encode(data).decode()


def encode_image(image=None, image_format="PNG", **save_options):
    """Return the bytes of an image file. The default image is 30 by 10 pixels."""
    file = io.BytesIO()
    (image or Image.new("RGB", (30, 10), "red")).save(file, image_format, **save_options)
    return file.getvalue()


def make_figure_bundle(svg_content=""):
    """Return a MIME bundle like those of a lesson's figures: HTML that embeds an SVG."""
    url = f"data:image/svg+xml;base64,{encode_base64(SVG_TEMPLATE.format(svg_content).encode())}"
    return {"text/html": [f'<img alt="Returns &amp; falls" src="{url}">'], "text/plain": "<figure>"}
