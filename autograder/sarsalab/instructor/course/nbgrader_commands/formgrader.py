"""Shows final grades in formgrader, which otherwise shows only the sum of the cells' scores."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from html import escape
from pathlib import Path
from statistics import fmean
from typing import Any, override

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from nbgrader.apps.api import NbGraderAPI

from sarsalab.engine.result import round_points
from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.instructor.course.config import find_course, list_managed_assignments, load_config
from sarsalab.instructor.course.gradebook.course_grades import CourseGradeReader
from sarsalab.instructor.course.gradebook.final_grade import (
    NO_SUBMISSION,
    FinalGrade,
    read_final_grades,
)
from sarsalab.instructor.course.gradebook.grade_messages import explain_grade, format_headline
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.term import read_term_grades
from sarsalab.instructor.course.gradebook.transactions import open_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.nbgrader_patches import ListingRow
from sarsalab.instructor.course.notebook_cells import (
    get_grade_id,
    get_nbgrader_metadata,
    is_check_grade_id,
)


class ShowFinal(Preprocessor):
    """Shows the final grade and the current points on formgrader's page for a submission."""

    @override
    def preprocess(
        self, notebook: NotebookNode, resources: dict[str, Any]
    ) -> tuple[NotebookNode, dict[str, Any]]:
        if "submission_id" not in resources:  # Only formgrader sets this.
            return notebook, resources
        directory = Path(resources["metadata"]["path"])
        student_id = resources["student"]
        with _open_managed_gradebook(
            directory, resources["assignment_id"], student_id
        ) as gradebook:
            if gradebook and (final_grade := read_final_grades(gradebook).get(student_id)):
                _show_current_points(notebook, gradebook, student_id)
                notebook.cells.insert(0, create_grade_cell(final_grade, "en"))
        return notebook, resources


def _show_current_points(
    notebook: NotebookNode, gradebook: AssignmentGradebook, student_id: str
) -> None:
    """Replace the points and the scores that the notebook has from before a change of points."""
    grades = gradebook.get_grades(student_id)
    for cell in notebook.cells:
        metadata = get_nbgrader_metadata(cell)
        points = gradebook.cell_points.get(get_grade_id(cell))
        if points is None or metadata.get("points") == points:
            continue
        metadata["points"] = points
        score = grades[get_grade_id(cell)].auto_score
        for output in cell.get("outputs", []):
            # The HTML also states the points of each check. The text has only this first line.
            lines = [] if score is None else [f"{round_points(round(score, 2)):g} / {points:g}"]
            lines += output.data["text/plain"].splitlines()[1:]
            output.data = {"text/plain": "\n".join(lines)}


def create_grade_cell(final_grade: FinalGrade, language: Language) -> NotebookNode:
    """Create a Markdown cell with the final grade, its explanation and the general comments."""
    paragraphs = [sentence[language] for sentence in explain_grade(final_grade)]
    paragraphs += final_grade.comments
    # The HTML must be one line, because Markdown parsing would resume after a blank line.
    body = "".join(f"<p>{'<br>'.join(escape(text).splitlines())}</p>" for text in paragraphs)
    alert_level = "warning" if final_grade.cause or final_grade.lateness else "info"
    cell: NotebookNode = new_markdown_cell(
        f'<div class="alert alert-{alert_level} tex2jax_ignore">'
        f"<h3>{format_headline(final_grade)[language]}</h3>{body}</div>"
    )
    return cell


def _update_notebook_submissions(
    api: NbGraderAPI, rows: list[ListingRow], assignment_id: str, *_: object, **__: object
) -> None:
    """Update the row of each submission, and name the partners who share it."""
    with _open_managed_gradebook(Path(api.coursedir.root), assignment_id) as gradebook:
        if gradebook:
            _update_author_rows(gradebook, read_final_grades(gradebook), rows)


