"""The class report, rendered from synthetic rows."""

from dataclasses import replace
from pathlib import Path

from bs4 import BeautifulSoup

from sarsalab.engine.result import CheckResult, ExerciseResult
from sarsalab.instructor.course.gradebook.final_grade import (
    LATE,
    MANUAL_GRADE_MISSING,
    FinalGrade,
    ManualGrade,
)
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.reports.class_report import render_class_report
from sarsalab.instructor.reports.student_rows import StudentRow
from tests.instructor.reports.support import ASSIGNMENT, QUESTION, make_answered_cells, make_item
from tests.support import BUNDLED_ASSIGNMENTS

PASSED_EXERCISES = dict.fromkeys(
    BUNDLED_ASSIGNMENTS[ASSIGNMENT].exercise_names, ExerciseResult("passed", 10, 10, [])
)


def make_row(student_id, cause="", final=None, *, is_late=False, **exercises):
    submission = SubmissionRecord(student_id, f"Name of {student_id}", Path(), is_late, "folder")
    return StudentRow(submission, "graded", 100, PASSED_EXERCISES | exercises, cause, final=final)


def make_failed_result(check_title, stop_reason=""):
    checks = [CheckResult("check", check_title, "failed", 0, 10)]
    return ExerciseResult("failed", 0, 10, checks, stopped=stop_reason)


def render_report(rows, items=()):
    html = render_class_report(BUNDLED_ASSIGNMENTS[ASSIGNMENT], rows, 100, items)
    return BeautifulSoup(html, "html.parser")


def read_table(report, row_selector):
    return [
        [" ".join(cell.text.split()) for cell in row.select("th, td")]
        for row in report.select(row_selector)
    ]


def test_report_shows_components_of_final_grades_and_causes_of_pending_ones():
    complete = FinalGrade(108, 110, None, "", manual_grades={QUESTION: ManualGrade(8, 10, "")})
    pending = FinalGrade(
        None,
        110,
        MANUAL_GRADE_MISSING.format(cells="why"),
        "",
        manual_grades={"why": ManualGrade(None, 10, "")},
    )
    report = render_report(
        [
            make_row("ann", final=complete),
            make_row("bob", "Late.", replace(complete, grade=0, penalty=108, lateness=LATE)),
            make_row("cat", final=replace(complete, grade=99, is_overridden=True)),
            make_row("dan", "Two marks.", pending),
        ]
    )
    assert [cells[:5] for cells in read_table(report, ".grade-table tbody tr")] == [
        ["Name of ann", "108", "8", "", "100"],
        ["Name of bob Late.", "0", "8", "−108", "100"],
        ["Name of cat Overridden.", "99", "8", "", "100"],
        ["Name of dan Not marked yet: why.", "not final", "", "", "100"],
    ]
    assert read_table(report, ".review-table tr") == [
        ["Name of bob", "0", "Late."],
        ["Name of dan", "not final", "Two marks."],
    ]
    assert "3 final grades, mean 69 of 110" in report.select_one(".summary-cards").text


def test_late_submission_is_listed_for_review_without_a_course():
    report = render_report([make_row("ann"), make_row("bob", is_late=True)])
    assert read_table(report, ".review-table tr") == [["Name of bob", "100", "Late."]]


def test_infinite_loops_form_one_group_regardless_of_the_running_check():
    report = render_report(
        [
            make_row("ann", cliff_step=make_failed_result("Moves", "endless")),
            make_row("bob", cliff_step=make_failed_result("Falls", "printing")),
            make_row("cat", cliff_step=make_failed_result("Moves")),
        ]
    )
    loop_group, check_group = report.select("article")
    assert "2 of 3" in loop_group.text
    assert "endless loop" in loop_group.text
    assert "Moves" not in loop_group.text
    assert "First failed check: Moves" in check_group.text


def test_student_with_two_mistakes_is_counted_in_both_groups():
    one_mistake = ExerciseResult("failed", 0, 10, [], mistake="no_wall", hint="Walls.")
    two_mistakes = replace(one_mistake, mistake="no_goal+no_wall", hint="Goal.\n\nWalls.")
    report = render_report(
        [make_row("ann", cliff_step=one_mistake), make_row("bob", cliff_step=two_mistakes)]
    )
    assert [(group.b.text, group.h3.text, group.p.text) for group in report.select("article")] == [
        ("2", "cliff_step: no wall", "Walls."),
        ("1", "cliff_step: no goal", "Goal."),
    ]


def test_similar_pair_is_shown_side_by_side_as_escaped_text():
    shared = "my agent <b>lurches</b> like a tipsy hiker on a ledge and gives the drop a wide berth"
    answers = [f"Well, {shared}", f"{shared}! <script>"]
    ann = make_item("ann", make_answered_cells(answers[0]))
    bob = make_item("bob", make_answered_cells(answers[1]))
    rows = [make_row("ann"), make_row("bob")]

    [pair] = render_report(rows, [ann, bob]).select(".pair")
    assert pair.summary.text == "Name of ann and Name of bob: a written answer"
    assert [passage.text for passage in pair.select("pre")] == answers
    assert [highlight.text for highlight in pair.select("mark")] == [shared, shared]

    independent_bob = make_item("bob", make_answered_cells("It explores."))
    assert not render_report(rows, [ann, independent_bob]).select(".pair")
