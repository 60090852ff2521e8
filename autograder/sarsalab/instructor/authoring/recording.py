"""Records the answer key's results for the public cases, so that a release needs no solution.

`python -m sarsalab.instructor.authoring.recording [NAME]` fills the recording cache of one bundled
assignment, or of all. The wheel's build hook runs it, so this module may import only the libraries
in `RECORDING_DEPENDENCIES` of `hatch_build.py`.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, fields
from itertools import combinations

from filelock import FileLock

from sarsalab.engine.answer_key import (
    HAS_PAIRS_KEY,
    Mistake,
    MistakePair,
    UnpredictablePairError,
    hash_case,
    is_quick,
    merge_results,
)
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.grader import Grader, SubmissionGrader
from sarsalab.engine.reference_keys import PracticeAnswerKey
from sarsalab.engine.registry import BUNDLED_ROOT, PACKAGE_DIRECTORY, AssignmentRegistry
from sarsalab.engine.settings import Settings
from sarsalab.errors import GraderError
from sarsalab.garbage_collection import raise_gc_threshold
from sarsalab.instructor.authoring import build_cache
from sarsalab.instructor.authoring.build_cache import RecordedResults
from sarsalab.instructor.authoring.validation import report_assignment_errors, sort_by_dependencies
from sarsalab.instructor.digests import hash_recording_inputs
from sarsalab.submission import Submission
from sarsalab.workers.launcher import Launcher
from sarsalab.workers.probe import Case, Probe, ProbeResult
from sarsalab.workers.serialization import copy_case, decode_json, encode_case, encode_json

# The number of pairs is quadratic, so they are recorded only for an exercise's first small cases.
MAX_CASES_WITH_PAIRS = 24
MAX_SMALL_CASE_LENGTH = 600  # In characters of JSON.
LOCK_FILE = ".replies.lock"
_MODULE_NAME = "sarsalab.instructor.authoring.recording"  # `__name__` differs in a subprocess.


class RecordingAnswerKey(PracticeAnswerKey):
    """An answer key that also records the result of every known mistake for each case.

    Attributes:
        exercise: The exercise being graded, whose known mistakes are recorded.
        recorded_results: Encoded results, in the format of `RecordedResults.replies`.
    """

    is_recording = True

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.exercise = ""
        self.recorded_results: dict[str, dict[str, str]] = {}
        self._paired_case_counts: Counter[str] = Counter()

    def get_reference_result(self, probe: Probe, case: Case) -> ProbeResult:
        """Return the solution's result, and record it without those of the mistakes."""
        result = super().get_mistake_result(probe, case, None)
        self.recorded_results.setdefault(hash_case(probe, case), {"": encode_json(result)})
        return result

    def get_mistake_result(self, probe: Probe, case: Case, mistake: Mistake | None) -> ProbeResult:
        """Return a mistake's result, and record those of all mistakes if the case is new."""
        if hash_case(probe, case) not in self.recorded_results:
            self._record_case(probe, case)
        return super().get_mistake_result(probe, case, mistake)

    def _record_case(self, probe: Probe, case: Case) -> None:
        expected = self.get_reference_result(probe, case)
        case_results = self.recorded_results[hash_case(probe, case)]
        mistake_results = {
            mistake: self._run_variant(probe, case, mistake)
            for mistake in self.mistakes[self.exercise]
        }
        for mistake, result in mistake_results.items():
            if result != expected:
                case_results[mistake.id] = encode_json(result)

        is_small = is_quick(probe) and len(encode_json(case)) < MAX_SMALL_CASE_LENGTH
        if is_small and self._paired_case_counts[self.exercise] < MAX_CASES_WITH_PAIRS:
            self._paired_case_counts[self.exercise] += 1
            case_results[HAS_PAIRS_KEY] = ""
            case_results.update(self._run_pairs(probe, case, expected, mistake_results))

    def _run_pairs(
        self,
        probe: Probe,
        case: Case,
        expected: ProbeResult,
        mistake_results: dict[Mistake, ProbeResult],
    ) -> dict[str, str]:
        """Return the encoded results of the pairs of mistakes that `merge_results` gets wrong."""
        pair_results = {}
        for pair in map(MistakePair, combinations(mistake_results, 2)):
            first, second = (mistake_results[mistake] for mistake in pair.parts)
            if first == second == expected or not self.reference.get_variant_source(pair):
                continue
            combined = self._run_variant(probe, case, pair)
            with suppress(UnpredictablePairError):
                if combined == merge_results(expected, first, second):
                    continue
            pair_results[pair.id] = encode_json(combined)
        return pair_results

    def _run_variant(self, probe: Probe, case: Case, variant: Mistake | MistakePair) -> ProbeResult:
        source = self.reference.get_variant_source(variant)
        encoded = self.compute_encoded_result(probe, copy_case(case), source)
        result: ProbeResult = decode_json(encoded)
        return result


