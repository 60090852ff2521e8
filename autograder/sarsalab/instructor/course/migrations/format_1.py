"""Upgrades a course from format 1 to format 2, preserving grades, comments and edits."""

import re
from pathlib import Path

from sarsalab.config_schema import read_toml
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.instructor.course.config import (
    CONFIG_FILE,
    SOURCE_MANIFEST,
    edit_config,
    find_given_exercise_conflicts,
    is_course,
    parse_config,
)
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import get_cell_source
from sarsalab.instructor.file_io import write_file
lazy from sarsalab.instructor.course.release.cell_merge import compute_cell_fingerprint
lazy from sarsalab.instructor.course.release.source_sync import (
    read_notebook,
    read_source_manifest,
    write_notebook,
)

IMPORT_PATH_SOURCE = 'import sys\n\nsys.path.insert(0, "autograder")\n'


def upgrade_format_1(directory: Path) -> None:
    """Upgrade `directory` if it is a course of format 1, and otherwise do nothing.

    Every step is idempotent and the format version changes last, so a killed run can be repeated.

    Args:
        directory: Any path.
    """
    if not is_course(directory):
        return
    with read_toml(directory / CONFIG_FILE) as settings:
        if settings.get("format_version") != 1:
            return
        _rewrite_hook_paths(directory)
        course = Course.open(directory)
        assignment_names = [
            name
            for name in AssignmentRegistry(BUNDLED_ROOT).names
            if (course.get_directory("source", name) / SOURCE_MANIFEST).exists()
        ]
        config = parse_config(settings | {"assignments": assignment_names}, directory)
    # In format 1, an exercise with 0 points stayed a stub. It still must if another assignment
    # grades it.
    stub_names = sorted({exercise for exercise, _, _ in find_given_exercise_conflicts(config)})

    for name in assignment_names:
        notebook_path = course.get_notebook_path("source", name)
        if notebook_path.exists():
            _rewrite_notebook_imports(notebook_path, name)
    with edit_config(directory) as document:
        document["format_version"] = 2
        document["assignments"] = assignment_names
        if stub_names:
            document["keep_stubs"] = stub_names
    print(f"Upgraded {directory}. No grade has changed; the next grading lists any that changes.")


def _rewrite_hook_paths(course_root: Path) -> None:
    for path in course_root.glob("nbgrader_config.*"):
        content = path.read_bytes()
        if b"autograder.instructor." in content:
            write_file(path, content.replace(b"autograder.instructor.", b"sarsalab.instructor."))


def _rewrite_notebook_imports(path: Path, assignment_name: str) -> None:
    """Rewrite the cells that the instructor edited or added. A release regenerates the others."""
    notebook = read_notebook(path)
    records = read_source_manifest(path.parent)["cells"]
    generated_hashes = {record["text"] for record in records.values()}
    outdated_cells = [
        cell
        for cell in notebook.cells
        if cell.cell_type == "code"
        and "autograder.public." in get_cell_source(cell)
        and compute_cell_fingerprint(cell)["text"] not in generated_hashes
    ]
    for cell in outdated_cells:
        cell.source = _rewrite_cell_imports(cell.source, assignment_name)
    if outdated_cells:
        write_notebook(path, notebook)


def _rewrite_cell_imports(source: str, assignment_name: str) -> str:
    def format_lab_import(match: re.Match[str]) -> str:
        indent = match["indent"]
        return (
            f"{indent}from sarsalab.notebook import lab_of\n"
            f'{indent}{match["alias"] or assignment_name} = lab_of("{assignment_name}")'
        )

    lab_import_pattern = (
        rf"^(?P<indent> *)from autograder\.public\.lesson import {assignment_name}\b"
        r"(?: as (?P<alias>\w+))?"
    )
    source = re.sub(lab_import_pattern, format_lab_import, source, flags=re.MULTILINE)
    source = source.replace("autograder.public.lesson", "sarsalab.notebook")
    # A cell magic must remain on the first line.
    return re.sub(r"\A(%%.*\n)?", lambda magic: magic[0] + IMPORT_PATH_SOURCE, source)
