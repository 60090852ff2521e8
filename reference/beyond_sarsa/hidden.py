"""Hidden cases of `beyond_sarsa`. Each generator is named after its check."""

from collections.abc import Iterator
from typing import Any

from numpy.random import Generator

from sarsalab.rl import Case, Episode, also_public, episode

from ..autograder.linear import make_linear_trial
from ..autograder.tabular import make_tabular_trial

N_STATES, N_FEATURES = 5, 9
MIXED_ENDS = ("truncated", "both", "truncated", "terminated")
NEAR_TIE_TABLE = [[-50.0, -50.0 + 1e-7, -50.0 - 1e-7]] * N_STATES
LARGE_REWARD_SCRIPT = [episode([0, 1, 2, 3], [-5e4, 6e4, 5])]  # Exposes clipping of values.


@also_public
def test_expectation(rng: Generator) -> Iterator[Case]:
    for size in (1, 2, 3, 5, 9, 20):
        yield {"q": rng.normal(-3, 9, size).round(3).tolist(), "epsilon": round(rng.random(), 3)}
    yield {"q": [-3e5, -2e5, -4e5], "epsilon": 0.0}
    yield {"q": [1.0, 20.0, 3.0], "epsilon": 0.001}


@also_public
def test_tied_expectation(rng: Generator) -> Iterator[Case]:
    yield {"q": [-7.0, -2.5, -9.0, -2.5, -2.5, -7.0], "epsilon": 0.35}
    yield {"q": [0.0, 0.0, -4.0], "epsilon": 0.5}
    yield {"q": [4.0, 4.0], "epsilon": 0.0}
    yield {"q": [-100.0, -100.0001, -100.0], "epsilon": 0.1}
    yield {"q": [8e-9, 0.0], "epsilon": 0.0}
    best = round(rng.normal(0, 9), 3)
    yield {"q": [best, best - 2.5, best], "epsilon": round(rng.uniform(0.1, 0.9), 3)}


@also_public
def test_discounted_rewards(rng: Generator) -> Iterator[Case]:
    for size, gamma in ((2, 0.37), (5, 0.9), (16, 0.99), (40, 0.7), (300, 1.0), (3, 0.0)):
        yield {"rewards": rng.normal(0, 5, size).round(2).tolist(), "tail": 0.0, "gamma": gamma}


@also_public
def test_tail(rng: Generator) -> Iterator[Case]:
    for case in test_discounted_rewards(rng):
        yield case | {"tail": round(rng.normal(0, 30), 2)}


@also_public
def test_first_traces(rng: Generator) -> Iterator[Case]:
    for case in test_later_traces(rng):
        yield case | {"z": [[0.0] * len(row) for row in case["z"]], "gamma": 1.0, "lam": 1.0}


@also_public
def test_later_traces(rng: Generator) -> Iterator[Case]:
    for n_actions, active_count, gamma in (
        (1, 2, 0.9),
        (3, 4, 0.0),
        (5, 1, 0.7),
        (3, 6, 1),
        (6, 3, 0.3),
    ):
        yield {
            "z": (rng.random((n_actions, 6)).round(1) ** 7).tolist(),  # Some traces are tiny.
            "active": rng.permutation(6)[:active_count].tolist(),
            "action": int(rng.integers(n_actions)),
            "gamma": float(gamma),
            "lam": round(rng.random(), 2),
        }
    yield {"z": [[4e-9, 9e-9], [3e-7, 0.0]], "active": [1], "action": 1, "gamma": 1.0, "lam": 0.9}


@also_public
def test_table_updates(rng: Generator) -> Iterator[Case]:
    yield _sample_tabular_trial(
        rng, 5, _sample_script(rng, [9, 1, 20, 5]), alpha=0.35, gamma=0.95, epsilon=0.4
    )
    yield _sample_tabular_trial(
        rng, 3, _sample_script(rng, [12, 6]), alpha=1.0, gamma=1.0, epsilon=1.0
    )
    yield _sample_tabular_trial(rng, 1, _sample_script(rng, [6]), gamma=0.0, epsilon=0.1)
    yield _sample_tabular_trial(rng, 2, _sample_script(rng, [6]), alpha=0.0)
    yield make_tabular_trial(_sample_script(rng, [8]), Q=[[3.0, 1.0, 3.0]] * N_STATES, epsilon=0.3)
    yield _sample_tabular_trial(rng, 2, LARGE_REWARD_SCRIPT)


@also_public
def test_table_choices(rng: Generator) -> Iterator[Case]:
    yield _sample_tabular_trial(
        rng, 4, _sample_script(rng, [15, 1, 1, 8] * 4), alpha=0.9, epsilon=0.0
    )
    # Long enough to expose a lower bound on epsilon.
    yield make_tabular_trial(_sample_script(rng, [700]), Q=NEAR_TIE_TABLE, alpha=0.0, epsilon=0.0)


@also_public
def test_table_truncation(rng: Generator) -> Iterator[Case]:
    yield _sample_tabular_trial(
        rng, 3, _sample_script(rng, [7, 3, 1, 4] * 2, MIXED_ENDS), epsilon=0.5
    )


@also_public
def test_table_returns(rng: Generator) -> Iterator[Case]:
    yield _sample_tabular_trial(rng, 2, _sample_script(rng, [4, 1, 9, 6, 2], MIXED_ENDS))


@also_public
def test_one_step(rng: Generator) -> Iterator[Case]:
    yield _sample_linear_trial(
        rng, 4, 3, _sample_script(rng, [9, 1, 12]), n=1, gamma=0.95, epsilon=0.4
    )
    yield _sample_linear_trial(rng, 2, 1, _sample_script(rng, [6]), n=1, alpha=1.0, gamma=0.0)
    yield _sample_linear_trial(rng, 2, 1, LARGE_REWARD_SCRIPT, n=1)


