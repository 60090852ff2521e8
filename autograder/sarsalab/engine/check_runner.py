"""Runs the checks of one exercise on code that is loaded in a worker."""

from contextlib import suppress
from dataclasses import replace

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.check_context import CheckFailure, CheckRecord, Student
from sarsalab.engine.checks import Check
from sarsalab.engine.diagnostics.mistake_matching import Evidence, MistakeMatch
from sarsalab.engine.direct_calls import explain_check_exception
from sarsalab.engine.result import CheckResult, ExerciseResult, Status, round_points
from sarsalab.engine.scoring import score_exercise
from sarsalab.engine.settings import Settings
from sarsalab.errors import GraderError, SarsalabError
from sarsalab.i18n import Text, join_lines
from sarsalab.workers.probe import ProbeResult

# Two ways of writing the same mistake often differ on degenerate inputs. If any other check fails,
# the check of this name therefore has no effect on the diagnosis.
EDGE_CASES_CHECK = "test_edge_cases"

PREREQUISITE_FAILED = Text(
    "Not checked until this passes: {title}", "需先通过这一项才能检查：{title}"
)
WORKER_STOPPED = Text(
    "Not checked, as your code had to be stopped.", "你的代码已被终止，此项未检查。"
)


class CheckRunner:
    """Runs an exercise's checks in order, and builds the exercise's result from them."""

    def __init__(self, student: Student, settings: Settings) -> None:
        self._student = student
        self._settings = settings
        self._check_points = _compute_check_points(student.assignment, student.exercise, settings)
        self._results: dict[object, CheckResult] = {}  # By `Check`.

    def run_checks(self) -> None:
        """Run every check that is not blocked."""
        for check in self._check_points:
            self._run_unless_blocked(check)

    def find_first_exception(self) -> ProbeResult | None:
        """Run checks only until the student's code raises, and return that case's result."""
        for check in self._check_points:
            self._run_unless_blocked(check)
            if self._student.errors:
                return self._student.errors[0]
        return None

    def find_first_failure(self) -> str | None:
        """Run checks only until one fails, and return its name."""
        for check in self._check_points:
            self._run_check(check)
            if self._student.has_failed:
                return check.name
        return None

    def build_result(self) -> ExerciseResult:
        """Diagnose and score the exercise after `run_checks`. The diagnosis may run more cases."""
        student = self._student
        match = None
        if student.has_failed or student.key.is_recording:
            match = self._match_mistakes()
        if match:
            match = self._confirm_match(match)
            if student.stopped:
                match = match._replace(is_exact=False)
        result = score_exercise(
            student.exercise,
            list(self._results.values()),
            student.records,
            match,
            round_points(student.assignment.get_points(self._settings)[student.exercise]),
            self._settings.language,
        )
        return replace(result, stopped=student.stopped or "").apply_weights(self._settings.weights)

    def _match_mistakes(self) -> MistakeMatch | None:
        records = self._student.records
        failed_records = [record for record in records.values() if record.failure]
        has_other_failure = any(record.check != EDGE_CASES_CHECK for record in failed_records)
        if has_other_failure and EDGE_CASES_CHECK in records:
            records[EDGE_CASES_CHECK].evidence = [Evidence(lambda variant: True)]
        match = self._student.match_known_mistakes()
        # A pair of mistakes can reproduce almost any degenerate output, so a mistake that the first
        # failed check identified directly takes precedence over a pair.
        if match and len(match.mistakes) > 1 and failed_records and failed_records[0].mistake:
            return None
        return match

    def _confirm_match(self, match: MistakeMatch) -> MistakeMatch:
        """Run the blocked checks too, because a weight requires a match in every case."""
        student = self._student
        blocked_checks = [
            check
            for check in self._check_points
            if check.name not in {*student.records, EDGE_CASES_CHECK} and not check.is_slow
        ]
        if not blocked_checks:
            return match
        original_results = dict(self._results)
        original_records = dict(student.records)
        with suppress(GraderError):  # A blocked check may assume that its prerequisite passed.
            for check in blocked_checks:
                if not student.stopped:
                    self._run_check(check)
        new_match = self._match_mistakes()
        all_completed = all(check.name in student.records for check in blocked_checks)
        if new_match and new_match.is_exact and all_completed:
            return new_match
        self._results = original_results
        student.records = original_records
        return match._replace(is_exact=False)

    def _run_unless_blocked(self, check: Check) -> None:
        prerequisite = self._results[check.after] if check.after else None
        if self._student.stopped:
            self._store_result(check, "blocked", WORKER_STOPPED)
        elif prerequisite and prerequisite.status != "passed":
            message = PREREQUISITE_FAILED.format(title=prerequisite.title)
            self._store_result(check, "blocked", message)
        else:
            self._run_check(check)

    def _run_check(self, check: Check) -> None:
        student = self._student
        student.record = CheckRecord(check.name)
        student.figures = []
        failure = _call_check(check, student)
        student.record.failure = failure
        student.records[check.name] = student.record
        if failure:
            self._store_result(check, "failed", failure.message)
        else:
            self._store_result(check, "passed")
        self._results[check] = replace(self._results[check], pictures=student.figures)

    def _store_result(self, check: Check, status: Status, message: Text | None = None) -> None:
        language = self._settings.language
        points = self._check_points[check]
        self._results[check] = CheckResult(
            name=check.name,
            title=check.title[language],
            status=status,
            score=points if status == "passed" else 0,
            max_score=points,
            message=message[language] if message else "",
        )


def build_unchecked_result(
    assignment: Assignment, exercise: str, settings: Settings, status: Status, reason: Text
) -> ExerciseResult:
    """Build the zero-point result of an exercise whose checks cannot run, for `reason`."""
    checks = [
        CheckResult(check.name, check.title[settings.language], status, 0, points)
        for check, points in _compute_check_points(assignment, exercise, settings).items()
    ]
    max_score = round_points(assignment.get_points(settings)[exercise])
    return ExerciseResult(status, 0, max_score, checks, summary=reason[settings.language])


def _call_check(check: Check, student: Student) -> CheckFailure | None:
    """Call the check's function, and return its failure, or None if it passed."""
    try:
        return_value = check.function(student)
    except CheckFailure as failure:
        return failure
    except (SarsalabError, OSError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # `pytest.fail` raises a `BaseException`.
        latest_call = student.record.latest_call
        if latest_call is None and not isinstance(error, AssertionError):
            raise
        # Validation ran the check on the reference, so the student's result caused this exception.
        return CheckFailure(join_lines(latest_call or "", explain_check_exception(error)))
    if return_value is not None:
        raise GraderError(f"{check.name} returns a value. A check must assert it instead.")
    return None


def _compute_check_points(
    assignment: Assignment, exercise: str, settings: Settings
) -> dict[Check, float]:
    """Divide the exercise's points among its checks, in proportion to their weights."""
    checks = assignment.load_checks(exercise)
    total_weight = sum(check.weight for check in checks)
    points_per_weight = assignment.get_points(settings)[exercise] / total_weight
    return {check: round_points(check.weight * points_per_weight) for check in checks}
