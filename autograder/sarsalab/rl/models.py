"""Checks of planning functions, which take a Gymnasium transition model `P`.

A case holds `P` as nested lists: `P[state][action]` lists the outcomes, each of the form
`(probability, next_state, reward, terminated)`. The function must have a parameter `gamma`.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from sarsalab.engine.answer_key import Mistake
from sarsalab.engine.check_context import CheckFailure, Student
from sarsalab.i18n import Text, join_lines
from sarsalab.rl.formatting import MAX_ARGUMENT_ELEMENTS
from sarsalab.rl.function_checks import (
    CALL_RECORD_SHAPE,
    CallRecord,
    ResultPlotter,
    call_function,
    check_calls,
)
from sarsalab.workers.comparison import TOLERANCE, format_value
from sarsalab.workers.probe import Case, declare_quick, declare_result_shape
from sarsalab.workers.serialization import to_json_compatible

__all__ = [
    "STOPS_EARLY",
    "as_model",
    "call_with_model",
    "check_looks",
    "check_sweeps",
    "format_model_call",
]

# The student's values and the solution's may each be 500 * theta from the true values.
TOLERANCE_PER_THETA = 1000
# The lookups in `P` that are allowed per sweep, outcome and action. Inefficient but correct code
# needs 5 for each policy that it evaluates.
LOOKUP_LIMIT_MULTIPLIER = 30

NEVER_STOPS = Mistake(
    "never_stops",
    Text(
        "Your loop was still going long after it should have stopped. Is what you test worked out "
        "afresh each time round, and does it compare the old with the new? Are the new values "
        "stored, and as floats?",
        "早该停止了，你的循环却还在继续。用来判断停止的量是否每一轮都重新计算？"
        "它比较的真是旧的和新的吗？新的价值保存了吗，保存成浮点数了吗？",
    ),
)
# The mistake of returning values that are less accurate than `theta` requires.
STOPS_EARLY = Mistake(
    "stops_early",
    Text(
        "Your values are not as exact as `theta` asks. Do you stop by a threshold or a number of "
        "sweeps of your own, or round, or use `float32`?",
        "你的价值没有达到 `theta` 要求的精度。是不是用了自己设的阈值或扫描遍数，"
        "或者做了取整、使用了 `float32`？",
    ),
)


class LookupLimitedModel(dict[int, dict[int, list[Any]]]):
    """A transition model that raises `TimeoutError` after `lookup_limit` lookups.

    The limit stops an infinite loop in a known mistake too, which runs without a worker's timeout.
    """

    lookup_count = 0
    lookup_limit = math.inf

    def __getitem__(self, state: int) -> dict[int, list[Any]]:
        self.lookup_count += 1
        if self.lookup_count > self.lookup_limit:
            raise TimeoutError
        return super().__getitem__(state)


def as_model(outcomes: Sequence[Sequence[Sequence[Any]]]) -> LookupLimitedModel:
    """Convert nested lists to a transition model in Gymnasium's format.

    Args:
        outcomes: `outcomes[state][action]` lists the outcomes of that action.

    Returns:
        A dict of dicts of lists of tuples, with no lookup limit.
    """
    model = LookupLimitedModel()
    for state, row in enumerate(outcomes):
        model[state] = {action: list(map(tuple, entries)) for action, entries in enumerate(row)}
    return model


def check_looks(student: Student, cases: Sequence[Case]) -> None:
    """Run `check_calls` on a planning function that does not iterate, such as a one-step lookahead.

    Args:
        student: The check's argument.
        cases: The arguments of each call, including `P` and `gamma`.
    """
    check_calls(
        student, cases, tolerance=TOLERANCE, probe=call_with_model, describe_call=format_model_call
    )


def check_sweeps(
    student: Student,
    cases: Sequence[Case],
    mismatch_mistake: Mistake | None = None,
    *,
    plot: ResultPlotter | None = None,
) -> None:
    """Run `check_calls` on a planning function that sweeps until the values converge.

    The tolerance is proportional to `theta`. A function that never converges is stopped, and gets
    the mistake `never_stops`.

    Args:
        student: The check's argument.
        cases: The arguments of each call, including `P`, `gamma` and `theta`. `theta` must be the
            same in all cases. Where `gamma` is 1, episodes must end within about ten steps.
        mismatch_mistake: The mistake to report for an incorrect result, such as `STOPS_EARLY`.
        plot: `plot(expected, actual)` returns figures for an incorrect result.

    Raises:
        CheckFailure: If the student's function fails a case.
    """
    try:
        check_calls(
            student,
            cases,
            tolerance=TOLERANCE_PER_THETA * cases[0]["theta"],
            probe=call_with_lookup_limit,
            describe_call=format_model_call,
            plot=plot,
        )
    except CheckFailure:
        if student.errors and student.errors[0]["raised"] == "TimeoutError":
            student.record.mistake = NEVER_STOPS
        elif mismatch_mistake and not student.errors:
            student.record.mistake = mismatch_mistake
        raise


@declare_quick
@declare_result_shape(CALL_RECORD_SHAPE)
def call_with_model(code: ModuleType, name: str, arguments: Case, **_: object) -> CallRecord:
    """Call a planning function with `P` in Gymnasium's format. This is a probe.

    Args:
        code: The module that defines the function.
        name: The function's name.
        arguments: The arguments by name, in positional order, including `P` and `gamma`.
        **_: The other parameters of `call_function`, which are ignored.

    Returns:
        The same record as `call_function`, with bools in the result converted to floats.
    """
    return _call_planner(code, name, arguments, math.inf)


@declare_result_shape(CALL_RECORD_SHAPE)
def call_with_lookup_limit(code: ModuleType, name: str, arguments: Case, **_: object) -> CallRecord:
    """Call like `call_with_model`, but stop far beyond the sweeps that convergence needs."""
    model = arguments["P"]
    gamma = arguments["gamma"]
    contraction_rate = 0.9 if gamma == 1 else max(gamma, 0.5)
    sweep_count = math.log(arguments["theta"] / 100, contraction_rate)
    outcome_count = sum(len(outcomes) for row in model for outcomes in row)
    lookup_limit = LOOKUP_LIMIT_MULTIPLIER * sweep_count * outcome_count * len(model[0])
    return _call_planner(code, name, arguments, lookup_limit)


def format_model_call(name: str, arguments: Case) -> Text:
    """Format a call of a planning function as Python source.

    Args:
        name: The function's name.
        arguments: The arguments by name, including `P`.

    Returns:
        An assignment to `P`, with one line per state, followed by the call.
    """
    model_lines = [f"  {state}: {row}," for state, row in as_model(arguments["P"]).items()]
    formatted_arguments = [
        "P=P" if parameter == "P" else f"{parameter}={format_value(value, MAX_ARGUMENT_ELEMENTS)}"
        for parameter, value in arguments.items()
    ]
    return join_lines("P = {", *model_lines, "}", f"{name}({', '.join(formatted_arguments)})")


def _call_planner(code: ModuleType, name: str, arguments: Case, lookup_limit: float) -> CallRecord:
    model = as_model(arguments["P"])
    model.lookup_limit = lookup_limit
    arguments = arguments | {"P": model}
    record = call_function(code, name, arguments, arguments | {"gamma": 0.0}, in_place=False)
    later_result = to_json_compatible(record["result_after_next_call"])
    return CallRecord(
        result=_convert_bools_to_floats(record["result"]),
        arrays=record["arrays"],
        result_after_next_call=_convert_bools_to_floats(later_result),
    )


def _convert_bools_to_floats(value: object) -> object:
    """Convert recursively, because a policy may give a probability of 1 as True."""
    if isinstance(value, list):
        return [_convert_bools_to_floats(element) for element in value]
    return float(value) if isinstance(value, bool) else value
