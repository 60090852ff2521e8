"""Applies the Linux restrictions in the order that they require."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sarsalab.instructor.sandbox import landlock_rules, process_limits, seccomp_filter
from sarsalab.instructor.sandbox.unprivileged_user import UnprivilegedUser


def prepare_restrictions(
    workspace: Path, check_directories: Sequence[str]
) -> Callable[[Path], None]:
    """Build the file system rules and the system call filter that all workers share.

    Args:
        workspace: The worker's scratch directory, or a directory that holds only that one.
        check_directories: The directories of the assignment's public checks.

    Returns:
        A function that restricts the calling process, given its scratch directory.
    """
    parent_pid = os.getpid()
    compiled_filter = seccomp_filter.compile_filter()
    restrict_file_access: Callable[[Path], None]
    if landlock_rules.has_landlock():
        read_ruleset = landlock_rules.build_read_ruleset(workspace, check_directories)
        restrict_file_access = partial(landlock_rules.apply_rulesets, read_ruleset)
    else:
        restrict_file_access = UnprivilegedUser(workspace).switch_user

    def apply_restrictions(scratch_directory: Path) -> None:
        restrict_file_access(scratch_directory)
        process_limits.drop_capabilities()
        # A change of user clears the parent-death signal, so this must come after it.
        process_limits.set_parent_death_signal(parent_pid)
        # The filter forbids the system calls used above, so it must come last.
        seccomp_filter.apply_filter(compiled_filter)

    return apply_restrictions
