"""Reads and writes the two build outputs in `reference/<name>/`.

The validation file is committed. Its first line holds the assignment's `hash_assignment` and
`hash_behavior`. Every other line names a known mistake and the checks that it fails.

The recording cache is generated on first use. It is a gzipped JSON object: the `key`, which is
`hash_recording_inputs`, followed by the fields of `RecordedResults`.
"""

import gzip
import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypedDict

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.reference import VALIDATION_FILE, Reference
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.instructor.digests import (
    RECORDING_CACHE_FILE,
    hash_assignment,
    hash_behavior,
    hash_recording_inputs,
)
from sarsalab.instructor.file_io import write_file

_CORRUPT_FILE_ERRORS = (OSError, EOFError, ValueError, zlib.error)


@dataclass(frozen=True)
class ValidationRecord:
    """The content of a validation file.

    Attributes:
        assignment_hash: The assignment's `hash_assignment` when the file was written.
        behavior_hash: Its `hash_behavior`. Empty in a file that version 0.2 wrote.
        mistake_rows: For every known mistake, its id and the checks that it fails.
    """

    assignment_hash: str
    behavior_hash: str
    mistake_rows: Sequence[str]


class RecordedResults(TypedDict):
    """The part of a release's recording that is slow to compute.

    Attributes:
        replies: Encoded probe results, by case hash and then by mistake id. The id "" stands for
            the solution.
        cases: By check name, the hidden cases that are also public, with the tags of `encode_case`.
    """

    replies: dict[str, dict[str, str]]
    cases: dict[str, list[object]]


def get_validation_path(assignment: Assignment) -> Path:
    """Return the path of the validation file, which may not exist."""
    return assignment.get_directory("reference") / VALIDATION_FILE


def read_validation(path: Path) -> ValidationRecord | None:
    """Parse a validation file, or return None if it is missing or empty."""
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.exists() else []
    if not lines:
        return None
    assignment_hash, _, behavior_hash = lines[0].partition(" ")
    return ValidationRecord(assignment_hash, behavior_hash, lines[1:])


def write_validation(path: Path, record: ValidationRecord) -> None:
    """Write a validation file atomically."""
    header = f"{record.assignment_hash} {record.behavior_hash}".strip()
    write_file(path, "".join(f"{line}\n" for line in [header, *record.mistake_rows]).encode())


def store_validation(assignment: Assignment, mistake_rows: Sequence[str]) -> None:
    """Record that the assignment's current files are valid."""
    record = ValidationRecord(hash_assignment(assignment), hash_behavior(assignment), mistake_rows)
    write_validation(get_validation_path(assignment), record)


def find_reusable_validation(assignment: Assignment) -> ValidationRecord | None:
    """Find a validation of the same behavior: an earlier one, or that of the bundled original."""
    behavior_hash = hash_behavior(assignment)
    for candidate in (assignment, *AssignmentRegistry(BUNDLED_ROOT)):
        record = read_validation(get_validation_path(candidate))
        if record and record.behavior_hash == behavior_hash:
            return record
    return None


def find_bundled_original(assignment: Assignment) -> Assignment | None:
    """Find the bundled assignment that behaves like `assignment`, and so has the same recording."""
    if assignment.root == BUNDLED_ROOT:
        return assignment
    for bundled in AssignmentRegistry(BUNDLED_ROOT):
        has_same_exercises = bundled.exercise_names == assignment.exercise_names
        if has_same_exercises and hash_behavior(bundled) == hash_behavior(assignment):
            return bundled
    return None


def get_recording_cache_path(assignment: Assignment) -> Path:
    """Return the path of the recording cache, which may not exist."""
    return assignment.get_directory("reference") / RECORDING_CACHE_FILE


def has_cached_results(assignment: Assignment) -> bool:
    """Return whether the recording cache has the current key, without reading the results."""
    expected_prefix = f'{{"key": "{hash_recording_inputs(assignment)}"'.encode()
    try:
        with gzip.open(get_recording_cache_path(assignment)) as stream:
            return stream.read(len(expected_prefix)) == expected_prefix
    except _CORRUPT_FILE_ERRORS:
        return False


def read_cached_results(assignment: Assignment) -> RecordedResults | None:
    """Read the recording cache, or return None if it is missing, corrupt or outdated."""
    try:
        content = json.loads(gzip.decompress(get_recording_cache_path(assignment).read_bytes()))
    except _CORRUPT_FILE_ERRORS:
        return None
    if not isinstance(content, dict) or content.get("key") != hash_recording_inputs(assignment):
        return None
    return RecordedResults(replies=content["replies"], cases=content["cases"])


def write_cached_results(assignment: Assignment, key: str, results: RecordedResults) -> None:
    """Write the recording cache atomically. `key` is the hash of the inputs before recording."""
    write_file(get_recording_cache_path(assignment), compress_json({"key": key, **results}))


def compress_json(value: object) -> bytes:
    """Encode a value as gzipped JSON with no timestamp, so that equal values give equal bytes."""
    return gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0)


def load_reference(assignment: Assignment) -> Reference:
    """Return the same `Reference` until a file changes, as known mistakes are slow to parse."""
    file_contents = tuple(
        (path, path.read_bytes())
        for name, path in assignment.list_files("reference").items()
        if name != RECORDING_CACHE_FILE
    )
    return _create_reference(assignment, file_contents)


@lru_cache(64)
def _create_reference(assignment: Assignment, _cache_key: object) -> Reference:
    return Reference(assignment)
