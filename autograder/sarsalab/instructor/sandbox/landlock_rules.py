"""Restricts a worker's file system access with Landlock."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

from landlock import FSAccess, Ruleset, landlock_abi_version

from sarsalab.instructor.sandbox.read_allowlist import (
    find_listable_directories,
    find_readable_paths,
)

READ_ACCESS = FSAccess.READ_FILE | FSAccess.READ_DIR
# This omits symbolic links, devices and named pipes, so a worker's files are safe to measure and
# to delete.
SCRATCH_ACCESS = (
    READ_ACCESS
    | FSAccess.WRITE_FILE
    | FSAccess.TRUNCATE
    | FSAccess.MAKE_REG
    | FSAccess.MAKE_DIR
    | FSAccess.REMOVE_FILE
    | FSAccess.REMOVE_DIR
    | FSAccess.REFER
)


def has_landlock() -> bool:
    """Return whether the kernel supports Landlock and has it enabled."""
    _clear_errno()
    try:
        return bool(landlock_abi_version() >= 1)
    except OSError, ValueError:  # The package raises ValueError for some kernel version strings.
        return False


def build_read_ruleset(workspace: Path, check_directories: Sequence[str]) -> Ruleset:
    """Build the ruleset for reading. It has hundreds of rules, so all workers share it.

    Args:
        workspace: The worker's scratch directory, or a directory that holds only that one.
        check_directories: The directories of the assignment's public checks.

    Returns:
        The ruleset, not yet applied.
    """
    _clear_errno()
    # Every ruleset denies moves between directories (REFER) unless it explicitly grants them.
    ruleset = Ruleset((READ_ACCESS | FSAccess.REFER) & FSAccess.all())
    ruleset.allow(*find_listable_directories(), rules=FSAccess.READ_DIR)
    for path in find_readable_paths(check_directories):
        ruleset.allow(path, rules=READ_ACCESS if path.is_dir() else FSAccess.READ_FILE)
    ruleset.allow(workspace)
    return ruleset


def apply_rulesets(read_ruleset: Ruleset, scratch_directory: Path) -> None:
    """Limit reading to `read_ruleset`, and writing to `scratch_directory` and /dev/null."""
    _clear_errno()
    # `FSAccess.all()` is every right that this kernel's Landlock version supports.
    write_ruleset = Ruleset(FSAccess.all() & ~READ_ACCESS)
    write_ruleset.allow(os.devnull, rules=FSAccess.WRITE_FILE)
    write_ruleset.allow(scratch_directory, rules=SCRATCH_ACCESS & write_ruleset.restrict_rules)
    for ruleset in (read_ruleset, write_ruleset):
        ruleset.apply()
        os.close(ruleset._fd)  # The landlock package leaves it open.


def _clear_errno() -> None:
    """Work around the landlock package, which treats a stale errno as its own failure."""
    ctypes.set_errno(0)
