"""Rearranging the cells of a reference solution does not change its programs."""

import ast
import random

import pytest

from tests.support import BUNDLED_ASSIGNMENTS, get_reference_source, make_submission

pytestmark = pytest.mark.parametrize("assignment", BUNDLED_ASSIGNMENTS.names)


def split_reference(assignment):
    return [ast.unparse(node) for node in ast.parse(get_reference_source(assignment)).body]


def collect_programs(cells, assignment):
    submission = make_submission(assignment, *cells)
    return {
        exercise: sorted(statement.source for statement in submission.get_program([exercise]))
        for exercise in BUNDLED_ASSIGNMENTS[assignment].exercise_names
        if submission.is_attempted(exercise)
    }


def test_shuffled_and_duplicated_cells_give_the_same_programs(assignment):
    cells = split_reference(assignment)
    expected = collect_programs(cells, assignment)
    assert list(expected) == BUNDLED_ASSIGNMENTS[assignment].exercise_names
    for seed in range(10):
        assert (
            collect_programs(random.Random(seed).sample(cells * 2, 2 * len(cells)), assignment)
            == expected
        )


def test_definition_split_at_any_line_gives_the_same_program(assignment):
    for cell in split_reference(assignment):
        expected = collect_programs([cell], assignment)
        if not expected:
            continue
        lines = cell.split("\n")
        for split_index in range(1, len(lines)):
            cells = ["\n".join(lines[:split_index]), "\n".join(lines[split_index:])]
            assert collect_programs(cells, assignment) == expected, lines[split_index]
