"""Classify a top-level statement, and determine whether its definitions are still stubs."""

import ast
from dataclasses import dataclass, field
from enum import Enum, auto

from sarsalab.submission.name_usage import find_patched_classes, has_decorator


class StatementKind(Enum):
    """The categories of top-level statements that the analysis distinguishes."""

    FUNCTION = auto()
    CLASS = auto()
    IMPORT = auto()
    ASSIGNMENT = auto()
    LOOP = auto()
    OTHER = auto()
    UNPARSABLE = auto()


DEFINITION_KINDS = (StatementKind.FUNCTION, StatementKind.CLASS)


@dataclass(frozen=True)
class StatementStructure:
    """The kind of a top-level statement, and what it defines.

    Attributes:
        definitions: Maps the functions ("f"), classes ("C") and methods ("C.m") that the statement
            defines or patches to whether they are implemented. A stub maps to False.
        is_method: Whether it is a function whose first required parameter is `self`.
        has_bases: Whether it is a class with base classes.
    """

    kind: StatementKind
    definitions: dict[str, bool] = field(default_factory=dict)
    is_method: bool = False
    has_bases: bool = False


def classify_statement(node: ast.stmt) -> StatementStructure:
    """Return the kind and the definitions of a top-level statement."""
    definitions = _find_definitions(node)
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            parameters = node.args.posonlyargs + node.args.args
            is_method = len(parameters) > len(node.args.defaults) and parameters[0].arg == "self"
            return StatementStructure(StatementKind.FUNCTION, definitions, is_method)
        case ast.ClassDef(bases=bases):
            return StatementStructure(StatementKind.CLASS, definitions, has_bases=bool(bases))
        case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.TypeAlias():
            return StatementStructure(StatementKind.ASSIGNMENT, definitions)
        case ast.Import() | ast.ImportFrom():
            return StatementStructure(StatementKind.IMPORT)
        case ast.For() | ast.While():
            return StatementStructure(StatementKind.LOOP)
    return StatementStructure(StatementKind.OTHER, definitions)


def is_no_op(node: ast.stmt) -> bool:
    """Return whether `node` is `pass`, `...` or a docstring."""
    return isinstance(node, ast.Pass) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def _find_definitions(node: ast.stmt) -> dict[str, bool]:
    match node:
        case ast.FunctionDef(name):
            method_names = [f"{class_name}.{name}" for class_name in find_patched_classes(node)]
            return dict.fromkeys([name, *method_names], _is_implemented(node))
        case ast.ClassDef(name, bases, _, body):
            methods = {
                f"{name}.{method_name}": is_implemented
                for child in body
                for method_name, is_implemented in _find_methods(child).items()
            }
            return {name: bool(bases) or any(methods.values())} | methods
        case ast.If(body=body) | ast.Try(body=body) | ast.TryStar(body=body) | ast.With(body=body):
            definitions: dict[str, bool] = {}
            for child in body:
                definitions |= _find_definitions(child)
            return definitions
        case ast.Assign([ast.Attribute(ast.Name(owner), attribute)]) | ast.Expr(
            ast.Call(ast.Name("setattr"), [ast.Name(owner), ast.Constant(str(attribute)), _])
        ):
            return {f"{owner}.{attribute}": True}
    return {}


def _find_methods(node: ast.stmt) -> dict[str, bool]:
    match node:
        case ast.Assign([ast.Name(name)], ast.Name() | ast.Lambda() | ast.Attribute() | ast.Call()):
            return {name: True}  # `train = my_train`
    return _find_definitions(node)


def _is_implemented(function: ast.FunctionDef) -> bool:
    if has_decorator(function, "singledispatch") or has_decorator(function, "singledispatchmethod"):
        return True  # The implementations are registered separately.
    return not all(is_no_op(node) or _is_not_implemented_raise(node) for node in function.body)


def _is_not_implemented_raise(node: ast.stmt) -> bool:
    match node:
        case ast.Raise(ast.Name(exception_name) | ast.Call(ast.Name(exception_name))):
            return exception_name == "NotImplementedError"
    return False
