"""Optional: the cases that final grading adds. Each function has the name of its check."""

from collections.abc import Iterator

from numpy.random import Generator

from .solution import best_episode


def test_discounting(rng: Generator) -> Iterator[dict]:
    for length in (1, 4, 30):
        yield {"rewards": rng.normal(0, 5, length).round(2), "gamma": round(rng.random(), 2)}


def test_no_discount(rng: Generator) -> Iterator[dict]:
    yield {"rewards": rng.normal(0, 5, 7).round(2), "gamma": 1.0}


def test_best(rng: Generator) -> Iterator[dict]:
    for episode_count in range(1, 13):
        episodes = rng.normal(0, 5, (episode_count, 4))
        yield {"episodes": episodes, "gamma": 0.7, "best": best_episode(episodes, 0.7)}
