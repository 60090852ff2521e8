"""Rejects a download whose work must not replace what the course has: that of another class.

A later download of the same class repeats earlier uploads or has the same students, and another
section has other students. Another term has a few of the same students, with other work.
"""

import os
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median_low

from sarsalab.errors import UsageError
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.gradebook.enrollment import Person
from sarsalab.instructor.course.gradebook.history import ENTRY_FIELDS
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.lms import GradeSheet
from sarsalab.instructor.lms.models import DIRECTORY, MOODLE

# The largest difference between the median submission times of two sections of one term.
MAX_SECTION_OFFSET = timedelta(days=90)
# How long before the first date of a course the median submission of a download may be.
MAX_EARLY_OFFSET = timedelta(days=60)
# Replaces both limits if the students, or the order of the assignments, explain the difference.
MAX_TERM_LENGTH = timedelta(days=180)


@dataclass(frozen=True)
class ImportSource:
    """What one run imports.

    Attributes:
        path: The download, or None if only a sheet is read.
        sheet: The grade sheet, if there is one.
        people: Everyone in the download or the sheet.
    """

    path: Path | None
    sheet: GradeSheet | None
    people: list[Person]

    def get_lms_assignment_id(self, person: Person) -> str | None:
        """Return a value that changes if `person` is listed for another assignment in the LMS."""
        if person.lms_id.kind == MOODLE:
            return f"participant {person.lms_id.value}"
        if self.sheet and person.row is not None and self.sheet.column.lms_id:
            return f"column {self.sheet.column.lms_id}"
        return None

    def list_locations(self, course_root: Path) -> list[str]:
        """Return the download's absolute path and, in case both move, its path from the course."""
        if self.path is None:
            return []
        path, root = self.path.resolve(), course_root.resolve()
        return [str(path), *([os.path.relpath(path, root)] if path.drive == root.drive else [])]


def validate_source(gradebook: AssignmentGradebook, source: ImportSource) -> None:
    """Verify that the download and the sheet are from this course's term.

    Args:
        gradebook: The assignment's gradebook, before the import.
        source: The download and the sheet.

    Raises:
        UsageError: They are from another term, or a file name may denote another student.
    """
    returning_people = [
        person for person in source.people if _has_stored_work(gradebook, person.student_id)
    ]
    if any(_is_known_upload(gradebook, person) for person in returning_people):
        return
    _validate_file_names(gradebook, source, returning_people)
    if evidence := _find_other_term_evidence(gradebook, source, returning_people):
        remedy = ""
        if returning_people:
            remedy = " If a student has changed section, remove them from this download and sheet."
        raise UsageError(
            f"This download or sheet seems to be from another term: {evidence} Nothing was "
            "imported. Create that term's course with "
            f"`sarsalab rollover {gradebook.course.root} NEW_COURSE`, and grade there.{remedy}"
        )


def _has_stored_work(gradebook: AssignmentGradebook, student_id: str) -> bool:
    """Return whether the student has work, or a value that would apply to new work."""
    entry = gradebook.entries.get(student_id)
    fields = ("imported_record", *ENTRY_FIELDS)
    return entry is not None and any(getattr(entry, field) is not None for field in fields)


def _is_known_upload(gradebook: AssignmentGradebook, person: Person) -> bool:
    record = person.record
    entry = gradebook.get_entry(person.student_id)
    if record is None or not entry.imported_record:
        return False
    previous = gradebook.get_lms_record(person.student_id)
    if record.system != DIRECTORY and (record.upload or record.submitted):
        known_times = {previous.submitted, record.submitted} - {None}
        return record.upload == previous.upload and len(known_times) <= 1
    return hash_path(record.path) in (entry.imported_digest, *(entry.superseded_digests or []))


def _validate_file_names(
    gradebook: AssignmentGradebook, source: ImportSource, returning_people: list[Person]
) -> None:
    """Reject a second directory whose only link to a student of the first is a file's name."""
    locations = set(source.list_locations(gradebook.course.root))
    for person in returning_people:
        previous = gradebook.get_lms_record(person.student_id)
        previous_locations = gradebook.get_entry(person.student_id).import_locations
        is_file_name = person.record and person.record.system == previous.system == DIRECTORY
        is_confirmed = person.name and gradebook.aliases[person.student_id].name
        if (
            is_file_name
            and previous_locations
            and not is_confirmed
            and locations.isdisjoint(previous_locations)
        ):
            raise UsageError(
                f"The course has other work of {person.lms_id.value}, from "
                f"{previous_locations[0]}. Nothing was imported. If the one in {source.path} "
                "is another student's, rename it. If it is a resubmission, put it in the "
                "earlier location and grade that. For another term, create a course with "
                "`sarsalab rollover`."
            )


