"""The names in feedback.zip follow the rules of every system's bulk upload."""

import zipfile

import pytest

from sarsalab.instructor.lms import write_feedback_zip
from tests.instructor.lms.support import MOODLE_SHEET, MOODLE_TEAM_SHEET, make_sheet, read_records


def build_feedback_zip(
    directory, files, sheet=None, get_page_text=lambda record: record.team or record.id
):
    """Return the zip's pages by name, and the notes. By default a page contains its team or id."""
    pages = {
        record: directory / f"{student_id}.html"
        for student_id, record in read_records(directory, files, sheet).items()
    }
    for record, page in pages.items():
        page.write_text(get_page_text(record), encoding="utf-8")
    roster = sheet and make_sheet(directory, sheet).roster
    notes = write_feedback_zip(directory / "feedback.zip", pages, roster)
    with zipfile.ZipFile(directory / "feedback.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}, "\n".join(notes)


def test_canvas_name_starts_with_user_and_upload_numbers(tmp_path):
    names = [
        "leeann_LATE_411_900_2024001_hw.ipynb",
        "team_1_412_901_hw.ipynb",
        "anon_x7Yz2_902_hw.ipynb",
        "roebob_413_text.html",
    ]
    pages, notes = build_feedback_zip(tmp_path, dict.fromkeys(names, ""))
    assert pages == {
        "leeann_411_900_feedback.html": "411",
        "team_412_901_feedback.html": "team_1",
        "anon_x7Yz2_902_feedback.html": "anon_x7Yz2",
    }
    assert "roebob (413) has no upload" in notes


@pytest.mark.parametrize("sheet", [None, MOODLE_TEAM_SHEET.replace("Team_A", "Rockets")])
def test_moodle_team_page_uses_the_team_number(tmp_path, sheet):
    pages, _ = build_feedback_zip(tmp_path, {"Rockets_7_assignsubmission_file/hw.ipynb": ""}, sheet)
    assert list(pages) == ["Rockets_7_assignsubmission_file_feedback.html"]


@pytest.mark.parametrize("sheet", [None, MOODLE_TEAM_SHEET])
def test_moodle_team_page_is_omitted_if_a_nonmember_may_have_its_number(tmp_path, sheet):
    pages, notes = build_feedback_zip(
        tmp_path, {"Team A_12_assignsubmission_file/hw.ipynb": ""}, sheet
    )
    assert pages == {} and "Send them" in notes


def test_moodle_page_needs_no_upload_except_in_team_assignments(tmp_path):
    pages, _ = build_feedback_zip(
        tmp_path, {"Ann Lee_11_assignsubmission_file/a.py": "", "12.py": ""}, MOODLE_SHEET
    )
    assert pages["张三_12_assignsubmission_file_feedback.html"] == "12"
    files = {"Team A_7_assignsubmission_file/a.py": "", "12.py": ""}
    pages, notes = build_feedback_zip(tmp_path, files, MOODLE_TEAM_SHEET)
    assert list(pages.values()) == ["Team_A"] and "张三 (12) has no upload" in notes


def test_page_that_differs_within_a_team_is_omitted(tmp_path):
    sheet, files = "id,name,group\n7,Ann,Owls\n9,Cy,Owls\n", {"owls_7_50_a.py": ""}
    assert build_feedback_zip(tmp_path, files, sheet)[0] == {"owls_7_50_feedback.html": "Owls"}
    pages, notes = build_feedback_zip(
        tmp_path, files, sheet, get_page_text=lambda record: record.id
    )
    assert pages == {} and "Ann (7)" in notes and "Cy (9)" in notes


def test_brightspace_uses_upload_name_and_blackboard_uses_username(tmp_path):
    upload = "71-900 - Ann Lee - Oct 1, 2026 105 AM"
    assert build_feedback_zip(tmp_path, {f"{upload}/a.py": ""})[0] == {
        f"{upload} - feedback.html": "71"
    }
    files = {"HW_alee_attempt_2026-10-01-08-00-00_a.py": ""}
    assert build_feedback_zip(tmp_path, files)[0] == {"alee.html": "alee"}
