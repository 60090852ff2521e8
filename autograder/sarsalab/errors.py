"""The exception hierarchy. Each exception means "no score", which is never a score of zero."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class SarsalabError(Exception):
    """The base class of the errors that sarsalab reports to its user."""


class GraderError(SarsalabError):
    """The grader failed, for a reason other than the student's code. Commands exit with 3."""


class UsageError(SarsalabError):
    """A request is invalid. The message gives the cause and the remedy. Commands exit with 2."""


class ConfigError(UsageError):
    """A TOML file is unreadable or violates its schema. The message starts with the file's path."""


class AuthoringError(UsageError):
    """A Python file of an assignment is missing or invalid. The message starts with its path."""


@contextmanager
def report_authoring_errors(path: Path, *other_paths: Path) -> Iterator[None]:
    """Convert an exception in an assignment author's code into a one-line error.

    Args:
        path: The author's file or directory. It is named if no traceback frame is the author's.
        *other_paths: More files or directories that contain the author's code.

    Raises:
        AuthoringError: The block raised an exception. The message names the innermost frame
            within the given paths.
        UsageError: The block raised it. It already has a message for the user.
    """
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        location = _locate_error(error, [path, *other_paths]) or path
        message = error.msg if isinstance(error, SyntaxError) else str(error)
        if not isinstance(error, GraderError):
            message = f"{type(error).__name__}: {message}"
        raise AuthoringError(f"{location}: {' '.join(message.split())}") from error


def _locate_error(error: Exception, author_paths: Sequence[Path]) -> str | None:
    """Return the file and line of the innermost frame within `author_paths`, if there is one."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno))
    for file_name, line_number in reversed(frames):
        if any(Path(file_name).is_relative_to(path) for path in author_paths):
            return f"{file_name}, line {line_number}"
    return None
