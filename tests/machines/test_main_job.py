"""End-to-end tests from a release to grades, through the command line. They run on any system.

The tests named `test_student_*` run released files with the interpreter in the environment
variable STUDENT_PYTHON, and then cover every assignment. Without it they use this interpreter and
one assignment. `.ci/colab` and `.ci/machines` run this module in other environments, some with
only an installed wheel, so it imports nothing from the other tests.
"""

import csv
import json
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.connect import write_connection_file

pytestmark = pytest.mark.slow

ASSIGNMENT = "cliff_walking"
NOTEBOOK = f"{ASSIGNMENT}.ipynb"
SARSALAB_MAIN = "import sys; from sarsalab.instructor.cli import main; sys.exit(main())"
STUDENT_PYTHON = os.environ.get("STUDENT_PYTHON", sys.executable)
SANDBOX_OPTIONS = ["--uncontained"] if os.name == "nt" else []
RAISING_EXERCISES = {
    "epsilon_greedy": """\
def epsilon_greedy(q, epsilon, rng):
    raise ValueError("ε 未完成")
"""
}
LIMIT_EXCEEDING_EXERCISES = {
    "cliff_step": """\
def cliff_step(state, action):
    while True:
        pass
""",
    "linear_epsilon": """\
def linear_epsilon(episode, total_episodes, epsilon_initial, epsilon_min):
    import queue
    queue.Queue().get()
""",
    "greedy_policy": """\
def greedy_policy(Q):
    arrays = []
    while True:
        arrays.append(np.ones(10**7))
""",
}


