"""Finds pairs of students whose work is unusually similar. The result never changes a grade.

Short exercises have few natural solutions, so similarity alone is no evidence of copying. A pair
is reported only if it shares rare n-grams, which few other students have, and far more of them
than classmates share by chance. `docs/marking.md` lists the criteria.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from sarsalab.engine.result import ExerciseResult
from sarsalab.instructor.reports.manual_grading.student_work import ManualGradingItem
from sarsalab.instructor.reports.ngrams import Passage

# An n-gram is rare if at most an eighth of the class has it, within these numbers of students.
MIN_RARITY_LIMIT = 3
MAX_RARITY_LIMIT = 8

# The MIN_*_NGRAMS thresholds count the rare n-grams that two students share.
MIN_DISPLAYED_NGRAMS = 4  # for two passages to be shown side by side
MIN_MISTAKE_NGRAMS = 10  # in an exercise that both students fail in the same unusual way

# A copied written answer.
MIN_ANSWER_NGRAMS = 12
MIN_ANSWER_OVERLAP = 0.3

# A copy of all the code.
MIN_FULL_COPY_NGRAMS = 20
MIN_FULL_COPY_OVERLAP = 0.9

# A copy of some of the code.
MIN_PARTIAL_COPY_NGRAMS = 40
MIN_PARTIAL_COPY_OVERLAP = 0.8
MIN_SCATTERED_NGRAMS = 120  # are enough even if no function reaches MIN_PARTIAL_COPY_OVERLAP
CHANCE_BASELINE_MULTIPLIER = 2.5
MIN_CLASS_SIZE_FOR_BASELINE = 8  # a smaller class cannot show how much is shared by chance

# The indices of two students in the class, the lower first.
type IndexPair = tuple[int, int]
# One student's results, by exercise name.
type ExerciseResults = Mapping[str, ExerciseResult]


@dataclass(frozen=True)
class PassageMatch:
    """One passage from each of two students, and the rare n-grams that both passages contain."""

    passages: tuple[Passage, Passage]
    shared_hashes: frozenset[int]

    @property
    def overlap(self) -> float:
        """The shared rare n-grams as a fraction of the shorter passage's n-grams."""
        shorter_length = min(len(passage.ngram_hashes) for passage in self.passages)
        return len(self.shared_hashes) / shorter_length


@dataclass(frozen=True)
class SimilarPair:
    """Two students, the reasons for reporting them, and the passages to show side by side."""

    items: tuple[ManualGradingItem, ManualGradingItem]
    reasons: list[str]
    matches: list[PassageMatch]


class _FailureSignature(NamedTuple):
    exercise: str
    failed_checks: tuple[str, ...]


