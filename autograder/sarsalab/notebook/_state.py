"""The state of the lesson in this kernel: its grader, and the cells that have been executed."""

import functools
import os

from IPython.core.interactiveshell import InteractiveShell

from sarsalab.engine.grader import Grader
from sarsalab.notebook._errors import CellError
from sarsalab.notebook._execution_history import ExecutionHistory
from sarsalab.submission import Submission

_grader: Grader | None = None


def get_grader() -> Grader:
    """Return the lesson's grader, or raise `CellError` if `start` has not been called."""
    if _grader is None:
        raise CellError("Run the notebook's first code cell. 请先运行笔记本的第一个代码单元格。")
    return _grader


def set_grader(grader: Grader) -> None:
    """Make `grader` the lesson's grader, and stop the fork server of the previous one."""
    global _grader
    if _grader is not None:
        _grader.launcher.close()
    _grader = grader


@functools.cache
def get_execution_history() -> ExecutionHistory:
    """Return the kernel's execution history. The first call starts recording it."""
    return ExecutionHistory(InteractiveShell.instance())


def build_kernel_submission() -> Submission:
    """Build a submission in which each name has the value that the kernel holds now."""
    exercises = get_grader().assignment.exercise_names
    return get_execution_history().build_submission(exercises).get_final_snapshot()


def compute_code_fingerprint(exercise: str) -> tuple[str, ...]:
    """Return a cache key made of the language and the code of `exercise` and its dependencies."""
    grader = get_grader()
    names = [exercise, *sorted(grader.assignment.get_dependencies(exercise))]
    sources = [statement.source for statement in build_kernel_submission().get_program(names)]
    return (exercise, grader.settings.language, *sources)


def get_nbgrader_step() -> str:
    """Return "validate" or "autograde" if nbgrader is executing the notebook, and otherwise ""."""
    return os.environ.get("NBGRADER_EXECUTION", "")
