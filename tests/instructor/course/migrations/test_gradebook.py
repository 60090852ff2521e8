"""Submissions that were graded in format 1, in a course that was upgraded but never regraded."""

import shutil

import pytest

from sarsalab.instructor.course.gradebook.transactions import edit_gradebook
from sarsalab.instructor.course.layout import Course
from tests.instructor.course.support import (
    ASSIGNMENT,
    copy_minimal_course,
    execute_sql,
    export_grades,
    make_code_cell,
    make_ten_point_notebook,
    run_nbgrader_checked,
    set_manual_grade,
    submit_notebook,
)

STUDENT = "student_01"
ANSWER = "It keeps exploring."


def read_digests(course):
    return execute_sql(course, "SELECT student_id, files, answers FROM sarsalab_entry ORDER BY 1")


def submit_with_timestamp(course, student_id, notebook, day_in_january):
    timestamp_path = submit_notebook(course, student_id, notebook) / "timestamp.txt"
    timestamp_path.write_text(f"2030-01-{day_in_january:02} 12:00:00.0 UTC", encoding="utf-8")


def store_migration(course):
    with edit_gradebook(Course.open(course), ASSIGNMENT):
        pass


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    course = copy_minimal_course(tmp_path_factory.mktemp("graded"))
    submit_with_timestamp(course, STUDENT, make_ten_point_notebook(ANSWER), 1)
    submit_with_timestamp(course, "blank", make_ten_point_notebook(), 1)
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    set_manual_grade(course, STUDENT, 6)
    return course


@pytest.fixture(params=["DROP TABLE sarsalab_entry", "DELETE FROM sarsalab_entry"])
def course(graded_course, tmp_path, request):
    course = shutil.copytree(graded_course, tmp_path / "course")
    execute_sql(course, request.param)
    return course


def test_reading_keeps_the_grades_and_stores_nothing(course):
    database_before = (course / "gradebook.db").read_bytes()
    assert export_grades(course) == {STUDENT: "16.0", "blank": "10.0"}
    assert (course / "gradebook.db").read_bytes() == database_before


def test_first_edit_stores_the_digests_that_grading_would(course, graded_course):
    store_migration(course)
    assert read_digests(course) == read_digests(graded_course)

    # With a stored digest, a change is detected even though the timestamp is the same.
    submit_notebook(course, STUDENT, make_ten_point_notebook("A revised answer."))
    store_migration(course)
    assert read_digests(course) == read_digests(graded_course)
    assert export_grades(course)[STUDENT] == ""


@pytest.mark.parametrize(
    ("new_answer", "expected_grade"), [(ANSWER, "16.0"), ("A revised answer.", "")]
)
def test_resubmission_invalidates_the_manual_grade_only_if_the_answer_changed(
    course, new_answer, expected_grade
):
    notebook = make_ten_point_notebook(new_answer)
    notebook["cells"].append(make_code_cell("scratch = 1"))
    submit_with_timestamp(course, STUDENT, notebook, 2)
    assert "Handed in again" in export_grades(course, "cause")[STUDENT]
    run_nbgrader_checked(course, "autograde", ASSIGNMENT, f"--student={STUDENT}")
    assert export_grades(course) == {STUDENT: expected_grade, "blank": "10.0"}


def test_invalidated_manual_grade_stays_invalid_until_confirmed(course):
    execute_sql(course, "UPDATE grade SET needs_manual_grade = 1 WHERE manual_score = 6")
    assert "to be marked again" in export_grades(course, "cause")[STUDENT]
    store_migration(course)
    assert "to be marked again" in export_grades(course, "cause")[STUDENT]
    set_manual_grade(course, STUDENT, 6)
    assert export_grades(course)[STUDENT] == "16.0"


def test_grades_survive_when_the_files_were_archived(course):
    shutil.rmtree(course / "submitted")
    shutil.rmtree(course / "autograded")
    store_migration(course)
    assert export_grades(course) == {STUDENT: "16.0", "blank": "10.0"}
