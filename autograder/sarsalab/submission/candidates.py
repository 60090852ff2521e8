"""Compare the files that could be graded: which assignment they match, and which is complete."""

import ast
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple, Self

from sarsalab.submission.errors import CONFLICTING_ATTEMPTS, UnreadableError
from sarsalab.submission.formats import Document
from sarsalab.submission.ipython import parse_source
from sarsalab.submission.submission import Submission

Assignments = Mapping[str, Sequence[str]]  # exercise names by assignment name
_MAX_LISTED_CONFLICTS = 5


class Solution(NamedTuple):
    """An exercise with its statements, normalized so that comments and layout do not count."""

    exercise: str
    statements: tuple[str, ...]


@dataclass(eq=False)
class Candidate:
    """A file that may be the one to grade."""

    path: PurePosixPath
    document: Document
    submission: Submission  # analyzed with the exercises of all assignments
    assignments: Assignments

    @cached_property
    def matches(self) -> dict[str, set[str]]:
        """The assignments that the file may answer, with the exercises that it defines for them.

        The assignment with the most defined exercises matches. Another also matches if over half
        of its exercises are defined, and they are not all shared with the first.
        """
        defined = set(filter(self.submission.is_defined, collect_exercises(self.assignments)))
        overlaps = {name: defined & set(exercises) for name, exercises in self.assignments.items()}
        largest = max(overlaps.values(), key=len)
        matches = {}
        for name, overlap in overlaps.items():
            is_majority = 2 * len(overlap) > len(self.assignments[name])
            if overlap and (len(overlap) == len(largest) or (is_majority and overlap - largest)):
                matches[name] = overlap
        return matches

    @property
    def is_notebook(self) -> bool:
        """Whether the file is a notebook, as opposed to a script."""
        return bool(self.document.notebook_cells)

    def list_tied_assignments(self, assignment: str) -> list[str]:
        """List the assignments that match by the same exercises as `assignment`, including it."""
        overlap = self.matches[assignment]
        return [name for name, other in self.matches.items() if other == overlap]

    def is_unambiguous(self, assignment: str) -> bool:
        """Return whether only `assignment`, and copies of it, match by these exercises."""
        tied_assignments = self.list_tied_assignments(assignment)
        return len({frozenset(self.assignments[name]) for name in tied_assignments}) == 1

    def prefer_assignments(self, names: Collection[str]) -> None:
        """Resolve ties between assignments in favor of those in `names`."""
        preferred = {name: overlap for name, overlap in self.matches.items() if name in names}
        self.matches = preferred | {
            name: overlap
            for name, overlap in self.matches.items()
            if overlap not in preferred.values()
        }

    def find_attempted(self, exercises: Sequence[str]) -> set[str]:
        """Return the exercises that the file attempts, including attempts with syntax errors."""
        return {
            name
            for name in exercises
            if self.submission.is_attempted(name) or self.submission.find_syntax_error(name)
        }

    def collect_solutions(self, exercises: Sequence[str]) -> set[Solution]:
        """Return the normalized code of every attempted exercise."""
        solutions = set()
        for name in filter(self.submission.is_attempted, exercises):
            program = self.submission.get_program([name], replaced=set(exercises) - {name})
            sources = tuple(_normalize_statement(statement.source) for statement in program)
            solutions.add(Solution(name, sources))
        return solutions

    def is_export_of(self, other: Self, exercises: Sequence[str]) -> bool:
        """Return whether this is a script exported from `other`, possibly an outdated one."""
        return (
            other.is_notebook
            and not self.is_notebook
            and self.path.name.partition(".")[0] == other.path.name.partition(".")[0]
            and self.find_attempted(exercises) <= other.find_attempted(exercises)
        )


def collect_exercises(assignments: Assignments) -> set[str]:
    """Return the exercise names of all assignments."""
    return {exercise for exercises in assignments.values() for exercise in exercises}


def exclude_imported(
    candidates: list[Candidate], importers: Iterable[Candidate]
) -> list[Candidate]:
    """Return the `candidates` that are not helper files of `importers`."""
    imported_paths = {path for importer in importers for path in importer.submission.helper_files}
    return [candidate for candidate in candidates if candidate.path not in imported_paths]


def select_most_complete(candidates: list[Candidate], exercises: Sequence[str]) -> Candidate:
    """Select the file that contains the solutions of all the others, preferring a notebook.

    Returns:
        One of `candidates`.

    Raises:
        UnreadableError: The files have conflicting attempts.
    """
    if len(candidates) == 1:
        return candidates[0]
    candidates = sorted(candidates, key=lambda candidate: not candidate.is_notebook)
    solutions = {candidate: candidate.collect_solutions(exercises) for candidate in candidates}
    for candidate in candidates:
        if all(
            solutions[other] <= solutions[candidate] or other.is_export_of(candidate, exercises)
            for other in candidates
        ):
            return candidate
    paths = [str(candidate.path) for candidate in candidates[:_MAX_LISTED_CONFLICTS]]
    raise UnreadableError(CONFLICTING_ATTEMPTS, ", ".join(paths))


def _normalize_statement(source: str) -> str:
    tree = parse_source(source)
    try:
        return ast.dump(tree) if isinstance(tree, ast.Module) else source
    except (RecursionError, ValueError):
        return source
