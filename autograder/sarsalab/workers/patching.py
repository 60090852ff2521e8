"""Redirects the calls of a student's function, through every reference to it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FunctionType

from sarsalab.workers.probe import patch_attributes


def forward_calls(
    function: Callable[..., object], target: Callable[..., object]
) -> AbstractContextManager[None]:
    """Temporarily make every call of `function` call `target` instead.

    The function object itself is modified. Rebinding its name would miss a reference that a
    training loop holds in a default argument or an attribute.

    Args:
        function: A function for which `can_forward` is true.
        target: The function that receives the arguments.

    Returns:
        A context manager that restores `function` on exit.
    """
    return patch_attributes(
        function, __code__=_call_target.__code__, __kwdefaults__={"_target": target}
    )


def can_forward(function: object) -> bool:
    """Return whether `function` is a Python function without a closure, so its code can change."""
    return isinstance(function, FunctionType) and not function.__closure__


def _call_target(*args: object, _target: Callable[..., object], **kwargs: object) -> object:
    return _target(*args, **kwargs)
