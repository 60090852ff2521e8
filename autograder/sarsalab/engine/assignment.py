"""An assignment: three directories of the same name, whose modules are imported by path."""

import hashlib
import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from types import ModuleType
from typing import Literal, Self, get_args

from sarsalab.config_schema import (
    AssignmentFile,
    ExerciseTable,
    parse_table,
    read_toml,
    validate_names,
)
from sarsalab.engine.checks import Check, collect_checks
from sarsalab.engine.settings import Settings
from sarsalab.errors import AuthoringError, report_authoring_errors
from sarsalab.i18n import Text
from sarsalab.workers.package_loader import PACKAGE_PREFIX, Package

# The top-level directories that hold an assignment's lesson, checks and solution.
Section = Literal["assignments", "autograder", "reference"]
SECTIONS: tuple[Section, ...] = get_args(Section)

MANIFEST_FILE = "assignment.toml"
SHARED_DIRECTORY = "shared"  # The directory in each section for files that several assignments use.
_EXERCISE_FILE_PATTERN = re.compile(r"(?:test|hidden|mistakes|docstrings)_(?P<exercise>\w+)\.")
_IGNORED_PATH_PATTERN = re.compile(r"(^|/)(\.|__pycache__)")


@dataclass(frozen=True)
class Exercise:
    """A function, class or "Class.method" that students write. See `ExerciseTable`."""

    name: str
    points: float
    checks_file: str
    uses: tuple[str, ...] = ()
    may_use: tuple[str, ...] = ()
    returns_sequence: str = ""


@dataclass(frozen=True)
class Assignment:
    """An assignment's exercises, and access to its files.

    Attributes:
        name: The name of its directory in each section.
        root: The directory that contains the sections: a clone, a course or a release.
        title: The title that students see.
        exercises: The exercises, in lesson order.
    """

    name: str
    root: Path
    title: Text
    exercises: tuple[Exercise, ...]

    @classmethod
    def load(cls, root: Path, name: str) -> Self:
        """Read `<root>/autograder/<name>/assignment.toml`. Raise `ConfigError` if it is invalid."""
        with read_toml(root / "autograder" / name / MANIFEST_FILE) as table:
            manifest = parse_table(AssignmentFile, table)
            exercises = _build_exercises(manifest.exercises)
        english_title = name if manifest.title is None else manifest.title
        return cls(name, root, Text(english_title, manifest.title_zh), exercises)

    @property
    def exercise_names(self) -> list[str]:
        """The names of the exercises, in lesson order."""
        return [exercise.name for exercise in self.exercises]

    def get_exercise(self, name: str) -> Exercise:
        """Return the exercise called `name`."""
        return self.exercises[self.exercise_names.index(name)]

    def get_points(self, settings: Settings) -> dict[str, float]:
        """Return each exercise's points, with the overrides in `settings` applied."""
        return {
            exercise.name: settings.points.get(exercise.name, exercise.points)
            for exercise in self.exercises
        }

    def get_dependencies(self, name: str) -> set[str]:
        """Return the exercises that `name` uses, directly or transitively."""
        dependencies = set()
        for dependency in self.get_exercise(name).uses:
            dependencies.add(dependency)
            dependencies |= self.get_dependencies(dependency)
        return dependencies

    def get_directory(self, section: Section) -> Path:
        """Return the assignment's directory in `section`."""
        return self.root / section / self.name

    def get_file(self, section: Section, name: str) -> Path:
        """Return the path of a file, which may not exist. It falls back to `shared/`."""
        own_path = self.get_directory(section) / name
        shared_path = self.root / section / SHARED_DIRECTORY / name
        return shared_path if shared_path.exists() and not own_path.exists() else own_path

    def list_files(self, section: Section) -> dict[str, Path]:
        """List the assignment's files in a section, including those in `shared/`.

        Returns:
            Paths by relative name. A shared file that is named after an exercise, such as
            `test_epsilon_greedy.py`, is included only if the assignment has that exercise.
        """
        shared_files = {}
        for name, path in list_files(self.root / section / SHARED_DIRECTORY).items():
            match = _EXERCISE_FILE_PATTERN.match(name)
            if match is None or match["exercise"] in self.exercise_names:
                shared_files[name] = path
        return shared_files | list_files(self.get_directory(section))

    def load_checks(self, exercise: str) -> tuple[Check, ...]:
        """Import an exercise's checks file, and return its checks in order."""
        checks_file = self.get_exercise(exercise).checks_file
        return collect_checks(self.import_module("autograder", checks_file))

    def import_module(self, section: Section, file: str) -> ModuleType:
        """Import one of the assignment's Python files.

        Each section is a package. Its modules import each other as `.name`, and a module of
        another section as `..section.name`.

        Args:
            section: The section that contains the file.
            file: The file's name, with its suffix.

        Returns:
            The module.

        Raises:
            AuthoringError: The file is missing, or importing it raised an exception.
        """
        for mounted_section in SECTIONS:
            self.get_package(mounted_section).mount()
        path = self.get_file(section, file)
        if not path.exists():
            raise AuthoringError(f"{path} is missing.")
        with report_authoring_errors(path, *map(self.get_directory, SECTIONS)):
            return importlib.import_module(f"{self.get_package(section).name}.{path.stem}")

    def get_package(self, section: Section) -> Package:
        """Return the package of the assignment's own and shared files in a section."""
        directories = [
            str(self.get_directory(section)),
            str(self.root / section / SHARED_DIRECTORY),
        ]
        return Package(f"{self._package_name}.{section}", directories)

    @property
    def worker_package(self) -> Package:
        """The only part of the assignment that a worker loads: the checks, which are public."""
        modules = [Path(exercise.checks_file).stem for exercise in self.exercises]
        return self.get_package("autograder")._replace(modules=modules)

    @cached_property
    def _package_name(self) -> str:
        """A hash of the code, so that a long-lived process such as formgrader imports an edit."""
        sources = [
            path.read_bytes()
            for section in SECTIONS
            for path in self.list_files(section).values()
            if path.suffix == ".py"
        ]
        digest = hashlib.sha256(ascii([self.root, self.name, *sources]).encode())
        return PACKAGE_PREFIX + digest.hexdigest()[:12]


