"""A course over a term: the roster, other terms, reruns, the history and the calendar."""

import json
import os
import re
import sqlite3
import threading
import zipfile
from datetime import datetime

import pytest
from nbconvert import HTMLExporter

from sarsalab.errors import ConfigError
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.gradebook.term import read_term_grades
from sarsalab.instructor.course.gradebook.transactions import edit_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.lock import lock_course
from sarsalab.instructor.course.release.command import release_course
from tests.instructor.batch.support import read_feedback, read_grades, read_results
from tests.instructor.course.gradebook.support import (
    FIRST,
    QUESTION,
    SECOND,
    Term,
    make_notebook,
    read_csv,
    share_outcomes,
)
from tests.instructor.course.support import (
    create_formgrader_api,
    execute_sql,
    find_cell,
    open_nbgrader_gradebook,
    read_json,
    run_sarsalab,
)

CANVAS_HEADER = "Student,ID,Section,hw1 ({})\nPoints Possible,,,105\n"


@pytest.fixture
def term(tmp_path, monkeypatch):
    share_outcomes(monkeypatch)
    return Term(tmp_path)


@pytest.fixture
def graded_term(term):
    """Ann's answer awaits a manual grade, Bob has a final 60, and Cy has submitted nothing."""
    participants = [
        (11, "Ann Lee", make_notebook("It waits."), 1),
        (12, "Bob Ito", make_notebook(is_correct=False), 1),
        (13, "Cy Park", None, None),
    ]
    assert term.grade(*term.write_moodle_files("a", participants)) == 0
    return term


def test_sections_with_one_participant_number_stay_separate(graded_term, capsys):
    term = graded_term
    assert term.import_marks("id,override,comment\n11,42,Private.") == 0
    assert term.grade(*term.write_moodle_files("b", [(11, "Dee Roy", make_notebook(), 2)])) == 0
    assert term.read_final_grades() == {"11": "42", "11-dee-roy": "100", "12": "60"}
    assert "Private." not in read_feedback(term.output, "11-dee-roy")
    assert [row["Grade"] for row in read_csv(term.output / "filled-sheet.csv")] == ["100"]
    with zipfile.ZipFile(term.output / "feedback.zip") as archive:
        assert archive.namelist() == ["Dee Roy_11_assignsubmission_file_feedback.html"]
    assert term.import_marks("id,override\n11,1") == 2
    assert "Write 11-ann-lee or 11-dee-roy" in capsys.readouterr().err
    assert term.import_marks("id,override\n11-dee-roy,1") == 0
    assert term.read_final_grades()["11-dee-roy"] == "1"


@pytest.mark.parametrize("has_worksheet", [True, False])
def test_student_is_one_person_under_new_participant_numbers(graded_term, has_worksheet):
    term = graded_term
    notebook = make_notebook(assignment=SECOND)
    arguments = term.write_moodle_files(
        "second", [(11, "Bob Ito", notebook, 9), (21, "Ann Lee", notebook, 9)]
    )
    assert term.grade(*arguments[: 3 if has_worksheet else 1], assignment=SECOND) == 0
    assert term.read_final_grades(SECOND) == {"11": "100", "21": "100"}
    students = term.read_students()
    totals = {name: (student.total, student.max_total) for name, student in students.items()}
    unlisted_total = None if has_worksheet else 0
    assert totals == {
        "Ann Lee": (None, 210),
        "Bob Ito": (160, 210),
        "Cy Park": (unlisted_total, 210),
    }
    rows = create_formgrader_api(term.course).get_students()
    assert {row["last_name"]: (row["score"], row["max_score"]) for row in rows} == totals
    assert students["Bob Ito"].cells[SECOND].directory_name == "11"
    cell = students["Bob Ito"].cells[FIRST]
    assert (cell.submission_id, cell.output_directory) == ("12", term.output)
    [mistake] = cell.mistakes["best_episode"]
    assert (mistake.name, "lowest return" in mistake.hint) == ("worst_episode", True)


