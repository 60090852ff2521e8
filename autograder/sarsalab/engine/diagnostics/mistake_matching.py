"""Finds the known mistake, or pair of them, that reproduces everything a student's code did."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from sarsalab.engine.answer_key import (
    Mistake,
    MistakePair,
    NotRecordedError,
    UnpredictablePairError,
    Variant,
)


class Evidence(NamedTuple):
    """One observation of the student's code.

    Attributes:
        matches: Returns whether a variant of the reference behaves as observed. The variant None
            is the reference itself.
        is_quick: Whether `matches` is fast enough to call for every pair of mistakes.
        only_confirms: Whether `matches` is too slow to call for every mistake. It then decides
            only whether a match is exact.
    """

    matches: Callable[[Variant], bool]
    is_quick: bool = False
    only_confirms: bool = False


class MistakeMatch(NamedTuple):
    """A diagnosis.

    Attributes:
        mistakes: One mistake or two.
        is_exact: Whether they are confirmed in every case, which their weights require.
    """

    mistakes: tuple[Mistake, ...]
    is_exact: bool


def match_mistakes(
    evidence: Sequence[Evidence], candidates: Sequence[Mistake]
) -> MistakeMatch | None:
    """Find the first candidate that matches all the evidence, or else the first such pair.

    Returns:
        The match, or None if there is none or the code behaves like the reference.
    """
    search_evidence = [item for item in evidence if not item.only_confirms]
    deviations = [item for item in search_evidence if not item.matches(None)]
    if not deviations:
        return None
    # The first deviation rules out most candidates, which then need to run on no other case.
    ordered_evidence = [*deviations, *(item for item in search_evidence if item not in deviations)]
    for mistake in candidates:
        if _matches_all(ordered_evidence, mistake):
            is_exact = all(item.matches(mistake) for item in evidence if item.only_confirms)
            return MistakeMatch((mistake,), is_exact)
    for pair in _generate_pairs(deviations[0], search_evidence, candidates):
        if _matches_all(ordered_evidence, pair) and _needs_both_mistakes(deviations, pair):
            return MistakeMatch(pair.parts, all(_try_match(item, pair) for item in evidence))
    return None


def is_unknown_mistake(evidence: Sequence[Evidence], candidates: Sequence[Mistake]) -> bool:
    """Return whether the code is wrong, and matches no candidate and no pair exactly."""
    if match := match_mistakes(evidence, candidates):
        return len(match.mistakes) > 1 and not match.is_exact
    return any(not item.only_confirms and not item.matches(None) for item in evidence)


def _generate_pairs(
    first_deviation: Evidence, evidence: list[Evidence], candidates: Sequence[Mistake]
) -> Iterator[MistakePair]:
    """Yield the pairs that are worth testing."""
    if first_deviation.is_quick:
        # Each mistake alone must be correct wherever the student's code is.
        correct_cases = [item for item in evidence if item.matches(None)]
        plausible = [mistake for mistake in candidates if _matches_all(correct_cases, mistake)]
        yield from map(MistakePair, combinations(plausible, 2))
        return
    # Testing every pair is too slow, so one mistake alone must explain the first deviation.
    for first in [mistake for mistake in candidates if first_deviation.matches(mistake)]:
        for second in candidates:
            if second is not first:
                yield MistakePair((first, second))


def _needs_both_mistakes(deviations: list[Evidence], pair: MistakePair) -> bool:
    """Return whether, for each mistake, some case matches the pair but not that mistake alone."""
    return all(
        any(_try_match(item, pair) and not item.matches(mistake) for item in deviations)
        for mistake in reversed(pair.parts)
    )


def _matches_all(evidence: list[Evidence], variant: Variant) -> bool:
    """Return whether no observation rules out `variant`. This reorders `evidence`."""
    for index, item in enumerate(evidence):
        if _try_match(item, variant) is False:
            # An observation that rules out one candidate tends to rule out the next.
            evidence.insert(0, evidence.pop(index))
            return False
    return True


def _try_match(evidence: Evidence, variant: Variant) -> bool | None:
    """Return whether `variant` matches, or None if the result of a pair is unpredictable."""
    try:
        return bool(evidence.matches(variant))
    except NotRecordedError:
        return True
    except UnpredictablePairError:
        return None
