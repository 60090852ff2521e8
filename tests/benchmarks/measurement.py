"""Runs commands, and measures the time and memory of their whole process trees."""

import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# Sampling more often would take CPU time from a run that uses every core.
MEMORY_SAMPLE_INTERVAL_SECONDS = 1


class InvalidRunError(Exception):
    """A run failed or produced incorrect scores, so its time is meaningless."""


@dataclass
class ResourceUsage:
    wall_seconds: float = 0
    cpu_seconds: float = 0
    peak_megabytes: float = 0

    def __add__(self, other: ResourceUsage) -> ResourceUsage:
        """Return the usage of two consecutive runs."""
        return ResourceUsage(
            self.wall_seconds + other.wall_seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.peak_megabytes, other.peak_megabytes),
        )


@dataclass(frozen=True)
class MarginalCost:
    """The cost of one additional submission, from two runs that differ only in class size."""

    small_run: ResourceUsage
    large_run: ResourceUsage
    additional_count: int

    def __post_init__(self) -> None:
        if self.wall_seconds <= 0:
            raise InvalidRunError("The larger class was not slower. Run again on an idle machine.")

    @classmethod
    def from_total(cls, usage: ResourceUsage, submission_count: int) -> MarginalCost:
        """Return the average cost of a submission in one run, including its start-up."""
        return cls(ResourceUsage(), usage, submission_count)

    @property
    def wall_seconds(self) -> float:
        return (self.large_run.wall_seconds - self.small_run.wall_seconds) / self.additional_count

    @property
    def cpu_seconds(self) -> float:
        return (self.large_run.cpu_seconds - self.small_run.cpu_seconds) / self.additional_count


def create_temporary_directory() -> Path:
    """Create a directory inside the scratch directory that `main` removes at exit."""
    return Path(tempfile.mkdtemp())


def verify_equal(actual: object, expected: object, description: str) -> None:
    if actual != expected:
        raise InvalidRunError(f"{description}: expected {expected}, got {actual}")


def verify_match(pattern: str, text: str, description: str) -> None:
    if not re.search(pattern, text):
        raise InvalidRunError(f"{description}: {pattern!r} does not match {text[-500:]!r}")


def run_command(
    *command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Run a program from this Python environment, and return its combined output."""
    program, *arguments = map(str, command)
    process = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=cwd or tempfile.gettempdir(),
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if process.returncode != 0:
        raise InvalidRunError(
            f"{program} {arguments} exited with {process.returncode}:\n{process.stdout[-2000:]}"
        )
    return process.stdout


@contextmanager
def measure_usage() -> Iterator[ResourceUsage]:
    """Measure the processes started in a `with` block. The result is complete when it exits."""
    usage = ResourceUsage()
    finished = threading.Event()

    def sample_memory() -> None:
        while not finished.wait(MEMORY_SAMPLE_INTERVAL_SECONDS):
            usage.peak_megabytes = max(usage.peak_megabytes, _get_descendant_megabytes())

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    start_time = time.perf_counter()
    initial_cpu_seconds = _get_exited_children_cpu_seconds()
    try:
        yield usage
        usage.wall_seconds = time.perf_counter() - start_time
        usage.cpu_seconds = _get_exited_children_cpu_seconds() - initial_cpu_seconds
    finally:
        finished.set()
        sampler.join()


def measure_concurrently(
    function: Callable[[Path], object], directories: list[Path]
) -> ResourceUsage:
    """Call `function` on all directories at once, and return the total usage."""
    with measure_usage() as usage, ThreadPoolExecutor(len(directories)) as pool:
        list(pool.map(function, directories))
    return usage


def select_median(usages: Iterable[ResourceUsage]) -> ResourceUsage:
    """Return the run with the median wall-clock time."""
    sorted_usages = sorted(usages, key=lambda usage: usage.wall_seconds)
    return sorted_usages[len(sorted_usages) // 2]


def _get_exited_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _get_descendant_megabytes() -> float:
    """Sum the proportional set sizes, which divide each shared page among its processes."""
    total_bytes = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            try:
                total_bytes += process.memory_full_info().pss
            except psutil.AccessDenied:  # A sandboxed worker. Its resident size is an upper bound.
                total_bytes += process.memory_info().rss
    return total_bytes / 1e6
