"""Imports the rows of `--marks` into the gradebook.

A manual grade replaces a different one only if its row names the previous value, and no value of a
file is applied twice.
"""

from collections import defaultdict
from typing import NamedTuple

from sarsalab.instructor.course.gradebook.history import FieldValue
from sarsalab.instructor.course.gradebook.imported_values import ImportedValues
from sarsalab.instructor.course.gradebook.manual_grades_file import CLEAR_KEYWORD, ManualGradeRow
from sarsalab.instructor.course.gradebook.result_writer import ResultWriter
from sarsalab.instructor.course.gradebook.roster import compute_display_ids
from sarsalab.instructor.course.gradebook.teams import find_team_authors
from sarsalab.instructor.course.notebook_cells import get_cell_label


class ImportConflict(NamedTuple):
    """A valid value that was not imported, with the reason."""

    student_id: str
    message: str


def import_manual_grades(writer: ResultWriter, rows: list[ManualGradeRow]) -> list[ImportConflict]:
    """Apply grades, comments, adjustments and partners to the gradebook, without committing.

    Args:
        writer: Provides the gradebook, the questions and the current version of each answer.
        rows: The rows of all the files, from the oldest file.

    Returns:
        The conflicts. Everything else is applied.
    """
    return _ManualGradeImporter(writer, rows).import_rows() if rows else []


