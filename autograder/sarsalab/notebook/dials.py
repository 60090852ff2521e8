"""Specifications of the values that an experiment's parameters accept.

Pass them to `experiments.experiment` by parameter name.

Attributes:
    BOOLEAN: Accepts True or False.
    COUNT: Accepts an integer from 1 to 100,000.
    NUMBER: Accepts any finite number.
    UNIT_INTERVAL: Accepts a number from 0 to 1.
    DEFAULT_SPECS: By parameter name, the specification that applies if an experiment gives none.
"""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

__all__ = [
    "BOOLEAN",
    "COUNT",
    "DEFAULT_SPECS",
    "NUMBER",
    "UNIT_INTERVAL",
    "ParameterSpec",
    "as_list",
    "between",
    "integer_between",
]


class ParameterSpec(NamedTuple):
    """The values that a parameter accepts.

    Attributes:
        accepts: Returns whether one value is valid. It is called for each item of a list.
        en: The valid values in English, completing the sentence "alpha must be ...".
        zh: The same in Chinese.
    """

    accepts: Callable[[Any], bool]
    en: str
    zh: str


def between(low: float, high: float) -> ParameterSpec:
    """Return a specification that accepts a number from `low` to `high`, both included."""
    return ParameterSpec(
        lambda value: isinstance(value, Real) and low <= float(value) <= high,
        f"a number from {low:g} to {high:g}",
        f"{low:g} 到 {high:g} 之间的数",
    )


def integer_between(low: int, high: int) -> ParameterSpec:
    """Return a specification that accepts an integer from `low` to `high`, both included."""
    return ParameterSpec(
        lambda value: _is_integer(value) and low <= value <= high,
        f"a whole number from {low} to {high}",
        f"{low} 到 {high} 之间的整数",
    )


def as_list(value: Any) -> list[Any]:
    """Convert an argument to a list, so that a student may give one value instead of several.

    Args:
        value: A list, tuple, range or array, or a single value.

    Returns:
        The items of `value`, or `[value]` if it is a single value.
    """
    return list(value) if is_list(value) else [value]


def is_list(value: object) -> bool:
    """Return whether `value` is a list, tuple, range or array. Internal to this package."""
    return isinstance(value, list | tuple | range) or bool(getattr(value, "ndim", 0))


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


BOOLEAN = ParameterSpec(
    lambda value: isinstance(value, bool | np.bool_), "True or False", "True 或 False"
)
COUNT = integer_between(1, 100_000)
NUMBER = ParameterSpec(
    lambda value: isinstance(value, Real) and math.isfinite(value), "a number", "数"
)
UNIT_INTERVAL = between(0, 1)
DEFAULT_SPECS = {
    "alpha": between(0, 2),
    "gamma": UNIT_INTERVAL,
    "epsilon": UNIT_INTERVAL,
    "lam": UNIT_INTERVAL,
    "runs": integer_between(1, 10_000),
    "episodes": COUNT,
    "steps": COUNT,
    "seed": integer_between(0, 2**32),
}
