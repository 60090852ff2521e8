"""Copy every student's files to a directory of regular files, enforcing the size limits."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sarsalab.errors import UsageError
from sarsalab.i18n import Text
from sarsalab.instructor.lms.models import Attempt, SubmissionRecord, has_code_suffix
from sarsalab.submission.errors import CANNOT_OPEN, UnreadableError
from sarsalab.submission.filesystem import MB, FileEntry

MAX_STUDENT_MB = 200
MAX_STUDENT_FILES = 2000
MAX_CLASS_MB = 10_000
MAX_COMPRESSION_RATIO = 100  # applies to what a zip holds beyond twice `MAX_STUDENT_MB`
_MAX_NAME_BYTES = 240

NO_FILE = Text(
    "No file was submitted, or none in the latest attempt.", "最近一次提交中没有任何文件。"
)
_STUDENT_LIMIT_EXCEEDED = Text(
    "{file} exceeds the limit of {max_mb} MB and {max_files} files per student.",
    "{file} 超出了每位学生 {max_mb} MB、{max_files} 个文件的上限。",
)

_INVALID_NAME_CHARS = re.compile(r'[\0-\x1f<>:"|?*\\/]|[. ]$' if os.name == "nt" else r"[\0-\x1f/]")
# The student's file names cause these errors. Any other, such as a full disk, is the grader's.
_FILE_NAME_ERRNOS = (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ)


def extract_attempts(
    attempts: list[Attempt], download: Path, output_directory: Path
) -> list[SubmissionRecord]:
    """Extract every attempt into a subdirectory of `output_directory`.

    Args:
        attempts: The attempts to extract. The members of a team share one copy.
        download: Their source, whose size limits how much a zip may expand to.
        output_directory: An existing, empty directory.

    Returns:
        The records, with sanitized ids, real paths, and a `reason` where code could not be copied.

    Raises:
        UsageError: The class exceeds its size limit.
        OSError: Writing to `output_directory` failed.
    """
    attempts = [_apply_student_limits(attempt) for attempt in attempts]
    _validate_class_size(attempts, download)
    records = []
    extracted: dict[tuple[FileEntry, ...], SubmissionRecord] = {}
    for attempt, student_id in zip(attempts, _generate_safe_ids(attempts), strict=True):
        if not attempt.files or attempt.files not in extracted:
            extracted[attempt.files] = _extract_attempt(attempt, output_directory / student_id)
        copy = extracted[attempt.files]
        records.append(replace(attempt.record, id=student_id, path=copy.path, reason=copy.reason))
    return records


def _apply_student_limits(attempt: Attempt) -> Attempt:
    """Drop unreadable and excess files. Dropping code makes the attempt ungradable."""
    kept_files: list[FileEntry] = []
    first_error = None
    remaining_bytes = MAX_STUDENT_MB * MB
    code_first = sorted(
        attempt.files, key=lambda file: (not has_code_suffix(file.path.name), file.size)
    )
    for file in code_first:
        error = file.error
        if not error and (file.size > remaining_bytes or len(kept_files) == MAX_STUDENT_FILES):
            error = UnreadableError(
                _STUDENT_LIMIT_EXCEEDED,
                str(file.path),
                max_mb=MAX_STUDENT_MB,
                max_files=MAX_STUDENT_FILES,
            )
        if not error:
            kept_files.append(file)
            remaining_bytes -= file.size
        elif has_code_suffix(file.path.name):
            return replace(attempt.replace_record(reason=error.reason), files=())
        else:
            first_error = first_error or error
    if not kept_files:
        attempt = attempt.replace_record(reason=first_error.reason if first_error else NO_FILE)
    return replace(attempt, files=tuple(kept_files))


def _validate_class_size(attempts: list[Attempt], download: Path) -> None:
    limit_mb = MAX_CLASS_MB
    if download.is_file():
        expanded_mb = MAX_COMPRESSION_RATIO * download.stat().st_size // MB
        limit_mb = min(limit_mb, 2 * MAX_STUDENT_MB + expanded_mb)
    unique_files = {file for attempt in attempts for file in attempt.files}
    total_mb = sum(file.size for file in unique_files) // MB
    if total_mb > limit_mb:
        raise UsageError(
            f"{download} holds {total_mb} MB of submissions, over its limit of {limit_mb} MB."
        )


def _generate_safe_ids(attempts: list[Attempt]) -> Iterator[str]:
    """Yield ids that are distinct directory names, even on a case-insensitive file system."""
    used_ids = set()
    for attempt in attempts:
        base_id = safe_id = sanitize_name(attempt.record.id)
        copy_number = 1
        while safe_id.casefold() in used_ids:
            copy_number += 1
            safe_id = f"{base_id} ({copy_number})"
        used_ids.add(safe_id.casefold())
        yield safe_id


def sanitize_name(name: str) -> str:
    """Return `name` with the changes that make it a valid name of one file or directory."""
    encoding = sys.getfilesystemencoding()  # may be GBK, which has no emoji
    name = name.encode(encoding, "backslashreplace").decode(encoding)
    name = name.encode("utf-8")[-_MAX_NAME_BYTES:].decode("utf-8", "ignore")  # keeps the suffix
    return _INVALID_NAME_CHARS.sub("_", name) if name.strip(".") else "_"


def _extract_attempt(attempt: Attempt, directory: Path) -> SubmissionRecord:
    directory.mkdir()
    reason = attempt.record.reason
    for file in attempt.files:
        try:
            _copy_file(file, directory.joinpath(*map(sanitize_name, file.path.parts)))
        except UnreadableError as error:
            if has_code_suffix(file.path.name) or len(attempt.files) == 1:
                reason = error.reason
    entries = list(directory.iterdir())
    path = entries[0] if len(entries) == 1 else directory
    return replace(attempt.record, path=path, reason=reason)


def _copy_file(file: FileEntry, destination: Path) -> None:
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("xb") as stream:
            stream.writelines(file.iter_chunks())
    except OSError as error:
        if error.errno not in _FILE_NAME_ERRNOS:
            raise
        raise UnreadableError(CANNOT_OPEN, str(file.path), detail=error.strerror) from error
