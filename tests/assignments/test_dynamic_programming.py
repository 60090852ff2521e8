"""Compares the `dynamic_programming` solution with Sutton and Barto, and with exact solutions."""

import importlib

import gymnasium as gym
import numpy as np
import pytest

from sarsalab.rl.models import as_model
from tests.support import BUNDLED_ASSIGNMENTS, edit_reference, grade_source, import_solution

ASSIGNMENT = BUNDLED_ASSIGNMENTS["dynamic_programming"]
solution = import_solution(ASSIGNMENT.name)
lab = ASSIGNMENT.import_module("assignments", "lab")
worlds = importlib.import_module(f"{lab.__name__}.worlds")


def make_uniform_policy(P):
    return np.full((len(P), 4), 0.25)


def test_uniform_policy_values_match_figure_3_2():
    P = as_model(worlds.make_jumps().outcomes)
    values = solution.evaluate_policy(P, make_uniform_policy(P), 0.9, 1e-6).round(1)
    assert values[:5].tolist() == [3.3, 8.8, 4.4, 5.3, 1.5]
    assert values[-5:].tolist() == [-1.9, -1.3, -1.2, -1.4, -2.0]


def test_optimal_values_match_figure_3_5():
    values = solution.value_iteration(as_model(worlds.make_jumps().outcomes), 0.9, 1e-6).round(1)
    assert values[:5].tolist() == [22.0, 24.4, 22.0, 19.4, 17.5]
    assert values[-5:].tolist() == [14.4, 16.0, 14.4, 13.0, 11.7]


def test_one_improvement_is_optimal_as_in_figure_4_1():
    P = as_model(worlds.make_corners().outcomes)
    values = solution.evaluate_policy(P, make_uniform_policy(P), 1.0, 1e-6)
    assert values[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20], abs=1e-3)
    improved_values = solution.evaluate_policy(
        P, solution.improve_policy(P, values, 1.0), 1.0, 1e-6
    )
    assert improved_values.tolist() == solution.value_iteration(P, 1.0, 1e-6).tolist()
    assert improved_values[:4].tolist() == [0, -1, -2, -3]


def test_policy_and_value_iteration_solve_frozen_lake():
    P = gym.make("FrozenLake-v1").unwrapped.P
    gamma = 0.99
    policy = solution.policy_iteration(P, make_uniform_policy(P), gamma, 1e-9)[-1]
    transition_matrix = np.zeros((16, 16))
    rewards = np.zeros(16)
    for state, action in enumerate(policy.argmax(axis=1)):
        for probability, next_state, reward, terminated in P[state][action]:
            if not terminated:
                transition_matrix[state, next_state] += probability
            rewards[state] += probability * reward
    exact_values = np.linalg.solve(np.eye(16) - gamma * transition_matrix, rewards)
    assert solution.value_iteration(P, gamma, 1e-9) == pytest.approx(exact_values, abs=1e-6)
    assert exact_values[0] == pytest.approx(0.542, abs=1e-3)


def test_deterministic_cliff_matches_cliff_walking():
    outcomes = worlds.make_cliff().outcomes
    cliff_step = import_solution("cliff_walking").cliff_step
    for state, action in np.ndindex(37, 4):
        assert outcomes[state][action] == [(1.0, *cliff_step(state, action))]


@pytest.mark.parametrize(("noise", "start_value", "edge_arrow"), [(0, -12, "→"), (0.1, -19.7, "↑")])
def test_action_noise_moves_the_optimal_path_away_from_the_cliff(noise, start_value, edge_arrow):
    world = worlds.make_cliff(noise)
    P = as_model(world.outcomes)
    values = solution.value_iteration(P, 1.0, 1e-6)
    assert values[36] == pytest.approx(start_value, abs=0.05)
    assert world.arrows[solution.improve_policy(P, values, 1.0)[28].argmax()] == edge_arrow


def test_two_array_sweeps_get_a_full_score():
    source = edit_reference(ASSIGNMENT.name, "delta = 0.0", "delta, old = 0.0, V.copy()")
    for prefix in ("@ action_values(P, ", "= action_values(P, "):
        assert prefix + "V" in source
        source = source.replace(prefix + "V", prefix + "old")
    assert grade_source(ASSIGNMENT.name, source).score == 100
