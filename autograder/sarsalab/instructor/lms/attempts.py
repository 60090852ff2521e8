"""Group the files of a download into the latest attempt of every student."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sarsalab.errors import UsageError
from sarsalab.i18n import Text
from sarsalab.instructor.lms.models import (
    BLACKBOARD,
    BRIGHTSPACE,
    CANVAS,
    DIRECTORY,
    Attempt,
    SubmissionRecord,
    UploadInfo,
    has_code_suffix,
)
from sarsalab.submission.filesystem import FileEntry

_UNORDERED_ATTEMPTS = Text(
    "There are several attempts, and their dates cannot be parsed to find which is the latest.",
    "有多次提交，但无法识别其日期，因此不能确定哪一次是最新的。",
)


class _Upload(NamedTuple):
    info: UploadInfo
    file: FileEntry


def group_attempts(files: list[FileEntry], uploads: Mapping[str, UploadInfo]) -> list[Attempt]:
    """Collect the files of every student's latest attempt.

    Args:
        files: The files of a download.
        uploads: The result of `parse_upload_names`. Files under any other name are dropped.

    Returns:
        One attempt per student, sorted by id.

    Raises:
        UsageError: One id appears with two names.
    """
    uploads_by_student = defaultdict(list)
    for file in files:
        if info := uploads.get(file.path.parts[0]):
            uploads_by_student[info.student_id, info.system].append(_Upload(info, file))
    return [_build_attempt(uploads_by_student[key]) for key in sorted(uploads_by_student)]


def _build_attempt(uploads: list[_Upload]) -> Attempt:
    uploads = sorted(uploads, key=_get_chronological_key)
    _validate_single_name(uploads)
    latest_uploads = _select_latest(uploads)
    files: dict[PurePosixPath, FileEntry] = {}
    note = ""
    for info, file in latest_uploads:
        path = PurePosixPath(info.original_name, *file.path.parts[1:])
        if file.error_template or (path.parts and not file.is_directory):
            if path in files and info.system == CANVAS:
                note = f"Of several uploads of {path}, the last is graded."
            files[path] = replace(file, path=path if path.parts else file.path)
    latest = latest_uploads[-1].info
    record = SubmissionRecord(
        id=latest.student_id,
        name=latest.student_name,
        path=Path(),
        late=latest.is_late,
        system=latest.system,
        reason=_UNORDERED_ATTEMPTS if _is_order_unknown(uploads) else None,
        submitted=latest.submitted_at,
        upload=latest.feedback_prefix,
        note=note,
    )
    return Attempt(record, tuple(files.values()))


def _get_chronological_key(upload: _Upload) -> tuple[datetime, int, PurePosixPath]:
    return upload.info.submitted_at or datetime.min, upload.info.sequence_number, upload.file.path


def _is_order_unknown(uploads: list[_Upload]) -> bool:
    return (
        uploads[0].info.system == BRIGHTSPACE
        and any(upload.info.submitted_at is None for upload in uploads)
        and len({upload.info.feedback_prefix for upload in uploads}) > 1
    )


def _validate_single_name(uploads: list[_Upload]) -> None:
    first = uploads[0]
    # For a team, Brightspace names whichever member submitted.
    if first.info.system in (DIRECTORY, BRIGHTSPACE):
        return
    for other in uploads:
        if other.info.student_name != first.info.student_name:
            raise UsageError(
                f"{first.file.path.parts[0]!r} and {other.file.path.parts[0]!r} give the id "
                f"{first.info.student_id} to two names. If two downloads were mixed, grade them "
                "separately."
            )


def _select_latest(uploads: list[_Upload]) -> list[_Upload]:
    """Select the latest attempt from uploads in chronological order."""
    latest = uploads[-1]
    if latest.info.system not in (BLACKBOARD, BRIGHTSPACE):
        return uploads  # Other downloads contain no earlier attempts.
    if latest.info.system == BRIGHTSPACE:  # A PDF that is added later is a separate attempt.
        code_uploads = [upload for upload in uploads if has_code_suffix(upload.file.path.name)]
        latest = code_uploads[-1] if code_uploads else latest
    return [upload for upload in uploads if upload.info.submitted_at == latest.info.submitted_at]
