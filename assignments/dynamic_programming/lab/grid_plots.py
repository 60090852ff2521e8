"""Draws a gridworld with its state values and a policy."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from sarsalab.notebook.figures import (
    LIGHT_GREY,
    TEXT_COLOR,
    VALUE_COLORMAP,
    choose_text_color,
    shown,
)

from .worlds import GOAL_LABEL, HOLE_LABEL, Gridworld

# The background color and the text color of a terminal cell, by its label.
TERMINAL_COLORS = {GOAL_LABEL: ("#8fd9b6", TEXT_COLOR), HOLE_LABEL: ("#3b3b46", "white")}


@contextmanager
def show_grid_panels(gridworld: Gridworld, count: int, alt: str) -> Iterator[list[Axes]]:
    """Yield `count` axes that are sized for `gridworld`, and display them after the block."""
    if gridworld.column_count > 6:
        panel_columns = 1
    elif count == 4:
        panel_columns = 2
    else:
        panel_columns = min(count, 3)
    panel_rows = math.ceil(count / panel_columns)
    width = 0.62 * gridworld.column_count * panel_columns + 0.6
    height = (0.6 * gridworld.row_count + 0.6) * panel_rows
    with shown(width, height, alt) as figure:
        figure.set_layout_engine("compressed")  # leaves space for titles at a fixed aspect ratio
        yield [figure.add_subplot(panel_rows, panel_columns, index + 1) for index in range(count)]


def make_shared_norm(gridworld: Gridworld, value_functions: Sequence[np.ndarray]) -> Normalize:
    """Return one color scale for the nonterminal values of all `value_functions`."""
    states = [state for state in range(gridworld.state_count) if not gridworld.is_terminal(state)]
    values = np.array(value_functions)[:, states]
    return Normalize(values.min(), values.max())


def draw_gridworld(
    axes: Axes,
    gridworld: Gridworld,
    title: str,
    values: np.ndarray | None = None,
    policy: np.ndarray | None = None,
    norm: Normalize | None = None,
) -> None:
    """Draw a gridworld's cells.

    Args:
        axes: The axes to draw on.
        gridworld: The gridworld.
        title: The title of the axes.
        values: Each state's value, which is shown as a color and a number.
        policy: Probabilities by state and action. Each nonzero one is shown as an arrow.
        norm: The color scale. By default it spans the nonterminal `values`.
    """
    states = range(gridworld.state_count)
    if values is not None:
        masked_values = np.ma.masked_array(
            values, [gridworld.is_terminal(state) for state in states]
        )
        largest_magnitude = abs(masked_values).max()
        grid = masked_values.reshape(-1, gridworld.column_count)
        mesh = axes.pcolormesh(grid, cmap=VALUE_COLORMAP, norm=norm, ec="white")
    for state in states:
        x, y = get_cell_corner(gridworld, state)
        label = gridworld.labels.get(state, "")
        background, text_color = TERMINAL_COLORS.get(label, (LIGHT_GREY, TEXT_COLOR))
        axes.add_patch(Rectangle((x, y), 1, 1, fc=background, ec="white", lw=1.5, zorder=0))
        if gridworld.is_terminal(state):
            _draw_text(axes, x + 0.5, y + 0.5, label, text_color, size=13)
            continue
        if values is not None:
            text_color = choose_text_color(mesh, values[state])
            y_offset = 0.5 if policy is None else 0.76
            value_text = _format_value(values[state], largest_magnitude)
            _draw_text(axes, x + 0.5, y + y_offset, value_text, text_color, size=9.5)
        if policy is not None:
            arrows = "".join(gridworld.arrows[action] for action in np.flatnonzero(policy[state]))
            _draw_text(axes, x + 0.5, y + 0.36, arrows, text_color, 15 if len(arrows) < 3 else 8)
        _draw_text(axes, x + 0.15, y + 0.16, label, text_color, size=8)
    axes.set(xlim=(0, gridworld.column_count), ylim=(gridworld.row_count, 0), aspect="equal")
    axes.set_title(title)
    axes.axis("off")


def draw_outlines(axes: Axes, gridworld: Gridworld, states: Sequence[int], color: str) -> None:
    """Draw a border around the cell of each of `states`."""
    for state in states:
        x, y = get_cell_corner(gridworld, state)
        axes.add_patch(Rectangle((x + 0.03, y + 0.03), 0.94, 0.94, fill=False, ec=color, lw=2.5))


def get_cell_corner(gridworld: Gridworld, state: int) -> tuple[int, int]:
    """Return the (x, y) coordinates of the top left corner of a state's cell."""
    row, column = divmod(state, gridworld.column_count)
    return column, row


def _format_value(value: float, largest_magnitude: float) -> str:
    """Format `value` with as many decimals as fit in a cell for the grid's largest value."""
    if largest_magnitude < 2:
        decimals = 2
    elif largest_magnitude < 200:
        decimals = 1
    else:
        decimals = 0
    return f"{round(value, decimals):z.{decimals}f}".replace("-", "−")  # z turns -0 into 0


def _draw_text(axes: Axes, x: float, y: float, text: str, color: str, size: float) -> None:
    axes.text(x, y, text, ha="center", va="center", color=color, size=size)
