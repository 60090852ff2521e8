"""HTML and SVG rendering: escaping, layout and unusual data."""

import base64
import math
import re
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from sarsalab.engine.result import Chart, CheckResult, ExerciseResult, Grid, Result
from sarsalab.rendering.chart_data import smooth_chart
from sarsalab.rendering.html import render_exercise_html, render_result_html
from sarsalab.rendering.svg import PLOT_BOTTOM, PLOT_LEFT, PLOT_RIGHT, PLOT_TOP, render_figure
from sarsalab.rendering.terminal import format_report

MARKUP = '"><script>alert(1)</script>`<img src=x>`{braces}'


def make_result(text, language="en"):
    figures = [
        Chart(text, text, text, {text: [3, 1, 2]}, [[0, 4]] * 3),
        Grid(text, [[text]], [[0.5]], text, text),
    ]
    checks = [
        CheckResult("one", text, "passed", 5, 5),
        CheckResult("two", text, "failed", 0, 5, text, figures),
        CheckResult("three", text, "blocked", 0, 5),
    ]
    exercises = {
        text: ExerciseResult("failed", 5, 15, checks, mistake=text, hint=text),
        "b": ExerciseResult("passed", 10 / 3, 10 / 3, checks[:1]),
        "c": ExerciseResult("not attempted", 0, 0, [], summary=text),
    }
    return Result("cliff_walking", language, exercises)


def parse_html(html):
    return BeautifulSoup(html, "html.parser")


def parse_figure_svg(figure):
    data = parse_html(render_figure(figure, "en")).img["src"].split(",")[1]
    return ElementTree.fromstring(base64.b64decode(data))


def extract_paths(figure):
    """Return the segments of the band, if there is one, and then those of each series."""
    return [
        [
            [tuple(map(float, point.split(","))) for point in segment.split()]
            for segment in path.get("d").rstrip("Z").split("M")[1:]
        ]
        for path in parse_figure_svg(figure).iterfind(".//{*}path")
        if "H" not in path.get("d")
    ]


def make_chart(series, band=()):
    return Chart("title", "x", "y", {"yours": series}, list(band))


def test_every_field_is_escaped():
    def list_tags(text):
        html = render_result_html(make_result(text))
        return [(tag.name, sorted(tag.attrs)) for tag in parse_html(html).find_all()]

    assert list_tags(MARKUP) == list_tags("plain `code`")
    assert parse_html(render_result_html(make_result(MARKUP))).pre.text == MARKUP.replace("`", "")


def test_backticks_render_as_code_except_in_quoted_source():
    message_block = parse_html(
        render_result_html(make_result("The returned `steps`:\n  cell 3, line 1:  `x` = 1"))
    ).pre
    assert [code.text for code in message_block("code")] == ["steps"]
    assert message_block.text == "The returned steps:\n  cell 3, line 1:  `x` = 1"


def test_terminal_and_html_round_points_identically():
    checks = [CheckResult("one", "title", "failed", 1 / 3, 2 / 3, "why")]
    exercises = {"a": ExerciseResult("failed", 100 + 1 / 3, 100 + 2 / 3, checks)}
    result = Result("cliff_walking", "en", exercises)
    for text in (format_report(result), parse_html(render_result_html(result)).text):
        assert set(re.findall(r"[\d.]+ / [\d.]+", text)) == {"0.33 / 0.67", "100.33 / 100.67"}


def test_html_references_no_external_resource():
    assert not re.search(
        r"src=(?!.data:)|href=|url\(|@import|<script", render_result_html(make_result("a"))
    )


def test_statuses_and_scores_are_readable_without_styles():
    page = parse_html(render_result_html(make_result("a")))
    assert "8.33 / 18.33 1 of 3 exercises passed" in page.text
    assert [summary.text for summary in page("summary")] == [
        "a ✗ failed · 5 / 15",
        "b ✓ passed · 3.33 / 3.33",
        "c ? not attempted · 0 / 0",
    ]


def test_only_the_full_result_collapses_passed_exercises():
    result = make_result("a")
    result.exercises["b"].checks[0].pictures.append(make_chart([1, 2]))
    cards = parse_html(render_result_html(result))("details")
    assert [card.has_attr("open") for card in cards] == [True, False, True]
    assert parse_html(render_exercise_html("b", result.exercises["b"], "en")).details.has_attr(
        "open"
    )


