"""Uses file modes to keep solutions from the other users of the machine."""

import json
import os
import stat
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sarsalab.engine.registry import BUNDLED_ROOT, PACKAGE_DIRECTORY

# The directories of a clone of this project that contain solutions.
PRIVATE_CLONE_DIRECTORIES = ("reference", "tests", ".git", "build", "dist")
EXECUTE_BITS = stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH


def list_solution_directories() -> list[Path]:
    """List the directories with solutions, in the installed package and in its source clone."""
    installed_directories = list_installed_solutions()
    clone = _find_install_source() if installed_directories else BUNDLED_ROOT
    if clone is None or not os.path.isdir(clone / "autograder/sarsalab"):
        return installed_directories
    clone_directories = [clone / name for name in PRIVATE_CLONE_DIRECTORIES]
    return [*installed_directories, *filter(os.path.isdir, clone_directories)]


def list_installed_solutions() -> list[Path]:
    """List the directories with solutions inside the package. A clone's package has none."""
    if not BUNDLED_ROOT.is_relative_to(PACKAGE_DIRECTORY):
        return []
    return [BUNDLED_ROOT, PACKAGE_DIRECTORY / "instructor/authoring/template.data"]


def is_accessible_to_others(path: Path) -> bool:
    """Check whether users other than the owner and the teaching staff can access a path.

    Args:
        path: A file or directory. If its setgid bit is set, its group counts as teaching staff.

    Returns:
        True if other users can traverse every parent and have some permission on `path`. It is
        False for a missing path, and always on Windows.
    """
    if os.name == "nt" or not path.exists():
        return False
    path = path.resolve()
    can_traverse = all(_get_untrusted_bits(parent) & EXECUTE_BITS for parent in path.parents)
    return can_traverse and bool(_get_untrusted_bits(path))


def restrict_permissions(path: Path) -> None:
    """Remove other users' permissions from a path, if possible.

    Errors are ignored; use `is_accessible_to_others` to check the result. The root directory and
    sticky directories such as /tmp belong to the system, and are never changed.

    Args:
        path: A file or directory. If its setgid bit is set, its group keeps its permissions.
    """
    with suppress(OSError):
        mode = path.stat().st_mode
        is_system_directory = mode & stat.S_ISVTX or len(path.resolve().parts) == 1
        if not is_system_directory:
            path.chmod(stat.S_IMODE(mode) & ~_get_untrusted_bits(path))


def _get_untrusted_bits(path: Path) -> int:
    """Return the permission bits that `path` grants to users who may be students.

    Students often share the owner's primary group. The group is therefore trusted only if the
    setgid bit shows that it was chosen deliberately.
    """
    mode = path.stat().st_mode
    if mode & stat.S_ISGID:
        return mode & stat.S_IRWXO
    return mode & (stat.S_IRWXG | stat.S_IRWXO)


def _find_install_source() -> Path | None:
    """Return the local path that pip installed sarsalab from, if there is one."""
    direct_url = metadata.distribution("sarsalab").read_text("direct_url.json") or "{}"
    url = urlsplit(json.loads(direct_url).get("url", ""))
    return Path(url2pathname(url.path)) if url.scheme == "file" else None
