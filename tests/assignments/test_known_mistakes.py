"""Every known mistake fails and gets its own hint, and the build artifacts are current."""

import pytest

from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.instructor.authoring.recording import load_results, record_results
from sarsalab.instructor.authoring.validation import is_validated
from sarsalab.session import create_practice_grader
from sarsalab.workers.comparison import values_match
from sarsalab.workers.serialization import decode_json
from tests.instructor.course.support import get_released_course
from tests.support import (
    BUNDLED_ASSIGNMENTS,
    get_known_mistakes,
    get_shared_grader,
    make_submission,
)

REBUILD_MESSAGE = "Run `sarsalab build`."
# The key includes the file, so that a mistake of a shared exercise is tested only once.
MISTAKE_PARAMS = {
    (mistake.file, exercise, mistake.name): pytest.param(
        assignment_name, exercise, mistake, id=f"{assignment_name}-{exercise}-{mistake.name}"
    )
    for assignment_name in BUNDLED_ASSIGNMENTS.names
    for exercise, mistakes in get_known_mistakes(assignment_name).items()
    for mistake in mistakes
}


@pytest.mark.slow
@pytest.mark.parametrize(("assignment_name", "exercise", "mistake"), list(MISTAKE_PARAMS.values()))
def test_known_mistake_gets_its_hint(assignment_name, exercise, mistake):
    submission = make_submission(assignment_name, mistake.source)
    result = get_shared_grader(assignment_name).grade_exercise(submission, exercise)
    assert result.status == "failed"
    assert result.hint == mistake.hint.en


@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
@pytest.mark.slow
def test_released_self_check_diagnoses_known_mistakes(assignment_name):
    """The recording must contain every result that an incorrect solution requests."""
    registry = AssignmentRegistry(get_released_course() / "release" / assignment_name)
    with create_practice_grader(registry[assignment_name]) as grader:
        for exercise, mistakes in get_known_mistakes(assignment_name).items():
            for mistake in mistakes[:2]:
                submission = make_submission(assignment_name, mistake.source)
                assert grader.grade_exercise(submission, exercise).mistake == mistake.name


@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
def test_committed_validation_is_current(assignment_name):
    assignment = BUNDLED_ASSIGNMENTS[assignment_name]
    assert is_validated(assignment), REBUILD_MESSAGE
    assert load_results(assignment), REBUILD_MESSAGE


@pytest.mark.slow
@pytest.mark.parametrize("assignment_name", BUNDLED_ASSIGNMENTS.names)
def test_stored_recording_matches_a_fresh_recording(assignment_name):
    assignment = BUNDLED_ASSIGNMENTS[assignment_name]
    stored = load_results(assignment)["replies"]
    fresh = record_results(assignment)["replies"]
    assert stored.keys() == fresh.keys(), REBUILD_MESSAGE
    for case_hash, results in fresh.items():
        # The key "" holds the solution's result.
        expected = decode_json(results[""])
        assert values_match(expected, decode_json(stored[case_hash][""])), REBUILD_MESSAGE
