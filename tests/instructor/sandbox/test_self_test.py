"""The self-test detects a broken sandbox before any student code runs."""

import re

import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor import sandbox
from sarsalab.instructor.sandbox.seatbelt import build_profile
from sarsalab.instructor.sandbox.self_test import run_self_test
from sarsalab.workers import launcher as launcher_module
from tests.support import ROOT
from tests.workers.support import CHECKS_PACKAGE, inject_startup_code, open_launcher, run_action

IMPORTS = "from sarsalab.instructor.sandbox import landlock_rules, seccomp_filter"
DENY_TQDM = """
find_paths = landlock_rules.find_readable_paths
landlock_rules.find_readable_paths = lambda checks: [
    path for path in find_paths(checks) if path.name != "tqdm"
]
"""


@pytest.mark.parametrize(
    ("fault", "expected_message"),
    [
        ("landlock_rules.apply_rulesets = lambda *_: None", "could read a file"),
        (
            "landlock_rules.SCRATCH_ACCESS = landlock_rules.FSAccess.MAKE_DIR",
            "could not write in its scratch directory",
        ),
        ("seccomp_filter.apply_filter = lambda _: None", "could open a socket"),
        ("seccomp_filter.ALLOWED_SYSCALLS['extra'] = 'clone fork'", "could start a process"),
        ("seccomp_filter.apply_filter = lambda _: 1 / 0", "does not run"),
        ("seccomp_filter.compile_filter = lambda: 1 / 0", "does not run"),
        (DENY_TQDM, "could not import an installed library.*not under /mnt"),
    ],
)
def test_broken_restriction_or_permission_raises_usage_error(monkeypatch, fault, expected_message):
    inject_startup_code(monkeypatch, f"{IMPORTS}\n{fault}")
    monkeypatch.setattr(sandbox, "run_self_test", run_self_test.__wrapped__)
    with pytest.raises(UsageError, match=expected_message):
        sandbox.require_sandbox()


def test_spawned_worker_is_sandboxed(monkeypatch):
    """On macOS, workers are spawned instead of forked."""
    monkeypatch.setattr(launcher_module, "CAN_FORK", False)
    assert run_self_test.__wrapped__() is None
    with open_launcher() as launcher:
        assert run_action(launcher, "os.listdir('..')") == "PermissionError"


def test_seatbelt_profile_allows_the_checks_and_no_solution(tmp_path):
    profile = build_profile(CHECKS_PACKAGE.directories, tmp_path / 'a "b"')
    allowed_paths = re.findall(r'\(subpath "(.*?)"\)', profile)
    assert profile.startswith("(version 1)\n(deny default)")
    assert rf"{tmp_path}/a \"b\"" in allowed_paths
    assert CHECKS_PACKAGE.directories[0] in allowed_paths
    for private_path in ("reference", "tests", "autograder/sarsalab/instructor"):
        assert not any(map((ROOT / private_path).is_relative_to, allowed_paths))
