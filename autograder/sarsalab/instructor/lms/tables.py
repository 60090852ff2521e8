"""Read and write CSV files and Excel workbooks as rows of text."""

import codecs
import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

lazy import openpyxl  # slow to import, and seldom needed

from sarsalab.errors import UsageError
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.lms.decoding import decode_text
from sarsalab.instructor.lms.normalization import normalize_header

MAX_SHEET_BYTES = 20 * 2**20  # for an .xlsx file, also after decompression
MAX_CELLS = 2_000_000
MAX_LINES = 200_000
_MAX_EXCEL_ROWS = 2**20
_ZIP_SIGNATURE = b"PK\x03\x04"
_BINARY_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DELIMITERS = "\t;,"
_FORMULA_PREFIXES = tuple("=+-@＝＋－＠")

type Rows = list[list[str]]


@dataclass(frozen=True)
class CsvFormat:
    """How a delimited text file is encoded. The defaults suit Excel."""

    encoding: str = "utf-8-sig"  # Excel recognizes UTF-8 only by its byte-order mark.
    delimiter: str = ","
    newline: str = "\r\n"
    should_quote_all: bool = False

    def write_rows(self, path: Path, rows: Iterable[Sequence[object]]) -> None:
        """Write `rows` to `path` in this format."""
        buffer = io.StringIO(newline="")
        writer = csv.writer(
            buffer,
            delimiter=self.delimiter,
            lineterminator=self.newline,
            quoting=csv.QUOTE_ALL if self.should_quote_all else csv.QUOTE_MINIMAL,
        )
        writer.writerows(rows)
        write_file(path, buffer.getvalue().encode(self.encoding, "replace"))