def list_files(directory: Path) -> dict[str, Path]:
    """Return the files under `directory` by relative name, except hidden files and bytecode."""
    files = {}
    for path in sorted(directory.rglob("*")):
        name = path.relative_to(directory).as_posix()
        if not _IGNORED_PATH_PATTERN.search(name) and path.is_file():
            files[name] = path
    return files


def _build_exercises(tables: dict[str, ExerciseTable]) -> tuple[Exercise, ...]:
    if not tables:
        raise ValueError("the file lists no exercise. Add a table [exercises.NAME].")
    exercises = tuple(_build_exercise(name, table, list(tables)) for name, table in tables.items())
    graph = {exercise.name: exercise.uses + exercise.may_use for exercise in exercises}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise ValueError(f"the exercises' `uses` lists go in a circle: {cycle}.") from None
    return exercises


def _build_exercise(name: str, table: ExerciseTable, all_names: Sequence[str]) -> Exercise:
    name_parts = name.split(".")
    if len(name_parts) > 2 or not all(part.isidentifier() for part in name_parts):
        raise ValueError(f'[exercises.{name}] must name a function, a class or a "Class.method".')
    # Only a top-level function or class can be replaced by the reference's version.
    usable_names = [other for other in all_names if other != name and "." not in other]
    validate_names(table.uses, ("exercises", name, "uses"), usable_names)
    validate_names(table.may_use, ("exercises", name, "may_use"), usable_names)
    return Exercise(
        name=name,
        points=table.points,
        checks_file=table.checks or f"test_{name_parts[-1]}.py",
        uses=table.uses,
        may_use=table.may_use,
        returns_sequence=table.returns_sequence,
    )
