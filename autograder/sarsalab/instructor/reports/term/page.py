"""Renders `term.html`."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import NamedTuple

from markupsafe import Markup

from sarsalab.instructor.course.gradebook.absence import GradeStatus
from sarsalab.instructor.course.gradebook.term import (
    TermAssignment,
    TermCell,
    TermGrades,
    TermStudent,
)
from sarsalab.instructor.reports.template_environment import (
    TEMPLATE_DIRECTORY,
    get_template_environment,
)
from sarsalab.instructor.reports.term import analysis
from sarsalab.rendering.html import render_inline_code
from sarsalab.rendering.terminal import format_points

# The URL of a feedback page, by student id and assignment name.
type FeedbackUrls = dict[tuple[str, str], str]


class CellView(NamedTuple):
    """One grade as the page shows it."""

    assignment: str
    text: str
    style: str  # the CSS class: the status, or "low"
    note: str  # "late", "override" or ""
    url: str


@dataclass(frozen=True)
class StudentView:
    """One student's results and analysis."""

    student: TermStudent
    standing: float | None
    cells: list[CellView]
    concerns: list[str]
    repeated_mistakes: list[analysis.MistakeGroup]


@dataclass(frozen=True)
class AssignmentView:
    """The class's results for one assignment."""

    assignment: TermAssignment
    status_counts: Counter[GradeStatus]
    median_percent: float | None
    pending_students: dict[str, list[TermStudent]]  # by cause


def render_term_page(course_name: str, term: TermGrades, feedback_urls: FeedbackUrls) -> str:
    """Render the term report.

    Args:
        course_name: The page's title.
        term: The grades.
        feedback_urls: The feedback pages that exist.

    Returns:
        A self-contained HTML document.
    """
    students = sorted(term.students, key=lambda student: (student.name.casefold(), student.id))
    views = [_build_student_view(student, term.assignments, feedback_urls) for student in students]
    # A student without a standing has only pending work, which is low if they have a concern.
    behind_views = sorted(
        (view for view in views if view.concerns),
        key=lambda view: analysis.LOW_PERCENT if view.standing is None else view.standing,
    )
    script = (TEMPLATE_DIRECTORY / "term" / "table.js").read_text(encoding="utf-8")
    template = get_template_environment().get_template("term/page.html.j2")
    return template.render(
        course_name=course_name,
        generated_at=datetime.now().astimezone(),
        assignments=[_build_assignment_view(item, students) for item in term.assignments],
        students=views,
        students_behind=behind_views,
        median_standing=_compute_median(view.standing for view in views),
        common_mistakes=analysis.find_common_mistakes(students),
        feedback_urls=feedback_urls,
        low_percent=analysis.LOW_PERCENT,
        decline_percent=analysis.DECLINE_PERCENT,
        render_hint=lambda hint: Markup(render_inline_code(hint)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _build_student_view(
    student: TermStudent, assignments: Sequence[TermAssignment], feedback_urls: FeedbackUrls
) -> StudentView:
    names = [assignment.name for assignment in assignments]
    return StudentView(
        student,
        standing=analysis.compute_standing(student),
        cells=[
            _build_cell_view(name, student.cells[name], feedback_urls.get((student.id, name), ""))
            for name in names
        ],
        concerns=analysis.list_concerns(student, assignments),
        repeated_mistakes=analysis.find_repeated_mistakes(student),
    )


def _build_cell_view(assignment: str, cell: TermCell, url: str) -> CellView:
    final_grade = cell.final_grade
    if final_grade is None or final_grade.grade is None:
        return CellView(assignment, cell.status, cell.status.replace(" ", "-"), "", url)
    percent = analysis.compute_final_percent(cell)
    style = "low" if percent is not None and percent < analysis.LOW_PERCENT else "final"
    note = "override" if final_grade.is_overridden else "late" if final_grade.lateness else ""
    return CellView(assignment, format_points(final_grade.grade), style, note, url)


def _build_assignment_view(
    assignment: TermAssignment, students: Sequence[TermStudent]
) -> AssignmentView:
    cells = [student.cells[assignment.name] for student in students]
    pending_students = defaultdict(list)
    for student, cell in zip(students, cells, strict=True):
        if cell.status == "pending":
            pending_students[cell.cause.en if cell.cause else ""].append(student)
    return AssignmentView(
        assignment,
        status_counts=Counter(cell.status for cell in cells),
        median_percent=_compute_median(map(analysis.compute_final_percent, cells)),
        pending_students=dict(pending_students),
    )


def _compute_median(values: Iterable[float | None]) -> float | None:
    known_values = [value for value in values if value is not None]
    return median(known_values) if known_values else None
