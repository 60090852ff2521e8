"""The rule for trivial code also holds in an instructor's own assignment."""

import re

import pytest

from tests.engine.test_trivial_code import RANDOM_LOOP
from tests.instructor.authoring.support import append_to_file
from tests.instructor.course.support import check_source, run_sarsalab
from tests.support import ROOT

SOLUTION = "reference/week_4/solution.py"
MANIFEST = "autograder/week_4/assignment.toml"


@pytest.fixture
def course(tmp_path):
    assert run_sarsalab("new", tmp_path / "course", "week_4") == 0
    return tmp_path / "course"


def get_score(course, exercise, signature, body):
    indented_body = body.replace("\n", "\n    ")
    source = f"import numpy as np\ndef {exercise}({signature}):\n    {indented_body}"
    return check_source(course, source, "--assignment", "week_4")["exercises"][exercise]["score"]


def test_constant_and_random_results_earn_nothing_from_a_weak_check(course):
    append_to_file(
        course / "autograder/week_4/test_best_episode.py",
        "def test_range(student):\n    assert student.call(np.eye(3), 0.5) in (0, 1, 2)",
    )
    for body, expected_score in [
        ("return 0", 0),
        ("return np.random.randint(len(episodes))", 0),
        ("return int(np.argmax(episodes.sum(axis=1)))", 20),
    ]:
        assert get_score(course, "best_episode", "episodes, gamma", body) == expected_score, body


@pytest.mark.slow
def test_trivial_code_earns_0_in_the_authoring_guide(course):
    guide = (ROOT / "docs/authoring.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(?:python|toml)\n(.*?)```", guide, re.DOTALL)
    files = [SOLUTION, MANIFEST, "autograder/week_4/test_softmax.py", "reference/week_4/hidden.py"]
    files += ["reference/week_4/mistakes.toml", SOLUTION, MANIFEST]
    for file, block in zip(files, blocks, strict=False):
        append_to_file(course / file, block)
    # Without the full training run, validation needs no calibration.
    loop_checks = re.sub(
        r"    training=.*?\n    \),\n|test_curve =.*", "", blocks[7], flags=re.DOTALL
    )
    append_to_file(course / "autograder/week_4/test_softmax_sarsa.py", loop_checks)

    assert get_score(course, "softmax", "q, temperature", "return np.ones(len(q)) / len(q)") == 0
    signature = "env, Q, n_episodes, alpha, gamma, temperature, rng"
    assert get_score(course, "softmax_sarsa", signature, RANDOM_LOOP) == 0
    learning_loop = RANDOM_LOOP.replace("total += reward", "total += reward; Q[state] += reward")
    assert get_score(course, "softmax_sarsa", signature, learning_loop) > 0
