"""Decides whether an experiment may run the student's code in the kernel."""

from collections.abc import Collection, Sequence

from IPython.display import display

from sarsalab.notebook._grading import (
    describe_unexecuted_cells,
    grade_exercise,
    list_with_dependencies,
)
from sarsalab.notebook._state import (
    build_kernel_submission,
    get_execution_history,
    get_grader,
    get_nbgrader_step,
)
from sarsalab.notebook.kernel import words
from sarsalab.submission import Submission


def ready(*exercises: str) -> bool:
    """Test whether an experiment may call these exercises, and display the reason if it may not.

    Args:
        *exercises: The names of the exercises that the experiment calls.

    Returns:
        True if they and their dependencies pass their public checks, and the kernel holds the
        code that was checked. Always False while nbgrader executes the notebook, because
        experiments earn no points and could make it time out.

    Raises:
        CellError: If an exercise is unknown, the kernel is interrupted, or the grader fails.
    """
    if get_nbgrader_step():
        return False
    submission = build_kernel_submission()
    required_names = list_with_dependencies(exercises)
    reason = _describe_failing_exercises(submission, required_names)
    if reason is None:
        reason = _describe_stale_code(submission, required_names)
    if reason is None:
        return True
    display({"text/markdown": f"> {reason}", "text/plain": reason}, raw=True)
    return False


def _describe_failing_exercises(submission: Submission, exercises: Collection[str]) -> str | None:
    failing_names = [name for name in exercises if not grade_exercise(submission, name).is_passed]
    if not failing_names:
        return None
    quoted_names = [f"`{name}`" for name in failing_names]
    return describe_unexecuted_cells(submission, failing_names) or words(
        f"Pass {', '.join(quoted_names)} to unlock this experiment, then run it again.",
        f"通过 {'、'.join(quoted_names)} 之后，再运行这个单元格就能看到实验。",
    )


def _describe_stale_code(submission: Submission, exercises: Sequence[str]) -> str | None:
    """Return the remedy if the kernel may hold other code for `exercises` than `submission`."""
    history = get_execution_history()
    checked_program = submission.get_program(exercises)
    all_exercises = get_grader().assignment.exercise_names
    kernel_code = history.build_submission(all_exercises, include_deleted=True)
    checked_sources = {statement.source for statement in checked_program}
    kernel_sources = {statement.source for statement in kernel_code.get_program(exercises)}
    if checked_sources != kernel_sources:
        return words(
            "The kernel still holds code from a deleted cell. Run your exercises' cells again.",
            "内核里还留着已删除的单元格的代码。请重新运行各练习的单元格。",
        )
    # The checks use the statements after a cell's error, but the kernel never executed them.
    for statement in checked_program:
        if execution_count := history.find_failed_execution(statement):
            return words(
                f"Cell [{execution_count}] ended in an error. Fix it and run it again first.",
                f"单元格 [{execution_count}] 运行时出错了。请先改正并重新运行它。",
            )
    return None