def _find_other_term_evidence(
    gradebook: AssignmentGradebook, source: ImportSource, returning_people: list[Person]
) -> str:
    """Return a sentence that explains why `source` is from another term, or ""."""
    stored_time = _get_median_time(
        [gradebook.get_submission(student_id).submitted for student_id in gradebook.entries]
    )
    new_time = _get_median_time(
        [person.record.submitted for person in source.people if person.record]
    )
    if stored_time and new_time:
        is_late_work = all(
            person.student_id in gradebook.students
            and not gradebook.get_entry(person.student_id).imported_record
            for person in source.people
            if person.record
        )
        if abs(new_time - stored_time) > (MAX_TERM_LENGTH if is_late_work else MAX_SECTION_OFFSET):
            return f"its work is from {new_time:%Y-%m}, and the course's from {stored_time:%Y-%m}."
    elif new_time and (evidence := _find_earlier_term_evidence(gradebook, source, new_time)):
        return evidence
    if not returning_people:
        return ""

    listed_ids = {person.student_id for person in source.people}
    import_ids = {gradebook.get_entry(person.student_id).import_id for person in returning_people}
    classmate_ids = {
        student_id
        for student_id, entry in gradebook.entries.items()
        if entry.imported_record and (entry.import_id in import_ids or None in import_ids)
    }
    has_same_classmates = 2 * len(classmate_ids & listed_ids) > len(classmate_ids)
    if source.path is None and has_same_classmates and source.sheet and source.sheet.column.lms_id:
        return ""  # An export may be filled in any of its columns.
    for person in returning_people:
        stored_id = gradebook.get_entry(person.student_id).lms_assignment_id
        new_id = source.get_lms_assignment_id(person)
        if stored_id and new_id and stored_id != new_id:
            return (
                f"{gradebook.get_student_name(person.student_id)} already has work for "
                f"{gradebook.assignment} from another assignment in the LMS ({stored_id}, "
                f"not {new_id})."
            )

    # These show that the term is the same, although the download may be a selection of students.
    if (stored_time and new_time) or any(
        gradebook.get_entry(person.student_id).lms_assignment_id
        == f"participant {person.lms_id.value}"
        for person in returning_people
    ):
        return ""
    new_count = len(listed_ids - gradebook.students.keys())
    if classmate_ids and not has_same_classmates and new_count >= len(listed_ids) - new_count:
        return (
            f"{gradebook.get_student_name(returning_people[0].student_id)} already has a grade "
            f"or work for {gradebook.assignment}, but {len(classmate_ids - listed_ids)} "
            f"of the {len(classmate_ids)} students of that download are absent, and "
            f"{new_count} are new."
        )
    return ""


def _find_earlier_term_evidence(
    gradebook: AssignmentGradebook, source: ImportSource, new_time: datetime
) -> str:
    """Return a sentence if `new_time` is months before every date of the course, or else ""."""
    config = load_config(gradebook.course.root)
    submission_times = defaultdict(list)
    for entry in gradebook.list_course_entries():
        submitted = (entry.imported_record or {}).get("submitted")
        time = datetime.fromisoformat(submitted) if submitted else entry.timestamp
        submission_times[entry.assignment].append(time)
    names = list(dict.fromkeys([*config.assignment_names, *submission_times, gradebook.assignment]))
    candidates = [
        (gradebook.get_due_date(config.calendar), gradebook.assignment),
        *((config.calendar.get_local_due_date(name), name) for name in names),
        *((_get_median_time(times), name) for name, times in submission_times.items()),
    ]
    dates = [(date, name) for date, name in candidates if date]
    if not dates:
        return ""
    index = names.index(gradebook.assignment)
    has_only_later_assignments = all(names.index(name) > index for _, name in dates)
    enrolled_count = sum(person.student_id in gradebook.students for person in source.people)
    is_same_class = 2 * enrolled_count > len(source.people)
    max_offset = (
        MAX_TERM_LENGTH if has_only_later_assignments or is_same_class else MAX_EARLY_OFFSET
    )
    first_date, first_name = min(dates)
    if first_date - new_time <= max_offset:
        return ""
    return (
        f"its work is from {new_time:%Y-%m}, and the course's first due date or work "
        f"({first_name}) is from {first_date:%Y-%m}. If the work is this term's, set the first "
        "due date of the term under [due] in sarsalab.toml."
    )


def _get_median_time(times: list[datetime | None]) -> datetime | None:
    known_times = [time for time in times if time]
    return median_low(known_times) if known_times else None
