"""`sarsalab grade` in a course: from a synthetic LMS download to final grades."""

import csv
import json
import shutil
import zipfile

import pytest
from bs4 import BeautifulSoup

from sarsalab.instructor.lms import downloads
from tests.instructor.batch.support import read_feedback, read_grades, read_results, run_grade
from tests.instructor.course.support import (
    ASSIGNMENT,
    COPIED_COURSE_NAME,
    NOTEBOOK,
    copy_minimal_course,
    export_grades,
    find_cell,
    make_ten_point_notebook,
    open_nbgrader_gradebook,
    read_blank_notebook,
    read_nbgrader_feedback,
    replace_in_file,
    run_nbgrader_checked,
    write_json,
)
from tests.instructor.lms.support import write_zip

ANSWER = "It keeps <b>exploring</b>."
CANVAS_SHEET = """Student,ID,Section,cliff_walking (7)
    Points Possible,,,110.00
"Plain, Student",11,A,
"Late, Student",12,A,
"Excused, Student",13,A,
"Partner, Student",14,A,
"Damaged, Student",15,A,55
"Regraded, Student",16,A,
"Silent, Student",17,A,
"Absent, Student",18,A,
"""
MANUAL_GRADES = """id,exploration,comment,extension,partner,override
11,8,'- Good <i>work</i>.,,14,
12,10,,,,
13,"7,5",,yes,,
16,2,As agreed.,,,99
"""
FINAL_GRADES = {"11": "18", "12": "15", "13": "17.5", "14": "18", "15": "", "16": "99", "17": "10"}


def make_notebook_json(answer=None):
    return json.dumps(make_ten_point_notebook(answer))


def make_canvas_files():
    answered_notebook = make_notebook_json(ANSWER)
    return {
        "plain_11_901_hw.ipynb": answered_notebook,
        "late_LATE_12_902_hw.ipynb": answered_notebook,
        "excused_LATE_13_903_hw.ipynb": answered_notebook,
        "damaged_15_905_hw.ipynb": answered_notebook[:500],
        "regraded_16_906_hw.ipynb": answered_notebook,
        "silent_17_907_hw.ipynb": make_notebook_json(),
    }


class Workspace:
    """An instructor's working directory, with a course, a download, a sheet and the output."""

    def __init__(self, root):
        self.root = root
        self.course = root / COPIED_COURSE_NAME
        self.download = root / "submissions.zip"
        self.sheet = root / "sheet.csv"
        self.output = root / "out"

    @classmethod
    def create(cls, root):
        copy_minimal_course(root)
        return cls(root)

    def write_download(self, files):
        with zipfile.ZipFile(self.download, "w") as archive:
            for file_name, content in files.items():
                archive.writestr(file_name, content)

    def write_moodle_worksheet(self, participants):
        lines = ["Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed\n"]
        for number, name, team in participants:
            lines.append(f"Participant {number},{name},Submitted,{team},,110,Yes\n")
        self.sheet.write_text("".join(lines), encoding="utf-8")

    def grade(self, *manual_grade_tables, flags=()):
        """Run `sarsalab grade` with one `--marks` file per table, and return the exit code."""
        flags = [*flags, "--course", self.course, "--sheet", self.sheet]
        if manual_grade_tables:
            flags.append("--marks")
        for index, table in enumerate(manual_grade_tables):
            path = self.root / f"marks-{index}.csv"
            path.write_text(table, encoding="utf-8")
            flags.append(path)
        return run_grade(self.download, self.output, *flags)

    def read_final_grades(self):
        return {student_id: row["final"] for student_id, row in read_grades(self.output).items()}

    def read_filled_sheet(self):
        with (self.output / "filled-sheet.csv").open(encoding="utf-8-sig") as file:
            student_rows = list(csv.reader(file))[2:]
        return {student_id: grade for _, student_id, _, grade in student_rows}

    def read_feedback_zip(self):
        """Return each page by the id in its file name."""
        with zipfile.ZipFile(self.output / "feedback.zip") as archive:
            return {name.split("_")[1]: archive.read(name).decode() for name in archive.namelist()}


@pytest.fixture(scope="module")
def autograded_workspace(tmp_path_factory):
    """A Canvas class after the first run, without manual grades. Late work loses 25%."""
    workspace = Workspace.create(tmp_path_factory.mktemp("autograded"))
    replace_in_file(workspace.course / "sarsalab.toml", "\npercent = 0", "\npercent = 25")
    workspace.sheet.write_text(CANVAS_SHEET, encoding="utf-8")
    workspace.write_download(make_canvas_files())
    assert workspace.grade() == 0
    return workspace


