"""Validates the arguments that a student passes to an experiment."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import get_origin

from sarsalab.notebook._errors import CellError
from sarsalab.notebook.dials import DEFAULT_SPECS, ParameterSpec, as_list, is_list
from sarsalab.notebook.kernel import words

SCALAR_TYPES = (int, float, bool)


def validate_arguments(
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    specs: Mapping[str, ParameterSpec],
) -> inspect.BoundArguments:
    """Bind a call's arguments to `function`, by the rules that `experiment` documents.

    Args:
        function: The experiment.
        args: The call's positional arguments.
        kwargs: The call's keyword arguments.
        specs: The experiment's own specifications, which take precedence over `DEFAULT_SPECS`.

    Returns:
        The bound arguments, with a list for each parameter that is annotated as a `Sequence`.

    Raises:
        CellError: If an argument is unknown, missing or invalid.
    """
    signature = inspect.signature(function)
    parameters = {
        name: parameter
        for name, parameter in signature.parameters.items()
        if parameter.kind != parameter.VAR_KEYWORD
    }
    known_names = list(parameters)
    has_var_keyword = len(parameters) < len(signature.parameters)
    if has_var_keyword:
        known_names += [name for name in specs if name not in parameters]
    _validate_names(kwargs, known_names)

    try:
        call = signature.bind(*args, **kwargs)
    except TypeError:
        usage = _format_usage(function.__name__, parameters.values())
        raise CellError(words(f"Write it as {usage}.", f"请写成 {usage} 的形式。")) from None

    for name, value in {**call.arguments, **kwargs}.items():
        annotation = parameters[name].annotation if name in parameters else None
        if spec := specs.get(name, DEFAULT_SPECS.get(name)):
            _validate_value(name, value, spec, is_scalar=annotation in SCALAR_TYPES)
        if get_origin(annotation) is Sequence:
            call.arguments[name] = as_list(value)
    return call


def _format_usage(function_name: str, parameters: Collection[inspect.Parameter]) -> str:
    required_arguments = [
        f"{parameter.name}=..." for parameter in parameters if parameter.default is parameter.empty
    ]
    return f"lab.{function_name}({', '.join(required_arguments)})"


def _validate_names(names: Collection[str], known_names: Collection[str]) -> None:
    for name in names:
        if name not in known_names:
            raise CellError(
                words(
                    f"This experiment has no setting {name}. It has: {', '.join(known_names)}.",
                    f"这个实验没有参数 {name}。可用的参数有：{'、'.join(known_names)}。",
                )
            )


def _validate_value(name: str, value: object, spec: ParameterSpec, is_scalar: bool) -> None:
    if is_scalar and is_list(value):
        raise CellError(
            words(f"Here {name} takes one value, not a list.", f"这里的 {name} 只能给一个值。")
        )
    items = as_list(value) or [value]  # an empty list is itself reported as the invalid value
    for item in items:
        if not spec.accepts(item):
            raise CellError(
                words(
                    f"{name} must be {spec.en}, not {item!r}.",
                    f"{name} 必须是 {spec.zh}，不能是 {item!r}。",
                )
            )
