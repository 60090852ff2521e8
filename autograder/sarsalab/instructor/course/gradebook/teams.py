"""Which students share a submission, as an LMS team or as partners in a manual grades file."""

from collections.abc import Mapping

lazy from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
lazy from sarsalab.instructor.course.gradebook.schema import Entry


def find_teams(entries: Mapping[str, Entry]) -> dict[str, set[str]]:
    """Map each student who is in a team to all its members. Partner links are transitive."""
    teams: dict[str, set[str]] = {}
    for student_id, entry in entries.items():
        linked_ids = set(entry.partners or [])
        if entry.team_submitter_id:
            linked_ids.add(entry.team_submitter_id)
        if not linked_ids:
            continue
        team: set[str] = set()
        for member_id in (student_id, *linked_ids):
            team |= teams.get(member_id, {member_id})
        teams.update(dict.fromkeys(team, team))
    return teams


def find_team_authors(gradebook: AssignmentGradebook) -> dict[str, list[str]]:
    """Find whose submission counts for each student who is in a team.

    Readable submissions take precedence over unreadable ones, and then a student's own submission
    over a partner's.

    Args:
        gradebook: The assignment's gradebook.

    Returns:
        For each team member, the sorted ids of the candidate authors: none if no member has
        submitted, and several if the choice is ambiguous.
    """
    authors = {}
    for student_id, team in find_teams(gradebook.entries).items():
        submitter_ids = sorted(filter(gradebook.has_submission, team))
        readable_ids = [
            submitter_id
            for submitter_id in submitter_ids
            if not gradebook.get_entry(submitter_id).is_unreadable
        ]
        candidate_ids = readable_ids or submitter_ids
        authors[student_id] = [student_id] if student_id in candidate_ids else candidate_ids
    return authors
