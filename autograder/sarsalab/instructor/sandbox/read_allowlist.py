"""Lists what a worker may read: Python, its libraries and the public part of sarsalab.

Access to a directory extends to everything below it. The list therefore has no directory that
could contain a course or a copy of this project, such as /usr, a virtual environment or a whole
site-packages.
"""

import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[2]
# In a clone or a Gradescope zip, the solutions are beside the package. In a wheel they are in it.
PROJECT_DIRECTORY = (
    PACKAGE_DIRECTORY.parents[1]
    if PACKAGE_DIRECTORY.parent.name == "autograder"
    else PACKAGE_DIRECTORY
)
PRIVATE_DIRECTORIES = {
    PACKAGE_DIRECTORY,
    *(PROJECT_DIRECTORY / name for name in ("assignments", "reference", "tests")),
}
# A directory that contains one of these paths is a course or a copy of this project.
PROJECT_MARKERS = ("instructor/sandbox", "sarsalab/instructor", "autograder", "sarsalab.toml")
SITE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
# Every solution needs these, so they are readable even when installed outside site-packages.
REQUIRED_LIBRARIES = ("numpy", "gymnasium")
SYSTEM_LIBRARY_DIRECTORIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib")
SYSTEM_DATA_PATHS = (
    "/dev/null",
    "/dev/urandom",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/usr/share/zoneinfo",
)


def find_listable_directories() -> list[Path]:
    """Return the directories that the import system must be able to list."""
    return [*_find_python_library_directories(), PACKAGE_DIRECTORY]


def find_readable_paths(check_directories: Sequence[str]) -> set[Path]:
    """Return the files and directory trees that a worker may read, including the given checks."""
    candidates = [
        *(path for directory in _find_python_library_directories() for path in directory.iterdir()),
        *(Path(entry) for entry in sys.path if Path(entry).name == "lib-dynload"),
        *(path.resolve() for path in _iter_required_libraries()),
        *_iter_shared_libraries(),
        *map(Path, SYSTEM_DATA_PATHS),
    ]
    paths = {path.resolve() for path in candidates if _is_safe_to_expose(path)}
    paths.update(path for path in PACKAGE_DIRECTORY.iterdir() if path.name != "instructor")
    paths.update(path for path in map(Path, check_directories) if path.exists())
    return paths


def remove_unlistable_import_paths() -> None:
    """Remove the entries of `sys.path` that the sandbox has made impossible to list.

    An editable install adds such an entry. The standard library assumes that it can list every
    entry: formatting a `ModuleNotFoundError`, for example, would raise `PermissionError`.
    """
    denied_entries = [entry for entry in sys.path if _is_listing_denied(entry)]
    # The import system can still find a required library through its cached listing.
    required_entries = {str(path.parent) for path in _iter_required_libraries()}
    for entry in denied_entries:
        if entry not in required_entries:
            sys.path.remove(entry)


def _is_listing_denied(directory: str) -> bool:
    try:
        os.scandir(directory).close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _find_python_library_directories() -> list[Path]:
    site_directories = [path for path in map(Path, sys.path) if path.name in SITE_DIRECTORY_NAMES]
    directories = [Path(sysconfig.get_path("stdlib")), *site_directories]
    return [directory for directory in directories if directory.is_dir()]


def _iter_required_libraries() -> Iterator[Path]:
    for name in REQUIRED_LIBRARIES:
        if (spec := find_spec(name)) and spec.origin:
            yield Path(spec.origin).parent


def _iter_shared_libraries() -> Iterator[Path]:
    multiarch_name = sysconfig.get_config_var("MULTIARCH")
    search_path = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    directories = [*SYSTEM_LIBRARY_DIRECTORIES, f"{sys.base_prefix}/lib", *search_path]
    for directory in map(Path, directories):
        yield from directory.glob("*.so*")
        if multiarch_name:
            yield directory / multiarch_name


def _is_safe_to_expose(path: Path) -> bool:
    if not os.path.exists(path) or path.name in SITE_DIRECTORY_NAMES:
        return False
    # Whatever its name, the path may be a link to this project or a copy of it.
    target = path.resolve()
    contains_project = PROJECT_DIRECTORY.is_relative_to(target)
    is_private = not PRIVATE_DIRECTORIES.isdisjoint([target, *target.parents])
    is_project_copy = any(os.path.exists(path / marker) for marker in PROJECT_MARKERS)
    return not (contains_project or is_private or is_project_copy)
