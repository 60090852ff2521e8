"""Detect which system a download or a sheet comes from, and dispatch to that system's module."""

import re
import unicodedata
from collections.abc import Collection

from sarsalab.errors import UsageError
from sarsalab.instructor.lms import blackboard, brightspace, canvas, directory, moodle
from sarsalab.instructor.lms.models import (
    BLACKBOARD,
    BRIGHTSPACE,
    CANVAS,
    MOODLE,
    Attempt,
    UploadInfo,
)
from sarsalab.instructor.lms.roster import Roster
from sarsalab.instructor.lms.sheet_layout import SheetLayout, SheetView
from sarsalab.instructor.lms.tables import CsvFormat, Table
from sarsalab.submission.filesystem import FileEntry

MAX_TITLE_ROWS = 10  # non-empty rows before the header
FEEDBACK_INSTRUCTIONS = {
    CANVAS: canvas.FEEDBACK_INSTRUCTIONS,
    MOODLE: moodle.FEEDBACK_INSTRUCTIONS,
    BRIGHTSPACE: brightspace.FEEDBACK_INSTRUCTIONS,
    BLACKBOARD: blackboard.FEEDBACK_INSTRUCTIONS,
}

# From the most specific format to the least specific.
_SHEET_PARSERS = (
    canvas.parse_sheet,
    blackboard.parse_sheet,
    brightspace.parse_sheet,
    moodle.parse_sheet,
    directory.parse_sheet,
)
_IMPORT_FORMAT_ADAPTERS = {
    CANVAS: canvas.get_import_format,
    BLACKBOARD: blackboard.get_import_format,
    BRIGHTSPACE: brightspace.get_import_format,
}
_ROSTER_HANDLERS = {CANVAS: canvas.apply_roster, MOODLE: moodle.apply_roster}
_INLINE_WHITESPACE = re.compile(r"(?:[^\S\n]|[\u200b\ufeff])+")  # includes no-break spaces


def parse_upload_names(
    files: Collection[FileEntry], roster: Roster | None = None
) -> dict[str, UploadInfo]:
    """Identify the student behind every top-level name of a download.

    Returns:
        The uploads by top-level name. A name that does not follow the detected system's pattern
        counts as a student of its own, so that no work is dropped.
    """
    uploads = directory.parse_upload_names(files)
    top_level_files = directory.get_top_level_files(files)
    if brightspace_uploads := brightspace.parse_upload_names(uploads):
        uploads.pop(brightspace.INDEX_FILE_NAME, None)
    return uploads | (
        brightspace_uploads
        or moodle.parse_upload_names(uploads)
        or blackboard.parse_upload_names(top_level_files)
        or canvas.parse_upload_names(top_level_files, len(uploads), roster)
    )


def apply_roster(attempts: list[Attempt], roster: Roster) -> list[Attempt]:
    """Add the information that a system's sheet has and its download lacks."""
    handler = _ROSTER_HANDLERS.get(roster.system)
    return handler(attempts, roster) if handler else attempts


def detect_layout(table: Table) -> SheetLayout:
    """Find the system, the header row and the columns of a grade sheet.

    Returns:
        The layout from the first system that recognizes the table.

    Raises:
        UsageError: The table is neither an export nor a roster with an id column.
    """
    rows = [[_normalize_cell(cell) for cell in row] for row in table.rows]
    nonempty_rows = [index for index, row in enumerate(rows) if any(row)]
    views = [
        SheetView(rows, header_row, nonempty_rows[index + 1 :])
        for index, header_row in enumerate(nonempty_rows[: MAX_TITLE_ROWS + 1])
    ]
    for parse_sheet in _SHEET_PARSERS:
        for view in views:
            if layout := parse_sheet(view):
                return layout
    hint = "" if table.csv_format else " Every visible sheet was tried."
    raise UsageError(
        f"{table.path} is not a Canvas, Moodle, Blackboard or Brightspace export, and has no "
        f"column headed 'id', 'student id', 'username' or '学号'.{hint}"
    )


def is_grade_sheet(table: Table) -> bool:
    """Return whether `table` is an export or a roster that lists students."""
    try:
        return bool(detect_layout(table).roster.ids)
    except UsageError:
        return False


def get_import_format(table: Table, system: str) -> CsvFormat:
    """Return the table's own CSV format, changed only where `system` could not import it."""
    saved = table.csv_format or CsvFormat()
    adapter = _IMPORT_FORMAT_ADAPTERS.get(system)
    return adapter(saved) if adapter else saved


def _normalize_cell(cell: str) -> str:
    if not cell:
        return cell
    return _INLINE_WHITESPACE.sub(" ", unicodedata.normalize("NFKC", cell)).strip()
