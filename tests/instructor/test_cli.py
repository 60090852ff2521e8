"""The help text and the lazy imports of the `sarsalab` command."""

import subprocess
import sys

import pytest

from sarsalab.instructor.cli import main

COMMANDS = [
    "check",
    "grade",
    "release",
    "new",
    "report",
    "solutions",
    "rollover",
    "gradescope",
    "demo",
    "build",
    "calibrate",
]


def list_imported_modules(module_name):
    script = f"import sys, {module_name}; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


@pytest.mark.parametrize("command", COMMANDS)
def test_command_prints_its_help(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main([command, "--help"])
    assert exit_info.value.code == 0
    assert f"sarsalab {command}" in capsys.readouterr().out


def test_importing_the_cli_does_not_import_numpy():
    assert "numpy" not in list_imported_modules("sarsalab.instructor.cli")


def test_importing_the_reports_does_not_import_optional_slow_libraries():
    modules = list_imported_modules("sarsalab.instructor.reports.feedback_page")
    assert {"sqlalchemy", "PIL", "latex2mathml"}.isdisjoint(modules)
