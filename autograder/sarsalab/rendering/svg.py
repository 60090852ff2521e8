"""Renders a result's figures as SVG in an `img` element, which even an untrusted notebook shows."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, cycle

from sarsalab.engine.result import Chart, Grid, ResultFigure
from sarsalab.i18n import Language, Text
from sarsalab.rendering.chart_data import (
    Point,
    compute_ticks,
    is_drawable,
    smooth_chart,
    split_segments,
)

BAND_LABEL = Text("range of correct curves", "正确曲线所在的范围")

BLUE = "#2f81f7"
BAND_STYLE = 'fill="#2da44e" fill-opacity=".22"'
# Lines also differ in their dash patterns, for readers who cannot distinguish the colors.
LINE_STYLES = [
    f'fill="none" stroke="{color}" stroke-width="2" stroke-dasharray="{dashes}" '
    'stroke-linecap="round" stroke-linejoin="round"'
    for color, dashes in [
        (BLUE, "none"),
        ("#db6d28", "6 5"),
        ("#a371f7", "1 4"),
        ("#8b949e", "9 4 1 4"),
    ]
]

# Sizes and coordinates are in pixels.
WIDTH = 360
CHART_HEIGHT = 220
LEGEND_ROW_HEIGHT = 16
PLOT_LEFT = 56
PLOT_RIGHT = 346
PLOT_TOP = 10
PLOT_BOTTOM = 182
PLOT_WIDTH = PLOT_RIGHT - PLOT_LEFT
GRID_LABEL_MARGIN = 20
MAX_CELL_SIZE = 36


@dataclass(frozen=True)
class _Axes:
    """Maps a chart's data to pixels. The x axis starts at 1."""

    x_max: int
    y_min: float
    y_max: float

    def scale_x(self, x: float) -> float:
        return PLOT_LEFT + (x - 1) / (self.x_max - 1) * PLOT_WIDTH

    def scale_y(self, y: float) -> float:
        return PLOT_BOTTOM + (y - self.y_min) / (self.y_max - self.y_min) * (PLOT_TOP - PLOT_BOTTOM)

    def format_path(self, points: Sequence[Point]) -> str:
        return "M" + " ".join(f"{self.scale_x(x):.1f},{self.scale_y(y):.1f}" for x, y in points)


def render_figure(figure: ResultFigure, language: Language) -> str:
    """Render a figure and its caption as HTML. Figures in a flex row wrap when they do not fit."""
    image = _render_chart(figure, language) if isinstance(figure, Chart) else _render_grid(figure)
    return (
        '<figure style="margin:0;flex:1 1 280px;min-width:0;max-width:420px">'
        '<figcaption style="font-weight:600;font-size:.9em;margin-bottom:4px">'
        f"{escape(figure.title)}</figcaption>{image}</figure>"
    )


def embed_svg(svg: str, alt: str, style: str = "max-width:100%") -> str:
    """Wrap SVG in an `img` element. JupyterLab scales that to fit, but crops a wide inline SVG."""
    data = base64.b64encode(svg.encode("utf-8")).decode("ascii")
    return f'<img alt="{escape(alt)}" style="{style}" src="data:image/svg+xml;base64,{data}">'


def _render_chart(chart: Chart, language: Language) -> str:
    chart = smooth_chart(chart, language)
    values = list(filter(is_drawable, chain(*chart.series.values(), *chart.band)))
    y_ticks = compute_ticks(min(values, default=0), max(values, default=1))
    x_max = max(2, len(chart.band), *map(len, chart.series.values()))
    axes = _Axes(x_max, y_ticks[0], y_ticks[-1])

    elements = _render_ticks(axes, y_ticks)
    center_x = (PLOT_LEFT + PLOT_RIGHT) / 2
    center_y = (PLOT_TOP + PLOT_BOTTOM) / 2
    elements += _render_axis_labels(chart, center_x, center_y, CHART_HEIGHT)
    elements.append(_render_band(chart.band, axes))
    legend = []
    for (label, series), style in zip(chart.series.items(), cycle(LINE_STYLES)):
        # Repeating the last point draws a one-point segment as a dot.
        segments = split_segments(series, PLOT_WIDTH)
        path = "".join(axes.format_path([*segment, segment[-1]]) for segment in segments)
        elements.append(f'<path d="{path}" {style}/>')
        legend.append((f'<path d="M1,5H25" {style}/>', label))
    if chart.band:
        legend.append((f'<path d="M0,0H26V10H0Z" {BAND_STYLE}/>', BAND_LABEL[language]))
    for row, (swatch, label) in enumerate(legend):
        elements.append(_render_legend_entry(row, swatch, label))
    height = CHART_HEIGHT + LEGEND_ROW_HEIGHT * len(legend) + 2
    return _render_image(chart.title, height, elements)


