"""Collects the arguments with which an exercise's checks call the reference solution."""

import inspect
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.case_batcher import CaseBatcher
from sarsalab.engine.check_context import CheckRecord, Student
from sarsalab.engine.reference_keys import FinalAnswerKey, execute_source
from sarsalab.i18n import join_lines
from sarsalab.workers.probe import Case, Probe, ProbeResult, patch_attributes
from sarsalab.workers.serialization import contains_unsupported, encode_json

MAX_SAMPLES_PER_CHECK = 4
MAX_SECONDS_PER_SAMPLE = 0.05  # Of CPU time. Each sample is run many times.


class _SamplingFinished(BaseException):
    """Ends a check early. A probe that catches `Exception` does not intercept it."""


class _ReferenceBatcher:
    """Replaces `CaseBatcher`, and runs each case on the reference solution in this process."""

    is_slow = False
    worker = SimpleNamespace(stop_reason=None)

    def __init__(self, key: FinalAnswerKey) -> None:
        self._key = key

    def run_batch(self, probe: Probe, cases: Sequence[Case], has_failed: bool) -> list[ProbeResult]:
        return [self._key.get_result(probe, case) for case in cases]


def collect_samples(assignment: Assignment, exercise: str) -> list[bytes]:
    """Run the start of each check of an exercise on the solution, and record its calls.

    Args:
        assignment: A validated assignment.
        exercise: The name of a top-level function.

    Returns:
        The pickled positional arguments of a few distinct calls, shortest first. There are none if
        the calls are slow, or involve more than plain data and generators, as in a training loop.
    """
    key = FinalAnswerKey(assignment)
    code = execute_source(key.reference.source, key.reference.path)
    batcher = cast(CaseBatcher, _ReferenceBatcher(key))
    student = Student(assignment, exercise, batcher, key, "en", lambda _: join_lines(), seed=0)
    samples: dict[str, bytes] = {}
    for check in assignment.load_checks(exercise):
        if check.is_slow:
            continue
        student.record = CheckRecord(check.name)
        recorder = _wrap_with_recording(getattr(code, exercise), samples)
        # A check may rely on an earlier one, which was interrupted.
        with patch_attributes(code, **{exercise: recorder}), suppress(_SamplingFinished, Exception):
            check.function(student)
    return sorted(samples.values(), key=len)


def _wrap_with_recording(function: Callable[..., Any], samples: dict[str, bytes]) -> object:
    sample_limit = len(samples) + MAX_SAMPLES_PER_CHECK
    signature = inspect.signature(function)

    def record_call(*arguments: Any, **keyword_arguments: Any) -> Any:
        bound = signature.bind(*arguments, **keyword_arguments)
        bound.apply_defaults()
        data = [value for value in bound.args if not isinstance(value, np.random.Generator)]
        if len(samples) >= sample_limit or contains_unsupported(data):
            raise _SamplingFinished
        sample_key = encode_json(data)
        if sample_key in samples:
            return function(*arguments, **keyword_arguments)
        sample = pickle.dumps(bound.args)
        start_time = time.thread_time()
        result = function(*arguments, **keyword_arguments)
        if time.thread_time() - start_time > MAX_SECONDS_PER_SAMPLE or contains_unsupported(result):
            raise _SamplingFinished
        samples[sample_key] = sample
        return result

    return record_call
