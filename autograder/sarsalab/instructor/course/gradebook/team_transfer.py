"""Transfers the grades of Moodle teams to their members, once a worksheet names the members.

Without the worksheet, a team is imported as if it were a student. Its id is then the team's number,
which may also be the participant number of an unrelated student.
"""

from collections import defaultdict

from sarsalab.errors import UsageError
from sarsalab.instructor.course.gradebook.enrollment import Person
from sarsalab.instructor.course.gradebook.removed_students import SUBMISSION_ATTRIBUTES
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.lms.models import MOODLE
from sarsalab.instructor.lms.teams import normalize_team_name

# The values of a team's entry that all its members inherit.
INHERITED_FIELDS = ("comment", "override", "days_late", "extension")
HISTORY_SOURCE = "transfer from a team to its members"


def find_replaced_teams(
    gradebook: AssignmentGradebook, submissions: list[SubmissionRecord], *, has_roster: bool
) -> dict[str, list[SubmissionRecord]]:
    """Find the teams that were imported as students, and whose members the download now names.

    Args:
        gradebook: The assignment's gradebook.
        submissions: The download that is about to be imported.
        has_roster: Whether the download was read together with a grade sheet.

    Returns:
        The members' records, by the id that the team has in the course.

    Raises:
        UsageError: The worksheet is needed and missing.
    """
    records = {student_id: gradebook.get_lms_record(student_id) for student_id in gradebook.entries}
    moodle_records = {
        student_id: record for student_id, record in records.items() if record.system == MOODLE
    }
    is_moodle_download = any(submission.system == MOODLE for submission in submissions)
    if is_moodle_download and not has_roster and any(map(_is_team_member, moodle_records.values())):
        raise UsageError(
            f"{gradebook.assignment} was submitted by teams, and only Moodle's worksheet names "
            "their members. Pass it as --sheet again."
        )
    members_by_team_name = defaultdict(list)
    for submission in filter(_is_team_member, submissions):
        members_by_team_name[normalize_team_name(submission.team)].append(submission)
    return {
        student_id: members
        for student_id, record in moodle_records.items()
        if not _is_team_member(record)
        and (members := members_by_team_name.get(normalize_team_name(record.name)))
    }


def transfer_teams_to_members(
    gradebook: AssignmentGradebook, teams: dict[str, list[SubmissionRecord]], people: list[Person]
) -> dict[str, str]:
    """Replace each team with its members, without committing.

    Args:
        gradebook: The assignment's gradebook, open for writing.
        teams: The result of `find_replaced_teams`.
        people: The identified people of the download, which must be imported next.

    Returns:
        The id of the member who now holds the team's grades, by the id that the team had.

    Raises:
        UsageError: Every member of a team already has a submission.
    """
    if not teams:
        return {}
    ids_by_record = {person.record: person.student_id for person in people}
    member_ids = {
        team_id: [ids_by_record[record] for record in records] for team_id, records in teams.items()
    }
    individual_submitter_ids = gradebook.submitted_notebooks.keys() - teams.keys()
    new_ids = {}
    for team_id in teams:
        available_ids = set(member_ids[team_id]) - individual_submitter_ids
        if not available_ids:
            raise UsageError(
                f"{team_id} is a team, and each of its members also has a submission in the "
                f"course. Delete the team's directory in submitted/, and run "
                f"`nbgrader db student remove {team_id} --force`."
            )
        new_ids[team_id] = min(available_ids)

    team_values = {
        team_id: {
            name: getattr(gradebook.get_entry(team_id), name)
            for name in (*SUBMISSION_ATTRIBUTES, *INHERITED_FIELDS)
        }
        for team_id in teams
    }
    gradebook.move_submissions(new_ids, HISTORY_SOURCE)
    for team_id, values in team_values.items():
        for name in SUBMISSION_ATTRIBUTES:
            setattr(gradebook.get_or_create_entry(new_ids[team_id]), name, values[name])
        for member_id in member_ids[team_id]:
            for field in INHERITED_FIELDS:
                if values[field] is not None:
                    gradebook.set_entry_value(member_id, field, values[field], HISTORY_SOURCE)
    return new_ids


def _is_team_member(submission: SubmissionRecord) -> bool:
    return submission.team not in ("", submission.id)
