"""Configuration of final grading, which uses hidden cases, the reference and the sandbox."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from sarsalab.engine.assignment import Assignment
from sarsalab.engine.grader import Grader
from sarsalab.engine.reference_keys import FinalAnswerKey
from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.engine.settings import Settings
from sarsalab.errors import UsageError
from sarsalab.instructor import sandbox
from sarsalab.instructor.digests import hash_grading_inputs
from sarsalab.workers.launcher import Launcher


@dataclass(frozen=True)
class GradingConfig:
    """Everything that determines a result, apart from the submission.

    Attributes:
        registry: All known assignments, to recognize a submission for a different one.
        assignment: The assignment to grade.
        settings: The course's language, points, limits and mistake weights.
        sandboxed: Whether students' code runs in the sandbox.
    """

    registry: AssignmentRegistry
    assignment: Assignment
    settings: Settings
    sandboxed: bool

    @property
    def unweighted_settings(self) -> Settings:
        """The settings without the course's mistake weights.

        Weights are applied to cached results, so changing one does not rerun students' code.
        """
        return replace(self.settings, weights={})

    @property
    def exercise_points(self) -> dict[str, float]:
        """The points of each exercise, by name."""
        return self.assignment.get_points(self.settings)

    @cached_property
    def digest(self) -> str:
        """A digest that changes whenever the same submission could get a different result."""
        return f"{hash_grading_inputs(self.assignment, self.unweighted_settings)} {self.sandboxed}"


def create_final_grader(
    assignment: Assignment, settings: Settings = Settings(), *, sandboxed: bool = True
) -> Grader:
    """Create a grader that uses the assignment's hidden cases and reference solution.

    Args:
        assignment: The assignment to grade.
        settings: The language, points and limits.
        sandboxed: Whether to run students' code in the sandbox.

    Returns:
        A grader, to be used as a context manager so that its processes are stopped.

    Raises:
        UsageError: `sandboxed` is true and the sandbox is not available on this machine.
    """
    answer_key = FinalAnswerKey(assignment, settings.given)
    sandbox_module = sandbox.__name__ if sandboxed else None
    launcher = Launcher(assignment.worker_package, settings.limits, sandbox_module)
    if sandboxed:
        with ExitStack() as cleanup_on_error:
            cleanup_on_error.callback(launcher.close)
            sandbox.require_sandbox(before_self_test=launcher.start_fork_server)
            cleanup_on_error.pop_all()
    return Grader(assignment, answer_key, settings, launcher)


def can_sandbox() -> bool:
    """Return whether the sandbox is available on this machine and passes its self-test."""
    try:
        sandbox.require_sandbox()
    except UsageError:
        return False
    return True
