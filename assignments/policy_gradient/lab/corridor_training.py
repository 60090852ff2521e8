"""Trains the student's algorithms in the short corridor, and plots their curves and updates."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from sarsalab.notebook.dials import UNIT_INTERVAL, between
from sarsalab.notebook.experiments import experiment, show_table, track_progress
from sarsalab.notebook.figures import (
    BLUE,
    GREY,
    LINE_STYLES,
    RED,
    create_panels,
    shown,
    validate_series_count,
)
from sarsalab.notebook.kernel import words, yours
from sarsalab.notebook.runs import FastGenerator, remembered

from ...autograder.environments import LEFT, RIGHT, ShortCorridor, make_corridor_theta
from .corridor import (
    OPTIMAL_PROBABILITY,
    compute_right_probability,
    compute_start_value,
    corridor_features,
)

GAMMA = 1.0
INITIAL_PROBABILITY = 0.05  # of going right, as under an ε-greedy policy that prefers left
# Within this distance of probability 0 or 1, episodes take hundreds of steps, so a run is stopped.
SATURATION_MARGIN = 0.005
VALUE_THRESHOLD = -15
NEGLIGIBLE_STEP_SIZE = 1e-9  # measures an episode's update without changing the policy noticeably


class Method(NamedTuple):
    """A training loop, with the step size of its policy and then of its value function, if any."""

    exercise: str
    step_sizes: tuple[float, ...]

    @property
    def label(self) -> str:
        """The method's name and policy step size, for legends and tables."""
        names = {
            "reinforce": "REINFORCE",
            "reinforce_with_baseline": words("with a baseline", "带基线"),
            "actor_critic": words("actor-critic", "行动器—评判器"),
        }
        return f"{names[self.exercise]}, α = {_format_step_size(self.step_sizes[0])}"


@experiment("reinforce", alpha=UNIT_INTERVAL)
def climb(*, alpha: Sequence[float], runs: int = 2, episodes: int = 300) -> None:
    """Compare REINFORCE's learning curves for each step size in `alpha`."""
    _compare_methods([Method("reinforce", (step_size,)) for step_size in alpha], runs, episodes)


@experiment(
    "reinforce",
    "reinforce_with_baseline",
    alpha=UNIT_INTERVAL,
    alpha_theta=UNIT_INTERVAL,
    alpha_w=UNIT_INTERVAL,
)
def race(
    *,
    alpha: Sequence[float] = (2**-13,),
    alpha_theta: Sequence[float] = (2**-9,),
    alpha_w: float = 2**-6,
    runs: int = 3,
    episodes: int = 300,
) -> None:
    """Compare REINFORCE without and with a baseline.

    Args:
        alpha: The step sizes of REINFORCE without a baseline.
        alpha_theta: The policy's step sizes with a baseline.
        alpha_w: The baseline's step size.
        runs: The number of seeds for each step size.
        episodes: The number of episodes in each run.
    """
    methods = [Method("reinforce", (step_size,)) for step_size in alpha]
    methods += [
        Method("reinforce_with_baseline", (step_size, alpha_w)) for step_size in alpha_theta
    ]
    _compare_methods(methods, runs, episodes)


@experiment(
    "reinforce_with_baseline", "actor_critic", alpha_theta=UNIT_INTERVAL, alpha_w=UNIT_INTERVAL
)
def blind_critic(
    *, alpha_theta: float = 2**-8, alpha_w: float = 2**-6, runs: int = 2, episodes: int = 250
) -> None:
    """Compare a baseline with a critic, when neither can distinguish the states."""
    exercises = ("reinforce_with_baseline", "actor_critic")
    methods = [Method(exercise, (alpha_theta, alpha_w)) for exercise in exercises]
    _compare_methods(methods, runs, episodes)


@experiment("reinforce_with_baseline", right=between(0.05, 0.95), baseline=between(-1000, 1000))
def show_pushes(*, right: float = 0.2, baseline: Sequence[float], episodes: int = 300) -> None:
    """Plot histograms of the update that one episode makes to a fixed policy.

    Args:
        right: The policy's probability of going right.
        baseline: The constant baselines to compare.
        episodes: The number of updates in each histogram.
    """
    validate_series_count(len(baseline))
    samples = [_sample_updates(right, value, episodes) for value in track_progress(baseline)]
    limit = max(np.percentile(np.abs(samples), 97), 1)
    alt = words(
        "Histograms of the push from one episode, for each baseline.",
        "每种基线下，单个回合产生的推力的直方图。",
    )
    with shown(9, 2.9, alt) as figure:
        panels = create_panels(figure, len(baseline), sharey=True)
        for axes, value, updates in zip(panels, baseline, samples, strict=True):
            axes.hist(np.clip(updates, -limit, limit), bins=31, range=(-limit, limit), color=BLUE)
            axes.axvline(0, color=GREY, lw=1)
            axes.axvline(updates.mean(), color=RED, ls="--")
            standard_error = updates.std() / math.sqrt(episodes)
            mean_text = f"{updates.mean():.0f} ± {standard_error:.0f}"
            axes.set_title(
                words(
                    f"baseline {value:g}\nmean {mean_text}, spread {updates.std():.0f}",
                    f"基线 {value:g}\n均值 {mean_text}，标准差 {updates.std():.0f}",
                )
            )
            axes.set_xlabel(words("push towards right", "向右的推力"))
        panels[0].set_ylabel(words("episodes", "回合数"))


