"""Sends a check's cases to a worker, in batches whose size adapts to the code's speed."""

import math
import time
from collections.abc import Sequence

from sarsalab.workers.client import WorkerClient
from sarsalab.workers.probe import Case, Probe, ProbeResult, count_case_steps

TARGET_BATCH_SECONDS = 0.25
# Code is slow if it exceeds both thresholds.
SLOW_SECONDS_PER_CASE = 0.02
SLOW_TOTAL_SECONDS = 0.5


class CaseBatcher:
    """Runs the cases of one exercise, and measures how long they take."""

    def __init__(self, worker: WorkerClient) -> None:
        self.worker = worker
        self._initial_cpu_seconds = worker.get_cpu_seconds()
        self._wall_seconds = 0.0
        self._case_count = 0

    @property
    def is_slow(self) -> bool:
        """Whether the code is slow in both wall time and CPU time, and not just short of a core."""
        threshold = max(SLOW_TOTAL_SECONDS, SLOW_SECONDS_PER_CASE * self._case_count)
        if self._wall_seconds <= threshold:
            return False
        return self.worker.get_cpu_seconds() - self._initial_cpu_seconds > threshold

    def run_batch(self, probe: Probe, cases: Sequence[Case], has_failed: bool) -> list[ProbeResult]:
        """Run as many of the leading cases as take about `TARGET_BATCH_SECONDS`.

        Args:
            probe: The function that runs one case.
            cases: All the remaining cases.
            has_failed: Whether the code has failed a check. If so, the worker is stopped as soon
                as its speed shows that `cases` would exceed the exercise's time limit.

        Returns:
            The results of the cases that ran: at least one.
        """
        batch_size = 1
        if self._case_count:
            batch_size = math.ceil(TARGET_BATCH_SECONDS * self._case_count / self._wall_seconds)
        remaining_steps = sum(count_case_steps(probe, case) for case in cases) if has_failed else 0
        start_time = time.perf_counter()
        results = self.worker.run_probe(probe, cases[:batch_size], steps_due=remaining_steps)
        self._wall_seconds += time.perf_counter() - start_time
        self._case_count += len(results)
        return results
