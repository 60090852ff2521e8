"""Convert a class's directory or LMS download into one directory per student."""

import hashlib
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sarsalab.errors import GraderError, UsageError
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.lms import directory, systems
from sarsalab.instructor.lms.attempts import group_attempts
from sarsalab.instructor.lms.extraction import extract_attempts
from sarsalab.instructor.lms.grade_sheet import GradeSheet
from sarsalab.instructor.lms.listing import list_directory, open_download, validate_no_nested_class
from sarsalab.instructor.lms.models import DIRECTORY, Attempt, SubmissionRecord
from sarsalab.instructor.lms.replacements import apply_replacements, get_replacements_directory
from sarsalab.instructor.lms.roster import Roster
from sarsalab.instructor.lms.teams import expand_teams


def hash_download(path: Path, sheet: GradeSheet | None) -> str:
    """Hash everything that determines the result of `open_submissions` for a zip file.

    Returns:
        A hash of the zip, its replacements, the roster and this package's source, or "" if `path`
        is a directory.
    """
    if not path.is_file():
        return ""
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256")
    source_paths = sorted(Path(__file__).parent.rglob("*.py"))
    other_paths = [get_replacements_directory(path).resolve(), *source_paths]
    roster = sheet.roster if sheet else None
    digest.update(ascii([*map(hash_path, other_paths), roster]).encode())
    return digest.hexdigest()


@contextmanager
def open_submissions(
    path: Path, ignored_paths: Collection[Path] = (), sheet: GradeSheet | None = None
) -> Iterator[list[SubmissionRecord]]:
    """Extract every student's latest attempt to a temporary directory of regular files.

    Args:
        path: An LMS download, or a directory or zip with one entry per student.
        ignored_paths: The instructor's own files and directories, which may be inside `path`.
        sheet: The grade sheet, which supplies team members and full names.

    Yields:
        One record per student. The files are deleted when the context exits.

    Raises:
        UsageError: There are no submissions, or they cannot be attributed to students.
        GraderError: The temporary directory cannot be written.
    """
    roster = sheet.roster if sheet else None
    with ExitStack() as stack:
        with open_download(path, ignored_paths, roster) as files:
            attempts = group_attempts(files, systems.parse_upload_names(files, roster))
            if not attempts:
                raise UsageError(f"There are no submissions in {path}.")
            validate_no_nested_class(attempts, path)
            attempts = _identify_students(attempts, _read_replacements(path, ignored_paths), roster)
            if sheet:  # Reject the wrong sheet before extracting anything.
                sheet.match_records([attempt.record for attempt in attempts])
            try:
                temporary_directory = tempfile.TemporaryDirectory(prefix="sarsalab-class-")
                records = extract_attempts(
                    attempts, path, Path(stack.enter_context(temporary_directory))
                )
            except OSError as error:
                raise GraderError(
                    f"Cannot extract the submissions to the temporary directory: {error.strerror}. "
                    "Free some space, or set TMPDIR to another directory. Earlier results are kept."
                ) from error
        yield records


def _read_replacements(download: Path, ignored_paths: Collection[Path]) -> list[Attempt]:
    replacements_directory = get_replacements_directory(download)
    if not replacements_directory.is_dir():
        return []
    files = list_directory(replacements_directory, ignored_paths)
    # The instructor names these files, so no LMS pattern applies.
    return group_attempts(files, directory.parse_upload_names(files))


def _identify_students(
    attempts: list[Attempt], added_attempts: list[Attempt], roster: Roster | None
) -> list[Attempt]:
    if lms_attempts := [attempt for attempt in attempts if attempt.record.system != DIRECTORY]:
        # In an LMS download, the instructor must have added any file with another kind of name.
        plain_attempts = [attempt for attempt in attempts if attempt.record.system == DIRECTORY]
        added_attempts = added_attempts + plain_attempts
        attempts = lms_attempts
    attempts = expand_teams(attempts, roster)
    if roster:
        attempts = systems.apply_roster(attempts, roster)
    return apply_replacements(attempts, added_attempts, roster) if added_attempts else attempts