@pytest.fixture(scope="module")
def finished_workspace(autograded_workspace, tmp_path_factory):
    """The same class after importing `MANUAL_GRADES`."""
    root = tmp_path_factory.mktemp("finished") / "workspace"
    workspace = Workspace(shutil.copytree(autograded_workspace.root, root))
    assert workspace.grade(MANUAL_GRADES) == 0
    return workspace


@pytest.fixture
def workspace(finished_workspace, tmp_path):
    return Workspace(shutil.copytree(finished_workspace.root, tmp_path / "workspace"))


def test_only_a_blank_answer_is_final_before_manual_grading(autograded_workspace):
    sheet = autograded_workspace.read_filled_sheet()
    assert {student_id: grade for student_id, grade in sheet.items() if grade} == {"17": "10"}
    row = read_grades(autograded_workspace.output)["11"]
    assert (row["score"], row["final"]) == ("10", "")
    assert "Not marked yet: exploration" in row["cause"]


def test_every_output_has_the_same_final_grade(workspace):
    assert workspace.read_final_grades() == FINAL_GRADES
    assert workspace.read_filled_sheet() == FINAL_GRADES | {"18": ""}
    assert export_grades(workspace.course) == {
        student_id: str(float(grade)) if grade else "" for student_id, grade in FINAL_GRADES.items()
    } | {"18": "0.0"}
    run_nbgrader_checked(workspace.course, "generate_feedback", ASSIGNMENT, "--student=1[256]")
    zipped_pages = workspace.read_feedback_zip()
    for student_id, grade in FINAL_GRADES.items():
        headline = f"Final grade: {grade} / 110" if grade else "No final grade yet"
        expected_number = float(grade) if grade else None
        assert headline in read_feedback(workspace.output, student_id)
        assert read_results(workspace.output, student_id)["final"] == expected_number
        if student_id != "14":  # The partner has no upload to attach a page to.
            assert headline in zipped_pages[student_id]
        if student_id in ("12", "15", "16"):
            page = read_nbgrader_feedback(workspace.course, student_id)
            total = f"(Score: {expected_number} / 110.0)" if grade else "(No final grade yet)"
            assert headline in page
            assert total in page


def test_feedback_page_shows_comment_answer_and_code_as_text(finished_workspace):
    page = BeautifulSoup(read_feedback(finished_workspace.output, "14"), "html.parser")
    assert "- Good <i>work</i>." in page.blockquote.text
    assert ANSWER in page.text
    [code] = page.select(".code pre")
    assert code.text.startswith("def linear_epsilon")
    assert "Plain, Student handed in for the team" in page.text
    assert "costs 5 of the 20 points" in read_feedback(finished_workspace.output, "12")


def test_nbgrader_tables_hold_names_scores_and_late_penalties(finished_workspace):
    with open_nbgrader_gradebook(finished_workspace.course) as gradebook:
        submission = gradebook.find_submission(ASSIGNMENT, "12")
        assert (submission.score, submission.late_submission_penalty) == (20, 5)
        assert submission.student.last_name == "Late, Student"
        assert gradebook.find_submission_notebook(ASSIGNMENT, ASSIGNMENT, "15").flagged


def test_manual_grades_persist_and_their_import_is_idempotent(workspace, capsys):
    assert workspace.grade() == 0
    assert workspace.grade(MANUAL_GRADES) == 0
    assert workspace.read_final_grades() == FINAL_GRADES
    assert "not imported" not in capsys.readouterr().out
    assert run_grade(workspace.course, workspace.output, "--sheet", workspace.sheet) == 0
    assert workspace.read_filled_sheet() == FINAL_GRADES | {"18": ""}


def test_download_is_unpacked_again_only_if_files_are_missing(workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(downloads, "extract_attempts")
        assert workspace.grade() == 0
    shutil.rmtree(workspace.course / "submitted/12")
    assert workspace.grade() == 0
    assert workspace.read_final_grades() == FINAL_GRADES
    assert (workspace.course / "submitted/12").is_dir()


def test_autograded_only_fills_the_sheet_with_scaled_scores(workspace):
    assert workspace.grade(flags=["--autograded-only"]) == 0
    sheet = workspace.read_filled_sheet()
    assert (sheet["12"], sheet["14"]) == ("11", "11")


def test_different_manual_grade_conflicts_unless_it_names_the_previous_one(workspace, capsys):
    assert workspace.grade("id,exploration\n14,3\n17,4", "id,exploration\n17,5") == 0
    stdout = capsys.readouterr().out
    assert "the gradebook's 8 stays" in stdout
    assert "None is imported" in stdout
    assert workspace.read_final_grades() == FINAL_GRADES
    assert workspace.grade(MANUAL_GRADES, "id,exploration,exploration was\n11,3,8") == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"11": "13", "14": "13"}


