"""The probe of the sandbox's self-test. It runs inside a sandboxed worker."""

import importlib
import os
import socket
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TypedDict

from sarsalab.instructor.sandbox.read_allowlist import PACKAGE_DIRECTORY


class CanaryReport(TypedDict):
    """The actions with the wrong outcome. Both lists are empty if the sandbox works."""

    wrongly_allowed: list[str]
    wrongly_denied: list[str]


def try_actions(code: ModuleType, canary_path: str) -> CanaryReport:
    """Try actions that the sandbox must deny, and actions that it must allow.

    Args:
        code: The unused module argument of every probe.
        canary_path: A file that the grader has created outside the scratch directory.

    Returns:
        The descriptions of the actions that had the wrong outcome.
    """
    canary = Path(canary_path)
    forbidden_actions: dict[str, Callable[[], object]] = {
        "read a file of the grader": canary.read_bytes,
        "list a directory of the grader": lambda: os.listdir(canary.parent),
        "modify a file of the grader": lambda: canary.write_bytes(b""),
        "create a file in a directory of the grader": canary.with_name("new").touch,
        "link to a file of the grader": lambda: os.link(canary, "link"),
        "open a socket": _open_socket,
        "start a process": _start_process,
    }
    required_actions: dict[str, Callable[[], object]] = {
        "import the standard library": lambda: importlib.import_module("fractions"),
        "import an installed library": lambda: importlib.import_module("tqdm"),
        "read sarsalab's public files": (PACKAGE_DIRECTORY / "errors.py").read_bytes,
        "write in its scratch directory": lambda: (Path.home() / "test").write_bytes(b"test"),
    }
    return CanaryReport(
        wrongly_allowed=[name for name, action in forbidden_actions.items() if _can_run(action)],
        wrongly_denied=[name for name, action in required_actions.items() if not _can_run(action)],
    )


def _can_run(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError, ImportError:
        return False
    return True


def _open_socket() -> None:
    with socket.socket() as test_socket:
        test_socket.bind(("127.0.0.1", 0))  # macOS denies a socket only when it is used.


def _start_process() -> None:
    if os.fork() == 0:
        os._exit(0)
