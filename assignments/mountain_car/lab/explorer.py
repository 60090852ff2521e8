"""An interactive figure of the tiles that two states share.

The SVG contains every tile, and explorer.js only selects the visible ones. The sliders therefore
need no kernel or widget library, and a viewer that runs no scripts still shows a static figure.
"""

import json
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np
from IPython.display import display

from sarsalab.notebook.experiments import experiment
from sarsalab.notebook.figures import BLUE, GREEN, RED, TEXT_COLOR, embed_svg
from sarsalab.notebook.kernel import words, yours

from .state_space import (
    GRID_POSITIONS,
    GRID_SIZE,
    GRID_VELOCITIES,
    TILING_COUNT_SPEC,
    V_RANGE,
    X_RANGE,
    State,
    compute_grid_features,
    validate_state,
)

LEFT, TOP, WIDTH, HEIGHT = 70, 34, 560, 320  # the plot area, in pixels
BOTTOM = TOP + HEIGHT
STATE_LABEL_OFFSETS = {"a": (-12, 16), "b": (12, -7)}
STYLESHEET = f"""
.sarsalab-tiles text {{font: 14px sans-serif; fill: {TEXT_COLOR}}}
.sarsalab-tiles .tile {{display: none; vector-effect: non-scaling-stroke}}
.sarsalab-tiles .a {{display: inline; fill: {BLUE}; fill-opacity: .1; stroke: {BLUE}}}
.sarsalab-tiles .b {{display: inline; fill: none; stroke: {RED}; stroke-dasharray: 4 3}}
.sarsalab-tiles .a.b {{fill: {GREEN}; fill-opacity: .25; stroke: {GREEN}; stroke-dasharray: none}}
.sarsalab-tiles .state text {{stroke: white; stroke-width: 3; paint-order: stroke}}
"""


class GridIndex(NamedTuple):
    """A sample state, as indices into `GRID_POSITIONS` and `GRID_VELOCITIES`."""

    column: int
    row: int


@experiment("TileCoder", n_tilings=TILING_COUNT_SPEC)
def explore_tiles(a: State, b: State, n_tilings: int = 8) -> None:
    """Draw the tiles of the states `a` and `b`, each (x, v), with sliders that move them."""
    grid_indices = {"a": _find_nearest_sample(a), "b": _find_nearest_sample(b)}
    grid_features = compute_grid_features(yours("TileCoder")(n_tilings))
    alt = words(
        "The tiles of states A and B in the plane of position and velocity, and those they share.",
        "位置与速度平面上状态 A 和 B 各自的瓦片，以及它们共用的瓦片。",
    )
    options = {
        "gridIndices": grid_indices,
        "axes": {"x": GRID_POSITIONS.round(3).tolist(), "v": GRID_VELOCITIES.round(4).tolist()},
        "plotArea": {"left": LEFT, "top": TOP, "width": WIDTH, "height": HEIGHT},
    }
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    onload = escape(f"{script}\ninitializeExplorer(this, {json.dumps(options)})")
    image = embed_svg(_render_figure(grid_features, grid_indices), alt)
    html = "<div>" + image.replace("<img", f'<img onload="{onload}"', 1) + "</div>"
    display({"text/html": html, "text/plain": f"<figure: {alt}>"}, raw=True)


def _find_nearest_sample(state: State) -> GridIndex:
    validate_state(state)
    x, v = state
    return GridIndex(int(abs(GRID_POSITIONS - x).argmin()), int(abs(GRID_VELOCITIES - v).argmin()))


