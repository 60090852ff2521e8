"""Restricts a worker on macOS with Seatbelt.

The profile denies everything that it does not list, including the network, new processes, signals
to other processes and system services.
"""

import ctypes
import json
import os
from collections.abc import Sequence
from pathlib import Path

from sarsalab.instructor.sandbox.read_allowlist import (
    find_listable_directories,
    find_readable_paths,
)

BASE_PROFILE = r"""(version 1)
(deny default)
(deny file-link)
(deny process-info*)
(allow process-info* (target self))
(allow signal (target self))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os"))
(allow sysctl-read (sysctl-name "kern.hostname") (sysctl-name "kern.version"))
(allow sysctl-read (sysctl-name "kern.usrstack64"))
(allow file-read-metadata)
(allow file-read* (subpath "/System/Library") (subpath "/usr/lib") (regex #"\.dylib$"))
(allow file-write-data (literal "/dev/null"))"""
SCRATCH_OPERATIONS = "file-read* file-write-create file-write-data file-write-unlink"


def build_profile(check_directories: Sequence[str], scratch_directory: Path) -> str:
    """Return the profile's source. It has one rule per path, because a rule's size is limited."""
    rules = [BASE_PROFILE]
    for directory in find_listable_directories():
        rules.append(_format_rule("file-read-data", "literal", directory))
    for path in sorted(find_readable_paths(check_directories)):
        rules.append(_format_rule("file-read*", "subpath", path))
    rules.append(_format_rule(SCRATCH_OPERATIONS, "subpath", scratch_directory))
    return "\n".join(rules)


def apply_profile(check_directories: Sequence[str], scratch_directory: Path) -> None:
    """Restrict this process, and raise `OSError` if Seatbelt rejects the profile."""
    profile = os.fsencode(build_profile(check_directories, scratch_directory))
    error_message = ctypes.c_char_p()
    status = ctypes.CDLL(None).sandbox_init(
        profile, ctypes.c_uint64(0), ctypes.byref(error_message)
    )
    if status != 0:
        raise OSError(f"Seatbelt rejected the profile: {error_message.value!r}")


def _format_rule(operations: str, path_filter: str, path: Path) -> str:
    # Seatbelt matches paths with their links resolved, and quotes strings as JSON does.
    quoted_path = json.dumps(str(path.resolve()), ensure_ascii=False)
    return f"(allow {operations} ({path_filter} {quoted_path}))"
