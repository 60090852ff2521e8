"""`sarsalab solutions`."""

import base64
from datetime import datetime

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from traitlets.config import Config

from sarsalab.engine.settings import Settings
from sarsalab.i18n import LANGUAGES
from sarsalab.instructor.authoring.notebook_builder import build_source_notebook
from sarsalab.instructor.course.config import parse_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.solutions import build_solved_notebook, find_exercises_still_graded
from tests.instructor.course.support import find_cell, replace_in_file, run_sarsalab
from tests.instructor.course.term_support import (
    FIRST,
    QUESTION_CELL_ID,
    SECOND,
    copy_small_course,
    edit_source_cell,
    read_tree,
)
from tests.support import BUNDLED_ASSIGNMENTS

ANSWER_IMAGE = base64.b64encode(b"image of the model answer").decode()
RUBRIC_IMAGE = base64.b64encode(b"image of the rubric").decode()


@pytest.fixture
def course(tmp_path):
    return copy_small_course(tmp_path)


def run_solutions(course, output_directory):
    return run_sarsalab("solutions", course, "--assignment", FIRST, "--out", output_directory)


def solve_cell(tmp_path, cell, config=None):
    course = Course(tmp_path, Config(config or {}))
    return build_solved_notebook(course, new_notebook(cells=[cell])).cells[0]


