"""Figures of a policy gradient's components: the softmax, its log-gradient and the returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sarsalab.notebook.dials import between, integer_between
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import BLUE, ORANGE, create_panels, shown
from sarsalab.notebook.kernel import words, yours

PREFERENCE_SPEC = between(-100, 100)  # also for the factors that scale a preference or gradient
INITIAL_THETA = [[0.0], [0.5], [-0.5]]
N_ACTIONS = len(INITIAL_THETA)


@experiment("softmax", preferences=PREFERENCE_SPEC, scale=PREFERENCE_SPEC)
def show_softmax(preferences: Sequence[float], scale: Sequence[float] = (1,)) -> None:
    """Plot your `softmax` of `preferences`, multiplied by each factor in `scale`."""
    alt = words("Bars of each action's chance, for each scale.", "每个倍数下各动作概率的柱状图。")
    with shown(9, 2.5, alt) as figure:
        panels = create_panels(figure, len(scale), sharey=True)
        for axes, factor in zip(panels, scale, strict=True):
            scaled_preferences = factor * np.array(preferences, dtype=float)
            labels = [
                f"{action}\nh={value:zg}"  # z turns -0 into 0
                for action, value in enumerate(scaled_preferences)
            ]
            bars = axes.bar(labels, yours("softmax")(scaled_preferences), color=BLUE)
            axes.bar_label(bars, fmt="%.2f")
            axes.set(title=f"× {factor:g}", xlabel=words("action", "动作"), ylim=(0, 1.12))
        panels[0].set_ylabel(words("chance", "概率"))


@experiment(
    "log_gradient",
    action=integer_between(0, N_ACTIONS - 1),
    push=PREFERENCE_SPEC,
    times=integer_between(1, 1000),
)
def nudge(action: int, push: Sequence[float], times: int = 30) -> None:
    """Plot the action probabilities during repeated steps along your `log_gradient`.

    Args:
        action: The action whose log-probability is differentiated.
        push: The step sizes to compare. A negative one makes `action` less likely.
        times: The number of steps.
    """
    features = np.array([0])
    alt = words("The three actions' chances, push after push.", "三个动作的概率随每次推动的变化。")
    with shown(8, 2.8, alt) as figure:
        panels = create_panels(figure, len(push), sharey=True)
        for axes, step_size in zip(panels, push, strict=True):
            thetas = [np.array(INITIAL_THETA)]
            for _ in range(times):
                gradient = np.asarray(yours("log_gradient")(thetas[-1], features, action))
                thetas.append(thetas[-1] + step_size * gradient)
            probabilities = [yours("action_chances")(theta, features) for theta in thetas]
            lines = axes.plot(probabilities, lw=2)
            axes.set_title(f"push = {step_size:g}")
            axes.set(xlabel=words("pushes", "推动次数"), ylim=(-0.03, 1))
        panels[0].set_ylabel(words("chance", "概率"))
        labels = [words(f"action {index}", f"动作 {index}") for index in range(N_ACTIONS)]
        figure.legend(lines, labels, loc="outside right center")


@experiment("discounted_returns", rewards=between(-10_000, 10_000))
def show_returns(rewards: Sequence[float], gamma: Sequence[float] = (1,)) -> None:
    """Plot your `discounted_returns` of one episode's `rewards`, for each `gamma`."""
    steps = range(len(rewards))
    alt = words(
        "Bars of each step's return, with its reward.", "各步回报的柱状图，以及各步的奖励。"
    )
    with shown(9, 2.6, alt) as figure:
        panels = create_panels(figure, len(gamma), sharey=True)
        for axes, discount_rate in zip(panels, gamma, strict=True):
            returns = yours("discounted_returns")(np.array(rewards, dtype=float), discount_rate)
            bars = axes.bar(steps, returns, color=BLUE)
            [dots] = axes.plot(steps, rewards, "o", color=ORANGE, mec="white", clip_on=False)
            axes.set(title=f"γ = {discount_rate:g}", xlabel=words("step t", "步 t"))
            axes.locator_params(axis="x", integer=True)
        labels = [words("return", "回报"), words("reward", "奖励")]
        handles: list[Any] = [bars, dots]  # Matplotlib's annotations omit BarContainer
        figure.legend(handles, labels, loc="outside right center")
