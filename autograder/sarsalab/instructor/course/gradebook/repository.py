"""The gradebook's rows for one assignment, loaded into memory."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    URL,
    ColumnElement,
    Engine,
    NullPool,
    cast,
    create_engine,
    delete,
    inspect,
    null,
    or_,
    select,
    text,
    union,
)
from sqlalchemy import Text as TextType
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import InstrumentedAttribute, Session

from sarsalab.engine.result import round_points
from sarsalab.errors import UsageError
from sarsalab.i18n import Text
from sarsalab.instructor.course.calendar import Calendar
from sarsalab.instructor.course.gradebook.history import FieldValue, append_change
from sarsalab.instructor.course.gradebook.row_loading import load_untracked_rows
from sarsalab.instructor.course.gradebook.schema import (
    MAX_NAME_LENGTH,
    Alias,
    Assignment,
    Change,
    Comment,
    Entry,
    Grade,
    Model,
    Notebook,
    State,
    Student,
    SubmittedAssignment,
    SubmittedNotebook,
)
from sarsalab.instructor.course.gradebook.teams import find_teams
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.lms import SubmissionRecord

NBGRADER_SYSTEM = "nbgrader"  # The `SubmissionRecord.system` of work that is not from a download.
# The keys of an assignment's `State`.
STAGED_CHANGES_KEY = "staged_changes"
COPIED_DUE_DATE_KEY = "copied_due_date"  # The date that sarsalab last wrote to nbgrader's column.
MARKS_FILES_KEY = "marks_files"
SHARED_IDS_KEY = "shared_ids"  # The ids that several students have had in their LMS.
DISPLAY_IDS_KEY = "display_ids"  # [LMS id, display id] of each student who has a shared id.
CELL_QUERY = text("""
    SELECT cell.id, cell.name, cell.type, COALESCE(graded.max_score, task.max_score)
    FROM base_cell cell
    LEFT JOIN grade_cells graded ON graded.id = cell.id
    LEFT JOIN task_cells task ON task.id = cell.id
    WHERE cell.notebook_id = :notebook_id ORDER BY cell.name
