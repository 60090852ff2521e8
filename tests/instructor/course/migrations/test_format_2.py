"""Courses that version 0.2 wrote keep working.

version-2.tar.xz was written by commit 782cbea. It contains:

- `course/`, with three released assignments: `cliff_walking`; `my_cliff`, an edited copy of it; and
  `week_4`, which has the authoring guide's `softmax_sarsa`. Four synthetic students have grades,
  manual grades, a comment, an override, a partner and a late penalty.
- `<assignment>.zip` and `<assignment>-marks.csv`, which were imported, and the `export.csv` after.
- `copies/`, a course with an unedited copy of every bundled assignment.

To keep it small, the recordings and standalone notebooks of the two cliff assignments are left out.
"""

import csv
import shutil
from itertools import count

import pytest

from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.instructor import file_io
from sarsalab.instructor.authoring import build_cache
from sarsalab.instructor.authoring.validation import is_validated
from sarsalab.instructor.course.gradebook.term import read_term_grades
from sarsalab.instructor.course.gradebook.transactions import edit_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations import assignments
from sarsalab.instructor.course.migrations.assignments import BACKUP_DIRECTORY, migrate_assignments
from tests.instructor.course.migrations.support import extract_archive
from tests.instructor.course.release.support import read_file_tree
from tests.instructor.course.support import (
    check_source,
    open_nbgrader_gradebook,
    read_json,
    replace_in_file,
    run_nbgrader_checked,
    run_sarsalab,
)

RELEASED_NAMES = ("week_4", "my_cliff", "cliff_walking")
COPIED_NAMES = (
    "bandits",
    "beyond_sarsa",
    "cliff_walking",
    "dynamic_programming",
    "mountain_car",
    "policy_gradient",
)
GRADE_COLUMNS = ("raw_score", "late_submission_penalty", "score", "max_score")


@pytest.fixture
def snapshot(tmp_path):
    return extract_archive("version-2.tar.xz", tmp_path)


@pytest.fixture
def course(snapshot):
    return snapshot / "course"


def read_export(path):
    with path.open(encoding="utf-8") as file:
        return {
            (row["assignment"], row["student_id"]): [row[column] for column in GRADE_COLUMNS]
            for row in csv.DictReader(file)
        }


def read_stored_grades(course):
    """Return the automatic scores, manual grades and comments of every submission."""
    with open_nbgrader_gradebook(course) as gradebook:
        return {
            (name, notebook.student.id): (
                {grade.name: (grade.auto_score, grade.manual_score) for grade in notebook.grades},
                {comment.name: comment.manual_comment for comment in notebook.comments},
            )
            for name in RELEASED_NAMES
            for notebook in gradebook.notebook_submissions(name, name)
        }


def assert_export_is_unchanged(course):
    run_nbgrader_checked(course, "export")
    assert read_export(course / "grades.csv") == read_export(course.parent / "export.csv")


def grade_download(course, name):
    """Grade the archived download again, without its manual grades, and return the output."""
    output_directory = course.parent / f"results-{name}"
    options = ("--assignment", name, "--course", course, "--out", output_directory, "--jobs", 1)
    assert run_sarsalab("grade", course.parent / f"{name}.zip", *options) == 0
    return output_directory


def assert_comments_reach_students(output_directory):
    for student, comment in [("101", "Well argued."), ("103", "Regraded as agreed.")]:
        assert comment in (output_directory / student / "feedback.html").read_text(encoding="utf-8")


def test_migration_carries_validations_over_and_keeps_the_originals(course):
    original_files = read_file_tree(course)
    mistake_rows = (course / "reference/my_cliff/proof.txt").read_bytes().splitlines()[1:]
    migrate_assignments(course)

    assert all(map(is_validated, AssignmentRegistry(course)))
    assert (course / "reference/my_cliff/proof.txt").read_bytes().splitlines()[1:] == mistake_rows
    changed_files = {
        path: content
        for path, content in original_files.items()
        if path.name != "proof.txt" and (course / path).read_bytes() != content
    }
    assert changed_files == read_file_tree(course / BACKUP_DIRECTORY) != {}
    assert_export_is_unchanged(course)


def test_edit_since_the_last_release_is_not_validated(course):
    replace_in_file(course / "reference/my_cliff/solution.py", "-50", "-25")
    migrate_assignments(course)
    registry = AssignmentRegistry(course)
    assert not is_validated(registry["my_cliff"])
    assert is_validated(registry["week_4"])


