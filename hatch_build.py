"""The build backend: Hatchling, plus a hook that bundles the assignments and their recordings.

Recording runs the checks, so building a wheel needs some of the project's libraries. Hatchling's
own setting for a hook's dependencies would install them for editable builds too, which record
nothing. This module therefore wraps the backend, and requests them only for a wheel.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import hatchling.build
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RECORDING_DEPENDENCIES = ("filelock", "gymnasium", "numpy", "psutil")
SECTIONS = ("assignments", "autograder", "reference")
# No import statement can spell this name, so student code cannot import a solution.
BUNDLE_DIRECTORY = "sarsalab/instructor/bundled.data"


def __getattr__(name: str) -> object:
    """Delegate the other PEP 517 and PEP 660 hooks to Hatchling."""
    return getattr(hatchling.build, name)


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """List Hatchling's requirements, and the project's own for `RECORDING_DEPENDENCIES`."""
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    recording_requirements = [
        requirement
        for requirement in project["dependencies"]
        if re.split(r"[^\w.-]", requirement)[0] in RECORDING_DEPENDENCIES
    ]
    return [*hatchling.build.get_requires_for_build_wheel(config_settings), *recording_requirements]


class BundleAssignmentsHook(BuildHookInterface):
    """Adds the assignments' directories to a wheel, with current recordings."""

    _temporary_directory: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Record the assignments, and add their files to `build_data`."""
        if version == "editable":  # An editable install uses the clone, and records on first use.
            return
        root = self._get_writable_root()
        subprocess.run(
            [sys.executable, "-m", "sarsalab.instructor.authoring.recording"],
            cwd=root / "autograder",
            check=True,
        )
        for section in SECTIONS:
            for path in (root / section).glob("*/**/*"):
                parts = path.relative_to(root / section).parts
                is_hidden = any(part.startswith((".", "__pycache__")) for part in parts)
                if path.is_file() and not is_hidden and parts[0] != "sarsalab":
                    target = "/".join([BUNDLE_DIRECTORY, section, *parts])
                    build_data["force_include"][str(path)] = target

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the temporary copy of a read-only source tree."""
        if self._temporary_directory:
            self._temporary_directory.cleanup()

    def _get_writable_root(self) -> Path:
        """Return the source tree, whose recordings later builds reuse, or else a writable copy."""
        root = Path(self.root)
        if os.access(root / "reference", os.W_OK):
            return root
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="sarsalab-build-")
        copy = Path(self._temporary_directory.name)
        for section in SECTIONS:
            shutil.copytree(root / section, copy / section)
        for directory in copy.glob("reference/*/"):
            directory.chmod(0o700)
        return copy
