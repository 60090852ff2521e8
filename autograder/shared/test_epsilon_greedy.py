"""Checks of `epsilon_greedy`. A case holds the arguments, the probabilities and the sample size."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from sarsalab.rl import (
    CHANGES_ARGUMENT,
    Case,
    Mistake,
    Progress,
    Student,
    Text,
    Variant,
    check,
    declare_result_shape,
    declare_step_count,
    format_call,
    format_contrast,
    format_value,
    frequency_tests,
    get_entry,
)

INVALID_ACTION = Text(
    "It returned {value}, which is not an action: an integer from 0 to {last}.",
    "它返回了 {value}，这不是合法的动作：动作应是 0 到 {last} 的整数。",
)
Q_AFTER_CALLS = Text("`q` after the calls:", "调用之后的 `q`：")
NOT_AN_INDEX = Mistake(
    "not_an_index",
    Text(
        "An action is one index into `q`: not a value of `q`, and not an array of indices.",
        "动作是 `q` 的一个下标：不是 `q` 中的值，也不是由下标组成的数组。",
    ),
)


@check(3)
def test_greedy(student: Student) -> None:
    """With epsilon 0, it takes the best action.

    探索率为 0 时，选择最优动作。
    """
    cases = student.cases(
        make_case([1.0, 3.0, 2.0], epsilon=0.0, probabilities=[0, 1, 0], draws=14),
        make_case([5.0, 2.0, 4.0], epsilon=0.0, probabilities=[1, 0, 0], draws=30),
        make_case([-4.0, -3.0, -9.0, -2.5], epsilon=0.0, probabilities=[0, 0, 0, 1], draws=40),
        make_case([0.0, 1e-9], epsilon=0.0, probabilities=[0, 1], draws=40),
        make_case([-3e5, -2e5, -2e5 - 1e-4], epsilon=0.0, probabilities=[0, 1, 0], draws=40),
        make_case([-3e300, -2e300, -4e300], epsilon=0.0, probabilities=[0, 1, 0], draws=12),
    )
    _check_action_frequencies(student, cases)


@check(3)
def test_ties(student: Student) -> None:
    """Exact ties for the best action are broken uniformly.

    多个动作并列最优时，等概率地选择其中之一。
    """
    cases = student.cases(
        make_case([2.0, 2.0], epsilon=0.0, probabilities=[0.5, 0.5], draws=40),
        make_case([1e6, 1e6, 1.0, 3.0], epsilon=0.0, probabilities=[0.5, 0.5, 0, 0], draws=250),
        make_case([0.0, 0.0, 0.0, 0.0], epsilon=0.0, probabilities=[0.25] * 4, draws=400),
        make_case([3e300, -3e300, 3e300], epsilon=0.0, probabilities=[0.5, 0, 0.5], draws=60),
    )
    _check_action_frequencies(student, cases)


@check(3)
def test_exploring(student: Student) -> None:
    """With probability epsilon, it takes a uniform action out of all of them.

    以 ε 的概率在所有动作中等概率地选择。
    """
    cases = student.cases(
        make_case([1.0, 5.0], epsilon=1.0, probabilities=[0.5, 0.5], draws=300),
        make_case([0.0, 1.0, 9.0, 2.0, 3.0], epsilon=1.0, probabilities=[0.2] * 5, draws=400),
        make_case([1.0, 3.0, 2.0], epsilon=0.3, probabilities=[0.1, 0.8, 0.1], draws=1200),
        make_case([5.0, 1.0, 5.0, 0.0], epsilon=0.4, probabilities=[0.4, 0.1, 0.4, 0.1], draws=500),
        make_case([2, 7], epsilon=1, probabilities=[0.5, 0.5], draws=60),
    )
    _check_action_frequencies(student, cases)


@check(1, after=test_exploring)
def test_generator(student: Student) -> None:
    """All randomness comes from `rng`.

    所有随机性都来自 `rng`。
    """
    case = {"q": [1.0, 0.0, 1.0], "epsilon": 0.5}
    [(first, second)] = student.observe(sample_with_equal_seeds, [case], _describe_case)
    is_constant = len(set(map(str, first))) < 2
    if first != second or is_constant:
        student.record_mistake(frequency_tests.OTHER_RANDOMNESS)
        differences = (i for i, action in enumerate(first) if [action] != second[i : i + 1])
        start = next(differences, 0)
        contrast = frequency_tests.SAME_SEED_TWICE.format(
            first=format_value(first[start:]), second=format_value(second[start:])
        )
        student.fail(_describe_case(case), contrast)


def make_case(q: list[float], epsilon: float, probabilities: list[float], draws: int) -> Case:
    """Create a case in which `draws` calls must return the actions with these probabilities."""
    return {"q": q, "epsilon": epsilon, "probabilities": probabilities, "draws": draws}


@declare_step_count(lambda case: case["draws"])
@declare_result_shape({"actions": list, "q": object})
def sample_actions(code: ModuleType, q: list[float], epsilon: float, draws: int, seed: int) -> Case:
    """Return the results of `draws` calls, and the contents of `q` after them."""
    rng = np.random.default_rng(seed)
    values = np.array(q)
    actions = []
    for _ in range(draws):
        Progress.steps += 1
        actions.append(code.epsilon_greedy(values, epsilon, rng))
    return {"actions": actions, "q": values}


@declare_result_shape((list, list))
def sample_with_equal_seeds(code: ModuleType, q: list[float], epsilon: float) -> list[list[int]]:
    """Return two sequences of actions, from generators with the same seed."""
    # An odd number of calls also exposes a counter that alternates between the tied actions.
    generators = [np.random.default_rng(7), np.random.default_rng(7)]
    return [
        [code.epsilon_greedy(np.array(q), epsilon, rng) for _ in range(101)] for rng in generators
    ]


@dataclass(frozen=True)
class _SampleSummary:
    counts: list[int]  # By action.
    invalid_results: list[object]
    q: object  # After the calls.


def _summarize_sample(probe_case: Case, sample: Case) -> _SampleSummary:
    results = sample["actions"]
    actions = range(len(probe_case["q"]))
    invalid_results = [
        result for result in results if type(result) is not int or result not in actions
    ]
    if len(results) != probe_case["draws"]:
        invalid_results.append(None)
    counts = [results.count(action) for action in actions]
    return _SampleSummary(counts, invalid_results, sample["q"])


def _check_action_frequencies(student: Student, cases: list[Case]) -> None:
    # The worker does not receive the probabilities.
    probe_cases = [_make_probe_case(case, case["draws"]) for case in cases]

    def matches_variant(variant: Variant, probe_case: Case, sample: Case | None) -> bool:
        variant_sample = student.key.get_result(sample_actions, probe_case, variant).get("value")
        if variant_sample is None or sample is None:
            return variant_sample is sample
        return _are_summaries_consistent(
            _summarize_sample(probe_case, variant_sample), _summarize_sample(probe_case, sample)
        )

    def verify_sample(probe_case: Case, sample: Case) -> None:
        call = _describe_case(probe_case)
        summary = _summarize_sample(probe_case, sample)
        if summary.invalid_results:
            student.record_mistake(NOT_AN_INDEX)
            value = format_value(summary.invalid_results[0])
            student.fail(call, INVALID_ACTION.format(value=value, last=len(probe_case["q"]) - 1))
        if summary.q != probe_case["q"]:
            student.record_mistake(CHANGES_ARGUMENT)
            student.fail(call, Q_AFTER_CALLS, format_contrast(probe_case["q"], summary.q))

        def sample_counts(multiplier: int) -> list[int]:
            larger_case = _make_probe_case(probe_case, probe_case["draws"] * multiplier)
            [larger_sample] = student.observe(sample_actions, [larger_case], _describe_case)
            return _summarize_sample(larger_case, larger_sample).counts

        probabilities = cases[probe_cases.index(probe_case)]["probabilities"]
        mismatch = frequency_tests.find_frequency_mismatch(
            sample_counts, probabilities, summary.counts
        )
        if mismatch:
            student.fail(call, mismatch)

    student.observe(
        sample_actions, probe_cases, _describe_case, matches_variant, judge=verify_sample
    )


def _make_probe_case(case: Case, draws: int) -> Case:
    """Create a case of `sample_actions`. Samples of different sizes are independent."""
    return {"q": case["q"], "epsilon": case["epsilon"], "draws": draws, "seed": draws}


def _are_summaries_consistent(expected: _SampleSummary, actual: _SampleSummary) -> bool:
    if expected.q != actual.q:
        return False
    if expected.invalid_results or actual.invalid_results:
        expected_result = get_entry(expected.invalid_results, [0])
        actual_result = get_entry(actual.invalid_results, [0])
        are_floats = isinstance(expected_result, float) and isinstance(actual_result, float)
        return are_floats or expected_result == actual_result
    return frequency_tests.are_samples_consistent(expected.counts, actual.counts)


def _describe_case(case: Case) -> Text:
    return format_call("epsilon_greedy", {"q": case["q"], "epsilon": case["epsilon"]})