def _render_figure(grid_features: np.ndarray, grid_indices: dict[str, GridIndex]) -> str:
    active_tiles = {
        name: set(grid_features[index.row, index.column]) for name, index in grid_indices.items()
    }
    shared_count = f'<tspan class="shared">{len(active_tiles["a"] & active_tiles["b"])}</tspan>'
    tiling_count = grid_features.shape[2]
    title = words(
        f"A and B share {shared_count} of {tiling_count} tiles",
        f"A 和 B 共用 {tiling_count} 块瓦片中的 {shared_count} 块",
    )
    grid_to_pixels = f"translate({LEFT} {BOTTOM}) scale({WIDTH / GRID_SIZE} {-HEIGHT / GRID_SIZE})"
    tiles = "".join(_render_tiles(grid_features, active_tiles))
    markers = [_render_state_marker(name, index) for name, index in grid_indices.items()]
    return f"""<svg xmlns="http://www.w3.org/2000/svg" class="sarsalab-tiles" width="660"
      viewBox="0 0 660 435" style="max-width:100%;background:white"><style>{STYLESHEET}</style>
    {_render_text(title, LEFT + WIDTH / 2, 20)}
    <g class="tiles" transform="{grid_to_pixels}">{tiles}</g>
    {"".join([*_render_axes(), *_render_legend(), *markers])}</svg>"""


def _render_tiles(grid_features: np.ndarray, active_tiles: dict[str, set[int]]) -> Iterator[str]:
    """Yield each tile as the bounding box of the samples in which it is active."""
    for tile in np.unique(grid_features):
        rows, columns, _ = np.unravel_index(
            np.flatnonzero(grid_features == tile), grid_features.shape
        )
        css_classes = " ".join(name for name, tiles in active_tiles.items() if tile in tiles)
        yield (
            f'<rect class="tile {css_classes}" x="{columns.min()}" y="{rows.min()}" '
            f'width="{np.ptp(columns) + 1}" height="{np.ptp(rows) + 1}"/>'
        )


def _render_state_marker(name: str, index: GridIndex) -> str:
    x = LEFT + (index.column + 0.5) * WIDTH / GRID_SIZE
    y = BOTTOM - (index.row + 0.5) * HEIGHT / GRID_SIZE
    label = _render_text(name.upper(), *STATE_LABEL_OFFSETS[name])
    dot = f'<circle r="4" fill="{TEXT_COLOR}" stroke="white"/>'
    return f'<g class="state" data-name="{name}" transform="translate({x} {y})">{dot}{label}</g>'


def _render_axes() -> Iterator[str]:
    yield f'<path d="M{LEFT} {TOP}h{WIDTH}v{HEIGHT}h{-WIDTH}z" fill="none" stroke="{TEXT_COLOR}"/>'
    for position in (-1.2, -0.8, -0.4, 0, 0.4):
        x = np.interp(position, X_RANGE, (LEFT, LEFT + WIDTH))
        yield f'<path d="M{x} {BOTTOM}v4" stroke="{TEXT_COLOR}"/>'
        yield _render_text(str(position), x, BOTTOM + 19)
    for velocity in (-0.06, -0.03, 0, 0.03, 0.06):
        y = np.interp(velocity, V_RANGE, (BOTTOM, TOP))
        yield f'<path d="M{LEFT} {y}h-4" stroke="{TEXT_COLOR}"/>'
        yield _render_text(str(velocity), LEFT - 7, y + 5, anchor="end")
    yield _render_text(words("position x", "位置 x"), LEFT + WIDTH / 2, BOTTOM + 38)
    y_label = _render_text(words("velocity v", "速度 v"), -TOP - HEIGHT / 2, 16)
    yield f'<g transform="rotate(-90)">{y_label}</g>'


def _render_legend() -> Iterator[str]:
    labels = {
        "a": words("a tile of A only", "只属于 A 的瓦片"),
        "b": words("a tile of B only", "只属于 B 的瓦片"),
        "a b": words("a shared tile", "共用的瓦片"),
    }
    y = BOTTOM + 55
    for index, (css_classes, label) in enumerate(labels.items()):
        x = LEFT + 30 + 180 * index
        yield f'<rect class="tile {css_classes}" x="{x}" y="{y}" width="24" height="16"/>'
        yield _render_text(label, x + 32, y + 13, anchor="start")


def _render_text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
