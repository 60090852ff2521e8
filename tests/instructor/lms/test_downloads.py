"""Extracting a class from a directory or an LMS download. All students are synthetic."""

import errno
import os
import stat
import zipfile
from pathlib import Path

import pytest

from sarsalab.errors import GraderError, UsageError
from sarsalab.instructor.lms import extraction, open_submissions
from sarsalab.submission import filesystem
from tests.instructor.lms.support import write_directory, write_zip


def wrap_in_directory(files):
    return {f"download/{name}": text for name, text in files.items()} | {"__MACOSX/._a": ""}


@pytest.fixture(params=["directory", "zip", "wrapped zip"])
def write_download(request, tmp_path):
    if request.param == "directory":
        return lambda files: write_directory(tmp_path / "class", files)
    wrap = wrap_in_directory if request.param == "wrapped zip" else dict
    return lambda files: write_zip(tmp_path / "class.zip", wrap(files))


def read_contents(path, **options):
    """Return the text of every student's files, or the reason why there are none, by id."""

    def read_files(record):
        if record.path.is_file():
            return {record.path.name: record.path.read_text(encoding="utf-8")}
        return {
            file.relative_to(record.path).as_posix(): file.read_text(encoding="utf-8")
            for file in record.path.rglob("*")
            if file.is_file()
        }

    with open_submissions(path, **options) as records:
        return {
            record.id: record.reason.en if record.reason else read_files(record)
            for record in records
        }


def read_identities(path):
    with open_submissions(path) as records:
        return {record.id: (record.system, record.name, record.late) for record in records}


def test_plain_class_has_one_student_per_stem_or_directory(write_download):
    files = {
        "alice.ipynb": "a",
        "alice.html": "b",
        "张 三.py": "c",
        "007/src/hw.py": "d",
        "007/.ipynb_checkpoints/hw.py": "",
        "j.smith.pdf": "e",
        ".DS_Store": "",
        "Thumbs.db": "",
        "~$roster.xlsx": "",
    }
    assert read_contents(write_download(files)) == {
        "alice": {"alice.ipynb": "a", "alice.html": "b"},
        "张 三": {"张 三.py": "c"},
        "007": {"src/hw.py": "d"},
        "j.smith": {"j.smith.pdf": "e"},
    }


@pytest.mark.parametrize(
    "stems",
    [
        ["ann_2024_10_hw", "bob_2024_10_hw"],
        ["hw_1_2024001_ann", "hw_1_2024002_bob", "hw_1_2024003_cy"],
        [f"hw_1_202400{number}_cliff_walking" for number in range(5)],
        ["cs_101_2024001_hw", "cs_101_2024002_hw"],
        ["hw_1_2024001_ann", "hw_1_2024002_bob"],
        ["ann_2024001_1_hw", "bob_2024002_1_hw"],
        ["2024001_1_hw", "2024002_1_hw"],
        ["student_01_02_x", "student_02_02_x"],
        ["ann_12_34_hw", "bob", "cy"],
        ["hw_ann_saved_2024-10-01-10-00-00_x", "hw_bob_saved_2024-10-01-10-00-00_x"],
    ],
)
def test_manual_names_are_not_parsed_as_an_lms_download(tmp_path, stems):
    assert (
        list(read_contents(write_directory(tmp_path, {f"{stem}.ipynb": "" for stem in stems})))
        == stems
    )


def test_single_directory_is_a_student_unless_it_contains_a_download(tmp_path):
    student_directory = write_directory(
        tmp_path / "one", {"ann/hw.ipynb": "", "ann/helpers.py": ""}
    )
    download = write_directory(tmp_path / "two", wrap_in_directory({"ann_11_501_hw.ipynb": ""}))
    assert list(read_contents(student_directory)) == ["ann"]
    assert list(read_contents(download)) == ["11"]


def test_file_and_directory_of_one_student_are_both_kept(tmp_path):
    write_directory(tmp_path, {"ann.py": "1", "ann/ann.py": "2"})
    assert read_contents(tmp_path) == {"ann": {"ann.py": "1", "ann/ann.py": "2"}}


def test_ids_that_differ_only_in_case_get_separate_directories(tmp_path):
    path = write_zip(tmp_path / "c.zip", {"Ann.py": "1", "ann.py": "2"})
    assert read_contents(path) == {"Ann": {"Ann.py": "1"}, "ann (2)": {"ann.py": "2"}}


def test_ignored_paths_are_skipped_and_empty_directories_are_reported(tmp_path):
    write_directory(tmp_path, {"ann.py": "1", "roster.csv": "", "out/week1/grades.csv": ""})
    (tmp_path / "bob").mkdir()
    ignored_paths = [tmp_path / "roster.csv", tmp_path / "out" / "week1"]
    assert read_contents(tmp_path, ignored_paths=ignored_paths) == {
        "ann": {"ann.py": "1"},
        "bob": extraction.NO_FILE.en,
    }


