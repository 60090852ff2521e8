"""Checks of `action_values`."""

from sarsalab.rl import Student, check
from sarsalab.rl.models import check_looks

from .example_models import (
    ALL_TERMINAL_MODEL,
    CONTINUING_MODEL,
    CORRIDOR_MODEL,
    EPISODIC_MODEL,
    ONE_STATE_MODEL,
    UNUSUAL_OUTCOMES_MODEL,
)
from .magnitudes import HUGE, LARGE, TINY


@check(13)
def test_look_ahead(student: Student) -> None:
    """Each outcome counts by its probability, with its reward and its discounted next value.

    每种结果都按它的概率计入，包括它的奖励和打过折扣的下一状态价值。
    """
    cases = student.cases(
        {"P": CONTINUING_MODEL, "V": [10.0, -4.0, 6.0], "state": 0, "gamma": 0.5},
        {"P": CONTINUING_MODEL, "V": [1.5, -4.0, 0.25], "state": 2, "gamma": 0.9},
        {"P": CONTINUING_MODEL, "V": [0, 0, 0], "state": 1, "gamma": 1.0},
        {
            "P": [[[(1.0, 0, float(n), False)] for n in range(5)]],
            "V": [3e4],
            "state": 0,
            "gamma": 0.0,
        },
    )
    check_looks(student, cases)


@check(6, after=test_look_ahead)
def test_terminated(student: Student) -> None:
    """A terminated outcome is worth its reward alone.

    终止的结果只值它的奖励本身。
    """
    cases = student.cases(
        {"P": EPISODIC_MODEL, "V": [10.0, -4.0], "state": 0, "gamma": 0.5},
        {"P": EPISODIC_MODEL, "V": [-3.0, 7.0], "state": 1, "gamma": 1.0},
        {"P": CORRIDOR_MODEL, "V": [5.0, 2.0, -6.0], "state": 2, "gamma": 0.9},
    )
    check_looks(student, cases)


@check(1, after=test_look_ahead)
def test_edge_cases(student: Student) -> None:
    """Must handle degenerate models, a discount rate of 0, and extreme values.

    必须能处理退化的模型、折扣率为 0 的情形，以及极端的数值。
    """
    cases = [
        {"P": ONE_STATE_MODEL, "V": [3], "state": 0, "gamma": 1},
        {"P": ONE_STATE_MODEL, "V": [LARGE], "state": 0, "gamma": TINY},
        {"P": [[[(1.0, 0, 2, False)], [(1.0, 0, -3, False)]]], "V": [3], "state": 0, "gamma": 0.5},
        {"P": [[[(1.0, 0, HUGE, False)]]], "V": [-6 * HUGE], "state": 0, "gamma": 0.5},
        {"P": ALL_TERMINAL_MODEL, "V": [HUGE, -HUGE], "state": 1, "gamma": 0.5},
        {"P": UNUSUAL_OUTCOMES_MODEL, "V": [3.0], "state": 0, "gamma": 0.5},
    ]
    check_looks(student, cases)
