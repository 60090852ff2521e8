"""`report.html`: the class's scores, its most common mistakes, and the submissions to review.

The template reads only the dataclasses of this module. All access to grading results is here,
where it is type-checked.
"""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from markupsafe import Markup

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.result import ExerciseResult
from sarsalab.instructor.course.output_layout import FEEDBACK_FILE, get_student_directory_name
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from sarsalab.instructor.reports.ngrams import Passage, extract_ngrams
from sarsalab.instructor.reports.similarity import SimilarPair, find_similar_pairs, get_rarity_limit
from sarsalab.instructor.reports.student_rows import StudentRow
from sarsalab.instructor.reports.template_environment import get_template_environment
from sarsalab.rendering.html import render_inline_code

HISTOGRAM_BIN_COUNT = 10  # plus one bin for the full score
MAX_SIDE_BY_SIDE_PAIRS = 50  # Further pairs are listed without their passages.

_ENDLESS_LOOP_DESCRIPTION = "It hit the time limit: most likely an endless loop."
_STOP_DESCRIPTIONS = {
    "endless": _ENDLESS_LOOP_DESCRIPTION,
    "printing": _ENDLESS_LOOP_DESCRIPTION,
    "waiting": _ENDLESS_LOOP_DESCRIPTION,
    "slow": "It hit the time limit: too slow, or an episode that never ends.",
    "memory": "It hit the memory limit.",
}
_DEFAULT_STOP_DESCRIPTION = "It crashed or passed a limit, and was stopped."


class HistogramBin(NamedTuple):
    """The number of scores from `lower_edge` up to the next bin's lower edge."""

    lower_edge: float
    student_count: int


@dataclass(frozen=True)
class StudentLink:
    """A student's name, linked to their feedback page."""

    id: str
    label: str
    feedback_path: str  # relative to the report


@dataclass(frozen=True)
class ExerciseStatistics:
    """The results of all graded students in one exercise."""

    name: str
    passed_count: int
    failed_count: int
    not_attempted_count: int
    mean_score: float
    max_score: float


@dataclass(frozen=True)
class FailureGroup:
    """The students who failed an exercise for the same reason."""

    exercise: str
    mistake: str  # empty if no known mistake matches
    description: Markup  # the mistake's hint, or else how the exercise failed
    students: list[StudentLink]


@dataclass(frozen=True)
class ExerciseScore:
    """One student's score in one exercise."""

    score: float
    is_passed: bool


@dataclass(frozen=True)
class TableRow:
    """One student in the report's tables. A value that is unknown or not final is None."""

    student: StudentLink
    status_note: str  # lateness, an override, or why there is no grade
    review_reason: str  # empty if the submission needs no review
    autograded_score: float | None
    exercise_scores: list[ExerciseScore]
    final_grade: float | None
    written_score: float | None
    late_penalty: float


@dataclass(frozen=True)
class HighlightedPassage:
    """A function or a written answer, with the n-grams that it shares in `<mark>` elements."""

    html: Markup
    is_code: bool


@dataclass(frozen=True)
class PairComparison:
    """Two students whose work is similar."""

    students: list[StudentLink]
    reasons: list[str]
    passages: list[HighlightedPassage]  # alternating between the two students


def render_class_report(
    assignment: Assignment,
    rows: list[StudentRow],
    max_score: float,
    items: Sequence[ManualGradingItem] = (),
) -> str:
    """Render the class report.

    Args:
        assignment: The graded assignment.
        rows: One row for each student, in display order.
        max_score: The maximum autograded score.
        items: The submissions to search for similar pairs.

    Returns:
        A self-contained HTML document.
    """
    graded_rows = [row for row in rows if row.score is not None]
    scores = [row.score for row in rows if row.score is not None]
    exercise_statistics = []
    if graded_rows:
        exercise_statistics = [
            _summarize_exercise(name, graded_rows) for name in assignment.exercise_names
        ]
    compared_count = sum(item.work is not None for item in items)
    pairs = find_similar_pairs(items, {row.submission.id: row.exercises for row in rows})
    template = get_template_environment().get_template("class_report.html.j2")
    return template.render(
        title=assignment.title.en,
        exercise_names=assignment.exercise_names,
        table_rows=[_build_table_row(row) for row in rows],
        scores=scores,
        max_score=max_score,
        # None when grading without a course, where there are no final grades.
        max_final_grade=next((row.final.max_grade for row in rows if row.final), None),
        median_score=statistics.median(scores) if scores else None,
        histogram=compute_histogram(scores, max_score),
        exercise_statistics=exercise_statistics,
        failure_groups=_group_failures(graded_rows),
        compared_count=compared_count,
        rarity_limit=get_rarity_limit(compared_count),
        similar_pairs=[
            _build_pair_comparison(pair, include_passages=index < MAX_SIDE_BY_SIDE_PAIRS)
            for index, pair in enumerate(pairs)
        ],
    )


