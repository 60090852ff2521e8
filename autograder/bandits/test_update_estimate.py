"""Checks of `update_estimate`."""

from sarsalab.rl import Case, Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY


@check(3)
def test_constant_step(student: Student) -> None:
    """With `alpha`, that is the step size, whatever `n` is.

    给出 `alpha` 时，步长就是它，与 `n` 无关。
    """
    cases = student.cases(
        {"estimate": 2.0, "reward": 7.0, "n": 4, "alpha": 0.1},
        {"estimate": 5.0, "reward": -1.0, "n": 1, "alpha": 0.3},
        {"estimate": -4.0, "reward": 0.0, "n": 50, "alpha": 1.0},
    )
    check_calls(student, cases)


@check(6, after=test_constant_step)
def test_sample_average(student: Student) -> None:
    """Without `alpha`, the estimate stays the mean of the rewards.

    没有给出 `alpha` 时，估计值始终是各次奖励的平均值。
    """
    cases = student.cases(
        {"estimate": 2.0, "reward": 7.0, "n": 4},
        {"estimate": 5.0, "reward": -1.5, "n": 1},
        {"estimate": -0.3, "reward": -2.0, "n": 3},
        {"estimate": 0.0, "reward": 0.7, "n": 2},
        {"estimate": 400.0, "reward": 0.0, "n": 70_000},
    )
    check_calls(student, cases)


@check(1, after=test_constant_step)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases: list[Case] = [
        {"estimate": 2, "reward": 7, "n": 2, "alpha": None},
        {"estimate": 2.5, "reward": 7, "n": 3, "alpha": 1},
        {"estimate": 3.0, "reward": 3.0, "n": 5},
        {"estimate": HUGE, "reward": -7 * HUGE, "n": 4},
        {"estimate": 1.0, "reward": LARGE, "n": 2**40},
        {"estimate": 1.0, "reward": LARGE, "n": 1, "alpha": TINY},
        {"estimate": 0.0, "reward": 8e-9, "n": 2},
    ]
    check_calls(student, cases)
