"""`sarsalab solutions`: writes an assignment's solved and executed notebook, for students."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from sarsalab.errors import UsageError
from sarsalab.i18n import Language, Text
from sarsalab.instructor.authoring.notebook_builder import DUE_DATE_CELL_ID, NOTEBOOK_METADATA
from sarsalab.instructor.authoring.standalone import SETUP_METADATA, build_standalone_notebook
from sarsalab.instructor.course.config import CONFIG_FILE, CourseConfig, load_config
from sarsalab.instructor.course.distribution import validate_undistributed
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import (
    get_cell_source,
    get_nbgrader_metadata,
    get_stated_points,
)
from sarsalab.instructor.course.notebook_export import execute_notebook, render_notebook_html
from sarsalab.instructor.course.release.solution_cells import clear_solution_cells
from sarsalab.instructor.course.release.source_sync import read_notebook, write_notebook
from sarsalab.instructor.course.rubric_syntax import remove_comment_rubric, remove_markdown_rubric
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.runner.grading_config import GradingConfig, create_final_grader
from sarsalab.submission import Submission

TITLE = Text("{title}: solutions", "{title}：参考解答")
INTRODUCTION = Text(
    "> **Solutions.** Every exercise and question below is solved, and the outputs come from "
    "running this code. Other solutions can be correct too. There is nothing to submit.",
    "> **参考解答。** 下面的练习和简答题都已给出解答，输出是运行这些代码得到的。"
    "其他写法也可能是正确的。本笔记本无需提交。",
)
_LANGUAGE_ARGUMENT = re.compile(r'^start\(.*language="(\w+)"', re.MULTILINE)
# Each region's begin and end delimiters: nbgrader's section, and each setting with its default.
_SOLUTION_DELIMITERS = ("ClearSolutions", "solution", "SOLUTION")
_PRIVATE_DELIMITERS = (
    ("ClearMarkScheme", "mark_scheme", "MARK SCHEME"),
    ("ClearHiddenTests", "test", "HIDDEN TESTS"),
)


def write_solutions(root: Path, assignment_name: str, output_directory: Path) -> None:
    """Write `NAME-solutions.ipynb` and `NAME-solutions.html`, without changing the course.

    The cells come from `source/`, so they have the instructor's edits. The files that they need
    come from `release/`, which has passed the leak audit.

    Args:
        root: The course directory.
        assignment_name: A released assignment.
        output_directory: The directory for the two files, which is created if necessary.

    Raises:
        UsageError: The release is missing or outdated, `output_directory` is one that students
            receive with an assignment, or the solved notebook fails.
    """
    course = Course.open(root)
    config = load_config(course.root)
    grading_config = config.get_grading_config(assignment_name, sandboxed=False)
    language = grading_config.settings.language
    validate_undistributed(course, output_directory)
    notebook = build_solved_notebook(course, _read_released_source(course, grading_config))
    _validate_full_score(notebook, grading_config, course)

    print(f"Running the solved {assignment_name}, with its experiments.", flush=True)
    release_directory = course.get_directory("release", assignment_name)
    notebook.cells.insert(0, new_markdown_cell(INTRODUCTION[language], id="solutions-introduction"))
    is_standalone = _insert_setup_cell(notebook, release_directory, assignment_name, language)
    execute_notebook(notebook, release_directory, f"{assignment_name}.ipynb")
    title = TITLE.format(title=grading_config.assignment.title)[language]
    readable_cells = [cell for cell in notebook.cells if cell.metadata != SETUP_METADATA]
    readable_notebook = new_notebook(cells=readable_cells, metadata=notebook.metadata)
    page = render_notebook_html(readable_notebook, release_directory, title, language)

    # The suffix keeps a download from replacing the student's own notebook.
    notebook_path = output_directory / f"{assignment_name}-solutions.ipynb"
    page_path = notebook_path.with_suffix(".html")
    write_notebook(notebook_path, notebook)
    write_file(page_path, page.encode())
    print(f"To read: {page_path}")
    print(f"To run:  {notebook_path}")
    if not is_standalone:
        print(f"To run it, students must put it beside their own {assignment_name}.ipynb.")
    for other_name, exercises in find_exercises_still_graded(
        course, config, assignment_name
    ).items():
        print(
            f"Warning: these solutions include {', '.join(exercises)}, which {other_name} still "
            f"grades. Do not publish them while {other_name} accepts work."
        )


def build_solved_notebook(course: Course, source: NotebookNode) -> NotebookNode:
    """Build the unexecuted notebook that students may see.

    Args:
        course: The course, whose nbgrader configuration may rename the regions' delimiters.
        source: The notebook in `source/`. Its cells are modified.

    Returns:
        The notebook with solutions and model answers. It has no rubrics, mark schemes, hidden
        tests, attachments that only those display, or metadata that locks a cell.
    """
    solution_delimiters = _get_delimiters(course, *_SOLUTION_DELIMITERS)
    notebook: NotebookNode = new_notebook(metadata=nbformat.from_dict(NOTEBOOK_METADATA))
    for cell in source.cells:
        if cell.id == DUE_DATE_CELL_ID:
            continue
        text = get_cell_source(cell)
        for delimiters in _PRIVATE_DELIMITERS:
            text = _compile_region(*_get_delimiters(course, *delimiters)).sub("", text)
        is_solution = get_nbgrader_metadata(cell).get("solution")
        text = _reveal_solutions(text, cell.cell_type, solution_delimiters, bool(is_solution))
        if is_solution or text != get_cell_source(cell):
            # This makes `clear_solution_cells` treat the cell as a solution.
            cell.metadata.nbgrader = {"solution": True}
        cell.source = text.strip("\n")
        notebook.cells.append(cell)
    clear_solution_cells(notebook, source)
    for cell in notebook.cells:
        for key in ("nbgrader", "deletable", "editable"):
            cell.metadata.pop(key, None)
    return notebook


def find_exercises_still_graded(
    course: Course, config: CourseConfig, name: str
) -> dict[str, list[str]]:
    """Return the exercises of the assignment `name` that others still grade, by their names."""
    exercises_by_assignment = {}
    for other_name in config.assignment_names:
        if other_name == name or _is_finished_before(course, config, other_name, name):
            continue
        points = config.registry[other_name].get_points(config.settings[other_name])
        exercises = [
            exercise for exercise in config.registry[name].exercise_names if points.get(exercise)
        ]
        if exercises:
            exercises_by_assignment[other_name] = exercises
    return exercises_by_assignment


def _is_finished_before(course: Course, config: CourseConfig, name: str, later_name: str) -> bool:
    """Return whether the assignment `name` is known to be over, and to precede `later_name`."""
    if due_date := config.calendar.get_utc_due_date(name, None):
        later_due_date = config.calendar.get_utc_due_date(later_name, None) or datetime.max
        return due_date <= min(datetime.now(UTC).replace(tzinfo=None), later_due_date)
    # The list's order alone is not enough, because it is alphabetical by default.
    names = config.assignment_names
    is_listed_earlier = later_name not in names[: names.index(name)]
    return is_listed_earlier and bool(course.list_students("autograded", name))


def _read_released_source(course: Course, config: GradingConfig) -> NotebookNode:
    """Read the source notebook, and verify that it has the course's language and points."""
    name = config.assignment.name
    remedy = f"Run `sarsalab release {course.root}` first."
    if not all(course.get_notebook_path(stage, name).is_file() for stage in ("source", "release")):
        raise UsageError(f"{name} is not released. It must be listed in {CONFIG_FILE}. {remedy}")
    notebook = read_notebook(course.get_notebook_path("source", name))
    languages = _LANGUAGE_ARGUMENT.findall("\n".join(map(get_cell_source, notebook.cells)))
    if languages and config.settings.language not in languages:
        raise UsageError(f"The language in {CONFIG_FILE} is not that of the release. {remedy}")
    if get_stated_points(notebook.cells) != config.exercise_points:
        raise UsageError(f"The points in {CONFIG_FILE} are not those of the release. {remedy}")
    return notebook


