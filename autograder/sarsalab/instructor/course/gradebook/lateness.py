"""How late a submission is, according to the instructor, nbgrader's exchange or the LMS."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from math import inf
from typing import Any

from sarsalab.instructor.course.calendar import Calendar
from sarsalab.instructor.course.gradebook.submission_files import TIMESTAMP_FILE
from sarsalab.instructor.course.late_policy import SECONDS_PER_DAY, LatePolicy
from sarsalab.instructor.lms.models import BLACKBOARD, BRIGHTSPACE, MOODLE
lazy from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook


@dataclass(frozen=True)
class Lateness:
    """The lateness of a submission.

    Attributes:
        seconds: The time past the deadline after extensions. It is 0 within the grace period, and
            None if the time is unknown.
        has_extension: Whether an extension may cover an unknown time.
        may_be_on_time: Whether the time of submission is missing or cannot be parsed.
    """

    seconds: float | None
    has_extension: bool = False
    may_be_on_time: bool = False


def compute_lateness(
    gradebook: AssignmentGradebook,
    policy: LatePolicy,
    calendar: Calendar,
    author_id: str,
    member_ids: list[str],
) -> Lateness:
    """Compute the lateness of one submission.

    Args:
        gradebook: The assignment's gradebook.
        policy: Provides the grace period.
        calendar: Provides the due date.
        author_id: The student whose submission it is.
        member_ids: All students who share the submission. It has one time and one deadline, so the
            smallest `days_late` and the longest extension among them apply.

    Returns:
        The lateness.
    """
    entries = [gradebook.get_entry(member_id) for member_id in member_ids]
    notebook = gradebook.submitted_notebooks.get(author_id)
    submitted = notebook.submitted_assignment if notebook else None

    extensions = [
        entry.extension * SECONDS_PER_DAY for entry in entries if entry.extension is not None
    ]
    if submitted and submitted.extension:
        extensions.append(submitted.extension.total_seconds())
    extension_seconds = max(extensions, default=0)
    if extension_seconds == inf:
        return Lateness(0)

    days_late = [entry.days_late for entry in entries if entry.days_late is not None]
    # This runs for every student, and reading the stored fields is faster than building a record.
    record = gradebook.get_entry(author_id).imported_record or {}
    nbgrader_due_date = gradebook.get_due_date(calendar)
    lms_due_date = calendar.get_local_due_date(gradebook.assignment)
    if days_late:
        seconds = min(days_late) * SECONDS_PER_DAY
    elif submitted and submitted.timestamp:
        if nbgrader_due_date:
            seconds = (submitted.timestamp - nbgrader_due_date).total_seconds()
        else:
            seconds = 0
    elif (
        submitted and nbgrader_due_date and not record and _has_timestamp_file(gradebook, author_id)
    ):
        return Lateness(None, may_be_on_time=True)
    elif record.get("seconds_late") is not None:
        seconds = record["seconds_late"]
    elif record.get("submitted") and lms_due_date:
        seconds = (datetime.fromisoformat(record["submitted"]) - lms_due_date).total_seconds()
    elif record.get("late"):
        return Lateness(None, has_extension=bool(extension_seconds))
    elif _lacks_submission_time(record, lms_due_date):
        return Lateness(None, may_be_on_time=True)
    else:
        seconds = 0

    seconds -= extension_seconds
    return Lateness(seconds if seconds > policy.grace_minutes * 60 else 0)


def _has_timestamp_file(gradebook: AssignmentGradebook, student_id: str) -> bool:
    return (gradebook.get_submission_directory(student_id) / TIMESTAMP_FILE).is_file()


def _lacks_submission_time(record: Mapping[str, Any], due_date: datetime | None) -> bool:
    """Return whether the fields of a `SubmissionRecord` leave open if the work was late."""
    if record.get("submitted"):
        return False
    if record.get("system") == MOODLE:
        return not record.get("is_in_sheet")
    return record.get("system") in (BLACKBOARD, BRIGHTSPACE) and due_date is not None
