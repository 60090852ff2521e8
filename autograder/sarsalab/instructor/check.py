"""Final grading of one submission, for `sarsalab check` and `pytest autograder/`."""

from pathlib import Path

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.grader import Grader
from sarsalab.i18n import Language
from sarsalab.instructor.course.config import load_config
from sarsalab.instructor.runner.grading_config import can_sandbox, create_final_grader
from sarsalab.session import GradingSession


def create_final_session(
    course: Path | None, path: Path, name: str | None, language: Language | None, sandboxed: bool
) -> GradingSession:
    """Create a session that grades with hidden cases and the course's settings.

    Args:
        course: The course directory, or None for the bundled assignments and default settings.
        path: The submission: a notebook, a Python file or a directory.
        name: The assignment's name, or None to detect it from the submission.
        language: The feedback language, or None for the course's.
        sandboxed: Whether to require the sandbox. The instructor's own notebooks and the reference
            are trusted, so they are graded without it on a system that has no sandbox.

    Returns:
        A session that has not been entered yet.
    """
    config = load_config(course, language)

    def create_grader(assignment: Assignment) -> Grader:
        use_sandbox = sandboxed
        if sandboxed and _is_trusted_path(path, assignment):
            use_sandbox = can_sandbox()
        settings = config.settings[assignment.name]
        return create_final_grader(assignment, settings, sandboxed=use_sandbox)

    return GradingSession(config.registry, path, name, create_grader)


def _is_trusted_path(path: Path, assignment: Assignment) -> bool:
    return any(
        path.resolve().is_relative_to(assignment.root / section)
        for section in ("assignments", "reference")
    )
