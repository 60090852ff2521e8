"""Displays figures as SVG. The browser renders their text, so Chinese needs no Matplotlib font.

Attributes:
    BLUE, GREEN, ORANGE, PINK, RED: Okabe and Ito's palette, which is safe for color-blind readers.
    GREY: The color of reference lines.
    LIGHT_GREY: The color of backgrounds.
    TEXT_COLOR: The color of text and outlines.
    LINE_STYLES: The (color, line style) pairs that successive curves get by default.
    VALUE_COLORMAP: The name of the colormap for values, in which higher is lighter.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from sarsalab.notebook._errors import CellError
from sarsalab.notebook.kernel import words
from sarsalab.rendering.svg import embed_svg

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "LIGHT_GREY",
    "LINE_STYLES",
    "ORANGE",
    "PINK",
    "RED",
    "TEXT_COLOR",
    "VALUE_COLORMAP",
    "choose_text_color",
    "create_panels",
    "embed_svg",
    "set_log_scale",
    "show_svg",
    "shown",
    "validate_series_count",
]

BLUE = "#0072b2"
GREEN = "#009e73"
ORANGE = "#e69f00"
PINK = "#cc79a7"
RED = "#d55e00"
GREY = "#888888"
LIGHT_GREY = "#f3f3f3"
TEXT_COLOR = "#222222"
LINE_STYLES = [(BLUE, "-"), (RED, "--"), (GREEN, "-."), (PINK, ":"), (ORANGE, "-"), (GREY, "--")]
VALUE_COLORMAP = "YlGnBu_r"

_DARK_THRESHOLD = 0.45  # VALUE_COLORMAP is too dark for TEXT_COLOR below this normalized value
_RC_PARAMS = {
    "svg.fonttype": "none",  # keeps text as text, not as paths
    "svg.hashsalt": "sarsalab",  # makes element ids, and so the output, deterministic
    "savefig.dpi": 130,  # of rasterized elements
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(
        color=[color for color, _ in LINE_STYLES],
        linestyle=[line_style for _, line_style in LINE_STYLES],
    ),
    "legend.frameon": False,
}


@contextmanager
def shown(width: float, height: float, alt: str = "") -> Iterator[Figure]:
    """Create a figure, and display it at the end of the `with` block.

    Args:
        width: The figure's width in inches.
        height: The figure's height in inches.
        alt: A description for screen readers. The titles of the axes are appended to it.

    Yields:
        An empty figure with constrained layout. It has the lessons' style, regardless of the
        student's own Matplotlib settings.
    """
    with matplotlib.style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        # Matplotlib only measures the text, and a fallback glyph is accurate enough for that.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure((width, height), layout="constrained")
        yield figure
        descriptions = [alt, *(axes.get_title() for axes in figure.axes)]
        show_svg(_render_svg(figure), " | ".join(text for text in descriptions if text))


def show_svg(svg: str, alt: str) -> None:
    """Display an SVG document as an image that shrinks to fit the window.

    Args:
        svg: The complete document. Its animations play, but its scripts do not run.
        alt: A description for screen readers.
    """
    display({"text/html": embed_svg(svg, alt), "text/plain": f"<figure: {alt}>"}, raw=True)


def create_panels(figure: Figure, count: int, **options: Any) -> list[Axes]:
    """Add a row of axes to a figure.

    Args:
        figure: The figure.
        count: The number of axes.
        **options: Arguments for `Figure.subplots`, such as `sharey=True`.

    Returns:
        The axes from left to right, as a list even if `count` is 1.

    Raises:
        CellError: If `count` is more than six.
    """
    validate_series_count(count)
    return list(figure.subplots(1, count, squeeze=False, **options)[0])


def validate_series_count(count: int) -> None:
    """Reject a comparison that has more curves or panels than a reader can distinguish.

    Args:
        count: The number of curves or panels.

    Raises:
        CellError: If `count` is more than six, the number of `LINE_STYLES`.
    """
    limit = len(LINE_STYLES)
    if count > limit:
        raise CellError(
            words(f"Compare at most {limit} values at a time.", f"一次最多比较 {limit} 个值。")
        )


def set_log_scale(axes: Axes) -> None:
    """Make the y axis logarithmic, with labels at 100, 200, 500, 1000 and so on."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(_format_minor_tick)


def choose_text_color(mappable: ScalarMappable, value: float) -> str:
    """Choose a legible color for text on one cell of a heat map.

    Args:
        mappable: The result of `pcolormesh` or `imshow` with `cmap=VALUE_COLORMAP`.
        value: The cell's value.

    Returns:
        "white" on a dark cell, and otherwise `TEXT_COLOR`.
    """
    normalized_value = np.asarray(mappable.norm(np.asarray(value)))
    return "white" if normalized_value < _DARK_THRESHOLD else TEXT_COLOR


def _format_minor_tick(value: float, _position: float) -> str:
    label = f"{value:g}"
    return label if label.startswith(("2", "5")) else ""


def _render_svg(figure: Figure) -> str:
    # Apply the layout here, because `savefig` would draw the whole figure once more to do so.
    FigureCanvasSVG(figure)
    if layout_engine := figure.get_layout_engine():
        layout_engine.execute(figure)
    figure.set_layout_engine(None)
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
