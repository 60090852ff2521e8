"""Loads the code of one exercise into a new worker, and runs the exercise's checks on it."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace

from sarsalab.engine.answer_key import AnswerKey
from sarsalab.engine.assignment import Assignment
from sarsalab.engine.case_batcher import CaseBatcher
from sarsalab.engine.check_context import Student, get_error_signature
from sarsalab.engine.check_runner import CheckRunner, build_unchecked_result
from sarsalab.engine.diagnostics.error_messages import explain_error
from sarsalab.engine.diagnostics.exception_hints import is_starter_stub_error
from sarsalab.engine.result import ExerciseResult
from sarsalab.engine.scoring import score_as_trivial
from sarsalab.engine.settings import Settings
from sarsalab.engine.trivial_code import LoggingCaseBatcher, ProbeCall, build_case_pairs, is_trivial
from sarsalab.errors import GraderError
from sarsalab.i18n import Text, join_lines
from sarsalab.submission import Statement, Submission
from sarsalab.workers import server
from sarsalab.workers.client import WorkerClient
from sarsalab.workers.launcher import Launcher
from sarsalab.workers.probe import ProbeResult

# A top-level statement gets this multiple of a call's time limit, because an import can be slow.
IMPORT_TIMEOUT_MULTIPLIER = 3
MAX_WORKER_RESTARTS = 2  # Each one skips another top-level statement that stopped the worker.
MAX_REPORTED_LOAD_ERRORS = 3

DETAILS_WITHHELD = Text(
    "This has a mistake of its own. It was graded with correct versions of {names}, so no example "
    "is shown. Once those pass, the self-check in your notebook shows one.",
    "本题自身也有错误。评分时使用了 {names} 的正确版本，因此不显示具体例子。"
    "它们通过之后，笔记本中的自检就会给出例子。",
)
NOT_LOADED = Text("Your code did not load:", "你的代码未能加载：")
WHILE_LOADING = Text("Earlier, while your code was loading:", "此前，在加载你的代码时：")


@dataclass(frozen=True)
class Program:
    """The code that a worker loads on top of the starter code.

    Attributes:
        statements: The student's top-level statements that the exercise needs.
        substitutes: The failed exercises that are replaced by the reference's versions.
        substitute_source: The reference code that defines them.
    """

    statements: Sequence[Statement]
    substitutes: Sequence[str] = ()
    substitute_source: str = ""


@dataclass(frozen=True)
class RunOutcome:
    """The result of one run of the checks, and what decides whether to run them again.

    Attributes:
        result: The exercise's result.
        first_exception: The first case in which the student's code raised an exception.
        has_crashed: Whether the worker process died during a check.
    """

    result: ExerciseResult
    first_exception: ProbeResult | None = None
    has_crashed: bool = False


@dataclass
class ExerciseRunner:
    """Runs one program through the checks of one exercise.

    Attributes:
        fatal_statements: The statements that stopped a worker while loading, each with its error
            message. A submission's runners share it, so that such a statement times out once.
    """

    assignment: Assignment
    exercise: str
    submission: Submission
    program: Program
    key: AnswerKey
    settings: Settings
    launcher: Launcher
    fatal_statements: dict[Statement, Text]
    _load_errors: list[Text] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self.program.substitutes:
            # No information may pass from a worker that holds reference code to another worker.
            self.fatal_statements = dict(self.fatal_statements)

    def run_checks(self, array_functions: Sequence[str] = ()) -> RunOutcome:
        """Run the checks in a new worker.

        Args:
            array_functions: The functions whose results the worker converts to NumPy arrays.

        Returns:
            The outcome. If the program has substitutes, its result has no examples.
        """
        with self._start_loaded_worker() as worker:
            if worker is None:
                result = build_unchecked_result(
                    self.assignment, self.exercise, self.settings, "failed", self._load_errors[-1]
                )
                return RunOutcome(self._redact_result(result))
            if array_functions:
                cases = [{"name": name} for name in array_functions]
                worker.run_probe(server.convert_results_to_arrays, cases)
            batcher = LoggingCaseBatcher(worker)
            student = self._create_student(batcher)
            check_runner = CheckRunner(student, self.settings)
            check_runner.run_checks()
            # Read these before the diagnosis runs further cases.
            first_exception = student.errors[0] if student.errors else None
            has_crashed = worker.stop_reason == "crash"
            result = check_runner.build_result()
        # A course can raise a weight of 0 later, without running the code again.
        has_partial_credit = not result.is_passed and (result.score or result.weights)
        if has_partial_credit or self.key.is_recording:
            pairs = build_case_pairs(self.key, batcher.completed_cases)
            if has_partial_credit and is_trivial(pairs, self._run_in_new_worker):
                result = score_as_trivial(result, self.settings.language)
        return RunOutcome(self._redact_result(result), first_exception, has_crashed)

    def is_correct(self) -> bool:
        """Return whether every check passes. This stops at the first failure, with no diagnosis."""
        with self._start_loaded_worker() as worker:
            if worker is None:
                return False
            check_runner = CheckRunner(self._create_student(CaseBatcher(worker)), self.settings)
            return check_runner.find_first_failure() is None

    def explain_if_reproduced(self, exception: ProbeResult) -> Text | None:
        """Explain an exception from another run, if this program's first exception is the same."""
        with self._start_loaded_worker() as worker:
            if worker is None:
                return None
            check_runner = CheckRunner(self._create_student(CaseBatcher(worker)), self.settings)
            own_exception = check_runner.find_first_exception()
        if own_exception and get_error_signature(own_exception) == get_error_signature(exception):
            return self._explain_check_error(own_exception)
        return None

    def _run_in_new_worker(self, calls: list[ProbeCall]) -> list[ProbeResult]:
        with self._start_loaded_worker() as worker:
            if worker is None:
                return [ProbeResult() for _ in calls]
            return [worker.run_probe(probe, [case])[0] for probe, case in calls]

    @contextmanager
    def _start_loaded_worker(self) -> Iterator[WorkerClient | None]:
        """Yield a worker with the program loaded, or None if loading keeps stopping the worker."""
        for _ in range(MAX_WORKER_RESTARTS + 1):
            with self.launcher.start_worker() as worker:
                self._load_starter(worker)
                self._load_statements(worker)
                if not worker.stop_reason:
                    yield worker
                    return
        yield None

    def _load_starter(self, worker: WorkerClient) -> None:
        case = {
            "starter": self.key.starter,
            "substitute_source": self.program.substitute_source,
            "substitute_names": self.program.substitutes,
        }
        [result] = worker.run_probe(server.load_starter, [case], IMPORT_TIMEOUT_MULTIPLIER)
        if "value" not in result:
            raise GraderError(f"The given code did not load: {result.get('text', result)}")

    def _load_statements(self, worker: WorkerClient) -> None:
        """Run the student's statements, except those known to be fatal, and record their errors."""
        self._load_errors = []
        statements = []
        for statement in self.program.statements:
            if statement in self.fatal_statements:
                self._load_errors.append(self.fatal_statements[statement])
            else:
                statements.append(statement)
        if not statements:
            return
        cases = [asdict(statement) for statement in statements]
        results = worker.run_probe(server.load_statement, cases, IMPORT_TIMEOUT_MULTIPLIER)
        for statement, result in zip(statements, results, strict=False):
            if "value" in result:
                continue
            if not result.get("origin"):
                result["origin"] = statement.origin
                result["line"] = statement.line
            message = self._explain_error(result)
            self._load_errors.append(message)
            if "stopped" in result:
                self.fatal_statements[statement] = message

    def _create_student(self, batcher: CaseBatcher) -> Student:
        # The seed of the fresh cases depends only on the code, so a regrade gives the same score.
        source = "\n".join(statement.source for statement in self.program.statements)
        seed = int.from_bytes(hashlib.sha256(source.encode()).digest()[:8])
        return Student(
            self.assignment,
            self.exercise,
            batcher,
            self.key,
            self.settings.language,
            self._explain_check_error,
            seed,
        )

    def _redact_result(self, result: ExerciseResult) -> ExerciseResult:
        """Remove all values and locations, in which the code could encode a substitute's source."""
        if not self.program.substitutes:
            return result
        checks = [
            replace(check, message=check.message if check.status == "blocked" else "", pictures=[])
            for check in result.checks
        ]
        names = ", ".join(self.program.substitutes)
        explanation = DETAILS_WITHHELD.format(names=names)[self.settings.language]
        if result.summary:
            return replace(result, checks=checks, summary=explanation)
        notes = result.notes if result.is_passed else [*result.notes, explanation]
        return replace(result, checks=checks, notes=notes)

    def _explain_error(self, result: ProbeResult) -> Text:
        dependencies = self.assignment.get_dependencies(self.exercise)
        return explain_error(result, self.submission, self.settings.limits, dependencies)

    def _explain_check_error(self, result: ProbeResult) -> Text:
        """Explain an error during a check, with the load errors that may have caused it."""
        load_errors = self._load_errors[:MAX_REPORTED_LOAD_ERRORS]
        if not load_errors:
            return self._explain_error(result)
        if is_starter_stub_error(result):
            return join_lines(NOT_LOADED, *load_errors)
        return join_lines(self._explain_error(result), WHILE_LOADING, *load_errors)
