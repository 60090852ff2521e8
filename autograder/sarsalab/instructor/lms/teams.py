"""Give a team's submission to each of its members, whom only the grade sheet identifies."""

import re
import unicodedata
from collections import defaultdict

from sarsalab.errors import UsageError
from sarsalab.instructor.lms.models import (
    BRIGHTSPACE,
    DIRECTORY,
    MOODLE,
    Attempt,
    SubmissionRecord,
)
from sarsalab.instructor.lms.normalization import is_team_name
from sarsalab.instructor.lms.roster import ColumnCells, Roster


def expand_teams(attempts: list[Attempt], roster: Roster | None) -> list[Attempt]:
    """Replace every team's attempt with one attempt per member.

    Returns:
        The new attempts. A team that the roster does not list remains one attempt, with a note.

    Raises:
        UsageError: Two teams have the same name, or the names fit both teams and students.
    """
    team_column = _find_team_column(attempts, roster) if roster else {}
    if not roster or not team_column:
        # A Moodle assignment has only teams or only individuals, so "Team 1" implies that
        # "The Owls" is a team too.
        names = [attempt.record.name for attempt in attempts if attempt.record.system == MOODLE]
        is_team_assignment = 4 * sum(map(is_team_name, names)) > len(names)
        return [mark_unresolved_team(attempt, roster, is_team_assignment) for attempt in attempts]

    rows_by_team = defaultdict(list)
    for row, team in team_column.items():
        rows_by_team[normalize_team_name(team)].append(row)
    result = []
    expanded_teams = set()
    for attempt in attempts:
        team_key = normalize_team_name(_get_team_name(attempt.record))
        if not team_key or team_key not in rows_by_team:
            result.append(mark_unresolved_team(attempt, roster, is_known_team=True))
            continue
        member_rows = rows_by_team[team_key]
        if team_key in expanded_teams or len({team_column[row] for row in member_rows}) > 1:
            raise UsageError(
                f"Two teams have a name like {attempt.record.name!r}, so their members cannot be "
                "distinguished. Rename one, and download the submissions and the sheet again."
            )
        expanded_teams.add(team_key)
        if _has_nonmember_number(attempt.record, roster, member_rows):
            attempt = attempt.replace_record(upload="")
        for row in member_rows:
            result.append(
                attempt.replace_record(
                    id=roster.ids[row], name=roster.get_name(row), team=team_column[row]
                )
            )
    return result


def mark_unresolved_team(attempt: Attempt, roster: Roster | None, is_known_team: bool) -> Attempt:
    """Record that an attempt comes from a team whose members are unknown, if it does.

    Args:
        attempt: An attempt that matches no team in the sheet.
        roster: If its name contains the name of a student in here, it is not a team.
        is_known_team: Whether it is a team even if its name does not look like one.

    Returns:
        The attempt with a team name and a note, or unchanged.
    """
    record = attempt.record
    team = _get_team_name(record)
    if record.system == DIRECTORY or (roster and roster.find_rows_named_in(team)):
        return attempt
    if not is_known_team and not is_team_name(team):
        return attempt
    if record.system == MOODLE:  # The team's number must not be used as a participant number.
        note = "A team. Its members get the grade once --sheet is a worksheet that lists the team."
        return attempt.replace_record(note, id=team, team=team, upload="")
    note = f"The work of {team}, whose other members the download does not name."
    return attempt.replace_record(note, team=team)


def normalize_team_name(team: str) -> str:
    """Remove case, and the characters that the systems drop from file names."""
    return re.sub(r"""[\s_&<>"`|':\\/*?]""", "", unicodedata.normalize("NFKC", team).casefold())


def _find_team_column(attempts: list[Attempt], roster: Roster) -> ColumnCells:
    """Find the column that contains at least half of the names in the download."""
    records = [attempt.record for attempt in attempts]
    team_keys = [normalize_team_name(_get_team_name(record)) for record in records]
    for header, cells in roster.other_columns:
        # Moodle's header may be in any language.
        if roster.system != MOODLE and not is_team_name(header):
            continue
        column_keys = {normalize_team_name(cell) for cell in cells.values()} - {""}
        match_count = sum(key in column_keys for key in team_keys)
        if 2 * match_count < len(records):
            continue
        file_stems = [record.name for record in records if record.system == DIRECTORY]
        if 2 * len(roster.find_rows_by_id(file_stems)) < len(records):
            return cells
        if match_count == len(records) and is_team_name(header):
            raise UsageError(
                f"The submissions' names fit both the sheet's ids and its column {header!r}. "
                "If they name students, remove that column. If they name teams, rename the teams."
            )
    return {}


def _get_team_name(record: SubmissionRecord) -> str:
    # Brightspace appends the name of the member who submitted.
    return record.name.partition(" - ")[0] if record.system == BRIGHTSPACE else record.name


def _has_nonmember_number(team: SubmissionRecord, roster: Roster, member_rows: list[int]) -> bool:
    """Early Moodle 4.1 releases give a team's feedback to the participant with the same number."""
    if not team.system == roster.system == MOODLE:
        return False
    return any(number == team.id and row not in member_rows for row, number in roster.ids.items())
