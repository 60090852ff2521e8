"""The short corridor, and the exact value of each policy in it."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.patches import Rectangle

from sarsalab.notebook.dials import between
from sarsalab.notebook.experiments import experiment, show_table
from sarsalab.notebook.figures import BLUE, GREEN, GREY, LIGHT_GREY, RED, TEXT_COLOR, shown
from sarsalab.notebook.kernel import given, words, yours
from sarsalab.rl import walk

from ...autograder.environments import (
    GOAL,
    MAX_CORRIDOR_STEPS,
    RIGHT,
    SWITCHED_STATE,
    ShortCorridor,
)

OPTIMAL_PROBABILITY = 2 - math.sqrt(2)  # of going right


def corridor_features(state: int) -> np.ndarray:
    """Return the same active feature for every state, so that the agent cannot distinguish them."""
    return np.array([0])


def compute_start_value[Value: (float, np.ndarray)](right_probability: Value) -> Value:
    """Return the start state's value, by the closed-form solution of the Bellman equations."""
    value: Value = -2 * (2 - right_probability) / (right_probability * (1 - right_probability))
    return value


def compute_right_probability(theta: np.ndarray) -> float:
    """Return the probability of going right under `theta`, by the student's `action_chances`."""
    return float(yours("action_chances")(theta, corridor_features(0))[RIGHT])


def show_corridor() -> None:
    """Draw the corridor, with the direction in which each action moves."""
    cell_labels = [
        words("start", "起点"),
        words("swapped!", "左右颠倒！"),
        "",
        words("goal", "终点"),
    ]
    left_action = (words("left", "左"), RED)
    right_action = (words("right", "右"), BLUE)
    alt = words(
        "Three cells and a goal in a row. In the second cell, left and right are swapped.",
        "排成一行的三个格子和终点。在第二个格子里，左和右的效果是反的。",
    )
    with shown(6.5, 1.8, alt) as figure:
        axes = figure.subplots()
        for state, label in enumerate(cell_labels):
            color = "#8fd9b6" if state == GOAL else LIGHT_GREY
            axes.add_patch(Rectangle((state - 0.5, 0), 1, 1, fc=color, ec=TEXT_COLOR))
            axes.text(state, 0.78, label, ha="center", va="center", weight="bold")
        for state in range(GOAL):
            if state == SWITCHED_STATE:
                action_by_direction = {-1: right_action, 1: left_action}
            else:
                action_by_direction = {-1: left_action, 1: right_action}
            for direction, (label, color) in action_by_direction.items():
                tail_x = state + 0.06 * direction
                axes.arrow(tail_x, 0.42, 0.28 * direction, 0, head_width=0.07, color=color)
                axes.text(state + 0.24 * direction, 0.17, label, ha="center", color=color)
        axes.set(xlim=(-0.52, GOAL + 0.52), ylim=(-0.02, 1.02), aspect="equal")
        axes.axis("off")


@experiment("action_chances", lean=between(-4, 4))
def try_policies(lean: Sequence[float], episodes: int = 200) -> None:
    """Compare the mean returns of fixed policies with their exact values.

    Args:
        lean: Each policy's preference for right. The preference for left is 0.
        episodes: The number of episodes in each mean.
    """
    probabilities = [
        compute_right_probability(np.array([[0.0], [preference]])) for preference in lean
    ]
    mean_returns = [_estimate_start_value(probability, episodes) for probability in probabilities]
    _show_value_curve(probabilities, mean_returns)
    rows = [
        [
            words("chance of right", "向右的概率"),
            *(f"{probability:.2f}" for probability in probabilities),
        ],
        [
            words("mean return, with luck in it", "平均回报（含运气）"),
            *(f"{mean_return:.1f}" for mean_return in mean_returns),
        ],
        [
            words("exact value", "精确的价值"),
            *(f"{compute_start_value(probability):.1f}" for probability in probabilities),
        ],
    ]
    show_table(["lean", *(f"{preference:g}" for preference in lean)], rows)


def _estimate_start_value(right_probability: float, episodes: int) -> float:
    sample_action = given("sample_action")
    rng = np.random.default_rng(0)
    env = ShortCorridor()

    def select_action(_state: int) -> int:
        return int(sample_action([1 - right_probability, right_probability], rng))

    returns = [
        sum(walk(env, select_action, MAX_CORRIDOR_STEPS)["rewards"]) for _ in range(episodes)
    ]
    return float(np.mean(returns))


def _show_value_curve(probabilities: Sequence[float], mean_returns: Sequence[float]) -> None:
    optimal_value = compute_start_value(OPTIMAL_PROBABILITY)
    optimum_text = f"{OPTIMAL_PROBABILITY:.2f}, {optimal_value:.2f}".replace("-", "−")
    alt = words(
        "The start's value against the chance of going right: a hill with its top near 0.59.",
        "起点的价值随向右概率的变化：一座山峰，峰顶在 0.59 附近。",
    )
    with shown(6.5, 3.2, alt) as figure:
        axes = figure.subplots()
        grid = np.linspace(0.01, 0.99, 99)
        label = words("exact value", "精确的价值")
        axes.plot(grid, compute_start_value(grid), color=GREY, label=label)
        label = words("your policies", "你的策略")
        axes.plot(probabilities, mean_returns, "o", color=BLUE, label=label)
        label = words(f"the best: {optimum_text}", f"最优：{optimum_text}")
        axes.plot(OPTIMAL_PROBABILITY, optimal_value, "*", color=GREEN, ms=13, label=label)
        y_min = min(-100, 1.1 * min(mean_returns))
        axes.set(xlabel=words("chance of right", "向右的概率"), xlim=(0, 1))
        axes.set(ylabel=words("mean return", "平均回报"), ylim=(y_min, 0))
        axes.legend(loc="lower center")
