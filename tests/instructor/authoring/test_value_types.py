"""An own assignment with dictionaries, tuples, sets and strings, from release to feedback."""

import pytest

from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.session import create_practice_grader
from sarsalab.submission import Submission
from tests.instructor.authoring.support import append_to_file
from tests.instructor.course.support import run_sarsalab

SOLUTION = '''
def mean_returns(visits, skipped, label):
    """Return the mean return of each state that is not skipped, and the label in upper case."""
    ### BEGIN SOLUTION
    states = {state for state, _ in visits} - skipped
    means = {s: np.mean([value for state, value in visits if state == s]) for s in states}
    return means, label.upper()
    ### END SOLUTION


def count_visit(counts, state):
    """Add 1 to the state's count, in place."""
    ### BEGIN SOLUTION
    counts[state] = counts.get(state, 0) + 1
    ### END SOLUTION
'''
FILES = {
    "reference/week_4/solution.py": SOLUTION,
    "autograder/week_4/assignment.toml": (
        '[exercises.mean_returns]\npoints = 10\nmay_use = ["discounted_return"]\n'
        "[exercises.count_visit]\npoints = 10"
    ),
    "assignments/week_4/lesson.en.md": "@exercise mean_returns\n@exercise count_visit",
    "autograder/week_4/test_mean_returns.py": '''
from sarsalab.rl import check_calls

def test_means(student):
    """Means."""
    case = {"visits": [((13, 2), 1.0), ((13, 2), 0.0)], "skipped": {(4, 4)}, "label": "hit"}
    check_calls(student, student.cases(case))

def test_call(student):
    """Direct call."""
    assert student.call([((1, 2), 3.0)], set(), "a") == [{(1, 2): 3.0}, "A"]
''',
    "autograder/week_4/test_count_visit.py": '''
from sarsalab.rl import check_calls

def test_counts(student):
    """Counts."""
    check_calls(student, [{"counts": {(13, 2): 1}, "state": (13, 2)}], updates="counts")
''',
    "reference/week_4/hidden.py": """
from sarsalab.rl import also_public

@also_public
def test_means(rng):
    state = tuple(rng.integers(9, size=2))
    yield {"visits": [(state, 2.0), ((20, 1), 5.0)], "skipped": {(20, 1)}, "label": "x"}
""",
    "reference/week_4/mistakes.toml": (
        '[mean_returns.keeps_skipped]\nedits = [[" - skipped", ""]]\nen = "Skip those states."'
    ),
}


def create_course(directory, old="", new=""):
    assert run_sarsalab("new", directory, "week_4") == 0
    for name, text in FILES.items():
        append_to_file(directory / name, text.replace(old, new))
    return directory


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("types") / "course")
    assert run_sarsalab("release", course) == 0
    return course


def grade_source(grader, source, exercise="mean_returns"):
    submission = Submission.from_cells([source], grader.assignment.exercise_names)
    return grader.grade_exercise(submission, exercise)


@pytest.mark.parametrize("is_final", [True, False], ids=["final", "self_check"])
def test_dictionaries_are_compared_and_displayed(course, is_final):
    root = course if is_final else course / "release/week_4"
    create_grader = create_final_grader if is_final else create_practice_grader
    with create_grader(AssignmentRegistry(root)["week_4"]) as grader:
        assert grade_source(grader, SOLUTION).score == 10
        assert grade_source(grader, SOLUTION, "count_visit").score == 10

        empty = grade_source(grader, SOLUTION.replace("return means,", "return {},"))
        assert empty.score == 0
        message = "\n".join(empty.messages)
        assert "visits=[((13, 2), 1.0), ((13, 2), 0.0)], skipped={(4, 4)}, label='hit'" in message
        assert "expected: [{(13, 2): 0.5}, 'HIT']" in message

        assert grade_source(grader, SOLUTION.replace(".upper()", "")).score == 0
        assert grade_source(grader, SOLUTION.replace(" - skipped", "")).mistake == "keeps_skipped"
        unchanged = grade_source(grader, SOLUTION.replace(" + 1", ""), "count_visit")
        assert "expected: {(13, 2): 2}" in "\n".join(unchanged.messages)


def test_string_from_a_worker_with_a_substitute_is_not_displayed(course):
    source = SOLUTION.replace("label.upper()", "discounted_return.__module__[::-1]")
    with create_final_grader(AssignmentRegistry(course)["week_4"]) as grader:
        source = source.replace("    states =", "    discounted_return([1.0], 1.0)\n    states =")
        result = grade_source(grader, source)
    assert "correct versions of discounted_return" in repr(result)
    assert "substitutes"[::-1] not in repr(result)


@pytest.mark.parametrize(
    ("old", "new"), [("label.upper()", "label.encode()"), ('"label": "hit"', '"label": b"hit"')]
)
def test_unsupported_type_fails_validation(tmp_path, capsys, old, new):
    assert run_sarsalab("release", create_course(tmp_path / "course", old, new)) == 2
    error = capsys.readouterr().err
    assert "test_mean_returns.py" in error and "type bytes" in error
