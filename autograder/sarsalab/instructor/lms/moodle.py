"""Moodle's download and grading worksheet, in any interface language.

An entry is named `<Name>_<participant>_assignsubmission_file`. Only the worksheet has the time and
the lateness of a submission.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from sarsalab.errors import UsageError
from sarsalab.instructor.lms.matching import match_rows
from sarsalab.instructor.lms.models import MOODLE, Attempt, SubmissionRecord, UploadInfo
from sarsalab.instructor.lms.normalization import normalize_header, parse_datetime, parse_number
from sarsalab.instructor.lms.roster import ColumnCells, Roster
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout, SheetView

FEEDBACK_INSTRUCTIONS = "In Moodle, give {zip} to 'Upload multiple feedback files in a zip'."

# The default team, for students who are in no team, has no number.
_ENTRY_NAME = re.compile(
    r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<original>.*)"
)
_PARTICIPANT_CELL = re.compile(r"[^\d_]{3,}(?P<id>\d+)")  # "Participant 12", "参与者12"
_LAST_MODIFIED_CELL = re.compile(r"-?|.*\d[:.]\d\d.*")
_STATUS_HEADER = re.compile(r"status|statut|estado|stato|stav|durum|статус|状态|狀態|ステータス")
_SUBMISSION_TIME_HEADER = re.compile(r"lastmodifiedsubmission|最后修改(时间)?(提交|作业)")
_DURATION_PART = re.compile(r"(\d+)\s*([^\W\d]+)")
_YEAR = re.compile(r"\d{4}")
_SECONDS_BY_UNIT_PREFIXES = {
    ("day", "天", "tag"): 86400,
    ("hour", "小时", "stunde"): 3600,
    ("min", "分"): 60,
    ("sec", "秒", "sek"): 1,
}


def parse_upload_names(entry_names: Collection[str]) -> dict[str, UploadInfo]:
    """Parse the top-level names that follow Moodle's pattern."""
    uploads = {}
    for entry_name in entry_names:
        if match := _ENTRY_NAME.fullmatch(entry_name):
            name, participant = match.group("name", "id")
            uploads[entry_name] = UploadInfo(
                MOODLE,
                student_id=participant or name,
                student_name=name,
                original_name=match["original"],
                feedback_prefix=_format_feedback_prefix(name, participant) if participant else "",
            )
    return uploads


def derive_feedback_prefixes(
    records: Collection[SubmissionRecord], roster: Roster | None
) -> dict[SubmissionRecord, str]:
    """Derive feedback file names from the worksheet.

    Unlike other systems, Moodle accepts feedback for a student without an upload, such as a
    partner. In a team assignment it accepts feedback only for teams.

    Returns:
        The prefix of the feedback file by record. It is empty unless the download and the sheet
        are both from an individual Moodle assignment.
    """
    if not roster or roster.system != MOODLE or any(record.team for record in records):
        return {}
    if not any(record.system == MOODLE and record.upload for record in records):
        return {}
    return {
        record: _format_feedback_prefix(roster.get_name(row), roster.ids[row])
        for record, row in match_rows(records, roster).items()
    }


def apply_roster(attempts: list[Attempt], roster: Roster) -> list[Attempt]:
    """Copy the submission times and the lateness from the worksheet.

    Returns:
        The attempts, in the same order.

    Raises:
        UsageError: A participant number belongs to someone else in the worksheet.
    """
    matches = match_rows([attempt.record for attempt in attempts], roster)
    statuses = _find_column(roster, _STATUS_HEADER)
    submission_times = _find_column(roster, _SUBMISSION_TIME_HEADER)
    rows_by_id = {participant: row for row, participant in roster.ids.items()}
    result = []
    for attempt in attempts:
        record = attempt.record
        if (row := matches.get(record)) is not None:
            lateness = _extract_lateness(statuses.get(row, ""))
            attempt = attempt.replace_record(
                is_in_sheet=True,
                late=bool(lateness),
                seconds_late=_parse_duration(lateness),
                submitted=parse_datetime(submission_times.get(row, "")),
            )
        elif record.system == MOODLE and record.id in rows_by_id:
            raise UsageError(
                f"The download has {record.display_name}, but in the worksheet that number is "
                f"{roster.describe_student(rows_by_id[record.id])}. Download this assignment's "
                "worksheet again, and keep its Group column if it is a team assignment."
            )
        result.append(attempt)
    return result


