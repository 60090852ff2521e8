"""Keeps a lesson working when the student's own names shadow `check`, `ready` or `total`."""

import ast
from collections.abc import Collection


class CallRedirector(ast.NodeTransformer):
    """Rewrites calls that can only be meant for sarsalab so that they bypass the user namespace.

    These are a cell that consists of `total()`, and a call of `check` or `ready` whose first
    argument is a string literal that names an exercise.
    """

    def __init__(self, exercises: Collection[str]) -> None:
        self._exercises = exercises

    def visit_Module(self, node: ast.Module) -> ast.AST:
        """Redirect a cell that consists of `total()`."""
        match node.body:
            case [ast.Expr(ast.Call(ast.Name("total"), [], []) as call)]:
                _redirect_call(call, "total")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Redirect `check("exercise")` and `ready("exercise", ...)`."""
        match node:
            case ast.Call(ast.Name("check" | "ready" as name), [ast.Constant(str(argument)), *_]):
                if argument in self._exercises:
                    _redirect_call(node, name)
        return self.generic_visit(node)


def _redirect_call(call: ast.Call, function_name: str) -> None:
    """Make `call` invoke `sarsalab.notebook.<function_name>`, keeping its source location."""
    expression = f"__import__('sarsalab.notebook').notebook.{function_name}"
    call.func = ast.parse(expression, mode="eval").body
    for node in ast.walk(call.func):
        ast.copy_location(node, call)
