"""The sandbox works however Python and this project are installed, and on older kernels."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import psutil
import pytest

from tests.support import ROOT

STDLIB_PATH = Path("lib") / Path(sysconfig.get_path("stdlib")).name
# Relative to the package's directory in a wheel, and to the root of a clone.
PRIVATE_PACKAGE_FILES = [
    "instructor/bundled.data/reference/cliff_walking/solution.py",
    "instructor/cli.py",
    "instructor/__pycache__/cli.pyc",
]
PRIVATE_CLONE_FILES = [
    "reference/cliff_walking/solution.py",
    "assignments/lesson.md",
    "tests/corpus/right.py",
]
SCRIPT_HEADER = """
import json, os, pathlib, sys
from sarsalab.instructor import sandbox
def enter_sandbox():
    apply_sandbox = sandbox.prepare_sandbox(pathlib.Path.cwd())
    if os.fork():
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    apply_sandbox(pathlib.Path.cwd(), 100)
"""
PRINT_READABLE_PATHS = """
def is_readable(path):
    try:
        return open(path).close() is None
    except PermissionError:
        return False
assert all(map(is_readable, sys.argv[1:]))
enter_sandbox()
import sqlite3, sarsalab.i18n
print(json.dumps(list(filter(is_readable, sys.argv[1:]))))
"""


def run_script(code, scratch, *arguments, python=sys.executable, **environment):
    scratch.mkdir(exist_ok=True)
    command = [python, "-P", "-c", SCRIPT_HEADER + code, *map(str, arguments)]
    process = subprocess.run(
        command, cwd=scratch, env=environment, capture_output=True, timeout=120
    )
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode().strip()


def create_files(directory, names):
    paths = [directory / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def install_package(directory):
    """Copy enough of the package to sandbox a process. Return the files that must stay private."""
    source, package = ROOT / "autograder/sarsalab", directory / "sarsalab"
    for subpackage in ("instructor/sandbox", "workers"):
        shutil.copytree(source / subpackage, package / subpackage)
    create_files(package, ["__init__.py", "i18n.py"])
    shutil.copy(source / "errors.py", package)
    return create_files(package, PRIVATE_PACKAGE_FILES)


def create_clone(directory):
    return install_package(directory / "autograder") + create_files(directory, PRIVATE_CLONE_FILES)


def wait_for_exit(process, timeout=30):
    """Return whether the process exits. An orphan may stay a zombie in a container."""
    deadline = time.monotonic() + timeout
    try:
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass
    return True


def make_venv(directory, *extra_paths):
    venv.create(directory, symlinks=True)
    site = directory / STDLIB_PATH / "site-packages"
    paths = [*extra_paths, Path(pytest.__file__).parents[1]]
    (site / "paths.pth").write_text("\n".join(map(str, paths)), encoding="utf-8")
    return directory / "bin/python", site


def test_wheel_in_a_venv_with_a_course_and_other_copies(tmp_path):
    python, site = make_venv(tmp_path / "venv")
    private = (
        install_package(site)
        + create_clone(tmp_path / "venv/src/sarsalab")
        + install_package(site / "old_copy")
    )
    private += create_clone(site / "old_clone")
    private += create_files(tmp_path / "venv", ["course/gradebook.db", "lib/course/gradebook.db"])
    (site / "alias").symlink_to(site / "sarsalab/instructor/bundled.data/reference")
    [library] = create_files(site, ["library/__init__.py"])
    readable = run_script(
        PRINT_READABLE_PATHS, tmp_path / "scratch", *private, library, python=python
    )
    assert json.loads(readable) == [str(library)]


def test_editable_checkout_that_contains_its_venv_and_a_course(tmp_path):
    checkout = tmp_path / "sarsalab"
    python, site = make_venv(checkout / ".venv", checkout / "autograder")
    private = create_clone(checkout) + create_files(
        checkout, [".git/objects/pack", "course/gradebook.db"]
    )
    (site / "link").symlink_to(checkout)
    [public] = create_files(checkout, ["autograder/sarsalab/rl/data.json"])
    readable = run_script(
        PRINT_READABLE_PATHS, tmp_path / "scratch", *private, public, python=python
    )
    assert json.loads(readable) == [str(public)]


def test_system_wide_install_beside_another_python_and_a_course(tmp_path):
    prefix = tmp_path / "usr/local"
    site = prefix / STDLIB_PATH / "site-packages"
    private = install_package(site) + install_package(prefix / "lib/python3/dist-packages")
    private += create_files(prefix, ["share/course/gradebook.db"])
    for entry in Path(sysconfig.get_path("stdlib")).iterdir():
        if entry.name != "site-packages":
            (prefix / STDLIB_PATH / entry.name).symlink_to(entry)
    python, venv_site = make_venv(tmp_path / "venv")
    private += install_package(venv_site)
    assert (
        run_script(
            PRINT_READABLE_PATHS,
            tmp_path / "scratch",
            *private,
            python=python,
            PYTHONHOME=str(prefix),
        )
        == "[]"
    )


@pytest.mark.parametrize("abi", [1, 2, 3])
def test_truncation_is_denied_with_older_landlock_versions(tmp_path, abi):
    [library] = create_files(tmp_path, ["site-packages/library.py"])
    library.write_bytes(b"code")
    attempts = f"""
import landlock.plumbing
landlock.plumbing.landlock_abi_version = lambda: {abi}
path = sys.argv[1]
sys.path.append(os.path.dirname(path))
enter_sandbox()
for truncate in (
    lambda: os.truncate(path, 0),
    lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
    lambda: os.open(path, os.O_ACCMODE | os.O_TRUNC),
    lambda: os.open(path, os.O_WRONLY | os.O_TRUNC),
):
    try:
        truncate()
    except PermissionError:
        pass
open("log", "w").close()
print(open(path).read())
"""
    assert (
        run_script(attempts, tmp_path / "scratch", library, PYTHONPATH=str(ROOT / "autograder"))
        == "code"
    )


def test_worker_is_killed_when_its_parent_dies(tmp_path):
    code = "enter_sandbox(); print(os.getpid(), flush=True); input()"
    command = [sys.executable, "-c", SCRIPT_HEADER + code]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT / "autograder")}, **pipes
    ) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)
        assert wait_for_exit(worker)


def test_missing_libseccomp_is_reported(tmp_path):
    code = """
import ctypes.util
ctypes.util.find_library = lambda name: None
try:
    sandbox.require_sandbox()
except sandbox.UsageError as error:
    print(error)
"""
    assert "libseccomp is missing" in run_script(
        code, tmp_path / "scratch", PYTHONPATH=str(ROOT / "autograder")
    )
