"""The job process, which parses and grades one submission at a time and writes no files."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from multiprocessing.connection import Connection, wait

from sarsalab.engine.grader import Grader
from sarsalab.errors import UsageError
from sarsalab.garbage_collection import raise_gc_threshold
from sarsalab.i18n import Text
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.runner.grading_config import GradingConfig, create_final_grader
from sarsalab.instructor.runner.outcome import Graded, Outcome, Ungraded
from sarsalab.instructor.runner.result_cache import ResultCache
from sarsalab.submission import Submission, UnreadableError

GRADER_FAILED = Text(
    "The grader failed ({reason}). This is no fault of the submission.",
    "评分程序出了故障（{reason}），这不是所交作业的问题。",
)


def run_job(config: GradingConfig, cache: ResultCache, connection: Connection) -> None:
    """Grade each `SubmissionRecord` that arrives on `connection`, until the connection closes.

    Each reply is an `Outcome`, or a `UsageError` that the parent raises to end the run.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Only the parent handles Ctrl-C.
    _install_exit_handlers()
    raise_gc_threshold()
    with ExitStack() as cleanup, suppress(EOFError, ConnectionError):
        handler = _RequestHandler(config, cache, cleanup)
        while True:
            record = connection.recv()
            try:
                _send_outcome(connection, handler.grade_submission(record))
            except UsageError as error:
                connection.send(error)


def make_grader_error(reason: str, details: str = "") -> Ungraded:
    """Return a "grader error" outcome. Students read `reason`, but not `details`."""
    return Ungraded("grader error", GRADER_FAILED.format(reason=reason), details)


class _RequestHandler:
    """Grades submissions with one grader, which `cleanup` closes."""

    def __init__(self, config: GradingConfig, cache: ResultCache, cleanup: ExitStack) -> None:
        self._config = config
        self._cache = cache
        self._cleanup = cleanup

    @cached_property
    def _grader(self) -> Grader:
        # Created on first use, because a job that has only cache hits needs no grader.
        config = self._config
        grader = create_final_grader(
            config.assignment, config.unweighted_settings, sandboxed=config.sandboxed
        )
        return self._cleanup.enter_context(grader)

    def grade_submission(self, record: SubmissionRecord) -> Outcome:
        if record.reason:
            return Ungraded("unreadable", record.reason)
        config = self._config
        notebook_cells = None
        try:
            submission = config.registry.read_submission(record.path, config.assignment.name)
            notebook_cells = submission.notebook_cells
            return self._grade_parsed_submission(record.id, submission)
        except UnreadableError as error:
            return Ungraded("unreadable", error.reason, notebook_cells=notebook_cells or [])
        except UsageError:
            raise
        except Exception as error:
            # Students see only the exception's type, because its message may quote a hidden check.
            outcome = make_grader_error(type(error).__name__, traceback.format_exc())
            return replace(outcome, notebook_cells=notebook_cells)

    def _grade_parsed_submission(self, student_id: str, submission: Submission) -> Graded:
        # This key covers the parsed code only, so it still matches after outputs have changed.
        cache_key = f"{submission.digest} {self._config.digest}"
        cached_result = self._cache.load_result(student_id, cache_key)
        return Graded(
            result=cached_result or self._grader.grade_class_submission(submission),
            cache_key=cache_key,
            is_cached=cached_result is not None,
            notebook_cells=submission.notebook_cells,
        )


def _send_outcome(connection: Connection, outcome: Outcome) -> None:
    try:
        connection.send(outcome)
    except RecursionError:
        # The JSON parser accepts deeper nesting in a cell's metadata than pickle does.
        connection.send(replace(outcome, notebook_cells=None))


def _install_exit_handlers() -> None:
    """Raise `SystemExit`, which closes the grader, on SIGTERM or when the parent dies."""
    parent = multiprocessing.parent_process()
    assert parent

    def terminate_after_parent_exit() -> None:
        wait([parent.sentinel])
        os.kill(os.getpid(), signal.SIGTERM)

    def handle_sigterm(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second signal would abort the cleanup.
        sys.exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, handle_sigterm)
    threading.Thread(target=terminate_after_parent_exit, daemon=True).start()
