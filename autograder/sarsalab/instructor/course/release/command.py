"""`sarsalab release`: creates or updates an nbgrader course, and generates its assignments."""

import glob
import logging
import shlex
from collections.abc import Collection
from pathlib import Path

from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.errors import GraderError, UsageError
from sarsalab.i18n import Language
from sarsalab.instructor import permissions
from sarsalab.instructor.course.config import (
    CONFIG_FILE,
    CourseConfig,
    edit_config,
    is_course,
    load_config,
    write_config,
)
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.lock import lock_course
from sarsalab.instructor.course.migrations.assignments import migrate_assignments
from sarsalab.instructor.course.migrations.format_1 import upgrade_format_1
from sarsalab.instructor.course.nbgrader_patches import skip_iri_parser_import
from sarsalab.instructor.file_io import STATE_DIRECTORY, read_json, write_file, write_json
lazy from sarsalab.instructor.authoring.recording import store_recordings
lazy from sarsalab.instructor.authoring.validation import is_validated
lazy from sarsalab.instructor.course.release.conversion import create_converter, generate_assignment
lazy from sarsalab.instructor.course.release.publish import withdraw_release

LOG = logging.getLogger(__name__)
# nbgrader both logs and raises its errors. Only the exception is reported.
LOG.addFilter(lambda record: record.levelno == logging.WARNING)

type ConfigSections = dict[str, dict[str, object]]

# nbgrader loads this file separately from nbgrader_config.py, so an error in that file cannot
# disable the hooks.
HOOKS_FILE = "nbgrader_config.json"
HOOKS: ConfigSections = {
    "GenerateAssignment": {"exporter_class": "sarsalab.instructor.course.hooks.GenerateHook"},
    "Autograde": {"exporter_class": "sarsalab.instructor.course.hooks.AutogradeHook"},
    "GenerateFeedback": {"exporter_class": "sarsalab.instructor.course.hooks.FeedbackHook"},
    "HTMLExporter": {"preprocessors": ["sarsalab.instructor.course.hooks.ShowFinal"]},
}
EXPORT_HOOK: ConfigSections = {
    "ExportApp": {"plugin_class": "sarsalab.instructor.course.hooks.Export"}
}
NBGRADER_CONFIG = '''\
"""nbgrader's settings. This file is yours: sarsalab never writes it again.

Language, points and limits are in sarsalab.toml. nbgrader_config.json hooks sarsalab in.
"""

from pathlib import Path

c = get_config()
course = Path(__file__).resolve().parent

c.CourseDirectory.root = str(course)
{shared_settings}
# Exports final grades, and a blank with its cause where there is none yet.
c.ExportApp.plugin_class = "sarsalab.instructor.course.hooks.Export"
'''
COURSE_ID_SETTING = 'c.CourseDirectory.course_id = "sarsalab"\n'
EXCHANGE_SETTING = """
# Students cannot enter the course. For them to fetch and submit, name a directory outside it.
c.Exchange.root = str(course / "exchange")
"""
INHERITED_SETTINGS_COMMENT = """
# The exchange is that of this machine's nbgrader settings. A setting here would override those.
"""
NEXT_STEP_MESSAGE = (
    "Next, in that directory: nbgrader release_assignment NAME, or jupyter lab for formgrader."
)
UNSUPPORTED_PATH_MESSAGE = (
    "nbgrader's exchange does not work in a path with [, * or ?. Rename the directory, or "
    "distribute the files yourself and use `sarsalab grade`."
)
# A directory that is not yet a course must not contain any of these.
RESERVED_NAMES = (
    "source",
    "release",
    "standalone",
    "autograded",
    "feedback",
    "exchange",
    "gradebook.db",
)


def release_course(directory: Path, language: Language | None) -> None:
    """Create or update a course, and generate every assignment that it lists.

    Args:
        directory: The course's root, which need not exist.
        language: The language to store in the course's settings, or None to keep the current one.

    Raises:
        UsageError: Some assignments could not be generated. The others have been.
    """
    skip_iri_parser_import()
    root = directory.resolve()
    validate_course_directory(root, AssignmentRegistry(BUNDLED_ROOT).names)
    create_private_directory(root)
    with lock_course(root):
        _release_assignments(_prepare_course(root, language))


def _release_assignments(course: Course) -> None:
    _protect_solutions(course)
    _withdraw_removed_assignments(course)
    config = load_config(course.root)
    _prefetch_recordings(config)

    error_messages = []
    for assignment_name in config.assignment_names:
        try:
            _release_assignment(course, assignment_name)
        except (UsageError, GraderError, OSError) as error:
            error_messages.append(str(error))
    if error_messages:
        raise UsageError("\n".join(error_messages))

    print(f"Settings are in {course.root / CONFIG_FILE}.")
    has_glob_characters = glob.escape(str(course.root)) != str(course.root)
    print(UNSUPPORTED_PATH_MESSAGE if has_glob_characters else NEXT_STEP_MESSAGE)


def create_private_directory(directory: Path) -> None:
    """Create a course's root if necessary, and restrict it before any solution is written there."""
    directory.mkdir(parents=True, exist_ok=True)
    had_shared_exchange = (
        permissions.is_accessible_to_others(directory) and (directory / "exchange").is_dir()
    )
    permissions.restrict_permissions(directory)
    if had_shared_exchange:
        print(f"Closed {directory} to other users. Students need an exchange outside it.")


