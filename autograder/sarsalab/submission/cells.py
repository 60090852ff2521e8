"""Prepare cells for analysis: strip cell magics, and join definitions that span several cells."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from sarsalab.submission.formats import normalize_source
from sarsalab.submission.ipython import (
    parse_source,
    restore_exported_magic,
    split_logical_lines,
    strip_cell_magic,
)
from sarsalab.submission.models import Cell
from sarsalab.submission.statement_kinds import DEFINITION_KINDS, StatementKind
from sarsalab.submission.statements import (
    ParsedStatement,
    get_indent,
    parse_statements,
    remove_indent,
)

MAX_JOINED_CELLS = 8  # for one definition
MAX_JOINED_CHARS = 50_000  # for one definition
MAX_TEXT_CELL_CHARS = 200_000  # total size of the markdown and raw cells to try parsing as code
_EXPORTED_CELL_MAGIC = re.compile(r"^get_ipython\(\)\.run_cell_magic\(.*", re.MULTILINE)
_LIKELY_CODE = re.compile(
    r"^[ \t]*(?:(?:def|class|import|from|lazy) |\w[\w., \[\]:]*=)", re.MULTILINE
)
_FUNCTION_BODY_TOKEN = re.compile(r"^[ \t]*return\b|\bself\b", re.MULTILINE)
_DEFINED_NAME = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)


def parse_cells(
    cells: Sequence[Cell], exercises: Collection[str]
) -> Iterator[tuple[Cell, Sequence[ParsedStatement]]]:
    """Parse the code cells, and the text cells that contain only valid code.

    Args:
        cells: The cells of one file.
        exercises: Top-level exercise names. A cell that defines one never continues another cell.

    Yields:
        A cell and its statements. The cells of a split definition are joined into one.
    """
    python_cells = list(_iter_python_cells(cells))
    global_names: set[str] = set()
    index = 0
    while index < len(python_cells):
        cell = python_cells[index]
        statements = parse_statements(cell.text)
        following = python_cells[index + 1 : index + MAX_JOINED_CELLS]
        if statements and (
            continuation := _find_continuation(statements[-1], following, global_names, exercises)
        ):
            cell = _join_cells([cell, *continuation])
            statements = parse_statements(cell.text)
            index += len(continuation)
        yield cell, statements
        for statement in statements:
            global_names |= statement.names.bound_names
        index += 1


def _join_cells(cells: list[Cell]) -> Cell:
    first, last = cells[0], cells[-1]
    origin = first.origin if first.origin == last.origin else f"{first.origin} to {last.origin}"
    return replace(first, origin=origin, text="\n".join(cell.text for cell in cells))


def _iter_python_cells(cells: Sequence[Cell]) -> Iterator[Cell]:
    remaining_chars = MAX_TEXT_CELL_CHARS
    for cell in _expand_exported_magics(cells):
        text = strip_cell_magic(cell.text)
        if cell.is_code and text.strip():
            yield replace(cell, text=text)
        elif len(text) < remaining_chars and _LIKELY_CODE.search(text):
            remaining_chars -= len(text)
            if _is_valid_code(text):
                yield replace(cell, text=text)


def _expand_exported_magics(cells: Sequence[Cell]) -> Iterator[Cell]:
    """Yield every cell, followed by the `%%time` cells that nbconvert wrote in it as strings."""
    for cell in cells:
        yield cell
        if "get_ipython" not in cell.text:
            continue
        line = cell.line
        offset = 0
        for match in _EXPORTED_CELL_MAGIC.finditer(cell.text):
            line += cell.text.count("\n", offset, match.start())
            offset = match.start()
            if source := restore_exported_magic(match[0]):
                yield Cell(f"{cell.origin}:{line}", normalize_source(source), is_code=cell.is_code)


def _find_continuation(
    statement: ParsedStatement,
    following: list[Cell],
    global_names: set[str],
    exercises: Collection[str],
) -> list[Cell]:
    """Return the leading cells of `following` that contain the rest of `statement`."""
    is_incomplete = statement.structure.kind is StatementKind.UNPARSABLE
    if not is_incomplete and statement.structure.kind not in DEFINITION_KINDS:
        return []
    source = statement.source
    joined_count = 0
    for cell_count, cell in enumerate(following, 1):
        source += "\n" + cell.text
        if len(source) > MAX_JOINED_CHARS or not (is_incomplete or get_indent(cell.text)):
            break
        if any(name in exercises for name in _DEFINED_NAME.findall(remove_indent(cell.text))):
            break
        if _is_valid_code(source) and (
            is_incomplete or _is_body_fragment(cell.text, source, global_names)
        ):
            joined_count = cell_count
            is_incomplete = False
    return following[:joined_count]


def _is_body_fragment(text: str, joined_source: str, global_names: set[str]) -> bool:
    """Return whether an indented cell is meaningful only as part of the definition above it."""
    free_names: set[str] = set()
    for statement in reversed(parse_statements(text)):
        if statement.structure.kind is StatementKind.UNPARSABLE or statement.structure.is_method:
            return True
        if statement.structure.kind not in DEFINITION_KINDS:
            if _FUNCTION_BODY_TOKEN.search(statement.source):
                return True
            free_names -= statement.names.bound_names
            free_names |= statement.names.immediate.reads
    definition = parse_statements(joined_source)[0].names
    if not free_names.isdisjoint(definition.bound_names):
        return False  # The cell tries out the definition.
    local_names = free_names.difference(*(body.reads for body in definition.deferred.values()))
    return len(local_names) > 1 or bool(local_names - global_names)


def _is_valid_code(text: str) -> bool:
    source = "\n".join(split_logical_lines(remove_indent(text)))
    return isinstance(parse_source(source), ast.Module)
