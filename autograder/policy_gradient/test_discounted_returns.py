"""Checks of `discounted_returns`."""

from sarsalab.rl import Student, check, check_calls

from .magnitudes import HUGE


@check(3)
def test_rewards_to_come(student: Student) -> None:
    """Each step's return holds its own reward and all the later ones.

    每一步的回报包含这一步的奖励和之后的所有奖励。
    """
    rows = [[1.0, 10.0, 100.0], [3.5], [-1.0, 0.0, -4.0, 2.5, -1.0]]
    check_calls(student, student.cases(*({"rewards": row, "gamma": 1.0} for row in rows)))


@check(6, after=test_rewards_to_come)
def test_discounting(student: Student) -> None:
    """Discounting starts afresh at each step.

    每一步的回报都从这一步起重新打折扣。
    """
    cases = student.cases(
        {"rewards": [4.0, 2.0, 20.0], "gamma": 0.5},
        {"rewards": [-1, 0, -1, 5], "gamma": 0.9},
        {"rewards": [2.0, -3.0, 7.0], "gamma": 0.0},
        {"rewards": [1.0] * 120, "gamma": 0.001},  # The powers of gamma underflow to 0.
    )
    check_calls(student, cases)


@check(1, after=test_rewards_to_come)
def test_edge_cases(student: Student) -> None:
    """Must handle the shortest and longest episodes, and extreme values.

    必须能处理最短和最长的回合，以及极端的数值。
    """
    cases = [
        {"rewards": [3], "gamma": 0},
        {"rewards": [3, -1, 2], "gamma": 1},
        {"rewards": [HUGE, -6 * HUGE, 4 * HUGE], "gamma": 0.5},
        {"rewards": [0.0] * 60 + [2.0**62], "gamma": 0.5},
        {"rewards": [-1.0] * 1200, "gamma": 1.0},
    ]
    check_calls(student, cases)
