"""Notebooks contain their whole lesson in both languages, and stubs contain no solution."""

import ast
import re
from pathlib import Path

import nbformat
import pytest

from sarsalab.engine.reference import find_definitions
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.i18n import LANGUAGES
from sarsalab.instructor.authoring.notebook_builder import (
    build_source_notebook,
    build_stub_notebook,
    get_stub_path,
    load_docstring_translations,
)
from sarsalab.instructor.course.release.new_assignment import create_assignment
from sarsalab.workers.limits import Limits
from tests.instructor.course.support import (
    ASSIGNMENT,
    copy_released_course,
    find_written_cell,
    read_blank_notebook,
    run_nbgrader_checked,
    submit_notebook,
)
from tests.notebook.support import build_solved_cells, get_code_cells
from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source

CHINESE_CHARACTER = re.compile("[\u4e00-\u9fff]")
every_assignment = pytest.mark.parametrize("name", BUNDLED_ASSIGNMENTS.names)
every_language = pytest.mark.parametrize("language", LANGUAGES)


def parse_reference(name):
    return ast.parse(get_reference_source(name))


def dump_statements(tree):
    """Dump the top-level statements, without docstrings."""
    for node in (tree, *find_definitions(tree).values()):
        node.body = node.body[1:] if ast.get_docstring(node) else node.body
    return [ast.dump(node) for node in tree.body]


def extract_invariants(text):
    """Return what a translation must preserve: names in backticks, and the count of list items."""
    return set(re.findall(r"`([^`]+)`", text)), len(re.findall(r"^(?:-|>? ?\d\.) ", text, re.M))


@every_assignment
def test_committed_stub_is_current(name):
    committed = nbformat.read(get_stub_path(BUNDLED_ASSIGNMENTS[name]), as_version=4)
    assert committed == build_stub_notebook(BUNDLED_ASSIGNMENTS[name], Settings()), (
        "Run `sarsalab build`."
    )
    nbformat.validate(committed)


@every_assignment
@every_language
def test_notebook_contains_every_reference_statement_once(name, language):
    notebook_statements = dump_statements(
        ast.parse("\n".join(build_solved_cells(name, language).values()))
    )
    assert {
        notebook_statements.count(statement) for statement in dump_statements(parse_reference(name))
    } == {1}


@every_assignment
def test_every_exercise_has_a_stub_followed_by_its_check(name):
    cells = build_stub_notebook(BUNDLED_ASSIGNMENTS[name], Settings()).cells
    check_indices = {
        cell.metadata.sarsalab.exercise: index
        for index, cell in enumerate(cells)
        if "sarsalab" in cell.metadata
    }
    assert list(check_indices) == BUNDLED_ASSIGNMENTS[name].exercise_names
    for exercise in BUNDLED_ASSIGNMENTS[name].exercises:
        stub, check = cells[check_indices[exercise.name] - 1], cells[check_indices[exercise.name]]
        assert "# YOUR CODE HERE" in stub.source
        assert check.source == f'check("{exercise.name}")'
        assert check.metadata.nbgrader.points == exercise.points


@every_assignment
def test_languages_have_the_same_cells(name):
    english, chinese = (
        build_source_notebook(BUNDLED_ASSIGNMENTS[name], Settings(language)).cells
        for language in LANGUAGES
    )
    assert [(cell.id, cell.metadata) for cell in english] == [
        (cell.id, cell.metadata) for cell in chinese
    ]
    for english_cell, chinese_cell in zip(english, chinese, strict=True):
        if english_cell.cell_type == "markdown":
            assert CHINESE_CHARACTER.search(chinese_cell.source), chinese_cell.id
            assert not CHINESE_CHARACTER.search(english_cell.source), english_cell.id
            assert extract_invariants(english_cell.source) == extract_invariants(
                chinese_cell.source
            ), chinese_cell.id
            assert english_cell.source.count("$$") == chinese_cell.source.count("$$"), (
                chinese_cell.id
            )


