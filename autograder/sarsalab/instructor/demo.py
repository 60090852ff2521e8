"""`sarsalab demo`: grades a synthetic Canvas class, from its download to its final grades."""

import io
import json
import shlex
import tempfile
import zipfile
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import SOLUTION_REGION, STUB, Reference
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.instructor.batch.command import grade_class
from sarsalab.instructor.course.config import edit_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import NotebookCell, get_nbgrader_metadata
from sarsalab.instructor.course.output_layout import (
    FEEDBACK_FILE,
    MANUAL_GRADING_FILE,
    REPORT_FILE,
)
from sarsalab.instructor.course.release.command import release_course
from sarsalab.instructor.file_io import read_json, write_file
from sarsalab.instructor.lms import write_table
from sarsalab.instructor.reports.manual_grading.student_work import get_question_name
from sarsalab.instructor.runner.grading_config import can_sandbox

STUDENTS_PER_MISTAKE = (2, 1, 1)
FIRST_STUDENT_ID = 101
CANVAS_FILE_ID_OFFSET = 7000  # Canvas names a file with the student's id and the file's own id.
LATE_PENALTY_PERCENT = 10


class WrittenAnswer(NamedTuple):
    """A synthetic written answer, with its manual grade and the grader's comment."""

    text: str
    score_fraction: float
    comment: str


WRITTEN_ANSWERS = (
    WrittenAnswer(
        "My curves rise fast and then level off; they differ most at first.", 0.7, "Cite a number."
    ),
    WrittenAnswer(
        "Averaged over seeds the gap stays, so it is no accident of one run.", 1.0, "Well argued."
    ),
    WrittenAnswer("It learns better.", 0.3, "Say why it does."),
)


@dataclass(frozen=True)
class DemoStudent:
    """A synthetic student.

    Attributes:
        description: What the student does, as printed after their id.
        code_cells: The source of each code cell. Empty if the student submits nothing.
        is_late: Whether Canvas flags the submission as late.
        is_truncated: Whether only the first half of the notebook file is uploaded.
        manual_entries: Additional cells of the student's row in the `--marks` file, by column.
    """

    description: str
    code_cells: list[str]
    is_late: bool = False
    is_truncated: bool = False
    manual_entries: dict[str, object] = field(default_factory=dict)


class DemoPaths(NamedTuple):
    """Everything that the demo creates in its output directory."""

    course: Path
    download: Path
    sheet: Path
    manual_grades: Path
    results: Path


def run_demo(output_directory: Path | None, *, language: Language, sandboxed: bool) -> int:
    """Release a course, then grade a synthetic class before and after importing manual grades.

    Args:
        output_directory: Where to write everything. None selects a new temporary directory.
        language: The language of the notebook and the feedback.
        sandboxed: Whether to use the sandbox, if this system supports it.

    Returns:
        The exit code of the last `sarsalab grade` run.
    """
    paths = _choose_paths(output_directory or Path(tempfile.mkdtemp(prefix="sarsalab-demo-")))
    # All the graded code is generated here, so it is safe to run where there is no sandbox.
    sandboxed = sandboxed and can_sandbox()
    assignment = _choose_largest_assignment()

    print(
        f"A course releases {assignment.name}. Late work loses {LATE_PENALTY_PERCENT}%.", flush=True
    )
    released_cells = _release_assignment(paths.course, assignment, language)
    question_cells = [cell for cell in released_cells if get_question_name(cell)]
    max_grade = sum(get_nbgrader_metadata(cell).get("points", 0) for cell in released_cells)
    students = dict(enumerate(_create_students(Reference(assignment)), FIRST_STUDENT_ID))
    for student_id, student in students.items():
        print(f"  {student_id}  {student.description}")
    _write_canvas_download(paths.download, assignment, students, question_cells)
    _write_canvas_sheet(paths.sheet, assignment, students, max_grade)

    exit_code = _run_grade_command(paths, assignment, [], sandboxed=sandboxed)
    if exit_code:
        return exit_code

    print(
        f"\nNext, you would grade the written answers in {paths.results / MANUAL_GRADING_FILE}, "
        "which saves a file for --marks.\n"
        "The demo has generated one, with an extension, a partner and an override: "
        f"{paths.manual_grades}"
    )
    _write_manual_grades(paths.manual_grades, students, question_cells)
    exit_code = _run_grade_command(paths, assignment, [paths.manual_grades], sandboxed=sandboxed)
    feedback_path = paths.results / str(FIRST_STUDENT_ID) / FEEDBACK_FILE
    print(f"\nOpen {paths.results / REPORT_FILE} in a browser, or {feedback_path}")
    return exit_code


def _choose_paths(output_directory: Path) -> DemoPaths:
    paths = DemoPaths(
        course=output_directory / "course",
        download=output_directory / "submissions.zip",
        sheet=output_directory / "canvas.csv",
        manual_grades=output_directory / "marks.csv",
        results=output_directory / "results",
    )
    for path in paths:
        if path.exists():
            raise UsageError(f"{path} already exists. Choose a new directory for --out.")
    return paths


def _choose_largest_assignment() -> Assignment:
    return max(
        AssignmentRegistry(BUNDLED_ROOT),
        key=lambda assignment: (len(assignment.exercises), assignment.name),
    )


