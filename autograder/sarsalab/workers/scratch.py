"""The scratch directory, which is the only location where a sandboxed worker can write."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sarsalab.errors import GraderError
from sarsalab.workers.limits import BYTES_PER_MB

MAX_ENTRIES = 200
MAX_TOTAL_MB = 64
MAX_FILE_MB = 16  # The sandbox enforces this one, through RLIMIT_FSIZE.
# Files below the system's maximum path length could not be counted, so long paths are refused.
MAX_PATH_LENGTH = 1000


@dataclass
class ScratchUsage:
    """The files and directories that a worker has created."""

    entry_count: int = 0
    total_bytes: int = 0
    has_long_path: bool = False

    @property
    def is_over_limit(self) -> bool:
        """Whether the usage exceeds any limit of the scratch directory."""
        return (
            self.entry_count > MAX_ENTRIES
            or self.total_bytes > MAX_TOTAL_MB * BYTES_PER_MB
            or self.has_long_path
        )


@contextmanager
def create_scratch_directory(parent_directory: str | None = None) -> Iterator[str]:
    """Yield the path of a new temporary directory, and delete it afterwards."""
    directory = tempfile.TemporaryDirectory(
        prefix="sarsalab-", dir=parent_directory, ignore_cleanup_errors=True
    )
    try:
        yield directory.name
    finally:
        try:
            directory.cleanup()
        except RecursionError:  # The tree is deeper than Python's recursion limit.
            subprocess.run(["rm", "-rf", directory.name], check=False)


def measure_scratch_usage(
    directory: str, worker_pid: int, *, include_mappings: bool = True
) -> ScratchUsage:
    """Measure a worker's files. On Linux this includes deleted files that it still holds.

    Args:
        directory: The worker's scratch directory.
        worker_pid: The worker's process ID.
        include_mappings: Whether to also look for deleted files that are only memory-mapped,
            which takes several times as long.

    Returns:
        The usage. Counting may stop early once a limit is exceeded.
    """
    usage = _scan_directory_tree(directory)
    if sys.platform == "linux":
        sizes_by_inode = _find_deleted_open_files(worker_pid)
        if include_mappings:
            # Reading the size of a mapped file takes privileges, so the maximum is assumed.
            for inode in _find_deleted_mapped_inodes(worker_pid, directory):
                sizes_by_inode.setdefault(inode, MAX_FILE_MB * BYTES_PER_MB)
        usage.entry_count += len(sizes_by_inode)
        usage.total_bytes += sum(sizes_by_inode.values())
    return usage


def validate_free_space(directory: str, worker_pid: int) -> None:
    """Confirm that the file system can hold all that a worker is allowed to write.

    Student code may catch the error from a full disk and return a wrong value, so the error
    itself is not a reliable signal.

    Args:
        directory: The worker's scratch directory.
        worker_pid: The worker's process ID.

    Raises:
        GraderError: If the free space or the free inodes do not cover the scratch limits.
    """
    usage = measure_scratch_usage(directory, worker_pid, include_mappings=False)
    free_bytes = shutil.disk_usage(directory).free
    is_full = free_bytes + usage.total_bytes < MAX_TOTAL_MB * BYTES_PER_MB
    if sys.platform != "win32":
        file_system = os.statvfs(directory)
        # A file system that allocates inodes on demand reports a total of 0.
        if file_system.f_files and file_system.f_favail + usage.entry_count < MAX_ENTRIES:
            is_full = True
    if is_full:
        raise GraderError(
            f"The disk that holds {directory} is full: a worker needs space for {MAX_TOTAL_MB} MB "
            f"in {MAX_ENTRIES} files, and {free_bytes // 1024} kB are free. Free some space, or "
            "set TMPDIR to a directory on another disk."
        )


def _scan_directory_tree(root: str) -> ScratchUsage:
    usage = ScratchUsage()
    pending_directories = [root]
    while pending_directories:
        # The worker may delete an entry during the scan.
        with suppress(OSError), os.scandir(pending_directories.pop()) as entries:
            for entry in entries:
                usage.entry_count += 1
                usage.total_bytes += entry.stat(follow_symlinks=False).st_size
                usage.has_long_path = len(entry.path) > MAX_PATH_LENGTH
                if usage.is_over_limit:
                    return usage
                if entry.is_dir(follow_symlinks=False):
                    pending_directories.append(entry.path)
    return usage


def _find_deleted_open_files(pid: int) -> dict[int, int]:
    """Return the size of each deleted file that the process has open, by inode."""
    sizes_by_inode = {}
    # The process may exit, or close a descriptor, during the scan.
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                status = descriptor.stat()
                if stat.S_ISREG(status.st_mode) and status.st_nlink == 0:
                    sizes_by_inode[status.st_ino] = status.st_size
    return sizes_by_inode


def _find_deleted_mapped_inodes(pid: int, directory: str) -> set[int]:
    """Return the inodes of the deleted files from `directory` that the process has mapped."""
    try:
        mappings = Path(f"/proc/{pid}/maps").read_bytes()
    except OSError:
        return set()
    # Only the unique last component is compared, because the kernel resolves symbolic links.
    directory_name = os.fsencode(os.path.basename(directory))
    if directory_name not in mappings:
        return set()
    # The columns are: address range, permissions, offset, device, inode, path.
    return {
        int(line.split()[4])
        for line in mappings.split(b"\n")
        if directory_name in line and line.endswith(b" (deleted)")
    }
