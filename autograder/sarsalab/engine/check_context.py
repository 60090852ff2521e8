"""`Student`, the argument of every check: it runs cases on one exercise and records failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn

from sarsalab.engine import direct_calls
from sarsalab.engine.answer_key import AnswerKey, Mistake, Variant, is_quick
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.case_batcher import CaseBatcher
from sarsalab.engine.diagnostics.exception_hints import find_exception_hint
from sarsalab.engine.diagnostics.mistake_matching import (
    Evidence,
    MistakeMatch,
    is_unknown_mistake,
    match_mistakes,
)
from sarsalab.engine.result import ResultFigure
from sarsalab.errors import GraderError
from sarsalab.i18n import Language, Text, join_lines
from sarsalab.workers.comparison import values_match
from sarsalab.workers.limits import StopReason
from sarsalab.workers.probe import Case, Probe, ProbeResult
from sarsalab.workers.serialization import contains_unsupported

# Formats a case for a failure message, usually as the call that was made.
CaseFormatter = Callable[[Any], Text]
# `predicate(variant, case, value)`: whether that variant of the reference could produce `value`.
VariantPredicate = Callable[[Any, Any, Any], bool]
_EvidenceCollector = Callable[[Case, ProbeResult], None]
_Observation = tuple[Case, ProbeResult]


class CheckFailure(Exception):
    """Ends a check as failed. `Student.fail` raises it, and documents the arguments."""

    def __init__(self, message: Text, cause: object = None) -> None:
        self.message = message
        self.cause = cause


@dataclass
class CheckRecord:
    """What one check has observed.

    Attributes:
        check: The check's name.
        failure: Why the check failed, or None if it has not.
        mistake: A mistake that the check identified directly, without matching known mistakes.
        minor_mistakes: The minor mistakes that it found, each with an example.
        evidence: Its observations, for matching known mistakes.
        latest_call: The latest `Student.call` and its result, formatted for a failure message.
    """

    check: str
    failure: CheckFailure | None = None
    mistake: Mistake | None = None
    minor_mistakes: dict[Mistake, Text] = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    latest_call: Text | None = None


class _DeferredCases(NamedTuple):
    """The cases that a check skipped because slow code had already failed it."""

    record: CheckRecord
    probe: Probe
    cases: Sequence[Case]
    collect_evidence: _EvidenceCollector


class Student:
    """One student's code for one exercise, loaded in a worker process.

    Every check of the exercise receives the same instance. A simple check uses `call` and `assert`.
    Other checks pass a probe to `compare` or `observe`. A probe is a function
    `probe(code, **case)` that calls the module `code` and returns plain data. It runs
    in the worker on the student's code, and in the grader on the reference and its known mistakes.

    Attributes:
        assignment: The assignment.
        exercise: The exercise's name.
        key: The answer key, which has the results of the reference and of its known mistakes.
        language: The feedback language, for the labels of figures.
        figures: The figures to show with the current check's result. A check appends to it.
        runs: A cache for expensive observations that several checks share. It starts empty.
        errors: The result of every case so far in which the student's code raised an exception.
        record: What the current check has observed.
        records: The records of the completed checks, by check name.
    """

    def __init__(
        self,
        assignment: Assignment,
        exercise: str,
        batcher: CaseBatcher,
        key: AnswerKey,
        language: Language,
        explain_error: Callable[[ProbeResult], Text],
        seed: int,
    ) -> None:
        self.assignment = assignment
        self.exercise = exercise
        self.key = key
        self.language = language
        self.figures: list[ResultFigure] = []
        self.runs: list[Any] = []
        self.errors: list[ProbeResult] = []
        self.record = CheckRecord("")
        self.records: dict[str, CheckRecord] = {}
        self._batcher = batcher
        self._explain_error = explain_error
        self._seed = seed
        self._has_returned_value = False
        self._deferred_cases: list[_DeferredCases] = []

    @property
    def has_failed(self) -> bool:
        """Whether an earlier check of this exercise failed."""
        return any(record.failure for record in self.records.values())

    @property
    def stopped(self) -> StopReason | None:
        """Why the worker was terminated, or None while it is running."""
        return self._batcher.worker.stop_reason

    def call(self, *arguments: Any, **keyword_arguments: Any) -> Any:
        """Call the student's function in the worker. The check fails if the function raises.

        Args:
            *arguments: Picklable arguments. Changes that the function makes to a NumPy array are
                copied back; changes to other objects, such as a generator's state, are not.
            **keyword_arguments: The same, by name.

        Returns:
            A copy of the result, in which tuples and arrays are lists, except within dictionary
            keys and set members. A value of an unsupported type is false and equals nothing.

        Raises:
            UnsupportedTypeError: The solution also returns a value of an unsupported type.
        """
        call_text = direct_calls.format_call(self.exercise, arguments, keyword_arguments)
        probe = direct_calls.call_directly
        case = direct_calls.encode_call(self.exercise, arguments, keyword_arguments)

        def matches_variant(variant: Variant, _case: Case, value: object) -> bool:
            return values_match(self.key.get_result(probe, case, variant).get("value"), value)

        predicates = [matches_variant] if self.key.has_result(probe, case) else []
        [value] = self.observe(probe, [case], lambda _case: call_text, *predicates)
        if predicates and contains_unsupported(value["result"]):
            self.key.get_result(probe, case)  # This raises if the assignment is at fault.
        self.record.latest_call = direct_calls.format_call_result(call_text, value["result"])
        arrays = direct_calls.list_array_arguments(arguments, keyword_arguments)
        for array, new_contents in zip(arrays, value["arrays"], strict=True):
            array[...] = new_contents
        return value["result"]

    def cases[T](self, *public: T) -> list[T]:
        """Add the current check's cases from `hidden.py` to its public cases.

        Args:
            *public: The cases that are written in the checks file, which students can read.

        Returns:
            The public cases, followed in final grading by the fixed and the fresh hidden cases.
            The self-check gets the fixed ones only if their generator is marked `also_public`.
        """
        return [*public, *self.key.get_extra_cases(self.record.check, self._seed)]

    def observe(
        self,
        probe: Probe,
        cases: Sequence[Case],
        describe: CaseFormatter,
        *predicates: VariantPredicate,
        confirms: VariantPredicate | None = None,
        judge: Callable[[Case, Any], None] | None = None,
    ) -> list[Any]:
        """Run a probe on the student's code. The check fails if the code raises or is stopped.

        Args:
            probe: The function that runs one case.
            cases: The probe's keyword arguments for each case. There must be at least one.
            describe: Formats a case for the failure message.
            *predicates: Functions `predicate(variant, case, value)` that return whether a variant
                of the reference could have produced `value`. They identify known mistakes. `value`
                is None if the student's code raised an exception.
            confirms: A predicate that is too slow to try on every known mistake. It only decides
                whether a mistake that `predicates` identified earns its weight.
            judge: A function `judge(case, value)` that calls `fail` for an incorrect value. Unlike
                a test of the returned list, it lets slow code skip the cases after a failure.

        Returns:
            The probe's return value for each case.
        """

        def collect_evidence(case: Case, result: ProbeResult) -> None:
            for predicate in filter(None, [*predicates, confirms]):
                matches = partial(_apply_predicate, predicate, case, result.get("value"))
                self.record.evidence.append(Evidence(matches, only_confirms=predicate is confirms))

        def validate_observations(observations: list[_Observation]) -> None:
            for case, result in observations:
                self._require_value(describe, case, result)
            if judge:
                for case, result in observations:
                    judge(case, result["value"])

        return self._run_cases(probe, cases, collect_evidence, validate_observations)

    def compare(
        self,
        probe: Probe,
        cases: Sequence[Case],
        describe: CaseFormatter,
        agree: Callable[[Any, Any], bool],
        contrast: Callable[[Case, Any, Any], Text],
        find_minor_mistakes: Callable[[Case, Any, Any], None] | None = None,
    ) -> list[Any]:
        """Run a probe on the student's code and the reference, and fail at the first difference.

        Every case also serves to identify known mistakes.

        Args:
            probe: The function that runs one case.
            cases: The probe's keyword arguments for each case. There must be at least one.
            describe: Formats a case for the failure message.
            agree: `agree(expected, actual)` returns whether the student's value is correct.
            contrast: `contrast(case, expected, actual)` formats a difference.
            find_minor_mistakes: Called as `(case, expected, actual)` for each case that returned
                a value. It may call `record_minor_mistake`.

        Returns:
            The probe's return value on the student's code for each case.
        """

        def matches_variant(variant: Variant, case: Case, result: ProbeResult) -> bool:
            variant_result = self.key.get_result(probe, case, variant)
            if "value" in variant_result:
                return "value" in result and agree(variant_result["value"], result["value"])
            return "raised" in result

        def collect_evidence(case: Case, result: ProbeResult) -> None:
            matches = partial(_apply_predicate, matches_variant, case, result)
            self.record.evidence.append(Evidence(matches, is_quick(probe)))
            if find_minor_mistakes and "value" in result:
                find_minor_mistakes(case, self.get_expected(probe, case), result["value"])

        def validate_observations(observations: list[_Observation]) -> None:
            for case, result in observations:
                expected = self.get_expected(probe, case)
                self._require_value(describe, case, result)
                if not agree(expected, result["value"]):
                    self.fail(describe(case), contrast(case, expected, result["value"]))

        return self._run_cases(probe, cases, collect_evidence, validate_observations)

    def get_expected(self, probe: Probe, case: Case) -> Any:
        """Run a probe on the reference solution.

        Returns:
            The probe's return value.

        Raises:
            GraderError: The reference raised an exception, which is an error in the assignment.
        """
        result = self.key.get_result(probe, case)
        if "value" not in result:
            raise GraderError(
                f"The solution raised {result['raised']} in {self.record.check}: {result['text']}"
            )
        return result["value"]

    def record_mistake(self, mistake: Mistake) -> None:
        """Name the cause of a failure, before calling `fail`. Only a check's first call counts."""
        if self.record.mistake is None:
            self.record.mistake = mistake

    def record_minor_mistake(self, mistake: Mistake, *example: Text | str) -> None:
        """Record a mistake that does not end the check, such as a modified argument.

        Args:
            mistake: The mistake. The exercise's score is multiplied by its weight once, however
                many checks record it.
            *example: The lines of a message that shows the mistake.
        """
        self.record.minor_mistakes.setdefault(mistake, join_lines(*example))

    def fail(self, *message: Text | str, cause: object = None) -> NoReturn:
        """End the current check as failed.

        Args:
            *message: The lines of the failure message.
            cause: A hashable identifier. If several checks fail with the same cause, the feedback
                shows only the first message.

        Raises:
            CheckFailure: Always.
        """
        raise CheckFailure(join_lines(*message), cause)

    def match_known_mistakes(self) -> MistakeMatch | None:
        """Match all observations against the known mistakes. The engine calls this, not checks.

        Deferred cases are run now, for as long as a known mistake can still match.

        Returns:
            The matching mistake or pair of mistakes, or None.
        """
        if not self._has_returned_value:
            return None
        candidates = self.key.mistakes[self.exercise]
        for record, probe, cases, collect_evidence in self._deferred_cases:
            self.record = record
            while cases and not self.stopped:
                if is_unknown_mistake(self._list_evidence(), candidates):
                    return None
                observations = self._run_batch(probe, cases, collect_evidence)
                cases = cases[len(observations) :]
        self._deferred_cases = []
        return match_mistakes(self._list_evidence(), candidates)

    def _list_evidence(self) -> list[Evidence]:
        return [evidence for record in self.records.values() for evidence in record.evidence]

    def _require_value(self, describe: CaseFormatter, case: Case, result: ProbeResult) -> None:
        """Fail the check if the code raised an exception or the worker was stopped."""
        if "value" in result:
            return
        if hint := find_exception_hint(result):
            self.record_mistake(hint)
        cause = repr(get_error_signature(result))
        self.fail(describe(case), self._explain_error(result), cause=cause)

    def _run_cases(
        self,
        probe: Probe,
        cases: Sequence[Case],
        collect_evidence: _EvidenceCollector,
        validate_observations: Callable[[list[_Observation]], None],
    ) -> list[Any]:
        """Run all cases, then validate them. Slow code is validated after each batch instead."""
        if not cases:
            raise GraderError(f"{self.record.check} has no cases, so it could not fail.")
        observations: list[_Observation] = []
        validated_count = 0
        remaining_cases = cases
        while remaining_cases:
            observations += self._run_batch(probe, remaining_cases, collect_evidence)
            remaining_cases = cases[len(observations) :]
            if not remaining_cases or self.stopped or self._batcher.is_slow:
                try:
                    validate_observations(observations[validated_count:])
                except CheckFailure:
                    deferred = _DeferredCases(self.record, probe, remaining_cases, collect_evidence)
                    self._deferred_cases.append(deferred)
                    raise
                validated_count = len(observations)
        return [result["value"] for _case, result in observations]

    def _run_batch(
        self, probe: Probe, cases: Sequence[Case], collect_evidence: _EvidenceCollector
    ) -> list[_Observation]:
        results = self._batcher.run_batch(probe, cases, self.has_failed)
        self.errors += [result for result in results if "raised" in result]
        self._has_returned_value |= any("value" in result for result in results)
        observations = list(zip(cases, results, strict=False))
        for case, result in observations:
            collect_evidence(case, result)
        return observations


def get_error_signature(result: ProbeResult) -> list[object]:
    """Return what identifies an error: its exception type or stop reason, and its location."""
    return [result.get("raised"), result.get("stopped"), result.get("origin"), result.get("line")]


def _apply_predicate(
    predicate: VariantPredicate, case: Case, observed: object, variant: Variant
) -> bool:
    """Call `predicate` with the variant last, so that `partial` can bind the observation."""
    return predicate(variant, case, observed)
