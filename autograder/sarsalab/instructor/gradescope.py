"""Builds a Gradescope autograder zip, and grades a submission when run from that zip."""

import gc
import json
import math
import re
import stat
import sys
import traceback
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from sarsalab.engine.assignment import MANIFEST_FILE, Assignment, list_files
from sarsalab.engine.grader import SubmissionGrader
from sarsalab.engine.registry import BUNDLED_ROOT, PACKAGE_DIRECTORY, AssignmentRegistry
from sarsalab.engine.result import Result
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.garbage_collection import raise_gc_threshold
from sarsalab.i18n import Text
from sarsalab.instructor import permissions
from sarsalab.instructor.digests import RECORDING_CACHE_FILE
from sarsalab.instructor.file_io import read_json
from sarsalab.instructor.runner.grading_config import GradingConfig, create_final_grader
from sarsalab.instructor.sandbox import needs_unprivileged_user, require_sandbox
from sarsalab.rendering.terminal import format_score_table
from sarsalab.submission import UnreadableError
from sarsalab.workers.limits import Limits
lazy from sarsalab.instructor.authoring.student_files import get_project_name, list_requirements

CONFIG_FILE = "plan.json"
EXECUTABLE_FILES = ("setup.sh", "run_autograder")
ZIP_UNIX_SYSTEM = 3

# Gradescope leaves the uploaded zip here.
UPLOADED_ZIP = Path("/tmp/autograder.zip")
# The entries of /autograder that a worker must be able to enter.
WORKER_DIRECTORIES = ("python", "source", "venv")

# Gradescope's default container.
CONTAINER_MEMORY_MB = 768
CONTAINER_TIMEOUT_SECONDS = 600
CONTAINER_CORES = 0.5
# Reserved for the grader and the fork server: startup, reference results and diagnosis.
GRADER_CPU_SECONDS = 60
GRADER_MEMORY_MB = 256
# A worker can reach 1.5 times its memory limit before the kernel refuses an allocation, and the
# results that it sends can take another 0.5 times the limit in the grader.
PEAK_MEMORY_FACTOR = 2
# The lowest limit that a course can configure. An assignment with very many exercises gets this.
MIN_SECONDS_PER_EXERCISE = 5

NOT_GRADED = Text(
    "Your submission was not graded: {reason}\nPlease fix that and submit again.",
    "你提交的作业未能评分：{reason}\n请改正后重新提交。",
)

# `root` is /autograder, whether a script runs from there or from /autograder/source.
_SCRIPT_HEADER = """#!/usr/bin/env bash
set -euo pipefail
root="$(cd "$(dirname "$0")" && pwd)"
root="${root%/source}"
"""
_SETUP_SCRIPT = """
if ! python3 -m pip --version; then
    apt-get update
    apt-get install -y python3-pip
fi
# The image's Python may be too old. uv finds or downloads the version that built this zip.
python3 -m pip install --upgrade --target "$root/tools" uv
# A worker may run as another user, so Python and its libraries must not be under /root.
umask 022
export UV_PYTHON_INSTALL_DIR="$root/python" UV_LINK_MODE=copy
PATH=/usr/local/bin:/usr/bin:/bin "$root/tools/bin/uv" venv --clear --python {python} "$root/venv"
"$root/tools/bin/uv" pip install --python "$root/venv" --compile-bytecode \\
    -r "$root/source/requirements.txt"
"$root/venv/bin/python" -m compileall -q "$root/source/sarsalab"
"""
_RUN_SCRIPT = """
export PYTHONPATH="$root/source/sarsalab/autograder" PYTHONUTF8=1 OPENBLAS_NUM_THREADS=1
exec "$root/venv/bin/python" -P -m sarsalab.instructor.gradescope "$root"
"""


class _GradescopeTest(TypedDict):
    name: str
    score: float
    max_score: float
    status: Literal["passed", "failed"]
    output: str
    visibility: Literal["visible"]


class _GradescopeResults(TypedDict):
    score: float
    output: str
    tests: NotRequired[list[_GradescopeTest]]


def build_autograder(config: GradingConfig, output_path: Path) -> None:
    """Write the autograder zip, and print its limits and what it leaves to Gradescope.

    The zip contains this copy of sarsalab, and pins each library to its installed version.

    Args:
        config: The assignment and the course's settings.
        output_path: The zip file to write.

    Raises:
        UsageError: If `output_path` does not end in ".zip".
    """
    if output_path.suffix.lower() != ".zip":
        raise UsageError(f"--out must name a file that ends in .zip, but it is {output_path}.")
    exercise_count = len(set(config.assignment.exercise_names) - set(config.settings.given))
    limits = derive_container_limits(config.settings.limits, exercise_count)
    config = replace(config, settings=replace(config.settings, limits=limits))
    _write_zip(output_path, _build_zip_contents(config))
    print(f"Wrote {output_path}. Upload it under Configure Autograder. It holds the solutions.")
    print(_describe_limits(limits, exercise_count))
    print(_describe_manual_steps(config.assignment))


