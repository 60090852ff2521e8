"""Migrates a course's own assignments from version 0.2: their Python files and their validation.

Every write is atomic, and the writes are ordered so that the next run completes a killed one:

1. A validation that is current gets the version 0.2 hash of the files as they will be.
2. The files are backed up and rewritten. Those with outdated imports come last, because those
   imports identify the assignment as one from version 0.2.
3. A validation whose version 0.2 hash matches the files gets the current hashes.
"""

import io
import tokenize
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from sarsalab.engine.assignment import (
    MANIFEST_FILE,
    SECTIONS,
    SHARED_DIRECTORY,
    Assignment,
    list_files,
)
from sarsalab.engine.reference import VALIDATION_FILE
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring import build_cache
from sarsalab.instructor.authoring.build_cache import ValidationRecord
from sarsalab.instructor.course.migrations import authoring_api
from sarsalab.instructor.digests import hash_bytes
from sarsalab.instructor.file_io import STATE_DIRECTORY, write_file

BACKUP_DIRECTORY = Path(STATE_DIRECTORY, "before-migration")


@dataclass(frozen=True)
class _Module:
    """A decoded Python file.

    Attributes:
        path: The file.
        owner: The name of its assignment, or "shared".
        source: Its text, with the original line endings.
        encoding: The codec that restores its bytes, including a byte order mark.
    """

    path: Path
    owner: str
    source: str
    encoding: str


def migrate_assignments(course_root: Path) -> None:
    """Rewrite outdated sarsalab names in a course's own assignments, keeping them validated.

    Every command calls this before it imports those files. It writes and prints nothing if they
    are up to date.

    Args:
        course_root: The course's root, which need not exist.
    """
    names = sorted(path.parent.name for path in course_root.glob(f"autograder/*/{MANIFEST_FILE}"))
    if not _plan_rewrites(course_root, names) and not _find_carryovers(course_root, names, {}):
        return
    (course_root / STATE_DIRECTORY).mkdir(exist_ok=True)
    with FileLock(course_root / STATE_DIRECTORY / "migration.lock"):
        # Plan again: another process may have migrated the course while this one waited.
        rewrites = _plan_rewrites(course_root, names)
        carryovers = _find_carryovers(course_root, names, rewrites)
        for assignment, record in carryovers.items():
            final_hash = _compute_legacy_hash(assignment, rewrites)
            validation_path = build_cache.get_validation_path(assignment)
            build_cache.write_validation(
                validation_path, replace(record, assignment_hash=final_hash)
            )
        for path, content in rewrites.items():
            _create_backup(course_root, path)
            write_file(path, content)
        for assignment, record in carryovers.items():
            build_cache.store_validation(assignment, record.mistake_rows)
    if rewrites:
        owners = sorted({path.relative_to(course_root).parts[1] for path in rewrites})
        print(
            f"Updated the sarsalab names in {len(rewrites)} file(s) of {', '.join(owners)}. "
            f"The originals are in {course_root / BACKUP_DIRECTORY}."
        )


def _plan_rewrites(course_root: Path, assignment_names: Sequence[str]) -> dict[Path, bytes]:
    """Return the new content of every outdated file, in the order in which to write them."""
    modules = _read_modules(course_root, [*assignment_names, SHARED_DIRECTORY])
    candidates = [module for module in modules if authoring_api.has_outdated_words(module.source)]
    if not candidates:
        return {}
    references = authoring_api.find_cross_references(module.source for module in modules)
    renamed_sources = {}
    for module in candidates:
        source = authoring_api.rewrite_names(module.source, references)
        if source != module.source:
            renamed_sources[module] = source
    outdated_owners = {module.owner for module in renamed_sources}

    rewrites = {}
    for module in sorted(modules, key=lambda module: module in renamed_sources):
        if module.owner not in outdated_owners:
            continue
        source = renamed_sources.get(module, module.source)
        # A solution receives none of sarsalab's objects, and known mistakes quote its text.
        if module.path.name != "solution.py":
            source = authoring_api.rewrite_expressions(source)
        if source != module.source:
            rewrites[module.path] = source.encode(module.encoding)
    return rewrites


def _read_modules(course_root: Path, owners: Sequence[str]) -> list[_Module]:
    modules = []
    for owner in owners:
        for section in SECTIONS:
            for path in list_files(course_root / section / owner).values():
                if path.suffix != ".py":
                    continue
                content = path.read_bytes()
                # Importing an undecodable file reports the error with its location.
                with suppress(SyntaxError, UnicodeDecodeError):
                    encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
                    modules.append(_Module(path, owner, content.decode(encoding), encoding))
    return modules


def _find_carryovers(
    course_root: Path, assignment_names: Sequence[str], rewrites: Mapping[Path, bytes]
) -> dict[Assignment, ValidationRecord]:
    """Find the version 0.2 validations that match the files, before or after `rewrites`."""
    carryovers = {}
    for name in assignment_names:
        record = build_cache.read_validation(course_root / "reference" / name / VALIDATION_FILE)
        if record is None or record.behavior_hash:
            continue
        try:
            assignment = Assignment.load(course_root, name)
        except UsageError:  # The manifest has changed since validation. Loading it reports how.
            continue
        hashes = (_compute_legacy_hash(assignment, {}), _compute_legacy_hash(assignment, rewrites))
        if record.assignment_hash in hashes:
            carryovers[assignment] = record
    return carryovers


def _compute_legacy_hash(assignment: Assignment, rewrites: Mapping[Path, bytes]) -> str:
    """Compute version 0.2's hash of an assignment, as if `rewrites` had been written."""
    paths = list(assignment.list_files("autograder").values())
    for path in assignment.list_files("reference").values():
        if path.suffix not in (".md", ".txt", ".gz"):
            paths.append(path)
    contents = [rewrites.get(path) or path.read_bytes() for path in paths]
    normalized = [content.replace(b"\r\n", b"\n") for content in contents]
    return hash_bytes(b"".join([assignment.name.encode(), *normalized]))


def _create_backup(course_root: Path, path: Path) -> None:
    """Copy a file under `BACKUP_DIRECTORY`, numbering the copy if a different one is there."""
    content = path.read_bytes()
    first_path = course_root / BACKUP_DIRECTORY / path.relative_to(course_root)
    backup_path = first_path
    copy_number = 1
    while backup_path.exists() and backup_path.read_bytes() != content:
        copy_number += 1
        backup_path = first_path.with_name(f"{first_path.name}.{copy_number}")
    write_file(backup_path, content)
