"""Split a notebook or a Python script into cells. The content determines the format."""

import ast
import json
import re
from dataclasses import dataclass
from itertools import pairwise

from sarsalab.i18n import Text
from sarsalab.submission import errors
from sarsalab.submission.errors import UnreadableError
from sarsalab.submission.filesystem import FileEntry
from sarsalab.submission.ipython import parse_source
from sarsalab.submission.models import Cell, SubmittedCell, SyntaxProblem

MAX_CODE_CHARS = 1_000_000
MAX_CELLS = 5_000
MAX_JSON_VALUES = 5_000_000  # A parsed value takes far more memory than its bytes on disk.
_CODE_LIMIT = Text("1 MB of code", "1 MB 代码")
_CELL_LIMIT = Text("5,000 cells", "5,000 个单元格")
_OUTPUT_LIMIT = Text("5 million lines or values of output", "500 万行（或个）输出")

_CELL_SEPARATOR = re.compile(r"^(?=# ?(?:%%(?!\w)|In ?\[[\d ]*\]|<codecell>))", re.MULTILINE)
# Colab's export comments out the whole body of a `%%time` cell.
_COLAB_MAGIC_CELL = re.compile(
    r"^(?P<notice># Commented out IPython magic.*\n)# %%(?:time|capture)\b.*(?P<body>(?:\n#.*)*)",
    re.MULTILINE,
)
_MARIMO_APP = re.compile(r"^app *= *(?:marimo|mo)\.App\(", re.MULTILINE)
_ESCAPED_BYTE = re.compile(r"\\x[89a-f][0-9a-f]")


@dataclass(frozen=True)
class Document:
    """The content of a notebook or a script."""

    cells: list[Cell]
    notebook_cells: list[SubmittedCell]  # empty for a script

    @property
    def code(self) -> str:
        """The text of all code cells."""
        return "\n".join(cell.text for cell in self.cells if cell.is_code)


def read_document(file: FileEntry) -> Document:
    """Read a notebook (nbformat 3 or 4) or a Python script.

    Returns:
        The file's cells.

    Raises:
        UnreadableError: The file is empty, damaged, too large or in another format.
    """
    file_name = str(file.path)
    data = file.read_bytes()
    # UTF-8, UTF-16 or UTF-32. Undecodable bytes in comments and strings are harmless.
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "replace")
    prefix = text.lstrip(" \t\r\n\0\ufeff")[:1000]
    if template := _find_format_error(prefix):
        raise UnreadableError(template, file_name)
    # The second test recognizes a notebook whose beginning is damaged.
    if prefix.startswith("{") or '"cell_type":' in prefix:
        document = _parse_notebook(file_name, text)
        _validate_code_size(file_name, document.code)
    else:
        _validate_code_size(file_name, text)
        if _MARIMO_APP.search(text):
            raise UnreadableError(errors.MARIMO, file_name)
        # Escaping undecodable bytes keeps different string literals different.
        source = data.decode(encoding, "backslashreplace")
        document = Document(split_script(file.path.name, source), [])
    if not any(cell.text.strip() for cell in document.cells):
        raise UnreadableError(errors.EMPTY, file_name)
    return document


def is_encoding_problem(problem: SyntaxProblem) -> bool:
    """Return whether a syntax error comes from bytes that `read_document` could not decode."""
    if "line continuation" in problem.message:
        return bool(_ESCAPED_BYTE.search(problem.text))
    return "U+FFFD" in problem.message