""")


class NotReleasedError(UsageError):
    """The gradebook does not contain the assignment."""


class _Cell(NamedTuple):
    id: str
    grade_id: str
    cell_type: str
    points: float | None


class AssignmentGradebook:
    """The students, grades and entries of one assignment.

    Get an instance from `transactions`. Changes are made to the loaded rows, and `commit` stores
    them in one transaction.

    Attributes:
        course: The course that the gradebook belongs to.
        assignment: The name of the assignment.
        cell_points: The points of each graded cell, by grade id.
        max_grade: The total points of the exercises and the written questions.
        students: All students of the course, by id.
        submitted_notebooks: The graded submissions, by student id.
        entries: sarsalab's own data, by student id.
        removed_entries: The entries of students who have been removed with nbgrader.
        aliases: Each student's id in this assignment's download or sheet, by student id.
        staged_changes: The changes to `submitted/` that `staged_files` has yet to carry out.
        is_writable: Whether the gradebook can commit.
    """

    def __init__(self, course: Course, assignment: str, *, is_writable: bool) -> None:
        self.course = course
        self.assignment = assignment
        self.is_writable = is_writable
        self._engine = _get_engine(course.db_url)
        self._session = Session(self._engine, expire_on_commit=False, autoflush=False)
        self._selected_ids: set[str] | None = None

    def load(self, student_id: str | None = None) -> None:
        """Load the rows, discarding uncommitted changes.

        Args:
            student_id: If given, a reader loads only this student and their team.

        Raises:
            NotReleasedError: The database or the assignment does not exist.
        """
        session = self._session
        session.expunge_all()
        with translate_database_errors(self.course):
            row = None
            if not is_missing_file(self._engine.url):
                if self._engine.dialect.name == "sqlite":
                    # The driver begins a transaction only to write, so reads could span a commit.
                    session.execute(text("BEGIN IMMEDIATE" if self.is_writable else "BEGIN"))
                query = (
                    select(Assignment, Notebook)
                    .join(Notebook)
                    .where(Assignment.name == self.assignment, Notebook.name == self.assignment)
                )
                row = session.execute(query).first()
            if row is None:
                raise NotReleasedError(
                    f"The gradebook does not contain {self.assignment}. "
                    f"Run `sarsalab release {self.course.root}` first."
                )
            self._assignment_row: Assignment = row[0]
            self._notebook_row: Notebook = row[1]
            self._load_cells()
            self._selected_ids = None if student_id is None else self._find_linked_ids(student_id)
            self._load_student_rows()
            states = self._load_rows(State, State.assignment == self.assignment)
            self._states = {state.key: state for state in states}
            self.staged_changes: dict[str, Literal["install", "remove"]] = dict(
                self.get_state(STAGED_CHANGES_KEY) or {}
            )
            session.commit()  # This releases the database's lock.

    def _load_rows[Row: Model](
        self, model: type[Row], *conditions: ColumnElement[bool]
    ) -> list[Row]:
        if self.is_writable:
            return list(self._session.scalars(select(model).where(*conditions)))
        return load_untracked_rows(self._session.connection(), model, *conditions)

    def _load_student_rows(self) -> None:
        def filter_students(column: InstrumentedAttribute[str]) -> list[ColumnElement[bool]]:
            return [] if self._selected_ids is None else [column.in_(self._selected_ids)]

        students = self._load_rows(Student, *filter_students(Student.id))
        self.students = {student.id: student for student in students}
        self.entries: dict[str, Entry] = {}
        self.removed_entries: dict[str, Entry] = {}
        for entry in self._load_rows(
            Entry, Entry.assignment == self.assignment, *filter_students(Entry.student_id)
        ):
            entries = self.entries if entry.student_id in self.students else self.removed_entries
            entries[entry.student_id] = entry
        if self.is_writable:
            self._session.execute(delete(Alias).where(Alias.student_id.not_in(select(Student.id))))
        aliases = self._load_rows(
            Alias, Alias.scope == self.assignment, *filter_students(Alias.student_id)
        )
        self.aliases = {
            alias.student_id: alias for alias in aliases if alias.student_id in self.students
        }

        notebook_conditions = [SubmittedNotebook.notebook_id == self._notebook_row.id]
        if self.is_writable:
            notebooks = self._load_rows(SubmittedNotebook, *notebook_conditions)
        else:
            notebooks = self._load_untracked_notebooks(
                SubmittedAssignment.assignment_id == self._assignment_row.id,
                *filter_students(SubmittedAssignment.student_id),
            )
        self.submitted_notebooks = {
            notebook.submitted_assignment.student_id: notebook for notebook in notebooks
        }

    def _load_untracked_notebooks(
        self, *submission_conditions: ColumnElement[bool]
    ) -> list[SubmittedNotebook]:
        """Load the notebooks with their relationships. Comments without a text are omitted."""
        submissions = {
            submission.id: submission
            for submission in self._load_rows(SubmittedAssignment, *submission_conditions)
        }
        submission_ids = select(SubmittedAssignment.id).where(*submission_conditions)
        conditions = (
            SubmittedNotebook.notebook_id == self._notebook_row.id,
            SubmittedNotebook.assignment_id.in_(submission_ids),
        )
        notebooks = {
            notebook.id: notebook for notebook in self._load_rows(SubmittedNotebook, *conditions)
        }
        for notebook in notebooks.values():
            notebook.submitted_assignment = submissions[notebook.assignment_id]
            notebook.grades = []
            notebook.comments = []
        notebook_ids = select(SubmittedNotebook.id).where(*conditions)
        # With the cells' ids, the database can use nbgrader's index of (cell, notebook).
        for grade in self._load_rows(
            Grade, Grade.cell_id.in_(self._cells), Grade.notebook_id.in_(notebook_ids)
        ):
            notebooks[grade.notebook_id].grades.append(grade)
        for comment in self._load_rows(
            Comment,
            Comment.cell_id.in_(self._cells),
            Comment.notebook_id.in_(notebook_ids),
            Comment.manual_comment.is_not(None),
        ):
            notebooks[comment.notebook_id].comments.append(comment)
        return list(notebooks.values())

    def _find_linked_ids(self, student_id: str) -> set[str]:
        """Return `student_id` and the ids of their team."""
        connection = self._session.connection()
        if not inspect(connection).has_table(Entry.__tablename__):
            return {student_id}
        query = select(Entry.student_id, Entry.team_submitter_id, Entry.partners).where(
            Entry.assignment == self.assignment,
            or_(Entry.team_submitter_id.is_not(None), cast(Entry.partners, TextType) != "null"),
        )
        links = {row.student_id: row for row in connection.execute(query)}
        return find_teams(links).get(student_id, {student_id})  # type: ignore[arg-type]

    def _load_cells(self) -> None:
        rows = self._session.execute(CELL_QUERY, {"notebook_id": self._notebook_row.id})
        self._cells = {cell.id: cell for cell in map(_Cell._make, rows)}
        self.cell_points = {
            cell.grade_id: cell.points for cell in self._cells.values() if cell.points is not None
        }
        self.max_grade = round_points(sum(self.cell_points.values()))

    def commit(self) -> None:
        """Store all pending changes, or none.

        Raises:
            RuntimeError: The gradebook was opened for reading.
        """
        if not self.is_writable:
            raise RuntimeError("The gradebook is read-only. Open it with `edit_gradebook`.")
        self.set_state(STAGED_CHANGES_KEY, dict(self.staged_changes) or None)
        with translate_database_errors(self.course):
            self._session.commit()

    def close(self) -> None:
        """Close the connection, discarding uncommitted changes."""
        self._session.close()

    # The assignment

    def get_state(self, key: str) -> Any:
        """Return one of the assignment's JSON values, or None if it is not set."""
        return self._states[key].value if key in self._states else None

    def set_state(self, key: str, value: object) -> None:
        """Set one of the assignment's JSON values."""
        if value == self.get_state(key):
            return
        if key not in self._states:
            self._states[key] = State(assignment=self.assignment, key=key)
            self._add_row(self._states[key])
        self._states[key].value = value

    def get_due_date(self, calendar: Calendar) -> datetime | None:
        """Return the due date from `calendar` or from nbgrader, in UTC and without `tzinfo`."""
        return calendar.get_utc_due_date(self.assignment, self._get_entered_due_date())

    def store_due_date(self, calendar: Calendar) -> None:
        """Copy the due date to nbgrader, or clear a copied one that `calendar` no longer has."""
        due_date = self.get_due_date(calendar)
        if due_date != self._get_entered_due_date():
            self.set_state(COPIED_DUE_DATE_KEY, str(due_date))
        self._assignment_row.duedate = due_date

    def _get_entered_due_date(self) -> datetime | None:
        due_date = self._assignment_row.duedate
        return None if str(due_date) == self.get_state(COPIED_DUE_DATE_KEY) else due_date

    def _add_row(self, row: Model) -> None:
        if self.is_writable:
            self._session.add(row)

    def set_kernel_name(self, kernel_name: str) -> None:
        """Set the kernel in which nbgrader's own autograder would run the submissions."""
        self._notebook_row.kernelspec = json.dumps({"name": kernel_name})

    # Students

    def get_entry(self, student_id: str) -> Entry:
        """Return the student's entry for reading, or an empty one that is not stored."""
        return self.entries.get(student_id) or Entry()

    def get_or_create_student(self, student_id: str) -> Student:
        """Return the student, adding them to the course if needed."""
        if student_id not in self.students:
            self.students[student_id] = Student(id=student_id)
            self._add_row(self.students[student_id])
        return self.students[student_id]

    def get_or_create_entry(self, student_id: str) -> Entry:
        """Return the student's entry for writing, adding the student to the course if needed."""
        if student_id not in self.entries:
            self.get_or_create_student(student_id)
            self.entries[student_id] = Entry(assignment=self.assignment, student_id=student_id)
            self._add_row(self.entries[student_id])
        return self.entries[student_id]

    def delete_removed_entry(self, student_id: str, source: str) -> None:
        """Delete a removed student's entry, so that nothing applies to a later user of the id."""
        entry = self.removed_entries.pop(student_id)
        if not self.is_writable:
            return
        self._record_cleared_values(student_id, source)
        marks_files = self.get_state(MARKS_FILES_KEY) or {}
        self.set_state(
            MARKS_FILES_KEY,
            {
                path: file | {"keys": file["keys"] | {student_id: []}}
                for path, file in marks_files.items()
            },
        )
        self._session.delete(entry)

    def list_aliases(self, scope: str | None = None) -> list[Alias]:
        """Return the stored aliases of the course's students, in one scope or in all."""
        conditions = [] if scope is None else [Alias.scope == scope]
        with translate_database_errors(self.course):
            aliases = load_untracked_rows(self._session.connection(), Alias, *conditions)
        return [alias for alias in aliases if alias.student_id in self.students]

    def list_course_entries(self) -> list[Entry]:
        """Return the stored entries of the course's students, for all assignments."""
        with translate_database_errors(self.course):
            entries = load_untracked_rows(self._session.connection(), Entry)
        return [entry for entry in entries if entry.student_id in self.students]

    def list_course_imports(self) -> list[tuple[str, str, str | None, bool]]:
        """Return each entry's student id, assignment and `import_id`, and whether it has a record.

        This is much faster than `list_course_entries`.
        """
        with translate_database_errors(self.course):
            connection = self._session.connection()
            inspector = inspect(connection)
            if not inspector.has_table(Entry.__tablename__):
                return []
            columns = {column["name"] for column in inspector.get_columns(Entry.__tablename__)}
            query = select(
                Entry.student_id,
                Entry.assignment,
                Entry.import_id if Entry.import_id.name in columns else null(),  # Not in format 2.
                cast(Entry.imported_record, TextType) != "null",
            )
            return [
                (student_id, assignment, import_id, bool(has_record))
                for student_id, assignment, import_id, has_record in connection.execute(query)
                if student_id in self.students
            ]

    def set_alias(self, student_id: str, kind: str, value: str, name: str) -> None:
        """Set the student's id in this assignment's download or sheet."""
        if student_id not in self.aliases:
            self.aliases[student_id] = Alias(scope=self.assignment, student_id=student_id)
            self._add_row(self.aliases[student_id])
        alias = self.aliases[student_id]
        alias.kind, alias.value, alias.name = kind, value, name

    def add_course_alias(self, student_id: str, kind: str, value: str, name: str) -> None:
        """Add an identifier that is valid in every assignment."""
        self._add_row(Alias(scope="", student_id=student_id, kind=kind, value=value, name=name))

    def list_removed_ids(self) -> set[str]:
        """Return the ids of removed students whose data some assignment has yet to drop."""
        query = select(Entry.student_id).where(Entry.student_id.not_in(select(Student.id)))
        return set(self._session.scalars(query))

    def find_single_assignment_ids(self, student_ids: Collection[str]) -> set[str]:
        """Return those of `student_ids` for whom no other assignment has any data."""
        if not student_ids:
            return set()
        query = union(
            select(Entry.student_id).where(Entry.assignment != self.assignment),
            select(Alias.student_id).where(Alias.scope != self.assignment),
            select(SubmittedAssignment.student_id).where(
                SubmittedAssignment.assignment_id != self._assignment_row.id
            ),
        )
        return set(student_ids) - set(self._session.scalars(query))

    def get_student_name(self, student_id: str) -> str:
        """Return the student's full name, or `student_id` if no name is known."""
        student = self.students.get(student_id)
        return student.full_name if student and student.full_name else student_id

    def set_student_name(
        self, student_id: str, name: str, previous_names: Collection[object]
    ) -> None:
        """Store a name from the LMS, preserving any name that the instructor has entered.

        Args:
            student_id: A student of the course.
            name: The name in the LMS. It is ignored if it is empty or equals `student_id`.
            previous_names: The names that earlier imports stored, which may be replaced.
        """
        student = self.students[student_id]
        if name not in ("", student_id) and student.full_name in ("", *previous_names):
            student.first_name = ""
            student.last_name = name[:MAX_NAME_LENGTH]

    def remove_partner_links(self, student_ids: Collection[str], source: str) -> None:
        """Remove `student_ids` from every student's list of partners."""
        for student_id, entry in self.entries.items():
            if entry.partners:
                partner_ids = [other for other in entry.partners if other not in student_ids]
                self.set_entry_value(student_id, "partners", partner_ids or None, source)

    # Submissions

    def get_submission_directory(self, student_id: str) -> Path:
        """Return the student's directory under `submitted/`, which may not exist."""
        return self.course.get_directory("submitted", self.assignment, student_id)

    def list_submitter_ids(self) -> set[str]:
        """Return the ids of the students who have, or are about to get, files in `submitted/`."""
        staged_ids = set(self.staged_changes)
        if self._selected_ids is None:
            student_ids = set(self.course.list_students("submitted", self.assignment)) | staged_ids
        else:
            student_ids = set(filter(self.has_files, self._selected_ids))
        return {
            student_id
            for student_id in student_ids
            if self.staged_changes.get(student_id) != "remove"
        }

    def has_files(self, student_id: str) -> bool:
        """Return whether the student has, or is about to get, files in `submitted/`."""
        if change := self.staged_changes.get(student_id):
            return change == "install"
        return self.get_submission_directory(student_id).is_dir()

    def has_submission(self, student_id: str) -> bool:
        """Return whether the student has submitted files, or grades for files since removed."""
        return student_id in self.submitted_notebooks or self.has_files(student_id)

    def get_submission(self, student_id: str) -> SubmissionRecord:
        """Return the student's submission under their id in the course."""
        return self._build_record(student_id, id=student_id)

    def get_lms_record(self, student_id: str) -> SubmissionRecord:
        """Return the student's submission under its id in the download, if it came from one."""
        return self._build_record(student_id)

    def _build_record(self, student_id: str, **changes: str) -> SubmissionRecord:
        path = self.get_submission_directory(student_id)
        stored_fields = self.get_entry(student_id).imported_record
        if not stored_fields:
            name = self.get_student_name(student_id)
            return SubmissionRecord(student_id, name, path, late=False, system=NBGRADER_SYSTEM)
        fields: dict[str, Any] = stored_fields | {"path": path} | changes
        if fields["reason"]:
            fields["reason"] = Text(**fields["reason"])
        if fields.get("submitted"):
            fields["submitted"] = datetime.fromisoformat(fields["submitted"])
        return SubmissionRecord(**fields)

    def list_submissions(self) -> list[SubmissionRecord]:
        """Return the submission of every student who has a directory under `submitted/`."""
        student_ids = self.course.list_students("submitted", self.assignment)
        return [self.get_submission(student_id) for student_id in student_ids]

    def store_submission(self, student_id: str, submission: SubmissionRecord) -> None:
        """Store a download's metadata. The path is omitted, so that the course can be moved."""
        fields = asdict(submission) | {"path": None}
        json_fields = json.loads(json.dumps(fields, default=str))
        self.get_or_create_entry(student_id).imported_record = json_fields

    def get_or_create_notebook(self, student_id: str) -> SubmittedNotebook:
        """Return the student's submitted notebook, creating it with empty grades if needed."""
        if student_id not in self.submitted_notebooks:
            self.get_or_create_entry(student_id).cell_points = dict(self.cell_points)
            cells = self._cells.values()
            submission = SubmittedAssignment(
                assignment_id=self._assignment_row.id, student_id=student_id
            )
            if self.is_writable:  # The relationship makes the session insert the student first.
                submission.student = self.students[student_id]
            notebook = SubmittedNotebook(
                submitted_assignment=submission,
                notebook_id=self._notebook_row.id,
                grades=[
                    Grade(cell_id=cell.id, needs_manual_grade=True)
                    for cell in cells
                    if cell.points is not None
                ],
                comments=[
                    Comment(cell_id=cell.id) for cell in cells if cell.cell_type != "GradeCell"
                ],
            )
            self._add_row(notebook)
            self.submitted_notebooks[student_id] = notebook
        return self.submitted_notebooks[student_id]

    def move_submissions(self, new_ids: Mapping[str, str], source: str) -> None:
        """Reassign submissions, with their grades and comments, to other student ids.

        The entries, aliases, files and partner links of the old ids are removed, because those ids
        may now belong to other students.

        Args:
            new_ids: The new student id for each old one.
            source: The reason, for the history.
        """
        session = self._session
        moved_notebooks = {
            new_id: self.submitted_notebooks.pop(old_id)
            for old_id, new_id in new_ids.items()
            if old_id in self.submitted_notebooks
        }
        unused_ids = self.find_single_assignment_ids(new_ids)
        self.remove_partner_links(new_ids.keys(), source)
        for old_id in new_ids:
            self._record_cleared_values(old_id, source)
            self.staged_changes[old_id] = "remove"
            session.delete(self.entries.pop(old_id))
            session.delete(self.aliases.pop(old_id))
            if old_id in unused_ids:
                self.students[old_id].last_name = None
        with translate_database_errors(self.course):
            # Assign temporary ids first, because one submission's old id may be another's new id.
            for notebook in moved_notebooks.values():
                notebook.submitted_assignment.student_id = notebook.id
            session.flush()
            for new_id, notebook in moved_notebooks.items():
                self.get_or_create_entry(new_id)
                notebook.submitted_assignment.student_id = new_id
                self.submitted_notebooks[new_id] = notebook
                self._record_cell_values(new_id, source)
            session.flush()
            for unused_id in unused_ids - self.entries.keys():
                session.delete(self.students.pop(unused_id))
            session.flush()

    # Grades

    def get_grades(self, student_id: str) -> dict[str, Grade]:
        """Return the student's grades by grade id. There are none before the first grading."""
        notebook = self.submitted_notebooks.get(student_id)
        grades = notebook.grades if notebook else []
        return {self._cells[grade.cell_id].grade_id: grade for grade in grades}

    def get_comments(self, student_id: str) -> dict[str, Comment]:
        """Return the comments on the student's cells, by grade id."""
        notebook = self.submitted_notebooks.get(student_id)
        comments = notebook.comments if notebook else []
        return {self._cells[comment.cell_id].grade_id: comment for comment in comments}

    def set_auto_score(self, student_id: str, grade_id: str, score: float | None) -> None:
        """Set a cell's automatic score. With None, the cell needs a manual grade."""
        grade = self.get_grades(student_id)[grade_id]
        grade.auto_score = score
        if grade.manual_score is None:
            grade.needs_manual_grade = score is None

    def set_manual_score(self, student_id: str, grade_id: str, score: float, source: str) -> None:
        """Set or confirm a cell's manual grade, and record `source` in the history."""
        grade = self.get_grades(student_id)[grade_id]
        if score != grade.manual_score or grade.needs_manual_grade:
            self._record_change(student_id, grade_id, "score", score, source)
        grade.manual_score = score
        grade.needs_manual_grade = False
        entry = self.get_or_create_entry(student_id)
        if entry.invalidated_grades and grade_id in entry.invalidated_grades:
            entry.invalidated_grades = {
                other_id: other_score
                for other_id, other_score in entry.invalidated_grades.items()
                if other_id != grade_id
            }

    def set_extra_credit(self, student_id: str, grade_id: str, points: float, source: str) -> None:
        """Set a cell's extra credit, and record `source` in the history."""
        self._record_change(student_id, grade_id, "extra_credit", points, source)
        self.get_grades(student_id)[grade_id].extra_credit = points

    def set_comment(self, student_id: str, grade_id: str, content: str | None, source: str) -> None:
        """Set or clear the comment on a cell, and record `source` in the history."""
        comment = self.get_comments(student_id)[grade_id]
        if content != comment.manual_comment:
            self._record_change(student_id, grade_id, "comment", content, source)
            comment.manual_comment = content

    def set_entry_value(self, student_id: str, field: str, value: FieldValue, source: str) -> None:
        """Set or clear one of `history.ENTRY_FIELDS`, and record `source` in the history."""
        entry = self.get_or_create_entry(student_id)
        if value != getattr(entry, field):
            self._record_change(student_id, "", field, value, source)
            setattr(entry, field, value)

    def invalidate_manual_grade(self, student_id: str, grade_id: str) -> None:
        """Keep a cell's manual grade, if it has one, but stop counting it until it is confirmed."""
        grade = self.get_grades(student_id)[grade_id]
        if grade.manual_score is not None:
            grade.needs_manual_grade = True
            entry = self.get_or_create_entry(student_id)
            invalidated_grades = entry.invalidated_grades or {}
            entry.invalidated_grades = invalidated_grades | {grade_id: grade.manual_score}

    def is_invalidated(self, student_id: str, grade: Grade) -> bool:
        """Return whether a manual grade was invalidated, and not confirmed or changed since."""
        if grade.manual_score is None or not grade.needs_manual_grade:
            return False
        invalidated_grades = self.get_entry(student_id).invalidated_grades or {}
        return invalidated_grades.get(self._cells[grade.cell_id].grade_id) == grade.manual_score

    def set_late_penalty(self, student_id: str, penalty: float) -> None:
        """Set nbgrader's late penalty column, if the student has a graded submission."""
        if notebook := self.submitted_notebooks.get(student_id):
            notebook.late_submission_penalty = penalty or None

    # The history

    def list_changes(self, student_id: str | None = None) -> list[Change]:
        """Return the assignment's history, or one student's, from the oldest change."""
        conditions = [Change.assignment == self.assignment]
        if student_id is not None:
            conditions.append(Change.student_id == student_id)
        with translate_database_errors(self.course):
            changes = load_untracked_rows(self._session.connection(), Change, *conditions)
        return sorted(changes, key=lambda change: change.id)

    def get_last_values(self, student_id: str) -> dict[tuple[str, str], str]:
        """Return the student's values that the history has not cleared, by grade id and field."""
        values = {
            (change.grade_id, change.field): change.value
            for change in self.list_changes(student_id)
        }
        return {key: value for key, value in values.items() if value is not None}

    def _record_change(
        self, student_id: str, grade_id: str, field: str, value: FieldValue, source: str
    ) -> None:
        if self.is_writable:
            with translate_database_errors(self.course):
                connection = self._session.connection()
                append_change(
                    connection, self.assignment, student_id, grade_id, field, value, source
                )

    def _record_cleared_values(self, student_id: str, source: str) -> None:
        for grade_id, field in self.get_last_values(student_id):
            self._record_change(student_id, grade_id, field, None, source)

    def _record_cell_values(self, student_id: str, source: str) -> None:
        values: dict[tuple[str, str], FieldValue] = {}
        for grade_id, grade in self.get_grades(student_id).items():
            values[grade_id, "score"] = grade.manual_score
            values[grade_id, "extra_credit"] = grade.extra_credit
        for grade_id, comment in self.get_comments(student_id).items():
            values[grade_id, "comment"] = comment.manual_comment
        for (grade_id, field), value in values.items():
            if value is not None:
                self._record_change(student_id, grade_id, field, value, source)


@contextmanager
def translate_database_errors(course: Course) -> Iterator[None]:
    """Convert a `DatabaseError`, such as a locked or damaged database, to a `UsageError`."""
    try:
        yield
    except DatabaseError as error:
        raise UsageError(f"Cannot use the gradebook of {course.root}: {error.orig}") from None


@lru_cache(maxsize=4)
def _get_engine(db_url: str) -> Engine:
    """Return a shared engine, which caches compiled SQL but keeps no connection open."""
    return create_engine(db_url, poolclass=NullPool)


def is_missing_file(url: URL) -> bool:
    """Return whether `url` is the path of a missing SQLite file, which connecting would create."""
    is_file_path = url.get_backend_name() == "sqlite" and "uri" not in url.query
    return is_file_path and not Path(url.database or "").exists()
