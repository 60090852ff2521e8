"""Figures of a single bandit problem, arm or update."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sarsalab.notebook.dials import BOOLEAN, COUNT, integer_between
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import (
    BLUE,
    GREY,
    ORANGE,
    TEXT_COLOR,
    create_panels,
    shown,
    validate_series_count,
)
from sarsalab.notebook.kernel import CellError, words, yours

from .parameters import CONFIDENCE_SPEC, REWARD_SPEC, STEP_SIZE_SPEC
from .testbed import N_ARMS, Testbed


@experiment(arms=integer_between(0, N_ARMS - 1), reveal=BOOLEAN)
def play(arms: Sequence[int], reveal: bool = False, seed: int = 0) -> None:
    """Pull arms by hand, and plot their rewards.

    Args:
        arms: The arms to pull, in order.
        reveal: Whether to plot each arm's true value too.
        seed: Selects the bandit problem.
    """
    testbed = Testbed(seed, len(arms))
    rewards = [testbed.pull(arm) for arm in arms]
    mean_reward = np.mean(rewards)
    alt = words("The rewards that each arm has paid.", "各个臂给出的奖励。")
    with shown(8, 3.2, alt) as figure:
        axes = figure.subplots()
        axes.axhline(0, color=GREY, lw=0.5)
        axes.plot(arms, rewards, "o", alpha=0.7, label=words("a reward", "一次奖励"))
        if reveal:
            label = words("true value", "真实价值")
            axes.plot(testbed.true_values[0], "_", color=ORANGE, ms=28, mew=3, label=label)
        axes.set_title(
            words(
                f"Pulls: {len(arms)}.  Mean reward: {mean_reward:.2f}",
                f"拉动 {len(arms)} 次，平均奖励 {mean_reward:.2f}",
            )
        )
        axes.set(xlabel=words("arm", "臂"), ylabel=words("reward", "奖励"))
        axes.set(xticks=range(N_ARMS), xlim=(-0.5, N_ARMS - 0.5))
        figure.legend(loc="outside right center", markerscale=0.8)


@experiment("update_estimate", alpha=STEP_SIZE_SPEC, jump=REWARD_SPEC)
def follow_one_arm(alpha: Sequence[float | None], jump: float = 0.0, steps: int = 300) -> None:
    """Plot your `update_estimate` as it tracks one arm, whose true value starts at 1.

    Args:
        alpha: The step sizes to compare. None selects the sample average.
        jump: The increase in the true value halfway through.
        steps: The number of pulls.
    """
    validate_series_count(len(alpha))
    update_estimate = yours("update_estimate")
    pull_counts = np.arange(1, steps + 1)
    true_values = np.where(pull_counts > steps / 2, 1 + jump, 1)
    rewards = np.random.default_rng(0).normal(true_values)
    alt = words("Estimates of one arm's value over time.", "一个臂的估计值随时间的变化。")
    with shown(8, 3.3, alt) as figure:
        axes = figure.subplots()
        axes.plot(pull_counts, rewards, ".", color="#cccccc", ls="", label=words("rewards", "奖励"))
        label = words("true value", "真实价值")
        axes.plot(pull_counts, true_values, "-", color=TEXT_COLOR, lw=1, label=label)
        for step_size in alpha:
            estimates = [0.0]
            for pull_count, reward in enumerate(rewards, start=1):
                estimates.append(update_estimate(estimates[-1], reward, pull_count, step_size))
            label = f"α = {step_size}" if step_size else words("sample average", "样本平均")
            axes.plot(pull_counts, estimates[1:], lw=2, label=label)
        axes.set(xlabel=words("pulls", "拉动次数"), ylabel=words("estimate", "估计值"))
        figure.legend(loc="outside upper center", ncols=4)


@experiment("epsilon_greedy_bandit", steps=integer_between(1, 5000))
def watch(epsilon: Sequence[float], steps: int = 300, seed: int = 0) -> None:
    """Plot the arm that your agent pulls at each step of one run, for each `epsilon`."""
    train = yours("epsilon_greedy_bandit")
    alt = words("The arm pulled at each step.", "每一步拉动的臂。")
    with shown(9, 3, alt) as figure:
        panels = create_panels(figure, len(epsilon), sharey=True)
        for axes, exploration_rate in zip(panels, epsilon, strict=True):
            testbed = Testbed(seed, steps)
            train(testbed.pull, N_ARMS, steps, exploration_rate, np.random.default_rng(seed))
            true_values = testbed.true_values[0]
            band = axes.axhline(int(true_values.argmax()), color=ORANGE, alpha=0.35, lw=13)
            axes.plot(range(1, steps + 1), testbed.pulled_arms, "|", ls="", color=BLUE)
            axes.set(title=f"ε = {exploration_rate:g}", xlabel=words("step", "步数"))
        arm_labels = [f"{arm} ({value:+.1f})" for arm, value in enumerate(true_values)]
        panels[0].set_yticks(range(N_ARMS), arm_labels)
        panels[0].set(ylabel=words("arm (true value)", "臂（真实价值）"), ylim=(-0.6, N_ARMS - 0.4))
        figure.legend([band], [words("the best arm", "最优的臂")], loc="outside upper right")


@experiment("ucb_scores", estimates=REWARD_SPEC, counts=COUNT, c=CONFIDENCE_SPEC)
def show_bounds(estimates: Sequence[float], counts: Sequence[int], c: Sequence[float]) -> None:
    """Plot your `ucb_scores` for the next step.

    Args:
        estimates: Each arm's estimated value.
        counts: The number of times that each arm has been pulled.
        c: The exploration coefficients to compare.

    Raises:
        CellError: If `estimates` and `counts` differ in length.
    """
    if len(estimates) != len(counts):
        raise CellError(words("Give one count for each estimate.", "请为每个估计值给出一个计数。"))
    ucb_scores = yours("ucb_scores")
    values = np.array(estimates, dtype=float)
    arms = np.arange(len(counts))
    next_step = sum(counts) + 1
    alt = words("Each arm's estimate and upper bound.", "每个臂的估计值和置信上界。")
    with shown(9, 3, alt) as figure:
        for axes, confidence in zip(create_panels(figure, len(c), sharey=True), c, strict=True):
            bounds = np.array(ucb_scores(values, np.array(counts), next_step, confidence))
            bars = axes.bar(arms, bounds - values, width=0.4, bottom=values, color=ORANGE)
            [dots] = axes.plot(arms, values, "o", ls="", color=BLUE, ms=9)
            axes.use_sticky_edges = False
            axes.set_xticks(arms, [f"{arm}\nN={count}" for arm, count in enumerate(counts)])
            selected_arm = bounds.argmax()
            axes.set_title(
                words(
                    f"c = {confidence:g}: pulls arm {selected_arm}",
                    f"c = {confidence:g}：选 {selected_arm} 号臂",
                )
            )
        labels = [words("estimate", "估计值"), words("bonus", "加分")]
        handles: list[Any] = [dots, bars]  # Matplotlib's annotations omit BarContainer
        figure.legend(handles, labels, loc="outside right center")


@experiment(
    "update_preferences",
    preferences=REWARD_SPEC,
    arm=integer_between(0, 99),
    reward=REWARD_SPEC,
    baseline=REWARD_SPEC,
)
def show_push(
    preferences: Sequence[float], arm: int, reward: float, baseline: Sequence[float], alpha: float
) -> None:
    """Plot the arms' probabilities before and after one call of your `update_preferences`.

    Args:
        preferences: Each arm's preference before the update.
        arm: The arm that was pulled.
        reward: The reward that it gave.
        baseline: The baselines to compare.
        alpha: The step size.

    Raises:
        CellError: If `arm` is not an index of `preferences`.
    """
    last_arm = len(preferences) - 1
    if arm > last_arm:
        raise CellError(
            words(f"arm must be from 0 to {last_arm}.", f"arm 必须在 0 到 {last_arm} 之间。")
        )
    arms = np.arange(len(preferences))
    softmax = yours("softmax")
    alt = words("Each arm's chance before and after an update.", "一次更新前后各臂的概率。")
    with shown(9, 2.8, alt) as figure:
        panels = create_panels(figure, len(baseline), sharey=True)
        for axes, value in zip(panels, baseline, strict=True):
            updated_preferences = np.array(preferences, dtype=float)
            yours("update_preferences")(updated_preferences, arm, reward, value, alpha)
            before = 100 * np.array(softmax(np.array(preferences, dtype=float)))
            after = 100 * np.array(softmax(updated_preferences))
            axes.bar(arms - 0.2, before, width=0.4, color=GREY, label=words("before", "更新前"))
            axes.bar(arms + 0.2, after, width=0.4, color=BLUE, label=words("after", "更新后"))
            axes.set(title=words(f"baseline {value:g}", f"基线 {value:g}"), xticks=arms)
            axes.set_xlabel(words(f"arm ({arm} was pulled)", f"臂（拉动的是 {arm} 号）"))
        panels[0].set_ylabel(words("chance (%)", "概率（%）"))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