class _ManualGradeImporter:
    def __init__(self, writer: ResultWriter, rows: list[ManualGradeRow]) -> None:
        self._writer = writer
        self._gradebook = writer.gradebook
        self._rows = rows
        self._imported_values = ImportedValues(writer.gradebook, rows)
        self._conflicts: list[ImportConflict] = []

    def import_rows(self) -> list[ImportConflict]:
        self._import_partners()
        self._import_adjustments()
        team_authors = find_team_authors(self._gradebook)
        self._report_partner_conflicts(team_authors)

        rows_by_answer: dict[tuple[str, str], list[ManualGradeRow]] = defaultdict(list)
        general_comment_rows: dict[str, list[ManualGradeRow]] = defaultdict(list)
        for row in self._rows:
            author_ids = team_authors.get(row.student_id) or [row.student_id]
            if not row.scores:
                general_comment_rows[row.student_id].append(row)
            elif len(author_ids) > 1 or author_ids[0] not in self._gradebook.submitted_notebooks:
                self._report(row.student_id, f"{row.location} has a grade, but there is no answer.")
            elif row.answers_version not in ("", self._writer.get_answers_version(author_ids[0])):
                message = f"{row.location} grades an answer that has changed since."
                self._report(row.student_id, message)
            else:
                for question in row.scores:
                    rows_by_answer[author_ids[0], question].append(row)

        grade_ids = {get_cell_label(grade_id): grade_id for grade_id in self._writer.question_ids}
        for (author_id, question), answer_rows in rows_by_answer.items():
            self._import_answer(author_id, grade_ids[question], answer_rows)
        for student_id, comment_rows in general_comment_rows.items():
            self._import_comment(student_id, "", comment_rows)
        self._imported_values.store_values()
        return self._conflicts

    def _import_partners(self) -> None:
        rows_by_student = defaultdict(list)
        for row in self._rows:
            if row.partner_ids is None:
                continue
            value = (row, row.student_id, "", "partners", sorted(row.partner_ids))
            if not self._imported_values.is_repeated(*value):
                rows_by_student[row.student_id].append(row)
            self._imported_values.add_value(*value)
        for student_id, rows in rows_by_student.items():
            if not any(row.partner_ids for row in rows):
                self._gradebook.remove_partner_links([student_id], rows[-1].location)
        for student_id, rows in rows_by_student.items():
            partner_ids = sorted(
                {
                    partner_id
                    for row in self._rows
                    if row.student_id == student_id and any(row.path == new.path for new in rows)
                    for partner_id in row.partner_ids or []
                }
            )
            for partner_id in partner_ids:
                self._gradebook.get_or_create_entry(partner_id)
            self._gradebook.set_entry_value(
                student_id, "partners", partner_ids or None, rows[-1].location
            )

    def _import_adjustments(self) -> None:
        """Set each adjustment. It replaces a stored value, but one import must be consistent."""
        rows_by_field = defaultdict(list)
        for row in self._rows:
            for column in row.adjustments:
                rows_by_field[row.student_id, column].append(row)
        for (student_id, column), rows in rows_by_field.items():
            new_rows = [
                row
                for row in rows
                if not self._imported_values.is_repeated(
                    row, student_id, "", column, row.adjustments[column]
                )
            ]
            values = {row.adjustments[column] for row in new_rows or rows}
            if not new_rows:
                if getattr(self._gradebook.get_entry(student_id), column) not in values:
                    self._report_repetition(student_id, rows[-1], column)
            elif len(values) > 1:
                self._report(student_id, f"The --marks files give different values of {column}.")
            else:
                [value] = values
                self._gradebook.set_entry_value(student_id, column, value, new_rows[-1].location)
                for row in new_rows:
                    self._imported_values.add_value(row, student_id, "", column, value)

    def _report_partner_conflicts(self, team_authors: dict[str, list[str]]) -> None:
        """Report the partners who cannot share a grade because both have submitted."""
        pairs = [
            (row.student_id, partner_id)
            for row in self._rows
            for partner_id in row.partner_ids or []
            if all(team_authors.get(member) == [member] for member in (row.student_id, partner_id))
        ]
        display_ids = compute_display_ids(self._gradebook) if pairs else {}
        for student_id, partner_id in pairs:
            self._report(
                student_id,
                f"Their partner {display_ids[partner_id]} has also submitted, so each keeps their "
                "own grade.",
            )

    def _import_answer(self, student_id: str, grade_id: str, rows: list[ManualGradeRow]) -> None:
        """Store the grade and the comment that `rows` give to one answer, or report a conflict."""
        question = get_cell_label(grade_id)

        def get_content(row: ManualGradeRow) -> object:
            return row.scores[question], row.previous_scores.get(question), row.answers_version

        new_rows = [
            row
            for row in rows
            if not self._imported_values.is_repeated(
                row, student_id, grade_id, "score", get_content(row)
            )
        ]
        current_rows = _select_current_rows(rows, question)
        if message := self._find_score_conflict(student_id, grade_id, current_rows, new_rows):
            self._report(student_id, message)
            return
        last_row = current_rows[-1]
        self._gradebook.set_manual_score(
            student_id, grade_id, last_row.scores[question], last_row.location
        )
        for row in new_rows:
            self._imported_values.add_value(row, student_id, grade_id, "score", get_content(row))

        # A comment belongs to the first graded question of its row.
        comment_rows = [row for row in current_rows if next(iter(row.scores)) == question]
        has_comment_cell = grade_id in self._gradebook.get_comments(student_id)
        self._import_comment(student_id, grade_id if has_comment_cell else "", comment_rows)

    def _find_score_conflict(
        self,
        student_id: str,
        grade_id: str,
        current_rows: list[ManualGradeRow],
        new_rows: list[ManualGradeRow],
    ) -> str:
        """Return why the grade of `current_rows` must not be stored, or ""."""
        question = get_cell_label(grade_id)
        grade = self._gradebook.get_grades(student_id)[grade_id]
        stored_score = grade.manual_score
        locations_by_score = {row.scores[question]: row.location for row in current_rows}
        if len(locations_by_score) > 1:
            alternatives = " and ".join(
                f"{score:g} ({location})" for score, location in locations_by_score.items()
            )
            if stored_score is None:
                resolution = "None is imported."
            else:
                resolution = f"The gradebook's {stored_score:g} stays."
            return f"Different grades for {question}: {alternatives}. {resolution}"
        [(score, location)] = locations_by_score.items()

        is_new = any(row in new_rows for row in current_rows)
        if stored_score is None:
            return "" if is_new else _format_repetition(current_rows[-1], f"grade for {question}")
        if is_new and any(row.previous_scores.get(question) == stored_score for row in new_rows):
            return ""
        remedy = f"put {stored_score:g} in a column '{question} was' of a new file"
        is_invalidated = self._gradebook.is_invalidated(student_id, grade)
        if score == stored_score:
            # Without a version, the same score may come from a file that predates the change.
            if is_invalidated and not any(row.answers_version for row in current_rows):
                return (
                    f"The {score:g} for {question} is from before a change. "
                    f"To confirm it, {remedy}."
                )
            return ""
        if is_new and (is_invalidated or stored_score > self._gradebook.cell_points[grade_id]):
            return ""
        return (
            f"Different grades for {question}: the gradebook's {stored_score:g} stays, "
            f"though {location} gives {score:g}. To change it, {remedy}."
        )

    def _import_comment(self, student_id: str, grade_id: str, rows: list[ManualGradeRow]) -> None:
        """Store the comments of the latest file that has any, on a cell or, for "", in general."""
        rows = [row for row in rows if row.comment]
        if not rows:
            return
        new_rows = []
        for row in rows:
            value = (row, student_id, grade_id, "comment", (row.comment, row.answers_version))
            if not self._imported_values.is_repeated(*value):
                new_rows.append(row)
            self._imported_values.add_value(*value)
        last_rows = [row for row in rows if row.path == rows[-1].path]
        comment = _join_comments([row.comment for row in last_rows])

        gradebook = self._gradebook
        stored_comment: FieldValue = gradebook.get_entry(student_id).comment
        if grade_id:
            stored_comment = gradebook.get_comments(student_id)[grade_id].manual_comment or None
        if not any(row in new_rows for row in last_rows):
            if comment != stored_comment:
                self._report_repetition(student_id, rows[-1], "comment")
        elif grade_id:
            gradebook.set_comment(student_id, grade_id, comment, rows[-1].location)
        else:
            gradebook.set_entry_value(student_id, "comment", comment, rows[-1].location)

    def _report_repetition(self, student_id: str, row: ManualGradeRow, value_name: str) -> None:
        self._report(student_id, _format_repetition(row, value_name))

    def _report(self, student_id: str, message: str) -> None:
        self._conflicts.append(ImportConflict(student_id, message))


def _format_repetition(row: ManualGradeRow, value_name: str) -> str:
    return f"The {value_name} in {row.location} was imported before. The later change stays."


def _select_current_rows(rows: list[ManualGradeRow], question: str) -> list[ManualGradeRow]:
    """Drop each row whose grade another row replaces. Both files may be passed together."""
    replaced_scores = {row.previous_scores.get(question) for row in rows}
    current_rows = [row for row in rows if row.scores[question] not in replaced_scores]
    # No row remains if a grade is confirmed, because it then names its own value.
    return current_rows or [row for row in rows if question in row.previous_scores]


def _join_comments(comments: list[str]) -> str | None:
    """Join the distinct comments. Return None if they only clear the stored comment."""
    distinct_comments = [
        comment for comment in dict.fromkeys(comments) if comment.casefold() != CLEAR_KEYWORD
    ]
    return "\n\n".join(distinct_comments) or None
