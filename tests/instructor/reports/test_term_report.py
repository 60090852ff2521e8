"""`sarsalab report`. All students are synthetic."""

import csv
import shutil
from datetime import UTC, datetime
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright

from sarsalab.instructor.course.gradebook.final_grade import LATE, FinalGrade, ManualGrade
from sarsalab.instructor.course.gradebook.term import (
    DiagnosedMistake,
    TermAssignment,
    TermCell,
    TermGrades,
    TermStudent,
)
from sarsalab.instructor.reports.term.analysis import find_common_mistakes, list_concerns
from sarsalab.instructor.reports.term.page import render_term_page
from tests.browser_support import require_chromium
from tests.instructor.course.support import append_to_file, run_sarsalab
from tests.instructor.course.term_support import (
    FIRST,
    SECOND,
    copy_small_course,
    grade_download,
    read_tree,
    write_answered_notebook,
)

# Listed in another order than they are due.
ASSIGNMENTS = [
    TermAssignment(name, datetime(2020, month, 1, tzinfo=UTC), max_grade=100, weight=weight)
    for name, month, weight in (("c", 3, 100), ("a", 1, 100), ("b", 2, 100), ("practice", 4, 0))
]
MARKUP = "<img src=x onerror=alert(1)>"
MISSING = TermCell("missing")
NOT_DUE = TermCell("not due")


def make_final_cell(grade, author="ann", mistakes=None, **grade_fields):
    final_grade = FinalGrade(grade, 100, None, author, **grade_fields)
    return TermCell("final", final_grade, mistakes=mistakes or {})


def make_pending_cell(exercises):
    manual_grades = {"why": ManualGrade(None, 10, "")}
    final_grade = FinalGrade(None, 100, None, "ann", None, exercises, manual_grades)
    return TermCell("pending", final_grade)


def make_student(student_id="ann", name="Ann", total=50, **cells):
    cells = {assignment.name: make_final_cell(90) for assignment in ASSIGNMENTS} | cells
    return TermStudent(student_id, name, total, 300, total, 300, cells)


def read_rows(page):
    return [
        [cell.get_text(" ", strip=True) for cell in row.select("th, td")]
        for row in page.select("#grades tbody tr")
    ]


def test_report_of_a_graded_course(tmp_path):
    course = copy_small_course(tmp_path)
    append_to_file(course / "sarsalab.toml", f"\n[assignment_weights]\n{FIRST} = 21\n")
    append_to_file(course / "sarsalab.toml", f"\n[late.due]\n{SECOND} = 2020-01-01 00:00:00\n")
    mistake = ("argmax", "argmin")
    for name, student_id, edit in [
        (FIRST, "ann", ("", "")),
        (FIRST, "bob #2", mistake),
        (FIRST, "cy", mistake),
        (SECOND, "ann", ("", "")),
        (SECOND, "bob #2", mistake),
    ]:
        write_answered_notebook(course, name, tmp_path / name / f"{student_id}.ipynb", edit=edit)
    marks_path = tmp_path / "marks.csv"
    marks_path.write_text("id,patience\nann,5\nbob #2,0\ncy,5\n")
    grade_download(course, FIRST, tmp_path / FIRST, "--marks", marks_path)
    marks_path.write_text("id,patience\nann,4.5\n")
    grade_download(course, SECOND, tmp_path / SECOND, "--marks", marks_path)
    files_before = read_tree(course)

    assert run_sarsalab("report", course, "--out", tmp_path / "out") == 0

    assert read_tree(course) == files_before
    with (tmp_path / "out" / "term.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[1:] for row in csv.reader(file)] == [
            ["name", FIRST, SECOND, "total", "max_total"],
            ["ann", "105", "104.5", "125.5", "126"],
            ["bob #2", "60", "", "", "126"],
            ["cy", "65", "", "13", "126"],
        ]
    page = BeautifulSoup((tmp_path / "out" / "term.html").read_bytes(), "html.parser")
    assert [row[1:] for row in read_rows(page)] == [
        ["99%", "125.5 / 126", "105", "104.5"],
        ["57%", "pending / 126", "60", "pending"],
        ["10%", "13 / 126", "65", "missing"],
    ]
    assert [name.text for name in page.select(".behind h3 bdi")] == ["cy", "bob #2"]
    assert "lowest return" in page.select_one(".common-mistake").text
    assert [name.text for name in page.select(".repeated-mistakes bdi")] == ["bob #2"]
    paths = [tmp_path / "out" / unquote(link["href"]) for link in page.select("#grades a")]
    assert len(paths) == 5 and all(path.is_file() for path in paths)

    shutil.rmtree(course / "results")
    assert run_sarsalab("report", course, "--out", tmp_path / "out") == 0
    assert b"feedback.html" not in (tmp_path / "out" / "term.html").read_bytes()
    assert run_sarsalab("report", course, "--out", course / "release" / FIRST) == 2


