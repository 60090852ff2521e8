"""List the files of a class's directory or zip, with the students at the top level."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sarsalab.errors import UsageError
from sarsalab.i18n import Text
from sarsalab.instructor.lms.decoding import decode_text
from sarsalab.instructor.lms.models import DIRECTORY, Attempt, has_code_suffix
from sarsalab.instructor.lms.roster import Roster
from sarsalab.instructor.lms.systems import parse_upload_names
from sarsalab.submission import UnreadableError
from sarsalab.submission.errors import UNSUPPORTED_COMPRESSION
from sarsalab.submission.filesystem import FileEntry, open_zip, walk_directory, walk_zip

MAX_ENTRIES = 1_000_000
# Replaces `UNSUPPORTED_COMPRESSION`, because only the instructor can fix a class's zip.
_UTF8_NAME_FLAG = 0x800
_UNSUPPORTED_CLASS_COMPRESSION = Text(
    "{file} uses an unsupported compression method: extract the zip and grade the directory.",
    "{file} 的压缩方式不受支持：请先解压，再对文件夹评分。",
)


@contextmanager
def open_download(
    path: Path, ignored_paths: Collection[Path], roster: Roster | None
) -> Iterator[list[FileEntry]]:
    """Open a class's directory or zip, skipping any directories that only wrap its content.

    Args:
        path: The directory or zip file.
        ignored_paths: Files and directories to leave out of a directory.
        roster: The sheet's students, which help to recognize a download.

    Yields:
        The files, which can be read until the context exits.

    Raises:
        UsageError: `path` does not exist or cannot be listed.
    """
    if path.is_dir():
        yield _strip_wrapper(list_directory(path, ignored_paths), roster, is_zip=False)
        return
    if not path.is_file():
        raise UsageError(f"There is no directory or zip file at {path}.")
    with io.FileIO(path) as stream:
        try:
            archive = open_zip(stream, str(path))
        except UnreadableError as error:
            remedy = (
                "Give a directory or a complete zip file: download it again, or extract it. "
                "For one student's file, use `sarsalab check`."
            )
            raise UsageError(f"{error} {remedy}") from error
        _decode_member_names(archive, path)
        files = [
            replace(file, error_template=_UNSUPPORTED_CLASS_COMPRESSION)
            if file.error_template is UNSUPPORTED_COMPRESSION
            else file
            for file in walk_zip(archive)
        ]
        yield _strip_wrapper(files, roster, is_zip=True)


def _decode_member_names(archive: zipfile.ZipFile, path: Path) -> None:
    """Correct the names that lack the UTF-8 flag, which zipfile reads as code page 437."""
    members = [member for member in archive.infolist() if not member.flag_bits & _UTF8_NAME_FLAG]
    encoded_names = "\0".join(member.filename for member in members).encode("cp437", "replace")
    try:
        names = str(decode_text(encoded_names, western_encoding="cp437")).split("\0")
    except ValueError as error:
        raise UsageError(
            f"Cannot read the list of files in {path}: {error}. Extract it on the computer that "
            "created it, and grade the directory."
        ) from error
    for member, name in zip(members, names, strict=False):
        member.filename = name


def list_directory(directory: Path, ignored_paths: Collection[Path]) -> list[FileEntry]:
    """List a tree without `ignored_paths`, and without directories that hold only those."""
    root = directory.resolve()
    ignored = {path.resolve() for path in ignored_paths}
    try:
        files = list(walk_directory(root, lambda path: path in ignored, MAX_ENTRIES))
    except UnreadableError as error:
        raise UsageError(str(error)) from error
    ignored_parents = {parent for path in ignored for parent in path.parents}
    return [file for file in files if root / file.path not in ignored_parents]


def validate_no_nested_class(attempts: list[Attempt], path: Path) -> None:
    """Reject per-section directories and nested downloads, which would count as single students."""
    plain_attempts = [attempt for attempt in attempts if attempt.record.system == DIRECTORY]
    nested_classes = [attempt for attempt in plain_attempts if _contains_class(attempt)]
    if nested_classes and 2 * len(nested_classes) >= len(plain_attempts):
        entry_name = nested_classes[0].files[0].path.parts[0]
        raise UsageError(
            f"{entry_name!r} in {path} contains the work of several students. Extract it if it is "
            "a zip, and put all submissions directly in one directory."
        )


def _contains_class(attempt: Attempt) -> bool:
    files = _strip_top_directory(attempt.files)
    if len(attempt.files) == 1 and attempt.files[0].path.suffix.lower() == ".zip":
        try:
            files = list(walk_zip(open_zip(io.BytesIO(attempt.files[0].read_bytes()), "")))
        except UnreadableError:
            return False
    uploads = parse_upload_names(files).values()
    if len({upload.student_id for upload in uploads if upload.system != DIRECTORY}) > 1:
        return True
    entry_names = {file.path.parts[0] for file in files if has_code_suffix(file.path.name)}
    student_numbers = {match[0] for name in entry_names if (match := re.search(r"\d{6,}", name))}
    return len(student_numbers) > 2


def _strip_wrapper(files: list[FileEntry], roster: Roster | None, is_zip: bool) -> list[FileEntry]:
    """A single top-level directory is a student, unless it holds a download or a zipped class."""
    uploads = list(parse_upload_names(files, roster).values())
    is_directory = all(file.is_directory or len(file.path.parts) > 1 for file in files)
    if len(uploads) != 1 or uploads[0].system != DIRECTORY or not is_directory:
        return files
    inner_files = _strip_wrapper(_strip_top_directory(files), roster, is_zip)
    inner_uploads = parse_upload_names(inner_files, roster).values()
    is_download = any(upload.system != DIRECTORY for upload in inner_uploads)
    is_zipped_class = is_zip and len({upload.student_id for upload in inner_uploads}) > 1
    return inner_files if is_download or is_zipped_class else files


def _strip_top_directory(files: Collection[FileEntry]) -> list[FileEntry]:
    return [
        replace(file, path=PurePosixPath(*file.path.parts[1:]))
        for file in files
        if len(file.path.parts) > 1
    ]
