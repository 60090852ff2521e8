"""Diagrams of tile coding. Their coordinates are fixed, so they reveal no tile coder."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from sarsalab.notebook.figures import BLUE, GREEN, ORANGE, PINK, TEXT_COLOR, create_panels, shown
from sarsalab.notebook.kernel import words

type Point = tuple[float, float]


class Tiling(NamedTuple):
    """The lower left corners of a tiling and of its tile at `EXAMPLE_STATE`, in tile widths."""

    origin: Point
    active_tile: Point
    color: str


EXAMPLE_STATE = (1.6, 1.35)
TILINGS = [  # those of TileCoder(4, 3)
    Tiling((0, 0), (1, 1), BLUE),
    Tiling((-0.25, -0.75), (0.75, 1.25), ORANGE),
    Tiling((-0.5, -0.5), (1.5, 0.5), GREEN),
    Tiling((-0.75, -0.25), (1.25, 0.75), PINK),
]
# By displacement vector, the velocity offsets of tilings 0 to 7, in eighths of a tile width.
VELOCITY_OFFSETS = {"(1, 1)": [0, 1, 2, 3, 4, 5, 6, 7], "(1, 3)": [0, 3, 6, 1, 4, 7, 2, 5]}


def show_tilings() -> None:
    """Draw four tilings with three tiles per side, separately and then overlaid."""
    alt = words(
        "Four shifted grids. One state lies in one tile of each, and those overlap.",
        "四层互相偏移的网格：一个状态在每层各落入一块瓦片，这些瓦片互相重叠。",
    )
    with shown(9.5, 2.5, alt) as figure:
        *tiling_panels, overlay = create_panels(figure, len(TILINGS) + 1)
        for index, (axes, tiling) in enumerate(zip(tiling_panels, TILINGS, strict=True)):
            x_edges = tiling.origin[0] + np.arange(5)
            v_edges = tiling.origin[1] + np.arange(5)
            color = tiling.color
            axes.vlines(x_edges, v_edges[0], v_edges[-1], color=color, lw=1)
            axes.hlines(v_edges, x_edges[0], x_edges[-1], color=color, lw=1)
            axes.add_patch(Rectangle(tiling.active_tile, 1, 1, fc=color, alpha=0.6))
            overlay.add_patch(Rectangle(tiling.active_tile, 1, 1, fc=(color, 0.3), ec=color))
            axes.set_title(words(f"tiling {index}", f"第 {index} 层"))
        overlay.set_title(words("the active tiles", "激活的瓦片"))
        for axes in (*tiling_panels, overlay):
            axes.add_patch(Rectangle((0, 0), 3, 3, fill=False, ec=TEXT_COLOR, lw=2, zorder=3))
            _draw_state(axes, EXAMPLE_STATE, limits=(-0.85, 4.1))
        figure.supxlabel(
            words(
                "The black frame holds all states: x across, v upwards. The dot is one state.",
                "黑框内是全部状态：横轴为 x，纵轴为 v。黑点是其中一个状态。",
            ),
            size=10,
        )


def show_offsets() -> None:
    """Draw the eight active tiles of one state, with uniform and with asymmetric offsets."""
    alt = words(
        "Equal shifts line the tiles up along a diagonal. Unequal ones spread them.",
        "偏移相等时瓦片沿对角线排列，不相等时则分布得更均匀。",
    )
    with shown(6, 3, alt) as figure:
        panels = create_panels(figure, len(VELOCITY_OFFSETS))
        for axes, (displacement, v_offsets) in zip(panels, VELOCITY_OFFSETS.items(), strict=True):
            for x_offset, v_offset in enumerate(v_offsets):
                corner = (x_offset, v_offset)
                axes.add_patch(Rectangle(corner, 8, 8, fc=(BLUE, 0.18), ec=(BLUE, 0.5), lw=0.5))
            axes.set_title(words(f"shifts of {displacement}", f"偏移 {displacement}"))
            _draw_state(axes, (7.5, 7.5), limits=(-0.5, 15.5))


def _draw_state(axes: Axes, state: Point, limits: tuple[float, float]) -> None:
    """Draw `state` as a dot, on hidden square axes that span `limits`."""
    axes.plot(*state, "o", color=TEXT_COLOR, markersize=4)
    axes.set(xlim=limits, ylim=limits, aspect="equal")
    axes.axis("off")
