"""Compares, validates and formats the data that probes return."""

import math
import sys
from collections.abc import Collection
from itertools import chain, islice, repeat
from typing import Any, TypeGuard

import numpy as np

from sarsalab.workers.serialization import UnsupportedValue, to_json_compatible

# The default absolute tolerance for comparing floats.
TOLERANCE = 1e-9

MAX_ITEMS_PER_ROW = 12
MAX_EXACTLY_FORMATTED_INTEGER = 10**9
MAX_STRING_LENGTH = 80
MAX_NESTED_STRING_LENGTH = 30


def is_integer(value: object) -> TypeGuard[int]:
    """Return whether `value` is a Python `int` that fits in 64 bits. A `bool` is not."""
    return type(value) is int and abs(value) < 2**63


def is_number(value: object) -> TypeGuard[float]:
    """Return whether `value` is a finite float, or an integer according to `is_integer`."""
    return is_integer(value) or (isinstance(value, float) and math.isfinite(value))


def as_floats(value: Any) -> Any:
    """Convert integers to floats, so that `values_match` compares them with a tolerance.

    Args:
        value: A number, or lists and dictionaries of numbers with any nesting.

    Returns:
        A copy in which each integer is a float. Keys and other values are unchanged.
    """
    if isinstance(value, list):
        return [as_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: as_floats(item) for key, item in value.items()}
    return float(value) if is_integer(value) else value


def get_max_magnitude(value: object) -> float:
    """Return the largest absolute value of any number in nested data, or 0 if there is none."""
    if isinstance(value, dict):
        return max(map(get_max_magnitude, value.values()), default=0)
    if isinstance(value, list):
        return max(map(get_max_magnitude, value), default=0)
    return abs(value) if is_number(value) else 0


def values_match(expected: Any, actual: Any, tolerance: float = TOLERANCE) -> bool:
    """Return whether `actual` is acceptable. The type of `expected` selects the rule.

    - A finite float matches any number within `tolerance`. NaN and infinities match themselves.
    - A boolean matches a boolean, a finite number or None that has the same truth value.
    - An integer, a string or None matches only itself.
    - A list or tuple matches a list or tuple of the same length whose items match.
    - A dictionary matches a dictionary that has the same keys and matching values.
    - A set matches a set that has the same members.
    - Any other value matches nothing.

    Keys and members are the same if Python treats them as one key, as it does 1, 1.0 and True, or
    if their floats differ by at most `TOLERANCE`.

    Args:
        expected: Data from the reference solution or a known mistake.
        actual: Data from the student's code.
        tolerance: The largest absolute difference allowed from a float.

    Returns:
        True if the values match.
    """
    if isinstance(expected, float):
        if not math.isfinite(expected):  # Some known mistakes produce these values.
            return type(actual) is float and repr(actual) == repr(float(expected))
        return (type(actual) is float or is_integer(actual)) and abs(actual - expected) <= tolerance
    if isinstance(expected, bool):
        has_truth_value = actual is None or isinstance(actual, bool) or is_number(actual)
        return has_truth_value and bool(actual) == expected
    if isinstance(expected, int):
        return type(actual) is int and actual == expected
    if isinstance(expected, (list, tuple)):
        return (
            isinstance(actual, (list, tuple))
            and len(actual) == len(expected)
            and all(map(values_match, expected, actual, repeat(tolerance)))
        )
    if isinstance(expected, dict):
        key_pairs = _pair_keys(expected, actual) if isinstance(actual, dict) else None
        return key_pairs is not None and all(
            values_match(expected[expected_key], actual[actual_key], tolerance)
            for expected_key, actual_key in key_pairs
        )
    if isinstance(expected, set | frozenset):
        return isinstance(actual, set | frozenset) and _pair_keys(expected, actual) is not None
    if isinstance(expected, str):
        return isinstance(actual, str) and actual == expected
    if isinstance(expected, np.ndarray | np.generic):  # A check may pass its own values.
        return values_match(to_json_compatible(expected), actual, tolerance)
    return expected is None and actual is None


def _pair_keys(expected: Collection[Any], actual: Collection[Any]) -> list[tuple[Any, Any]] | None:
    """Pair each expected key with a different actual key, or return None if that is impossible."""
    if len(actual) != len(expected):
        return None
    unpaired_keys = [key for key in actual if key not in expected]
    if not unpaired_keys:
        return list(zip(expected, expected, strict=True))
    pairs = []
    for key in expected:
        if key in actual:
            pairs.append((key, key))
            continue
        indices = (index for index, other in enumerate(unpaired_keys) if _keys_match(key, other))
        index = next(indices, None)
        if index is None:
            return None
        pairs.append((key, unpaired_keys.pop(index)))
    return pairs


def _keys_match(expected: object, actual: object) -> bool:
    if isinstance(expected, tuple):
        return (
            isinstance(actual, tuple)
            and len(actual) == len(expected)
            and all(map(_keys_match, expected, actual))
        )
    if isinstance(expected, float | frozenset) and values_match(expected, actual):
        return True
    return expected == actual


