"""Compares the student's agents, averaged over many bandit problems.

Each experiment gives every agent `runs` problems of `steps` steps. `Testbed` documents `level`
and `drift`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sarsalab.notebook.dials import BOOLEAN, UNIT_INTERVAL, between, integer_between
from sarsalab.notebook.experiments import (
    compute_moving_average,
    expand_settings,
    experiment,
    show_table,
    track_progress,
)
from sarsalab.notebook.figures import create_panels, shown, validate_series_count
from sarsalab.notebook.kernel import words, yours
from sarsalab.notebook.runs import FastGenerator

from .parameters import CONFIDENCE_SPEC, REWARD_SPEC, STEP_SIZE_SPEC
from .testbed import N_ARMS, Testbed

TESTBED_SPECS = {
    "steps": integer_between(N_ARMS, 100_000),
    "drift": UNIT_INTERVAL,
    "level": REWARD_SPEC,
}

type Agent = Callable[[Testbed, int, np.random.Generator], object]  # testbed, steps, rng


class LearningCurves(NamedTuple):
    """An agent's performance at each step, averaged over the runs."""

    rewards: np.ndarray
    optimal_rates: np.ndarray


@experiment(
    "epsilon_greedy_bandit",
    epsilon=UNIT_INTERVAL,
    alpha=STEP_SIZE_SPEC,
    initial=REWARD_SPEC,
    **TESTBED_SPECS,
)
def compare_epsilon_greedy(
    *, runs: int = 50, steps: int = 1000, drift: float = 0.0, level: float = 0.0, **settings: Any
) -> None:
    """Compare the values of `epsilon`, `initial` or `alpha`, whichever is given as a list."""
    special_labels = {"α = None": words("sample average", "样本平均")}
    agents = {
        special_labels.get(label, label): _make_epsilon_greedy_agent(**configuration)
        for label, configuration in expand_settings(settings).items()
    }
    _show_comparison(_run_agents(agents, runs, steps, level, drift), steps)


@experiment("epsilon_greedy_bandit", "ucb_bandit", c=CONFIDENCE_SPEC, **TESTBED_SPECS)
def compare_ucb(
    *, c: Sequence[float], runs: int = 50, steps: int = 1000, drift: float = 0.0, level: float = 0.0
) -> None:
    """Compare UCB, for each value of `c`, with an epsilon-greedy agent."""
    agents = {f"UCB, c = {confidence:g}": _make_ucb_agent(confidence) for confidence in c}
    agents["ε = 0.1"] = _make_epsilon_greedy_agent(epsilon=0.1)
    validate_series_count(len(agents))
    _show_comparison(_run_agents(agents, runs, steps, level, drift), steps)


@experiment("gradient_bandit", alpha=between(0, 2), use_baseline=BOOLEAN, **TESTBED_SPECS)
def compare_gradient(
    *, runs: int = 50, steps: int = 1000, drift: float = 0.0, level: float = 0.0, **settings: Any
) -> None:
    """Compare the values of `alpha` or `use_baseline`, whichever is given as a list."""
    agents = {
        label: _make_gradient_agent(**configuration)
        for label, configuration in expand_settings(settings).items()
    }
    _show_comparison(_run_agents(agents, runs, steps, level, drift), steps)


@experiment("epsilon_greedy_bandit", "ucb_bandit", "gradient_bandit", **TESTBED_SPECS)
def study(*, runs: int = 10, steps: int = 500, drift: float = 0.0, level: float = 0.0) -> None:
    """Plot a parameter study: each method's mean reward over a run, against its own parameter."""
    make_optimistic_agent = partial(_make_epsilon_greedy_agent, 0.0, alpha=0.1)
    rates = [1 / 256, 1 / 16, 1 / 4]
    magnitudes = [1 / 16, 1, 4, 16]
    methods: dict[str, tuple[Callable[[float], Agent], list[float]]] = {
        words("ε-greedy: ε", "ε-贪心：ε"): (_make_epsilon_greedy_agent, [*rates, 1]),
        words("optimistic greedy: initial", "乐观贪心：initial"): (
            make_optimistic_agent,
            magnitudes,
        ),
        words("UCB: c", "UCB：c"): (_make_ucb_agent, magnitudes),
        words("gradient: α", "梯度：α"): (_make_gradient_agent, [*rates, 2]),
    }
    agents = {
        f"{label} {value}": make_agent(value)
        for label, (make_agent, values) in methods.items()
        for value in values
    }
    results = _run_agents(agents, runs, steps, level, drift)
    alt = words("Each method's mean reward against its setting.", "各方法的平均奖励随参数的变化。")
    with shown(8, 3.6, alt) as figure:
        axes = figure.subplots()
        for label, (_, values) in methods.items():
            mean_rewards = [results[f"{label} {value}"].rewards.mean() for value in values]
            axes.plot(values, mean_rewards, marker="o", label=label)
        axes.set_xscale("log", base=2)
        axes.set_xticks(4.0 ** np.arange(-4, 3), ["1/256", "1/64", "1/16", "1/4", "1", "4", "16"])
        axes.set_xlabel(words("the method's setting", "各方法的参数"))
        axes.set_ylabel(words(f"mean reward over {steps} steps", f"{steps} 步的平均奖励"))
        figure.legend(loc="outside upper center", ncols=len(methods))


