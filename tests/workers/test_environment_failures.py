"""At each step of a worker's life, a delay changes no result and a failure raises GraderError."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from sarsalab.errors import GraderError
from sarsalab.instructor import sandbox
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.instructor.sandbox.self_test import run_self_test
from sarsalab.workers import client, watchdog
from sarsalab.workers import launcher as launcher_module
from sarsalab.workers.limits import Limits
from tests.support import BUNDLED_ASSIGNMENTS, edit_reference, make_submission
from tests.workers.support import inject_startup_code, open_launcher, run_action, run_statements

ASSIGNMENT = "cliff_walking"
LIMITS = Limits(seconds_per_call=0.5)
DELAY_SECONDS = 1  # This exceeds the limit for a call, and spans several heartbeat intervals.

# Runs `fault` before a worker sends its first message of the given type.
PATCH_SEND = """
import errno, os, threading
from sarsalab.workers import server
class FaultyPipe:
    is_pending = True
    def __init__(self, pipe):
        self.pipe, self.flush = pipe, pipe.flush
    def write(self, data):
        if self.is_pending and data.startswith(b'{{"type":"{message_type}"'):
            self.is_pending = False
            {fault}
        self.pipe.write(data)
fork_server.serve_requests = lambda requests, replies: server.serve_requests(
    requests, FaultyPipe(replies)
)
"""
PATCH_RECEIVE = """
import errno, threading, types
from sarsalab.workers import server
def serve_requests(requests, replies):
    def read_line():
        {fault}
        return requests.readline()
    server.serve_requests(types.SimpleNamespace(readline=read_line), replies)
fork_server.serve_requests = serve_requests
"""
DELAY = f"threading.Event().wait({DELAY_SECONDS})"
RAISE_IO_ERROR = "raise OSError(errno.EIO, 'injected')"
WORKER_STEPS = ["Ready", "Request", "Heartbeat", "CaseResult"]
GRADER_STEPS = ["read_ready", "write_request", "flush_request", "read_result"]
# Blocks until the first heartbeat has been created.
WAIT_FOR_HEARTBEAT = """
import threading
from sarsalab.workers import server
print()
while server._state.has_printed: threading.Event().wait(0.01)
"""


@pytest.fixture(scope="module")
def launcher():
    with open_launcher(LIMITS) as launcher:
        yield launcher


def assert_results_match_requests(launcher):
    with launcher.start_worker() as worker:
        results = run_statements(worker, WAIT_FOR_HEARTBEAT, "1 / 0")
        results += run_statements(worker, "[][0]", "pass")
    raised = [result.get("raised") for result in results]
    assert raised == [None, "ZeroDivisionError", "IndexError", None]
    assert worker.stop_reason is None


def inject_worker_fault(monkeypatch, step, fault):
    template = PATCH_RECEIVE if step == "Request" else PATCH_SEND
    inject_startup_code(monkeypatch, template.format(message_type=step, fault=fault))


def inject_grader_fault(monkeypatch, step, fault):
    """Call `fault` before the given operation on a worker's pipes."""

    def create_client(process, request_pipe, reply_pipe, *args):
        read_steps = iter(["read_ready", "read_result"])

        def run_step(name, function, *arguments):
            if name == step:
                fault()
            return function(*arguments)

        requests = SimpleNamespace(
            write=lambda data: run_step("write_request", request_pipe.write, data),
            flush=lambda: run_step("flush_request", request_pipe.flush),
            close=request_pipe.close,
        )
        replies = SimpleNamespace(
            readline=lambda size: run_step(next(read_steps, None), reply_pipe.readline, size),
            close=reply_pipe.close,
        )
        return client.WorkerClient(process, requests, replies, *args)

    monkeypatch.setattr(launcher_module, "WorkerClient", create_client)


def raise_io_error(*args, **kwargs):
    raise OSError(errno.EIO, "injected")


def simulate_full_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=16_000))


@pytest.mark.parametrize("step", WORKER_STEPS)
def test_delay_in_the_worker_changes_no_result(monkeypatch, step):
    inject_worker_fault(monkeypatch, step, DELAY)
    with open_launcher(LIMITS) as launcher:
        assert_results_match_requests(launcher)


@pytest.mark.parametrize("step", GRADER_STEPS)
def test_delay_in_the_grader_changes_no_result(launcher, monkeypatch, step):
    inject_grader_fault(monkeypatch, step, lambda: time.sleep(DELAY_SECONDS))
    assert_results_match_requests(launcher)


@pytest.mark.parametrize("step", WORKER_STEPS)
def test_io_error_in_the_worker_is_a_grader_error(monkeypatch, step):
    inject_worker_fault(monkeypatch, step, RAISE_IO_ERROR)
    with open_launcher(LIMITS) as launcher, pytest.raises(GraderError):
        assert_results_match_requests(launcher)


