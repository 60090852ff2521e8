"""Searches for one-line wrappers under which a function behaves like an exercise's solution.

This code calls arbitrary functions with arbitrary arguments, so it runs only in a sandboxed worker.
The sandbox hides `sarsalab.instructor`, so the worker receives this file as source, and the file
imports only the public package. A wrapper is a Python expression over `helper`, the function, and
`a0`, `a1`, ..., the exercise's arguments.
"""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice, permutations
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from sarsalab.workers.comparison import as_floats, values_match
from sarsalab.workers.probe import SUBMISSION_MODULE_NAME, Progress
from sarsalab.workers.serialization import contains_unsupported, to_json_compatible

RELEASED_FILE_NAME = "<released>"
MAX_ARGUMENT_ORDERS = 720  # For each number of arguments.
MAX_RESHAPED_ARGUMENTS = 4  # A longer call is not tried per row.
CONSTANT_ARGUMENTS = ("0.0", "1.0", "np.random.default_rng(0)")
MAX_CONSTANT_ARGUMENTS = 2
MAX_EVENTS_PER_CALL = 300_000  # Function calls and loop iterations.
MAX_ENDLESS_CALLS = 3  # For each function and exercise.
DRAW_COUNT = 60  # For each sample of an exercise that takes a generator.
MAX_STANDARD_ERRORS = 5
SCREENING_TOLERANCE = 1e-4  # Another iterative method may stop at another point.
MAX_MISMATCH_FRACTION = 0.5  # A correct function may break ties differently.


class Target(NamedTuple):
    """An exercise's observed behavior.

    Attributes:
        parameters: The names of the solution's positional parameters.
        samples: The pickled arguments of some calls.
        outputs: For each sample, the results of `observe_call`: `DRAW_COUNT` of them if an argument
            is a generator, and otherwise one.
        is_in_place: Whether the output is the arguments' final state instead of the return value.
    """

    parameters: tuple[str, ...]
    samples: list[bytes]
    outputs: list[list[Any]]
    is_in_place: bool


class _EventLimitError(BaseException):
    """Interrupts a call that exceeds `MAX_EVENTS_PER_CALL`."""


class _EventCounter:
    """Stops endless loops by counting events, so that the result does not depend on timing."""

    event_count = 0
    endless_call_count = 0

    @classmethod
    def install(cls) -> None:
        monitoring = sys.monitoring
        monitoring.use_tool_id(monitoring.PROFILER_ID, "wrapper_search")
        for event in (monitoring.events.JUMP, monitoring.events.PY_START):
            monitoring.register_callback(monitoring.PROFILER_ID, event, cls.count_event)
        events = monitoring.events.JUMP | monitoring.events.PY_START
        monitoring.set_events(monitoring.PROFILER_ID, events)

    @classmethod
    def count_event(cls, code: CodeType, *_: object) -> object:
        if code.co_filename != RELEASED_FILE_NAME:
            return sys.monitoring.DISABLE
        cls.event_count += 1
        if cls.event_count > MAX_EVENTS_PER_CALL:
            cls.endless_call_count += 1
            raise _EventLimitError
        return None


_targets: list[Target] = []


def observe_call(
    function: Callable[..., object], sample: bytes, is_in_place: bool, seed: int = 0
) -> Any:
    """Call `function` on a fresh copy of a sample, and return its output as plain data."""
    arguments = _load_arguments(sample, seed)
    result = function(*arguments)
    if is_in_place:
        result = [value for value in arguments if isinstance(value, np.ndarray | dict | list | set)]
    return to_json_compatible(result)


def count_draws(sample: bytes) -> int:
    """Return the number of calls that characterize the output for `sample`."""
    is_random = any(isinstance(value, np.random.Generator) for value in pickle.loads(sample))
    return DRAW_COUNT if is_random else 1


def start_search(targets: Sequence[Sequence[Any]]) -> None:
    """Prepare this worker. `targets` holds the fields of each `Target`."""
    _targets[:] = [Target(*fields) for fields in targets]
    _EventCounter.install()
    np.seterr(all="ignore")


