"""Backfills what the gradebook entries of formats 1 and 2 lack.

Format 2 had no aliases, and did not record the points to which a score refers.

Format 1 had only nbgrader's tables. Version 0.3.0 upgraded a course's files without adding entries,
so a course of format 2 can contain such submissions too. They are therefore recognized by their
missing `Entry.graded_digest`, not by the course's format version.
"""

from sarsalab.instructor.course.gradebook.autograded_notebook import hash_answer
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.roster import get_personal_name
from sarsalab.instructor.course.gradebook.schema import Alias
from sarsalab.instructor.course.gradebook.submission_files import TIMESTAMP_FILE
from sarsalab.instructor.course.notebook_cells import (
    get_sources_by_grade_id,
    is_check_grade_id,
    read_cells_or_empty,
)
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.lms.models import MOODLE

# Stands for graded files that are no longer available. It differs from every real digest.
UNKNOWN_DIGEST = "unknown"


def backfill_entries(gradebook: AssignmentGradebook) -> None:
    """Derive the missing entries from nbgrader's tables and from `autograded/`.

    This does not commit. The first command that edits the gradebook stores the entries; until then,
    each reader derives them in memory.
    """
    _backfill_digests(gradebook)
    for student_id in gradebook.submitted_notebooks:
        entry = gradebook.get_or_create_entry(student_id)
        if entry.cell_points is None:
            entry.cell_points = dict(gradebook.cell_points)
            entry.auto_scores = {
                grade_id: [grade.auto_score, gradebook.cell_points[grade_id]]
                for grade_id, grade in gradebook.get_grades(student_id).items()
                if grade.auto_score is not None
            }
            notebook = gradebook.submitted_notebooks[student_id]
            entry.timestamp = notebook.submitted_assignment.timestamp
    for student_id, entry in gradebook.entries.items():
        if entry.imported_record and student_id not in gradebook.aliases:
            record = gradebook.get_lms_record(student_id)
            gradebook.set_alias(student_id, record.system, record.id, get_personal_name(record))
            if record.system == MOODLE:
                entry.lms_assignment_id = f"participant {record.id}"


def read_aliases(gradebook: AssignmentGradebook) -> list[Alias]:
    """Return the aliases of all assignments. In format 2, they are derived from the entries."""
    if aliases := gradebook.list_aliases():
        return aliases
    for entry in gradebook.list_course_entries():
        if entry.imported_record:
            record = SubmissionRecord(**entry.imported_record)
            alias = Alias(
                scope=entry.assignment,
                student_id=entry.student_id,
                kind=record.system,
                value=record.id,
                name=get_personal_name(record),
            )
            aliases.append(alias)
    return aliases


def _backfill_digests(gradebook: AssignmentGradebook) -> None:
    student_ids = [
        student_id
        for student_id in gradebook.submitted_notebooks
        if not gradebook.get_entry(student_id).graded_digest
    ]
    if not student_ids:
        return
    release_path = gradebook.course.get_notebook_path("release", gradebook.assignment)
    stubs = get_sources_by_grade_id(read_cells_or_empty(release_path))
    for student_id in student_ids:
        entry = gradebook.get_or_create_entry(student_id)
        entry.graded_digest = _infer_graded_digest(gradebook, student_id)
        if not entry.answer_digests:
            entry.answer_digests = _hash_graded_answers(
                gradebook, student_id, stubs, entry.graded_digest
            )
        for grade_id, grade in gradebook.get_grades(student_id).items():
            # Format 1 recorded an invalidated manual grade with this flag alone.
            if grade.needs_manual_grade:
                gradebook.invalidate_manual_grade(student_id, grade_id)


def _infer_graded_digest(gradebook: AssignmentGradebook, student_id: str) -> str:
    """Return the digest of the submitted files, unless their timestamp shows a resubmission."""
    submitted_directory = gradebook.get_submission_directory(student_id)
    if not submitted_directory.is_dir():
        return UNKNOWN_DIGEST
    autograded_directory = gradebook.course.get_directory(
        "autograded", gradebook.assignment, student_id
    )
    submitted_timestamp = submitted_directory / TIMESTAMP_FILE
    graded_timestamp = autograded_directory / TIMESTAMP_FILE
    if submitted_timestamp.is_file() and hash_path(submitted_timestamp) != hash_path(
        graded_timestamp
    ):
        return UNKNOWN_DIGEST
    return hash_path(submitted_directory)


def _hash_graded_answers(
    gradebook: AssignmentGradebook, student_id: str, stubs: dict[str, str], graded_digest: str
) -> dict[str, str]:
    """Hash the written answers in the student's autograded notebook, by grade id."""
    path = gradebook.course.get_notebook_path("autograded", gradebook.assignment, student_id)
    return {
        grade_id: hash_answer(answer, stubs.get(grade_id), graded_digest)
        for grade_id, answer in get_sources_by_grade_id(read_cells_or_empty(path)).items()
        if grade_id in gradebook.cell_points and not is_check_grade_id(grade_id)
    }
