"""The in-memory cache that prevents a grader from running the same program twice."""

from typing import NamedTuple

from sarsalab.engine.exercise_runner import Program
from sarsalab.engine.result import ExerciseResult


class _Key(NamedTuple):
    exercise: str
    substitute_source: str
    sources: tuple[str, ...]
    locations: tuple[tuple[str, int], ...] | None  # None if the result passed.


class ProgramCache:
    """Exercise results, keyed by all the code that ran in the worker.

    A passing result is valid wherever the code stands in a file. A failing result quotes cell and
    line numbers, so its key includes the location of each statement.
    """

    def __init__(self) -> None:
        self._results: dict[_Key, ExerciseResult] = {}

    def get_result(self, exercise: str, program: Program) -> ExerciseResult | None:
        """Return the stored result of `program`, or None."""
        key = _build_key(exercise, program)
        return self._results.get(key._replace(locations=None)) or self._results.get(key)

    def store_result(self, exercise: str, program: Program, result: ExerciseResult) -> None:
        """Store the result of `program`."""
        key = _build_key(exercise, program)
        if result.is_passed:
            key = key._replace(locations=None)
        self._results[key] = result

    def discard_exercise(self, exercise: str) -> None:
        """Remove every result of one exercise."""
        self._results = {
            key: result for key, result in self._results.items() if key.exercise != exercise
        }

    def discard_failures(self) -> None:
        """Remove every failing result."""
        self._results = {key: result for key, result in self._results.items() if result.is_passed}


def _build_key(exercise: str, program: Program) -> _Key:
    return _Key(
        exercise,
        program.substitute_source,
        sources=tuple(statement.source for statement in program.statements),
        locations=tuple((statement.origin, statement.line) for statement in program.statements),
    )
