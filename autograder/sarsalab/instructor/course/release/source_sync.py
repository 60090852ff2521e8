"""Updates `source/<assignment>/`, preserving the instructor's edits.

The source manifest holds a hash of every file and cell as it was last generated. Only what still
has that hash is replaced or removed.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import upgrade

from sarsalab.engine.answer_key import RECORDING_FILE
from sarsalab.engine.registry import BUNDLED_ROOT
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.notebook_builder import NotebookBuilder, write_stub
from sarsalab.instructor.authoring.recording import build_recording
from sarsalab.instructor.authoring.student_files import collect_student_files
from sarsalab.instructor.authoring.validation import validate_if_changed
from sarsalab.instructor.course.config import SOURCE_MANIFEST, CourseConfig
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.notebook_cells import NotebookCell, get_cell_source
from sarsalab.instructor.course.release.cell_merge import (
    CellRecord,
    build_cell_record,
    get_cell_key,
    hash_manifest_entry,
    merge_cells,
    update_question_points,
)
from sarsalab.instructor.course.release.edit_validation import CellEdit, validate_edits
from sarsalab.instructor.file_io import read_json, write_file, write_json

MANIFEST_FORMAT_VERSION = 1


class SourceManifest(TypedDict):
    """What was last generated: cell records by cell id, and file hashes by relative path."""

    format_version: int
    cells: dict[str, CellRecord]
    files: dict[str, str]


def update_source(course: Course, config: CourseConfig, name: str) -> list[str]:
    """Validate an assignment, and merge its generated notebook and files into `source/`.

    Args:
        course: The course to update.
        config: The course's settings.
        name: The assignment's name.

    Returns:
        The edited cells and files that were kept although their generated version has changed.
    """
    assignment = config.registry[name]
    settings = config.settings[name]
    directory = course.get_directory("source", name)
    old_manifest = read_source_manifest(directory)

    builder = NotebookBuilder(assignment, settings, config.calendar.format_due_date(name))
    generated = builder.build_notebook()
    validate_if_changed(assignment)
    if assignment.root != BUNDLED_ROOT:
        write_stub(assignment)
    files = collect_student_files(assignment)
    files[f"autograder/{name}/{RECORDING_FILE}"] = build_recording(assignment, settings)

    notebook_path = course.get_notebook_path("source", name)
    if notebook_path.exists():
        notebook = read_notebook(notebook_path)
        records = old_manifest["cells"]
    else:
        notebook = nbformat.from_dict({**generated, "cells": []})
        records = {}
    update_question_points(generated.cells, notebook.cells, records, notebook_path)
    merged = merge_cells(notebook.cells, records, generated.cells, notebook_path)
    edits = _list_edits(generated.cells, merged.cells)
    validate_edits(assignment, builder, edits, merged.cells, notebook_path, course.root)

    new_manifest = _build_manifest(generated.cells, files, old_manifest)
    if not directory.exists():
        # Claim the directory first, so that an interrupted run leaves one that the next accepts.
        write_json(directory / SOURCE_MANIFEST, new_manifest)
    if merged.cells != notebook.cells:
        notebook.cells = nbformat.from_dict(merged.cells)
        write_notebook(notebook_path, notebook)
    file_conflicts = _update_files(directory, files, old_manifest["files"])
    write_json(directory / SOURCE_MANIFEST, new_manifest)
    return [f"cell {key}" for key in merged.conflicts] + file_conflicts


def write_notebook(path: Path, notebook: NotebookNode) -> None:
    """Write a notebook atomically, in Jupyter's formatting."""
    write_file(path, f"{nbformat.writes(notebook)}\n".encode())


def read_notebook(path: Path) -> NotebookNode:
    """Read a notebook, upgrading it to the format in which every cell has an id.

    Args:
        path: The notebook file.

    Returns:
        The notebook.

    Raises:
        UsageError: The file is not a valid notebook.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        notebook: NotebookNode = upgrade(nbformat.reads(text, as_version=4))
    except ValueError, AttributeError, nbformat.ValidationError:
        raise UsageError(f"{path} is not a readable notebook. Repair it, or move it.") from None
    return notebook


def read_source_manifest(directory: Path) -> SourceManifest:
    """Read the manifest of an assignment's source directory.

    Args:
        directory: `source/<assignment>/`.

    Returns:
        The manifest, which is empty if the directory does not exist.

    Raises:
        UsageError: The directory has no manifest, or one of an unknown format.
    """
    if not directory.exists():
        return SourceManifest(format_version=MANIFEST_FORMAT_VERSION, cells={}, files={})
    if not (directory / SOURCE_MANIFEST).exists():
        raise UsageError(
            f"{directory} has no {SOURCE_MANIFEST}, so sarsalab did not generate it. Move it."
        )
    manifest: SourceManifest = read_json(directory / SOURCE_MANIFEST)
    if manifest.get("format_version") != MANIFEST_FORMAT_VERSION:
        raise UsageError(f"{directory} was generated by a later sarsalab. Upgrade sarsalab.")
    return manifest


def _build_manifest(
    cells: list[NotebookCell], files: Mapping[str, bytes], old_manifest: SourceManifest
) -> SourceManifest:
    old_records = old_manifest["cells"]
    return SourceManifest(
        format_version=MANIFEST_FORMAT_VERSION,
        cells={cell["id"]: build_cell_record(cell, old_records.get(cell["id"])) for cell in cells},
        files={name: hash_manifest_entry(content) for name, content in files.items()},
    )


def _list_edits(
    generated_cells: list[NotebookCell], merged_cells: list[NotebookCell]
) -> list[CellEdit]:
    merged_by_key = {get_cell_key(cell): cell for cell in merged_cells}
    edits = []
    for generated in generated_cells:
        merged = merged_by_key.get(generated["id"], generated)
        if get_cell_source(merged) != get_cell_source(generated):
            edits.append(CellEdit(generated, merged))
    return edits


def _update_files(
    directory: Path, files: Mapping[str, bytes], recorded_hashes: Mapping[str, str]
) -> list[str]:
    """Write or remove unedited files. Return the edited ones whose generated version changed."""
    conflicts = []
    for name in sorted(files.keys() | recorded_hashes.keys()):
        path = directory / name
        recorded_hash = recorded_hashes.get(name)
        existing_hash = hash_manifest_entry(path.read_bytes()) if path.exists() else None
        generated_hash = hash_manifest_entry(files[name]) if name in files else None
        if existing_hash == generated_hash:
            continue
        is_edited = existing_hash not in (None, recorded_hash)
        if is_edited:
            if generated_hash != recorded_hash:
                conflicts.append(name)
        elif name in files:
            write_file(path, files[name])
        else:
            path.unlink()
            with suppress(OSError):  # The directory is not empty.
                os.removedirs(path.parent)
    return conflicts
