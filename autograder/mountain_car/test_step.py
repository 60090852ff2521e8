"""Checks of `mountain_car_step`."""

from types import ModuleType
from typing import Any

from sarsalab.rl import (
    Case,
    Chart,
    Language,
    Student,
    Text,
    check,
    check_calls,
    declare_result_shape,
    format_contrast,
    get_entry,
    is_number,
    join_lines,
    values_match,
)

LEFT, COAST, RIGHT = range(3)

TRAJECTORY_DESCRIPTION = Text(
    "From x={x}, v=0, with these (action_index, times): {pushes}",
    "从 x={x}、v=0 出发，依次执行（动作下标，次数）：{pushes}",
)
POSITION_HEADING = Text("The position after step {n}:", "第 {n} 步之后的位置：")
CHART_TITLE = Text("The car's path", "小车的轨迹")
STEP_AXIS = Text("step", "步数")
POSITION_AXIS = Text("position", "位置")
EXPECTED_LABEL = Text("expected", "应为")
ACTUAL_LABEL = Text("yours", "你的")


@check(5)
def test_motion(student: Student) -> None:
    """The push and gravity change the velocity, and the new velocity moves the car.

    推力和重力先改变速度，再由新的速度移动小车。
    """
    _check_steps(
        student, (-0.5, 0.0, RIGHT), (-0.5, 0.0, COAST), (0.2, 0.03, LEFT), (-1.0, -0.02, RIGHT)
    )


@check(3)
def test_speed_limit(student: Student) -> None:
    """The velocity is kept within its limits, before it moves the car.

    速度先被限制在范围内，再用来移动小车。
    """
    _check_steps(student, (-0.9, 0.0695, RIGHT), (0.0, -0.0695, LEFT), (0.0, 0.07, LEFT))


@check(3)
def test_left_wall(student: Student) -> None:
    """At the left wall the car stops dead, and it can drive off again.

    撞到左墙时小车立即停住，之后还能重新起步。
    """
    _check_steps(student, (-1.19, -0.05, LEFT), (-1.2, 0.0, RIGHT), (-1.192265, -0.01, COAST))


@check(3)
def test_flag(student: Student) -> None:
    """The episode ends when the new position reaches X_MAX. The reward is still -1.

    新位置到达 X_MAX 时回合结束，奖励仍为 -1。
    """
    _check_steps(
        student, (0.49, 0.04, RIGHT), (0.46, 0.02, RIGHT), (0.5, -0.02, LEFT), (0.43, 0.07, RIGHT)
    )


@check(1)
def test_trip(student: Student) -> None:
    """A whole trip follows the right path.

    完整的一段行程沿着正确的轨迹前进。
    """

    def describe_case(case: Case) -> Text:
        return TRAJECTORY_DESCRIPTION.format(**case)

    def explain_mismatch(case: Case, expected: list[float], actual: list[Any]) -> Text:
        student.figures.append(_plot_positions(expected, actual, student.language))
        differing_indices = (
            index
            for index, x in enumerate(expected)
            if not values_match(x, get_entry(actual, [index]))
        )
        index = next(differing_indices, 0)
        contrast = format_contrast(expected[index], get_entry(actual, [index]))
        return join_lines(POSITION_HEADING.format(n=index + 1), contrast)

    cases = student.cases({"x": -0.5, "pushes": [[RIGHT, 25], [LEFT, 45], [RIGHT, 30]]})
    student.compare(simulate_positions, cases, describe_case, values_match, explain_mismatch)


@declare_result_shape(list)
def simulate_positions(code: ModuleType, x: float, pushes: list[list[int]]) -> list[float]:
    """Return the position after each step from rest. `pushes` holds `[action, step_count]`."""
    state: tuple[float, ...] = (x, 0.0)
    positions = []
    for action, step_count in pushes:
        for _ in range(step_count):
            state = tuple(code.mountain_car_step(*state, action))[:2]
            positions.append(state[0])
    return positions


def make_step_case(x: float, v: float, action_index: int) -> Case:
    """Create a case from the arguments of `mountain_car_step`."""
    return {"x": x, "v": v, "action_index": action_index}


def _check_steps(student: Student, *steps: tuple[float, float, int]) -> None:
    check_calls(student, student.cases(*(make_step_case(*step) for step in steps)))


def _plot_positions(expected: list[float], actual: list[Any], language: Language) -> Chart:
    series = {
        EXPECTED_LABEL[language]: expected,
        ACTUAL_LABEL[language]: [x if is_number(x) else 0.0 for x in actual],
    }
    return Chart(CHART_TITLE[language], STEP_AXIS[language], POSITION_AXIS[language], series)