def parse_sheet(view: SheetView) -> SheetLayout | None:
    """Return the layout of a Moodle grading worksheet, or None for any other table."""
    keys = view.header_keys
    identifier_column = keys.index("identifier") if "identifier" in keys else 0
    identifiers = view.read_column(identifier_column)
    ids = {
        row: match["id"]
        for row, cell in identifiers.items()
        if (match := _PARTICIPANT_CELL.fullmatch(cell))
    }
    if not ids or _PARTICIPANT_CELL.fullmatch(view.headers[identifier_column]):
        return None
    if "identifier" not in keys and view.body_rows[0] not in ids:
        return None

    column_values = [{view.rows[row][index] for row in ids} for index in range(len(keys))]
    if "grade" in keys and "maximumgrade" in keys:
        grade_column = keys.index("grade")
        maximum_column = keys.index("maximumgrade")
    elif (inferred_column := _infer_grade_column(column_values)) is not None:
        grade_column = inferred_column
        maximum_column = inferred_column + 1
    else:
        return None
    maxima = {parse_number(cell) for cell in column_values[maximum_column]}
    grade_columns = []
    if len(maxima) == 1 and None not in maxima:
        max_points = view.rows[min(ids)][maximum_column]
        grade_columns.append(GradeColumn(grade_column, view.headers[grade_column], max_points))

    name_columns = view.full_name_columns or view.name_part_columns
    # In any language the name is the second column, unless anonymous grading omits it.
    may_have_names = grade_column > 2 and keys[1] != "status"
    if not name_columns and may_have_names and 2 * len(column_values[1]) > len(ids):
        name_columns = [1]
    roster = view.build_roster(MOODLE, ids, name_columns)
    roster = replace(roster, other_ids=[*roster.other_ids, {row: identifiers[row] for row in ids}])
    return SheetLayout(view.header_row, roster, grade_columns)


def _infer_grade_column(column_values: list[set[str]]) -> int | None:
    """Find the grade by Moodle's fixed order: grade, maximum, yes or no, and later a time."""
    for index in reversed(range(2, len(column_values) - 3)):
        grades, maxima, flags, *later_columns = column_values[index:]
        if len(maxima) != 1:
            continue
        (maximum,) = maxima
        is_scale = "\n" in maximum  # A scale lists its items, one per line, instead of a maximum.
        is_numeric = bool(parse_number(maximum)) and all(
            parse_number(grade or "0") is not None for grade in grades
        )
        has_flags = all(flag and parse_number(flag) is None for flag in flags)
        has_times = any(all(map(_LAST_MODIFIED_CELL.fullmatch, cells)) for cells in later_columns)
        if (is_numeric or is_scale) and has_flags and has_times:
            return index
    return None


def _format_feedback_prefix(name: str, participant: str) -> str:
    # Moodle reads the number after the first underscore, and skips names that look hidden.
    safe_name = name.replace("_", " ").replace("/", " ").lstrip(".~ ")
    return f"{safe_name}_{participant}_assignsubmission_file"


def _find_column(roster: Roster, header_pattern: re.Pattern[str]) -> ColumnCells:
    for column in roster.other_columns:
        if header_pattern.fullmatch(normalize_header(column.header)):
            return column.cells
    return {}


def _extract_lateness(status: str) -> str:
    """Return the middle part of `Submitted - 2 days 3 hours late - Graded`, or "" if on time."""
    for part in re.split(" [-–—] ", status.casefold())[1:]:
        # The only other part with digits is the date of an extension.
        if _DURATION_PART.search(part) and not _YEAR.search(part):
            return part
    return ""


def _parse_duration(text: str) -> float | None:
    """Return the number of seconds, or None if there is none or the language is unsupported."""
    total_seconds = 0.0
    for amount, unit in _DURATION_PART.findall(text):
        for prefixes, seconds in _SECONDS_BY_UNIT_PREFIXES.items():
            if unit.startswith(prefixes):
                total_seconds += int(amount) * seconds
                break
        else:
            return None
    return total_seconds or None
