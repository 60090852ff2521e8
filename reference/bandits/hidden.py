"""Hidden cases of `bandits`. Each generator is named after its check and valid for any seed."""

from collections.abc import Iterator

from numpy.random import Generator

from sarsalab.rl import Case, Episode, Trial, also_public

from ..autograder.test_epsilon_greedy_bandit import LOOP as GREEDY_LOOP
from ..autograder.test_gradient_bandit import LOOP as GRADIENT_LOOP
from ..autograder.test_ucb_bandit import LOOP as UCB_LOOP
from ..autograder.training import make_script


@also_public
def test_sample_average(rng: Generator) -> Iterator[Case]:
    for max_count in (1, 3, 20, 5000):
        estimate, reward = rng.normal(0, 8, 2).round(3)
        yield {"estimate": estimate, "reward": reward, "n": rng.integers(max_count) + 1}


@also_public
def test_constant_step(rng: Generator) -> Iterator[Case]:
    for case in test_sample_average(rng):
        yield case | {"alpha": _sample_fraction(rng)}


@also_public
def test_bounds(rng: Generator) -> Iterator[Case]:
    for n_arms in (1, 2, 5, 10):
        counts = rng.integers(1, 200, n_arms)
        estimates = rng.normal(0, 3, n_arms).round(2)
        yield {"Q": estimates, "N": counts, "t": counts.sum() + 1, "c": 4 * _sample_fraction(rng)}


@also_public
def test_push(rng: Generator) -> Iterator[Case]:
    for n_arms in (1, 2, 5, 10):
        reward, baseline = rng.normal(0, 5, 2).round(2)
        pull = {"H": rng.normal(0, 2, n_arms).round(2), "arm": rng.integers(n_arms)}
        yield pull | {"reward": reward, "baseline": baseline, "alpha": _sample_fraction(rng)}


def test_averages(rng: Generator) -> Iterator[Trial]:
    yield GREEDY_LOOP.trial(_sample_script(rng, 40), n_arms=5)


def test_start_and_step(rng: Generator) -> Iterator[Trial]:
    initial = round(rng.normal(0, 5), 2)
    yield GREEDY_LOOP.trial(
        _sample_script(rng, 30), n_arms=4, initial=initial, alpha=_sample_fraction(rng)
    )
    yield GREEDY_LOOP.trial(_sample_script(rng, 6), n_arms=10, initial=initial)


def test_greedy_arms(rng: Generator) -> Iterator[Trial]:
    yield GREEDY_LOOP.trial(
        _sample_script(rng, 40), n_arms=6, epsilon=0.0, initial=4.0, alpha=_sample_fraction(rng)
    )


def test_arm_shares(rng: Generator) -> Iterator[Trial]:
    yield GREEDY_LOOP.trial(
        make_script(-rng.uniform(1, 5), 0), runs=200, epsilon=_sample_fraction(rng)
    )


@also_public
def test_ucb_play(rng: Generator) -> Iterator[Trial]:
    for n_arms in (1, 3, 10):
        yield UCB_LOOP.trial(
            _sample_script(rng, 8 * n_arms), n_arms=n_arms, c=8 * _sample_fraction(rng)
        )


def test_no_baseline(rng: Generator) -> Iterator[Trial]:
    yield GRADIENT_LOOP.trial(
        _sample_script(rng, 20), n_arms=5, alpha=_sample_fraction(rng) / 10, use_baseline=False
    )


def test_baseline(rng: Generator) -> Iterator[Trial]:
    yield GRADIENT_LOOP.trial(_sample_script(rng, 30), n_arms=4, alpha=_sample_fraction(rng) / 10)


def test_drawn_shares(rng: Generator) -> Iterator[Trial]:
    yield GRADIENT_LOOP.trial(make_script(-rng.uniform(2, 6), 0), runs=200, use_baseline=False)


def _sample_fraction(rng: Generator) -> float:
    return round(rng.uniform(0.05, 0.95), 2)


def _sample_script(rng: Generator, count: int) -> list[Episode]:
    # The rewards are not rounded, so that the estimates of two arms never tie.
    script: list[Episode] = make_script(*rng.normal(0, 3, count))
    return script
