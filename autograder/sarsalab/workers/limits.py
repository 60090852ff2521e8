"""The resource limits of a worker, and the reasons for which a worker is stopped."""

from dataclasses import dataclass
from typing import Literal

BYTES_PER_MB = 2**20

# These values are stored in results.json.
StopReason = Literal[
    "endless",  # One call or step exceeded `seconds_per_call`.
    "printing",  # The same, while the code was printing.
    "waiting",  # One call or step was blocked for longer than `seconds_per_call`.
    "slow",  # The worker exceeded `seconds_per_exercise`, or was projected to.
    "memory",  # The worker exceeded `memory_mb`.
    "files",  # The scratch directory exceeded its limits.
    "threads",  # The worker started too many threads.
    "crash",  # The worker exited or closed its pipe.
    "garbled",  # The worker sent too much data, or data that is not a valid message.
]


@dataclass(frozen=True)
class Limits:
    """The limits that a course can configure.

    Times count CPU time and time spent blocked. They exclude time spent waiting for a core, so
    the load on the machine does not affect a score.

    Attributes:
        seconds_per_call: The time for one call or, in a training loop, for one step.
        seconds_per_exercise: The time for all checks of one exercise.
        memory_mb: The resident memory of one worker.
    """

    seconds_per_call: float = 2
    seconds_per_exercise: float = 60
    memory_mb: int = 1024
