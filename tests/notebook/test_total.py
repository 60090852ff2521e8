"""`total` shows the saved file's score, and the self-check ignores code that is not submitted."""

import nbformat
import pytest

from sarsalab.engine.settings import Settings
from sarsalab.instructor.authoring.notebook_builder import build_stub_notebook
from sarsalab.notebook._saved_notebook import find_saved_notebook
from tests.notebook.support import (
    build_solved_cells,
    extract_figures,
    find_errors,
    get_code_cells,
    get_output_text,
    start_kernel,
)
from tests.submission.support import make_notebook, write_files
from tests.support import BUNDLED_ASSIGNMENTS

ASSIGNMENT = BUNDLED_ASSIGNMENTS["cliff_walking"]
STUB_CELLS = get_code_cells(build_stub_notebook(ASSIGNMENT, Settings()))
STUB_SOURCE = STUB_CELLS["linear_epsilon"]
CORRECT_SOURCE = build_solved_cells(ASSIGNMENT.name)["linear_epsilon"]
WRONG_SOURCE = "def linear_epsilon(*_):\n    return None"
CHECK_CELL = STUB_CELLS["check-linear_epsilon"]
EXPERIMENT_CELL = STUB_CELLS["schedule"]


@pytest.fixture(scope="module")
def notebook_path(tmp_path_factory):
    return tmp_path_factory.mktemp("lesson") / "mine.ipynb"


@pytest.fixture(scope="module")
def shared_kernel(notebook_path):
    with start_kernel(notebook_path.parent, JPY_SESSION_NAME=str(notebook_path)) as kernel:
        kernel.run_all({cell_id: STUB_CELLS[cell_id] for cell_id in ("setup", "given-constants")})
        yield kernel


@pytest.fixture
def kernel(shared_kernel, notebook_path):
    """The shared kernel, with one exercise solved and no saved file."""
    notebook_path.unlink(missing_ok=True)
    shared_kernel.run("", deleted_cell_ids=["scratch"])
    shared_kernel.run_all({"linear_epsilon": CORRECT_SOURCE, "check": CHECK_CELL})
    return shared_kernel


def save_notebook(path, exercise_source, written_answer="YOUR ANSWER HERE"):
    notebook = build_stub_notebook(ASSIGNMENT, Settings())
    replacements = {STUB_SOURCE: exercise_source, "YOUR ANSWER HERE": written_answer}
    for cell in notebook.cells:
        cell.source = replacements.get(cell.source, cell.source)
    nbformat.write(notebook, path)


def run_total(kernel):
    return get_output_text(kernel.run("total()", "total"))


def test_total_grades_saved_file_and_reports_difference_from_kernel(kernel, notebook_path):
    save_notebook(notebook_path, WRONG_SOURCE)
    output_text = run_total(kernel)
    assert output_text.endswith("Score: 0 / 100")
    assert "saved file, mine.ipynb" in output_text
    assert "would score 10: they differ in `linear_epsilon`" in output_text
    assert "written answer is still blank" in output_text
    save_notebook(notebook_path, CORRECT_SOURCE, written_answer="It explores.")
    assert run_total(kernel).startswith("cliff_walking\n")
    assert run_total(kernel).endswith("Score: 10 / 100")


def test_total_without_file_grades_executed_cells_as_a_submission(kernel):
    kernel.run(WRONG_SOURCE, "scratch")
    assert "no saved work" in run_total(kernel)
    assert run_total(kernel).endswith("Score: 10 / 100")
    # Unlike `total`, experiments and `check` use the kernel's latest definition.
    assert "Pass `linear_epsilon`" in get_output_text(kernel.run(EXPERIMENT_CELL))
    assert "`linear_epsilon` gets another value at cell" in get_output_text(
        kernel.run(CHECK_CELL, "check")
    )


def test_check_ignores_deleted_cell(kernel):
    kernel.run(CORRECT_SOURCE, "scratch")
    kernel.run(STUB_SOURCE, "linear_epsilon", deleted_cell_ids=["scratch"])
    assert "not attempted" in get_output_text(kernel.run(CHECK_CELL, "check"))


def test_experiment_is_blocked_while_kernel_holds_deleted_definition(kernel):
    kernel.run(WRONG_SOURCE, "scratch")
    assert "deleted cell" in get_output_text(
        kernel.run(EXPERIMENT_CELL, deleted_cell_ids=["scratch"])
    )
    kernel.run(CORRECT_SOURCE, "linear_epsilon")
    assert extract_figures(kernel.run(EXPERIMENT_CELL))


@pytest.mark.parametrize("source", ["import numpy as np\n1 / 0", f"{CORRECT_SOURCE}\nprint(1 / 0)"])
def test_error_after_required_statements_does_not_block_experiment(kernel, source):
    kernel.run(source, "scratch")
    assert extract_figures(kernel.run(EXPERIMENT_CELL))


def test_check_of_unexecuted_exercise_says_to_run_cells_above(kernel):
    assert "Run All Above" in get_output_text(kernel.run('check("sarsa_update")'))
    kernel.run(STUB_CELLS["sarsa_update"], "scratch")
    assert "Write your code" in get_output_text(kernel.run('check("sarsa_update")'))


def test_lesson_calls_work_when_student_shadows_total_and_check(kernel):
    kernel.run("total = 0\ndef check(x): return 2 * x")
    assert run_total(kernel).endswith("Score: 10 / 100")
    assert not find_errors(kernel.run(CHECK_CELL, "check"))
    assert get_output_text(kernel.run("total, check('a')")) == "(0, 'aa')"


def test_check_warns_about_nonportable_library_and_file(kernel):
    kernel.run(
        f"import psutil\n{CORRECT_SOURCE.replace('return', 'psutil; return')}", "linear_epsilon"
    )
    output_text = get_output_text(kernel.run(CHECK_CELL, "check"))
    assert output_text.startswith("linear_epsilon: passed")
    assert "imports `psutil`" in output_text
    kernel.run(CORRECT_SOURCE.replace("return", f"open({__file__!r}); return"), "linear_epsilon")
    assert "opens a file" in get_output_text(kernel.run(CHECK_CELL, "check"))


def test_find_saved_notebook_falls_back_to_most_similar_attempted_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JPY_SESSION_NAME", "renamed since.ipynb")
    write_files(tmp_path, {"stub.ipynb": make_notebook(STUB_SOURCE), "truncated.ipynb": "{"})
    assert find_saved_notebook(ASSIGNMENT, {}, [CORRECT_SOURCE]) is None
    write_files(
        tmp_path, {"a.ipynb": make_notebook(CORRECT_SOURCE), "b.ipynb": make_notebook(WRONG_SOURCE)}
    )
    assert find_saved_notebook(ASSIGNMENT, {}, [CORRECT_SOURCE]).file_name == "a.ipynb"
    assert (
        find_saved_notebook(
            ASSIGNMENT, {"__vsc_ipynb_file__": "b.ipynb"}, [CORRECT_SOURCE]
        ).file_name
        == "b.ipynb"
    )
