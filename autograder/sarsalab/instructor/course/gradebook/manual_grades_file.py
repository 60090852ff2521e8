"""Parses the manual grades files of `--marks`. docs/teaching.md describes their columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import NamedTuple

from sarsalab.errors import UsageError
from sarsalab.instructor.lms import find_student, parse_number, read_table
from sarsalab.instructor.lms.normalization import are_names_compatible

# Each of these columns sets the attribute of `schema.Entry` that has the same name.
ADJUSTMENT_COLUMNS = ("override", "extension", "days_late")
OTHER_COLUMNS = ("comment", *ADJUSTMENT_COLUMNS, "partner", "name", "version")
IDENTIFYING_COLUMNS = {"id", "name", "version"}  # A row with only these changes nothing.
HEADER_ALIASES = {"partners": "partner", "comments": "comment"}

CLEAR_KEYWORD = "none"  # Clears the value that an earlier import stored.
CLEAR_KEYWORDS = (CLEAR_KEYWORD, "no", "无", "false")  # For all columns except `comment`.
YES_KEYWORDS = ("yes", "是", "true")
MAX_DAYS = 3650
MAX_REPORTED_ERRORS = 10

NEW_STUDENT_ID = re.compile(r"\w[\w.@+-]{0,99}(?<!\.)")
PARTNER_SEPARATOR = re.compile("[;,；，、]")
# The apostrophe that stops a spreadsheet from evaluating a cell as a formula.
FORMULA_ESCAPE = re.compile(r"^'(?=\s*[-=+@＝＋－＠])")


@dataclass
class ManualGradeRow:
    """One validated row of a manual grades file.

    Attributes:
        path: The resolved path of the file.
        location: The file and the row number, for messages and the history.
        student_id: The student's id in the course.
        answers_version: The version of the answers that the grading page showed, or "".
        scores: The manual grades, by question name.
        previous_scores: The grades that `scores` is meant to replace or confirm, by question name.
        comment: A comment for the student, or "".
        adjustments: The values of the `ADJUSTMENT_COLUMNS` that are filled. None clears a value.
        partner_ids: The student's partners, or None to leave them unchanged.
    """

    path: Path
    location: str
    student_id: str
    answers_version: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    previous_scores: dict[str, float] = field(default_factory=dict)
    comment: str = ""
    adjustments: dict[str, float | None] = field(default_factory=dict)
    partner_ids: list[str] | None = None


class IdCandidate(NamedTuple):
    """One of several students who have the same id in their LMS."""

    student_id: str
    display_id: str
    name: str
    answers_version: str


@dataclass(frozen=True)
class ManualGradeParser:
    """Reads and validates the manual grades files of one assignment.

    Attributes:
        question_points: The points of each written question, by name.
        max_grade: The largest valid override.
        student_ids: The id in the course for each id that a file may use, such as a login.
        has_roster: Whether `student_ids` covers the whole class. If not, an unknown id is accepted
            as a partner who submitted nothing.
        shared_ids: The students who have each id that is ambiguous, as two sections' may be.
        team_ids: The student who now holds the work of a team, by the id that the team had.
        page_ids: The student whom the grading page lists under each of `shared_ids`, if any.
    """

    question_points: Mapping[str, float]
    max_grade: float
    student_ids: Mapping[str, str]
    has_roster: bool
    shared_ids: Mapping[str, list[IdCandidate]] = field(default_factory=dict)
    team_ids: Mapping[str, str] = field(default_factory=dict)
    page_ids: Mapping[str, str] = field(default_factory=dict)

    def read_files(self, paths: Sequence[Path]) -> list[ManualGradeRow]:
        """Parse all the files, so that no grade is imported unless every row is valid.

        Args:
            paths: CSV or .xlsx files.

        Returns:
            The rows that change something, from the file that was saved first.

        Raises:
            UsageError: A header or a row is invalid. The message lists the first errors.
        """
        rows = []
        errors = []
        tables = {path: list(self._read_values(path)) for path in paths}
        for path in sorted(tables, key=lambda path: path.stat().st_mtime_ns):
            resolved_path = path.resolve()
            for location, values in tables[path]:
                try:
                    rows.append(self._parse_row(resolved_path, location, values))
                except ValueError as error:
                    errors.append(f"{location}: {error}")
        if errors:
            lines = ["No manual grades were imported.", *errors[:MAX_REPORTED_ERRORS]]
            if len(errors) > MAX_REPORTED_ERRORS:
                lines.append(f"and {len(errors) - MAX_REPORTED_ERRORS} more")
            raise UsageError("\n  ".join(lines))
        return rows

    def _read_values(self, path: Path) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield the location of each row, and its non-empty values by column."""
        table = [[value.strip() for value in row] for row in read_table(path).rows]
        header_index = _find_header_index(path, table)
        data_rows = table[header_index + 1 :]
        columns = self._parse_header(path, table[header_index], data_rows)
        for row_number, row in enumerate(data_rows, start=header_index + 2):
            values = {
                column: FORMULA_ESCAPE.sub("", value)
                for column, value in zip(columns, row, strict=True)
                if value
            }
            if values.keys() - IDENTIFYING_COLUMNS:
                yield f"{path}, row {row_number}", values

    def _parse_header(
        self, path: Path, headers: list[str], data_rows: list[list[str]]
    ) -> list[str]:
        """Return the canonical name of each column, or "" for an entirely empty column."""
        valid_columns = ["id", *self.question_points, *OTHER_COLUMNS]
        previous_score_columns = [f"{question} was" for question in self.question_points]
        columns_by_header = HEADER_ALIASES | {
            _normalize_header(column): column for column in valid_columns + previous_score_columns
        }
        columns = [columns_by_header.get(_normalize_header(header), "") for header in headers]
        for index, (header, column) in enumerate(zip(headers, columns, strict=True)):
            if not column and (header or any(row[index] for row in data_rows)):
                raise UsageError(
                    f"{path} has a column {header!r}. The valid columns are "
                    f"{', '.join(valid_columns)}."
                )
            if column and columns.count(column) > 1:
                raise UsageError(f"{path} has two columns {column!r}. Remove one.")
        return columns

    def _parse_row(self, path: Path, location: str, values: dict[str, str]) -> ManualGradeRow:
        partner_ids = self._parse_partners(values.get("partner", ""))
        has_known_partner = any(
            partner_id in self.student_ids.values() for partner_id in partner_ids
        )
        student_id = self._select_candidate(values) or self._resolve_student_id(
            values.get("id", ""), allow_new=has_known_partner
        )
        row = ManualGradeRow(
            path,
            location,
            student_id,
            answers_version=values.get("version", ""),
            comment=values.get("comment", ""),
        )
        if "partner" in values:
            row.partner_ids = [partner_id for partner_id in partner_ids if partner_id != student_id]
        for question, points in self.question_points.items():
            if question in values:
                row.scores[question] = _parse_bounded_number(question, values[question], points)
            if (column := f"{question} was") in values:
                row.previous_scores[question] = _parse_bounded_number(column, values[column], inf)
        for column in ADJUSTMENT_COLUMNS:
            if column in values:
                row.adjustments[column] = self._parse_adjustment(column, values[column])
        return row

    def _parse_adjustment(self, column: str, text: str) -> float | None:
        if text.casefold() in CLEAR_KEYWORDS:
            return None
        if column == "extension" and text.casefold() in YES_KEYWORDS:
            return inf
        maximum = self.max_grade if column == "override" else MAX_DAYS
        return _parse_bounded_number(column, text, maximum)

    def _parse_partners(self, text: str) -> list[str]:
        if not text or text.casefold() in CLEAR_KEYWORDS:
            return []
        if find_student(text, self.student_ids):  # One id may contain a separator.
            identifiers = [text]
        else:
            identifiers = [part.strip() for part in PARTNER_SEPARATOR.split(text) if part.strip()]
        return [self._resolve_student_id(identifier, allow_new=True) for identifier in identifiers]

    def _select_candidate(self, values: dict[str, str]) -> str | None:
        """Return the student whom the row's name or version selects, if its id is ambiguous."""
        # A row with a version comes from a grading page, which listed a team under its old id.
        if "version" in values and values.get("id") in self.team_ids:
            return self.team_ids[values["id"]]
        candidates = self.shared_ids.get(values.get("id", ""), [])
        if name := values.get("name"):
            candidates = [one for one in candidates if are_names_compatible(name, one.name)]
        elif version := values.get("version"):
            if values.get("id") in self.page_ids:
                return self.page_ids[values["id"]]
            candidates = [one for one in candidates if one.answers_version == version]
        else:
            return None
        return candidates[0].student_id if len(candidates) == 1 else None

    def _resolve_student_id(self, identifier: str, *, allow_new: bool) -> str:
        if not identifier:
            raise ValueError("the row has no id.")
        if identifier in self.student_ids:
            return self.student_ids[identifier]
        if shared_id := find_student(identifier, self.shared_ids):
            display_ids = [candidate.display_id for candidate in self.shared_ids[shared_id]]
            raise ValueError(
                f"several students have the id {identifier!r}. "
                f"Write {' or '.join(sorted(display_ids))}, or add a column `name`."
            )
        if matching_identifier := find_student(identifier, self.student_ids):
            return self.student_ids[matching_identifier]
        if allow_new and not self.has_roster and NEW_STUDENT_ID.fullmatch(identifier):
            return identifier
        source = "the sheet" if self.has_roster else "the submissions, and there is no --sheet"
        raise ValueError(
            f"the id {identifier!r} does not match exactly one student in the course or {source}."
        )


def _find_header_index(path: Path, table: list[list[str]]) -> int:
    """Return the index of the first row that contains "id". Any rows above it are a title."""
    for index, row in enumerate(table):
        if "id" in map(_normalize_header, row):
            return index
    raise UsageError(f"{path} has no column headed id.")


def _normalize_header(header: str) -> str:
    return re.sub(r"[\W_]", "", header).casefold()


def _parse_bounded_number(column: str, text: str, maximum: float) -> float:
    value = parse_number(text)
    if value is None or not 0 <= value <= maximum:
        alternative = ", or yes" if column == "extension" else ""
        raise ValueError(
            f"{column} must be a number from 0 to {maximum:g}{alternative}, not {text!r}."
        )
    return value
