"""Checks of `update_preferences`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import LARGE, TINY


@check(9)
def test_push(student: Student) -> None:
    """A reward above the baseline favours the arm pulled, and one below it the others.

    奖励高于基线时，被拉动的臂更受偏爱；低于基线时则相反。
    """
    cases = student.cases(
        {"H": [0.0, 0.0, 0.0, 0.0], "arm": 1, "reward": 5.0, "baseline": 3.0, "alpha": 0.1},
        {"H": [1.0, -0.5, 2.0], "arm": 0, "reward": -1.0, "baseline": 2.5, "alpha": 0.4},
        {"H": [0.3, 1.2, -2.0], "arm": 2, "reward": 0.0, "baseline": -30.0, "alpha": 1.0},
        {"H": [900.0, 901.0], "arm": 1, "reward": 2.0, "baseline": 0.0, "alpha": 0.5},
    )
    check_calls(student, cases, updates="H")


@check(1, after=test_push)
def test_edge_cases(student: Student) -> None:
    """Must handle a single arm, an update of 0, and extreme values.

    必须能处理只有一个臂、更新量为 0 的情形，以及极端的数值。
    """
    cases = [
        {"H": [2.0], "arm": 0, "reward": 5, "baseline": 3, "alpha": 1},
        {"H": [1.0, -0.5], "arm": 0, "reward": 2.0, "baseline": 2.0, "alpha": 0.5},
        {"H": [1.0, -0.5], "arm": 1, "reward": 2.0, "baseline": 0.0, "alpha": 0.0},
        {"H": [-1e4, 1e4], "arm": 0, "reward": -3.0, "baseline": 0.0, "alpha": 0.5},
        {"H": [-9999.0, -1e4], "arm": 1, "reward": 3e3, "baseline": 0.0, "alpha": 0.5},
        {"H": [1.0, -0.5], "arm": 1, "reward": LARGE, "baseline": 0.0, "alpha": TINY},
    ]
    check_calls(student, cases, updates="H")
