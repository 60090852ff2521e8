"""Find the global names that a top-level statement binds, reads and mutates."""

import ast
from dataclasses import dataclass
from itertools import islice, product

from sarsalab.submission.scopes import MAX_NESTING, NameUsage, Scope

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
# Methods whose result shares data with the receiver.
_VIEW_METHODS = {"get", "items", "ravel", "reshape", "setdefault", "values", "view"}


def collect_name_usage(statement: ast.stmt) -> NameUsage:
    """Return how a top-level statement uses global names."""
    return _NameVisitor(statement).collect_usage()


def find_patched_classes(function: FunctionNode) -> list[str]:
    """Find the classes that decorators such as `@add_to_class(Agent)` add this method to."""
    parameters = function.args.args
    if not parameters or parameters[0].arg != "self":
        return []
    names = [
        _get_root_name(decorator.args[0])
        for decorator in function.decorator_list
        if isinstance(decorator, ast.Call) and decorator.args
    ]
    return [name for name in names if name[:1].isupper() and not name.isupper()]


def has_decorator(function: FunctionNode, suffix: str) -> bool:
    """Return whether a decorator of the form `@name` or `@owner.name` ends with `suffix`."""
    for decorator in function.decorator_list:
        match decorator:
            case ast.Name(name) | ast.Attribute(attr=name) if name.endswith(suffix):
                return True
    return False


@dataclass(frozen=True)
class _BranchBoundary:
    depth_change: int  # +1 on entering a top-level `if` or `try`, and -1 on leaving it


_Task = ast.AST | _BranchBoundary | str  # A string is a name to bind.


