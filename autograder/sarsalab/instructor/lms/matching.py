"""Match submissions to the rows of a sheet.

An ambiguous match counts as no match, so that a grade never reaches the wrong student.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping

from sarsalab.instructor.lms.models import (
    BLACKBOARD,
    BRIGHTSPACE,
    CANVAS,
    DIRECTORY,
    MOODLE,
    SubmissionRecord,
)
from sarsalab.instructor.lms.normalization import (
    are_names_compatible,
    find_student_numbers,
    normalize_id,
    split_words,
)
from sarsalab.instructor.lms.roster import Roster

type RowMatches = dict[SubmissionRecord, int]


def match_rows(records: Collection[SubmissionRecord], roster: Roster) -> RowMatches:
    """Find the row of every record that has exactly one.

    Returns:
        Row indices by record. No row appears twice, and an LMS upload takes precedence over a file
        that the instructor added.
    """
    matches: RowMatches = {}
    systems = {record.system for record in records}
    for system in sorted(systems, key=lambda system: system == DIRECTORY):
        system_records = [record for record in records if record.system == system]
        unique_rows = {
            record: min(rows)
            for record, rows in _find_candidate_rows(system_records, system, roster).items()
            if len(rows) == 1
        }
        claim_counts = Counter([*unique_rows.values(), *matches.values()])
        matches |= {record: row for record, row in unique_rows.items() if claim_counts[row] == 1}
    return matches


def find_possible_rows(record: SubmissionRecord, roster: Roster) -> set[int]:
    """Find every row that the record's name suggests, even weakly."""
    return (
        roster.find_rows_by_id({record.name, *find_student_numbers(record.name)})
        | roster.find_rows_by_name(record.name)
        | roster.find_rows_named_in(record.name)
    )


def find_student(text: str, student_ids: Collection[str]) -> str | None:
    """Return the only id that equals `text`, exactly or after normalization, or None."""
    ids = {student_id: student_id for student_id in student_ids}
    return _join_on_id({text: text.strip()}, ids).get(text)


def _find_candidate_rows(
    records: list[SubmissionRecord], system: str, roster: Roster
) -> dict[SubmissionRecord, set[int]]:
    matches = _match_by_id(records, system, roster)
    # The record of a team member or a partner took its id and name from the sheet.
    rows_by_identity = {(roster.ids[row], name): row for row, name in roster.names.items()}
    for record in records:
        if (record.team or not record.upload) and (record.id, record.name) in rows_by_identity:
            matches[record] = rows_by_identity[record.id, record.name]
    candidates = {record: {row} for record, row in matches.items()}
    if system != roster.system or system in (DIRECTORY, BRIGHTSPACE):
        common_words = _find_common_words(records)
        for record in records:
            if record not in matches:
                candidates[record] = _match_by_name(record, roster, common_words)
    return candidates


def _match_by_id(records: list[SubmissionRecord], system: str, roster: Roster) -> RowMatches:
    ids = {record: record.id for record in records}
    if system == MOODLE:
        if roster.system != MOODLE:
            return {}  # A participant number has no meaning outside its worksheet.
        # A team's number may equal a participant's number.
        return _filter_by_name(_join_on_id(ids, roster.ids), roster)
    if system == roster.system and system in (CANVAS, BLACKBOARD):
        return _join_on_id(ids, roster.ids)
    if system == DIRECTORY:  # The id may have been sanitized, but the name is the file's own.
        return _join_on_best_column({record: record.name for record in records}, roster)
    if system == BRIGHTSPACE:  # Some institutions put the username before the name.
        usernames = {record: record.name.partition(" ")[0] for record in records}
        matches = _join_on_best_column(usernames, roster)
        return _filter_by_name(matches, roster) if 2 * len(matches) > len(records) else {}
    matches = _join_on_best_column(ids, roster)
    if system == CANVAS and 2 * len(_filter_by_name(matches, roster)) <= len(records):
        return {}  # The sheet's ids are not Canvas's, and are equal only by coincidence.
    return matches


def _filter_by_name(matches: RowMatches, roster: Roster) -> RowMatches:
    """Drop the matches in which the record and the row have incompatible names."""
    return {
        record: row
        for record, row in matches.items()
        if not roster.names.get(row)
        or record.name == record.id
        or are_names_compatible(record.name, roster.names[row])
    }


def _match_by_name(record: SubmissionRecord, roster: Roster, common_words: set[str]) -> set[int]:
    """Match by the student number or the name inside a name such as `hw1-2024001-Ann Lee`."""
    if record.system in (DIRECTORY, BRIGHTSPACE):
        numbers = find_student_numbers(record.name) - common_words
        if numbered_rows := roster.find_rows_by_id(numbers):
            named_rows = roster.find_rows_named_in(record.name)
            return numbered_rows & named_rows if named_rows else numbered_rows
        if numbers and record.system == DIRECTORY and _has_student_numbers(roster):
            return set()  # a mistyped number, or a student of the same name in another class
    name = record.name.rpartition(" - ")[2] if record.system == BRIGHTSPACE else record.name
    name_words = [word for word in split_words(name) if word.isalpha() and word not in common_words]
    return roster.find_rows_by_name(name) or roster.find_rows_by_name(" ".join(name_words))


def _has_student_numbers(roster: Roster) -> bool:
    cells = (cell for column in roster.id_columns for cell in column.values())
    return any(find_student_numbers(cell) for cell in cells)


def _find_common_words(records: list[SubmissionRecord]) -> set[str]:
    """Find the words in every name, such as the assignment or the year, which identify nobody."""
    names = {record.name for record in records}
    if len(names) < 2:
        return set()
    return set.intersection(*({*split_words(name), *find_student_numbers(name)} for name in names))


def _join_on_best_column(ids: Mapping[SubmissionRecord, str], roster: Roster) -> RowMatches:
    """Use one id column for the whole class, since one student's login may be another's number."""
    matches_by_column = [_join_on_id(ids, column) for column in roster.id_columns]
    best_count = max(map(len, matches_by_column))
    best, *tied = [matches for matches in matches_by_column if len(matches) == best_count]
    return {
        record: row
        for record, row in best.items()
        if all(other.get(record, row) == row for other in tied)
    }


def _join_on_id[Left, Right](
    left_ids: Mapping[Left, str], right_ids: Mapping[Right, str]
) -> dict[Left, Right]:
    """Pair the keys whose ids are equal and unique. An exact match overrides a normalized one."""
    pairs: dict[Left, Right] = {}
    for normalize in (normalize_id, str):
        left_keys = _invert_unique(left_ids, normalize)
        right_keys = _invert_unique(right_ids, normalize)
        for student_id, left_key in left_keys.items():
            if student_id and student_id in right_keys:
                pairs[left_key] = right_keys[student_id]
    return pairs


def _invert_unique[Key](ids: Mapping[Key, str], normalize: Callable[[str], str]) -> dict[str, Key]:
    keys_by_id = defaultdict(list)
    for key, student_id in ids.items():
        keys_by_id[normalize(student_id)].append(key)
    return {student_id: keys[0] for student_id, keys in keys_by_id.items() if len(keys) == 1}