@pytest.mark.parametrize("source", ["worksheet", "download only", "course-wide sheet"])
def test_section_is_pending_until_its_download_is_imported(term, source):
    names = {11: "Ann Lee", 12: "Bob Ito", 13: "Cy Park", 21: "Dee Roy", 22: "Eve Kim"}

    def grade_section(assignment, submitter_ids, absent_ids=()):
        notebook = make_notebook(assignment=assignment)
        if source == "worksheet":
            participants = [(user, names[user], notebook, 9) for user in submitter_ids]
            participants += [(user, names[user], None, None) for user in absent_ids]
            arguments = term.write_moodle_files("section", participants)
        else:
            files = {
                f"{names[user].replace(' ', '').lower()}_{user}_9{user}_a.ipynb": notebook
                for user in submitter_ids
            }
            arguments = [term.write_zip("section.zip", files)]
        if source == "course-wide sheet":
            rows = "".join(f"{name},{user},A,\n" for user, name in names.items())
            header = CANVAS_HEADER.format(7).replace(FIRST, assignment)
            arguments += ["--sheet", term.write_file("sheet.csv", header + rows)]
        assert term.grade(*arguments, assignment=assignment) == 0

    def read_totals():
        return [student.total for student in read_term_grades(Course.open(term.course)).students]

    grade_section(FIRST, [11, 12, 13])
    grade_section(FIRST, [21, 22])
    grade_section(SECOND, [11, 12], [13])
    assert read_totals() == [200, 200, 100, None, None]
    assert [row["score"] for row in term.export_rows(SECOND)[2:]] == ["0.0", "", ""]
    grade_section(SECOND, [21], [22])
    assert read_totals() == [200, 200, 100, 200, 100]


def test_override_or_removal_resolves_a_student_who_is_in_no_sheet(graded_term):
    term = graded_term
    arguments = term.write_moodle_files("b", [(21, "Dee Roy", make_notebook(assignment=SECOND), 9)])
    assert term.grade(*arguments, assignment=SECOND) == 0
    assert term.read_students()["Dee Roy"].total is None
    assert term.import_marks("id,override\n21,0") == 0
    term.remove_student("13")
    totals = {name: student.total for name, student in term.read_students().items()}
    assert totals == {"Ann Lee": None, "Bob Ito": None, "Dee Roy": 100}


def grade_blackboard(term, assignment, date, logins):
    notebook = make_notebook(assignment=assignment)
    files = {f"HW_{login}_attempt_{date}-12-00-00_a.ipynb": notebook for login in logins}
    return term.grade(term.write_zip("blackboard.zip", files), assignment=assignment)


@pytest.mark.parametrize(
    ("due_dates", "exit_code"),
    [
        ({SECOND: "2030-02-04"}, 2),
        ({FIRST: "2030-01-04"}, 2),
        ({SECOND: "2029-12-15"}, 0),
        ({FIRST: "2029-11-10", SECOND: "2030-03-01"}, 0),
        ({SECOND: "2029-07-01"}, 0),
    ],
)
def test_download_from_months_before_every_due_date_is_rejected(term, due_dates, exit_code):
    lines = [f"{name} = {date} 23:59:00\n" for name, date in due_dates.items()]
    term.write_config("[due]\n" + "".join(lines))
    assert grade_blackboard(term, SECOND, "2029-11-01", ["ann"]) == exit_code
    assert len(term.read_students()) == (0 if exit_code else 1)


def test_download_from_months_before_the_other_work_is_rejected(term, capsys):
    assert grade_blackboard(term, FIRST, "2030-01-04", ["ann", "bob"]) == 0
    assert grade_blackboard(term, SECOND, "2029-11-01", ["bob", "cy", "dee"]) == 2
    assert "sarsalab rollover" in capsys.readouterr().err
    assert grade_blackboard(term, SECOND, "2029-11-01", ["ann", "bob"]) == 0


def test_earlier_assignment_and_late_work_are_accepted_within_a_term(term):
    assert grade_blackboard(term, SECOND, "2030-05-01", ["ann"]) == 0
    assert grade_blackboard(term, FIRST, "2030-01-15", ["bob"]) == 0
    assert grade_blackboard(term, FIRST, "2030-05-10", ["ann"]) == 0


def test_second_section_changes_no_id_that_was_shown(graded_term):
    term = graded_term
    version = re.findall(r"\bv[0-9a-f]{8}\b", (term.output / "marking.html").read_text("utf-8"))[0]
    arguments = term.write_moodle_files("b", [(11, "Abe Roy", make_notebook("It waits."), 2)])
    assert term.grade(*arguments) == 0
    assert term.import_marks(f"id,{QUESTION},version\n11,3,{version}") == 0
    assert term.read_final_grades() == {"11": "103", "11-abe-roy": "", "12": "60"}
    assert term.import_marks("id,override\n11-ann-lee,7") == 0
    directory_names = {path.parent.name for path in term.output.glob("*/results.json")}
    assert directory_names == {"11", "11-abe-roy", "12"}
    assert read_results(term.output, "11")["final"] == 7


