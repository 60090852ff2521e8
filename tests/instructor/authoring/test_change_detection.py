"""Which edits invalidate a validation, a recording and students' cached results."""

import shutil

import pytest

from sarsalab.engine.registry import PACKAGE_DIRECTORY
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.instructor import digests
from sarsalab.instructor.authoring import build_cache, validation
from sarsalab.instructor.course.release.new_assignment import create_assignment
from tests.instructor.authoring.support import load_assignment
from tests.instructor.course.support import ASSIGNMENT, replace_in_file
from tests.support import BUNDLED_ASSIGNMENTS

SOLUTION = "reference/copy/solution.py"
MISTAKES = "reference/copy/mistakes.toml"
MANIFEST = "autograder/copy/assignment.toml"

PRESENTATION_EDITS = [
    pytest.param(MANIFEST, "points = 15", "points = 5", id="points"),
    pytest.param(MANIFEST, 'title = "', 'title = "Week 4: ', id="title"),
    pytest.param(MISTAKES, 'en = "', 'en = "Look again. ', id="hint"),
    pytest.param(SOLUTION, '    """Return', '    """Now\n    return', id="docstring"),
]
BEHAVIOR_EDITS = [
    pytest.param(MANIFEST, "points = 15", "points = 0", id="zero_points"),
    pytest.param(MANIFEST, 'may_use = ["epsilon_greedy"], ', "", id="dependencies"),
    pytest.param(MISTAKES, "weight = 0.", "weight = 0.0", id="mistake_weight"),
    pytest.param(MISTAKES, '"]]\n', ' "]]\n', id="mistake_edit"),
    pytest.param(SOLUTION, "-100", "-50", id="solution"),
    pytest.param("reference/copy/hidden.py", "yield", "return", id="hidden_cases"),
    pytest.param("autograder/copy/test_cliff_step.py", "check_calls(", "print(", id="check"),
    pytest.param("autograder/copy/calibration.json", '"tries": ', '"tries": 1', id="calibration"),
]


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A course with an unedited copy of a bundled assignment. Running any check is an error."""
    create_assignment(tmp_path / "course", "copy", ASSIGNMENT)
    monkeypatch.setattr(validation, "create_final_grader", None)
    return tmp_path / "course"


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    """A copy of the package, which `digests` hashes in its place."""
    copy = tmp_path / "sarsalab"
    shutil.copytree(PACKAGE_DIRECTORY, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "PACKAGE_DIRECTORY", copy)
    monkeypatch.setattr(digests, "_hash_package_files", digests._hash_package_files.__wrapped__)
    return copy


def compute_result_key(course):
    return digests.hash_grading_inputs(load_assignment(course, "copy"), Settings())


def compute_recording_key(course):
    return digests.hash_recording_inputs(load_assignment(course, "copy"))


def test_unedited_copy_reuses_the_validation_of_its_original(course, capsys):
    copy = load_assignment(course, "copy")
    assert not validation.is_validated(copy)
    validation.validate_if_changed(copy)
    assert validation.is_validated(copy)
    assert "Validated" not in capsys.readouterr().out
    copy_record, original_record = (
        build_cache.read_validation(build_cache.get_validation_path(assignment))
        for assignment in (copy, BUNDLED_ASSIGNMENTS[ASSIGNMENT])
    )
    assert copy_record.mistake_rows == original_record.mistake_rows != []


@pytest.mark.parametrize(
    "file", ["assignments/copy/lesson.en.md", "reference/copy/written/*.en.md"]
)
def test_lesson_and_model_answer_edits_invalidate_nothing(course, file):
    validation.validate_if_changed(load_assignment(course, "copy"))
    keys = (compute_result_key(course), compute_recording_key(course))
    replace_in_file(next(course.glob(file)), "cliff", "abyss")
    assert validation.is_validated(load_assignment(course, "copy"))
    assert (compute_result_key(course), compute_recording_key(course)) == keys


@pytest.mark.parametrize(("file", "old", "new"), PRESENTATION_EDITS)
def test_presentation_edit_invalidates_results_but_runs_no_check(course, file, old, new):
    replace_in_file(course / SOLUTION, "-100", "-50")  # So that no bundled assignment matches.
    build_cache.store_validation(load_assignment(course, "copy"), [])
    result_key, recording_key = compute_result_key(course), compute_recording_key(course)

    replace_in_file(course / file, old, new)

    assert compute_result_key(course) != result_key
    assert compute_recording_key(course) == recording_key
    assert not validation.is_validated(load_assignment(course, "copy"))
    validation.validate_if_changed(load_assignment(course, "copy"))
    assert validation.is_validated(load_assignment(course, "copy"))


@pytest.mark.parametrize(("file", "old", "new"), BEHAVIOR_EDITS)
def test_behavior_edit_invalidates_everything(course, file, old, new):
    validation.validate_if_changed(load_assignment(course, "copy"))
    result_key, recording_key = compute_result_key(course), compute_recording_key(course)

    replace_in_file(course / file, old, new)

    copy = load_assignment(course, "copy")
    assert compute_result_key(course) != result_key
    assert compute_recording_key(course) != recording_key
    assert build_cache.find_reusable_validation(copy) is None
    assert build_cache.find_bundled_original(copy) is None


def test_malformed_hint_is_reported_although_the_behavior_is_unchanged(course):
    replace_in_file(course / MISTAKES, '\nen = "', '\n# en = "')
    with pytest.raises(UsageError, match=r"mistakes\.toml"):
        validation.validate_if_changed(load_assignment(course, "copy"))


def test_data_file_content_and_name_are_part_of_the_assignment(course):
    path = course / "reference/copy/cases.txt"
    keys = set()
    for content in (b"1", b"2"):
        path.write_bytes(content)
        keys.add(compute_result_key(course))
    path.rename(path.with_name("cases_2.txt"))
    assert len(keys | {compute_result_key(course)}) == 3


def test_settings_are_part_of_the_result_key():
    assignment = BUNDLED_ASSIGNMENTS[ASSIGNMENT]
    variants = [Settings(), Settings("zh"), Settings(points={"cliff_step": 1})]
    assert len({digests.hash_grading_inputs(assignment, settings) for settings in variants}) == 3


@pytest.mark.parametrize(
    ("module", "affects_recording"),
    [
        ("i18n.py", True),
        ("engine/diagnostics/exception_hints.py", True),
        ("rl/new_subpackage/nested/module.py", True),
        ("instructor/authoring/recording.py", True),
        ("instructor/sandbox/seccomp_filter.py", False),
        ("instructor/runner/job.py", False),
    ],
)
def test_package_edit_invalidates_caches(course, package_copy, module, affects_recording):
    result_key, recording_key = compute_result_key(course), compute_recording_key(course)
    (package_copy / module).parent.mkdir(parents=True, exist_ok=True)
    (package_copy / module).write_bytes(b"# edited")
    assert compute_result_key(course) != result_key
    assert (compute_recording_key(course) != recording_key) == affects_recording


def test_stored_hash_algorithms_are_stable(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_bytes(b"a")
    (tmp_path / "work.py").write_bytes(b"pass")
    assert digests.hash_path(tmp_path).startswith("9aa7a99bad89ee7a")
    assert digests.hash_path(tmp_path / "work.py").startswith("6eaef2479288a9ba")
    assert digests.hash_json({"b": 1, "a": [None]}, "é").startswith("4144bd703da25d5e")
