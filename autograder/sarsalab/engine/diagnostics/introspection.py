"""Detects code that inspects the grader's stack frames, heap or reference substitutes.

This is a warning, not a security measure: it changes no score, and is easy to evade.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from sarsalab.engine.diagnostics.error_messages import sanitize_line
from sarsalab.submission import Statement, parse_source

_NAME_PATTERN = re.compile(
    r"_getframe|_current_frames|currentframe|f_(?:back|globals|locals|builtins|code)|"
    r"(?:tb|gi|cr)_frame|(?:walk|extract)_stack|set(?:trace|profile)|"
    r"get_(?:objects|referrers|referents)|co_(?:code|consts)|cell_contents|"
    r"__(?:globals|code|closure|subclasses|builtins|import)__|import_module|sys\.modules|"
    r"reference_substitutes|sarsalab[\w.]*"
)
_MODULE_PATTERN = re.compile(r"(?:inspect|ctypes|dis|marshal|builtins|__main__)\b")


def find_introspection(statements: Iterable[Statement]) -> Iterator[str]:
    """Yield a one-line warning for each statement that uses introspection."""
    for statement in statements:
        # The text search only avoids parsing. It also matches comments and longer strings.
        if not (_NAME_PATTERN.search(statement.source) or _MODULE_PATTERN.search(statement.source)):
            continue
        uses = sorted(_find_suspicious_names(statement.source))
        if uses:
            names = ", ".join(dict.fromkeys(name for _line, name in uses))
            first_line, _name = uses[0]
            location = f"{statement.origin}, line {statement.line + first_line - 1}"
            yield sanitize_line(f"Inspects the grader's internals at {location}: {names}.")


def _find_suspicious_names(source: str) -> Iterator[tuple[int, str]]:
    """Yield the line number and name of each suspicious identifier, string or import."""
    tree = parse_source(source)
    if not isinstance(tree, ast.Module):
        return
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("sys"), "modules"):
                yield node.lineno, "sys.modules"
            case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
                if _NAME_PATTERN.fullmatch(name):
                    yield node.lineno, name
            case ast.alias(name) | ast.ImportFrom(str(name)):
                if _NAME_PATTERN.fullmatch(name) or _MODULE_PATTERN.match(name):
                    yield node.lineno, name
