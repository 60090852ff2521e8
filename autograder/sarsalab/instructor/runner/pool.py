"""A pool of job processes that grade submissions in parallel.

The standard library's pools are unsuitable: one dead process hangs or breaks the whole pool.
"""

import multiprocessing
import multiprocessing.context
import os
import sys
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import wait

from tqdm import tqdm

from sarsalab.errors import UsageError
from sarsalab.instructor.digests import hash_path
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.instructor.runner.job import make_grader_error, run_job
from sarsalab.instructor.runner.outcome import Graded, Outcome, Ungraded
from sarsalab.instructor.runner.result_cache import ResultCache

STOP_TIMEOUT_SECONDS = 3

# tqdm's monitor thread would make forking unsafe. Its default lock is a named semaphore, which
# starts multiprocessing's resource tracker process and is reported as leaked after a kill.
tqdm.monitor_interval = 0
tqdm.set_lock(threading.RLock())


def get_process_context() -> (
    multiprocessing.context.ForkContext | multiprocessing.context.SpawnContext
):
    """Return the multiprocessing context in which to start jobs.

    Returns:
        The fork context, which saves half a second of imports per job, where forking is safe: in a
        single-threaded process on Linux. Otherwise, as in formgrader's server, the spawn context.
    """
    if sys.platform == "linux" and threading.active_count() == 1:
        return multiprocessing.get_context("fork")
    return multiprocessing.get_context("spawn")


def count_usable_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return os.process_cpu_count() or 1


def grade_submissions(
    submissions: list[SubmissionRecord],
    config: GradingConfig,
    cache: ResultCache,
    job_count: int | None = None,
) -> Generator[tuple[SubmissionRecord, Outcome]]:
    """Grade submissions in parallel, reusing and updating cached results.

    Args:
        submissions: The submissions to grade.
        config: The assignment and its settings.
        cache: Holds the results before the course's mistake weights are applied.
        job_count: The maximum number of job processes. The default is one per usable core.

    Yields:
        Each submission with its outcome, in order of completion. Closing the generator stops
        all jobs.
    """
    weights = config.settings.weights
    # A key based on the files can be looked up without starting a job or parsing anything.
    file_keys = {
        submission: f"{hash_path(submission.path)} {config.digest}" for submission in submissions
    }
    uncached_submissions = []
    for submission in submissions:
        file_key = file_keys[submission]
        if not submission.reason and (result := cache.load_result(submission.id, file_key)):
            yield submission, Graded(result.apply_weights(weights), file_key, is_cached=True)
        else:
            uncached_submissions.append(submission)

    job_count = job_count or count_usable_cores()
    with closing(_run_jobs(uncached_submissions, config, cache, job_count)) as outcomes:
        for submission, outcome in outcomes:
            if isinstance(outcome, Graded):
                cache_keys = [file_keys[submission], outcome.cache_key]
                cache.store_result(submission.id, cache_keys, outcome.result)
                yield submission, replace(outcome, result=outcome.result.apply_weights(weights))
            else:
                cache.delete_result(submission.id)
                yield submission, outcome


def _run_jobs(
    submissions: list[SubmissionRecord], config: GradingConfig, cache: ResultCache, job_count: int
) -> Generator[tuple[SubmissionRecord, Outcome]]:
    """Yield outcomes as jobs finish. A grader error stops the job, and is retried once."""
    queue = deque(submissions)
    retried_submissions: set[SubmissionRecord] = set()
    jobs: list[_Job] = []
    try:
        while queue or jobs:
            while queue and len(jobs) < job_count:
                jobs.append(_Job(config, cache))
                jobs[-1].send_submission(queue.popleft())

            ready_connections = wait([job.connection for job in jobs])
            job = next(job for job in jobs if job.connection in ready_connections)
            submission = job.submission
            outcome = job.receive_outcome()
            is_grader_error = isinstance(outcome, Ungraded) and outcome.status == "grader error"

            if queue and not is_grader_error:
                job.send_submission(queue.popleft())
            else:
                job.stop()
                jobs.remove(job)

            if is_grader_error and submission not in retried_submissions:
                retried_submissions.add(submission)
                queue.appendleft(submission)
            else:
                yield submission, outcome
    finally:
        for job in jobs:
            job.process.terminate()  # Signal every job before waiting for any.
        for job in jobs:
            job.stop()


class _Job:
    """The parent's handle to one job process."""

    submission: SubmissionRecord  # The one that the job is grading.

    def __init__(self, config: GradingConfig, cache: ResultCache) -> None:
        context = get_process_context()
        self.connection, child_connection = context.Pipe()
        self.process = context.Process(
            target=run_job, args=(config, cache, child_connection), daemon=True
        )
        self.process.start()
        child_connection.close()

    def send_submission(self, submission: SubmissionRecord) -> None:
        self.submission = submission
        with suppress(ConnectionError):  # `receive_outcome` reports a dead process.
            self.connection.send(submission)

    def receive_outcome(self) -> Outcome:
        try:
            reply: Outcome | UsageError = self.connection.recv()
        except EOFError, OSError:
            self.stop()
            return make_grader_error(f"exit code {self.process.exitcode}")
        if isinstance(reply, UsageError):
            raise reply
        return reply

    def stop(self) -> None:
        self.process.terminate()
        self.process.join(STOP_TIMEOUT_SECONDS)
        self.process.kill()
        self.process.join()
        self.connection.close()
