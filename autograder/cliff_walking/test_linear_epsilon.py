"""Checks of `linear_epsilon`."""

from sarsalab.rl import Case, Student, check, check_calls


@check(6)
def test_decay(student: Student) -> None:
    """Epsilon falls along a straight line, from its initial value at episode 0.

    探索率从第 0 回合的初始值开始，沿直线下降。
    """
    cases = student.cases(
        make_epsilon_case(0, 10, 0.5, 0.1),
        make_epsilon_case(2, 10, 0.5, 0.1),
        make_epsilon_case(1, 3, 1.0, 0.0),
        make_epsilon_case(10**8 - 1, 10**8, 1.0, 0.0),
    )
    check_calls(student, cases)


@check(4)
def test_floor(student: Student) -> None:
    """It never falls below the minimum.

    探索率不会低于下限。
    """
    cases = student.cases(
        make_epsilon_case(9, 10, 0.5, 0.1),
        make_epsilon_case(3, 4, 0.8, 0.3),
        make_epsilon_case(0, 5, 0.0, 0.02),
        make_epsilon_case(10, 10, 0.5, 0.1),
        make_epsilon_case(1, 1, 1.0, 0.0),
        make_epsilon_case(2, 5, 0.3, 0.3),
        make_epsilon_case(2, 5, 0.0, 0.0),
    )
    check_calls(student, cases)


def make_epsilon_case(
    episode: int, total_episodes: int, epsilon_initial: float, epsilon_min: float
) -> Case:
    """Create a case from the arguments of `linear_epsilon`."""
    return {
        "episode": episode,
        "total_episodes": total_episodes,
        "epsilon_initial": epsilon_initial,
        "epsilon_min": epsilon_min,
    }
