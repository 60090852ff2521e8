"""The layout of a grade sheet, and the helpers that every system's sheet parser shares."""

import re
from dataclasses import dataclass
from functools import cached_property

from sarsalab.instructor.lms.normalization import normalize_header
from sarsalab.instructor.lms.roster import Roster, RosterColumn
from sarsalab.instructor.lms.tables import Rows

# These patterns match the result of `normalize_header`.
_ID_HEADER = re.compile(
    r"(student|user|sisuser|sislogin|login|net|orgdefined)?id(number)?|student(number|no)"
    r"|username|login|(学生)?学号|學號|用户名|账号"
)
_FULL_NAME_HEADER = re.compile(r"(student|full)?name|student|(学生)?姓名|全名")
_NAME_PART_HEADER = re.compile(r"(first|last|given|family|sur)name|姓氏?|名字?")


@dataclass(frozen=True)
class GradeColumn:
    """A column that can receive points."""

    index: int
    title: str  # the header, without the system's additions
    max_points: str = ""  # as written in the sheet
    lms_id: str = ""  # the system's id for the assignment, if the header has one


@dataclass(frozen=True)
class SheetLayout:
    """Where a sheet has its header, its students and its grades."""

    header_row: int
    roster: Roster
    grade_columns: list[GradeColumn]
    username_column: int | None = None  # Blackboard matches an import by this column.


@dataclass(frozen=True)
class SheetView:
    """A table with one row chosen as its header, which a system's parser accepts or rejects."""

    rows: Rows
    header_row: int
    body_rows: list[int]  # the indices of the non-empty rows after the header

    @property
    def headers(self) -> list[str]:
        """The cells of the header row."""
        return self.rows[self.header_row]

    @cached_property
    def header_keys(self) -> list[str]:
        """The normalized headers."""
        return [normalize_header(header) for header in self.headers]

    @property
    def id_columns(self) -> list[int]:
        """The indices of the columns of student ids."""
        return self._find_columns(_ID_HEADER)

    @property
    def full_name_columns(self) -> list[int]:
        """The indices of the columns of full names."""
        return self._find_columns(_FULL_NAME_HEADER)

    @property
    def name_part_columns(self) -> list[int]:
        """The indices of the columns of given names or family names."""
        return self._find_columns(_NAME_PART_HEADER)

    def read_column(self, column: int) -> dict[int, str]:
        """Return the non-empty body cells of `column`, by row index."""
        return {row: self.rows[row][column] for row in self.body_rows if self.rows[row][column]}

    def read_fullest_id_column(self) -> dict[int, str]:
        """Read the id column with the most values, since an institution may leave some empty."""
        return max((self.read_column(column) for column in self.id_columns), key=len)

    def build_roster(
        self, system: str, ids: dict[int, str], name_columns: list[int] | None = None
    ) -> Roster:
        """Build the roster of the rows in `ids`.

        Args:
            system: The system that exported the sheet.
            ids: The system's own ids, by row index.
            name_columns: The columns to join into a name. By default, the headers determine them.

        Returns:
            A roster that also holds every other column of those rows.
        """
        if name_columns is None:
            name_columns = self.full_name_columns[:1] or self.name_part_columns
        columns = [
            RosterColumn(header, {row: self.rows[row][index] for row in ids})
            for index, header in enumerate(self.headers)
        ]
        names = {}
        if name_columns:
            for row in ids:
                names[row] = " ".join(self.rows[row][index] for index in name_columns).strip()
        identity_columns = {*name_columns, *self.id_columns}
        return Roster(
            system,
            ids,
            names,
            other_ids=[columns[index].cells for index in self.id_columns],
            other_columns=[
                column for index, column in enumerate(columns) if index not in identity_columns
            ],
        )

    def _find_columns(self, pattern: re.Pattern[str]) -> list[int]:
        return [index for index, key in enumerate(self.header_keys) if pattern.fullmatch(key)]
