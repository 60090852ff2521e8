"""List the files of an untrusted directory or zip archive through one interface.

Links are never followed, and no path leads outside the root. A file that must not be opened is
still listed, so that reading it reports the reason.
"""

import errno
import io
import os
import re
import stat
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import IO

from sarsalab.errors import GraderError
from sarsalab.i18n import Text
from sarsalab.submission import errors
from sarsalab.submission.errors import UnreadableError

MB = 2**20
MAX_FILE_MB = 100
MAX_ZIP_INDEX_MB = 16  # about 100,000 files
MAX_PATH_DEPTH = 20

# ". Ann" is not hidden: it is how Moodle names a student who has only one name.
_HIDDEN_NAME = re.compile(r"\.(?! |\.$)|~\$")
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "$recycle.bin"}
_TOOL_DIRECTORIES = {"__pycache__", "autograder", "node_modules", "site-packages", "venv"}
_IGNORED_NAMES = _SYSTEM_NAMES | _TOOL_DIRECTORIES
_RESOURCE_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_ZIP_ENCRYPTED_FLAG = 0x1


@dataclass(frozen=True)
class FileEntry:
    """A file in a directory or a zip archive, opened on demand."""

    path: PurePosixPath  # relative to the directory or archive
    size: int = 0
    open: Callable[[], IO[bytes]] = io.BytesIO
    error_template: Text | None = None  # why it must not be opened; `{file}` is still unformatted
    is_directory: bool = False  # A directory is listed only if no file might reveal it.

    @property
    def error(self) -> UnreadableError | None:
        """The reason why the file must not be opened, if there is one."""
        if self.size > MAX_FILE_MB * MB:
            limit = f"{MAX_FILE_MB} MB"
            return UnreadableError(errors.TOO_LARGE, str(self.path), limit=limit)
        if self.error_template:
            return UnreadableError(self.error_template, str(self.path))
        return None

    def read_bytes(self) -> bytes:
        """Return the whole content, raising the same errors as `iter_chunks`."""
        return b"".join(self.iter_chunks())

    def iter_chunks(self) -> Iterator[bytes]:
        """Read the file incrementally.

        Yields:
            Chunks of at most 1 MB.

        Raises:
            UnreadableError: The file is damaged, or must not be opened.
            GraderError: This machine has run out of memory or file descriptors.
        """
        if entry_error := self.error:
            raise entry_error
        try:
            with self.open() as stream:
                while chunk := stream.read(MB):
                    yield chunk
        except UnreadableError:
            raise
        except Exception as error:  # zipfile's exceptions have no common base class.
            raise UnreadableError(_classify_error(error), str(self.path)) from error


def make_file_entry(path: Path, relative_path: PurePosixPath) -> FileEntry:
    """Describe the file at `path` under the name `relative_path`, without following a link."""
    try:
        status = path.lstat()
    except OSError as error:
        return FileEntry(relative_path, error_template=_classify_error(error))
    if stat.S_ISREG(status.st_mode):
        return FileEntry(relative_path, status.st_size, partial(io.FileIO, path))
    template = errors.SYMLINK if stat.S_ISLNK(status.st_mode) else errors.SPECIAL_FILE
    return FileEntry(relative_path, error_template=template)


