"""The grader's connection to one worker.

Every failure is attributed either to the student's code or to the environment. The first kind
stops the worker with a `StopReason`, which costs the exercise. The second kind raises
`GraderError`, so it never becomes a score.
"""

import errno
import math
import os
import secrets
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

import psutil

from sarsalab.errors import GraderError
from sarsalab.workers.comparison import matches_shape
from sarsalab.workers.limits import BYTES_PER_MB, Limits, StopReason
from sarsalab.workers.probe import Case, Probe, ProbeResult, get_probe_name, get_result_shape
from sarsalab.workers.protocol import (
    IO_ERROR_EXIT_CODE,
    CaseResult,
    Heartbeat,
    InvalidMessageError,
    Ready,
    Request,
    WorkerMessage,
    decode_worker_message,
    encode_message,
)
from sarsalab.workers.scratch import measure_scratch_usage, validate_free_space
from sarsalab.workers.server import load_starter, load_statement
from sarsalab.workers.watchdog import (
    POLL_INTERVAL_SECONDS,
    RequestLimits,
    RequestProgress,
    Watchdog,
)

STARTUP_TIMEOUT_SECONDS = 120
EXIT_TIMEOUT_SECONDS = 5

MAX_BYTES_PER_REQUEST = 16_000_000
# Decoded results take about ten times their JSON size in the grader's memory, so the total that a
# worker may send is a fraction of its own memory limit.
MAX_BYTES_PER_MB_OF_MEMORY = BYTES_PER_MB // 16

# Exit codes that the code in a worker does not cause by accident. The out-of-memory killer sends
# SIGKILL. Windows has no SIGKILL, and no negative exit codes.
ENVIRONMENT_EXIT_CODES = (IO_ERROR_EXIT_CODE, -signal.SIGTERM, -getattr(signal, "SIGKILL", 9))


class WorkerStartError(GraderError):
    """A worker, or the fork server, exited before the worker was ready."""


@contextmanager
def convert_os_errors(action: str) -> Iterator[None]:
    """Re-raise a failed system call as a `GraderError` that reads "Could not `action`"."""
    try:
        yield
    except (OSError, psutil.Error) as error:
        raise GraderError(f"Could not {action}: {error}") from error


class _BackgroundCall(threading.Thread):
    """Runs blocking pipe I/O in a thread, because pipes cannot be polled on Windows."""

    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._function = function
        self.error: BaseException | None = None
        try:
            self.start()
        except RuntimeError as error:
            raise GraderError(f"Could not start a thread to read from a worker: {error}") from error

    def run(self) -> None:
        try:
            self._function()
        except BaseException as error:
            self.error = error

    def wait_for_completion(self, timeout: float) -> bool:
        self.join(timeout)
        return not self.is_alive()


@dataclass
class _PendingRequest:
    """A request and its replies so far. The I/O thread updates it and the main thread reads it."""

    request: Request
    result_shape: object
    latest_heartbeat: Heartbeat
    heartbeat_count: int = 0
    results: list[ProbeResult] = field(default_factory=list)

    def get_progress(self) -> RequestProgress:
        return RequestProgress(len(self.results), self.heartbeat_count, self.latest_heartbeat)


