"""`nbgrader export` with final grades. A grade that is not final is blank, and has a cause."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path

from nbgrader.api import Assignment, Gradebook, MissingEntry, Student
from nbgrader.plugins import ExportPlugin

from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import list_managed_assignments, load_config
from sarsalab.instructor.course.gradebook.course_grades import CourseGradeReader, PersonGrade
from sarsalab.instructor.course.gradebook.final_grade import (
    NO_SUBMISSION,
    FinalGrade,
)
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.row_loading import pause_garbage_collection
from sarsalab.instructor.course.gradebook.transactions import open_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.lms import escape_csv_formula


@dataclass(kw_only=True)
class _ExportRow:
    """One row of the export. The fields are its columns: nbgrader's, and then `cause`."""

    assignment: str
    duedate: datetime | None
    timestamp: datetime | None = None
    student_id: str
    last_name: str | None = None
    first_name: str | None = None
    email: str | None = None
    raw_score: float | None = 0.0
    late_submission_penalty: float | None = 0.0
    score: float | None = 0.0
    max_score: float
    cause: str | None = None


class Export(ExportPlugin):  # type: ignore[misc]
    """Exports final grades for managed assignments, and nbgrader's own totals for the others."""

    def export(self, gradebook: Gradebook) -> None:
        """Write the CSV file, or log the error and exit with status 1."""
        path = Path(self.to or "grades.csv")
        try:
            with pause_garbage_collection():
                rows = list(self._generate_rows(gradebook))
            write_file(path, _format_csv(rows).encode(errors="replace"))
        except (UsageError, OSError) as error:
            self.log.error("%s", error)
            raise SystemExit(1) from None
        self.log.info("Exported grades to %s", path)
        if blank_count := sum(row.score is None for row in rows):
            self.log.warning(
                "%d have no final grade yet. The column `cause` says why.", blank_count
            )

    def _generate_rows(self, nbgrader_gradebook: Gradebook) -> Iterator[_ExportRow]:
        course = Course(Path(self.parent.coursedir.root), self.config)
        managed_assignments = list_managed_assignments(course)
        reader = CourseGradeReader(load_config(course.root))
        for assignment in nbgrader_gradebook.assignments:
            if not _is_selected(assignment.name, self.assignment):
                continue
            if assignment.name in managed_assignments and assignment.notebooks:
                with open_gradebook(course, assignment.name) as gradebook:
                    results = reader.read_assignment(gradebook)
                    for student_id, grade in results.grades.items():
                        if _is_selected(student_id, self.student):
                            yield _build_managed_row(gradebook, results.due_date, student_id, grade)
            else:
                for student in nbgrader_gradebook.students:
                    if _is_selected(student.id, self.student):
                        yield _build_nbgrader_row(nbgrader_gradebook, assignment, student)


def _is_selected(name: str, selection: list[object]) -> bool:
    """Apply `--assignment` or `--student`, whose values nbgrader may have parsed as numbers."""
    return not selection or name in map(str, selection)


def _build_nbgrader_row(
    gradebook: Gradebook, assignment: Assignment, student: Student
) -> _ExportRow:
    """Build the row that nbgrader's own plugin would export."""
    row = _ExportRow(
        assignment=assignment.name,
        duedate=assignment.duedate,
        student_id=student.id,
        last_name=student.last_name,
        first_name=student.first_name,
        email=student.email,
        max_score=assignment.max_score,
    )
    try:
        submission = gradebook.find_submission(assignment.name, student.id)
    except MissingEntry:
        row.cause = NO_SUBMISSION.en
        return row
    row.timestamp = submission.timestamp
    row.raw_score = submission.score
    row.late_submission_penalty = submission.late_submission_penalty
    row.score = max(0.0, submission.score - submission.late_submission_penalty)
    return row


def _build_managed_row(
    gradebook: AssignmentGradebook, due_date: datetime | None, student_id: str, grade: PersonGrade
) -> _ExportRow:
    row = _ExportRow(
        assignment=gradebook.assignment,
        duedate=due_date,
        student_id=student_id,
        max_score=float(gradebook.max_grade),
        cause=grade.cause.en if grade.cause else None,
    )
    # A student whose first submission is not graded yet is not in nbgrader's tables.
    if student := gradebook.students.get(student_id):
        row.last_name = student.last_name
        row.first_name = student.first_name
        row.email = student.email
    if notebook := gradebook.submitted_notebooks.get(grade.student_id):
        row.timestamp = notebook.submitted_assignment.timestamp
    if grade.status != "missing":
        _apply_final_grade(row, grade.final_grade)
    return row


def _apply_final_grade(row: _ExportRow, final_grade: FinalGrade | None) -> None:
    if final_grade is None or final_grade.grade is None:
        row.raw_score = row.late_submission_penalty = row.score = None
        return
    row.score = float(final_grade.grade)
    if final_grade.is_overridden:
        # Exporting no penalty keeps score = raw_score - late_submission_penalty true.
        row.raw_score = row.score
        row.late_submission_penalty = 0.0
    else:
        row.raw_score = float(final_grade.earned or 0)
        row.late_submission_penalty = float(final_grade.penalty)


def _format_csv(rows: list[_ExportRow]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(column.name for column in fields(_ExportRow))
    for row in rows:
        writer.writerow(map(escape_csv_formula, vars(row).values()))
    return buffer.getvalue()
