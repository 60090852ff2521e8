"""Validates an assignment before anyone is graded by it."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from graphlib import TopologicalSorter
from pathlib import Path
from typing import cast

lazy from tqdm import tqdm

from sarsalab.engine.assignment import MANIFEST_FILE, SECTIONS, Assignment
from sarsalab.engine.grader import Grader
from sarsalab.engine.reference import KnownMistake
from sarsalab.engine.reference_keys import FinalAnswerKey, execute_source
from sarsalab.engine.result import ExerciseResult
from sarsalab.errors import UsageError, report_authoring_errors
from sarsalab.instructor.authoring import build_cache
from sarsalab.instructor.digests import hash_assignment
from sarsalab.submission import Submission
lazy from sarsalab.instructor.authoring.calibration import calibrate_if_changed
lazy from sarsalab.instructor.runner.grading_config import can_sandbox, create_final_grader

# Unlike the released stub, this one counts as an attempt, so the checks run on it.
FAILING_STUB = "raise RuntimeError()"


def is_validated(assignment: Assignment) -> bool:
    """Return whether the validation file was written for the assignment's current files."""
    record = build_cache.read_validation(build_cache.get_validation_path(assignment))
    return record is not None and record.assignment_hash == hash_assignment(assignment)


def validate_if_changed(assignment: Assignment) -> None:
    """Verify that the solution passes every check, and that the stub and known mistakes fail.

    No check runs if an assignment with the same `hash_behavior` has been validated. Otherwise the
    training loops that have changed are calibrated first. A defect raises a `UsageError` of one
    line that names the file.

    Args:
        assignment: The assignment, whose validation file is updated.
    """
    if is_validated(assignment):
        return
    # Parsing reports a malformed hint, which `hash_behavior` ignores.
    mistakes = build_cache.load_reference(assignment).mistakes
    if record := build_cache.find_reusable_validation(assignment):
        build_cache.store_validation(assignment, record.mistake_rows)
        return

    step_count = len(assignment.exercises) + sum(map(len, mistakes.values()))
    with report_assignment_errors(assignment):
        _validate_check_files(assignment)
        with create_final_grader(assignment, sandboxed=can_sandbox()) as grader:
            validator = _Validator(grader)
            validator.validate_solution_imports()
            calibrate_if_changed(assignment)
            description = f"Validating {assignment.name}"
            steps = tqdm(validator.run_steps(), description, step_count, leave=False, disable=None)
            mistake_rows = [row for row in steps if row is not None]
    build_cache.store_validation(assignment, mistake_rows)
    print(f"Validated {assignment.name}: the solution passes; the stub and known mistakes fail.")


def sort_by_dependencies(assignment: Assignment) -> Iterable[str]:
    """Order the exercise names so that an exercise follows those that it uses or may use."""
    graph = {exercise.name: exercise.uses + exercise.may_use for exercise in assignment.exercises}
    return TopologicalSorter(graph).static_order()


def report_assignment_errors(
    assignment: Assignment, default_path: Path | None = None
) -> AbstractContextManager[None]:
    """Convert exceptions into a `UsageError` that names the assignment's file and line.

    Args:
        assignment: The assignment whose code runs inside the context.
        default_path: The path to name if the traceback includes none of the assignment's files.
            Defaults to the directory of its checks.

    Returns:
        The context manager.
    """
    directories = [assignment.get_directory(section) for section in SECTIONS]
    return report_authoring_errors(
        default_path or assignment.get_directory("autograder"), *directories
    )


def _validate_check_files(assignment: Assignment) -> None:
    """Import every exercise's checks, and reject a file of checks that no exercise uses."""
    for exercise_name in assignment.exercise_names:
        assignment.load_checks(exercise_name)
    used_files = {exercise.checks_file for exercise in assignment.exercises}
    for path in assignment.get_directory("autograder").rglob("test_*.py"):
        if path.name not in used_files and ".ipynb_checkpoints" not in path.parts:
            raise UsageError(
                f"{path} would never run: no exercise in {MANIFEST_FILE} uses it. "
                "Add its exercise, or remove the file."
            )


