"""`sarsalab rollover`: creates next term's course from this term's, without students' data.

Only known kinds of files are copied, because a course directory also collects downloads, grade
sheets and reports under any name. The new course is released in a staging directory and then
renamed, so it is complete or absent.
"""

import glob
import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

from sarsalab.engine.assignment import MANIFEST_FILE, SECTIONS, SHARED_DIRECTORY, list_files
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.notebook_builder import DUE_DATE_CELL_ID
from sarsalab.instructor.course.config import (
    CONFIG_FILE,
    edit_config,
    find_course,
    list_managed_assignments,
)
from sarsalab.instructor.course.gradebook.term import read_term_grades
from sarsalab.instructor.course.layout import REUSABLE_STATE_NAMES, Course
from sarsalab.instructor.course.nbgrader_relocation import CONFIG_FILES, separate_nbgrader_config
from sarsalab.instructor.course.notebook_cells import read_cells_or_empty
from sarsalab.instructor.course.release.command import release_course
from sarsalab.instructor.course.release.source_sync import read_notebook, write_notebook
from sarsalab.instructor.file_io import STATE_DIRECTORY, acquire_lock, remove_directory

_SETTINGS_FILES = (CONFIG_FILE, *CONFIG_FILES, "pytest.ini", "autograder/conftest.py")
_IGNORE_TEMPORARY_FILES = shutil.ignore_patterns(
    "__pycache__", ".ipynb_checkpoints", ".pytest_cache", ".git", ".*.partial", ".*.lock"
)
_GENERATED_NAMES = ("release", "standalone", "__pycache__")
_MAX_LISTED_PATHS = 12


def roll_over_course(directory: Path, new_directory: Path) -> None:
    """Create and release a course with another one's settings, edits and own assignments.

    Args:
        directory: This term's course, which is only read.
        new_directory: A missing or empty directory outside that course.

    Raises:
        UsageError: A directory is unsuitable, or an assignment cannot be released. The new course
            is then not created.
    """
    find_course(directory)
    course = Course.open(directory.resolve())
    new_root = new_directory.resolve()
    _validate_new_root(course.root, new_root)

    print(f"Copying and releasing the assignments of {course.root}.", flush=True)
    with _stage_directory(new_root) as staged_root:
        shutil.copymode(course.root, staged_root)
        for relative_path in _list_course_materials(course):
            _copy_path(course.root / relative_path, staged_root / relative_path)
        notes = separate_nbgrader_config(course, staged_root, new_root)
        staged_course = Course.open(staged_root)
        _copy_sources(course, staged_course)
        notes += _remove_due_dates(staged_course)
        notes += _describe_student_mentions(course, staged_root)
        release_output = _release_staged_course(course, staged_root, new_root)
        notes += _describe_unmanaged_assignments(staged_course)
        notes += _describe_omitted_paths(course.root, staged_root)
    print(release_output, end="")
    print(f"\nCreated {new_root}, with no students.", *notes, sep="\n")


def _validate_new_root(root: Path, new_root: Path) -> None:
    if new_root.is_relative_to(root):
        raise UsageError(f"NEW_COURSE must be outside {root}, and {new_root} is not.")
    if new_root.exists() and (not new_root.is_dir() or any(new_root.iterdir())):
        raise UsageError(f"{new_root} already exists. Name a new or empty directory.")


@contextmanager
def _stage_directory(target: Path) -> Iterator[Path]:
    """Yield an empty directory that becomes `target` if the block raises no exception."""
    parent = target.with_name(f".{target.name}.rollover")
    target.parent.mkdir(parents=True, exist_ok=True)
    parent.mkdir(mode=0o700, exist_ok=True)
    staged = parent / target.name
    busy_message = f"Another `sarsalab rollover` is creating {target}. Wait for it."
    with acquire_lock(parent / f"{target.name}.lock", busy_message):
        try:
            if staged.exists():  # A killed run left it.
                remove_directory(staged)
            staged.mkdir()
            yield staged
            if target.exists():
                target.rmdir()  # Fails if it is no longer empty.
            staged.rename(target)
        finally:
            shutil.rmtree(parent, ignore_errors=True)
    shutil.rmtree(parent, ignore_errors=True)  # Windows cannot remove a lock file that is held.


def _list_course_materials(course: Course) -> Iterator[Path]:
    """Yield the relative paths to copy, other than `source/`. Some may not exist."""
    yield from map(Path, _SETTINGS_FILES)
    yield from (Path(STATE_DIRECTORY, name) for name in REUSABLE_STATE_NAMES)
    own_names = [path.parent.name for path in course.root.glob(f"autograder/*/{MANIFEST_FILE}")]
    for section in SECTIONS:
        yield from (Path(section, name) for name in (*own_names, SHARED_DIRECTORY))
    yield from _find_configured_files(course)


def _find_configured_files(course: Course) -> set[Path]:
    """Find the header, the footer, and the modules that nbgrader's configuration imports."""
    header_settings = course.config.IncludeHeaderFooter
    paths = {Path(header_settings[key]) for key in ("header", "footer") if header_settings.get(key)}
    paths = {path for path in paths if not path.is_absolute() and ".." not in path.parts}
    pending_paths = [course.root / name for name in CONFIG_FILES]
    while pending_paths:
        with suppress(FileNotFoundError):
            text = pending_paths.pop().read_text(encoding="utf-8", errors="replace")
            for name in _find_module_names(text):
                for module in (course.root / f"{name}.py", *course.root.glob(f"{name}/**/*.py")):
                    relative_path = module.relative_to(course.root)
                    if module.is_file() and relative_path not in paths:
                        paths.add(relative_path)
                        pending_paths.append(module)
    return paths