class WorkerClient:
    """Sends requests to a worker and enforces its limits. `Launcher.start_worker` creates it.

    Attributes:
        stop_reason: Why the worker was stopped, or None while it accepts requests.
        remaining_seconds: What is left of a time limit that this worker shares with earlier ones.
    """

    def __init__(
        self,
        process: psutil.Process,
        request_pipe: IO[bytes],
        reply_pipe: IO[bytes],
        limits: Limits,
        scratch_directory: str,
    ) -> None:
        self.stop_reason: StopReason | None = None
        self.remaining_seconds = math.inf
        self._process = process
        self._request_pipe = request_pipe
        self._reply_pipe = reply_pipe
        self._limits = limits
        self._scratch_directory = scratch_directory
        self._remaining_bytes = limits.memory_mb * MAX_BYTES_PER_MB_OF_MEMORY
        self._request_ids: set[str] = set()
        self._io_call: _BackgroundCall | None = None
        self._grader_error: GraderError | None = None
        self._has_student_code = False
        self._has_exited_by_itself = False

    def wait_until_ready(self) -> None:
        """Wait for the worker's `Ready` message.

        Raises:
            WorkerStartError: If the worker exits first.
            GraderError: If it sends anything else, or nothing within the startup timeout.
        """
        self._io_call = _BackgroundCall(self._receive_ready)
        if not self._io_call.wait_for_completion(STARTUP_TIMEOUT_SECONDS):
            raise GraderError(f"A worker did not start within {STARTUP_TIMEOUT_SECONDS} s.")
        if isinstance(self._io_call.error, EOFError):
            raise WorkerStartError("A worker process could not start.")
        if error := self._io_call.error:
            raise GraderError(f"A worker did not report that it is ready: {error!r}") from error
        with convert_os_errors("measure a worker"):
            # In a virtual environment on Windows, python.exe only launches the real interpreter.
            if psutil.WINDOWS and (descendants := self._process.children(recursive=True)):
                self._process = descendants[-1]
            self._watchdog = Watchdog(self._process, self._limits, self._scratch_directory)

    def get_cpu_seconds(self) -> float:
        """Return the worker's CPU time, or 0 if the process no longer exists."""
        with convert_os_errors("measure a worker"):
            return self._watchdog.get_cpu_seconds()

    def get_charged_seconds(self) -> float:
        """Return the CPU time and blocked time that count toward the exercise's limit."""
        with convert_os_errors("measure a worker"):
            return self._watchdog.get_charged_seconds()

    def run_probe(
        self, probe: Probe, cases: Sequence[Case], timeout_multiplier: float = 1, steps_due: int = 0
    ) -> list[ProbeResult]:
        """Run a probe in the worker, once for each case.

        Args:
            probe: The function to run. The worker looks it up by name.
            cases: The keyword arguments for each call.
            timeout_multiplier: A factor applied to `Limits.seconds_per_call`.
            steps_due: If positive, the worker is stopped as soon as its measured rate shows that
                this many steps would exceed `Limits.seconds_per_exercise`.

        Returns:
            One result per case. If the worker is stopped, the list may be shorter, and its last
            item has the key "stopped".

        Raises:
            GraderError: If the environment or the protocol fails. Every later call raises it too.
        """
        if self._grader_error:
            raise self._grader_error
        request = Request(secrets.token_hex(8), get_probe_name(probe), list(cases))
        pending = _PendingRequest(request, get_result_shape(probe), Heartbeat(request.request_id))
        if not self.stop_reason:
            try:
                with convert_os_errors("monitor a worker"):
                    self._prepare_request(probe, timeout_multiplier, steps_due)
                    self._run_request(pending)
            except GraderError as error:
                self._grader_error = error
                raise
        if not self.stop_reason:
            return pending.results
        heartbeat = pending.latest_heartbeat
        stop = ProbeResult(stopped=self.stop_reason, origin=heartbeat.origin, line=heartbeat.line)
        return [*pending.results[: len(cases) - 1], stop]

    def validate_environment(self) -> None:
        """Confirm, after the last request, that no failure of the environment affected a result.

        Raises:
            GraderError: If a request raised one, even if its caller caught it, or if the disk
                lacks the space that the worker was entitled to.
        """
        if self._grader_error:
            raise self._grader_error
        if self._has_student_code and self.stop_reason != "files":
            with convert_os_errors("measure the free disk space"):
                validate_free_space(self._scratch_directory, self._process.pid)

    def validate_exit_code(self, exit_code: int) -> None:
        """Raise `GraderError` if the worker's exit code shows that the environment ended it."""
        if self._has_exited_by_itself and exit_code in ENVIRONMENT_EXIT_CODES:
            raise GraderError(
                f"A worker ended with exit code {exit_code}: it had an I/O error, or another "
                "process killed it. The machine may be out of memory."
            )

    def close_pipes(self) -> None:
        """Close both pipes. Call this after the worker has ended."""
        # Closing a pipe would block while the I/O thread is still using it.
        if self._io_call and not self._io_call.wait_for_completion(EXIT_TIMEOUT_SECONDS):
            return
        for pipe in (self._request_pipe, self._reply_pipe):
            with suppress(OSError):
                pipe.close()

    def _prepare_request(self, probe: object, timeout_multiplier: float, steps_due: int) -> None:
        if probe is load_statement and not self._has_student_code:
            validate_free_space(self._scratch_directory, self._process.pid)
            self._has_student_code = True

        step_seconds = self._limits.seconds_per_call * timeout_multiplier
        total_seconds = self.remaining_seconds
        if probe is load_starter or probe is load_statement:
            # A statement that is stopped is left out of other exercises too, so loading gets its
            # full timeout even when earlier workers have used up the shared limit.
            total_seconds = max(total_seconds, step_seconds + self._limits.seconds_per_call)
        total_seconds = min(total_seconds, self._limits.seconds_per_exercise)
        self._watchdog.start_request(RequestLimits(step_seconds, total_seconds, steps_due))

    def _run_request(self, pending: _PendingRequest) -> None:
        data = encode_message(pending.request)
        self._request_ids.add(pending.request.request_id)
        self._io_call = _BackgroundCall(lambda: self._exchange_messages(data, pending))
        while not self._io_call.wait_for_completion(POLL_INTERVAL_SECONDS):
            if stop_reason := self._watchdog.poll(pending.get_progress()):
                self._stop_worker(stop_reason)
                return

        # A short request ends before the first poll. This check also comes before the errors,
        # since a worker that has exceeded the limit is itself to blame for a full disk.
        usage = measure_scratch_usage(
            self._scratch_directory, self._process.pid, include_mappings=False
        )
        if usage.is_over_limit:
            self._stop_worker("files")
        elif self._io_call.error:
            self._stop_worker(_classify_io_error(self._io_call.error))

    def _stop_worker(self, stop_reason: StopReason) -> None:
        """Kill the worker now, so that it cannot keep allocating while the checks finish."""
        self.stop_reason = stop_reason
        if stop_reason == "crash" and _wait_for_exit(self._process):
            self._has_exited_by_itself = True
            return
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    # The remaining methods run in the I/O thread.

    def _receive_ready(self) -> None:
        message = self._receive_message(MAX_BYTES_PER_REQUEST)
        if not isinstance(message, Ready):
            raise InvalidMessageError(f"Expected Ready, but received {type(message).__name__}.")

    def _exchange_messages(self, request_data: bytes, pending: _PendingRequest) -> None:
        self._request_pipe.write(request_data)
        self._request_pipe.flush()
        reserved_bytes = max(self._remaining_bytes - MAX_BYTES_PER_REQUEST, 0)
        while len(pending.results) < len(pending.request.cases):
            message = self._receive_message(self._remaining_bytes - reserved_bytes)
            if isinstance(message, Ready) or message.request_id not in self._request_ids:
                raise InvalidMessageError("The message does not answer any request.")
            if isinstance(message, CaseResult):
                _validate_case_result(message, pending)
                pending.results.append(message.result)
            # A heartbeat may arrive just after the last result of its request. It is then ignored.
            elif message.request_id == pending.request.request_id:
                pending.latest_heartbeat = message
                pending.heartbeat_count += 1

    def _receive_message(self, max_bytes: int) -> WorkerMessage:
        data = self._reply_pipe.readline(max_bytes)
        self._remaining_bytes -= len(data)
        if data.endswith(b"\n"):
            return decode_worker_message(data)
        if len(data) == max_bytes:
            raise InvalidMessageError("The worker sent too much data.")
        raise EOFError


