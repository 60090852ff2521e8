"""Merges newly generated cells into a source notebook that the instructor may have edited.

The merge is three-way. Its base is the source manifest, which holds a fingerprint of every cell as
it was last generated. A cell that still has that fingerprint is replaced. So is a cell with an
earlier fingerprint, which a browser tab left open may have saved.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NotRequired, TypedDict

lazy from nbformat import NotebookNode

from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.notebook_builder import CONSTANTS_CELL_ID
from sarsalab.instructor.course.config import CONFIG_FILE
from sarsalab.instructor.course.notebook_cells import (
    NotebookCell,
    get_cell_source,
    get_checked_exercise,
    get_nbgrader_metadata,
)
from sarsalab.instructor.course.release.edit_validation import append_missing_constants
from sarsalab.instructor.course.release.stated_points import (
    update_question_footer,
    update_stated_points,
)
from sarsalab.instructor.digests import hash_bytes

MANIFEST_HASH_LENGTH = 16


class CellFingerprint(TypedDict):
    """Identifies one version of a cell: the hash of its type and source, and its points."""

    text: str
    points: float | None


class CellRecord(CellFingerprint):
    """A cell's entry in the source manifest: its latest fingerprint, and any earlier ones."""

    earlier: NotRequired[list[CellFingerprint]]


@dataclass(frozen=True)
class MergeResult:
    """The merged cells, and the keys of the edited cells whose generated text has changed too."""

    cells: list[NotebookCell]
    conflicts: list[str]


def hash_manifest_entry(content: bytes) -> str:
    """Hash a file or cell for the source manifest."""
    return hash_bytes(content)[:MANIFEST_HASH_LENGTH]


def compute_cell_fingerprint(cell: NotebookCell) -> CellFingerprint:
    """Compute the fingerprint of a cell's current version."""
    text = json.dumps([cell["cell_type"], get_cell_source(cell)])
    return CellFingerprint(text=hash_manifest_entry(text.encode()), points=_get_points(cell))


def get_cell_key(cell: NotebookCell) -> str:
    """Return the cell's grade id, which survives editors that renew cell ids, or else its id."""
    return str(get_nbgrader_metadata(cell).get("grade_id") or cell.get("id", ""))


def build_cell_record(cell: NotebookCell, previous: CellRecord | None) -> CellRecord:
    """Build a generated cell's manifest entry, keeping the history in its `previous` entry."""
    latest = compute_cell_fingerprint(cell)
    record = CellRecord(text=latest["text"], points=latest["points"])
    history = _list_versions(previous) if previous else []
    if earlier := [version for version in history if version != latest]:
        record["earlier"] = earlier
    return record


def merge_cells(
    existing_cells: Sequence[NotebookCell],
    records: Mapping[str, CellRecord],
    generated_cells: Sequence[NotebookCell],
    notebook_path: Path,
) -> MergeResult:
    """Merge cells, keeping the instructor's order, additions, deletions and edits.

    Args:
        existing_cells: The cells of the notebook in `source/`.
        records: The manifest's entries by cell key.
        generated_cells: The cells that the assignment generates now.
        notebook_path: The notebook's path, for error messages.

    Returns:
        The merged cells and the conflicts, in which the instructor's text was kept.
    """
    generated_by_key = {cell["id"]: cell for cell in generated_cells}
    result = MergeResult(cells=[], conflicts=[])
    for cell in _restore_cell_ids(existing_cells, records):
        key = get_cell_key(cell)
        if key not in records:  # The instructor added it.
            result.cells.append(cell)
        elif key not in generated_by_key:  # It is no longer generated, and stays only if edited.
            if compute_cell_fingerprint(cell)["text"] != records[key]["text"]:
                result.cells.append(cell)
        else:
            generated = generated_by_key[key]
            result.cells.append(_merge_cell(cell, records[key], generated, notebook_path))
            if _has_conflict(cell, records[key], generated):
                result.conflicts.append(key)
    _insert_new_cells(result.cells, records, generated_cells)
    return result


