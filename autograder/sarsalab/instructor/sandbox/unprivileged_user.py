"""The fallback for root without Landlock: a worker runs as a user that owns no other files."""

import atexit
import glob
import os
import pwd
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# No distribution assigns these IDs, and they are still mapped in a rootless container.
UNASSIGNED_USER_IDS = range(60_800, 61_184)
# The usual locations of world-writable directories.
SHARED_DIRECTORY_PATTERNS = ("/tmp", "/tmp/.*", "/tmp/*", "/var/*", "/var/*/*", "/dev/*", "/run/*")


class UnprivilegedUser:
    """A user ID reserved for one fork server, so that concurrent workers cannot share files.

    Args:
        workspace: The directory that the workers must traverse to reach their scratch directories.
    """

    def __init__(self, workspace: Path) -> None:
        self._lock_socket = socket.socket(socket.AF_UNIX)
        self._user_id = _reserve_user_id(self._lock_socket)
        self._shared_directories = set(_iter_world_writable_directories())
        workspace.chmod(0o711)
        atexit.register(self._delete_leftover_files)

    def switch_user(self, scratch_directory: Path) -> None:
        """Give `scratch_directory` to this user, and permanently switch the process to it."""
        self._lock_socket.close()
        self._delete_leftover_files()
        os.chown(scratch_directory, self._user_id, self._user_id)
        os.setgroups([])
        os.setresgid(self._user_id, self._user_id, self._user_id)
        os.setresuid(self._user_id, self._user_id, self._user_id)

    def _delete_leftover_files(self) -> None:
        """Delete what earlier workers wrote to shared directories, so no later one can read it."""
        for directory in filter(Path.is_dir, self._shared_directories):
            for path in directory.iterdir():
                with suppress(FileNotFoundError):  # Other programs delete their files meanwhile.
                    if path.lstat().st_uid == self._user_id:
                        # Unlike `shutil.rmtree`, rm handles a tree of any depth.
                        subprocess.run(["rm", "-rf", path], check=True)


def _reserve_user_id(lock_socket: socket.socket) -> int:
    """Lock a free ID by binding an abstract socket, which is released however the process ends."""
    for user_id in UNASSIGNED_USER_IDS:
        if _has_account(user_id):
            continue
        with suppress(OSError):  # Another process holds the lock.
            lock_socket.bind(f"\0sarsalab-user-{user_id}")
            return user_id
    raise OSError(f"Every user ID in {UNASSIGNED_USER_IDS} is in use.")


def _has_account(user_id: int) -> bool:
    try:
        pwd.getpwuid(user_id)
    except KeyError:
        return False
    return True


def _iter_world_writable_directories() -> Iterator[Path]:
    candidates = [path for pattern in SHARED_DIRECTORY_PATTERNS for path in glob.glob(pattern)]
    for path in map(Path, [tempfile.gettempdir(), *candidates]):
        with suppress(OSError):
            if path.is_dir() and path.stat().st_mode & stat.S_IWOTH:
                yield path.resolve()
