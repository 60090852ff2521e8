"""Removes what a solution leaves in a notebook besides its source text.

nbgrader replaces the text of a solution, but keeps the cell's attachments and metadata. An image
that was pasted into a model answer is such an attachment.
"""

import base64
import binascii
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from nbformat import NotebookNode

from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_nbgrader_metadata,
)

# nbgrader needs the first key, and sets the other two to protect the cell.
RELEASED_METADATA_KEYS = ("nbgrader", "deletable", "editable")
# Matches nbgrader's delimiters after any comment sign, in code and in Markdown.
HIDDEN_REGION = re.compile(r"BEGIN (SOLUTION|MARK SCHEME).*?END \1", re.DOTALL)


def is_solution_cell(cell: NotebookCell) -> bool:
    """Return whether a cell is marked as a solution, or has a solution or mark scheme region."""
    is_marked = get_nbgrader_metadata(cell).get("solution")
    return bool(is_marked or HIDDEN_REGION.search(get_cell_source(cell)))


def clear_solution_cells(released: NotebookNode, source: NotebookNode) -> None:
    """Remove the attachments, outputs and metadata of every cell that held a solution.

    An attachment stays only if the released text still displays it, as it does a figure that is
    part of the question, outside the solution region.

    Args:
        released: The notebook that nbgrader generated. Modified in place.
        source: The notebook that it was generated from.
    """
    solution_ids = {cell.id for cell in source.cells if is_solution_cell(cell)}
    for cell in released.cells:
        if cell.id not in solution_ids and not is_solution_cell(cell):
            continue
        for name in _list_undisplayed_attachments(cell):
            del cell.attachments[name]
        if not cell.get("attachments"):
            cell.pop("attachments", None)
        for key in _list_extra_metadata_keys(cell):
            del cell.metadata[key]
        if cell.cell_type == "code":
            cell.outputs = []
            cell.execution_count = None
    # Jupyter saves the outputs of widgets here, and not in the cells that displayed them.
    released.metadata.pop("widgets", None)


def find_uncleared_data(cell: NotebookCell) -> str | None:
    """Describe what `clear_solution_cells` would remove from a released cell, if anything."""
    if not get_nbgrader_metadata(cell).get("solution"):
        return None
    if _list_undisplayed_attachments(cell):
        return "an attachment"
    if cell.get("outputs"):
        return "the output"
    if _list_extra_metadata_keys(cell):
        return "the metadata"
    return None


def extract_hidden_attachments(cell: NotebookCell) -> Iterator[bytes]:
    """Yield the decoded attachments that a source cell displays only inside its solution."""
    if not is_solution_cell(cell):
        return
    source = get_cell_source(cell)
    released_text = HIDDEN_REGION.sub("", source) if HIDDEN_REGION.search(source) else ""
    for name, bundle in _get_attachments(cell).items():
        if _is_displayed(name, source) and not _is_displayed(name, released_text):
            for encoded in bundle.values():
                with suppress(binascii.Error, ValueError):
                    yield base64.b64decode("".join(encoded))


def _get_attachments(cell: NotebookCell) -> Mapping[str, Mapping[str, Any]]:
    """Return a cell's attachments, by file name and then by MIME type."""
    return cell.get("attachments") or {}


def _list_undisplayed_attachments(cell: NotebookCell) -> list[str]:
    text = get_cell_source(cell)
    return [name for name in _get_attachments(cell) if not _is_displayed(name, text)]


def _list_extra_metadata_keys(cell: NotebookCell) -> list[str]:
    return [key for key in cell["metadata"] if key not in RELEASED_METADATA_KEYS]


def _is_displayed(attachment_name: str, text: str) -> bool:
    spellings = f"{re.escape(attachment_name)}|{re.escape(quote(attachment_name))}"
    return re.search(rf"attachment:({spellings})(?![\w.%-])", text) is not None
