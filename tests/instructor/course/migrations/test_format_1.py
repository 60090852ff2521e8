"""Upgrading a course of format 1.

version-1.tar.xz holds a course and its results, as commit 454fad5 wrote them. It has two
assignments, changed points (0 for `epsilon_greedy`), four edited or added cells, and two synthetic
students, one with a manual grade and a comment.
"""

import shutil
import subprocess
import sys

import pytest

from sarsalab.engine.result import Result
from sarsalab.instructor.cli import main
from sarsalab.instructor.course.config import load_config
from tests.instructor.course.migrations.support import extract_archive
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    open_nbgrader_gradebook,
    read_code_cells,
    read_json,
    run_nbgrader,
    run_nbgrader_checked,
)
from tests.notebook.support import extract_figures, find_errors, get_output_text, start_kernel


@pytest.fixture
def course(tmp_path):
    return extract_archive("version-1.tar.xz", tmp_path) / "course"


def read_stored_grades(course):
    with open_nbgrader_gradebook(course) as gradebook:
        return {
            notebook.student.id: (
                notebook.score,
                notebook.needs_manual_grade,
                {comment.comment for comment in notebook.comments},
            )
            for notebook in gradebook.notebook_submissions(ASSIGNMENT, ASSIGNMENT)
        }


def test_commands_reject_a_course_that_is_not_upgraded(course, tmp_path, capsys):
    grades_before = read_stored_grades(course)
    for command in (
        ("autograde", ASSIGNMENT, "--force"),
        ("generate_assignment", ASSIGNMENT, "-f"),
        ("export",),
    ):
        assert run_nbgrader(course, *command).code == 1
    assert (
        main(["grade", str(course), "--assignment", ASSIGNMENT, "--out", str(tmp_path / "o")]) == 2
    )
    assert "Run `sarsalab release" in capsys.readouterr().err
    assert read_stored_grades(course) == grades_before and not (course / "grades.csv").exists()


def test_upgrade_preserves_grades_comments_and_edits(course, tmp_path, capsys):
    grades_before = read_stored_grades(course)
    assert grades_before["student_01"] == (107, False, {None, "Well argued."})
    assert main(["release", str(course)]) == 0
    assert read_stored_grades(course) == grades_before
    assert load_config(course).assignment_names == (ASSIGNMENT, "mountain_car")
    assert "cliff_step = 30  # ours" in (course / "sarsalab.toml").read_text(encoding="utf-8")
    release_directory = course / "release" / ASSIGNMENT
    assert not (release_directory / "autograder/public").exists()
    assert "See the slides of week 4." in str(read_json(release_directory / NOTEBOOK))
    assert "NotImplemented" in read_code_cells(release_directory / NOTEBOOK)["epsilon_greedy"]

    cells = read_code_cells(course / "source" / ASSIGNMENT / NOTEBOOK)
    cell_ids = "setup", "given-constants", "cliff_step", "check-cliff_step", "walk", "mine"
    with start_kernel(release_directory) as kernel:
        outputs = kernel.run_all({name: cells[name] for name in cell_ids})
    assert not any(map(find_errors, outputs.values())) and extract_figures(outputs["walk"])
    assert "Due on Friday." in get_output_text(outputs["setup"]) and "30/30" in get_output_text(
        outputs["check-cliff_step"]
    )

    # As if the earlier checks had given another score.
    with open_nbgrader_gradebook(course) as gradebook:
        gradebook.find_grade(
            "check-cliff_step", ASSIGNMENT, ASSIGNMENT, "student_02"
        ).auto_score -= 2
        gradebook.db.commit()
    results = tmp_path / "results"
    assert Result.from_json(read_json(results / "student_02/results.json")).score == 92
    assert main(["grade", str(course), "--assignment", ASSIGNMENT, "--out", str(results)]) == 0
    score = read_json(results / "student_02/results.json")["score"]
    assert f"have changed (1):\n  student_02: 90 -> {score}\n" in capsys.readouterr().out
    assert read_stored_grades(course) == grades_before | {
        "student_02": (score, *grades_before["student_02"][1:])
    }
    run_nbgrader_checked(course, "generate_feedback", ASSIGNMENT)
    run_nbgrader_checked(course, "export")
    assert "107.0" in (course / "grades.csv").read_text(encoding="utf-8")


def test_old_release_still_runs_its_self_check(course):
    release_directory = course / "release" / ASSIGNMENT
    submission_path = course / "submitted/student_02" / ASSIGNMENT / NOTEBOOK
    shutil.copy(submission_path, release_directory)
    command = [sys.executable, "-m", "pytest", "autograder/"]
    assert b"22 / 30" in subprocess.run(command, cwd=release_directory, capture_output=True).stdout
    cells = read_code_cells(submission_path)
    with start_kernel(release_directory) as kernel:
        outputs = kernel.run_all({name: cells[name] for name in list(cells)[:5]})
    assert "22/30" in get_output_text(outputs["check-cliff_step"])
