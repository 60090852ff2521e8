"""Blackboard's download and Grade Center export, in any interface language.

A file is named `<title>_<username>_attempt_<time>_<file>`. Every attempt also has a text receipt,
whose name lacks the last part.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime

from sarsalab.instructor.lms.models import BLACKBOARD, UploadInfo
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout, SheetView
from sarsalab.instructor.lms.tables import CsvFormat
from sarsalab.submission import UnreadableError
from sarsalab.submission.filesystem import FileEntry

FEEDBACK_INSTRUCTIONS = "Blackboard has no bulk feedback upload. {zip} has a page per username."

# The prefix is `<title>_<username>`, and both parts may contain underscores.
_FILE_NAME = re.compile(
    r"(?P<prefix>[^_]*_.+?)_(?P<attempt_word>[^\W\d_]+)_(?P<time>\d{4}(?:-\d\d){5})"
    r"(?:_(?P<original>.+)|\.txt)"
)
_RECEIPT_FIRST_LINE = re.compile(
    r"[^:：\n]+[:：] *(?P<name>.*?) *\((?P<username>[^()\n]+)\) *\r?\n"
)
_GRADE_HEADER = re.compile(
    r"(?P<title>.*?)\s*(?:\[[^\[:：]*[:：]\s*(?P<points>[^\[]*)\])?\s*\|(?P<id>\d+)"
)
_NON_POINTS_TYPE = re.compile(r"^\D|Percentage|Letter|Complete")  # A total says "up to 300".
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")
_DEFAULT_USERNAME_COLUMN = 2  # Every export begins with last name, first name and username.


def parse_upload_names(files: Mapping[str, FileEntry]) -> dict[str, UploadInfo]:
    """Parse the top-level `files` that follow Blackboard's pattern, using their receipts."""
    matches = [match for name in files if (match := _FILE_NAME.fullmatch(name))]
    receipts = {match["prefix"]: files[match.string] for match in matches if not match["original"]}
    if not receipts and all(match["attempt_word"] != "attempt" for match in matches):
        return {}
    usernames = _strip_common_title({match["prefix"] for match in matches})
    full_names = {}
    for prefix, receipt in receipts.items():
        first_line = _RECEIPT_FIRST_LINE.match(_read_receipt_start(receipt))
        if first_line and prefix.endswith(f"_{first_line['username']}"):
            usernames[prefix] = first_line["username"]
            full_names[prefix] = first_line["name"]
    return {
        match.string: UploadInfo(
            BLACKBOARD,
            student_id=usernames[match["prefix"]],
            student_name=full_names.get(match["prefix"], usernames[match["prefix"]]),
            original_name=match["original"] or "",
            submitted_at=_parse_time(match["time"]),
        )
        for match in matches
    }


def parse_sheet(view: SheetView) -> SheetLayout | None:
    """Return the layout of a Grade Center export, or None for any other table."""
    header_matches = {
        index: match
        for index, header in enumerate(view.headers)
        if (match := _GRADE_HEADER.fullmatch(header))
    }
    keys = view.header_keys
    username_column = keys.index("username") if "username" in keys else _DEFAULT_USERNAME_COLUMN
    if not header_matches or username_column >= len(keys) or username_column in header_matches:
        return None
    grade_columns = []
    for index, match in header_matches.items():
        points = match["points"] or ""
        if not _NON_POINTS_TYPE.search(points):
            number = _NUMBER.search(points)
            max_points = number[0] if number else ""
            grade_columns.append(GradeColumn(index, match["title"], max_points, match["id"]))
    roster = view.build_roster(BLACKBOARD, view.read_column(username_column))
    return SheetLayout(view.header_row, roster, grade_columns, username_column)


def get_import_format(saved: CsvFormat) -> CsvFormat:
    """Adapt `saved` to Blackboard's importer, which needs quoted cells and commas or tabs."""
    return replace(saved, delimiter=saved.delimiter.replace(";", ","), should_quote_all=True)


def _strip_common_title(prefixes: Collection[str]) -> dict[str, str]:
    """Map every prefix to its username, by removing the leading fields that all of them share."""
    field_lists = [prefix.split("_") for prefix in prefixes]
    title_length = 1
    while all(
        len(fields) > title_length + 1 and fields[title_length] == field_lists[0][title_length]
        for fields in field_lists
    ):
        title_length += 1
    return {prefix: prefix.split("_", title_length)[-1] for prefix in prefixes}


def _parse_time(text: str) -> datetime | None:
    try:
        return datetime.strptime(text, "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        return None


def _read_receipt_start(receipt: FileEntry) -> str:
    try:
        return next(receipt.iter_chunks(), b"")[:500].decode("utf-8", "replace")
    except UnreadableError:
        return ""
