"""Hidden cases of `dynamic_programming`. Each generator is named after its check.

The cases are valid for any seed: a model is resampled until its best actions are not nearly tied.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from sarsalab.rl import Case, also_public
from sarsalab.rl.models import as_model

from ..autograder.example_models import COARSE_THETA, FINE_THETA, ModelTable, make_self_loop_model
from ..autograder.test_improve_policy import add_duplicate_action
from .solution import action_values, evaluate_policy, policy_iteration

MODEL_SIZES = [(1, 3), (4, 2), (3, 4)]  # The numbers of states and actions.
MIN_ACTION_GAP = 1e-3


@also_public
def test_discounting(rng: Generator) -> Iterator[Case]:
    for length in (2, 7, 300):
        yield {"rewards": rng.normal(0, 5, length).round(2), "gamma": round(rng.uniform(0.3, 1), 3)}


@also_public
def test_look_ahead(rng: Generator) -> Iterator[Case]:
    return _sample_lookahead_cases(rng, termination_probability=0.0)


@also_public
def test_terminated(rng: Generator) -> Iterator[Case]:
    return _sample_lookahead_cases(rng, termination_probability=0.5)


@also_public
def test_policy_values(rng: Generator) -> Iterator[Case]:
    for size in MODEL_SIZES:
        model = _sample_model(rng, *size)
        policy = _sample_policy(rng, *size)
        yield {"P": model, "policy": policy, "gamma": _sample_gamma(rng), "theta": COARSE_THETA}


def test_policy_values_settle(rng: Generator) -> Iterator[Case]:
    model = make_self_loop_model(round(rng.uniform(-5, -1), 3))
    yield {"P": model, "policy": [[1.0]] * 3, "gamma": _sample_gamma(rng), "theta": FINE_THETA}


@also_public
def test_optimal_values(rng: Generator) -> Iterator[Case]:
    return map(_remove_policy, test_policy_values(rng))


def test_optimal_values_settle(rng: Generator) -> Iterator[Case]:
    return map(_remove_policy, test_policy_values_settle(rng))


@also_public
def test_greedy_rows(rng: Generator) -> Iterator[Case]:
    # A small model has few policies, so it takes many cases to rule out guessing.
    for size in (*MODEL_SIZES, (6, 4), (6, 3)):
        while True:
            model = _sample_model(rng, *size)
            values = _sample_values(rng, size[0])
            gamma = _sample_gamma(rng)
            if _has_unique_best_actions(model, values, gamma):
                yield {"P": model, "V": values, "gamma": gamma}
                break


def test_tied_rows(rng: Generator) -> Iterator[Case]:
    for case in test_greedy_rows(rng):
        yield case | {"P": add_duplicate_action(case["P"])}


@also_public
def test_rounds(rng: Generator) -> Iterator[Case]:
    for size in (4, 3), (5, 3):
        while True:
            model = _sample_model(rng, *size)
            initial_policy = _sample_policy(rng, *size)
            gamma = _sample_gamma(rng)
            P = as_model(model)
            policies = policy_iteration(P, initial_policy, gamma, 1e-7)
            policy_values = (evaluate_policy(P, policy, gamma, 1e-7) for policy in policies)
            if all(_has_unique_best_actions(model, values, gamma) for values in policy_values):
                yield {"P": model, "policy": initial_policy, "gamma": gamma, "theta": FINE_THETA}
                break


def _sample_lookahead_cases(rng: Generator, termination_probability: float) -> Iterator[Case]:
    for size in MODEL_SIZES:
        model = _sample_model(rng, *size, termination_probability)
        values = _sample_values(rng, size[0])
        yield {"P": model, "V": values, "state": rng.integers(size[0]), "gamma": _sample_gamma(rng)}


def _sample_model(
    rng: Generator, n_states: int, n_actions: int, termination_probability: float = 0.25
) -> ModelTable:
    def sample_outcomes() -> list[tuple[float, int, float, bool]]:
        probabilities = [[1.0], [0.25, 0.75], [0.5, 0.2, 0.3]][rng.integers(3)]
        return [
            (
                probability,
                int(rng.integers(n_states)),
                round(rng.normal(0, 5), 3),
                rng.random() < termination_probability,
            )
            for probability in probabilities
        ]

    return [[sample_outcomes() for _ in range(n_actions)] for _ in range(n_states)]


def _sample_policy(rng: Generator, n_states: int, n_actions: int) -> np.ndarray:
    """Sample positive probabilities in sixteenths, so that each row sums to exactly 1."""
    extra_counts = rng.multinomial(16 - n_actions, [1 / n_actions] * n_actions, n_states)
    return (1 + extra_counts) / 16


def _sample_values(rng: Generator, n_states: int) -> np.ndarray:
    return rng.normal(0, 8, n_states).round(2)


def _sample_gamma(rng: Generator) -> float:
    return round(rng.uniform(0.4, 0.8), 2)


def _remove_policy(case: Case) -> Case:
    return {name: value for name, value in case.items() if name != "policy"}


def _has_unique_best_actions(model: ModelTable, values: np.ndarray, gamma: float) -> bool:
    sorted_values = np.sort(
        [action_values(as_model(model), values, state, gamma) for state in range(len(model))]
    )
    return bool((sorted_values[:, -1] - sorted_values[:, -2]).min() > MIN_ACTION_GAP)
