"""The entry point of the new interpreter that workers descend from.

This interpreter has never loaded a solution or a submission, so a worker cannot find one in its
memory. On Linux it is a fork server: it imports the checks once and forks one worker at a time.
On other systems it becomes the worker itself.

The fork server's standard input is a control socket. For each worker:

1. The launcher sends the scratch directory's path and the worker's two pipes.
2. The fork server forks, and replies with the process ID.
3. The launcher sends one byte when it has finished with the worker.
4. The fork server kills and reaps the worker, and replies with its exit code.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypedDict

from sarsalab.workers.package_loader import Package
from sarsalab.workers.server import serve_requests

MAX_PATH_BYTES = 4096

# Restricts the calling process, given its scratch directory and its memory limit in MB.
type ApplySandbox = Callable[[Path, int], None]


class StartupOptions(TypedDict):
    """The options that the launcher passes to the new interpreter, as JSON.

    Attributes:
        is_fork_server: Whether to fork workers. Otherwise this process is the worker, and its
            working directory is the scratch directory.
        checks_package: The package to import in advance. It arrives as a list of its fields.
        sandbox_module: The name of the module that provides `prepare_sandbox`, or None.
        workspace: The scratch directory or its parent. It is required for a sandbox.
        memory_mb: The memory limit of each worker.
    """

    is_fork_server: bool
    checks_package: Package
    sandbox_module: str | None
    workspace: str | None
    memory_mb: int


def main(options: StartupOptions) -> None:
    """Import the checks, then run as the fork server or as a single worker."""
    checks_package = Package(*options["checks_package"])
    checks_package.import_modules()
    apply_sandbox: ApplySandbox | None = None
    if options["sandbox_module"]:
        assert options["workspace"]
        sandbox = importlib.import_module(options["sandbox_module"])
        workspace = Path(options["workspace"])
        apply_sandbox = sandbox.prepare_sandbox(workspace, checks_package.directories)

    if not options["is_fork_server"]:
        _run_worker(os.dup(0), os.dup(1), Path.cwd(), apply_sandbox, options["memory_mb"])
    # Otherwise, a garbage collection in a worker would copy every page shared with this process.
    gc.freeze()
    with suppress(ConnectionError):  # The grader has exited.
        _serve_fork_requests(socket.socket(fileno=0), apply_sandbox, options["memory_mb"])


def _serve_fork_requests(
    control_socket: socket.socket, apply_sandbox: ApplySandbox | None, memory_mb: int
) -> None:
    while True:
        encoded_path, pipe_fds, _, _ = socket.recv_fds(control_socket, MAX_PATH_BYTES, 2)
        if not encoded_path:
            return
        request_fd, reply_fd = pipe_fds
        pid = os.fork()
        if pid == 0:
            scratch_directory = Path(os.fsdecode(encoded_path))
            _run_worker(
                request_fd, reply_fd, scratch_directory, apply_sandbox, memory_mb, is_forked=True
            )
        os.close(request_fd)
        os.close(reply_fd)
        try:
            control_socket.send(b"%d" % pid)
            control_socket.recv(1)  # This also returns if the grader exits.
        finally:
            exit_code = _kill_worker(pid)
        control_socket.send(b"%d" % exit_code)


def _kill_worker(pid: int) -> int:
    """Kill a worker and its process group, and return the worker's exit code."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    _, wait_status = os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(wait_status)


def _run_worker(
    request_fd: int,
    reply_fd: int,
    scratch_directory: Path,
    apply_sandbox: ApplySandbox | None,
    memory_mb: int,
    *,
    is_forked: bool = False,
) -> NoReturn:
    """Turn this process into a worker. It exits without running the fork server's cleanup."""
    try:
        if is_forked:
            os.setsid()
            os.chdir(scratch_directory)
            os.environ.update(HOME=str(scratch_directory), TMPDIR=str(scratch_directory))
        null_fd = os.open(os.devnull, os.O_RDWR)
        os.dup2(null_fd, 0)
        os.dup2(null_fd, 1)
        # Standard error stays open until the sandbox is applied, so that a failure is visible.
        if apply_sandbox:
            apply_sandbox(scratch_directory, memory_mb)
        os.dup2(null_fd, 2)
        os.close(null_fd)
        serve_requests(os.fdopen(request_fd, "rb"), os.fdopen(reply_fd, "wb"))
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(1)