def test_canvas_names_give_id_lateness_and_latest_upload(write_download):
    path = write_download(
        {
            "leeann_11_999_hw.ipynb": "first",
            "leeann_LATE_11_1000_hw-1.ipynb": "second",
            "leeann_LATE_11_1002_hw-2.ipynb": "third",
            "leeann_LATE_11_1003_helpers-1.py": "helpers",
            "张三_12_600_2024001_1_作业.ipynb": "z",
            "leeann_13_text.html": "typed",
            "LATE_anon_x7Yz2_700_hw.ipynb": "hidden",
            "by email.ipynb": "stray",
        }
    )
    assert read_contents(path) == {
        "11": {"hw.ipynb": "third", "helpers.py": "helpers"},
        "12": {"2024001_1_作业.ipynb": "z"},
        "13": {"text.html": "typed"},
        "anon_x7Yz2": {"hw.ipynb": "hidden"},
        "by email": {"by email.ipynb": "stray"},
    }
    assert read_identities(path) == {
        "11": ("canvas", "leeann", True),
        "12": ("canvas", "张三", False),
        "13": ("canvas", "leeann", False),
        "anon_x7Yz2": ("canvas", "anon_x7Yz2", True),
        "by email": ("folder", "by email", False),
    }


@pytest.mark.parametrize("students", [["ann_11"], ["ann_11", "bob_12"], ["s_11", "s_12"]])
@pytest.mark.parametrize("part_count", [2, 3])
def test_canvas_keeps_numbered_parts(tmp_path, students, part_count):
    names = [f"part-{number}.ipynb" for number in range(1, part_count + 1)]
    files = {
        f"{student}_{student[-2:]}{number}_{name}": ""
        for student in students
        for number, name in enumerate(names)
    }
    assert read_contents(write_directory(tmp_path, files)) == {
        student[-2:]: dict.fromkeys(names, "") for student in students
    }


@pytest.mark.parametrize("separator", ["/", "_/", "_"])
def test_moodle_names_give_participant_and_name(write_download, separator):
    path = write_download(
        {
            f"Ann Lee_31_assignsubmission_file{separator}hw.ipynb": "a",
            f"Ann Lee_31_assignsubmission_onlinetext{separator}onlinetext.html": "b",
            f"张三_32_assignsubmission_file{separator}my_hw.py": "c",
        }
    )
    assert read_contents(path) == {
        "31": {"hw.ipynb": "a", "onlinetext.html": "b"},
        "32": {"my_hw.py": "c"},
    }
    assert read_identities(path) == {
        "31": ("moodle", "Ann Lee", False),
        "32": ("moodle", "张三", False),
    }


@pytest.mark.parametrize("attempt_word", ["attempt", "尝试"])
def test_blackboard_uses_receipts_and_latest_attempt(write_download, attempt_word):
    early, late = f"{attempt_word}_2026-09-30-23-59-59", f"{attempt_word}_2026-10-01-08-00-00"
    path = write_download(
        {
            f"HW_1_s_01_{early}.txt": "Name: Ann Lee (s_01)\r\nAssignment: HW_1\r\n",
            f"HW_1_s_01_{early}_old.ipynb": "old",
            f"HW_1_s_01_{late}.txt": "Name: Ann Lee (s_01)\r\nAssignment: HW_1\r\n",
            f"HW_1_s_01_{late}_new.ipynb": "new",
            f"HW_1_s_01_{late}_notes.txt": "notes",
            f"HW_1_s_02_{early}.txt": "名称： 张三 (s_02)\n",
        }
    )
    assert read_contents(path) == {
        "s_01": {"new.ipynb": "new", "notes.txt": "notes"},
        "s_02": extraction.NO_FILE.en,
    }
    assert [name for _, name, _ in read_identities(path).values()] == ["Ann Lee", "张三"]


def test_blackboard_usernames_are_found_without_receipts(write_download):
    files = {
        f"RL_hw_{student}_attempt_2026-10-01-08-00-00_a.py": "" for student in ("ann_lee", "bob")
    }
    assert list(read_contents(write_download(files))) == ["ann_lee", "bob"]


def write_unflagged_zip(path, name, encoding):
    """Write a zip in which `name` has the given encoding, and lacks the UTF-8 flag."""
    placeholder = "x" * len(name.encode(encoding))
    write_zip(path, {f"{placeholder}.py": "1", "ann.py": "2"})
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), name.encode(encoding)))
    return path


@pytest.mark.parametrize("name", ["王小明", "Müller"])
def test_unflagged_utf8_zip_names_are_decoded(tmp_path, name):
    assert set(read_contents(write_unflagged_zip(tmp_path / "c.zip", name, "utf-8"))) == {
        name,
        "ann",
    }


@pytest.mark.parametrize(("name", "encoding"), [("王小明", "gbk"), ("Müller", "cp437")])
def test_zip_names_in_a_legacy_encoding_are_decoded(tmp_path, name, encoding):
    assert name in read_contents(write_unflagged_zip(tmp_path / "c.zip", name, encoding))