@pytest.mark.slow
def test_migration_killed_before_any_write_is_completed_by_the_next(course, tmp_path, monkeypatch):
    for name in ("source", "release", "standalone", "submitted", "autograded", ".sarsalab"):
        shutil.rmtree(course / name)
    expected_course = shutil.copytree(course, tmp_path / "expected")
    migrate_assignments(expected_course)

    for allowed_write_count in count():
        interrupted_course = shutil.copytree(course, tmp_path / f"killed-{allowed_write_count}")
        remaining_writes = iter(range(allowed_write_count))

        def write_until_killed(path, content, remaining_writes=remaining_writes):
            if next(remaining_writes, None) is None:
                raise KeyboardInterrupt
            file_io.write_file(path, content)

        try:
            with monkeypatch.context() as patch:
                patch.setattr(assignments, "write_file", write_until_killed)
                patch.setattr(build_cache, "write_file", write_until_killed)
                migrate_assignments(interrupted_course)
        except KeyboardInterrupt:
            migrate_assignments(interrupted_course)
            assert read_file_tree(interrupted_course) == read_file_tree(expected_course)
        else:
            break
    assert allowed_write_count > 10


@pytest.mark.parametrize(
    "name", ["week_4", *(pytest.param(name, marks=pytest.mark.slow) for name in RELEASED_NAMES[1:])]
)
def test_grade_works_without_a_release_and_changes_no_grade(course, name):
    stored_grades = read_stored_grades(course)
    assert_comments_reach_students(grade_download(course, name))
    assert read_stored_grades(course) == stored_grades
    assert_export_is_unchanged(course)


def test_autograde_works_without_a_release(course):
    stored_grades = read_stored_grades(course)
    assert "100 / 100" in run_nbgrader_checked(course, "autograde", "my_cliff")
    assert read_stored_grades(course) == stored_grades
    assert_export_is_unchanged(course)


def test_check_works_without_a_release(course):
    solution = (course / "reference/my_cliff/solution.py").read_text(encoding="utf-8")
    assert check_source(course, solution, "--assignment", "my_cliff")["score"] == 100


@pytest.mark.slow
def test_release_keeps_grades_and_edits_without_validating_again(course, capsys):
    stored_grades = read_stored_grades(course)
    assert run_sarsalab("release", course) == 0
    assert "Validated" not in capsys.readouterr().out
    assert read_stored_grades(course) == stored_grades
    assert_export_is_unchanged(course)

    released_notebook = str(read_json(course / "release/my_cliff/my_cliff.ipynb"))
    assert "See the slides of week 4." in released_notebook
    assert "-1.0, -50.0, 0.0" in released_notebook
    assert not (course / "release/my_cliff/autograder/sarsalab/text.py").exists()

    assert_comments_reach_students(grade_download(course, "my_cliff"))
    assert read_stored_grades(course) == stored_grades
    assert_export_is_unchanged(course)


def test_migrated_labs_and_checks_import(snapshot):
    migrate_assignments(snapshot / "copies")
    copies = list(AssignmentRegistry(snapshot / "copies"))
    assert len(copies) == len(COPIED_NAMES)
    for copy in copies:
        assert copy.import_module("assignments", "lab")
        assert all(copy.load_checks(exercise) for exercise in copy.exercise_names)


@pytest.mark.slow
@pytest.mark.parametrize("original", COPIED_NAMES)
def test_migrated_copy_gives_its_solution_full_points(snapshot, original):
    name = f"my_{original}"
    solution = (snapshot / "copies/reference" / name / "solution.py").read_text(encoding="utf-8")
    assert check_source(snapshot / "copies", solution, "--assignment", name)["score"] == 100


def test_first_edit_upgrades_to_format_3_and_changes_no_grade(course):
    database_before = (course / "gradebook.db").read_bytes()
    term_before = read_term_grades(Course.open(course))
    assert (course / "gradebook.db").read_bytes() == database_before
    assert any(cell.mistakes for one in term_before.students for cell in one.cells.values())
    grades_before = read_stored_grades(course)

    with edit_gradebook(Course.open(course), "cliff_walking") as gradebook:
        fields = {change.field for change in gradebook.list_changes()}
    assert fields >= {"score", "comment", "override", "partners"}
    assert "format_version = 3" in (course / "sarsalab.toml").read_text(encoding="utf-8")
    assert read_term_grades(Course.open(course)) == term_before
    assert read_stored_grades(course) == grades_before