def test_email_of_the_sheet_is_exported_unless_the_instructor_entered_one(graded_term):
    term = graded_term
    execute_sql(term.course, "UPDATE student SET email = 'ito@example.invalid' WHERE id = '12'")
    assert term.grade(term.root / "a.zip", "--sheet", term.root / "a.csv") == 0
    assert [row["email"] for row in term.export_rows()] == [
        f"{user}@example.invalid" for user in ("ann", "ito", "cy")
    ]


def test_formgrader_shows_missing_work_as_zero_and_work_not_due_as_null(graded_term):
    rows = create_formgrader_api(graded_term.course).get_student_submissions("13")
    keys = ("score", "max_score", "code_score", "max_code_score", "max_written_score")
    assert {row["name"]: [row[key] for key in keys] for row in rows} == {
        FIRST: [0, 105, 0, 100, 5],
        SECOND: [None, 105, None, 100, 5],
    }


def test_anonymous_work_is_pending_until_the_names_are_revealed(graded_term):
    term = graded_term
    notebook = make_notebook(assignment=SECOND)
    download = term.write_zip(
        "blind.zip", {"Participant_31_assignsubmission_file/a.ipynb": notebook}
    )
    assert term.grade(download, assignment=SECOND) == 0
    assert term.read_students()["Bob Ito"].cells[SECOND].status == "pending"
    participants = [(31, "Bob Ito", notebook, 9), (32, "Cy Park", None, None)]
    revealed = term.write_moodle_files("revealed", participants)
    assert term.grade(*revealed, assignment=SECOND) == 0
    totals = {name: student.total for name, student in term.read_students().items()}
    assert totals == {"Ann Lee": None, "Bob Ito": 160, "Cy Park": 0}


def test_absent_student_is_pending_while_a_team_has_unknown_members(term):
    sheet = term.write_file("a.csv", CANVAS_HEADER.format(7) + "Ann Lee,11,A,\nBob Ito,12,A,\n")
    download = term.write_zip("a.zip", {"owls_11_901_a.ipynb": make_notebook()})
    assert term.grade(download, "--sheet", sheet) == 0
    assert [row["score"] for row in term.export_rows()] == ["100.0", ""]
    assert term.import_marks("id,partner\n11,12") == 0
    assert [row["score"] for row in term.export_rows()] == ["100.0", "100.0"]


def test_second_directory_with_the_same_file_name_is_rejected(term, capsys):
    first = term.write_file("a/wang.ipynb", make_notebook()).parent
    second = term.write_file("b/wang.ipynb", make_notebook(is_correct=False)).parent
    assert (term.grade(first), term.grade(second)) == (0, 2)
    assert "rename it" in capsys.readouterr().err
    assert term.read_final_grades() == {"wang": "100"}
    term.write_file("a/wang.ipynb", make_notebook(is_correct=False))
    assert term.grade(first) == 0
    assert term.read_final_grades() == {"wang": "60"}


@pytest.mark.parametrize("has_sheet", [True, False])
def test_other_term_is_rejected_and_other_section_is_accepted(term, capsys, has_sheet):
    def grade_canvas(column_id, user_ids):
        files = {f"s{user}_{user}_{column_id}{user}_a.ipynb": make_notebook() for user in user_ids}
        rows = "".join(f"S {user},{user},A,\n" for user in user_ids)
        sheet = term.write_file("sheet.csv", CANVAS_HEADER.format(column_id) + rows)
        flags = ["--sheet", sheet] if has_sheet else []
        return term.grade(term.write_zip("canvas.zip", files), *flags)

    assert grade_canvas(7, [11, 12, 13]) == 0
    assert grade_canvas(8, [21, 22]) == 0
    database_before = (term.course / "gradebook.db").read_bytes()
    assert grade_canvas(9, [11, 31, 32]) == 2
    assert "sarsalab rollover" in capsys.readouterr().err
    assert (term.course / "gradebook.db").read_bytes() == database_before
    assert grade_canvas(7, [11, 12, 13, 14]) == 0


def test_override_without_work_does_not_apply_to_another_term(term, capsys):
    sheet = term.write_file("a.csv", CANVAS_HEADER.format(7) + "Ann Lee,11,A,\nBob Ito,12,A,\n")
    download = term.write_zip("a.zip", {"annlee_11_901_a.ipynb": make_notebook()})
    marks = term.write_file("marks.csv", "id,override\n12,0")
    assert term.grade(download, "--sheet", sheet, "--marks", marks) == 0
    files = {f"{name}_a.ipynb": make_notebook() for name in ("bobito_12_5001", "cy_31_5002")}
    assert term.grade(term.write_zip("b.zip", files)) == 2
    assert "sarsalab rollover" in capsys.readouterr().err


