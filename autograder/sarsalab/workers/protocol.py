"""The messages between the grader and a worker.

Each message is one line of JSON with a `type` field. A worker first sends `Ready`. It then answers
each `Request` with one `CaseResult` per case, in order, and sends a `Heartbeat` periodically while
a case is running. Results and heartbeats carry the ID of their request.
"""

import errno
from dataclasses import dataclass
from typing import cast

from sarsalab.workers.comparison import is_integer
from sarsalab.workers.probe import Case, ProbeResult
from sarsalab.workers.serialization import decode_json, encode_case, encode_json

HEARTBEAT_INTERVAL_SECONDS = 0.2

# Errors that indicate a failure of the machine. Exceeding a worker's limits causes none of them.
ENVIRONMENT_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ENFILE)
# The exit code of a worker whose pipe failed with one of those errors (EX_IOERR in sysexits.h).
IO_ERROR_EXIT_CODE = 74


class InvalidMessageError(Exception):
    """The data from a worker is not a valid message."""


@dataclass(frozen=True)
class Request:
    """Asks the worker to run a probe on each of some cases.

    Attributes:
        request_id: A random string, so that stray output cannot pass for a reply.
        probe_name: The result of `get_probe_name`.
        cases: The keyword arguments for each call of the probe.
    """

    request_id: str
    probe_name: str
    cases: list[Case]


@dataclass(frozen=True)
class Ready:
    """Reports that the worker has started and accepts requests."""


@dataclass(frozen=True)
class Heartbeat:
    """Reports the progress of the running case.

    Attributes:
        request_id: The request that the case belongs to.
        step_count: The value of `Progress.steps`.
        has_printed: Whether the code called `print` since the previous heartbeat.
        origin: The cell or file of the student code that is running, if any is.
        line: The line number within `origin`.
    """

    request_id: str
    step_count: int = 0
    has_printed: bool = False
    origin: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class CaseResult:
    """Reports the outcome of one case.

    Attributes:
        request_id: The request that the case belongs to.
        case_index: The index of the case within that request.
        result: The probe's return value, or a description of its exception.
        environment_errno: The member of `ENVIRONMENT_ERRNOS` that caused the exception, if any.
    """

    request_id: str
    case_index: int
    result: ProbeResult
    environment_errno: int | None = None


type WorkerMessage = Ready | Heartbeat | CaseResult


def encode_message(message: Request | WorkerMessage) -> bytes:
    """Serialize a message as one line, including its newline."""
    encode = encode_case if isinstance(message, Request) else encode_json
    return encode({"type": type(message).__name__, **vars(message)}).encode() + b"\n"


def decode_request(data: bytes) -> Request:
    """Parse a line from the grader, which is trusted."""
    fields = decode_json(data.decode())
    return Request(fields["request_id"], fields["probe_name"], fields["cases"])


def decode_worker_message(data: bytes) -> WorkerMessage:
    """Parse and validate a line from a worker.

    Args:
        data: The line. It is untrusted, because student code can write to the worker's pipe.

    Returns:
        The message. Within a `CaseResult`, the values of `result` are still unvalidated.

    Raises:
        InvalidMessageError: If `data` is not JSON, or its type or fields are invalid.
    """
    try:
        fields = decode_json(data.decode())
    except (ValueError, RecursionError) as error:
        raise InvalidMessageError(f"{data[:80]!r} is not JSON.") from error

    match fields:
        case {"type": "Ready"}:
            return Ready()
        case {
            "type": "Heartbeat",
            "request_id": str(request_id),
            "step_count": step_count,
            "has_printed": bool(has_printed),
            "origin": str() | None as origin,
            "line": int() | None as line,
        } if is_integer(step_count):
            return Heartbeat(request_id, step_count, has_printed, origin, line)
        case {
            "type": "CaseResult",
            "request_id": str(request_id),
            "case_index": int(case_index),
            "result": dict(result),
            "environment_errno": environment_errno,
        } if "value" in result or "raised" in result:
            result.pop("stopped", None)  # Only the grader may set this key.
            if environment_errno not in ENVIRONMENT_ERRNOS or not is_integer(environment_errno):
                environment_errno = None
            return CaseResult(request_id, case_index, cast(ProbeResult, result), environment_errno)
    raise InvalidMessageError(f"{data[:80]!r} has an unknown type or invalid fields.")
