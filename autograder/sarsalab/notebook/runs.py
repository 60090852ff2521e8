"""Makes training runs faster without changing their results."""

import functools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, cast

import numpy as np

from sarsalab.notebook._state import compute_code_fingerprint

__all__ = ["FastGenerator", "remembered"]

_CACHE_SIZE = 256
_PROBABILITY_TOLERANCE = 1e-9


def remembered[Result](
    exercises: Iterable[str], run: Callable[..., Result], *settings: Hashable
) -> Result:
    """Call `run(*settings)`, or return its cached result if the student's code is unchanged.

    Args:
        exercises: The names of the exercises that `run` calls. A change to their code, or to
            code that they depend on, invalidates the result.
        run: A deterministic function. It is part of the cache key, so define it at module level.
        *settings: Its arguments, which must be hashable.

    Returns:
        The result of `run`. Later calls return the same object, so do not modify it.
    """
    fingerprints = tuple(compute_code_fingerprint(exercise) for exercise in exercises)
    return cast(Result, _call_cached(fingerprints, run, *settings))


@functools.lru_cache(_CACHE_SIZE)
def _call_cached(
    _fingerprints: Hashable, run: Callable[..., object], *settings: Hashable
) -> object:
    return run(*settings)


class FastGenerator(np.random.Generator):
    """A generator with the same output as `np.random.default_rng(seed)`, and a faster `choice`.

    NumPy's `choice` takes about a third of the time of a simple training step.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def choice(self, a: Any, *args: Any, p: Any = None, **options: Any) -> Any:
        """Sample as `Generator.choice` does, which handles all but a valid call for one item."""
        items: Any = range(a) if type(a) is int else np.asarray(a)
        is_single_sample = not args and not options
        if is_single_sample and getattr(items, "ndim", 1) == 1 and len(items):
            if p is None:
                return items[self.integers(len(items)) if len(items) > 1 else 0]
            cumulative = np.add.accumulate(p, dtype=float)
            has_one_per_item = cumulative.shape == (len(items),)
            if has_one_per_item and abs(cumulative[-1] - 1) < _PROBABILITY_TOLERANCE:
                return items[cumulative.searchsorted(self.random() * cumulative[-1], "right")]
        if p is not None:
            options["p"] = p
        return super().choice(a, *args, **options)
