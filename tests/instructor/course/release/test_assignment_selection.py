"""Which assignments and exercises a course releases, and by which rules."""

import os
import shutil
import subprocess
import sys

import pytest

from sarsalab.instructor.course.config import edit_config, load_config
from sarsalab.instructor.course.release.command import release_course
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    copy_released_course,
    find_cell,
    make_solved_notebook,
    read_auto_score,
    read_json,
    replace_in_file,
    run_nbgrader,
    run_nbgrader_checked,
    submit_notebook,
    write_json,
)
from tests.support import BUNDLED_ASSIGNMENTS


@pytest.fixture
def course(tmp_path):
    return copy_released_course(tmp_path)


def regenerate_assignment(course):
    return run_nbgrader(course, "generate_assignment", ASSIGNMENT, "--force")


def test_course_releases_only_its_listed_assignments(course):
    deleted_name, *unlisted_names = (
        name for name in BUNDLED_ASSIGNMENTS.names if name != ASSIGNMENT
    )
    shutil.rmtree(course / "source" / deleted_name)
    with edit_config(course) as settings:
        settings["assignments"] = [ASSIGNMENT, deleted_name]
    for _ in range(2):
        release_course(course, None)
        assert os.listdir(course / "release") == [ASSIGNMENT]
        assert load_config(course).assignment_names == (ASSIGNMENT,)
    assert not (course / "source" / deleted_name).exists()
    assert (
        "add it to `assignments`"
        in run_nbgrader(course, "generate_assignment", unlisted_names[0]).output
    )


@pytest.mark.slow
def test_zero_point_exercise_becomes_given_code_after_grading(course):
    submit_notebook(
        course,
        "student_01",
        make_solved_notebook(linear_epsilon="def linear_epsilon(*_):\n    return 9"),
    )
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    replace_in_file(course / "sarsalab.toml", "linear_epsilon = 10", "linear_epsilon = 0")
    replace_in_file(course / "sarsalab.toml", "cliff_step = 15", "cliff_step = 25")
    assert regenerate_assignment(course).code == 0

    release_directory = shutil.copytree(course / "release" / ASSIGNMENT, course.parent / "fetched")
    given_source = "".join(
        find_cell(read_json(release_directory / NOTEBOOK), "linear_epsilon")["source"]
    )
    assert "return max(" in given_source and "SOLUTION" not in given_source
    assert "NotImplemented" in str(
        find_cell(read_json(release_directory / NOTEBOOK), "sarsa_update")
    )
    write_json(release_directory / NOTEBOOK, make_solved_notebook(linear_epsilon=""))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "autograder/"], cwd=release_directory, capture_output=True
    )
    assert (result.returncode, b"Score: 100 / 100" in result.stdout) == (0, True)
    assert "100 / 100" in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert read_auto_score(course, "student_01") == 100


def test_exercise_graded_by_another_assignment_is_not_given(course):
    replace_in_file(course / "sarsalab.toml", "epsilon_greedy = 15", "epsilon_greedy = 0")
    result = regenerate_assignment(course)
    assert result.code == 1 and "grades it" in result.output
    with edit_config(course) as settings:
        settings["assignments"] = [ASSIGNMENT]
    assert regenerate_assignment(course).code == 0
    assert "rng.random()" in str(read_json(course / "release" / ASSIGNMENT / NOTEBOOK))


@pytest.mark.parametrize(
    ("cell_id", "old", "new", "expected_error"),
    [
        ("given-constants", "-100", "-50", "says -50 where the rule is -100"),
        ("before-cliff_step", "−100", "−50", "says -50 where the rule is -100"),
        ("cliff_step", "gives CLIFF_REWARD", "gives -50", "says -50 where the rule is -100"),
        ("cliff_step", "START, CLIFF_REWARD", "START, -50", "cliff_step fails the checks"),
        ("cliff_step", "START, CLIFF_REWARD", "START, -100", None),
        ("before-cliff_step", "state 11 is not next to state 12", "23 is not next to 24", None),
    ],
)
def test_rule_change_in_the_source_notebook_is_rejected(course, cell_id, old, new, expected_error):
    path = course / "source" / ASSIGNMENT / NOTEBOOK
    source = read_json(path)
    text = "".join(find_cell(source, cell_id)["source"])
    assert old in text
    find_cell(source, cell_id)["source"] = text.replace(old, new)
    write_json(path, source)
    result = regenerate_assignment(course)
    assert result.code == bool(expected_error)
    if expected_error:
        assert expected_error in result.output and f"--from {ASSIGNMENT}" in result.output
        assert "50" not in str(
            find_cell(read_json(course / "release" / ASSIGNMENT / NOTEBOOK), cell_id)["source"]
        )


def test_regrade_lists_changed_scores(course):
    submit_notebook(
        course,
        "student_01",
        make_solved_notebook(linear_epsilon="def linear_epsilon(*_):\n    return 9"),
    )
    assert "changed for" not in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    submit_notebook(course, "student_01", make_solved_notebook())
    assert "changed for student_01: 90 -> 100" in run_nbgrader_checked(
        course, "autograde", ASSIGNMENT
    )
