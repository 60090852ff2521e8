"""Checks a function by comparing its results and side effects with those of the solution."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, permutations
from types import ModuleType
from typing import Any, TypedDict

import numpy as np

from sarsalab.engine.answer_key import Mistake
from sarsalab.engine.check_context import Student
from sarsalab.engine.diagnostics.exception_hints import RETURNS_NOTHING, WRONG_SHAPE
from sarsalab.engine.result import ResultFigure
from sarsalab.errors import GraderError
from sarsalab.i18n import Text
from sarsalab.rl.formatting import (
    format_call,
    format_contrast,
    format_entry_differences,
    get_entry,
)
from sarsalab.workers.comparison import as_floats, is_number, values_match
from sarsalab.workers.probe import Case, Probe, declare_quick, declare_result_shape
from sarsalab.workers.serialization import encode_json, to_json_compatible

MAX_ROUNDING_ERROR = 5e-6  # A larger error may come from an incorrect formula.
MAX_PERMUTED_LENGTH = 5
_MUTABLE_TYPES = (np.ndarray, list, dict, set)

DEFAULTS_HEADING = Text("The default values of {name}:", "{name} 的参数默认值：")
# The minor mistake of modifying an argument that is only to be read.
CHANGES_ARGUMENT = Mistake(
    "changes_argument",
    Text(
        "Your function changes an array that it should only read. The caller's array changes too.",
        "你的函数修改了一个只应读取的数组，调用方的数组也会随之改变。",
    ),
    weight=0.8,
)
# The minor mistake of returning an object that a later call overwrites.
REUSES_RESULT = Mistake(
    "reuses_result",
    Text(
        "A later call overwrote what an earlier call returned. Each call needs its own result.",
        "后一次调用覆盖了前一次调用的返回值。每次调用都应返回独立的结果。",
    ),
    weight=0.8,
)
WRONG_ORDER = Mistake(
    "wrong_order",
    Text(
        "You return the right values in another order than the docstring gives.",
        "返回的各个值都对，但顺序与文档字符串给出的不同。",
    ),
)
LOSES_DIGITS = Mistake(
    "loses_digits",
    Text(
        "Your numbers are nearly right, but not to 1e-9. Do you round, keep them as `float32`, or "
        "drop terms that look small?",
        "你的数值很接近，但误差超过了 1e-9。是不是做了取整、使用了 `float32`，"
        "或者舍去了看起来很小的项？",
    ),
)

# `plot(expected, actual)` returns figures that illustrate an incorrect result.
type ResultPlotter = Callable[[Any, Any], list[ResultFigure]]


class CallRecord(TypedDict):
    """The observable effects of one call.

    Attributes:
        result: The return value, copied immediately after the call.
        arrays: The mutable arguments after the call, by name: arrays, lists, sets and dictionaries.
        result_after_next_call: The returned object's contents after another call.
    """

    result: Any
    arrays: dict[str, Any]
    result_after_next_call: Any


CALL_RECORD_SHAPE = {"result": object, "arrays": dict, "result_after_next_call": object}


def check_calls(
    student: Student,
    cases: Sequence[Case],
    *,
    updates: str = "",
    tolerance: float | None = None,
    probe: Probe | None = None,
    describe_call: Callable[[str, Case], Text] = format_call,
    plot: ResultPlotter | None = None,
) -> None:
    """Fail the check unless the student's function matches the solution in every case.

    A modified argument and an overwritten result are recorded as the minor mistakes
    `CHANGES_ARGUMENT` and `REUSES_RESULT`.

    Args:
        student: The check's argument.
        cases: The arguments of each call, by name and in positional order. A rectangular list of
            numbers, or of strings, becomes an array. Other values keep their types.
        updates: The name of an array, dictionary or set that the function modifies in place. That
            argument is then compared instead of the return value.
        tolerance: The largest accepted absolute error. By default, floats must match to 1e-9, and
            the student must return an integer wherever the solution does.
        probe: A replacement for `call_function`, with the same parameters and result.
        describe_call: `describe_call(name, arguments)` formats a failing call.
        plot: `plot(expected, actual)` returns figures for an incorrect return value.

    Raises:
        GraderError: If `updates` is not the name of a mutable argument in every case.
    """
    if updates and not all(isinstance(case.get(updates), _MUTABLE_TYPES) for case in cases):
        raise GraderError(
            f"`updates` is {updates!r}, but not every case has a list, dictionary or set of that "
            "name. Pass the name of the argument that the function modifies in place."
        )

    def get_output(record: CallRecord) -> Any:
        return record["arrays"].get(updates) if updates else record["result"]

    def is_match(expected: CallRecord, actual: CallRecord) -> bool:
        if tolerance is None:
            return values_match(get_output(expected), get_output(actual))
        return values_match(as_floats(get_output(expected)), get_output(actual), tolerance)

    def describe_case(case: Case) -> Text:
        return describe_call(case["name"], case["arguments"])

    def explain_mismatch(case: Case, expected: CallRecord, actual: CallRecord) -> Text:
        expected_output = get_output(expected)
        actual_output = get_output(actual)
        diagnose_rounding(student, expected_output, actual_output)
        if updates:
            original = case["arguments"][updates]
            return format_entry_differences(updates, original, expected_output, actual_output)
        diagnose_result_form(student, expected_output, actual_output)
        if plot:
            student.figures += plot(expected_output, actual_output)
        return format_contrast(expected_output, actual_output)

    def record_side_effects(case: Case, expected: CallRecord, actual: CallRecord) -> None:
        for name, expected_array in expected["arrays"].items():
            actual_array = actual["arrays"].get(name)
            if name != updates and not values_match(expected_array, actual_array):
                original = case["arguments"][name]
                example = format_entry_differences(name, original, expected_array, actual_array)
                student.record_minor_mistake(CHANGES_ARGUMENT, describe_case(case), example)
        if encode_json(actual["result"]) != encode_json(actual["result_after_next_call"]):
            student.record_minor_mistake(REUSES_RESULT, describe_case(case), REUSES_RESULT.hint)

    probe_cases = [
        {
            "name": student.exercise,
            "arguments": arguments,
            "next_arguments": other_arguments,
            "in_place": bool(updates),
        }
        for arguments, other_arguments in zip(cases, [None, *cases], strict=False)
    ]
    student.compare(
        probe or call_function,
        probe_cases,
        describe_case,
        is_match,
        explain_mismatch,
        record_side_effects,
    )


@declare_quick
@declare_result_shape(CALL_RECORD_SHAPE)
def call_function(
    code: ModuleType, name: str, arguments: Case, next_arguments: Case | None, in_place: bool
) -> CallRecord:
    """Call a function and record its result and array arguments. This is a probe.

    Args:
        code: The module that defines the function.
        name: The function's name.
        arguments: The arguments by name, in positional order. See `check_calls` for their types.
        next_arguments: The arguments of a second call, which reveals whether the function
            overwrites its earlier result. None skips that call.
        in_place: Whether the function works in place, so that its return value is ignored.

    Returns:
        A dict with the return value under "result", the mutable arguments under "arrays", and
        the returned object's contents after the second call under "result_after_next_call".
    """
    function = getattr(code, name)
    numpy_arguments = _convert_to_numpy(arguments)
    result = function(*numpy_arguments.values())
    # Merely reading a subclass such as `defaultdict` may modify it, which is not a mistake.
    arrays = {
        key: value
        for key, value in numpy_arguments.items()
        if type(value) in _MUTABLE_TYPES or (in_place and isinstance(value, _MUTABLE_TYPES))
    }
    if in_place:
        return CallRecord(result=None, arrays=arrays, result_after_next_call=None)
    result_copy = to_json_compatible(result)
    if next_arguments:
        with suppress(Exception):  # These arguments are a case too, which reports the exception.
            function(*_convert_to_numpy(next_arguments).values())
    return CallRecord(result=result_copy, arrays=arrays, result_after_next_call=result)


def check_defaults(student: Student) -> None:
    """Fail the check if a numeric default value differs from the solution's.

    Use it for defaults whose effect would take too long to observe, such as a step limit. A
    parameter is skipped unless its default is a number in both signatures.

    Args:
        student: The check's argument.
    """

    def is_match(expected: list[object], actual: list[object]) -> bool:
        return all(
            expected_default == actual_default
            for expected_default, actual_default in zip(expected, actual, strict=False)
            if expected_default is not None and actual_default is not None
        )

    student.compare(
        list_numeric_defaults,
        [{"name": student.exercise}],
        lambda case: DEFAULTS_HEADING.format(**case),
        is_match,
        lambda case, expected, actual: format_contrast(expected, actual),
    )


@declare_result_shape([object])
def list_numeric_defaults(code: ModuleType, name: str) -> list[float | None]:
    """Return each parameter's default value, or None where it is not a number. This is a probe."""
    parameters = inspect.signature(getattr(code, name)).parameters.values()
    return [parameter.default if is_number(parameter.default) else None for parameter in parameters]