def _sample_updates(right_probability: float, baseline: float, episodes: int) -> np.ndarray:
    """Return each episode's change in the preference for right over left, per unit step size."""
    train = yours("reinforce_with_baseline")
    env = ShortCorridor()
    rng = np.random.default_rng(0)
    initial_theta = make_corridor_theta(right_probability)
    updates = []
    for _ in range(episodes):
        theta = initial_theta.copy()
        weights = np.array([float(baseline)])
        train(env, theta, weights, corridor_features, 1, NEGLIGIBLE_STEP_SIZE, 0.0, GAMMA, rng)
        gradient = (theta - initial_theta)[:, 0] / NEGLIGIBLE_STEP_SIZE
        updates.append(gradient[RIGHT] - gradient[LEFT])
    return np.array(updates)


def _train_method(method: Method, seed: int, episodes: int) -> np.ndarray:
    """Return the probability of going right before training and after each episode."""
    train = yours(method.exercise)
    env = ShortCorridor()
    rng = FastGenerator(seed)
    theta = make_corridor_theta(INITIAL_PROBABILITY)
    parameters = [theta] if method.exercise == "reinforce" else [theta, np.zeros(1)]
    probabilities = [INITIAL_PROBABILITY]
    while len(probabilities) <= episodes and not _is_saturated(probabilities[-1]):
        train(env, *parameters, corridor_features, 1, *method.step_sizes, GAMMA, rng)
        probabilities.append(compute_right_probability(theta))
    clipped = np.clip(probabilities, SATURATION_MARGIN, 1 - SATURATION_MARGIN)
    return np.pad(clipped, (0, episodes + 1 - len(probabilities)), mode="edge")


def _is_saturated(probability: float) -> bool:
    return not SATURATION_MARGIN < probability < 1 - SATURATION_MARGIN


def _compare_methods(methods: list[Method], runs: int, episodes: int) -> None:
    validate_series_count(len(methods))
    curves = [
        remembered([method.exercise], _train_method, method, seed, episodes)
        for method, seed in track_progress(list(product(methods, range(runs))))
    ]
    probabilities = np.reshape(curves, (len(methods), runs, episodes + 1))
    _show_learning_curves(methods, probabilities)
    header = [
        words("run by run", "各次运行"),
        words(f"episodes to reach {VALUE_THRESHOLD}", f"价值达到 {VALUE_THRESHOLD} 所需回合数"),
        words("final chance of right", "最终向右的概率"),
        words("final value", "最终的价值"),
    ]
    rows = [
        [method.label, *_summarize_runs(run_curves)]
        for method, run_curves in zip(methods, probabilities, strict=True)
    ]
    show_table(header, rows)


def _show_learning_curves(methods: list[Method], probabilities: np.ndarray) -> None:
    """Plot `probabilities`, indexed by method, run and episode, and the values that they give."""
    alt = words(
        "Each run's chance of going right, and its value, by episode. The table has the numbers.",
        "每次运行中向右的概率及其价值随回合的变化，数值见下表。",
    )
    with shown(9, 3.5, alt) as figure:
        left, right = create_panels(figure, 2)
        for index, method in enumerate(methods):
            color, line_style = LINE_STYLES[index]
            curves = probabilities[index].T  # one column per run
            lines = left.plot(curves, color=color, ls=line_style, lw=1.3)
            lines[0].set_label(method.label)
            right.plot(compute_start_value(curves), color=color, ls=line_style, lw=1.3)
        left.axhline(OPTIMAL_PROBABILITY, color=GREY, lw=1, label=words("the best", "最优"))
        right.axhline(compute_start_value(OPTIMAL_PROBABILITY), color=GREY, lw=1)
        left.set(title=words("Chance of going right", "向右的概率"), ylim=(-0.02, 1.02))
        right.set(title=words("Value of the start", "起点的价值"), ylim=(-100, 0))
        for axes in (left, right):
            axes.set_xlabel(words("episode (a line for each run)", "回合（每次运行一条线）"))
        figure.legend(loc="outside upper center", ncols=4)


def _summarize_runs(run_curves: np.ndarray) -> list[str]:
    final_probabilities = run_curves[:, -1]
    return [
        ", ".join(_format_episodes_to_threshold(curve) for curve in run_curves),
        ", ".join(f"{probability:.2f}" for probability in final_probabilities),
        ", ".join(_format_final_value(probability) for probability in final_probabilities),
    ]


def _format_episodes_to_threshold(probabilities: np.ndarray) -> str:
    indices_above = np.flatnonzero(compute_start_value(probabilities) >= VALUE_THRESHOLD)
    return str(indices_above[0]) if len(indices_above) else words("not reached", "未达到")


def _format_final_value(probability: float) -> str:
    if _is_saturated(probability):
        return words("stuck", "卡住了")
    return f"{compute_start_value(probability):.1f}"


def _format_step_size(step_size: float) -> str:
    """Format a small power of two as the lesson writes it, such as 2**-13."""
    if 0 < step_size < 0.1 and math.log2(step_size).is_integer():
        return f"2**{math.log2(step_size):g}"
    return f"{step_size:g}"