def test_unreadable_member_affects_only_its_student(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "MAX_FILE_MB", 1)
    monkeypatch.setattr(extraction, "MAX_STUDENT_FILES", 3)
    path = write_zip(
        tmp_path / "c.zip",
        {
            "good/hw.py": "fine",
            "good/film.mp4": bytes(2**20 + 1),
            "big/hw.ipynb": bytes(2**20 + 1),
            "traversal/../../escaped.py": "",
            f"deep/{'a/' * 2000}hw.py": "",
            **{f"many/{number}.py": "" for number in range(4)},
        },
    )
    with zipfile.ZipFile(path, "a") as archive:
        link = zipfile.ZipInfo("linker/hw.py")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        archive.writestr(link, "../good/hw.py")
        archive.writestr("damaged/hw.py", "as uploaded")
        archive.writestr("unusual/hw.py", "", zipfile.ZIP_BZIP2)
    path.write_bytes(path.read_bytes().replace(b"as uploaded", b"as received"))
    contents = read_contents(path)
    assert contents.pop("good") == {"hw.py": "fine"}
    causes = {
        "big": "hw.ipynb is too large: the limit is 1 MB",
        "traversal": "leads outside",
        "deep": "too many directories",
        "many": "3 files",
        "linker": "is a link",
        "damaged": "it is damaged",
        "unusual": "unsupported compression",
    }
    assert contents.keys() == causes.keys()
    for student, cause in causes.items():
        assert cause in contents[student]


def test_symlinks_and_pipes_in_a_directory_are_not_opened(tmp_path):
    write_directory(tmp_path, {"ann/hw.py": "hers", "cy/hw.py": "his"})
    (tmp_path / "bob").symlink_to("ann")
    (tmp_path / "cy" / "borrowed").symlink_to("../ann")
    (tmp_path / "di.py").symlink_to("ann/hw.py")
    os.mkfifo(tmp_path / "ed.py")
    contents = read_contents(tmp_path)
    assert contents["cy"] == {"hw.py": "his"}
    assert all("is a link" in contents[student] for student in ("bob", "di"))
    assert "not a regular file" in contents["ed"]


def test_zip_bomb_is_rejected_before_extraction(tmp_path, monkeypatch):
    monkeypatch.setattr(extraction, "MAX_STUDENT_MB", 1)
    monkeypatch.setattr(extraction, "_extract_attempt", None)
    path = write_zip(tmp_path / "c.zip", {f"{number}.py": bytes(2**20) for number in range(8)})
    with pytest.raises(UsageError, match="holds 8 MB"):
        read_contents(path)


def test_zip_with_too_many_files_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(filesystem, "MAX_ZIP_INDEX_MB", 1)
    path = write_zip(tmp_path / "c.zip", {f"{number:02000}": "" for number in range(600)})
    with pytest.raises(UsageError, match="too many files"):
        read_contents(path)


def test_truncated_empty_or_missing_download_is_rejected(tmp_path):
    complete_zip = write_zip(tmp_path / "whole.zip", {"ann.py": "1", "bob.py": "2"})
    (tmp_path / "cut.zip").write_bytes(complete_zip.read_bytes()[:-30])
    write_directory(tmp_path / "empty", {".DS_Store": ""})
    for name, cause in (
        ("cut.zip", "complete zip"),
        ("empty", "no submissions"),
        ("x", "no directory"),
    ):
        with pytest.raises(UsageError, match=cause):
            read_contents(tmp_path / name)


@pytest.mark.parametrize("method", ["open", "mkdir"])
@pytest.mark.parametrize("error_code", [errno.ENOSPC, errno.EDQUOT])
def test_full_temporary_directory_raises_grader_error(tmp_path, monkeypatch, method, error_code):
    def raise_os_error(*_, **__):
        raise OSError(error_code, os.strerror(error_code))

    path = write_zip(tmp_path / "c.zip", {"ann.py": "1", "bob.py": "2"})
    with monkeypatch.context() as patch, pytest.raises(GraderError, match="temporary directory"):
        patch.setattr(Path, method, raise_os_error)
        read_contents(path)


def test_name_outside_the_file_system_encoding_is_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.getfilesystemencoding", lambda: "gbk")
    with open_submissions(write_zip(tmp_path / "a.zip", {"张三/김.py": ""})) as [record]:
        assert record.id == "张三" and list(record.path.glob("*uae40.py"))


def test_student_with_only_ignored_files_is_reported(write_download):
    files = {"ann/.ipynb_checkpoints/hw.ipynb": "", "bob/hw.py": "1", "bob/pyvenv.cfg": ""}
    contents = read_contents(write_download(files))
    assert (contents["ann"], contents["bob"]["hw.py"]) == (extraction.NO_FILE.en, "1")
