"""Trains the student's agent under several settings, and compares its learning curves."""

from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from sarsalab.notebook.dials import COUNT, DEFAULT_SPECS, UNIT_INTERVAL
from sarsalab.notebook.experiments import (
    compute_moving_average,
    expand_settings,
    experiment,
    show_table,
    track_progress,
)
from sarsalab.notebook.figures import set_log_scale, shown
from sarsalab.notebook.kernel import words, yours
from sarsalab.notebook.runs import remembered

from .state_space import TILING_COUNT_SPEC, FeatureEncoder

DEFAULT_SETTINGS = {"n_tilings": 8, "alpha": 0.5, "epsilon": 0.0, "seed": 0, "max_steps": 2000}
SHARED_RUN_EPISODES = 100  # the length of the run that the lesson's last section shows
SMOOTHING_WINDOW = 5
TABLE_INTERVAL_ENDS = (1, 10, 20, 50, 100, 200)  # episode numbers


class TrainedAgent(NamedTuple):
    """The result of `semi_gradient_sarsa`, with the number of steps in each episode."""

    weights: np.ndarray
    tile_coder: FeatureEncoder
    steps: np.ndarray


def train_agent(episodes: int, **settings: float) -> TrainedAgent:
    """Run the student's `semi_gradient_sarsa`, or return the cached result of the same run."""
    setting_items = (DEFAULT_SETTINGS | settings).items()
    return remembered(["semi_gradient_sarsa"], _train_uncached, episodes, *setting_items)


@experiment(
    "semi_gradient_sarsa",
    alpha=DEFAULT_SPECS["alpha"],
    epsilon=UNIT_INTERVAL,
    n_tilings=TILING_COUNT_SPEC,
    max_steps=COUNT,
)
def compare(*, runs: int = 2, episodes: int = 100, **settings: Any) -> None:
    """Compare the learning curves for several values of one setting.

    Args:
        runs: The number of seeds for each value.
        episodes: The number of episodes in each run.
        **settings: Arguments of `semi_gradient_sarsa`. Exactly one must be a list of the values
            to compare.
    """
    configurations = expand_settings(settings)
    curves: dict[str, list[np.ndarray]] = {label: [] for label in configurations}
    for label, seed in track_progress(list(product(configurations, range(runs)))):
        curves[label].append(_compute_curve(episodes, {"seed": seed, **configurations[label]}))
    mean_curves = {label: np.mean(run_curves, axis=0) for label, run_curves in curves.items()}
    _show_learning_curves(mean_curves, episodes)
    _show_summary_table(mean_curves, episodes)


def _train_uncached(episodes: int, *setting_items: tuple[str, float]) -> TrainedAgent:
    weights, tile_coder, steps = yours("semi_gradient_sarsa")(episodes, **dict(setting_items))
    return TrainedAgent(np.asarray(weights), tile_coder, np.asarray(steps))


def _compute_curve(episodes: int, settings: dict[str, float]) -> np.ndarray:
    """Return each episode's steps. Default settings use a prefix of the lesson's shared run."""
    is_default = DEFAULT_SETTINGS | settings == DEFAULT_SETTINGS
    run_length = max(episodes, SHARED_RUN_EPISODES) if is_default else episodes
    return train_agent(run_length, **settings).steps[:episodes]


def _show_learning_curves(curves: dict[str, np.ndarray], episodes: int) -> None:
    episode_numbers = np.arange(1, episodes + 1)
    alt = words(
        "Learning curves, one for each setting. The table below has the numbers.",
        "每种设置一条学习曲线，数值见下表。",
    )
    with shown(8, 3.6, alt) as figure:
        axes = figure.subplots()
        for label, steps in curves.items():
            smoothed_steps = compute_moving_average(steps, SMOOTHING_WINDOW)
            [line] = axes.plot(episode_numbers, smoothed_steps, lw=2, label=label)
            axes.plot(episode_numbers, steps, "-", color=line.get_color(), lw=0.6, alpha=0.3)
        axes.set_xlabel(words("episode", "回合"))
        axes.set_ylabel(words("steps (lower is better)", "步数（越低越好）"))
        set_log_scale(axes)
        axes.locator_params(axis="x", integer=True)
        legend_title = words(
            f"thick: mean of the last {SMOOTHING_WINDOW}",
            f"粗线：最近 {SMOOTHING_WINDOW} 回合的平均",
        )
        figure.legend(loc="outside upper center", ncols=4, title=legend_title)


def _show_summary_table(curves: dict[str, np.ndarray], episodes: int) -> None:
    boundaries = [0, *(end for end in TABLE_INTERVAL_ENDS if end < episodes), episodes]
    intervals = list(pairwise(boundaries))
    headings = [str(end) if end == start + 1 else f"{start + 1}–{end}" for start, end in intervals]
    rows = [
        [label, *(f"{steps[start:end].mean():.0f}" for start, end in intervals)]
        for label, steps in curves.items()
    ]
    show_table([words("mean steps in episodes", "各回合区间的平均步数"), *headings], rows)
