"""`sarsalab grade` on a directory of scripts, without a course."""

import multiprocessing
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from sarsalab.instructor.cli import main
from sarsalab.instructor.course import config
from sarsalab.instructor.course.output_layout import get_student_directory_name
from sarsalab.instructor.reports.class_report import compute_histogram
from sarsalab.instructor.reports.output_directory import open_output_directory
from sarsalab.instructor.runner import pool
from sarsalab.workers.limits import Limits
from tests.instructor.batch.support import (
    ASSIGNMENT,
    CORRECT_SOURCE,
    MISTAKE,
    STUB_SOURCE,
    build_arguments,
    make_class,
    read_feedback,
    read_grades,
    read_results,
    run_grade,
)
from tests.instructor.course.support import copy_minimal_course
from tests.support import BUNDLED_ASSIGNMENTS

MARKUP_ID = "=1+1 <i>#学生"  # Needs escaping in CSV, in HTML and in URLs.
SOURCES_BY_STUDENT = {
    "correct": CORRECT_SOURCE,
    "grades.csv": MISTAKE.source,
    MARKUP_ID: MISTAKE.source,
    "blank": STUB_SOURCE,
    "typo": CORRECT_SOURCE.replace("np.argmax(Q, axis=1)", "np.argmax(Q, axis=1) +"),
    "empty": "",
}


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    submissions = make_class(tmp_path_factory.mktemp("class"), SOURCES_BY_STUDENT)
    assert run_grade(submissions, submissions / "out" / "week1", "--jobs", 2) == 0
    return submissions


@pytest.fixture
def submissions(graded_class, tmp_path):
    return shutil.copytree(graded_class, tmp_path / "class")


@pytest.fixture
def output(submissions):
    return submissions / "out" / "week1"


def read_all_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and path.name != "lock"]
    return {path: path.read_bytes() for path in paths}


def test_every_student_gets_a_row_results_and_feedback(output):
    rows = read_grades(output)
    assert set(rows) == {*SOURCES_BY_STUDENT, f"'{MARKUP_ID}"} - {MARKUP_ID}
    scores = [rows[student_id]["score"] for student_id in ("correct", "typo", "blank")]
    assert scores == ["100", "90", "0"]
    assert rows["typo"]["greedy_policy"] == "0"
    assert rows["typo"]["cliff_step"] == "15"
    results = read_results(output, "_grades.csv")
    assert 80 <= results["score"] == float(rows["grades.csv"]["score"]) < 100
    assert MISTAKE.hint.en in results["exercises"]["sarsa_update"]["messages"]
    assert "image/svg+xml" in read_feedback(output, "correct")


def test_unreadable_submission_has_a_cause_and_no_score(output):
    row = read_grades(output)["empty"]
    assert (row["score"], row["cliff_step"], row["status"]) == ("", "", "unreadable")
    assert "empty" in row["cause"]
    assert read_results(output, "empty")["score"] is None
    assert "not a zero" in read_feedback(output, "empty")


def test_report_lists_common_mistakes_and_students_to_review(output):
    report = BeautifulSoup((output / "report.html").read_text(encoding="utf-8"), "html.parser")
    [mistake] = report("article")
    assert "2 of 5" in mistake.text
    assert MISTAKE.hint.en.replace("`", "") in mistake.text
    assert {link.text for link in mistake("a")} == {"grades.csv", MARKUP_ID}
    assert {link.text for link in report.select(".review-table a")} == {"blank", "empty", "typo"}
    pass_rates = {exercise.code.text: exercise.b.text for exercise in report.select(".exercise")}
    assert (pass_rates["cliff_step"], pass_rates["sarsa_update"]) == ("80% passed", "40% passed")
    links = [unquote(link["href"].partition("#")[0]) for link in report.select(".grade-table a")]
    assert len(links) == len(SOURCES_BY_STUDENT)
    assert all((output / link).is_file() for link in links)


