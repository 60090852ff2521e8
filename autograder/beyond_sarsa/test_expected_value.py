"""Checks of `expected_value`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY


@check(4)
def test_expectation(student: Student) -> None:
    """Each action's value counts by the chance that it is chosen.

    每个动作的价值都按它被选中的概率计入。
    """
    cases = student.cases(
        {"q": [1.0, 7.0, 4.0, 0.0], "epsilon": 0.2},
        {"q": [-8.0, -2.0, -5.5], "epsilon": 0.3},
        {"q": [6.0, 2.0], "epsilon": 0.0},
        {"q": [6.0, 2.0], "epsilon": 1.0},
    )
    check_calls(student, cases)


@check(3)
def test_tied_expectation(student: Student) -> None:
    """When several actions tie for best, the chances still add up to 1.

    多个动作并列最优时，各概率之和仍然是 1。
    """
    cases = student.cases(
        {"q": [5.0, 1.0, 5.0, 1.0], "epsilon": 0.2},
        {"q": [-3.0, -3.0, -3.0], "epsilon": 0.6},
        {"q": [100.0, 100.0001, 100.0], "epsilon": 0.2},
    )
    check_calls(student, cases)


@check(1, after=test_expectation)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases = [
        {"q": [1, 6, 4], "epsilon": 0.5},
        {"q": [-3], "epsilon": 1},
        {"q": [2, 5], "epsilon": 0},
        {"q": [-3 * HUGE, -HUGE], "epsilon": 0.5},
        {"q": [0.0, -LARGE], "epsilon": TINY},
    ]
    check_calls(student, cases)
