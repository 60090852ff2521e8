"""The functions of a notebook's first cell, which select the assignment and load its lab."""

import functools
from pathlib import Path
from types import ModuleType

from IPython.core.interactiveshell import InteractiveShell

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.errors import UsageError
from sarsalab.i18n import LANGUAGES, Language
from sarsalab.notebook._call_redirection import CallRedirector
from sarsalab.notebook._errors import CellError
from sarsalab.notebook._state import get_execution_history, set_grader
from sarsalab.notebook.kernel import words
from sarsalab.session import create_practice_grader


def start(assignment: str, language: Language) -> None:
    """Prepare this kernel for a lesson. Calling it again replaces the previous lesson.

    Args:
        assignment: The assignment's name.
        language: The language of hints and figures, "en" or "zh".

    Raises:
        CellError: If the assignment or the language is unknown.
    """
    if language not in LANGUAGES:
        raise CellError('Choose language="en" or language="zh". 请选择 "en" 或 "zh"。')
    grader = create_practice_grader(_find_assignment(assignment), language)
    set_grader(grader)
    grader.launcher.start_fork_server()
    get_execution_history()  # starts recording cell ids and errors
    _install_call_redirector(grader.assignment)
    print("✓", words("Ready. Have fun!", "准备就绪，开始吧！"))


def lab_of(assignment: str) -> ModuleType | None:
    """Import an assignment's figures and experiments.

    Args:
        assignment: The assignment's name.

    Returns:
        Its `lab/` package or `lab.py` module, or None if it has neither.

    Raises:
        CellError: If the assignment is unknown.
    """
    definition = _find_assignment(assignment)
    for file_name in ("lab", "lab.py"):
        if definition.get_file("assignments", file_name).exists():
            return definition.import_module("assignments", file_name)
    return None


@functools.cache
def _find_assignment(name: str) -> Assignment:
    roots = [BUNDLED_ROOT]
    # A course's own notebook is in COURSE/assignments/<name>/, outside this package's root.
    parent_directory = Path.cwd().parent
    if parent_directory.name == "assignments":
        roots.insert(0, parent_directory.parent)
    try:
        return AssignmentRegistry(*roots)[name]
    except UsageError as error:
        raise CellError(str(error)) from None


def _install_call_redirector(assignment: Assignment) -> None:
    """Register a `CallRedirector` with IPython, replacing that of an earlier `start`."""
    transformers = InteractiveShell.instance().ast_transformers
    transformers[:] = [
        transformer for transformer in transformers if not isinstance(transformer, CallRedirector)
    ]
    transformers.append(CallRedirector(assignment.exercise_names))
