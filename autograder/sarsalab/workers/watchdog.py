"""Measures a worker from outside its process, and decides when it has exceeded a limit."""

import math
from dataclasses import dataclass

import psutil

from sarsalab.errors import GraderError
from sarsalab.workers.limits import BYTES_PER_MB, Limits, StopReason
from sarsalab.workers.protocol import HEARTBEAT_INTERVAL_SECONDS, Heartbeat
from sarsalab.workers.scratch import measure_scratch_usage

POLL_INTERVAL_SECONDS = 0.05
MAX_THREADS = 200

# This cap keeps a pause of the grader process from being charged to the student.
MAX_CPU_SECONDS_PER_POLL = 4 * POLL_INTERVAL_SECONDS

BLOCKED_STATUSES = (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE)
# Windows and macOS report a blocked process as running. There, a worker counts as idle when its
# heartbeats keep arriving, which shows that it is being scheduled, but it uses no more CPU time
# than the heartbeats take.
MAX_IDLE_CPU_SECONDS = 0.02
MIN_IDLE_TIMEOUT_SECONDS = 2

# A worker is stalled while it uses no CPU time and its next heartbeat is overdue. The usual causes
# are a suspended process, a hung disk or an overloaded machine, so the student is not charged.
HEARTBEAT_OVERDUE_SECONDS = 1
MAX_STALLED_SECONDS = 30


@dataclass(frozen=True)
class RequestLimits:
    """The time limits that apply during one request.

    Attributes:
        step_seconds: The time allowed for one case, or for one step of a case that counts steps.
        total_seconds: The time allowed since the worker became ready.
        steps_due: The number of steps that must fit in `Limits.seconds_per_exercise` at the
            measured rate. With 0, the rate is not checked.
    """

    step_seconds: float
    total_seconds: float
    steps_due: int = 0


@dataclass(frozen=True)
class RequestProgress:
    """What the grader has received for the current request."""

    result_count: int
    heartbeat_count: int
    latest_heartbeat: Heartbeat


@dataclass(frozen=True)
class _ProcessSample:
    cpu_seconds: float
    is_blocked: bool
    memory_mb: float
    thread_count: int


@dataclass
class _StepTimers:
    """The time spent since the worker last finished a case or a step."""

    cpu_seconds: float = 0
    blocked_seconds: float = 0
    idle_seconds: float = 0
    cpu_seconds_at_idle_start: float = -math.inf