def get_rarity_limit(class_size: int) -> int:
    """Return the largest number of students who can have an n-gram or a failure that is rare."""
    return min(max(MIN_RARITY_LIMIT, class_size // 8), MAX_RARITY_LIMIT)


def find_similar_pairs(
    items: Sequence[ManualGradingItem], results: Mapping[str, ExerciseResults] | None = None
) -> list[SimilarPair]:
    """Find the pairs of students who share rare code, prose or mistakes.

    Args:
        items: The work of the class. Unreadable submissions are skipped.
        results: The exercise results by student id. Without them, mistakes are not compared.

    Returns:
        The pairs, with the strongest evidence first. Partners are never reported.
    """
    results = results or {}
    items = [item for item in items if item.work]
    passages_by_student = [item.work.passages for item in items if item.work]
    code_index = _NgramIndex(passages_by_student, is_code=True)
    prose_index = _NgramIndex(passages_by_student, is_code=False)
    copied_code_pairs = code_index.find_copies()
    rare_failures = _find_shared_rare_failures([results.get(item.id, {}) for item in items])
    candidates = {*copied_code_pairs, *prose_index.find_pairs(MIN_ANSWER_NGRAMS), *rare_failures}

    similar_pairs = []
    for pair in candidates:
        first, second = items[pair[0]], items[pair[1]]
        if first.id in second.partners or second.id in first.partners:
            continue
        reasons = []
        matches = [match for match in prose_index.match_passages(pair) if _is_copied_answer(match)]
        if matches:
            reasons.append("a written answer")
        code_matches = code_index.match_passages(pair)
        if pair in copied_code_pairs:
            reasons.append("unusual code")
            matches += code_matches
        for exercise in rare_failures.get(pair, []):
            mistake_matches = [
                match for match in code_matches if _is_copied_mistake(match, exercise)
            ]
            if mistake_matches:
                reasons.append(f"an odd mistake in {exercise}")
                other_matches = [match for match in matches if match not in mistake_matches]
                matches = mistake_matches + other_matches
        if reasons:
            similar_pairs.append(SimilarPair((first, second), reasons, matches))
    return sorted(similar_pairs, key=_get_sort_key)


class _NgramIndex:
    """An inverted index from n-grams to students, for either the code or the prose of a class.

    Only students who share a rare n-gram are ever compared.
    """

    def __init__(self, passages_by_student: list[list[Passage]], *, is_code: bool) -> None:
        self._class_size = len(passages_by_student)
        self._passages_by_student = [
            [passage for passage in passages if passage.is_code == is_code]
            for passages in passages_by_student
        ]
        self._hashes_by_student = [
            frozenset[int]().union(*(passage.ngram_hashes for passage in passages))
            for passages in self._passages_by_student
        ]
        self._students_by_hash = _build_inverted_index(self._hashes_by_student)
        rarity_limit = get_rarity_limit(self._class_size)
        self._rare_hashes = {
            ngram_hash
            for ngram_hash, students in self._students_by_hash.items()
            if len(students) <= rarity_limit
        }
        self._shared_counts = self._count_shared_ngrams(rarity_limit)

    def find_pairs(self, min_shared_count: float) -> list[IndexPair]:
        """Return the pairs that share at least `min_shared_count` rare n-grams."""
        return [pair for pair, count in self._shared_counts.items() if count >= min_shared_count]

    def find_copies(self) -> set[IndexPair]:
        """Return the pairs that are nearly identical, or share far more than classmates do."""
        full_copies = {
            pair for pair in self.find_pairs(MIN_FULL_COPY_NGRAMS) if self._is_full_copy(pair)
        }
        if self._class_size < MIN_CLASS_SIZE_FOR_BASELINE:
            return full_copies
        baseline = self._estimate_chance_baseline(full_copies)
        threshold = max(MIN_PARTIAL_COPY_NGRAMS, CHANCE_BASELINE_MULTIPLIER * baseline)
        partial_copies = {
            pair for pair in self.find_pairs(threshold) if self._is_partial_copy(pair)
        }
        return full_copies | partial_copies

    def match_passages(self, pair: IndexPair) -> list[PassageMatch]:
        """Match two students' passages greedily: largest match first, and each passage once."""
        first, second = pair
        shared_hashes = (
            self._hashes_by_student[first] & self._hashes_by_student[second] & self._rare_hashes
        )
        second_passages = self._filter_passages(second, shared_hashes)
        candidates = [
            PassageMatch((left, right), left.ngram_hashes & right.ngram_hashes & shared_hashes)
            for left in self._filter_passages(first, shared_hashes)
            for right in second_passages
        ]
        candidates.sort(key=lambda match: len(match.shared_hashes), reverse=True)

        matches = []
        matched_ids: set[int] = set()  # By identity, since different passages can be equal.
        for match in candidates:
            passage_ids = {id(passage) for passage in match.passages}
            is_large_enough = len(match.shared_hashes) >= MIN_DISPLAYED_NGRAMS
            if is_large_enough and matched_ids.isdisjoint(passage_ids):
                matches.append(match)
                matched_ids |= passage_ids
        return matches

    def _filter_passages(self, student: int, hashes: frozenset[int]) -> list[Passage]:
        passages = self._passages_by_student[student]
        return [passage for passage in passages if passage.ngram_hashes & hashes]

    def _count_shared_ngrams(self, max_students: int) -> Counter[IndexPair]:
        """Count, for each pair, the shared n-grams that at most `max_students` students have."""
        # Many n-grams belong to the same group of students, so each group is expanded only once.
        counts_by_group = Counter(tuple(students) for students in self._students_by_hash.values())
        counts: Counter[IndexPair] = Counter()
        for students, ngram_count in counts_by_group.items():
            if len(students) <= max_students:
                for pair in combinations(students, 2):
                    counts[pair] += ngram_count
        return counts

    def _estimate_chance_baseline(self, full_copies: set[IndexPair]) -> int:
        """Return the upper quartile of what a student shares with their most similar classmate."""
        # The limit is looser than the rarity limit, because in a small class a common style of
        # solution can be rare by chance.
        max_students = min(MAX_RARITY_LIMIT, self._class_size * 2 // 3)
        largest_counts = [0] * self._class_size
        for pair, count in self._count_shared_ngrams(max_students).items():
            if pair not in full_copies:
                for student in pair:
                    largest_counts[student] = max(largest_counts[student], count)
        # The two most similar students are left out, or they would set their own baseline.
        remaining_counts = sorted(largest_counts)[:-2]
        return remaining_counts[(len(remaining_counts) - 1) * 3 // 4]

    def _is_full_copy(self, pair: IndexPair) -> bool:
        # Every function must match, because the longest ones alone may match by chance.
        first, second = pair
        return self._is_contained_in(first, second) and self._is_contained_in(second, first)

    def _is_contained_in(self, student: int, other_student: int) -> bool:
        other_hashes = self._hashes_by_student[other_student]
        return all(
            len(passage.ngram_hashes & other_hashes)
            >= MIN_FULL_COPY_OVERLAP * len(passage.ngram_hashes)
            for passage in self._passages_by_student[student]
        )

    def _is_partial_copy(self, pair: IndexPair) -> bool:
        # Two students who follow the textbook also share rare n-grams, but theirs are scattered
        # among common ones, not concentrated in a function.
        concentrated_count = sum(
            len(match.shared_hashes)
            for match in self.match_passages(pair)
            if match.overlap >= MIN_PARTIAL_COPY_OVERLAP
        )
        return (
            concentrated_count >= MIN_PARTIAL_COPY_NGRAMS
            or self._shared_counts[pair] >= MIN_SCATTERED_NGRAMS
        )


def _is_copied_answer(match: PassageMatch) -> bool:
    return len(match.shared_hashes) >= MIN_ANSWER_NGRAMS and match.overlap >= MIN_ANSWER_OVERLAP


def _is_copied_mistake(match: PassageMatch, exercise: str) -> bool:
    is_in_exercise = all(passage.name in exercise.split(".") for passage in match.passages)
    return is_in_exercise and len(match.shared_hashes) >= MIN_MISTAKE_NGRAMS


def _find_shared_rare_failures(
    results_by_student: list[ExerciseResults],
) -> dict[IndexPair, list[str]]:
    """Return, for each pair, the exercises in which both fail the same rare set of checks."""
    students_by_failure = _build_inverted_index(map(_list_unexplained_failures, results_by_student))
    rarity_limit = get_rarity_limit(len(results_by_student))
    exercises_by_pair = defaultdict(list)
    for failure, students in students_by_failure.items():
        if len(students) <= rarity_limit:
            for pair in combinations(students, 2):
                exercises_by_pair[pair].append(failure.exercise)
    return exercises_by_pair


def _list_unexplained_failures(results: ExerciseResults) -> list[_FailureSignature]:
    """List the failures that no known mistake, loading error or resource limit explains."""
    failures = []
    for exercise, result in results.items():
        if result.status == "failed" and not (result.mistake or result.summary or result.stopped):
            failed_checks = tuple(check.name for check in result.checks if check.status == "failed")
            failures.append(_FailureSignature(exercise, failed_checks))
    return failures


def _build_inverted_index[Value: Hashable](
    values_by_student: Iterable[Iterable[Value]],
) -> dict[Value, list[int]]:
    """Map each value to the ascending indices of the students who have it."""
    students_by_value = defaultdict(list)
    for student, values in enumerate(values_by_student):
        for value in values:
            students_by_value[value].append(student)
    return students_by_value


def _get_sort_key(pair: SimilarPair) -> tuple[int, int, list[str]]:
    shared_count = sum(len(match.shared_hashes) for match in pair.matches)
    return -len(pair.reasons), -shared_count, [item.id for item in pair.items]
