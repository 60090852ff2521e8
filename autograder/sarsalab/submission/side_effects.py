"""Determine what a statement mutates, and what it binds through the functions that it calls.

Calling an exercise counts as having no side effects, which keeps experiments out of every slice.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sarsalab.submission.models import IndexedStatement
from sarsalab.submission.packages import INSTALLED_PACKAGES
from sarsalab.submission.scopes import Parameter, References
from sarsalab.submission.statement_kinds import StatementKind

_MUTATING_METHODS = (
    *("add", "append", "appendleft", "clear", "difference_update", "discard", "extend", "fill"),
    *("insert", "pop", "popitem", "popleft", "put", "register", "remove", "resize", "reverse"),
    *("rotate", "setdefault", "setflags", "sort", "update"),
)
# Library functions that mutate the argument after the receiver, as in `rng.shuffle(items)`.
_MUTATING_FUNCTIONS = ("at", "copyto", "fill_diagonal", "put", "putmask", "shuffle")
_LIBRARY_MUTATED_PARAMETERS: set[Parameter] = {
    *((f".{name}", 0) for name in _MUTATING_METHODS),
    *((f".{name}", 1) for name in _MUTATING_FUNCTIONS),
    ("setattr", 0),
}
# Without these limits, a hostile file could make the analysis quadratic.
_MAX_FOLLOWED_CALLS = 100_000
_MAX_NAMES = 20  # bound by one statement, or referring to one object


class _ObjectId(NamedTuple):
    """Identifies a mutable object by the statement that created it and its first name."""

    statement_index: int
    name: str


def record_side_effects(statements: list[IndexedStatement], exercises: Collection[str]) -> None:
    """Set `mutated_names` and extend `bound_names` on statements that already have an index."""
    graded_callees = _find_graded_callees(statements, exercises)
    bodies = _collect_bodies(statements, graded_callees)
    finder = _MutationFinder(statements, graded_callees)
    call_graph: dict[str, set[str]] = {}
    mutations: dict[str, set[str]] = {}
    assignments: dict[str, set[str]] = {}
    for callee, versions in bodies.items():
        referenced_names = _merge_sets(body.reads | body.attributes for body in versions)
        call_graph[callee] = referenced_names & bodies.keys()
        mutations[callee] = _merge_sets(finder.find_mutations(body) for body in versions)
        assignments[callee] = _merge_sets(body.global_assignments for body in versions)

    cost = 0
    for statement in statements:
        immediate = statement.names.immediate
        statement.mutated_names = finder.find_mutations(immediate)
        if cost >= _MAX_FOLLOWED_CALLS:
            continue
        for callee in _find_reachable(immediate.calls & bodies.keys(), call_graph):
            cost += 1 + len(call_graph[callee]) + len(mutations[callee]) + len(assignments[callee])
            statement.mutated_names |= mutations[callee]
            statement.bound_names |= assignments[callee]
    _extend_mutations_to_aliases(statements)


class _MutationFinder:
    """Finds the global names that code mutates by assignment or by passing them to a call."""

    def __init__(self, statements: list[IndexedStatement], graded_callees: set[str]) -> None:
        self._imported_names = {"np"}
        self._imported_helper_names: set[str] = set()
        self._bound_methods: dict[str, tuple[str, str]] = {}
        directly_mutated = set(_LIBRARY_MUTATED_PARAMETERS)
        forwarded_from: dict[Parameter, set[Parameter]] = defaultdict(set)
        for statement in statements:
            names = statement.names
            if statement.kind is StatementKind.IMPORT:
                self._imported_names |= statement.bound_names
                (dotted_name,) = names.immediate.imports
                if dotted_name.partition(".")[0] not in INSTALLED_PACKAGES:
                    self._imported_helper_names |= statement.bound_names
            self._bound_methods |= names.bound_methods
            for callee, key in names.mutated_parameters:
                if callee not in graded_callees:
                    directly_mutated.add((callee, key))
            for (caller, key), callee_parameter in names.forwarded_parameters:
                if caller not in graded_callees:
                    forwarded_from[callee_parameter].add((caller, key))
        self._mutated_parameters = _find_reachable(directly_mutated, forwarded_from)

    def find_mutations(self, references: References) -> set[str]:
        arguments = set(references.arguments)
        for name in references.calls & self._bound_methods.keys():
            method, receiver = self._bound_methods[name]
            arguments.add(((method, 0), receiver))
        mutated = {name for parameter, name in arguments if self._is_mutation(parameter, name)}
        return references.mutations | mutated

    def _is_mutation(self, parameter: Parameter, argument_name: str) -> bool:
        if argument_name not in self._imported_names:
            return parameter in self._mutated_parameters
        # `np.append(a, b)` does not mutate `np`, but `@f.register` mutates a helper module's `f`.
        return parameter == (".register", 0) and argument_name in self._imported_helper_names


def _find_graded_callees(
    statements: list[IndexedStatement], exercises: Collection[str]
) -> set[str]:
    """Return the exercises as "f" or ".method", with all methods of a class that is an exercise."""
    callees = {name[name.index(".") :] if "." in name else name for name in exercises}
    return callees | {
        method
        for statement in statements
        if statement.kind is StatementKind.CLASS and statement.bound_names & callees
        for method in statement.names.deferred
    }


def _collect_bodies(
    statements: list[IndexedStatement], graded_callees: set[str]
) -> dict[str, list[References]]:
    """Map every function, class and ".method" to the bodies that calling it may run."""
    bodies = defaultdict(list)
    for statement in statements:
        for method, body in statement.names.deferred.items():
            callees = {method}
            if method in ("", ".__init__") and len(statement.bound_names) <= _MAX_NAMES:
                callees |= statement.bound_names
            for callee in callees - graded_callees:
                bodies[callee].append(body)
    return bodies


def _extend_mutations_to_aliases(statements: list[IndexedStatement]) -> None:
    """Count a mutation of an object as a mutation of every name that may refer to it by then."""
    objects: dict[str, set[_ObjectId]] = {}  # what a name may currently refer to
    holders: dict[_ObjectId, set[str]] = defaultdict(set)  # names that have referred to an object
    for statement in statements:
        _track_bindings(statement, objects)
        for name in statement.written_names & objects.keys():
            objects[name] = set(sorted(objects[name])[-_MAX_NAMES:])  # keeps the newest
            for object_id in objects[name]:
                if len(holders[object_id]) < _MAX_NAMES:
                    holders[object_id].add(name)
        mutated_names = statement.mutated_names | statement.names.augmented_names
        statement.mutated_names |= {
            holder
            for object_id in _merge_sets(objects.get(name, ()) for name in mutated_names)
            for holder in holders[object_id]
            if object_id in objects.get(holder, ())
        }


def _track_bindings(statement: IndexedStatement, objects: dict[str, set[_ObjectId]]) -> None:
    """Update `objects` with the objects that `statement` creates and the aliases that it makes."""
    names = statement.names
    previous_objects = {original: objects.get(original) for _, original in names.aliases}
    is_function_or_import = statement.kind in (StatementKind.FUNCTION, StatementKind.IMPORT)
    # A decorator counts as a call, and its result may be mutable.
    may_be_mutable = bool(names.immediate.calls)
    if not may_be_mutable and not is_function_or_import:
        has_container = "[" in statement.source or "{" in statement.source
        may_be_mutable = has_container or bool(names.immediate.reads & objects.keys())
    for name in statement.bound_names - names.augmented_names:
        if is_function_or_import or statement.kind is StatementKind.ASSIGNMENT:
            objects.pop(name, None)
        if may_be_mutable:
            objects.setdefault(name, set()).add(_ObjectId(statement.index, name))
    for holder, original in names.aliases:
        if shared_objects := previous_objects[original]:
            objects[holder] = objects.get(holder, set()) | shared_objects


def _find_reachable[Node](start: Iterable[Node], edges: Mapping[Node, set[Node]]) -> set[Node]:
    reachable = set(start)
    stack = list(reachable)
    while stack:
        new_nodes = edges.get(stack.pop(), set()) - reachable
        reachable |= new_nodes
        stack += new_nodes
    return reachable


def _merge_sets[Item](groups: Iterable[Iterable[Item]]) -> set[Item]:
    return {item for group in groups for item in group}