@pytest.mark.parametrize("step", GRADER_STEPS)
def test_io_error_in_the_grader_is_a_grader_error(launcher, monkeypatch, step):
    inject_grader_fault(monkeypatch, step, raise_io_error)
    with pytest.raises(GraderError, match="injected"):
        assert_results_match_requests(launcher)


@pytest.mark.parametrize(
    ("owner", "function_name"),
    [
        (tempfile, "mkdtemp"),
        (socket, "socketpair"),
        (subprocess, "Popen"),
        (os, "pipe"),
        (socket, "send_fds"),
        (socket.socket, "recv"),
        (socket.socket, "send"),
        (psutil.Process, "cpu_times"),
        (psutil.Process, "status"),
        (shutil, "disk_usage"),
    ],
)
def test_failed_system_call_is_a_grader_error_and_the_launcher_recovers(
    launcher, monkeypatch, owner, function_name
):
    launcher.close()
    with monkeypatch.context() as patch, pytest.raises(GraderError, match="injected"):
        patch.setattr(owner, function_name, raise_io_error)
        assert_results_match_requests(launcher)
    assert run_action(launcher, "pass") == "done"


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        pytest.param("Ready", "self.pipe.write(b'junk\\n')", id="junk_before_ready"),
        pytest.param("Ready", "os._exit(0)", id="exit_before_ready"),
        pytest.param("CaseResult", "self.pipe.write(data)", id="duplicated_result"),
        pytest.param("CaseResult", "return", id="lost_result"),
    ],
)
def test_protocol_error_of_the_worker_is_a_grader_error(monkeypatch, step, fault):
    inject_worker_fault(monkeypatch, step, fault)
    with open_launcher(LIMITS) as launcher, pytest.raises(GraderError):
        assert_results_match_requests(launcher)


def test_worker_that_never_starts_is_a_grader_error(monkeypatch):
    inject_worker_fault(monkeypatch, "Ready", "threading.Event().wait()")
    monkeypatch.setattr(client, "STARTUP_TIMEOUT_SECONDS", 0.5)
    with open_launcher() as launcher, pytest.raises(GraderError, match="did not start"):
        run_action(launcher, "pass")


def test_self_test_passes_when_ready_is_delayed(monkeypatch):
    inject_worker_fault(monkeypatch, "Ready", DELAY)
    monkeypatch.setattr(sandbox, "run_self_test", run_self_test.__wrapped__)
    sandbox.require_sandbox()


def test_briefly_suspended_worker_is_not_charged(launcher):
    with launcher.start_worker() as worker:
        worker._process.suspend()
        threading.Timer(DELAY_SECONDS, worker._process.resume).start()
        assert run_statements(worker, "pass") == [{"value": None}]


def test_permanently_suspended_worker_is_a_grader_error(launcher, monkeypatch):
    monkeypatch.setattr(watchdog, "MAX_STALLED_SECONDS", 0.2)
    with pytest.raises(GraderError, match="no heartbeat"), launcher.start_worker() as worker:
        worker._process.suspend()
        run_statements(worker, "pass")


@pytest.mark.parametrize("can_fork", [True, False])
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_worker_killed_by_another_process_is_a_grader_error(monkeypatch, signal_number, can_fork):
    monkeypatch.setattr(launcher_module, "CAN_FORK", can_fork)
    with (
        open_launcher() as launcher,
        pytest.raises(GraderError, match="killed it"),
        launcher.start_worker() as worker,
    ):
        worker._process.send_signal(signal_number)
        run_statements(worker, "pass")


@pytest.mark.parametrize("handler", ["raise", "raise ValueError('cannot write the log')"])
def test_disk_full_error_is_a_grader_error_even_if_a_check_catches_it(handler):
    source = f"try:\n    open('/dev/full', 'wb', 0).write(b'x')\nexcept OSError:\n    {handler}"
    with (
        open_launcher(sandboxed=False) as launcher,
        pytest.raises(GraderError, match="No space left"),
        launcher.start_worker() as worker,
        suppress(GraderError),
    ):
        run_statements(worker, source)


def test_disk_that_fills_up_during_an_exercise_is_a_grader_error(launcher, monkeypatch):
    with pytest.raises(GraderError, match="is full"), launcher.start_worker() as worker:
        run_statements(worker, "pass")
        simulate_full_disk(monkeypatch)


def test_correct_code_gets_no_score_on_a_full_disk_and_passes_afterwards(monkeypatch):
    statement = "return np.argmax(Q, axis=1)"
    write_file = "open('log', 'wb').write(bytes(20_000))"
    source = edit_reference(ASSIGNMENT, statement, f"{write_file}; {statement}")
    submission = make_submission(ASSIGNMENT, source)
    with create_final_grader(BUNDLED_ASSIGNMENTS[ASSIGNMENT]) as grader:
        with monkeypatch.context() as patch, pytest.raises(GraderError, match="is full"):
            simulate_full_disk(patch)
            grader.grade_exercise_cached(submission, "greedy_policy")
        assert grader.grade_exercise_cached(submission, "greedy_policy").is_passed
