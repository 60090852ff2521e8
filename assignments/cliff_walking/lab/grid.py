"""Figures of the grid: its states, a route, and a policy with its values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Rectangle

from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import (
    BLUE,
    LIGHT_GREY,
    ORANGE,
    RED,
    TEXT_COLOR,
    VALUE_COLORMAP,
    choose_text_color,
    shown,
)
from sarsalab.notebook.kernel import CellError, given, words, yours

from .rollouts import (
    ACTION_ARROWS,
    ACTION_KEYS,
    GOAL,
    N_ACTIONS,
    N_COLUMNS,
    N_ROWS,
    N_STATES,
    START,
    Transition,
    run_greedy_episode,
    run_route,
)

ACTION_DIRECTIONS = [(0, -1), (1, 0), (0, 1), (-1, 0)]
ACTION_LEGEND_STATE = 17
BAR_CHART_STATES = (36, 25, 30, 35)
# The (x, y) coordinates of each state's center. Row 0 is at the top.
CELL_CENTERS = np.array([(column, row) for row in range(N_ROWS) for column in range(N_COLUMNS)])


def show_grid() -> None:
    """Draw the grid, with the number of each state and action."""
    alt = words(
        "A grid of 4 by 12. The bottom row holds the start, the cliff and the goal.",
        "4 行 12 列的网格，最下一行依次是起点、悬崖和终点。",
    )
    with shown(8, 3.2, alt) as figure:
        axes = figure.subplots()
        _draw_grid(axes)
        for state, (x, y) in enumerate(CELL_CENTERS):
            color = "white" if START < state < GOAL else "#555555"
            axes.text(x - 0.43, y - 0.42, str(state), va="top", size=8, color=color)
        x, y = CELL_CENTERS[ACTION_LEGEND_STATE]
        for action, (dx, dy) in enumerate(ACTION_DIRECTIONS):
            axes.arrow(x, y, 0.55 * dx, 0.55 * dy, head_width=0.14, color=BLUE)
            axes.text(x + dx, y + dy, str(action), ha="center", va="center", size=14, color=BLUE)


@experiment("cliff_step")
def walk(route: str) -> None:
    """Follow a route from the start with your `cliff_step`, and draw it.

    Args:
        route: One character per step: ^ up, > right, v down, < left. Spaces are ignored.

    Raises:
        CellError: If `route` is empty or contains another character.
    """
    keys = "".join(str(route).split())
    if not keys or set(keys) - set(ACTION_KEYS):
        raise CellError(words("Write the route with ^ > v <.", "请用 ^ > v < 写出路线。"))
    transitions = run_route(keys)
    rewards = [transition.reward for transition in transitions]
    fall_count = rewards.count(given("CLIFF_REWARD"))
    title = words(
        f"Steps: {len(rewards)}.  Falls: {fall_count}.  Return: {sum(rewards):g}.  ",
        f"{len(rewards)} 步，坠崖 {fall_count} 次，回报 {sum(rewards):g}。",
    )
    if transitions[-1].done:
        title += words("You reached the goal!", "到达终点！")
    else:
        title += words("Not there yet.", "尚未到达。")
    alt = words(
        "Your route on the grid, with a cross at each fall.",
        "你在网格上的路线，每次坠崖处画有叉号。",
    )
    with shown(8, 3.4, alt) as figure:
        axes = figure.subplots()
        _draw_grid(axes)
        _draw_path(axes, transitions)
        axes.set_title(title)


@experiment("cliff_step", "greedy_policy")
def show_policy(agent: Any) -> None:
    """Draw a `SarsaAgent`'s greedy policy and state values, and its Q-values at four states."""
    policy = np.asarray(yours("greedy_policy")(agent.Q))
    alt = words(
        "Each cell's greedy action and value, and bars of Q at four states.",
        "每个格子的贪心动作与价值，以及四个状态的 Q 值柱状图。",
    )
    with shown(9, 5.6, alt) as figure:
        top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(5, 3)).flat
        _draw_policy(top, agent.Q, policy)
        _draw_action_values(bottom, agent.Q, policy)


