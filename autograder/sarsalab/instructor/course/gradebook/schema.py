"""The gradebook's tables: the columns of nbgrader's tables that sarsalab uses, and its own.

nbgrader's own models are not used: they take a second to import and 17 ms per student to write.
"""

from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import JSON, ForeignKey, Index, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from sarsalab import i18n

MAX_NAME_LENGTH = 128  # The length of nbgrader's name and id columns.


class Model(DeclarativeBase):
    """The base class of all tables."""


class UuidModel(Model):
    """The base class of tables whose primary key is a random UUID."""

    __abstract__ = True
    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: uuid4().hex)


class Student(Model):
    """A student of the course."""

    __tablename__ = "student"
    id: Mapped[str] = mapped_column(primary_key=True)
    first_name: Mapped[str | None]
    last_name: Mapped[str | None]
    email: Mapped[str | None]

    @property
    def full_name(self) -> str:
        """The first and last name, or "" if neither is known."""
        return " ".join(part for part in (self.first_name, self.last_name) if part)


class Assignment(UuidModel):
    """An assignment and its due date."""

    __tablename__ = "assignment"
    name: Mapped[str]
    duedate: Mapped[datetime | None]


class Notebook(UuidModel):
    """The released notebook of an assignment."""

    __tablename__ = "notebook"
    name: Mapped[str]
    assignment_id: Mapped[str] = mapped_column(ForeignKey("assignment.id"))
    kernelspec: Mapped[str | None]


class Grade(UuidModel):
    """One student's scores for one cell. `manual_score` takes precedence over `auto_score`."""

    __tablename__ = "grade"
    notebook_id: Mapped[str] = mapped_column(ForeignKey("submitted_notebook.id"))
    cell_id: Mapped[str]
    auto_score: Mapped[float | None]
    manual_score: Mapped[float | None]
    extra_credit: Mapped[float | None]
    needs_manual_grade: Mapped[bool] = mapped_column(default=True)


class Comment(UuidModel):
    """The comments on one student's answer in one cell."""

    __tablename__ = "comment"
    notebook_id: Mapped[str] = mapped_column(ForeignKey("submitted_notebook.id"))
    cell_id: Mapped[str]
    auto_comment: Mapped[str | None]
    manual_comment: Mapped[str | None]


class SubmittedAssignment(UuidModel):
    """One student's submission, with the time at which nbgrader's exchange received it."""

    __tablename__ = "submitted_assignment"
    assignment_id: Mapped[str] = mapped_column(ForeignKey("assignment.id"))
    student_id: Mapped[str] = mapped_column(ForeignKey("student.id"))
    timestamp: Mapped[datetime | None]
    extension: Mapped[timedelta | None]
    student: Mapped[Student] = relationship()


class SubmittedNotebook(UuidModel):
    """The graded notebook of a submission."""

    __tablename__ = "submitted_notebook"
    assignment_id: Mapped[str] = mapped_column(ForeignKey("submitted_assignment.id"))
    notebook_id: Mapped[str] = mapped_column(ForeignKey("notebook.id"))
    flagged: Mapped[bool | None]
    late_submission_penalty: Mapped[float | None]
    submitted_assignment: Mapped[SubmittedAssignment] = relationship(lazy="joined")
    grades: Mapped[list[Grade]] = relationship(lazy="selectin")
    comments: Mapped[list[Comment]] = relationship(lazy="selectin")


