"""A course of small assignments, which is cheap to release, grade and execute."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from tests.instructor.course.support import COPIED_COURSE_NAME, read_json, run_sarsalab, write_json

FIRST = "week_1"
SECOND = "week_2"
QUESTION_CELL_ID = "written-patience"


@cache
def _get_small_course():
    course = Path(tempfile.mkdtemp(prefix="sarsalab-tests-")) / "course"
    atexit.register(shutil.rmtree, course.parent)
    assert run_sarsalab("new", course, FIRST) == 0
    assert run_sarsalab("new", course, SECOND) == 0
    assert run_sarsalab("release", course) == 0
    return course


def copy_small_course(parent):
    """Copy a course with `FIRST` and `SECOND`, both from the template of `sarsalab new`."""
    return shutil.copytree(_get_small_course(), parent / COPIED_COURSE_NAME)


def edit_source_cell(course, cell_id, **fields):
    path = course / "source" / FIRST / f"{FIRST}.ipynb"
    notebook = read_json(path)
    next(cell for cell in notebook["cells"] if cell["id"] == cell_id).update(fields)
    write_json(path, notebook)


def write_answered_notebook(course, name, path, answer="Later rewards count less.", edit=("", "")):
    """Write a student's notebook: the solution with one replacement, and a written answer."""
    notebook = read_json(course / "source" / name / f"{name}.ipynb")
    for cell in notebook["cells"]:
        is_question = cell["id"] == QUESTION_CELL_ID
        cell["source"] = answer if is_question else "".join(cell["source"]).replace(*edit)
    write_json(path, notebook)


def grade_download(course, name, download, *flags):
    """Run `sarsalab grade`, and return its output directory, which is inside the course."""
    output_directory = course / "results" / name
    options = "--assignment", name, "--course", course, "--out", output_directory, "--jobs", 1
    assert run_sarsalab("grade", download, *options, *flags) == 0
    return output_directory


def read_tree(directory):
    """Return the content of every file except bytecode and locks, by relative path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and path.suffix not in (".pyc", ".lock")
    }
