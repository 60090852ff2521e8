"""Imports a download into the course's `submitted/`, where formgrader and all commands find it."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sarsalab.instructor.course.gradebook.download_validation import ImportSource
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.staged_files import (
    apply_staged_changes,
    get_import_directory,
    stage_files,
)
from sarsalab.instructor.course.gradebook.submission_files import EXCHANGE_FILES
from sarsalab.instructor.digests import hash_json, hash_path
from sarsalab.instructor.file_io import read_json_or_empty, write_json
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.lms.models import CANVAS, DIRECTORY


def import_submissions(
    gradebook: AssignmentGradebook, source: ImportSource, download_digest: str
) -> list[str]:
    """Copy new submissions into the course and commit their metadata, all or none.

    A team's files are copied once, so that they are graded once.

    Args:
        gradebook: The assignment's gradebook, open for writing.
        source: The unpacked download, whose people are enrolled.
        download_digest: Identifies the download for `find_imported_submissions`.

    Returns:
        The ids of the students whose attempt was skipped, because the course has a newer one.
    """
    manifest_path = _get_manifest_path(gradebook)
    manifest_path.unlink(missing_ok=True)
    records = {person.student_id: person.record for person in source.people if person.record}
    outdated_ids = [
        student_id
        for student_id, record in records.items()
        if _is_older_attempt(gradebook, student_id, record)
    ]

    teams = defaultdict(list)
    for student_id in sorted(records.keys() - set(outdated_ids)):
        record = records[student_id]
        teams[record.team or record.id, record.path].append(student_id)
    for member_ids in teams.values():
        # The files go to the members who already have a submission, or else to the first member.
        submitter_ids = list(filter(gradebook.has_submission, member_ids)) or member_ids[:1]
        for member_id in member_ids:
            _import_submission(
                gradebook,
                member_id,
                records[member_id],
                None if member_id in submitter_ids else submitter_ids[0],
                has_roster=source.sheet is not None,
            )

    import_id = hash_json(sorted(records))[:16]
    locations = source.list_locations(gradebook.course.root)
    for person in source.people:
        if person.record or not gradebook.get_entry(person.student_id).imported_record:
            entry = gradebook.get_or_create_entry(person.student_id)
            entry.import_id = import_id
            entry.import_locations = locations
            entry.lms_assignment_id = (
                source.get_lms_assignment_id(person) or entry.lms_assignment_id
            )
    apply_staged_changes(gradebook)

    if not outdated_ids:  # Otherwise a rerun must report them again.
        write_json(manifest_path, {"digest": download_digest, "students": list(records)})
    return outdated_ids


def find_imported_submissions(
    gradebook: AssignmentGradebook, download_digest: str
) -> list[SubmissionRecord]:
    """Look up a download, so that it need not be unpacked again.

    Args:
        gradebook: The assignment's gradebook.
        download_digest: The digest of a zip file, or "" for a directory.

    Returns:
        The download's submissions, with the LMS's ids, if it was the last one imported and all its
        files are still in the course. Otherwise an empty list.
    """
    manifest = read_json_or_empty(_get_manifest_path(gradebook))
    if not download_digest or manifest.get("digest") != download_digest:
        return []
    for student_id in manifest["students"]:
        entry = gradebook.get_entry(student_id)
        directory = gradebook.get_submission_directory(entry.team_submitter_id or student_id)
        if not entry.imported_record or not directory.is_dir():
            return []
    return [gradebook.get_lms_record(student_id) for student_id in manifest["students"]]


def _get_manifest_path(gradebook: AssignmentGradebook) -> Path:
    return get_import_directory(gradebook) / f"{gradebook.assignment}.json"


def _is_older_attempt(
    gradebook: AssignmentGradebook, student_id: str, submission: SubmissionRecord
) -> bool:
    """Return whether the course has a later attempt of the student than `submission`."""
    entry = gradebook.get_entry(student_id)
    holder_id = entry.team_submitter_id or student_id
    previous = gradebook.get_lms_record(student_id)
    if submission.system != previous.system or not gradebook.has_files(holder_id):
        return False
    if submission.submitted and previous.submitted and submission.submitted != previous.submitted:
        return submission.submitted < previous.submitted
    if submission.system == CANVAS and submission.upload and previous.upload:
        return _get_upload_number(submission) < _get_upload_number(previous)
    if submission.system == DIRECTORY or submission.replaced:
        return False  # The instructor chose these files.
    # Without a time, an attempt is older if the course has had its files and then received others.
    return hash_path(submission.path) in (gradebook.get_entry(holder_id).superseded_digests or [])


def _get_upload_number(submission: SubmissionRecord) -> int:
    """Return Canvas's id for the latest file of a submission, which increases over time."""
    return int(submission.upload.rpartition("_")[2])


def _import_submission(
    gradebook: AssignmentGradebook,
    student_id: str,
    submission: SubmissionRecord,
    team_submitter_id: str | None,
    *,
    has_roster: bool,
) -> None:
    """Import one student's record, and stage their files unless a teammate holds them."""
    entry = gradebook.get_or_create_entry(student_id)
    previous = gradebook.get_lms_record(student_id)
    has_files = gradebook.has_files(student_id)
    digest: str | None = hash_path(submission.path)

    is_same_upload = bool(entry.imported_record) and _is_same_upload(previous, submission)
    has_replacement = previous.replaced or submission.replaced
    # Moodle gives every attempt the same name, so the earlier times hold only for the same files.
    has_same_files = has_replacement or entry.imported_digest in (None, digest)
    if is_same_upload and has_same_files and not has_roster:
        submission = _restore_roster_fields(submission, previous)
    if is_same_upload and has_files and previous.replaced and not submission.replaced:
        # Keep the instructor's replacement file, although it is no longer beside the download.
        submission = replace(submission, replaced=True, reason=previous.reason, note=previous.note)
        digest = entry.imported_digest
    gradebook.store_submission(student_id, submission)
    entry.team_submitter_id = team_submitter_id

    # Unchanged files are not copied again, which preserves any repair made in the course.
    is_unchanged = has_files and entry.imported_digest == digest
    if not team_submitter_id and not is_unchanged:
        _stage_submission(gradebook, student_id, submission)
        known_digests = {*(entry.superseded_digests or []), entry.imported_digest}
        entry.superseded_digests = sorted(filter(None, known_digests - {digest}))
        entry.imported_digest = digest


def _is_same_upload(previous: SubmissionRecord, submission: SubmissionRecord) -> bool:
    known_times = {previous.submitted, submission.submitted} - {None}
    return previous.upload == submission.upload and len(known_times) <= 1


def _restore_roster_fields(
    submission: SubmissionRecord, previous: SubmissionRecord
) -> SubmissionRecord:
    """Keep the name and the times that an earlier import read from a grade sheet."""
    if (previous.is_in_sheet or previous.submitted) and not submission.submitted:
        submission = replace(
            submission,
            late=previous.late,
            submitted=previous.submitted,
            seconds_late=previous.seconds_late,
            is_in_sheet=previous.is_in_sheet,
        )
    return replace(submission, name=previous.name)


def _stage_submission(
    gradebook: AssignmentGradebook, student_id: str, submission: SubmissionRecord
) -> None:
    directory = stage_files(gradebook, student_id, submission.path)
    # Otherwise students could set their own submission time by uploading a timestamp file.
    for file_name in EXCHANGE_FILES:
        if (directory / file_name).is_file():
            (directory / file_name).rename(directory / f"handed-in-{file_name}")
