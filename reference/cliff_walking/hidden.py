"""Hidden cases of `cliff_walking`. Each generator is named after its check."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from sarsalab.rl import Case, also_public, episode

from ..autograder.test_linear_epsilon import make_epsilon_case
from ..autograder.test_sarsa_update import make_update_case
from ..autograder.training import make_trial
from .solution import CLIFF_REWARD, GOAL, START, cliff_step


def test_moves(rng: Generator) -> Iterator[Case]:
    return _iter_moves("move")


@also_public
def test_walls(rng: Generator) -> Iterator[Case]:
    return _iter_moves("wall")


@also_public
def test_cliff(rng: Generator) -> Iterator[Case]:
    return _iter_moves("cliff")


@also_public
def test_goal(rng: Generator) -> Iterator[Case]:
    """Yield moves near the goal that must not end the episode, since only one move enters it."""
    for state, action in ((23, 2), (35, 0), (35, 3), (11, 2), (22, 1)):
        yield {"state": state, "action": action}


@also_public
def test_decay(rng: Generator) -> Iterator[Case]:
    for total_episodes in (7, 1, 2, 100, 1000, 54321):
        for episode_index in {0, total_episodes // 3, total_episodes * 2 // 3}:
            yield make_epsilon_case(
                episode_index,
                total_episodes,
                round(rng.uniform(0.2, 1), 3),
                round(rng.uniform(0, 0.05), 3),
            )
    yield make_epsilon_case(999, 1000, 0.1, 0.0)


@also_public
def test_floor(rng: Generator) -> Iterator[Case]:
    for total_episodes in (4, 50, 1000):
        for episode_index in (total_episodes * 3 // 4, total_episodes - 1):
            yield make_epsilon_case(
                episode_index,
                total_episodes,
                round(rng.uniform(0.2, 0.5), 3),
                round(rng.uniform(0.13, 0.2), 3),
            )
    yield make_epsilon_case(0, 9, 0.2, 0.3)
    yield make_epsilon_case(5, 10, 1.0, 0.5)
    yield make_epsilon_case(1, 10, 0.7, 0.25)


@also_public
def test_ordinary_step(rng: Generator) -> Iterator[Case]:
    yield from _sample_update_cases(rng, done=False)
    table = rng.normal(0, 5, (48, 4)).round(2).tolist()
    yield make_update_case(table, 35, 2, 0.0, 47, 1, False, 0.3, 0.8)
    yield make_update_case(table, 25, 2, CLIFF_REWARD, 36, 0, False, 0.3, 0.8)
    yield make_update_case([[1.0, -2e4], [3e4, 5.0]], 0, 1, 5e3, 1, 0, False, 0.5, 0.5)
    yield make_update_case([[1.0, 2.0], [3.0, 5.0]], 0, 1, -1.0, 1, 0, False, 0.7, 0.0)
    yield make_update_case([[1.0, 2.0], [3.0, 5.0]], 0, 1, 3.50001, 1, 0, False, 0.01, 0.5)
    yield make_update_case([[1.0, 2.0], [3.0, 5.0]], 0, 1, 0.50001, 1, 0, False, 0.01, 0.5)


@also_public
def test_last_step(rng: Generator) -> Iterator[Case]:
    return _sample_update_cases(rng, done=True)


@also_public
def test_same_state(rng: Generator) -> Iterator[Case]:
    for case in _sample_update_cases(rng, done=False):
        yield case | {"next_state": case["state"]}
        yield case | {"next_state": case["state"], "next_action": case["action"]}


@also_public
def test_best_actions(rng: Generator) -> Iterator[Case]:
    for shape in ((7, 9), (4, 4), (1, 4), (1, 1), (5, 1), (48, 4), (60, 3)):
        yield {
            "Q": (rng.permutation(np.prod(shape)).reshape(shape) / 7 - rng.uniform(0, 9)).round(5)
        }
    yield {"Q": [[-3e18, -2e18], [0.0, 1e-9], [-5.0, -5.0 + 2e-9]]}


@also_public
def test_tied_actions(rng: Generator) -> Iterator[Case]:
    yield {"Q": rng.integers(-1, 2, (30, 4)).astype(float).tolist()}


@also_public
def test_updates(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, 3, 3, [2], alpha=0.3, gamma=0.6, runs=8)
    yield _sample_trial(rng, 5, 3, [1, 6, 15, 3] * 3, alpha=0.35, gamma=1.0, epsilon=0.5)
    yield _sample_trial(rng, 7, 6, [4, 9, 2] * 3, episodes=[5, 4], alpha=1.0, epsilon_decay=True)
    yield _sample_trial(rng, 4, 2, [7, 7], gamma=0.0)
    yield _sample_trial(rng, 50, 4, [150, 30], alpha=0.05, gamma=0.97, epsilon=0.3)
    large_table = rng.normal(0, 2e4, (4, 3)).round().tolist()  # Exposes clipping of values.
    yield make_trial([episode([0, 1, 2, 3], [-3e4, 4e4, 5])], Q=large_table)
    # The grid's goal state and cliff reward must have no special meaning in another environment.
    grid_like_episode = episode([36, 47, 40, 36, 47, 3], [0, CLIFF_REWARD, -1, 0, -1])
    yield _sample_trial(rng, 48, 4, []) | {"script": [grid_like_episode]}


@also_public
def test_choices(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, 3, 4, [12, 1, 1, 20, 5] * 4, epsilon=0.0)
    yield _sample_trial(rng, 6, 3, [2, 2], epsilon=0.0)


@also_public
def test_truncation(rng: Generator) -> Iterator[Case]:
    for end in ("truncated", "both"):
        for epsilon in (0.0, 0.7):
            case = _sample_trial(rng, 4, 3, [5, 1, 8, 3], epsilon=epsilon, gamma=0.9, runs=3)
            case["script"][0]["end"] = case["script"][3]["end"] = end
            yield case


@also_public
def test_returns(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, 5, 3, [3, 1, 8, 2, 5, 5, 1], episodes=[3, 1, 3], gamma=0.7)
    case = _sample_trial(rng, 5, 2, [4, 2, 3])
    case["script"][1]["end"] = "truncated"
    yield case


@also_public
def test_schedule(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, 5, 3, [3, 1, 8, 2, 5, 5, 1], episodes=[4, 3], epsilon_decay=True)


def _iter_moves(kind: str) -> Iterator[Case]:
    for state in range(START + 1):
        for action in range(4):
            if _classify_move(state, action) == kind:
                yield {"state": state, "action": action}


def _classify_move(state: int, action: int) -> str:
    if (state, action) == (START, 1) or (24 < state < 35 and action == 2):
        return "cliff"
    next_state, _, _ = cliff_step(state, action)
    if next_state == GOAL:
        return "goal"
    return "wall" if next_state == state else "move"


def _sample_update_cases(rng: Generator, done: bool) -> Iterator[Case]:
    for n_states, n_actions in ((2, 3), (3, 2), (3, 3), (4, 5), (5, 4), (2, 1), (9, 6)):
        table = rng.normal(0, 8, (n_states, n_actions)).round(1).tolist()
        state, next_state = rng.permutation(n_states)[:2].tolist()
        action, next_action = rng.integers(n_actions, size=2).tolist()
        reward = round(rng.normal(0, 5), 1)
        alpha, gamma = rng.uniform(0.05, 1, 2).round(3)
        yield make_update_case(
            table, state, action, reward, next_state, next_action, done, alpha, gamma
        )


def _sample_trial(
    rng: Generator, n_states: int, n_actions: int, lengths: list[int], **settings: Any
) -> Case:
    script = [
        episode(
            rng.integers(n_states, size=length + 1).tolist(),
            rng.normal(-1, 3, length).round(1).tolist(),
        )
        for length in lengths
    ]
    Q = rng.normal(0, 3, (n_states, n_actions)).round(3).tolist()
    case: Case = make_trial(script, Q=Q, **settings)
    return case
