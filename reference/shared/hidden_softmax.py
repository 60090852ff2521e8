"""Hidden cases of `softmax`. Each generator is named after its check."""

from collections.abc import Iterator

from numpy.random import Generator

from sarsalab.rl import Case


def test_softmax_chances(rng: Generator) -> Iterator[Case]:
    for size in (2, 3, 5, 12):
        yield {"preferences": rng.uniform(-5, 5, size).round(3).tolist()}
    yield {"preferences": rng.integers(-4, 5, 6).tolist()}


def test_softmax_extremes(rng: Generator) -> Iterator[Case]:
    for size, offset in ((2, 800), (4, -800), (3, 9990), (7, -9990)):
        yield {"preferences": (offset + rng.uniform(-5, 5, size)).round(3).tolist()}