def _make_epsilon_greedy_agent(
    epsilon: float = 0.1, initial: float = 0.0, alpha: float | None = None
) -> Agent:
    train = yours("epsilon_greedy_bandit")
    return lambda testbed, steps, rng: train(
        testbed.pull, N_ARMS, steps, epsilon, rng, initial, alpha
    )


def _make_ucb_agent(c: float) -> Agent:
    train = yours("ucb_bandit")
    return lambda testbed, steps, rng: train(testbed.pull, N_ARMS, steps, c)


def _make_gradient_agent(alpha: float = 0.1, use_baseline: bool = True) -> Agent:
    train = yours("gradient_bandit")
    return lambda testbed, steps, rng: train(testbed.pull, N_ARMS, steps, alpha, rng, use_baseline)


def _run_agents(
    agents: dict[str, Agent], runs: int, steps: int, level: float, drift: float
) -> dict[str, LearningCurves]:
    """Run every agent on the same `runs` problems, and return the curves by the agents' labels."""
    reward_sums = {label: np.zeros(steps) for label in agents}
    optimal_counts = {label: np.zeros(steps) for label in agents}
    for label, seed in track_progress(list(product(agents, range(runs)))):
        testbed = Testbed(seed, steps, level, drift)
        agents[label](testbed, steps, FastGenerator(seed))
        reward_sums[label] += testbed.get_rewards()
        optimal_counts[label] += testbed.get_optimal_mask()
    return {
        label: LearningCurves(reward_sums[label] / runs, optimal_counts[label] / runs)
        for label in agents
    }


def _show_comparison(results: dict[str, LearningCurves], steps: int) -> None:
    _show_learning_curves(results, steps)
    _show_summary_table(results, final_steps=steps // 5)


def _show_learning_curves(results: dict[str, LearningCurves], steps: int) -> None:
    step_numbers = np.arange(1, steps + 1)
    window = max(steps // 40, 1)
    alt = words("Learning curves, one for each setting.", "每种设置各一条学习曲线。")
    with shown(9, 3.5, alt) as figure:
        left, right = create_panels(figure, 2)
        for label, curves in results.items():
            left.plot(step_numbers, compute_moving_average(curves.rewards, window), label=label)
            right.plot(step_numbers, 100 * compute_moving_average(curves.optimal_rates, window))
        left.set_title(words("Reward", "奖励"))
        right.set(title=words("Best arm pulled (%)", "拉动最优臂的比例（%）"), ylim=(0, 100))
        for axes in (left, right):
            axes.set_xlabel(
                words(f"step (moving average of {window})", f"步数（{window} 步滑动平均）")
            )
        figure.legend(loc="outside upper center", ncols=3)


def _show_summary_table(results: dict[str, LearningCurves], final_steps: int) -> None:
    header = [
        "",
        words("mean reward, all steps", "全程的平均奖励"),
        words(f"mean reward, last {final_steps}", f"最后 {final_steps} 步的平均奖励"),
        words(f"best arm, last {final_steps}", f"最后 {final_steps} 步拉动最优臂的比例"),
    ]
    rows = [
        [
            label,
            f"{curves.rewards.mean():.2f}",
            f"{curves.rewards[-final_steps:].mean():.2f}",
            f"{curves.optimal_rates[-final_steps:].mean():.0%}",
        ]
        for label, curves in results.items()
    ]
    show_table(header, rows)
