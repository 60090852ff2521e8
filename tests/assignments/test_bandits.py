"""Compares the `bandits` solution with chapter 2 of Sutton and Barto, on the lesson's testbed."""

import importlib
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from tests.support import BUNDLED_ASSIGNMENTS, import_solution

solution = import_solution("bandits")
lab = BUNDLED_ASSIGNMENTS["bandits"].import_module("assignments", "lab")
testbed = importlib.import_module(f"{lab.__name__}.testbed")


class Curves(NamedTuple):
    """Means over all runs, by step."""

    rewards: np.ndarray
    optimal_rates: np.ndarray


@cache
def run_bandits(method, parameter, *, runs, steps=1000, mean_reward=0.0, drift=0.0, **options):
    algorithm = getattr(solution, f"{method}_bandit")
    bandits = [testbed.Testbed(seed, steps, mean_reward, drift) for seed in range(runs)]
    for seed, bandit in enumerate(bandits):
        if method != "ucb":
            options["rng"] = np.random.default_rng(seed)
        algorithm(bandit.pull, 10, steps, parameter, **options)
    return Curves(
        *np.mean([(bandit.get_rewards(), bandit.get_optimal_mask()) for bandit in bandits], axis=0)
    )


@pytest.mark.slow
@pytest.mark.parametrize(("epsilon", "published_rate"), [(0.1, 0.8), (0.0, 1 / 3)])
def test_optimal_action_rate_matches_figure_2_2(epsilon, published_rate):
    rates = run_bandits("epsilon_greedy", epsilon, runs=300).optimal_rates
    assert rates[-50:].mean() == pytest.approx(published_rate, abs=0.06)


@pytest.mark.slow
def test_optimistic_initial_values_match_figure_2_3():
    optimistic = run_bandits("epsilon_greedy", 0.0, runs=150, initial=5, alpha=0.1).optimal_rates
    realistic = run_bandits("epsilon_greedy", 0.1, runs=150, alpha=0.1).optimal_rates
    assert optimistic[:100].mean() < realistic[:100].mean()
    assert optimistic[-50:].mean() == pytest.approx(0.85, abs=0.06)
    assert realistic[-50:].mean() == pytest.approx(0.76, abs=0.06)


@pytest.mark.slow
def test_ucb_outperforms_epsilon_greedy_as_in_figure_2_4():
    ucb_rewards = run_bandits("ucb", 2.0, runs=300).rewards
    greedy_rewards = run_bandits("epsilon_greedy", 0.1, runs=300).rewards
    assert ucb_rewards[-200:].mean() - greedy_rewards[-200:].mean() == pytest.approx(0.1, abs=0.05)


def test_ucb_reward_peaks_at_step_11_as_in_figure_2_4():
    rewards = run_bandits("ucb", 2.0, runs=1000, steps=14).rewards
    assert rewards.argmax() == 10
    assert rewards[10] == pytest.approx(1.1, abs=0.1)


def test_gradient_bandit_needs_a_baseline_as_in_figure_2_5():
    def measure_final_rate(use_baseline):
        curves = run_bandits(
            "gradient", 0.1, runs=30, steps=500, mean_reward=4.0, use_baseline=use_baseline
        )
        return curves.optimal_rates[-50:].mean()

    assert measure_final_rate(use_baseline=True) > 0.7
    assert measure_final_rate(use_baseline=False) < 0.5


def test_constant_step_size_tracks_a_nonstationary_bandit_as_in_exercise_2_5():
    def measure_final_rate(alpha):
        curves = run_bandits("epsilon_greedy", 0.1, runs=20, steps=2500, drift=0.05, alpha=alpha)
        return curves.optimal_rates[-500:].mean()

    assert measure_final_rate(alpha=0.1) > measure_final_rate(alpha=None) + 0.1


def test_expected_preference_update_is_the_gradient_of_the_expected_reward():
    values = np.array([1.0, -2.0, 4.0])
    initial = np.array([0.5, 1.0, -0.3])
    updated_by_arm = np.tile(initial, (3, 1))
    for arm, preferences in enumerate(updated_by_arm):
        solution.update_preferences(preferences, arm, values[arm], baseline=7.0, alpha=1.0)
    numerical_gradient = [
        (solution.softmax(initial + delta) - solution.softmax(initial - delta)) @ values / 2e-6
        for delta in 1e-6 * np.eye(3)
    ]
    mean_update = solution.softmax(initial) @ (updated_by_arm - initial)
    assert mean_update == pytest.approx(numerical_gradient, abs=1e-6)