def update_question_points(
    generated_cells: Sequence[NotebookNode],
    existing_cells: Sequence[NotebookCell],
    records: Mapping[str, CellRecord],
    notebook_path: Path,
) -> None:
    """Make the generated prose state the points that the instructor set on an answer cell.

    Args:
        generated_cells: The cells that the assignment generates now. Modified in place.
        existing_cells: The cells of the notebook in `source/`.
        records: The manifest's entries by cell key.
        notebook_path: The notebook's path, for error messages.
    """
    existing_by_key = {get_cell_key(cell): cell for cell in existing_cells}
    for prose_cell, cell in pairwise(generated_cells):
        key = cell["id"]
        generated_points = _get_points(cell)
        if generated_points is None or get_checked_exercise(cell):
            continue
        if key in existing_by_key and key in records:
            metadata = _merge_metadata(existing_by_key[key], records[key], cell, notebook_path)
            merged_points = _get_points({**cell, "metadata": metadata})
            if isinstance(merged_points, int | float):
                prose_cell["source"] = update_question_footer(
                    get_cell_source(prose_cell), generated_points, merged_points
                )


def _restore_cell_ids(
    cells: Sequence[NotebookCell], records: Mapping[str, CellRecord]
) -> Iterator[NotebookCell]:
    """Identify unedited cells by their text, because some editors drop or renew cell ids."""
    existing_keys = {get_cell_key(cell) for cell in cells}
    missing_keys_by_text = {
        record["text"]: key for key, record in records.items() if key not in existing_keys
    }
    for cell in cells:
        text_hash = compute_cell_fingerprint(cell)["text"]
        if get_cell_key(cell) not in records and text_hash in missing_keys_by_text:
            yield {**cell, "id": missing_keys_by_text.pop(text_hash)}
        else:
            yield cell


def _merge_cell(
    existing: NotebookCell, record: CellRecord, generated: NotebookCell, notebook_path: Path
) -> NotebookCell:
    metadata = _merge_metadata(existing, record, generated, notebook_path)
    merged = {**existing, "metadata": metadata}
    generated_source = get_cell_source(generated)
    if not _is_edited(existing, record):
        merged["source"] = generated_source
    elif generated["id"] == CONSTANTS_CELL_ID and _has_conflict(existing, record, generated):
        merged["source"] = append_missing_constants(get_cell_source(existing), generated_source)
    if merged["cell_type"] == "markdown" and not get_nbgrader_metadata(merged):
        merged["source"] = update_stated_points(get_cell_source(merged), generated_source)
    return merged


def _merge_metadata(
    existing: NotebookCell, record: CellRecord, generated: NotebookCell, notebook_path: Path
) -> dict[str, Any]:
    """Take an exercise's points from the settings, and a question's from an edited cell."""
    existing_points = _get_points(existing)
    generated_points = _get_points(generated)
    exercise = get_checked_exercise(generated)
    recorded_points = [version["points"] for version in _list_versions(record)]
    if exercise and existing_points not in [generated_points, *recorded_points]:
        raise UsageError(
            f"{notebook_path} gives {existing_points} points for {exercise}, but {CONFIG_FILE} "
            f"gives {generated_points}. Autograded points are set in {CONFIG_FILE}: make the two "
            "agree."
        )
    has_outdated_points = existing_points == record["points"] != generated_points
    if exercise or has_outdated_points:
        return {**existing["metadata"], **generated["metadata"]}
    return dict(existing["metadata"])


def _insert_new_cells(
    cells: list[NotebookCell],
    records: Mapping[str, CellRecord],
    generated_cells: Sequence[NotebookCell],
) -> None:
    """Insert every new generated cell after its predecessor, and restore deleted check cells."""
    insert_index = 0
    for generated in generated_cells:
        keys = [get_cell_key(cell) for cell in cells]
        if generated["id"] in keys:
            insert_index = keys.index(generated["id"]) + 1
        elif generated["id"] not in records or get_checked_exercise(generated):
            cells.insert(insert_index, generated)
            insert_index += 1


def _is_edited(cell: NotebookCell, record: CellRecord) -> bool:
    text_hash = compute_cell_fingerprint(cell)["text"]
    return all(version["text"] != text_hash for version in _list_versions(record))


def _has_conflict(existing: NotebookCell, record: CellRecord, generated: NotebookCell) -> bool:
    """Return whether the instructor and the generator have made different changes to a cell."""
    known_hashes = (record["text"], compute_cell_fingerprint(existing)["text"])
    has_new_text = compute_cell_fingerprint(generated)["text"] not in known_hashes
    return has_new_text and _is_edited(existing, record)


def _list_versions(record: CellRecord) -> list[CellFingerprint]:
    latest = CellFingerprint(text=record["text"], points=record["points"])
    return [*record.get("earlier", []), latest]


def _get_points(cell: NotebookCell) -> float | None:
    points: float | None = get_nbgrader_metadata(cell).get("points")
    return points
