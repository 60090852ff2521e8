"""The worker process: it loads student code, and runs the probes that the grader requests."""

import __future__

import builtins
import functools
import os
import random
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType, ModuleType
from typing import Any, BinaryIO, NoReturn

import numpy as np

from sarsalab.workers.probe import (
    SUBMISSION_MODULE_NAME,
    ProbeResult,
    Progress,
    create_module,
    find_probe,
)
from sarsalab.workers.protocol import (
    ENVIRONMENT_ERRNOS,
    HEARTBEAT_INTERVAL_SECONDS,
    IO_ERROR_EXIT_CODE,
    CaseResult,
    Heartbeat,
    Ready,
    Request,
    decode_request,
    encode_message,
)

MAX_ERROR_TEXT_LENGTH = 300
MAX_STACK_FRAMES = 20
MAX_CHAINED_EXCEPTIONS = 10
# The engine's introspection warning looks for this name in student code.
SUBSTITUTES_MODULE_NAME = "reference_substitutes"


@dataclass
class WorkerState:
    """The state that the request loop, the loading probes and the heartbeat thread share.

    Attributes:
        student_origins: The file names under which student statements were compiled.
        substitutes: The reference implementations that replace failed exercises, by name.
        running_request_id: The request whose case is running, or None between cases.
        has_printed: Whether `print` was called since the last heartbeat.
    """

    student_origins: set[str] = field(default_factory=set)
    substitutes: dict[str, object] = field(default_factory=dict)
    running_request_id: str | None = None
    has_printed: bool = False


_state = WorkerState()


class _ReplyWriter:
    """Writes whole messages from either thread, and exits the process if the pipe fails."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def send(self, data: bytes) -> None:
        try:
            with self._lock:
                self._pipe.write(data)
                self._pipe.flush()
        except OSError as error:
            _exit_after_pipe_error(error)


def serve_requests(request_pipe: BinaryIO, reply_pipe: BinaryIO) -> None:
    """Answer requests until the grader closes `request_pipe`."""
    writer = _ReplyWriter(reply_pipe)
    threading.Thread(target=_send_heartbeats, args=(writer,), daemon=True).start()
    _seed_global_generators()
    _disable_interactive_functions()
    code = create_module(SUBMISSION_MODULE_NAME)
    writer.send(encode_message(Ready()))
    while request := _receive_request(request_pipe):
        for case_index in range(len(request.cases)):
            writer.send(_run_case(code, request, case_index))


def load_starter(
    code: ModuleType, starter: str, substitute_source: str, substitute_names: list[str]
) -> None:
    """Run the assignment's given code, and install the reference substitutes. This is a probe.

    Args:
        code: The module that will hold the student's code.
        starter: The source of the given code.
        substitute_source: The source of the reference substitutes.
        substitute_names: The names that the substitutes replace.
    """
    exec(compile(starter, "<given>", "exec"), vars(code))
    # In their own module, the substitutes stay correct whatever the student redefines.
    module = create_module(SUBSTITUTES_MODULE_NAME)
    exec(compile(substitute_source, "<given>", "exec", optimize=2), vars(module))
    _state.substitutes = {name: getattr(module, name) for name in substitute_names}
    vars(code).update(_state.substitutes)


def load_statement(code: ModuleType, origin: str, line: int, source: str) -> None:
    """Run one top-level statement of the submission. This is a probe.

    Args:
        code: The module that holds the student's code.
        origin: The cell or file that contains the statement, as shown in error messages.
        line: The statement's first line number within `origin`.
        source: The statement's source code.
    """
    _state.student_origins.add(origin)
    padded_source = "\n" * (line - 1) + source
    try:
        flags = __future__.annotations.compiler_flag
        exec(compile(padded_source, origin, "exec", flags), vars(code))
    finally:
        vars(code).update(_state.substitutes)


def convert_results_to_arrays(code: ModuleType, name: str) -> None:
    """Wrap the function or "Class.method" `name` to return an array. This is a probe."""
    *owner_names, attribute = name.split(".")
    owner = functools.reduce(getattr, owner_names, code)
    function = getattr(owner, attribute)
    setattr(owner, attribute, lambda *args, **kwargs: np.asarray(function(*args, **kwargs)))


def _receive_request(pipe: BinaryIO) -> Request | None:
    try:
        data = pipe.readline()
    except OSError as error:
        _exit_after_pipe_error(error)
    return decode_request(data) if data else None


def _exit_after_pipe_error(error: OSError) -> NoReturn:
    # Any other error means that the grader has exited, or that student code closed the pipe.
    os._exit(IO_ERROR_EXIT_CODE if error.errno in ENVIRONMENT_ERRNOS else 1)


def _run_case(code: ModuleType, request: Request, case_index: int) -> bytes:
    """Run one case and return its encoded `CaseResult`."""
    Progress.steps = 0
    _state.running_request_id = request.request_id
    try:
        value = find_probe(request.probe_name)(code, **request.cases[case_index])
        # Encoding can run student code and can raise, so it is part of the case.
        return encode_message(CaseResult(request.request_id, case_index, {"value": value}))
    except BaseException as error:
        result = _describe_exception(error)
        return encode_message(
            CaseResult(request.request_id, case_index, result, _find_environment_errno(error))
        )
    finally:
        _state.running_request_id = None


def _describe_exception(error: BaseException) -> ProbeResult:
    builtin_type = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    frames = _filter_student_frames(traceback.walk_tb(error.__traceback__))
    stack = [(frame.f_code.co_filename, line, frame.f_code.co_qualname) for frame, line in frames]
    result = ProbeResult(
        raised=builtin_type.__name__,
        text=_format_exception(error)[:MAX_ERROR_TEXT_LENGTH],
        stack=stack[:MAX_STACK_FRAMES],
    )
    if stack:
        result["origin"], result["line"], _ = stack[-1]
    return result


def _format_exception(error: BaseException) -> str:
    """Return the last line of the traceback, or as much of it as can be computed.

    To suggest a fix, `traceback` imports modules, lists directories and calls methods of the
    student's objects. Any of that can raise, and must not hide the original exception.
    """
    with suppress(BaseException):
        return traceback.format_exception_only(error)[-1].strip()
    with suppress(BaseException):
        return f"{type(error).__name__}: {error}"
    return type(error).__name__


def _find_environment_errno(error: BaseException) -> int | None:
    """Return the environment's error code, if the exception or its context has one."""
    current: BaseException | None = error
    for _ in range(MAX_CHAINED_EXCEPTIONS):
        if current is None:
            break
        if isinstance(current, OSError) and current.errno in ENVIRONMENT_ERRNOS:
            return current.errno
        current = current.__cause__ or current.__context__
    return None


