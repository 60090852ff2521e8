"""Checks of `cliff_step`."""

from functools import partial

from sarsalab.rl import Student, check, check_calls

from .figures import plot_next_states

UP, RIGHT, DOWN, LEFT = range(4)


@check(4)
def test_moves(student: Student) -> None:
    """An ordinary move goes one cell and gives MOVE_REWARD.

    普通的一步移动一格，奖励为 MOVE_REWARD。
    """
    _check_moves(
        student, (17, UP), (17, RIGHT), (17, DOWN), (17, LEFT), (36, UP), (24, DOWN), (12, UP)
    )


@check(4)
def test_walls(student: Student) -> None:
    """A move off the grid stays in place.

    走出网格的动作会停在原地。
    """
    _check_moves(student, (5, UP), (23, RIGHT), (12, LEFT), (36, DOWN), (36, LEFT), (0, LEFT))


@check(4)
def test_cliff(student: Student) -> None:
    """The cliff gives CLIFF_REWARD and returns to START, and the episode goes on.

    掉下悬崖的奖励为 CLIFF_REWARD，并回到 START，回合继续。
    """
    _check_moves(student, (29, DOWN), (36, RIGHT), (25, DOWN), (34, DOWN))


@check(3)
def test_goal(student: Student) -> None:
    """Entering GOAL gives GOAL_REWARD and ends the episode, and nothing else does.

    只有进入 GOAL 才会结束回合，奖励为 GOAL_REWARD。
    """
    _check_moves(student, (35, DOWN), (34, RIGHT))


def _check_moves(student: Student, *moves: tuple[int, int]) -> None:
    cases = student.cases(*({"state": state, "action": action} for state, action in moves))
    check_calls(student, cases, plot=partial(plot_next_states, language=student.language))
