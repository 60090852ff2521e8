"""Extracts each function of some released code, with the statements that a student would paste."""

import ast
import copy
import warnings
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

MAX_PASTED_STATEMENTS = 30  # Including the function itself.
LAMBDA_NAME = "a_lambda"

type Definition = ast.FunctionDef | ast.ClassDef | ast.Lambda


@dataclass(frozen=True)
class ReleasedFunction:
    """A function, method, lambda or class that students can read.

    Attributes:
        path: The file that contains it.
        name: The global name that `statements` define.
        parameters: The names of its positional parameters.
        required_count: The number of those that have no default value.
        method_names: The methods, if it is a class.
        statements: The source of its dependencies, followed by its own.
    """

    path: str
    name: str
    parameters: tuple[str, ...]
    required_count: int
    method_names: frozenset[str]
    statements: tuple[str, ...]


class _Module:
    """The top-level statements of one file."""

    def __init__(self, path: str, snippets: Sequence[str]) -> None:
        self.path = path
        self.body = [statement for snippet in snippets for statement in _parse_snippet(snippet)]

    @cached_property
    def bindings(self) -> dict[str, ast.stmt]:
        """The last statement that defines each global name."""
        bindings: dict[str, ast.stmt] = {}
        for statement in self.body:
            match statement:
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    bindings[name] = statement
                case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                    for alias in aliases:
                        name = alias.asname or alias.name.partition(".")[0]
                        bindings[name] = copy.replace(statement, names=[alias])
                case ast.Assign() | ast.AnnAssign() | ast.With():
                    bindings |= dict.fromkeys(_list_names(statement, ast.Store), statement)
        return bindings


def extract_functions(
    snippets_by_path: Mapping[str, Sequence[str]], skipped_sources: Sequence[str] = ()
) -> list[ReleasedFunction]:
    """List the definitions, at any depth, that return a value or assign to an array.

    Args:
        snippets_by_path: The texts of each file. Those that are not Python code are ignored.
        skipped_sources: Code whose definitions are left out wherever they occur unchanged.

    Returns:
        The definitions, without duplicates. A nested one lacks the variables of its closure.
    """
    modules = [_Module(path, snippets) for path, snippets in snippets_by_path.items()]
    skipped = set(map(ast.unparse, _iter_definitions(_Module("", skipped_sources))))
    functions: dict[tuple[str, ...], ReleasedFunction] = {}
    for module in modules:
        for definition in _iter_definitions(module):
            if ast.unparse(definition) not in skipped:
                function = _build_function(definition, module, modules)
                functions.setdefault(function.statements, function)
    return list(functions.values())


def _parse_snippet(snippet: str) -> list[ast.stmt]:
    """Parse code without IPython's magics, and remove what does not affect its behavior."""
    if "def " not in snippet and "=" not in snippet and "import " not in snippet:
        return []
    lines = [line for line in snippet.splitlines() if not line.startswith(("%", "!"))]
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("\n".join(lines))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return []
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body = node.body[1:] or [ast.Pass()]
    return tree.body


def _iter_definitions(module: _Module) -> Iterator[Definition]:
    for statement in module.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Lambda) or (
                isinstance(node, ast.FunctionDef | ast.ClassDef) and _has_output(node)
            ):
                yield node


def _has_output(definition: Definition) -> bool:
    """Stubs have no output, and neither have most checks and plotting functions."""
    return any(
        (isinstance(node, ast.Return) and node.value is not None)
        or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        or isinstance(node, ast.AugAssign)
        for node in ast.walk(definition)
    )


def _build_function(
    definition: Definition, module: _Module, modules: Sequence[_Module]
) -> ReleasedFunction:
    if isinstance(definition, ast.Lambda):
        name = LAMBDA_NAME
        source = f"{name} = {ast.unparse(definition)}"
    else:
        name = definition.name
        if isinstance(definition, ast.FunctionDef):
            definition = copy.replace(definition, decorator_list=[])
        source = ast.unparse(definition)
    statements = (*_list_dependencies(definition, module, modules), source)
    if isinstance(definition, ast.ClassDef):
        methods = {node.name for node in definition.body if isinstance(node, ast.FunctionDef)}
        return ReleasedFunction(module.path, name, (), 0, frozenset(methods), statements)
    arguments = definition.args
    parameters = tuple(argument.arg for argument in [*arguments.posonlyargs, *arguments.args])
    required_count = len(parameters) - len(arguments.defaults)
    return ReleasedFunction(module.path, name, parameters, required_count, frozenset(), statements)


def _list_dependencies(
    definition: Definition, module: _Module, modules: Sequence[_Module]
) -> list[str]:
    """Follow global names breadth-first, also into other released files, and order the result."""
    pending = deque((module, name) for name in _list_names(definition, ast.Load))
    visited = set()
    sources: dict[str, tuple[bool, int, int]] = {}  # With their sort keys.
    module_indices = {module: 0}
    while pending and len(sources) < MAX_PASTED_STATEMENTS - 1:
        owner, name = pending.popleft()
        if (owner, name) in visited or name not in owner.bindings:
            continue
        visited.add((owner, name))
        statement = owner.bindings[name]
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        source = ast.unparse(statement)
        if isinstance(statement, ast.ImportFrom) and (
            exporter := _find_module(statement, owner, modules)
        ):
            original_name = statement.names[0].name
            module_indices.setdefault(exporter, len(module_indices))
            pending.append((exporter, original_name))
            if original_name == name:
                continue
            source, is_import = f"{name} = {original_name}", False
        # Libraries come first, then the files that were reached last.
        sources[source] = (not is_import, -module_indices[owner], statement.lineno)
        pending.extend((owner, used_name) for used_name in _list_names(statement, ast.Load))
    return sorted(sources, key=sources.__getitem__)


def _find_module(
    statement: ast.ImportFrom, importer: _Module, modules: Sequence[_Module]
) -> _Module | None:
    """Find the released file that defines the imported name, preferring the importer's sibling."""
    suffix = f"/{(statement.module or '').replace('.', '/')}.py"
    matching_modules = [
        module
        for module in modules
        if f"/{module.path}".endswith(suffix) and statement.names[0].name in module.bindings
    ]
    directory = PurePosixPath(importer.path).parent
    return max(
        matching_modules,
        key=lambda module: PurePosixPath(module.path).parent == directory,
        default=None,
    )


def _list_names(tree: ast.AST, context: type[ast.expr_context]) -> list[str]:
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return list(dict.fromkeys(node.id for node in nodes if isinstance(node.ctx, context)))
