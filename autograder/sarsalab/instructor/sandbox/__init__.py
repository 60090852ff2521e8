"""The sandbox in which the operating system confines student code. See docs/containment.md.

Most submodules can be imported only on some operating systems, so they are imported lazily.
"""

import importlib
import os
import platform
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from sarsalab.errors import UsageError
lazy from sarsalab.instructor.permissions import is_accessible_to_others, list_solution_directories
lazy from sarsalab.instructor.sandbox.landlock_rules import has_landlock
lazy from sarsalab.instructor.sandbox.linux import prepare_restrictions
lazy from sarsalab.instructor.sandbox.process_limits import limit_resources, use_scratch_directory
lazy from sarsalab.instructor.sandbox.read_allowlist import remove_unlistable_import_paths
lazy from sarsalab.instructor.sandbox.seatbelt import apply_profile
lazy from sarsalab.instructor.sandbox.self_test import run_self_test


def require_sandbox(
    *private_paths: Path, before_self_test: Callable[[], object] = lambda: None
) -> None:
    """Verify that the sandbox works on this machine.

    Args:
        *private_paths: What a worker must not read besides the bundled solutions, such as the
            directory of submissions.
        before_self_test: Called just before the self-test, which starts a new interpreter. Use it
            to start other work that can run concurrently.

    Raises:
        UsageError: If the sandbox is unavailable or fails its self-test. The message gives the
            cause and the remedy.
    """
    if problem := _find_sandbox_problem(private_paths, before_self_test):
        raise UsageError(
            f"Student code cannot be sandboxed here: {problem}. Or pass --uncontained, "
            "which lets it read and change all that you can."
        )


def needs_unprivileged_user() -> bool:
    """Return whether workers must run as another user, because this Linux kernel lacks Landlock."""
    return platform.system() == "Linux" and not has_landlock()


def prepare_sandbox(
    workspace: Path, check_directories: Sequence[str] = ()
) -> Callable[[Path, int], None]:
    """Do the slow part of the setup once, in the process that forks the workers or becomes one.

    Args:
        workspace: The worker's scratch directory, or a directory that holds only that one.
        check_directories: The directories of the assignment's public checks.

    Returns:
        The function `apply_sandbox(scratch_directory, memory_mb)`. A worker must call it while it
        has a single thread. Its effect is irreversible.
    """
    # A sandboxed worker cannot read this directory, so it needs these modules loaded in advance.
    for module_name in ("canary", "process_limits"):
        importlib.import_module(f"{__name__}.{module_name}")

    apply_restrictions: Callable[[Path], None]
    if platform.system() == "Darwin":
        apply_restrictions = partial(apply_profile, check_directories)
    else:
        apply_restrictions = prepare_restrictions(workspace, check_directories)

    def apply_sandbox(scratch_directory: Path, memory_mb: int) -> None:
        use_scratch_directory(scratch_directory)
        limit_resources(memory_mb)
        apply_restrictions(scratch_directory)
        remove_unlistable_import_paths()

    return apply_sandbox


def _find_sandbox_problem(
    private_paths: Sequence[Path], before_self_test: Callable[[], object]
) -> str | None:
    """Return why the sandbox cannot be used, with the remedy, or None if it works."""
    if platform.system() not in ("Linux", "Darwin"):
        return "that needs Linux or macOS. On Windows, grade in WSL2"
    if platform.system() == "Linux" and not _has_libseccomp():
        return "libseccomp is missing. Install your system's libseccomp2 or libseccomp package"
    if needs_unprivileged_user() and (problem := _find_user_isolation_problem(private_paths)):
        return problem
    before_self_test()
    return run_self_test()


def _has_libseccomp() -> bool:
    try:
        importlib.import_module("pyseccomp")
    except RuntimeError, OSError:
        return False
    return True


def _find_user_isolation_problem(private_paths: Sequence[Path]) -> str | None:
    if os.geteuid() != 0:
        return (
            "the kernel does not offer Landlock. Grade on Linux 5.13 or newer with landlock "
            "in its lsm= list (in a container, with Docker 23 or newer), or as root"
        )
    paths = [*list_solution_directories(), *private_paths]
    if exposed_paths := [str(path) for path in paths if is_accessible_to_others(path)]:
        return (
            "without Landlock it runs as another user, so only file modes protect the solutions "
            f"and grades. Run `chmod go= {shlex.join(exposed_paths)}`"
        )
    return None
