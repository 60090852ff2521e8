"""Canvas's download and gradebook export.

A file is named `<name>[_LATE]_<user>_<upload>_<file>`. Names that people choose often fit this
pattern too, so much of this module distinguishes the two.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from sarsalab.errors import UsageError
from sarsalab.instructor.lms.models import CANVAS, Attempt, UploadInfo, has_code_suffix
from sarsalab.instructor.lms.normalization import (
    are_names_compatible,
    is_team_name,
    normalize_header,
)
from sarsalab.instructor.lms.roster import Roster
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout, SheetView
from sarsalab.instructor.lms.tables import CsvFormat
from sarsalab.instructor.lms.teams import mark_unresolved_team

FEEDBACK_INSTRUCTIONS = (
    "On the assignment's page in Canvas, give {zip} to Re-Upload Submissions. Canvas shows "
    "each page under the name of the student's own file: tell them to save it as .html."
)
EXCUSED_GRADE = "EX"

_NAME_SUFFIX = (
    r"(?P<late>(?:LATE|late)_)?(?P<id>anon_[A-Za-z0-9]{5}|[1-9]\d*)_"
    r"(?:(?P<sequence>[1-9]\d{0,19})_(?P<original>.+)|(?P<text_entry>(?:text|link)\.html))"
)
_FILE_NAME = re.compile(r"(?:(?=(?:LATE_)?anon_)|(?P<name>.*?)_)" + _NAME_SUFFIX)
_GROUP_FILE_NAME = re.compile(r"(?P<name>(?P<stem>.*?)_\d{1,3})_" + _NAME_SUFFIX)  # team_1_...
_COPY_NUMBER = re.compile(r"-\d{1,2}(?=\.\w+$)")
_GRADE_HEADER = re.compile(r"(?P<title>.*) \((?P<id>\d+)\)")


def parse_upload_names(
    file_names: Collection[str], entry_count: int, roster: Roster | None
) -> dict[str, UploadInfo]:
    """Parse the names of a Canvas download.

    Args:
        file_names: The names of the top-level files.
        entry_count: The number of top-level files and directories.
        roster: The sheet's students. Only a Canvas export is used, to resolve ambiguous names.

    Returns:
        The uploads by file name, or an empty dictionary if this is not a Canvas download.

    Raises:
        UsageError: The files may belong either to one student or to one student each.
    """
    if not roster or roster.system != CANVAS:
        roster = Roster(CANVAS, {})
    uploads = {
        name: _make_upload(match) for name in file_names if (match := _FILE_NAME.fullmatch(name))
    }
    group_matches = [match for name in file_names if (match := _GROUP_FILE_NAME.fullmatch(name))]
    groups_by_stem = defaultdict(set)
    for match in group_matches:
        groups_by_stem[match["stem"]].add(match["name"])
    for match in group_matches:
        as_student = uploads.get(match.string)
        has_sibling_groups = len(groups_by_stem[match["stem"]]) > 1
        if not as_student or _is_group_upload(as_student, match, has_sibling_groups, roster):
            uploads[match.string] = _make_upload(match)
    if 2 * len(uploads) < entry_count or _is_manually_named(list(uploads.values()), roster):
        return {}
    return _remove_copy_numbers(uploads)


def apply_roster(attempts: list[Attempt], roster: Roster) -> list[Attempt]:
    """Use the export's full names. The download has `leeann` for `Lee, Ann`, or her group name."""
    full_names = {roster.ids[row]: name for row, name in roster.names.items() if name}
    name_counts = Counter(attempt.record.name for attempt in attempts)
    result = []
    for attempt in attempts:
        record = attempt.record
        if record.system == CANVAS and (full_name := full_names.get(record.id)):
            is_shared_name = name_counts[record.name] > 1  # A group uploads only once.
            if not (record.team or is_shared_name or are_names_compatible(record.name, full_name)):
                attempt = mark_unresolved_team(attempt, roster=None, is_known_team=True)
            attempt = attempt.replace_record(name=full_name)
        result.append(attempt)
    return result


def parse_sheet(view: SheetView) -> SheetLayout | None:
    """Return the layout of a Canvas gradebook export, or None for any other table."""
    if not {"id", "section"} <= set(view.header_keys):
        return None
    body = (view.rows[row] for row in view.body_rows)
    points_row = next((row for row in body if "pointspossible" in map(normalize_header, row)), None)
    grade_columns = []
    for index, header in enumerate(view.headers):
        max_points = points_row[index] if points_row else ""
        is_total = max_points.startswith("(")  # "(read only)"
        if (match := _GRADE_HEADER.fullmatch(header)) and not is_total:
            grade_columns.append(GradeColumn(index, match["title"], max_points, match["id"]))
    if not points_row and not grade_columns:
        return None
    roster = view.build_roster(CANVAS, view.read_column(view.header_keys.index("id")))
    return SheetLayout(view.header_row, roster, grade_columns)