def test_solutions_are_executed_and_follow_edits_and_language(course, tmp_path, capsys):
    edit_source_cell(
        course,
        QUESTION_CELL_ID,
        source="Mine: $\\gamma$ ![](attachment:a.png)\n\nRubric\n\n![](attachment:b.png) SECRET",
        attachments={"a.png": {"image/png": ANSWER_IMAGE}, "b.png": {"image/png": RUBRIC_IMAGE}},
    )
    assert run_sarsalab("release", course, "--language", "zh") == 0
    files_before = read_tree(course)

    assert run_solutions(course, tmp_path / "out") == 0

    assert read_tree(course) == files_before
    assert f"best_episode, which {SECOND} still grades" in capsys.readouterr().out
    files = read_tree(tmp_path / "out")
    assert set(files) == {f"{FIRST}-solutions.ipynb", f"{FIRST}-solutions.html"}
    for text in map(bytes.decode, files.values()):
        for expected in ("参考解答", "准备就绪", "Mine:", ANSWER_IMAGE, "argmax"):
            assert expected in text
        for unexpected in ("SECRET", RUBRIC_IMAGE, "BEGIN SOLUTION", str(tmp_path)):
            assert unexpected not in text

    notebook_path = tmp_path / "out" / f"{FIRST}-solutions.ipynb"
    notebook = nbformat.read(notebook_path, as_version=4)
    nbformat.validate(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    assert "_sarsalab_setup" in notebook.cells[1].source
    assert "100 / 100" in str(find_cell(notebook, "total").outputs)
    assert run_sarsalab("check", notebook_path, "--course", course, "--assignment", FIRST) == 0

    page = BeautifulSoup(files[f"{FIRST}-solutions.html"], "html.parser")
    assert page.select("math") and not page.select("script[src], link[href]")
    assert "_sarsalab_setup" not in page.text


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
def test_bundled_question_keeps_exactly_its_model_answer(name, language, tmp_path):
    source = build_source_notebook(BUNDLED_ASSIGNMENTS[name], Settings(language=language))
    [question] = [cell for cell in source.cells if cell.id.startswith("written-")]
    model_answer = question.source.partition("\n\n")[0]
    solved = build_solved_notebook(Course(tmp_path, Config()), source)
    assert find_cell(solved, question.id).source == model_answer


@pytest.mark.parametrize(
    "source",
    [
        "Answer.\n\n**Rubric (5 points).**\n\n- 3: a\n- 2: b\n\nAccept any example.",
        "Answer.\n\n## Marking scheme\n\n| 3 | a |\n\n### Deductions\n\nNone.",
        "Answer.\n\n__Grading:__ be generous.",
        "Answer.**Rubric:** 3 points for a.",
        "Answer.\n\n- 3 points: a\n  - also b\n\n  or c\n- -1: d",
        "Answer.\n\n评分细则：\n\n答对得 3 分。",
        "Answer.<!-- For assistants:\nbe generous. -->",
        "Answer.\n=== BEGIN MARK SCHEME ===\n3 for a\n=== END MARK SCHEME ===",
        "Answer.\nBEGIN MARK SCHEME\nnever closed",
        "BEGIN SOLUTION\nAnswer.\nRubric\n3 for a\nEND SOLUTION",
    ],
)
def test_rubric_is_removed_in_any_layout(source, tmp_path):
    cell = new_markdown_cell(source, metadata={"nbgrader": {"solution": True}, "note": "private"})
    solved_cell = solve_cell(tmp_path, cell)
    assert (solved_cell.source, solved_cell.metadata) == ("Answer.", {})


def test_model_answer_after_the_rubric_is_kept(tmp_path):
    source = "Rubric:\n\n- 5: a\n\n**Model answer.** Marking a state as visited helps."
    cell = new_markdown_cell(source, metadata={"nbgrader": {"solution": True}})
    assert solve_cell(tmp_path, cell).source == source.rpartition("\n")[2]


def test_code_loses_its_rubric_and_hidden_tests(tmp_path):
    source = (
        "### BEGIN SOLUTION\n# Rubric:\n# 2 for x\nx = 1\n### END SOLUTION\n"
        "### BEGIN HIDDEN TESTS\nassert x == 1\n### END HIDDEN TESTS\nprint(x)"
    )
    assert solve_cell(tmp_path, new_code_cell(source)).source == "x = 1\nprint(x)"


def test_task_loses_a_mark_scheme_with_configured_delimiters_and_its_attachment(tmp_path):
    delimiters = {"begin_mark_scheme_delimeter": "TA ONLY", "end_mark_scheme_delimeter": "TA END"}
    cell = new_markdown_cell(
        "Plot it.\nTA ONLY\n![](attachment:a.png)\nTA END\n- 1: is a list in the task",
        attachments={"a.png": {"image/png": RUBRIC_IMAGE}},
    )
    solved_cell = solve_cell(tmp_path, cell, {"ClearMarkScheme": delimiters})
    assert solved_cell.source == "Plot it.\n- 1: is a list in the task"
    assert "attachments" not in solved_cell


@pytest.mark.parametrize(
    ("due_years", "graded_names", "expected_names"),
    [
        ({}, [], ["cliff_walking"]),
        ({}, ["cliff_walking"], []),
        ({"cliff_walking": 2020}, [], []),
        ({"cliff_walking": 2999}, ["cliff_walking"], ["cliff_walking"]),
        ({"cliff_walking": 2021, "mountain_car": 2020}, [], ["cliff_walking"]),
    ],
)
def test_shared_exercise_is_reported_until_the_other_assignment_is_over(
    due_years, graded_names, expected_names, tmp_path
):
    due_dates = {name: datetime(year, 1, 1) for name, year in due_years.items()}
    settings = {"assignments": ["cliff_walking", "mountain_car"], "late": {"due": due_dates}}
    for name in graded_names:
        (tmp_path / "autograded" / "ann" / name).mkdir(parents=True)
    config = parse_config(settings, None)
    exercises = find_exercises_still_graded(Course(tmp_path, Config()), config, "mountain_car")
    assert exercises == {name: ["epsilon_greedy"] for name in expected_names}


@pytest.mark.parametrize(
    ("file_name", "old", "new", "expected_message"),
    [
        ("sarsalab.toml", 'language = "en"', 'language = "zh"', "sarsalab release"),
        (f"source/{FIRST}/{FIRST}.ipynb", "argmax", "argmin", "solution of best_episode"),
        (f"source/{FIRST}/{FIRST}.ipynb", '"total()"', '"1 / 0"', "ZeroDivisionError"),
    ],
)
def test_outdated_or_failing_notebook_writes_nothing(
    course, tmp_path, capsys, file_name, old, new, expected_message
):
    replace_in_file(course / file_name, old, new)
    assert run_solutions(course, tmp_path / "out") == 2
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("directory", [f"release/{FIRST}", f"source/{SECOND}/x", "standalone"])
def test_output_directory_that_students_receive_is_rejected(course, directory, capsys):
    assert run_solutions(course, course / directory) == 2
    assert "Students receive" in capsys.readouterr().err
