"""Rewriting the Python files of a course's own assignments."""

import ast
import importlib

import pytest

from sarsalab.instructor.course.migrations import assignments, authoring_api
from sarsalab.instructor.course.migrations.assignments import BACKUP_DIRECTORY, migrate_assignments
from sarsalab.instructor.course.migrations.authoring_api import rewrite_source
from sarsalab.instructor.course.release.new_assignment import create_assignment
from tests.instructor.course.release.support import read_file_tree
from tests.support import BUNDLED_ASSIGNMENTS

OLD_IMPORT = "from sarsalab.workers.values import show\n"
NEW_IMPORT = "from sarsalab.rl import format_value\n"
ALIASED_IMPORT = "from sarsalab.rl import format_value as show\n"
OLD_SOURCE = f'{OLD_IMPORT}\nTEXT = "é" + show(1)\n'
NEW_SOURCE = f'{NEW_IMPORT}\nTEXT = "é" + format_value(1)\n'
HELPER = "autograder/week_4/helper.py"


@pytest.fixture
def course(tmp_path, capsys):
    create_assignment(tmp_path, "week_4", None)
    capsys.readouterr()
    return tmp_path


def write_files(course, sources):
    for name, source in sources.items():
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).write_bytes(source.encode())


def read_source(course, name):
    return (course / name).read_bytes().decode()


def test_every_replacement_exists():
    for targets in authoring_api._load_replacements().imports.values():
        for target in targets.values():
            module, _, name = target.rpartition(".")
            assert hasattr(importlib.import_module(module), name), target


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        pytest.param(OLD_SOURCE, NEW_SOURCE, id="import_and_uses"),
        pytest.param(
            "from sarsalab.workers.values import show as text\n",
            "from sarsalab.rl import format_value as text\n",
            id="alias",
        ),
        pytest.param(
            f"{OLD_IMPORT}def f(show): pass\n",
            f"{ALIASED_IMPORT}def f(show): pass\n",
            id="old_name_is_shadowed",
        ),
        pytest.param(
            f"{OLD_IMPORT}from mine import format_value\n",
            f"{ALIASED_IMPORT}from mine import format_value\n",
            id="new_name_is_taken",
        ),
        pytest.param(
            f"{OLD_IMPORT}__all__ = ['show']\n",
            f"{ALIASED_IMPORT}__all__ = ['show']\n",
            id="name_is_exported",
        ),
        pytest.param(
            "def f():\n    from sarsalab.workers.values import (  # first\n"
            "        show,  # second\n    )  # third\n",
            "def f():\n    # first\n    # second\n"
            "    from sarsalab.rl import format_value  # third\n",
            id="comments_and_indentation",
        ),
        pytest.param(
            "from sarsalab.rl import Loop\nLoop(lag=1)\ndict(lag=1)\n",
            "from sarsalab.rl import Loop\nLoop(update_delay=1)\ndict(lag=1)\n",
            id="keyword",
        ),
        pytest.param(
            "from sarsalab import rl\nrl.Loop(lag=1)\n",
            "from sarsalab import rl\nrl.Loop(update_delay=1)\n",
            id="keyword_of_attribute",
        ),
    ],
)
def test_rewrite_source_is_correct_and_idempotent(source, expected):
    assert rewrite_source(source) == expected
    assert rewrite_source(expected) == expected


@pytest.mark.parametrize(
    ("header", "encoding", "newline"),
    [
        pytest.param("", "utf-8", "\n", id="utf8"),
        pytest.param("", "utf-8-sig", "\n", id="bom"),
        pytest.param("", "utf-8", "\r\n", id="crlf"),
        pytest.param("# coding: latin-1\n", "latin-1", "\n", id="latin1"),
        pytest.param("# coding: gbk\n# 检查\n", "gbk", "\r\n", id="gbk_crlf"),
    ],
)
def test_migration_preserves_encoding_and_line_endings(course, header, encoding, newline):
    original, expected = (
        (header + source).replace("\n", newline).encode(encoding)
        for source in (OLD_SOURCE, NEW_SOURCE)
    )
    (course / HELPER).write_bytes(original)
    migrate_assignments(course)
    assert (course / HELPER).read_bytes() == expected
    assert (course / BACKUP_DIRECTORY / HELPER).read_bytes() == original


