"""The self-check: `check` grades the kernel's code, and `total` grades the saved file."""

import sys
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from sarsalab.engine.result import ExerciseResult, Result
from sarsalab.notebook._grading import (
    add_portability_notes,
    describe_unexecuted_cells,
    grade_all_exercises,
    grade_exercise,
)
from sarsalab.notebook._saved_notebook import SavedNotebook, find_saved_notebook
from sarsalab.notebook._state import (
    build_kernel_submission,
    get_execution_history,
    get_grader,
    get_nbgrader_step,
)
from sarsalab.notebook.kernel import words
from sarsalab.rendering.html import render_exercise_html, render_inline_code, render_result_html
from sarsalab.rendering.terminal import STATUS_LABELS, format_points, format_score_table
from sarsalab.submission import Submission

NOTICE_STYLE = "max-width:880px;margin:8px 0;padding:8px 10px;background:rgba(212,167,44,.18)"
VALIDATE_LINE_WIDTH = 80  # `nbgrader validate` truncates longer lines


def check(exercise: str) -> None:
    """Run an exercise's public checks on the executed cells, and display the result.

    Args:
        exercise: The exercise's name.

    Raises:
        CellError: If `exercise` is unknown, the kernel is interrupted, or the grader fails.
        RuntimeError: If nbgrader's default autograder is executing the notebook.
    """
    if get_nbgrader_step() == "autograde":
        # sarsalab's autograder executes no cells, so this is nbgrader's default one, which gives
        # full points to every cell that does not raise.
        raise RuntimeError(
            "sarsalab's grading step did not load, so this is not a real grade. "
            "Check nbgrader_config.py, then grade again."
        )
    submission = build_kernel_submission()
    result = grade_exercise(submission, exercise, use_cache=False)
    result = add_portability_notes(submission, exercise, result)
    if reminder := _describe_missing_step(submission, exercise, result):
        result = replace(result, summary=reminder)

    language = get_grader().settings.language
    points = f"{format_points(result.score)}/{format_points(result.max_score)}"
    headline = f"{exercise}: {STATUS_LABELS[result.status][language]}, {points}"
    text = "\n\n".join([headline, *result.messages])
    html = render_exercise_html(exercise, result, language)
    display({"text/html": html, "text/plain": text}, raw=True)
    if get_nbgrader_step() == "validate" and not result.is_passed:
        # nbgrader counts a cell that writes to stderr as failed, and quotes what it wrote.
        for line in text.splitlines():
            print(textwrap.fill(line, VALIDATE_LINE_WIDTH), file=sys.stderr)


def total() -> None:
    """Run every public check on the saved file, and display the score.

    If the file cannot be found, the executed cells are graded instead. Does nothing while
    nbgrader executes the notebook.

    Raises:
        CellError: If the kernel is interrupted, or the grader fails.
    """
    if get_nbgrader_step():
        return
    assignment = get_grader().assignment
    history = get_execution_history()
    namespace = InteractiveShell.instance().user_ns
    saved_notebook = find_saved_notebook(assignment, namespace, history.list_sources())

    kernel_submission = history.build_submission(assignment.exercise_names)
    if not history.has_cell_ids:
        kernel_submission = kernel_submission.get_final_snapshot()
    result = kernel_result = grade_all_exercises(kernel_submission)
    if saved_notebook:
        result = grade_all_exercises(saved_notebook.submission)

    notices = list(_describe_saved_notebook(saved_notebook, result, kernel_result))
    html = "".join(
        f'<p style="{NOTICE_STYLE}">{render_inline_code(notice)}</p>' for notice in notices
    )
    html += render_result_html(result)
    text = "\n".join([*notices, format_score_table(result)])
    display({"text/html": html, "text/plain": text}, raw=True)


def _describe_missing_step(
    submission: Submission, exercise: str, result: ExerciseResult
) -> str | None:
    """Return what the student must do before the exercise can be checked, if anything."""
    if result.status not in ("not attempted", "blocked"):
        return None
    if reminder := describe_unexecuted_cells(submission, [exercise]):
        return reminder
    if result.status == "blocked":
        return None
    return words(
        "Write your code in the exercise's cell and run that cell, then check again.",
        "请在练习的单元格里写好代码并运行它，然后再自检。",
    )


def _describe_saved_notebook(
    notebook: SavedNotebook | None, saved_result: Result, kernel_result: Result
) -> Iterator[str]:
    """Yield a notice if the file is missing, scores unlike the kernel, or has a blank answer."""
    if notebook is None:
        yield words(
            "This is the score of the cells that you have run, as no saved work was found. "
            "Save before you submit, and make sure that any written question has its answer.",
            "找不到已保存的解答，所以这是已运行的单元格的得分。提交前请先保存，并确认简答题（如有）已经作答。",
        )
        return
    file_name = notebook.file_name
    differing_names = [
        f"`{name}`"
        for name, exercise_result in saved_result.exercises.items()
        if exercise_result.score != kernel_result.exercises[name].score
    ]
    if differing_names:
        kernel_score = format_points(kernel_result.score)
        yield words(
            f"The score below is that of the saved file, {file_name}, which is what you submit. "
            f"The cells that you have run would score {kernel_score}: they differ in "
            f"{', '.join(differing_names)}. Save, then Restart Kernel and Run All Cells.",
            f"下面是已保存的文件 {file_name} 的得分，你提交的就是它。"
            f"已运行的单元格会得 {kernel_score} 分，"
            f"两者在 {'、'.join(differing_names)} 上不同。"
            "请先保存，再选择 Restart Kernel and Run All Cells。",
        )
    if notebook.has_blank_answer:
        yield words(
            f"A written answer is still blank in {file_name}. Write it, and save.",
            f"{file_name} 中还有简答题没有作答。请写好答案并保存。",
        )
