"""Detects trivial code, whose outputs do not depend on the values of its inputs.

An empty body, a constant, a returned argument and a random choice can each pass a check, or match
a known mistake. To expose them, two new workers run cases that have the same shapes and seeds but
different values. Code is trivial unless an output differs in one of those pairs.
"""

import base64
import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, override

import numpy as np

from sarsalab.engine import direct_calls
from sarsalab.engine.answer_key import AnswerKey
from sarsalab.engine.case_batcher import CaseBatcher
from sarsalab.workers.client import WorkerClient
from sarsalab.workers.probe import Case, Probe, ProbeResult
from sarsalab.workers.serialization import to_json_compatible

# Most code is shown to be nontrivial by the first few pairs, so those are tried on their own.
FIRST_BATCH_SIZE = 3

type ProbeCall = tuple[Probe, Case]
type Inputs = dict[Any, Any]  # By parameter name or position.


@dataclass(frozen=True)
class CasePair:
    """Two cases of a probe, on which nontrivial code may have different outputs.

    Attributes:
        outputs_differ: Takes the probe's two return values, and ignores trivial differences.
        may_fail: Whether an error or a stopped worker says nothing about the code. Such pairs run
            last. In any other pair, it shows that the code reacts to its inputs.
    """

    probe: Probe
    first: Case
    second: Case
    outputs_differ: Callable[[Any, Any], bool]
    may_fail: bool = False


# `build_pairs(key, cases)` for each probe whose cases need special pairs, as a training loop's do.
# If an exercise uses such a probe, only that probe's pairs count.
PAIR_BUILDERS: dict[Probe, Callable[[AnswerKey, list[Case]], list[CasePair]]] = {}


class LoggingCaseBatcher(CaseBatcher):
    """A batcher that also logs its cases.

    Attributes:
        completed_cases: The cases in which the code returned a value, by probe.
    """

    def __init__(self, worker: WorkerClient) -> None:
        super().__init__(worker)
        self.completed_cases: dict[Probe, list[Case]] = {}

    @override
    def run_batch(self, probe: Probe, cases: Sequence[Case], has_failed: bool) -> list[ProbeResult]:
        results = super().run_batch(probe, cases, has_failed)
        for case, result in zip(cases, results, strict=False):
            if "value" in result:
                self.completed_cases.setdefault(probe, []).append(case)
        return results


def build_case_pairs(key: AnswerKey, cases_by_probe: dict[Probe, list[Case]]) -> list[CasePair]:
    """Derive the pairs for `is_trivial` from the cases that an exercise's checks ran."""
    if special_probes := [probe for probe in cases_by_probe if probe in PAIR_BUILDERS]:
        return [
            pair
            for probe in special_probes
            for pair in PAIR_BUILDERS[probe](key, cases_by_probe[probe])
        ]
    return [pair for probe, cases in cases_by_probe.items() for pair in _build_pairs(probe, cases)]


def is_trivial(
    pairs: Sequence[CasePair], run_in_new_worker: Callable[[list[ProbeCall]], list[ProbeResult]]
) -> bool:
    """Return whether the code completes every pair with no difference in its outputs.

    Args:
        pairs: The result of `build_case_pairs`. Without any, the code counts as nontrivial.
        run_in_new_worker: Returns one result per call. Both sides of the pairs get a new worker,
            so that a generator in a global variable gives them the same numbers.
    """
    if not pairs:
        return False
    pairs = sorted(pairs, key=lambda pair: pair.may_fail)
    for batch in filter(None, [pairs[:FIRST_BATCH_SIZE], pairs[FIRST_BATCH_SIZE:]]):
        first_results = run_in_new_worker([(pair.probe, pair.first) for pair in batch])
        second_results = run_in_new_worker([(pair.probe, pair.second) for pair in batch])
        for pair, first, second in zip(batch, first_results, second_results, strict=True):
            if "value" not in first or "value" not in second:
                if not pair.may_fail:
                    return False
            elif pair.outputs_differ(first["value"], second["value"]):
                return False
    return True


