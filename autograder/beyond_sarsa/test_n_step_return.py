"""Checks of `n_step_return`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY


@check(3)
def test_discounted_rewards(student: Student) -> None:
    """The first reward counts in full, and each later one is discounted once more.

    第一个奖励全额计入，之后的每个奖励都比前一个多打一次折扣。
    """
    cases = student.cases(
        {"rewards": [3.0], "tail": 0.0, "gamma": 0.5},
        {"rewards": [1.0, 10.0, 100.0], "tail": 0.0, "gamma": 0.5},
        {"rewards": [-1.0, -1.0, -4.0, 2.5], "tail": 0.0, "gamma": 1.0},
    )
    check_calls(student, cases)


@check(4)
def test_tail(student: Student) -> None:
    """The tail is discounted once for each reward before it.

    尾项之前有几个奖励，它就打几次折扣。
    """
    cases = student.cases(
        {"rewards": [0.0, 0.0, 0.0], "tail": 80.0, "gamma": 0.5},
        {"rewards": [2.0], "tail": -10.0, "gamma": 0.9},
        {"rewards": [-1, -100, -1], "tail": -0.5, "gamma": 0.9},
        {"rewards": [-1.0, 4.0], "tail": 7.0, "gamma": 0.0},
    )
    check_calls(student, cases)


@check(1, after=test_discounted_rewards)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases = [
        {"rewards": [3, -1], "tail": 2.5, "gamma": 1},
        {"rewards": [3], "tail": 5, "gamma": 0},
        {"rewards": [3, -1], "tail": 5, "gamma": 0.5},
        {"rewards": [HUGE, -6 * HUGE], "tail": 4 * HUGE, "gamma": 0.5},
        {"rewards": [1.0], "tail": LARGE, "gamma": TINY},
        {"rewards": [0.0] * 60, "tail": 2.0**62, "gamma": 0.5},
    ]
    check_calls(student, cases)
