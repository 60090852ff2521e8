"""Random sequences of an instructor's actions, after each of which the outputs must match a model.

The class is two Moodle sections whose participant numbers collide. Any command may be killed before
one of its writes, and is then run again.
"""

import random
import shutil
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from sqlalchemy.orm import Session

from tests.instructor.batch.support import read_feedback, read_grades, read_results
from tests.instructor.course.gradebook.support import (
    FIRST,
    QUESTION,
    Term,
    make_notebook,
    read_csv,
    share_outcomes,
)
from tests.instructor.course.support import create_formgrader_api, run_sarsalab

AUTHOR, PARTNER = "Ann Lee", "Cy Park"  # The partner never submits.
SECTIONS = ({AUTHOR: 1, "Bob Ito": 2, PARTNER: 3}, {"Dee Roy": 1, "Eve Kim": 2})
NUMBERS = SECTIONS[0] | SECTIONS[1]


@dataclass(frozen=True)
class Attempt:
    day: int
    is_correct: bool
    answer: str


@dataclass
class ModelStudent:
    attempt: Attempt | None = None
    score: int | None = None
    is_score_valid: bool = False
    override: int | None = None


@dataclass
class Model:
    first_points: int = 60
    has_pair: bool = False
    students: dict[str, ModelStudent] = field(default_factory=dict)

    def get_author(self, name):
        return self.students[AUTHOR if name == PARTNER and self.has_pair else name]

    def compute_grades(self):
        """Return each student's grade, None if it is pending, or "missing"."""
        grades = {}
        for name, student in self.students.items():
            author = self.get_author(name)
            if student.override is not None:
                is_valid = student.override <= self.first_points + 45
                grades[name] = student.override if is_valid else None
            elif author.attempt is None:
                grades[name] = "missing"
            elif author.is_score_valid:
                grades[name] = self.first_points + 40 * author.attempt.is_correct + author.score
            else:
                grades[name] = None
        return grades


class Killed(BaseException):
    """Raised by every write from the chosen one on, so that no cleanup can store anything."""


