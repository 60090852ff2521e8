"""`nbgrader generate_feedback` for managed assignments: nbgrader's page with the final grade."""

import re
import secrets
from functools import partial
from pathlib import Path

import nbformat
from nbconvert.exporters import ResourcesDict
from nbformat import NotebookNode
from nbgrader.converters import GenerateFeedback

from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.gradebook.autograded_notebook import WORD_JOINER, sanitize_markdown
from sarsalab.instructor.course.gradebook.final_grade import FinalGrade, read_final_grades
from sarsalab.instructor.course.gradebook.grade_messages import NOT_FINAL
from sarsalab.instructor.course.gradebook.repository import AssignmentGradebook
from sarsalab.instructor.course.gradebook.submission_files import SECRET_FILE, TIMESTAMP_FILE
from sarsalab.instructor.course.gradebook.transactions import open_gradebook
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.nbgrader_commands.autograde import grade_students, select_students
from sarsalab.instructor.course.nbgrader_commands.formgrader import create_grade_cell
from sarsalab.instructor.course.notebook_cells import (
    get_nbgrader_metadata,
    get_stated_points,
    read_cells_or_empty,
)
from sarsalab.instructor.digests import hash_json, hash_path
from sarsalab.instructor.file_io import write_file

# These parts of the rendered page are replaced, because nbgrader's template can show neither an
# override nor a grade that is not final.
TOTAL_SCORE_PATTERN = re.compile(r"\(Score: [^()]*\)(?=</h4>)")
LATE_PENALTY_PATTERN = re.compile(r'<li class="late-penalty">.*?</li>')


def generate_feedback(converter: GenerateFeedback, course: Course, assignment: str) -> None:
    """Write the feedback pages that are missing or outdated.

    Submissions that were graded for different points are graded again first.

    Args:
        converter: nbgrader's converter, which holds the options, the exporter and the log.
        course: The course.
        assignment: The name of a managed assignment.

    Raises:
        UsageError: Some pages could not be rendered. All the others are written.
        OSError: A file could not be read or written. This stops the command.
    """
    student_ids = select_students(converter, course, "autograded", assignment)
    if outdated_ids := _find_students_with_outdated_points(course, assignment, student_ids):
        grade_students(converter, course, assignment, outdated_ids, run_hooks=False)
    language = load_config(course.root).settings[assignment].language
    # This runs after nbgrader's `GetGrades` preprocessor, which inserts the comments.
    converter.exporter.register_preprocessor(partial(_sanitize_comments, assignment), enabled=True)

    failed_ids = []
    with open_gradebook(course, assignment) as gradebook:
        final_grades = read_final_grades(gradebook)
        for student_id in student_ids:
            if student_id not in final_grades:
                continue
            try:
                _update_page(converter, gradebook, student_id, final_grades[student_id], language)
            except OSError:
                raise
            except Exception:
                converter.log.exception("The feedback for %s failed.", student_id)
                failed_ids.append(student_id)
    if failed_ids:
        raise UsageError(f"{assignment} has no new feedback for {', '.join(failed_ids)}.")


def _find_students_with_outdated_points(
    course: Course, assignment: str, student_ids: list[str]
) -> list[str]:
    """Return the students who can be regraded and whose notebook states outdated points."""

    def read_points(path: Path) -> dict[str, object]:
        return get_stated_points(read_cells_or_empty(path))

    released_points = read_points(course.get_notebook_path("release", assignment))
    if not released_points:
        return []
    return [
        student_id
        for student_id in student_ids
        if course.get_directory("submitted", assignment, student_id).is_dir()
        and read_points(course.get_notebook_path("autograded", assignment, student_id))
        != released_points
    ]


def _sanitize_comments(
    assignment: str, notebook: NotebookNode, resources: ResourcesDict
) -> tuple[NotebookNode, ResourcesDict]:
    """Turn HTML and links in the comments into text. nbgrader renders them as raw Markdown."""
    if resources["nbgrader"]["assignment"] == assignment:  # The exporter serves all assignments.
        for cell in notebook.cells:
            metadata = get_nbgrader_metadata(cell)
            if metadata.get("comment"):
                metadata["comment"] = sanitize_markdown(metadata["comment"])
    return notebook, resources


