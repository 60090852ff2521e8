"""Checks of `ucb_scores`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE


@check(9)
def test_bounds(student: Student) -> None:
    """Each arm's bound is its estimate plus its own bonus.

    每个臂的置信上界等于它的估计值加上它自己的加分。
    """
    cases = student.cases(
        {"Q": [1.0, 0.5, -2.0], "N": [4, 1, 2], "t": 8, "c": 3.0},
        {"Q": [0.0, 0.0], "N": [9, 25], "t": 1000, "c": 0.5},
        {"Q": [-1.5, 2.0], "N": [3, 7], "t": 11, "c": 0.0},
        {"Q": [4.0], "N": [1], "t": 1, "c": 2.0},
    )
    check_calls(student, cases)


@check(1, after=test_bounds)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases = [
        {"Q": [1, -2], "N": [2, 3], "t": 6, "c": 2},
        {"Q": [0.5, -1.0], "N": [1, 1], "t": 1, "c": 1.0},
        {"Q": [0.0, 0.5], "N": [10**12, 1], "t": 10**12 + 2, "c": 1.0},
        {"Q": [-1e4, 1e4], "N": [1, 5], "t": 7, "c": 1e3},
        {"Q": [HUGE, -HUGE], "N": [2, 1], "t": 4, "c": 0.0},
        {"Q": [0.0, 0.0], "N": [2, 1], "t": 4, "c": 1e-8},
    ]
    check_calls(student, cases)
