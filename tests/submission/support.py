"""Build notebooks and files, and run a submission's program as a worker does."""

import __future__

import json
import sys
import types
from unittest import mock

from tests.support import BUNDLED_ASSIGNMENTS

EXERCISES = {
    *BUNDLED_ASSIGNMENTS["cliff_walking"].exercise_names,
    *BUNDLED_ASSIGNMENTS["mountain_car"].exercise_names,
}
STUB = 'def cliff_step(state, action):\n    """Move."""\n    raise NotImplementedError()'
CORRECT = "def cliff_step(state, action):\n    return 42"
INCORRECT = "def cliff_step(state, action):\n    return 0"
USES_K = "def cliff_step(state, action):\n    return K"


def run_program(submission, name="cliff_step", replaced=()):
    """Run the program and return its module, whose `failures` lists the exceptions raised."""
    module = types.ModuleType("submission")
    module.failures = []
    with mock.patch.dict(sys.modules, submission=module):
        for statement in submission.get_program([name], replaced):
            source = "\n" * (statement.line - 1) + statement.source
            try:
                flags = __future__.annotations.compiler_flag
                exec(compile(source, statement.origin, "exec", flags), vars(module))
            except Exception as error:
                module.failures.append(error)
    return module


def call_cliff_step(submission):
    return run_program(submission).cliff_step(0, 0)


def make_notebook(*cells, **extra_fields):
    """Return a notebook's JSON. A cell is either source code or a pair (cell type, text)."""
    typed_cells = [cell if isinstance(cell, tuple) else ("code", cell) for cell in cells]
    json_cells = [
        {"cell_type": cell_type, "source": text.splitlines(True)} for cell_type, text in typed_cells
    ]
    return json.dumps(
        {"cells": json_cells, "nbformat": 4, **extra_fields}, indent=1, ensure_ascii=False
    )


def write_files(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode("utf-8") if isinstance(content, str) else content)
    return directory
