"""Gives a shared submission to the remaining partners when its author is removed from the course.

`nbgrader db student remove` deletes the author's grades without calling sarsalab. They are restored
from the author's entry and the history, and the files from a copy that is kept of shared work.
"""

import shutil
from pathlib import Path

from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.scaling import scale_score
from sarsalab.instructor.course.gradebook.schema import Entry
from sarsalab.instructor.course.gradebook.staged_files import stage_files
from sarsalab.instructor.course.gradebook.teams import find_teams
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.file_io import STATE_DIRECTORY, remove_directory

# The attributes of an entry that describe the submission, and not its author.
SUBMISSION_ATTRIBUTES = (
    "graded_digest",
    "weights",
    "failure",
    "answer_digests",
    "invalidated_grades",
    "auto_scores",
    "cell_points",
    "mistakes",
)
LATENESS_FIELDS = ("late", "submitted", "seconds_late", "is_in_sheet", "system")


def copy_shared_submissions(gradebook: AssignmentGradebook) -> None:
    """Keep a current copy of the files of every student who is in a team."""
    for student_id in find_teams(gradebook.entries):
        directory = gradebook.get_submission_directory(student_id)
        copy_directory = _get_copy_directory(gradebook, student_id)
        if directory.is_dir() and hash_path(directory) != hash_path(copy_directory):
            if copy_directory.exists():
                remove_directory(copy_directory)
            shutil.copytree(directory, copy_directory, symlinks=True)


def reassign_removed_work(gradebook: AssignmentGradebook) -> None:
    """Move each removed author's submission to a partner, and drop the removed students' data."""
    removed_entries = dict(gradebook.removed_entries)
    teams = find_teams(gradebook.entries | removed_entries) if removed_entries else {}
    for removed_id, removed_entry in sorted(removed_entries.items()):
        member_ids = sorted(teams.get(removed_id, set()) & gradebook.students.keys())
        source = f"removal of {removed_id}"
        if member_ids:
            has_work = removed_entry.graded_digest or removed_entry.imported_digest
            if has_work and not any(map(gradebook.has_submission, member_ids)):
                _restore_submission(gradebook, removed_id, removed_entry, member_ids[0], source)
            _relink_team(gradebook, removed_id, removed_entry, member_ids, source)
        gradebook.delete_removed_entry(removed_id, source)


def _restore_submission(
    gradebook: AssignmentGradebook, removed_id: str, removed_entry: Entry, new_id: str, source: str
) -> None:
    gradebook.get_or_create_notebook(new_id)
    entry = gradebook.get_or_create_entry(new_id)
    for attribute in SUBMISSION_ATTRIBUTES:
        setattr(entry, attribute, getattr(removed_entry, attribute))
    entry.team_submitter_id = None
    entry.cell_points = entry.cell_points or dict(gradebook.cell_points)
    if removed_entry.imported_record and not entry.imported_record:
        gradebook.store_submission(new_id, gradebook.get_submission(new_id))
        lateness = {
            name: value
            for name, value in removed_entry.imported_record.items()
            if name in LATENESS_FIELDS
        }
        entry.imported_record = (entry.imported_record or {}) | lateness
    entry.imported_digest = removed_entry.imported_digest
    notebook = gradebook.submitted_notebooks[new_id]
    notebook.submitted_assignment.timestamp = removed_entry.timestamp
    entry.timestamp = removed_entry.timestamp

    for grade_id, (score, graded_points) in (entry.auto_scores or {}).items():
        points = entry.cell_points[grade_id]
        gradebook.set_auto_score(new_id, grade_id, scale_score(score, graded_points, points))
    for (grade_id, field), value in gradebook.get_last_values(removed_id).items():
        if grade_id and field == "comment":
            gradebook.set_comment(new_id, grade_id, value, source)
        elif field == "extra_credit":
            gradebook.set_extra_credit(new_id, grade_id, float(value), source)
        elif field == "score":
            was_invalidated = (entry.invalidated_grades or {}).get(grade_id) == float(value)
            gradebook.set_manual_score(new_id, grade_id, float(value), source)
            if was_invalidated:
                gradebook.invalidate_manual_grade(new_id, grade_id)

    directories = (
        gradebook.get_submission_directory(removed_id),
        _get_copy_directory(gradebook, removed_id),
    )
    directory = next(filter(Path.is_dir, directories), None)
    if directory and gradebook.is_writable:
        stage_files(gradebook, new_id, directory)


def _relink_team(
    gradebook: AssignmentGradebook,
    removed_id: str,
    removed_entry: Entry,
    member_ids: list[str],
    source: str,
) -> None:
    """Link the remaining members directly, and keep the lateness that applied to all of them."""
    for member_id in member_ids:
        entry = gradebook.get_or_create_entry(member_id)
        if entry.team_submitter_id == removed_id:
            entry.team_submitter_id = None
    gradebook.remove_partner_links([removed_id], source)
    first_id, *other_ids = member_ids
    gradebook.set_entry_value(first_id, "partners", other_ids or None, source)
    for field, select_value in (("extension", max), ("days_late", min)):
        values = {getattr(entry, field) for entry in (removed_entry, gradebook.entries[first_id])}
        gradebook.set_entry_value(
            first_id, field, select_value(values - {None}, default=None), source
        )


def _get_copy_directory(gradebook: AssignmentGradebook, student_id: str) -> Path:
    return gradebook.course.root / STATE_DIRECTORY / "shared" / gradebook.assignment / student_id
