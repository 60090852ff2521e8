"""Redirects calls of a student's function while preserving its signature and result type."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from sarsalab.workers.patching import can_forward, forward_calls
from sarsalab.workers.probe import patch_attributes

_SEQUENCE_CONSTRUCTORS: dict[type, Callable[[Any], object]] = {list: list, np.ndarray: np.array}


def intercept_calls(
    code: ModuleType, name: str, replacement: Callable[..., Sequence[Any]], sample: Sequence[Any]
) -> AbstractContextManager[None]:
    """Redirect the calls of a student's function that returns a sequence.

    Callers can still use the student's parameter names, and still receive the student's type of
    sequence: a list, an array, a tuple or a named tuple.

    Args:
        code: The module that defines the function.
        name: The function's name.
        replacement: Receives the first `len(sample)` arguments of each call, by position.
        sample: Valid arguments. The original is called with them once, to find its result type.

    Returns:
        A context manager within which the calls are redirected.
    """
    function = getattr(code, name)
    original = copy_function(function)
    result_type = type(original(*sample))
    convert_result = _SEQUENCE_CONSTRUCTORS.get(result_type) or getattr(result_type, "_make", tuple)

    @cache  # Computed lazily, because it is slow and only calls with keywords need it.
    def get_signature() -> inspect.Signature:
        return inspect.signature(original)

    def call_replacement(*args: Any, **kwargs: Any) -> object:
        if kwargs:
            args = get_signature().bind(*args, **kwargs).args
        return convert_result(replacement(*args[: len(sample)]))

    if can_forward(function):
        return forward_calls(function, call_replacement)
    return patch_attributes(code, **{name: call_replacement})


def copy_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a callable that behaves like `function` and that `intercept_calls` does not affect."""
    if not can_forward(function):
        return function
    duplicate = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    duplicate.__kwdefaults__ = function.__kwdefaults__
    return duplicate
