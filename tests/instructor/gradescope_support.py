"""Unpacks and runs an autograder zip in Gradescope's directory layout."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile

from sarsalab.instructor import gradescope
from sarsalab.instructor.course.config import load_config


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
    path.chmod(0o755)


def deploy_autograder(tmp_path, language="en", sandboxed=True):
    config = load_config(None, language).get_grading_config("cliff_walking", sandboxed=sandboxed)
    gradescope.build_autograder(config, tmp_path / "built.zip")
    return unpack_autograder(tmp_path)


def unpack_autograder(tmp_path):
    """Unpack built.zip as Gradescope does. The tests' Python replaces the one from setup.sh."""
    root = tmp_path / "auto grader"
    with zipfile.ZipFile(tmp_path / "built.zip") as archive:
        for entry in archive.infolist():
            path = archive.extract(entry, root / "source")
            os.chmod(path, stat.S_IMODE(entry.external_attr >> 16))
    shutil.copy(root / "source" / "run_autograder", root)
    write_script(root / "venv" / "bin" / "python", f'exec "{sys.executable}" "$@"')
    (root / "submission").mkdir()
    (root / "results").mkdir()
    return root


def run_submission(root, name, text):
    (root / "submission" / name).write_text(text, encoding="utf-8")
    subprocess.run([root / "run_autograder"], cwd=root, check=True)
    return json.loads((root / "results" / "results.json").read_text(encoding="utf-8"))
