"""Real `sarsalab grade` processes, interrupted while a student's code is running."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.instructor.batch.support import STUB_SOURCE, build_arguments, make_class, read_grades

TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.02
MAIN_WITH_LONG_CALL_LIMIT = """
from sarsalab.instructor.course import config
from sarsalab.instructor.cli import main
from sarsalab.workers.limits import Limits

config.Limits = lambda: Limits(seconds_per_call=60)
raise SystemExit(main())
"""
# A correct solution whose first call creates a flag file and blocks until the test deletes it.
BLOCKING_SOURCE = """
import os, time

def linear_epsilon(episode, total_episodes, epsilon_initial, epsilon_min, flags=["flag"]):
    if flags:
        open(flag := flags.pop(), "w").close()
        while os.path.exists(flag):
            time.sleep(0.02)
    return max(epsilon_min, epsilon_initial * (1 - episode / total_episodes))
"""


def wait_until(get_value):
    """Poll until `get_value` returns a true value, and return it."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := get_value()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"The condition was still false after {TIMEOUT_SECONDS} s.")
        time.sleep(POLL_INTERVAL_SECONDS)
    return value


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_for_exit(processes):
    wait_until(lambda: all(map(has_exited, processes)))


def wait_for_flag_file(temporary_directory):
    return wait_until(lambda: next(temporary_directory.glob("sarsalab-*/*/flag"), None))


@pytest.fixture
def start_grading(tmp_path, request):
    make_class(tmp_path / "class", {"a": STUB_SOURCE, "b": BLOCKING_SOURCE, "c": STUB_SOURCE})

    def start_process():
        arguments = build_arguments(tmp_path / "class", tmp_path / "out")
        process = subprocess.Popen(
            [sys.executable, "-c", MAIN_WITH_LONG_CALL_LIMIT, *arguments],
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )
        request.addfinalizer(process.kill)
        return process

    return start_process


@pytest.mark.parametrize("interruption", ["Ctrl-C", "kill -9"])
def test_interrupted_run_leaves_no_process_and_resumes(interruption, start_grading, tmp_path):
    output = tmp_path / "out"
    (output / ".sarsalab").mkdir(parents=True)
    (output / "grades.csv").write_bytes(b"from an earlier run")
    process = start_grading()
    wait_for_flag_file(tmp_path)
    wait_until((output / "a" / "feedback.html").exists)
    descendants = psutil.Process(process.pid).children(recursive=True)
    if interruption == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    stdout, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    wait_for_exit(descendants)
    assert "Traceback" not in stdout
    assert "leaked" not in stdout
    if interruption == "Ctrl-C":
        assert process.returncode == 130
        assert "Run the same command" in stdout
        assert not list(tmp_path.glob("sarsalab-*"))
    assert not (output / "b").exists()
    assert not (output / "grades.csv").exists()

    process = start_grading()
    wait_for_flag_file(tmp_path).unlink()
    stdout, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    assert "Graded 3 of 3 submissions (1 unchanged)" in stdout
    assert read_grades(output)["b"]["score"] == "10"


@pytest.mark.parametrize(
    ("kill_count", "expected_exit_code", "expected_score"), [(1, 0, "10"), (2, 3, "")]
)
def test_submission_is_retried_once_when_its_job_dies(
    kill_count, expected_exit_code, expected_score, start_grading, tmp_path
):
    process = start_grading()
    for _ in range(kill_count):
        flag_path = wait_for_flag_file(tmp_path)
        # The job is the only child: nothing may start multiprocessing's resource tracker.
        [job] = psutil.Process(process.pid).children()
        descendants = job.children(recursive=True)
        job.kill()
        wait_for_exit(descendants)
        flag_path.unlink()
    if expected_score:
        wait_for_flag_file(tmp_path).unlink()
    process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == expected_exit_code
    scores = [row["score"] for row in read_grades(tmp_path / "out").values()]
    assert scores == ["0", expected_score, "0"]