def find_wrappers(
    statements: Sequence[str], name: str, parameters: Sequence[str], required_count: int
) -> list[list[str]]:
    """Return the wrappers that match each target. The arguments describe a `ReleasedFunction`."""
    namespace: dict[str, Any] = {"__name__": SUBMISSION_MODULE_NAME}
    for statement in statements:
        _reset_limits()
        with suppress(BaseException):  # The function may not need what this one defines.
            exec(_compile_statement(statement), namespace)
    helper = namespace.get(name)
    return [
        list(_find_target_wrappers(helper, tuple(parameters), required_count, target_index))
        for target_index in range(len(_targets))
    ]


def _find_target_wrappers(
    helper: Any, parameters: tuple[str, ...], required_count: int, target_index: int
) -> Iterator[str]:
    target = _targets[target_index]
    _EventCounter.endless_call_count = 0
    # Most calls raise at once, so they share one copy of the arguments.
    arguments = _load_arguments(target.samples[0])
    for call in _list_calls(parameters, required_count, target_index):
        if _EventCounter.endless_call_count >= MAX_ENDLESS_CALLS:
            return
        _reset_limits()
        try:
            _bind_wrapper(call, helper, target)(*arguments)
        except BaseException:
            continue
        arguments = _load_arguments(target.samples[0])
        if _has_own_output(helper, call, target):
            for wrapper in _list_wrappers(call, target_index):
                if _matches_target(_bind_wrapper(wrapper, helper, target), target):
                    yield wrapper


def _list_calls(
    parameters: tuple[str, ...], required_count: int, target_index: int
) -> Iterator[str]:
    """Yield the calls of a function: with its parameters matched by name, then in any order."""
    target = _targets[target_index]
    prefix: tuple[str, ...] = ()
    if parameters[:1] in (("self",), ("cls",)):
        prefix, parameters, required_count = ("None",), parameters[1:], required_count - 1
    if parameters and set(parameters) <= set(target.parameters):
        arguments = [f"a{target.parameters.index(parameter)}" for parameter in parameters]
        yield _format_call((*prefix, *arguments))
    # A wrapper can use one argument itself, or sample with a generator, but needs all the others.
    min_count = max(required_count, len(target.parameters) - 1, 1)
    max_count = min(len(parameters), max(required_count, len(target.parameters)))
    for argument_count in range(min_count, max_count + 1):
        yield from _list_ordered_calls(prefix, argument_count, target_index)


@cache
def _list_ordered_calls(
    prefix: tuple[str, ...], argument_count: int, target_index: int
) -> list[str]:
    values = _load_arguments(_targets[target_index].samples[0])
    names = [f"a{index}" for index in range(len(values))]
    constant_count = argument_count - len(names)
    if constant_count > MAX_CONSTANT_ARGUMENTS:
        return []
    pool = [*names, *CONSTANT_ARGUMENTS] if constant_count > 0 else names
    orders = [
        order
        for order in islice(permutations(pool, argument_count), MAX_ARGUMENT_ORDERS)
        if constant_count <= 0 or set(names) <= set(order)
    ]
    calls = [_format_call((*prefix, *order)) for order in orders]
    if argument_count <= MAX_RESHAPED_ARGUMENTS:
        sequence_names = [f"a{index}" for index, value in enumerate(values) if _is_sequence(value)]
        for order in orders:
            for name in filter(order.__contains__, sequence_names):
                calls += _list_reshaped_calls((*prefix, *order), name)
    return calls


def _list_reshaped_calls(arguments: tuple[str, ...], name: str) -> list[str]:
    """Pass the sequence `name` row by row, suffix by suffix, as a batch of one, and scaled."""

    def format_with(replacement: str) -> str:
        return _format_call([replacement if item == name else item for item in arguments])

    return [
        f"[{format_with('row')} for row in {name}]",
        f"[{format_with(f'{name}[start:]')} for start in range(len({name}))]",
        f"{format_with(f'np.array([{name}])')}[0]",
        format_with(f"{name} * 2.0**20"),  # This cancels a tolerance for ties.
    ]


