"""Checks of `action_chances`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE

THETA = [[1.0, -0.5, 0.0, 2.0], [0.5, 1.5, -1.0, 0.25], [-2.0, 0.75, 1.0, 0.5]]


@check(4)
def test_one_feature(student: Student) -> None:
    """With one active feature, the chances are the softmax of its entries.

    只有一个激活特征时，概率就是该特征上各项的 softmax。
    """
    cases = student.cases({"theta": THETA, "active": [1]}, {"theta": [[0.5], [2.0]], "active": [0]})
    check_calls(student, cases)


@check(3, after=test_one_feature)
def test_several_features(student: Student) -> None:
    """A preference is the sum over all the active features.

    偏好是所有激活特征上各项之和。
    """
    cases = student.cases(
        {"theta": THETA, "active": [3, 0]},
        {"theta": THETA, "active": [0, 2, 1]},
        {"theta": [[900.0, 9.0, -21.0], [905.0, 0.0, -25.0]], "active": [0, 2]},
    )
    check_calls(student, cases)


@check(1, after=test_one_feature)
def test_edge_cases(student: Student) -> None:
    """Must handle the smallest arrays, and extreme values.

    必须能处理最小的数组和极端的数值。
    """
    cases = [
        {"theta": [[-1e4]], "active": [0]},
        {"theta": [[0.0, 0.0]] * 3, "active": [1, 0]},
        {"theta": [[-5e3, -5e3], [-5e3, -4999.0]], "active": [0, 1]},
        {"theta": [[1e4, HUGE], [-1e4, -HUGE]], "active": [0]},
    ]
    check_calls(student, cases)
