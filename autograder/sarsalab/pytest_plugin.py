"""The plugin that makes `pytest autograder/` grade a submission.

Each check is one test item, and a score table follows the test results. Our configuration files
load the plugin with `-p` and disable `conftest.py` files, because a submission may contain one.
`pytest_guard` rejects the command lines under which a submission's configuration replaces ours.
"""

import gc
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any, override

import pytest

from sarsalab.engine.registry import AssignmentRegistry
from sarsalab.errors import UsageError
from sarsalab.garbage_collection import raise_gc_threshold
from sarsalab.i18n import LANGUAGES
from sarsalab.pytest_guard import find_grading_root, validate_command_line
from sarsalab.rendering.terminal import configure_utf8_output, format_report
from sarsalab.session import GradingSession, create_practice_grader, is_released

# Set by the instructor's plugin. The arguments are the root, the submission path and the options.
FINAL_SESSION_FACTORY = pytest.StashKey[Callable[[Path, Path, Namespace], GradingSession]]()
GRADING_SESSION = pytest.StashKey[GradingSession]()
COMPLETED_EXIT_CODES = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
GRADER_ERROR_EXIT_CODE = 3


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    """Add the grading options, and stop pytest from importing any further `conftest.py`."""
    # A configuration file in an ancestor directory may have replaced ours and its `--noconftest`.
    pluginmanager._noconftest = True
    group = parser.getgroup("sarsalab")
    group.addoption("--submission", type=Path, help="the notebook, .py file or directory to grade")
    group.addoption("--assignment", help="the assignment's name (default: detect it)")
    group.addoption("--results", type=Path, help="also write the results to this JSON file")
    group.addoption("--language", choices=LANGUAGES, help="the language of the feedback")
    group.addoption("--uncontained", action="store_true", help="run the code without the sandbox")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    """Open the grading session, if a test path is an `autograder/` directory or lies in one."""
    if config.option.help:
        return
    validate_command_line(config)  # Students do not install the package, so have no entry point.
    roots = (find_grading_root(path, config.invocation_params.dir) for path in config.args)
    root = next(filter(None, roots), None)
    if root is None:
        return
    configure_utf8_output()
    raise_gc_threshold()
    _disable_failure_reports(config)
    try:
        grading_session = _create_session(config, root)
        config.add_cleanup(grading_session.close)
        # Otherwise pytest and then Python each traverse every object at exit.
        config.add_cleanup(gc.freeze)
        config.stash[GRADING_SESSION] = grading_session.__enter__()
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Skip the sarsalab package, which lies in `autograder/` next to the checks."""
    if GRADING_SESSION in config.stash and collection_path.name == "sarsalab":
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.File | None:
    """Collect each test module as a `ChecksFile`."""
    if GRADING_SESSION in parent.config.stash:
        return ChecksFile.from_parent(parent, path=module_path)
    return None


class CheckItem(pytest.Item):
    """A test item that reports the result of one check."""

    def __init__(
        self, *, assignment_name: str, exercise_name: str, check_name: str, **node_arguments: Any
    ) -> None:
        super().__init__(**node_arguments)
        self.assignment_name = assignment_name
        self.exercise_name = exercise_name
        self.check_name = check_name

    @override
    def runtest(self) -> None:
        try:
            result = self.config.stash[GRADING_SESSION].get_result(self.assignment_name)
        except Exception as error:
            pytest.exit(f"The grader failed, and gave no score. {error!r}", GRADER_ERROR_EXIT_CODE)
        exercise = result.exercises[self.exercise_name]
        check = next(check for check in exercise.checks if check.name == self.check_name)
        if check.status not in ("passed", "given"):
            pytest.fail(check.message or exercise.summary, pytrace=False)

    @override
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ChecksFile(pytest.File):
    """A file of checks. The engine imports it, as for every other interface; pytest does not."""

    @override
    def collect(self) -> Iterator[CheckItem]:
        for assignment in self.config.stash[GRADING_SESSION].assignments:
            for exercise in assignment.exercises:
                if assignment.get_file("autograder", exercise.checks_file) != self.path.resolve():
                    continue
                for check in assignment.load_checks(exercise.name):
                    yield CheckItem.from_parent(
                        self,
                        name=f"{check.name}[{assignment.name}]",
                        assignment_name=assignment.name,
                        exercise_name=exercise.name,
                        check_name=check.name,
                    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[CheckItem]) -> None:
    """Sort the checks into lesson order."""
    if grading_session := config.stash.get(GRADING_SESSION, None):
        order = [
            (assignment.name, exercise_name)
            for assignment in grading_session.assignments
            for exercise_name in assignment.exercise_names
        ]
        items.sort(key=lambda item: order.index((item.assignment_name, item.exercise_name)))


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """Set the exit code from the total score, and write the `--results` file."""
    config = session.config
    if grading_session := _get_completed_session(config, exitstatus):
        if not grading_session.has_full_score():  # Even if `-k` selected only passing checks.
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if config.option.results:
            grading_session.write_results(config.option.results)


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, exitstatus: int, config: pytest.Config
) -> Generator[None]:
    """Print the feedback and the score table after pytest's own summary."""
    yield
    if grading_session := _get_completed_session(config, exitstatus):
        for result in grading_session.get_results():
            terminalreporter.write(f"\n{format_report(result)}\n")


def _disable_failure_reports(config: pytest.Config) -> None:
    """Turn off pytest's tracebacks and short summary, which would repeat our feedback."""
    if config.option.tbstyle == "auto":
        config.option.tbstyle = "no"
    config.option.reportchars = "N"
    if terminal_reporter := config.pluginmanager.get_plugin("terminalreporter"):
        terminal_reporter.reportchars = ""


def _create_session(config: pytest.Config, root: Path) -> GradingSession:
    """Create a final grading session in a clone or a course, and a practice one in a release."""
    options = config.option
    registry = AssignmentRegistry(root)
    is_release = all(is_released(assignment) for assignment in registry)
    submission_path = options.submission or (root if is_release else root / "assignments")
    if not is_release and FINAL_SESSION_FACTORY in config.stash:
        return config.stash[FINAL_SESSION_FACTORY](root, submission_path, options)
    create_grader = partial(create_practice_grader, language=options.language)
    return GradingSession(registry, submission_path, options.assignment, create_grader)


def _get_completed_session(config: pytest.Config, exit_code: int) -> GradingSession | None:
    if exit_code not in COMPLETED_EXIT_CODES or config.option.collectonly:
        return None
    return config.stash.get(GRADING_SESSION, None)