def run_command(directory, *arguments, expected_exit_code=0, **extra_environment):
    """Return a command's output, redirected with the encoding that Windows would use for that."""
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252", **extra_environment}
    with tempfile.TemporaryFile() as log:  # Wine's own services would keep a pipe open
        exit_code = subprocess.call(
            [str(argument) for argument in arguments],
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        log.seek(0)
        output = log.read().decode()
    assert exit_code == expected_exit_code, output
    return output


def run_sarsalab(directory, *arguments, expected_exit_code=0):
    command = [sys.executable, "-c", SARSALAB_MAIN, *arguments]
    return run_command(directory, *command, expected_exit_code=expected_exit_code)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("machine") / "RL [2027] 课程"
    if "STUDENT_PYTHON" not in os.environ:
        directory.mkdir()
        config = f'assignments = ["{ASSIGNMENT}"]'
        (directory / "sarsalab.toml").write_text(config, encoding="utf-8")
    run_sarsalab(directory.parent, "release", directory)
    return directory


def solve_standalone_notebook(course, assignment, replacements=None):
    """Return the standalone notebook with the solutions, or `replacements` by cell id."""
    notebook = read_json(course / "standalone" / f"{assignment}.ipynb")
    source_notebook = read_json(course / "source" / assignment / f"{assignment}.ipynb")
    sources = {cell["id"]: cell["source"] for cell in source_notebook["cells"]}
    sources.update(replacements or {})
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code" and cell["metadata"].get("nbgrader", {}).get("solution"):
            cell["source"] = sources[cell["id"]]
    return notebook


def write_submission(course, path, replacements=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    notebook = solve_standalone_notebook(course, ASSIGNMENT, replacements)
    path.write_text(json.dumps(notebook, ensure_ascii=False), encoding="utf-8")
    return path


@contextmanager
def start_student_kernel(directory):
    """Yield a client of a kernel that runs in `directory`, and keeps its own files beside it."""
    connection_file, _ = write_connection_file(
        str(directory.parent / "kernel.json"), ip="127.0.0.1"
    )
    environment = {**os.environ, "IPYTHONDIR": str(directory.parent / "ipython")}
    command = [STUDENT_PYTHON, "-m", "ipykernel", "-f", connection_file]
    client = BlockingKernelClient(connection_file=connection_file)
    with subprocess.Popen(
        command, cwd=directory, env=environment, stdin=subprocess.DEVNULL
    ) as kernel:
        try:
            client.load_connection_file()
            client.start_channels(hb=False)
            client.kernel_info(reply=True, timeout=300)
            while not is_iopub_connected(client):
                assert kernel.poll() is None
            yield client
        finally:
            client.stop_channels()
            kernel.kill()


def is_iopub_connected(client):
    client.kernel_info()
    try:
        client.get_iopub_msg(timeout=1)
    except queue.Empty:
        return False
    return True


def run_notebook(notebook, directory):
    """Execute the code cells, assert that none fails, and return their plain-text output."""
    output_texts = []

    def record_output(message):
        content = message["content"]
        assert content.get("name") != "stderr" and "traceback" not in content, content
        output_texts.append(content.get("text") or content.get("data", {}).get("text/plain", ""))

    with start_student_kernel(directory) as client:
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                source = reduce_experiment_size("".join(cell["source"]))
                reply = client.execute_interactive(source, timeout=600, output_hook=record_output)
                content = reply["content"]
                assert content["status"] == "ok", "\n".join(content["traceback"])
    return "\n".join(output_texts)


def reduce_experiment_size(source):
    source = re.sub(r"\bruns=\d+", "runs=1", source)
    return re.sub(r"\bepisodes=(\d+|\[.*?\])", "episodes=3", source)


def test_student_can_compile_and_import_every_released_module(course, tmp_path):
    script = Path(__file__).with_name("import_release.py")
    releases = sorted((course / "release").iterdir())
    assert releases
    for release in releases:
        directory = shutil.copytree(release, tmp_path / release.name)
        python_path = str(directory / "autograder")
        run_command(directory, STUDENT_PYTHON, script, release.name, PYTHONPATH=python_path)


def test_student_can_run_standalone_notebook_in_empty_directory(course, tmp_path):
    location_probe = "import sarsalab; print('unpacked:', 'sarsalab-' in sarsalab.__file__)"
    paths = sorted((course / "standalone").iterdir())
    assert paths
    for path in paths:
        directory = tmp_path / path.stem
        directory.mkdir()
        notebook = solve_standalone_notebook(course, path.stem)
        notebook["cells"].append({"cell_type": "code", "source": location_probe})
        output = run_notebook(notebook, directory)
        assert "100 / 100" in output, output
        assert "<figure" in output
        assert "to unlock" not in output
        assert "unpacked: True" in output
        assert not os.listdir(directory)


def test_student_can_run_pytest_in_released_directory(course, tmp_path):
    directory = shutil.copytree(course / "release" / ASSIGNMENT, tmp_path / ASSIGNMENT)
    command = [STUDENT_PYTHON, "-m", "pytest", "autograder/"]
    write_submission(course, directory / NOTEBOOK)
    assert "100 / 100" in run_command(directory, *command)

    write_submission(course, directory / NOTEBOOK, RAISING_EXERCISES)
    lines = run_command(directory, *command, expected_exit_code=1).splitlines()
    assert any("ε 未完成" in line for line in lines)
    assert any(line.startswith("Score: ") for line in lines)


def test_check_enforces_cpu_wall_clock_and_memory_limits(course, tmp_path):
    path = write_submission(course, tmp_path / "submission.ipynb", LIMIT_EXCEEDING_EXERCISES)
    options = ["--course", course, "--results", "results.json", *SANDBOX_OPTIONS]
    run_sarsalab(tmp_path, "check", path, *options, expected_exit_code=1)
    exercises = read_json(tmp_path / "results.json")["exercises"]
    messages = {name: " ".join(result["messages"]) for name, result in exercises.items()}
    assert "CPU" in messages["cliff_step"]
    assert "wait" in messages["linear_epsilon"]
    assert "memory" in messages["greedy_policy"].lower()
    assert exercises["epsilon_greedy"]["score"] == exercises["epsilon_greedy"]["max_score"]


@pytest.mark.parametrize("is_in_course", [False, True], ids=["directory", "course"])
def test_grade_scores_every_submission(course, tmp_path, is_in_course):
    submissions = course / "submitted" if is_in_course else tmp_path / "class"
    write_submission(course, submissions / "correct" / ASSIGNMENT / NOTEBOOK)
    write_submission(course, submissions / "学生" / ASSIGNMENT / NOTEBOOK, RAISING_EXERCISES)
    options = ["--assignment", ASSIGNMENT, "--course", course, "--out", "out", *SANDBOX_OPTIONS]
    run_sarsalab(tmp_path, "grade", course if is_in_course else submissions, *options)
    assert read_json(tmp_path / "out/correct/results.json")["score"] == 100
    assert 0 < read_json(tmp_path / "out/学生/results.json")["score"] < 100
    with open(tmp_path / "out/grades.csv", encoding="utf-8-sig") as grades_file:
        assert {row["id"] for row in csv.DictReader(grades_file)} == {"correct", "学生"}