def _validate_case_result(message: CaseResult, pending: _PendingRequest) -> None:
    expected = (pending.request.request_id, len(pending.results))
    actual = (message.request_id, message.case_index)
    # Stray output cannot contain a valid request ID, so this is a failure of the protocol.
    if actual != expected:
        raise GraderError(f"A worker answered (request, case) {actual}, but {expected} was due.")
    if message.environment_errno:
        reason = os.strerror(message.environment_errno)
        raise GraderError(f"A system call in a worker failed: {reason}.")
    if "value" in message.result and not matches_shape(
        pending.result_shape, message.result["value"]
    ):
        raise InvalidMessageError("The value does not have the probe's declared shape.")


def _classify_io_error(error: BaseException) -> StopReason:
    """Return the stop reason for an error that the worker caused, or raise `GraderError`."""
    if isinstance(error, InvalidMessageError):
        return "garbled"
    if isinstance(error, EOFError | BrokenPipeError):
        return "crash"
    # Windows reports a write to a closed pipe as EINVAL.
    if psutil.WINDOWS and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return "crash"
    if isinstance(error, GraderError):
        raise error
    raise GraderError(f"Could not communicate with a worker: {error!r}") from error


def _wait_for_exit(process: psutil.Process) -> bool:
    """Return whether the process exits within the timeout. Its parent still has to reap it."""
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    with suppress(psutil.NoSuchProcess):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
    return True
