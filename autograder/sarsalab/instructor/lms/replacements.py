"""Apply files that the instructor added to a download, such as submissions sent by email."""

from dataclasses import replace
from pathlib import Path

from sarsalab.errors import UsageError
from sarsalab.instructor.lms.matching import find_possible_rows, match_rows
from sarsalab.instructor.lms.models import DIRECTORY, Attempt, SubmissionRecord, has_code_suffix
from sarsalab.instructor.lms.normalization import find_student_numbers, split_words
from sarsalab.instructor.lms.roster import Roster

_MAX_LISTED_STUDENTS = 5


def get_replacements_directory(download: Path) -> Path:
    """Return the path of `<download>-replacements`, which is next to the download."""
    download = download.resolve()
    stem = download.name if download.is_dir() else download.stem
    return download.parent / f"{stem}-replacements"


def apply_replacements(
    attempts: list[Attempt], added_attempts: list[Attempt], roster: Roster | None
) -> list[Attempt]:
    """Replace the files of the student, or the team, that each added file names.

    Args:
        attempts: The attempts in the download.
        added_attempts: The instructor's files, grouped by name.
        roster: The sheet's students, including those who submitted nothing.

    Returns:
        The attempts. An added file that replaces nothing is appended as a student of its own.

    Raises:
        UsageError: An added file's name is ambiguous, or a student has two added files.
    """
    students = _merge_students(attempts, roster)
    teams = {index: item.record.team for index, item in enumerate(attempts) if item.record.team}
    attempts_by_index = dict(enumerate(attempts))
    unmatched = []
    for added in added_attempts:
        has_code = any(has_code_suffix(file.path.name) for file in added.files)
        owners = _find_owners(added.record, students, teams) if has_code else set()
        if not owners:
            cause = "names no student" if has_code else "contains no code"
            note = f"An added file that {cause}, so it replaces nothing."
            unmatched.append(added.replace_record(note))
        for index in owners:
            attempt = attempts_by_index.get(index)
            if not attempt:  # The student is in the sheet, but not in the download.
                assert roster
                record = SubmissionRecord(
                    students.ids[index], students.get_name(index), Path(), False, roster.system
                )
                attempt = Attempt(record, ())
            if attempt.record.replaced:
                student = students.describe_student(index)
                raise UsageError(f"There are two added files for {student}. Keep one.")
            note = f"Graded on the added {added.files[0].path.parts[0]}."
            attempt = attempt.replace_record(note, replaced=True, reason=None)
            attempts_by_index[index] = replace(attempt, files=added.files)
    return [*attempts_by_index.values(), *unmatched]


def _merge_students(attempts: list[Attempt], roster: Roster | None) -> Roster:
    """Build a roster whose rows are the indices of `attempts`, then the sheet's other students."""
    records = [attempt.record for attempt in attempts]
    ids = {index: record.id for index, record in enumerate(records)}
    names = {index: record.name for index, record in enumerate(records)}
    if not roster:
        return Roster(DIRECTORY, ids, names)
    matches = match_rows(records, roster)
    index_by_row = {row: len(records) + row for row in roster.ids}
    for index, record in enumerate(records):
        if record in matches:
            index_by_row[matches[record]] = index
    ids = {index_by_row[row]: student_id for row, student_id in roster.ids.items()} | ids
    names |= {index_by_row[row]: name for row, name in roster.names.items() if name}
    other_ids = [
        {index_by_row[row]: cell for row, cell in column.items()} for column in roster.id_columns
    ]
    return Roster(DIRECTORY, ids, names, other_ids)


def _find_owners(added: SubmissionRecord, students: Roster, teams: dict[int, str]) -> set[int]:
    """Find the one student or one team that `added` names. An uncertain match is an error."""
    words = split_words(added.name)
    rows_by_word = students.find_rows_by_id(words)
    rows = students.find_rows_by_id([added.name]) | students.find_rows_by_name(added.name)
    rows |= {row for row, team in teams.items() if split_words(team) == words}
    if not rows:  # The name may contain both an id and a name, or a student number.
        if named_rows := students.find_rows_named_in(added.name):
            rows = rows_by_word & named_rows
        else:
            rows = students.find_rows_by_id(find_student_numbers(added.name))
    if len({teams.get(row, row) for row in rows}) == 1:
        return rows | {row for row, team in teams.items() if team == teams.get(min(rows))}

    possible_rows = sorted(rows or find_possible_rows(added, students) | rows_by_word)
    if not possible_rows:
        return set()
    candidates = " or ".join(map(students.describe_student, possible_rows[:_MAX_LISTED_STUDENTS]))
    example = f"{students.ids[possible_rows[0]]} {students.get_name(possible_rows[0])}.ipynb"
    raise UsageError(
        f"The added file {added.name!r} may be meant for {candidates}. Name it with its student's "
        f"id and name, such as '{example}'."
    )