def build_recording(assignment: Assignment, settings: Settings) -> bytes:
    """Build the file that a release's `RecordedAnswerKey` reads.

    Args:
        assignment: A validated assignment.
        settings: The course's settings, which the self-check applies too.

    Returns:
        Gzipped JSON with the settings, the starter code, the hints and the recorded results.
    """
    reference = build_cache.load_reference(assignment)
    mistakes = {
        name: [_serialize_mistake(mistake) for mistake in reference.get_candidate_mistakes(name)]
        for name in assignment.exercise_names
    }
    return build_cache.compress_json(
        {
            "settings": asdict(settings),
            "starter": reference.build_starter(settings.given),
            "mistakes": mistakes,
            **load_results(assignment),
        }
    )


def store_recording(assignment: Assignment) -> None:
    """Fill a bundled assignment's recording cache. A course's own is recorded when released."""
    if assignment.root == BUNDLED_ROOT:
        load_results(assignment)


def store_recordings(assignments: Iterable[Assignment]) -> None:
    """Fill the recording caches of several bundled assignments, in parallel.

    This only saves time. It ignores failures, because `load_results` then records the assignment
    again and reports the error.

    Args:
        assignments: The assignments that are about to be needed. A course's own are skipped.
    """
    names = [
        assignment.name
        for assignment in assignments
        if assignment.root == BUNDLED_ROOT
        and _can_write_cache(assignment)
        and not build_cache.has_cached_results(assignment)
    ]
    if len(names) > 1:
        _print_progress(names)
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            list(executor.map(_record_in_subprocess, names))


def load_results(assignment: Assignment) -> RecordedResults:
    """Load an assignment's recorded results from the cache, recording them first if necessary.

    Concurrent processes are safe: one records while the others wait for its file.

    Args:
        assignment: A validated assignment. An unedited copy uses the cache of its original.

    Returns:
        The results for the current assignment and package.
    """
    original = build_cache.find_bundled_original(assignment) or assignment
    if results := build_cache.read_cached_results(original):
        return results
    # A read-only installation cannot store the results, but the course that holds a copy can.
    owner = original if _can_write_cache(original) else assignment
    if not _can_write_cache(owner):
        _print_progress([owner.name])
        return record_results(owner)
    with FileLock(owner.get_directory("reference") / LOCK_FILE):
        if results := build_cache.read_cached_results(owner):
            return results
        _print_progress([owner.name])
        key = hash_recording_inputs(owner)
        results = record_results(owner)
        build_cache.write_cached_results(owner, key, results)
    return results


def record_results(assignment: Assignment) -> RecordedResults:
    """Run the self-check on the solution, and record everything that it asks the answer key.

    Args:
        assignment: The assignment to record.

    Returns:
        Newly computed results. The cache is neither read nor written.

    Raises:
        GraderError: The solution fails a check. The caller receives it as a `UsageError` that
            names the assignment's directory.
    """
    key = RecordingAnswerKey(assignment)
    settings = Settings()
    solution = Submission.from_cells([key.reference.source], assignment.exercise_names)
    launcher = Launcher(assignment.worker_package, settings.limits)
    with (
        report_assignment_errors(assignment),
        Grader(assignment, key, settings, launcher) as grader,
    ):
        submission_grader = SubmissionGrader(grader, solution)
        for exercise in sort_by_dependencies(assignment):
            key.exercise = exercise
            result = submission_grader.grade_exercise(exercise)
            if result.status != "passed":
                raise GraderError(f"The solution fails {exercise}: {result.messages[0]}")
    tagged_cases = json.loads(encode_case(key.fixed_cases))
    return RecordedResults(replies=key.recorded_results, cases=tagged_cases)


def _serialize_mistake(mistake: Mistake) -> dict[str, object]:
    """Keep only the fields of `Mistake`: those of `KnownMistake` contain the solution."""
    public_fields = {field.name: getattr(mistake, field.name) for field in fields(Mistake)}
    return public_fields | {"hint": asdict(mistake.hint)}


def _can_write_cache(assignment: Assignment) -> bool:
    return os.access(assignment.get_directory("reference"), os.W_OK)


def _print_progress(names: list[str]) -> None:
    print(f"Recording the self-check's results for {', '.join(names)}...", flush=True)


def _record_in_subprocess(name: str) -> None:
    # Unlike multiprocessing, a new interpreter neither forks a threaded server nor imports the
    # caller's `__main__`. The working directory makes it import this copy of the package.
    subprocess.run(
        [sys.executable, "-m", _MODULE_NAME, name],
        cwd=PACKAGE_DIRECTORY.parent,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )


def _store_bundled_recordings(names: list[str]) -> None:
    raise_gc_threshold()
    registry = AssignmentRegistry(BUNDLED_ROOT)
    assignments = [registry[name] for name in names or registry.names]
    store_recordings(assignments)
    for assignment in assignments:
        store_recording(assignment)


if __name__ == "__main__":
    _store_bundled_recordings(sys.argv[1:])