def derive_container_limits(course_limits: Limits, exercise_count: int) -> Limits:
    """Lower the default limits until every exercise can exhaust them in the default container.

    Args:
        course_limits: The course's limits. A value that differs from its default is kept, because
            the course's own solutions may need it.
        exercise_count: The number of graded exercises.

    Returns:
        The limits to grade with on Gradescope.
    """
    defaults = Limits()
    limits = course_limits
    if limits.seconds_per_exercise == defaults.seconds_per_exercise:
        available_seconds = CONTAINER_TIMEOUT_SECONDS * CONTAINER_CORES - GRADER_CPU_SECONDS
        share = max(available_seconds // max(exercise_count, 1), MIN_SECONDS_PER_EXERCISE)
        limits = replace(limits, seconds_per_exercise=min(share, defaults.seconds_per_exercise))
    if limits.memory_mb == defaults.memory_mb:
        available_mb = CONTAINER_MEMORY_MB - GRADER_MEMORY_MB
        limits = replace(limits, memory_mb=available_mb // PEAK_MEMORY_FACTOR)
    return limits


def _describe_limits(limits: Limits, exercise_count: int) -> str:
    required_mb = GRADER_MEMORY_MB + PEAK_MEMORY_FACTOR * limits.memory_mb
    cpu_seconds = GRADER_CPU_SECONDS + exercise_count * limits.seconds_per_exercise
    required_seconds = cpu_seconds / CONTAINER_CORES
    description = (
        f"Each exercise gets {limits.seconds_per_exercise:g} s of CPU time and "
        f"{limits.memory_mb} MB of memory."
    )
    if required_mb <= CONTAINER_MEMORY_MB and required_seconds <= CONTAINER_TIMEOUT_SECONDS:
        return (
            f"{description} That fits Gradescope's default container. If the notebook states "
            "higher limits, tell your students, or set these under [limits] in sarsalab.toml."
        )
    return (
        f"{description} That does NOT fit Gradescope's default container, so one exercise could "
        f"cost a student all of them. Choose at least {required_mb} MB and a timeout of "
        f"{math.ceil(required_seconds / 60)} minutes on half a core."
    )


def _describe_manual_steps(assignment: Assignment) -> str:
    lines = ["The zip scores only the code. Set up the rest in Gradescope:"]
    if questions := _list_written_questions(assignment):
        lines.append(
            f"- Written questions ({', '.join(questions)}): enable manual grading, and add each "
            "to the outline."
        )
    lines.append(
        "- The late policy: the zip deducts nothing. Due dates, extensions and penalties in "
        "sarsalab.toml or nbgrader do not apply."
    )
    return "\n".join(lines)


def _list_written_questions(assignment: Assignment) -> list[str]:
    """Return the names in the lesson's `@question` directives."""
    names: set[str] = set()
    for path in assignment.get_directory("assignments").glob("*.md"):
        names.update(re.findall(r"^@question +(\S+)", path.read_text("utf-8"), re.MULTILINE))
    return sorted(names)


def _build_zip_contents(config: GradingConfig) -> dict[str, bytes]:
    stored_config = {
        "assignment": config.assignment.name,
        "settings": asdict(config.settings),
        "contained": config.sandboxed,
    }
    python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    generated_files = {
        "setup.sh": _SCRIPT_HEADER + _SETUP_SCRIPT.format(python=python_version),
        "run_autograder": _SCRIPT_HEADER + _RUN_SCRIPT,
        "requirements.txt": "".join(f"{line}\n" for line in _iter_pinned_requirements()),
        CONFIG_FILE: json.dumps(stored_config),
    }
    contents = {name: text.encode() for name, text in generated_files.items()}
    for name, path in _list_project_files(config).items():
        contents[f"sarsalab/{name}"] = path.read_bytes()
    return contents


def _list_project_files(config: GradingConfig) -> dict[str, Path]:
    """Return the package and the assignment, keyed by their paths in a clone."""
    files = {
        f"autograder/sarsalab/{name}": path
        for name, path in list_files(PACKAGE_DIRECTORY).items()
        if ".data/" not in name
    }
    # The manifests let the grader recognize a submission for a different assignment.
    for assignment in config.registry:
        manifest = assignment.get_file("autograder", MANIFEST_FILE)
        files[f"autograder/{assignment.name}/{MANIFEST_FILE}"] = manifest
    for section in ("autograder", "reference"):
        for name, path in config.assignment.list_files(section).items():
            if name != RECORDING_CACHE_FILE:
                files[f"{section}/{config.assignment.name}/{name}"] = path
    return files


def _iter_pinned_requirements() -> Iterator[str]:
    """Yield every dependency of sarsalab, since student code may import any of them."""
    for requirement in list_requirements():
        name = get_project_name(requirement)
        try:
            yield f"{name}=={metadata.version(name)}"
        except metadata.PackageNotFoundError:  # It is Linux-only, and this machine is not Linux.
            yield requirement


def _write_zip(path: Path, contents: dict[str, bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        permissions.restrict_permissions(path)
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = ZIP_UNIX_SYSTEM  # Or a zip built on Windows has no file modes.
            mode = 0o755 if name in EXECUTABLE_FILES else 0o644
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)


def run_autograder(root: Path) -> None:
    """Grade the submission and write results/results.json.

    If the grader fails, this exits with an error and writes no results.json, because Gradescope
    requires that file to contain a score.

    Args:
        root: Gradescope's /autograder directory.
    """
    results_path = root / "results" / "results.json"
    results_path.unlink(missing_ok=True)
    config = _load_grading_config(root / "source" / CONFIG_FILE)
    try:
        if config.sandboxed:
            _require_sandbox(root)
        results = _convert_result(_grade_submission(config, root / "submission"))
    except UnreadableError as error:
        message = NOT_GRADED.format(reason=error.reason)[config.settings.language]
        results = _GradescopeResults(score=0, output=message)
    except Exception:
        sys.exit(f"{traceback.format_exc()}The grader failed, so no score was given.")
    # In text format, student code that a message quotes cannot become markup.
    formats = dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")
    results_path.parent.mkdir(exist_ok=True)
    results_path.write_text(json.dumps({**results, **formats}, indent=2) + "\n", encoding="utf-8")


def _load_grading_config(path: Path) -> GradingConfig:
    stored_config = read_json(path)
    registry = AssignmentRegistry(BUNDLED_ROOT)
    assignment = registry[stored_config["assignment"]]
    settings = Settings.from_json(stored_config["settings"])
    return GradingConfig(registry, assignment, settings, stored_config["contained"])


def _require_sandbox(root: Path) -> None:
    private_paths = [path for path in root.iterdir() if path.name not in WORKER_DIRECTORIES]
    private_paths += [root / "source/sarsalab/reference", UPLOADED_ZIP]
    if needs_unprivileged_user():
        for path in private_paths:
            permissions.restrict_permissions(path)
    try:
        require_sandbox(*private_paths)
    except UsageError as error:
        sys.exit(
            f"No score was given. {error}\nOn Gradescope that means: add --uncontained to "
            "`sarsalab gradescope`, upload the new zip, and regrade. docs/gradescope.md describes "
            "the risks."
        )


def _grade_submission(config: GradingConfig, path: Path) -> Result:
    """Grade in this process, which saves the memory of a job, with one time limit per exercise."""
    assignment = config.assignment
    submission = config.registry.read_submission(path, assignment.name)
    dependencies = {
        exercise.name: exercise.uses + exercise.may_use for exercise in assignment.exercises
    }
    with create_final_grader(
        assignment, config.unweighted_settings, sandboxed=config.sandboxed
    ) as grader:
        submission_grader = SubmissionGrader(grader, submission)
        # Dependencies come first, so that none is graded within another exercise's time limit.
        for name in TopologicalSorter(dependencies).static_order():
            grader.launcher.start_shared_time_limit()
            submission_grader.grade_exercise(name)
            gc.collect()  # Reference cycles would keep the exercise's probe results in memory.
        return submission_grader.grade_all().apply_weights(config.settings.weights)


def _convert_result(result: Result) -> _GradescopeResults:
    tests = [
        _GradescopeTest(
            name=name,
            score=exercise.score,
            max_score=exercise.max_score,
            status="passed" if exercise.is_passed else "failed",
            output="\n\n".join(exercise.messages),
            visibility="visible",
        )
        for name, exercise in result.exercises.items()
    ]
    return _GradescopeResults(score=result.score, output=format_score_table(result), tests=tests)


if __name__ == "__main__":
    raise_gc_threshold()
    run_autograder(Path(sys.argv[1]))
