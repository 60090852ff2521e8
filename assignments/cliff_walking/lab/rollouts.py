"""The grid's constants, and episodes that step with the student's `cliff_step`."""

from typing import NamedTuple

import numpy as np

from sarsalab.notebook.kernel import yours

N_ROWS, N_COLUMNS = 4, 12
N_STATES = N_ROWS * N_COLUMNS
N_ACTIONS = 4
START, GOAL = 36, 47
ACTION_ARROWS = "↑→↓←"
ACTION_KEYS = "^>v<"  # how a route spells each action
OPTIMAL_ROUTE = "^>>>>>>>>>>>v"


class Transition(NamedTuple):
    """One step of an episode."""

    state: int
    action: int
    reward: float
    next_state: int
    done: bool


def run_route(route: str) -> list[Transition]:
    """Follow a string of `ACTION_KEYS` from the start, until it or the episode ends."""
    transitions = []
    state = START
    for key in route:
        transition = _take_step(state, ACTION_KEYS.index(key))
        transitions.append(transition)
        if transition.done:
            break
        state = transition.next_state
    return transitions


def run_greedy_episode(q_table: np.ndarray) -> list[Transition]:
    """Follow the student's `greedy_policy` from the start, for at most `N_STATES` steps."""
    policy = yours("greedy_policy")(q_table)
    transitions = []
    state = START
    for _ in range(N_STATES):  # a deterministic policy that needs more steps is in a cycle
        transition = _take_step(state, int(policy[state]))
        transitions.append(transition)
        if transition.done:
            break
        state = transition.next_state
    return transitions


def _take_step(state: int, action: int) -> Transition:
    next_state, reward, done = yours("cliff_step")(state, action)
    return Transition(state, action, float(reward), int(next_state), bool(done))
