"""Declares the training loop `semi_gradient_sarsa`."""

import traceback
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from sarsalab.rl import Episode, Loop, Text, Training, Trial, World, epsilon_greedy_by

from .car_interceptor import N_ACTIONS, CarInterceptor, State
from .figures import plot_car_policy
from .full_run import EXTRAS_SHAPE, PLOT_COLUMNS, record_full_run, replay_full_run
from .state_space import X_MAX


def make_trial(script: list[Episode], runs: int = 1, **settings: Any) -> Trial:
    """Create a trial in which `semi_gradient_sarsa` runs `script` with these keyword arguments."""
    assert all(episode["states"][0] == script[0]["states"][0] for episode in script), (
        "CarInterceptor requires all episodes of a script to start in the same state."
    )
    settings = {"n_episodes": len(script), **settings}
    return Trial(script=script, n_actions=N_ACTIONS, settings=settings, runs=runs)


def call_sarsa(code: ModuleType, world: World, **options: Any) -> dict[str, Any]:
    """Run `semi_gradient_sarsa` in a scripted world, and return its outputs."""

    def read_value(arrays: dict[int, np.ndarray], state: State, action: int) -> float | None:
        # This runs after training, when it is known which of the arrays holds the weights.
        weights = arrays.get(id(returned_w))
        return None if weights is None else weights[action, coder.active_features(*state)].sum()

    world.show(_find_matrices_on_stack, read_value)
    with CarInterceptor(world).patch_physics(code):
        returned_w, coder, steps = code.semi_gradient_sarsa(world.n_episodes, **options)
    world.show(lambda: {id(returned_w): returned_w}, read_value)

    w = np.asarray(returned_w)
    has_expected_shape = w.shape == (N_ACTIONS, coder.n_features)
    feature_rows = [coder.active_features(*state) for state in _list_acted_states(world.episodes)]
    values = []
    if has_expected_shape:
        values = [code.q_values(w, np.asarray(features)) for features in feature_rows]
    return {
        "learnt": values,
        # This exposes updates of unvisited tiles.
        "total": np.abs(w).sum() / max(len(feature_rows), 1),
        "reported": np.asarray(steps, dtype=float),
        "sizes": [float(coder.n_tilings), float(len(w)), float(w.size / len(w) - coder.n_features)],
        "returned": [returned_w, steps],
    }


def _find_matrices_on_stack() -> dict[int, np.ndarray]:
    """Return the callers' 2-D arrays by id. Until the loop returns, `w` is a local variable."""
    return {
        id(value): value
        for frame, _ in traceback.walk_stack(None)
        for value in frame.f_locals.values()
        if isinstance(value, np.ndarray) and value.ndim == 2
    }


def _list_acted_states(episodes: Sequence[Episode]) -> list[State]:
    """Return the distinct states in which an action was taken."""
    # That excludes the goal, which lies on a tile's edge, where correct coders may differ.
    states = (tuple(state) for episode in episodes for state in episode["states"][:-1])
    return list(dict.fromkeys(states))


def _map_states_to_rows(episodes: Sequence[Episode]) -> dict[str, int]:
    return {str(list(state)): row for row, state in enumerate(_list_acted_states(episodes))}


LOOP = Loop(
    "semi_gradient_sarsa",
    call_sarsa,
    make_trial,
    chooses=epsilon_greedy_by("epsilon_greedy"),
    rows=_map_states_to_rows,
    independent_outputs=("reported", "sizes"),
    labels={
        "total": Text(
            "The weights' sum of absolute values, per state visited:",
            "权重的绝对值之和除以到过的状态数：",
        ),
        "reported": Text("The returned `steps`:", "返回的 `steps`："),
        "sizes": Text(
            "The coder's `n_tilings`, the rows of `w`, and its columns beyond `n_features`:",
            "返回的编码器的 `n_tilings`、`w` 的行数，以及 `w` 比 `n_features` 多出的列数：",
        ),
    },
    training=Training(
        settings={"n_episodes": 20, "alpha": 1.0},  # A large step size needs the fewest steps.
        n_actions=N_ACTIONS,
        window=10,
        counts_steps=True,
        record=record_full_run,
        extras=EXTRAS_SHAPE,
        replay=replay_full_run,
        arrives=lambda run: any(x >= X_MAX for x in run["extras"]["final_positions"]),
        plot=lambda run, language: plot_car_policy(run["extras"]["policy"], language, PLOT_COLUMNS),
    ),
)
