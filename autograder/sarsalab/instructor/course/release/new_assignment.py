"""`sarsalab new`: writes an assignment's three directories into a course, which then owns them."""

import re
from pathlib import Path

from sarsalab.engine.assignment import (
    MANIFEST_FILE,
    SECTIONS,
    SHARED_DIRECTORY,
    Assignment,
    Section,
    list_files,
)
from sarsalab.engine.registry import BUNDLED_ROOT, PACKAGE_DIRECTORY
from sarsalab.errors import UsageError
from sarsalab.instructor.authoring.student_files import build_pytest_files
from sarsalab.instructor.course.config import CourseConfig, edit_config, is_course, load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations.assignments import migrate_assignments
from sarsalab.instructor.course.migrations.format_1 import upgrade_format_1
from sarsalab.instructor.course.release.command import (
    create_private_directory,
    validate_course_directory,
)
from sarsalab.instructor.digests import BUILD_OUTPUT_FILES
from sarsalab.instructor.file_io import write_file

TEMPLATE_DIRECTORY = PACKAGE_DIRECTORY / "instructor" / "authoring" / "template.data"
NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,49}")


def create_assignment(directory: Path, name: str, original: str | None) -> None:
    """Write a working assignment into a course, and add it to those that the course releases.

    Args:
        directory: The course's root, which need not exist.
        name: The new assignment's name.
        original: The name of the assignment to copy, or None to start from the template.

    Raises:
        UsageError: `name` is invalid or already in use.
    """
    root = directory.resolve()
    if not NAME_PATTERN.fullmatch(name) or name in (SHARED_DIRECTORY, "sarsalab"):
        raise UsageError(
            f"{name!r} cannot name an assignment. Use letters, digits and _, as in week_4."
        )
    validate_course_directory(root, [name])
    upgrade_format_1(root)
    migrate_assignments(root)
    config = load_config(root if is_course(root) else None)
    _validate_name_is_unused(root, config, name, original)

    create_private_directory(root)
    _copy_assignment_files(root, name, config.registry[original] if original else None)
    for file_name, content in build_pytest_files("sarsalab.instructor.pytest_plugin").items():
        if not (root / file_name).exists():
            write_file(root / file_name, content)
    with edit_config(root) as document:
        if name not in document.setdefault("assignments", list(config.assignment_names)):
            document["assignments"].append(name)

    print(f"The lesson:    {root / 'assignments' / name / 'lesson.en.md'}")
    print(f"The checks:    {root / 'autograder' / name}")
    print(f"The solution:  {root / 'reference' / name / 'solution.py'}")
    print(f"Edit them, then run: sarsalab release {root}")


def _validate_name_is_unused(
    root: Path, config: CourseConfig, name: str, original: str | None
) -> None:
    paths = [root / section / name for section in SECTIONS]
    if name not in config.registry.names and is_course(root):
        paths.append(Course.open(root).get_directory("source", name))
    for path in paths:
        if path.exists():
            raise UsageError(f"{path} already exists. Choose another name.")
    if name in config.registry.names and name != original:
        raise UsageError(
            f"{name} is a bundled assignment. Choose another name, or add --from {name} to edit it."
        )


def _copy_assignment_files(root: Path, name: str, original: Assignment | None) -> None:
    generated_files = [*BUILD_OUTPUT_FILES, f"{original.name}.ipynb"] if original else []
    sources_by_target: dict[Path, Path] = {}
    for section in SECTIONS:
        files = original.list_files(section) if original else _list_template_files(section)
        for file_name, source in files.items():
            if file_name not in generated_files:
                sources_by_target[root / section / name / file_name] = source
    # The manifest makes the directories an assignment, so it is written last.
    for target in sorted(sources_by_target, key=lambda path: path.name == MANIFEST_FILE):
        write_file(target, sources_by_target[target].read_bytes())


def _list_template_files(section: Section) -> dict[str, Path]:
    shared_prose = {
        path.name: path for path in (BUNDLED_ROOT / section / SHARED_DIRECTORY).glob("*.en.md")
    }
    return shared_prose | list_files(TEMPLATE_DIRECTORY / section)
