"""`sarsalab report`: writes `term.csv` and `term.html`."""

import os
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from sarsalab.instructor.course.distribution import validate_undistributed
from sarsalab.instructor.course.gradebook.term import TermGrades, read_term_grades
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.output_layout import FEEDBACK_FILE
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.lms import write_table
from sarsalab.instructor.reports.term.page import FeedbackUrls, render_term_page

TERM_TABLE_FILE = "term.csv"
TERM_PAGE_FILE = "term.html"


def write_term_report(root: Path, output_directory: Path) -> None:
    """Write the term report and print a summary, without changing the course.

    Args:
        root: The course directory.
        output_directory: The directory for the two files. A new one is private to its owner.
    """
    course = Course.open(root)
    validate_undistributed(course, output_directory)
    term = read_term_grades(course)
    page = render_term_page(root.name, term, find_feedback_urls(course, term, output_directory))

    page_path = output_directory / TERM_PAGE_FILE
    table_path = output_directory / TERM_TABLE_FILE
    output_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    page_path.unlink(missing_ok=True)  # An interrupted run must not leave files that disagree.
    write_table(table_path, build_term_table(term))
    write_file(page_path, page.encode(errors="backslashreplace"))

    counts = Counter(cell.status for student in term.students for cell in student.cells.values())
    print(f"Students: {len(term.students)}. Assignments that are set: {len(term.assignments)}.")
    print(
        f"{counts['final']} final, {counts['pending']} pending, "
        f"{counts['missing']} missing, {counts['not due']} not due."
    )
    print(f"Report: {page_path}")
    print(f"Table:  {table_path}")


def build_term_table(term: TermGrades) -> list[list[object]]:
    """Return the header and the rows of `term.csv`. A value that is not final is None."""
    names = [assignment.name for assignment in term.assignments]
    rows: list[list[object]] = [["id", "name", *names, "total", "max_total"]]
    for student in term.students:
        final_grades = [student.cells[name].final_grade for name in names]
        grades = [final_grade.grade if final_grade else None for final_grade in final_grades]
        rows.append([student.id, student.name, *grades, student.total, student.max_total])
    return rows


def find_feedback_urls(course: Course, term: TermGrades, page_directory: Path) -> FeedbackUrls:
    """Find the existing feedback pages: those of `sarsalab grade`, or else nbgrader's.

    Returns:
        URLs relative to `page_directory`, so that they survive moving the directories together.
    """
    urls: FeedbackUrls = {}
    page_directory = page_directory.resolve()
    directory_urls: dict[Path, str] = {}
    for student in term.students:
        for name, cell in student.cells.items():
            if not cell.final_grade:
                continue
            if cell.output_directory and cell.directory_name:
                relative_path = f"{cell.directory_name}/{FEEDBACK_FILE}"
                if os.path.isfile(f"{cell.output_directory}/{relative_path}"):
                    if cell.output_directory not in directory_urls:
                        url = _build_url(cell.output_directory, page_directory)
                        directory_urls[cell.output_directory] = url
                    directory_url = directory_urls[cell.output_directory]
                    urls[student.id, name] = f"{directory_url}/{quote(os.fsencode(relative_path))}"
                    continue
            directory = course.get_directory("feedback", name, cell.final_grade.author)
            if (path := directory / f"{name}.html").is_file():
                urls[student.id, name] = _build_url(path, page_directory)
    return urls


def _build_url(path: Path, page_directory: Path) -> str:
    if path.drive != page_directory.drive:
        return path.as_uri()
    return quote(os.fsencode(os.path.relpath(path, page_directory).replace(os.sep, "/")))
