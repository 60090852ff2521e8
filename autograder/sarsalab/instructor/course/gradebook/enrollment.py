"""Decides which student of the course each submission and each row of a sheet belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sarsalab.errors import UsageError
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.roster import (
    COURSE_SCOPE,
    EMAIL,
    find_duplicate_students,
    generate_unused_id,
    get_name_key,
    get_personal_name,
    is_stable_id,
    list_display_id_pairs,
    store_shared_ids,
)
from sarsalab.instructor.course.gradebook.schema import Alias
from sarsalab.instructor.lms import GradeSheet, SubmissionRecord
from sarsalab.instructor.lms.extraction import sanitize_name
from sarsalab.instructor.lms.matching import match_rows
from sarsalab.instructor.lms.models import BLACKBOARD, BRIGHTSPACE, CANVAS, DIRECTORY, MOODLE
from sarsalab.instructor.lms.normalization import are_names_compatible, normalize_id
from sarsalab.instructor.lms.roster import Roster

EMAIL_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
# These systems never give one id to two people. Other ids may repeat in another section.
UNIQUE_ID_SYSTEMS = (CANVAS, BLACKBOARD, BRIGHTSPACE)


class Identifier(NamedTuple):
    """An `Alias.kind` and a value. Logins and student numbers have the kind `DIRECTORY`."""

    kind: str
    value: str


@dataclass
class Person:
    """Someone in a download, in a sheet, or in both.

    Attributes:
        lms_id: Their id in the download, or else in the sheet.
        name: Their full name, or "" if it is unknown.
        record: Their submission, if they have one in the download.
        row: The index of their row in the sheet, if they have one.
        other_ids: The sheet's other identifiers, which are valid in every assignment.
        student_id: Their id in the course, once `identify_people` has set it.
    """

    lms_id: Identifier
    name: str
    record: SubmissionRecord | None = None
    row: int | None = None
    other_ids: list[Identifier] = field(default_factory=list)
    student_id: str = ""

    @property
    def emails(self) -> set[str]:
        """Their email addresses."""
        return {value for kind, value in self.other_ids if kind == EMAIL}


def identify_people(
    gradebook: AssignmentGradebook,
    records: list[SubmissionRecord],
    sheet: GradeSheet | None,
    replaced_ids: Collection[str] = (),
) -> list[Person]:
    """Match everyone in a download and a sheet to a student of the course, or choose a new id.

    Args:
        gradebook: The assignment's gradebook, which is not changed.
        records: The download's submissions, with the LMS's ids.
        sheet: The grade sheet, if there is one.
        replaced_ids: The ids of teams that are about to be replaced by their members.

    Returns:
        The people, with distinct values of `student_id`. Those with a record come first.

    Raises:
        UsageError: An id that is unique in its LMS names someone else in the course.
    """
    people = _list_people(records, sheet.roster if sheet else None)
    matcher = _StudentMatcher(gradebook, replaced_ids)
    # Stronger evidence is used for everyone before weaker evidence is used for anyone.
    matcher.match_by_lms_id(people)
    matcher.match_by_other_ids(people)
    matcher.match_by_course_id(people)
    if sheet:
        matcher.match_rows_to_submissions(people, sheet.roster)
    matcher.match_by_name(people)
    matcher.assign_new_ids(people)
    return people


def enroll_people(gradebook: AssignmentGradebook, people: list[Person]) -> None:
    """Add the new students, and store everyone's name, email and aliases, without committing."""
    previous_pairs = list_display_id_pairs(gradebook)
    known_ids = {
        (alias.student_id, alias.kind, alias.value)
        for alias in gradebook.list_aliases(COURSE_SCOPE)
    }
    for person in people:
        student_id = person.student_id
        previous_alias = gradebook.aliases.get(student_id)
        previous_record = gradebook.get_entry(student_id).imported_record or {}
        has_earlier_work = gradebook.has_submission(student_id) or bool(previous_record)
        student = gradebook.get_or_create_student(student_id)
        if person.emails and not student.email:
            student.email = next(value for kind, value in person.other_ids if kind == EMAIL)

        previous_names = {previous_record.get("name", ""), previous_alias and previous_alias.name}
        if person.name:
            gradebook.set_student_name(student_id, person.name, previous_names)
        elif person.record and person.record.name != person.record.id:
            gradebook.set_student_name(student_id, person.record.name, ())
        # A sheet alone does not change the id under which earlier work is shown.
        if person.record or not has_earlier_work:
            name = person.name or (previous_alias.name if previous_alias else "")
            gradebook.set_alias(student_id, *person.lms_id, name)
        for kind, value in person.other_ids:
            if (student_id, kind, value) not in known_ids:
                gradebook.add_course_alias(student_id, kind, value, person.name)
    store_shared_ids(gradebook, previous_pairs)


