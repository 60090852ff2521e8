"""Recordings are generated on first use, cached, and bundled into wheels."""

import gzip
import json
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from importlib import metadata

import pytest

import hatch_build
from sarsalab.engine.settings import Settings
from sarsalab.instructor import digests
from sarsalab.instructor.authoring import build_cache, recording
from sarsalab.instructor.authoring.student_files import get_project_name
from sarsalab.instructor.authoring.validation import validate_if_changed
from sarsalab.instructor.course.release.new_assignment import create_assignment
from tests.instructor.authoring.support import load_assignment
from tests.instructor.course.support import ASSIGNMENT, replace_in_file
from tests.support import BUNDLED_ASSIGNMENTS, ROOT

LIST_IMPORTED_MODULES = """
import sys
from sarsalab.instructor.authoring import recording
for assignment in recording.AssignmentRegistry(recording.BUNDLED_ROOT):
    recording.RecordingAnswerKey(assignment).reference.hidden_case_generators
    for exercise in assignment.exercise_names:
        assignment.load_checks(exercise)
print(*sys.modules)
"""


@pytest.fixture
def assignment(tmp_path):
    create_assignment(tmp_path, "week_4", None)
    return load_assignment(tmp_path, "week_4")


@pytest.fixture
def recorded_names(monkeypatch):
    """The name of the assignment for every time that one is recorded."""
    names = []
    record_results = recording.record_results

    def record_and_log(assignment):
        names.append(assignment.name)
        return record_results(assignment)

    monkeypatch.setattr(recording, record_results.__name__, record_and_log)
    return names


def test_unedited_copy_uses_the_recording_of_its_original(tmp_path):
    create_assignment(tmp_path, "copy", ASSIGNMENT)
    copy = load_assignment(tmp_path, "copy")
    validate_if_changed(copy)
    copy_recording, original_recording = (
        json.loads(gzip.decompress(recording.build_recording(assignment, Settings())))
        for assignment in (copy, BUNDLED_ASSIGNMENTS[ASSIGNMENT])
    )
    assert copy_recording == original_recording
    assert copy_recording["replies"]
    assert not build_cache.get_recording_cache_path(copy).exists()


@pytest.mark.parametrize("change", ["assignment", "package", "truncated", "not_gzip"])
def test_cache_is_used_until_it_is_outdated_or_corrupt(
    assignment, recorded_names, monkeypatch, change
):
    for settings in (Settings(), Settings("zh", {"best_episode": 1})):
        recording.build_recording(assignment, settings)
    assert len(recorded_names) == 1
    assert build_cache.has_cached_results(assignment)

    cache_path = build_cache.get_recording_cache_path(assignment)
    if change == "assignment":
        replace_in_file(assignment.get_file("reference", "solution.py"), "float(", "2 * float(")
    elif change == "package":
        monkeypatch.setattr(digests, "_hash_package_files", dict)
    elif change == "truncated":
        cache_path.write_bytes(cache_path.read_bytes()[:-4])
    else:
        cache_path.write_bytes(b"text")

    assert build_cache.read_cached_results(assignment) is None
    assert recording.load_results(assignment) == build_cache.read_cached_results(assignment)
    assert len(recorded_names) == 2


def test_concurrent_processes_record_once(assignment):
    script = (
        "import sys, pathlib\n"
        "from sarsalab.instructor.authoring import recording\n"
        "assignment = recording.Assignment.load(pathlib.Path(sys.argv[1]), 'week_4')\n"
        "recording.build_recording(assignment, recording.Settings())"
    )

    def run_script(_):
        return subprocess.check_output([sys.executable, "-c", script, assignment.root], text=True)

    with ThreadPoolExecutor(3) as executor:
        [progress_line] = "".join(executor.map(run_script, range(3))).splitlines()
    assert "week_4" in progress_line
    assert build_cache.read_cached_results(assignment)


def test_read_only_assignment_is_recorded_without_a_cache(assignment, monkeypatch):
    monkeypatch.setattr(recording, "_can_write_cache", lambda _: False)
    files_before = set(assignment.root.rglob("*"))
    assert recording.load_results(assignment)["replies"]
    assert set(assignment.root.rglob("*")) == files_before


def test_store_recordings_starts_one_process_per_missing_bundled_recording(
    assignment, monkeypatch, capsys
):
    cached_name, *missing_names = BUNDLED_ASSIGNMENTS.names
    started_names = []
    monkeypatch.setattr(build_cache, "has_cached_results", lambda item: item.name == cached_name)
    monkeypatch.setattr(recording, "_record_in_subprocess", started_names.append)
    capsys.readouterr()
    recording.store_recordings([assignment, *BUNDLED_ASSIGNMENTS])
    assert sorted(started_names) == sorted(missing_names)
    assert len(capsys.readouterr().out.splitlines()) == 1


def test_only_wheel_builds_require_the_recording_dependencies():
    with chdir(ROOT):
        wheel_names = set(map(get_project_name, hatch_build.get_requires_for_build_wheel()))
        editable_names = set(map(get_project_name, hatch_build.get_requires_for_build_editable()))
    assert wheel_names >= set(hatch_build.RECORDING_DEPENDENCIES)
    assert editable_names.isdisjoint(hatch_build.RECORDING_DEPENDENCIES)


def test_recording_imports_only_the_wheel_build_requirements():
    """A wheel is built in an isolated environment, which lacks the other dependencies."""
    modules = subprocess.check_output([sys.executable, "-c", LIST_IMPORTED_MODULES], text=True)
    distributions = metadata.packages_distributions()
    imported_names = {
        name.lower().replace("_", "-")
        for module in modules.split()
        for name in distributions.get(module, [])
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    dependency_names = set(map(get_project_name, project["dependencies"]))
    assert imported_names & dependency_names <= set(hatch_build.RECORDING_DEPENDENCIES)
