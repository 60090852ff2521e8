"""Runs source code in a real worker."""

from contextlib import closing

from sarsalab.instructor import sandbox
from sarsalab.workers import launcher as launcher_module
from sarsalab.workers.launcher import Launcher
from sarsalab.workers.limits import Limits
from sarsalab.workers.server import load_statement
from tests.support import BUNDLED_ASSIGNMENTS

CHECKS_PACKAGE = BUNDLED_ASSIGNMENTS["cliff_walking"].worker_package
TEST_LIMITS = Limits(seconds_per_call=30, memory_mb=400)
PRELUDE = """
import ctypes, fcntl, mmap, os, resource, signal, socket, subprocess, sys, threading
def call_libc(name, *arguments):
    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments)
    if result == -1:
        raise OSError(ctypes.get_errno(), name)
    return result
"""


def open_launcher(limits=TEST_LIMITS, *, sandboxed=True):
    return closing(Launcher(CHECKS_PACKAGE, limits, sandbox.__name__ if sandboxed else None))


def run_statements(worker, *sources):
    cases = [{"origin": "test", "line": 1, "source": source} for source in sources]
    return worker.run_probe(load_statement, cases)


def run_action(launcher, action, **variables):
    """Run `action` in a new worker. Return the exception's name, the stop reason, or "done"."""
    with launcher.start_worker() as worker:
        [result] = run_statements(worker, f"{PRELUDE}\nglobals().update({variables!r})\n{action}")
    return result.get("raised") or result.get("stopped") or "done"


def inject_startup_code(monkeypatch, source):
    """Make each new fork server run `source` before it starts."""
    entry_point = "fork_server.main(options)"
    assert entry_point in launcher_module.BOOTSTRAP_SOURCE
    bootstrap = launcher_module.BOOTSTRAP_SOURCE.replace(entry_point, f"{source}\n{entry_point}")
    monkeypatch.setattr(launcher_module, "BOOTSTRAP_SOURCE", bootstrap)