@pytest.mark.parametrize("error", [b"def f(:\n", b"'\xff'\n", b"\0"])
def test_unparsable_file_is_migrated_once_it_is_repaired(course, error):
    (course / HELPER).write_bytes(OLD_SOURCE.encode() + error)
    migrate_assignments(course)
    assert (course / HELPER).read_bytes() == OLD_SOURCE.encode() + error
    write_files(course, {HELPER: OLD_SOURCE})
    migrate_assignments(course)
    assert read_source(course, HELPER) == NEW_SOURCE


def test_migration_prints_one_line_and_then_does_nothing(course, capsys):
    write_files(course, {HELPER: OLD_SOURCE, "autograder/shared/common.py": OLD_SOURCE})
    migrate_assignments(course)
    [line] = capsys.readouterr().out.splitlines()
    assert "2 file(s) of shared, week_4" in line
    assert str(course / BACKUP_DIRECTORY) in line

    migrated_files = read_file_tree(course)
    migrate_assignments(course)
    assert read_file_tree(course) == migrated_files
    assert capsys.readouterr().out == ""


def test_second_migration_keeps_the_first_backup(course):
    for source in (OLD_SOURCE, OLD_IMPORT):
        write_files(course, {HELPER: source})
        migrate_assignments(course)
    assert read_source(course / BACKUP_DIRECTORY, HELPER) == OLD_SOURCE
    assert read_source(course / BACKUP_DIRECTORY, f"{HELPER}.2") == OLD_IMPORT


def test_files_outside_assignments_are_untouched(course):
    names = [
        "autograder/notes/helper.py",
        "reference/drafts/helper.py",
        "autograder/week_4/.ipynb_checkpoints/helper.py",
        "submitted/student_01/week_4/helper.py",
        "source/week_4/autograder/week_4/helper.py",
    ]
    write_files(course, dict.fromkeys([HELPER, *names], OLD_SOURCE))
    migrate_assignments(course)
    assert {read_source(course, name) for name in names} == {OLD_SOURCE}


def test_expressions_are_rewritten_only_in_outdated_assignments(course):
    source = "def f(world):\n    world.stop(1)\n"
    write_files(course, {HELPER: source, "reference/week_4/solution.py": source})
    migrate_assignments(course)
    assert read_source(course, HELPER) == source

    write_files(course, {"autograder/week_4/other.py": OLD_SOURCE})
    migrate_assignments(course)
    assert "world.raise_violation(1)" in read_source(course, HELPER)
    assert read_source(course, "reference/week_4/solution.py") == source


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("autograder/week_4/other.py", "from .helper import show\n"),
        ("autograder/week_4/other.py", "from .helper import *\n"),
        ("autograder/week_4/other.py", "from . import helper as tools\ntools.show(1)\n"),
        ("autograder/week_4/other.py", "from .helper import show\ndef f(:\n"),
        ("reference/week_4/other.py", "from ..autograder.helper import show\n"),
        ("assignments/week_4/cells.py", "lab.show(1)\n"),
    ],
    ids=["name", "star", "attribute", "syntax_error", "other_section", "notebook_cell"],
)
def test_reimported_name_stays_available(course, name, source):
    write_files(course, {HELPER: OLD_IMPORT, name: source})
    migrate_assignments(course)
    assert read_source(course, HELPER) == ALIASED_IMPORT
    assert read_source(course, name) == source


def test_keywords_of_a_reimported_callable_are_rewritten(course):
    caller = "autograder/week_4/other.py"
    write_files(
        course,
        {
            HELPER: "from sarsalab.rl.working import policy_readings\n",
            caller: "from .helper import policy_readings\npolicy_readings(waits=True)\n",
        },
    )
    migrate_assignments(course)
    assert "policy_readings(updates_at_episode_end=True)" in read_source(course, caller)


def test_current_assignments_are_not_written(tmp_path, monkeypatch):
    for name in BUNDLED_ASSIGNMENTS.names:
        create_assignment(tmp_path, name, name)
    monkeypatch.setattr(assignments, "FileLock", None)
    migrate_assignments(tmp_path)
    assert not (tmp_path / BACKUP_DIRECTORY).exists()


def test_files_without_outdated_words_are_not_parsed(course, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", None)
        migrate_assignments(course)