@pytest.mark.parametrize(
    ("cells", "expected_concerns"),
    [
        ({"b": make_final_cell(60), "c": NOT_DUE, "a": make_final_cell(70)}, []),
        ({"practice": MISSING, "c": make_pending_cell(50)}, []),
        ({"a": make_final_cell(90, lateness=LATE), "c": make_pending_cell(None)}, []),
        ({"a": MISSING, "b": MISSING}, ["Missing: a, b."]),
        ({"a": make_final_cell(59.9)}, ["Below 60%: a (59%)."]),
        ({"c": make_pending_cell(20)}, ["Below 60%: c (pending, at most 30%)."]),
        ({"c": make_final_cell(65)}, ["Declining: 65% on c, after a mean of 90%."]),
        (dict.fromkeys("ab", make_final_cell(90, lateness=LATE)), ["Late: a, b."]),
    ],
)
def test_reasons_for_falling_behind(cells, expected_concerns):
    assert list_concerns(make_student(**cells), ASSIGNMENTS) == expected_concerns


def test_mistake_of_one_team_does_not_recur_in_the_class():
    mistakes = {"step": (DiagnosedMistake("off_by_one", "Count again."),)}
    team = [make_student(name, a=make_final_cell(80, "ann", mistakes)) for name in ("ann", "bob")]
    assert find_common_mistakes(team) == []
    other_student = make_student("cy", b=make_final_cell(80, "cy", mistakes))
    assert [group.student_count for group in find_common_mistakes([*team, other_student])] == [3]


def test_names_and_hints_stay_text():
    mistakes = {MARKUP: (DiagnosedMistake(MARKUP, f"{MARKUP} `{MARKUP}`"),)}
    students = [
        make_student(
            f"{MARKUP}{index}",
            MARKUP,
            **dict.fromkeys("ab", make_final_cell(10, str(index), mistakes)),
        )
        for index in range(12)
    ]
    html = render_term_page(MARKUP, TermGrades(ASSIGNMENTS, students), {})
    page = BeautifulSoup(html, "html.parser")
    assert not page.select("img")
    assert [name.text for name in page.select(".behind bdi")] == [MARKUP] * 12
    assert page.select_one(".common-mistake p").text == f"{MARKUP} {MARKUP}"


def test_term_without_assignments_renders():
    assert "None is set yet" in render_term_page("course", TermGrades([], []), {})


def test_page_fits_a_phone_and_its_table_filters_and_sorts(tmp_path):
    students = [make_student("1", "Ann" * 30, 280), make_student("2", "Bob", 20, a=MISSING)]
    path = tmp_path / "term.html"
    path.write_text(render_term_page("rl", TermGrades(ASSIGNMENTS, students), {}), encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=require_chromium())
        page = browser.new_page(viewport={"width": 360, "height": 700}, offline=True)
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.select_option("#order", "standing")
        assert page.locator("#grades bdi").all_inner_texts() == ["Bob", "Ann" * 30]
        page.fill("#search", "bO")
        assert page.locator("#grades bdi").all_inner_texts() == ["Bob"]
