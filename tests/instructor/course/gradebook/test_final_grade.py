"""Final grades through nbgrader's commands: never outdated, and read without writing."""

import csv
import shutil
from contextlib import chdir

import pytest
from bs4 import BeautifulSoup
from nbconvert import HTMLExporter

from sarsalab.errors import UsageError
from sarsalab.instructor.course.gradebook.transactions import edit_gradebook, open_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.release.command import release_course
from sarsalab.instructor.file_io import acquire_lock
from sarsalab.instructor.runner import grading_loop
from tests.instructor.batch.support import read_grades, run_grade
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    append_to_file,
    copy_minimal_course,
    create_formgrader_api,
    execute_sql,
    export_grades,
    find_cell,
    find_written_cell,
    generate_nbgrader_feedback,
    make_ten_point_notebook,
    open_nbgrader_gradebook,
    read_auto_score,
    read_json,
    replace_in_file,
    run_nbgrader,
    run_nbgrader_checked,
    set_comment,
    set_manual_grade,
    submit_notebook,
    write_json,
)

STUDENT = "ed[2]"  # An id that is also a glob pattern.


def set_due_date(course, day_in_january):
    with open_nbgrader_gradebook(course) as gradebook:
        due_date = f"2030-01-{day_in_january:02} 12:00:00 UTC"
        gradebook.update_or_create_assignment(ASSIGNMENT, duedate=due_date)


def read_stored_penalty(course):
    with open_nbgrader_gradebook(course) as gradebook:
        return gradebook.find_submission(ASSIGNMENT, STUDENT).late_submission_penalty


def make_database_read_only(course, tmp_path):
    """Use SQLite's read-only mode, because file permissions do not restrict root."""
    path = shutil.move(course / "gradebook.db", tmp_path / "read-only.db")
    db_url = f"sqlite:///file:{path.as_posix()}?mode=ro&uri=true"
    append_to_file(course / "nbgrader_config.py", f"c.CourseDirectory.db_url = {db_url!r}\n")


@pytest.fixture(scope="module")
def graded_course(tmp_path_factory):
    """One student with 10 autograded and 6 manual points, submitted on 10 January at 13:00."""
    course = copy_minimal_course(tmp_path_factory.mktemp("graded"))
    replace_in_file(course / "sarsalab.toml", "percent_per_day = 0", "percent_per_day = 25")
    directory = submit_notebook(course, STUDENT, make_ten_point_notebook("It keeps exploring."))
    (directory / "timestamp.txt").write_text("2030-01-10 13:00:00.0 UTC", encoding="utf-8")
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert export_grades(course) == {STUDENT: ""}
    set_manual_grade(course, STUDENT, 6)
    return course


@pytest.fixture
def course(graded_course, tmp_path):
    return shutil.copytree(graded_course, tmp_path / "RL [2027]" / "course")


def test_grade_reflects_due_date_and_manual_grade_without_regrading(course):
    assert export_grades(course) == {STUDENT: "16.0"}
    set_due_date(course, 9)
    assert export_grades(course) == {STUDENT: "8.0"}
    assert "(Score: 8.0 / 110.0)" in generate_nbgrader_feedback(course, STUDENT)
    set_manual_grade(course, STUDENT, 10)
    assert export_grades(course) == {STUDENT: "10.0"}
    assert "Late by 2 days. That costs 10 of the 20" in generate_nbgrader_feedback(course, STUDENT)


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT 1",
        "DROP TABLE sarsalab_entry",
        f"INSERT INTO sarsalab_entry (assignment, student_id, override) "
        f"VALUES ('{ASSIGNMENT}', 'removed', 50)",
    ],
    ids=["current", "no entry table", "entry of removed student"],
)
def test_final_grades_can_be_read_from_a_read_only_database(course, tmp_path, statement):
    set_due_date(course, 10)
    execute_sql(course, statement)
    make_database_read_only(course, tmp_path)

    assert export_grades(course) == {STUDENT: "12.0"}
    api = create_formgrader_api(course)
    rows = [
        *api.get_students(),
        *api.get_submissions(ASSIGNMENT),
        *api.get_notebook_submissions(ASSIGNMENT, ASSIGNMENT),
        *api.get_student_submissions(STUDENT),
        *api.get_student_notebook_submissions(STUDENT, ASSIGNMENT),
    ]
    assert [row["score"] for row in rows] == [12] * 5
    summaries = [api.get_assignment(ASSIGNMENT), *api.get_notebooks(ASSIGNMENT)]
    assert [summary["average_score"] for summary in summaries] == [12, 12]
    assert "(Score: 12.0 / 110.0)" in generate_nbgrader_feedback(course, STUDENT)

    with (
        pytest.raises(UsageError, match="readonly"),
        edit_gradebook(Course.open(course), ASSIGNMENT) as gradebook,
    ):
        gradebook.get_or_create_entry(STUDENT).override = 1