def _update_page(
    converter: GenerateFeedback,
    gradebook: AssignmentGradebook,
    student_id: str,
    final_grade: FinalGrade,
    language: Language,
) -> None:
    course, assignment = gradebook.course, gradebook.assignment
    notebook_path = course.get_notebook_path("autograded", assignment, student_id)
    page_path = course.get_notebook_path("feedback", assignment, student_id).with_suffix(".html")

    # nbgrader would also skip a page that predates a regrade or a new manual grade, so each page
    # ends with a digest of its inputs.
    manual_scores = {
        grade_id: grade.manual_score for grade_id, grade in gradebook.get_grades(student_id).items()
    }
    digest = hash_json(repr(final_grade), manual_scores, language, hash_path(notebook_path.parent))
    trailer = f"<!-- {digest} -->\n".encode()
    if not converter.force and page_path.exists() and page_path.read_bytes().endswith(trailer):
        converter.log.info("Skipping existing assignment: %s", page_path.parent)
        return

    converter.notebooks = [str(notebook_path)]
    converter.run_pre_convert_hook()
    html = _render_page(converter, gradebook, student_id, final_grade, language)
    _copy_exchange_files(notebook_path.parent, page_path.parent)
    _write_page(page_path, html.encode() + trailer, gradebook.get_submission_directory(student_id))
    converter.set_permissions(assignment, student_id)
    converter.run_post_convert_hook()


def _render_page(
    converter: GenerateFeedback,
    gradebook: AssignmentGradebook,
    student_id: str,
    final_grade: FinalGrade,
    language: Language,
) -> str:
    course, assignment = gradebook.course, gradebook.assignment
    notebook_path = course.get_notebook_path("autograded", assignment, student_id)
    notebook = nbformat.read(notebook_path, as_version=4)
    notebook.cells.insert(0, create_grade_cell(final_grade, language))
    resources = {
        "unique_key": assignment,
        "nbgrader": {
            "student": student_id,
            "assignment": assignment,
            "notebook": assignment,
            "db_url": course.db_url,
        },
    }
    html: str = converter.exporter.from_notebook_node(notebook, resources)[0]

    if final_grade.grade is None:
        total = NOT_FINAL[language]
    else:
        total = f"Score: {float(final_grade.grade)} / {float(final_grade.max_grade)}"
    html = TOTAL_SCORE_PATTERN.sub(f"({total})", html, count=1)
    html = LATE_PENALTY_PATTERN.sub("", html, count=1)
    # An escaped "<" no longer needs its word joiner, which would be copied with the text.
    return html.replace(f"&lt;{WORD_JOINER}", "&lt;")


def _copy_exchange_files(autograded_directory: Path, feedback_directory: Path) -> None:
    """Copy the files from which `nbgrader release_feedback` derives the page's address.

    Work that did not come through the exchange gets placeholders. Without them, that command would
    fail for the whole class.
    """
    placeholders = {TIMESTAMP_FILE: "", SECRET_FILE: secrets.token_hex()}
    for file_name, placeholder in placeholders.items():
        source_path = autograded_directory / file_name
        target_path = feedback_directory / file_name
        if source_path.exists():
            write_file(target_path, source_path.read_bytes())
        elif not target_path.exists():
            write_file(target_path, placeholder.encode())


def _write_page(page_path: Path, content: bytes, submission_directory: Path) -> None:
    """Write the page, also under a renamed notebook's name, which `fetch_feedback` looks for."""
    if not (submission_directory / f"{page_path.stem}.ipynb").exists():
        for notebook_path in submission_directory.glob("*.ipynb"):
            write_file(page_path.with_name(f"{notebook_path.stem}.html"), content)
    write_file(page_path, content)