def split_script(file_name: str, source: str) -> list[Cell]:
    """Split an exported notebook at its cell separators. Any other script is one cell."""
    source = _COLAB_MAGIC_CELL.sub(_restore_colab_cell, normalize_source(source))
    origin = normalize_source(file_name)
    offsets = [match.start() for match in _CELL_SEPARATOR.finditer(source, 1)]
    if len(offsets) > MAX_CELLS:
        raise UnreadableError(errors.TOO_LARGE, file_name, limit=_CELL_LIMIT)
    # A valid script is never split inside a statement, whatever its comments look like.
    inner_lines = _find_lines_inside_statements(source) if offsets else set()
    cells: list[Cell] = []
    cell_offset = 0
    cell_line = line = 1
    for previous_offset, offset in pairwise([0, *offsets]):
        line += source.count("\n", previous_offset, offset)
        if line not in inner_lines:
            cells.append(Cell(origin, source[cell_offset : offset - 1], cell_line))
            cell_offset = offset
            cell_line = line
    cells.append(Cell(origin, source[cell_offset:], cell_line))
    return cells


def normalize_source(text: str) -> str:
    """Normalize line endings, and remove characters that `compile` rejects even in a comment."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\ufeff", "")
    return text.encode("utf-8", "replace").decode("utf-8")  # replaces lone surrogates


def _find_format_error(prefix: str) -> Text | None:
    if not prefix:
        return errors.EMPTY
    if prefix.startswith("%PDF"):
        return errors.PDF
    if re.match("<[^<]", prefix):
        return errors.HTML
    if prefix.startswith("{\\rtf") or prefix.count("\0") > 1:
        return errors.NOT_CODE
    return None


def _restore_colab_cell(match: re.Match[str]) -> str:
    return match["notice"] + re.sub(r"\n# ?", "\n", match["body"])


def _find_lines_inside_statements(source: str) -> set[int]:
    tree = parse_source(source)
    if not isinstance(tree, ast.Module):
        return set()
    return {line for node in tree.body for line in range(node.lineno, node.end_lineno or 0)}


def _validate_code_size(file_name: str, code: str) -> None:
    if len(code) > MAX_CODE_CHARS:
        raise UnreadableError(errors.TOO_LARGE, file_name, limit=_CODE_LIMIT)


def _parse_notebook(file_name: str, text: str) -> Document:
    if len(text) > MAX_JSON_VALUES and sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise UnreadableError(errors.TOO_LARGE, file_name, limit=_OUTPUT_LIMIT)
    try:
        notebook = json.loads(text.strip("\0\ufeff"), strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(errors.TRUNCATED, file_name) from error
    worksheets = _filter_objects(notebook.get("worksheets")) or [notebook]  # nbformat 3, else 4
    if not any(isinstance(worksheet.get("cells"), list) for worksheet in worksheets):
        raise UnreadableError(errors.NOT_CODE, file_name)
    raw_cells = [cell for sheet in worksheets for cell in _filter_objects(sheet.get("cells"))]
    if len(raw_cells) > MAX_CELLS:
        raise UnreadableError(errors.TOO_LARGE, file_name, limit=_CELL_LIMIT)
    notebook_cells = [_normalize_cell(cell) for cell in raw_cells]
    cells = [
        Cell(f"cell {number}", cell["source"], is_code=cell["cell_type"] == "code")
        for number, cell in enumerate(notebook_cells, 1)
    ]
    return Document(cells, notebook_cells)


def _normalize_cell(raw_cell: dict[str, object]) -> SubmittedCell:
    source = raw_cell.get("source", raw_cell.get("input"))
    lines = source if isinstance(source, list) else [source]
    metadata = raw_cell.get("metadata")
    cell = SubmittedCell(
        cell_type="markdown",
        source=normalize_source("".join(line for line in lines if isinstance(line, str))),
        metadata=metadata if isinstance(metadata, dict) else {},
    )
    match raw_cell.get("cell_type", "code"):
        case "code":
            cell["cell_type"] = "code"
        case "raw":
            cell["cell_type"] = "raw"
    for key in ("id", "attachments", "outputs"):
        if key in raw_cell:
            cell[key] = raw_cell[key]
    return cell


def _filter_objects(value: object) -> list[dict[str, object]]:
    """Return the JSON objects in `value`, or an empty list if it is not an array."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
