"""Checks of `TileCoder`. A case holds the constructor's `sizes` and a layout of states."""

from sarsalab.rl import (
    REUSES_RESULT,
    Case,
    Grid,
    Language,
    Mistake,
    Student,
    Text,
    check,
    format_value,
    get_entry,
    is_number,
    join_lines,
    values_match,
)

from . import tile_analysis
from .layouts import NEIGHBORHOOD_SIDE, Layout, list_states

OVERLAP_CONTRAST = Text(
    "(x, v) = {one} and {other} should share {expected} tile(s); yours share {actual}.",
    "(x, v) = {one} 与 {other} 应共有 {expected} 块瓦片，你的结果是 {actual} 块。",
)
EQUAL_COUNTS_MESSAGE = Text(
    "Each pair of states shares the right number of tiles, but not the right tiles.",
    "每两个状态共有的瓦片数目都对，但共有的并不是应有的那些瓦片。",
)
EDGE_ERROR_MESSAGE = Text(
    "(x, v) = {one} lies on an edge. It shares {actual} tile(s) with {other}, which neither side "
    "of that edge does.",
    "(x, v) = {one} 位于瓦片边缘。它与 {other} 共有 {actual} 块瓦片，"
    "无论落在边缘哪一侧都不应如此。",
)
EXPECTED_TITLE = Text(
    "Expected: tiles shared with the middle state", "应为：与中心状态共有的瓦片数"
)
ACTUAL_TITLE = Text("Yours", "你的结果")
WRONG_SIZE_ATTRIBUTES = Mistake(
    "wrong_size_attributes",
    Text(
        "`n_tilings` must be the number asked for, and `n_features` a count that is set once, in "
        "the constructor.",
        "`n_tilings` 应等于传入的数目；`n_features` 应是在构造函数中一次确定的特征总数。",
    ),
)
INDEX_OUT_OF_RANGE = Mistake(
    "index_out_of_range",
    Text(
        "An index lies outside [0, n_features). Which rows and columns can the corners of the "
        "state space get? Is each shift less than one width, and is each tile counted?",
        "有下标超出了 [0, n_features)。状态空间的角落会落在第几行、第几列？每个偏移量都小于一个"
        "宽度吗？每块瓦片都数进去了吗？",
    ),
)


@check(4)
def test_one_tiling(student: Student) -> None:
    """A single tiling cuts each range into `n_tiles` equal widths.

    只有一层瓦片时，每个范围被分成 `n_tiles` 等份。
    """
    _check_overlaps(
        student, student.cases(make_coder_case("grid", 1, 2), make_coder_case("patch", 1, 4))
    )


@check(7)
def test_overlaps(student: Student) -> None:
    """With the default sizes, two states share an index exactly when they share a tile.

    在默认尺寸下，两个状态共有某个下标，当且仅当它们落在同一块瓦片中。
    """
    _check_overlaps(
        student,
        student.cases(
            make_coder_case("neighborhood"), make_coder_case("patch"), make_coder_case("grid")
        ),
    )


@check(4)
def test_other_sizes(student: Student) -> None:
    """The same holds for other numbers of tilings and tiles.

    瓦片层数和每边块数取其他值时，上述规则依然成立。
    """
    _check_overlaps(
        student, student.cases(make_coder_case("patch", 4, 5), make_coder_case("grid", 5, 3))
    )


@check(3, after=test_one_tiling)
def test_index_range(student: Student) -> None:
    """Every index lies in [0, n_features), at the ends of the ranges too.

    所有下标都在 [0, n_features) 内，状态位于范围端点时也是如此。
    """
    large_case = make_coder_case([[0.49, 0.069]], 1, 190)  # Its indices overflow 16 bits.
    for case, encoding in _encode_edge_cases(student) + _encode_cases(student, [large_case]):
        initial_n_features = get_entry(encoding["n_features"], [0])
        n_features = get_entry(encoding["n_features"], [1])
        n_features_line = f"n_features={format_value(n_features)}"
        is_whole_number = is_number(initial_n_features) and initial_n_features % 1 == 0
        has_n_tilings = values_match(float(_get_n_tilings(case)), encoding["n_tilings"])
        if not (is_whole_number and n_features == initial_n_features and has_n_tilings):
            student.record_mistake(WRONG_SIZE_ATTRIBUTES)
            n_tilings_line = f"n_tilings={format_value(encoding['n_tilings'])}"
            student.fail(_describe_case(case), n_tilings_line, n_features_line)
        for state_index, indices in enumerate(encoding["features"]):
            if min(indices) < 0 or max(indices) >= n_features:
                student.record_mistake(INDEX_OUT_OF_RANGE)
                call = _format_features_call(case, encoding, state_index)
                student.fail(_describe_case(case), n_features_line, call)


