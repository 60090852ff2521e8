"""Declares the loops with linear function approximation: `n_step_sarsa` and `sarsa_lambda`."""

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import MountainCarEnv

from sarsalab.rl import (
    Episode,
    Language,
    Loop,
    ResultFigure,
    Run,
    Text,
    Training,
    Trial,
    World,
    epsilon_greedy_by,
    greedy_actions,
    walk,
)

from .figures import plot_car_policy
from .tiles import (
    CELLS_PER_SIDE,
    N_FEATURES,
    TILES_BY_CELL,
    find_cell,
    get_cell_corner,
    tile_features,
)

N_ACTIONS = 3
EVALUATION_EPISODES = 10
EVALUATION_MAX_STEPS = 400
MAX_INTERNED_INT = 256  # Up to Python 3.14. Later versions intern more.
PLOT_COLUMNS = 11
# The policy figure shows every sixth cell, with the highest velocity in the top row.
PLOTTED_CELLS = np.arange(CELLS_PER_SIDE**2).reshape(CELLS_PER_SIDE, -1)[-2::-6, 1::6].ravel()
# Ties and zeros would hide mistakes, so there are none, even in state 3, where episodes end.
# Adjacent states share a feature.
DEFAULT_SETTINGS: dict[str, Any] = {
    "w": [[1.0, 2.0, 6.0, -9.0, 4.0], [4.0, 0.5, -3.0, -2.0, 5.0]],
    "features": [[0, 1], [1, 2], [2, 3], [3, 4]],
    "alpha": 0.5,
    "gamma": 0.8,
    "epsilon": 1.0,
}
LEARNED_OUTPUTS = ("learnt", "w")

CHOICES_TITLE = Text(
    "Each action is chosen for the state reached, before the update, from the latest weights.",
    "每个动作都针对刚到达的状态、在更新之前、依据最新的权重来选择。",
)
CURVE_TITLE = Text(
    "On the hill, the episodes shorten as they should.", "在山坡上，回合像应有的那样越来越短。"
)
POLICY_TITLE = Text(
    "The learnt greedy policy drives the car to the flag.", "学到的贪心策略能把小车开到旗子处。"
)


class _UninternedInt(int):
    """An integer that exposes a comparison with `is` in every version of Python."""


def make_linear_trial(script: list[Episode], runs: int = 1, **overrides: Any) -> Trial:
    """Create a trial for a linear loop.

    Args:
        script: The scripted episodes.
        runs: The number of seeds.
        **overrides: Replacements for `DEFAULT_SETTINGS`. A table `Q` replaces both "w" and
            "features": each state then has one feature of its own, and those action values.
            `episodes` lists the number of episodes in each of several calls.

    Returns:
        The trial.
    """
    if Q := overrides.pop("Q", None):
        overrides["w"] = [list(column) for column in zip(*Q, strict=True)]
        overrides["features"] = [[state] for state in range(len(Q))]
    settings = DEFAULT_SETTINGS | overrides
    return Trial(script=script, n_actions=len(settings["w"]), settings=settings, runs=runs)


def make_linear_loop(
    name: str, parameter: str, trial_value: float, training_settings: dict[str, float]
) -> Loop:
    """Declare an exercise that learns linear weights.

    Args:
        name: The exercise's name.
        parameter: The parameter that is specific to the algorithm, "n" or "lam".
        trial_value: That parameter's default value in scripted trials.
        training_settings: The settings of the full run on Mountain Car.

    Returns:
        The loop.
    """
    trial_defaults: dict[str, Any] = {parameter: trial_value}
    training = Training(
        settings={**training_settings, "gamma": 1.0, "epsilon": 0.0},
        env=lambda code: _make_discretized_car(),
        n_actions=N_ACTIONS,
        max_steps=20_000,
        window=5,
        counts_steps=True,
        outputs=LEARNED_OUTPUTS,
        arrives=_can_reach_goal,
        plot=_plot_policy,
    )
    return Loop(
        name,
        partial(_call_loop, name, parameter),
        partial(make_linear_trial, **trial_defaults),
        epsilon_greedy_by("epsilon_greedy"),
        training,
        update_delay=lambda settings: settings.get("n", 1) - 1,
        tables=["features"],
        has_traces=parameter == "lam",
        rows=_map_states_to_rows,
    )


def _call_loop(
    name: str, parameter: str, code: ModuleType, world: World, **settings: Any
) -> dict[str, Any]:
    """Run the loop. Without the settings "w" and "features", the states are Mountain Car cells."""
    w = np.array(settings.get("w", np.zeros((N_ACTIONS, N_FEATURES))), dtype=float)
    if settings["seed"] % 2:
        # A transposed array has this layout too. `ravel` then returns a copy, not a view.
        w = np.asfortranarray(w)
    is_car = "features" not in settings
    feature_table = TILES_BY_CELL if is_car else np.asarray(settings["features"])
    env: gym.Env[Any, Any] = world.env(len(feature_table))
    if is_car:  # The loop receives states as arrays, as it does in the lesson.
        observation_space = MountainCarEnv().observation_space
        env = gym.wrappers.TransformObservation(env, get_cell_corner, observation_space)

    def get_features(state: Any) -> np.ndarray:
        return tile_features(state) if is_car else np.array(feature_table[state])

    world.show(
        lambda: w, lambda weights, state, action: weights[action, feature_table[state]].sum()
    )
    hyperparameters = [settings[key] for key in (parameter, "alpha", "gamma", "epsilon")]
    if settings.get("n", 0) > MAX_INTERNED_INT:
        hyperparameters[0] = _UninternedInt(settings["n"])
    rng = np.random.default_rng(settings["seed"])
    results = [
        getattr(code, name)(env, w, get_features, count, *hyperparameters, rng)
        for count in settings.get("episodes", [world.n_episodes])
    ]
    values = np.add.reduce(w.T[feature_table[_list_distinct_states(world.episodes)]], axis=1)
    return {"learnt": values, "w": w, "reported": results if "episodes" in settings else results[0]}


def _make_discretized_car() -> gym.Env[int, int]:
    """Create a Mountain Car whose observation is the cell index, which suffices for a replay."""
    env: gym.Env[int, int] = gym.wrappers.TransformObservation(MountainCarEnv(), find_cell, None)
    return env


def _compute_cell_policy(run: Run) -> list[int]:
    w = np.array(run["outcome"]["w"], dtype=float)
    return greedy_actions(np.add.reduce(w.T[TILES_BY_CELL], axis=1))


def _can_reach_goal(run: Run) -> bool:
    policy = _compute_cell_policy(run)
    env = _make_discretized_car()
    env.reset(seed=0)
    return any(walk(env, policy, EVALUATION_MAX_STEPS)["end"] for _ in range(EVALUATION_EPISODES))


def _plot_policy(run: Run, language: Language) -> ResultFigure:
    actions = np.take(_compute_cell_policy(run), PLOTTED_CELLS).tolist()
    figure: ResultFigure = plot_car_policy(actions, language, PLOT_COLUMNS)
    return figure


def _map_states_to_rows(episodes: Sequence[Episode]) -> dict[str, int]:
    return {str(state): row for row, state in enumerate(_list_distinct_states(episodes))}


def _list_distinct_states(episodes: Sequence[Episode]) -> list[int]:
    return list(dict.fromkeys(state for episode in episodes for state in episode["states"]))
