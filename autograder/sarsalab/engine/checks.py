"""Declares checks, and collects them from an exercise's checks file."""

import inspect
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import Any, overload

from sarsalab.errors import AuthoringError
from sarsalab.i18n import Text

CheckFunction = Callable[[Any], object]  # The argument is a `Student`.
_CHINESE_PATTERN = re.compile("[\u4e00-\u9fff]")


@dataclass(frozen=True, eq=False)
class Check:
    """One test of an exercise. It earns all of its points or none.

    Attributes:
        function: Takes a `Student`, and fails by an `assert` or by `student.fail`.
        title: The requirement, as the student sees it.
        weight: The check's share of the exercise's points, relative to the other checks.
        after: An earlier check. This one is blocked unless that one passes.
        is_slow: Whether the check is too slow to run, when blocked, only to confirm a diagnosis.
        name: The check's variable name in its file. `collect_checks` sets it.
    """

    function: CheckFunction
    title: Text
    weight: float = 1
    after: "Check | CheckFunction | None" = None
    is_slow: bool = False
    name: str = ""


@overload
def check(weight: CheckFunction) -> Check: ...
@overload
def check(
    weight: float = 1, after: Check | CheckFunction | None = None
) -> Callable[[CheckFunction], Check]: ...
def check(
    weight: float | CheckFunction = 1, after: Check | CheckFunction | None = None
) -> Check | Callable[[CheckFunction], Check]:
    """Decorate a `test_` function to set its weight or prerequisite. Others need no decorator.

    The function's docstring is the check's title. A paragraph in Chinese is its translation.

    Args:
        weight: The check's share of the exercise's points, relative to the other checks. Under
            a bare `@check`, this is the function.
        after: An earlier check in the same file that must pass before this one runs.

    Returns:
        A decorator that turns the function into a `Check`, or under a bare `@check` the `Check`.
    """
    if callable(weight):
        return check()(weight)
    return lambda function: Check(function, _parse_title(function), weight, after)


def also_public[Function: Callable[..., object]](hidden_cases: Function) -> Function:
    """Decorate a generator in `hidden.py` so that the self-check also uses its fixed cases.

    Args:
        hidden_cases: The case generator. Its fresh cases remain hidden.

    Returns:
        The same function.
    """
    vars(hidden_cases)["also_public"] = True
    return hidden_cases


@cache
def collect_checks(module: ModuleType) -> tuple[Check, ...]:
    """Collect every `Check` in a module, and every callable that pytest would collect.

    Returns:
        The checks in file order. Each has its name, and its `after` is one of the earlier checks.

    Raises:
        AuthoringError: The module has no check, or an invalid one.
    """
    checks: dict[object, Check] = {}  # By the module's own object, which is what `after` names.
    for name, value in vars(module).items():
        if isinstance(value, Check):
            declared_check = value
        elif name.startswith(("test", "Test")) and callable(value):
            declared_check = check(value)
        else:
            continue
        if problem := _find_problem(declared_check, checks):
            raise AuthoringError(f"{module.__file__}: {name} {problem}.")
        checks[value] = replace(declared_check, name=name, after=checks.get(declared_check.after))
    if not checks:
        raise AuthoringError(
            f"{module.__file__} has no check. Write a function `test_something(student)`."
        )
    return tuple(checks.values())


def _find_problem(declared_check: Check, earlier_checks: Container[object]) -> str | None:
    """Return why a check is invalid, as the predicate of a sentence, or None if it is valid."""
    function = declared_check.function
    # Calling a generator function, a coroutine function or a class would run no assertion.
    if (
        inspect.isgeneratorfunction(function)
        or inspect.iscoroutinefunction(function)
        or inspect.isclass(function)
        or len(inspect.signature(function).parameters) != 1
    ):
        return "must be a plain function with the one parameter `student`"
    if hasattr(function, "pytestmark"):
        return "has a pytest mark, which grading would ignore"
    weight = declared_check.weight
    if not isinstance(weight, int | float) or not weight > 0:
        return f"needs a weight above 0, not {weight!r}"
    if declared_check.after and declared_check.after not in earlier_checks:
        return "must come below the check that its `after` names"
    return None


def _parse_title(function: CheckFunction) -> Text:
    """Split the docstring into English and Chinese paragraphs. The fallback is the name."""
    name = getattr(function, "__name__", "").removeprefix("test_").replace("_", " ")
    english_lines: list[str] = []
    chinese_lines: list[str] = []
    for paragraph in inspect.cleandoc(function.__doc__ or name.capitalize()).split("\n\n"):
        lines = chinese_lines if _CHINESE_PATTERN.search(paragraph) else english_lines
        lines.extend(paragraph.split("\n"))
    chinese_title = "".join(chinese_lines)
    return Text(" ".join(english_lines) or chinese_title, chinese_title)
