"""Determine which statements give a global name its value at a given index in a file."""

import builtins
import math
import random
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy

from sarsalab.submission.models import IndexedStatement
from sarsalab.submission.side_effects import record_side_effects
from sarsalab.submission.statement_kinds import DEFINITION_KINDS, StatementKind

_KNOWN_STAR_IMPORTS = {
    f"from {module.__name__} import *": module for module in (math, numpy, random)
}
_LIBRARY_ALIASES = {"np", "numpy", "gym", "plt"}
_GLOBALS_ASSIGNMENT = re.compile(r"globals\(\)(?:\.update|\[.{1,80}\] *=[^=])")
_MAX_WILDCARDS = 20


class NameHistory:
    """The statements that bind or mutate one name (its writers), in execution order.

    A version of the name is the number of writers that have run.
    """

    def __init__(self, name: str, writers: list[IndexedStatement]) -> None:
        self.name = name
        self.is_builtin = hasattr(builtins, name)
        # Mutations that precede the first binding are moved after it.
        first_binder = next((writer for writer in writers if name in writer.bound_names), None)
        self.writers = sorted(writers, key=lambda writer: writer is not first_binder)
        self._indices = [max(writer.index, self.writers[0].index) for writer in self.writers]
        self._version_before = {writer: version for version, writer in enumerate(self.writers)}
        # The last version of every value: the one that a binding replaces, and the final one.
        self._last_versions = [
            version for version, writer in enumerate(self.writers) if name in writer.bound_names
        ]
        self._last_versions.append(len(writers))
        self._stub_count = 1 if len(writers) > 1 and self.writers[0].is_stub else 0

    def is_bound(self, index: int) -> bool:
        """Return whether a writer other than a leading stub runs before statement `index`."""
        return bisect_left(self._indices, index) > self._stub_count

    def get_version(self, index: int, reader: IndexedStatement | None) -> int:
        """Return the version that `reader` sees at `index`, or the first value's if it is unset."""
        if reader in self._version_before:
            return self._version_before[reader]
        version = bisect_left(self._indices, index)
        # A class may inherit from a stub.
        may_inherit = version > 0 and reader is not None and reader.kind is StatementKind.CLASS
        if self.is_bound(index) or self.is_builtin or may_inherit:
            return version
        return self.include_mutations(self._stub_count + 1)

    def include_mutations(self, version: int, end_index: int | None = None) -> int:
        """Advance `version` over the mutations of the same value that precede `end_index`."""
        final_version = len(self.writers)
        end_version = final_version if end_index is None else bisect_left(self._indices, end_index)
        value_index = bisect_left(self._last_versions, min(version, final_version))
        return min(max(version, end_version), self._last_versions[value_index])

    def iter_sources(self, version: int) -> Iterator[IndexedStatement]:
        """Yield the writers that the value at `version` may depend on, latest first."""
        for writer_index in reversed(range(version)):
            writer = self.writers[writer_index]
            yield writer
            if writer.is_overwriting(self.name):
                # The binding may fail, as an import or `input()` can. A preceding constant is
                # then the value, and costs nothing to run.
                previous = self.writers[writer_index - 1]
                if writer_index > 0 and _can_fail(writer) and _is_constant(previous):
                    yield previous
                return