def test_every_blocked_check_has_its_reason():
    checks = [CheckResult("a", "title", "blocked", 0, 1, reason) for reason in ("X", "X", "Y")]
    page = parse_html(render_exercise_html("a", ExerciseResult("failed", 0, 3, checks), "en"))
    assert [reason.text for reason in page("small")] == ["X", "X", "Y"]


def test_chinese_html_contains_no_english():
    assert not re.findall("[a-z]{2,}", parse_html(render_result_html(make_result("字", "zh"))).text)


def test_chart_maps_values_to_axis_coordinates():
    band, line = extract_paths(make_chart([0, 10, 5], [[0, 5], [0, 5], [5, 10]]))
    center_y = (PLOT_TOP + PLOT_BOTTOM) / 2
    center_x = (PLOT_LEFT + PLOT_RIGHT) / 2
    assert line[0][:3] == [(PLOT_LEFT, PLOT_BOTTOM), (center_x, PLOT_TOP), (PLOT_RIGHT, center_y)]
    assert [y for _, y in band[0]] == [
        PLOT_BOTTOM,
        PLOT_BOTTOM,
        center_y,
        PLOT_TOP,
        center_y,
        center_y,
    ]


@pytest.mark.parametrize(
    ("series", "segment_count"),
    [
        ([], 0),
        ([math.nan] * 2000, 0),
        ([7], 1),
        ([0, 0, 0], 1),
        ([1e99, 1e99], 1),
        ([5e-324, 0], 1),
        ([-200, -200.0000001], 1),
        ([1, math.nan, 2, math.inf, -math.inf, 3], 3),
        ([1, 1.7e308, -1.7e308, 10**400, 2], 2),
    ],
)
def test_degenerate_series_stay_inside_the_plot_area(series, segment_count):
    rendered = extract_paths(make_chart(series, [[value, value] for value in series]))
    assert len(rendered[-1]) == segment_count
    points = [point for path in rendered for segment in path for point in segment]
    assert all(PLOT_LEFT <= x <= PLOT_RIGHT and PLOT_TOP <= y <= PLOT_BOTTOM for x, y in points)


@pytest.mark.parametrize(
    ("series", "stays_in_band"),
    [
        ([-20, -40, -12, -20] * 15, True),  # spikes
        ([-32] * 60, True),  # a little slow throughout
        ([-60] * 60, False),
    ],
)
def test_only_a_large_deviation_leaves_the_smoothed_band(series, stays_in_band):
    rendered = smooth_chart(make_chart(series, [[-70, -15]] + [[-30, -15]] * 59), "en")
    pairs = zip(rendered.series["yours (moving average of 10)"], rendered.band, strict=True)
    assert any(value < low or value > high for value, (low, high) in pairs) != stays_in_band


def test_downsampling_preserves_spikes():
    series = [0.0] * 50_000
    series[12_345], series[40_001] = 10, -10
    [[points]] = extract_paths(make_chart(series))
    assert len(points) < 1000
    assert {y for _, y in points} == {PLOT_TOP, (PLOT_TOP + PLOT_BOTTOM) / 2, PLOT_BOTTOM}


def test_figure_is_an_image_with_escaped_labels():
    """An untrusted notebook drops inline SVG, but shows an image."""
    figure = Chart(MARKUP, MARKUP, "y", {"yours": [1, 2]}, [[0, 3]] * 2)
    page = parse_html(render_figure(figure, "en"))
    assert page.img["alt"] == MARKUP and not page.svg
    text = "".join(parse_figure_svg(figure).itertext())
    assert MARKUP in text and "yours" in text and "correct curves" in text


def test_nonfinite_shades_are_clipped():
    grid = Grid("title", [list("↑→↓←")], [[0, math.nan, 1, math.inf]])
    light, undefined, dark, out_of_range = (
        float(cell.get("fill-opacity")) for cell in parse_figure_svg(grid).iterfind("{*}rect")
    )
    assert 0 < light == undefined < dark == out_of_range < 1
    assert parse_html(render_figure(Grid("empty", [], []), "en")).text.strip() == "empty"
