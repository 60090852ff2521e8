"""Checks of `episode_return`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY


@check(9)
def test_discounting(student: Student) -> None:
    """The first reward counts in full, and each later one `gamma` times as much.

    第一个奖励全额计入，之后每个奖励的权重都是前一个的 `gamma` 倍。
    """
    cases = student.cases(
        {"rewards": [4.0, 2.0, 8.0, -16.0], "gamma": 0.5},
        {"rewards": [-1.0, 0.0, -1.0, 10.0, -1.0], "gamma": 0.9},
        {"rewards": [3, 1, 2], "gamma": 0.7},
        {"rewards": [-1.0, -1.0, 5.5], "gamma": 1.0},
        {"rewards": [7.0, 3.0], "gamma": 0.0},
        {"rewards": [2.5], "gamma": 0.3},
        {"rewards": [], "gamma": 0.9},
    )
    check_calls(student, cases)


@check(1, after=test_discounting)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases = [
        {"rewards": [3, -1, 2], "gamma": 1},
        {"rewards": [3, -1, 2], "gamma": 0},
        {"rewards": [], "gamma": 0.0},
        {"rewards": [HUGE, -6 * HUGE, 4 * HUGE], "gamma": 0.5},
        {"rewards": [1.0, LARGE], "gamma": TINY},
        {"rewards": [0.0] * 60 + [2.0**62], "gamma": 0.5},
        {"rewards": [4e-9, 8e-9], "gamma": 0.5},
    ]
    check_calls(student, cases)