def _build_pairs(probe: Probe, cases: list[Case]) -> Iterator[CasePair]:
    """Pair each case with its perturbed copies, and with the first case of the same structure."""
    all_inputs = [_get_inputs(case) for case in cases]
    first_inputs_by_structure: dict[Hashable, Inputs] = {}
    for case, inputs in zip(cases, all_inputs, strict=True):
        structure = (case.get("name"), _get_structure(inputs))
        others = _list_perturbations(inputs)
        others.append(first_inputs_by_structure.setdefault(structure, inputs))
        if not _has_values(inputs):  # The only input is a seed, so any two cases are a pair.
            others.append(all_inputs[0])
        for other in others:
            if repr(other) == repr(inputs):
                continue
            arguments = to_json_compatible([[inputs[name], other.get(name)] for name in inputs])
            outputs_differ = partial(_outputs_differ, arguments)
            sides = _replace_inputs(case, inputs), _replace_inputs(case, other)
            yield CasePair(probe, sides[0], sides[1], outputs_differ)
            if case.get("in_place") and case is cases[0]:
                # Returning the update is real work too. The result may be very large, so only
                # one case observes it.
                first, second = (side | {"in_place": False} for side in sides)
                yield CasePair(probe, first, second, outputs_differ, may_fail=True)


def _get_inputs(case: Case) -> Inputs:
    """Return the arguments of a case of `Student.call` or `check_calls`, or else the whole case."""
    if "pickled" in case:
        arguments, keyword_arguments = pickle.loads(base64.b64decode(case["pickled"]))
        return {**dict(enumerate(arguments)), **keyword_arguments}
    return dict(case["arguments"] if "in_place" in case else case)


def _replace_inputs(case: Case, inputs: Inputs) -> Case:
    if "pickled" in case:
        arguments = [value for name, value in inputs.items() if isinstance(name, int)]
        keyword_arguments = {name: value for name, value in inputs.items() if isinstance(name, str)}
        return direct_calls.encode_call(case["name"], arguments, keyword_arguments)
    if "in_place" in case:
        return case | {"arguments": inputs, "next_arguments": None}
    return inputs


def _get_structure(value: object) -> Hashable:
    """Return what the two sides of a pair must share: shapes, seeds, and objects such as `rng`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.shape or None
    if isinstance(value, list | tuple):
        return tuple(map(_get_structure, value))
    if isinstance(value, dict):
        return tuple(
            (name, repr(item) if name == "seed" else _get_structure(item))
            for name, item in value.items()
        )
    return None if isinstance(value, int | float | str | None) else pickle.dumps(value)


def _has_values(inputs: Inputs) -> bool:
    return any(
        name != "seed" and not isinstance(value, np.random.Generator)
        for name, value in inputs.items()
    )


def _list_perturbations(inputs: Inputs) -> list[Inputs]:
    """Return copies with other values. No scalar changes its sign, so rates stay in range."""
    return [
        {name: perturb(value) for name, value in inputs.items()}
        for perturb in (_halve_floats, _reverse_columns, _reverse_rows, _negate_elements)
    ]


def _scale_floats(value: Any, factor: float) -> Any:
    if isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        return value * factor
    if type(value) is dict:
        return {name: _scale_floats(item, factor) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_scale_floats(item, factor) for item in value)
    return value


def _halve_floats(value: Any) -> Any:
    return _scale_floats(value, 0.5)


def _negate_elements(value: Any) -> Any:
    return value if isinstance(value, float) else _scale_floats(value, -1)


def _reverse_rows(value: Any) -> Any:
    is_sequence = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim)
    return value[::-1] if is_sequence else value


def _reverse_columns(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return value[:, ::-1]
    return list(map(_reverse_rows, value)) if isinstance(value, list) else value


def _outputs_differ(arguments: list[list[object]], first: Any, second: Any) -> bool:
    """Return whether two outputs differ in a part that is neither an argument nor a constant."""
    if repr(first) == repr(second) or [first, second] in arguments:  # `repr` equates NaNs.
        return False
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        return any(_outputs_differ(arguments, first[name], second[name]) for name in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        if len(first) != len(second):  # `np.zeros(n)` is a constant.
            return len(set(map(repr, [*first, *second]))) > 1
        return any(map(partial(_outputs_differ, arguments), first, second))
    return True
