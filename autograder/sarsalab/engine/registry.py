"""Finds the available assignments, and reads submissions of them."""

from collections.abc import Iterator
from pathlib import Path

from sarsalab import submission
from sarsalab.engine.assignment import MANIFEST_FILE, Assignment
from sarsalab.errors import UsageError
from sarsalab.submission import Submission

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# A wheel stores the bundled assignments in a directory whose name contains a dot, so that no import
# statement can reach the solutions. In a clone or a release, the package lies within the root.
_WHEEL_ROOT = PACKAGE_DIRECTORY / "instructor" / "bundled.data"
BUNDLED_ROOT = _WHEEL_ROOT if _WHEEL_ROOT.is_dir() else PACKAGE_DIRECTORY.parents[1]


class AssignmentRegistry:
    """The assignments under one or more roots, indexed by name.

    Args:
        *roots: Directories that contain `autograder/`. If two have an assignment of the same name,
            the earlier root takes precedence.
    """

    def __init__(self, *roots: Path) -> None:
        self._roots = roots
        self._assignments = {
            manifest.parent.name: Assignment.load(root.resolve(), manifest.parent.name)
            for root in reversed(roots)
            for manifest in sorted(root.glob(f"autograder/*/{MANIFEST_FILE}"))
        }
        self._exercise_names = {assignment.name: assignment.exercise_names for assignment in self}

    @property
    def names(self) -> list[str]:
        """The names of the assignments."""
        return list(self._assignments)

    def __iter__(self) -> Iterator[Assignment]:
        return iter(self._assignments.values())

    def __getitem__(self, name: str) -> Assignment:
        if name not in self._assignments:
            message = f"There is no assignment {name!r}. Choose from: {', '.join(self.names)}."
            if self._roots == (BUNDLED_ROOT,):
                message += " For a course's own assignment, pass --course."
            raise UsageError(message)
        return self._assignments[name]

    def read_submission(self, path: Path, name: str) -> Submission:
        """Read the submission of the assignment `name` from a file, directory or zip."""
        return submission.read_submission(path, self[name].name, self._exercise_names)

    def find_submissions(self, path: Path) -> dict[str, Submission]:
        """Detect which assignments `path` answers, and return the submissions by their names."""
        return submission.find_submissions(path, self._exercise_names)
