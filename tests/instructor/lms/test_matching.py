"""Matching a download to a sheet: a grade reaches the correct student or no student."""

import random
from datetime import datetime

import pytest

from sarsalab.errors import UsageError
from tests.instructor.lms.support import (
    BRIGHTSPACE_SHEET,
    CANVAS_SHEET,
    MOODLE_SHEET,
    MOODLE_TEAM_SHEET,
    fill_sheet,
    read_records,
    write_directory,
    write_zip,
)

ROSTER = "学号,姓名\n2024001,Ann Lee\n2024002,张三\n2024003,Bob Roe\n1,Cy Dee\n"
MOODLE_TEAM_FILES = {
    "Team A_12_assignsubmission_file/hw.ipynb": "90",
    "Rock  Roll_11_assignsubmission_file/hw.ipynb": "70",
    "Default group_assignsubmission_file/hw.ipynb": "50",
}


@pytest.mark.parametrize(
    "header", ["", "ID,Name,Stand,Arbeitskreis,Bewertung,Bestwertung,Änderbar,Geändert"]
)
def test_moodle_team_grade_goes_to_every_member(tmp_path, header):
    sheet = (
        MOODLE_TEAM_SHEET.replace(MOODLE_TEAM_SHEET.split("\n")[0], header)
        if header
        else MOODLE_TEAM_SHEET
    )
    assert fill_sheet(tmp_path, MOODLE_TEAM_FILES, sheet) == {
        "11": 90,
        "12": 70,
        "13": 90,
        "14": 50,
    }
    records = read_records(tmp_path, MOODLE_TEAM_FILES, sheet)
    assert (records["13"].name, records["13"].team) == ("Bob Roe", "Team_A")


def test_moodle_team_number_is_not_used_as_a_participant_number(tmp_path):
    team = {"Team A_12_assignsubmission_file/hw.ipynb": "90"}
    [(student_id, record)] = read_records(tmp_path, team).items()
    assert (student_id, record.upload) == ("Team A", "") and "--sheet" in record.note
    with pytest.raises(UsageError, match="No submission, such as 'Team A'"):
        fill_sheet(tmp_path, team, MOODLE_SHEET)
    with pytest.raises(UsageError, match=r"Rockets \(12\), but .* is 张三"):
        fill_sheet(tmp_path, {"Rockets_12_assignsubmission_file/hw.ipynb": "90"}, MOODLE_SHEET)


def test_one_moodle_team_name_implies_a_team_assignment(tmp_path):
    assert list(read_records(tmp_path, MOODLE_TEAM_FILES)) == [
        "Rock  Roll",
        "Team A",
        "Default group",
    ]


def test_duplicate_team_names_are_rejected(tmp_path):
    with pytest.raises(UsageError, match="Two teams"):
        fill_sheet(
            tmp_path,
            MOODLE_TEAM_FILES | {"Team A_99_assignsubmission_file/hw.ipynb": "1"},
            MOODLE_TEAM_SHEET,
        )


def test_older_moodle_download_names_team_members(tmp_path):
    files = {"Team A-Ann Lee_11_assignsubmission_file_/hw.ipynb": "90"}
    assert fill_sheet(tmp_path, files, MOODLE_TEAM_SHEET) == {"11": 90}


@pytest.mark.parametrize("name", ["Bob ORoe", "ORoe Bob", "broe Bob ORoe", "Participant"])
def test_moodle_name_variants_match(tmp_path, name):
    files = {f"{name}_13_assignsubmission_file/hw.ipynb": "90"}
    anonymous_sheet = "\n".join(
        ",".join(line.split(",", 2)[::2]) for line in MOODLE_SHEET.splitlines()
    )
    assert fill_sheet(
        tmp_path, files, anonymous_sheet if name == "Participant" else MOODLE_SHEET
    ) == {"13": 90}


