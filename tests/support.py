"""Shared test helpers: the bundled assignments by name, and grading of source strings."""

import atexit
from functools import cache
from pathlib import Path

from sarsalab.engine.reference import Reference
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.instructor.runner.grading_config import create_final_grader
from sarsalab.submission import Submission

ROOT = Path(__file__).parents[1]
BUNDLED_ASSIGNMENTS = AssignmentRegistry(BUNDLED_ROOT)


@cache
def load_reference(assignment):
    return Reference(BUNDLED_ASSIGNMENTS[assignment])


def get_reference_source(assignment):
    return load_reference(assignment).source


def get_known_mistakes(assignment):
    return load_reference(assignment).mistakes


def import_solution(assignment):
    return BUNDLED_ASSIGNMENTS[assignment].import_module("reference", "solution.py")


def edit_reference(assignment, old_text, new_text):
    """Return the reference source with `old_text`, which must occur, replaced by `new_text`."""
    source = get_reference_source(assignment)
    assert old_text in source
    return source.replace(old_text, new_text)


def make_submission(assignment, *cells):
    return Submission.from_cells(cells, BUNDLED_ASSIGNMENTS[assignment].exercise_names)


@cache
def get_shared_grader(assignment):
    """Return a final grader that all tests share, because starting its fork server is slow."""
    grader = create_final_grader(BUNDLED_ASSIGNMENTS[assignment])
    atexit.register(grader.launcher.close)
    return grader


def grade_source(assignment, source):
    return get_shared_grader(assignment).grade_submission(make_submission(assignment, source))


def list_failed_exercises(result):
    """Return the names of the exercises that did not pass."""
    return [name for name, exercise in result.exercises.items() if not exercise.is_passed]