@also_public
def test_n_steps(rng: Generator) -> Iterator[Case]:
    for n in (2, 4, 7):
        script = _sample_script(rng, [3 * n, 1, n - 1, n, n + 1])
        yield _sample_linear_trial(
            rng, 3, n // 2 + 1, script, n=n, alpha=0.7, gamma=0.9, epsilon=0.5
        )
    yield _sample_linear_trial(rng, 5, 1, _sample_script(rng, [40, 5]), n=32, alpha=1.2, gamma=1.0)
    yield _sample_linear_trial(rng, 1, 8, _sample_script(rng, [6]), n=100, epsilon=0.1)
    yield _sample_linear_trial(rng, 2, 2, _sample_script(rng, [6]), n=3, alpha=0.0)
    # An `n` above `MAX_INTERNED_INT` exposes a comparison of integers with `is`.
    yield _sample_linear_trial(rng, 2, 1, _sample_script(rng, [262]), n=257, gamma=1.0)


@also_public
def test_n_step_choices(rng: Generator) -> Iterator[Case]:
    return _sample_choice_trials(rng, n=3)


@also_public
def test_n_step_truncation(rng: Generator) -> Iterator[Case]:
    yield from _sample_truncation_trials(rng, n=4)
    yield _sample_linear_trial(
        rng, 3, 4, _sample_script(rng, [2, 5, 3, 9] * 3, MIXED_ENDS), n=3, alpha=0.9, epsilon=0.0
    )


@also_public
def test_n_step_returns(rng: Generator) -> Iterator[Case]:
    yield _sample_linear_trial(rng, 2, 2, _sample_script(rng, [4, 1, 9, 6], MIXED_ENDS), n=3)


@also_public
def test_traced_updates(rng: Generator) -> Iterator[Case]:
    yield _sample_linear_trial(
        rng, 4, 3, _sample_script(rng, [40]), lam=0.45, alpha=0.7, gamma=0.9, epsilon=0.5
    )
    yield _sample_linear_trial(rng, 3, 1, _sample_script(rng, [15]), lam=1.0, alpha=0.2, gamma=1.0)
    yield _sample_linear_trial(
        rng, 1, 8, _sample_script(rng, [6]), lam=0.9, alpha=1.2, gamma=0.0, epsilon=0.1
    )
    yield _sample_linear_trial(rng, 2, 2, _sample_script(rng, [6]), lam=0.5, alpha=0.0)
    yield _sample_linear_trial(rng, 2, 1, LARGE_REWARD_SCRIPT, lam=0.5)


@also_public
def test_fresh_traces(rng: Generator) -> Iterator[Case]:
    yield _sample_linear_trial(
        rng, 3, 2, _sample_script(rng, [3, 1, 5, 2, 1], MIXED_ENDS[1:]), lam=0.9, epsilon=0.3
    )


@also_public
def test_lambda_choices(rng: Generator) -> Iterator[Case]:
    return _sample_choice_trials(rng, lam=0.7)


@also_public
def test_lambda_truncation(rng: Generator) -> Iterator[Case]:
    return _sample_truncation_trials(rng, lam=0.7)


@also_public
def test_lambda_returns(rng: Generator) -> Iterator[Case]:
    yield _sample_linear_trial(rng, 2, 2, _sample_script(rng, [4, 1, 9, 6], MIXED_ENDS), lam=0.8)


def _sample_choice_trials(rng: Generator, **settings: Any) -> Iterator[Case]:
    yield _sample_linear_trial(
        rng, 4, 3, _sample_script(rng, [15, 1, 1, 8] * 4), alpha=0.9, epsilon=0.0, **settings
    )
    yield make_linear_trial(
        _sample_script(rng, [30]), Q=NEAR_TIE_TABLE, alpha=0.0, epsilon=0.0, **settings
    )


def _sample_truncation_trials(rng: Generator, **settings: Any) -> Iterator[Case]:
    # A replay tries every action at each truncation, so a trial that explores must have only a few.
    yield _sample_linear_trial(rng, 3, 3, _sample_script(rng, [7], MIXED_ENDS), runs=3, **settings)
    yield _sample_linear_trial(
        rng, 2, 2, _sample_script(rng, [2, 6, 4, 1], MIXED_ENDS), epsilon=0.5, **settings
    )


def _sample_script(
    rng: Generator, lengths: list[int], ends: tuple[str, ...] = ("terminated",)
) -> list[Episode]:
    """Sample episodes of the given lengths over a few states, cycling through `ends`."""
    return [
        episode(
            rng.integers(N_STATES, size=length + 1).tolist(),
            rng.normal(-1, 5, length).round(1).tolist(),
            ends[index % len(ends)],
        )
        for index, length in enumerate(lengths)
    ]


def _sample_tabular_trial(
    rng: Generator, n_actions: int, script: list[Episode], **settings: Any
) -> Case:
    Q = rng.normal(0, 4, (N_STATES, n_actions)).round(2).tolist()
    trial: Case = make_tabular_trial(script, Q=Q, **settings)
    return trial


def _sample_linear_trial(
    rng: Generator, n_actions: int, active_count: int, script: list[Episode], **settings: Any
) -> Case:
    w = rng.normal(0, 4, (n_actions, N_FEATURES)).round(2).tolist()
    features = [rng.permutation(N_FEATURES)[:active_count].tolist() for _ in range(N_STATES)]
    trial: Case = make_linear_trial(script, w=w, features=features, **settings)
    return trial