def _release_assignment(
    course: Path, assignment: Assignment, language: Language
) -> list[NotebookCell]:
    """Create a course with one assignment, and return the cells of the released notebook."""
    with edit_config(course) as config:
        config["assignments"] = [assignment.name]
        config["late"]["percent"] = LATE_PENALTY_PERCENT
    with redirect_stdout(io.StringIO()):
        release_course(course, language)
    notebook_path = Course.open(course).get_notebook_path("release", assignment.name)
    cells: list[NotebookCell] = read_json(notebook_path)["cells"]
    return cells


def _run_grade_command(
    paths: DemoPaths, assignment: Assignment, manual_grade_files: list[Path], *, sandboxed: bool
) -> int:
    """Print the `sarsalab grade` command line that a user would type, and run its equivalent."""
    arguments = [paths.download, "--assignment", assignment.name, "--course", paths.course]
    arguments += ["--out", paths.results, "--sheet", paths.sheet]
    if manual_grade_files:
        arguments += ["--marks", *manual_grade_files]
    print(f"\n$ sarsalab grade {shlex.join(map(str, arguments))}", flush=True)
    return grade_class(
        paths.download,
        assignment.name,
        paths.results,
        course=paths.course,
        sandboxed=sandboxed,
        sheet=paths.sheet,
        marks=manual_grade_files,
    )


def _create_students(reference: Reference) -> list[DemoStudent]:
    solution = reference.source
    return [
        *_create_students_with_mistakes(reference),
        DemoStudent(
            "is right, amid magics, input() and a broken cell",
            ["%pip install seaborn", solution, "input('Go on?')", "a broken scratch cell"],
        ),
        DemoStudent(
            f"is the partner of {FIRST_STUDENT_ID}",
            [],
            manual_entries={"partner": FIRST_STUDENT_ID},
        ),
        DemoStudent("is right, but late", [solution], is_late=True),
        DemoStudent(
            "is right and late, with an extension",
            [solution],
            is_late=True,
            manual_entries={"extension": "yes"},
        ),
        DemoStudent(
            "writes an endless loop", [SOLUTION_REGION.sub("while True: pass", solution, count=1)]
        ),
        DemoStudent(
            "stops halfway, and asks for a regrade",
            [_remove_second_half_of_solutions(solution)],
            manual_entries={"override": 60, "comment": "Regraded, as we agreed."},
        ),
        DemoStudent("uploads half a file", [solution], is_truncated=True),
    ]


def _create_students_with_mistakes(reference: Reference) -> list[DemoStudent]:
    """Create students who make the first known mistake of every second exercise."""
    exercises = [name for name, mistakes in reference.mistakes.items() if mistakes]
    students = []
    for exercise, student_count in zip(exercises[1::2], STUDENTS_PER_MISTAKE, strict=False):
        source = reference.mistakes[exercise][0].source
        for _ in range(student_count):
            students.append(DemoStudent(f"makes a known mistake in {exercise}", [source]))
    return students


def _remove_second_half_of_solutions(source: str) -> str:
    kept_count = len(SOLUTION_REGION.findall(source)) // 2
    region_indices = count()
    return SOLUTION_REGION.sub(
        lambda region: region[0] if next(region_indices) < kept_count else STUB, source
    )


def _get_written_answer(student_id: int) -> WrittenAnswer:
    return WRITTEN_ANSWERS[student_id % len(WRITTEN_ANSWERS)]


def _write_canvas_download(
    path: Path,
    assignment: Assignment,
    students: dict[int, DemoStudent],
    question_cells: list[NotebookCell],
) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for student_id, student in students.items():
            if not student.code_cells:
                continue
            late_suffix = "_LATE" if student.is_late else ""
            file_id = student_id + CANVAS_FILE_ID_OFFSET
            archive.writestr(
                f"student{late_suffix}_{student_id}_{file_id}_{assignment.name}.ipynb",
                _serialize_notebook(student, _get_written_answer(student_id), question_cells),
            )
    write_file(path, buffer.getvalue())


def _serialize_notebook(
    student: DemoStudent, answer: WrittenAnswer, question_cells: list[NotebookCell]
) -> str:
    code_cells: list[NotebookCell] = [
        {
            "cell_type": "code",
            "metadata": {},
            "execution_count": None,
            "outputs": [],
            "source": source,
        }
        for source in student.code_cells
    ]
    answer_cells = [{**cell, "source": answer.text} for cell in question_cells]
    text = json.dumps(
        {"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [*code_cells, *answer_cells]}
    )
    return text[: len(text) // 2] if student.is_truncated else text


def _write_canvas_sheet(
    path: Path, assignment: Assignment, students: dict[int, DemoStudent], max_grade: float
) -> None:
    header = ["Student", "ID", "Section", f"{assignment.name} (1)"]
    points_row = ["    Points Possible", "", "", f"{max_grade:.2f}"]
    student_rows = [[f"Student {student_id}", student_id, "Demo", ""] for student_id in students]
    write_table(path, [header, points_row, *student_rows])


def _write_manual_grades(
    path: Path, students: dict[int, DemoStudent], question_cells: list[NotebookCell]
) -> None:
    points_by_question = {
        get_question_name(cell): get_nbgrader_metadata(cell)["points"] for cell in question_cells
    }
    columns = ["id", *points_by_question, "comment", "extension", "partner", "override"]
    rows = []
    for student_id, student in students.items():
        row: dict[str, object] = {"id": student_id}
        if student.code_cells and not student.is_truncated:
            answer = _get_written_answer(student_id)
            for question, points in points_by_question.items():
                row[question] = round(answer.score_fraction * points)
            row["comment"] = answer.comment
        row.update(student.manual_entries)
        rows.append([row.get(column) for column in columns])
    write_table(path, [columns, *rows])