def test_new_student_inherits_nothing_from_a_removed_one(graded_term):
    term = graded_term
    assert term.import_marks("id,override\n11,42") == 0
    term.remove_student("11")
    arguments = term.write_moodle_files("b", [(11, "Dee Roy", make_notebook(assignment=SECOND), 9)])
    assert term.grade(*arguments, assignment=SECOND) == 0
    assert term.read_students()["Dee Roy"].cells[FIRST].final_grade is None


def test_moodle_ids_of_format_2_are_counted_as_one_person(graded_term):
    term = graded_term
    files = {"Robert Ito_22_assignsubmission_file/a.ipynb": make_notebook(assignment=SECOND)}
    assert term.grade(term.write_zip("b.zip", files), assignment=SECOND) == 0
    execute_sql(term.course, "UPDATE sarsalab_entry SET handin = replace(handin, 'Robert', 'Bob')")
    execute_sql(term.course, "DROP TABLE sarsalab_alias")
    assert term.read_students()["Bob Ito"].total == 160
    scores = {row["student_id"]: row["score"] for row in term.export_rows(SECOND)}
    assert scores == {"11": "0.0", "12": "100.0", "13": "0.0"}


@pytest.mark.parametrize(
    "file_names",
    [
        (
            "HW_ann_attempt_2030-01-09-12-00-00_a.ipynb",
            "HW_ann_attempt_2030-01-07-12-00-00_a.ipynb",
        ),
        ("ann_11_950_a.ipynb", "ann_11_940_a.ipynb"),
    ],
    ids=["blackboard", "canvas"],
)
def test_older_attempt_does_not_replace_a_newer_one(term, capsys, file_names):
    newer_name, older_name = file_names
    assert term.grade(term.write_zip("new.zip", {newer_name: make_notebook()})) == 0
    assert term.grade(term.write_zip("old.zip", {older_name: make_notebook(is_correct=False)})) == 0
    assert list(term.read_final_grades().values()) == ["100"]
    assert "the course has a later attempt" in capsys.readouterr().out


def test_late_policy_needs_the_moodle_worksheet(term):
    term.write_config("[late]\npercent = 50\n")
    download, *sheet = term.write_moodle_files("a", [(11, "Ann Lee", make_notebook(), 1)])
    assert term.grade(download) == 0
    row = read_grades(term.output)["11"]
    assert (row["final"], "worksheet" in row["cause"]) == ("", True)
    for flags in (sheet, []):
        assert term.grade(download, *flags) == 0
        assert term.read_final_grades() == {"11": "100"}


def test_answer_in_a_comment_waits_for_a_manual_grade(term):
    notebook = json.loads(make_notebook())
    find_cell(notebook, "total")["source"] = "total()\n# A low rate prefers early rewards."
    assert term.grade(term.write_file("a/ann.ipynb", json.dumps(notebook)).parent) == 0
    assert "Not marked yet" in read_grades(term.output)["ann"]["cause"]


def test_rerun_keeps_corrections_and_the_history_has_every_change(graded_term):
    term = graded_term
    table = f"id,{QUESTION},{QUESTION} was,comment\n11,3,2,First.\n"
    term.edit_in_formgrader("11", score=2)
    assert term.import_marks(table) == 0
    term.edit_in_formgrader("11", score=2, comment="Corrected.")
    assert term.import_marks(f"{table}12,,,A new row.\n") == 0
    assert term.read_final_grades()["11"] == "102"
    assert "Corrected." in read_feedback(term.output, "11")
    history = read_csv(term.output / "history.csv")
    assert {(row["field"], row["value"]) for row in history[3:5]} == {
        ("score", "2.0"),
        ("comment", "Corrected."),
    }
    assert [row["value"] for row in (*history[:3], *history[5:])] == [
        *("2.0", "3.0", "First.", "A new row.")
    ]
    assert "formgrader" in history[0]["source"]
    assert history[1]["source"].endswith("marks.csv, row 2")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        execute_sql(term.course, "DELETE FROM sarsalab_history")


def test_comment_of_the_later_file_replaces_the_earlier_one(graded_term):
    term = graded_term
    earlier = term.write_file("marks.csv", f"id,{QUESTION},comment\n11,3,Withdrawn.")
    later = term.write_file("marks (1).csv", f"id,{QUESTION},comment\n11,3,Replacement.")
    os.utime(earlier, (0, 0))
    assert term.grade(term.course, "--marks", later, earlier) == 0
    page = read_feedback(term.output, "11")
    assert ("Replacement." in page, "Withdrawn." in page) == (True, False)


