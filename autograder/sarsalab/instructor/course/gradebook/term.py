"""Every enrolled student's grades and total over the term, computed without writing anything."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from sarsalab.engine.result import round_points
from sarsalab.i18n import Text
from sarsalab.instructor.course.config import list_managed_assignments, load_config
from sarsalab.instructor.course.gradebook.absence import GradeStatus
from sarsalab.instructor.course.gradebook.course_grades import CourseGradeReader, PersonGrade
from sarsalab.instructor.course.gradebook.final_grade import NO_SUBMISSION, FinalGrade
from sarsalab.instructor.course.gradebook.mistakes import list_mistakes
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook, NotReleasedError
from sarsalab.instructor.course.gradebook.roster import compute_display_ids
from sarsalab.instructor.course.gradebook.row_loading import pause_garbage_collection
from sarsalab.instructor.course.gradebook.transactions import open_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations.format_2 import read_cached_result
from sarsalab.instructor.course.output_layout import (
    find_output_directory,
    get_student_directory_name,
)


@dataclass(frozen=True)
class TermAssignment:
    """An assignment that has been set: it has a due date or work, or is in nbgrader's exchange.

    Attributes:
        name: The assignment's name.
        due_date: The due date in the course's time zone, with `tzinfo` set, or None.
        max_grade: The total points of the exercises and the written questions.
        weight: What it is worth in the total: its `[assignment_weights]` value, or `max_grade`.
    """

    name: str
    due_date: datetime | None
    max_grade: float
    weight: float


@dataclass(frozen=True)
class DiagnosedMistake:
    """A mistake's name, as in `mistakes.toml`, and the hint that the student got for it."""

    name: str
    hint: str