def test_moodle_worksheet_supplies_time_and_lateness(tmp_path):
    names = ["Ann Lee_11", "张三_12", "Bob ORoe_13"]
    records = read_records(
        tmp_path, {f"{name}_assignsubmission_file/a.py": "" for name in names}, MOODLE_SHEET
    )
    assert [
        (record.late, record.seconds_late, record.submitted) for record in records.values()
    ] == [
        (False, None, datetime(2026, 10, 1, 0, 5)),
        (True, 51 * 3600, None),
        (False, None, None),
    ]


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [("1 天 5 分钟之后", 86700), ("2 Stunden 5 Sekunden später", 7205), ("2 jours 5 min", None)],
)
def test_moodle_lateness_is_parsed_in_other_languages(tmp_path, duration, seconds):
    sheet = MOODLE_SHEET.replace("- 2 days 3 hours late", f"– {duration}")
    [record] = read_records(tmp_path, {"张三_12_assignsubmission_file/a.py": ""}, sheet).values()
    assert (record.late, record.seconds_late) == (True, seconds)


def test_moodle_name_with_leading_dot_is_not_hidden(tmp_path):
    assert list(read_records(tmp_path, {". Sari_12_assignsubmission_file/a.py": ""})) == ["12"]


@pytest.mark.parametrize("sheet", [None, CANVAS_SHEET])
@pytest.mark.parametrize("groups", [["team_1"], ["team_1", "team_2"], ["rl_11", "owls"]])
def test_canvas_group_number_is_not_used_as_an_id(tmp_path, groups, sheet):
    if groups[0] == "rl_11" and not sheet:
        groups = ["group_11", "owls"]
    files = {
        f"{name}_{student_id}_9{student_id}_hw.ipynb": ""
        for student_id, name in enumerate(groups, 411)
    }
    records = read_records(tmp_path, files, sheet)
    assert list(records) == ["411", "412"][: len(groups)]
    assert records["411"].team == groups[0]


def test_canvas_file_name_may_start_with_numbers(tmp_path):
    files = {"leeann_411_900_2024001_1_hw.ipynb": "1", "roebob_413_412_413_hw.ipynb": "3"}
    assert fill_sheet(tmp_path, files, CANVAS_SHEET) == {"411": 1, "413": 3}
    assert list(read_records(tmp_path, files)) == ["411", "413"]


def test_group_column_identifies_members_for_any_download(tmp_path):
    sheet = "id,name,group\n7,Ann,Team 1\n8,Bob,Team 2\n9,Cy,Team 1\n"
    for first_file, second_file in (
        ("team1_7_50_a.py", "team2_8_51_a.py"),
        ("Team 1.py", "team_2/a.py"),
    ):
        assert fill_sheet(tmp_path, {first_file: "1", second_file: "2"}, sheet) == {
            "7": 1,
            "8": 2,
            "9": 1,
        }


def test_names_that_fit_ids_and_groups_are_rejected(tmp_path):
    with pytest.raises(UsageError, match="fit both"):
        fill_sheet(tmp_path, {"1.py": "1", "2.py": "2"}, "id,group\n1,2\n2,1\n3,1\n")


def test_canvas_ids_are_not_matched_to_unrelated_roster_ids(tmp_path):
    files = {"leeann_1_500_a.py": "1", "roebob_2_501_a.py": "2"}
    assert fill_sheet(tmp_path, files, "id,name\n1,Bob Roe\n2,Ann Lee\n") == {"1": 2, "2": 1}


@pytest.mark.parametrize("sheet", [ROSTER, CANVAS_SHEET])
@pytest.mark.parametrize(
    "name_template",
    [
        "hw_1_{student_id}_cliff_walking.ipynb",
        "{student_id}-{name}.zip",
        "{student_id}{name}.zip",
        "RL2026 {name}/a.py",
    ],
)
def test_student_number_or_name_is_found_inside_a_file_name(tmp_path, name_template, sheet):
    students = [("2024001", "Ann Lee"), ("2024002", "张三"), ("2024003", "Roe Bob")]
    files = {
        "hw1/" + name_template.format(student_id=student_id, name=name): student_id[-1]
        for student_id, name in students
    }
    assert list(fill_sheet(tmp_path, files, sheet).values()) == [1, 2, 3]


