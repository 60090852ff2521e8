"""The names in the output directory of `sarsalab grade`, and where a course's last one is."""

import os
from pathlib import Path

from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.file_io import STATE_DIRECTORY, read_json_or_empty, write_json

# Class files
GRADES_FILE = "grades.csv"
REPORT_FILE = "report.html"
MANUAL_GRADING_FILE = "marking.html"
HISTORY_FILE = "history.csv"
FEEDBACK_ZIP = "feedback.zip"
CLASS_FILES = (GRADES_FILE, REPORT_FILE, MANUAL_GRADING_FILE, HISTORY_FILE, FEEDBACK_ZIP)
SHEET_STEM = "filled-sheet"  # The extension is that of the instructor's sheet.

# Each student's files
RESULTS_FILE = "results.json"
FEEDBACK_FILE = "feedback.html"
ERROR_LOG_FILE = "grader-error.txt"


def is_class_file(file_name: str) -> bool:
    """Return whether `file_name` is reserved for a class file, ignoring case."""
    file_name = file_name.casefold()
    return file_name in CLASS_FILES or file_name.partition(".")[0] == SHEET_STEM


def get_student_directory_name(student_id: str) -> str:
    """Return the name of a student's subdirectory.

    Args:
        student_id: The student's id.

    Returns:
        The id, prefixed with "_" if it could collide with a reserved name: `grades.csv` becomes
        `_grades.csv`, and `_grades.csv` becomes `__grades.csv`.
    """
    unprefixed_id = student_id.lstrip("_")
    if is_class_file(unprefixed_id) or unprefixed_id.casefold() == STATE_DIRECTORY:
        return f"_{student_id}"
    return student_id


def store_output_directory(course: Course, assignment: str, path: Path) -> None:
    """Record `path` as the assignment's last output directory."""
    paths = [str(path.resolve())]
    if path.resolve().drive == course.root.resolve().drive:
        # This one stays valid if both directories are moved together, so it is tried first.
        paths.insert(0, os.path.relpath(path.resolve(), course.root.resolve()))
    write_json(_get_record_path(course, assignment), {"paths": paths})


def find_output_directory(course: Course, assignment: str) -> Path | None:
    """Return the assignment's last output directory, or None if there is none any more."""
    for stored_path in read_json_or_empty(_get_record_path(course, assignment)).get("paths", []):
        path: Path = (course.root / stored_path).resolve()
        if (path / STATE_DIRECTORY).is_dir():
            return path
    return None


def _get_record_path(course: Course, assignment: str) -> Path:
    return course.root / STATE_DIRECTORY / "outputs" / f"{assignment}.json"
