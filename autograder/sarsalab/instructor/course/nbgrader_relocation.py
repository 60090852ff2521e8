"""Edits a copy of a course's nbgrader configuration, so that the two courses share no storage."""

import re
from pathlib import Path

from jupyter_core.paths import jupyter_config_path
from traitlets.config import Application, Config

from sarsalab.errors import UsageError
from sarsalab.instructor.course.layout import Course, add_to_import_path
from sarsalab.instructor.file_io import read_json, write_file, write_json

PYTHON_CONFIG_FILE = "nbgrader_config.py"
JSON_CONFIG_FILE = "nbgrader_config.json"
CONFIG_FILES = (PYTHON_CONFIG_FILE, JSON_CONFIG_FILE)
_STAGES = ("source", "release", "submitted", "autograded", "feedback", "solution")
_COURSE_EXPRESSION = "Path(__file__).resolve().parent"
_OVERRIDES_HEADER = """
# Added by `sarsalab rollover`, so that this course shares nothing with the previous term's.
from pathlib import Path

c = get_config()
"""

# A Python expression for each setting to replace, by nbgrader's section and the setting's name.
type Overrides = dict[tuple[str, str], str]


def separate_nbgrader_config(course: Course, staged_root: Path, new_root: Path) -> list[str]:
    """Override each copied setting that would lead to the original's files, database or inbox.

    Args:
        course: The original course.
        staged_root: The directory with the copied configuration files.
        new_root: The path that `staged_root` will have.

    Returns:
        A note for the instructor on each setting that was overridden.
    """
    config = _load_config(staged_root)
    overrides = _build_overrides(course, config, staged_root, new_root)
    if not overrides:
        return []
    lines = [f"c.{section}.{name} = {value}\n" for (section, name), value in overrides.items()]
    python_path = staged_root / PYTHON_CONFIG_FILE
    content = python_path.read_bytes() if python_path.exists() else b""
    write_file(python_path, content + "".join([_OVERRIDES_HEADER, *lines]).encode())

    json_path = staged_root / JSON_CONFIG_FILE
    if json_path.exists():  # It takes precedence over the Python file.
        settings = read_json(json_path)
        for section, name in overrides:
            settings.get(section, {}).pop(name, None)
        write_json(json_path, settings)
    return [f"Set in {PYTHON_CONFIG_FILE}: {line.strip()}" for line in lines]


def _load_config(root: Path) -> Config:
    """Load the configuration as nbgrader does. `Course.open` would replace its `root` setting."""
    loader = Application(raise_config_file_errors=True)
    try:
        with add_to_import_path(root):
            loader.load_config_file("nbgrader_config", [str(root), *jupyter_config_path()])
    except Exception as error:
        raise UsageError(
            f"The course's nbgrader_config does not load in another directory: {error!r}"
        ) from None
    return loader.config


def _build_overrides(
    course: Course, config: Config, staged_root: Path, new_root: Path
) -> Overrides:
    def resolve_path(path: str) -> Path:
        return (staged_root / Path(path).expanduser()).resolve()

    def is_outside(path: str) -> bool:
        return not resolve_path(path).is_relative_to(staged_root)

    overrides: Overrides = {}
    settings = config.CourseDirectory
    if is_outside(settings.get("root", "")):
        overrides["CourseDirectory", "root"] = f"str({_COURSE_EXPRESSION})"
    db_url = settings.get("db_url") or "sqlite:///gradebook.db"
    if not db_url.startswith("sqlite:///") or is_outside(db_url.removeprefix("sqlite:///")):
        url = f'f"sqlite:///{{{_COURSE_EXPRESSION}}}/gradebook.db"'
        overrides["CourseDirectory", "db_url"] = url
    for stage in _STAGES:
        if is_outside(settings.get(f"{stage}_directory", stage)):
            overrides["CourseDirectory", f"{stage}_directory"] = f'"{stage}"'

    exchange = Course(staged_root, config).exchange_directory.resolve()
    if exchange.is_relative_to(course.root):
        overrides["Exchange", "root"] = f'str({_COURSE_EXPRESSION} / "exchange")'
    elif not exchange.is_relative_to(staged_root) and course.id:
        # Under the same id, `nbgrader collect` would fetch the previous term's submissions.
        course_id = _choose_course_id(course.id, new_root.name, exchange)
        overrides["CourseDirectory", "course_id"] = f'"{course_id}"'
    return overrides


def _choose_course_id(previous_id: str, directory_name: str, exchange: Path) -> str:
    """Derive an id that no course in `exchange` has from the new course's directory name."""
    stem = re.sub(r"[^A-Za-z0-9]+", "-", directory_name).strip("-") or "course"
    course_id, number = stem, 1
    while course_id == previous_id or (exchange / course_id).exists():
        number += 1
        course_id = f"{stem}-{number}"
    return course_id
