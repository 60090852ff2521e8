"""`sarsalab rollover`. All students are synthetic."""

import csv
import shutil
import tomllib
from pathlib import Path

import pytest

from sarsalab.instructor.course import rollover
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.nbgrader_relocation import separate_nbgrader_config
from tests.instructor.course.support import (
    append_to_file,
    replace_in_file,
    run_nbgrader_checked,
    run_sarsalab,
    write_json,
)
from tests.instructor.course.term_support import (
    FIRST,
    SECOND,
    copy_small_course,
    edit_source_cell,
    grade_download,
    read_tree,
    write_answered_notebook,
)

STUDENT_DATA = (b"Zebedee", b"Quillfeather", b"quillfeather", b"7731905", b"private remark")
CANVAS_SHEET = f"""\
Student,ID,SIS User ID,SIS Login ID,Section,{FIRST} (8)
    Points Possible,,,,,105.00
"Quillfeather, Zebedee",7731905,,zquillfeather,A,
"""


@pytest.fixture
def course(tmp_path):
    return copy_small_course(tmp_path)


def grade_one_student(course):
    """Grade a Canvas download, leaving every input and output inside the course."""
    download = course / "downloads"
    write_answered_notebook(course, FIRST, download / "quillfeatherzebedee_7731905_55_hw.ipynb")
    (course / "sheet.csv").write_text(CANVAS_SHEET, encoding="utf-8")
    (course / "marks.csv").write_text("id,patience,comment\n7731905,4,private remark\n")
    grade_download(
        course, FIRST, download, "--sheet", course / "sheet.csv", "--marks", course / "marks.csv"
    )


def test_new_course_has_the_materials_and_no_student_data(course, tmp_path, capsys):
    replace_in_file(course / "sarsalab.toml", "percent = 0", "percent = 50")
    append_to_file(course / "sarsalab.toml", f"\n[late.due]\n{FIRST} = 2020-02-03 23:59:00\n")
    edit_source_cell(course, "before-setup", source="# My own introduction")
    (course / "source" / FIRST / "data.txt").write_text("1 2 3")
    replace_in_file(course / "sarsalab.toml", "[due]", f"[due]\n{SECOND} = 2020-02-03 12:00:00")
    assert run_sarsalab("release", course) == 0
    edit_source_cell(course, "due-date", source="Due on 2020-02-03, without exceptions.")
    grade_one_student(course)
    run_nbgrader_checked(course, "export")
    shutil.copytree(course / "results" / FIRST, course / "reference" / FIRST / ".results")
    (course / "quillfeather.py").write_text("# Zebedee's late submission")
    files_before = read_tree(course)
    assert all(any(part in data for data in files_before.values()) for part in STUDENT_DATA)

    new_course = tmp_path / "next" / "term"
    assert run_sarsalab("rollover", course, new_course) == 0

    output = capsys.readouterr().out
    assert "marks.csv" in output and f"in sarsalab.toml for: {SECOND}, {FIRST}." in output
    assert read_tree(course) == files_before
    assert [path.name for path in new_course.parent.iterdir()] == ["term"]
    files = read_tree(new_course)
    for name, data in files.items():
        for part in (*STUDENT_DATA, b"2020-02-03", b".rollover"):
            assert part not in data and part.decode() not in name, name
    assert b"My own introduction" in files[f"standalone/{FIRST}.ipynb"]
    assert files[f"release/{FIRST}/data.txt"] == b"1 2 3"
    assert f"release/{SECOND}/{SECOND}.ipynb" in files
    assert b"# The late penalty" in files["sarsalab.toml"]
    assert tomllib.loads(files["sarsalab.toml"].decode())["late"]["percent"] == 50

    submission = new_course / "submitted" / "ann" / FIRST
    write_answered_notebook(new_course, FIRST, submission / f"{FIRST}.ipynb")
    (submission / "timestamp.txt").write_text("2026-01-01 12:00:00 UTC")
    (tmp_path / "marks.csv").write_text("id,patience\nann,5\n")
    grade_download(new_course, FIRST, new_course, "--marks", tmp_path / "marks.csv")
    assert run_sarsalab("report", new_course, "--out", tmp_path / "report") == 0
    with (tmp_path / "report" / "term.csv").open(encoding="utf-8-sig") as file:
        assert [(row["id"], row[FIRST]) for row in csv.DictReader(file)] == [("ann", "105")]


