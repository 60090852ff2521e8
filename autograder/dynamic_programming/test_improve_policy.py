"""Checks of `improve_policy`."""

from sarsalab.rl import Case, Student, as_floats, check, format_contrast, is_number, values_match
from sarsalab.rl.models import call_with_model, check_looks, format_model_call

from .example_models import (
    ALL_TERMINAL_MODEL,
    CONTINUING_MODEL,
    CORRIDOR_MODEL,
    DELAYED_REWARD_MODEL,
    EPISODIC_MODEL,
    HUGE_REWARD_MODEL,
    ONE_STATE_MODEL,
    UNUSUAL_OUTCOMES_MODEL,
    ModelTable,
)

NEAR_TIE_MODEL = [[[(1.0, 0, -5e4 + extra, True)] for extra in (0.0, 0.0, 1e-8, 0.0, -1.0)]]


@check(11)
def test_greedy_rows(student: Student) -> None:
    """In each state, the best action gets chance 1 and the others 0.

    在每个状态，最优动作的概率为 1，其余动作为 0。
    """
    cases = student.cases(
        {"P": CONTINUING_MODEL, "V": [10.0, -4.0, 6.0], "gamma": 0.9},
        {"P": CONTINUING_MODEL, "V": [10.0, -4.0, 6.0], "gamma": 0.1},
        {"P": EPISODIC_MODEL, "V": [-9.0, -12.0], "gamma": 0.8},
        {"P": EPISODIC_MODEL, "V": [-6.0, 3.0], "gamma": 1.0},
        {"P": CORRIDOR_MODEL, "V": [20.0, 2.5, 9.0], "gamma": 0.5},
        {"P": NEAR_TIE_MODEL, "V": [0.0], "gamma": 0.9},
    )
    check_looks(student, cases)


@check(3, after=test_greedy_rows)
def test_tied_rows(student: Student) -> None:
    """Where the first and the last action tie for best, their chances add up to 1.

    第一个和最后一个动作并列最优时，两者的概率之和为 1。
    """
    cases = student.cases(
        {"P": add_duplicate_action(CONTINUING_MODEL), "V": [10.0, -4.0, 6.0], "gamma": 0.1},
        {"P": add_duplicate_action([[[(1.0, 0, 0.0, True)]]]), "V": [0.0], "gamma": 0.9},
    )
    student.compare(
        call_with_model,
        [{"name": student.exercise, "arguments": case} for case in cases],
        lambda case: format_model_call(**case),
        _matches_up_to_ties,
        lambda case, expected, actual: format_contrast(expected["result"], actual["result"]),
    )


@check(1, after=test_greedy_rows)
def test_edge_cases(student: Student) -> None:
    """Must handle degenerate models, a discount rate of 0, and extreme values.

    必须能处理退化的模型、折扣率为 0 的情形，以及极端的数值。
    """
    cases = [
        {"P": ONE_STATE_MODEL, "V": [3], "gamma": 1},
        {"P": DELAYED_REWARD_MODEL, "V": [0.0, 0.0], "gamma": 0.9},
        {"P": CONTINUING_MODEL, "V": [10, -4, 6], "gamma": 0.0},
        {"P": ALL_TERMINAL_MODEL, "V": [-9.0, 9.0], "gamma": 1.0},
        {"P": HUGE_REWARD_MODEL, "V": [0.0, 0.0], "gamma": 0.5},
        {"P": UNUSUAL_OUTCOMES_MODEL, "V": [3.0], "gamma": 0.5},
    ]
    check_looks(student, cases)


def add_duplicate_action(model: ModelTable) -> ModelTable:
    """Return `model` with an additional last action that is identical to the first."""
    return [[*row, row[0]] for row in model]


def _matches_up_to_ties(expected: Case, actual: Case) -> bool:
    return values_match(
        _merge_duplicate_actions(expected["result"]), _merge_duplicate_actions(actual["result"])
    )


def _merge_duplicate_actions(policy: object) -> object:
    """Add the last action's probability to the first's. A malformed policy is left unchanged."""
    if not (isinstance(policy, list) and all(map(_is_probability_row, policy))):
        return policy
    # The dict keeps a merged policy from matching a malformed one.
    return {"merged": as_floats([[row[0] + row[-1], *row[1:-1]] for row in policy])}


def _is_probability_row(row: object) -> bool:
    if not isinstance(row, list) or len(row) < 2:
        return False
    return all(is_number(probability) and probability >= 0 for probability in row)
