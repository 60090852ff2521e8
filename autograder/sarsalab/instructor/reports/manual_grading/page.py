"""Renders `marking.html`: all written answers of a class, in one self-contained file."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from typing import TypedDict

from sarsalab.engine.assignment import Assignment
from sarsalab.instructor.course.notebook_cells import NotebookCell
from sarsalab.instructor.reports.manual_grading.rubric import extract_questions
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from sarsalab.instructor.reports.template_environment import (
    TEMPLATE_DIRECTORY,
    get_template_environment,
)

# The scripts are concatenated into one module in this order. Each may use the earlier ones.
_SCRIPT_FILES = ("grade_store.js", "csv_export.js", "dom.js", "figures.js", "main.js")


class _FigureJson(TypedDict):
    """`Figure` in `grade_store.js`."""

    imageIndex: int
    mimeType: str
    caption: str
    isPasted: bool


class _SubmissionJson(TypedDict):
    """`Submission` in `grade_store.js`."""

    id: str
    name: str
    partners: tuple[str, ...]
    version: str
    gradebookGrades: dict[str, float]
    gradebookComments: dict[str, str]
    extraCredits: dict[str, float]
    isReadable: bool
    hasOtherDocuments: bool
    answers: dict[str, str]
    otherTextHtml: str
    figures: list[_FigureJson]
    omittedFigureCount: int
    missingImageLinks: list[str]


def render_manual_grading_page(
    assignment: Assignment, source_cells: list[NotebookCell], items: Sequence[ManualGradingItem]
) -> bytes:
    """Render the manual grading page.

    Args:
        assignment: The graded assignment.
        source_cells: The course's source notebook, which holds the model answers and rubrics.
        items: The submissions to grade.

    Returns:
        A self-contained HTML document, encoded as UTF-8.
    """
    # Sorting by hash reveals no names, and a late submission does not reorder the others.
    items = sorted(items, key=lambda item: _hash_text(f"{assignment.name} {item.id}"))
    image_indices = _assign_image_indices(items)
    page_data = {
        "assignment": assignment.name,
        "questions": [asdict(question) for question in extract_questions(source_cells)],
        "submissions": [_serialize_item(item, image_indices) for item in items],
    }
    script = "\n".join(
        (TEMPLATE_DIRECTORY / "manual_grading" / name).read_text(encoding="utf-8")
        for name in _SCRIPT_FILES
    )
    template = get_template_environment().get_template("manual_grading/page.html.j2")
    # The page can be tens of megabytes, so it is rendered and encoded in chunks.
    chunks = template.generate(
        title=assignment.title.en,
        page_data=page_data,
        base64_images=map(_encode_base64, image_indices),
        script=script,
        script_hash=_hash_text(script),
    )
    return b"".join(chunk.encode(errors="backslashreplace") for chunk in chunks)


def _assign_image_indices(items: Sequence[ManualGradingItem]) -> dict[bytes, int]:
    """Number the distinct images, so that the page stores identical ones only once."""
    image_indices: dict[bytes, int] = {}
    for item in items:
        if item.work:
            for figure in item.work.figures:
                image_indices.setdefault(figure.gzipped_data, len(image_indices))
    return image_indices


def _serialize_item(item: ManualGradingItem, image_indices: dict[bytes, int]) -> _SubmissionJson:
    work = item.work
    figures = work.figures if work else []
    return _SubmissionJson(
        id=item.id,
        name=item.name,
        partners=item.partners,
        version=item.version,
        gradebookGrades=item.manual_grades,
        gradebookComments=item.comments,
        extraCredits=item.extra_credits,
        isReadable=work is not None,
        hasOtherDocuments=item.has_other_documents,
        answers=work.answers if work else {},
        otherTextHtml=work.other_text_html if work else "",
        figures=[
            _FigureJson(
                imageIndex=image_indices[figure.gzipped_data],
                mimeType=figure.mime_type,
                caption=figure.caption,
                isPasted=figure.is_pasted,
            )
            for figure in figures
        ],
        omittedFigureCount=work.omitted_figure_count if work else 0,
        missingImageLinks=work.missing_image_links if work else [],
    )


def _hash_text(text: str) -> str:
    """Return the SHA-256 hash in base64, the form that a Content Security Policy requires."""
    return _encode_base64(hashlib.sha256(text.encode(errors="replace")).digest())


def _encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")