def walk_directory(
    root: Path, should_skip: Callable[[Path], bool], max_entries: int
) -> Iterator[FileEntry]:
    """List a directory tree breadth-first, without hidden and system files.

    Args:
        root: The directory to list.
        should_skip: Returns True for a file or directory to leave out.
        max_entries: The limit on directory entries, including skipped ones.

    Yields:
        Files, and directories that are empty or unreadable.

    Raises:
        UnreadableError: `root` cannot be listed, or has more than `max_entries` entries.
    """
    remaining_count = max_entries
    queue = deque([(root, PurePosixPath())])
    while queue:
        directory, relative_directory = queue.popleft()
        try:
            with os.scandir(directory) as scanner:
                entries = sorted(islice(scanner, remaining_count + 1), key=lambda entry: entry.name)
        except OSError as error:
            template = _classify_error(error)
            if directory == root:
                raise UnreadableError(template, root.name) from error
            yield FileEntry(relative_directory, error_template=template, is_directory=True)
            continue
        remaining_count -= len(entries)
        if remaining_count < 0:
            raise UnreadableError(errors.TOO_MANY_FILES, root.name)
        entries = [entry for entry in entries if not _is_ignored(entry.name)]
        if directory != root and not entries:
            yield FileEntry(relative_directory, is_directory=True)
        for entry in entries:
            path = Path(entry.path)
            if should_skip(path):
                continue
            name = os.fsencode(entry.name).decode("utf-8", "backslashreplace")
            relative_path = relative_directory / name
            if len(relative_path.parts) > MAX_PATH_DEPTH:
                yield FileEntry(relative_path, error_template=errors.TOO_DEEP)
            elif entry.is_dir(follow_symlinks=False):
                queue.append((path, relative_path))
            else:
                yield make_file_entry(path, relative_path)


def open_zip(stream: io.FileIO | io.BytesIO, archive_name: str) -> zipfile.ZipFile:
    """Open a zip archive, limiting the size of its index.

    Args:
        stream: The archive's content. The caller remains responsible for closing it.
        archive_name: The name to use in error messages.

    Returns:
        The open archive.

    Raises:
        UnreadableError: The archive is damaged, or its index exceeds `MAX_ZIP_INDEX_MB`.
    """

    class BoundedReader(io.BufferedReader):
        def read(self, size: int | None = -1, /) -> bytes:
            # zipfile loads the whole index in one read, which is its only large read.
            if size and size > MAX_ZIP_INDEX_MB * MB:
                raise UnreadableError(errors.TOO_MANY_FILES, archive_name)
            return super().read(size)

    try:
        return zipfile.ZipFile(BoundedReader(stream))
    except UnreadableError:
        raise
    except Exception as error:
        raise UnreadableError(errors.BAD_ZIP, archive_name) from error


def walk_zip(archive: zipfile.ZipFile) -> Iterator[FileEntry]:
    """Yield the members of `archive` under safe paths. An ignored member yields its directory."""
    for member in archive.infolist():
        parts = [part for part in re.split(r"[/\\]", member.filename) if part not in ("", ".")]
        visible_parts = list(takewhile(lambda part: not _is_ignored(part), parts))
        safe_parts = [part for part in visible_parts if part != ".."]
        del safe_parts[MAX_PATH_DEPTH:-1]
        if not safe_parts:
            continue
        path = PurePosixPath(*safe_parts)
        if visible_parts != parts or member.filename.endswith(("/", "\\")):
            yield FileEntry(path, is_directory=True)
        else:
            template = _find_member_error(member, parts)
            yield FileEntry(path, member.file_size, partial(archive.open, member), template)


def _find_member_error(member: zipfile.ZipInfo, path_parts: list[str]) -> Text | None:
    if ".." in path_parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", member.filename):
        return errors.PATH_TRAVERSAL
    if len(path_parts) > MAX_PATH_DEPTH:
        return errors.TOO_DEEP
    if stat.S_ISLNK(member.external_attr >> 16):
        return errors.SYMLINK
    if member.flag_bits & _ZIP_ENCRYPTED_FLAG:
        return errors.ENCRYPTED_MEMBER
    # zipfile decompresses other methods without a bound, whatever size the member declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return errors.UNSUPPORTED_COMPRESSION
    return None


def _classify_error(error: Exception) -> Text:
    """Return the message template for a read error. Resource exhaustion raises `GraderError`."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) in _RESOURCE_ERRNOS:
        raise GraderError(f"This machine could not read a file: {error!r}.") from error
    if isinstance(error, OSError) and error.strerror:
        return errors.CANNOT_OPEN.format(file="{file}", detail=error.strerror)
    return errors.DAMAGED_MEMBER


def _is_ignored(name: str) -> bool:
    return bool(_HIDDEN_NAME.match(name)) or name.lower() in _IGNORED_NAMES