def validate_course_directory(directory: Path, assignment_names: Collection[str]) -> None:
    """Verify that using `directory` as a course would overwrite nothing.

    Args:
        directory: A sarsalab course, a plain nbgrader course, or any other path.
        assignment_names: The assignments that may be generated in it.

    Raises:
        UsageError: `directory` is a file, or contains a path that a release would write.
    """
    if directory.exists() and not directory.is_dir():
        raise UsageError(f"{directory} is a file. Name a directory for the course.")
    if is_course(directory):
        return
    if (directory / "nbgrader_config.py").exists():
        # sarsalab joins an existing nbgrader course, so only its own assignments can conflict.
        course = Course.open(directory)
        reserved_paths = [course.get_directory("source", name) for name in assignment_names]
        reserved_paths += [course.get_directory("release", name) for name in assignment_names]
    else:
        reserved_paths = [directory / name for name in RESERVED_NAMES]
    for path in reserved_paths:
        if path.exists():
            raise UsageError(
                f"A new course would overwrite {path}. Move it, or name another directory."
            )


def _prepare_course(root: Path, language: Language | None) -> Course:
    """Create or migrate the course's configuration, and install the nbgrader hooks."""
    upgrade_format_1(root)
    migrate_assignments(root)
    write_config(root, language)
    if not (root / "nbgrader_config.py").exists():
        write_file(root / "nbgrader_config.py", _format_nbgrader_config(root).encode())
    has_export_plugin = "plugin_class" in Course.open(root).config.ExportApp
    _install_hooks(root / HOOKS_FILE, HOOKS if has_export_plugin else HOOKS | EXPORT_HOOK)
    course = Course.open(root)
    if course.exchange_directory == root / "exchange":
        course.exchange_directory.mkdir(exist_ok=True)
    return course


def _format_nbgrader_config(root: Path) -> str:
    """Return a new `nbgrader_config.py` that keeps a hub's course id and exchange."""
    inherited_config = Course.open(root).config
    has_course_id = any(
        "course_id" in inherited_config[section] for section in ("CourseDirectory", "Exchange")
    )
    has_exchange = has_course_id or inherited_config.Exchange or inherited_config.ExchangeFactory
    shared_settings = "" if has_course_id else COURSE_ID_SETTING
    shared_settings += INHERITED_SETTINGS_COMMENT if has_exchange else EXCHANGE_SETTING
    return NBGRADER_CONFIG.format(shared_settings=shared_settings)


def _install_hooks(path: Path, hooks: ConfigSections) -> None:
    """Merge the hooks into a JSON configuration file, keeping its other settings."""
    current = read_json(path) if path.exists() else {}
    updated = dict(current)
    for section, settings in hooks.items():
        updated[section] = current.get(section, {}) | settings
    if updated != current:
        write_json(path, updated)


def _protect_solutions(course: Course) -> None:
    """Restrict access to the bundled solutions, and report those that stay readable."""
    # An exchange outside the course means that students have accounts on this machine.
    is_shared = course.exchange_directory.is_dir() and not course.exchange_directory.is_relative_to(
        course.root
    )
    directories = permissions.list_solution_directories()
    for directory in directories:
        # A clone is also someone's working directory, so it is left alone on a personal machine.
        if is_shared or directory in permissions.list_installed_solutions():
            permissions.restrict_permissions(directory)

    exposed_paths = [
        str(path)
        for path in (course.root, *directories)
        if permissions.is_accessible_to_others(path)
    ]
    if not exposed_paths:
        return
    command = f"chmod go= {shlex.join(exposed_paths)}"
    if is_shared:
        raise UsageError(
            "Students on this machine could read the solutions. Install sarsalab in an "
            f"environment of your own, or have the owner run: {command}"
        )
    print(f"If students have accounts on this machine, run: {command}")


def _withdraw_removed_assignments(course: Course) -> None:
    """Withdraw the released assignments that are unlisted, or whose source was deleted."""
    config = load_config(course.root)
    for name in config.registry.names:
        marker_path = _get_release_marker_path(course, name)
        is_removed = (
            name not in config.assignment_names or not course.get_directory("source", name).exists()
        )
        if marker_path.exists() and is_removed:
            with edit_config(course.root) as document:
                if name in document["assignments"]:
                    document["assignments"].remove(name)
            withdraw_release(course, name)
            marker_path.unlink()
            print(f"{name} is no longer released. To restore it, list it in {CONFIG_FILE}.")


def _prefetch_recordings(config: CourseConfig) -> None:
    """Record the bundled assignments in parallel, which a new clone must do once."""
    assignments = [config.registry[name] for name in config.assignment_names]
    # Validation may recalibrate an assignment, which would invalidate an earlier recording.
    store_recordings(filter(is_validated, assignments))


def _release_assignment(course: Course, name: str) -> None:
    generate_assignment(create_converter(course, name, LOG), course, name)
    write_file(_get_release_marker_path(course, name), b"")
    outputs = [course.get_directory("release", name), course.get_standalone_path(name)]
    print("Generated", " and ".join(str(path) for path in outputs if path.exists()))


def _get_release_marker_path(course: Course, assignment_name: str) -> Path:
    """Return the empty file that distinguishes a deleted source from one not yet generated."""
    return course.root / STATE_DIRECTORY / "released" / assignment_name