def _find_module_names(text: str) -> set[str]:
    """Return the top-level names in import statements and in strings like "module.Class"."""
    imported_names = re.findall(r"^\s*(?:lazy +)?(?:from|import) +(\w+)", text, re.MULTILINE)
    return {*imported_names, *re.findall(r"""["'](\w+)(?:\.\w+)*\.[A-Z]\w*["']""", text)}


def _copy_sources(course: Course, new_course: Course) -> None:
    """Copy every entry of `source/`. nbgrader's settings can give it any name and structure."""
    for name, path in _list_sources(course).items():
        _copy_path(path, new_course.get_directory("source", name))


def _list_sources(course: Course) -> dict[str, Path]:
    """Return the source of each assignment, and any file beside them, by name."""
    placeholder = "\0"  # Cannot occur in a path.
    prefix, suffix = str(course.get_directory("source", placeholder)).split(placeholder)
    paths = glob.glob(f"{glob.escape(prefix)}*{glob.escape(suffix)}")
    return {
        path.removeprefix(prefix).removesuffix(suffix): Path(path)
        for path in paths
        if not _is_output_directory(Path(path))
    }


def _is_output_directory(path: Path) -> bool:
    return (path / STATE_DIRECTORY).is_dir()


def _copy_path(source: Path, target: Path) -> None:
    """Copy a file or directory if it exists. Links are followed, so the copy shares nothing."""
    if source.is_dir():
        shutil.copytree(source, target, ignore=_list_ignored_names, dirs_exist_ok=True)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)


def _list_ignored_names(directory: str, names: list[str]) -> set[str]:
    """Select temporary files, broken links, and output directories of `sarsalab grade`."""
    return _IGNORE_TEMPORARY_FILES(directory, names) | {
        name
        for name in names
        if not Path(directory, name).exists() or _is_output_directory(Path(directory, name))
    }


def _remove_due_dates(course: Course) -> list[str]:
    """Remove the due dates from the settings and the notebooks, and return a note if any."""
    for name in _list_sources(course):
        # A release would keep this cell if the instructor has edited it.
        path = course.get_notebook_path("source", name)
        if any(cell.get("id") == DUE_DATE_CELL_ID for cell in read_cells_or_empty(path)):
            notebook = read_notebook(path)
            notebook.cells = [cell for cell in notebook.cells if cell.id != DUE_DATE_CELL_ID]
            write_notebook(path, notebook)
    names = []
    with edit_config(course.root) as document:
        # The tables stay, because they also hold the comments above the next table.
        for table in (document.get("due", {}), document.get("late", {}).get("due", {})):
            for name in list(table):
                del table[name]
                names.append(name)
    if not names:
        return []
    return [f"Set new dates under [due] in {CONFIG_FILE} for: {', '.join(dict.fromkeys(names))}."]


def _describe_student_mentions(course: Course, staged_root: Path) -> list[str]:
    """List the copied files in which the instructor wrote a student's full name or quoted id."""
    try:
        students = read_term_grades(course).students
    except UsageError as error:
        return [f"The copied files were not searched for students' names. {error}"]
    names = {
        student.name for student in students if " " in student.name or not student.name.isascii()
    }
    quoted_ids = {f"{quote}{student.id}{quote}" for student in students for quote in "'\""}
    matching_names = []
    for name, path in list_files(staged_root).items():
        if "/autograder/sarsalab/" in name:  # Each assignment's copy of this package.
            continue
        with suppress(UnicodeDecodeError):
            text = path.read_text(encoding="utf-8")
            # In a notebook or an assignment, a short id is more likely a coincidence.
            is_settings_file = "/" not in name
            if any(part in text for part in (names | quoted_ids if is_settings_file else names)):
                matching_names.append(name)
    return [f"Your file {name} names a student of the previous term." for name in matching_names]


def _release_staged_course(course: Course, staged_root: Path, new_root: Path) -> str:
    """Release the staged course, and return what that printed, with the final paths."""
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            release_course(staged_root, None)
    except UsageError as error:
        # The cause is in a copied file, so the file to repair is the original.
        cause = str(error).replace(str(staged_root), str(course.root))
        raise UsageError(f"{new_root} was not created. {cause}") from None
    return output.getvalue().replace(str(staged_root), str(new_root))


def _describe_unmanaged_assignments(course: Course) -> list[str]:
    names = {name for name, path in _list_sources(course).items() if any(path.glob("*.ipynb"))}
    return [
        f"{name} is a plain nbgrader assignment: run `nbgrader generate_assignment {name}`."
        for name in sorted(names - set(list_managed_assignments(course)))
    ]


def _describe_omitted_paths(root: Path, new_root: Path) -> list[str]:
    names = sorted(
        path.name
        for path in root.iterdir()
        if not (new_root / path.name).exists() and path.name not in _GENERATED_NAMES
    )
    if len(names) > _MAX_LISTED_PATHS:
        names[_MAX_LISTED_PATHS:] = [f"and {len(names) - _MAX_LISTED_PATHS} more"]
    return [f"Not copied, as they may hold students' data: {', '.join(names)}."] if names else []
