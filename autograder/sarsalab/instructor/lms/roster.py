"""The students in a grade sheet, indexed by id and by name."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sarsalab.instructor.lms.normalization import (
    generate_name_keys,
    generate_word_ngrams,
    normalize_id,
)

type ColumnCells = Mapping[int, str]  # by row index, for the rows that list a student


class RosterColumn(NamedTuple):
    """A column that holds neither ids nor names."""

    header: str
    cells: ColumnCells


@dataclass(frozen=True)
class Roster:
    """The students in a sheet. A student is identified by the index of their row."""

    system: str
    ids: ColumnCells  # the system's own ids
    names: ColumnCells = field(default_factory=dict)
    other_ids: Sequence[ColumnCells] = ()  # such as logins and student numbers
    other_columns: Sequence[RosterColumn] = ()

    @property
    def id_columns(self) -> list[ColumnCells]:
        """All columns of ids, starting with the system's own."""
        return [self.ids, *self.other_ids]

    def get_name(self, row: int) -> str:
        """Return the student's name, or their id if the sheet has no name."""
        return self.names.get(row) or self.ids[row]

    def describe_student(self, row: int) -> str:
        """Return "name (id)", or only the id if the sheet has no name."""
        return f"{self.names[row]} ({self.ids[row]})" if self.names.get(row) else self.ids[row]

    def find_rows_by_id(self, ids: Iterable[str]) -> set[int]:
        """Find the rows that have one of `ids` in any id column."""
        return {row for text in ids for row in self._rows_by_id.get(normalize_id(text), ())}

    def find_rows_by_name(self, name: str) -> set[int]:
        """Find the rows whose whole name is `name`, with the family name first or last."""
        return {row for key in generate_name_keys(name) for row in self._rows_by_name.get(key, ())}

    def find_rows_named_in(self, text: str) -> set[int]:
        """Find the rows whose whole name occurs in `text`."""
        ngrams = generate_word_ngrams(text)
        return {row for ngram in ngrams for row in self._rows_by_name.get(ngram, ())}

    @cached_property
    def _rows_by_id(self) -> dict[str, set[int]]:
        return _build_index(
            (normalize_id(cell), row) for column in self.id_columns for row, cell in column.items()
        )

    @cached_property
    def _rows_by_name(self) -> dict[str, set[int]]:
        return _build_index(
            (key, row) for row, name in self.names.items() for key in generate_name_keys(name)
        )


def _build_index(keyed_rows: Iterable[tuple[str, int]]) -> dict[str, set[int]]:
    index = defaultdict(set)
    for key, row in keyed_rows:
        if key:
            index[key].add(row)
    return index
