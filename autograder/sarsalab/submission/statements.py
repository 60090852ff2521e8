"""Split a cell into top-level statements. A syntax error affects only its own statement."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from sarsalab.submission.ipython import parse_source, split_logical_lines
from sarsalab.submission.name_usage import collect_name_usage
from sarsalab.submission.scopes import NameUsage
from sarsalab.submission.statement_kinds import (
    StatementKind,
    StatementStructure,
    classify_statement,
    is_no_op,
)

MAX_STATEMENTS = 10_000  # in one file
_MAX_CACHED_CELL_CHARS = 10_000
_STATEMENT_START = re.compile(r"(?!(?:else|elif|except|finally)\b)[^\s#]")
# In unparsable code: `def f` or `class C`, or else `name = ...` or a header without its `def`.
_LIKELY_DEFINITION = re.compile(
    r"^[ \t]*(?:def|class)[^\S\n]+(\w+)|^(\w+)(?= *=[^=]|\(.*:$)", re.MULTILINE
)
_FIRST_INDENT = re.compile(r"(?:[ \t]*(?:#.*)?\n)*([ \t]*)(?=[^\s#])")


@dataclass(frozen=True)
class ParsedStatement:
    """The analysis of one statement. Instances are cached and shared, so never mutate one."""

    line: int  # within its cell
    source: str
    structure: StatementStructure
    names: NameUsage
    error: SyntaxError | None = None


def parse_statements(text: str) -> tuple[ParsedStatement, ...]:
    """Parse a cell into at most `MAX_STATEMENTS + 1` statements, enough to detect an overflow."""
    return _parse_cell_cached(text) if len(text) < _MAX_CACHED_CELL_CHARS else _parse_cell(text)


def get_indent(text: str) -> str:
    """Return the indentation of the first line of code in `text`."""
    match = _FIRST_INDENT.match(text)
    return match[1] if match else ""


def remove_indent(text: str) -> str:
    """Remove the first line's indentation from every line, as IPython does."""
    indent = get_indent(text)
    if not indent:
        return text
    return "\n".join(line.removeprefix(indent) for line in text.split("\n"))


def _parse_cell(text: str) -> tuple[ParsedStatement, ...]:
    if "get_ipython" not in text and isinstance(tree := parse_source(text), ast.Module):
        statements = _convert_nodes(tree.body, _encode_lines(text), 0)
    else:
        statements = _parse_blocks(remove_indent(text))
    return tuple(islice(statements, MAX_STATEMENTS + 1))


# Most cells are identical across a class, and across successive reads of a kernel's history.
_parse_cell_cached = lru_cache(maxsize=4096)(_parse_cell)


def _encode_lines(text: str) -> list[bytes]:
    """Split `text` into UTF-8 lines, because the column offsets of `ast` count bytes."""
    return text.encode("utf-8").split(b"\n")


def _parse_blocks(text: str) -> Iterator[ParsedStatement]:
    for line_offset, block in _split_blocks(text):
        result = parse_source(block)
        if isinstance(result, ast.Module):
            yield from _convert_nodes(result.body, _encode_lines(block), line_offset)
            continue
        names = [match[1] or match[2] for match in _LIKELY_DEFINITION.finditer(block)]
        structure = StatementStructure(StatementKind.UNPARSABLE, dict.fromkeys(names, True))
        usage = NameUsage(bound_names=set(names[:1]))
        yield ParsedStatement(line_offset + 1, block, structure, usage, result)


def _split_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Yield (line offset, source) for every unindented line with the lines nested under it."""
    block_lines: list[str] = []
    line_offset = 0
    follows_decorator = False
    for line in split_logical_lines(text):
        if _STATEMENT_START.match(line):
            if block_lines and not follows_decorator:
                source = "\n".join(block_lines)
                yield line_offset, source
                line_offset += source.count("\n") + 1
                block_lines = []
            follows_decorator = line.startswith("@")
        block_lines.append(line)
    yield line_offset, "\n".join(block_lines)


def _convert_nodes(
    nodes: list[ast.stmt], lines: list[bytes], line_offset: int
) -> Iterator[ParsedStatement]:
    for node in nodes:
        match node:
            case ast.If(
                ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])
                | ast.Compare(ast.Constant("__main__"), [ast.Eq()], [ast.Name("__name__")])
                | ast.Constant(True)
            ):
                yield from _convert_nodes(node.body, lines, line_offset)
            case ast.Import() | ast.ImportFrom():
                for single_import in _split_import(node):
                    source = ast.unparse(single_import)
                    yield _make_statement(single_import, line_offset + node.lineno, source)
            case _ if not is_no_op(node):
                line, source = _extract_source(node, lines)
                yield _make_statement(node, line_offset + line, source)


def _make_statement(node: ast.stmt, line: int, source: str) -> ParsedStatement:
    return ParsedStatement(line, source, classify_statement(node), collect_name_usage(node))


def _split_import(node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
    """Make one import per name, so that a missing package does not affect the others."""
    # A `lazy import` becomes eager, so that it does not count toward an exercise's time limit.
    if isinstance(node, ast.ImportFrom) and node.module:
        return [ast.ImportFrom(node.module, [alias], 0) for alias in node.names]
    return [ast.Import([alias]) for alias in node.names if alias.name != "*"]


def _extract_source(node: ast.stmt, lines: list[bytes]) -> tuple[int, str]:
    """Return the first line number and the source of `node`, as a top-level statement."""
    if hasattr(node, "body") or isinstance(node, ast.Match):
        first_line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        source = b"\n".join(lines[first_line - 1 : node.end_lineno]).decode("utf-8")
        if node.col_offset:  # Dedenting would change its multi-line strings.
            return first_line - 1, f"if True:\n{source}"
        return first_line, source
    node_lines = lines[node.lineno - 1 : node.end_lineno]
    node_lines[-1] = node_lines[-1][: node.end_col_offset]
    node_lines[0] = node_lines[0][node.col_offset :]
    return node.lineno, b"\n".join(node_lines).decode("utf-8")