def _list_people(records: list[SubmissionRecord], roster: Roster | None) -> list[Person]:
    people = [
        Person(Identifier(record.system, record.id), get_personal_name(record), record)
        for record in records
    ]
    if len(people) > 1 and len({person.name for person in people}) == 1:
        for person in people:  # This is the word for an anonymous participant in some language.
            person.name = ""
    if roster is None:
        return people
    rows = match_rows(records, roster)
    for person, record in zip(people, records, strict=True):
        person.row = rows.get(record)
    for row in sorted(roster.ids.keys() - set(rows.values())):
        people.append(
            Person(Identifier(roster.system, sanitize_name(roster.ids[row])), "", row=row)
        )
    for person in people:
        if person.row is not None:
            person.name = roster.names.get(person.row) or person.name
            person.other_ids = _list_row_identifiers(roster, person.row)
    counts = Counter(identifier for person in people for identifier in person.other_ids)
    for person in people:  # A value in several rows, such as "n/a", identifies nobody.
        person.other_ids = [other_id for other_id in person.other_ids if counts[other_id] == 1]
    return people


def _list_row_identifiers(roster: Roster, row: int) -> list[Identifier]:
    own_id = roster.ids[row]
    cells = [column[row] for column in roster.other_ids]
    identifiers = [
        Identifier(EMAIL, cell.casefold())
        for cell in (*cells, *(column.cells[row] for column in roster.other_columns))
        if EMAIL_ADDRESS.fullmatch(cell)
    ]
    if roster.system == MOODLE:
        cells.pop()  # "Participant 11"
    elif roster.system == CANVAS:
        identifiers.append(Identifier(CANVAS, own_id))
        cells = [cell for cell in cells if cell != own_id]
    else:
        cells.append(own_id)
    identifiers += [Identifier(DIRECTORY, normalize_id(cell)) for cell in cells if cell]
    return list(dict.fromkeys(identifiers))