class Entry(Model):
    """The data about one student and one assignment for which nbgrader has no column.

    The column names are a storage format, and some differ from the attribute names.
    """

    __tablename__ = "sarsalab_entry"
    assignment: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)
    student_id: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)

    # Written by `submission_import`.
    # The fields of the `SubmissionRecord`, if the submission came from a download.
    imported_record: Mapped[dict[str, Any] | None] = mapped_column("handin", JSON)
    # The digest of the files as they were downloaded.
    imported_digest: Mapped[str | None] = mapped_column("received", Text)
    # The teammate whose directory holds the team's files, if it is not this student.
    team_submitter_id: Mapped[str | None] = mapped_column("teammate", Text)
    # The values of `imported_digest` that a later upload has replaced.
    superseded_digests: Mapped[list[str] | None] = mapped_column(JSON)
    # Is equal for the students who were last imported together.
    import_id: Mapped[str | None] = mapped_column(Text)
    # The paths of the last download that had this student.
    import_locations: Mapped[list[str] | None] = mapped_column(JSON)
    # Identifies the assignment in the LMS for which the work was submitted, if that is known.
    lms_assignment_id: Mapped[str | None] = mapped_column(Text)

    # Written by `result_writer`.
    # The digest of the files that were graded.
    graded_digest: Mapped[str | None] = mapped_column("files", Text)
    # The digest of all inputs of the autograded notebook.
    notebook_digest: Mapped[str | None] = mapped_column("written", Text)
    # The course's weight of each mistake in the result at grading time; None for the default.
    weights: Mapped[dict[str, float | None] | None] = mapped_column(JSON)
    # [status, cause in English, cause in Chinese], if the submission has no score.
    failure: Mapped[list[str] | None] = mapped_column(JSON)
    # The digest of each written answer, by grade id.
    answer_digests: Mapped[dict[str, str] | None] = mapped_column("answers", JSON)
    # The manual grades that were given before the work or its points changed, by grade id.
    invalidated_grades: Mapped[dict[str, float] | None] = mapped_column("doubted", JSON)
    # The names, sizes and times of the files that were graded. A match avoids reading them.
    graded_signature: Mapped[str | None] = mapped_column(Text)
    # [score, points] of each automatically scored cell at grading time, by grade id.
    auto_scores: Mapped[dict[str, list[float]] | None] = mapped_column(JSON)
    # The points, by grade id, to which the rows of nbgrader's grade table refer.
    cell_points: Mapped[dict[str, float] | None] = mapped_column(JSON)
    # [name, hint] of each diagnosed mistake, by exercise name.
    mistakes: Mapped[dict[str, list[list[str]]] | None] = mapped_column(JSON)
    # The exchange's timestamp. nbgrader deletes its own copy when it removes the student.
    timestamp: Mapped[datetime | None]

    # Written by `manual_grades`.
    comment: Mapped[str | None] = mapped_column(Text)
    override: Mapped[float | None]
    days_late: Mapped[float | None]
    extension: Mapped[float | None]  # In days. Infinity excuses any lateness.
    partners: Mapped[list[str] | None] = mapped_column(JSON)

    @property
    def is_unreadable(self) -> bool:
        """Whether the last grading found the submission unreadable."""
        return self.failure is not None and self.failure[0] == "unreadable"

    @property
    def failure_cause(self) -> i18n.Text | None:
        """Why the last grading gave no score, or None if it gave one."""
        return i18n.Text(*self.failure[1:]) if self.failure else None


class Alias(Model):
    """An identifier under which an LMS or the instructor knows a student."""

    __tablename__ = "sarsalab_alias"
    # The assignment whose download or sheet has this id, or "" for a sheet's other id columns.
    scope: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)
    student_id: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)
    kind: Mapped[str] = mapped_column(String(16), primary_key=True)  # The system, or "email".
    value: Mapped[str] = mapped_column(String(255), primary_key=True)
    name: Mapped[str] = mapped_column(Text)  # The full name that came with the id, or "".


class Change(Model):
    """One row of the append-only history."""

    __tablename__ = "sarsalab_history"
    __table_args__ = (Index("sarsalab_history_by_student", "assignment", "student_id"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    time: Mapped[str] = mapped_column(Text)  # In UTC.
    assignment: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH))
    student_id: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH))
    grade_id: Mapped[str] = mapped_column(Text)  # The cell, or "" for the whole submission.
    field: Mapped[str] = mapped_column(Text)
    value: Mapped[str | None] = mapped_column(Text)  # The new value, or None if it was cleared.
    source: Mapped[str] = mapped_column(Text)


class State(Model):
    """A value that belongs to an assignment or, with the assignment "", to the whole gradebook."""

    __tablename__ = "sarsalab_state"
    assignment: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)
    key: Mapped[str] = mapped_column(String(MAX_NAME_LENGTH), primary_key=True)
    value: Mapped[Any] = mapped_column(JSON)