@pytest.mark.parametrize(
    "ambiguous_names",
    [
        ["2024002-Ann Lee.zip"],
        ["2024009-Ann Lee.zip"],
        ["2024001-2024002.zip"],
        ["2024001-Ann Lee.zip", "2024001-Ann Lee (1).zip"],
        ["Ann Lee Smith.zip"],
        ["dan_1.zip"],
    ],
    ids=str,
)
def test_ambiguous_name_fills_no_row(tmp_path, ambiguous_names):
    files = {"2024003-Bob Roe.zip": "3"} | dict.fromkeys(ambiguous_names, "9")
    assert fill_sheet(tmp_path, files, ROSTER) == {"2024003": 3}


def test_sheet_without_any_match_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="matches a row"):
        fill_sheet(tmp_path, {"dan.py": "1", "eve.py": "2"}, ROSTER)
    with pytest.raises(UsageError, match="anonymous"):
        fill_sheet(tmp_path, {"anon_x7Yz2_700_hw.py": "1"}, CANVAS_SHEET)


@pytest.mark.parametrize("separator", ["/", " - "])
@pytest.mark.parametrize("has_usernames", [False, True])
def test_brightspace_grades_latest_attempt_with_code(tmp_path, separator, has_usernames):
    ann, san, bob = ("alee ", "zsan ", "broe ") if has_usernames else ("", "", "")
    files = {
        f"71-900 - {ann}Ann Lee - Sep 30, 2026 1159 PM{separator}hw.ipynb": "10",
        f"71-900 - {ann}Ann Lee - Oct 1, 2026 105 AM{separator}final - 2026 .ipynb": "91",
        f"71-900 - {ann}Ann Lee - Oct 2, 2026 105 PM{separator}essay.pdf": "0",
        f"72-900 - {san}三 张- 1 October, 2026 2105{separator}hw.ipynb": "82",
        f"2024001-900 - {bob}Bob Roe-Diaz - Oct 1, 2026 1200 PM{separator}hw.ipynb": "73",
        "index.html": "",
    }
    assert fill_sheet(tmp_path, files, BRIGHTSPACE_SHEET) == {
        "002024001": 91,
        "002024002": 82,
        "002024003": 73,
    }
    assert {
        student_id: record.submitted for student_id, record in read_records(tmp_path, files).items()
    } == {
        "71": datetime(2026, 10, 1, 1, 5),
        "72": datetime(2026, 10, 1, 21, 5),
        "2024001": datetime(2026, 10, 1, 12, 0),
    }


def test_brightspace_duplicate_names_fill_no_row(tmp_path):
    names = {71: "Ann Lee", 72: "Ann Lee", 73: "三 张"}
    files = {
        f"{student_id}-900 - {name} - Oct 1, 2026 105 AM/a.py": "5"
        for student_id, name in names.items()
    }
    sheet = BRIGHTSPACE_SHEET.replace("Roe-Díaz,Bob", "Lee,Ann")
    assert fill_sheet(tmp_path, files, sheet) == {"002024002": 5}


def test_attempts_with_unparsable_dates_are_not_graded(tmp_path):
    files = {f"71-900 - Ann Lee - {day} oct. 2026 23 h 59/a.py": "" for day in (2, 10)}
    assert "which is the latest" in read_records(tmp_path, files)["71"].reason.en


CANVAS_FILES = {"leeann_LATE_411_900_hw.ipynb": "10", "张三_412_901_hw.ipynb": "20"}


@pytest.mark.parametrize("is_in_replacements_directory", [False, True])
@pytest.mark.parametrize(
    "name",
    ["411", "leeann", "Ann Lee", "alee", "2024001", "2024001 fixed", "411 Ann Lee v2", "411/hw"],
)
def test_added_file_replaces_the_students_submission(tmp_path, name, is_in_replacements_directory):
    added = {f"{name}.ipynb": "95"}
    if is_in_replacements_directory:
        write_directory(tmp_path / "download-replacements", added)
    files = CANVAS_FILES if is_in_replacements_directory else CANVAS_FILES | added
    assert fill_sheet(tmp_path, files, CANVAS_SHEET) == {"411": 95, "412": 20}
    ann = read_records(tmp_path, files, CANVAS_SHEET)["411"]
    assert ann.replaced and ann.late and name.split("/")[0] in ann.note


