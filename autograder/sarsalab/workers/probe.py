"""Probes: functions that run one case on some code and return their observations as JSON data.

The same probe runs on the student's code in a worker, and on the reference solution and its known
mistakes in the grader. A probe contains no expected values and does no scoring.
"""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Protocol, TypedDict

# The keyword arguments of one call of a probe. `encode_case` must support the values.
Case = dict[str, Any]

SUBMISSION_MODULE_NAME = "submission"  # The module that holds the student's code in a worker.

# The objects whose methods are probes, by their `name` attribute. A worker loads the checks of
# only one assignment, so the names are unique there.
PROBE_OWNERS: dict[str, object] = {}


class Probe(Protocol):
    """A function called as `probe(code, **case)`, where `code` is the module under test."""

    __name__: str

    def __call__(self, *args: Any, **case: Any) -> Any:
        """Run one case and return the observations."""

    def __hash__(self) -> int: ...


class ProbeResult(TypedDict, total=False):
    """The outcome of one case. It has exactly one of `value`, `raised` and `stopped`.

    Student code can forge everything but `stopped`, so validate a value before relying on its type.

    Attributes:
        value: The probe's return value.
        raised: The name of the exception's nearest built-in class.
        stopped: The `StopReason` for which the grader stopped the worker.
        text: The exception's type and message.
        origin: The cell or file of the student code that was running.
        line: The line number within `origin`.
        stack: The student's frames, outermost first, each as (origin, line, function name).
    """

    value: Any
    raised: str
    stopped: str
    text: str
    origin: Any
    line: Any
    stack: Any


class Progress:
    """The step counter of the running case.

    A probe that runs a long loop increments `Progress.steps` once per step. The time limit for a
    call then applies to each step, not to the whole case.

    Attributes:
        steps: The number of steps so far. The worker resets it before each case.
    """

    steps = 0


def declare_result_shape[F: Callable[..., Any]](shape: object) -> Callable[[F], F]:
    """Declare the structure of a probe's return value, so that checks can rely on it.

    A worker that returns any other structure is stopped, and the exercise fails.

    Args:
        shape: The structure, in the notation of `matches_shape`.

    Returns:
        A decorator for the probe.
    """

    def annotate_probe(probe: F) -> F:
        vars(probe)["shape"] = shape
        return probe

    return annotate_probe


def declare_quick[F: Callable[..., Any]](probe: F) -> F:
    """Declare that a probe makes one call, so it can run on hundreds of pairs of known mistakes."""
    vars(probe)["is_quick"] = True
    return probe


def declare_step_count[F: Callable[..., Any]](
    count_steps: Callable[[Case], int],
) -> Callable[[F], F]:
    """Declare how many times a probe increments `Progress.steps`.

    The grader uses this to stop code that has already failed a check and is too slow to finish.

    Args:
        count_steps: Returns a lower bound on the number of steps in a case.

    Returns:
        A decorator for the probe.
    """

    def annotate_probe(probe: F) -> F:
        vars(probe)["count_steps"] = count_steps
        return probe

    return annotate_probe


def get_result_shape(probe: Probe) -> object:
    """Return the probe's declared result shape, or `object` if it declares none."""
    return getattr(probe, "shape", object)


def count_case_steps(probe: Probe, case: Case) -> int:
    """Return the declared minimum number of steps in a case, or 0 if the probe declares none."""
    count_steps: Callable[[Case], int] | None = getattr(probe, "count_steps", None)
    return count_steps(case) if count_steps else 0


def get_probe_name(probe: Probe) -> str:
    """Return the name that `find_probe` accepts: "module:function" or "@owner:method"."""
    if owner := getattr(probe, "__self__", None):
        return f"@{owner.name}:{probe.__name__}"
    return f"{probe.__module__}:{probe.__name__}"


def find_probe(name: str) -> Probe:
    """Return the probe for a result of `get_probe_name`, importing its module if necessary."""
    owner_name, function_name = name.split(":")
    if owner_name.startswith("@"):
        owner = PROBE_OWNERS[owner_name.removeprefix("@")]
    else:
        owner = importlib.import_module(owner_name)
    probe: Probe = getattr(owner, function_name)
    return probe


def create_module(name: str) -> ModuleType:
    """Create an empty module and add it to `sys.modules`, where `dataclasses` looks it up."""
    module = ModuleType(name)
    sys.modules[name] = module
    return module


@contextmanager
def patch_attributes(owner: object, **replacements: object) -> Iterator[None]:
    """Replace attributes for the duration of a `with` block.

    Args:
        owner: The module, class or other object to modify.
        **replacements: The new value of each attribute. The attributes must already exist.

    Yields:
        Nothing. The original values are restored on exit, also after an exception.
    """
    originals = {name: getattr(owner, name) for name in replacements}
    try:
        for name, value in replacements.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)
