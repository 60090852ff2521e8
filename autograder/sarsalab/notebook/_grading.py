"""The grading steps that `check`, `total` and `ready` share."""

from collections.abc import Collection
from dataclasses import replace

from sarsalab.engine.diagnostics.portability import DATA_FILE, SUBPROCESS, find_hazards
from sarsalab.engine.result import ExerciseResult, Result
from sarsalab.errors import GraderError
from sarsalab.notebook._errors import CellError
from sarsalab.notebook._state import get_grader
from sarsalab.notebook.kernel import words
from sarsalab.submission import Submission


def grade_exercise(submission: Submission, exercise: str, use_cache: bool = True) -> ExerciseResult:
    """Run an exercise's public checks.

    Args:
        submission: The code to check.
        exercise: The exercise's name.
        use_cache: Whether an earlier result for the same code may be returned.

    Returns:
        The exercise's result.

    Raises:
        CellError: If `exercise` is unknown, the kernel is interrupted, or the grader fails.
    """
    _validate_exercise_name(exercise)
    grader = get_grader()
    try:
        if use_cache:
            return grader.grade_exercise_cached(submission, exercise)
        return grader.grade_exercise(submission, exercise)
    except KeyboardInterrupt:
        raise CellError(words("Stopped.", "已停止。")) from None
    except GraderError as error:
        raise CellError(
            words(
                f"The self-check itself failed, not your code. Restart the kernel. ({error})",
                f"自检程序自身出了故障，与你的代码无关。请重启内核。（{error}）",
            )
        ) from None


def grade_all_exercises(submission: Submission) -> Result:
    """Run the public checks of every exercise, and add portability notes to the results."""
    grader = get_grader()
    exercise_results = {
        name: add_portability_notes(submission, name, grade_exercise(submission, name))
        for name in grader.assignment.exercise_names
    }
    return Result(grader.assignment.name, grader.settings.language, exercise_results)


def add_portability_notes(
    submission: Submission, exercise: str, result: ExerciseResult
) -> ExerciseResult:
    """Return `result` with a note on each library or file that the grading machine may lack."""
    grader = get_grader()
    other_exercises = grader.assignment.get_dependencies(exercise)
    snapshot = submission.get_snapshots(exercise, other_exercises)[0]
    dependencies = snapshot.get_dependencies([exercise], other_exercises)
    advice = words(
        " That may cost points on the grader's machine. Do without it.",
        "这在评分的机器上可能会丢分，请换一种写法。",
    )
    notes = list(result.notes)
    for hazard in find_hazards(dependencies):
        # The self-check has no sandbox, so files and processes work on the student's machine.
        is_latent = not hazard.fails_here or hazard.message in (DATA_FILE, SUBPROCESS)
        description = hazard.message[grader.settings.language]
        if is_latent and description not in result.notes:
            notes.append(description + advice)
    origins = {statement.origin for statement in dependencies.statements}
    notes += [
        words(f"This needs {path}. Submit that file too.", f"本题需要 {path}，请把它一并提交。")
        for path in submission.helper_files
        if path.name in origins
    ]
    return replace(result, notes=notes)


def list_with_dependencies(exercises: Collection[str]) -> list[str]:
    """List `exercises` and their transitive dependencies, in the assignment's order."""
    assignment = get_grader().assignment
    required_names = set(exercises)
    for exercise in exercises:
        _validate_exercise_name(exercise)
        required_names.update(assignment.get_dependencies(exercise))
    return [name for name in assignment.exercise_names if name in required_names]


def describe_unexecuted_cells(submission: Submission, exercises: Collection[str]) -> str | None:
    """Return a reminder if not even a stub of these exercises or a dependency has been executed."""
    given_exercises = get_grader().settings.given
    names = [
        name
        for name in list_with_dependencies(exercises)
        if not submission.is_defined(name) and name not in given_exercises
    ]
    if not names:
        return None
    return words(
        f"This kernel has not run the cell of {', '.join(names)}. After a restart, run the cells "
        "above again: Run → Run All Above Selected Cell.",
        f"内核还没有运行过 {'、'.join(names)} 所在的单元格。重启内核之后，请重新运行上面的单元格："
        "Run → Run All Above Selected Cell。",
    )


def _validate_exercise_name(exercise: str) -> None:
    names = get_grader().assignment.exercise_names
    if exercise not in names:
        choices = ", ".join(f'"{name}"' for name in names)
        raise CellError(words(f"Name an exercise: {choices}.", f"请填写练习的名字：{choices}。"))
