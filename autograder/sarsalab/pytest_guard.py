"""Rejects the pytest command lines under which a student's pytest configuration would apply.

pytest chooses its configuration file before it loads any plugin. It does not know `--submission`
yet, so it takes the value in `--submission DIR` for a test path. It searches the common ancestor
of all test paths, and then each path in order. If `DIR` comes before `autograder/`, a `pytest.ini`
in `DIR` replaces ours, and pytest imports the `conftest.py` in `DIR` without a sandbox.

The package's `pytest11` entry point loads this module under any configuration file, before any
`conftest.py`. It runs in every pytest session of the environment, so it adds no option and imports
nothing but pytest. A configuration file can still load or disable plugins before any entry point
runs. The unsafe order is therefore rejected for every submission, so that no script relies on it.

PYTEST_DONT_REWRITE: `pytest_plugin` may import this module before pytest registers it.
"""

import os
import shlex
from pathlib import Path

import pytest

SUBMISSION_OPTION = "--submission"
# The results file is often written into the submission's directory.
PATH_OPTIONS = (SUBMISSION_OPTION, "--results")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Validate the command line before pytest imports the first `conftest.py`."""
    validate_command_line(early_config)


def validate_command_line(config: pytest.Config) -> None:
    """Check that the submission cannot have supplied pytest's configuration.

    Raises:
        pytest.UsageError: A path option precedes `autograder/` without an equals sign, or pytest
            took its configuration from the submission's directory.
    """
    working_directory = config.invocation_params.dir
    arguments = _list_arguments(config)
    has_submission = any(argument.partition("=")[0] == SUBMISSION_OPTION for argument in arguments)
    if not has_submission or not _is_grading_command(arguments, working_directory):
        return

    root = None
    remaining_arguments = iter(arguments)
    for argument in remaining_arguments:
        if argument not in PATH_OPTIONS:
            if not argument.startswith("-"):
                root = root or find_grading_root(argument, working_directory)
            continue
        value = next(remaining_arguments, "PATH")
        if root is None:
            raise pytest.UsageError(
                f"`{argument} {value}` must come after an existing autograder/ directory. "
                "Otherwise pytest loads its configuration from the submission. "
                f"Write `pytest autograder/ {argument}={value}`."
            )
        if argument == SUBMISSION_OPTION:
            _validate_rootdir(config, root, working_directory / value)


def find_grading_root(argument: str, working_directory: Path) -> Path | None:
    """Return the parent of the `autograder/` directory that a test path selects, if it does."""
    path = (working_directory / argument.partition("::")[0]).resolve()
    for directory in [path, *path.parents][:3]:  # The deepest is autograder/<assignment>/<file>.
        if directory.name == "autograder" and (directory / "conftest.py").exists():
            return directory.parent
    return None


def _list_arguments(config: pytest.Config) -> list[str]:
    """Return the user's arguments, without the `addopts` of a file that may be the student's."""
    arguments = []
    environment_arguments = shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    for argument in [*environment_arguments, *map(str, config.invocation_params.args)]:
        if argument.startswith("@"):  # pytest has already read this file of arguments.
            arguments += Path(argument[1:]).read_text(errors="replace").splitlines()
        else:
            arguments.append(argument)
    return arguments


def _is_grading_command(arguments: list[str], working_directory: Path) -> bool:
    """Distinguish our command from that of another project with a `--submission` option."""
    for argument in arguments:
        path = working_directory / argument
        if path.name == "autograder" and not path.exists():  # Run from the wrong directory.
            return True
    test_paths = [argument for argument in arguments if not argument.startswith("-")]
    return any(find_grading_root(path, working_directory) for path in [*test_paths, "autograder"])


def _validate_rootdir(config: pytest.Config, root: Path, submission_path: Path) -> None:
    """Reject a submission whose directory is an ancestor of `root` and has a configuration."""
    submission_directory = submission_path if submission_path.is_dir() else submission_path.parent
    rootdir = config.rootpath.resolve()
    if rootdir != root and rootdir == submission_directory.resolve():
        raise pytest.UsageError(
            f"pytest took its configuration from {rootdir}, which contains the submission. "
            f"Write `{SUBMISSION_OPTION}={submission_path}`, with the equals sign."
        )