def test_configured_plugin_is_copied_and_its_mention_of_a_student_is_reported(
    course, tmp_path, capsys, monkeypatch
):
    grade_one_student(course)
    append_to_file(course / "nbgrader_config.py", 'c.ExportApp.plugin_class = "my_export.Mine"\n')
    (course / "my_export.py").write_text("import my_exceptions\n")
    (course / "my_exceptions.py").write_text('EXCUSED = ["7731905"]\n')
    monkeypatch.setattr(rollover, "release_course", lambda *_: None)
    assert run_sarsalab("rollover", course, tmp_path / "next") == 0
    assert (tmp_path / "next" / "my_export.py").is_file()
    assert "my_exceptions.py names a student" in capsys.readouterr().out


@pytest.mark.parametrize("target", ["occupied", "occupied/notes.txt", "{course}", "{course}/next"])
def test_unsuitable_target_is_rejected_and_nothing_changes(course, tmp_path, target):
    (tmp_path / "occupied").mkdir()
    (tmp_path / "occupied" / "notes.txt").write_text("mine")
    files_before = read_tree(tmp_path)
    assert run_sarsalab("rollover", course, tmp_path / target.format(course=course)) == 2
    assert read_tree(tmp_path) == files_before


@pytest.mark.parametrize("step", ["_copy_path", "release_course", "_describe_omitted_paths"])
def test_interrupted_rollover_leaves_nothing(course, tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "next").mkdir()
    files_before = read_tree(tmp_path)
    monkeypatch.setattr(rollover, "release_course", lambda *_: None)
    monkeypatch.setattr(rollover, step, interrupt)
    assert run_sarsalab("rollover", course, tmp_path / "next") == 130
    assert read_tree(tmp_path) == files_before
    assert set(tmp_path.iterdir()) == {course, tmp_path / "next"}


def test_rerun_discards_what_a_killed_rollover_staged(course, tmp_path, monkeypatch):
    write_json(tmp_path / ".next.rollover" / "next" / "stale.json", {})
    (tmp_path / "next").mkdir()
    monkeypatch.setattr(rollover, "release_course", lambda *_: None)
    assert run_sarsalab("rollover", course, tmp_path / "next") == 0
    assert not (tmp_path / "next" / "stale.json").exists()
    assert set(tmp_path.iterdir()) == {course, tmp_path / "next"}


def test_failed_release_names_the_original_file_and_creates_no_course(course, tmp_path, capsys):
    lesson_path = course / "assignments" / FIRST / "lesson.en.md"
    append_to_file(lesson_path, "@unknown\n")
    assert run_sarsalab("rollover", course, tmp_path / "next") == 2
    assert str(lesson_path) in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [course]


@pytest.mark.parametrize("is_shared_exchange", [True, False])
def test_absolute_settings_do_not_lead_back_to_the_previous_term(tmp_path, is_shared_exchange):
    old_root, new_root = tmp_path / "old", tmp_path / "spring 2031"
    exchange = (tmp_path if is_shared_exchange else old_root) / "exchange"
    write_json(
        old_root / "nbgrader_config.json",
        {"CourseDirectory": {"db_url": f"sqlite:///{old_root}/gradebook.db"}},
    )
    (old_root / "nbgrader_config.py").write_text(
        f"c.CourseDirectory.root = {str(old_root)!r}\n"
        f"c.CourseDirectory.submitted_directory = {str(old_root / 'submitted')!r}\n"
        f"c.Exchange.root = {str(exchange)!r}\n"
        "c.CourseDirectory.course_id = 'rl'"
    )
    shutil.copytree(old_root, new_root)

    notes = separate_nbgrader_config(Course.open(old_root), new_root, new_root)

    new_course = Course.open(new_root)
    assert any("CourseDirectory.root" in note for note in notes)
    assert Path(new_course.db_url.removeprefix("sqlite:///")) == new_root / "gradebook.db"
    assert new_course.get_directory("submitted", "a", "ann").is_relative_to(new_root)
    expected = (exchange, "spring-2031") if is_shared_exchange else (new_root / "exchange", "rl")
    assert (new_course.exchange_directory, new_course.id) == expected


def test_sources_are_copied_in_a_custom_directory_structure(tmp_path, monkeypatch):
    structure = {"directory_structure": "{assignment_id}/{nbgrader_step}/{student_id}"}
    course = tmp_path / "course"
    write_json(course / "nbgrader_config.json", {"CourseDirectory": structure})
    write_json(course / "essay" / "source" / "essay.ipynb", {})
    write_json(course / "essay" / "submitted" / "ann" / "essay.ipynb", {})
    (course / "sarsalab.toml").write_text("assignments = []")
    monkeypatch.setattr(rollover, "release_course", lambda *_: None)
    assert run_sarsalab("rollover", course, tmp_path / "next") == 0
    assert list(read_tree(tmp_path / "next" / "essay")) == ["source/essay.ipynb"]
