"""Measures each of sarsalab's interfaces as its users run it, and verifies the scores."""

import re
import shutil
import statistics
import time
from pathlib import Path

from sarsalab.instructor.file_io import read_json
from tests.benchmarks.baseline_graders import (
    ASSIGNMENT,
    NOTEBOOK_NAME,
    submit_notebooks,
    verify_gradebook_scores,
)
from tests.benchmarks.measurement import (
    ResourceUsage,
    create_temporary_directory,
    measure_usage,
    run_command,
    verify_equal,
    verify_match,
)
from tests.benchmarks.notebooks import get_code_by_cell_id, get_exercise_name, write_notebook
from tests.benchmarks.synthetic_class import Student, assign_student_ids
from tests.notebook.support import Kernel, find_errors, get_output_text, start_kernel
from tests.support import BUNDLED_ASSIGNMENTS, ROOT

FULL_SCORE = 100


def measure_help() -> ResourceUsage:
    with measure_usage() as usage:
        output = run_command("sarsalab", "--help")
    verify_equal(output.split()[:2], ["usage:", "sarsalab"], "start of the help text")
    return usage


def measure_release(course: Path) -> ResourceUsage:
    with measure_usage() as usage:
        run_command("sarsalab", "release", course)
    released_names = sorted(path.stem for path in course.glob("release/*/*.ipynb"))
    verify_equal(released_names, BUNDLED_ASSIGNMENTS.names, "released notebooks")
    return usage


def measure_grade(
    students: list[Student],
    assignment: str = ASSIGNMENT,
    *,
    directory: Path | None = None,
    expected_cached_count: int = 0,
) -> ResourceUsage:
    """Measure `sarsalab grade` without a course.

    Args:
        students: The class.
        assignment: The name of their assignment.
        directory: Where to put the submissions and the output. Defaults to a new directory.
        expected_cached_count: How many results of an earlier call in `directory` must be reused.
    """
    directory = directory or create_temporary_directory()
    students_by_id = assign_student_ids(students)
    for student_id, student in students_by_id.items():
        write_notebook(directory / "class" / f"{student_id}.ipynb", student.notebook)
    with measure_usage() as usage:
        output = run_command(
            "sarsalab", "grade", "class", "--assignment", assignment, "--out", "out", cwd=directory
        )
    cached_match = re.search(r"\((\d+) unchanged\)", output)
    cached_count = int(cached_match[1]) if cached_match else 0
    verify_equal(cached_count, expected_cached_count, "reused results")
    for student_id, student in students_by_id.items():
        _verify_results(directory / "out" / student_id / "results.json", student)
    verify_equal(len(list(directory.glob("out/*/feedback.html"))), len(students), "feedback pages")
    return usage


def measure_pytest_in_checkout(student: Student) -> ResourceUsage:
    return _measure_pytest(ROOT, create_temporary_directory() / NOTEBOOK_NAME, student)


def measure_pytest_in_release(release_directory: Path, student: Student) -> ResourceUsage:
    return _measure_pytest(release_directory, release_directory / NOTEBOOK_NAME, student)


def copy_release(course: Path, assignment: str) -> Path:
    """Copy the files that a student receives into a new directory, and return it."""
    return shutil.copytree(
        course / "release" / assignment, create_temporary_directory() / assignment
    )


def measure_nbgrader_autograde(released_course: Path, students: list[Student]) -> ResourceUsage:
    """Measure `nbgrader autograde` in a copy of a course that sarsalab released."""
    course = shutil.copytree(released_course, create_temporary_directory() / "course")
    notebooks = {
        student_id: student.notebook for student_id, student in assign_student_ids(students).items()
    }
    submit_notebooks(course, notebooks)
    with measure_usage() as usage:
        run_command("nbgrader", "autograde", ASSIGNMENT, cwd=course)
    verify_gradebook_scores(course, list(notebooks), FULL_SCORE)
    return usage


def measure_self_checks(
    release_directory: Path, student: Student, repeat_count: int
) -> dict[str, float]:
    """Return, by exercise, the median seconds to run its solution cell and its check cell."""
    code = get_code_by_cell_id(student.notebook)
    seconds_by_exercise = {}
    with start_kernel(release_directory) as kernel:
        for cell_id, source in code.items():
            if f"check-{cell_id}" in code:
                _measure_self_check(kernel, code, cell_id)  # Warm-up run.
                seconds_by_exercise[get_exercise_name(cell_id)] = statistics.median(
                    _measure_self_check(kernel, code, cell_id) for _ in range(repeat_count)
                )
            elif cell_id == "setup" or cell_id.startswith("given-"):
                kernel.run(source, cell_id)
    return seconds_by_exercise


def measure_run_all(release_directory: Path, student: Student) -> ResourceUsage:
    with measure_usage() as usage, start_kernel(release_directory) as kernel:
        outputs_by_cell = kernel.run_all(get_code_by_cell_id(student.notebook))
    outputs = [output for cell_outputs in outputs_by_cell.values() for output in cell_outputs]
    verify_equal(get_output_text(find_errors(outputs)), "", "errors in the lesson")
    verify_equal(get_output_text(outputs).count("🔒"), 0, "locked experiments")
    verify_match("100 ?/ ?100", get_output_text(outputs_by_cell["total"]), "full total score")
    return usage


def measure_calibrate(assignment: str, run_count: int) -> ResourceUsage:
    # Calibration rewrites files in the assignment, so it runs on a copy.
    course = create_temporary_directory()
    run_command("sarsalab", "new", course, assignment, "--from", assignment)
    with measure_usage() as usage:
        output = run_command("sarsalab", "calibrate", "--course", course, "--runs", run_count)
    verify_match(r"\d\.\de[-+]\d+", output, "bound on the false-failure probability")
    return usage


def _measure_self_check(kernel: Kernel, code: dict[str, str], cell_id: str) -> float:
    check_id = f"check-{cell_id}"
    start_time = time.perf_counter()
    kernel.run(code[cell_id], cell_id)
    output = get_output_text(kernel.run(code[check_id], check_id))
    elapsed_seconds = time.perf_counter() - start_time
    verify_match(r" (\d+)/\1$", output, f"full score in {check_id}")
    return elapsed_seconds


def _measure_pytest(cwd: Path, notebook_path: Path, student: Student) -> ResourceUsage:
    write_notebook(notebook_path, student.notebook)
    results_path = create_temporary_directory() / "results.json"
    options = [f"--submission={notebook_path}", f"--results={results_path}"]
    with measure_usage() as usage:
        run_command("pytest", "autograder/", *options, cwd=cwd)
    _verify_results(results_path, student)
    return usage


def _verify_results(path: Path, student: Student) -> None:
    failed_exercises = [
        name
        for name, result in read_json(path)["exercises"].items()
        if result["score"] < result["max_score"]
    ]
    verify_equal(failed_exercises, student.failing_exercises, f"failed exercises in {path}")