class Simulation:
    def __init__(self, root, seed):
        self.term = Term(root)
        self.random = random.Random(seed)
        self.model = Model()
        self.day = 0
        self.attempts = {}
        self.downloads = []
        self.marks_files = []

    def submit_and_import(self):
        section = self.random.choice(SECTIONS)
        self.day += 1
        names = [name for name in section if name != PARTNER]
        for name in self.random.sample(names, self.random.randint(1, 2)):
            answer = self.random.choice(["One answer.", "Another answer."])
            self.attempts[name] = Attempt(self.day, self.random.random() < 0.5, answer)
        attempts = {name: self.attempts.get(name) for name in section}
        participants = [
            (
                section[name],
                name,
                attempt and make_notebook(attempt.answer, is_correct=attempt.is_correct),
                attempt and attempt.day,
            )
            for name, attempt in attempts.items()
        ]
        arguments = self.term.write_moodle_files(f"day-{self.day}", participants)
        self.downloads.append((arguments, attempts))
        self.import_download(arguments, attempts)

    def import_earlier_download(self):
        self.import_download(*self.random.choice(self.downloads))

    def import_download(self, arguments, attempts):
        before = deepcopy(self.model)
        for name, attempt in attempts.items():
            student = self.model.students.setdefault(name, ModelStudent())
            if attempt and (student.attempt is None or attempt.day > student.attempt.day):
                if student.attempt and student.attempt.answer != attempt.answer:
                    student.is_score_valid = False
                student.attempt = attempt
        self.run_command(lambda: self.term.grade(*arguments), before, may_be_pending=True)
        self.check_output_directory()
        expected = self.model.compute_grades()
        for row in read_csv(self.term.output / "filled-sheet.csv"):
            grade = expected[row["Full name"]]
            maximum = self.model.first_points + 45
            scaled = "" if grade in (None, "missing") else f"{round(grade * 105 / maximum, 2):g}"
            assert row["Grade"] == scaled

    def import_marks(self):
        before = deepcopy(self.model)
        lines = [f"id,name,{QUESTION},{QUESTION} was,override"]
        for name, student in self.model.students.items():
            score = previous_score = override = ""
            if student.attempt and self.random.random() < 0.7:
                previous_score = "" if student.score is None else student.score
                if (new_score := self.random.randint(0, 5)) != student.score:
                    score = student.score = new_score
                    student.is_score_valid = True
            if self.random.random() < 0.3:
                student.override = self.random.choice([None, 0, self.model.first_points + 44])
                override = "none" if student.override is None else student.override
            lines.append(f"{NUMBERS[name]},{name},{score},{previous_score},{override}")
        path = self.term.write_file(f"marks-{self.random.getrandbits(32)}.csv", "\n".join(lines))
        self.marks_files.append(path)
        self.grade_with_marks(path, before)

    def repeat_marks(self):
        if self.marks_files:
            self.grade_with_marks(self.random.choice(self.marks_files), deepcopy(self.model))

    def add_partner(self):
        students = self.model.students
        if {AUTHOR, PARTNER} <= students.keys() and not students[PARTNER].attempt:
            before = deepcopy(self.model)
            self.model.has_pair = True
            text = f"id,name,partner\n1,{AUTHOR},3"
            path = self.term.write_file(f"pair-{self.random.getrandbits(32)}.csv", text)
            self.grade_with_marks(path, before)

    def grade_with_marks(self, path, before):
        self.run_command(lambda: self.term.grade(self.term.course, "--marks", path), before)
        self.check_output_directory()

    def mark_in_formgrader(self):
        names = [name for name, student in self.model.students.items() if student.attempt]
        name = self.random.choice(names)
        student = self.model.students[name]
        if name != PARTNER:
            student.score, student.is_score_valid = self.random.randrange(1, 20, 2) / 4, True
            self.term.edit_in_formgrader(self.term.read_students()[name].id, score=student.score)

    def change_points(self):
        before = deepcopy(self.model)
        self.model.first_points = 80 - self.model.first_points
        points = f"[points.{FIRST}]\ndiscounted_return = {self.model.first_points}\n"
        path = self.term.course / "sarsalab.toml"
        path.write_text(f'assignments = ["{FIRST}"]\n{points}', encoding="utf-8")
        self.run_command(lambda: run_sarsalab("release", self.term.course), before)

    def remove_student(self):
        students = self.model.students
        name = self.random.choice(sorted(students))
        if not any(student.attempt for other, student in students.items() if other != name):
            return
        self.term.remove_student(self.term.read_students()[name].id)
        removed = students.pop(name)
        if self.model.has_pair and name in (AUTHOR, PARTNER):
            self.model.has_pair = False
            if name == AUTHOR:
                removed.override = students[PARTNER].override
                students[PARTNER] = removed
        self.marks_files.clear()  # They name the removed student, and would be rejected.

    def run_command(self, command, before, *, may_be_pending=False):
        if before.students and self.random.random() < 0.4:
            with pytest.MonkeyPatch.context() as patch, suppress(Killed):
                kill_before_write(patch, self.random.randrange(30))
                command()
            actual = self.read_grades()
            outcomes = [before.compute_grades(), self.model.compute_grades()]
            if may_be_pending:
                assert any(
                    actual.keys() == expected.keys()
                    and all(actual[name] in (None, expected[name]) for name in actual)
                    for expected in outcomes
                )
            else:
                assert actual in outcomes
        assert command() == 0

    def read_grades(self):
        cells = {name: student.cells[FIRST] for name, student in self.term.read_students().items()}
        return {
            name: cell.final_grade.grade if cell.final_grade else cell.status
            for name, cell in cells.items()
        }

    def check_output_directory(self):
        expected = self.model.compute_grades()
        rows = read_grades(self.term.output)
        assert {row["name"] for row in rows.values()} >= {
            name for name in expected if expected[name] != "missing"
        }
        for student_id, row in rows.items():
            grade = None if expected[row["name"]] == "missing" else expected[row["name"]]
            assert row["final"] == ("" if grade is None else f"{grade:g}")
            assert read_results(self.term.output, student_id)["final"] == pytest.approx(grade)
            headline = "No final grade yet" if grade is None else f"Final grade: {grade:g} /"
            assert headline in read_feedback(self.term.output, student_id)

    def check_nbgrader_outputs(self):
        expected = {
            name: 0 if grade == "missing" else grade
            for name, grade in self.model.compute_grades().items()
        }
        exported = {
            row["last_name"]: float(row["score"]) if row["score"] else None
            for row in self.term.export_rows()
        }
        assert exported == pytest.approx(expected)
        rows = create_formgrader_api(self.term.course).get_students()
        assert {row["last_name"]: row["score"] for row in rows} == pytest.approx(expected)


def kill_before_write(patch, write_index):
    remaining_count = write_index

    def guard(function):
        def write(*arguments, **options):
            nonlocal remaining_count
            remaining_count -= 1
            if remaining_count < 0:
                raise Killed
            return function(*arguments, **options)

        return write

    for owner, name in ((Session, "commit"), (shutil, "move"), (Path, "replace")):
        patch.setattr(owner, name, guard(getattr(owner, name)))


ACTION_WEIGHTS = {
    Simulation.submit_and_import: 4,
    Simulation.import_earlier_download: 2,
    Simulation.import_marks: 4,
    Simulation.repeat_marks: 2,
    Simulation.mark_in_formgrader: 2,
    Simulation.add_partner: 2,
    Simulation.change_points: 1,
    Simulation.remove_student: 2,
}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]
)
def test_every_output_matches_the_model(tmp_path, monkeypatch, seed):
    share_outcomes(monkeypatch)
    simulation = Simulation(tmp_path, seed)
    actions = simulation.random.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()), k=20)
    for index, action in enumerate([Simulation.submit_and_import, *actions]):
        print(f"Action {index}: {action.__name__}")
        action(simulation)
        assert simulation.read_grades() == pytest.approx(simulation.model.compute_grades())
        if index % 5 == 0:
            simulation.check_nbgrader_outputs()
