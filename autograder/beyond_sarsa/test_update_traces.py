"""Checks of `update_traces`."""

from sarsalab.rl import Student, check, check_calls

ZERO_TRACES = [[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
TRACES = [[1.0, 0.5, 0.0, 0.25], [0.2, 0.8, 1.0, 0.4]]


@check(2)
def test_first_traces(student: Student) -> None:
    """The action's traces at the active features become 1.

    该动作在激活特征上的资格迹变为 1。
    """
    cases = student.cases(
        {"z": ZERO_TRACES, "active": [0, 2], "action": 1, "gamma": 1.0, "lam": 1.0},
        {"z": ZERO_TRACES, "active": [1], "action": 0, "gamma": 1.0, "lam": 1.0},
    )
    check_calls(student, cases, updates="z")


@check(5)
def test_later_traces(student: Student) -> None:
    """All other traces fade, and one that is renewed is replaced, not added to.

    其余的资格迹都会衰减；再次激活的迹被替换为 1，而不是累加。
    """
    cases = student.cases(
        {"z": TRACES, "active": [2], "action": 0, "gamma": 1.0, "lam": 0.5},
        {"z": TRACES, "active": [3, 1], "action": 1, "gamma": 0.5, "lam": 0.8},
        {"z": TRACES, "active": [0, 1], "action": 0, "gamma": 0.9, "lam": 0.0},
    )
    check_calls(student, cases, updates="z")


@check(1, after=test_first_traces)
def test_edge_cases(student: Student) -> None:
    """Must handle the smallest arrays, and extreme values.

    必须能处理最小的数组和极端的数值。
    """
    cases = [
        {"z": [[0.5]], "active": [0], "action": 0, "gamma": 0, "lam": 0},
        {"z": TRACES, "active": [0, 1, 2, 3], "action": 1, "gamma": 1, "lam": 1},
        {"z": TRACES, "active": [1], "action": 0, "gamma": 1e-4, "lam": 1e-4},
    ]
    check_calls(student, cases, updates="z")
