"""Figures of SARSA's components: action selection, the epsilon schedule and the update."""

from collections.abc import Sequence

import numpy as np

from sarsalab.notebook.dials import COUNT, NUMBER, UNIT_INTERVAL
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import (
    BLUE,
    GREY,
    LIGHT_GREY,
    ORANGE,
    VALUE_COLORMAP,
    choose_text_color,
    create_panels,
    shown,
)
from sarsalab.notebook.kernel import words, yours

from .rollouts import ACTION_ARROWS, N_ACTIONS, N_STATES, OPTIMAL_ROUTE, Transition, run_route


@experiment("epsilon_greedy", q=NUMBER, draws=COUNT)
def count_choices(q: Sequence[float], epsilon: Sequence[float], draws: int = 5000) -> None:
    """Plot how often your `epsilon_greedy` selects each action.

    Args:
        q: The value of each action.
        epsilon: The exploration rates to compare.
        draws: The number of calls for each rate.
    """
    epsilon_greedy = yours("epsilon_greedy")
    rng = np.random.default_rng(0)
    values = np.array(q, dtype=float)
    labels = [f"{action}\nq={value:g}" for action, value in enumerate(values)]
    alt = words(
        "Bars of how often each action is chosen, for each ε.",
        "每个 ε 下各动作被选中比例的柱状图。",
    )
    with shown(9, 2.6, alt) as figure:
        panels = create_panels(figure, len(epsilon), sharey=True)
        for axes, exploration_rate in zip(panels, epsilon, strict=True):
            actions = [int(epsilon_greedy(values, exploration_rate, rng)) for _ in range(draws)]
            percentages = 100 * np.bincount(actions, minlength=len(values)) / draws
            axes.bar_label(axes.bar(labels, percentages, color=BLUE), fmt="%.0f%%")
            axes.set(
                title=f"ε = {exploration_rate:g}", xlabel=words("action", "动作"), ymargin=0.15
            )
        panels[0].set_ylabel(words("chosen (%)", "被选中的比例（%）"))


@experiment(
    "linear_epsilon", total_episodes=COUNT, epsilon_initial=UNIT_INTERVAL, epsilon_min=UNIT_INTERVAL
)
def show_schedule(total_episodes: int, epsilon_initial: float, epsilon_min: float) -> None:
    """Plot your `linear_epsilon` over a whole training run."""
    linear_epsilon = yours("linear_epsilon")
    epsilons = [
        linear_epsilon(episode, total_episodes, epsilon_initial, epsilon_min)
        for episode in range(total_episodes)
    ]
    alt = words(
        "Your ε against the episode, beside a fixed ε.", "你的 ε 随回合的变化，以及固定的 ε。"
    )
    with shown(6, 2.4, alt) as figure:
        axes = figure.subplots()
        axes.axhline(epsilon_initial, color=GREY, ls="--", label=words("fixed", "固定"))
        axes.plot(epsilons, lw=2, label=words("your schedule", "你的衰减方案"))
        axes.set(xlabel=words("episode", "回合"), ylabel=words("ε", "探索率 ε"), ylim=(0, None))
        axes.legend(loc="lower left")


def show_step() -> None:
    """Draw the sequence S, A, R, S′, A′ that gives SARSA its name."""
    nodes = [
        ("S", words("you are here", "当前状态"), BLUE),
        ("A", words("you do this", "执行的动作"), BLUE),
        ("R", words("you get this", "得到的奖励"), ORANGE),
        ("S′", words("you land here", "下一个状态"), ORANGE),
        ("A′", words("you will do this", "将要执行的动作"), ORANGE),
    ]
    node_groups = [
        (0, 1, words("old guess: Q(S, A)", "原来的估计：Q(S, A)"), BLUE),
        (2, 4, words("better guess: R + γ Q(S′, A′)", "更好的估计：R + γ Q(S′, A′)"), ORANGE),
    ]
    alt = words(
        "S, A, R, S′, A′ in a row: two make the old guess, and three the better one.",
        "S、A、R、S′、A′ 排成一行：前两个给出原来的估计，后三个给出更好的估计。",
    )
    with shown(7.5, 1.9, alt) as figure:
        axes = figure.subplots()
        for x, (symbol, caption, color) in enumerate(nodes):
            axes.plot(x, 0, "o", markersize=36, mfc=LIGHT_GREY, mec=color, mew=3)
            axes.text(x, 0, symbol, ha="center", va="center", size=16)
            axes.text(x, -0.75, caption, ha="center", va="center")
            if x > 0:
                axes.annotate("", (x - 0.22, 0), (x - 0.78, 0), arrowprops={"arrowstyle": "->"})
        for first_x, last_x, caption, color in node_groups:
            axes.plot([first_x - 0.3, last_x + 0.3], [0.65, 0.65], "-", color=color, lw=3)
            axes.text((first_x + last_x) / 2, 0.85, caption, ha="center", size=11)
        axes.set(xlim=(-0.5, 4.5), ylim=(-1, 1.3))
        axes.axis("off")


@experiment("cliff_step", "sarsa_update", times=COUNT)
def repeat_one_path(times: Sequence[int], alpha: float = 1.0, gamma: float = 1.0) -> None:
    """Repeat the optimal route, calling your `sarsa_update` at each step, and tabulate its values.

    Args:
        times: The numbers of episodes after which to show the values.
        alpha: The step size.
        gamma: The discount rate.
    """
    episode_counts = sorted(set(times))
    transitions = run_route(OPTIMAL_ROUTE)
    snapshots = _replay_episode(transitions, episode_counts, alpha, gamma)
    alt = words(
        "A table of values along the path, with a row for each number of walks.",
        "沿途价值的表格，每种遍数占一行。",
    )
    with shown(8.5, 1.2 + 0.4 * len(episode_counts), alt) as figure:
        axes = figure.subplots()
        mesh = axes.pcolormesh(snapshots, cmap=VALUE_COLORMAP, ec="white")
        for (row, column), value in np.ndenumerate(snapshots):
            color = choose_text_color(mesh, value)
            text = f"{value:.1f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color)
        step_labels = [f"{step.state} {ACTION_ARROWS[step.action]}" for step in transitions]
        axes.set_xticks(np.arange(len(transitions)) + 0.5, step_labels)
        axes.set_yticks(np.arange(len(episode_counts)) + 0.5, map(str, episode_counts))
        axes.set_title(words("Q along the path, from start to goal", "沿途的 Q 值（从起点到终点）"))
        axes.set(
            xlabel=words("state and action", "状态和动作"), ylabel=words("walks", "走过的遍数")
        )
        axes.invert_yaxis()


def _replay_episode(
    transitions: Sequence[Transition], episode_counts: Sequence[int], alpha: float, gamma: float
) -> np.ndarray:
    """Return the Q-value of each transition after each of `episode_counts` replays, as rows."""
    sarsa_update = yours("sarsa_update")
    states = [transition.state for transition in transitions]
    actions = [transition.action for transition in transitions]
    next_actions = [*actions[1:], 0]  # the terminal step needs a valid action, which it ignores
    q_table = np.zeros((N_STATES, N_ACTIONS))
    snapshots = []
    for episode_count in range(1, max(episode_counts) + 1):
        for transition, next_action in zip(transitions, next_actions, strict=True):
            state, action, reward, next_state, done = transition
            sarsa_update(
                q_table, state, action, reward, next_state, next_action, done, alpha, gamma
            )
        if episode_count in episode_counts:
            snapshots.append(q_table[states, actions])
    return np.array(snapshots)
