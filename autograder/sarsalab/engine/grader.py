"""Grades a submission: each exercise in its own worker, after the exercises that it depends on."""

from dataclasses import replace
from typing import Self

from sarsalab.engine.answer_key import AnswerKey
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.check_runner import build_unchecked_result
from sarsalab.engine.diagnostics.annotations import ResultAnnotator
from sarsalab.engine.diagnostics.error_messages import quote_source_line, sanitize_line
from sarsalab.engine.exercise_runner import ExerciseRunner, Program
from sarsalab.engine.program_cache import ProgramCache
from sarsalab.engine.result import ExerciseResult, Result, Status
from sarsalab.engine.settings import Settings
from sarsalab.i18n import Text, join_lines
from sarsalab.submission import Statement, Submission
from sarsalab.workers.launcher import Launcher

NOT_ATTEMPTED = Text("Not attempted.", "尚未作答。")
SYNTAX_ERROR = Text("Python cannot read this code: {reason}", "Python 无法解析这段代码：{reason}")
BLOCKED = Text(
    "Blocked: this check needs a working {names}. Final grading uses a correct version instead.",
    "暂时无法检查：需要先通过 {names}。最终评分时会用正确的版本代替它。",
)
GIVEN = Text("Given: there is nothing to write.", "已给出，无需作答。")


class Grader:
    """Grades submissions of one assignment. As a context manager, it closes its launcher.

    The grading methods differ only in which earlier results they reuse.

    Attributes:
        assignment: The assignment to grade.
        key: The answer key, which determines whether this is final grading or the self-check.
        settings: The language, points and limits.
        launcher: Starts the worker processes.
    """

    def __init__(
        self, assignment: Assignment, key: AnswerKey, settings: Settings, launcher: Launcher
    ) -> None:
        self.assignment = assignment
        self.key = key
        self.settings = settings
        self.launcher = launcher
        self._cache = ProgramCache()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.launcher.close()

    def grade_submission(self, submission: Submission) -> Result:
        """Grade every exercise, reusing nothing from earlier calls."""
        return SubmissionGrader(self, submission).grade_all()

    def grade_class_submission(self, submission: Submission) -> Result:
        """Grade every exercise, except code that has already passed for another student."""
        self._cache.discard_failures()
        return SubmissionGrader(self, submission, self._cache).grade_all()

    def grade_exercise(self, submission: Submission, name: str) -> ExerciseResult:
        """Grade the exercise `name` again, reusing the results of its unchanged dependencies."""
        self._cache.discard_exercise(name)
        return self.grade_exercise_cached(submission, name)

    def grade_exercise_cached(self, submission: Submission, name: str) -> ExerciseResult:
        """Grade the exercise `name`, unless identical code already has a result."""
        return SubmissionGrader(self, submission, self._cache).grade_exercise(name)


