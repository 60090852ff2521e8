"""The output directory of `sarsalab grade`.

It holds a subdirectory per student, and class files, such as `grades.csv`, that cover all students.
The class files are deleted before any student's files change, and written again at the end of the
run, so an interrupted run leaves none that is outdated.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.result import FORMAT_VERSION
from sarsalab.errors import UsageError
from sarsalab.instructor.course.output_layout import (
    ERROR_LOG_FILE,
    FEEDBACK_FILE,
    RESULTS_FILE,
    SHEET_STEM,
    get_student_directory_name,
    is_class_file,
)
from sarsalab.instructor.file_io import (
    STATE_DIRECTORY,
    acquire_lock,
    read_json_or_empty,
    write_file,
)
from sarsalab.instructor.lms import SubmissionRecord
from sarsalab.instructor.reports.student_rows import StudentRow
from sarsalab.instructor.runner.outcome import Ungraded


class OutputDirectory:
    """Writes to a locked output directory. Get an instance from `open_output_directory`.

    Attributes:
        path: The directory.
        max_score: The total points of the exercises.
        staging_directory: Holds files while they are being written.
    """

    def __init__(self, path: Path, assignment: Assignment, max_score: float) -> None:
        self.path = path
        self.max_score = max_score
        self.staging_directory = path / STATE_DIRECTORY / "drafts"
        self._assignment = assignment
        self._are_class_files_deleted = False

    def get_student_directory(self, submission: SubmissionRecord) -> Path:
        """Return the subdirectory for the student's files."""
        return self.path / get_student_directory_name(submission.id)

    def read_score(self, submission: SubmissionRecord) -> float | None:
        """Return the score in the student's existing `results.json`, if there is one."""
        results_path = self.get_student_directory(submission) / RESULTS_FILE
        score = read_json_or_empty(results_path).get("score")
        return score if isinstance(score, int | float) else None

    def write_student_files(
        self, row: StudentRow, result: Mapping[str, object] | Ungraded, feedback_html: str
    ) -> None:
        """Write a student's results, feedback page and error log, if they have changed.

        Args:
            row: The student, and their final grade in a course.
            result: The value of `Result.to_json`, or the reason why there is no result.
            feedback_html: The feedback page.
        """
        if isinstance(result, Ungraded):
            record: dict[str, object] = {
                "format_version": FORMAT_VERSION,
                "assignment": self._assignment.name,
                "score": None,
                "max_score": self.max_score,
                "exercises": {},
                "status": result.status,
                "cause": result.cause.en,
            }
        else:
            record = dict(result)
        if row.final:
            record |= {"final": row.final.grade, "max_final": row.final.max_grade}

        directory = self.get_student_directory(row.submission)
        self._update_file(directory / RESULTS_FILE, json.dumps(record, ensure_ascii=False) + "\n")
        self._update_file(directory / FEEDBACK_FILE, feedback_html)
        if isinstance(result, Ungraded) and result.traceback:
            self._update_file(directory / ERROR_LOG_FILE, result.traceback)
        else:
            (directory / ERROR_LOG_FILE).unlink(missing_ok=True)

    def delete_student_files(self, submission: SubmissionRecord) -> None:
        """Delete a student's outdated files, in case the run ends before it rewrites them."""
        directory = self.get_student_directory(submission)
        if (directory / RESULTS_FILE).exists():
            self.delete_class_files()
            for file_name in (RESULTS_FILE, FEEDBACK_FILE):
                (directory / file_name).unlink(missing_ok=True)

    def delete_class_files(self) -> None:
        """Delete the class files, which are about to become outdated."""
        if not self._are_class_files_deleted:
            self.delete_filled_sheet()
            for path in _list_class_files(self.path):
                path.unlink()
            self._are_class_files_deleted = True

    def delete_filled_sheet(self) -> None:
        """Delete the filled sheet, which is outdated if only the instructor's sheet has changed."""
        for path in _list_class_files(self.path):
            if path.stem == SHEET_STEM:
                path.unlink()

    def write_class_file(self, file_name: str, text: str) -> None:
        """Write a class file atomically, in UTF-8."""
        write_file(self.path / file_name, _encode_text(text))

    def list_leftover_directories(self, submissions: list[SubmissionRecord]) -> list[str]:
        """Return the names of earlier runs' student directories that are not in `submissions`."""
        existing_names = {path.parent.name for path in self.path.glob(f"*/{RESULTS_FILE}")}
        current_names = {get_student_directory_name(submission.id) for submission in submissions}
        return sorted(existing_names - current_names)

    def _update_file(self, path: Path, text: str) -> None:
        content = _encode_text(text)
        if path.is_file() and path.read_bytes() == content:
            return
        # Staging comes first, so that nothing has been deleted if the disk is full.
        staged_path = self.staging_directory / path.name
        write_file(staged_path, content)
        self.delete_class_files()
        path.parent.mkdir(exist_ok=True)
        staged_path.replace(path)


@contextmanager
def open_output_directory(
    path: Path, assignment: Assignment, max_score: float
) -> Iterator[OutputDirectory]:
    """Create an output directory if needed, and lock it.

    A `UsageError` is raised if another run holds the lock, or if the directory contains another
    assignment's results or a class file that sarsalab did not write.

    Args:
        path: The directory.
        assignment: The assignment that is being graded.
        max_score: The total points of its exercises.

    Yields:
        The locked directory.
    """
    _validate_existing_files(path, assignment.name)
    # The directory is private, because it holds students' code and model answers.
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    busy_message = f"Another `sarsalab grade` is writing to {path}. Wait for it."
    with acquire_lock(path / STATE_DIRECTORY / "lock", busy_message):
        output = OutputDirectory(path, assignment, max_score)
        output.staging_directory.mkdir(exist_ok=True)
        yield output


def _validate_existing_files(directory: Path, assignment: str) -> None:
    if not (directory / STATE_DIRECTORY).is_dir() and (paths := _list_class_files(directory)):
        raise UsageError(f"Grading would overwrite {paths[0]}. Move it, or choose another --out.")
    records = map(read_json_or_empty, directory.glob(f"*/{RESULTS_FILE}"))
    graded_record = next((record for record in records if record.get("exercises")), None)
    if graded_record and (graded_assignment := graded_record.get("assignment")) != assignment:
        raise UsageError(
            f"{directory} holds the grades of {graded_assignment}. "
            f"Choose another --out for {assignment}."
        )


def _list_class_files(directory: Path) -> list[Path]:
    return sorted(
        path for path in directory.glob("*") if is_class_file(path.name) and path.is_file()
    )


def _encode_text(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")  # A student's text may have a lone surrogate.