def _draw_policy(figure: SubFigure, q_table: np.ndarray, policy: np.ndarray) -> None:
    transitions = run_greedy_episode(q_table)
    states = np.arange(N_STATES)
    values = np.ma.masked_where(states > START, q_table[states, policy])  # the cliff and the goal
    axes = figure.subplots()
    _draw_grid(axes, label_start=False)
    x_edges = np.arange(N_COLUMNS + 1) - 0.5
    y_edges = np.arange(N_ROWS + 1) - 0.5
    mesh = axes.pcolormesh(
        x_edges, y_edges, values.reshape(N_ROWS, N_COLUMNS), cmap=VALUE_COLORMAP, ec="white"
    )
    figure.colorbar(mesh, label=words("value of the state", "状态的价值"), shrink=0.75)
    _draw_path(axes, transitions)
    path_states = {transition.state for transition in transitions}
    for state in range(START + 1):
        color = TEXT_COLOR if state in path_states else choose_text_color(mesh, values[state])
        _draw_cell_label(axes, state, ACTION_ARROWS[policy[state]], size=17, color=color)
    if transitions[-1].done:
        steps = len(transitions)
        axes.set_title(words(f"The greedy path takes {steps} steps", f"贪心路径共 {steps} 步"))
    else:
        axes.set_title(words("The greedy path never arrives", "贪心路径到不了终点"))


def _draw_action_values(figure: SubFigure, q_table: np.ndarray, policy: np.ndarray) -> None:
    panels = figure.subplots(1, len(BAR_CHART_STATES), sharey=True)
    for axes, state in zip(panels, BAR_CHART_STATES, strict=True):
        colors = [ORANGE if action == policy[state] else BLUE for action in range(N_ACTIONS)]
        bars = axes.bar(list(ACTION_ARROWS), q_table[state], color=colors)
        axes.bar_label(bars, fmt="%.1f", padding=2)
        axes.set_title(words(f"Q at state {state}", f"状态 {state} 的 Q 值"), pad=16)
        axes.tick_params(axis="x", labelsize=15, length=0)
        axes.margins(y=0.25)


def _draw_grid(axes: Axes, *, label_start: bool = True) -> None:
    for state, corner in enumerate(CELL_CENTERS - 0.5):
        color = "#8fd9b6" if state == GOAL else LIGHT_GREY
        axes.add_patch(Rectangle(corner, 1, 1, fc=color, ec="white", lw=1.5, zorder=0))
    axes.add_patch(Rectangle((0.5, 2.5), 10, 1, fc="#3b3b46", ec="white", lw=1.5))
    reward = f"{given('CLIFF_REWARD'):g}".replace("-", "−")
    caption = words(f"the cliff: {reward}, and back to the start", f"悬崖：{reward}，并回到起点")
    axes.text(5.5, 3.12, caption, ha="center", va="center", color="white", size=11)
    _draw_cell_label(axes, GOAL, words("goal", "终点"), color=TEXT_COLOR, weight="bold")
    if label_start:
        _draw_cell_label(axes, START, words("start", "起点"), color=TEXT_COLOR, weight="bold")
    axes.set(xlim=(-0.5, N_COLUMNS - 0.5), ylim=(N_ROWS - 0.5, -0.5), aspect="equal")
    axes.set(xticks=range(N_COLUMNS), yticks=range(N_ROWS))
    axes.set(xlabel=words("column", "列"), ylabel=words("row", "行"))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _draw_path(axes: Axes, transitions: Sequence[Transition]) -> None:
    cliff_reward = given("CLIFF_REWARD")
    for transition in transitions:
        x, y = CELL_CENTERS[transition.state]
        end_x, end_y = CELL_CENTERS[transition.next_state]
        if transition.reward == cliff_reward:
            # A fall returns to the start, so end its line at the cliff's edge instead.
            end_x, end_y = (x + 0.5, y) if transition.state == START else (x, y + 0.5)
            axes.plot(end_x, end_y, "X", mfc=RED, mec="white", markersize=20, zorder=2.5)
        axes.plot([x, end_x], [y, end_y], "-", color="#ffc34d", lw=13, solid_capstyle="round")


def _draw_cell_label(axes: Axes, state: int, text: str, **style: Any) -> None:
    x, y = CELL_CENTERS[state]
    axes.text(x, y, text, ha="center", va="center", **style)
