"""Workbooks whose table is not on the active sheet. All students are synthetic."""

import csv

import openpyxl
import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor.lms import SubmissionRecord, read_sheet, read_table
from sarsalab.instructor.lms.models import DIRECTORY
from tests.instructor.lms.support import CANVAS_SHEET, MOODLE_SHEET
from tests.support import BUNDLED_ASSIGNMENTS

COVER = [["Course", "RL"], ["Put each id in the next sheet."]]
MARKS = [["id", "exploration"], ["7", "9"]]


def write_sheets(directory, hidden_names=(), **rows_by_name):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_name.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden_names else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(directory / "book.xlsx")
    return directory / "book.xlsx"


def test_only_visible_sheet_with_ids_is_read(tmp_path):
    old_marks = [["id"], ["8"]]
    path = write_sheets(tmp_path, ["old"], cover=COVER, empty=[], old=old_marks, marks=MARKS)
    assert read_table(path).rows == MARKS


def test_active_sheet_takes_precedence(tmp_path):
    assert read_table(write_sheets(tmp_path, marks=MARKS, other=[["id"], ["8"]])).rows == MARKS


def test_several_inactive_tables_are_rejected_by_name(tmp_path):
    with pytest.raises(UsageError, match="several sheets: 'A', 'B'"):
        read_table(write_sheets(tmp_path, cover=COVER, A=MARKS, B=MARKS))


@pytest.mark.parametrize("export", [CANVAS_SHEET, MOODLE_SHEET], ids=["canvas", "moodle"])
def test_export_on_a_later_sheet_is_a_grade_sheet(tmp_path, export):
    path = write_sheets(tmp_path, cover=COVER, grades=csv.reader(export.splitlines()))
    assert (
        "张三" in read_sheet(path, BUNDLED_ASSIGNMENTS, "cliff_walking", None).roster.names.values()
    )


def test_grades_are_written_to_the_sheet_that_was_read(tmp_path):
    path = write_sheets(tmp_path, cover=[["成绩表"]], roster=[["学号", "姓名"], ["42", "张三"]])
    sheet = read_sheet(path, BUNDLED_ASSIGNMENTS, "cliff_walking", None)
    record = SubmissionRecord(id="42", name="42", path=tmp_path, system=DIRECTORY, late=False)
    workbook = openpyxl.load_workbook(sheet.fill_grades({record: 91}, 100, tmp_path).path)
    assert list(workbook["cover"].values) == [("成绩表",)]
    assert list(workbook["roster"].values)[1] == ("42", "张三", 91)
