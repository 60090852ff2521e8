"""Checks of `greedy_policy`."""

from sarsalab.rl import (
    Case,
    Student,
    Text,
    call_function,
    check,
    check_calls,
    format_call,
    format_value,
    get_entry,
    is_integer,
)

NOT_GREEDY = Text(
    "For state {state}, with values {row}, you chose {action}, which is not one best action.",
    "状态 {state} 的动作价值为 {row}，你选择了 {action}，这不是一个最优动作。",
)


@check(6)
def test_best_actions(student: Student) -> None:
    """It gives the best action of each state, and leaves `Q` unchanged.

    给出每个状态的最优动作，且不修改 `Q`。
    """
    cases = student.cases(
        {"Q": [[1.0, 5.0, 2.0], [7.0, 0.5, 3.0]]},
        {"Q": [[-4.0, -1.0], [-2.0, -9.0], [-0.7, -0.2]]},
        {"Q": [[4.0, 1.0], [3.0, 6.0], [2.0, -8.0]]},
        {"Q": [[0.0, 1.0, 9.0, 2.0, 3.0], [3.0, 4.0, -8.0, 0.0, 5.0]]},
    )
    check_calls(student, cases)


@check(3, after=test_best_actions)
def test_tied_actions(student: Student) -> None:
    """Where actions tie, it gives any one of the best.

    多个动作并列最优时，给出其中任意一个。
    """
    for case in student.cases({"Q": [[0.0, 0.0, 0.0], [1.0, 2.0, 2.0], [-1.0, -5.0, -1.0]]}):
        _check_actions_are_greedy(student, case)


@check(1, after=test_best_actions)
def test_edge_cases(student: Student) -> None:
    """Must handle integers, and very large and very small numbers.

    必须能处理整数，以及极大和极小的数。
    """
    cases: list[Case] = [
        {"Q": [[1, 5, 2], [7, 0, 3]]},
        {"Q": [[-3e300, -2e300], [3e300, 2e300], [2e300, 3e300]]},
    ]
    check_calls(student, cases)


def _check_actions_are_greedy(student: Student, case: Case) -> None:
    call = format_call("greedy_policy", case)
    probe_case = {
        "name": "greedy_policy",
        "arguments": case,
        "next_arguments": None,
        "in_place": False,
    }
    [record] = student.observe(call_function, [probe_case], lambda _: call)
    for state, row in enumerate(case["Q"]):
        action = get_entry(record["result"], [state])
        if not is_integer(action) or get_entry(row, [action]) != max(row):
            message = NOT_GREEDY.format(
                state=state, row=format_value(row), action=format_value(action)
            )
            student.fail(call, message)
