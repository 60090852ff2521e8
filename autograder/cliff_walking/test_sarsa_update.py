"""Checks of `sarsa_update`."""

from sarsalab.rl import Case, Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY

Q_TABLE = [[1.0, 2.0], [8.0, 4.0], [-3.0, -6.0]]


@check(8)
def test_ordinary_step(student: Student) -> None:
    """One entry moves toward the reward plus the discounted value of the next state and action.

    只有一个表项发生变化：向“奖励加上下一状态—动作对的折扣价值”靠近。
    """
    cases = student.cases(
        make_update_case(Q_TABLE, 0, 0, 2.0, 1, 1, False, 0.1, 0.5),
        make_update_case(Q_TABLE, 1, 1, 3.0, 2, 0, False, 0.25, 0.9),
        make_update_case(Q_TABLE, 2, 0, 0.0, 0, 1, False, 1.0, 1.0),
    )
    check_calls(student, cases, updates="Q")


@check(7)
def test_last_step(student: Student) -> None:
    """When `done`, the target is the reward alone.

    `done` 为真时，目标只是奖励本身。
    """
    cases = student.cases(
        make_update_case(Q_TABLE, 0, 1, 5.0, 1, 0, True, 0.5, 0.9),
        make_update_case(Q_TABLE, 1, 0, 0.0, 2, 1, True, 0.1, 0.5),
    )
    check_calls(student, cases, updates="Q")


@check(4)
def test_same_state(student: Student) -> None:
    """It also works when the move stays in the same state.

    下一状态与当前状态相同时，更新依然正确。
    """
    cases = student.cases(
        make_update_case(Q_TABLE, 1, 1, -1.0, 1, 1, False, 0.5, 0.9),
        make_update_case(Q_TABLE, 2, 0, -100.0, 2, 1, False, 0.2, 0.5),
    )
    check_calls(student, cases, updates="Q")


@check(1, after=test_ordinary_step)
def test_edge_cases(student: Student) -> None:
    """Must handle the smallest table, a step size of 0, and extreme values.

    必须能处理最小的表、步长为 0 的情形，以及极端的数值。
    """
    cases = [
        make_update_case([[2.0]], 0, 0, 3, 0, 0, False, 1, 1),
        make_update_case(Q_TABLE, 0, 1, 5.0, 1, 0, False, 0.0, 0.5),
        make_update_case([[HUGE], [-4 * HUGE]], 0, 0, -HUGE, 1, 0, False, 0.5, 0.5),
        make_update_case([[1.0], [LARGE]], 0, 0, -1.0, 1, 0, False, 0.5, TINY),
        make_update_case(Q_TABLE, 0, 1, LARGE, 1, 0, False, TINY, 0.5),
        make_update_case([[0.0], [0.0]], 0, 0, 8e-9, 1, 0, False, 0.5, 0.5),
    ]
    check_calls(student, cases, updates="Q")


def make_update_case(
    Q: list[list[float]],
    state: int,
    action: int,
    reward: float,
    next_state: int,
    next_action: int,
    done: bool,
    alpha: float,
    gamma: float,
) -> Case:
    """Create a case from the arguments of `sarsa_update`."""
    return {
        "Q": Q,
        "state": state,
        "action": action,
        "reward": reward,
        "next_state": next_state,
        "next_action": next_action,
        "done": done,
        "alpha": alpha,
        "gamma": gamma,
    }