class Watchdog:
    """Enforces the limits of one worker. Create it when the worker is ready."""

    def __init__(self, process: psutil.Process, limits: Limits, scratch_directory: str) -> None:
        self._process = process
        self._limits = limits
        self._scratch_directory = scratch_directory
        self._initial_cpu_seconds = self.get_cpu_seconds()
        self._total_blocked_seconds = 0.0
        self._total_stalled_seconds = 0.0
        self.start_request(RequestLimits(limits.seconds_per_call, limits.seconds_per_exercise))

    def start_request(self, request_limits: RequestLimits) -> None:
        """Reset the timers of the previous request."""
        self._request_limits = request_limits
        self._progress = RequestProgress(0, 0, Heartbeat(request_id=""))
        self._previous_cpu_seconds: float | None = None
        self._case_cpu_seconds = 0.0
        self._seconds_since_heartbeat = 0.0
        self._step = _StepTimers()

    def get_cpu_seconds(self) -> float:
        """Return the worker's CPU time, or 0 if the process no longer exists."""
        try:
            return _read_cpu_seconds(self._process)
        except psutil.NoSuchProcess:
            return 0.0

    def get_charged_seconds(self) -> float:
        """Return the CPU time and blocked time that count toward the exercise's limit."""
        cpu_seconds = max(self.get_cpu_seconds() - self._initial_cpu_seconds, 0)
        return cpu_seconds + self._total_blocked_seconds

    def poll(self, progress: RequestProgress) -> StopReason | None:
        """Measure the worker. Call this every `POLL_INTERVAL_SECONDS` during a request.

        Args:
            progress: The messages received for the request so far.

        Returns:
            The reason to stop the worker, or None if it is within its limits.

        Raises:
            GraderError: If the worker has been stalled for `MAX_STALLED_SECONDS` in total.
        """
        try:
            sample = _sample_process(self._process)
        except psutil.NoSuchProcess:
            return "crash"
        self._update_timers(sample, progress)
        stop_reason = (
            self._check_resources(sample) or self._check_step_time() or self._check_total_time()
        )
        if not stop_reason and self._total_stalled_seconds > MAX_STALLED_SECONDS:
            raise GraderError(
                f"A worker used no CPU time and sent no heartbeat for {MAX_STALLED_SECONDS} s. "
                "The machine may be overloaded, or its disk unresponsive."
            )
        return stop_reason

    def _update_timers(self, sample: _ProcessSample, progress: RequestProgress) -> None:
        is_first_poll = self._previous_cpu_seconds is None
        cpu_delta = self._take_cpu_delta(sample)
        has_new_result = progress.result_count != self._progress.result_count
        has_new_heartbeat = progress.heartbeat_count != self._progress.heartbeat_count
        previous_step_count = self._progress.latest_heartbeat.step_count
        self._progress = progress

        if has_new_result or progress.latest_heartbeat.step_count != previous_step_count:
            self._step = _StepTimers()
        self._step.cpu_seconds += cpu_delta
        self._case_cpu_seconds = 0.0 if has_new_result else self._case_cpu_seconds + cpu_delta

        # A worker also blocks while it waits for the grader. Only a heartbeat shows that it is
        # inside a case, so blocked and idle time are counted in heartbeats.
        if has_new_heartbeat and not is_first_poll:
            self._count_idle_heartbeat()
            if sample.is_blocked and not cpu_delta:
                self._step.blocked_seconds += HEARTBEAT_INTERVAL_SECONDS
                self._total_blocked_seconds += HEARTBEAT_INTERVAL_SECONDS

        self._seconds_since_heartbeat += POLL_INTERVAL_SECONDS
        if has_new_heartbeat or has_new_result:
            self._seconds_since_heartbeat = 0.0
        if not cpu_delta and self._seconds_since_heartbeat > HEARTBEAT_OVERDUE_SECONDS:
            self._total_stalled_seconds += POLL_INTERVAL_SECONDS

    def _take_cpu_delta(self, sample: _ProcessSample) -> float:
        """Return the CPU time to charge since the previous sample, and store this sample's."""
        previous_cpu_seconds = self._previous_cpu_seconds
        self._previous_cpu_seconds = sample.cpu_seconds
        if previous_cpu_seconds is None:
            return 0.0
        return min(max(sample.cpu_seconds - previous_cpu_seconds, 0), MAX_CPU_SECONDS_PER_POLL)

    def _count_idle_heartbeat(self) -> None:
        step = self._step
        if step.cpu_seconds - step.cpu_seconds_at_idle_start > MAX_IDLE_CPU_SECONDS:
            step.cpu_seconds_at_idle_start = step.cpu_seconds
            step.idle_seconds = 0.0
        else:
            step.idle_seconds += HEARTBEAT_INTERVAL_SECONDS

    def _check_resources(self, sample: _ProcessSample) -> StopReason | None:
        if sample.memory_mb > self._limits.memory_mb:
            return "memory"
        if sample.thread_count > MAX_THREADS:
            return "threads"
        usage = measure_scratch_usage(self._scratch_directory, self._process.pid)
        return "files" if usage.is_over_limit else None

    def _check_step_time(self) -> StopReason | None:
        timeout = self._request_limits.step_seconds
        if self._step.cpu_seconds > timeout:
            return "printing" if self._progress.latest_heartbeat.has_printed else "endless"
        if self._step.blocked_seconds > timeout:
            return "waiting"
        if self._step.idle_seconds > max(timeout, MIN_IDLE_TIMEOUT_SECONDS):
            return "waiting"
        return None

    def _check_total_time(self) -> StopReason | None:
        if self.get_charged_seconds() > self._request_limits.total_seconds:
            return "slow"
        projected_seconds = self._estimate_seconds_per_step() * self._request_limits.steps_due
        return "slow" if projected_seconds > self._limits.seconds_per_exercise else None

    def _estimate_seconds_per_step(self) -> float:
        """Return a lower bound on the mean CPU time of a step in the running case."""
        step_count = self._progress.latest_heartbeat.step_count
        if step_count <= 0:
            return 0.0
        # The setup of a case may take as long as one call, and says nothing about the step rate.
        return (self._case_cpu_seconds - self._request_limits.step_seconds) / (step_count + 1)


def _sample_process(process: psutil.Process) -> _ProcessSample:
    with process.oneshot():
        return _ProcessSample(
            cpu_seconds=_read_cpu_seconds(process),
            is_blocked=process.status() in BLOCKED_STATUSES,
            memory_mb=process.memory_info().rss / BYTES_PER_MB,
            thread_count=process.num_threads(),
        )


def _read_cpu_seconds(process: psutil.Process) -> float:
    if psutil.WINDOWS:  # Wine reports another process's CPU time only per thread.
        return sum(thread.user_time + thread.system_time for thread in process.threads())
    cpu_times = process.cpu_times()
    return cpu_times.user + cpu_times.system