def test_changes_are_stored_only_by_an_edit_that_completes(course):
    with open_gradebook(Course.open(course), ASSIGNMENT) as gradebook:
        gradebook.get_or_create_entry(STUDENT).override = 1
        with pytest.raises(RuntimeError, match="read-only"):
            gradebook.commit()
    with (
        pytest.raises(KeyboardInterrupt),
        edit_gradebook(Course.open(course), ASSIGNMENT) as gradebook,
    ):
        gradebook.get_or_create_entry(STUDENT).override = 2
        raise KeyboardInterrupt
    assert export_grades(course) == {STUDENT: "16.0"}
    with edit_gradebook(Course.open(course), ASSIGNMENT) as gradebook:
        gradebook.get_or_create_entry(STUDENT).override = 3
    assert export_grades(course) == {STUDENT: "3.0"}


def test_editing_deletes_the_entry_of_a_removed_student(course):
    run_nbgrader_checked(course, "db", "student", "remove", STUDENT, "--force")
    with edit_gradebook(Course.open(course), ASSIGNMENT):
        pass
    assert execute_sql(course, "SELECT * FROM sarsalab_entry") == []


def test_late_penalty_is_stored_by_autograde_and_release_but_not_by_export(course):
    set_due_date(course, 10)
    assert export_grades(course, "late_submission_penalty") == {STUDENT: "4.0"}
    assert read_stored_penalty(course) == 0
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert read_stored_penalty(course) == 4
    replace_in_file(course / "sarsalab.toml", "linear_epsilon = 10", "linear_epsilon = 30")
    release_course(course, None)
    assert read_stored_penalty(course) == 9


def test_resubmission_has_no_grade_until_autograded_and_manually_graded(course):
    submit_notebook(course, STUDENT, make_ten_point_notebook("A revised answer."))
    assert "Handed in again" in export_grades(course, "cause")[STUDENT]
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert "to be marked again" in export_grades(course, "cause")[STUDENT]
    assert export_grades(course) == {STUDENT: ""}
    set_manual_grade(course, STUDENT, 6)
    assert export_grades(course) == {STUDENT: "16.0"}


@pytest.mark.slow
def test_changed_points_and_prose_give_consistent_text_and_scores(course):
    source_path = course / "source" / ASSIGNMENT / NOTEBOOK
    edited_source = read_json(source_path)
    first_cell = edited_source["cells"][0]
    first_cell["source"] = "".join(first_cell["source"]) + "\n\nDue on Friday."
    find_written_cell(edited_source)["metadata"]["nbgrader"]["points"] = 5
    for old_points, new_points in [(10, 0), (0, 20)]:
        write_json(source_path, edited_source)  # As an editor that was left open would.
        replace_in_file(
            course / "sarsalab.toml",
            f"linear_epsilon = {old_points}",
            f"linear_epsilon = {new_points}",
        )
        release_course(course, None)
        assert export_grades(course) == {STUDENT: ""}
    assert read_auto_score(course, STUDENT) == 20  # The recorded 10 / 10 survives the 0 points.
    released_text = str(read_json(course / "release" / ASSIGNMENT / NOTEBOOK))
    for text in ("worth 110 points", "`linear_epsilon` (20 points)", "*5 points", "Due on Friday."):
        assert text in released_text

    page = generate_nbgrader_feedback(course, STUDENT)
    assert "Marked above its points" in page
    assert "Score: 20.0 / 20.0" in page
    assert page.count("The exercises are worth") == 1
    assert "10 / 10" not in page
    set_manual_grade(course, STUDENT, 5)
    assert export_grades(course) == {STUDENT: "25.0"}


def test_changed_weight_blanks_the_grade_and_is_applied_without_running_code(course):
    notebook = make_ten_point_notebook()
    cell = find_cell(notebook, "linear_epsilon")
    cell["source"] = "".join(cell["source"]).replace("max(epsilon_min, ", "(")
    submit_notebook(course, "no_floor", notebook)
    config_path = course / "sarsalab.toml"
    append_to_file(config_path, "[weights.cliff_walking]\nlinear_epsilon.no_floor = 0.25\n")
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert export_grades(course) == {STUDENT: "16.0", "no_floor": "2.5"}
    replace_in_file(config_path, "no_floor = 0.25", "no_floor = 0.9")
    assert export_grades(course) == {STUDENT: "16.0", "no_floor": ""}
    assert "Graded" not in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert export_grades(course) == {STUDENT: "16.0", "no_floor": "9.0"}
    autograded_text = str(read_json(course / "autograded/no_floor" / ASSIGNMENT / NOTEBOOK))
    assert "9 / 10" in autograded_text
    assert "2.5 / 10" not in autograded_text


def test_html_in_a_comment_is_text_in_nbgrader_feedback(course):
    markup = "<script>injected()</script> <img src=x onerror=injected()> [x](javascript:injected())"
    set_comment(course, STUDENT, f"**Good.** {markup}")
    with edit_gradebook(Course.open(course), ASSIGNMENT) as gradebook:
        gradebook.get_or_create_entry(STUDENT).comment = f"Overall:\n\n{markup}"
    page = BeautifulSoup(generate_nbgrader_feedback(course, STUDENT), "html.parser")
    assert not [tag for tag in page.select("script, img, a") if "injected" in str(tag)]
    assert page.text.count("<script>injected()</script>") == 2
    assert page.find("strong", string="Good.")