def diagnose_rounding(student: Student, expected: Any, actual: Any) -> None:
    """Record `LOSES_DIGITS` if two mismatching values differ only by a rounding error."""
    if values_match(expected, actual, MAX_ROUNDING_ERROR):
        student.record_mistake(LOSES_DIGITS)


def diagnose_result_form(student: Student, expected: Any, actual: Any) -> None:
    """Record a mistake if a mismatching result is missing, or has the wrong shape or order."""
    if actual is None:
        student.record_mistake(RETURNS_NOTHING)
    elif _get_shape(expected) != _get_shape(actual):
        student.record_mistake(WRONG_SHAPE)
    elif _is_mixed_tuple(expected) and _is_permutation(expected, actual):
        student.record_mistake(WRONG_ORDER)


def _is_mixed_tuple(value: object) -> bool:
    """Return whether `value` is a short list of several types, as a returned tuple is in JSON."""
    if not isinstance(value, list) or len(value) > MAX_PERMUTED_LENGTH:
        return False
    return len({type(element) for element in value}) > 1


def _is_permutation(expected: list[Any], actual: list[Any]) -> bool:
    # `values_match` accepts any value of the same truth value for a bool, so the positions of the
    # bools are compared separately.
    bool_mask = [isinstance(element, bool) for element in expected]
    return any(
        [isinstance(element, bool) for element in candidate] == bool_mask
        and values_match(expected, list(candidate))
        for candidate in permutations(actual)
    )


def _get_shape(value: object) -> tuple[int, ...]:
    if not isinstance(value, list):
        return ()
    return (len(value), *_get_shape(get_entry(value, [0])))


def _convert_to_numpy(arguments: Case) -> Case:
    """Convert tables to arrays, and bools to `np.bool_`, which NumPy's comparisons return."""
    converted = dict(arguments)
    for name, value in arguments.items():
        if type(value) is list and _is_table(value):
            converted[name] = np.array(value)
        elif type(value) is bool:
            converted[name] = np.bool_(value)
    return converted


def _is_table(items: list[Any]) -> bool:
    """Return whether nested lists are rectangular, and hold only numbers or only strings."""
    while (item_types := set(map(type, items))) == {list}:
        if len(set(map(len, items))) > 1:
            return False
        items = list(chain.from_iterable(items))
    return item_types == {str} or all(
        issubclass(kind, int | float | np.number) for kind in item_types
    )
