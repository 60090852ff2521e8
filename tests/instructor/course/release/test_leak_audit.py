"""The audit finds secrets in any file of a draft, and accepts harmless files."""

import gzip
import io
import json
import re
import textwrap
import zipfile

import pytest
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from sarsalab.engine.reference import SOLUTION_REGION
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.student_files import list_public_package_files
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.release.leak_audit import LeakAudit, find_secret, list_secrets
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    copy_released_course,
    find_written_cell,
    get_released_course,
    make_code_cell,
    make_markdown_cell,
    read_json,
    write_json,
)
from tests.support import BUNDLED_ASSIGNMENTS, ROOT, get_reference_source

SOLUTIONS = [
    "\n".join(region.splitlines()[1:-1])
    for name in BUNDLED_ASSIGNMENTS.names
    for region in SOLUTION_REGION.findall(get_reference_source(name))
]
CAR_STEP_SOLUTION = textwrap.dedent(next(code for code in SOLUTIONS if "0.0025" in code))
SECRET_FILES = [
    path
    for pattern in ("*/written/*.md", "*/hidden*.py", "*/mistakes*.toml")
    for path in sorted((ROOT / "reference").glob(pattern))
]


@pytest.fixture
def find_leak(tmp_path):
    """A function that audits one file, and returns the error message or an empty string."""

    def audit_file(content, name="notes.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        audit = LeakAudit(Course.open(get_released_course()), load_config(get_released_course()))
        try:
            audit.validate_draft(tmp_path, ASSIGNMENT)
        except UsageError as error:
            assert name in str(error)
            return str(error)
        return ""

    return audit_file


def create_zip(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.py", text)
    return buffer.getvalue()


@pytest.mark.parametrize("code", SOLUTIONS, ids=range(len(SOLUTIONS)))
def test_every_solution_is_found_after_renaming(find_leak, code):
    name_pattern = (
        r"(?<!\.)\b(Q|q|w|x|v|rng|state|action|features|episode|epsilon\w*|target|reward)\b"
    )
    assert "the solution of" in find_leak(re.sub(name_pattern, r"my_\1", code))


@pytest.mark.parametrize(
    "transform",
    [
        lambda code: textwrap.indent(code, "# "),
        lambda code: textwrap.indent(code, "> "),
        lambda code: code.replace("\n", "  # and then\r\n"),
        lambda code: code.encode("utf-16"),
        lambda code: json.dumps(
            {"cells": [make_markdown_cell(f"```\n{code}\n```".splitlines(True))]}
        ),
        lambda code: highlight(code, PythonLexer(), HtmlFormatter()),
        lambda code: gzip.compress(code.encode()),
        create_zip,
    ],
    ids=["commented_out", "quoted", "commented", "utf-16", "markdown_cell", "html", "gz", "zip"],
)
def test_solution_of_another_assignment_is_found_in_any_format(find_leak, transform):
    assert "the solution of mountain_car_step" in find_leak(transform(CAR_STEP_SOLUTION))


@pytest.mark.parametrize("path", SECRET_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_secret_files_are_found_by_content(find_leak, path):
    assert "students would get" in find_leak(path.read_bytes())


def test_rewritten_solution_is_found_and_a_scaffold_is_accepted(find_leak):
    def encode_notebook(body):
        return json.dumps({"cells": [make_code_cell(f"def greedy_policy(Q):\n    {body}")]})

    assert "greedy_policy" in find_leak(
        encode_notebook("return [list(r).index(max(r)) for r in Q]")
    )
    assert find_leak(encode_notebook("return [0 for row in Q]  # choose better")) == ""


def test_edited_model_answer_is_found(tmp_path):
    answer = "An agent that explores falls off the cliff now and then, and so learns to keep away."
    course = copy_released_course(tmp_path)
    source = read_json(course / "source" / ASSIGNMENT / NOTEBOOK)
    find_written_cell(source)["source"] = answer
    write_json(course / "source" / ASSIGNMENT / NOTEBOOK, source)
    write_json(tmp_path / "draft" / NOTEBOOK, {"cells": [make_markdown_cell(f"Hint: {answer}")]})
    with pytest.raises(UsageError, match="a model answer"):
        LeakAudit(Course.open(course), load_config(course)).validate_draft(
            tmp_path / "draft", ASSIGNMENT
        )


def test_harmless_files_are_accepted(find_leak):
    assert find_leak(bytes(range(256)) * 40, "image.png") == ""
    assert find_leak(b"", "empty") == ""
    assert find_leak("Read section 6.4. np.argmax may help.") == ""


def test_public_package_contains_no_secret():
    """A release relies on this, and does not search the package."""
    secrets = [secret for assignment in BUNDLED_ASSIGNMENTS for secret in list_secrets(assignment)]
    for name, path in list_public_package_files().items():
        assert find_secret([path.read_text(encoding="utf-8")], secrets) is None, name