@dataclass(frozen=True)
class Table:
    """The cells of a CSV file, or of one sheet of a workbook."""

    path: Path
    rows: Rows  # all of the same length
    csv_format: CsvFormat | None  # None for a workbook
    sheet_name: str = ""  # empty for a CSV file


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file that Excel decodes correctly, and in which no cell is a formula."""
    CsvFormat().write_rows(path, ([escape_csv_formula(cell) for cell in row] for row in rows))


def escape_csv_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_PREFIXES):
        return "'" + cell
    return cell


def has_id_column(table: Table) -> bool:
    """Return whether a row of `table` could be a header with the column `id`."""
    return any(normalize_header(cell) == "id" for row in table.rows for cell in row if cell)


def read_table(path: Path, is_usable: Callable[[Table], bool] = has_id_column) -> Table:
    """Read a delimited text file or an .xlsx workbook.

    Args:
        path: The file. Its content determines the format, since Blackboard names text files .xls.
        is_usable: Recognizes the sheet to read from a workbook, such as one after a cover sheet.

    Returns:
        The table, with short rows padded with empty cells. Of a workbook, it is the active sheet
        unless only another visible sheet is usable.

    Raises:
        UsageError: The file cannot be opened, decoded or parsed, or exceeds a limit, or several
            sheets are usable and none of them is active.
    """
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_SHEET_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the sheet {path}: {error.strerror}.") from error
    _enforce_limit(path, len(data), MAX_SHEET_BYTES, "bytes")
    if not data.startswith(_ZIP_SIGNATURE):
        rows, csv_format = _parse_csv(path, data)
        return Table(path, _pad_rows(path, rows), csv_format)

    sheets = _iter_workbook_sheets(path, data)
    active_sheet = next(sheets, Table(path, [], None))
    if is_usable(active_sheet):
        return active_sheet
    usable_sheets = list(filter(is_usable, sheets))
    if len(usable_sheets) > 1:
        names = ", ".join(repr(sheet.sheet_name) for sheet in usable_sheets)
        raise UsageError(
            f"{path} has a table of students on several sheets: {names}. "
            "Select the one to use, and save the workbook again."
        )
    return usable_sheets[0] if usable_sheets else active_sheet


def write_workbook(table: Table, cells: Mapping[tuple[int, int], str | float], path: Path) -> None:
    """Copy a table's workbook with its formulas and styles, and change some cells.

    Args:
        table: A table that was read from a workbook.
        cells: The new values, by zero-based (row, column).
        path: Where to write the copy.
    """
    workbook = openpyxl.load_workbook(io.BytesIO(table.path.read_bytes()))
    for (row, column), value in cells.items():
        cell = workbook[table.sheet_name].cell(row + 1, column + 1, value)
        cell.data_type = "s" if isinstance(value, str) else "n"
    buffer = io.BytesIO()
    workbook.save(buffer)
    write_file(path, buffer.getvalue())


def _enforce_limit(path: Path, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise UsageError(f"{path} is too large for a grade sheet: over {limit:,} {unit}.")


def _pad_rows(path: Path, rows: Rows) -> Rows:
    width = max(map(len, rows), default=0)
    _enforce_limit(path, width * len(rows), MAX_CELLS, "cells")
    return [row + [""] * (width - len(row)) for row in rows]


def _decode_table(path: Path, data: bytes) -> tuple[str, str]:
    """Return the text of a CSV file, and the encoding in which to write a copy of it."""
    remedy = "Save it as 'CSV UTF-8' or as .xlsx."
    if data.startswith(_BINARY_XLS_SIGNATURE):
        raise UsageError(f"{path} is in Excel's old binary format. {remedy}")
    try:
        decoded = decode_text(data, western_encoding="windows-1252")
    except ValueError as error:
        raise UsageError(f"Cannot read {path}: {error}. {remedy}") from error
    if "\0" in str(decoded):
        raise UsageError(f"{path} is a binary file, not a table. {remedy}")
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else decoded.encoding
    return str(decoded), codecs.lookup(encoding).name


def _parse_csv(path: Path, data: bytes) -> tuple[Rows, CsvFormat]:
    text, encoding = _decode_table(path, data)
    newline = "\r\n" if "\r" in text else "\n"
    # Excel saves every row that was ever formatted, and a row takes far more memory than its bytes.
    text = text.rstrip(f"\r\n {_DELIMITERS}")
    _enforce_limit(path, max(map(text.count, "\r\n")), MAX_LINES, "lines")
    _enforce_limit(path, max(map(text.count, _DELIMITERS)), MAX_CELLS, "cells")
    delimiter = _detect_delimiter(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise UsageError(
            f"{path} has an unbalanced quote on or before line {reader.line_num}: {error}."
        ) from error
    return rows, CsvFormat(encoding, delimiter, newline)


def _detect_delimiter(text: str) -> str:
    """Choose the delimiter that splits the most leading lines. Decimal commas fool csv.Sniffer."""
    lines = text[:100_000].splitlines()[:20]

    def count_split_lines(delimiter: str) -> int:
        return sum(len(next(csv.reader([line], delimiter=delimiter), [])) > 1 for line in lines)

    delimiter = max(_DELIMITERS, key=count_split_lines)
    return delimiter if delimiter in text else ","  # A single column has no delimiter.


def _iter_workbook_sheets(path: Path, data: bytes) -> Iterator[Table]:
    """Yield the visible worksheets, starting with the active one. Each is parsed on demand."""
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        _enforce_limit(path, sum(member.file_size for member in members), MAX_SHEET_BYTES, "bytes")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        for sheet in sorted(sheets, key=lambda sheet: sheet is not workbook.active):
            sheet.reset_dimensions()  # The stored dimensions include cells that are only formatted.
            rows = _convert_workbook_rows(path, islice(sheet.values, _MAX_EXCEL_ROWS))
            yield Table(path, _pad_rows(path, rows), None, sheet.title)
    except UsageError:
        raise
    except Exception as error:  # openpyxl has no exception class for a damaged file.
        raise UsageError(f"Cannot read {path} as a workbook. Save it as .xlsx or CSV.") from error


def _convert_workbook_rows(path: Path, value_rows: Iterable[Sequence[object]]) -> Rows:
    """Convert the values to text, without trailing empty rows and cells."""
    nonempty_rows = {}
    cell_count = 0
    for index, values in enumerate(value_rows):
        cell_count += len(values)
        _enforce_limit(path, cell_count, 10 * MAX_CELLS, "formatted cells")
        if values.count(None) == len(values):
            continue
        cells = ["" if value is None else str(value) for value in values]
        while cells and not cells[-1]:
            cells.pop()
        if "".join(cells).strip():
            nonempty_rows[index] = cells
    row_count = max(nonempty_rows, default=-1) + 1
    _enforce_limit(path, row_count, MAX_LINES, "lines")
    return [nonempty_rows.get(index, []) for index in range(row_count)]
