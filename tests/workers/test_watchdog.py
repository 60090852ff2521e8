"""The watchdog's measurements of time and scratch space."""

import math
from types import SimpleNamespace

import psutil
import pytest

from sarsalab.workers import watchdog
from sarsalab.workers.limits import Limits
from tests.workers.support import open_launcher, run_action, run_statements

CREATE_DELETED_FILES = """
import tempfile
files = [tempfile.TemporaryFile() for _ in range(count)]
for file in files:
    file.truncate(15 * 2**20)
"""
MAP_AND_CLOSE_FILES = """
mappings = []
for index in range(12):
    with open(str(index), "w+b") as file:
        os.remove(file.name)
        file.truncate(15 * 2**20)
        mappings.append(mmap.mmap(file.fileno(), 4096, trackfd=False))
threading.Event().wait(25)
"""
DEFINE_PROBE = """
import time
def use_cpu(code):
    end = time.thread_time() + 0.4
    while time.thread_time() < end: pass
"""


@pytest.fixture(scope="module")
def launcher():
    with open_launcher() as launcher:
        yield launcher


def test_blocked_worker_is_stopped_when_the_system_reports_it_as_running(monkeypatch):
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    monkeypatch.setattr(watchdog, "MAX_STALLED_SECONDS", math.inf)
    with open_launcher(Limits(), sandboxed=False) as launcher:
        assert run_action(launcher, "threading.Event().wait(25)") == "waiting"


@pytest.mark.parametrize(("count", "expected"), [(4, "done"), (12, "files")])
def test_deleted_open_files_count_toward_the_scratch_limit(launcher, count, expected):
    assert run_action(launcher, CREATE_DELETED_FILES, count=count) == expected


def test_deleted_mapped_files_count_toward_the_scratch_limit(launcher):
    assert run_action(launcher, MAP_AND_CLOSE_FILES) == "files"


def test_total_size_of_results_is_limited():
    source = "from sarsalab.workers import server\nserver.MAX_ERROR_TEXT_LENGTH = None"
    with open_launcher(Limits(memory_mb=256)) as launcher, launcher.start_worker() as worker:
        run_statements(worker, source)
        for _ in range(4):
            assert not worker.stop_reason
            run_statements(worker, "raise ValueError('x' * 5_000_000)")
        assert worker.stop_reason == "garbled"


def test_workers_share_the_time_limit_until_it_is_restarted():
    probe = SimpleNamespace(__module__="submission", __name__="use_cpu")

    def run_probe_in_new_worker():
        with launcher.start_worker() as worker:
            run_statements(worker, DEFINE_PROBE)
            worker.run_probe(probe, [{}])
        return worker.stop_reason

    with open_launcher(Limits(seconds_per_exercise=0.65)) as launcher:
        assert [run_probe_in_new_worker() for _ in range(2)] == [None, None]
        launcher.start_shared_time_limit()
        assert [run_probe_in_new_worker() for _ in range(2)] == [None, "slow"]
        launcher.start_shared_time_limit()
        assert run_probe_in_new_worker() is None
