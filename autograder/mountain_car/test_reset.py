"""Checks of `mountain_car_reset`."""

from bisect import bisect
from types import ModuleType

import numpy as np

from sarsalab.rl import (
    REUSES_RESULT,
    Case,
    Mistake,
    Progress,
    Student,
    Text,
    check,
    declare_result_shape,
    encode_json,
    format_value,
    frequency_tests,
    get_entry,
    is_number,
    join_lines,
    values_match,
)

INITIAL_SAMPLE_SIZE = 6  # Exposes basic mistakes without a long wait for slow code.
SAMPLE_SIZE = 1000
START_MIN, START_MAX = -0.6, -0.4
# The two narrow outer bins expose a range that is too small.
BIN_EDGES = [-0.595, -0.55, -0.5, -0.45, -0.405]
BIN_PROBABILITIES = [0.025, 0.225, 0.25, 0.25, 0.225, 0.025]

RESET_CALL = join_lines("mountain_car_reset(rng)")
START_CONTRAST = Text(
    "expected: (x, 0) with x in [-0.6, -0.4)\nyours:    {actual}",
    "应为：(x, 0)，其中 x 在 [-0.6, -0.4) 内\n你的：{actual}",
)
BINS_HEADING = Text("The share of starts between {edges}:", "起点落在 {edges} 各区间内的比例：")
DUPLICATES_MESSAGE = Text(
    "{draws} calls gave only {distinct} different starts.",
    "{draws} 次调用只给出了 {distinct} 个不同的起点。",
)
START_OUT_OF_RANGE = Mistake(
    "start_out_of_range",
    Text(
        "Some of your starts lie outside the stretch of the valley in which the car begins. "
        "It includes its left end, but not its right.",
        "你的一些起点超出了小车出发的那段谷底区间。这个区间包含左端点，不包含右端点。",
    ),
)
START_MOVING = Mistake(
    "start_moving",
    Text("Your car starts with a velocity; it should be at rest.", "小车起步时应静止。"),
)
FEW_STARTS = Mistake(
    "few_starts",
    Text(
        "Your starts repeat. Each call should draw a new position from the whole interval, "
        "unrounded, from the generator that it is given.",
        "你的起点出现了重复。每次调用都应使用传入的生成器，在整个区间内重新抽取位置，且不做取整。",
    ),
)
START_NOT_UNIFORM = Mistake(
    "start_not_uniform",
    Text(
        "Your starts are not spread evenly over the whole interval.",
        "你的起点没有均匀地分布在整个区间上。",
    ),
)


@check(4)
def test_starts(student: Student) -> None:
    """The car starts at rest, with x uniform in [-0.6, -0.4).

    小车从静止出发，x 在 [-0.6, -0.4) 上均匀分布。
    """
    for draws in (INITIAL_SAMPLE_SIZE, SAMPLE_SIZE):
        positions = _sample_positions(student, draws)
        distinct_count = len(set(positions))
        if distinct_count < min(0.98 * draws, draws - 2):
            student.record_mistake(FEW_STARTS)
            student.fail(
                RESET_CALL, DUPLICATES_MESSAGE.format(draws=draws, distinct=distinct_count)
            )

    def sample_counts(multiplier: int) -> list[int]:
        return _count_per_bin(_sample_positions(student, SAMPLE_SIZE * multiplier))

    mismatch = frequency_tests.find_frequency_mismatch(
        sample_counts, BIN_PROBABILITIES, _count_per_bin(positions)
    )
    if mismatch:
        student.record_mistake(START_NOT_UNIFORM)
        heading = BINS_HEADING.format(edges=[START_MIN, *BIN_EDGES, START_MAX])
        student.fail(RESET_CALL, heading, mismatch)


@check(1, after=test_starts)
def test_start_generator(student: Student) -> None:
    """The position is drawn from `rng`.

    起点位置由 `rng` 抽取。
    """
    first = _sample_positions(student, 3)
    same_seed = _sample_positions(student, 3)
    other_seed = _sample_positions(student, 4)
    if first != same_seed or first[0] == other_seed[0]:
        student.record_mistake(frequency_tests.OTHER_RANDOMNESS)
        contrast = frequency_tests.SAME_SEED_TWICE.format(
            first=format_value(first), second=format_value(same_seed)
        )
        student.fail(RESET_CALL, contrast)


@declare_result_shape({"starts": list, "first_snapshot": str})
def sample_starts(code: ModuleType, draws: int) -> Case:
    """Return `draws` start states, seeded by `draws`, and an immediate copy of the first."""
    rng = np.random.default_rng(draws)
    starts = [code.mountain_car_reset(rng)]
    first_snapshot = encode_json(starts[0])
    for _ in range(draws - 1):
        Progress.steps += 1
        starts.append(code.mountain_car_reset(rng))
    return {"starts": starts, "first_snapshot": first_snapshot}


def _sample_positions(student: Student, draws: int) -> list[float]:
    """Return the positions of `draws` start states, or fail if any state is invalid."""
    [sample] = student.observe(sample_starts, [{"draws": draws}], lambda _: RESET_CALL)
    starts = sample["starts"]
    if sample["first_snapshot"] != encode_json(get_entry(starts, [0])):
        student.record_mistake(REUSES_RESULT)
        student.fail(RESET_CALL, REUSES_RESULT.hint)
    if len(starts) != draws:
        student.fail(RESET_CALL, START_CONTRAST.format(actual=format_value(None)))
    for start in starts:
        _check_start(student, start)
    return [x for x, _ in starts]


def _check_start(student: Student, start: object) -> None:
    if isinstance(start, list) and len(start) == 2 and all(map(is_number, start)):
        x, v = start
        is_in_range = START_MIN <= x < START_MAX
        if is_in_range and values_match(0.0, v):
            return
        if x != 0:  # With x = 0, the two values may only be swapped.
            student.record_mistake(START_MOVING if is_in_range else START_OUT_OF_RANGE)
    student.fail(RESET_CALL, START_CONTRAST.format(actual=format_value(start)))


def _count_per_bin(positions: list[float]) -> list[int]:
    bin_indices = [bisect(BIN_EDGES, x) for x in positions]
    return [bin_indices.count(index) for index in range(len(BIN_PROBABILITIES))]
