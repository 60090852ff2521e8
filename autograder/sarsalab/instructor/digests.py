"""Content hashes, and the definition of "the assignment changed".

`list_grading_files` decides which files of an assignment count. Every cache derives its key from
those files, through one of four functions:

- `hash_assignment` covers the exact files. A class is graded only by the released version.
- `hash_behavior` ignores wording and point values. A change requires a new validation.
- `hash_recording_inputs` adds the package code that records. A change requires a new recording.
- `hash_grading_inputs` covers the exact files, the settings and the whole package. A change
  invalidates students' cached results.
"""

import ast
import hashlib
import json
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath

from sarsalab.config_schema import read_toml
from sarsalab.engine.assignment import MANIFEST_FILE, Assignment, list_files
from sarsalab.engine.reference import VALIDATION_FILE, find_definitions
from sarsalab.engine.registry import PACKAGE_DIRECTORY
from sarsalab.engine.settings import Settings
from sarsalab.errors import report_authoring_errors

MAX_HASHED_BYTES = 2**27  # Larger than any file that is graded.
RECORDING_CACHE_FILE = "replies.json.gz"
# What `sarsalab build` writes into reference/<name>/.
BUILD_OUTPUT_FILES = (VALIDATION_FILE, RECORDING_CACHE_FILE)
_RECORDER_MODULE = "instructor/authoring/recording.py"


def hash_json(*values: object) -> str:
    """Hash JSON-serializable values. The order of a dictionary's keys does not matter."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def hash_bytes(content: bytes) -> str:
    """Return the SHA-256 digest of `content` in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def hash_path(path: Path) -> str:
    """Hash the name and content of a file, or of every file under a directory.

    Gradebooks store these values, so the algorithm must not change.

    Args:
        path: A file or directory. Symbolic links are not followed.

    Returns:
        A hexadecimal digest. A file that cannot be read contributes only its name: the code
        that reads the submission reports the error.
    """
    digest = hashlib.sha256()
    for relative_name, file_path in _list_named_files(path):
        digest.update(ascii(relative_name).encode())
        with suppress(OSError):
            status = os.lstat(file_path)
            if stat.S_ISREG(status.st_mode):
                version = (status.st_ino, status.st_ctime_ns, status.st_mtime_ns)
                digest.update(_hash_file(file_path, status.st_size, version))
    return digest.hexdigest()


def list_grading_files(assignment: Assignment) -> dict[str, Path]:
    """List the files that determine how an assignment is graded.

    Args:
        assignment: The assignment, which includes the files that it takes from `shared/`.

    Returns:
        The paths by "<section>/<relative name>": everything in `autograder/` and `reference/`
        except model answers and build outputs.
    """
    files = {
        f"autograder/{name}": path for name, path in assignment.list_files("autograder").items()
    }
    for name, path in assignment.list_files("reference").items():
        if path.suffix != ".md" and name not in BUILD_OUTPUT_FILES:
            files[f"reference/{name}"] = path
    return files


def hash_assignment(assignment: Assignment) -> str:
    """Hash an assignment's name and grading files, including hints and points."""
    return hash_json(assignment.name, _hash_files(list_grading_files(assignment)))


def hash_behavior(assignment: Assignment) -> str:
    """Hash the parts of an assignment that validation and recording depend on.

    Args:
        assignment: The assignment to hash.

    Returns:
        A digest of the grading files that ignores the assignment's name, title and hints, the
        solution's docstrings, and points, except for whether they are 0.
    """
    files = list_grading_files(assignment)
    return hash_json({name: _hash_file_behavior(name, path) for name, path in files.items()})


def hash_recording_inputs(assignment: Assignment) -> str:
    """Hash everything that the results in an assignment's recording depend on."""
    package_hashes = {
        name: digest
        for name, digest in _hash_package_files().items()
        if not name.startswith("instructor/") or name == _RECORDER_MODULE
    }
    return hash_json(package_hashes, hash_behavior(assignment))


def hash_grading_inputs(assignment: Assignment, settings: Settings) -> str:
    """Hash everything besides the submission that a result depends on."""
    # Diagnosis reads the checks that each known mistake fails from the validation file.
    validation_path = assignment.get_directory("reference") / VALIDATION_FILE
    validation_hash = _hash_content(validation_path) if validation_path.exists() else None
    return hash_json(
        _hash_package_files(), hash_assignment(assignment), validation_hash, repr(settings)
    )


def _list_named_files(path: Path) -> list[tuple[str, str]]:
    """List relative names and full paths, as strings: a class has thousands of files."""
    root = str(path)
    if not os.path.isdir(root) or os.path.islink(root):
        return [(path.name, root)]
    named_files = []
    for directory, _, file_names in os.walk(root):
        for file_name in file_names:
            file_path = os.path.join(directory, file_name)
            named_files.append((file_path[len(root) + 1 :].replace(os.sep, "/"), file_path))
    return sorted(named_files)


@lru_cache(maxsize=100_000)
def _hash_file(file_path: str, size: int, _version: tuple[int, ...]) -> bytes:
    """Hash a file. `_version` only extends the cache key, so that an edited file is read again."""
    if size > MAX_HASHED_BYTES:
        return str(size).encode()
    with open(file_path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


@cache
def _hash_package_files() -> dict[str, str]:
    """Hash the package's files in all subpackages. The `.data` directories hold assignments."""
    files = list_files(PACKAGE_DIRECTORY)
    return _hash_files({name: path for name, path in files.items() if ".data/" not in name})


def _hash_files(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: _hash_content(path) for name, path in files.items()}


def _hash_content(path: Path) -> str:
    """Hash a file's content, ignoring the line endings that a checkout may have converted."""
    return hash_bytes(path.read_bytes().replace(b"\r\n", b"\n"))


def _hash_file_behavior(name: str, path: Path) -> str:
    if name == f"autograder/{MANIFEST_FILE}":
        normalized = _read_manifest_without_wording(path)
    elif name == "reference/solution.py":
        normalized = _read_solution_without_docstrings(path)
    elif name.startswith("reference/") and fnmatchcase(PurePosixPath(name).name, "mistakes*.toml"):
        normalized = _read_mistakes_without_hints(path)
    else:
        return _hash_content(path)
    return hash_bytes(normalized.encode())


def _read_manifest_without_wording(path: Path) -> str:
    with read_toml(path) as manifest:
        exercises = manifest["exercises"]
    for exercise in exercises.values():
        exercise["points"] = exercise["points"] > 0  # An exercise with 0 points is given code.
    return repr(exercises)


def _read_solution_without_docstrings(path: Path) -> str:
    """Keep comments and layout, because known mistakes are text edits of the solution."""
    with report_authoring_errors(path):
        source = path.read_text(encoding="utf-8-sig")
        tree = ast.parse(source, str(path))
    for node in (tree, *find_definitions(tree).values()):
        if docstring := ast.get_docstring(node, clean=False):
            source = source.replace(f'"""{docstring}"""', '""""""')
    return source


def _read_mistakes_without_hints(path: Path) -> str:
    with read_toml(path) as exercises:
        return repr(_remove_hints(exercises))


def _remove_hints(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {
        key: _remove_hints(item)
        for key, item in value.items()
        if not (key in ("en", "zh") and isinstance(item, str))
    }
