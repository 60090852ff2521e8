"""Compares the `cliff_walking` solution with Gymnasium and with Sutton and Barto."""

import inspect
from statistics import fmean

import gymnasium as gym
import pytest

from tests.support import BUNDLED_ASSIGNMENTS, import_solution

solution = import_solution("cliff_walking")


def test_step_matches_gymnasium():
    transitions = gym.make("CliffWalking-v1").unwrapped.P
    for state in range(solution.START + 1):
        for action in range(4):
            [(_, next_state, reward, done)] = transitions[state][action]
            assert solution.cliff_step(state, action) == (next_state, 0 if done else reward, done)


def test_final_return_matches_example_6_6():
    def measure_final_return(seed):
        agent = solution.SarsaAgent(48, 4, alpha=0.5, gamma=1, epsilon_decay=False, seed=seed)
        return fmean(agent.train(gym.make("CliffWalking-v1"), 500)[-200:])

    assert fmean(map(measure_final_return, range(6))) == pytest.approx(-26, abs=4)


def test_agent_prints_its_policy_and_values(capsys):
    agent = solution.SarsaAgent(48, 4)
    agent.train(gym.make("CliffWalking-v1"), 500)
    agent.visualize_policy()
    agent.print_q_values_sample()
    lines = capsys.readouterr().out.splitlines()
    assert lines[3] == "↑ C C C C C C C C C C G"
    assert lines[2].endswith("↓")
    assert lines[5].split() == ["36", *(f"{value:.2f}" for value in agent.Q[36])]


def test_all_solutions_define_the_same_epsilon_greedy():
    """Every solution must be a complete submission, so every one contains a copy."""
    modules = [
        import_solution(assignment.name)
        for assignment in BUNDLED_ASSIGNMENTS
        if "epsilon_greedy" in assignment.exercise_names
    ]
    assert len({inspect.getsource(module.epsilon_greedy) for module in modules}) == 1
