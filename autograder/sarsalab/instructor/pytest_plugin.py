"""The plugin that makes `pytest autograder/` use final grading in a clone or a course."""

from argparse import Namespace
from pathlib import Path

import pytest

lazy from sarsalab.instructor.check import create_final_session
lazy from sarsalab.instructor.course.config import is_course
lazy from sarsalab.instructor.course.migrations.assignments import migrate_assignments

# Lazy, because pytest warns about a plugin module that was imported before it could register it.
lazy from sarsalab.pytest_plugin import FINAL_SESSION_FACTORY
lazy from sarsalab.session import GradingSession

pytest_plugins = ["sarsalab.pytest_plugin"]


def pytest_configure(config: pytest.Config) -> None:
    """Register final grading with the students' plugin, which cannot import `instructor`."""
    config.stash[FINAL_SESSION_FACTORY] = _create_session


def _create_session(root: Path, submission_path: Path, options: Namespace) -> GradingSession:
    course = root if is_course(root) else None
    if course:
        migrate_assignments(course)
    return create_final_session(
        course,
        submission_path,
        options.assignment,
        options.language,
        sandboxed=not options.uncontained,
    )