def test_last_histogram_bin_holds_only_full_scores():
    bins = compute_histogram([0, 9.99, 30, 99.99, 100], 100)
    assert {edge: count for edge, count in bins if count} == {0: 2, 30: 1, 90: 1, 100: 1}


def test_rerun_grades_nothing_and_restores_deleted_pages(submissions, output, capsys):
    files_before = read_all_files(output)
    (output / "correct" / "feedback.html").unlink()
    assert run_grade(submissions, output) == 0
    assert "Graded 5 of 6 submissions (5 unchanged)" in capsys.readouterr().out
    assert read_all_files(output) == files_before


def test_grading_without_a_course_does_not_import_the_database_libraries(submissions, output):
    script = """
import sys
from sarsalab.instructor.cli import main
assert main() == 0
assert not {"nbgrader", "sqlalchemy"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, *build_arguments(submissions, output)]
    process = subprocess.run(command, capture_output=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_rerun_grades_only_changed_submissions(
    submissions, output, start_method, monkeypatch, capsys
):
    monkeypatch.setattr(
        pool, "get_process_context", lambda: multiprocessing.get_context(start_method)
    )
    make_class(submissions, {"typo": CORRECT_SOURCE, "correct": "\0"})
    (submissions / f"{MARKUP_ID}.py").unlink()
    assert run_grade(submissions, output) == 0
    summary = capsys.readouterr().out
    assert "(2 unchanged)" in summary
    assert f"not counted in this one (1):\n  {MARKUP_ID}" in summary
    assert "have changed (2):\n  correct: 100 -> no score\n  typo: 90 -> 100" in summary
    rows = read_grades(output)
    assert (rows["typo"]["score"], rows["correct"]["score"], len(rows)) == ("100", "", 5)
    assert read_results(output, "correct")["score"] is None
    assert "100" not in read_feedback(output, "correct")


def test_changed_settings_regrade_every_submission(submissions, output, capsys):
    assert run_grade(submissions, output, "--language", "zh") == 0
    assert "unchanged" not in capsys.readouterr().out
    messages = read_results(output, MARKUP_ID)["exercises"]["sarsa_update"]["messages"]
    assert MISTAKE.hint.zh in messages


def test_edited_results_files_are_not_reused(submissions, output):
    rows_before = read_grades(output)
    shutil.copy(output / "correct" / "results.json", output / "blank")
    edited_path = output / "typo" / "results.json"
    edited_path.write_bytes(edited_path.read_bytes().replace(b'"score": 0', b'"score": 10'))
    (output / MARKUP_ID / "results.json").write_bytes(b'{"score": 1')
    assert run_grade(submissions, output) == 0
    assert read_grades(output) == rows_before
    assert read_results(output, "blank")["score"] == 0


def test_edited_cache_entries_are_not_reused(submissions, output, capsys):
    rows_before = read_grades(output)
    for path in (output / ".sarsalab/cache").glob("*/*.result"):
        path.write_bytes(path.read_bytes().replace(b'"score": 0', b'"score": 10'))
    assert run_grade(submissions, output) == 0
    assert "(1 unchanged)" in capsys.readouterr().out
    assert read_grades(output) == rows_before


def test_entries_copied_from_another_cache_are_not_reused(output, tmp_path, capsys):
    other_output = tmp_path / "other"
    shutil.copytree(output / ".sarsalab/cache", other_output / ".sarsalab/cache")
    assert run_grade(make_class(tmp_path / "one", {"blank": STUB_SOURCE}), other_output) == 0
    assert "unchanged" not in capsys.readouterr().out


def test_grader_error_gives_no_score_and_exit_code_3(output, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(config, "Limits", lambda: Limits(memory_mb="broken"))
    assert run_grade(make_class(tmp_path / "one", {"correct": CORRECT_SOURCE}), output) == 3
    assert "The grader itself failed on 1" in capsys.readouterr().out
    row = read_grades(output)["correct"]
    assert (row["score"], row["status"]) == ("", "grader error")
    assert read_results(output, "correct")["score"] is None
    assert "Traceback" in (output / "correct" / "grader-error.txt").read_text(encoding="utf-8")


def test_sheet_is_filled_and_unmatched_students_are_reported(submissions, output, capsys):
    sheet_path = submissions / "roster.csv"
    sheet_path.write_text("id,name\ncorrect,A\nempty,B\nabsent,C\n", encoding="utf-8")
    assert run_grade(submissions, output, "--sheet", sheet_path) == 0
    lines = (output / "filled-sheet.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines == [f"id,name,{ASSIGNMENT}", "correct,A,100", "empty,B,", "absent,C,"]
    summary = capsys.readouterr().out
    assert "not in the sheet (4)" in summary
    assert "nothing submitted (1):\n  C (absent)" in summary


@pytest.mark.parametrize(
    ("output_argument", "flags", "expected_error"),
    [
        (".", [], "may hold students' work"),
        ("student", [], "may hold students' work"),
        ("../instructor", [], "would overwrite"),
        ("out/week1", ["--sheet", "out/week1/grades.csv"], "would overwrite"),
        ("out/week1", ["--assignment", "mountain_car"], "holds the grades of cliff_walking"),
        ("new", ["--assignment", "no_such"], "There is no assignment"),
    ],
)
def test_invalid_arguments_change_no_file(
    submissions, output_argument, flags, expected_error, monkeypatch, capsys
):
    monkeypatch.chdir(submissions)
    make_class(submissions / "student", {"work": CORRECT_SOURCE})
    instructor_directory = submissions.parent / "instructor"
    instructor_directory.mkdir()
    (instructor_directory / "grades.csv").write_bytes(b"not written by sarsalab")
    files_before = read_all_files(submissions.parent)
    assert run_grade(".", output_argument, *flags) == 2
    assert expected_error in capsys.readouterr().err
    assert read_all_files(submissions.parent) == files_before


def test_course_without_submissions_is_rejected(tmp_path, capsys):
    assert run_grade(copy_minimal_course(tmp_path), tmp_path / "out") == 2
    assert "Nobody has submitted" in capsys.readouterr().err


def test_locked_output_directory_is_rejected(submissions, output, capsys):
    with open_output_directory(output, BUNDLED_ASSIGNMENTS[ASSIGNMENT], 100):
        assert run_grade(submissions, output) == 2
    assert "Another `sarsalab grade`" in capsys.readouterr().err


def test_student_directory_names_are_unique_and_not_reserved():
    reserved_names = ["grades.csv", "report.html", "filled-sheet.xlsx", ".sarsalab"]
    student_ids = [*reserved_names, "_grades.csv", "REPORT.html", "ann", "_ann"]
    names = [get_student_directory_name(student_id) for student_id in student_ids]
    assert len(set(names)) == len(student_ids)
    assert {name.lower() for name in names}.isdisjoint(reserved_names)
    assert names[-2:] == ["ann", "_ann"]


@pytest.mark.slow
def test_demo_grades_match_its_descriptions_of_the_students(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    stdout = capsys.readouterr().out
    output = tmp_path / "results"
    assert str(output / "feedback.zip") in stdout
    assert str(output / "filled-sheet.csv") in stdout
    for student_id, row in read_grades(output).items():
        assert (f"{student_id}  is right" in stdout) == (row["score"] == "100")
        assert (f"{student_id}  uploads half a file" in stdout) == (row["final"] == "")
        assert (f"{student_id}  is right, but late" in stdout) == bool(row["penalty"])
        assert (f"{student_id}  is the partner" in stdout) == bool(row["handed_in_by"])
        if f"{student_id}  makes a known mistake" in stdout:
            assert "Hint:" in read_feedback(output, student_id)
