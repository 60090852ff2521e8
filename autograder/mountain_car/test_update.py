"""Checks of `semi_gradient_update`."""

from sarsalab.rl import Case, Student, check, check_calls

from .magnitudes import HUGE, LARGE, TINY

WEIGHTS = [[1.0, 2.0, 4.0, 8.0], [0.5, -1.0, 3.0, 0.25]]


@check(5)
def test_ordinary_update(student: Student) -> None:
    """The action's active weights each get alpha / len(features) times the TD error.

    该动作的每个激活权重都加上 alpha / len(features) 乘以 TD 误差。
    """
    cases = student.cases(
        make_update_case(WEIGHTS, [0, 1], 0, -1.0, [2, 3], 1, False, 0.5, 0.5),
        make_update_case(WEIGHTS, [3, 0, 1], 1, 2.0, [2, 1, 0], 0, False, 0.3, 0.9),
        make_update_case(WEIGHTS, [2, 3], 1, -1.0, [0, 1], 1, False, 0.1),
    )
    check_calls(student, cases, updates="w")


@check(4)
def test_shared_tiles(student: Student) -> None:
    """The TD error is computed once, before any weight changes.

    TD 误差只计算一次，且在任何权重改变之前。
    """
    cases = student.cases(
        make_update_case(WEIGHTS, [0, 1], 0, -1.0, [0, 1], 0, False, 0.5, 0.5),
        make_update_case(WEIGHTS, [0, 2], 1, -1.0, [0, 3], 1, False, 0.8, 1.0),
    )
    check_calls(student, cases, updates="w")


@check(5)
def test_last_update(student: Student) -> None:
    """When `done`, the target is the reward alone, and the next features may be None.

    `done` 为真时，目标只是奖励本身，下一状态的特征可能为 None。
    """
    cases = student.cases(
        make_update_case(WEIGHTS, [0, 1], 0, -1.0, [2, 3], 1, True, 0.5, 0.9),
        make_update_case(WEIGHTS, [1, 3], 1, 3.0, None, None, True, 0.2, 0.5),
    )
    check_calls(student, cases, updates="w")


@check(1, after=test_ordinary_update)
def test_edge_cases(student: Student) -> None:
    """Must handle a single weight, a step size of 0, and extreme values.

    必须能处理只有一个权重、步长为 0 的情形，以及极端的数值。
    """
    cases = [
        make_update_case([[2.0]], [0], 0, 3, [0], 0, False, 1, 1),
        make_update_case(WEIGHTS, [0, 1], 0, -1.0, [2, 3], 1, False, 0.0, 0.5),
        make_update_case([[HUGE, -4 * HUGE]], [0], 0, -HUGE, [1], 0, False, 0.5, 0.5),
        make_update_case([[1.0, LARGE]], [0], 0, -1.0, [1], 0, False, 0.5, TINY),
        make_update_case(WEIGHTS, [0, 1], 0, LARGE, [2, 3], 1, False, TINY, 0.5),
        make_update_case([[0.0, 0.0]], [0], 0, 8e-9, [1], 0, False, 0.5, 0.5),
    ]
    check_calls(student, cases, updates="w")


def make_update_case(
    w: list[list[float]],
    features: list[int],
    action: int,
    reward: float,
    next_features: list[int] | None,
    next_action: int | None,
    done: bool,
    alpha: float,
    gamma: float | None = None,
) -> Case:
    """Create a case of `semi_gradient_update`. Without `gamma`, the call uses its default."""
    case: Case = {
        "w": w,
        "features": features,
        "action": action,
        "reward": reward,
        "next_features": next_features,
        "next_action": next_action,
        "done": done,
        "alpha": alpha,
    }
    if gamma is not None:
        case["gamma"] = gamma
    return case
