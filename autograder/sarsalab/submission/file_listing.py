"""List the files of one submission, enforcing the per-submission limits."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from sarsalab.submission import errors
from sarsalab.submission.errors import UnreadableError
from sarsalab.submission.filesystem import (
    MB,
    FileEntry,
    make_file_entry,
    open_zip,
    walk_directory,
    walk_zip,
)

MAX_EXTRACTED_MB = 100  # total size of the members that are read from one zip
MAX_ENTRIES = 10_000


def iter_submission_files(path: Path) -> Iterator[FileEntry]:
    """List a submission, which is a single file or a directory.

    Yields:
        The files, shallowest first, without the contents of virtual environments.

    Raises:
        UnreadableError: `path` does not exist, or part of the directory cannot be listed.
    """
    if not os.path.lexists(path):
        raise UnreadableError(errors.MISSING, str(path))
    if not is_real_directory(path):
        yield make_file_entry(path, PurePosixPath(path.name))
        return
    for file in walk_directory(path, _is_virtual_environment, MAX_ENTRIES):
        if not file.is_directory:
            yield file
        elif file.error:
            raise file.error


def is_real_directory(path: Path) -> bool:
    """Return whether `path` is a directory, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def list_zip_files(zip_file: FileEntry) -> list[FileEntry]:
    """List the files in a zip archive, which is read into memory and never extracted to disk.

    Returns:
        The members, with paths below `zip_file.path`. Opening them fails once their total size
        exceeds `MAX_EXTRACTED_MB`.

    Raises:
        UnreadableError: The archive is damaged or has too many members.
    """
    archive_name = str(zip_file.path)
    remaining_bytes = MAX_EXTRACTED_MB * MB

    def open_member(member: FileEntry) -> IO[bytes]:
        nonlocal remaining_bytes
        if member.size > remaining_bytes:
            limit = f"{MAX_EXTRACTED_MB} MB"
            raise UnreadableError(errors.TOO_LARGE, archive_name, limit=limit)
        remaining_bytes -= member.size
        return member.open()

    archive = open_zip(io.BytesIO(zip_file.read_bytes()), archive_name)
    members = [member for member in walk_zip(archive) if not member.is_directory]
    if len(members) > MAX_ENTRIES:
        raise UnreadableError(errors.TOO_MANY_FILES, archive_name)
    return [
        replace(member, path=zip_file.path / member.path, open=partial(open_member, member))
        for member in members
    ]


def find_module_file(directory: Path, module_name: str) -> FileEntry | None:
    """Find the file that importing `module_name` would load, unless its path contains a link."""
    for relative_path in list_module_paths(module_name):
        path = directory / relative_path
        if os.path.isfile(path) and path.resolve() == directory.resolve() / relative_path:
            return make_file_entry(path, relative_path)
    return None


def list_module_paths(module_name: str) -> list[PurePosixPath]:
    """List the relative paths that can define the dotted `module_name`."""
    stem = module_name.replace(".", "/")
    return [PurePosixPath(f"{stem}.py"), PurePosixPath(stem, "__init__.py")]


def _is_virtual_environment(path: Path) -> bool:
    return any(os.path.exists(path / name) for name in ("pyvenv.cfg", "conda-meta"))