class _NameVisitor:
    """Visits nodes in execution order, on an explicit stack that deep nesting cannot overflow."""

    def __init__(self, statement: ast.stmt) -> None:
        self._statement = statement
        self._usage = NameUsage()
        self._module_scope = Scope(None, self._usage.immediate)
        self._scopes = [self._module_scope]
        self._branch_depth = 0
        self._stack: list[tuple[_Task, Scope]] = [(statement, self._module_scope)]

    def collect_usage(self) -> NameUsage:
        while self._stack:
            task, scope = self._stack.pop()
            if isinstance(task, str):
                self._bind_name(task, scope)
            elif isinstance(task, _BranchBoundary):
                self._branch_depth += task.depth_change
            elif isinstance(task, ast.expr):
                self._visit_expression(task, scope)
            else:
                self._visit_statement(task, scope)
        for scope in self._scopes:
            scope.export_references(self._usage)
        return self._usage

    def _push_tasks(self, scope: Scope, *tasks: _Task | None) -> None:
        """Schedule `tasks` to run in order, before all tasks that are already scheduled."""
        self._stack += [(task, scope) for task in reversed(tasks) if task]

    def _push_children(self, node: ast.AST, scope: Scope) -> None:
        # Operators and contexts have no fields.
        self._push_tasks(scope, *(child for child in ast.iter_child_nodes(node) if child._fields))

    def _add_scope(self, scope: Scope) -> Scope:
        self._scopes.append(scope)
        return scope

    def _add_expression_scope(self, parent: Scope) -> Scope:
        """Add a scope that is evaluated immediately, and can see the names of a class body."""
        containing_scope = parent.containing_scope or parent
        scope = Scope(parent, parent.global_references, containing_scope=containing_scope)
        return self._add_scope(scope)

    def _visit_expression(self, node: ast.expr, scope: Scope) -> None:
        references = scope.references
        match node:
            case ast.Name(name, ast.Load()):
                is_bound = name in (scope.containing_scope or scope).bound_names
                if not is_bound or name in scope.declared_globals:
                    references.reads.add(name)
            case ast.Constant() | ast.Name(ctx=ast.Del()):
                pass
            case ast.Name(name):
                self._bind_name(name, scope)
            case ast.Attribute(value, attribute, context):
                references.attributes.add(f".{attribute}")
                if not isinstance(context, ast.Load):
                    references.mutations.add(_get_root_name(value))
                self._push_tasks(scope, value)
            case ast.Subscript(value, index, context):
                if not isinstance(context, ast.Load):
                    references.mutations.add(_get_root_name(value))
                self._push_tasks(scope, value, index)
            case ast.Call():
                self._visit_call(node, scope)
            # The next two cases are fast paths for the most frequent nodes.
            case ast.BinOp(left, _, right):
                self._push_tasks(scope, left, right)
            case ast.Tuple(items) | ast.List(items):
                self._push_tasks(scope, *items)
            case ast.NamedExpr(target, value):
                self._push_tasks(scope.containing_scope or scope, target)
                self._push_tasks(scope, value)
            case ast.Lambda(arguments, body):
                self._push_tasks(self._add_function_scope("", arguments, scope), body)
                self._push_tasks(scope, *arguments.defaults, *arguments.kw_defaults)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                self._visit_comprehension(node, scope)
            case _:
                self._push_children(node, scope)

    def _visit_statement(self, node: ast.AST, scope: Scope) -> None:
        """Visit a statement, or a clause such as an `except` handler or a pattern."""
        is_top_level = scope is self._module_scope
        match node:
            case ast.Assign(targets, value):
                self._record_aliases(targets, value, scope)
                self._push_tasks(scope, value, *targets)
            case ast.AnnAssign(target, annotation, value):
                if value:
                    self._push_tasks(scope, value, target)
                # Workers do not evaluate annotations, but a dataclass looks for ClassVar in them.
                if not is_top_level and scope.function_name is None:
                    self._push_tasks(scope, annotation)
            case ast.AugAssign(ast.Name(name), _, value):
                self._push_tasks(scope, ast.Name(name, ast.Load()), value, name)
                if is_top_level:
                    self._usage.augmented_names.add(name)
            case ast.For(target, iterable, body, orelse):
                self._record_aliases([target], iterable, scope)
                if is_top_level:
                    self._usage.loop_variables.update(_list_target_names(target))
                self._push_tasks(scope, iterable, target, *body, *orelse)
            case ast.If() | ast.Try() | ast.TryStar() if is_top_level:
                children = ast.iter_child_nodes(node)
                self._push_tasks(scope, _BranchBoundary(+1), *children, _BranchBoundary(-1))
            case ast.Global(names):
                scope.declared_globals.update(names)
            case ast.Import() | ast.ImportFrom():
                self._visit_import(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._visit_function(node, scope)
            case ast.ClassDef():
                self._visit_class(node, scope)
            case ast.TypeAlias(target, _, value):
                # The value is evaluated lazily, like the body of a lambda.
                value_scope = self._add_function_scope("", ast.arguments(), scope)
                value_scope.type_parameters = _get_type_parameters(node)
                self._push_tasks(value_scope, value)
                self._push_tasks(scope, target)
            case ast.ExceptHandler(exception_type, name, body):
                self._push_tasks(scope, exception_type, name, *body)
            case ast.MatchAs(name=name) | ast.MatchStar(name) | ast.MatchMapping(rest=name):
                self._push_tasks(scope, *ast.iter_child_nodes(node), name)
            case _:
                self._push_children(node, scope)

    def _bind_name(self, name: str, scope: Scope) -> None:
        if scope is self._module_scope:
            self._usage.bound_names.add(name)
            if self._branch_depth and name not in self._usage.loop_variables:
                return  # The branch may not run, so a later read may still see the earlier value.
        scope.bound_names.add(name)

    def _record_aliases(self, targets: list[ast.expr], value: ast.expr, scope: Scope) -> None:
        target_names = [name for target in targets for name in _list_target_names(target)]
        original = _get_root_name(value)
        if original:
            scope.aliases |= dict.fromkeys(target_names, original)
        if scope is not self._module_scope:
            return
        holders = [name for name in [*target_names, *map(_get_root_name, targets)] if name]
        self._usage.aliases.update(product(holders[:MAX_NESTING], _list_contained_names(value)))
        if original and isinstance(value, ast.Attribute):
            self._usage.bound_methods |= dict.fromkeys(target_names, (f".{value.attr}", original))

    def _visit_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
        scope.references.imports.update(prefix + alias.name for alias in node.names)
        bound_names = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        self._push_tasks(scope, *bound_names)

    def _visit_call(self, node: ast.Call, scope: Scope) -> None:
        self._push_tasks(scope, node.func, *node.args, *(item.value for item in node.keywords))
        match node.func:
            case ast.Name(callee):
                positional = node.args
            case ast.Attribute(receiver, method):
                callee = f".{method}"
                positional = [receiver, *node.args]
            case _:
                callee = ".__call__"
                positional = []
        scope.references.calls.add(callee)
        arguments: list[tuple[int | str, ast.expr]] = [*enumerate(positional)]
        arguments += [(keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg]
        for key, value in arguments:
            if name := _get_root_name(value):
                scope.references.arguments.add(((callee, key), name))

    def _visit_comprehension(self, node: _Comprehension, scope: Scope) -> None:
        first, *others = node.generators
        elements = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        inner_scope = self._add_expression_scope(scope)
        self._push_tasks(inner_scope, first.target, *first.ifs, *others, *elements)
        self._push_tasks(scope, first.iter)

    def _visit_class(self, node: ast.ClassDef, scope: Scope) -> None:
        type_parameters = _get_type_parameters(node)
        body_scope = Scope(scope, scope.global_references, type_parameters=type_parameters)
        header_scope = scope
        if type_parameters:
            header_scope = self._add_expression_scope(scope)
            header_scope.type_parameters = type_parameters
        self._push_tasks(scope, node.name)
        self._push_tasks(self._add_scope(body_scope), *node.body)
        self._push_tasks(header_scope, *node.bases, *node.keywords)
        self._push_tasks(scope, *_make_decorator_calls(node.decorator_list))

    def _visit_function(self, node: FunctionNode, scope: Scope) -> None:
        is_method = scope.parent is self._module_scope and isinstance(self._statement, ast.ClassDef)
        name = f".{node.name}" if is_method else node.name
        body_scope = self._add_function_scope(name, node.args, scope)
        body_scope.type_parameters = _get_type_parameters(node)
        self._push_tasks(body_scope, *node.body)
        self._push_tasks(scope, *_make_decorator_calls(node.decorator_list), node.name)
        if has_decorator(node, "register"):  # `functools.singledispatch` evaluates annotations.
            annotations = [parameter.annotation for parameter in _list_parameters(node.args)]
            self._push_tasks(scope, *annotations, node.returns)
        self._push_tasks(scope, *node.args.defaults, *node.args.kw_defaults)
        scope.references.mutations.update(find_patched_classes(node))
        if scope is self._module_scope:
            for default in node.args.defaults:
                self._usage.aliases.add((node.name, _get_root_name(default)))

    def _add_function_scope(self, name: str, arguments: ast.arguments, parent: Scope) -> Scope:
        references = parent.global_references
        if references is self._usage.immediate:
            references = self._usage.deferred[name if name.startswith(".") else ""]
        indices = {item.arg: index for index, item in enumerate(_list_parameters(arguments))}
        return self._add_scope(Scope(parent, references, name, indices, bound_names=set(indices)))


def _list_parameters(arguments: ast.arguments) -> list[ast.arg]:
    named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    return [parameter for parameter in [*named, arguments.vararg, arguments.kwarg] if parameter]


def _get_type_parameters(node: FunctionNode | ast.ClassDef | ast.TypeAlias) -> set[str]:
    return {
        parameter.name
        for parameter in node.type_params
        if isinstance(parameter, ast.TypeVar | ast.ParamSpec | ast.TypeVarTuple)
    }


def _make_decorator_calls(decorators: list[ast.expr]) -> list[ast.Call]:
    return [ast.Call(decorator, [], []) for decorator in decorators]


def _list_target_names(target: ast.expr) -> list[str]:
    return [
        node.id
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def _list_contained_names(value: ast.expr) -> list[str]:
    """List the names whose objects may be part of `value`, as `row` in `[row]` or `Grid(row)`."""
    parts = [value]
    for part in islice(parts, MAX_NESTING):  # The list grows during the iteration.
        match part:
            case ast.List(items) | ast.Tuple(items) | ast.Dict(values=items):
                parts += items
            case ast.IfExp(_, body, orelse):
                parts += [body, orelse]
            case ast.Call(ast.Name(name), items, keywords) if name[0].isupper():
                parts += [*items, *(keyword.value for keyword in keywords)]
    return [name for name in map(_get_root_name, parts[:MAX_NESTING]) if name]


def _get_root_name(node: ast.expr) -> str:
    """Return the name of the object that `node` is part of (`table` for `table[0].row`), or ""."""
    for _ in range(MAX_NESTING):
        match node:
            case ast.Name(name):
                return name
            case ast.Attribute(inner) | ast.Subscript(inner):
                node = inner
            case ast.Call(ast.Attribute(inner, method)) if method in _VIEW_METHODS:
                node = inner
            case ast.Call(ast.Name("enumerate" | "zip"), [inner, *_]):
                node = inner
            case _:
                break
    return ""
