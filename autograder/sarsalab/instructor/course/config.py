"""Reads and edits `sarsalab.toml`, which sets a course's assignments, points and limits."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import tomlkit

from sarsalab.config_schema import TomlTable, parse_table, read_toml, validate_names, validate_table
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.instructor.course.calendar import Calendar
from sarsalab.instructor.course.config_schema import (
    FORMAT_VERSION,
    CourseFile,
    LateTable,
    format_default_config,
)
from sarsalab.instructor.course.late_policy import LatePolicy
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.weights import validate_weight_names
from sarsalab.instructor.file_io import write_file
from sarsalab.instructor.runner.grading_config import GradingConfig
from sarsalab.workers.limits import Limits
lazy from sarsalab.instructor.authoring.validation import is_validated

CONFIG_FILE = "sarsalab.toml"
SOURCE_MANIFEST = ".sarsalab.json"  # In each directory of source/ that sarsalab manages.


@dataclass(frozen=True)
class CourseConfig:
    """The validated settings of a course.

    Attributes:
        root: The course directory, or None when grading without a course.
        registry: The course's own assignments and the bundled ones.
        assignment_names: The names of the assignments that the course releases.
        settings: The settings of every assignment in `registry`, by name.
        uncontained: Whether `nbgrader autograde` runs students' code without the sandbox.
        late: The late policy.
        calendar: The due dates.
        assignment_weights: What assignments are worth in the term's total, if not their points.
    """

    root: Path | None
    registry: AssignmentRegistry
    assignment_names: tuple[str, ...]
    settings: dict[str, Settings]
    uncontained: bool = False
    late: LatePolicy = field(default_factory=LatePolicy)
    assignment_weights: dict[str, float] = field(default_factory=dict)
    calendar: Calendar = field(default_factory=Calendar)

    def get_grading_config(self, name: str, *, sandboxed: bool) -> GradingConfig:
        """Return the configuration for grading a class.

        Args:
            name: The assignment's name.
            sandboxed: Whether students' code runs in the sandbox.

        Returns:
            The assignment with this course's settings.

        Raises:
            UsageError: One of the course's own assignments was edited after it was validated.
        """
        assignment = self.registry[name]
        if self.root and assignment.root != BUNDLED_ROOT and not is_validated(assignment):
            raise UsageError(
                f"{name} has changed since its release. Run `sarsalab release {self.root}` first."
            )
        return GradingConfig(self.registry, assignment, self.settings[name], sandboxed)


class GivenExerciseConflict(NamedTuple):
    """An exercise whose solution one assignment gives to students while another grades it."""

    exercise: str
    giving_assignment: str
    grading_assignment: str


def is_course(path: Path) -> bool:
    """Return whether `path` is a course directory."""
    return (path / CONFIG_FILE).is_file()


def find_course(explicit_course: Path | None, *search_paths: Path) -> Path | None:
    """Find the course that a command applies to.

    Args:
        explicit_course: The value of `--course`, which takes precedence.
        *search_paths: Paths to search, in order, each together with its ancestors.

    Returns:
        The course's absolute path, or None if there is no course.

    Raises:
        UsageError: `explicit_course` is not a course.
    """
    if explicit_course:
        if not is_course(explicit_course):
            raise UsageError(f"{explicit_course} is not a course: it has no {CONFIG_FILE}.")
        return explicit_course.resolve()
    for path in map(Path.resolve, search_paths):
        for directory in (path, *path.parents):
            if is_course(directory):
                return directory
    return None


def load_config(course: Path | None, language: Language | None = None) -> CourseConfig:
    """Read and validate a course's `sarsalab.toml`.

    Args:
        course: The course directory, or None for the bundled assignments and default settings.
        language: A language that overrides the course's.

    Returns:
        The course's settings.

    Raises:
        ConfigError: The file is unreadable, empty, invalid or in another format version.
    """
    if course is None:
        config = parse_config({}, None)
    else:
        with read_toml(course / CONFIG_FILE) as table:
            _validate_format(table, course)
            config = parse_config(table, course)
    if language is None:
        return config
    localized_settings = {
        name: replace(settings, language=language) for name, settings in config.settings.items()
    }
    return replace(config, settings=localized_settings)


def parse_config(table: TomlTable, course: Path | None) -> CourseConfig:
    """Validate the contents of `sarsalab.toml` against its schema and the available assignments.

    Args:
        table: The file's top-level table.
        course: The course directory, or None for only the bundled assignments.

    Returns:
        The course's settings.

    Raises:
        ValueError: A setting is invalid. Call this within `read_toml`, which adds the file's path.
    """
    course_file = parse_table(CourseFile, table)
    roots = [course, BUNDLED_ROOT] if course else [BUNDLED_ROOT]
    registry = AssignmentRegistry(*roots)
    assignment_names = course_file.assignments
    if assignment_names is None:
        assignment_names = tuple(registry.names)
    late = course_file.late or LateTable()

    exercise_names = [name for assignment in registry for name in assignment.exercise_names]
    validate_names(assignment_names, ("assignments",), registry.names)
    validate_names(course_file.keep_stubs, ("keep_stubs",), dict.fromkeys(exercise_names))
    validate_table(course_file.points, ("points",), registry.names)
    validate_table(course_file.weights, ("weights",), registry.names)
    validate_table(course_file.assignment_weights, ("assignment_weights",), registry.names)
    validate_table(course_file.due, ("due",), registry.names)
    validate_table(late.due, ("late", "due"), registry.names)

    return CourseConfig(
        root=course,
        registry=registry,
        assignment_names=assignment_names,
        settings={
            assignment.name: _build_settings(course_file, assignment) for assignment in registry
        },
        uncontained=course_file.uncontained,
        late=LatePolicy(late.percent, late.percent_per_day, late.grace_minutes),
        calendar=Calendar(course_file.timezone, course_file.due, late.due),
        assignment_weights=course_file.assignment_weights,
    )


@contextmanager
def edit_config(course: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Edit or create `sarsalab.toml`, preserving the instructor's comments and layout.

    Yields:
        The document. It is written at the end of the block if it has changed.
    """
    path = course / CONFIG_FILE
    old_text = path.read_text(encoding="utf-8-sig") if path.exists() else None
    document = tomlkit.parse(format_default_config() if old_text is None else old_text)
    yield document
    new_text = tomlkit.dumps(document)
    if new_text != old_text:
        write_file(path, new_text.encode())