def test_added_file_needs_no_sheet_and_no_upload(tmp_path):
    assert read_records(tmp_path, CANVAS_FILES | {"411.py": ""})["411"].replaced
    assert fill_sheet(tmp_path, CANVAS_FILES | {"broe.py": "30"}, CANVAS_SHEET)["413"] == 30


def test_added_file_replaces_the_whole_teams_submission(tmp_path):
    for name in "Bob Roe.py", "Team A.py":
        grades = fill_sheet(tmp_path, MOODLE_TEAM_FILES | {name: "95"}, MOODLE_TEAM_SHEET)
        assert grades == {"11": 95, "12": 70, "13": 95, "14": 50}


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        (["Ann Lee Smith.py"], r"may be meant for Lee, Ann \(411\)"),
        (["2024002 Ann Lee.py"], r"Ann \(411\) or 张三"),
        (["411.py", "alee.py"], "two added files"),
    ],
)
def test_ambiguous_added_file_is_rejected(tmp_path, added, cause):
    with pytest.raises(UsageError, match=cause):
        fill_sheet(tmp_path, CANVAS_FILES | dict.fromkeys(added, "95"), CANVAS_SHEET)


def test_added_file_without_code_replaces_nothing(tmp_path):
    assert fill_sheet(tmp_path, CANVAS_FILES | {"411.pdf": "0"}, CANVAS_SHEET) == {
        "411": 10,
        "412": 20,
    }


def test_ambiguous_download_layout_is_rejected(tmp_path):
    nested_zip = write_zip(tmp_path / "inner.zip", CANVAS_FILES).read_bytes()
    sections = {
        f"{section}/202400{section}{number}.py": "" for section in "12" for number in range(3)
    }
    for files, cause in [
        ({"submissions.zip": nested_zip}, "several students"),
        (sections, "several students"),
        (
            {f"cs_101_{number}_{name}.py": "" for number, name in enumerate("abc", 2024001)},
            "one student each",
        ),
        (
            CANVAS_FILES | {"roebob_413_7_a.py": "", "dee_414_8_a.py": "", "x_414_9_a.py": ""},
            "two names",
        ),
    ]:
        with pytest.raises(UsageError, match=cause):
            read_records(tmp_path, files)


NAME_TEMPLATES = [
    "{number}.py",
    "{number}-{first} {last}.zip",
    "hw_1_{number}_x.py",
    "{last}{first}_{user}_{upload}_{number}_hw.py",
    "{first} {last}_{user}_assignsubmission_file/a.py",
    "{user}-77 - {first} {last} - Oct 1, 2026 105 AM/a.py",
]
SHEET_TEMPLATES = [
    ("id,name", "{number},{first} {last}"),
    ("id,name", "{row},{last} {first}"),
    (CANVAS_SHEET.split('\n"')[0], '"{last}, {first}",{user},{number},,A,'),
    (MOODLE_SHEET.split("\n")[0], "Participant {user},{first} {last},Submitted,,100,Yes,-"),
    (BRIGHTSPACE_SHEET.split("\n")[0], "#{number},#,{last},{first},,,#"),
]


@pytest.mark.parametrize("name_template", NAME_TEMPLATES)
def test_no_grade_is_misassigned_among_duplicate_names(tmp_path, name_template):
    rng = random.Random(0)
    filled_count = 0
    for header, row_template in SHEET_TEMPLATES * 4:
        users = rng.sample(range(10, 22), 8)
        students = []
        for index, user in enumerate(users):
            first, last = rng.sample(["Li", "Wei", "Ann", "Lee", "Bo"], 2)
            ids = {
                "row": 10 + index,
                "user": user,
                "number": 2024000 + index,
                "upload": 500 + index,
            }
            students.append({"first": first, "last": last} | ids)
        files = {
            name_template.format(**student): str(student["row"])
            for student in rng.sample(students, 6)
        }
        sheet = "\n".join([header, *(row_template.format(**student) for student in students)])
        try:
            cells = fill_sheet(tmp_path, files, sheet)
        except UsageError:
            continue
        for student_id, grade in cells.items():
            owner = students[int(grade) - 10]
            assert student_id in row_template.format(**owner).replace("#", ",").replace(
                " ", ","
            ).split(",")
        filled_count += len(cells)
    assert filled_count > 50
