"""The rows of `grades.csv`."""

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.result import round_points
from sarsalab.instructor.course.gradebook.final_grade import FinalGrade
from sarsalab.instructor.reports.student_rows import StudentRow

type TableRow = list[str | float | None]


def build_grades_table(
    assignment: Assignment, rows: list[StudentRow], max_score: float
) -> list[TableRow]:
    """Build the table of grades.

    Args:
        assignment: The graded assignment.
        rows: One row per student.
        max_score: The total points of the exercises.

    Returns:
        The header and one row per student, with None for an empty cell. In a course, the columns
        of the final grade follow those of the autograded score.
    """
    exercises = assignment.exercise_names
    final_grades = [row.final for row in rows if row.final]
    questions = list(
        dict.fromkeys(question for final in final_grades for question in final.manual_grades)
    )
    header: TableRow = ["id", "name", "score", "max_score", "status", "late", *exercises, "cause"]
    if final_grades:
        header += ["final", "max_final", *questions, "penalty", "override", "handed_in_by"]

    table = [header]
    for row in rows:
        submission = row.submission
        late = "yes" if submission.late else "no"
        values: TableRow = [submission.id, submission.name, row.score, max_score, row.status, late]
        for exercise in exercises:
            values.append(round_points(row.exercises[exercise].score) if row.exercises else None)
        values.append(_format_cause(row))
        if row.final:
            values += _build_final_grade_values(row.final, submission.id, questions)
        table.append(values)
    return table


def _format_cause(row: StudentRow) -> str:
    """Combine the reason why the grade is not final with the row's warnings, without repetition."""
    if row.final and row.final.cause and row.final.cause.en not in row.cause:
        return f"{row.final.cause.en} {row.cause}".strip()
    return row.cause


def _build_final_grade_values(final: FinalGrade, student_id: str, questions: list[str]) -> TableRow:
    manual_scores = [
        final.manual_grades[question].score if final.manual_grades else None
        for question in questions
    ]
    penalty = final.penalty if final.penalty and not final.is_overridden else None
    override = final.grade if final.is_overridden else None
    partner_author_id = final.author if final.author != student_id else None
    return [final.grade, final.max_grade, *manual_scores, penalty, override, partner_author_id]
