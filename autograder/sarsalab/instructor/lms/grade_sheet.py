"""Read the instructor's grade sheet, and write a filled copy that its system can import."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.errors import UsageError
from sarsalab.instructor.lms.canvas import EXCUSED_GRADE
from sarsalab.instructor.lms.matching import RowMatches, find_possible_rows, match_rows
from sarsalab.instructor.lms.models import BLACKBOARD, CANVAS, DIRECTORY, MOODLE, SubmissionRecord
from sarsalab.instructor.lms.normalization import normalize_header, normalize_id, parse_number
from sarsalab.instructor.lms.roster import ColumnCells, Roster
from sarsalab.instructor.lms.sheet_layout import GradeColumn, SheetLayout
from sarsalab.instructor.lms.systems import detect_layout, get_import_format, is_grade_sheet
from sarsalab.instructor.lms.tables import Table, read_table, write_workbook

_SCIENTIFIC_NOTATION = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_MAX_LISTED_STUDENTS = 5


@dataclass(frozen=True)
class SheetReport:
    """The outcome of filling a sheet."""

    path: Path  # the filled copy
    without_row: list[SubmissionRecord]  # submissions that match no row
    without_submission: list[str]  # students in the sheet who match no submission
    notes: list[str]  # what else the instructor should know before importing


@dataclass(frozen=True)
class GradeSheet:
    """A grade sheet, with the column that receives one assignment's grades."""

    table: Table
    layout: SheetLayout
    column: GradeColumn

    @property
    def roster(self) -> Roster:
        """The students in the sheet."""
        return self.layout.roster

    def match_records(self, records: Collection[SubmissionRecord]) -> RowMatches:
        """Match submissions to rows.

        Returns:
            The row index of every record that has one.

        Raises:
            UsageError: No submission matches any row.
        """
        matches = match_rows(records, self.roster)
        if records and not matches:
            record = next(iter(records))
            student = self.roster.describe_student(min(self.roster.ids))
            remedy = "Give this class's sheet, with its columns of ids and names."
            if record.id.startswith("anon_"):
                remedy = "The download is anonymous: download it again once the names are visible."
            raise UsageError(
                f"No submission, such as {record.display_name!r}, matches a row of "
                f"{self.table.path}, such as {student!r}. {remedy}"
            )
        return matches

    def map_student_ids(
        self,
        id_by_row: Mapping[int, str],
        known_ids: Mapping[str, str],
        ambiguous_ids: Collection[str] = (),
    ) -> dict[str, str]:
        """Map the ids by which the sheet refers to a student onto their id in the course.

        Args:
            id_by_row: The id in the course of each enrolled student, by row index.
            known_ids: An existing mapping to extend, whose entries take precedence.
            ambiguous_ids: Ids to omit, because students outside the sheet have them too.

        Returns:
            `known_ids`, extended with the sheet's id columns.
        """

        def list_aliases(column: ColumnCells) -> list[tuple[str, str]]:
            return [
                (column[row], student_id)
                for row, student_id in id_by_row.items()
                if column[row] and column[row] not in ambiguous_ids
            ]

        id_map = dict(list_aliases(self.roster.ids)) | dict(known_ids)
        for aliases in map(list_aliases, self.roster.other_ids):
            # Use all of a column or none, since one student's login may be another's number.
            extended_map = dict(aliases) | id_map
            if all(extended_map[alias] == student_id for alias, student_id in aliases):
                id_map = extended_map
        return id_map

    def fill_grades(
        self,
        scores: Mapping[SubmissionRecord, float | None],
        max_score: float,
        output_directory: Path,
        causes: Mapping[SubmissionRecord, str] | None = None,
        matches: RowMatches | None = None,
    ) -> SheetReport:
        """Write a copy of the sheet with the scores, scaled to the column's maximum.

        Args:
            scores: The scores. None leaves a cell unchanged, unless the record is in `causes`.
            max_score: The score that corresponds to the column's maximum.
            output_directory: Where to write the copy.
            causes: For a score of None, why the grade is not final. Its cell is cleared.
            matches: The row of each record, if a course's roster has already determined them.

        Returns:
            The path of the copy, and what the instructor should check.
        """
        if matches is None:
            matches = match_rows(scores, self.roster)
        max_points = parse_number(self.column.max_points) or max_score
        notes = []
        if self._is_new_column:
            notes.append(f"The sheet was read as a roster, and got the column {self.column.title}.")
        if max_points != max_score:
            notes.append(f"Scores out of {max_score:g} were scaled to the sheet's {max_points:g}.")

        grades: dict[int, float | str] = {}
        changed_count = 0
        for record, row in matches.items():
            score = scores[record]
            previous = self._get_grade_cell(row)
            student = self.roster.describe_student(row)
            if self.roster.system == CANVAS and previous.upper() == EXCUSED_GRADE:
                notes.append(f"{student} is excused, and stays so.")
            elif score is not None:
                grades[row] = round(score * max_points / max_score, 2) if max_score else score
                if parse_number(previous) not in (None, grades[row]):
                    changed_count += 1
            elif causes and record in causes:
                grades[row] = ""
                detail = f", in place of the sheet's {previous}" if previous else ""
                notes.append(f"{student} is left blank{detail}: {causes[record]}")
            elif previous:
                notes.append(f"{student} was not graded, and keeps the sheet's {previous}.")
        if changed_count:
            notes.append(f"Grades already in the sheet that were changed: {changed_count}.")

        unmatched_records = [record for record in scores if record not in matches]
        unmatched_rows = sorted(set(self.roster.ids) - set(matches.values()))
        return SheetReport(
            path=self._write_copy(grades, matches, output_directory),
            without_row=unmatched_records,
            without_submission=[self.roster.describe_student(row) for row in unmatched_rows],
            notes=notes + self._explain_ambiguous_matches(unmatched_records),
        )

    @property
    def _is_new_column(self) -> bool:
        return self.column.index == len(self.table.rows[0])

    def _get_grade_cell(self, row: int) -> str:
        return "" if self._is_new_column else self.table.rows[row][self.column.index].strip()

    def _explain_ambiguous_matches(self, records: list[SubmissionRecord]) -> list[str]:
        notes = []
        for record in records:
            if rows := sorted(find_possible_rows(record, self.roster))[:_MAX_LISTED_STUDENTS]:
                candidates = " or ".join(map(self.roster.describe_student, rows))
                notes.append(
                    f"{record.display_name} may be {candidates}. The match is uncertain, so no row "
                    "is filled."
                )
        return notes

    def _write_copy(
        self, grades: dict[int, float | str], matches: RowMatches, output_directory: Path
    ) -> Path:
        values = dict(grades)
        if self._is_new_column:
            values[self.layout.header_row] = self.column.title
        path = output_directory / f"{self.table.path.stem}-filled{self.table.path.suffix}"
        is_workbook = self.table.csv_format is None
        if is_workbook and self.roster.system == DIRECTORY:
            cells = {(row, self.column.index): value for row, value in values.items()}
            write_workbook(self.table, cells, path)
            return path

        rows = [[*row, ""] if self._is_new_column else list(row) for row in self.table.rows]
        separator = self._detect_decimal_separator()
        for row, value in values.items():
            text = value if isinstance(value, str) else f"{value:g}".replace(".", separator)
            rows[row][self.column.index] = text
        for record, row in matches.items():
            column = self.layout.username_column
            if (
                column is not None
                and record.system == BLACKBOARD
                and normalize_id(record.id) == normalize_id(rows[row][column])
            ):
                # This restores any leading zeros that Excel dropped.
                rows[row][column] = record.id
        if self.roster.system != DIRECTORY:  # LMS importers reject title rows and empty rows.
            rows = [row for row in rows[self.layout.header_row :] if any(row)]
        if is_workbook or self.roster.system == CANVAS:
            path = path.with_suffix(".csv")
        get_import_format(self.table, self.roster.system).write_rows(path, rows)
        return path

    def _detect_decimal_separator(self) -> str:
        for cell in (self.column.max_points, *map(self._get_grade_cell, self.roster.ids)):
            separators = [char for char in cell if char in ".,"]
            if separators and parse_number(cell) is not None:
                return separators[-1]
        return "," if get_import_format(self.table, self.roster.system).delimiter == ";" else "."


