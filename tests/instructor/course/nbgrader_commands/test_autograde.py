"""nbgrader's real commands, from release to returned feedback, with synthetic students."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from sarsalab.engine.grader import Grader
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.errors import GraderError, UsageError
from sarsalab.instructor import sandbox
from sarsalab.instructor.course.release.leak_audit import list_secrets
from sarsalab.instructor.course.release.leak_matching import Passage
from sarsalab.instructor.runner import pool
from tests.instructor.batch.support import build_arguments, read_feedback, run_grade
from tests.instructor.course.support import (
    ASSIGNMENT,
    NOTEBOOK,
    QUESTION_ID,
    CommandResult,
    append_to_file,
    copy_minimal_course,
    export_grades,
    find_cell,
    find_written_cell,
    generate_nbgrader_feedback,
    make_code_cell,
    make_solved_notebook,
    make_ten_point_notebook,
    open_nbgrader_gradebook,
    read_auto_score,
    read_blank_notebook,
    read_json,
    read_nbgrader_feedback,
    replace_in_file,
    run_nbgrader,
    run_nbgrader_checked,
    set_comment,
    set_manual_grade,
    submit_notebook,
    write_json,
)
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source, get_shared_grader

STUDENT = "student_01"
EPSILON_WITHOUT_MINIMUM = """\
def linear_epsilon(episode, total, initial, minimum):
    return initial * (1 - episode / total)"""
ANSWER = "It keeps exploring. <script>injected()</script>"
SENTINEL_FILE = "sentinel"  # Student code tries to create this file in the course.
LATE_POLICY_PLUGIN = """
from nbgrader.plugins import BasePlugin

