"""The answer key interface, and the recorded implementation that students receive.

An answer key returns what a probe observes on the reference solution, or on a variant of it that
contains a known mistake. The implementations that run the reference are in `reference_keys`.
"""

import gzip
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, override

from sarsalab.engine.settings import Settings
from sarsalab.errors import GraderError
from sarsalab.i18n import Text
from sarsalab.workers.probe import Case, Probe, ProbeResult, get_probe_name
from sarsalab.workers.serialization import decode_json, encode_json

RECORDING_FILE = "recording.json.gz"  # In a release's autograder/<assignment>/ directory.
# A recorded case maps variant ids to JSON results. These two keys are not variant ids.
REFERENCE_KEY = ""
HAS_PAIRS_KEY = "+"  # Present if pairs of mistakes were also run on the case.
# A longer flat list counts as one value, so changes by two mistakes to it cannot be merged.
MAX_MERGED_LIST_LENGTH = 4


@dataclass(frozen=True)
class Mistake:
    """A named error that feedback can report.

    Attributes:
        name: The identifier in results and class reports, such as `no_floor`.
        hint: The explanation that the student sees.
        weight: The fraction of the exercise's points that code with this mistake earns. If it is
            None, the checks that pass determine the score.
        exercise: The exercise whose solution contains the mistake. Checks leave it empty.
        failed_checks: The checks that the mistake failed when the assignment was validated.
    """

    name: str
    hint: Text
    weight: float | None = None
    exercise: str = ""
    failed_checks: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """The name `exercise.mistake`, which is unique within an assignment."""
        return f"{self.exercise}.{self.name}"


@dataclass(frozen=True)
class MistakePair:
    """Two known mistakes in the same code."""

    parts: tuple[Mistake, Mistake]

    @property
    def id(self) -> str:
        """The two ids joined by `+`, independent of their order."""
        return "+".join(sorted(part.id for part in self.parts))


# A version of the reference solution: with one mistake, with two, or (None) unchanged.
Variant = Mistake | MistakePair | None


class UnpredictablePairError(Exception):
    """The result of a pair of mistakes cannot be derived from their separate results."""


class NotRecordedError(Exception):
    """The recording lacks a result that only final grading can compute."""


class AnswerKey(ABC):
    """The source of expected results. Checks reach it as `student.key`.

    Attributes:
        starter: The given code, with a stub for each exercise.
        mistakes: The known mistakes that are candidates in each exercise, by exercise name.
        is_recording: Whether this key is building a recording. A check must then also request the
            results that it otherwise needs only after a failure.
    """

    starter: str
    mistakes: dict[str, list[Mistake]]
    is_recording = False

    def get_result(self, probe: Probe, case: Case, mistake: Variant = None) -> ProbeResult:
        """Return what `probe` observes on the reference, or on a variant of it.

        Args:
            probe: The function that runs the code.
            case: The probe's keyword arguments. They must not depend on the student's code,
                because a recording has only the cases that were requested for the reference.
            mistake: The variant to run.

        Returns:
            A dictionary with the key `value`, or with `raised` if the code raised an exception.

        Raises:
            UnpredictablePairError: `mistake` is a pair whose result cannot be derived.
            NotRecordedError: `mistake` is a pair that was not recorded for this case.
        """
        if not isinstance(mistake, MistakePair):
            return self.get_mistake_result(probe, case, mistake)
        reference = self.get_mistake_result(probe, case, None)
        first, second = (self.get_mistake_result(probe, case, part) for part in mistake.parts)
        is_affected = first != reference or second != reference
        if is_quick(probe) and is_affected and (pair := self.get_pair_result(probe, case, mistake)):
            return pair
        return merge_results(reference, first, second)

    @abstractmethod
    def get_mistake_result(self, probe: Probe, case: Case, mistake: Mistake | None) -> ProbeResult:
        """Return the result with one mistake applied, or the reference's if `mistake` is None."""

    @abstractmethod
    def get_pair_result(self, probe: Probe, case: Case, pair: MistakePair) -> ProbeResult | None:
        """Return the result with both mistakes applied, or None to merge their separate results."""

    def get_reference_result(self, probe: Probe, case: Case) -> ProbeResult:
        """Return the reference's result for a case on which no mistake needs to be recorded."""
        return self.get_result(probe, case)

    def has_result(self, probe: Probe, case: Case) -> bool:
        """Return whether `get_result` can answer for this case."""
        return True

    @abstractmethod
    def get_extra_cases(self, check: str, seed: int) -> list[Any]:
        """Return a check's cases from `hidden.py`. `seed` is a hash of the student's code."""

    def get_substitute_source(self, exercises: Sequence[str]) -> str | None:
        """Return code that defines correct versions of `exercises`, or None if this key cannot."""
        return None

    def compute_result(
        self, probe: Probe, case: Case, mistake: Variant = None
    ) -> ProbeResult | None:
        """Like `get_result`, for a case built from the student's run. None in the self-check."""
        return None


