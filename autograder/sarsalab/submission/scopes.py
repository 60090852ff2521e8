"""Records of how code uses names, and Python's rules for which of those names are global."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

MAX_NESTING = 20  # levels to follow, so that a hostile file cannot make the analysis quadratic

# A callee ("f" or ".method") with an argument's position or keyword. The receiver is position 0.
Parameter = tuple[str, int | str]


@dataclass
class References:
    """The names that a piece of code refers to."""

    reads: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)  # "f" and ".method"
    attributes: set[str] = field(default_factory=set)  # ".name"
    global_assignments: set[str] = field(default_factory=set)  # assigned after `global`
    mutations: set[str] = field(default_factory=set)  # `x` in `x[k] = ...` and `x.a = ...`
    arguments: set[tuple[Parameter, str]] = field(default_factory=set)  # which a callee may mutate
    imports: set[str] = field(default_factory=set)  # "a.b" for `import a.b` and `from a import b`


@dataclass
class NameUsage:
    """How one top-level statement uses global names.

    Attributes:
        bound_names: The names that it binds.
        loop_variables: The targets of its top-level `for` loops.
        augmented_names: The targets of `row += ...`, which may operate in place.
        aliases: Pairs (holder, original) that share an object, as after `row = table[0]` or
            `grid.rows = [row]`.
        bound_methods: {"add": (".append", "table")} for `add = table.append`.
        mutated_parameters: The parameters that its functions mutate.
        forwarded_parameters: Pairs (own, callee's) for a parameter that is passed to a call.
        immediate: The references that are evaluated when the statement runs.
        deferred: The references that are evaluated when its functions are called. The key is
            ".method" for the methods of a class, and "" for anything else.
    """

    bound_names: set[str] = field(default_factory=set)
    loop_variables: set[str] = field(default_factory=set)
    augmented_names: set[str] = field(default_factory=set)
    aliases: set[tuple[str, str]] = field(default_factory=set)
    bound_methods: dict[str, tuple[str, str]] = field(default_factory=dict)
    mutated_parameters: set[Parameter] = field(default_factory=set)
    forwarded_parameters: set[tuple[Parameter, Parameter]] = field(default_factory=set)
    immediate: References = field(default_factory=References)
    deferred: dict[str, References] = field(default_factory=lambda: defaultdict(References))

    @property
    def all_references(self) -> list[References]:
        """The immediate references, then the deferred ones."""
        return [self.immediate, *self.deferred.values()]


@dataclass
class Scope:
    """A lexical scope: the module, a class body, a function or a comprehension."""

    parent: Self | None
    global_references: References  # receives this scope's references to global names
    function_name: str | None = None  # "f", ".method" or "" (a lambda); None if not a function
    parameter_indices: dict[str, int] = field(default_factory=dict)
    containing_scope: Self | None = None  # for a comprehension, the scope that contains it
    references: References = field(default_factory=References)  # to local and global names
    bound_names: set[str] = field(default_factory=set)
    type_parameters: set[str] = field(default_factory=set)  # `T` in `def f[T]` and `class C[T]`
    declared_globals: set[str] = field(default_factory=set)
    aliases: dict[str, str] = field(default_factory=dict)  # from an alias to the original name

    def export_references(self, usage: NameUsage) -> None:
        """Record the global references and parameter effects, once all local names are known."""
        local, exported = self.references, self.global_references
        reads = {name for name in local.reads if self._find_owner(name) is None}
        mutations = {name for alias in local.mutations for name in self._expand_alias(alias)}
        arguments = {
            (parameter, name)
            for parameter, alias in local.arguments
            for name in self._expand_alias(alias)
        }
        exported.reads |= reads
        exported.calls |= {name for name in local.calls if name in reads or name.startswith(".")}
        exported.attributes |= local.attributes
        exported.global_assignments |= self.declared_globals & self.bound_names
        exported.mutations |= mutations & reads
        exported.arguments |= {(parameter, name) for parameter, name in arguments if name in reads}
        exported.imports |= local.imports
        for name in mutations:
            usage.mutated_parameters.update(self._iter_parameters(name))
        for callee_parameter, name in arguments:
            for parameter in self._iter_parameters(name):
                usage.forwarded_parameters.add((parameter, callee_parameter))

    def _find_owner(self, name: str) -> Self | None:
        """Return the scope in which `name` is local, or None if it is global."""
        scope = self
        for _ in range(MAX_NESTING):
            if name in scope.declared_globals or not scope.parent:
                break
            is_class_body = scope.function_name is None and not scope.containing_scope
            if name in scope.type_parameters or (name in scope.bound_names and not is_class_body):
                return scope
            scope = scope.parent
        return None

    def _iter_parameters(self, name: str) -> Iterator[Parameter]:
        """Yield `name` by position and by keyword, if it is an enclosing function's parameter."""
        # The closure that a decorator factory returns counts as part of that factory.
        owner = self._find_owner(name)
        if owner and name in owner.parameter_indices:
            yield owner.function_name or "", owner.parameter_indices[name]
            yield owner.function_name or "", name

    def _expand_alias(self, name: str) -> set[str]:
        return {name, self.aliases.get(name, name)}
