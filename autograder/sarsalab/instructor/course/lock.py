"""The lock that every command holds while it changes a course. Readers do not take it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sarsalab.instructor.file_io import STATE_DIRECTORY


@contextmanager
def lock_course(root: Path) -> Iterator[None]:
    """Hold the course's lock, waiting for any other process that holds it. It is reentrant.

    Args:
        root: The course directory.

    Yields:
        None. The lock is released on exit, or when the process is killed.
    """
    path = root.resolve() / STATE_DIRECTORY / "course.lock"
    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path, is_singleton=True)
    try:
        acquired_lock = lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another command that is changing {root}.", file=sys.stderr, flush=True)
        acquired_lock = lock.acquire()
    with acquired_lock:
        yield