def test_none_clears_override_extension_and_partner(workspace):
    table = "Week 4\n\nID,Override,extension,partner\n16,none,,\n13,,none,\n14,,,none"
    assert workspace.grade(table) == 0
    expected_changes = {"16": "12", "13": "13.12", "14": "", "18": ""}
    assert workspace.read_filled_sheet() == FINAL_GRADES | expected_changes


def test_extension_of_one_partner_applies_to_the_team(workspace):
    assert workspace.grade("id,partner,extension\n18,12,yes") == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"12": "20", "18": "20"}


def test_changed_answer_invalidates_its_manual_grade(workspace, capsys):
    files = make_canvas_files()
    del files["plain_11_901_hw.ipynb"], files["silent_17_907_hw.ipynb"]
    files["plain_11_999_hw.ipynb"] = make_notebook_json("A revised answer.")
    workspace.write_download(files)
    assert workspace.grade(MANUAL_GRADES, "id,exploration,version\n12,1,vearlier") == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"11": "", "14": ""}
    stdout = capsys.readouterr().out
    assert "from before a change" in stdout
    assert "has changed since" in stdout
    assert "not in this download (1):\n  Silent, Student (17)" in stdout
    [archived_path] = workspace.course.glob(".sarsalab/replaced/*/11/*/hw.ipynb")
    assert "exploring" in archived_path.read_text(encoding="utf-8")
    assert workspace.grade("id,exploration\n11,9") == 0
    assert workspace.read_final_grades()["11"] == "19"


def test_blank_answer_is_not_zero_if_another_document_may_hold_it(workspace):
    archive_members = {"hw/a.ipynb": make_notebook_json(), "hw/README.md": ""}
    archive = write_zip(workspace.root / "hw.zip", archive_members).read_bytes()
    extra_files = {"silent_17_908_why.pdf": "%PDF", "absent_18_909_hw.zip": archive}
    workspace.write_download(make_canvas_files() | extra_files)
    assert workspace.grade() == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"17": "", "18": "10"}
    grading_page = (workspace.output / "marking.html").read_text(encoding="utf-8")
    assert grading_page.count('"hasOtherDocuments": true') == 1


def test_replacement_file_persists_after_its_directory_is_removed(workspace):
    replacements_directory = workspace.root / "submissions-replacements"
    write_json(replacements_directory / "15.ipynb", make_ten_point_notebook())
    assert workspace.grade() == 0
    shutil.rmtree(replacements_directory)
    assert workspace.grade() == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"15": "10"}


def test_per_day_policy_needs_days_late_for_canvas(workspace):
    config_path = workspace.course / "sarsalab.toml"
    replace_in_file(config_path, "percent_per_day = 0", "percent_per_day = 10")
    assert workspace.grade() == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"12": ""}
    assert "days_late" in read_grades(workspace.output)["12"]["cause"]
    assert workspace.grade("id,days_late,extension\n12,3.5,2") == 0
    assert workspace.read_final_grades() == FINAL_GRADES | {"12": "11"}


@pytest.mark.parametrize(
    ("table", "expected_error"),
    [
        ("id,exploration\n17,1\n12,11", "row 3: exploration must be a number from 0 to 10"),
        ("id,exploration\n17,nan", "not 'nan'"),
        ("id,explore\n17,1", "has a column 'explore'"),
        ("name,exploration\nx,1", "no column headed id"),
        ("id,override\n71,1", "'71' does not match exactly one student"),
        ("id,partner\n17,../x", "'../x' does not match exactly one student"),
        ("id,override\n,1", "has no id"),
    ],
)
def test_invalid_manual_grades_file_changes_nothing(workspace, table, expected_error, capsys):
    database_before = (workspace.course / "gradebook.db").read_bytes()
    assert workspace.grade(table) == 2
    assert expected_error in capsys.readouterr().err
    assert (workspace.course / "gradebook.db").read_bytes() == database_before
    assert workspace.read_final_grades() == FINAL_GRADES


def test_uploaded_timestamp_file_does_not_set_the_submission_time(workspace):
    timestamp_file = {"late_LATE_12_950_timestamp.txt": "2000-01-01 00:00:00 UTC"}
    workspace.write_download(make_canvas_files() | timestamp_file)
    assert workspace.grade() == 0
    assert workspace.read_final_grades() == FINAL_GRADES


def test_submission_times_are_compared_with_due_date_and_grace_period(tmp_path):
    workspace = Workspace.create(tmp_path)
    replace_in_file(
        workspace.course / "sarsalab.toml",
        "percent_per_day = 0\ngrace_minutes = 0",
        "percent_per_day = 10\ngrace_minutes = 5\ndue.cliff_walking = 2030-01-31 12:00:00",
    )
    times = {"a": "01-31-12-05-00", "b": "01-31-12-05-01", "c": "02-01-12-00-01"}
    workspace.write_download(
        {
            f"HW_{student_id}_attempt_2030-{time}_hw.ipynb": make_notebook_json()
            for student_id, time in times.items()
        }
    )
    assert run_grade(workspace.download, workspace.output, "--course", workspace.course) == 0
    assert workspace.read_final_grades() == {"a": "10", "b": "9", "c": "8"}


