"""Statistical tests of frequencies, with a bounded probability of failing a correct solution.

By the Chernoff bound, a binomial count at least as far from its mean as k out of n has probability
at most 2 exp(-n KL(k/n, p)). The bound holds for every n and p, with no approximation.
"""

import math
from collections.abc import Callable, Sequence

from sarsalab.engine.answer_key import Mistake
from sarsalab.i18n import Text

__all__ = [
    "OTHER_RANDOMNESS",
    "SAME_SEED_TWICE",
    "are_samples_consistent",
    "find_frequency_mismatch",
    "is_plausible",
]

FALSE_REJECTION_PROBABILITY = 1e-10  # For one count of a correct solution.
# Thresholds of the Chernoff exponent.
REJECTION_THRESHOLD = math.log(2 / FALSE_REJECTION_PROBABILITY)
RESAMPLING_THRESHOLD = 4.5  # About three standard deviations.
PLAUSIBILITY_THRESHOLD = 9  # Below it, a count is consistent with a known mistake.

RESAMPLING_MULTIPLIER = 10
MAX_PERCENTAGES_SHOWN = 12

FREQUENCY_CONTRAST = Text(
    "expected shares: {expected}\nyours:           {actual}  ({draws} draws)",
    "应有比例：{expected}\n你的比例：{actual}（抽样 {draws} 次）",
)
# The mistake of using randomness that does not come from the seeded generator.
OTHER_RANDOMNESS = Mistake(
    "other_randomness",
    Text(
        "The same seed gave two different results, so some of your randomness does not come from "
        "the seeded generator. Look for `np.random.<function>`, `random`, `.sample()` or a "
        "generator without the seed (0 is a seed too).",
        "同一个种子给出了两种不同的结果，说明有些随机性并非来自带种子的生成器。请检查是否用了 "
        "`np.random.<函数>`、`random`、`.sample()` 或没有传入种子的生成器（0 也是种子）。",
    ),
)
# The message for that mistake. Format it with the results `first` and `second`.
SAME_SEED_TWICE = Text(
    "Two runs from the same seed:\nfirst:  {first}\nsecond: {second}",
    "用同一个种子运行两次：\n第一次：{first}\n第二次：{second}",
)


def find_frequency_mismatch(
    sample_counts: Callable[[int], Sequence[int]],
    probabilities: Sequence[float],
    initial_counts: Sequence[int],
) -> Text | None:
    """Test whether the counts of some outcomes follow the expected probabilities.

    An inconclusive sample is replaced by a larger one before the decision.

    Args:
        sample_counts: `sample_counts(multiplier)` returns the counts of a new sample that is
            `multiplier` times as large as the initial one.
        probabilities: The expected probability of each outcome.
        initial_counts: The count of each outcome in the initial sample.

    Returns:
        A message with the expected and actual frequencies if the test rejects, otherwise None.
    """
    counts = initial_counts
    if RESAMPLING_THRESHOLD < _compute_max_exponent(counts, probabilities) <= REJECTION_THRESHOLD:
        counts = sample_counts(RESAMPLING_MULTIPLIER)
    if _compute_max_exponent(counts, probabilities) <= REJECTION_THRESHOLD:
        return None
    sample_size = sum(counts)
    frequencies = [count / max(sample_size, 1) for count in counts]
    return FREQUENCY_CONTRAST.format(
        expected=_format_percentages(probabilities),
        actual=_format_percentages(frequencies),
        draws=sample_size,
    )


def is_plausible(counts: Sequence[int], probabilities: Sequence[float]) -> bool:
    """Return whether `counts` are consistent with `probabilities`.

    The threshold is for diagnosing a mistake. It rejects too often to decide points.
    """
    return _compute_max_exponent(counts, probabilities) < PLAUSIBILITY_THRESHOLD


def are_samples_consistent(first_counts: Sequence[int], second_counts: Sequence[int]) -> bool:
    """Return whether the counts of two samples of equal size are consistent with one distribution.

    The threshold is for diagnosing a mistake. It rejects too often to decide points.
    """
    return len(first_counts) == len(second_counts) and all(
        compute_chernoff_exponent(first, first + second, 0.5) < PLAUSIBILITY_THRESHOLD
        for first, second in zip(first_counts, second_counts, strict=True)
    )


def compute_chernoff_exponent(count: int, sample_size: int, probability: float) -> float:
    """Return n KL(k/n, p), where k is `count`, n is `sample_size` and p is `probability`."""
    success_term = _compute_divergence_term(count, sample_size * probability)
    failure_term = _compute_divergence_term(sample_size - count, sample_size * (1 - probability))
    return success_term + failure_term


def _compute_divergence_term(count: int, expected_count: float) -> float:
    if count <= 0:
        return 0.0
    return count * math.log(count / expected_count) if expected_count > 0 else math.inf


def _compute_max_exponent(counts: Sequence[int], probabilities: Sequence[float]) -> float:
    sample_size = sum(counts)
    if len(counts) != len(probabilities) or sample_size <= 0:
        return math.inf
    return max(
        compute_chernoff_exponent(count, sample_size, probability)
        for count, probability in zip(counts, probabilities, strict=True)
    )


def _format_percentages(fractions: Sequence[float]) -> str:
    return "  ".join(f"{fraction:6.1%}" for fraction in fractions[:MAX_PERCENTAGES_SHOWN])
