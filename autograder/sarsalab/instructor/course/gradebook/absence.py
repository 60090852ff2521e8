"""What it means that a student has submitted nothing, for the export and the term's totals."""

from datetime import UTC, datetime
from typing import Literal, NamedTuple

from sarsalab.i18n import Text
from sarsalab.instructor.course.config import CourseConfig
from sarsalab.instructor.course.gradebook.final_grade import NO_SUBMISSION
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.roster import is_placeholder
from sarsalab.instructor.course.gradebook.sections import Sections
from sarsalab.instructor.course.gradebook.teams import find_teams
from sarsalab.instructor.course.late_policy import SECONDS_PER_DAY

# Without a sheet, this fraction of a section must have work to show that its download is imported.
MIN_SUBMISSION_RATE = 0.5

NOT_DUE = Text("Nothing submitted, and not due yet.", "尚未提交，也未到截止时间。")
NOT_IMPORTED = Text("No submissions have been imported yet.", "尚未导入任何提交。")
SECTION_NOT_IMPORTED = Text(
    "Their section may not be imported yet. Grade its download with --sheet, give an override, "
    "or remove the student.",
    "该学生所在班级的提交可能尚未导入。请用 --sheet 批改该班级的提交、直接指定成绩，或移除该学生。",
)
UNIDENTIFIED = Text(
    "Their work may be among the anonymous or team submissions.", "作业可能在匿名或小组提交之中。"
)

type GradeStatus = Literal["final", "pending", "missing", "not due"]


class Absence(NamedTuple):
    """The status of a student without work. Only "missing" counts as 0."""

    status: GradeStatus
    cause: Text


class AbsenceClassifier:
    """Classifies the students without work for one assignment.

    An assignment without a due date is closed once it has a submission.

    Attributes:
        due_date: The due date in UTC, without `tzinfo`, or None.
        has_submissions: Whether any student has submitted.
    """

    def __init__(
        self, gradebook: AssignmentGradebook, config: CourseConfig, sections: Sections
    ) -> None:
        self._sections = sections
        self._gradebook = gradebook
        self._grace_seconds = config.late.grace_minutes * 60
        self._now = datetime.now(UTC).replace(tzinfo=None)
        self.due_date = gradebook.get_due_date(config.calendar)
        submitter_ids = gradebook.submitted_notebooks.keys() | gradebook.list_submitter_ids()
        self.has_submissions = bool(submitter_ids)
        teams = find_teams(gradebook.entries)
        # Only a team whose members the download and the sheet do not name has a note.
        self._has_unresolved_team = any(
            record and record.get("team") and record.get("note") and student_id not in teams
            for student_id in submitter_ids & gradebook.entries.keys()
            for record in [gradebook.entries[student_id].imported_record]
        )
        records = {
            student_id: entry.imported_record
            for student_id, entry in gradebook.entries.items()
            if entry.imported_record
        }
        # The exchange collects from every section at once. A download may be of one section.
        self._is_from_exchange = len(submitter_ids - records.keys()) > len(records)
        self._has_sheet = (
            bool(gradebook.aliases.keys() - records.keys())
            or any(record.get("is_in_sheet") for record in records.values())
            or any(
                (entry.lms_assignment_id or "").startswith("column ")
                for entry in gradebook.entries.values()
            )
        )
        self._submission_rates = sections.compute_submission_rates(submitter_ids | records.keys())
        self._has_anonymous_work = any(
            is_placeholder(alias) and student_id in submitter_ids
            for student_id, alias in gradebook.aliases.items()
        )

    def classify_student(self, student_id: str) -> Absence:
        """Return the status of a student who has neither work nor an override."""
        entry = self._gradebook.entries.get(student_id)
        extension_days = entry.extension if entry and entry.extension else 0
        if self.due_date:
            allowed_seconds = extension_days * SECONDS_PER_DAY + self._grace_seconds
            is_open = (self._now - self.due_date).total_seconds() <= allowed_seconds
        else:
            is_open = bool(extension_days) or not self.has_submissions
        if is_open:
            return Absence("not due", NOT_DUE)
        if not self.has_submissions:
            return Absence("pending", NOT_IMPORTED)
        is_listed = student_id in self._gradebook.aliases
        if self._has_unresolved_team or (self._has_anonymous_work and not is_listed):
            return Absence("pending", UNIDENTIFIED)
        if not self._is_section_imported(student_id):
            return Absence("pending", SECTION_NOT_IMPORTED)
        return Absence("missing", NO_SUBMISSION)

    def _is_section_imported(self, student_id: str) -> bool:
        """Return whether the course would have the student's work if they had submitted any."""
        if self._is_from_exchange:
            return True
        rate = self._submission_rates.get(self._sections.get_main_id(student_id))
        if student_id in self._gradebook.aliases:
            return rate != 0  # A sheet may cover more sections than its download.
        return not self._has_sheet and rate is not None and rate >= MIN_SUBMISSION_RATE