def _filter_student_frames(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[FrameType, int]]:
    origins = _state.student_origins
    return [(frame, line) for frame, line in frames if frame.f_code.co_filename in origins]


def _send_heartbeats(writer: _ReplyWriter) -> None:
    timer = threading.Event()  # `time.sleep` is disabled in a worker.
    while True:
        timer.wait(HEARTBEAT_INTERVAL_SECONDS)
        if request_id := _state.running_request_id:
            with suppress(MemoryError):  # The student's code may have reached the hard limit.
                writer.send(encode_message(_create_heartbeat(request_id)))


def _create_heartbeat(request_id: str) -> Heartbeat:
    """Report the running line, so that the grader can quote the line that never returns."""
    has_printed = _state.has_printed
    _state.has_printed = False
    main_frame = sys._current_frames()[threading.main_thread().ident or 0]
    student_frames = _filter_student_frames(traceback.walk_stack(main_frame))
    if not student_frames:
        return Heartbeat(request_id, Progress.steps, has_printed)
    frame, line = student_frames[0]
    return Heartbeat(request_id, Progress.steps, has_printed, frame.f_code.co_filename, line)


def _seed_global_generators() -> None:
    """Make code that wrongly uses a global or unseeded generator get the same result each time."""
    random.seed(0)
    np.random.seed(0)
    vars(np.random.bit_generator)["randbits"] = random.Random(0).getrandbits


def _disable_interactive_functions() -> None:
    """Make printing and pausing no-ops. Nobody sees a worker's output, so they only cost time."""
    original_print = print

    def record_print(*values: object, file: Any = None, **options: Any) -> None:
        if file is None or file is sys.stdout or file is sys.stderr:
            _state.has_printed = True
        else:
            original_print(*values, file=file, **options)

    def ignore_call(*args: object, **kwargs: object) -> None:
        pass

    vars(builtins).update(print=record_print, display=ignore_call, breakpoint=ignore_call)
    vars(time).update(sleep=ignore_call)
    warnings.simplefilter("ignore")
