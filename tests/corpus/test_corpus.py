"""Correct solutions get a full score, and incorrect ones lose points and get their diagnosis.

These tests grade only the incorrect exercise of an incorrect solution.
`python -m tests.corpus.measure_verdicts` grades all of its exercises.
"""

from collections import defaultdict

import pytest

from sarsalab.engine.grader import SubmissionGrader
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.session import create_practice_grader
from tests.corpus.support import load_entries
from tests.instructor.course.support import get_released_course
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    get_known_mistakes,
    get_shared_grader,
    list_failed_exercises,
    make_submission,
)

CORRECT_ENTRIES = load_entries("right")
INCORRECT_ENTRIES = load_entries("wrong")
FAST_SAMPLE_INTERVAL = 10
# Entries share the code that they do not redefine, so its results are cached, by assignment.
RESULT_MEMOS = defaultdict(dict)


def grade_all_exercises(assignment_name, submission):
    grader = get_shared_grader(assignment_name)
    return SubmissionGrader(grader, submission, RESULT_MEMOS[assignment_name]).grade_all()


def make_params(entries):
    """Return one pytest parameter per entry. All but a regular sample are marked as slow."""
    return [
        pytest.param(
            entry, id=str(entry), marks=[pytest.mark.slow] if index % FAST_SAMPLE_INTERVAL else []
        )
        for index, entry in enumerate(entries)
    ]


@pytest.mark.parametrize("entry", make_params(CORRECT_ENTRIES))
def test_correct_solution_gets_a_full_score(entry):
    result = grade_all_exercises(entry.assignment, entry.submission)
    assert result.score == 100, [exercise.messages for exercise in result.exercises.values()]


@pytest.mark.parametrize("entry", make_params(INCORRECT_ENTRIES))
def test_incorrect_solution_loses_points_and_gets_its_diagnosis(entry):
    result = get_shared_grader(entry.assignment).grade_exercise(entry.submission, entry.exercise)
    assert result.score < result.max_score
    assert result.messages
    assert result.mistake == entry.mistake


@pytest.mark.slow
@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
def test_mistake_in_a_dependency_fails_only_that_exercise(assignment_name):
    exercises = BUNDLED_ASSIGNMENTS[assignment_name].exercises
    for dependency in {name for exercise in exercises for name in exercise.uses}:
        for mistake in get_known_mistakes(assignment_name)[dependency][:1]:
            submission = make_submission(assignment_name, mistake.source)
            result = grade_all_exercises(assignment_name, submission)
            assert list_failed_exercises(result) == [dependency]


@pytest.mark.slow
@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
def test_released_self_check_fails_most_incorrect_solutions(assignment_name):
    entries = [entry for entry in INCORRECT_ENTRIES if entry.assignment == assignment_name][::4]
    registry = AssignmentRegistry(get_released_course() / "release" / assignment_name)
    with create_practice_grader(registry[assignment_name]) as grader:
        results = [grader.grade_exercise(entry.submission, entry.exercise) for entry in entries]
    assert sum(result.status == "failed" for result in results) >= 0.95 * len(entries) > 0
