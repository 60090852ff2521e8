"""The attachments, outputs and metadata of solution cells never reach students."""

import base64
import json
import textwrap

import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import edit_config, load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.release.command import release_course
from sarsalab.instructor.course.release.leak_audit import LeakAudit
from tests.instructor.course.release.support import edit_source_notebook
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    copy_released_course,
    find_cell,
    find_written_cell,
    make_code_cell,
    make_markdown_cell,
    read_blank_notebook,
    read_json,
    run_nbgrader_checked,
    write_json,
)

IMAGE = b"\x89PNG\r\n\x1a\n" + bytes(range(200))
ENCODED_IMAGE = base64.b64encode(IMAGE).decode()
ATTACHMENTS = {"answer.png": {"image/png": ENCODED_IMAGE}}
PRIVATE_NOTE = "private note"
OUTPUTS = [{"output_type": "stream", "name": "stdout", "text": PRIVATE_NOTE}]


@pytest.fixture
def course(tmp_path):
    """A course whose model answer displays a pasted image."""
    course = copy_released_course(tmp_path)
    with edit_config(course) as settings:
        settings["assignments"] = [ASSIGNMENT]
    with edit_source_notebook(course) as notebook:
        answer_cell = find_written_cell(notebook)
        answer_cell["source"] = "The path is: ![answer.png](attachment:answer.png)"
        answer_cell["attachments"] = ATTACHMENTS
    return course


def audit_file(course, file_name, content):
    draft = course.parent / "draft"
    draft.mkdir()
    (draft / file_name).write_bytes(content)
    LeakAudit(Course.open(course), load_config(course)).validate_draft(draft, ASSIGNMENT)


def encode_notebook(cell):
    return json.dumps({"cells": [cell]}).encode()


def make_practice_cell():
    """Make an ungraded solution cell."""
    flags = {"solution": True, "grade": False, "locked": False, "task": False}
    nbgrader_metadata = {"schema_version": 3, "grade_id": "practice", **flags}
    metadata = {"nbgrader": nbgrader_metadata, "comments": PRIVATE_NOTE}
    return make_code_cell("answer = 42") | {"metadata": metadata}


@pytest.mark.parametrize("command", ["sarsalab", "nbgrader"])
def test_release_removes_attachments_outputs_and_metadata(course, command):
    with edit_source_notebook(course) as notebook:
        notebook["metadata"]["widgets"] = {"state": PRIVATE_NOTE}
        find_cell(notebook, "cliff_step")["outputs"] = OUTPUTS
        for cell in (find_written_cell(notebook), find_cell(notebook, "cliff_step")):
            cell["metadata"]["comments"] = PRIVATE_NOTE
    source_directory = course / "source" / ASSIGNMENT
    write_json(source_directory / "extra.ipynb", notebook | {"cells": [make_practice_cell()]})

    if command == "sarsalab":
        release_course(course, None)
    else:
        run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")

    release_directory = course / "release" / ASSIGNMENT
    assert read_json(release_directory / NOTEBOOK) == read_blank_notebook()
    for path in (course / "standalone" / NOTEBOOK, release_directory / "extra.ipynb"):
        text = path.read_text(encoding="utf-8")
        assert ENCODED_IMAGE not in text
        assert PRIVATE_NOTE not in text
    assert find_written_cell(read_json(source_directory / NOTEBOOK))["attachments"] == ATTACHMENTS


def test_attachment_displayed_outside_the_solution_region_is_released(course):
    question_attachments = {"the map.png": {"image/png": base64.b64encode(IMAGE[::-1]).decode()}}
    with edit_source_notebook(course) as notebook:
        answer_cell = find_written_cell(notebook)
        answer_cell["attachments"] |= question_attachments
        answer_cell["source"] = (
            "![](attachment:the%20map.png)\n"
            f"### BEGIN SOLUTION\n{answer_cell['source']}\n### END SOLUTION"
        )
    run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")
    released = read_json(course / "release" / ASSIGNMENT / NOTEBOOK)
    assert find_written_cell(released)["attachments"] == question_attachments


@pytest.mark.parametrize(
    ("field", "value", "description"),
    [
        ("attachments", ATTACHMENTS, "an attachment"),
        ("outputs", OUTPUTS, "the output"),
        ("metadata", {"nbgrader": {"solution": True}, "comments": PRIVATE_NOTE}, "the metadata"),
    ],
)
def test_audit_rejects_an_uncleared_solution_cell(course, field, value, description):
    cell = find_written_cell(read_blank_notebook()) | {field: value}
    with pytest.raises(UsageError, match=f"{description} of the solution cell"):
        audit_file(course, NOTEBOOK, encode_notebook(cell))


@pytest.mark.parametrize(
    "content",
    [
        IMAGE,
        encode_notebook(make_markdown_cell("") | {"attachments": ATTACHMENTS}),
        f'<img src="data:image/png;base64,{textwrap.fill(ENCODED_IMAGE)}">'.encode(),
    ],
    ids=["file", "other_cell", "data_url"],
)
def test_audit_finds_a_copy_of_a_model_answer_attachment(course, content):
    with pytest.raises(UsageError, match="an attachment of a model answer"):
        audit_file(course, "copy", content)