@dataclass(frozen=True)
class TermCell:
    """One student's result for one assignment.

    Attributes:
        status: "final"; "pending" if there is no final grade yet; "missing" if nothing was
            submitted and the assignment is past due or closed; otherwise "not due".
        final_grade: The grade and its components, or None without work or an override. Its `grade`
            is a number only if `status` is "final".
        cause: Why the grade is not final, or None if it is.
        submission_id: The id in `grades.csv` of the submission that counts, which may be a
            partner's, or None if there is none.
        directory_name: The subdirectory of `output_directory` with this student's `feedback.html`,
            or None if `final_grade` is None.
        output_directory: The assignment's last `--out`, or None if it is unknown or was deleted.
        mistakes: The diagnosed mistakes in the submission that counts, by exercise name.
    """

    status: GradeStatus
    final_grade: FinalGrade | None = None
    cause: Text | None = None
    submission_id: str | None = None
    directory_name: str | None = None
    output_directory: Path | None = None
    mistakes: dict[str, tuple[DiagnosedMistake, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class TermStudent:
    """One enrolled student's results.

    A final grade contributes `weight * grade / max_grade` to the totals, and missing work 0. An
    assignment that is "not due" for the student is in neither the totals nor their maxima.

    Attributes:
        id: The student's id in the course, as in `nbgrader export`.
        name: The full name, or `id` if none is known.
        total: The weighted total, or None while any cell is "pending".
        max_total: The weights of the final, missing and pending cells.
        partial_total: The weighted total of the final and missing cells alone.
        partial_max_total: The weights of those cells.
        cells: A cell for every assignment in `TermGrades.assignments`, by name.
    """

    id: str
    name: str
    total: float | None
    max_total: float
    partial_total: float
    partial_max_total: float
    cells: dict[str, TermCell]


@dataclass(frozen=True)
class TermGrades:
    """The assignments that have been set, in course order, and the students, in order of id."""

    assignments: list[TermAssignment]
    students: list[TermStudent]


@pause_garbage_collection()
def read_term_grades(course: Course) -> TermGrades:
    """Compute every enrolled student's grades and total, without writing anything.

    Args:
        course: The course.

    Returns:
        The grades of the assignments that sarsalab manages.

    Raises:
        UsageError: The course's settings or its gradebook cannot be read.
    """
    config = load_config(course.root)
    reader = CourseGradeReader(config)
    assignments = []
    names: dict[str, str] = {}
    cells: dict[str, dict[str, TermCell]] = {}
    absent_cells = {}
    for name in dict.fromkeys([*config.assignment_names, *list_managed_assignments(course)]):
        with suppress(NotReleasedError), open_gradebook(course, name) as gradebook:
            results = reader.read_assignment(gradebook)
            for student_id, grade in results.grades.items():
                # An anonymous id without work only duplicates a student who is listed by name.
                if grade.final_grade or student_id not in reader.placeholder_ids:
                    names[student_id] = gradebook.get_student_name(student_id)
            is_in_exchange = os.path.isdir(
                course.exchange_directory / course.id / "outbound" / name
            )
            if not (results.due_date or results.has_work or is_in_exchange):
                continue
            due_date = results.due_date
            if due_date:
                due_date = due_date.replace(tzinfo=UTC).astimezone(config.calendar.get_zone())
            weight = config.assignment_weights.get(name, gradebook.max_grade)
            assignments.append(TermAssignment(name, due_date, gradebook.max_grade, weight))
            status, cause = results.default_absence
            absent_cells[name] = TermCell(status, cause=cause)
            display_ids = compute_display_ids(gradebook)
            output_directory = find_output_directory(course, name)
            cells[name] = {
                student_id: _build_cell(gradebook, grade, display_ids, output_directory)
                for student_id, grade in results.grades.items()
            }
    students = [
        _build_student(
            student_id,
            names[student_id],
            {name: cells[name].get(student_id, absent_cells[name]) for name in cells},
            assignments,
        )
        for student_id in sorted(names)
    ]
    return TermGrades(assignments, students)


def _build_cell(
    gradebook: AssignmentGradebook,
    grade: PersonGrade,
    display_ids: dict[str, str],
    output_directory: Path | None,
) -> TermCell:
    final_grade = grade.final_grade
    if final_grade is None or final_grade.cause is NO_SUBMISSION:
        return TermCell(grade.status, cause=grade.cause, output_directory=output_directory)
    author_id = final_grade.author
    has_submission = gradebook.has_submission(author_id)
    return TermCell(
        grade.status,
        final_grade,
        grade.cause,
        display_ids[author_id] if has_submission else None,
        get_student_directory_name(display_ids[grade.student_id]),
        output_directory,
        _read_mistakes(gradebook, author_id) if final_grade.exercises is not None else {},
    )


def _read_mistakes(
    gradebook: AssignmentGradebook, student_id: str
) -> dict[str, tuple[DiagnosedMistake, ...]]:
    mistakes = gradebook.get_entry(student_id).mistakes
    if mistakes is None:
        result = read_cached_result(gradebook.course, gradebook.assignment, student_id)
        mistakes = list_mistakes(result) if result else {}
    return {
        exercise: tuple(DiagnosedMistake(name, hint) for name, hint in pairs)
        for exercise, pairs in mistakes.items()
    }


def _build_student(
    student_id: str, name: str, cells: dict[str, TermCell], assignments: list[TermAssignment]
) -> TermStudent:
    points = 0.0
    weights: dict[GradeStatus, float] = {"final": 0, "pending": 0, "missing": 0, "not due": 0}
    for assignment in assignments:
        cell = cells[assignment.name]
        weights[cell.status] += assignment.weight
        if cell.final_grade and cell.final_grade.grade and assignment.max_grade:
            points += assignment.weight * cell.final_grade.grade / assignment.max_grade
    partial_total = round_points(round(points, 2))
    is_pending = any(cell.status == "pending" for cell in cells.values())
    return TermStudent(
        student_id,
        name,
        total=None if is_pending else partial_total,
        max_total=round_points(weights["final"] + weights["missing"] + weights["pending"]),
        partial_total=partial_total,
        partial_max_total=round_points(weights["final"] + weights["missing"]),
        cells=cells,
    )