def _update_assignment_submissions(
    api: NbGraderAPI, rows: list[ListingRow], assignment_id: str
) -> None:
    """Update the row of each submission, and add one for each partner who shares it."""
    with _open_managed_gradebook(Path(api.coursedir.root), assignment_id) as gradebook:
        if gradebook is None:
            return
        final_grades = read_final_grades(gradebook)
        author_rows = {row["student"]: row for row in rows}
        partner_rows = [
            _build_partner_row(gradebook, author_rows[final_grade.author], student_id, final_grade)
            for student_id, final_grade in final_grades.items()
            if student_id not in author_rows and final_grade.author in author_rows
        ]
        _update_author_rows(gradebook, final_grades, rows)
        rows[:] = sorted(rows + partner_rows, key=lambda row: row["student"])


def _update_author_rows(
    gradebook: AssignmentGradebook, final_grades: dict[str, FinalGrade], rows: list[ListingRow]
) -> None:
    partner_names = defaultdict(list)
    for student_id, final_grade in final_grades.items():
        if final_grade.author != student_id:
            partner_names[final_grade.author].append(gradebook.get_student_name(student_id))
    for row in rows:
        if row["student"] in final_grades:
            names = partner_names[row["student"]]
            note = f"With {'; '.join(names)}." if names else ""
            _update_submission_row(row, final_grades[row["student"]], note)


def _build_partner_row(
    gradebook: AssignmentGradebook, author_row: ListingRow, student_id: str, final_grade: FinalGrade
) -> ListingRow:
    student = gradebook.students[student_id]
    row = author_row | {
        "student": student_id,
        "first_name": student.first_name,
        "last_name": student.last_name,
    }
    note = f"Submitted by {gradebook.get_student_name(final_grade.author)}."
    _update_submission_row(row, final_grade, note)
    return row


def _update_student_assignments(api: NbGraderAPI, rows: list[ListingRow], student_id: str) -> None:
    """Update one student's row for each assignment."""
    for row in rows:
        with _open_managed_gradebook(
            Path(api.coursedir.root), row["name"], student_id
        ) as gradebook:
            if gradebook is None:
                continue
            final_grade = read_final_grades(gradebook).get(student_id)
            if final_grade is None or final_grade.cause is NO_SUBMISSION:
                _update_absent_row(gradebook.course, row, student_id)
                continue
            _update_submission_row(row, final_grade, "")
            if final_grade.author != student_id:
                row["submitted"] = True
                row["autograded"] = final_grade.author in gradebook.submitted_notebooks


def _update_absent_row(course: Course, row: ListingRow, student_id: str) -> None:
    """Show what the term's total counts for a student who has no work under `student_id`."""
    # Whether work is missing depends on the other students, so all of them are loaded.
    with open_gradebook(course, row["name"]) as gradebook:
        results = CourseGradeReader(load_config(course.root)).read_assignment(gradebook)
        grade = results.grades.get(student_id)
        is_missing = grade is not None and grade.status == "missing"
        row["score"] = row["code_score"] = row["written_score"] = 0 if is_missing else None
        if grade and grade.status == "final" and grade.final_grade:  # It is under another id.
            row["score"] = grade.final_grade.grade
        row["max_score"] = gradebook.max_grade
        row["max_written_score"] = round_points(
            sum(
                points
                for grade_id, points in gradebook.cell_points.items()
                if not is_check_grade_id(grade_id)
            )
        )
        row["max_code_score"] = round_points(gradebook.max_grade - row["max_written_score"])


def _update_student_notebooks(
    api: NbGraderAPI, rows: list[ListingRow], student_id: str, assignment_id: str
) -> None:
    """Update the row of the student's notebook, or list the one that their partner submitted."""
    with _open_managed_gradebook(Path(api.coursedir.root), assignment_id, student_id) as gradebook:
        if gradebook is None or not (final_grade := read_final_grades(gradebook).get(student_id)):
            return
        if final_grade.author != student_id:
            rows[:] = api.get_student_notebook_submissions(final_grade.author, assignment_id)
        for row in rows:
            _update_submission_row(row, final_grade, "")


