"""Checks of `q_values`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE

WEIGHTS = [[1.0, 2.0, 4.0, 8.0], [0.5, -1.1, 3.0, 0.3], [-2.0, 7.0, 0.0, 6.0]]


@check(3)
def test_sums(student: Student) -> None:
    """Each action's value is the sum of its weights at the active features.

    每个动作的价值是它在各激活特征上的权重之和。
    """
    cases = student.cases({"w": WEIGHTS, "features": [0, 2]}, {"w": WEIGHTS, "features": [3, 1, 2]})
    check_calls(student, cases)


@check(2)
def test_other_shapes(student: Student) -> None:
    """It works for any number of actions and of active features.

    适用于任意数量的动作和激活特征。
    """
    cases = student.cases(
        {"w": WEIGHTS[:2], "features": [1]},
        {"w": [[1.0, 2.0], [3.0, 5.0], [0.0, -1.0], [9.0, 0.5]], "features": [1, 0]},
        {"w": [[-2.5]], "features": [0]},
        {"w": [[HUGE, -3 * HUGE, 1.0], [4e-9, 8e-9, HUGE]], "features": [0, 1]},
    )
    check_calls(student, cases)
