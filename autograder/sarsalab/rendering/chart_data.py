"""Prepares the data of a chart for drawing: smoothing, downsampling and axis ticks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, groupby

from sarsalab.engine.result import Chart
from sarsalab.i18n import Language, Text

MOVING_AVERAGE_LABEL = Text("{name} (moving average of {count})", "{name}（{count} 点滑动平均）")
MAX_MAGNITUDE = 1e100  # A larger value has diverged. Like NaN, it leaves a gap in the line.

Point = tuple[float, float]


def is_drawable(value: float) -> bool:
    """Return whether `value` is neither NaN nor divergent."""
    return abs(value) < MAX_MAGNITUDE


def smooth_chart(chart: Chart, language: Language) -> Chart:
    """Smooth a chart and widen its band, so that a correct curve almost never leaves the band.

    The raw band contains 90% of correct runs at each x, so nearly every run leaves it somewhere.
    A moving average removes single spikes, and a margin covers runs that are slow throughout.

    Returns:
        The new chart, or `chart` itself if its band is short, absent or not drawable.
    """
    window_size = max(3, len(chart.band) // 6)
    band_values = list(chain.from_iterable(chart.band))
    if len(chart.band) < 2 * window_size or not all(map(is_drawable, band_values)):
        return chart
    lows = _compute_moving_average([low for low, _high in chart.band], window_size)
    highs = _compute_moving_average([high for _low, high in chart.band], window_size)
    margin = (max(filter(is_drawable, highs)) - min(filter(is_drawable, lows))) / 20
    # The margin alone must not extend the y axis.
    ticks = compute_ticks(min(band_values), max(band_values))
    minimum = max(min(band_values) - margin, ticks[0])
    maximum = min(max(band_values) + margin, ticks[-1])
    band = []
    for low, high in zip(lows, highs, strict=True):
        padding = (high - low) / 3
        band.append([max(low - padding - margin, minimum), min(high + padding + margin, maximum)])
    series = {}
    for name, values in chart.series.items():
        label = MOVING_AVERAGE_LABEL.format(name=name, count=window_size)[language]
        series[label] = _compute_moving_average(values, window_size)
    return replace(chart, series=series, band=band)


def split_segments(series: Sequence[float], pixel_count: int) -> Iterator[list[Point]]:
    """Yield the runs of drawable points, keeping only each pixel's extremes in a long series."""
    points: list[Point] = list(enumerate(series, start=1))
    points_per_pixel = math.ceil(len(series) / pixel_count)
    if points_per_pixel > 2:
        pixels = batched(points, points_per_pixel, strict=False)
        points = [point for pixel in pixels for point in _select_extremes(pixel)]
    for is_visible, segment in groupby(points, key=lambda point: is_drawable(point[1])):
        if is_visible:
            yield list(segment)


def compute_ticks(low: float, high: float) -> list[float]:
    """Return a few evenly spaced round numbers whose range includes `low` and `high`."""
    if math.isclose(low, high, rel_tol=1e-5, abs_tol=1e-12):
        margin = max(abs(low) / 10, 1)
        low -= margin
        high += margin
    min_step = (high - low) / 5
    magnitude = 10 ** math.floor(math.log10(min_step))
    steps = (magnitude * factor for factor in (1, 2, 5, 10, 20))
    step = next(step for step in steps if step >= min_step)
    return [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _compute_moving_average(series: Sequence[float], window_size: int) -> list[float]:
    """Return the centered moving average, padded with NaN at both ends."""
    values = [value if is_drawable(value) else math.nan for value in series]
    means = [
        sum(values[start : start + window_size]) / window_size
        for start in range(len(values) - window_size + 1)
    ]
    return [math.nan] * (window_size // 2) + means + [math.nan] * ((window_size - 1) // 2)


def _select_extremes(points: Sequence[Point]) -> list[Point]:
    """Return the lowest and highest points in x order, or one undrawable point to keep a gap."""
    by_height = sorted((y, x) for x, y in points if is_drawable(y))
    if not by_height:
        return [points[0]]
    return sorted((x, y) for y, x in {by_height[0], by_height[-1]})
