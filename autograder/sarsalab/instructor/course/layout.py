"""The paths of a course, read from nbgrader's configuration without importing nbgrader."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from jupyter_core.paths import jupyter_config_path
from traitlets.config import Application, Config

from sarsalab.errors import UsageError
from sarsalab.instructor.file_io import STATE_DIRECTORY

type Stage = Literal["source", "release", "submitted", "autograded", "feedback"]

# nbgrader's defaults for `Exchange.root` and `CourseDirectory.directory_structure`.
DEFAULT_EXCHANGE_ROOT = "/usr/local/share/nbgrader/exchange"
DEFAULT_DIRECTORY_STRUCTURE = "{nbgrader_step}/{student_id}/{assignment_id}"

STUDENT_STAGES: tuple[Stage, ...] = ("submitted", "autograded", "feedback")
# The entries of `STATE_DIRECTORY` that hold no student's data and nothing specific to a term.
REUSABLE_STATE_NAMES = ("released",)


@dataclass(frozen=True)
class Course:
    """A course directory and its nbgrader configuration."""

    root: Path
    config: Config

    @classmethod
    def open(cls, root: Path) -> Self:
        """Load the course's nbgrader configuration from the files that nbgrader reads.

        Args:
            root: The course directory.

        Returns:
            The course, with an absolute `root`.

        Raises:
            UsageError: A configuration file fails to load. nbgrader would log this and continue.
        """
        root = root.absolute()
        loader = Application(raise_config_file_errors=True)
        try:
            with add_to_import_path(root):
                loader.load_config_file("nbgrader_config", [str(root), *jupyter_config_path()])
        except Exception as error:
            raise UsageError(f"The nbgrader_config of {root} does not load: {error!r}") from None
        loader.config.CourseDirectory.root = str(root)
        return cls(root, loader.config)

    @property
    def id(self) -> str:
        """The course's id in nbgrader."""
        return str(self.config.CourseDirectory.get("course_id", ""))

    @property
    def db_url(self) -> str:
        """The SQLAlchemy URL of the gradebook."""
        return self.config.CourseDirectory.get("db_url") or f"sqlite:///{self.root}/gradebook.db"

    @property
    def exchange_directory(self) -> Path:
        """The directory through which students fetch and submit assignments."""
        return self.root / Path(self.config.Exchange.get("root", DEFAULT_EXCHANGE_ROOT))

    def get_directory(self, stage: Stage, assignment: str, student_id: str = ".") -> Path:
        """Return an assignment's directory. "source" and "release" take no `student_id`."""
        return Path(self.format_directory(stage, assignment, student_id))

    def format_directory(self, stage: Stage, assignment: str, student_id: str) -> str:
        """Return the path of `get_directory` as a string, which is several times faster."""
        structure, step_names = self._directory_settings
        relative_path = structure.format(
            nbgrader_step=step_names[stage], student_id=student_id, assignment_id=assignment
        )
        return os.path.join(self.root, relative_path)

    @cached_property
    def _directory_settings(self) -> tuple[str, dict[Stage, str]]:
        settings = self.config.CourseDirectory
        stages: tuple[Stage, ...] = ("source", "release", *STUDENT_STAGES)
        step_names = {stage: settings.get(f"{stage}_directory", stage) for stage in stages}
        return settings.get("directory_structure", DEFAULT_DIRECTORY_STRUCTURE), step_names

    def get_notebook_path(self, stage: Stage, assignment: str, student_id: str = ".") -> Path:
        """Return the path of the notebook that is named after the assignment."""
        return self.get_directory(stage, assignment, student_id) / f"{assignment}.ipynb"

    def get_standalone_path(self, assignment: str) -> Path:
        """Return the path of the assignment's single-file notebook."""
        return self.root / "standalone" / f"{assignment}.ipynb"

    def list_term_paths(self) -> list[Path]:
        """List the existing paths in the course that hold students' data or identify the term.

        Returns:
            The students' directories of every stage, the gradebook with its backups, the default
            export, an exchange inside the course, the state other than `REUSABLE_STATE_NAMES`, and
            every output directory of `sarsalab grade`. Downloads, sheets and other files that the
            instructor saved in the course cannot be recognized, and are not listed.
        """
        paths = [self.root / "grades.csv", self.exchange_directory]
        for stage in STUDENT_STAGES:
            # The path up to the first part that depends on the student.
            prefix = str(self.get_directory(stage, "*", "\0")).partition("\0")[0]
            if (directory := Path(f"{prefix}_").parent) != self.root:
                paths += self.root.glob(os.path.relpath(directory, self.root))
            else:
                paths += self.root.glob(os.path.relpath(f"{prefix}*", self.root) + f"/{stage}")
        database_path = self.root / self.db_url.removeprefix("sqlite:///")
        paths += database_path.parent.glob(f"{glob.escape(database_path.name)}*")
        state_paths = self.root.glob(f"{STATE_DIRECTORY}/*")
        paths += [path for path in state_paths if path.name not in REUSABLE_STATE_NAMES]
        paths += [path.parent.parent for path in self.root.glob(f"*/**/{STATE_DIRECTORY}/drafts")]
        return sorted({path for path in paths if path.exists() and self.root in path.parents})

    def list_students(self, stage: Stage, assignment: str) -> list[str]:
        """Return the sorted ids of the students who have a directory for this assignment."""
        placeholder = "\0"  # Cannot occur in a path.
        prefix, suffix = str(self.get_directory(stage, assignment, placeholder)).split(placeholder)
        # `glob` matches only the part of the path that has the id, which saves a call per student.
        name_suffix = suffix.partition(os.sep)[0]
        parent_paths = glob.glob(f"{glob.escape(prefix)}*{glob.escape(name_suffix)}")
        paths = [path.removesuffix(name_suffix) + suffix for path in parent_paths]
        return sorted(
            path.removeprefix(prefix).removesuffix(suffix) for path in paths if os.path.isdir(path)
        )


@contextmanager
def add_to_import_path(root: Path) -> Iterator[None]:
    """Add `root` to `sys.path`, as nbgrader does so that a course can contain its own plugins."""
    sys.path.append(str(root))
    try:
        yield
    finally:
        sys.path.remove(str(root))