def _render_ticks(axes: _Axes, y_ticks: list[float]) -> list[str]:
    """Render the tick labels of both axes, and a grid line at each y tick."""
    x_ticks = [
        tick for tick in compute_ticks(0, axes.x_max) if 1 < tick <= axes.x_max and tick % 1 == 0
    ]
    elements = [
        _render_text(axes.scale_x(tick), PLOT_BOTTOM + 12, f"{tick:g}") for tick in [1, *x_ticks]
    ]
    for tick in y_ticks:
        y = axes.scale_y(tick)
        elements.append(_render_text(PLOT_LEFT - 5, y, f"{tick:g}", 'text-anchor="end"'))
        elements.append(f'<path d="M{PLOT_LEFT},{y:.1f}H{PLOT_RIGHT}" stroke="#888" opacity=".3"/>')
    return elements


def _render_band(band: list[list[float]], axes: _Axes) -> str:
    lower_edge = list(chain(*split_segments([low for low, _high in band], PLOT_WIDTH)))
    upper_edge = list(chain(*split_segments([high for _low, high in band], PLOT_WIDTH)))
    if not lower_edge or not upper_edge:
        return ""
    return f'<path d="{axes.format_path(lower_edge + upper_edge[::-1])}Z" {BAND_STYLE}/>'


def _render_legend_entry(row: int, swatch: str, label: str) -> str:
    text = _render_text(32, 5, label, 'text-anchor="start"')
    y = CHART_HEIGHT + 4 + row * LEGEND_ROW_HEIGHT
    return f'<g transform="translate(10 {y})">{swatch}{text}</g>'


def _render_grid(grid: Grid) -> str:
    column_count = max(map(len, grid.cells), default=0)
    left = GRID_LABEL_MARGIN if grid.y_label else 0
    cell_size = min(MAX_CELL_SIZE, (WIDTH - left) / max(1, column_count))
    bottom = cell_size * len(grid.cells)
    height = bottom + (GRID_LABEL_MARGIN if grid.x_label else 0)
    filled_fraction = 0.94  # The rest of each cell is the gap to the next one.
    square_size = cell_size * filled_fraction
    center_offset = filled_fraction / 2

    elements = [
        f'<rect x="{left + column * cell_size:.1f}" y="{row * cell_size:.1f}" '
        f'width="{square_size:.1f}" height="{square_size:.1f}" rx="2" fill="{BLUE}" '
        f'fill-opacity="{_compute_opacity(shade):.2f}"/>'
        for row, shades in enumerate(grid.shades)
        for column, shade in enumerate(shades)
    ]
    elements.append(f'<g font-size="{min(15, cell_size * 0.7):.1f}">')
    for row, labels in enumerate(grid.cells):
        for column, label in enumerate(labels):
            if label.strip():
                x = left + (column + center_offset) * cell_size
                elements.append(_render_text(x, (row + center_offset) * cell_size, label))
    elements.append("</g>")
    elements += _render_axis_labels(grid, left + column_count * cell_size / 2, bottom / 2, height)
    return _render_image(grid.title, height, elements)


def _compute_opacity(shade: float) -> float:
    """Map a shade to an opacity at which the cell's label stays legible. NaN counts as 0."""
    clipped_shade = min(shade, 1) if shade > 0 else 0
    return 0.08 + 0.6 * clipped_shade


def _render_axis_labels(
    figure: ResultFigure, center_x: float, center_y: float, height: float
) -> list[str]:
    angle = -90 if len(figure.y_label) > 1 else 0  # A rotated "v" would look like ">".
    return [
        _render_text(center_x, height - 9, figure.x_label),
        _render_text(8, center_y, figure.y_label, f'transform="rotate({angle} 8 {center_y:.1f})"'),
    ]


def _render_text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" dy=".35em" {attributes}>{escape(text)}</text> '


def _render_image(title: str, height: float, elements: list[str]) -> str:
    # An image cannot inherit the page's colors, so it has its own white background.
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" '
        f'width="{WIDTH}" fill="#222" font-family="sans-serif" font-size="11" text-anchor="middle">'
        f'<path d="M0,0H{WIDTH}V{height:.0f}H0Z" fill="white"/>{"".join(elements)}</svg>'
    )
    return embed_svg(svg, title, "display:block;width:100%")
