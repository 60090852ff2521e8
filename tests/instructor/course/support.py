"""Released courses, notebooks to submit to them, and helpers that run real nbgrader commands."""

import atexit
import csv
import io
import json
import logging
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from jupyter_core.application import NoStart
from nbgrader.api import Gradebook
from nbgrader.apps.api import NbGraderAPI
from nbgrader.apps.nbgraderapp import NbGraderApp
from nbgrader.coursedir import CourseDirectory
from nbgrader.validator import Validator
from traitlets import TraitError

from sarsalab.instructor.cli import main
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.release.command import release_course

ASSIGNMENT = "cliff_walking"
NOTEBOOK = f"{ASSIGNMENT}.ipynb"
QUESTION_ID = "written-exploration"
# Tests use copies under this name, which also shows that a course works after it has been moved.
COPIED_COURSE_NAME = "moved course 课程"
MINIMAL_COURSE_CONFIG = f"""\
assignments = ["{ASSIGNMENT}"]
uncontained = false

[late]
percent = 0
percent_per_day = 0
grace_minutes = 0
"""


class CommandResult(NamedTuple):
    code: int
    output: str


@cache
def _get_temporary_directory():
    directory = Path(tempfile.mkdtemp(prefix="sarsalab-tests-"))
    atexit.register(shutil.rmtree, directory)
    return directory


@cache
def get_released_course():
    """Return a shared course with every bundled assignment. Tests must not modify it."""
    course = _get_temporary_directory() / "course"
    release_course(course, None)
    return course


def copy_released_course(parent):
    return shutil.copytree(get_released_course(), parent / COPIED_COURSE_NAME)


@cache
def get_minimal_course():
    """Return a shared course with only `ASSIGNMENT`, which is much faster to release and copy."""
    course = _get_temporary_directory() / "minimal-course"
    course.mkdir()
    (course / "sarsalab.toml").write_text(MINIMAL_COURSE_CONFIG, encoding="utf-8")
    release_course(course, None)
    return course


def copy_minimal_course(parent):
    return shutil.copytree(get_minimal_course(), parent / COPIED_COURSE_NAME)


def run_nbgrader(directory, *arguments):
    """Run an nbgrader command in this process, which saves seconds of imports."""
    output = io.StringIO()
    jupyter_directories = {
        variable: str(_get_temporary_directory() / variable)
        for variable in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR")
    }
    exit_code = 0
    with (
        chdir(directory),
        patch.dict(os.environ, jupyter_directories),
        patch.object(sys, "path", list(sys.path)),
        patch.object(sys, "excepthook"),
        patch.object(Validator, "stream", output),
        redirect_stdout(output),
        redirect_stderr(output),
    ):
        app = NbGraderApp.instance()
        try:
            app.initialize(list(map(str, arguments)))
            app.start()
        except NoStart:  # Raised after a subcommand has succeeded.
            pass
        except TraitError as error:
            exit_code = 1
            print(error)
        except SystemExit as error:
            exit_code = error.code
        finally:
            app.reset()
            logging.getLogger(type(app).__name__).handlers.clear()
    return CommandResult(exit_code, output.getvalue())


def run_nbgrader_checked(directory, *arguments):
    result = run_nbgrader(directory, *arguments)
    assert result.code == 0, result.output
    return result.output


def run_sarsalab(*arguments):
    return main(list(map(str, arguments)))


def check_source(course, source, *flags):
    """Run `sarsalab check` on a script, and return the content of its results file."""
    script_path = course.parent / "work.py"
    script_path.write_text(source, encoding="utf-8")
    results_path = course.parent / "results.json"
    run_sarsalab("check", script_path, "--course", course, "--results", results_path, *flags)
    return read_json(results_path)


def export_grades(course, column="score"):
    """Run `nbgrader export`, and return one column by student id."""
    run_nbgrader_checked(course, "export", "--assignment", ASSIGNMENT)
    with open(course / "grades.csv", encoding="utf-8") as file:
        return {row["student_id"]: row[column] for row in csv.DictReader(file)}


