"""An instructor's own assignments, from `sarsalab new` to a graded class."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from sarsalab.engine.reference import Reference
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.rl.learning_curves import load_calibrations
from tests.instructor.authoring.support import append_to_file
from tests.instructor.batch.support import make_class, read_grades
from tests.instructor.course.support import (
    check_source,
    read_code_cells,
    read_json,
    replace_in_file,
    run_nbgrader_checked,
    run_sarsalab,
    submit_notebook,
)
from tests.instructor.gradescope_support import run_submission, unpack_autograder
from tests.notebook.support import extract_figures, find_errors, get_output_text, start_kernel
from tests.support import BUNDLED_ASSIGNMENTS, ROOT, get_reference_source

LESSON = "assignments/week_4/lesson.en.md"
MANIFEST = "autograder/week_4/assignment.toml"
CHECKS = "autograder/week_4/test_best_episode.py"
SOLUTION = "reference/week_4/solution.py"
HIDDEN = "reference/week_4/hidden.py"
MISTAKES = "reference/week_4/mistakes.toml"


@pytest.fixture
def course(tmp_path):
    assert run_sarsalab("new", tmp_path / "course", "week_4") == 0
    return tmp_path / "course"


@pytest.fixture(scope="module")
def released_course(tmp_path_factory):
    course = tmp_path_factory.mktemp("own") / "course"
    assert run_sarsalab("new", course, "week_4") == 0
    assert run_sarsalab("release", course, "--language", "zh") == 0
    return course


def test_every_grading_command_grades_an_own_assignment(released_course, tmp_path):
    course = shutil.copytree(released_course, tmp_path / "course")
    correct_source = (course / SOLUTION).read_text(encoding="utf-8")
    incorrect_source = correct_source.replace("argmax", "argmin")
    assert [path.name for path in (course / "release").iterdir()] == ["week_4"]

    submissions = make_class(
        tmp_path / "class", {"right": correct_source, "wrong": incorrect_source}
    )
    options = "--assignment", "week_4", "--course", course
    assert run_sarsalab("grade", submissions, *options, "--out", tmp_path / "out") == 0
    assert [row["score"] for row in read_grades(tmp_path / "out").values()] == ["100", "60"]
    assert (
        check_source(course, incorrect_source)["exercises"]["best_episode"]["mistake"]
        == "worst_episode"
    )

    assert run_sarsalab("gradescope", *options, "--out", tmp_path / "built.zip") == 0
    assert run_submission(unpack_autograder(tmp_path), "hw.py", incorrect_source)["score"] == 60

    submit_notebook(
        course, "student_01", read_json(course / "source/week_4/week_4.ipynb"), "week_4"
    )
    assert "100 / 100" in run_nbgrader_checked(course, "autograde", "week_4")


def test_self_check_diagnoses_a_mistake_found_by_a_plain_assert(released_course, tmp_path):
    release_directory = shutil.copytree(released_course / "release/week_4", tmp_path / "week_4")
    incorrect_source = (
        (released_course / SOLUTION).read_text(encoding="utf-8").replace("argmax", "argmin")
    )
    (tmp_path / "work.py").write_text(incorrect_source, encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "autograder/", "--submission", "../work.py"]
    output = subprocess.run(
        command, cwd=release_directory, capture_output=True, encoding="utf-8"
    ).stdout
    assert "得分：60 / 100" in output and "the lowest return" in output
    assert "best_episode([[5.0, 0.0], [0.0, 8.0]], 0.5)" in output
    assert "assert student.call(" in output


def test_student_code_cannot_read_the_solution(released_course):
    source = (
        f"def discounted_return(*_):\n    exec(open({str(released_course / SOLUTION)!r}).read())"
    )
    assert "PermissionError" in str(check_source(released_course, source))


@pytest.mark.parametrize("body", ["return None", "return 'one'", "return np.arange(3)"])
def test_result_that_raises_in_a_check_fails_the_student(course, body):
    append_to_file(
        course / CHECKS, "def test_sum(student):\n    assert student.call(np.eye(1), 1.0) + 1 == 1"
    )
    result = check_source(course, f"def best_episode(*_):\n    {body}")["exercises"]["best_episode"]
    assert (result["status"], result["score"]) == ("failed", 0)


@pytest.mark.parametrize(("error", "score"), [(2e-6, 60), (2e-3, 0)])
def test_check_applies_its_tolerance(course, error, score):
    path = course / "autograder/week_4/test_discounted_return.py"
    replace_in_file(
        path, "check_calls(student, cases)", "check_calls(student, cases, tolerance=1e-4)"
    )
    replace_in_file(path, "1.0}))", "1.0}), tolerance=1e-4)")
    source = f"def discounted_return(r, g):\n    return np.polyval(r[::-1], g) + {error}"
    assert check_source(course, source)["score"] == score


def test_hidden_cases_and_known_mistakes_are_optional(course):
    for path in HIDDEN, MISTAKES:
        (course / path).unlink()
    assert run_sarsalab("build", "--course", course) == 0
    assert check_source(course, (course / SOLUTION).read_text(encoding="utf-8"))["score"] == 100


AUTHORING_ERRORS = [
    (CHECKS, None, "def test_more(student):\n    assert False", "solution fails test_more"),
    (CHECKS, None, "def test_more():\n    assert False", "test_more must be a plain function"),
    (CHECKS, None, "def test_more(student):\n    assert True", "stub passes test_more"),
    (CHECKS, None, "def test_more(student):\n    return False", "test_more returns a value"),
    (CHECKS, None, "class TestMore:\n    pass", "TestMore must be a plain function"),
    (CHECKS, None, "def test_more(student):\n    nope", r"line \d+: NameError"),
    (CHECKS, "import numpy", "import numpie", r"line 3: ModuleNotFoundError"),
    (CHECKS, "-> None:", "-> None", r"line \d+: SyntaxError"),
    ("autograder/week_4/test_other.py", None, "", "would never run"),
    (MANIFEST, "points = 60", "points = sixty", "line 5"),
    (MANIFEST, "points = 60", "point = 60", "no setting 'point'"),
    (MANIFEST, 'uses = ["discounted_return"]', "", 'list "discounted_return"'),
    (MANIFEST, "points = 60", 'points = 60\nuses = ["best_episode"]', "in a circle"),
    (SOLUTION, "def best_episode(", "def best(", "does not define the exercise best_episode"),
    (SOLUTION, "def best_episode(", "def best_episode((", r"line \d+: SyntaxError"),
    (SOLUTION, "    ### END SOLUTION\n\n", "\n", "without its partner"),
    (SOLUTION, "import numpy as np", "import numpy", "NameError"),
    (HIDDEN, "def test_best(", "def test_bets(", "no check called test_bets"),
    (HIDDEN, "rng.random()", "rng.rand()", r"line \d+: AttributeError"),
    (MISTAKES, '"argmax", "argmin"', '"argmix", "argmin"', "does not hold"),
    (MISTAKES, '"argmax", "argmin"', '"argmax", "nanargmax"', "passes every check"),
    (MISTAKES, '"argmax", "argmin"', '"argmax", "arg max"', "invalid Python"),
    (LESSON, "@exercise best_episode", "", "lacks the line `@exercise best_episode`"),
]


@pytest.mark.parametrize(("file", "old", "new", "error_pattern"), AUTHORING_ERRORS)
def test_authoring_error_is_one_line_with_its_file(course, capfd, file, old, new, error_pattern):
    if old:
        replace_in_file(course / file, old, new)
    else:
        append_to_file(course / file, new)
    assert run_sarsalab("release", course) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert str(course / file) in line and re.search(error_pattern, line)
    assert not (course / "release/week_4").exists()


def test_solution_in_a_check_is_not_released(course, capsys):
    append_to_file(
        course / CHECKS,
        "def helper(rs, g):\n    return float(sum(g**n * r for n, r in enumerate(rs)))",
    )
    assert run_sarsalab("release", course) == 2
    assert f"discounted_return in week_4, from {course / CHECKS}" in capsys.readouterr().err


def test_grade_rejects_an_unreleased_change(released_course, tmp_path, capsys):
    course = shutil.copytree(released_course, tmp_path / "course")
    replace_in_file(course / SOLUTION, "gamma**k", "gamma**k / 2")
    options = "--assignment", "week_4", "--course", course, "--out", tmp_path / "out"
    assert run_sarsalab("grade", make_class(tmp_path / "class", {"a": ""}), *options) == 2
    assert "has changed since its release" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["week_4", "cliff_walking", "shared", "week 4", "../up"])
def test_new_with_a_used_or_invalid_name_writes_nothing(course, name):
    paths_before = sorted(course.parent.rglob("*"))
    assert run_sarsalab("new", course, name) == 2
    assert sorted(course.parent.rglob("*")) == paths_before


def test_copy_is_distinguished_from_its_original_by_notebook_or_directory(course, capsys):
    assert run_sarsalab("new", course, "my_cliff", "--from", "cliff_walking") == 0
    registry = AssignmentRegistry(course, ROOT)
    submission_path = course.parent / "work.py"
    for name in "my_cliff", "cliff_walking":
        submission_path.write_text(
            f'start("{name}")\n{get_reference_source("cliff_walking")}', encoding="utf-8"
        )
        assert list(registry.find_submissions(submission_path)) == [name]
    assert list(registry.find_submissions(course / "reference")) == ["my_cliff", "week_4"]


def test_submitted_course_is_not_imported(course, tmp_path):
    append_to_file(course / CHECKS, f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert run_sarsalab("check", course) == run_sarsalab("check", course / SOLUTION) == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_authoring_guide_adds_an_exercise_and_a_loop(course):
    guide = (ROOT / "docs/authoring.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(?:python|toml)\n(.*?)```", guide, re.DOTALL)
    checks = "autograder/week_4/test_softmax.py"
    loop_checks = "autograder/week_4/test_softmax_sarsa.py"
    files = [SOLUTION, MANIFEST, checks, HIDDEN, MISTAKES, SOLUTION, MANIFEST, loop_checks]
    for file, block in zip([*files, "assignments/week_4/lab.py"], blocks, strict=True):
        append_to_file(course / file, block)
    append_to_file(course / LESSON, "@exercise softmax\n@given draw\n@exercise softmax_sarsa")
    assert run_sarsalab("release", course) == 0

    correct_source = (course / SOLUTION).read_text(encoding="utf-8")
    equivalent_source = correct_source.replace(
        "rng.choice(len(chances), p=chances)", "rng.multinomial(1, chances).argmax()"
    )
    assert check_source(course, equivalent_source)["score"] == 140
    for old, new in [
        ("Q[next_state, next_action]", "Q[next_state].max()"),
        ("0.0 if terminated", "0.0 if terminated or truncated"),
        ("softmax(Q[next_state], temperature)", "softmax(Q[next_state], 2 * temperature)"),
        (
            "state, action = next_state, next_action",
            "state = next_state; action = draw(softmax(Q[state], temperature), rng)",
        ),
    ]:
        assert 110 <= check_source(course, correct_source.replace(old, new))["score"] < 140, new

    cells = read_code_cells(course / "source/week_4/week_4.ipynb")
    with start_kernel(course / "release/week_4") as kernel:
        output = kernel.run_all(
            cells | {"lab": "lab.show_chances([1.0, 2.0], 1.0)", "end": "total()"}
        )
    assert extract_figures(output["lab"]) and "140 / 140" in get_output_text(output["end"])


@pytest.mark.slow
def test_editing_a_constant_updates_checks_calibration_lesson_and_lab(tmp_path):
    course = tmp_path / "course"
    assert run_sarsalab("new", course, "my_cliff", "--from", "cliff_walking") == 0
    replace_in_file(course / "reference/my_cliff/solution.py", "-100", "-50")
    assert run_sarsalab("release", course) == 0

    copy = AssignmentRegistry(course)["my_cliff"]
    [original_calibration] = load_calibrations(BUNDLED_ASSIGNMENTS["cliff_walking"]).values()
    [copy_calibration] = load_calibrations(copy).values()
    assert (
        copy_calibration["witness"] != original_calibration["witness"]
        and copy_calibration["band"] != original_calibration["band"]
    )
    options = "--assignment", "my_cliff"
    assert check_source(course, Reference(copy).source, *options)["score"] == 100
    assert check_source(course, get_reference_source("cliff_walking"), *options)["score"] == 96
    fall_rewarded_source = Reference(copy).source.replace("START, CLIFF_REWARD", "START, 50")
    assert (
        check_source(course, fall_rewarded_source, *options)["exercises"]["cliff_step"]["mistake"]
        == "fall_rewarded"
    )

    text = json.dumps(read_json(course / "source/my_cliff/my_cliff.ipynb"), ensure_ascii=False)
    assert "| −50 |" in text and "costs 50" in text and "−100" not in text
    cells = read_code_cells(course / "source/my_cliff/my_cliff.ipynb")
    with start_kernel(course / "release/my_cliff") as kernel:
        output = kernel.run_all(
            {
                cell_id: cells[cell_id]
                for cell_id in ("setup", "given-constants", "cliff_step", "walk")
            }
        )
    [figure] = extract_figures(output["walk"])
    assert (
        not find_errors(output["walk"])
        and "−50" in figure.decode()
        and "Falls: 1" in figure.decode()
    )
