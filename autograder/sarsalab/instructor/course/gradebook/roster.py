"""Who the students of a course are, and under which ids the LMS and the instructor know them.

A student has one id in the course, which nbgrader's tables and `submitted/` use, and any number of
aliases. For each assignment that lists the student, one alias holds their id in that download or
sheet. The output of `sarsalab grade` shows that id.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from sarsalab.instructor.course.gradebook.repository import (
    DISPLAY_IDS_KEY,
    SHARED_IDS_KEY,
    AssignmentGradebook,
)
from sarsalab.instructor.course.gradebook.schema import Alias
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.lms.models import BRIGHTSPACE, CANVAS, DIRECTORY, MOODLE
from sarsalab.instructor.lms.normalization import generate_name_keys, is_team_name, split_words

COURSE_SCOPE = ""  # The `Alias.scope` of an identifier from a sheet's other columns.
EMAIL = "email"  # An `Alias.kind`. The others are the values of `SubmissionRecord.system`.
MAX_NAME_SUFFIX_LENGTH = 40
# What Moodle writes instead of a name during anonymous marking.
ANONYMOUS_NAME = re.compile(r"(participante?|teilnehmer\S*|参与者|參與者)[ \d]*", re.IGNORECASE)


def is_stable_id(system: str, lms_id: str) -> bool:
    """Return whether `lms_id` denotes the same person in every assignment."""
    return system != MOODLE and not lms_id.startswith("anon_")


def is_placeholder(alias: Alias) -> bool:
    """Return whether `alias` stands for anonymous work, or a team whose members are unknown."""
    return not is_stable_id(alias.kind, alias.value) and (
        not alias.name or is_team_name(alias.name)
    )


def get_personal_name(record: SubmissionRecord) -> str:
    """Return the record's name if it reliably is its student's full name, and otherwise ""."""
    if record.system == DIRECTORY or record.name == record.id:
        return ""
    if record.system == MOODLE and ANONYMOUS_NAME.fullmatch(record.name):
        return ""
    if record.system == CANVAS and " " not in record.name:  # "leeann", or a group's name
        return ""
    if record.system == BRIGHTSPACE and (record.team or " - " in record.name):
        return ""
    return record.name


def get_name_key(name: str) -> str:
    """Return a key that is equal for a name's spellings with the family name first or last."""
    return min(generate_name_keys(name), default="")


def compute_display_ids(gradebook: AssignmentGradebook) -> dict[str, str]:
    """Compute the ids that `grades.csv`, the output directory and `--marks` use.

    Args:
        gradebook: The assignment's gradebook.

    Returns:
        A distinct id for each student, by their id in the course. It is their id in the
        assignment's download or sheet. If several students have the same, whoever had it first
        keeps it, and the others' names are appended.
    """
    lms_ids = list_lms_ids(gradebook)
    shared_ids = find_shared_ids(gradebook, lms_ids)
    display_ids = {
        student_id: lms_id for student_id, lms_id in lms_ids.items() if lms_id not in shared_ids
    }
    for student_id, (lms_id, display_id) in (gradebook.get_state(DISPLAY_IDS_KEY) or {}).items():
        if lms_ids.get(student_id) == lms_id and display_id not in display_ids.values():
            display_ids[student_id] = display_id
    used_ids = {*lms_ids.values(), *shared_ids, *display_ids.values()}
    for student_id in sorted((gradebook.students.keys() | lms_ids.keys()) - display_ids.keys()):
        display_id = lms_ids.get(student_id, student_id)
        if display_id in used_ids:
            display_id = append_student_name(gradebook, student_id, display_id)
        display_ids[student_id] = generate_unused_id(display_id, used_ids)
        used_ids.add(display_ids[student_id])
    return display_ids


def append_student_name(gradebook: AssignmentGradebook, student_id: str, lms_id: str) -> str:
    """Return an id such as "11-ann-lee"."""
    words = split_words(gradebook.get_student_name(student_id))
    return f"{lms_id}-{'-'.join(words)[:MAX_NAME_SUFFIX_LENGTH]}"


def list_display_id_pairs(gradebook: AssignmentGradebook) -> dict[str, list[str]]:
    """Return [LMS id, display id] for every student of this assignment."""
    display_ids = compute_display_ids(gradebook)
    return {
        student_id: [lms_id, display_ids[student_id]]
        for student_id, lms_id in list_lms_ids(gradebook).items()
    }


