"""Grade sheets as the systems export them and as Excel saves them. All students are synthetic."""

import csv
import io
import tracemalloc
from pathlib import Path

import openpyxl
import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor.lms import SubmissionRecord, read_sheet, read_table, write_table
from tests.instructor.lms.support import BRIGHTSPACE_SHEET, make_sheet
from tests.support import BUNDLED_ASSIGNMENTS

CANVAS_SHEET = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),HW 2: Cliff Walking (8),Final Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,100.00,(read only)
"Lee, Ann",11,0042,alee,A,4.50,{},90.00
张三,12,0043,zsan,A,,{},
"Roe, Bob",13,11,broe,B,3.00,{},60.00
"""
MOODLE_SHEET = """\
Identifier,Full name,ID number,Status,Marker,Grade,Maximum Grade,Grade can be changed,Modified,Note
Participant 31,Ann Lee,42,Submitted,,{},20.00,Yes,"1 October 2026, 8:00 AM","Good,
see me"
Participant 32,张三,43,Submitted,,{},20.00,Yes,-,
"""
MOODLE_CHINESE_SHEET = """\
标识符,全名,状态,成绩,最高成绩,可以更改成绩,最后修改（成绩）
参与者31,李安,已提交,{},20.00,是,-
参与者32,张三,已提交,{},20.00,是,-
"""
MOODLE_GERMAN_SHEET = """\
ID,Status,Bewertung,Bestwertung,Bewertung kann geändert werden,Zuletzt geändert (Bewertung)
Teilnehmer/in31,Abgegeben,{},"20,00",Ja,-
Teilnehmer/in32,Abgegeben,{},"20,00",Ja,-
"""
BLACKBOARD_SHEET = (
    '"Last Name"\t"First Name"\t"Username"\t"Student ID"\t"Total [Total Pts: up to 50 Score] |1"\t'
    '"cliff_walking [Total Pts: 50 Score] |2"\r\n'
    '"Lee"\t"Ann"\t"alee"\t"0042"\t""\t"{}"\r\n'
    '"张"\t"三"\t"zsan"\t"0043"\t""\t"{}"\r\n'
)


def make_record(system, student, name=None):
    return SubmissionRecord(student, name or student, Path(student), False, system)


@pytest.fixture
def fill_sheet(tmp_path):
    def fill_sheet(sheet, scores, system="folder", column=None, name="sheet.csv", causes=None):
        data = sheet if isinstance(sheet, bytes) else sheet.encode()
        (tmp_path / name).write_bytes(data)
        scores = {
            student
            if isinstance(student, SubmissionRecord)
            else make_record(system, student): score
            for student, score in scores.items()
        }
        report = read_sheet(
            tmp_path / name, BUNDLED_ASSIGNMENTS, "cliff_walking", column
        ).fill_grades(scores, 100, tmp_path, causes)
        assert (tmp_path / name).read_bytes() == data
        return report

    return fill_sheet


def parse_csv(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def read_output(report, encoding="utf-8-sig"):
    return report.path.read_bytes().decode(encoding)


def make_workbook(rows):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


def test_canvas_changes_only_the_assignment_column(fill_sheet):
    report = fill_sheet(
        CANVAS_SHEET.format("", "", "70.00"), {"11": 91.5, "12": None, "99": 80}, "canvas"
    )
    assert read_output(report, "utf-8") == CANVAS_SHEET.format(91.5, "", "70.00")
    assert [record.id for record in report.without_row] == ["99"]
    assert report.without_submission == ["Roe, Bob (13)"]
    assert report.notes == []


def test_excused_and_existing_grades_are_reported(fill_sheet):
    report = fill_sheet(
        CANVAS_SHEET.format("EX", 55, 70), {"11": 90, "12": None, "13": 0}, "canvas"
    )
    assert read_output(report) == CANVAS_SHEET.format("EX", 55, 0)
    assert report.notes == [
        "Lee, Ann (11) is excused, and stays so.",
        "张三 (12) was not graded, and keeps the sheet's 55.",
        "Grades already in the sheet that were changed: 1.",
    ]


@pytest.mark.parametrize("ids", [("11", "12"), ("42", "0043"), ("ALee", "zsan")])
def test_plain_directory_matches_any_single_id_column(fill_sheet, ids):
    report = fill_sheet(CANVAS_SHEET.format("", "", ""), dict(zip(ids, (1, 2), strict=True)))
    assert read_output(report) == CANVAS_SHEET.format(1, 2, "")


def test_id_that_fits_two_students_matches_neither(fill_sheet):
    report = fill_sheet(
        CANVAS_SHEET.format("", "", ""), {"11": 1}
    )  # Ann's ID, and Bob's SIS User ID
    assert read_output(report) == CANVAS_SHEET.format("", "", "")
    assert len(report.without_row) == 1


@pytest.mark.parametrize(
    ("sheet", "grade"),
    [(MOODLE_SHEET, "18.3"), (MOODLE_CHINESE_SHEET, "18.3"), (MOODLE_GERMAN_SHEET, '"18,3"')],
)
def test_moodle_in_any_language_is_scaled_to_its_maximum(fill_sheet, sheet, grade):
    report = fill_sheet(sheet.format("", ""), {"31": 91.5, "32": 100}, "moodle")
    assert read_output(report) == sheet.format(grade, 20)
    assert report.notes == ["Scores out of 100 were scaled to the sheet's 20."]


@pytest.mark.parametrize("sheet", [MOODLE_SHEET, MOODLE_CHINESE_SHEET])
def test_moodle_grade_column_is_found_when_it_equals_the_maximum(fill_sheet, sheet):
    report = fill_sheet(sheet.format("20.00", "20.00"), {"31": 50}, "moodle")
    assert read_output(report) == sheet.format(10, "20.00")


def test_map_student_ids_uses_only_id_columns_without_collisions(tmp_path):
    def map_ids(text):
        sheet = make_sheet(tmp_path, text)
        return sheet.map_student_ids(sheet.roster.ids, {})

    ids = map_ids(CANVAS_SHEET)
    assert ids["alee"] == ids["11"] == "11" and "0042" not in ids
    assert map_ids(MOODLE_SHEET.format("", ""))["Participant 32"] == "32"


def test_roster_is_not_detected_as_a_moodle_worksheet(fill_sheet):
    sheet = "id,name,quiz,year,major,class{}\nstudent1,Ann,5,2026,Maths,B{}\n"
    report = fill_sheet(sheet.format("", ""), {"student1": 9})
    assert read_output(report) == sheet.format(",cliff_walking", ",9")


def test_blackboard_usernames_regain_leading_zeros(fill_sheet):
    report = fill_sheet(
        BLACKBOARD_SHEET.replace("alee", "7").format("", ""), {"007": 10}, "blackboard"
    )
    assert read_output(report) == BLACKBOARD_SHEET.replace("alee", "007").format(5, "")


def test_moodle_participant_numbers_are_not_matched_to_a_roster(fill_sheet):
    report = fill_sheet("id,name\n31,Bob\n5,Ann Lee\n", {make_record("moodle", "31", "Ann Lee"): 9})
    assert read_output(report) == "id,name,cliff_walking\n31,Bob,\n5,Ann Lee,9\n"


def test_blackboard_xls_stays_tab_separated_utf16(fill_sheet):
    sheet = BLACKBOARD_SHEET.format("Needs Grading", "").encode("utf-16")
    report = fill_sheet(sheet, {"alee": 91}, "blackboard", name="gc.xls")
    assert report.path.suffix == ".xls"
    assert report.path.read_bytes() == BLACKBOARD_SHEET.format(45.5, "").encode("utf-16")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_canvas_export_saved_by_excel_is_importable(fill_sheet, encoding):
    def convert_to_semicolons(text):
        return "".join(";".join(row).replace(".", ",") + "\r\n" for row in parse_csv(text))

    sheet = (
        "Autumn term\r\n"
        + convert_to_semicolons(CANVAS_SHEET.format("", "", ""))
        + ";;;;;;;\r\n\r\n"
    )
    report = fill_sheet(sheet.encode(encoding), {"12": 91.5}, "canvas")
    assert read_output(report) == convert_to_semicolons(CANVAS_SHEET.format("", 91.5, ""))


@pytest.mark.parametrize(("name", "encoding"), [("王小明", "gbk"), ("Zoë Müller", "cp1252")])
def test_roster_keeps_its_legacy_encoding(fill_sheet, name, encoding):
    report = fill_sheet(f"Student ID,Name\r\n7,{name}\r\n".encode(encoding), {name: 88})
    assert read_output(report, encoding) == f"Student ID,Name,cliff_walking\r\n7,{name},88\r\n"


def test_leading_zeros_are_ignored_only_if_unambiguous(fill_sheet):
    report = fill_sheet("id\n42\n7\n08\n8\n", {"0042": 1, "07": 2, "007": 3, "8": 4})
    assert read_output(report) == "id,cliff_walking\n42,1\n7,\n08,\n8,4\n"


def test_roster_workbook_keeps_its_formulas(fill_sheet):
    sheet = make_workbook([["成绩表"], ["学号", "姓名", "总分"], [42, "张三", "=D3*2"]])
    report = fill_sheet(sheet, {"0042": 91.5}, name="roster.xlsx")
    assert list(openpyxl.load_workbook(report.path).active.values)[1:] == [
        ("学号", "姓名", "总分", "cliff_walking"),
        (42, "张三", "=D3*2", 91.5),
    ]


def test_export_saved_as_workbook_is_written_as_csv(fill_sheet):
    sheet = make_workbook(parse_csv(CANVAS_SHEET.format("", "", "")))
    report = fill_sheet(sheet, {"11": 91}, "canvas", name="gradebook.xlsx")
    assert report.path.suffix == ".csv"
    assert parse_csv(read_output(report)) == parse_csv(CANVAS_SHEET.format(91, "", ""))


@pytest.mark.parametrize("column", ["HW 2 (8)", "hw 2"])
def test_ambiguous_column_requires_the_column_option(fill_sheet, column):
    sheet = CANVAS_SHEET.replace(": Cliff Walking", "")
    with pytest.raises(UsageError, match=r"--column one of: 'Quiz \(7\)', 'HW 2 \(8\)'\.$"):
        fill_sheet(sheet.format("", "", ""), {})
    report = fill_sheet(sheet.format("", "", ""), {"11": 5}, "canvas", column)
    assert read_output(report) == sheet.format(5, "", "")


def test_single_empty_column_is_selected(fill_sheet):
    sheet = BLACKBOARD_SHEET.replace("cliff_walking", "HW 2")
    assert read_output(fill_sheet(sheet.format("", ""), {"alee": 10})) == sheet.format(5, "")


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        (CANVAS_SHEET.replace("Quiz", "Cliff Walking essay"), "--column one of"),
        (BLACKBOARD_SHEET.replace("cliff_walking", "Mountain Car"), "--column one of"),
        (BLACKBOARD_SHEET.replace("cliff_walking", "HW 1").format(40, ""), "--column one of"),
        (BLACKBOARD_SHEET.replace("50 Score] |2", "50 Letter] |2"), "no column that takes points"),
        (MOODLE_SHEET.replace("20.00", "n/a", 1), "no column that takes points"),
        (MOODLE_CHINESE_SHEET.replace("20.00", '"Poor\nFair"'), "no column that takes points"),
        (
            CANVAS_SHEET.replace("    Points Possible,,,,,5.00,100.00,(read only)\n", ""),
            "the maximum",
        ),
        (CANVAS_SHEET.replace("100.00", "0.00"), "gives '0.00' as the maximum"),
        (BLACKBOARD_SHEET.replace(" [Total Pts: 50 Score]", ""), "the maximum"),
        ("学号,姓名\n2.02401E+11,张三\n", "rounded the id in row 2"),
        ('id,name\n1,"Ann\n2,Bob\n', "unbalanced quote"),
        ("name,mail\nAnn,\n", "no column headed"),
        ("", "no column headed"),
        ("id,name\n", "no students"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "Save it as"),
        (b"PK\x03\x04 cut short", "Save it as"),
    ],
    ids=lambda value: value[:12],
)
def test_unusable_sheet_is_rejected(fill_sheet, sheet, cause):
    with pytest.raises(UsageError, match=cause):
        fill_sheet(sheet, {})


def test_write_table_adds_bom_and_escapes_formulas(tmp_path):
    write_table(tmp_path / "t.csv", [["张三", "=1+1", "\t@x", "-a", "+b", "a,b", -1.5, None]])
    assert (tmp_path / "t.csv").read_bytes().decode() == (
        "\ufeff张三,'=1+1,'\t@x,'-a,'+b,\"a,b\",-1.5,\r\n"
    )


def test_non_final_grade_is_cleared_with_its_cause(fill_sheet):
    causes = {make_record("canvas", "11"): "Not marked yet."}
    report = fill_sheet(CANVAS_SHEET.format(55, "", ""), {"11": None}, "canvas", causes=causes)
    assert read_output(report) == CANVAS_SHEET.format("", "", "")
    assert report.notes == [
        "Lee, Ann (11) is left blank, in place of the sheet's 55: Not marked yet."
    ]


def test_no_break_spaces_do_not_hide_the_maximum(fill_sheet):
    sheet = CANVAS_SHEET.replace(" ", "\xa0").replace("100.00", "\xa020.00")
    report = fill_sheet(sheet.format("", "", ""), {"11": 50}, "canvas")
    assert read_output(report) == sheet.format(10, "", "")


def test_brightspace_keeps_hash_prefixes_and_uses_decimal_points(fill_sheet):
    sheet = BRIGHTSPACE_SHEET.replace("MaxPoints:100", "MaxPoints:10")
    report = fill_sheet(sheet.replace(",", ";"), {"alee": 95})
    assert read_output(report) == sheet.replace("Ann,4,,#", "Ann,4,9.5,#")


def test_ambiguous_match_is_explained(fill_sheet):
    report = fill_sheet("id,name\n2024001,Ann\n2024002,Bob\n", {"2024001-Bob": 5})
    assert "may be Ann (2024001) or Bob (2024002)" in report.notes[-1]


def test_blank_lines_use_little_memory(tmp_path):
    path, blank_lines = tmp_path / "sheet.csv", b"\n" * 2_000_000
    tracemalloc.start()
    try:
        path.write_bytes(b"id\n7" + blank_lines)
        assert read_table(path).rows == [["id"], ["7"]]
        path.write_bytes(b"id\n7" + blank_lines + b"8")
        with pytest.raises(UsageError, match="200,000 lines"):
            read_table(path)
        assert tracemalloc.get_traced_memory()[1] < 20 * len(blank_lines)
    finally:
        tracemalloc.stop()


def test_distant_formatted_cell_is_not_part_of_the_table(fill_sheet):
    workbook = openpyxl.load_workbook(io.BytesIO(make_workbook([["id", "name"], [7, "Ann"]])))
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.save(buffer := io.BytesIO())
    report = fill_sheet(buffer.getvalue(), {"7": 9}, name="roster.xlsx")
    assert read_table(report.path).rows == [["id", "name", "cliff_walking"], ["7", "Ann", "9"]]


@pytest.mark.parametrize(
    "name", ["é", "Zoë Müller", "张三", "Nguyễn Thị Hồng", "Ελένη", "©®", "Иван 🚀"]
)
def test_utf8_is_decoded_correctly(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"id,name\n1,{name}\n", encoding="utf-8")
    assert read_table(tmp_path / "t.csv").rows[1] == ["1", name]


@pytest.mark.parametrize(
    ("sheet", "student"),
    [
        (CANVAS_SHEET.replace("(8)", "（8）").replace("0042", '"2,024,001"'), "2024001"),
        ("\n".join(line and f",,,{line}" for line in CANVAS_SHEET.split("\n")), "alee"),
        (MOODLE_SHEET.replace("Note\n", "Note\n,,,,,points,,,,\n").replace("20.00", "100"), "42"),
    ],
    ids=["full-width, and grouped digits", "moved right", "row of units"],
)
def test_manually_edited_export_is_recognized(fill_sheet, sheet, student):
    report = fill_sheet(sheet.format("", "", ""), {student: 7})
    assert read_output(report) == sheet.format(7, "", "")


@pytest.mark.parametrize(
    ("comment", "encoding"),
    [("很好。", "gbk"), ("是", "gbk"), ("Q值更新有误", "gbk"), ("Bien joué !", "cp1252")],
)
def test_comment_in_a_legacy_encoding_is_decoded(tmp_path, comment, encoding):
    path = tmp_path / "marks.csv"
    path.write_bytes(f"id,comment\r\n7,{comment}\r\n".encode(encoding))
    assert read_table(path).rows[1] == ["7", comment]


@pytest.mark.parametrize("comment", ["Très bien.", "Conceição", "Émile", "Größe", "It’s good."])
def test_western_comment_is_never_read_as_chinese(tmp_path, comment):
    path = tmp_path / "marks.csv"
    path.write_bytes(f"id,comment\r\n7,{comment}\r\n".encode("cp1252"))
    try:
        assert read_table(path).rows[1] == ["7", comment]
    except UsageError as error:
        assert "could be GBK or windows-1252" in str(error)