def read_sheet(
    path: Path,
    registry: AssignmentRegistry,
    assignment_name: str,
    column_header: str | None,
) -> GradeSheet:
    """Read a grade sheet, and verify before any grading that it can be filled.

    Args:
        path: An LMS export or the instructor's own roster.
        registry: The known assignments, whose names and titles identify columns.
        assignment_name: The assignment to find a column for.
        column_header: The value of `--column`, which overrides that search.

    Returns:
        The sheet with its selected column.

    Raises:
        UsageError: The sheet is unreadable, or has no usable students, column or maximum.
    """
    table = read_table(path, is_grade_sheet)
    layout = detect_layout(table)
    if not layout.roster.ids:
        raise UsageError(f"{path} lists no students.")
    for row, student_id in layout.roster.ids.items():
        if _SCIENTIFIC_NOTATION.fullmatch(student_id):
            raise UsageError(
                f"Excel has rounded the id in row {row + 1} of {path} to {student_id}. "
                "Export the sheet again, or format that column as text and restore the ids."
            )
    column = _select_column(table, layout, registry, assignment_name, column_header)
    if layout.roster.system != DIRECTORY and (parse_number(column.max_points) or 0) <= 0:
        problem = f"gives {column.max_points!r} as" if column.max_points else "does not give"
        raise UsageError(
            f"{path} {problem} the maximum of {column.title!r}, so grades cannot be scaled to it. "
            "Set the assignment's points, export the sheet again, and keep its headers and any "
            "row 'Points Possible'."
        )
    return GradeSheet(table, layout, column)


