"""Sets a worker's working directory, resource limits, capabilities and lifetime."""

import ctypes
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

from sarsalab.workers.limits import BYTES_PER_MB
from sarsalab.workers.scratch import MAX_FILE_MB

MAX_OPEN_FILES = 64
# Libraries and thread stacks reserve address space that never becomes resident.
ADDRESS_SPACE_HEADROOM_MB = 512
# The hard limit on writable memory, relative to `Limits.memory_mb`. It bounds how far a worker can
# overshoot between two polls, which matters in a small container.
WRITABLE_MEMORY_FACTOR = 1.5

# From <linux/prctl.h> and <linux/capability.h>.
PR_SET_PDEATHSIG = 1
PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION_3 = 0x20080522
CAP_DAC_OVERRIDE = 1

_libc = ctypes.CDLL(None, use_errno=True)


def call_prctl(option: int, first_argument: int, second_argument: int = 0) -> None:
    """Call prctl(2), and raise `OSError` if it fails."""
    arguments = map(ctypes.c_ulong, (first_argument, second_argument, 0, 0))
    _check_status(_libc.prctl(option, *arguments))


def use_scratch_directory(scratch_directory: Path) -> None:
    """Make `scratch_directory` the working, home and temporary directory."""
    os.chdir(scratch_directory)
    os.umask(0o077)
    os.environ.update(HOME=str(scratch_directory), TMPDIR=str(scratch_directory))
    tempfile.tempdir = str(scratch_directory)


def limit_resources(memory_mb: int) -> None:
    """Set the hard limits that protect the machine between two polls of the watchdog."""
    limits = {
        resource.RLIMIT_FSIZE: MAX_FILE_MB * BYTES_PER_MB,
        resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 1,  # Unlike 0, this also prevents dumps piped to a crash reporter.
    }
    if sys.platform == "linux":  # macOS does not enforce memory limits.
        limits |= _compute_memory_limits(memory_mb)
    for resource_id, limit in limits.items():
        _, inherited_limit = resource.getrlimit(resource_id)
        if inherited_limit != resource.RLIM_INFINITY:
            limit = min(limit, inherited_limit)
        resource.setrlimit(resource_id, (limit, limit))


def drop_capabilities() -> None:
    """Drop every capability except CAP_DAC_OVERRIDE, and forbid gaining new ones.

    Root needs that capability to use a Python in another user's private home directory. It does
    not bypass Landlock.
    """
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    # The effective, permitted and inheritable sets: first their low words, then their high words.
    capability_sets = (ctypes.c_uint32 * 6)()
    _check_status(_libc.capget(header, capability_sets))
    retained = capability_sets[0] & (1 << CAP_DAC_OVERRIDE)
    _check_status(_libc.capset(header, (ctypes.c_uint32 * 6)(retained, retained)))
    call_prctl(PR_SET_NO_NEW_PRIVS, 1)


def set_parent_death_signal(parent_pid: int) -> None:
    """Make the kernel kill this process when its parent exits.

    Args:
        parent_pid: The process that prepared the sandbox. Without a fork server it is this one.
    """
    call_prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if parent_pid not in (os.getpid(), os.getppid()):  # It exited before the call above.
        os._exit(1)


def _compute_memory_limits(memory_mb: int) -> dict[int, int]:
    """Return the limits on address space and writable memory, on top of the current usage."""
    page_counts = Path("/proc/self/statm").read_bytes().split()
    mapped_bytes = int(page_counts[0]) * resource.getpagesize()
    writable_bytes = int(page_counts[5]) * resource.getpagesize()
    address_space_mb = memory_mb + ADDRESS_SPACE_HEADROOM_MB
    writable_mb = int(memory_mb * WRITABLE_MEMORY_FACTOR)
    return {
        resource.RLIMIT_AS: mapped_bytes + address_space_mb * BYTES_PER_MB,
        resource.RLIMIT_DATA: writable_bytes + writable_mb * BYTES_PER_MB,
    }


def _check_status(status: int) -> None:
    if status != 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, os.strerror(error_number))
