"""Validation of assignment.toml and mistakes.toml against their schemas."""

import pytest

from sarsalab.engine.assignment import Assignment, Exercise
from sarsalab.engine.reference import Reference
from sarsalab.errors import ConfigError

MANIFEST = """
[exercises.double]
points = 1
[exercises.quadruple]
points = 2.5
uses = ["double", "double"]
"""
SOLUTION = """
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION

def quadruple(x):
    ### BEGIN SOLUTION
    return 2 * double(x)
    ### END SOLUTION
"""
MISTAKE = '[double.triple]\nen = "Too large."\nedits = [["2 *", "3 *"]]\n'


def write_assignment(root, manifest=MANIFEST, mistakes=""):
    files = {
        "autograder/demo/assignment.toml": manifest,
        "reference/demo/solution.py": SOLUTION,
        "reference/demo/mistakes.toml": mistakes,
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def assert_one_line_error(error, path, expected):
    [message] = str(error).splitlines()
    assert message.startswith(f"{path}: ")
    assert expected in message


def test_manifest_defaults_follow_from_the_names(tmp_path):
    write_assignment(tmp_path)
    assignment = Assignment.load(tmp_path, "demo")
    assert assignment.title["zh"] == "demo"
    assert assignment.exercises[1] == Exercise("quadruple", 2.5, "test_quadruple.py", ("double",))


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ("", "lists no exercise"),
        ("title = 3", "title must be text in quotes, not 3."),
        ("exercises = 3", "[exercises] must be a table, not 3."),
        ("[exercises.f]", "points in [exercises.f] is required."),
        ("[exercises.f]\npoint = 1", "[exercises.f] has no setting 'point'."),
        ("[exercises.f]\npoints = -1", "points in [exercises.f] must be a number from 0 to 10000"),
        ("[exercises.f]\npoints = 1\nuses = [1]", 'must be a list such as ["name"], not [1].'),
        ('[exercises.f]\npoints = 1\nuses = ["g"]', "uses in [exercises.f] has 'g'"),
        ('[exercises."a b"]\npoints = 1', "must name a function"),
        (MANIFEST.replace("points = 1", 'points = 1\nmay_use = ["quadruple"]'), "in a circle"),
    ],
)
def test_invalid_manifest_is_reported_with_file_and_key(tmp_path, manifest, expected):
    write_assignment(tmp_path, manifest)
    with pytest.raises(ConfigError) as error:
        Assignment.load(tmp_path, "demo")
    assert_one_line_error(error.value, tmp_path / "autograder/demo/assignment.toml", expected)


def test_mistake_inherits_with_like_and_applies_to_inlined_code(tmp_path):
    inheriting = (
        '[quadruple]\ninlines = ["double"]\n[quadruple.triple]\nlike = "double"\nweight = 0'
    )
    write_assignment(tmp_path, mistakes=MISTAKE + inheriting)
    own, inlined = Reference(Assignment.load(tmp_path, "demo")).get_candidate_mistakes("quadruple")
    assert (own.id, own.hint.en, own.weight) == ("quadruple.triple", "Too large.", 0)
    assert "3 * double(x)" in own.source
    assert (inlined.id, inlined.weight) == ("double.triple", None)


@pytest.mark.parametrize(
    ("mistakes", "expected"),
    [
        ("[halve.wrong]", "has no setting 'halve'"),
        (MISTAKE + "weight = 2", "weight in [double.triple] must be a number from 0 to 1, not 2."),
        (MISTAKE.replace('en = "Too large."', ""), "en in [double.triple] is required."),
        (MISTAKE.replace(', "3 *"', ""), "edits in [double.triple] must be a list such as"),
        (MISTAKE.replace('"2 *"', '"5 *"'), "does not hold: ['5 *']"),
        (MISTAKE + 'like = "quadruple"', "there is no [quadruple.triple] above it"),
        ('[double]\ninlines = ["quadruple"]', "inlines in [double] has 'quadruple'"),
    ],
)
def test_invalid_mistake_is_reported_with_file_and_key(tmp_path, mistakes, expected):
    write_assignment(tmp_path, mistakes=mistakes)
    with pytest.raises(ConfigError) as error:
        Reference(Assignment.load(tmp_path, "demo")).get_candidate_mistakes("double")
    assert_one_line_error(error.value, tmp_path / "reference/demo/mistakes.toml", expected)
