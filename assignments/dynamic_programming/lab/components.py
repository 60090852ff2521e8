"""Figures of one transition, one return and one one-step lookahead."""

from collections.abc import Sequence

import numpy as np

from sarsalab.notebook.dials import between, integer_between
from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import BLUE, GREY, ORANGE, RED, create_panels, shown
from sarsalab.notebook.kernel import words, yours
from sarsalab.rl.models import as_model

from .grid_plots import draw_gridworld, draw_outlines, get_cell_corner
from .worlds import make_lake

LAKE_SPECS = {"state": integer_between(0, 15), "action": integer_between(0, 3)}
REWARD_SPEC = between(-1e6, 1e6)
# State 10 has a lower value than state 13, so that moving right is not greedy in state 14.
ESTIMATED_VALUES = [0.1, 0.1, 0.1, 0.1, 0.2, 0, 0.2, 0, 0.3, 0.4, 0.4, 0, 0, 0.6, 0.8, 0]


@experiment(**LAKE_SPECS)
def show_outcomes(state: int, action: int) -> None:
    """Draw the probability of each next state on the frozen lake, after `action` in `state`."""
    lake = make_lake()
    probabilities = np.zeros(lake.state_count)
    for probability, next_state, _, _ in lake.outcomes[state][action]:
        probabilities[next_state] += probability
    arrow = lake.arrows[action]
    title = words(
        f"From state {state}, action {action} {arrow}", f"状态 {state}，动作 {action} {arrow}"
    )
    alt = words("The lake, with the chance of each next state.", "冰湖，以及到达各状态的概率。")
    with shown(3.6, 3.7, alt) as figure:
        axes = figure.subplots()
        draw_gridworld(axes, lake, title)
        draw_outlines(axes, lake, [state], RED)
        for next_state, probability in enumerate(probabilities):
            x, y = get_cell_corner(lake, next_state)
            axes.text(x + 0.9, y + 0.1, str(next_state), ha="right", va="top", size=8, color=GREY)
            if probability > 0:
                box = {"fc": BLUE, "ec": "white", "boxstyle": "round"}
                text = f"{probability:.0%}"
                axes.text(x + 0.5, y + 0.83, text, ha="center", color="white", bbox=box)


@experiment("episode_return", soon=REWARD_SPEC, late=REWARD_SPEC)
def compare_returns(soon: Sequence[float], late: Sequence[float]) -> None:
    """Plot your `episode_return` of two reward sequences against the discount rate."""
    episode_return = yours("episode_return")
    gammas = np.linspace(0, 1, 101)
    sequences = {
        words("soon", "soon（早）"): np.array(soon, dtype=float),
        words("late", "late（晚）"): np.array(late, dtype=float),
    }
    alt = words("Two returns against the discount.", "两种回报随折扣因子的变化。")
    with shown(6, 2.8, alt) as figure:
        axes = figure.subplots()
        for label, rewards in sequences.items():
            axes.plot(gammas, [episode_return(rewards, gamma) for gamma in gammas], label=label)
        axes.set(xlabel=words("discount γ", "折扣因子 γ"), ylabel=words("return", "回报"))
        axes.legend()


@experiment("action_values", **LAKE_SPECS)
def look_ahead(state: int, gamma: float) -> None:
    """Plot your `action_values` for one state of the lake, given rough state values."""
    lake = make_lake()
    model = as_model(lake.outcomes)
    values = np.array(yours("action_values")(model, np.array(ESTIMATED_VALUES), state, gamma))
    colors = [ORANGE if is_greedy else BLUE for is_greedy in np.isclose(values, values.max())]
    alt = words(
        "Guessed values, and one state's action values.", "猜测的价值，以及一个状态的动作价值。"
    )
    with shown(7, 3.2, alt) as figure:
        left, right = create_panels(figure, 2)
        draw_gridworld(left, lake, words("A guess at V", "对 V 的猜测"), np.array(ESTIMATED_VALUES))
        draw_outlines(left, lake, [state], RED)
        right.bar_label(right.bar(list(lake.arrows), values, color=colors), fmt="%.2f")
        right.set_title(words(f"Action values in state {state}", f"状态 {state} 的动作价值"))
        right.tick_params(axis="x", labelsize=15, length=0)
        right.set_ylim(0, 1)
