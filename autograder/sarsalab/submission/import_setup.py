"""Generate the statements that prepare a program's imports in the worker."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import accumulate

from sarsalab.submission.bindings import Bindings
from sarsalab.submission.models import Statement
from sarsalab.submission.slicing import ProgramSlice

_SYS = "__import__('sys')"  # an expression, so that no name is bound in the student's namespace
_MAX_PACKAGE_DEPTH = 8


def slice_helper_modules(
    program: ProgramSlice, helpers: Mapping[str, Bindings]
) -> dict[str, ProgramSlice]:
    """Compute the parts of the student's own modules that `program` needs.

    Args:
        program: A slice of the main file.
        helpers: The modules by name. A module must come after the modules that it imports.

    Returns:
        The slices by module name, importers first.
    """
    slices: dict[str, ProgramSlice] = {}
    imported_modules: set[str] = set()
    identifiers: set[str] = set()  # Any of these may refer to something in a module.

    def record_usage(importer: ProgramSlice) -> None:
        for name in importer.imports:
            imported_modules.update(list_module_prefixes(name))
        for statement in importer.statements:
            identifiers.update(re.findall(r"\w+", statement.source))

    if helpers:
        record_usage(program)
    for module_name, bindings in reversed(list(helpers.items())):
        if module_name in imported_modules:
            end_index = len(bindings.statements)
            slices[module_name] = ProgramSlice(bindings, sorted(identifiers), (), end_index)
            record_usage(slices[module_name])
    return slices


def generate_module_setup(slices: Mapping[str, ProgramSlice]) -> Iterator[Statement]:
    """Yield statements that build the sliced modules in the worker, which cannot read files."""
    for module_name in slices:
        yield _make_module_creation(module_name)
    for module_name in reversed(list(slices)):
        for indexed in slices[module_name].statements:
            yield _wrap_for_module(module_name, indexed.statement)


def generate_early_imports(program: ProgramSlice) -> Iterator[Statement]:
    """Yield statements that run function-level imports at load time, outside any time limit."""
    importers = {
        name: unit.statement.statement
        for unit in program.units
        if unit.references is not unit.statement.names.immediate
        for name in sorted(unit.references.imports)
    }
    for name, importer in importers.items():
        # For `from a import f` this fails, but only after it has loaded `a`.
        yield replace(importer, source=f"try: __import__({name!r})\nexcept Exception: pass")


def list_module_prefixes(module_name: str) -> list[str]:
    """Return ["a", "a.b", "a.b.c"] for "a.b.c"."""
    parts = module_name.split(".")[:_MAX_PACKAGE_DEPTH]
    return list(accumulate(parts, lambda parent, child: f"{parent}.{child}"))


def _make_module_creation(module_name: str) -> Statement:
    """Make a statement that registers an empty module and its parent packages."""
    expressions = []
    for name in list_module_prefixes(module_name):
        expression = f"{_SYS}.modules.setdefault({name!r}, type({_SYS})({name!r}))"
        parent, _, child = name.rpartition(".")
        if parent:
            expression = f"setattr({_SYS}.modules[{parent!r}], {child!r}, {expression})"
        expressions.append(expression)
    return Statement(f"{module_name}.py", 1, "; ".join(expressions))


def _wrap_for_module(module_name: str, statement: Statement) -> Statement:
    """Make `statement` run in the module's namespace, with its original line numbers."""
    source = f"'\\n' * {statement.line - 1} + {statement.source!r}"
    code = f"compile({source}, {statement.origin!r}, 'exec')"
    return replace(statement, source=f"exec({code}, vars({_SYS}.modules[{module_name!r}]))")
