"""One assignment's result for every person in the course, for the export and the term's totals."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sarsalab.i18n import Text
from sarsalab.instructor.course.config import CourseConfig
from sarsalab.instructor.course.gradebook.absence import Absence, AbsenceClassifier, GradeStatus
from sarsalab.instructor.course.gradebook.final_grade import (
    NO_SUBMISSION,
    FinalGrade,
    read_final_grades,
)
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.roster import find_duplicate_students, is_placeholder
from sarsalab.instructor.course.gradebook.sections import Sections
from sarsalab.instructor.course.migrations.gradebook import read_aliases

NOT_IDENTIFIED = Text(
    "This id is anonymous, or a team's, and belongs to another assignment.",
    "此编号是匿名编号或小组编号，属于另一份作业。",
)


class PersonGrade(NamedTuple):
    """One person's result for one assignment.

    Attributes:
        student_id: The person's id in this assignment's gradebook.
        status: Whether there is a final grade and, if there is no work, whether that counts as 0.
        final_grade: The grade and its components, or None without work, a team or an override.
        cause: Why the grade is not final.
    """

    student_id: str
    status: GradeStatus
    final_grade: FinalGrade | None
    cause: Text | None


@dataclass(frozen=True)
class AssignmentGrades:
    """The results of one assignment.

    Attributes:
        due_date: The due date in UTC, without `tzinfo`, or None.
        has_work: Whether anyone has a submission or an override.
        grades: The result of every enrolled person, by their main id.
        default_absence: The result of someone who is enrolled only by ungraded work elsewhere.
    """

    due_date: datetime | None
    has_work: bool
    grades: dict[str, PersonGrade]
    default_absence: Absence


class CourseGradeReader:
    """Reads the assignments of one course, and matches their students through the roster.

    Args:
        config: The course's settings.

    Attributes:
        placeholder_ids: The anonymous ids and the teams, once an assignment has been read.
    """

    def __init__(self, config: CourseConfig) -> None:
        self._config = config
        self._sections: Sections | None = None
        self.placeholder_ids: set[str] = set()

    def read_assignment(self, gradebook: AssignmentGradebook) -> AssignmentGrades:
        """Compute the result of every person in `gradebook`, without writing anything."""
        sections = self._load_roster(gradebook)
        final_grades = read_final_grades(gradebook, self._config)
        classifier = AbsenceClassifier(gradebook, self._config, sections)
        # Of a person's ids, the one with work takes precedence, and then the one that is listed.
        student_ids = {
            sections.get_main_id(student_id): student_id
            for student_id in (*gradebook.students, *gradebook.aliases, *final_grades)
        }
        grades = {}
        for main_id, student_id in student_ids.items():
            final_grade = final_grades.get(student_id)
            status: GradeStatus
            if final_grade and final_grade.cause is not NO_SUBMISSION:
                status = "pending" if final_grade.grade is None else "final"
                cause = final_grade.cause
            elif student_id in self.placeholder_ids and student_id not in gradebook.aliases:
                status, cause = "not due", NOT_IDENTIFIED
            else:
                status, cause = classifier.classify_student(student_id)
            grades[main_id] = PersonGrade(student_id, status, final_grade, cause)
        return AssignmentGrades(
            classifier.due_date, bool(final_grades), grades, classifier.classify_student("")
        )

    def _load_roster(self, gradebook: AssignmentGradebook) -> Sections:
        if self._sections is None:
            aliases = read_aliases(gradebook)
            self._sections = Sections(gradebook, find_duplicate_students(aliases))
            identified_ids = {alias.student_id for alias in aliases if not is_placeholder(alias)}
            self.placeholder_ids = {alias.student_id for alias in aliases} - identified_ids
        return self._sections
