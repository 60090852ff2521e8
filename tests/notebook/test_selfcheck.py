"""`check` and `ready` in a real kernel, as a student edits and reruns cells."""

import nbformat
import pytest
from nbgrader.validator import Validator

from sarsalab.engine.settings import Settings
from sarsalab.instructor.authoring.notebook_builder import build_source_notebook
from tests.notebook.support import (
    build_solved_cells,
    extract_figures,
    find_errors,
    get_output_text,
    start_kernel,
)
from tests.support import BUNDLED_ASSIGNMENTS

CELLS = build_solved_cells("cliff_walking")
CORRECT_SOURCE = CELLS["linear_epsilon"]
WRONG_SOURCE = CORRECT_SOURCE.replace("max(epsilon_min", "min(epsilon_min")
CHECK_CELL = CELLS["check-linear_epsilon"]
EXPERIMENT_CELL = CELLS["schedule"]


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    with start_kernel(tmp_path_factory.mktemp("lesson")) as kernel:
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    """The shared kernel, with every exercise solved."""
    definition_ids = [cell_id for cell_id, source in CELLS.items() if '"""' in source]
    for cell_id in ("setup", "given-constants", *definition_ids):
        shared_kernel.run(CELLS[cell_id], cell_id)
    return shared_kernel


def test_failing_check_shows_no_traceback_and_blocks_experiment(kernel):
    assert extract_figures(kernel.run(EXPERIMENT_CELL))
    kernel.run(WRONG_SOURCE, "linear_epsilon")
    assert "Pass `linear_epsilon`" in get_output_text(kernel.run(EXPERIMENT_CELL))
    [output] = kernel.run(CHECK_CELL)
    assert output.data["text/plain"].startswith("linear_epsilon: failed")
    assert "linear_epsilon" in output.data["text/html"]
    kernel.run(CORRECT_SOURCE, "linear_epsilon")
    assert extract_figures(kernel.run(EXPERIMENT_CELL))


@pytest.mark.parametrize(
    ("edited_source", "expected_text"),
    [
        (CORRECT_SOURCE.replace("-> float:", "-> float"), "Python cannot read this code"),
        ("def linear_epsilon(*_):\n    raise NotImplementedError()", "not attempted"),
    ],
)
def test_check_ignores_earlier_execution_of_same_cell(kernel, edited_source, expected_text):
    kernel.run(edited_source, "linear_epsilon")
    assert expected_text in get_output_text(kernel.run(CHECK_CELL))


def test_experiment_is_blocked_when_error_preceded_definition(kernel):
    kernel.run("def linear_epsilon(*_):\n    while True: pass", "linear_epsilon")
    kernel.run(f"1 / 0\n{CORRECT_SOURCE}", "linear_epsilon")
    assert "ended in an error" in get_output_text(kernel.run(EXPERIMENT_CELL))


def test_infinite_loop_does_not_hang_experiment(kernel):
    looping_source = CELLS["SarsaAgent-train"].replace("if terminated or truncated:", "if False:")
    kernel.run(looping_source, "SarsaAgent-train")
    assert "Pass `SarsaAgent.train`" in get_output_text(kernel.run(CELLS["decay"]))


def test_experiment_shows_progress_and_can_be_interrupted(kernel):
    outputs = kernel.run(
        "lab.compare(alpha=[0.1], runs=999, episodes=50)", interrupt_on_text="[00:01<"
    )
    assert get_output_text(find_errors(outputs)) == "Stopped."
    assert "linear_epsilon: passed" in get_output_text(kernel.run(CHECK_CELL))


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ('check("linear")', 'Name an exercise: "cliff_step"'),
        ('lab.walk("up")', "Write the route with"),
        ("lab.compare(alpha=0.1, runs=1, episodes=5)", "Give exactly one setting as a list"),
        ("lab.compare(alpha=[0.1], runs=0, episodes=5)", "runs must be a whole number"),
        ("lab.compare(alpha=[50], runs=1, episodes=500)", "alpha must be a number from 0"),
    ],
)
def test_invalid_argument_shows_one_line_without_traceback(kernel, source, expected_message):
    [error] = find_errors(kernel.run(source))
    [line] = error.traceback
    assert line.startswith(expected_message)


def test_default_nbgrader_autograder_fails_every_check_cell(tmp_path):
    with start_kernel(tmp_path, NBGRADER_EXECUTION="autograde") as kernel:
        outputs_by_cell = kernel.run_all(CELLS)
    failed_ids = [cell_id for cell_id, outputs in outputs_by_cell.items() if find_errors(outputs)]
    assert failed_ids == [cell_id for cell_id in CELLS if cell_id.startswith("check-")]


def test_nbgrader_validate_reports_failing_checks_with_messages(tmp_path):
    notebook = build_source_notebook(BUNDLED_ASSIGNMENTS["cliff_walking"], Settings())
    for cell in notebook.cells:
        cell.source = cell.source.replace(CORRECT_SOURCE, WRONG_SOURCE).replace(
            "runs=5", "runs=99999"
        )
    nbformat.write(notebook, tmp_path / "cliff_walking.ipynb")
    report = Validator().validate(str(tmp_path / "cliff_walking.ipynb"))
    errors = {cell["source"]: cell["raw_error"] for cell in report["failed"]}
    assert list(errors) == [CHECK_CELL, CELLS["check-SarsaAgent-train"]]
    assert "expected" in errors[CHECK_CELL].lower()
    assert max(map(len, errors[CHECK_CELL].splitlines())) <= 80
