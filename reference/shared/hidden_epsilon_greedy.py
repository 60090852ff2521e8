"""Hidden cases of `epsilon_greedy`. Each generator is named after its check."""

from collections.abc import Iterator

from numpy.random import Generator

from sarsalab.rl import Case, also_public


@also_public
def test_greedy(rng: Generator) -> Iterator[Case]:
    for size in (20, 7, 4, 2, 1):
        yield _make_case(rng.normal(0, 5, size).round(2).tolist(), 0.0, 12)
    yield _make_case([-3e18, -2e18, -4e18], 0.0, 12)
    yield _make_case([-100.0, -100.0 + 2e-9, -100.0 - 1e-7], 0.0, 40)
    yield _make_case([0.0, -1.0, -2.0, -3.0], 0.0, 300)


@also_public
def test_ties(rng: Generator) -> Iterator[Case]:
    yield _make_case([-7.0, -2.5, -9.0, -2.5, -2.5, -3.0], 0.0, 300)
    max_value = round(rng.normal(0, 5), 2)
    yield _make_case(
        rng.permutation(
            [max_value, max_value, max_value - 1, max_value - 2, max_value - 3]
        ).tolist(),
        0.0,
        60,
    )


@also_public
def test_exploring(rng: Generator) -> Iterator[Case]:
    yield _make_case([4.0], 1.0, 5)
    yield _make_case([3.0, 0.0, 0.0, 1.0, -2.0, 2.0, 1.0], 0.8, 700)
    yield _make_case([9.0, *range(9)], 0.0005, 1200)  # Exposes a lower bound on epsilon.
    yield _make_case([-1.0, -2.0, -3.0, -4.0], 0.06, 800)
    yield _make_case(rng.normal(0, 5, 4).round(2).tolist(), round(rng.uniform(0.3, 0.6), 2), 200)


def _make_case(q: list[float], epsilon: float, draws: int) -> Case:
    greedy_bonus = (1 - epsilon) / q.count(max(q))
    probabilities = [epsilon / len(q) + (greedy_bonus if value == max(q) else 0.0) for value in q]
    return {"q": q, "epsilon": epsilon, "probabilities": probabilities, "draws": draws}