class _Validator:
    """Grades the solution, the stub and the known mistakes of one assignment."""

    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        self._assignment = grader.assignment
        self._key = cast(FinalAnswerKey, grader.key)
        self._reference = self._key.reference

    def validate_solution_imports(self) -> None:
        """Run the solution's top-level code, so that an error there is reported with its line."""
        with report_authoring_errors(self._reference.path):
            execute_source(self._reference.source, self._reference.path)

    def run_steps(self) -> Iterator[str | None]:
        """Yield None after each exercise, then the validation file's row for each mistake."""
        exercise_names = list(sort_by_dependencies(self._assignment))
        solution = self._make_submission(self._reference.source)
        for name in exercise_names:
            self._validate_dependencies(solution, name)
            self._validate_solution(name)
            self._validate_stub(name)
            yield None
        self._validate_hidden_cases()
        for name in exercise_names:
            for mistake in self._reference.mistakes[name]:
                yield " ".join([mistake.id, *self._find_failed_checks(mistake, name)])

    def _validate_dependencies(self, solution: Submission, name: str) -> None:
        called = set(solution.find_called_exercises(name, self._assignment.exercise_names))
        if undeclared := called - self._assignment.get_dependencies(name):
            manifest_path = self._assignment.get_directory("autograder") / MANIFEST_FILE
            callee = min(undeclared)
            raise UsageError(
                f'{manifest_path}: {name} calls {callee}, so list "{callee}" in its `uses`.'
            )

    def _validate_solution(self, name: str) -> None:
        checks_path = self._get_checks_path(name)
        with report_assignment_errors(self._assignment, checks_path):
            result = self._grade_source(self._reference.source, name)
        if result.status != "passed":
            failed_check = next(check for check in result.checks if check.status != "passed")
            reason = " ".join((failed_check.message or result.summary).split())
            raise UsageError(f"{checks_path}: the solution fails {failed_check.name}: {reason}")

    def _validate_stub(self, name: str) -> None:
        other_exercises = set(self._assignment.exercise_names) - {name}
        stub_source = self._reference.build_starter(other_exercises, FAILING_STUB)
        for check in self._grade_source(stub_source, name).checks:
            if check.status == "passed":
                raise UsageError(
                    f"{self._get_checks_path(name)}: the stub passes {check.name}. "
                    f"Make that check call {name}."
                )

    def _validate_hidden_cases(self) -> None:
        """Reject a generator of hidden cases that no check requested while grading the solution."""
        for name, generator in self._reference.hidden_case_generators.items():
            if name not in self._key.fixed_cases:
                raise UsageError(
                    f"{generator.__code__.co_filename}: no check called {name} takes these "
                    "cases from `student.cases`. Start a helper's name with `_`."
                )

    def _find_failed_checks(self, mistake: KnownMistake, exercise_name: str) -> list[str]:
        location = f"{mistake.file}: [{exercise_name}.{mistake.name}]"
        try:
            compile(mistake.source, "", "exec")
        except SyntaxError as error:
            raise UsageError(f"{location} produces invalid Python: {error.msg}.") from None
        result = self._grade_source(mistake.source, exercise_name)
        if result.status == "passed":
            raise UsageError(f"{location} passes every check. Add a case that detects it.")
        return [check.name for check in result.checks if check.status != "passed"]

    def _get_checks_path(self, name: str) -> Path:
        checks_file = self._assignment.get_exercise(name).checks_file
        return self._assignment.get_file("autograder", checks_file)

    def _make_submission(self, source: str) -> Submission:
        return Submission.from_cells([source], self._assignment.exercise_names)

    def _grade_source(self, source: str, exercise_name: str) -> ExerciseResult:
        return self._grader.grade_exercise(self._make_submission(source), exercise_name)