class Bindings:
    """The `NameHistory` of every global name in one namespace.

    Attributes:
        wildcards: The statements that may bind any name, such as `from x import *` and `exec`.
    """

    def __init__(self, statements: list[IndexedStatement], exercises: Collection[str]) -> None:
        self.statements = statements
        self.exercises = exercises
        for index, statement in enumerate(statements):
            statement.index = index
            statement.is_stub = _is_stub(statement, exercises)
        record_side_effects(statements, exercises)
        self.wildcards = _resolve_wildcards(statements)

        self._defined_names: set[str] = set()  # bound by `def` or `class`
        writers = defaultdict(list)
        for statement in statements:
            if statement.kind in DEFINITION_KINDS:
                self._defined_names |= statement.bound_names
            for name in statement.written_names:
                writers[name].append(statement)
        self._callable_names: set[str] = set()  # may refer to a function or a class
        for _ in range(2):  # A definition may follow its use.
            for statement in statements:
                if self.can_bind_callable(statement):
                    self._callable_names |= statement.bound_names - _LIBRARY_ALIASES
        self._histories = {
            name: NameHistory(name, self._filter_writers(name, writers[name])) for name in writers
        }

    def __getitem__(self, name: str) -> NameHistory:
        return self._histories.get(name) or NameHistory(name, [])

    def __iter__(self) -> Iterator[str]:
        return iter(self._histories)

    def can_bind_callable(self, statement: IndexedStatement) -> bool:
        """Distinguish `q_values = my_version` (True) from `q_values = np.zeros(3)` (False)."""
        names = statement.names
        if statement.kind in DEFINITION_KINDS or names.deferred or names.immediate.imports:
            return True
        return not self._callable_names.isdisjoint(names.immediate.reads - statement.bound_names)

    def list_definitions(self, name: str) -> list[IndexedStatement]:
        """List the definitions, patches, imports, lambdas and function aliases of `name`."""
        return [writer for writer in self[name].writers if self._is_definition(writer, name)]

    def _is_definition(self, statement: IndexedStatement, name: str) -> bool:
        if statement.kind is StatementKind.UNPARSABLE or statement.is_stub:
            return False
        if any(defined.partition(".")[0] == name for defined in statement.structure.definitions):
            return True
        if name not in statement.bound_names:
            return False
        if statement.kind is StatementKind.ASSIGNMENT:
            names = statement.names
            uncalled_names = names.immediate.reads - names.immediate.calls
            return bool(uncalled_names & self._defined_names or names.deferred)
        return statement.kind is StatementKind.IMPORT

    def _filter_writers(self, name: str, writers: list[IndexedStatement]) -> list[IndexedStatement]:
        """Drop repeated imports, and stubs, syntax errors and fallbacks that would hide work."""
        providers = [writer for writer in writers if self._is_provider(writer, name)]
        first_binding_index = next(
            (writer.index for writer in providers if name in writer.bound_names), math.inf
        )
        # The last stub before the first real binding stays, since a subclass or patch may need it.
        stubs = [item for item in writers if item.is_stub and item.index < first_binding_index]
        base_stub = stubs[-1] if stubs else None
        kept: list[IndexedStatement] = []
        is_provided = False
        for writer in writers:
            is_import = writer.kind is StatementKind.IMPORT
            if (
                (is_import and kept and kept[-1].source == writer.source)
                or (writer.is_stub and writer is not base_stub)
                or (writer.kind is StatementKind.UNPARSABLE and providers)
                or (writer.is_fallback and is_provided)
            ):
                continue
            kept.append(writer)
            if not writer.is_fallback and self._is_provider(writer, name):
                is_provided = True
        return kept

    def _is_provider(self, statement: IndexedStatement, name: str) -> bool:
        """Return whether `statement` gives `name` a usable value, or patches an exercise in."""
        if name not in statement.bound_names:
            return any(patched in self.exercises for patched in statement.structure.definitions)
        if statement.is_stub or statement.kind is StatementKind.UNPARSABLE:
            return False
        return name not in self.exercises or self.can_bind_callable(statement)


def _can_fail(statement: IndexedStatement) -> bool:
    if statement.kind in DEFINITION_KINDS:
        return False
    return statement.kind is StatementKind.IMPORT or bool(statement.names.immediate.reads)


def _is_constant(statement: IndexedStatement) -> bool:
    is_simple = statement.kind in (StatementKind.ASSIGNMENT, StatementKind.IMPORT)
    return is_simple and not statement.names.immediate.reads


def _resolve_wildcards(statements: list[IndexedStatement]) -> list[IndexedStatement]:
    """Bind the names of well-known star imports, and return the other wildcard statements."""
    wildcards = {statement.source: statement for statement in statements if _is_wildcard(statement)}
    if not wildcards:
        return []
    read_names = {
        name
        for statement in statements
        for references in statement.names.all_references
        for name in references.reads
    }
    exported_names = {
        source: read_names.intersection(getattr(module, "__all__", dir(module)))
        for source, module in _KNOWN_STAR_IMPORTS.items()
    }
    for statement in statements:
        statement.bound_names |= exported_names.get(statement.source, set())
    unknown = [statement for source, statement in wildcards.items() if source not in exported_names]
    return unknown[:_MAX_WILDCARDS]


def _is_wildcard(statement: IndexedStatement) -> bool:
    calls = statement.names.immediate.calls
    if "*" in statement.bound_names or "exec" in calls:
        return True
    return "globals" in calls and bool(_GLOBALS_ASSIGNMENT.search(statement.source))


def _is_stub(statement: IndexedStatement, exercises: Collection[str]) -> bool:
    """Return whether `statement` defines an exercise, or its class, without implementing it."""
    if statement.kind not in DEFINITION_KINDS:
        return False
    definitions = statement.structure.definitions
    name = next(iter(definitions), "")
    if methods := [exercise for exercise in exercises if exercise.startswith(f"{name}.")]:
        return not any(definitions.get(method, statement.structure.has_bases) for method in methods)
    is_exercise = any(name == exercise.rpartition(".")[2] for exercise in exercises)
    return is_exercise and not definitions[name]
