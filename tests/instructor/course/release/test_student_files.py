"""Standalone notebooks, cleanup expected_mode a release, and file permissions."""

import os
import re
import stat
import subprocess
import sys

import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor import permissions
from sarsalab.instructor.authoring.standalone import MAX_ARCHIVE_MB, build_standalone_notebook
from sarsalab.instructor.course.config import edit_config, load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.release.command import release_course
from sarsalab.instructor.course.release.leak_audit import LeakAudit
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    copy_released_course,
    find_cell,
    get_released_course,
    read_blank_notebook,
    read_json,
    replace_in_file,
    run_nbgrader,
    run_nbgrader_checked,
    write_json,
)
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source


@pytest.fixture
def course(tmp_path):
    return copy_released_course(tmp_path)


def run_script(source, working_directory, *options):
    command = [sys.executable, *options, "-"]
    return subprocess.run(
        command, input=source, cwd=working_directory, capture_output=True, encoding="utf-8"
    )


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
def test_standalone_notebook_is_the_release_plus_a_collapsed_setup_cell(name):
    standalone = read_json(get_released_course() / "standalone" / f"{name}.ipynb")
    setup = standalone["cells"].pop(0)
    assert standalone == read_json(get_released_course() / "release" / name / f"{name}.ipynb")
    assert setup["source"][0].startswith("# @title sarsalab set-up")
    assert setup["metadata"]["sarsalab"] == {"setup": True}
    assert setup["metadata"]["jupyter"]["source_hidden"]


def test_setup_cell_extracts_instructor_files_without_overwriting(course, tmp_path):
    for name in "rewards.csv", "mine.txt":
        (course / "source" / ASSIGNMENT / name).write_bytes(b"given")
    run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")
    working_directory = tmp_path / "student"
    working_directory.mkdir()
    (working_directory / "mine.txt").write_bytes(b"edited")
    setup = read_json(course / "standalone" / NOTEBOOK)["cells"][0]
    result = run_script("".join(setup["source"]), working_directory)
    assert result.returncode == 0, result.stderr
    files = {path.name: path.read_bytes() for path in working_directory.iterdir()}
    assert files == {"rewards.csv": b"given", "mine.txt": b"edited"}


def test_oversized_release_has_no_standalone_notebook(tmp_path):
    (tmp_path / "film.mp4").write_bytes(os.urandom(MAX_ARCHIVE_MB * 2**20))
    assert build_standalone_notebook(tmp_path, ASSIGNMENT, "en") is None


def test_audit_unpacks_the_setup_cell(tmp_path):
    write_json(tmp_path / "leaky" / NOTEBOOK, read_blank_notebook())
    (tmp_path / "leaky/notes.py").write_text(get_reference_source(ASSIGNMENT), encoding="utf-8")
    leaking_notebook = build_standalone_notebook(tmp_path / "leaky", ASSIGNMENT, "en")
    audit = LeakAudit(Course.open(get_released_course()), load_config(get_released_course()))
    with pytest.raises(UsageError, match="would get the solution of"):
        audit.validate_draft(tmp_path / "empty", ASSIGNMENT, leaking_notebook)


def test_rejected_or_unlisted_assignment_has_no_standalone_notebook(course):
    (course / "source" / ASSIGNMENT / "notes.py").write_text(
        get_reference_source(ASSIGNMENT), encoding="utf-8"
    )
    assert run_nbgrader(course, "generate_assignment", ASSIGNMENT, "--force").code
    assert not (course / "standalone" / NOTEBOOK).exists()
    with edit_config(course) as document:
        document["assignments"] = []
    release_course(course, None)
    assert not os.listdir(course / "standalone")


def test_notebook_without_its_directories_explains_the_remedy(tmp_path):
    result = run_script(
        "".join(find_cell(read_blank_notebook(), "setup")["source"]), tmp_path, "-I", "-S"
    )
    assert re.search("needs the folders.*standalone notebook", result.stderr.splitlines()[-1])


def test_release_removes_the_files_of_a_killed_release(course):
    (course / ".draft-killed" / ASSIGNMENT).mkdir(parents=True)
    (course / "source" / ASSIGNMENT / f".{NOTEBOOK}.77.partial").write_bytes(b"half")
    run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")
    assert not [*course.glob(".draft-*"), *course.rglob("*.partial")]


def test_release_warns_when_the_exchange_has_an_older_version(course):
    run_nbgrader_checked(course, "release_assignment", ASSIGNMENT)
    output = run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")
    assert f"nbgrader release_assignment {ASSIGNMENT} --force" in output


def test_course_is_private():
    assert get_mode(get_released_course()) == 0o700


@pytest.mark.parametrize(
    ("initial_mode", "expected_mode"), [(0o755, 0o700), (0o2775, 0o2770), (0o1777, 0o1777)]
)
def test_restrict_permissions_skips_setgid_and_system_directories(
    tmp_path, initial_mode, expected_mode
):
    tmp_path.chmod(initial_mode)
    permissions.restrict_permissions(tmp_path)
    assert get_mode(tmp_path) == expected_mode


@pytest.fixture
def shared_server(course, tmp_path, monkeypatch):
    """The directory of installed solutions, on a machine where students have accounts."""
    for name in "exchange", "solutions":
        (tmp_path / name).mkdir(0o755)
    replace_in_file(
        course / "nbgrader_config.py", 'course / "exchange"', 'course.parent / "exchange"'
    )
    monkeypatch.setattr(permissions, "list_solution_directories", lambda: [tmp_path / "solutions"])
    monkeypatch.setattr(permissions, "is_accessible_to_others", lambda path: get_mode(path) & 0o077)
    with edit_config(course) as document:
        document["assignments"] = []
    return tmp_path / "solutions"


def test_installed_solutions_are_restricted_on_a_shared_server(course, shared_server):
    course.chmod(0o755)
    release_course(course, None)
    assert (get_mode(course), get_mode(shared_server)) == (0o700, 0o700)


def test_release_fails_if_solutions_cannot_be_restricted(course, shared_server, monkeypatch):
    monkeypatch.setattr(permissions, "restrict_permissions", lambda path: None)
    with pytest.raises(UsageError, match=f"chmod go= {shared_server}"):
        release_course(course, None)
