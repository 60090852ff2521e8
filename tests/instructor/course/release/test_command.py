"""Generating and regenerating the releases of a course."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from sarsalab.engine.answer_key import RECORDING_FILE
from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import edit_config
from sarsalab.instructor.course.release import source_sync
from sarsalab.instructor.course.release.command import release_course
from tests.instructor.course.release.support import edit_source_notebook, read_file_tree
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    copy_released_course,
    find_cell,
    find_written_cell,
    get_released_course,
    make_markdown_cell,
    make_solved_notebook,
    open_nbgrader_gradebook,
    read_auto_score,
    read_json,
    replace_in_file,
    run_nbgrader,
    run_nbgrader_checked,
    submit_notebook,
    write_json,
)
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source

# Loaded by every Python process in the student's virtual environment, even in isolated mode.
HIDE_INSTRUCTOR_PACKAGES = """
import sys
for name in ("nbgrader", "nbformat", "nbconvert", "landlock"):
    sys.modules[name] = None
"""


@pytest.fixture
def course(tmp_path):
    return copy_released_course(tmp_path)


def regenerate_assignment(course):
    return run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT, "--force")


@pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
def test_release_contains_only_its_own_assignment(name):
    release_directory = get_released_course() / "release" / name
    assert set(os.listdir(release_directory)) == {
        f"{name}.ipynb",
        "README.md",
        "requirements.txt",
        "pytest.ini",
        "autograder",
        "assignments",
    }
    assert set(os.listdir(release_directory / "autograder")) == {"conftest.py", "sarsalab", name}
    assert not (release_directory / "autograder/sarsalab/instructor").exists()
    parts = {part for path in read_file_tree(release_directory) for part in path.parts}
    assert parts & set(BUNDLED_ASSIGNMENTS.names) == {name}


@pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
def test_requirements_cover_every_import_of_a_release(name):
    release_directory = get_released_course() / "release" / name
    code = "\n".join(path.read_text(encoding="utf-8") for path in release_directory.rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:import|from(?= \S+ import)) (\w+)", code))
    required = re.findall(
        r"(?m)^\w+", (release_directory / "requirements.txt").read_text(encoding="utf-8")
    )
    # IPython comes with ipywidgets.
    assert imported - sys.stdlib_module_names - set(required) <= {"sarsalab", "IPython"}


def test_release_works_without_the_installed_package(tmp_path):
    # A bare environment with the libraries, but without the .pth file that installs the project.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [packages] = (tmp_path / "env").glob("lib/*/site-packages")
    libraries = os.path.dirname(os.path.dirname(pytest.__file__))
    (packages / "libraries.pth").write_text(libraries, encoding="utf-8")
    (packages / "hidden.py").write_text(HIDE_INSTRUCTOR_PACKAGES, encoding="utf-8")
    (packages / "hide.pth").write_text("import hidden", encoding="utf-8")
    release_directory = shutil.copytree(
        get_released_course() / "release" / ASSIGNMENT, tmp_path / ASSIGNMENT
    )
    write_json(
        release_directory / NOTEBOOK,
        make_solved_notebook(greedy_policy="def greedy_policy(Q):\n    return Q.argmin(1)"),
    )

    def run_python(*arguments):
        command = [tmp_path / "env/bin/python", *arguments]
        return subprocess.run(command, cwd=release_directory, capture_output=True, encoding="utf-8")

    result = run_python("-m", "pytest", "autograder/", "--results", "results.json")
    assert result.returncode == 1, result.stdout + result.stderr
    assert read_json(release_directory / "results.json")["score"] == 91

    setup_cell = next(
        cell for cell in make_solved_notebook()["cells"] if cell["cell_type"] == "code"
    )
    cells = [
        setup_cell,
        find_cell(make_solved_notebook(), "cliff_step"),
        find_cell(make_solved_notebook(), "check-cliff_step"),
    ]
    script = (
        "from IPython import InteractiveShell\n"
        f"for source in {[''.join(cell['source']) for cell in cells]}:\n"
        "    InteractiveShell.instance().run_cell(source, store_history=True).raise_error()"
    )
    result = run_python("-c", script)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "15" in result.stdout


def test_nbgrader_generate_assignment_gives_the_same_release(course):
    shutil.rmtree(course / "release")
    run_nbgrader_checked(course, "generate_assignment", ASSIGNMENT)
    assert read_file_tree(course / "release" / ASSIGNMENT) == read_file_tree(
        get_released_course() / "release" / ASSIGNMENT
    )
    assert read_file_tree(course / "source") == read_file_tree(get_released_course() / "source")


@pytest.mark.slow
def test_second_release_applies_settings_and_preserves_grades_and_edits(course):
    submitted = submit_notebook(course, "student_01", make_solved_notebook())
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    question_id = find_written_cell(make_solved_notebook())["id"]
    with open_nbgrader_gradebook(course) as gradebook:
        gradebook.find_grade(question_id, ASSIGNMENT, ASSIGNMENT, "student_01").manual_score = 7
        gradebook.db.commit()
    source = read_json(course / "source" / ASSIGNMENT / NOTEBOOK)
    source["cells"][0]["source"] = "# Week 4"
    source["cells"].insert(1, make_markdown_cell("Due on Friday."))
    source["cells"].pop()
    find_written_cell(source)["metadata"]["nbgrader"]["points"] = 8
    write_json(course / "source" / ASSIGNMENT / NOTEBOOK, source)
    replace_in_file(course / "sarsalab.toml", "cliff_step = 15", "cliff_step = 5")
    replace_in_file(course / "nbgrader_config.py", '"sarsalab"', '"rl101"')
    replace_in_file(course / "source" / ASSIGNMENT / "requirements.txt", "jupyterlab", "notebook")
    files_before = read_file_tree(submitted), read_file_tree(course / "autograded")

    release_course(course, "zh")

    released = read_json(course / "release" / ASSIGNMENT / NOTEBOOK)
    texts = ["".join(cell["source"]) for cell in released["cells"]]
    assert texts[:2] == ["# Week 4", "Due on Friday."]
    assert len(texts) == len(source["cells"])
    assert any("`cliff_step`（5 分）" in text for text in texts)
    assert b"notebook" in (course / "release" / ASSIGNMENT / "requirements.txt").read_bytes()
    assert b"rl101" in (course / "nbgrader_config.py").read_bytes()
    assert (read_file_tree(submitted), read_file_tree(course / "autograded")) == files_before
    with open_nbgrader_gradebook(course) as gradebook:
        submission = gradebook.find_submission(ASSIGNMENT, "student_01")
        assert (submission.score, submission.max_score) == (90 + 7, 90 + 8)
    assert "Graded" in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert read_auto_score(course, "student_01") == 90


def test_deleted_recording_is_regenerated(course):
    recording_path = f"{ASSIGNMENT}/autograder/{ASSIGNMENT}/{RECORDING_FILE}"
    (course / "source" / recording_path).unlink()
    regenerate_assignment(course)
    expected = (get_released_course() / "release" / recording_path).read_bytes()
    assert (course / "release" / recording_path).read_bytes() == expected


def test_leak_blocks_only_its_own_assignment(course):
    with edit_config(course) as document:
        document["assignments"] = [ASSIGNMENT, "bandits"]
    shutil.rmtree(course / "release/bandits")
    notes = course / "source" / ASSIGNMENT / "autograder/notes.txt"
    notes.write_text(get_reference_source("bandits"), encoding="utf-8")
    with pytest.raises(
        UsageError, match=f"{ASSIGNMENT} is not released.*the solution of .* from {notes}"
    ):
        release_course(course, None)
    assert os.listdir(course / "release") == ["bandits"]
    assert read_file_tree(course / "release/bandits") == read_file_tree(
        get_released_course() / "release/bandits"
    )
    assert not list(course.glob(".draft*"))


def test_upgrade_replaces_only_unedited_cells_and_files(course, monkeypatch):
    build_notebook = source_sync.NotebookBuilder.build_notebook
    collect_files = source_sync.collect_student_files

    def build_upgraded_notebook(*arguments):
        notebook = build_notebook(*arguments)
        notebook.cells[0].source = notebook.cells[-1].source = "Upgraded."
        notebook.cells.insert(1, make_markdown_cell("A new cell."))
        return notebook

    def collect_upgraded_files(*arguments):
        files = collect_files(*arguments) | {"requirements.txt": b"numpy>=9"}
        del files["autograder/conftest.py"]
        return files

    with edit_source_notebook(course) as source:
        source["cells"][-1]["source"] = "Mine."
    monkeypatch.setattr(source_sync.NotebookBuilder, "build_notebook", build_upgraded_notebook)
    monkeypatch.setattr(source_sync, "collect_student_files", collect_upgraded_files)

    assert f"kept your edit of cell {source['cells'][-1]['id']}" in regenerate_assignment(course)
    release_directory = course / "release" / ASSIGNMENT
    texts = ["".join(cell["source"]) for cell in read_json(release_directory / NOTEBOOK)["cells"]]
    assert (*texts[:2], texts[-1]) == ("Upgraded.", "A new cell.", "Mine.")
    assert (release_directory / "requirements.txt").read_bytes() == b"numpy>=9"
    assert not (release_directory / "autograder/conftest.py").exists()


def test_settings_apply_to_a_notebook_saved_without_cell_ids(course):
    source = read_json(course / "source" / ASSIGNMENT / NOTEBOOK) | {"nbformat_minor": 0}
    for cell in source["cells"]:
        del cell["id"]
    write_json(course / "source" / ASSIGNMENT / NOTEBOOK, source)
    replace_in_file(course / "sarsalab.toml", "cliff_step = 15", "cliff_step = 5")
    regenerate_assignment(course)
    released = read_json(course / "release" / ASSIGNMENT / NOTEBOOK)
    assert len(released["cells"]) == len(source["cells"])
    assert "`cliff_step` (5 points)" in str(released)


def test_points_edited_on_a_check_cell_are_rejected(course):
    source = read_json(course / "source" / ASSIGNMENT / NOTEBOOK)
    find_cell(source, "check-cliff_step")["metadata"]["nbgrader"]["points"] = 40
    write_json(course / "source" / ASSIGNMENT / NOTEBOOK, source)
    result = run_nbgrader(course, "generate_assignment", ASSIGNMENT, "--force")
    assert result.code == 1
    assert "40 points for cliff_step, but sarsalab.toml gives 15" in result.output
    assert read_json(course / "source" / ASSIGNMENT / NOTEBOOK) == source


def test_leak_withdraws_the_earlier_release(course):
    with edit_source_notebook(course) as source:
        source["cells"].append(make_markdown_cell(find_written_cell(source)["source"]))
    result = run_nbgrader(course, "generate_assignment", ASSIGNMENT, "--force")
    assert result.code == 1
    assert "a model answer" in result.output
    assert "Traceback" not in result.output
    assert not (course / "release" / ASSIGNMENT).exists()
    assert not list(course.glob(".draft*"))
    assert run_nbgrader(course, "release_assignment", ASSIGNMENT).code == 1


@pytest.mark.parametrize("copy_path", [f"{ASSIGNMENT}/backup.ipynb", "week4/week4.ipynb"])
def test_renamed_copy_of_a_source_notebook_is_rejected(course, copy_path):
    write_json(course / "source" / copy_path, read_json(course / "source" / ASSIGNMENT / NOTEBOOK))
    result = run_nbgrader(course, "generate_assignment", copy_path.split("/")[0], "--force")
    assert result.code == 1
    assert copy_path in result.output
    assert not (course / "release" / copy_path).exists()


def test_unmanaged_assignments_are_generated_by_nbgrader(course):
    notebook = {**make_solved_notebook(), "cells": [find_written_cell(make_solved_notebook())]}
    write_json(course / "source/essay/essay.ipynb", notebook)
    run_nbgrader_checked(course, "generate_assignment", "essay")
    assert os.listdir(course / "release/essay") == ["essay.ipynb"]


@pytest.mark.parametrize(
    "files", [["release/notes.txt"], ["nbgrader_config.py", f"source/{ASSIGNMENT}/mine.ipynb"]]
)
def test_directory_with_conflicting_files_is_rejected(tmp_path, files):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"# mine")
    files_before = read_file_tree(tmp_path)
    with pytest.raises(UsageError, match="would overwrite"):
        release_course(tmp_path, None)
    assert read_file_tree(tmp_path) == files_before


@pytest.mark.slow
def test_existing_nbgrader_course_keeps_its_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # As when the virtual environment is not activated.
    config = b"c.CourseDirectory.release_directory = 'handouts'"
    (tmp_path / "nbgrader_config.py").write_bytes(config)
    (tmp_path / "nbgrader_config.json").write_text(
        json.dumps({"Autograde": {"create_student": False}}), encoding="utf-8"
    )
    release_course(tmp_path, None)
    assert (tmp_path / "nbgrader_config.py").read_bytes() == config
    assert (tmp_path / "handouts" / ASSIGNMENT / NOTEBOOK).exists()
    assert "Using exporter: Export" in run_nbgrader_checked(tmp_path, "export")
    submit_notebook(tmp_path, "stranger", make_solved_notebook())
    assert (
        "not in the gradebook: ['stranger']"
        in run_nbgrader(tmp_path, "autograde", ASSIGNMENT).output
    )
