"""Computes an exercise's score and hint from its checks, and reports each mistake only once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sarsalab.engine.answer_key import Mistake
from sarsalab.engine.check_context import CheckRecord
from sarsalab.engine.diagnostics.mistake_matching import MistakeMatch
from sarsalab.engine.result import CheckResult, ExerciseResult, round_points
from sarsalab.i18n import Language, Text

SAME_CAUSE = Text("Not judged until this passes: {title}", "需先通过这一项才能判断：{title}")
SCORED_BY_WEIGHT = Text(
    "The points go by how much this mistake matters, not by how many checks it fails.",
    "本题按这个错误的轻重计分，而不是按未通过的检查项数。",
)
TRIVIAL_CODE = Text(
    "Your code earns no points yet, because it computes nothing from its inputs: it leaves them "
    "unchanged, or its results are constant or only random.",
    "你的代码暂时不得分，因为它没有根据输入做任何计算：输入原样未变，或者结果是常量，或者结果完全随机。",
)


def score_exercise(
    exercise: str,
    checks: list[CheckResult],
    records: Mapping[str, CheckRecord],
    match: MistakeMatch | None,
    max_score: float,
    language: Language,
) -> ExerciseResult:
    """Combine the results of an exercise's checks.

    Args:
        exercise: The exercise's name.
        checks: The result of every check, in order.
        records: The observations of each check that ran, by check name.
        match: The known mistakes that reproduce the observations, if any do.
        max_score: The exercise's points.
        language: The feedback language.

    Returns:
        A result whose score is the sum over the checks. `apply_weights` gives the final score.
    """
    known_mistakes = match.mistakes if match else ()
    reported_checks, direct_mistakes = _deduplicate_failures(checks, records, match, language)
    reported_checks, minor_mistakes = _report_minor_mistakes(reported_checks, records, language)
    if all(check.status == "passed" for check in reported_checks):
        return ExerciseResult("passed", max_score, max_score, reported_checks)

    score = round_points(sum(check.score for check in checks))
    weighted_mistakes = [replace(mistake, exercise=exercise) for mistake in minor_mistakes]
    base_points = score
    if match and match.is_exact and all(mistake.weight is not None for mistake in known_mistakes):
        # The weights replace the points of the failures that the known mistakes explain.
        weighted_mistakes = [*known_mistakes, *weighted_mistakes]
        unexplained_points = sum(
            check.max_score
            for check in checks
            if (record := records.get(check.name)) and record.failure
            if not _is_explained(record, known_mistakes)
        )
        base_points = round_points(max_score - unexplained_points)
    weights = {
        mistake.id: mistake.weight for mistake in weighted_mistakes if mistake.weight is not None
    }

    # One directly identified mistake is enough, because the later ones may be its consequences.
    mistakes_by_name = {
        mistake.name: mistake
        for mistake in [*known_mistakes, *direct_mistakes[:1], *minor_mistakes]
    }
    return ExerciseResult(
        "failed",
        score,
        max_score,
        reported_checks,
        mistake="+".join(mistakes_by_name),
        hint="\n\n".join(mistake.hint[language] for mistake in mistakes_by_name.values()),
        weights=weights,
        weighed_points=base_points if weights else 0,
        notes=[SCORED_BY_WEIGHT[language]] if weights else [],
    )


def score_as_trivial(result: ExerciseResult, language: Language) -> ExerciseResult:
    """Return a copy of a failed result with no points. Its hint and its examples remain."""
    return replace(
        result,
        score=0,
        checks=[replace(check, score=0) for check in result.checks],
        weights={},
        weighed_points=0,
        notes=[TRIVIAL_CODE[language]],
    )


def _deduplicate_failures(
    checks: list[CheckResult],
    records: Mapping[str, CheckRecord],
    match: MistakeMatch | None,
    language: Language,
) -> tuple[list[CheckResult], list[Mistake]]:
    """Show a failed check as blocked if an earlier failure has the same cause.

    Returns:
        The checks, and the mistakes that the remaining failed checks identified directly.
    """
    known_mistakes = match.mistakes if match else ()
    first_failures: dict[object, CheckResult] = {}  # By cause.
    reported_checks = []
    direct_mistakes = []
    for check in checks:
        record = records.get(check.name)
        if record is None or record.failure is None:
            reported_checks.append(check)
            continue
        causes = _list_causes(record, match, first_check=checks[0])
        earlier = next((first_failures[cause] for cause in causes if cause in first_failures), None)
        if earlier:
            message = SAME_CAUSE.format(title=earlier.title)[language]
            reported_checks.append(replace(check, status="blocked", message=message, pictures=[]))
        else:
            reported_checks.append(check)
            if record.mistake and not _is_explained(record, known_mistakes):
                direct_mistakes.append(record.mistake)
        for cause in causes:
            first_failures.setdefault(cause, earlier or check)
    return reported_checks, direct_mistakes


def _list_causes(
    record: CheckRecord, match: MistakeMatch | None, first_check: CheckResult
) -> list[object]:
    """List the hashable causes of a failure. Failures that share any cause are duplicates."""
    known_mistakes = match.mistakes if match else ()
    causes: list[object] = []
    if _is_explained(record, known_mistakes):
        causes.append(match)
    if known_mistakes and all(mistake.failed_checks for mistake in known_mistakes):
        return causes  # Validation recorded exactly which checks these mistakes fail.
    if first_check.status == "failed":
        # The first check is the simplest, so a bug that fails it tends to fail the others too.
        causes.append(first_check.name)
    if record.failure and record.failure.cause:
        causes.append(record.failure.cause)
    if record.mistake:
        causes.append(record.mistake)
    return causes


def _is_explained(record: CheckRecord, known_mistakes: Sequence[Mistake]) -> bool:
    """Return whether the matched mistakes account for this check's failure."""
    if known_mistakes and record.evidence:
        return True  # The match included this check's observations.
    return any(record.check in mistake.failed_checks for mistake in known_mistakes)


def _report_minor_mistakes(
    checks: list[CheckResult], records: Mapping[str, CheckRecord], language: Language
) -> tuple[list[CheckResult], list[Mistake]]:
    """Show each minor mistake as a failure of the first check that found it, if that check passed.

    Returns:
        The checks, whose scores are unchanged, and the distinct minor mistakes.
    """
    reported_checks = []
    minor_mistakes: list[Mistake] = []
    for check in checks:
        examples = records[check.name].minor_mistakes if check.name in records else {}
        new_mistakes = [mistake for mistake in examples if mistake not in minor_mistakes]
        minor_mistakes += new_mistakes
        if new_mistakes and check.status == "passed":
            message = examples[new_mistakes[0]][language]
            reported_checks.append(replace(check, status="failed", message=message))
        else:
            reported_checks.append(check)
    return reported_checks, minor_mistakes
