"""Hidden cases of `mountain_car`. Each generator is named after its check."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from sarsalab.rl import Case, also_public

from ..autograder.car_interceptor import FLAG, NEAR_FLAG, A, make_car_episode
from ..autograder.test_rollout import make_rollout_case
from ..autograder.test_step import make_step_case
from ..autograder.test_tile_coder import make_coder_case
from ..autograder.test_update import make_update_case
from ..autograder.training import make_trial
from .solution import X_MAX, X_MIN, mountain_car_step


@also_public
def test_motion(rng: Generator) -> Iterator[Case]:
    return _sample_step_cases(rng, (-1.1, 0.4), (-0.065, 0.065))


@also_public
def test_speed_limit(rng: Generator) -> Iterator[Case]:
    yield from _sample_step_cases(rng, (-1.1, 0.4), (0.068, 0.07))
    yield from _sample_step_cases(rng, (-1.1, 0.4), (-0.07, -0.068))


@also_public
def test_left_wall(rng: Generator) -> Iterator[Case]:
    yield from _sample_step_cases(rng, (-1.2, -1.16), (-0.07, 0.01))
    yield from (make_step_case(X_MIN, v, action) for v in (0.0, -0.07, 0.02) for action in range(3))
    yield from (_make_step_to(X_MIN + gap, -0.03) for gap in (1e-7, -1e-7))
    yield from (make_step_case(X_MIN, 0.07, action) for action in range(3))


@also_public
def test_flag(rng: Generator) -> Iterator[Case]:
    yield from _sample_step_cases(rng, (0.44, 0.5), (-0.01, 0.07))
    yield from (make_step_case(X_MAX, v, action) for v in (0.0, 0.07) for action in range(3))
    yield from (_make_step_to(X_MAX + gap, 0.03) for gap in (1e-7, -1e-7))
    yield from (make_step_case(X_MAX, -0.07, action) for action in range(3))


@also_public
def test_trip(rng: Generator) -> Iterator[Case]:
    yield {"x": -0.43, "pushes": [[0, 35], [2, 38], [0, 50], [1, 5], [2, 20]]}
    yield {"x": round(rng.uniform(-0.6, -0.4), 4), "pushes": [[0, 9], [2, 9]]}


@also_public
def test_one_tiling(rng: Generator) -> Iterator[Case]:
    yield from (
        make_coder_case("grid", 1, 7),
        make_coder_case("patch", 1, 11),
        make_coder_case("grid", 1, 1),
    )
    yield make_coder_case(_sample_state_clusters(rng, 3), 1, 9)


@also_public
def test_overlaps(rng: Generator) -> Iterator[Case]:
    yield make_coder_case(_sample_state_clusters(rng, 12))


@also_public
def test_other_sizes(rng: Generator) -> Iterator[Case]:
    yield from (
        make_coder_case("patch", *sizes) for sizes in ((2, 1), (3, 7), (7, 2), (16, 3), (6, 12))
    )
    yield from (make_coder_case("grid", *sizes) for sizes in ((2, 13), (12, 2), (4,)))
    yield make_coder_case(_sample_state_clusters(rng, 3), 5, 7)


@also_public
def test_sums(rng: Generator) -> Iterator[Case]:
    for n_features, active_count in ((9, 4), (12, 8), (30, 16), (3, 3)):
        w = rng.normal(0, 30, (3, n_features)).round(4).tolist()
        yield {"w": w, "features": rng.permutation(n_features)[:active_count].tolist()}


@also_public
def test_other_shapes(rng: Generator) -> Iterator[Case]:
    for n_actions, active_count in ((1, 3), (2, 5), (5, 1), (6, 6), (1, 1)):
        w = rng.normal(0, 30, (n_actions, 6)).round(4).tolist()
        yield {"w": w, "features": rng.permutation(6)[:active_count].tolist()}


@also_public
def test_ordinary_update(rng: Generator) -> Iterator[Case]:
    yield from _sample_update_cases(rng, shares_tiles=False, done=False)
    yield make_update_case([[1.0, -2e4], [3e4, 5.0]], [0], 1, 5e3, [1], 0, False, 0.5, 0.5)
    yield make_update_case([[1.0, 2.0], [3.0, 5.0]], [0], 1, -1.0, [1], 0, False, 0.7, 0.0)
    yield make_update_case([[1.0, 2.0], [3.0, 5.0]], [0], 1, 1.00001, [1], 0, False, 0.01, 1.0)


@also_public
def test_shared_tiles(rng: Generator) -> Iterator[Case]:
    for case in _sample_update_cases(rng, shares_tiles=True, done=False):
        yield from (case, case | {"next_action": case["action"]})


@also_public
def test_last_update(rng: Generator) -> Iterator[Case]:
    for case in _sample_update_cases(rng, shares_tiles=True, done=True):
        yield from (case, case | {"next_features": None, "next_action": None})


@also_public
def test_updates(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, [9, 1, 20, 5] * 3, n_tilings=3, alpha=0.7, epsilon=0.4)
    yield _sample_trial(rng, [12] * 3, n_tilings=16, alpha=0.95, epsilon=1.0)
    yield _sample_trial(rng, [6] * 3, n_tilings=1, alpha=0.1, epsilon=0.1)
    # The weights fall below -100, which exposes clipping.
    yield make_trial([make_car_episode(*[A] * 500, FLAG)], n_tilings=1, alpha=1.0)


@also_public
def test_choices(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, [15, 1, 1, 8] * 5, n_tilings=4)


@also_public
def test_max_steps(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, [7, 3, 9, 12], max_steps=9, epsilon=0.5, runs=3)
    yield _sample_trial(rng, [30, 25, 4], max_steps=25, n_tilings=2, runs=2)


@also_public
def test_step_counts(rng: Generator) -> Iterator[Case]:
    yield _sample_trial(rng, [4, 1, 9, 6, 2], max_steps=6, n_tilings=2)


@also_public
def test_greedy_drive(rng: Generator) -> Iterator[Case]:
    for n_tilings in (1, 8, 3):
        values = (rng.integers(-40, 10, (3, 3)) / 4).tolist()
        route = rng.integers(3, size=25).tolist()
        yield make_rollout_case(
            route,
            reaches_goal=True,
            values=values,
            n_tilings=n_tilings,
            seed=int(rng.integers(1, 1000)),
        )
    yield make_rollout_case([0, 1, 2] * 150, reaches_goal=True, n_tilings=2)


@also_public
def test_step_limit(rng: Generator) -> Iterator[Case]:
    for max_steps in (1, 7):
        yield make_rollout_case(
            rng.integers(3, size=max_steps + 1).tolist(), reaches_goal=False, max_steps=max_steps
        )
    yield make_rollout_case([0, 1] * 516, reaches_goal=False, n_tilings=1, max_steps=1031)


def _sample_step_cases(
    rng: Generator, x_range: tuple[float, float], v_range: tuple[float, float]
) -> Iterator[Case]:
    for index in range(15):
        yield make_step_case(
            round(rng.uniform(*x_range), 3), round(rng.uniform(*v_range), 4), index % 3
        )


def _make_step_to(target: float, v: float) -> Case:
    """Create a step that would end at the position `target` if there were no bounds."""
    x = target - v
    for _ in range(9):
        x = target - mountain_car_step(x, 0.0, 1)[1] - v
    step_case: Case = make_step_case(float(x), v, 1)
    return step_case


def _sample_update_cases(rng: Generator, shares_tiles: bool, done: bool) -> Iterator[Case]:
    for n_actions, active_count in ((3, 1), (2, 2), (3, 4), (5, 3), (3, 8), (1, 5), (4, 2)):
        w = rng.normal(0, 4, (n_actions, 2 * active_count + 1)).round(1).tolist()
        order = rng.permutation(2 * active_count + 1).tolist()
        start = active_count // 2 if shares_tiles else active_count
        action, next_action = rng.integers(n_actions, size=2).tolist()
        reward = round(rng.normal(0, 3), 1)
        alpha, gamma = rng.uniform(0.05, 1, 2).round(3)
        features = order[:active_count]
        next_features = order[start : start + active_count]
        yield make_update_case(
            w, features, action, reward, next_features, next_action, done, alpha, gamma
        )


def _sample_trial(rng: Generator, lengths: list[int], **settings: Any) -> Case:
    """Sample episodes over a few states that share tiles, truncating each at `max_steps`."""
    states = [NEAR_FLAG, A, *_move_off_edges(rng.uniform([-0.7, -0.02], [-0.4, 0.02], (3, 2)))]
    max_steps = settings.get("max_steps", max(lengths))
    script = []
    for length in lengths:
        route = [A, *(states[index] for index in rng.integers(5, size=length - 1)), FLAG]
        script.append(make_car_episode(*route[: max_steps + 1]))
    sampled_trial: Case = make_trial(script, **settings)
    return sampled_trial


def _sample_state_clusters(rng: Generator, count: int) -> list[list[float]]:
    centers = rng.uniform([-1.1, -0.06], [0.4, 0.06], (count, 1, 2))
    offsets = rng.uniform([-0.1, -0.01], [0.1, 0.01], (count, 8, 2))
    return _move_off_edges((centers + offsets).reshape(-1, 2))


def _move_off_edges(states: np.ndarray) -> list[list[float]]:
    """Set the last digits so that, at the sizes in use, no tile's edge is within 1e-9."""
    shifted_states: list[list[float]] = (states.round(5) + 1.7e-8).round(9).tolist()
    return shifted_states
