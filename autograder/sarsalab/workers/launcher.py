"""Starts workers, each with its own scratch directory and a minimal environment."""

import json
import math
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil

from sarsalab.workers.client import (
    EXIT_TIMEOUT_SECONDS,
    STARTUP_TIMEOUT_SECONDS,
    WorkerClient,
    WorkerStartError,
    convert_os_errors,
)
from sarsalab.workers.fork_server import StartupOptions
from sarsalab.workers.limits import Limits
from sarsalab.workers.package_loader import Package
from sarsalab.workers.scratch import create_scratch_directory

CAN_FORK = sys.platform == "linux"

# The only variables that a worker inherits. Python or NumPy may need them in order to start.
INHERITED_VARIABLES = (
    "SYSTEMROOT",
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "OPENBLAS_CORETYPE",
    "OPENBLAS_L2_SIZE",
)
INHERITED_WINDOWS_VARIABLES = ("PATH", "USERPROFILE")
FIXED_VARIABLES = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "Agg",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
REQUIRED_LIBRARIES = ("numpy", "gymnasium", "psutil")

# Imports the same copy of sarsalab as the grader, without leaving its directory on `sys.path`.
BOOTSTRAP_SOURCE = """
import json, sys
package_root, library_directories, options = json.loads(sys.argv.pop())
sys.path.insert(0, package_root)
import sarsalab
del sys.path[0]
sys.path += [directory for directory in library_directories if directory not in sys.path]
from sarsalab.workers import fork_server
fork_server.main(options)
"""


class _ForkServer(NamedTuple):
    process: subprocess.Popen[bytes]
    control_socket: socket.socket


class _RunningWorker(NamedTuple):
    client: WorkerClient
    terminate: Callable[[], int]  # Kills the worker and returns its exit code.