def _update_student_totals(
    api: NbGraderAPI, rows: list[ListingRow], *_: object, **__: object
) -> None:
    """Show the term's totals, plus nbgrader's scores for any assignment that it grades itself."""
    with suppress(UsageError):  # Every command reports an invalid course.
        if not (root := find_course(None, Path(api.coursedir.root))):
            return
        course = Course.open(root)
        students = {student.id: student for student in read_term_grades(course).students}
        managed_assignments = list_managed_assignments(course)
        other_scores: dict[str, float] = defaultdict(float)
        other_max_score = 0
        with api.gradebook as nbgrader_gradebook:
            for assignment in nbgrader_gradebook.assignments:
                if assignment.name not in managed_assignments:
                    other_max_score += assignment.max_score
                    for submission in nbgrader_gradebook.submission_dicts(assignment.name):
                        other_scores[submission["student"]] += submission["score"]
        if students:  # A person's other ids are counted under their main one.
            rows[:] = [row for row in rows if row["id"] in students or other_scores[row["id"]]]
        for row in rows:
            student = students.get(row["id"])
            total = student.total if student else 0
            row["score"] = None if total is None else total + other_scores[row["id"]]
            row["max_score"] = (student.max_total if student else 0) + other_max_score


def _update_average_score(
    api: NbGraderAPI, rows: list[ListingRow], assignment_id: str, *_: object, **__: object
) -> None:
    """Average only the grades that are final."""
    with _open_managed_gradebook(Path(api.coursedir.root), assignment_id) as gradebook:
        final_grades = read_final_grades(gradebook).values() if gradebook else []
        grades = [final.grade for final in final_grades if final.grade is not None]
        for row in rows if final_grades else []:
            row["average_score"] = fmean(grades) if grades else None


# The function that updates the rows of each `NbGraderAPI` method. `hooks` installs them.
ROW_UPDATERS: dict[str, Callable[..., None]] = {
    "get_submissions": _update_assignment_submissions,
    "get_notebook_submissions": _update_notebook_submissions,
    "get_student_submissions": _update_student_assignments,
    "get_student_notebook_submissions": _update_student_notebooks,
    "get_students": _update_student_totals,
    "get_student": _update_student_totals,
    "get_assignment": _update_average_score,
    "get_notebooks": _update_average_score,
}


def _update_submission_row(row: ListingRow, final_grade: FinalGrade, partner_note: str) -> None:
    row["needs_manual_grade"] = final_grade.grade is None
    row["score"] = final_grade.grade
    row["max_score"] = final_grade.max_grade
    if final_grade.exercises is None:
        row["code_score"] = None
    if final_grade.written is None:
        row["written_score"] = None
    # The name is the only column in which formgrader shows free text. It shows null as "None".
    annotation = f"{_format_annotation(final_grade)} {partner_note}".strip()
    row["last_name"] = row["last_name"] or row["student"]
    row["first_name"] = row["first_name"] or ""
    if annotation:
        row["first_name"] = f"{row['first_name']} [{annotation}]".strip()


def _format_annotation(final_grade: FinalGrade) -> str:
    sentences = []
    if final_grade.lateness:
        sentences.append(final_grade.lateness.en)
    if final_grade.is_overridden:
        sentences.append("Overridden.")
    elif final_grade.penalty:
        sentences.append(f"Loses {final_grade.penalty:g}.")
    # Formgrader has its own column for a missing manual grade.
    needs_manual_grade = final_grade.exercises is not None and final_grade.written is None
    if final_grade.cause and not needs_manual_grade:
        sentences.append(f"No grade: {final_grade.cause.en}")
    return " ".join(sentences)


@contextmanager
def _open_managed_gradebook(
    path_in_course: Path, assignment: str, student_id: str | None = None
) -> Iterator[AssignmentGradebook | None]:
    """Open the gradebook, or yield None for an unmanaged assignment or an invalid course."""
    gradebook = None
    # Every command reports an invalid course.
    with ExitStack() as stack, suppress(UsageError):
        with suppress(UsageError):
            if root := find_course(None, path_in_course):
                course = Course.open(root)
                if assignment in list_managed_assignments(course):
                    gradebook = stack.enter_context(open_gradebook(course, assignment, student_id))
        yield gradebook
