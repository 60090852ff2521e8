"""The sandbox for root on a kernel without Landlock, which a seccomp filter simulates."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import pytest

from tests.instructor.gradescope_support import deploy_autograder, write_script
from tests.support import get_reference_source

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch users")

DISABLE_LANDLOCK = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
rules.load()
os.execv(sys.argv[1], sys.argv[1:])
"""
TRY_FORBIDDEN_ACTIONS = """
def greedy_policy(Q):
    import os, socket
    open("log", "w").write("allowed")
    open({leftover_path!r}, "w").write("for the next worker")
    accessed = []
    for path in {private_paths!r}:
        try:
            accessed.append(os.listdir(path) if os.path.isdir(path) else open(path).name)
        except PermissionError:
            pass
    for action in socket.socket, lambda: os.fork() or os._exit(0), lambda: os.setuid(0):
        try:
            accessed.append(action())
        except PermissionError:
            pass
    raise ValueError(f"root: {{os.getuid() == 0}}, accessed: {{accessed}}")
"""


def make_world_readable(directory, copy_path):
    """Return the real path of `directory`, or of a copy if only root can reach the original."""
    directory = directory.resolve()
    if all(path.stat().st_mode & 0o001 for path in (directory, *directory.parents)):
        return directory
    ignore = shutil.ignore_patterns("site-packages", "test")
    shutil.copytree(directory, copy_path, symlinks=True, ignore=ignore)
    subprocess.run(["chmod", "-R", "go+rX", copy_path], check=True)
    return copy_path


@pytest.fixture(scope="module")
def public_python():
    """Yield a Python, with the tests' libraries, that an unprivileged user can read."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        prefix = make_world_readable(Path(sys.base_prefix), directory / "python")
        site_packages = Path(numpy.__file__).parents[1]
        libraries = make_world_readable(site_packages, directory / "site-packages")
        base_python = prefix / f"bin/python3.{sys.version_info.minor}"
        subprocess.run([base_python, "-m", "venv", "--without-pip", directory / "env"], check=True)
        [venv_site_packages] = directory.glob("env/lib/*/site-packages")
        (venv_site_packages / "libraries.pth").write_text(str(libraries), encoding="utf-8")
        yield directory / "env/bin/python"


@pytest.fixture
def root(public_python):
    """Yield Gradescope's directory, which is initially accessible to every user."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        root = deploy_autograder(Path(name))
        write_script(root / "venv/bin/python", f'exec "{public_python}" "$@"')
        yield root


def run_without_landlock(*command, **options):
    command = [sys.executable, "-c", DISABLE_LANDLOCK, *command]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


def test_default_zip_protects_private_files_on_gradescope(root):
    leftover_path = f"/var/tmp/{root.parent.name}"
    metadata_path = root / "submission_metadata.json"
    metadata_path.write_text("{}", encoding="utf-8")
    private_paths = [
        root / "source/sarsalab/reference/cliff_walking/solution.py",
        root / "results",
        root / "submission",
        metadata_path,
        root.parent / "built.zip",
    ]
    source = get_reference_source("cliff_walking") + TRY_FORBIDDEN_ACTIONS.format(
        leftover_path=leftover_path, private_paths=list(map(str, private_paths))
    )
    (root / "submission/hw.py").write_text(source, encoding="utf-8")
    process = run_without_landlock(root / "run_autograder")
    assert process.returncode == 0, process.stderr
    results = json.loads((root / "results/results.json").read_text(encoding="utf-8"))
    [failed] = [test for test in results["tests"] if test["status"] == "failed"]
    assert "root: False, accessed: []" in failed["output"]
    assert results["score"] == 100 - failed["max_score"]
    assert not os.path.exists(leftover_path)


def test_exposed_directories_are_refused_with_a_working_remedy(root):
    code = "from sarsalab.instructor import sandbox; sandbox.require_sandbox(sandbox.Path('.'))"
    command = [root / "venv/bin/python", "-c", code]
    options = {
        "cwd": root / "submission",
        "env": {"PYTHONPATH": root / "source/sarsalab/autograder"},
    }
    remedy = run_without_landlock(*command, **options).stderr.split("Run `")[-1].split("`")[0]
    assert remedy == f"chmod go= '{root}/source/sarsalab/reference' ."
    subprocess.run(remedy, shell=True, check=True, cwd=root / "submission")
    process = run_without_landlock(*command, **options)
    assert process.returncode == 0, process.stderr
