"""Tests the sandbox on a worker that is started in the same way as a student's."""

import tempfile
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

from sarsalab.instructor import sandbox
from sarsalab.instructor.sandbox.canary import CanaryReport, try_actions
from sarsalab.workers.client import WorkerStartError, convert_os_errors
from sarsalab.workers.launcher import Launcher
from sarsalab.workers.limits import Limits
from sarsalab.workers.package_loader import PACKAGE_PREFIX, Package

EMPTY_PACKAGE = Package(f"{PACKAGE_PREFIX}none.autograder", [])
SELF_TEST_LIMITS = Limits(seconds_per_call=30)
KERNEL_REMEDY = "Grade on Linux 5.13 or newer, in a virtual machine if necessary"


@cache
def run_self_test() -> str | None:
    """Test the sandbox, once per process.

    A failure of the environment, such as a full disk, raises `GraderError` and is not cached.

    Returns:
        The first failure and its remedy, or None if the sandbox works.
    """
    report = _run_canary()
    if report is None:
        return f"a sandboxed worker does not run. {KERNEL_REMEDY}"
    if report["wrongly_allowed"]:
        return f"a sandboxed worker could {report['wrongly_allowed'][0]}. {KERNEL_REMEDY}"
    if report["wrongly_denied"]:
        if sandbox.needs_unprivileged_user():
            location = "in directories that every user can read, so not under /root"
        else:
            location = "on a local disk (in WSL2, not under /mnt), as files and not as links"
        return (
            f"a sandboxed worker could not {report['wrongly_denied'][0]}, so correct solutions "
            f"would fail. Keep Python, sarsalab and the temporary directory {location}"
        )
    return None


def _run_canary() -> CanaryReport | None:
    """Return the canary probe's report, or None if the worker does not start or finish."""
    with ExitStack() as cleanup:
        with convert_os_errors("create a file for the sandbox's self-test"):
            directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="sarsalab-"))
            canary_path = Path(directory, "canary")
            canary_path.write_bytes(b"canary")
        launcher = Launcher(EMPTY_PACKAGE, SELF_TEST_LIMITS, sandbox.__name__)
        try:
            with closing(launcher), launcher.start_worker() as worker:
                [result] = worker.run_probe(try_actions, [{"canary_path": str(canary_path)}])
        except WorkerStartError:
            return None
    report: CanaryReport | None = result.get("value")
    return report
