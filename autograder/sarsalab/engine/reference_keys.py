"""The answer keys that run the reference solution, with and without its known mistakes."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any, cast, override

import numpy as np

from sarsalab.engine.answer_key import AnswerKey, Mistake, MistakePair, Variant
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import Reference
from sarsalab.workers.probe import Case, Probe, ProbeResult, create_module
from sarsalab.workers.serialization import (
    UnsupportedTypeError,
    copy_case,
    decode_json,
    encode_case,
    encode_json,
)

FRESH_CASES = 3  # For each check.
RESULT_CACHE_SIZE = 30_000  # Without a bound, the fresh cases of a large class would fill memory.
REPLAY_CACHE_SIZE = 32  # A replay of a training run is large.
REFERENCE_MODULE_NAME = "sarsalab_key"
# Separates the bytes of a check's name from the code's hash in a seed. No byte has this value.
_SEED_SEPARATOR = 256

# Known mistakes cause warnings, which are not the user's concern.
warnings.filterwarnings("ignore", module=REFERENCE_MODULE_NAME)


class PracticeAnswerKey(AnswerKey):
    """Computes the results that a release's recording stores, and nothing more.

    Args:
        assignment: An assignment that has its reference directory.
        given: The exercises whose solutions belong to the starter code.

    Attributes:
        reference: The assignment's reference.
        fixed_cases: The fixed hidden cases that have been generated so far, by check name.
    """

    def __init__(self, assignment: Assignment, given: Collection[str] = ()) -> None:
        self.reference = Reference(assignment)
        self.starter = self.reference.build_starter(given)
        self.mistakes = {
            name: list(self.reference.get_candidate_mistakes(name))
            for name in assignment.exercise_names
        }
        self.fixed_cases: dict[str, list[Any]] = {}
        self._run_probe_cached = lru_cache(RESULT_CACHE_SIZE)(self._run_probe)

    @override
    def get_mistake_result(self, probe: Probe, case: Case, mistake: Mistake | None) -> ProbeResult:
        source = self.reference.get_variant_source(mistake)
        return self._run_probe_cached(probe, encode_case(case), source)

    @override
    def get_pair_result(self, probe: Probe, case: Case, pair: MistakePair) -> ProbeResult | None:
        source = self.reference.get_variant_source(pair)
        return self._run_probe_cached(probe, encode_case(case), source) if source else None

    @override
    def get_extra_cases(self, check: str, seed: int) -> list[Any]:
        generator = self.reference.hidden_case_generators.get(check)
        return self._get_fixed_cases(check) if getattr(generator, "also_public", False) else []

    def compute_encoded_result(self, probe: Probe, case: Case, source: str) -> str:
        """Run a probe on `source` in this process.

        Returns:
            The `ProbeResult` as JSON.

        Raises:
            UnsupportedTypeError: `source` is the solution, and its result cannot be compared.
        """
        is_solution = source == self.reference.source
        try:
            code = execute_source(source, self.reference.path)
            with np.errstate(all="ignore"):  # Some mistakes overflow.
                return encode_json({"value": probe(code, **case)}, strict=is_solution)
        except UnsupportedTypeError as error:
            raise UnsupportedTypeError(f"The solution's result is unsupported. {error}") from None
        except Exception as error:
            # A mistake's result is released to students, and its message could quote the solution.
            message = str(error) if is_solution else ""
            return encode_json({"raised": type(error).__name__, "text": message})

    def _run_probe(self, probe: Probe, encoded_case: str, source: str) -> ProbeResult:
        """Run a case that is encoded as JSON, which makes it usable as a cache key."""
        encoded_result = self.compute_encoded_result(probe, decode_json(encoded_case), source)
        return cast(ProbeResult, decode_json(encoded_result))

    def _get_fixed_cases(self, check: str) -> list[Any]:
        if check not in self.fixed_cases:
            self.fixed_cases[check] = list(self._generate_cases(check))
        return self.fixed_cases[check]

    def _generate_cases(self, check: str, *extra_seed: int) -> Iterator[Any]:
        generator = self.reference.hidden_case_generators.get(check)
        if generator is None:
            return iter(())
        rng = np.random.default_rng([*check.encode(), *extra_seed])
        return map(copy_case, generator(rng))


class FinalAnswerKey(PracticeAnswerKey):
    """Adds hidden cases, fresh cases for each distinct program, replays and substitutes."""

    def __init__(self, assignment: Assignment, given: Collection[str] = ()) -> None:
        super().__init__(assignment, given)
        self._run_replay_cached = lru_cache(REPLAY_CACHE_SIZE)(self._run_probe)
        self._get_substitute_source_cached = cache(self.reference.get_substitute_source)

    @override
    def get_extra_cases(self, check: str, seed: int) -> list[Any]:
        fixed_cases = self._get_fixed_cases(check)
        generated_cases = self._generate_cases(check, _SEED_SEPARATOR, seed)
        fresh_cases = (case for case in generated_cases if case not in fixed_cases)
        return [*fixed_cases, *islice(fresh_cases, FRESH_CASES)]

    @override
    def compute_result(
        self, probe: Probe, case: Case, mistake: Variant = None
    ) -> ProbeResult | None:
        source = self.reference.get_variant_source(mistake)
        return self._run_replay_cached(probe, encode_case(case), source) if source else None

    @override
    def get_substitute_source(self, exercises: Sequence[str]) -> str:
        return self._get_substitute_source_cached(tuple(exercises))


@lru_cache(4096)
def execute_source(source: str, path: Path | str = "<given>") -> ModuleType:
    """Execute an assignment author's code in this process, without a sandbox.

    Args:
        source: The code. Never pass a student's code, which must run only in a worker.
        path: The file name for tracebacks.

    Returns:
        The resulting module, which is shared by all callers with the same arguments.
    """
    module = create_module(REFERENCE_MODULE_NAME)
    exec(compile(source, path, "exec"), vars(module))
    return module