def write_config(course: Path, language: Language | None) -> None:
    """Create `sarsalab.toml`, or add the assignment list and the points tables that it lacks.

    Args:
        course: The course directory.
        language: The language to store, or None to keep the current one.
    """
    is_new = not is_course(course)
    config = load_config(None if is_new else course)
    with edit_config(course) as document:
        if is_new or "assignments" not in document:
            document["assignments"] = list(config.assignment_names)
        if language:
            document["language"] = language
        for name in config.assignment_names:
            assignment = config.registry[name]
            # The points of a course's own assignment are stored only in its assignment.toml.
            if assignment.root == BUNDLED_ROOT and name not in document.get("points", {}):
                points = document.setdefault("points", tomlkit.table(is_super_table=True))
                points[name] = assignment.get_points(Settings())


def list_managed_assignments(course: Course) -> list[str]:
    """List the assignments that sarsalab grades in this course.

    Returns:
        The names in `assignments`, and those that were released earlier. If sarsalab ignored
        those, nbgrader would run their submissions without a sandbox.
    """
    config = load_config(course.root)
    return [
        name
        for name in config.registry.names
        if name in config.assignment_names
        or (course.get_directory("source", name) / SOURCE_MANIFEST).exists()
    ]


def find_given_exercise_conflicts(config: CourseConfig) -> Iterator[GivenExerciseConflict]:
    """Yield each exercise that one released assignment gives and another one grades."""
    for giving_name in config.assignment_names:
        for exercise in config.settings[giving_name].given:
            for grading_name in config.assignment_names:
                points = config.registry[grading_name].get_points(config.settings[grading_name])
                if points.get(exercise):
                    yield GivenExerciseConflict(exercise, giving_name, grading_name)


def _validate_format(table: TomlTable, course: Path) -> None:
    """Check the format version first, because another version may have other keys."""
    if not table:
        # An interrupted save can truncate the file, and the defaults would then change grades.
        raise ValueError(
            "the file is empty or has only comments. Restore your settings, or add the line "
            f"`format_version = {FORMAT_VERSION}` to use the defaults."
        )
    version = table.get("format_version", FORMAT_VERSION)
    if version == 1:
        raise ValueError(
            "format_version is 1, so an earlier sarsalab made this course. "
            f"Run `sarsalab release {course}`."
        )
    if version not in (2, FORMAT_VERSION):  # The first edit of the gradebook upgrades format 2.
        raise ValueError(
            f"format_version is {version!r}, and this sarsalab reads only up to "
            f"{FORMAT_VERSION}. Upgrade sarsalab if a later version made the course."
        )


def _build_settings(course_file: CourseFile, assignment: Assignment) -> Settings:
    points = course_file.points.get(assignment.name, {})
    validate_table(points, ("points", assignment.name), assignment.exercise_names)
    weights = course_file.weights.get(assignment.name, {})
    validate_weight_names(weights, assignment)
    limits = Limits(**asdict(course_file.limits)) if course_file.limits else Limits()
    settings = Settings(course_file.language, points, limits, weights=weights)
    given = _find_given_exercises(assignment.get_points(settings), course_file.keep_stubs)
    return replace(settings, given=given)


def _find_given_exercises(points: dict[str, float], keep_stubs: Collection[str]) -> tuple[str, ...]:
    """Return the exercises worth 0 points. A class is given only if all its methods are."""
    stubbed_definitions = {
        name.partition(".")[0] for name in points if points[name] > 0 or name in keep_stubs
    }
    return tuple(name for name in points if name.partition(".")[0] not in stubbed_definitions)