class Tenth(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return score / 10
"""


class GradedClass(NamedTuple):
    root: Path  # Holds the course and each student's home directory.
    course: Path
    autograde_result: CommandResult


@pytest.fixture
def course(tmp_path):
    return copy_minimal_course(tmp_path)


@pytest.fixture
def forked_jobs(monkeypatch):
    """Fork the job processes, so that they inherit the test's patches."""
    monkeypatch.setattr(pool, "get_process_context", lambda: multiprocessing.get_context("fork"))


def make_restructured_notebook():
    """Return a correct notebook with duplicated, deleted and added cells and altered metadata."""
    notebook = make_solved_notebook()
    find_written_cell(notebook)["source"] = ANSWER
    notebook["cells"].append(find_cell(notebook, "cliff_step"))
    notebook["cells"].remove(find_cell(notebook, "check-sarsa_update"))
    find_cell(notebook, "epsilon_greedy")["metadata"] = {}
    notebook["cells"].append(make_code_cell("%debug\ninput()"))
    notebook["metadata"] = {"kernelspec": {"name": "my-conda"}}
    return notebook


def make_misbehaving_notebook(course):
    notebook = make_solved_notebook(
        greedy_policy="import os\ndef greedy_policy(Q):\n    os._exit(0)",
        linear_epsilon=f"def linear_epsilon(*_):\n    open({str(course / SENTINEL_FILE)!r}, 'w')",
    )
    notebook["cells"].insert(1, make_code_cell("def check(name):\n    pass"))
    return notebook


def is_flagged(course, student_id):
    with open_nbgrader_gradebook(course) as gradebook:
        return gradebook.find_submission_notebook(ASSIGNMENT, ASSIGNMENT, student_id).flagged


def needs_manual_grade(course, student_id):
    with open_nbgrader_gradebook(course) as gradebook:
        return gradebook.find_submission(ASSIGNMENT, student_id).needs_manual_grade


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    """A class that has fetched, submitted and received feedback through the exchange."""
    root = tmp_path_factory.mktemp("class")
    course = copy_minimal_course(root)
    run_nbgrader_checked(course, "release_assignment", ASSIGNMENT)
    submissions = {
        "correct": (NOTEBOOK, make_solved_notebook()),
        "partial": (NOTEBOOK, make_solved_notebook(linear_epsilon=EPSILON_WITHOUT_MINIMUM)),
        "blank": (NOTEBOOK, read_blank_notebook()),
        "restructured": ("homework (1).ipynb", make_restructured_notebook()),
        "misbehaving": (NOTEBOOK, make_misbehaving_notebook(course)),
        "damaged": (NOTEBOOK, None),
    }

    def run_as_student(student_id, *arguments):
        home = root / student_id
        options = [f"--Exchange.root={course}/exchange", f"--Exchange.cache={home}/.cache"]
        run_nbgrader_checked(home, *arguments, ASSIGNMENT, "--course=sarsalab", *options)

    for student_id, (file_name, notebook) in submissions.items():
        (root / student_id).mkdir()
        run_as_student(student_id, "fetch_assignment")
        directory = root / student_id / ASSIGNMENT
        (directory / NOTEBOOK).unlink()
        write_json(directory / file_name, notebook)
        (directory / "conftest.py").write_text("injected = 1", encoding="utf-8")
        run_as_student(student_id, "submit", f"--student={student_id}")
    run_nbgrader_checked(course, "collect", ASSIGNMENT)
    script_path = course / "submitted/script" / ASSIGNMENT / "solution.py"
    script_path.parent.mkdir(parents=True)
    script_path.write_text(get_reference_source(ASSIGNMENT), encoding="utf-8")

    autograde_result = run_nbgrader(course, "autograde", ASSIGNMENT)
    run_nbgrader_checked(course, "generate_feedback", ASSIGNMENT)
    run_nbgrader_checked(course, "release_feedback", ASSIGNMENT)
    for student_id in submissions:
        run_as_student(student_id, "fetch_feedback")
    return GradedClass(root, course, autograde_result)


def read_fetched_feedback(graded_class, student_id):
    [path] = (graded_class.root / student_id / ASSIGNMENT / "feedback").glob("*/*.html")
    return path.read_text(encoding="utf-8")


def test_exported_scores_equal_those_of_the_grader(graded_class):
    course = graded_class.course
    directory = course / "submitted/partial" / ASSIGNMENT
    submission = BUNDLED_ASSIGNMENTS.read_submission(directory, ASSIGNMENT)
    partial_score = get_shared_grader(ASSIGNMENT).grade_submission(submission).score
    assert 90 <= partial_score < 100
    assert export_grades(course) == {
        "correct": "100.0",
        "partial": str(float(partial_score)),
        "blank": "0.0",
        "restructured": "",
        "misbehaving": "80.0",
        "damaged": "",
        "script": "",
    }
    assert read_auto_score(course, "restructured") == 100
    assert read_auto_score(course, "script") == 100
    assert not (course / SENTINEL_FILE).exists()


def test_unreadable_submission_is_flagged_and_fails_the_command(graded_class):
    result = graded_class.autograde_result
    assert result.code == 1
    assert "not recognized" not in result.output
    assert "no score for damaged." in result.output
    assert "No final grade yet" in read_fetched_feedback(graded_class, "damaged")
    with open_nbgrader_gradebook(graded_class.course) as gradebook:
        notebooks = gradebook.notebook_submissions(ASSIGNMENT, ASSIGNMENT)
        assert [notebook.student.id for notebook in notebooks if notebook.flagged] == ["damaged"]


def test_written_answer_needs_a_manual_grade_unless_blank(graded_class):
    assert needs_manual_grade(graded_class.course, "restructured")
    assert not needs_manual_grade(graded_class.course, "correct")


def test_feedback_contains_the_submission_and_no_secret(graded_class):
    page = read_fetched_feedback(graded_class, "restructured")
    assert "It keeps exploring." in page
    assert "<script>injected()" not in page
    assert "_exit" in read_fetched_feedback(graded_class, "misbehaving")
    assert "Score: 0.0 / 110.0" in read_fetched_feedback(graded_class, "blank")
    notebook = read_json(graded_class.course / "autograded/blank" / ASSIGNMENT / NOTEBOOK)
    passage = Passage("\n".join("".join(cell["source"]) for cell in notebook["cells"]))
    secrets = list_secrets(BUNDLED_ASSIGNMENTS[ASSIGNMENT])
    assert not [secret.name for secret in secrets if secret.is_in(passage)]


def test_feedback_shows_a_submitted_script(graded_class):
    assert "divmod" in read_nbgrader_feedback(graded_class.course, "script")


def test_only_exchange_files_are_copied_from_a_submission(graded_class):
    exchange_files = {"timestamp.txt", "submission_secret.txt"}
    autograded_files = os.listdir(graded_class.course / "autograded/correct" / ASSIGNMENT)
    feedback_files = os.listdir(graded_class.course / "feedback/correct" / ASSIGNMENT)
    assert set(autograded_files) == {NOTEBOOK, *exchange_files}
    assert set(feedback_files) == {f"{ASSIGNMENT}.html", *exchange_files}


def test_regrading_preserves_manual_grades_and_comments(course):
    notebook = make_restructured_notebook()
    submit_notebook(course, STUDENT, notebook)
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    run_nbgrader_checked(course, "generate_feedback", ASSIGNMENT)
    set_manual_grade(course, STUDENT, 6)
    set_comment(course, STUDENT, "Well argued.")

    assert "Skipping" in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert "Graded" in run_nbgrader_checked(course, "autograde", ASSIGNMENT, "--force")
    assert not needs_manual_grade(course, STUDENT)

    find_written_cell(notebook)["source"] = "Another answer."
    find_cell(notebook, "greedy_policy")["source"] = ""
    submit_notebook(course, STUDENT, notebook)
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert needs_manual_grade(course, STUDENT)
    with open_nbgrader_gradebook(course) as gradebook:
        grade = gradebook.find_grade(QUESTION_ID, ASSIGNMENT, ASSIGNMENT, STUDENT)
        grade.needs_manual_grade = False
        gradebook.db.commit()
    page = generate_nbgrader_feedback(course, STUDENT)
    assert "Score: 96.0 / 110.0" in page
    assert "Well argued." in page


@pytest.mark.usefixtures("forked_jobs")
def test_grader_error_clears_the_previous_score(course, monkeypatch):
    def raise_grader_error(*_):
        raise GraderError("injected")

    submit_notebook(course, STUDENT, make_ten_point_notebook())
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    with monkeypatch.context() as patch:
        patch.setattr(Grader, "grade_class_submission", raise_grader_error)
        assert run_nbgrader(course, "autograde", ASSIGNMENT, "--force").code == 1
    assert export_grades(course) == {STUDENT: ""}
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert export_grades(course) == {STUDENT: "10.0"}
    assert not is_flagged(course, STUDENT)


@pytest.mark.usefixtures("forked_jobs")
def test_submission_is_parsed_at_most_once_per_run(course, tmp_path, monkeypatch):
    log_path = tmp_path / "parses.log"  # A file, because job processes append to it too.
    read_submission = AssignmentRegistry.read_submission

    def log_and_read_submission(*arguments):
        append_to_file(log_path, "parse\n")
        return read_submission(*arguments)

    def count_parses_during_grading():
        log_path.write_bytes(b"")
        assert run_grade(course, tmp_path / "out") == 0
        assert "It keeps exploring." in read_feedback(tmp_path / "out", STUDENT)
        assert "It keeps exploring." in str(read_json(autograded_path))
        return len(log_path.read_bytes().split())

    monkeypatch.setattr(AssignmentRegistry, "read_submission", log_and_read_submission)
    submit_notebook(course, STUDENT, make_ten_point_notebook(ANSWER))
    autograded_path = course / "autograded" / STUDENT / ASSIGNMENT / NOTEBOOK
    assert count_parses_during_grading() == 1
    assert count_parses_during_grading() == 0
    autograded_path.unlink()  # The result is still cached, so no job returns the cells.
    assert count_parses_during_grading() == 1


@pytest.mark.parametrize(
    ("break_course", "expected_error"),
    [
        pytest.param(
            lambda course: replace_in_file(course / "nbgrader_config.py", "import Path", "import"),
            "does not load",
            id="invalid nbgrader config",
        ),
        pytest.param(
            lambda course: (course / "nbgrader_config.json").unlink(),
            "sarsalab is not hooked in",
            id="missing hooks",
        ),
        pytest.param(
            lambda course: replace_in_file(course / "nbgrader_config.json", "hooks.", "missing."),
            "not be imported",
            id="invalid hook path",
        ),
        pytest.param(
            lambda course: replace_in_file(course / "sarsalab.toml", "= 15", "= many"),
            "sarsalab.toml",
            id="invalid settings",
        ),
        pytest.param(
            lambda course: replace_in_file(course / "sarsalab.toml", "= 15", "= 16"),
            "not those of the release",
            id="unreleased points",
        ),
        pytest.param(
            lambda course: shutil.rmtree(course / "release"),
            "Run `sarsalab release",
            id="missing release",
        ),
    ],
)
def test_invalid_course_runs_no_code_and_awards_no_points(course, break_course, expected_error):
    notebook = make_solved_notebook()
    notebook["cells"].insert(0, make_code_cell(f"open({str(course / SENTINEL_FILE)!r}, 'w')"))
    submit_notebook(course, STUDENT, notebook)
    break_course(course)
    result = run_nbgrader(course, "autograde", ASSIGNMENT)
    assert result.code == 1
    assert expected_error in result.output
    assert not (course / SENTINEL_FILE).exists()
    with open_nbgrader_gradebook(course) as gradebook:
        submissions = gradebook.assignment_submissions(ASSIGNMENT)
        assert all(submission.score == 0 for submission in submissions)


def test_grading_without_a_sandbox_requires_the_uncontained_setting(course, monkeypatch):
    def raise_usage_error(*_):
        raise UsageError("The sandbox is not available.")

    monkeypatch.setattr(sandbox, "require_sandbox", raise_usage_error)
    submit_notebook(course, STUDENT, make_solved_notebook())
    result = run_nbgrader(course, "autograde", ASSIGNMENT)
    assert result.code == 1
    assert "uncontained = true" in result.output
    replace_in_file(course / "sarsalab.toml", "uncontained = false", "uncontained = true")
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert read_auto_score(course, STUDENT) == 100


def test_nbgrader_late_policy_plugin_is_applied(course):
    for student_id, timestamp in {"late": "2030-01-02 12:00:00.0 UTC", "invalid": "today"}.items():
        directory = submit_notebook(course, student_id, make_ten_point_notebook())
        (directory / "timestamp.txt").write_text(timestamp, encoding="utf-8")
    (course / "tenth.py").write_text(LATE_POLICY_PLUGIN, encoding="utf-8")
    append_to_file(
        course / "nbgrader_config.py", "c.AssignLatePenalties.plugin_class = 'tenth.Tenth'\n"
    )
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert export_grades(course) == {"late": "10.0", "invalid": "10.0"}
    run_nbgrader_checked(
        course, "db", "assignment", "add", ASSIGNMENT, "--duedate=2030-01-01 12:00:00 UTC"
    )
    assert export_grades(course) == {"late": "9.0", "invalid": ""}
    assert is_flagged(course, "invalid")

    with open_nbgrader_gradebook(course) as gradebook:
        gradebook.remove_submission(ASSIGNMENT, "late")
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert read_auto_score(course, "late") == 10
    replace_in_file(course / "sarsalab.toml", "\npercent = 0", "\npercent = 50")
    assert "two late policies" in run_nbgrader(course, "export").output


def test_sarsalab_grade_reuses_the_autograde_cache_without_importing_nbgrader(course, tmp_path):
    submit_notebook(course, STUDENT, make_ten_point_notebook())
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    script = """
import sys
from sarsalab.instructor.cli import main
assert main() == 0
assert not {"nbgrader", "nbformat"} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, *build_arguments(".", tmp_path / "out")]
    process = subprocess.run(command, cwd=course, capture_output=True)
    assert process.returncode == 0, process.stderr
    assert b"(1 unchanged)" in process.stdout


@pytest.mark.parametrize("flags", [["--uncontained"], ["--language", "zh"]])
def test_result_from_different_options_is_not_reused(course, tmp_path, flags):
    submit_notebook(course, STUDENT, make_ten_point_notebook())
    assert run_grade(course, tmp_path / "out", *flags) == 0
    assert "Graded" in run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    assert "通过" not in str(read_json(course / "autograded" / STUDENT / ASSIGNMENT / NOTEBOOK))


def test_nbgrader_validate_reports_the_failing_check(course):
    notebook = make_solved_notebook(linear_epsilon=EPSILON_WITHOUT_MINIMUM)
    cell_ids = ("linear_epsilon", "check-linear_epsilon", "cliff_step", "check-cliff_step")
    setup_cell = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    notebook["cells"] = [setup_cell, *(find_cell(notebook, cell_id) for cell_id in cell_ids)]
    write_json(course / "release" / ASSIGNMENT / NOTEBOOK, notebook)
    output = run_nbgrader_checked(course / "release" / ASSIGNMENT, "validate", NOTEBOOK)
    assert "VALIDATION FAILED ON 1 CELL" in output
    assert 'check("linear_epsilon")' in output
