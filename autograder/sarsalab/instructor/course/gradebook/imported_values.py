"""Remembers which values each `--marks` file has supplied, so that a rerun undoes no correction."""

from collections import defaultdict
from pathlib import Path
from typing import TypedDict

from sarsalab.instructor.course.gradebook.history import NBGRADER_SOURCE
from sarsalab.instructor.course.gradebook.manual_grades_file import ManualGradeRow
from sarsalab.instructor.course.gradebook.repository import MARKS_FILES_KEY, AssignmentGradebook
from sarsalab.instructor.digests import hash_json, hash_path


class _FileRecord(TypedDict):
    digest: str  # Of the file's name and content.
    keys: dict[str, list[str]]  # The digests of the imported values, by student id.


class ImportedValues:
    """The values of the last import of each file, and those of the current import.

    A value is identified by its student, grade id and field, as in the history, and by its content.

    Args:
        gradebook: The assignment's gradebook, open for writing.
        rows: The rows of the current import.
    """

    def __init__(self, gradebook: AssignmentGradebook, rows: list[ManualGradeRow]) -> None:
        self._gradebook = gradebook
        self._files: dict[str, _FileRecord] = gradebook.get_state(MARKS_FILES_KEY) or {}
        self._digests = {path: hash_path(path) for path in {row.path for row in rows}}
        self._new_keys: dict[Path, dict[str, set[str]]] = {
            path: defaultdict(set) for path in self._digests
        }
        self._last_sources = {
            (change.student_id, change.grade_id, change.field): change.source
            for change in (gradebook.list_changes() if rows else [])
        }

    def is_repeated(
        self, row: ManualGradeRow, student_id: str, grade_id: str, field: str, content: object
    ) -> bool:
        """Return whether a value must not be applied again.

        That is so if the last import of this file had it, or if any file had it and formgrader has
        changed it since. A repeated value stays remembered.
        """
        key = _hash_value(grade_id, field, content)
        is_corrected = self._last_sources.get((student_id, grade_id, field)) == NBGRADER_SOURCE
        is_repeated = any(
            key in file["keys"].get(student_id, ())
            for path, file in self._files.items()
            if is_corrected or path == str(row.path) or file["digest"] == self._digests[row.path]
        )
        if is_repeated:
            self.add_value(row, student_id, grade_id, field, content)
        return is_repeated

    def add_value(
        self, row: ManualGradeRow, student_id: str, grade_id: str, field: str, content: object
    ) -> None:
        """Remember that a value of `row` has been imported."""
        self._new_keys[row.path][student_id].add(_hash_value(grade_id, field, content))

    def store_values(self) -> None:
        """Replace the records of the current files, without committing."""
        new_files = {
            str(path): _FileRecord(
                digest=self._digests[path],
                keys={student_id: sorted(keys) for student_id, keys in keys_by_student.items()},
            )
            for path, keys_by_student in self._new_keys.items()
        }
        self._gradebook.set_state(MARKS_FILES_KEY, (self._files | new_files) or None)


def _hash_value(grade_id: str, field: str, content: object) -> str:
    return hash_json(grade_id, field, content)[:16]