def test_moodle_team_is_graded_once_and_every_member_gets_the_grade(tmp_path):
    workspace = Workspace.create(tmp_path)
    workspace.write_moodle_worksheet(
        [(31, "Student One", "Team A"), (32, "Student Two", "Team A"), (12, "Cy", "B")]
    )
    workspace.write_download(
        {"Team A_7_assignsubmission_file/hw.ipynb": make_notebook_json(ANSWER)}
    )
    assert workspace.grade("id,exploration,override\n32,6,") == 0
    assert workspace.read_final_grades() == {"31": "16", "32": "16"}
    zipped_pages = workspace.read_feedback_zip()
    assert list(zipped_pages) == ["7"]
    assert "Final grade: 16 /" in zipped_pages["7"]

    assert workspace.grade("id,override\n31,5") == 0
    assert workspace.read_final_grades() == {"31": "5", "32": "16"}
    assert workspace.read_feedback_zip() == {}
    assert "does not apply to 32" in read_grades(workspace.output)["31"]["cause"]
    assert [path.name for path in (workspace.course / "submitted").iterdir()] == ["31"]


def test_worksheet_transfers_team_grades_to_members_despite_colliding_ids(tmp_path, capsys):
    workspace = Workspace.create(tmp_path)
    answers = {"Owls_1": "Hoot.", "Rockets_2": "Up.", "Bees_3": "Hum.", "Ants_9": "March."}
    workspace.write_download(
        {
            f"{team}_assignsubmission_file/a.ipynb": make_notebook_json(answer)
            for team, answer in answers.items()
        }
    )
    team_grades_path = tmp_path / "teams.csv"
    team_grades_path.write_text("id,exploration,override\n1,1,\n2,2,\n9,,90\n", encoding="utf-8")
    arguments_without_sheet = workspace.download, workspace.output, "--course", workspace.course
    assert run_grade(*arguments_without_sheet, "--marks", team_grades_path) == 0
    page = BeautifulSoup((workspace.output / "marking.html").read_text("utf-8"), "html.parser")
    items = json.loads(page.select_one("#page-data").text)["submissions"]
    versions = {item["id"]: item["version"] for item in items}

    teams = ["Rockets", "Owls", "Moles", "Owls", "Bees", "Ants", "Ants"]
    workspace.write_moodle_worksheet(
        (number, f"Student {'ABCDEFGH'[number]}", team) for number, team in enumerate(teams, 1)
    )
    assert workspace.grade(f"id,exploration,version\n3,3,{versions['3']}") == 0
    expected_grades = {"1": "12", "2": "11", "4": "11", "5": "13", "6": "90", "7": "90"}
    assert workspace.read_final_grades() == expected_grades
    assert export_grades(workspace.course) == {
        student_id: f"{grade}.0" for student_id, grade in expected_grades.items()
    } | {"3": "0.0"}
    assert run_grade(*arguments_without_sheet) == 2
    assert "--sheet again" in capsys.readouterr().err


def test_canvas_group_page_is_zipped_unless_it_has_an_individual_comment(workspace):
    files = make_canvas_files()
    files["owls_11_901_hw.ipynb"] = files.pop("plain_11_901_hw.ipynb")
    workspace.write_download(files)
    assert workspace.grade() == 0
    assert "Feedback for owls" in workspace.read_feedback_zip()["11"]
    assert workspace.grade("id,comment\n11,Just for you.") == 0
    assert "11" not in workspace.read_feedback_zip()


def test_moodle_partner_gets_their_own_zipped_page(tmp_path):
    workspace = Workspace.create(tmp_path)
    workspace.write_moodle_worksheet([(31, "Student One", ""), (32, "Student Two", "")])
    workspace.write_download(
        {"Student One_31_assignsubmission_file/hw.ipynb": make_notebook_json()}
    )
    assert workspace.grade("id,partner\n31,32") == 0
    assert "Feedback for Student Two" in workspace.read_feedback_zip()["32"]


def test_custom_points_and_manual_grades_require_a_course(tmp_path, capsys):
    notebook = read_blank_notebook()
    find_cell(notebook, "check-cliff_step")["metadata"]["nbgrader"]["points"] = 30
    write_json(tmp_path / "class" / NOTEBOOK, notebook)
    assert run_grade(tmp_path / "class", tmp_path / "out") == 2
    assert "cliff_step has 30, not 15. Name that course with --course" in capsys.readouterr().err
    assert run_grade(tmp_path / "class", tmp_path / "out", "--marks", tmp_path / "marks.csv") == 2
    assert "--course" in capsys.readouterr().err
