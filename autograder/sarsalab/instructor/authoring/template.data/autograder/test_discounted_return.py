"""Students can read this file. It holds inputs only: the results come from the solution."""

from sarsalab.rl import Student, check, check_calls


@check(2)
def test_discounting(student: Student) -> None:
    """Each reward is discounted once more than the one before it."""
    cases = student.cases(
        {"rewards": [1.0, 10.0, 100.0], "gamma": 0.5},
        {"rewards": [-1.0, -1.0, 5.0, 2.0], "gamma": 0.9},
    )
    check_calls(student, cases)


def test_no_discount(student: Student) -> None:
    """With gamma 1, it is the plain sum."""
    check_calls(student, student.cases({"rewards": [2.0, 3.0, -1.5], "gamma": 1.0}))
