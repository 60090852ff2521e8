"""A term of cheap assignments, made from the template, and synthetic downloads for it."""

import csv
import json
import shutil
import tempfile
import zipfile
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path

from sarsalab.instructor.course.gradebook.term import read_term_grades
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.digests import hash_json
from sarsalab.instructor.runner import grading_loop, pool
from tests.instructor.batch.support import read_grades
from tests.instructor.course.support import (
    find_cell,
    open_nbgrader_gradebook,
    read_json,
    run_nbgrader_checked,
    run_sarsalab,
)

FIRST, SECOND = "hw1", "hw2"
QUESTION = "patience"
QUESTION_ID = f"written-{QUESTION}"
CONFIG = f'assignments = ["{FIRST}", "{SECOND}"]\n'
_temporary_directory = tempfile.TemporaryDirectory(prefix="sarsalab-tests-")
_outcomes = {}


@cache
def get_template_course():
    """Return a shared course whose assignments have 60 + 40 autograded and 5 manual points."""
    course = Path(_temporary_directory.name) / "course"
    for name in (FIRST, SECOND):
        assert run_sarsalab("new", course, name) == 0
    (course / "sarsalab.toml").write_text(CONFIG, encoding="utf-8")
    assert run_sarsalab("release", course) == 0
    return course


def make_notebook(answer=None, *, is_correct=True, assignment=FIRST):
    """Return a notebook's JSON that earns 100 points, or 60 with the mistake `worst_episode`."""
    notebook = read_json(get_template_course() / "release" / assignment / f"{assignment}.ipynb")
    source = read_json(get_template_course() / "source" / assignment / f"{assignment}.ipynb")
    for cell_id in ("discounted_return", "best_episode"):
        code = "".join(find_cell(source, cell_id)["source"])
        find_cell(notebook, cell_id)["source"] = (
            code if is_correct else code.replace("argmax", "argmin")
        )
    if answer:
        find_cell(notebook, QUESTION_ID)["source"] = answer
    return json.dumps(notebook)


def share_outcomes(monkeypatch):
    """Run the real grader only once for each combination of solutions and points."""

    def grade_submissions(submissions, config, result_cache, job_count):
        for submission in submissions:
            cells = grading_loop.read_notebook_cells(config, submission)
            code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
            key = hash_json(code, config.exercise_points)
            if key not in _outcomes:
                [(_, outcome)] = pool.grade_submissions([submission], config, result_cache, 1)
                _outcomes[key] = replace(outcome, notebook_cells=None)
            yield submission, deepcopy(_outcomes[key])

    monkeypatch.setattr(grading_loop, "grade_submissions", grade_submissions)


class Term:
    """An instructor's working directory, with a copy of the template course."""

    def __init__(self, root):
        self.root = root
        self.course = shutil.copytree(get_template_course(), root / "course")
        self.output = root / f"out-{FIRST}"

    def write_file(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def write_config(self, text):
        (self.course / "sarsalab.toml").write_text(CONFIG + text, encoding="utf-8")

    def write_zip(self, name, files):
        with zipfile.ZipFile(self.root / name, "w") as archive:
            for file_name, content in files.items():
                archive.writestr(file_name, content)
        return self.root / name

    def write_moodle_files(self, name, participants):
        """Write (number, name, notebook or None, day) as a download, and return its arguments."""
        lines = [
            "Identifier,Full name,Email address,Status,Grade,Maximum grade,"
            "Last modified (submission)"
        ]
        files = {}
        for number, full_name, notebook, day in participants:
            time = f"{day} January 2030 12:00" if notebook else "-"
            email = f"{full_name.split()[0].lower()}@example.invalid"
            lines.append(f"Participant {number},{full_name},{email},Submitted,,105,{time}")
            if notebook:
                files[f"{full_name}_{number}_assignsubmission_file/hw.ipynb"] = notebook
        sheet = self.write_file(f"{name}.csv", "\n".join(lines))
        return self.write_zip(f"{name}.zip", files), "--sheet", sheet

    def grade(self, submissions, *flags, assignment=FIRST):
        options = ["--assignment", assignment, "--course", self.course, "--uncontained"]
        output = self.root / f"out-{assignment}"
        return run_sarsalab("grade", submissions, *options, "--out", output, *flags)

    def import_marks(self, text, name="marks.csv"):
        return self.grade(self.course, "--marks", self.write_file(name, text))

    def edit_in_formgrader(self, student_id, *, score=None, comment=None):
        with open_nbgrader_gradebook(self.course) as gradebook:
            if score is not None:
                grade = gradebook.find_grade(QUESTION_ID, FIRST, FIRST, student_id)
                grade.manual_score, grade.needs_manual_grade = score, False
            if comment is not None:
                stored_comment = gradebook.find_comment(QUESTION_ID, FIRST, FIRST, student_id)
                stored_comment.manual_comment = comment
            gradebook.db.commit()

    def remove_student(self, student_id):
        """Follow the manual: delete the directory, and remove the student with nbgrader."""
        shutil.rmtree(self.course / "submitted" / student_id, ignore_errors=True)
        with open_nbgrader_gradebook(self.course) as gradebook:
            gradebook.remove_student(student_id)

    def read_final_grades(self, assignment=FIRST):
        rows = read_grades(self.root / f"out-{assignment}")
        return {student_id: row["final"] for student_id, row in rows.items()}

    def read_students(self):
        students = read_term_grades(Course.open(self.course)).students
        return {student.name: student for student in students}

    def export_rows(self, assignment=FIRST):
        run_nbgrader_checked(self.course, "export", "--assignment", assignment)
        return read_csv(self.course / "grades.csv")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
