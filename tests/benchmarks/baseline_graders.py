"""Runs unmodified nbgrader and Otter on a conventional, assert-based version of the assignment."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from nbgrader.api import Gradebook

from sarsalab.instructor.file_io import read_json
from tests.benchmarks.measurement import (
    ResourceUsage,
    create_temporary_directory,
    measure_concurrently,
    measure_usage,
    run_command,
    verify_equal,
)
from tests.benchmarks.notebooks import (
    Cell,
    Notebook,
    get_code_by_cell_id,
    make_code_cell,
    read_toml,
    write_notebook,
)
from tests.benchmarks.synthetic_class import Student, assign_student_ids

ASSIGNMENT = "mountain_car"
NOTEBOOK_NAME = f"{ASSIGNMENT}.ipynb"
KERNEL_SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}

NBGRADER_CONFIG = """
c = get_config()
c.CourseDirectory.course_id = "baseline"
c.Execute.timeout = 600  # Lets a slow machine pass the training test.
"""
OTTER_TEST_TEMPLATE = """
from otter.test_files import test_case

OK_FORMAT = False
name = {test.name!r}

@test_case(points={test.points})
def test(env):
    exec({test.code!r}, env)
"""


@dataclass(frozen=True)
class BaselineTest:
    """An entry of baseline_tests.toml."""

    name: str
    cell: str  # the id of the solution cell that it follows
    points: int
    code: str


@dataclass(frozen=True)
class NbgraderUsage:
    autograde: ResourceUsage
    with_feedback: ResourceUsage  # `autograde` and `generate_feedback` together


def load_baseline_tests(*, include_training: bool) -> list[BaselineTest]:
    entries = read_toml(Path(__file__).with_name("baseline_tests.toml"))
    if not include_training:
        del entries["training"]
    return [BaselineTest(name, **entry) for name, entry in entries.items()]


def submit_notebooks(course: Path, notebooks: dict[str, Notebook]) -> None:
    for student_id, notebook in notebooks.items():
        write_notebook(course / "submitted" / student_id / ASSIGNMENT / NOTEBOOK_NAME, notebook)


def verify_gradebook_scores(course: Path, student_ids: list[str], expected_score: float) -> None:
    with Gradebook(f"sqlite:///{course}/gradebook.db") as gradebook:
        scores = {
            submission.student_id: submission.score
            for submission in gradebook.assignment_submissions(ASSIGNMENT)
        }
    verify_equal(scores, dict.fromkeys(student_ids, expected_score), "nbgrader's gradebook")


class BaselineGrader:
    """Grades notebooks that hold only provided code and solution cells, with no experiments."""

    def __init__(self, *, include_training: bool) -> None:
        self._tests = load_baseline_tests(include_training=include_training)
        self._max_score = sum(test.points for test in self._tests)
        self._directory = create_temporary_directory()

    def _run_command(self, *command: object, cwd: Path) -> None:
        # sarsalab disables BLAS threads itself, so the baselines get the same advantage.
        run_command(*command, cwd=cwd, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})

    def _build_notebook(self, student: Student, *, include_tests: bool) -> Notebook:
        code = get_code_by_cell_id(student.notebook)
        cells = [make_code_cell("given", code["given-constants"])]
        for cell_id in dict.fromkeys(test.cell for test in self._tests):
            cells.append(_make_nbgrader_cell(cell_id, code[cell_id], solution=True))
            if include_tests:
                cells += [_make_test_cell(test) for test in self._tests if test.cell == cell_id]
        return student.notebook | {"cells": cells, "metadata": {"kernelspec": KERNEL_SPEC}}


class NbgraderBaseline(BaselineGrader):
    def __init__(self, model_student: Student, *, include_training: bool) -> None:
        """Create a course whose source notebook holds the code of `model_student`."""
        super().__init__(include_training=include_training)
        source_path = self._directory / "source" / ASSIGNMENT / NOTEBOOK_NAME
        write_notebook(source_path, self._build_notebook(model_student, include_tests=True))
        (self._directory / "nbgrader_config.py").write_text(NBGRADER_CONFIG, encoding="utf-8")
        self._run_command("nbgrader", "generate_assignment", ASSIGNMENT, cwd=self._directory)

    def measure_grading(self, students: list[Student], process_count: int = 1) -> NbgraderUsage:
        """Autograde and generate feedback. Each process grades all students, in its own course."""
        notebooks = {
            student_id: self._build_notebook(student, include_tests=True)
            for student_id, student in assign_student_ids(students).items()
        }
        courses = [create_temporary_directory() / "course" for _ in range(process_count)]
        for course in courses:
            shutil.copytree(self._directory, course)
            submit_notebooks(course, notebooks)

        autograde_usage = self._measure_subcommand("autograde", courses)
        feedback_usage = self._measure_subcommand("generate_feedback", courses)
        for course in courses:
            verify_gradebook_scores(course, list(notebooks), self._max_score)
            page_count = len(list(course.glob("feedback/*/*/*.html")))
            verify_equal(page_count, len(students), "feedback pages")
        return NbgraderUsage(autograde_usage, autograde_usage + feedback_usage)

    def _measure_subcommand(self, subcommand: str, courses: list[Path]) -> ResourceUsage:
        return measure_concurrently(
            lambda course: self._run_command("nbgrader", subcommand, ASSIGNMENT, cwd=course),
            courses,
        )


class OtterBaseline(BaselineGrader):
    def __init__(self, *, include_training: bool) -> None:
        super().__init__(include_training=include_training)
        tests_directory = self._directory / "tests"
        tests_directory.mkdir()
        for test in self._tests:
            source = OTTER_TEST_TEMPLATE.format(test=test)
            (tests_directory / f"{test.name}.py").write_text(source, encoding="utf-8")
        self._run_command("otter", "generate", cwd=self._directory)

    def measure_grading(self, students: list[Student]) -> ResourceUsage:
        """Run `otter run` for one student after another."""
        autograder_zip = self._directory / "autograder.zip"
        directories = [create_temporary_directory() for _ in students]
        for directory, student in zip(directories, students, strict=True):
            notebook = self._build_notebook(student, include_tests=False)
            write_notebook(directory / NOTEBOOK_NAME, notebook)
        with measure_usage() as usage:
            for directory in directories:
                self._run_command(
                    "otter", "run", "-a", autograder_zip, NOTEBOOK_NAME, cwd=directory
                )
        for directory in directories:
            test_results = read_json(directory / "results.json")["tests"]
            score = sum(result.get("score", 0) for result in test_results)
            verify_equal(score, self._max_score, "Otter's score")
        return usage


def _make_test_cell(test: BaselineTest) -> Cell:
    return _make_nbgrader_cell(test.name, test.code, grade=True, locked=True, points=test.points)


def _make_nbgrader_cell(grade_id: str, source: str, **metadata: object) -> Cell:
    defaults = {"grade": False, "solution": False, "locked": False, "task": False}
    nbgrader_metadata = {"grade_id": grade_id, "schema_version": 3, **defaults, **metadata}
    return make_code_cell(grade_id, source, nbgrader=nbgrader_metadata)