class Launcher:
    """Starts one worker at a time. Call `close` when no more workers are needed.

    Args:
        checks_package: The assignment's public checks, which every worker imports.
        limits: The limits of each worker.
        sandbox_module: The name of a module whose `prepare_sandbox` restricts each worker, or None
            for no sandbox. It is passed by name because students do not receive that module.
    """

    def __init__(
        self, checks_package: Package, limits: Limits, sandbox_module: str | None = None
    ) -> None:
        self._checks_package = checks_package
        self._limits = limits
        self._sandbox_module = sandbox_module
        self._fork_server: _ForkServer | None = None
        self._workspace: str | None = None  # The parent of sandboxed workers' scratch directories.
        self._remaining_seconds = math.inf
        self._cleanup = ExitStack()

    def start_fork_server(self) -> None:
        """Start the fork server if needed. Its imports then overlap with the grader's own work."""
        if not CAN_FORK or self._fork_server:
            return
        with convert_os_errors("start the fork server"), ExitStack() as on_error:
            if self._sandbox_module:
                self._workspace = self._cleanup.enter_context(create_scratch_directory())
            control_socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
            on_error.enter_context(control_socket)
            control_socket.settimeout(STARTUP_TIMEOUT_SECONDS)
            with server_socket:
                process = _start_interpreter(
                    self._build_options(self._workspace),
                    stdin=server_socket.fileno(),
                    stdout=subprocess.DEVNULL,
                    working_directory=os.sep,
                )
            on_error.pop_all()
        self._fork_server = _ForkServer(process, control_socket)

    def start_shared_time_limit(self) -> None:
        """Make all workers until the next call share one `Limits.seconds_per_exercise`.

        By default each worker has the whole limit, although one exercise may take several workers:
        one for each version of its code, and one for each retry.
        """
        self._remaining_seconds = self._limits.seconds_per_exercise

    @contextmanager
    def start_worker(self) -> Iterator[WorkerClient]:
        """Start a worker, and kill it and delete its scratch directory afterwards.

        Yields:
            The client of a worker that is ready for requests.

        Raises:
            GraderError: If the worker cannot start. It is also raised on leaving the block if the
                environment failed in the meantime, so use no result before the block has ended.
        """
        with ExitStack() as cleanup:
            try:
                self.start_fork_server()
                with convert_os_errors("start a worker"):
                    scratch = cleanup.enter_context(create_scratch_directory(self._workspace))
                    start = self._fork_worker if CAN_FORK else self._spawn_worker
                    client, terminate = start(scratch, cleanup)
                client.wait_until_ready()
                client.remaining_seconds = self._remaining_seconds
                yield client
                self._remaining_seconds -= client.get_charged_seconds()
                client.validate_environment()
                with convert_os_errors("stop a worker"):
                    client.validate_exit_code(terminate())
            except BaseException:
                # The state of the fork server is unknown. Closing it also kills its worker.
                self._stop_fork_server()
                cleanup.close()
                self.close()
                raise

    def close(self) -> None:
        """Stop the fork server and delete its files. A later `start_worker` starts a new one."""
        self._stop_fork_server()
        self._cleanup.close()
        self._workspace = None

    def _stop_fork_server(self) -> None:
        if not self._fork_server:
            return
        process, control_socket = self._fork_server
        self._fork_server = None
        control_socket.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_TIMEOUT_SECONDS)
        process.kill()
        process.wait()

    def _build_options(self, workspace: str | None) -> StartupOptions:
        return StartupOptions(
            is_fork_server=CAN_FORK,
            checks_package=self._checks_package,
            sandbox_module=self._sandbox_module,
            workspace=workspace,
            memory_mb=self._limits.memory_mb,
        )

    def _fork_worker(self, scratch_directory: str, cleanup: ExitStack) -> _RunningWorker:
        assert self._fork_server
        control_socket = self._fork_server.control_socket
        with ExitStack() as worker_ends, ExitStack() as on_error:
            worker_read_fd, request_fd = os.pipe()
            worker_ends.callback(os.close, worker_read_fd)
            request_pipe = on_error.enter_context(os.fdopen(request_fd, "wb"))
            reply_fd, worker_write_fd = os.pipe()
            worker_ends.callback(os.close, worker_write_fd)
            reply_pipe = on_error.enter_context(os.fdopen(reply_fd, "rb"))
            try:
                path = os.fsencode(scratch_directory)
                socket.send_fds(control_socket, [path], [worker_read_fd, worker_write_fd])
                process = psutil.Process(_receive_integer(control_socket))
            except ConnectionError as error:
                raise WorkerStartError("The fork server exited before it forked.") from error
            on_error.pop_all()
        client = WorkerClient(process, request_pipe, reply_pipe, self._limits, scratch_directory)
        cleanup.callback(client.close_pipes)
        return _RunningWorker(client, partial(_terminate_forked_worker, control_socket))

    def _spawn_worker(self, scratch_directory: str, cleanup: ExitStack) -> _RunningWorker:
        process = _start_interpreter(
            self._build_options(scratch_directory),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            working_directory=scratch_directory,
        )
        assert process.stdin and process.stdout
        terminate = partial(_terminate_spawned_worker, process)
        with ExitStack() as on_error:
            on_error.callback(terminate)
            handle = psutil.Process(process.pid)
            on_error.pop_all()
        client = WorkerClient(
            handle, process.stdin, process.stdout, self._limits, scratch_directory
        )
        cleanup.callback(client.close_pipes)
        cleanup.callback(terminate)
        return _RunningWorker(client, terminate)


def _terminate_forked_worker(control_socket: socket.socket) -> int:
    # This fails if the fork server has died, which may be why its worker did.
    control_socket.send(b".")
    return _receive_integer(control_socket)


def _terminate_spawned_worker(process: subprocess.Popen[bytes]) -> int:
    if process.returncode is None:
        with suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
    return process.wait()


def _receive_integer(control_socket: socket.socket) -> int:
    if reply := control_socket.recv(32):
        return int(reply)
    raise ConnectionError("the fork server has exited")


def _start_interpreter(
    options: StartupOptions, *, stdin: int, stdout: int, working_directory: str
) -> subprocess.Popen[bytes]:
    package_root = str(Path(__file__).parents[2])
    argument = json.dumps([package_root, _find_library_directories(), options])
    return subprocess.Popen(
        [sys.executable, "-P", "-c", BOOTSTRAP_SOURCE, argument],
        stdin=stdin,
        stdout=stdout,
        cwd=working_directory,
        env=_build_environment(),
        start_new_session=True,  # Only the grader should receive Ctrl-C.
    )


def _find_library_directories() -> list[str]:
    """Return the `sys.path` entries from which the grader imports `REQUIRED_LIBRARIES`."""
    specs = map(find_spec, REQUIRED_LIBRARIES)
    return [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]


def _build_environment() -> dict[str, str]:
    names = list(INHERITED_VARIABLES)
    if os.name == "nt":
        names += INHERITED_WINDOWS_VARIABLES
    return {name: os.environ[name] for name in names if name in os.environ} | FIXED_VARIABLES
