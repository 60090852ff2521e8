"""Checks of `softmax`."""

from sarsalab.rl import Student, check, check_calls


@check(3)
def test_softmax_chances(student: Student) -> None:
    """The chances add up to 1, in proportion to the exponentials of the preferences.

    各概率之和为 1，且与偏好的指数成正比。
    """
    rows = [[1.0, 3.0, 2.0], [0.0, 0.0], [-0.5, -4.0, 1.5, 1.5], [2, 0, -1], [7.0], [0.0, -15.0]]
    check_calls(student, student.cases(*({"preferences": row} for row in rows)))


@check(2, after=test_softmax_chances)
def test_softmax_extremes(student: Student) -> None:
    """Very high and very low preferences work too.

    偏好极高或极低时也能算对。
    """
    rows = [[1000.0, 999.0], [-1000.0, -1002.0, -999.0], [-1e4, 1e4, 9999.0, -1e4], [-9999, -10000]]
    rows += [[-1e4], [1e4] * 3, [10000, -10000], [0.0, 2e-8]]
    check_calls(student, student.cases(*({"preferences": row} for row in rows)))
