"""Checks of `log_gradient`."""

from sarsalab.rl import Student, check, check_calls

from .test_action_chances import THETA


@check(7)
def test_slopes(student: Student) -> None:
    """Every action has the right derivative, whether or not it is the one taken.

    无论是否被执行，每个动作的导数都正确。
    """
    cases = student.cases(
        {"theta": [[0.5], [2.0]], "active": [0], "action": 1},
        {"theta": [[1.0], [-0.5], [0.0]], "active": [0], "action": 2},
        {"theta": [[-30.0], [30.0]], "active": [0], "action": 0},
    )
    check_calls(student, cases)


@check(6, after=test_slopes)
def test_active_columns(student: Student) -> None:
    """Each active feature has those derivatives, and every other feature has 0.

    每个激活特征上都是这些导数，其余特征上都是 0。
    """
    cases = student.cases(
        {"theta": THETA, "active": [2], "action": 0},
        {"theta": THETA, "active": [3, 0], "action": 1},
        {"theta": THETA, "active": [0, 2, 1], "action": 2},
        {"theta": [[-400.0, 1.0], [400.0, 2.0]], "active": [0, 1], "action": 0},
    )
    check_calls(student, cases)


@check(1, after=test_slopes)
def test_edge_cases(student: Student) -> None:
    """Must handle the smallest arrays, and extreme values.

    必须能处理最小的数组和极端的数值。
    """
    cases = [
        {"theta": [[3.0]], "active": [0], "action": 0},
        {"theta": [[0.0]] * 3, "active": [0], "action": 1},
        {"theta": [[-1e4], [-9999.0]], "active": [0], "action": 0},
        {"theta": [[1e4], [-1e4]], "active": [0], "action": 0},
        {"theta": [[1e4], [-1e4]], "active": [0], "action": 1},
        {"theta": [[18.0], [0.0]], "active": [0], "action": 0},
    ]
    check_calls(student, cases)