def store_shared_ids(gradebook: AssignmentGradebook, previous_pairs: dict[str, list[str]]) -> None:
    """Record the ids that several students have, so that no id that was shown changes.

    Args:
        gradebook: The assignment's gradebook, after an enrollment.
        previous_pairs: The value of `list_display_id_pairs` before that enrollment.
    """
    shared_ids = find_shared_ids(gradebook, list_lms_ids(gradebook))
    gradebook.set_state(SHARED_IDS_KEY, sorted(shared_ids) or None)

    def store_pairs(pairs: dict[str, list[str]]) -> None:
        shared_pairs = {key: pair for key, pair in pairs.items() if pair[0] in shared_ids}
        gradebook.set_state(DISPLAY_IDS_KEY, shared_pairs or None)

    store_pairs(previous_pairs)
    store_pairs(list_display_id_pairs(gradebook))  # This adds the new students.


def list_lms_ids(gradebook: AssignmentGradebook) -> dict[str, str]:
    """Return the id in the download, sheet or exchange of every student of this assignment."""
    submitter_ids = gradebook.list_submitter_ids() | gradebook.submitted_notebooks.keys()
    lms_ids = {student_id: student_id for student_id in submitter_ids}
    return lms_ids | {student_id: alias.value for student_id, alias in gradebook.aliases.items()}


def find_shared_ids(gradebook: AssignmentGradebook, lms_ids: dict[str, str]) -> set[str]:
    """Return the values of `lms_ids` that several students have, or had before one was removed."""
    counts = Counter(lms_ids.values())
    shared_ids = {lms_id for lms_id, count in counts.items() if count > 1}
    return shared_ids.union(gradebook.get_state(SHARED_IDS_KEY) or [])


def generate_unused_id(base_id: str, used_ids: Collection[str]) -> str:
    """Return `base_id`, with the suffix "-2", "-3" and so on if it is in `used_ids`."""
    new_id = base_id
    number = 1
    while new_id in used_ids or new_id.casefold() in used_ids:
        number += 1
        new_id = f"{base_id}-{number}"
    return new_id


def find_duplicate_students(aliases: Iterable[Alias]) -> dict[str, str]:
    """Find the people who have several ids in the course, each for other assignments.

    Format 2 gave a Moodle student a new id in each assignment, and anonymous work has an id of its
    own. Such ids are one person if they share an email address, or share a name that nobody else
    in any of their assignments has.

    Args:
        aliases: All the aliases of the course.

    Returns:
        The person's main id, for each of their other ids.
    """
    scopes = defaultdict(set)
    emails = defaultdict(set)
    ids_by_email = defaultdict(set)
    ids_by_name = defaultdict(set)
    for alias in aliases:
        if alias.kind == EMAIL:
            emails[alias.student_id].add(alias.value)
            ids_by_email[alias.value].add(alias.student_id)
        elif alias.scope != COURSE_SCOPE:
            scopes[alias.student_id].add(alias.scope)
            if alias.kind == MOODLE and alias.name:
                ids_by_name[alias.name].add(alias.student_id)

    main_ids: dict[str, str] = {}
    for student_ids in (*ids_by_email.values(), *ids_by_name.values()):
        group = {main_ids.get(student_id, student_id) for student_id in student_ids}
        group_scopes = [scope for student_id in group for scope in scopes[student_id]]
        group_emails = [emails[student_id] for student_id in group if emails[student_id]]
        has_conflicting_emails = group_emails and not set.intersection(*group_emails)
        if len(group) == 1 or len(set(group_scopes)) < len(group_scopes) or has_conflicting_emails:
            continue
        main_id = min(group, key=lambda student_id: (-len(scopes[student_id]), student_id))
        scopes[main_id] = set(group_scopes)
        emails[main_id] = set().union(*group_emails)
        for student_id in student_ids | group:
            main_ids[student_id] = main_id
    for student_id in main_ids:
        while main_ids[main_ids[student_id]] != main_ids[student_id]:
            main_ids[student_id] = main_ids[main_ids[student_id]]
    return {
        student_id: main_id for student_id, main_id in main_ids.items() if student_id != main_id
    }