def _select_column(
    table: Table,
    layout: SheetLayout,
    registry: AssignmentRegistry,
    assignment_name: str,
    column_header: str | None,
) -> GradeColumn:
    headers = table.rows[layout.header_row]
    columns = layout.grade_columns
    if column_header is not None:
        matches = _find_columns_by_header(columns, headers, column_header)
    elif layout.roster.system == MOODLE:
        matches = columns
    else:
        assignment = registry[assignment_name]
        matches = [column for column in columns if _is_named_after(column, assignment)]
        if not matches and layout.roster.system == DIRECTORY:
            return GradeColumn(len(headers), assignment_name)
        if not matches and _has_single_unused_column(table, layout, registry):
            matches = columns
    if len(matches) == 1:
        return matches[0]
    if not columns:
        raise UsageError(f"{table.path} has no column that takes points out of one maximum.")
    candidates = ", ".join(repr(headers[column.index]) for column in matches or columns)
    raise UsageError(
        f"Which column of {table.path} is {column_header or assignment_name!r}? "
        f"Give --column one of: {candidates}."
    )


def _find_columns_by_header(
    columns: list[GradeColumn], headers: list[str], header: str
) -> list[GradeColumn]:
    if exact := [column for column in columns if headers[column.index].strip() == header.strip()]:
        return exact
    key = normalize_header(header)
    return [column for column in columns if normalize_header(column.title) == key]


def _is_named_after(column: GradeColumn, assignment: Assignment) -> bool:
    keys = map(normalize_header, (assignment.name, assignment.title.en, assignment.title.zh))
    return any(key and key in normalize_header(column.title) for key in keys)


def _has_single_unused_column(
    table: Table, layout: SheetLayout, registry: AssignmentRegistry
) -> bool:
    """Return whether the only grade column has no grades and is not named after an assignment."""
    if len(layout.grade_columns) != 1:
        return False
    (column,) = layout.grade_columns
    if any(parse_number(table.rows[row][column.index]) is not None for row in layout.roster.ids):
        return False
    return not any(_is_named_after(column, assignment) for assignment in registry)