def test_partner_keeps_the_work_when_its_author_is_removed(graded_term):
    term = graded_term
    assert term.import_marks(f"id,{QUESTION},comment,partner\n11,4,Good.,13") == 0
    rows = {
        row["student"]: row for row in create_formgrader_api(term.course).get_submissions(FIRST)
    }
    assert (rows["13"]["score"], rows["13"]["first_name"]) == (104, "[Submitted by Ann Lee.]")
    term.remove_student("11")
    assert {row["student_id"]: row["score"] for row in term.export_rows()} == {
        "12": "60.0",
        "13": "104.0",
    }
    assert term.grade(term.course) == 0
    row = read_grades(term.output)["13"]
    assert (row["status"], row["final"]) == ("graded", "104")
    assert "Good." in read_feedback(term.output, "13")


def test_release_applies_new_points_and_the_due_date(graded_term):
    term = graded_term
    assert term.import_marks("id,override\n11,104") == 0
    term.write_config(
        f'timezone = "Asia/Shanghai"\n[due]\n{FIRST} = 2099-01-31 23:59:00\n'
        f"[points.{FIRST}]\ndiscounted_return = 20\n"
    )
    assert run_sarsalab("release", term.course) == 0
    rows = {row["student_id"]: row for row in term.export_rows()}
    assert [rows[student_id]["score"] for student_id in ("11", "12", "13")] == ["", "20.0", ""]
    assert "override is above" in rows["11"]["cause"]
    assert "not due" in rows["13"]["cause"]
    notebook = read_json(term.course / "release" / FIRST / f"{FIRST}.ipynb")
    assert "2099-01-31 23:59 (Asia/Shanghai)" in "".join(find_cell(notebook, "due-date")["source"])
    with open_nbgrader_gradebook(term.course) as gradebook:
        assert gradebook.find_assignment(FIRST).duedate == datetime(2099, 1, 31, 15, 59)

    resources = {"submission_id": "any", "assignment_id": FIRST, "student": "12"}
    exporter = HTMLExporter(config=create_formgrader_api(term.course).config)
    path = term.course / "autograded" / "12" / FIRST / f"{FIRST}.ipynb"
    html, _ = exporter.from_filename(str(path), resources=resources)
    assert ("20 / 20" in html, "60 / 60" in html) == (True, False)


@pytest.mark.parametrize("table", ["due", "late.due"])
def test_due_date_applies_without_a_release_and_can_be_removed(term, table):
    term.write_config(f"[late]\npercent = 50\n[{table}]\n{FIRST} = 2030-01-08 12:00:00\n")
    files = {"HW_ann_attempt_2030-01-09-12-00-00_a.ipynb": make_notebook()}
    assert term.grade(term.write_zip("a.zip", files)) == 0
    assert term.read_final_grades() == {"ann": "50"}
    term.write_config("[late]\npercent = 50\n")
    [row] = term.export_rows()
    assert (row["duedate"], row["score"]) == ("", "100.0")


def test_unknown_time_zone_is_rejected(term):
    term.write_config('timezone = "Mars/Olympus"\n')
    with pytest.raises(ConfigError, match="timezone must be"):
        load_config(term.course)


def test_edit_waits_for_the_course_lock(term):
    events = []

    def edit():
        with edit_gradebook(Course.open(term.course), SECOND):
            events.append("edited")

    is_waiting = threading.Event()
    with pytest.MonkeyPatch.context() as patch, lock_course(term.course):
        patch.setattr("builtins.print", lambda *_, **__: is_waiting.set())
        thread = threading.Thread(target=edit)
        thread.start()
        assert is_waiting.wait(timeout=60)
        events.append("released")
    thread.join()
    assert events == ["released", "edited"]


def test_new_course_keeps_the_settings_of_a_hub(tmp_path, monkeypatch):
    settings = {"CourseDirectory": {"course_id": "rl101"}, "Exchange": {"root": "/srv/none"}}
    (tmp_path / "nbgrader_config.json").write_text(json.dumps(settings), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    root = tmp_path / "course"
    root.mkdir()
    (root / "sarsalab.toml").write_text("assignments = []\n", encoding="utf-8")
    release_course(root, None)
    course = Course.open(root)
    assert (course.id, course.config.Exchange.root) == ("rl101", "/srv/none")


def test_term_paths_cover_every_file_that_names_a_student(graded_term):
    term_paths = Course.open(graded_term.course).list_term_paths()
    other_files = [
        path
        for path in graded_term.course.rglob("*")
        if path.is_file() and not any(map(path.is_relative_to, term_paths))
    ]
    assert graded_term.course / "sarsalab.toml" in other_files
    for path in other_files:
        assert b"Ann Lee" not in path.read_bytes() and b"It waits." not in path.read_bytes()