class RecordedAnswerKey(AnswerKey):
    """Replays the results that were recorded for the public cases when the release was built."""

    def __init__(self, path: Path) -> None:
        recording = decode_json(gzip.decompress(path.read_bytes()).decode())
        self.settings = Settings.from_json(recording["settings"])
        self.starter = recording["starter"]
        self.mistakes = {
            exercise: [_deserialize_mistake(record) for record in records]
            for exercise, records in recording["mistakes"].items()
        }
        self._results_by_case: dict[str, dict[str, str]] = recording["replies"]
        self._cases_by_check: dict[str, list[Any]] = recording["cases"]

    @override
    def has_result(self, probe: Probe, case: Case) -> bool:
        return hash_case(probe, case) in self._results_by_case

    @override
    def get_extra_cases(self, check: str, seed: int) -> list[Any]:
        return self._cases_by_check.get(check, [])

    @override
    def get_mistake_result(self, probe: Probe, case: Case, mistake: Mistake | None) -> ProbeResult:
        results = self._results_by_case.get(hash_case(probe, case))
        if results is None:
            raise GraderError(
                "The self-check's data does not match its code. Download the assignment again."
            )
        # A mistake's result is recorded only if it differs from the reference's.
        key = mistake.id if mistake and mistake.id in results else REFERENCE_KEY
        return cast(ProbeResult, decode_json(results[key]))

    @override
    def get_pair_result(self, probe: Probe, case: Case, pair: MistakePair) -> ProbeResult | None:
        results = self._results_by_case[hash_case(probe, case)]
        if HAS_PAIRS_KEY not in results:
            raise NotRecordedError
        # A pair's result is recorded only if `merge_results` would not reproduce it.
        return cast(ProbeResult, decode_json(results[pair.id])) if pair.id in results else None


def is_quick(probe: Probe) -> bool:
    """Return whether `probe` is declared fast enough to run on every pair of mistakes."""
    return getattr(probe, "is_quick", False)


def merge_results(reference: ProbeResult, first: ProbeResult, second: ProbeResult) -> ProbeResult:
    """Predict the result of two mistakes by a three-way merge of their separate results.

    Returns:
        `reference`, with the changes of both `first` and `second`.

    Raises:
        UnpredictablePairError: Both mistakes change the same value.
    """
    return cast(ProbeResult, _merge_values(reference, first, second))


def hash_case(probe: Probe, case: Case) -> str:
    """Return the key of a case in a recording. It is the same on every machine."""
    # The name of the probe's package, and the bytes of a pickle, differ between machines.
    probe_name = get_probe_name(probe).rpartition(".")[2]
    portable_case = {key: value for key, value in case.items() if key != "pickled"}
    encoded_case = encode_json([probe_name, portable_case], keep_types=True).encode()
    return hashlib.blake2b(encoded_case, digest_size=10).hexdigest()


def _merge_values(base: Any, first: Any, second: Any) -> object:
    if first == base:
        return second
    if second == base:
        return first
    if type(base) is type(first) is type(second):
        if isinstance(base, dict) and base.keys() == first.keys() == second.keys():
            return {key: _merge_values(base[key], first[key], second[key]) for key in base}
        if isinstance(base, list) and len(base) == len(first) == len(second):
            is_nested = isinstance(base[0], list | dict)
            if is_nested or len(base) <= MAX_MERGED_LIST_LENGTH:
                return list(map(_merge_values, base, first, second))
    raise UnpredictablePairError


def _deserialize_mistake(record: dict[str, Any]) -> Mistake:
    return Mistake(
        name=record["name"],
        hint=Text(**record["hint"]),
        weight=record["weight"],
        exercise=record["exercise"],
        failed_checks=tuple(record["failed_checks"]),
    )
