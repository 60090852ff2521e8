"""Checks of `policy_iteration`."""

from functools import partial
from typing import Any

from sarsalab.rl import Grid, Language, ResultFigure, Student, Text, check, matches_shape
from sarsalab.rl.models import check_sweeps

from .example_models import (
    ALL_TERMINAL_MODEL,
    CONTINUING_MODEL,
    CORRIDOR_MODEL,
    DELAYED_REWARD_MODEL,
    EPISODIC_MODEL,
    FINE_THETA,
    HUGE_REWARD_MODEL,
    ONE_STATE_MODEL,
)

MAX_POLICIES_SHOWN = 9
# With gamma 0.8, staying has the value 5. Only values as accurate as theta requires show that
# staying is better than exiting.
STAY_OR_EXIT_MODEL = [[[(1.0, 0, 1.0, False)], [(1.0, 0, 5 - 1e-8, True)]]]
# From the policy that always exits, each round improves only one state.
LONG_CORRIDOR_MODEL = [
    *([[(1.0, state, 1.0, True)], [(1.0, state + 1, 0.0, False)]] for state in range(11)),
    [[(1.0, 11, 1.0, True)], [(1.0, 11, 100.0, True)]],
]

EXPECTED_TITLE = Text("Expected actions (? is a mix)", "应有的动作（? 表示混合）")
ACTUAL_TITLE = Text("Yours", "你的")
STATE_AXIS = Text("state", "状态")
POLICY_AXIS = Text("policies, in order", "各个策略（按先后）")


@check(14)
def test_rounds(student: Student) -> None:
    """Each policy in the list improves on the one before, up to the optimal one.

    列表中的每个策略都由前一个改进而来，直到最优策略为止。
    """
    cases = student.cases(
        {"P": CORRIDOR_MODEL, "policy": [[1.0, 0.0]] * 3, "gamma": 0.9, "theta": FINE_THETA},
        {"P": CORRIDOR_MODEL, "policy": [[0.0, 1.0]] * 3, "gamma": 0.9, "theta": FINE_THETA},
        {"P": CORRIDOR_MODEL, "policy": [[0.0, 1.0]] * 3, "gamma": 0.3, "theta": FINE_THETA},
        {"P": CORRIDOR_MODEL, "policy": [[0.1, 0.9]] * 3, "gamma": 0.9, "theta": FINE_THETA},
        {"P": CONTINUING_MODEL, "policy": [[0.5, 0.5]] * 3, "gamma": 0.6, "theta": FINE_THETA},
        {"P": EPISODIC_MODEL, "policy": [[0.2, 0.5, 0.3]] * 2, "gamma": 1.0, "theta": FINE_THETA},
        {"P": STAY_OR_EXIT_MODEL, "policy": [[1.0, 0.0]], "gamma": 0.8, "theta": FINE_THETA},
    )
    check_sweeps(student, cases, plot=partial(_plot_policies, student.language))


@check(1, after=test_rounds)
def test_edge_cases(student: Student) -> None:
    """Must handle degenerate models, a discount rate of 0, and extreme values.

    必须能处理退化的模型、折扣率为 0 的情形，以及极端的数值。
    """
    cases = [
        {"P": ONE_STATE_MODEL, "policy": [[1.0]], "gamma": 0.5},
        {"P": DELAYED_REWARD_MODEL, "policy": [[1], [1]], "gamma": 1},
        {"P": CONTINUING_MODEL, "policy": [[0, 1]] * 3, "gamma": 0.0},
        {"P": ALL_TERMINAL_MODEL, "policy": [[1.0, 0.0], [0.0, 1.0]], "gamma": 1.0},
        {"P": HUGE_REWARD_MODEL, "policy": [[0.5, 0.5]] * 2, "gamma": 0.5},
        {"P": LONG_CORRIDOR_MODEL, "policy": [[1.0, 0.0]] * len(LONG_CORRIDOR_MODEL), "gamma": 0.9},
    ]
    cases = [case | {"theta": FINE_THETA} for case in cases]
    check_sweeps(student, cases, plot=partial(_plot_policies, student.language))


def _plot_policies(language: Language, expected: Any, actual: Any) -> list[ResultFigure]:
    """Plot the action of each policy in each state, because the lists are too long to print."""
    figures: list[ResultFigure] = []
    for title, policies in ((EXPECTED_TITLE, expected), (ACTUAL_TITLE, actual)):
        if not (matches_shape([[list]], policies) and policies):
            continue
        if any(len(policy) != len(expected[0]) for policy in policies):
            continue
        cells = [
            [str(row.index(1)) if 1 in row else "?" for row in policy]
            for policy in policies[:MAX_POLICIES_SHOWN]
        ]
        shades = [[0.0] * len(row) for row in cells]
        figures.append(
            Grid(title[language], cells, shades, STATE_AXIS[language], POLICY_AXIS[language])
        )
    return figures
