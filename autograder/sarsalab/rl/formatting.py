"""Formats calls, and the differences between expected and actual values, for feedback."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sarsalab.i18n import Text, join_lines
from sarsalab.workers.comparison import format_value, values_match
from sarsalab.workers.probe import Case

MAX_ARGUMENT_ELEMENTS = 40
MAX_ENTRIES_SHOWN = 3

VALUE_CONTRAST = Text(
    "expected: {expected}\nyours:    {actual}", "应为：{expected}\n你的：{actual}"
)
ENTRY_CONTRAST = Text(
    "{entry} was {before}; expected {expected}, yours {actual}",
    "{entry} 原为 {before}；应为 {expected}，你的是 {actual}",
)


def format_call(name: str, arguments: Case, tables: Sequence[str] = ()) -> Text:
    """Format a call as Python source, with keyword arguments.

    Args:
        name: The function's name.
        arguments: The arguments by name. Long arrays are abbreviated.
        tables: The names of arguments that have one row per state, and that the function receives
            as functions of the state.

    Returns:
        The call, which is the same in every language.
    """
    formatted_arguments = []
    for parameter, value in arguments.items():
        source = format_value(value, MAX_ARGUMENT_ELEMENTS)
        if parameter in tables:
            source = f"lambda state: np.array({source}[state])"
        formatted_arguments.append(f"{parameter}={source}")
    return join_lines(f"{name}({', '.join(formatted_arguments)})")


def format_contrast(expected: object, actual: object) -> Text:
    """Format an expected value and the student's value on two labeled lines."""
    expected, actual = _expose_differences(expected, actual)
    return VALUE_CONTRAST.format(expected=format_value(expected), actual=format_value(actual))


def _expose_differences(expected: Any, actual: Any) -> tuple[Any, Any]:
    """Move the differing keys of two dictionaries to the front, so that truncation keeps them."""
    if not (isinstance(expected, dict) and isinstance(actual, dict)):
        return expected, actual
    keys = sorted(
        expected | actual,
        key=lambda key: (
            key in expected and key in actual and values_match(expected[key], actual[key])
        ),
    )
    return (
        {key: expected[key] for key in keys if key in expected},
        {key: actual[key] for key in keys if key in actual},
    )


def format_entry_differences(name: str, original: Any, expected: Any, actual: Any) -> Text:
    """Format the first entries in which an array differs from its expected contents.

    Args:
        name: The array's parameter name.
        original: The contents before the call.
        expected: The contents after the solution's call.
        actual: The contents after the student's call.

    Returns:
        One line per differing entry, or both whole values if only their shapes differ or they are
        not arrays.
    """
    try:
        shape = np.shape(expected)
    except ValueError:  # The rows have different lengths.
        shape = ()
    if not shape:
        return join_lines(f"{name}:", format_contrast(expected, actual))
    lines = [
        ENTRY_CONTRAST.format(
            entry=f"{name}{list(index)}",
            before=format_value(get_entry(original, index)),
            expected=format_value(get_entry(expected, index)),
            actual=format_value(get_entry(actual, index)),
        )
        for index in np.ndindex(shape)
        if not values_match(get_entry(expected, index), get_entry(actual, index))
    ]
    return join_lines(*lines[:MAX_ENTRIES_SHOWN]) if lines else format_contrast(expected, actual)


def get_entry(array: Any, index: Sequence[int]) -> Any:
    """Index into nested lists whose structure cannot be trusted, such as a student's result.

    Args:
        array: Any JSON value.
        index: One non-negative index per level of nesting.

    Returns:
        The entry, or None if it does not exist.
    """
    entry = array
    for position in index:
        if not (isinstance(entry, list | tuple) and 0 <= position < len(entry)):
            return None
        entry = entry[position]
    return entry
