"""Compute a program slice: the statements needed to give some names their values at an index."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from sarsalab.submission.bindings import Bindings
from sarsalab.submission.models import IndexedStatement
from sarsalab.submission.scopes import References
from sarsalab.submission.statement_kinds import StatementKind

_DYNAMIC_LOOKUP_FUNCTIONS = {"eval", "exec", "globals", "vars"}
_MAX_COST = 20_000  # Without this limit, a hostile file could make the analysis quadratic.

# A statement that uses a value, and so may call it. None stands for the grader's checks.
Consumer = IndexedStatement | None


class CodeUnit(NamedTuple):
    """The immediate code of a statement, or one of its function bodies, and what may run it."""

    statement: IndexedStatement
    references: References
    consumer: Consumer


class ProgramSlice:
    """The statements that `names` depend on, in the namespace as it is before `end_index`.

    Dependencies are not followed into the names in `replaced`.

    Attributes:
        read_names: Every global name that the included code reads.
        units: The included code.
    """

    def __init__(
        self, bindings: Bindings, names: Collection[str], replaced: Collection[str], end_index: int
    ) -> None:
        self.read_names: set[str] = set()
        self.units: list[CodeUnit] = []
        self._bindings = bindings
        self._replaced = replaced
        self._end_index = end_index
        # Maps every included statement to those that must run before it.
        self._prerequisites: dict[IndexedStatement, set[IndexedStatement]] = {}
        # The names that a statement reads, and that are already bound where it appears.
        self._bound_reads: dict[IndexedStatement, set[str]] = defaultdict(set)
        self._inclusions: set[tuple[str, IndexedStatement, Consumer]] = set()
        self._used_attributes = {name[name.index(".") :] for name in names if "." in name}
        self._unused_methods: dict[str, list[CodeUnit]] = defaultdict(list)
        self._exercise_classes = {
            exercise.partition(".")[0] for exercise in bindings.exercises if "." in exercise
        }
        self._cost = 0

        for name in names:
            self._resolve_name(name.partition(".")[0], reader=None, consumer=None)
        visited = set()
        for statement, references, consumer in self.units:  # The list grows during the iteration.
            if self._cost + len(self.units) >= _MAX_COST:
                consumer = None
            key = (statement, id(references), consumer)
            if key not in visited:
                visited.add(key)
                self._resolve_references(statement, references, consumer)

    @property
    def imports(self) -> set[str]:
        """The dotted names that the included code imports."""
        return {name for unit in self.units for name in unit.references.imports}

    @cached_property
    def statements(self) -> list[IndexedStatement]:
        """The statements in source order, except that prerequisites move before their users."""
        in_source_order = sorted(self._prerequisites, key=attrgetter("index"))
        # A statement that moves up must stay after the earlier users of the names that it writes.
        users: dict[str, set[IndexedStatement]] = defaultdict(set)
        for statement in in_source_order:
            for name in statement.written_names:
                self._prerequisites[statement].update(users.pop(name, ()))
            for name in self._bound_reads[statement] | statement.bound_names:
                users[name].add(statement)

        # An iterative depth-first topological sort, which tolerates cycles.
        ordered: list[IndexedStatement] = []
        visited: set[IndexedStatement] = set()
        stack = [(statement, False) for statement in reversed(in_source_order)]
        while stack:
            statement, is_ready = stack.pop()
            if is_ready:
                ordered.append(statement)
            elif statement not in visited:
                visited.add(statement)
                stack.append((statement, True))
                prerequisites = sorted(self._prerequisites[statement], key=attrgetter("index"))
                stack += [(prerequisite, False) for prerequisite in reversed(prerequisites)]
        return ordered

    def _resolve_references(
        self, statement: IndexedStatement, references: References, consumer: Consumer
    ) -> None:
        self._used_attributes |= references.attributes
        has_getattr = "getattr" in references.reads
        for method in sorted(self._unused_methods if has_getattr else references.attributes):
            self.units += self._unused_methods.pop(method, [])
        reads = references.reads
        if reads & _DYNAMIC_LOOKUP_FUNCTIONS:
            reads = reads | self._find_names_in_strings(statement)
        self.read_names |= reads
        # A function looks up its globals when it is called.
        reader = statement if references is statement.names.immediate else consumer
        for name in sorted(reads.difference(self._replaced)):
            self._resolve_name(name, reader, consumer)

    def _resolve_name(self, name: str, reader: Consumer, consumer: Consumer) -> None:
        """Include the writers of `name`, which `reader` looks up and `consumer` later uses."""
        self._cost += 1
        history = self._bindings[name]
        read_index = reader.index if reader else self._end_index
        use_index = consumer.index if consumer else self._end_index
        if history.is_bound(self._end_index):
            # Statements after the end only supply names that are still unbound there.
            read_index = min(read_index, self._end_index)
            use_index = min(use_index, self._end_index)
        if history.is_bound(read_index):
            if reader:
                self._bound_reads[reader].add(name)
        elif not history.is_builtin:
            for wildcard in self._bindings.wildcards:
                self._include_statement("*", wildcard, consumer, successor=reader)
        version = history.get_version(read_index, reader)
        if version:
            self._include_sources(name, version, consumer, successor=reader)
            # The consumer also sees the mutations between the lookup and its own use of the value.
            version = history.include_mutations(version, use_index)
            self._include_sources(name, version, consumer, successor=consumer)

    def _include_sources(
        self, name: str, version: int, consumer: Consumer, successor: Consumer
    ) -> None:
        for source in self._bindings[name].iter_sources(version):
            if self._is_late_overwrite(source):
                break
            if not self._include_statement(name, source, consumer, successor):
                break
            successor = source

    def _is_late_overwrite(self, statement: IndexedStatement) -> bool:
        """Return whether `statement` is after the end, and writes a name that is bound there."""
        return statement.index >= self._end_index and any(
            self._bindings[name].is_bound(self._end_index) for name in statement.written_names
        )

    def _include_statement(
        self, name: str, statement: IndexedStatement, consumer: Consumer, successor: Consumer
    ) -> bool:
        """Schedule a writer of `name` before `successor`. Return False if it is not new."""
        if successor and successor is not statement:
            self._prerequisites[successor].add(statement)
        if (name, statement, consumer) in self._inclusions:
            return False
        self._inclusions.add((name, statement, consumer))
        self._prerequisites.setdefault(statement, set())
        self._add_units(statement, consumer)
        if statement.names.immediate.calls or statement.names.immediate.attributes:
            self._add_units(statement, consumer=statement)  # It may call what it reads.
        return True

    def _add_units(self, statement: IndexedStatement, consumer: Consumer) -> None:
        self.units.append(CodeUnit(statement, statement.names.immediate, consumer))
        # The checks call only one method of such a class, so its other methods may never run.
        is_exercise_class = statement.kind is StatementKind.CLASS and bool(
            self._exercise_classes & statement.bound_names
        )
        for method, references in statement.names.deferred.items():
            unit = CodeUnit(statement, references, consumer)
            is_used = not method or method in self._used_attributes or method.startswith("._")
            if is_exercise_class and not is_used:
                self._unused_methods[method].append(unit)
            else:
                self.units.append(unit)

    def _find_names_in_strings(self, statement: IndexedStatement) -> set[str]:
        """Find the names that `globals()["move_" + side]` or `eval("n + 1")` may refer to."""
        self._cost += len(self._bindings.statements) // 10
        if self._cost >= _MAX_COST:
            return set()
        strings = re.findall(r"""["']([^"'\n]{1,80})["']""", statement.source)
        identifiers = {token for string in strings[:20] for token in re.findall(r"\w+", string)}
        prefixes = tuple(identifier for identifier in identifiers if identifier.endswith("_"))
        return {name for name in self._bindings if name in identifiers or name.startswith(prefixes)}
