"""Atomic writes, JSON files and locks for the files that sarsalab maintains."""

import json
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sarsalab.errors import UsageError

# The subdirectory of a course or an output directory that holds sarsalab's internal state.
STATE_DIRECTORY = ".sarsalab"


def read_json(path: Path) -> Any:
    """Read a UTF-8 JSON file, with or without a byte order mark.

    Returns:
        The decoded value. Its structure is not validated.

    Raises:
        UsageError: The file is not valid UTF-8 or not valid JSON.
    """
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is damaged: {error}") from None


def read_json_or_empty(path: Path) -> dict[str, Any]:
    """Read a JSON object from a file that the next run can regenerate.

    Returns:
        The object, or an empty dict if the file is missing, is invalid or holds another type.
    """
    try:
        value = read_json(path)
    except OSError, UsageError:
        return {}
    return value if isinstance(value, dict) else {}


def write_json(path: Path, value: object) -> None:
    """Write `value` atomically as indented UTF-8 JSON, replacing lone surrogates with "?"."""
    write_file(path, json.dumps(value, indent=1, ensure_ascii=False).encode(errors="replace"))


def write_file(path: Path, content: bytes) -> None:
    """Write a file atomically, creating its parent directories.

    An existing file is replaced even if it is read-only, as nbgrader leaves some files.

    Raises:
        OSError: The write failed. The error names `path`, not the temporary file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        temporary_path.write_bytes(content)
        if os.name == "nt" and path.exists():  # Windows cannot replace a read-only file.
            path.chmod(stat.S_IWRITE)
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def remove_directory(directory: Path) -> None:
    """Remove a directory tree, including read-only files."""
    if os.name == "nt":  # Windows cannot remove a read-only file.
        for path in directory.rglob("*"):
            path.chmod(stat.S_IWRITE)
    shutil.rmtree(directory)


@contextmanager
def acquire_lock(path: Path, busy_message: str) -> Iterator[None]:
    """Hold an inter-process lock for the duration of a `with` block, without waiting for it.

    Args:
        path: The lock file. Its parent directories are created.
        busy_message: The error message to use if the lock is taken.

    Raises:
        UsageError: Another process holds the lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise UsageError(busy_message) from None
    with lock:
        yield
