"""Finds the students who are falling behind, and the mistakes that recur."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sarsalab.instructor.course.gradebook.term import TermAssignment, TermCell, TermStudent

LOW_PERCENT = 60
DECLINE_PERCENT = 25  # in percentage points
MIN_RECURRENCE_COUNT = 2


class MistakeOccurrence(NamedTuple):
    """One diagnosed mistake in one student's work."""

    student: TermStudent
    assignment: str
    exercise: str
    name: str
    hint: str


@dataclass(frozen=True)
class MistakeGroup:
    """The occurrences of one mistake, in the order of the students and then the assignments."""

    occurrences: list[MistakeOccurrence]

    @property
    def student_count(self) -> int:
        """The number of students who made the mistake."""
        return len({occurrence.student.id for occurrence in self.occurrences})


def compute_standing(student: TermStudent) -> float | None:
    """Return the percentage earned of the final and missing work, or None if there is none."""
    if not student.partial_max_total:
        return None
    return _compute_percent(student.partial_total, student.partial_max_total)


def compute_final_percent(cell: TermCell) -> float | None:
    """Return a final grade as a percentage, or None if the cell has none."""
    final_grade = cell.final_grade
    if final_grade is None or final_grade.grade is None or not final_grade.max_grade:
        return None
    return _compute_percent(final_grade.grade, final_grade.max_grade)


def list_concerns(student: TermStudent, assignments: Sequence[TermAssignment]) -> list[str]:
    """Explain why a student is falling behind.

    Args:
        student: The student's results.
        assignments: The term's assignments. Those with a weight of 0 are ignored.

    Returns:
        A sentence for each reason, or none if the student is not falling behind.
    """
    cells = {
        assignment.name: student.cells[assignment.name]
        for assignment in assignments
        if assignment.weight
    }
    percents = {
        name: percent
        for name, cell in cells.items()
        if (percent := compute_final_percent(cell)) is not None
    }
    missing_names = [name for name, cell in cells.items() if cell.status == "missing"]
    low_grades = [
        f"{name} ({int(percent)}%)" for name, percent in percents.items() if percent < LOW_PERCENT
    ]
    low_grades += [
        f"{name} (pending, at most {int(percent)}%)"
        for name, cell in cells.items()
        if (percent := _compute_pending_upper_bound(cell)) < LOW_PERCENT
    ]
    late_names = [
        name for name, cell in cells.items() if cell.final_grade and cell.final_grade.lateness
    ]

    concerns = []
    if missing_names:
        concerns.append(f"Missing: {', '.join(missing_names)}.")
    if low_grades:
        concerns.append(f"Below {LOW_PERCENT}%: {', '.join(low_grades)}.")
    if decline := _describe_decline(percents, assignments):
        concerns.append(decline)
    if len(late_names) >= MIN_RECURRENCE_COUNT or (concerns and late_names):
        concerns.append(f"Late: {', '.join(late_names)}.")
    return concerns


def find_repeated_mistakes(student: TermStudent) -> list[MistakeGroup]:
    """Return the mistakes that the student made in several assignments or exercises."""
    occurrences_by_name = defaultdict(list)
    for occurrence in _iter_occurrences(student):
        occurrences_by_name[occurrence.name].append(occurrence)
    return [
        MistakeGroup(occurrences)
        for occurrences in occurrences_by_name.values()
        if len(occurrences) >= MIN_RECURRENCE_COUNT
    ]


def find_common_mistakes(students: Iterable[TermStudent]) -> list[MistakeGroup]:
    """Return each exercise's mistakes that several students made, the most common first.

    Assignments that share an exercise are combined. A team's one submission is not a recurrence.
    """
    occurrences_by_mistake = defaultdict(list)
    authors_by_mistake = defaultdict(set)
    for student in students:
        for occurrence in _iter_occurrences(student):
            key = occurrence.exercise, occurrence.name
            occurrences_by_mistake[key].append(occurrence)
            final_grade = student.cells[occurrence.assignment].final_grade
            authors_by_mistake[key].add(final_grade.author if final_grade else student.id)
    groups = [
        MistakeGroup(occurrences)
        for key, occurrences in occurrences_by_mistake.items()
        if len(authors_by_mistake[key]) >= MIN_RECURRENCE_COUNT
    ]
    return sorted(groups, key=lambda group: -group.student_count)


def _compute_percent(points: float, max_points: float) -> float:
    return round(100 * points / max_points, 6)  # Keeps an exact threshold from falling below it.


def _compute_pending_upper_bound(cell: TermCell) -> float:
    """Return the percentage if all written answers get full points, or 100 if it is unknown."""
    grade = cell.final_grade
    if cell.status != "pending" or not grade or grade.exercises is None or not grade.max_grade:
        return 100
    written_points = sum(manual_grade.points for manual_grade in grade.manual_grades.values())
    return _compute_percent(grade.exercises + written_points, grade.max_grade)


def _describe_decline(percents: dict[str, float], assignments: Sequence[TermAssignment]) -> str:
    """Compare the final grade that was due last with the mean of the earlier ones."""
    # Only due dates give an order: a course lists its assignments alphabetically by default.
    dated_names = sorted(
        (assignment.due_date, assignment.name)
        for assignment in assignments
        if assignment.due_date and assignment.name in percents
    )
    if len(dated_names) < 2:
        return ""
    *earlier, (last_name, last_percent) = [(name, percents[name]) for _, name in dated_names]
    earlier_mean = fmean(percent for _, percent in earlier)
    if earlier_mean - last_percent < DECLINE_PERCENT:
        return ""
    return f"Declining: {int(last_percent)}% on {last_name}, after a mean of {int(earlier_mean)}%."


def _iter_occurrences(student: TermStudent) -> Iterator[MistakeOccurrence]:
    for assignment, cell in student.cells.items():
        for exercise, mistakes in cell.mistakes.items():
            for mistake in mistakes:
                yield MistakeOccurrence(student, assignment, exercise, mistake.name, mistake.hint)
