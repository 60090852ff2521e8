"""The autograder zip, run on Gradescope's directory layout under a temporary root."""

import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib import metadata

import pytest

from sarsalab.engine.grader import SubmissionGrader
from sarsalab.errors import GraderError
from sarsalab.instructor import gradescope, sandbox
from sarsalab.instructor.cli import main
from sarsalab.instructor.course.config import load_config
from sarsalab.workers.limits import Limits
from tests.instructor.gradescope_support import deploy_autograder, run_submission, write_script
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source

RAISE_MARKUP = '\ndef greedy_policy(Q):\n    raise ValueError("<b>bold</b>")\n'


@pytest.mark.parametrize("sandboxed", [True, False])
def test_mistake_fails_one_exercise_and_is_quoted_as_text(tmp_path, sandboxed):
    root = deploy_autograder(tmp_path, sandboxed=sandboxed)
    results = run_submission(root, "hw.py", get_reference_source("cliff_walking") + RAISE_MARKUP)
    [failed] = [test for test in results["tests"] if test["status"] == "failed"]
    assert (failed["name"], failed["score"]) == ("greedy_policy", 0)
    assert results["score"] == 100 - failed["max_score"]
    assert "<b>bold</b>" in failed["output"]
    assert results["output_format"] == results["test_output_format"] == "text"


def test_unreadable_file_is_reported_by_the_package_in_the_zip(tmp_path):
    root = deploy_autograder(tmp_path, language="zh")
    program = root / "source" / "sarsalab" / "autograder/sarsalab/instructor" / "gradescope.py"
    program.write_bytes(program.read_bytes().replace("请改正".encode(), b"ZIPPED"))
    results = run_submission(root, "hw.ipynb", '{"cells": [')
    assert "未能评分" in results["output"]
    assert "hw.ipynb" in results["output"]
    assert "ZIPPED" in results["output"]
    assert "tests" not in results


def test_setup_installs_the_current_python_and_library_versions(tmp_path):
    """Nothing is downloaded: the installers are scripts that log their arguments."""
    root, log = deploy_autograder(tmp_path), tmp_path / "log"
    for tool in (tmp_path / "bin" / "python3", root / "tools" / "bin" / "uv"):
        write_script(tool, f'echo "$@" >> "{log}"')
    write_script(root / "venv" / "bin" / "python", "")
    path = f"{tmp_path / 'bin'}:{os.environ['PATH']}"
    subprocess.run([root / "source" / "setup.sh"], env={"PATH": path}, check=True)
    calls = log.read_text(encoding="utf-8")
    assert f"--python 3.{sys.version_info.minor} {root}/venv" in calls
    assert f"-r {root}/source/requirements.txt" in calls
    pins = (root / "source" / "requirements.txt").read_text(encoding="utf-8").split()
    assert f"numpy=={metadata.version('numpy')}" in pins
    assert not any(pin.startswith(("ruff", "sarsalab")) for pin in pins)


def test_unavailable_sandbox_gives_a_remedy_and_no_score(tmp_path, monkeypatch):
    root = deploy_autograder(tmp_path, "zh")
    monkeypatch.setattr(sandbox, "_find_sandbox_problem", lambda *_: "no seccomp")
    with pytest.raises(SystemExit, match="add --uncontained to `sarsalab gradescope`"):
        gradescope.run_autograder(root)
    assert not (root / "results" / "results.json").exists()


def test_grader_error_leaves_no_score(tmp_path, monkeypatch):
    def raise_grader_error(*_):
        raise GraderError

    monkeypatch.setattr(SubmissionGrader, "grade_exercise", raise_grader_error)
    root = deploy_autograder(tmp_path)
    (root / "submission" / "hw.py").write_text(
        get_reference_source("cliff_walking"), encoding="utf-8"
    )
    (root / "results" / "results.json").write_text('{"score": 0}', encoding="utf-8")
    with pytest.raises(SystemExit, match="The grader failed"):
        gradescope.run_autograder(root)
    assert not (root / "results" / "results.json").exists()


@pytest.mark.parametrize(
    ("assignment", "output_name"), [("cliff", "a.zip"), ("cliff_walking", "hw.ipynb")]
)
def test_invalid_arguments_write_nothing(tmp_path, assignment, output_name):
    assert (
        main(["gradescope", "--assignment", assignment, "--out", str(tmp_path / output_name)]) == 2
    )
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
def test_default_zip_fits_the_default_container(tmp_path, capsys, name):
    assert main(["gradescope", "--assignment", name, "--out", str(tmp_path / "built.zip")]) == 0
    with zipfile.ZipFile(tmp_path / "built.zip") as archive:
        limits = Limits(**json.loads(archive.read("plan.json"))["settings"]["limits"])
    exercise_count = len(BUNDLED_ASSIGNMENTS[name].exercises)
    assert 30 <= limits.seconds_per_exercise <= 240 / exercise_count
    assert (limits.seconds_per_call, limits.memory_mb) == (2, 256)
    assert "That fits Gradescope's default container" in capsys.readouterr().out


def test_command_lists_what_it_leaves_to_gradescope(tmp_path, capsys):
    deploy_autograder(tmp_path)
    output = capsys.readouterr().out
    assert "Written questions (exploration)" in output
    assert "The late policy" in output


def test_custom_limits_are_kept_and_the_required_container_is_reported(tmp_path, capsys):
    config = load_config(None).get_grading_config("cliff_walking", sandboxed=True)
    limits = Limits(seconds_per_exercise=90, memory_mb=2048)
    config = replace(config, settings=replace(config.settings, limits=limits))
    gradescope.build_autograder(config, tmp_path / "built.zip")
    assert gradescope.derive_container_limits(limits, exercise_count=6) == limits
    assert "at least 4352 MB and a timeout of 20 minutes" in capsys.readouterr().out


@pytest.mark.slow
def test_endless_and_memory_hungry_exercises_fail_only_themselves(tmp_path):
    redefinitions = """
def linear_epsilon(*args):
    while True: pass
def sarsa_update(*args):
    blocks = []
    while True: blocks.append(np.ones(10**7))
def greedy_policy(Q):
    return np.ones(10**8)
"""
    source = get_reference_source("cliff_walking") + redefinitions
    results = run_submission(deploy_autograder(tmp_path), "hw.py", source)
    failed = {test["name"]: test for test in results["tests"] if test["status"] == "failed"}
    assert failed.keys() == {"linear_epsilon", "sarsa_update", "greedy_policy"}
    assert "time limit" in failed["linear_epsilon"]["output"]
    assert "memory limit of 256 MB" in failed["sarsa_update"]["output"]
    assert "memory limit of 256 MB" in failed["greedy_policy"]["output"]