class _StudentMatcher:
    """Sets `Person.student_id`. No student is matched to two people."""

    def __init__(self, gradebook: AssignmentGradebook, replaced_ids: Collection[str]) -> None:
        self._gradebook = gradebook
        aliases = gradebook.list_aliases()
        self._main_ids = find_duplicate_students(aliases)
        self._matched_ids = set(replaced_ids)
        known_ids = gradebook.students.keys() | gradebook.list_submitter_ids()
        self._known_ids = known_ids - gradebook.find_single_assignment_ids(replaced_ids)
        self._aliases: dict[str, list[Alias]] = defaultdict(list)
        self._ids_by_identifier: dict[Identifier, set[str]] = defaultdict(set)
        for alias in aliases:
            self._aliases[alias.student_id].append(alias)
            if self._is_valid_here(alias):
                identifier = Identifier(alias.kind, alias.value)
                self._ids_by_identifier[identifier].add(alias.student_id)

    def match_by_lms_id(self, people: list[Person]) -> None:
        for person in people:
            student_ids = self._ids_by_identifier[person.lms_id]
            if self._match_first(person, student_ids):
                continue
            available_ids = sorted(student_ids - self._matched_ids)
            if available_ids and person.lms_id.kind in UNIQUE_ID_SYSTEMS:
                raise UsageError(
                    f"In this course, the {person.lms_id.kind} id {person.lms_id.value} is "
                    f"{self._gradebook.get_student_name(available_ids[0])}, but here it is "
                    f"{person.name}. If they are one person, enter the new name for the student "
                    f"{available_ids[0]} under Manage Students in formgrader. For another term or "
                    "institution, create a course with `sarsalab rollover`."
                )

    def match_by_other_ids(self, people: list[Person]) -> None:
        for person in people:
            identifiers = list(person.other_ids)
            if person.lms_id.kind in (DIRECTORY, BLACKBOARD):
                identifiers.append(Identifier(DIRECTORY, normalize_id(person.lms_id.value)))
            for identifier in identifiers:
                self._match_first(person, self._ids_by_identifier[identifier])

    def match_by_course_id(self, people: list[Person]) -> None:
        """Match the ids that the instructor chose: file names, and students added in nbgrader."""
        ids_by_lms_id = defaultdict(set)
        for student_id, alias in self._gradebook.aliases.items():
            ids_by_lms_id[alias.value].add(student_id)
        for person in people:
            kind, value = person.lms_id
            if kind == DIRECTORY and len(ids_by_lms_id[value]) == 1:
                self._match_first(person, ids_by_lms_id[value])
            kinds = {alias.kind for alias in self._aliases[value]}
            if value in self._known_ids and (kind == DIRECTORY or kinds <= {DIRECTORY}):
                self._match_first(person, [value])

    def match_rows_to_submissions(self, people: list[Person], roster: Roster) -> None:
        """Match rows to the work that the course has from the exchange or from another download."""
        people_by_row = {person.row: person for person in people if not person.student_id}
        gradebook = self._gradebook
        ids_by_record = {}
        for student_id in gradebook.entries.keys() | gradebook.list_submitter_ids():
            record = gradebook.get_lms_record(student_id)
            ids_by_record[record] = student_id
            if student_id not in gradebook.aliases and not gradebook.has_submission(student_id):
                del ids_by_record[record]
                ids_by_record[replace(record, system=DIRECTORY, name=student_id)] = student_id
        for record, row in match_rows(ids_by_record, roster).items():
            if (person := people_by_row.get(row)) and not person.record:
                self._match_first(person, [ids_by_record[record]])

    def match_by_name(self, people: list[Person]) -> None:
        ids_by_name = defaultdict(set)
        for student_id in self._known_ids:
            for name in self._list_names(student_id):
                ids_by_name[get_name_key(name)].add(self._main_ids.get(student_id, student_id))
        name_keys = [get_name_key(person.name) for person in people]
        name_counts = Counter(name_keys)
        for person, name_key in zip(people, name_keys, strict=True):
            student_ids = ids_by_name[name_key]
            if name_key and name_counts[name_key] == len(student_ids) == 1:
                [student_id] = student_ids
                if not self._has_other_identifiers(person, student_id):
                    self._match_first(person, student_ids)

    def assign_new_ids(self, people: list[Person]) -> None:
        reserved_ids = self._known_ids | self._gradebook.list_removed_ids()
        used_ids = {student_id.casefold() for student_id in reserved_ids}
        new_people = [person for person in people if not person.student_id]
        # Everyone whose own id is available gets it, before any suffix is chosen.
        for person in sorted(new_people, key=lambda new: new.lms_id.value.casefold() in used_ids):
            person.student_id = generate_unused_id(person.lms_id.value, used_ids)
            used_ids.add(person.student_id.casefold())

    def _match_first(self, person: Person, student_ids: Iterable[str]) -> bool:
        """Match the first student who may be `person`, and return whether `person` is matched."""

        def get_priority(student_id: str) -> tuple[bool, bool, str]:
            is_listed = student_id in self._gradebook.aliases
            return not is_listed, student_id in self._main_ids, student_id

        for student_id in sorted(student_ids, key=get_priority):
            if person.student_id:
                break
            if student_id not in self._matched_ids and self._may_be_student(person, student_id):
                person.student_id = student_id
                self._matched_ids.add(student_id)
        return bool(person.student_id)

    def _may_be_student(self, person: Person, student_id: str) -> bool:
        stored_ids = {Identifier(alias.kind, alias.value) for alias in self._aliases[student_id]}
        emails = {value for kind, value in stored_ids if kind == EMAIL}
        if emails & person.emails:
            return True
        if person.lms_id.kind in UNIQUE_ID_SYSTEMS and person.lms_id in stored_ids:
            # A second identifier, or the same upload, shows that only the name has changed.
            own_values = {person.lms_id.value, normalize_id(person.lms_id.value)}
            other_ids = {other for other in person.other_ids if other.value not in own_values}
            upload = self._gradebook.get_submission(student_id).upload
            if other_ids & stored_ids or (
                upload and person.record and person.record.upload == upload
            ):
                return True
        elif emails and person.emails:
            return False
        names = self._list_names(student_id)
        if not person.name or not names or person.name in names:
            return True
        return any(are_names_compatible(person.name, name) for name in names)

    def _list_names(self, student_id: str) -> set[str]:
        """Return the full names from downloads and sheets, and any that the instructor entered."""
        aliases = self._aliases[student_id]
        names = {alias.name for alias in aliases if alias.name}
        student = self._gradebook.students.get(student_id)
        # Otherwise the stored name may be the abbreviation or the group name of a download.
        if student and student.full_name and (names or not aliases):
            names.add(student.full_name)
        return names

    def _has_other_identifiers(self, person: Person, student_id: str) -> bool:
        """Return whether both have identifiers of some kind, and none of those is equal."""
        identifiers = {person.lms_id, *person.other_ids}
        stored_ids = {
            Identifier(alias.kind, alias.value)
            for alias in self._aliases[student_id]
            if self._is_valid_here(alias)
        }
        shared_kinds = {kind for kind, _ in identifiers} & {kind for kind, _ in stored_ids}
        return bool(shared_kinds - {kind for kind, _ in identifiers & stored_ids})

    def _is_valid_here(self, alias: Alias) -> bool:
        return alias.scope == self._gradebook.assignment or is_stable_id(alias.kind, alias.value)
