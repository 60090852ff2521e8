"""`pytest autograder/` and `sarsalab check`, as users run them."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from sarsalab.instructor import sandbox
from sarsalab.instructor.cli import main
from tests.instructor.course.support import copy_released_course
from tests.support import BUNDLED_ASSIGNMENTS, ROOT, edit_reference, get_reference_source

CLIFF = "cliff_walking"


def run_python(*command, cwd=ROOT, env=None):
    command = [sys.executable, *map(str, command)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)


def run_pytest(*options):
    return run_python("-m", "pytest", "autograder/", *options)


@pytest.fixture
def submission(tmp_path):
    path = tmp_path / "submission" / "answers.py"
    path.parent.mkdir()
    path.write_text(
        edit_reference(CLIFF, "GOAL, GOAL_REWARD, True", "GOAL, -1.0, True"), encoding="utf-8"
    )
    return path


def test_reference_gets_the_full_score_in_every_assignment(tmp_path):
    process = run_pytest("--submission", "reference", "--results", tmp_path / "results.json")
    assert process.returncode == 0
    assert process.stdout.count("Score: 100 / 100") == len(BUNDLED_ASSIGNMENTS.names)
    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert results["score"] == results["max_score"] == 100 * len(BUNDLED_ASSIGNMENTS.names)
    assert sum(exercise["score"] for exercise in results["exercises"].values()) == results["score"]


def test_untouched_stubs_are_not_attempted():
    process = run_pytest()
    assert process.returncode == 1
    assert process.stdout.count("Score: 0 / 100") == len(BUNDLED_ASSIGNMENTS.names)
    assert "not attempted" in process.stdout
    assert "Traceback" not in process.stdout + process.stderr


def test_partial_credit_is_explained_and_no_submitted_plugin_runs(submission, tmp_path):
    (submission.parent / "conftest.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (submission.parent / "pytest.ini").write_text("[pytest]\naddopts = -p conftest\npythonpath = .")
    process = run_pytest("--submission", submission.parent, "--results", tmp_path / "results.json")
    assert process.returncode == 1
    assert "cliff_step(state=35, action=2)" in process.stdout
    assert not (tmp_path / "ran").exists()
    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    assert (results["score"], results["max_score"]) == (97, 100)
    assert results["exercises"]["cliff_step"]["score"] == 12
    assert "entering the goal is free" in results["exercises"]["cliff_step"]["messages"][0]


@pytest.mark.parametrize(
    "relative_directory", ["release/cliff_walking", pytest.param(".", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("arguments", "ancestor_config"),
    [
        ("autograder/ --submission {}", ""),
        ("autograder/ --submission {}", "setup.py"),
        ("autograder/ --submission {}", "pytest.ini"),
        ("--submission={} autograder/", ""),
    ],
)
def test_accepted_argument_orders_do_not_run_a_students_plugin(
    submission, ancestor_config, relative_directory, arguments
):
    ancestor = submission.parents[1]
    marker = submission.with_name("ran")
    for name in "conftest.py", "plugin.py":
        submission.with_name(name).write_text(f"open({str(marker)!r}, 'w')")
    submission.with_name("pytest.ini").write_text("[pytest]\naddopts = -p plugin\npythonpath = .")
    if ancestor_config:
        (ancestor / ancestor_config).touch()
    options = [argument.format(submission.parent) for argument in arguments.split()]
    course = copy_released_course(ancestor)
    assert main(["new", str(course), CLIFF, "--from", CLIFF]) == 0  # Creates autograder/.
    working_directory = course / relative_directory
    process = run_python(
        "-m", "pytest", *options, "--collect-only", "--assignment=" + CLIFF, cwd=working_directory
    )
    assert "test_decay" in process.stdout, process.stdout + process.stderr
    assert not marker.exists()


def write_student_configuration(directory, config_name="pytest.ini"):
    """Write a pytest configuration, and return the file that its conftest.py would create."""
    marker = directory / "ran"
    (directory / "conftest.py").write_text(f"open({str(marker)!r}, 'w')")
    (directory / config_name).write_text("[pytest]\n" if config_name == "pytest.ini" else "")
    return marker


def assert_usage_error(process, remedy):
    assert process.returncode == pytest.ExitCode.USAGE_ERROR
    [line] = (process.stdout + process.stderr).strip().splitlines()
    assert remedy in line


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("--submission {directory} autograder/", "--submission"),
        ("--submission {directory}/answers.py autograder/cliff_walking", "--submission"),
        ("--submission {directory}", "--submission"),
        ("missing/autograder/ --submission {directory}", "--submission"),
        ("--results {directory}/answers.py --submission={directory} autograder/", "--results"),
    ],
)
def test_unsafe_argument_order_is_rejected_before_the_students_conftest_runs(
    submission, arguments, option
):
    marker = write_student_configuration(submission.parent)
    options = [argument.format(directory=submission.parent) for argument in arguments.split()]
    process = run_python("-m", "pytest", *options)
    assert not marker.exists()
    assert_usage_error(process, f"pytest autograder/ {option}=")


@pytest.mark.parametrize("entry_point_option", [[], ["--disable-plugin-autoload"]])
def test_unsafe_argument_order_is_rejected_for_a_harmless_submission(entry_point_option):
    process = run_python(
        "-m", "pytest", *entry_point_option, "--submission", "reference", "autograder/"
    )
    assert_usage_error(process, "pytest autograder/ --submission=reference")


def test_unsafe_argument_order_is_rejected_in_pytest_addopts(submission):
    marker = write_student_configuration(submission.parent)
    environment = os.environ | {"PYTEST_ADDOPTS": f"--submission '{submission.parent}'"}
    process = run_python("-m", "pytest", "autograder/", env=environment)
    assert not marker.exists()
    assert_usage_error(process, "--submission=")


@pytest.mark.parametrize("config_name", ["pytest.ini", "setup.py"])
def test_configuration_beside_a_submission_above_the_course_is_rejected(submission, config_name):
    marker = write_student_configuration(submission.parent, config_name)
    autograder = submission.parent / "course" / "autograder"
    autograder.mkdir(parents=True)
    (autograder / "conftest.py").touch()
    process = run_python("-m", "pytest", autograder, "--submission", submission)
    assert not marker.exists()
    assert_usage_error(process, "with the equals sign")


def test_entry_point_ignores_another_projects_submission_option(tmp_path):
    conftest = "def pytest_addoption(parser):\n    parser.addoption('--submission')"
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_other.py").write_text("def test_other():\n    pass")
    assert run_python("-m", "pytest", "--submission", "name", cwd=tmp_path).returncode == 0


def test_selecting_only_passing_checks_does_not_exit_0(submission):
    assert run_pytest("--submission", submission, "-k", "test_decay").returncode == 1


def test_missing_submission_is_reported_in_one_line(tmp_path):
    process = run_pytest("--submission", tmp_path / "nothing.ipynb")
    assert process.returncode == pytest.ExitCode.USAGE_ERROR
    [line] = (process.stdout + process.stderr).strip().splitlines()
    assert "nothing.ipynb" in line


def test_unknown_assignment_is_rejected(submission, capsys):
    assert main(["check", str(submission), "--assignment", "cliff"]) == 2
    assert "cliff_walking" in capsys.readouterr().err


def test_without_a_sandbox_only_trusted_code_runs_by_default(submission, monkeypatch, capsys):
    monkeypatch.setattr(sandbox, "_find_sandbox_problem", lambda *_: "that needs Linux")
    assert main(["check", str(submission)]) == 2
    assert "--uncontained" in capsys.readouterr().err
    assert main(["check", str(submission), "--uncontained"]) == 1
    assert main(["check", str(ROOT / "reference"), "--assignment", CLIFF]) == 0


def test_wheel_grades_outside_the_checkout(tmp_path):
    build_process = run_python(
        "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path
    )
    assert build_process.returncode == 0, build_process.stderr
    site_packages = tmp_path / "site-packages"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site_packages)
    (tmp_path / "correct.py").write_text(get_reference_source(CLIFF), encoding="utf-8")
    script = "import sarsalab.instructor.cli as c; print(c.__file__); exit(c.main())"
    process = run_python("-c", script, "check", tmp_path / "correct.py", cwd=site_packages)
    assert process.returncode == 0, process.stderr
    assert process.stdout.startswith(str(site_packages))
    assert [path.name for path in site_packages.glob("*") if "dist-info" not in path.name] == [
        "sarsalab"
    ]
    assert all(
        ".data" in str(path.relative_to(site_packages))
        for path in site_packages.rglob("solution.py")
    )