def read_nbgrader_feedback(course, student_id):
    path = course / "feedback" / student_id / ASSIGNMENT / f"{ASSIGNMENT}.html"
    return path.read_text(encoding="utf-8")


def generate_nbgrader_feedback(course, student_id):
    run_nbgrader_checked(course, "generate_feedback", ASSIGNMENT, f"--student={student_id}")
    return read_nbgrader_feedback(course, student_id)


def create_formgrader_api(course):
    config = Course.open(course).config
    return NbGraderAPI(CourseDirectory(config=config), config=config)


def open_nbgrader_gradebook(course):
    return Gradebook(f"sqlite:///{course}/gradebook.db")


def execute_sql(course, statement):
    with closing(sqlite3.connect(course / "gradebook.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def read_auto_score(course, student_id):
    """Return the sum of the student's automatic scores, or None if there are none."""
    with open_nbgrader_gradebook(course) as gradebook:
        grades = gradebook.find_submission_notebook(ASSIGNMENT, ASSIGNMENT, student_id).grades
        scores = [grade.auto_score for grade in grades if grade.auto_score is not None]
    return sum(scores) if scores else None


def set_manual_grade(course, student_id, score, grade_id=QUESTION_ID):
    """Store a manual grade as formgrader does."""
    with open_nbgrader_gradebook(course) as gradebook:
        grade = gradebook.find_grade(grade_id, ASSIGNMENT, ASSIGNMENT, student_id)
        grade.manual_score = score
        grade.needs_manual_grade = False
        gradebook.db.commit()


def set_comment(course, student_id, text):
    """Store a comment on the written answer as formgrader does."""
    with open_nbgrader_gradebook(course) as gradebook:
        comment = gradebook.find_comment(QUESTION_ID, ASSIGNMENT, ASSIGNMENT, student_id)
        comment.manual_comment = text
        gradebook.db.commit()


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


def replace_in_file(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def append_to_file(path, text):
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)


def find_cell(notebook, cell_id):
    return next(cell for cell in notebook["cells"] if cell.get("id") == cell_id)


def find_written_cell(notebook):
    return next(cell for cell in notebook["cells"] if cell["id"].startswith("written-"))


def read_code_cells(notebook_path):
    """Return the source of each code cell, by cell id."""
    cells = read_json(notebook_path)["cells"]
    return {cell["id"]: "".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"}


def make_code_cell(source):
    return {
        "cell_type": "code",
        "id": "added-code",
        "source": source,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }


def make_markdown_cell(source):
    return {"cell_type": "markdown", "id": "added-prose", "metadata": {}, "source": source}


def read_blank_notebook():
    return read_json(get_minimal_course() / "release" / ASSIGNMENT / NOTEBOOK)


def make_solved_notebook(**sources_by_cell_id):
    """Return the released notebook with correct code, except in the cells that are passed."""
    notebook = read_blank_notebook()
    solutions = read_json(get_minimal_course() / "source" / ASSIGNMENT / NOTEBOOK)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            solution = find_cell(solutions, cell["id"])["source"]
            cell["source"] = sources_by_cell_id.get(cell["id"], solution)
    return notebook


def make_ten_point_notebook(answer=None):
    """Return a notebook that solves only `linear_epsilon`, and is therefore fast to grade."""
    notebook = read_blank_notebook()
    solution = find_cell(make_solved_notebook(), "linear_epsilon")["source"]
    find_cell(notebook, "linear_epsilon")["source"] = solution
    if answer:
        find_written_cell(notebook)["source"] = answer
    return notebook


def submit_notebook(course, student_id, notebook, name=ASSIGNMENT):
    """Write a notebook to `submitted/`, and return the submission's directory."""
    directory = course / "submitted" / student_id / name
    write_json(directory / f"{name}.ipynb", notebook)
    return directory