def _validate_full_score(notebook: NotebookNode, config: GradingConfig, course: Course) -> None:
    """Reject a solution that an edit has broken. A failed `check` cell raises no exception."""
    sources = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    submission = Submission.from_cells(sources, config.assignment.exercise_names)
    with create_final_grader(config.assignment, config.settings, sandboxed=False) as grader:
        result = grader.grade_submission(submission)
    failed_names = [
        name for name, exercise in result.exercises.items() if exercise.score < exercise.max_score
    ]
    if failed_names:
        path = course.get_notebook_path("source", config.assignment.name)
        raise UsageError(
            f"The solution of {', '.join(failed_names)} in {path} fails its checks. "
            "`sarsalab check` on that file shows why."
        )


def _get_delimiters(course: Course, section: str, setting: str, default: str) -> tuple[str, str]:
    """Return the begin and end delimiters of a kind of region. "delimeter" is nbgrader's name."""
    settings = course.config[section]
    return (
        settings.get(f"begin_{setting}_delimeter", f"BEGIN {default}"),
        settings.get(f"end_{setting}_delimeter", f"END {default}"),
    )


def _compile_region(begin: str, end: str) -> re.Pattern[str]:
    """Match a region with its delimiters' lines. An unterminated one ends with the cell."""
    return re.compile(
        rf"^.*{re.escape(begin)}.*\n?(?P<body>(?s:.*?))(?:^.*{re.escape(end)}.*\n?|\Z)",
        re.MULTILINE,
    )


def _reveal_solutions(
    text: str, cell_type: str, delimiters: tuple[str, str], is_solution_cell: bool
) -> str:
    """Remove the delimiters and rubrics of a cell's solution, which may be the whole cell."""
    remove_rubric = remove_comment_rubric if cell_type == "code" else remove_markdown_rubric
    region = _compile_region(*delimiters)
    if region.search(text):
        return region.sub(lambda match: remove_rubric(match["body"]), text)
    return remove_rubric(text) if is_solution_cell else text


def _insert_setup_cell(
    notebook: NotebookNode, release_directory: Path, name: str, language: Language
) -> bool:
    """Add the cell that holds the release's other files. Return False if they are too large."""
    standalone = build_standalone_notebook(release_directory, name, language)
    if standalone is None:
        return False
    cell = json.loads(standalone)["cells"][0]
    notebook.cells.insert(1, nbformat.from_dict({**cell, "source": get_cell_source(cell)}))
    return True
