"""One run of `pytest autograder/` or `sarsalab check`, from a submission path to its results."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self, TypedDict

from sarsalab.engine.answer_key import RECORDING_FILE, AnswerKey, RecordedAnswerKey
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.grader import Grader
from sarsalab.engine.reference_keys import PracticeAnswerKey
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.engine.result import FORMAT_VERSION, Result, round_points
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.i18n import Language
from sarsalab.submission import Submission, UnreadableError
from sarsalab.workers.launcher import Launcher


class _ExerciseTotal(TypedDict):
    score: float
    max_score: float
    messages: list[str]


class GradingSession(ExitStack):
    """A context manager that grades the submissions at one path, each on first request.

    Entering it reads the submissions and starts the graders. It raises `UsageError` if a submission
    is unreadable or an assignment is invalid.

    Args:
        registry: The available assignments.
        path: A notebook, a Python file or a directory.
        assignment_name: The assignment to grade, or None for every assignment found at `path`.
        create_grader: Creates the grader of an assignment. The session closes it.
    """

    def __init__(
        self,
        registry: AssignmentRegistry,
        path: Path,
        assignment_name: str | None,
        create_grader: Callable[[Assignment], Grader],
    ) -> None:
        super().__init__()
        self._registry = registry
        self._path = path
        self._assignment_name = assignment_name
        self._create_grader = create_grader
        # Each of these is keyed by assignment name.
        self._submissions: dict[str, Submission] = {}
        self._graders: dict[str, Grader] = {}
        self._results: dict[str, Result] = {}

    def __enter__(self) -> Self:
        self._submissions = self._read_submissions()
        for assignment in self.assignments:
            grader = self.enter_context(self._create_grader(assignment))
            # Report an error in a checks file here, before it crashes a worker.
            for exercise_name in assignment.exercise_names:
                assignment.load_checks(exercise_name)
            grader.launcher.start_fork_server()
            self._graders[assignment.name] = grader
        return self

    @property
    def assignments(self) -> list[Assignment]:
        """The assignments that this session grades."""
        return [self._registry[name] for name in self._submissions]

    def get_result(self, assignment_name: str) -> Result:
        """Return the result of one assignment, grading it on the first call."""
        if assignment_name not in self._results:
            grader = self._graders[assignment_name]
            submission = self._submissions[assignment_name]
            self._results[assignment_name] = grader.grade_submission(submission)
        return self._results[assignment_name]

    def get_results(self) -> list[Result]:
        """Return the result of every assignment."""
        return [self.get_result(name) for name in self._submissions]

    def has_full_score(self) -> bool:
        """Return whether every exercise that is worth points passed."""
        return all(
            exercise.is_passed or exercise.max_score == 0
            for result in self.get_results()
            for exercise in result.exercises.values()
        )

    def write_results(self, path: Path) -> None:
        """Write the results as JSON. Several assignments are combined into one record."""
        results = self.get_results()
        record = results[0].to_json() if len(results) == 1 else _combine_results(results)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")

    def _read_submissions(self) -> dict[str, Submission]:
        try:
            if name := self._assignment_name:
                return {name: self._registry.read_submission(self._path, name)}
            return self._registry.find_submissions(self._path)
        except UnreadableError as error:
            # Only a grader knows the configured language. All assignments have the same one.
            with self._create_grader(next(iter(self._registry))) as grader:
                raise UsageError(error.reason[grader.settings.language]) from None


def is_released(assignment: Assignment) -> bool:
    """Return whether this is a student's copy of the assignment, which has no reference."""
    return not assignment.get_directory("reference").is_dir()


def create_practice_grader(assignment: Assignment, language: Language | None = None) -> Grader:
    """Create the self-check's grader, which has no hidden cases, substitutes or sandbox.

    Args:
        assignment: The assignment to grade. A released one is graded against its recording.
        language: The feedback language, or None for the release's language.

    Returns:
        A grader, which the caller must close.
    """
    answer_key: AnswerKey
    if is_released(assignment):
        answer_key = RecordedAnswerKey(assignment.get_directory("autograder") / RECORDING_FILE)
        settings = answer_key.settings
    else:
        answer_key = PracticeAnswerKey(assignment)
        settings = Settings()
    if language:
        settings = replace(settings, language=language)
    launcher = Launcher(assignment.worker_package, settings.limits)
    return Grader(assignment, answer_key, settings, launcher)


def _combine_results(results: list[Result]) -> dict[str, object]:
    """Sum the results of several assignments. Exercises with the same name are summed too."""
    totals: dict[str, _ExerciseTotal] = {}
    for result in results:
        for name, exercise in result.exercises.items():
            total = totals.setdefault(name, _ExerciseTotal(score=0, max_score=0, messages=[]))
            total["score"] += exercise.score
            total["max_score"] += exercise.max_score
            total["messages"] += exercise.messages
    return {
        "format_version": FORMAT_VERSION,
        "score": round_points(sum(result.score for result in results)),
        "max_score": round_points(sum(result.max_score for result in results)),
        "exercises": totals,
        "assignments": {result.assignment: result.to_json() for result in results},
    }