@every_assignment
def test_chinese_docstrings_state_the_same_rules(name):
    translations = load_docstring_translations(BUNDLED_ASSIGNMENTS[name], "zh")
    for qualified_name, node in find_definitions(parse_reference(name)).items():
        if english := ast.get_docstring(node):
            assert CHINESE_CHARACTER.search(translations[qualified_name])
            assert extract_invariants(translations[qualified_name]) == extract_invariants(
                english
            ), qualified_name


@every_assignment
@every_language
def test_stub_contains_no_solution_or_model_answer(name, language):
    source, stub = (
        build(BUNDLED_ASSIGNMENTS[name], Settings(language))
        for build in (build_source_notebook, build_stub_notebook)
    )
    solutions = "\n".join(get_code_cells(source).values())
    regions = re.findall(r"BEGIN SOLUTION\n(.*?)\n *### END SOLUTION", solutions, re.S)
    answers = [cell.source for cell in source.cells if cell.id.startswith("written-")]
    assert regions and answers
    secrets = [line.strip() for line in "\n".join(regions + answers).splitlines()]
    prose = "\n".join(cell.source for cell in stub.cells if cell.cell_type == "markdown")
    code = [line.strip() for cell in get_code_cells(stub).values() for line in cell.splitlines()]
    assert [line for line in secrets if len(line) > 25 and (line in prose or line in code)] == []


@pytest.mark.slow
def test_feedback_contains_no_model_answer_or_rubric(tmp_path):
    course = copy_released_course(tmp_path)
    notebook = read_blank_notebook()
    find_written_cell(notebook)["source"] = "Because it stumbles."
    submit_notebook(course, "student_01", notebook)
    run_nbgrader_checked(course, "autograde", ASSIGNMENT)
    run_nbgrader_checked(course, "generate_feedback", ASSIGNMENT)

    def find_directories_containing(text):
        files = filter(Path.is_file, course.rglob("*"))
        return {path.relative_to(course).parts[0] for path in files if text in path.read_bytes()}

    assert "feedback" in find_directories_containing(b"Because it stumbles.")
    assert (
        find_directories_containing(b"Model answer.")
        == find_directories_containing(b"Rubric (")
        == {"source"}
    )


@every_language
def test_notebook_states_the_configured_points_and_limits(language):
    settings = Settings(language, {"cliff_step": 37.5}, Limits(7, 123, 4567))
    cells = {
        cell.id: cell
        for cell in build_source_notebook(BUNDLED_ASSIGNMENTS["cliff_walking"], settings).cells
    }
    assert {"122.5", "7", "123", "4567"} <= set(re.findall(r"[\d.]+", cells["before-setup"].source))
    assert "37.5" in cells["before-cliff_step"].source
    assert cells["check-cliff_step"].metadata.nbgrader.points == 37.5


@pytest.mark.parametrize(
    ("file", "old", "new", "error_pattern"),
    [
        ("lesson.zh.md", "@code grid", "@code gird", r"lesson.zh.md, line \d+.*gird"),
        ("lesson.zh.md", "@code grid", "@cell grid", r"lesson.zh.md, line \d+.*cell"),
        ("lesson.zh.md", "@code grid", "@code walk", "walk twice"),
        ("lesson.zh.md", "@exercise cliff_step", "", "@exercise cliff_step"),
        ("lesson.zh.md", "@given CliffWalkingEnv", "", "lacks the line `@given CliffWalkingEnv`"),
        ("lesson.zh.md", "{{ GOAL_REWARD }}", "{{ GAOL }}", r"lesson.zh.md, line \d+.*GAOL"),
        ("docstrings.zh.toml", "cliff_step =", "cliff_step", r"docstrings.zh.toml: .*line 3"),
    ],
)
def test_lesson_error_names_its_location(tmp_path, file, old, new, error_pattern):
    create_assignment(tmp_path, "cliff_walking", "cliff_walking")
    path = tmp_path / "assignments/cliff_walking" / file
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(UsageError, match=error_pattern):
        build_source_notebook(AssignmentRegistry(tmp_path)["cliff_walking"], Settings("zh"))