def get_import_format(saved: CsvFormat) -> CsvFormat:
    """Adapt `saved` to Canvas's importer, which needs UTF-8 with commas or semicolons."""
    encoding = "utf-8" if saved.encoding == "utf-8" else "utf-8-sig"
    return replace(saved, encoding=encoding, delimiter=saved.delimiter.replace("\t", ","))


def _make_upload(match: re.Match[str]) -> UploadInfo:
    name = match["name"] or ""
    feedback_prefix = ""
    if match["sequence"]:
        # Canvas reads the first two numbers in a feedback file's name as the user and the upload,
        # so a group's own number must not be a separate field.
        safe_name = name.replace("_", "").strip("0123456789.")
        feedback_prefix = f"{safe_name}_{match['id']}_{match['sequence']}".removeprefix("_")
    return UploadInfo(
        CANVAS,
        student_id=match["id"],
        student_name=name or match["id"],
        original_name=match["text_entry"] or match["original"],
        is_late=bool(match["late"]),
        feedback_prefix=feedback_prefix,
        sequence_number=int(match["sequence"] or 0),
    )


def _is_group_upload(
    as_student: UploadInfo, as_group: re.Match[str], has_sibling_groups: bool, roster: Roster
) -> bool:
    """Return whether `a_1_22_333_x` is from the group `a_1`, not user 1's file `333_x`."""
    if as_student.student_name != as_group["stem"] or _is_in_roster(as_student, roster):
        return False
    id_length = len(as_student.student_id)
    return (
        as_group["id"] in roster.ids.values()
        or (has_sibling_groups and id_length < len(as_group["id"]) - 1)
        or id_length == 1
        or is_team_name(as_student.student_name)
    )


def _is_in_roster(upload: UploadInfo, roster: Roster) -> bool:
    return any(
        are_names_compatible(upload.student_name, roster.get_name(row))
        for row, student_id in roster.ids.items()
        if student_id == upload.student_id
    )


def _is_manually_named(uploads: list[UploadInfo], roster: Roster) -> bool:
    """Detect names such as `hw_1_2024001_ann.ipynb`, which would give many students one id."""
    uploads_by_id = defaultdict(list)
    for upload in uploads:
        uploads_by_id[upload.student_id].append(upload)
    if any(_is_in_roster(group[0], roster) for group in uploads_by_id.values()):
        return False

    sequence_numbers = [upload.sequence_number for upload in uploads if upload.sequence_number]
    if len(uploads_by_id) > 1 and len(set(sequence_numbers)) == 1:
        return len(sequence_numbers) > 1  # `ann_2024001_1_hw`: Canvas never repeats that number.

    has_single_name = len({upload.student_name for upload in uploads}) == 1
    shared_id_count = sum(
        len(group) for group in uploads_by_id.values() if _is_shared_id(group, has_single_name)
    )
    if 2 * shared_id_count > len(uploads):
        return True

    distinct_names = {re.sub(r"\d", "", name) for name in _list_code_file_names(uploads)}
    if len(uploads_by_id) == 1 and len(distinct_names) > 2:
        raise UsageError(
            f"The files named {uploads[0].student_name}_{uploads[0].student_id}_... may be "
            "Canvas's files for one student, or belong to one student each. Pass Canvas's export "
            "as --sheet, or name each file after its student only."
        )
    return False


def _is_shared_id(uploads: list[UploadInfo], has_single_name: bool) -> bool:
    """Return whether the uploads that have one id appear to come from several students."""
    if len({upload.student_name for upload in uploads}) > 1:
        return True
    first = uploads[0]
    if len(uploads) > 1 and len(first.student_id) == 1 and first.sequence_number >= 10_000:
        return True  # an assignment number followed by a student number
    file_names = _list_code_file_names(uploads)
    return has_single_name and len(set(file_names)) < len(file_names)


def _list_code_file_names(uploads: list[UploadInfo]) -> list[str]:
    return [upload.original_name for upload in uploads if has_code_suffix(upload.original_name)]


def _remove_copy_numbers(uploads: dict[str, UploadInfo]) -> dict[str, UploadInfo]:
    """Undo Canvas's renaming of a second `hw.py` to `hw-1.py`, but keep `part-1` and `part-2`."""
    variants = defaultdict(set)
    for upload in uploads.values():
        base_name = _COPY_NUMBER.sub("", upload.original_name)
        variants[upload.student_id, base_name].add(upload.original_name)
    result = {}
    for file_name, upload in uploads.items():
        base_name = _COPY_NUMBER.sub("", upload.original_name)
        other_names = variants[upload.student_id, base_name] - {upload.original_name}
        is_copy = not other_names or base_name in other_names
        result[file_name] = replace(upload, original_name=base_name) if is_copy else upload
    return result