class SubmissionGrader:
    """Grades the exercises of one submission.

    A notebook can redefine a name, so an exercise has one or more snapshots: the submission as it
    stands at the exercise's check, and at the end of the file. The best snapshot counts.

    Args:
        grader: Supplies the assignment, the answer key, the settings and the launcher.
        submission: The student's code.
        cache: The results to reuse and extend. The default is an empty cache.
    """

    def __init__(
        self, grader: Grader, submission: Submission, cache: ProgramCache | None = None
    ) -> None:
        self._grader = grader
        self._assignment = grader.assignment
        self._settings = grader.settings
        self._submission = submission
        self._cache = cache or ProgramCache()
        self._fatal_statements: dict[Statement, Text] = {}

    def grade_all(self) -> Result:
        """Grade every exercise."""
        exercises = {name: self.grade_exercise(name) for name in self._assignment.exercise_names}
        return Result(self._assignment.name, self._settings.language, exercises)

    def grade_exercise(self, name: str) -> ExerciseResult:
        """Grade the best snapshot of an exercise, and add notes and warnings to its result."""
        dependencies = self._list_dependencies(name, self._submission)
        snapshots = self._submission.get_snapshots(name, dependencies)
        snapshot, result = self._select_best_snapshot(name, snapshots)
        annotator = ResultAnnotator(
            name, dependencies, snapshots, snapshot, self._settings.language
        )
        return annotator.annotate_result(result)

    def _select_best_snapshot(
        self, name: str, snapshots: list[Submission]
    ) -> tuple[Submission, ExerciseResult]:
        """Return the first snapshot that passes, or else the one with the highest score."""
        results = {}
        for snapshot in snapshots:
            results[snapshot] = self._grade_snapshot(name, snapshot, {})
            if results[snapshot].is_passed:
                return snapshot, results[snapshot]
        # A tie goes to the snapshot whose check the student saw, and then to the later one.
        best_snapshot = max(
            reversed(snapshots),
            key=lambda snapshot: (results[snapshot].score, snapshot.is_at_check),
        )
        return best_snapshot, results[best_snapshot]

    def _grade_snapshot(
        self, name: str, snapshot: Submission, visited: dict[str, Status]
    ) -> ExerciseResult:
        """Grade an exercise after its dependencies. `visited` has those that this traversal saw."""
        if unchecked_result := self._find_unchecked_result(name, snapshot):
            return unchecked_result

        dependencies = [
            dependency
            for dependency in self._list_dependencies(name, snapshot)
            if dependency not in self._settings.given
        ]
        for dependency in dependencies:
            if dependency not in visited:
                visited[dependency] = self._grade_snapshot(dependency, snapshot, visited).status
        passed = [dependency for dependency in dependencies if visited[dependency] == "passed"]
        failed = [dependency for dependency in dependencies if dependency not in passed]

        substitute_source = self._grader.key.get_substitute_source(failed) if failed else ""
        if substitute_source is None:
            reason = BLOCKED.format(names=", ".join(failed))
            return self._build_unchecked_result(name, "blocked", reason)
        statements = snapshot.get_program(
            [name, *passed], replaced=[*failed, *self._settings.given]
        )
        program = Program(statements, failed, substitute_source)
        result = self._cache.get_result(name, program)
        if result is None:
            result = self._run_program(name, snapshot, program, dependencies)
            self._cache.store_result(name, program, result)
        return result

    def _find_unchecked_result(self, name: str, snapshot: Submission) -> ExerciseResult | None:
        """Return the result of an exercise that is given, unparsable or not attempted."""
        if name in self._settings.given:
            return self._build_unchecked_result(name, "given", GIVEN)
        if problem := snapshot.find_syntax_error(name):
            reason = join_lines(
                SYNTAX_ERROR.format(reason=sanitize_line(problem.message)),
                quote_source_line(problem.origin, problem.line, problem.text),
            )
            return self._build_unchecked_result(name, "failed", reason)
        if not snapshot.is_attempted(name):
            return self._build_unchecked_result(name, "not attempted", NOT_ATTEMPTED)
        return None

    def _run_program(
        self, name: str, snapshot: Submission, program: Program, dependencies: list[str]
    ) -> ExerciseResult:
        """Run the checks, with one retry if the failure may not be this exercise's fault."""
        runner = self._create_runner(name, snapshot, program)
        outcome = runner.run_checks()
        result = outcome.result

        # The machine can cause a crash. An exception can come from treating a dependency's result
        # as an array, which is allowed even though the dependency may return a list.
        sequence_functions = [
            function_name
            for dependency in dependencies
            if dependency not in program.substitutes
            if (function_name := self._assignment.get_exercise(dependency).returns_sequence)
        ]
        if outcome.has_crashed or (outcome.first_exception and sequence_functions):
            outcome = runner.run_checks(array_functions=sequence_functions)
            if outcome.result.score > result.score:
                result = outcome.result

        if program.substitutes and outcome.first_exception:
            # The exception reveals nothing about a substitute if it also occurs without any.
            statements = snapshot.get_program([name, *dependencies], replaced=self._settings.given)
            unsubstituted_runner = self._create_runner(name, snapshot, Program(statements))
            if message := unsubstituted_runner.explain_if_reproduced(outcome.first_exception):
                result = replace(result, notes=[message[self._settings.language], *result.notes])
        return result

    def _create_runner(self, name: str, snapshot: Submission, program: Program) -> ExerciseRunner:
        return ExerciseRunner(
            assignment=self._assignment,
            exercise=name,
            submission=snapshot,
            program=program,
            key=self._grader.key,
            settings=self._settings,
            launcher=self._grader.launcher,
            fatal_statements=self._fatal_statements,
        )

    def _build_unchecked_result(self, name: str, status: Status, reason: Text) -> ExerciseResult:
        return build_unchecked_result(self._assignment, name, self._settings, status, reason)

    def _list_dependencies(self, name: str, snapshot: Submission) -> list[str]:
        """List the declared dependencies. Calling any other exercise must not get a substitute."""
        assignment = self._assignment
        dependencies = assignment.get_dependencies(name)
        for called in snapshot.find_called_exercises(name, assignment.get_exercise(name).may_use):
            dependencies.add(called)
            dependencies |= assignment.get_dependencies(called)
        return [exercise for exercise in assignment.exercise_names if exercise in dependencies]