def test_formgrader_submission_list_and_page_show_lateness_and_final_grade(course):
    set_due_date(course, 1)
    api = create_formgrader_api(course)
    assert api.autograde(ASSIGNMENT, STUDENT)["success"]
    [row] = api.get_notebook_submissions(ASSIGNMENT, ASSIGNMENT)
    assert (row["score"], row["first_name"]) == (0, "[Late by 10 days. Loses 16.]")
    resources = {"submission_id": row["id"], "assignment_id": ASSIGNMENT, "student": STUDENT}
    notebook_path = str(course / "autograded" / STUDENT / ASSIGNMENT / NOTEBOOK)
    html, _ = HTMLExporter(config=api.config).from_filename(notebook_path, resources=resources)
    headline = BeautifulSoup(html, "html.parser").select_one(".alert h3")
    assert headline.text.startswith("Final grade: 0 / 110")


def test_formgrader_student_lists_and_averages_show_final_grades(course):
    set_due_date(course, 10)
    api = create_formgrader_api(course)
    rows = [
        *api.get_students(),
        *api.get_student_notebook_submissions(STUDENT, ASSIGNMENT),
        *api.get_student_submissions(STUDENT),
    ]
    assert [row["score"] for row in rows] == [12, 12, 12]
    summaries = [api.get_assignment(ASSIGNMENT), *api.get_notebooks(ASSIGNMENT)]
    assert [summary["average_score"] for summary in summaries] == [12, 12]
    submit_notebook(course, "new", make_ten_point_notebook("Not graded yet."))
    assert {row["student"] for row in api.get_submissions(ASSIGNMENT)} == {STUDENT, "new"}
    assert {row["id"] for row in api.get_students()} == {STUDENT, "new"}


def test_unreadable_submission_is_explained_in_formgrader_and_can_be_graded_manually(course):
    directory = course / "submitted/pdf" / ASSIGNMENT
    directory.mkdir(parents=True)
    (directory / "work.pdf").write_bytes(b"%PDF-1.7")
    api = create_formgrader_api(course)
    error = api.autograde(ASSIGNMENT, "pdf")["error"]
    assert error.startswith(f"{ASSIGNMENT} has no score for pdf.")
    rows = {row["student"]: row for row in api.get_notebook_submissions(ASSIGNMENT, ASSIGNMENT)}
    assert rows["pdf"]["flagged"]
    assert "work.pdf is a PDF" in rows["pdf"]["first_name"]
    assert export_grades(course)["pdf"] == ""

    with open_nbgrader_gradebook(course) as gradebook:
        grade_cells = gradebook.find_notebook(ASSIGNMENT, ASSIGNMENT).grade_cells
        grade_ids = [cell.name for cell in grade_cells]
    for grade_id in grade_ids:
        set_manual_grade(course, "pdf", 2, grade_id)
    page = generate_nbgrader_feedback(course, "pdf")
    assert "Final grade: 14 / 110" in page
    assert "is a PDF" not in page


def test_export_and_sheet_preserve_names_and_ids(course, tmp_path):
    submit_notebook(course, "学生", make_ten_point_notebook())
    with open_nbgrader_gradebook(course) as gradebook:
        gradebook.update_or_create_student(STUDENT, last_name="Example, Jr.", first_name="=Ed")
    assert export_grades(course) == {STUDENT: "16.0", "学生": ""}
    with open(course / "grades.csv", encoding="utf-8") as file:
        assert ["Example, Jr.", "'=Ed"] in [row[4:6] for row in csv.reader(file)]
    (tmp_path / "roster.csv").write_text(f"id\n{STUDENT}\n学生\n", encoding="utf-8")
    with chdir(tmp_path):
        assert run_grade(course / "submitted", "out", "--sheet", "roster.csv") == 0
    filled_sheet = (tmp_path / "out/filled-sheet.csv").read_text(encoding="utf-8-sig")
    assert filled_sheet.split()[1:] == [f"{STUDENT},16", "学生,10"]
    assert "Example, Jr." in read_grades(tmp_path / "out")[STUDENT]["name"]


def test_concurrent_autograde_is_rejected(course):
    with acquire_lock(course / ".sarsalab" / f"{ASSIGNMENT}.lock", ""):
        assert "Another command is grading" in run_nbgrader(course, "autograde", ASSIGNMENT).output


def test_interrupted_autograde_prints_no_traceback(course, monkeypatch):
    def raise_keyboard_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(grading_loop, "grade_submissions", raise_keyboard_interrupt)
    result = run_nbgrader(course, "autograde", ASSIGNMENT)
    assert result.code == 1
    assert "Interrupted" in result.output
    assert "Traceback" not in result.output