@check(2, after=test_overlaps)
def test_edges(student: Student) -> None:
    """A state on an edge falls on one of its two sides. Tiles do not wrap around.

    位于边缘的状态落在边缘的某一侧，瓦片不会首尾相接。
    """
    for case, encoding in _encode_edge_cases(student):
        features = encoding["features"]
        if pair := tile_analysis.find_edge_error(features, *case["sizes"]):
            message = EDGE_ERROR_MESSAGE.format(
                one=_format_state(case, pair[0]),
                other=_format_state(case, pair[1]),
                actual=tile_analysis.count_shared_tiles(features, *pair),
            )
            student.fail(_describe_case(case), message)


def make_coder_case(layout: Layout, *sizes: int) -> Case:
    """Create a case that encodes the states of `layout` with `TileCoder(*sizes)`."""
    return {"sizes": list(sizes), "layout": layout}


def _check_overlaps(student: Student, cases: list[Case]) -> None:
    def is_same_partition(expected: Case, actual: Case) -> bool:
        if len(expected["features"]) != len(actual["features"]):
            return False
        expected_groups = tile_analysis.group_states_by_tile(expected["features"])
        return expected_groups == tile_analysis.group_states_by_tile(actual["features"])

    def explain_mismatch(case: Case, expected: Case, actual: Case) -> Text:
        _check_encoding_format(student, case, actual)
        if case["layout"] == "neighborhood":
            student.figures += [
                _plot_overlaps(EXPECTED_TITLE, expected["features"], student.language),
                _plot_overlaps(ACTUAL_TITLE, actual["features"], student.language),
            ]
        pair = tile_analysis.find_largest_overlap_error(expected["features"], actual["features"])
        expected_count = tile_analysis.count_shared_tiles(expected["features"], *pair)
        actual_count = tile_analysis.count_shared_tiles(actual["features"], *pair)
        if expected_count == actual_count:
            return EQUAL_COUNTS_MESSAGE
        return OVERLAP_CONTRAST.format(
            one=_format_state(case, pair[0]),
            other=_format_state(case, pair[1]),
            expected=expected_count,
            actual=actual_count,
        )

    student.compare(
        tile_analysis.encode_states, cases, _describe_case, is_same_partition, explain_mismatch
    )


def _encode_edge_cases(student: Student) -> list[tuple[Case, Case]]:
    """Encode the layout "edges" at several sizes, once for the two checks that need it."""
    if not student.runs:
        cases = [make_coder_case("edges", *sizes) for sizes in ((8, 8), (3, 2), (1, 3), (5, 4))]
        student.runs = _encode_cases(student, cases)
    return student.runs


def _encode_cases(student: Student, cases: list[Case]) -> list[tuple[Case, Case]]:
    """Return each case with the student's encoding, or fail if an encoding is malformed."""
    encodings = student.observe(tile_analysis.encode_states, cases, _describe_case)
    results = list(zip(cases, encodings, strict=True))
    for case, encoding in results:
        _check_encoding_format(student, case, encoding)
    return results


def _check_encoding_format(student: Student, case: Case, encoding: Case) -> None:
    features = encoding["features"]
    is_overwritten = len(set(map(str, encoding["first_snapshots"]))) != 1
    if is_overwritten or len(features) != len(list_states(case["layout"], *case["sizes"])):
        student.record_mistake(REUSES_RESULT)
        student.fail(_describe_case(case), REUSES_RESULT.hint)
    if malformed := tile_analysis.find_malformed_features(features, _get_n_tilings(case)):
        state_index, mistake = malformed
        student.record_mistake(mistake)
        call = _format_features_call(case, encoding, state_index)
        student.fail(_describe_case(case), call, mistake.hint)


def _plot_overlaps(title: Text, features: tile_analysis.Features, language: Language) -> Grid:
    center = len(features) // 2
    counts = [
        [
            tile_analysis.count_shared_tiles(features, center, row_start + column)
            for column in range(NEIGHBORHOOD_SIDE)
        ]
        for row_start in range(0, len(features), NEIGHBORHOOD_SIDE)
    ]
    cells = [[str(count) for count in row] for row in counts]
    shades = [[count / len(features[center]) for count in row] for row in counts]
    return Grid(title[language], cells, shades, "x", "v")


def _get_n_tilings(case: Case) -> int:
    sizes: list[int] = case["sizes"]
    return sizes[0] if sizes else 8


def _format_state(case: Case, state_index: int) -> str:
    x, v = list_states(case["layout"], *case["sizes"])[state_index]
    return f"({x:.8g}, {v:.8g})"


def _format_features_call(case: Case, encoding: Case, state_index: int) -> str:
    features = format_value(encoding["features"][state_index])
    return f"active_features{_format_state(case, state_index)} -> {features}"


def _describe_case(case: Case) -> Text:
    sizes = zip(("n_tilings", "n_tiles"), case["sizes"], strict=False)
    return join_lines(f"TileCoder({', '.join(f'{name}={size}' for name, size in sizes)})")