def matches_shape(shape: Any, value: object) -> bool:
    """Return whether JSON data has the given structure.

    For example, `{"actions": [int], "bounds": (float, float)}` describes a dictionary with a list
    of integers and a pair of floats.

    Args:
        shape: One of the following. A type matches its instances, so `object` matches anything;
            `int` follows `is_integer`. A list of one shape matches a list of any length. A tuple
            of shapes matches a list with one item per shape. A dictionary of shapes matches a
            dictionary that has at least those keys.
        value: The data to validate.

    Returns:
        True if `value` has the structure.
    """
    if shape is int:
        return is_integer(value)
    if isinstance(shape, type):
        return isinstance(value, shape)
    if isinstance(shape, tuple):
        return (
            isinstance(value, list)
            and len(value) == len(shape)
            and all(map(matches_shape, shape, value))
        )
    if isinstance(shape, list):
        return isinstance(value, list) and _match_all_items(shape[0], value)
    return isinstance(value, dict) and all(
        key in value and matches_shape(item_shape, value[key]) for key, item_shape in shape.items()
    )


def _match_all_items(shape: object, items: list[Any]) -> bool:
    """Avoid a Python call per item where possible, since a trajectory has thousands of numbers."""
    if shape is int:
        if not set(map(type, items)) <= {int}:
            return False
        return is_integer(min(items, default=0)) and is_integer(max(items, default=0))
    if isinstance(shape, type):
        return all(map(isinstance, items, repeat(shape)))
    if isinstance(shape, list):
        return _match_all_items(list, items) and _match_all_items(shape[0], list(chain(*items)))
    return all(map(matches_shape, repeat(shape), items))


def format_value(value: object, max_items: int = 16) -> str:
    """Format untrusted data for a feedback message, as one short line of printable text.

    The result may be anything that student code chose to return. `ExerciseRunner` therefore
    discards the messages of a worker that holds a reference substitute.

    Args:
        value: The data to format.
        max_items: The approximate number of items to show, over all levels of nesting.

    Returns:
        The value in Python's notation. Floats have 12 significant digits, which is enough to show
        a difference above `TOLERANCE` at ordinary magnitudes. A value of an unsupported type
        appears as the type's name, such as "<generator>".
    """
    if isinstance(value, np.ndarray | np.generic):
        value = to_json_compatible(value)
    if isinstance(value, str):
        return _format_string(value, MAX_STRING_LENGTH)
    if isinstance(value, list | tuple | set | frozenset | dict):
        return _format_collection(value, max_items)
    if value is None or isinstance(value, bool | UnsupportedValue):
        return repr(value)
    if isinstance(value, int) and abs(value) <= MAX_EXACTLY_FORMATTED_INTEGER:
        return repr(value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) <= sys.float_info.max):
        return repr(float(f"{value:.12g}"))
    return f"<{type(value).__name__}>"


def _format_string(text: str, max_length: int) -> str:
    """`repr` escapes control characters. The escapes added here keep markup inert too."""
    literal = repr(text[:max_length]).replace("<", r"\x3c").replace("`", r"\x60")
    return f"{literal}..." if len(text) > max_length else literal


def _format_collection(items: Collection[Any], max_items: int) -> str:
    is_set = isinstance(items, set | frozenset)
    if is_set and not items:
        return "set()"
    ordered_items = items
    if is_set and max_items > 0:
        ordered_items = sorted(items, key=lambda member: _get_sort_key(member, max_items // 4))
    visible_items = list(islice(ordered_items, max(min(max_items, MAX_ITEMS_PER_ROW), 0)))
    if visible_items:
        first_row = items[visible_items[0]] if isinstance(items, dict) else visible_items[0]
        if isinstance(first_row, list | tuple | set | frozenset | dict):
            row_count = max(max_items // max(len(first_row), 1), 1)
            visible_items = visible_items[:row_count]
    # Each level of nesting reduces the allowance by at least 1, which bounds the recursion.
    allowance = min(max_items // max(len(visible_items), 1), max_items - 1)
    if isinstance(items, dict):
        parts = [
            f"{_format_item(key, max_items // 2)}: {_format_item(items[key], allowance)}"
            for key in visible_items
        ]
    else:
        parts = [_format_item(item, allowance) for item in visible_items]
    if len(visible_items) < len(items):
        parts.append("...")
    text = ", ".join(parts)
    if isinstance(items, tuple):
        return f"({text},)" if len(items) == 1 else f"({text})"
    return f"[{text}]" if isinstance(items, list) else f"{{{text}}}"


def _format_item(item: object, max_items: int) -> str:
    if isinstance(item, str):
        return _format_string(item, MAX_NESTED_STRING_LENGTH)
    return format_value(item, max_items)


def _get_sort_key(member: object, max_items: int) -> tuple[float, str]:
    """Order the members of a set, so that a message is the same in every process."""
    return (member, "") if is_number(member) else (math.inf, format_value(member, max_items))
