"""Brightspace's download and grade export.

An entry is named `<user>-<assignment> - <Name> - <time>`, followed by ` - <file>` unless it is a
directory.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from sarsalab.instructor.lms.models import BRIGHTSPACE, UploadInfo
from sarsalab.instructor.lms.normalization import parse_datetime
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout, SheetView
from sarsalab.instructor.lms.tables import CsvFormat

FEEDBACK_INSTRUCTIONS = "In Brightspace, give {zip} to Add Feedback Files."
INDEX_FILE_NAME = "index.html"  # Brightspace adds this table of contents to a download.

_ENTRY_NAME = re.compile(
    r"(?P<prefix>(?P<first_id>\d+)-(?P<second_id>\d+) - (?P<name>.+?) ?- "
    r"(?P<time>(?=(?:(?!- ).)*20\d\d\D)(?:(?!- ).)+?))(?: - (?P<original>.+))?"
)
_GRADE_HEADER = re.compile(
    r"(?P<title>.*?) (?:Points Grade|(?=<Numeric))\s*"
    r"(?:<.*?MaxPoints: ?(?P<points>[^\s>]*).*|<.*)?",
    re.IGNORECASE,
)


def parse_upload_names(entry_names: Collection[str]) -> dict[str, UploadInfo]:
    """Parse the top-level names that follow Brightspace's pattern."""
    matches = [match for name in entry_names if (match := _ENTRY_NAME.fullmatch(name))]
    # One of the two numbers identifies the assignment, and is the same for every student.
    id_group = max("first_id", "second_id", key=lambda key: len({match[key] for match in matches}))
    return {
        match.string: UploadInfo(
            BRIGHTSPACE,
            student_id=match[id_group],
            student_name=match["name"],
            original_name=match["original"] or "",
            submitted_at=parse_datetime(match["time"]),
            feedback_prefix=match["prefix"],
        )
        for match in matches
    }


def parse_sheet(view: SheetView) -> SheetLayout | None:
    """Return the layout of a Brightspace grade export, or None for any other table."""
    if "endoflineindicator" not in view.header_keys or not view.id_columns:
        return None
    grade_columns = [
        GradeColumn(index, match["title"], match["points"] or "")
        for index, header in enumerate(view.headers)
        if (match := _GRADE_HEADER.fullmatch(header))
    ]
    # Brightspace prefixes ids with "#", so that Excel does not convert them to numbers.
    view = replace(view, rows=[[cell.removeprefix("#") for cell in row] for row in view.rows])
    roster = view.build_roster(BRIGHTSPACE, view.read_fullest_id_column())
    return SheetLayout(view.header_row, roster, grade_columns)


def get_import_format(saved: CsvFormat) -> CsvFormat:
    """Adapt `saved` to Brightspace's importer, which needs commas."""
    return replace(saved, delimiter=",")