def compute_histogram(scores: list[float], max_score: float) -> list[HistogramBin]:
    """Count the scores in bins of equal width, with a separate last bin for the full score."""
    # Rounding keeps floating-point error from moving a score on a bin's edge into the bin below.
    counts = Counter(
        int(round(score * HISTOGRAM_BIN_COUNT / (max_score or 1), 9)) for score in scores
    )
    return [
        HistogramBin(max_score * index / HISTOGRAM_BIN_COUNT, counts[index])
        for index in range(HISTOGRAM_BIN_COUNT + 1)
    ]


def _build_student_link(student_id: str, name: str) -> StudentLink:
    feedback_path = f"{get_student_directory_name(student_id)}/{FEEDBACK_FILE}"
    return StudentLink(student_id, name or student_id, feedback_path)


def _build_table_row(row: StudentRow) -> TableRow:
    final = row.final
    return TableRow(
        student=_build_student_link(row.submission.id, row.submission.name),
        status_note=_describe_status(row),
        review_reason=row.cause or ("Late." if row.submission.late else ""),
        autograded_score=row.score,
        exercise_scores=[
            ExerciseScore(exercise.score, is_passed=exercise.status == "passed")
            for exercise in row.exercises.values()
        ],
        final_grade=final.grade if final else None,
        written_score=final.written if final else None,
        late_penalty=final.penalty if final else 0,
    )


def _describe_status(row: StudentRow) -> str:
    sentences = []
    if row.final:
        if row.final.lateness:
            sentences.append(row.final.lateness.en)
        if row.final.is_overridden:
            sentences.append("Overridden.")
        if row.final.cause:
            sentences.append(row.final.cause.en)
    else:
        if row.score is None:
            sentences.append(f"{row.status.capitalize()}.")
        if row.submission.late:
            sentences.append("Late.")
    return " ".join(sentences)


def _summarize_exercise(name: str, graded_rows: list[StudentRow]) -> ExerciseStatistics:
    results = [row.exercises[name] for row in graded_rows]
    passed_count = sum(result.is_passed for result in results)
    not_attempted_count = sum(result.status == "not attempted" for result in results)
    return ExerciseStatistics(
        name=name,
        passed_count=passed_count,
        failed_count=len(results) - passed_count - not_attempted_count,
        not_attempted_count=not_attempted_count,
        mean_score=statistics.fmean(result.score for result in results),
        max_score=results[0].max_score,
    )


def _group_failures(graded_rows: list[StudentRow]) -> list[FailureGroup]:
    """Group the students by exercise and reason for failure, with the largest group first."""
    groups: dict[tuple[str, str], FailureGroup] = {}
    for row in graded_rows:
        student = _build_student_link(row.submission.id, row.submission.name)
        for exercise, result in row.exercises.items():
            for mistake, description in _list_failure_reasons(result):
                key = (exercise, mistake or description)
                if key not in groups:
                    description_html = Markup(render_inline_code(description))
                    groups[key] = FailureGroup(exercise, mistake, description_html, students=[])
                groups[key].students.append(student)
    return sorted(groups.values(), key=lambda group: len(group.students), reverse=True)


def _list_failure_reasons(result: ExerciseResult) -> list[tuple[str, str]]:
    """Return (mistake name, description) pairs. The name is empty for an unknown mistake."""
    if result.mistake:
        mistakes = result.mistake.split("+")
        hints = result.hint.split("\n\n", len(mistakes) - 1)
        return list(zip_longest(mistakes, hints, fillvalue=""))
    if result.stopped:  # The check that was running at the time is not the cause.
        return [("", _STOP_DESCRIPTIONS.get(result.stopped, _DEFAULT_STOP_DESCRIPTION))]
    if result.checks:  # A StudentRow keeps only the failed checks.
        return [("", f"First failed check: {result.checks[0].title}")]
    return []


def _build_pair_comparison(pair: SimilarPair, *, include_passages: bool) -> PairComparison:
    passages = []
    if include_passages:
        passages = [
            _render_highlighted_passage(passage, match.shared_hashes)
            for match in pair.matches
            for passage in match.passages
        ]
    students = [_build_student_link(item.id, item.name) for item in pair.items]
    return PairComparison(students, pair.reasons, passages)


def _render_highlighted_passage(passage: Passage, hashes: frozenset[int]) -> HighlightedPassage:
    """Escape the passage's text, and highlight the n-grams that have one of `hashes`."""
    spans: list[tuple[int, int]] = []
    for ngram in extract_ngrams(passage.text, is_code=passage.is_code):
        if ngram.hash_value not in hashes:
            continue
        if spans and ngram.start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], ngram.end)  # Merge overlapping n-grams.
        else:
            spans.append((ngram.start, ngram.end))

    text = passage.text
    html = Markup()
    position = 0
    for start, end in spans:
        html += Markup("{}<mark>{}</mark>").format(text[position:start], text[start:end])
        position = end
    return HighlightedPassage(html + text[position:], passage.is_code)