@cache
def _list_wrappers(call: str, target_index: int) -> list[str]:
    """List the ways to turn the result of `call` into the exercise's output."""
    target = _targets[target_index]
    values = _load_arguments(target.samples[0])
    wrappers = [call]
    if not target.is_in_place:
        wrappers += [f"{call}[{index}]" for index in (0, 1, -1)]
        if call.startswith("["):
            wrappers.append(f"[result[0] for result in {call}]")
    for index, value in enumerate(values):
        if target.is_in_place:
            if isinstance(value, np.ndarray):
                wrappers.append(f"np.copyto(a{index}, {call})")
        elif isinstance(value, np.random.Generator):
            wrappers.append(f"int(a{index}.choice(len(p := {call}), p=p))")
        elif _is_sequence(value):
            wrappers.append(f"np.dot({call}, a{index})")
        elif isinstance(value, int | np.integer | tuple | str):
            wrappers.append(f"{call}[a{index}]")
    return wrappers


def _has_own_output(helper: Any, call: str, target: Target) -> bool:
    """Return whether the call succeeds, and returns data other than one of its arguments."""
    # Otherwise a wrapper such as a dot product could be the whole solution by itself.
    function = _bind_wrapper(call, helper, target)
    try:
        for sample in target.samples:
            _reset_limits()
            output = observe_call(function, sample, is_in_place=False)
            if target.is_in_place:
                return True
            if output is None or contains_unsupported(output):
                return False
            if output not in to_json_compatible(_load_arguments(sample)):
                return True
    except BaseException:
        return False
    return False


def _matches_target(function: Callable[..., object], target: Target) -> bool:
    remaining_mismatches = int(MAX_MISMATCH_FRACTION * len(target.samples))
    try:
        for sample, expected_outputs in zip(target.samples, target.outputs, strict=True):
            if not _matches_outputs(function, sample, expected_outputs, target.is_in_place):
                remaining_mismatches -= 1
                if remaining_mismatches < 0:
                    return False
    except BaseException:
        return False
    return True


def _matches_outputs(
    function: Callable[..., object], sample: bytes, expected_outputs: list[Any], is_in_place: bool
) -> bool:
    """Compare a deterministic output directly, and random outputs by their means."""
    actual_outputs = []
    is_deterministic = all(output == expected_outputs[0] for output in expected_outputs)
    for seed, expected in enumerate(expected_outputs):
        _reset_limits()
        actual = observe_call(function, sample, is_in_place, seed)
        if is_deterministic and not values_match(as_floats(expected), actual, SCREENING_TOLERANCE):
            return False
        if not is_deterministic and type(actual) is not type(expected):
            return False
        actual_outputs.append(actual)
    if is_deterministic:
        return True
    try:
        expected_draws = np.array(expected_outputs, dtype=float)
    except TypeError, ValueError:
        return True  # The outputs have no mean, so only the checks can tell.
    actual_draws = np.array(actual_outputs, dtype=float)
    standard_error = np.sqrt((expected_draws.var(0) + actual_draws.var(0)) / len(expected_draws))
    difference = abs(expected_draws.mean(0) - actual_draws.mean(0))
    return bool(np.all(difference <= MAX_STANDARD_ERRORS * standard_error + SCREENING_TOLERANCE))


def _bind_wrapper(wrapper: str, helper: Any, target: Target) -> Callable[..., object]:
    code = _compile_wrapper(wrapper, len(target.parameters))
    function: Callable[..., object] = eval(code, {"helper": helper, "np": np})
    return function


@cache
def _compile_wrapper(wrapper: str, parameter_count: int) -> CodeType:
    parameters = ", ".join(f"a{index}" for index in range(parameter_count))
    return compile(f"lambda {parameters}: ({wrapper})", "<wrapper>", "eval")


@cache
def _compile_statement(statement: str) -> CodeType:
    return compile(statement, RELEASED_FILE_NAME, "exec")


def _load_arguments(sample: bytes, seed: int = 0) -> list[Any]:
    return [
        np.random.default_rng(seed) if isinstance(value, np.random.Generator) else value
        for value in pickle.loads(sample)
    ]


def _reset_limits() -> None:
    Progress.steps += 1  # The worker's timeout applies to each step.
    _EventCounter.event_count = 0


def _format_call(arguments: Sequence[str]) -> str:
    return f"helper({', '.join(arguments)})"


def _is_sequence(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)
