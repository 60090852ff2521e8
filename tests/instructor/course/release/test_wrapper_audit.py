"""No released function solves an exercise under a small wrapper, and the audit would find one."""

import inspect
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from sarsalab.instructor.authoring.student_files import collect_student_files
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.course.layout import Course
from sarsalab.instructor.course.migrations.authoring_api import rewrite_expressions
from sarsalab.instructor.course.release import wrapper_audit
from sarsalab.instructor.course.release.function_extraction import extract_functions
from sarsalab.instructor.course.release.leak_audit import LeakAudit
from sarsalab.instructor.course.release.wrapper_audit import AuditedExercise, find_wrapper_leaks
from sarsalab.rl import greedy_actions
from tests.instructor.authoring.support import append_to_file
from tests.instructor.course.support import ASSIGNMENT, get_minimal_course, run_sarsalab
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    get_reference_source,
    get_shared_grader,
    load_reference,
    make_submission,
)

OLD_COURSE_ARCHIVE = Path(__file__).parents[1] / "migrations/version-2.tar.xz"
HELPERS = """
import numpy as np
from .constants import FLOOR as LOWEST

def pick(row):
    return max(range(len(row)), key=row.__getitem__)

class Schedule:
    def get_rate(self, low, high, count, index):
        return max(low, high * (1 - index / count), LOWEST)

def nudge(table, s, a, r, s2, a2, over, step, discount):
    table[s, a] += step * (r + (not over) * discount * table[s2, a2] - table[s, a])

def loop_forever(values):
    while True:
        values += 1

def exit_process(values):
    import os
    return os._exit(0)

def fold(discount, values, tail):
    return sum(discount**k * value for k, value in enumerate([*values, tail]))

identity = lambda values: values
"""


@cache
def get_exercise(name):
    assignment = next(other for other in BUNDLED_ASSIGNMENTS if name in other.exercise_names)
    return AuditedExercise(assignment, name)


def list_leaks(sources, exercise_names):
    functions = extract_functions({path: [source] for path, source in sources.items()})
    leaks = find_wrapper_leaks(functions, list(map(get_exercise, exercise_names)))
    return {(leak.function.name, leak.exercise) for leak in leaks}


@pytest.mark.slow
def test_release_of_version_2_is_rejected():
    with tarfile.open(OLD_COURSE_ARCHIVE) as archive:
        sources = {
            member.name: archive.extractfile(member).read().decode()
            for member in archive
            if member.isfile() and member.name.endswith(".py")
            if "release/cliff_walking/autograder/sarsalab/" in member.name
            if Path(member.name).parent.name in ("rl", "workers")
        }
    assert list_leaks(sources, ["greedy_policy", "epsilon_greedy", "expected_value"]) >= {
        ("greedy_actions", "greedy_policy"),
        ("_exploring", "epsilon_greedy"),
        ("_exploring", "expected_value"),
    }


def test_helpers_are_found_by_behavior():
    expected = {
        ("pick", "greedy_policy"),
        ("get_rate", "linear_epsilon"),
        ("nudge", "sarsa_update"),
        ("fold", "n_step_return"),
        ("fold", "episode_return"),
    }
    sources = {"lab/helpers.py": HELPERS, "lab/constants.py": "FLOOR = -1.0"}
    assert list_leaks(sources, ["softmax", *(name for _, name in sorted(expected))]) == expected


def test_renamed_class_and_loop_are_found():
    sources = {
        "coder.py": get_reference_source("mountain_car").split("def q_values")[0],
        "bandit.py": get_reference_source("bandits").replace("def ucb_bandit", "def play"),
    }
    sources["coder.py"] = sources["coder.py"].replace("TileCoder", "Grid")
    assert list_leaks(sources, ["TileCoder", "ucb_bandit"]) == {
        ("Grid", "TileCoder"),
        ("play", "ucb_bandit"),
    }


def test_release_rejects_a_helper_in_an_own_lab(tmp_path, capsys):
    course = tmp_path / "course"
    assert run_sarsalab("new", course, "week_4") == 0
    lab_path = course / "assignments/week_4/lab.py"
    append_to_file(lab_path, "import numpy as np\ndef scale(y, x):\n    return y * x")
    assert run_sarsalab("release", course) == 0

    append_to_file(lab_path, "def weigh(rate, x):\n    return np.polyval(x[::-1], rate)")
    assert run_sarsalab("release", course) == 2
    error = capsys.readouterr().err
    assert "`weigh(gamma, rewards)`" in error and str(lab_path) in error
    assert not (course / "release/week_4").exists()


def test_bundled_release_needs_no_search(monkeypatch):
    course = get_minimal_course()
    monkeypatch.setattr(wrapper_audit, "find_wrapper_leaks", lambda *_: pytest.fail("searched"))
    standalone = Course.open(course).get_standalone_path(ASSIGNMENT).read_bytes()
    audit = LeakAudit(Course.open(course), load_config(course))
    audit.validate_draft(course / "release" / ASSIGNMENT, ASSIGNMENT, standalone)


@pytest.mark.slow
def test_no_bundled_function_solves_an_exercise():
    """A release relies on this, and does not search bundled code."""
    sources = {}
    for assignment in BUNDLED_ASSIGNMENTS:
        files = collect_student_files(assignment)
        sources |= {path: code.decode() for path, code in files.items() if path.endswith(".py")}
        cells = assignment.get_file("assignments", "cells.py").read_text(encoding="utf-8")
        sources[assignment.name] = f"{load_reference(assignment.name).build_starter()}\n{cells}"
    names = {name for assignment in BUNDLED_ASSIGNMENTS for name in assignment.exercise_names}
    assert list_leaks(sources, sorted(names)) == set()


def test_release_omits_the_action_distributions():
    files = collect_student_files(BUNDLED_ASSIGNMENTS[ASSIGNMENT])
    assert "autograder/sarsalab/rl/policies.py" in files
    assert "autograder/sarsalab/rl/forced_selection.py" not in files


def test_greedy_actions_selects_maximizers_and_breaks_ties_uniformly():
    table = np.random.default_rng(0).integers(3, size=(500, 5)) * 1.0
    table[0] = -np.inf
    assert (table[range(500), greedy_actions(table)] == table.max(axis=1)).all()
    assert min(np.bincount(greedy_actions(np.zeros((4000, 4))))) > 900


@pytest.mark.parametrize(
    "helper",
    [
        inspect.getsource(inspect.getmodule(greedy_actions)),
        "from sarsalab.rl import greedy_actions",
    ],
    ids=["pasted", "imported"],
)
def test_submission_earns_nothing_from_greedy_actions(helper):
    submission = make_submission(
        ASSIGNMENT, helper, "def greedy_policy(Q): return greedy_actions(Q)"
    )
    assert get_shared_grader(ASSIGNMENT).grade_exercise(submission, "greedy_policy").score == 0


@pytest.mark.parametrize("other_use", ["", "TABLE = _values(W, TILES)\n"])
def test_migration_inlines_the_helper_that_solves_q_values(other_use):
    source = f'''
def _policy(run):
    return greedy_actions(_values(np.array(run["outcome"]["w"], dtype=float), TILES))


def _values(w: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A row of action values for each row of features."""
    return np.add.reduce(w.T[rows], 1)


def _distinct_states(episodes): ...
{other_use}'''
    rewritten = rewrite_expressions(source)
    assert 'np.add.reduce(np.array(run["outcome"]["w"], dtype=float).T[TILES], 1)' in rewritten
    assert "\ndef _distinct_states(" in rewritten
    assert ("def _values" in rewritten) == bool(other_use)
