"""Which file of a submission is graded, and the errors for submissions that cannot be."""

import io
import json
import os
import pickle
import zipfile

import pytest

from sarsalab.submission import Submission, UnreadableError, file_listing, filesystem
from tests.submission.support import (
    CORRECT,
    INCORRECT,
    STUB,
    USES_K,
    call_cliff_step,
    make_notebook,
    run_program,
    write_files,
)
from tests.support import BUNDLED_ASSIGNMENTS, ROOT

SOLVED_NOTEBOOK = make_notebook(("markdown", "# 悬崖"), CORRECT)
SHARED_EXERCISE = "def epsilon_greedy(q, epsilon, rng):\n    return 0"
OTHER_ASSIGNMENT = f"def mountain_car_step(x, v, a):\n    return 0\n{SHARED_EXERCISE}"


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_cliff_submission(path):
    return BUNDLED_ASSIGNMENTS.read_submission(path, "cliff_walking")


def get_read_error(path):
    with pytest.raises(UnreadableError) as exception_info:
        read_cliff_submission(path)
    return str(exception_info.value)


NBFORMAT_3_NOTEBOOK = {"worksheets": [{"cells": [{"cell_type": "code", "input": [CORRECT]}]}]}
MALFORMED_NOTEBOOK = {
    "metadata": 3,
    "cells": [None, {"source": None}, {"source": CORRECT, "metadata": []}],
}
COLAB_EXPORT = (
    '"""Title"""\n\n!pip install x\n\n'
    "# Commented out IPython magic to ensure Python compatibility.\n"
    "# %%time\n# def cliff_step(s, a):\n# \n#     return 42\n\nprint(1)\n"
)
MARIMO_HEADER = 'import marimo\n\n__generated_with = "0.18.0"\napp = marimo.App(width="medium")\n'
MARIMO_FUNCTION = f"{MARIMO_HEADER}\n@app.function\n{CORRECT}\n"
MARIMO_CELL = (
    f"{MARIMO_HEADER}\n@app.cell\ndef _():\n"
    "    def cliff_step(state, action):\n        return 42\n    return (cliff_step,)\n"
)

READABLE_FILES = {
    "plain.ipynb": SOLVED_NOTEBOOK,
    "bom.ipynb": SOLVED_NOTEBOOK.encode("utf-8-sig"),
    "utf16.ipynb": SOLVED_NOTEBOOK.encode("utf-16"),
    "gbk.ipynb": SOLVED_NOTEBOOK.encode("gbk"),
    "crlf.ipynb": make_notebook(CORRECT.replace("\n", "\r\n")).replace("\n", "\r\n"),
    "version3.ipynb": json.dumps(NBFORMAT_3_NOTEBOOK),
    "malformed.ipynb": json.dumps(MALFORMED_NOTEBOOK),
    "a.ipynb.json": SOLVED_NOTEBOOK,
    "a.ipynb.txt": SOLVED_NOTEBOOK,
    "A (1).IPYNB": SOLVED_NOTEBOOK,
    "no extension": SOLVED_NOTEBOOK,
    "notebook.py": SOLVED_NOTEBOOK,
    "script.ipynb": CORRECT,
    "retyped.ipynb": make_notebook(STUB, ("markdown", USES_K), ("raw", "K = 42")),
    "draft in markdown.ipynb": make_notebook("K = 42", USES_K, ("markdown", f"K = 0\n{INCORRECT}")),
    "prose.ipynb": make_notebook(CORRECT, ("markdown", f"I tried this:\n{INCORRECT}")),
    "writefile.ipynb": make_notebook("%%writefile mine.py\nK = 42", "from mine import K", USES_K),
    "gbk keys.py": f"# coding: gbk\nK = {{'上': 42, '下': 0}}['上']\n{USES_K}".encode("gbk"),
    "cp1252 string.py": f"print('Très bien.')\n{CORRECT}".encode("cp1252"),
    "utf16.py": f"值 = 42\nK = 值\n{USES_K}".encode("utf-16"),
    "no coding.py": f"# encoding: one-hot\n值 = 1\n{CORRECT}",
    "gbk comment.py": f"# 悬崖\r\n{CORRECT}".encode("gbk"),
    "nbconvert.py": (f"# In[1]:\n\nget_ipython().run()\n# In[ ]:\n'''oops\n# In[3]:\n{CORRECT}"),
    "vscode.py": f"# %% [markdown]\n# Hi\n# %%\n%%bash\nls (\n# %%\n{CORRECT}\n# %%\nx = (",
    "separators.py": "def cliff_step(s, a):\n    x = 1\n# %%\n    y = 42\n# %%\n    return y\n",
    "colab.py": COLAB_EXPORT,
    "own.zip": make_zip(
        {"hw/a.ipynb": SOLVED_NOTEBOOK, "__MACOSX/hw/._a.ipynb": "\0\0", "../b.py": INCORRECT}
    ),
}


@pytest.mark.parametrize("name", READABLE_FILES)
def test_file_is_read_alone_and_in_a_directory(name, tmp_path):
    write_files(tmp_path, {name: READABLE_FILES[name]})
    assert call_cliff_step(read_cliff_submission(tmp_path / name)) == 42
    assert call_cliff_step(read_cliff_submission(tmp_path)) == 42


USES_MODULE = "import helpers\ndef cliff_step(s, a):\n    return helpers.get()"
HELPERS = "K = 42\ndef get():\n    return K\nraise SystemExit"
DIRECTORIES = {
    "unrelated files": {
        "hw/a.ipynb": SOLVED_NOTEBOOK,
        "hw/a.html": "<html>",
        "hw/.ipynb_checkpoints/a.ipynb": make_notebook(INCORRECT),
        "hw/old/a.ipynb": make_notebook(INCORRECT),
        "conftest.py": "raise SystemExit",
        "autograder/a.py": INCORRECT,
        "env/pyvenv.cfg": "",
        "env/a.py": INCORRECT,
    },
    "stub beside": {"a.ipynb": make_notebook(STUB), "b.ipynb": SOLVED_NOTEBOOK},
    "stub above": {"a.ipynb": make_notebook(STUB), "mine/a.ipynb": SOLVED_NOTEBOOK},
    "shared exercise above": {"notes.py": SHARED_EXERCISE, "mine/a.ipynb": SOLVED_NOTEBOOK},
    "copies": {
        "a.ipynb": SOLVED_NOTEBOOK,
        "a (1).ipynb": make_notebook(f"{CORRECT}  # done", "print(1)"),
    },
    "earlier part": {
        "a.ipynb": make_notebook(SHARED_EXERCISE),
        "b.ipynb": make_notebook(SHARED_EXERCISE, CORRECT),
    },
    "older export": {"a.ipynb": SOLVED_NOTEBOOK, "a.py": INCORRECT},
    "marimo source of an export": {"a.ipynb": SOLVED_NOTEBOOK, "a.py": MARIMO_FUNCTION},
    "registration on an imported function": {
        "a.py": "from helpers import get\n@get.register\ndef _(x: int): return 42\n"
        "def cliff_step(s, a): return get(s)",
        "helpers.py": "import functools\n@functools.singledispatch\ndef get(x): return 0",
    },
    "other assignment beside": {
        "a.ipynb": make_notebook(OTHER_ASSIGNMENT),
        "b.ipynb": SOLVED_NOTEBOOK,
    },
    "truncated beside": {"a.ipynb": SOLVED_NOTEBOOK[:50], "b.ipynb": SOLVED_NOTEBOOK},
    "import": {"a.ipynb": make_notebook("K = 0", USES_MODULE), "helpers.py": HELPERS},
    "import in a zip": {"a.zip": make_zip({"a.py": USES_MODULE, "helpers.py": HELPERS})},
    "from": {"a.py": f"from helpers import K\n{USES_K}", "helpers.py": HELPERS},
    "run": {"a.ipynb": make_notebook("%run ./helpers.py", USES_K), "helpers.py": HELPERS},
    "package": {
        "a.py": f"from lib.one import K\n{USES_K}",
        "lib/one.py": "import helpers\nK = helpers.get()",
        "helpers.py": HELPERS,
    },
    "on the path": {
        "a.py": f"import sys\nsys.path.append('./my/lib')\n{USES_MODULE}",
        "my/lib/helpers.py": HELPERS,
    },
    "relative": {
        "a.py": f"from lib.one import K\n{USES_K}",
        "lib/one.py": "from . import helpers\nfrom .helpers import get\nK = get() & helpers.K",
        "lib/helpers.py": HELPERS,
    },
    "scratch above": {"scratch.py": INCORRECT, "final/hw.py": f"{CORRECT}\n{SHARED_EXERCISE}"},
    "circular imports": {
        "a.py": f"from b import *\n{USES_K}",
        "b.py": "from c import *",
        "c.py": "from b import *\nK = 42",
    },
    "exercise imported": {
        "a.ipynb": make_notebook(STUB, SHARED_EXERCISE, "from mine import cliff_step"),
        "mine.py": f"K = 42\n{USES_K}\n{SHARED_EXERCISE}1.5",
    },
    "numpy.py": {
        "a.py": "import numpy\ndef cliff_step(s, a):\n    return numpy.abs(42)",
        "numpy.py": "def abs(x):\n    return 0",
    },
}


@pytest.mark.parametrize("case", DIRECTORIES)
def test_correct_file_is_selected(case, tmp_path):
    submission = read_cliff_submission(write_files(tmp_path, DIRECTORIES[case]))
    assert call_cliff_step(submission) == 42
    assert run_program(submission).failures == []


UNREADABLE_SUBMISSIONS = {
    "is truncated": {"a.ipynb": SOLVED_NOTEBOOK[:-20]},
    "b.ipynb is truncated": {"a.ipynb": make_notebook(STUB), "b.ipynb": SOLVED_NOTEBOOK[:-20]},
    "headless.ipynb is truncated": {"headless.ipynb": SOLVED_NOTEBOOK[5:]},
    "b.py is too large": {
        "a.ipynb": make_notebook(STUB),
        "__init__.py": "",
        "b.py": "#" * 1_000_001,
    },
    "b.ipynb is another assignment": {
        "a.py": SHARED_EXERCISE,
        "b.ipynb": make_notebook("import a", OTHER_ASSIGNMENT),
    },
    "deep.ipynb is truncated": {"deep.ipynb": '{"cells":' + "[" * 100_000},
    "a.ipynb is empty": {"a.ipynb": " \n"},
    "b.ipynb is empty": {"b.ipynb": make_notebook("")},
    "is empty": {},
    "a.pdf is a PDF": {"a.pdf": "%PDF-1.7", "conftest.py": "x = 1"},
    "a.ipynb is a PDF": {"a.ipynb": "%PDF-1.7"},
    "is a web page": {"a.html": f"<!DOCTYPE html>\n{CORRECT}"},
    "neither a notebook nor": {"a.docx": make_zip({"document.xml": ""})},
    "contains no notebook": {"a.png": "1", "b.png": "2"},
    "defines none": {"a.ipynb": make_notebook("print(cliff_step)")},
    "mountain_car, not cliff_walking": {"cliff_walking.ipynb": make_notebook(OTHER_ASSIGNMENT)},
    "conflicting attempts in a.ipynb, b.ipynb": {
        "a.ipynb": SOLVED_NOTEBOOK,
        "b.ipynb": make_notebook(INCORRECT),
    },
    "conflicting attempts in a.py, b.py": {"a.py": f"K = 1\n{USES_K}", "b.py": f"K = 2\n{USES_K}"},
    "a.py has code in a text encoding other than UTF-8": {
        "a.py": "def cliff_step(格子, a): return 1".encode("gbk")
    },
    "b.py has code in a text encoding other than UTF-8": {
        "b.py": f"# coding: gbk\nK = 格子 = 42\n{USES_K}".encode("gbk")
    },
    "a.ipynb has code in a text encoding other than UTF-8": {
        "a.ipynb": make_notebook("def cliff_step(état, a): return 1").encode("cp1252")
    },
    "a.py is a marimo notebook": {"a.py": MARIMO_FUNCTION},
    "b.py is a marimo notebook": {"a.ipynb": make_notebook(STUB), "b.py": MARIMO_CELL},
    "damaged or password-protected": {"a.zip": make_zip({"a.py": CORRECT})[:-9]},
    "unsupported compression method": {"a.zip": make_zip({"a.py": CORRECT}, zipfile.ZIP_BZIP2)},
    "limit is 1 MB": {"a.py": f"{CORRECT}\n#" + "x" * 1_000_000},
    "10,000 top-level": {"a.ipynb": make_notebook(CORRECT, "x;" * 10_001)},
    "5,000 cells": {"a.ipynb": '{"cells": [' + "{}," * 5000 + "{}]}"},
    "5 million": {"a.ipynb": '{"cells": [' + "," * 5_000_001},
    "3 MB of code in total": {f"{number}.py": "#" * 900_000 for number in range(5)},
}


@pytest.mark.parametrize("cause", UNREADABLE_SUBMISSIONS)
def test_unreadable_submission_error_names_the_cause(cause, tmp_path):
    assert cause in get_read_error(write_files(tmp_path, UNREADABLE_SUBMISSIONS[cause]))


def test_unreadable_error_survives_pickling_in_both_languages(tmp_path):
    with pytest.raises(UnreadableError) as exception_info:
        read_cliff_submission(tmp_path / "gone\n.ipynb")
    reason = pickle.loads(pickle.dumps(exception_info.value)).reason
    assert reason.en.endswith("gone?.ipynb does not exist.")
    assert reason.zh.endswith("不存在。")


def test_size_limit_applies_to_files_and_to_zip_members(tmp_path, monkeypatch):
    write_files(tmp_path, {"a.py": CORRECT, "a.zip": make_zip({"a.py": CORRECT})})
    monkeypatch.setattr(file_listing, "MAX_EXTRACTED_MB", 0)
    assert "a.zip is too large" in get_read_error(tmp_path / "a.zip")
    monkeypatch.setattr(filesystem, "MAX_FILE_MB", 0)
    assert "a.py is too large" in get_read_error(tmp_path / "a.py")


def test_file_count_limit_matters_only_if_no_attempt_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(file_listing, "MAX_ENTRIES", 3)
    write_files(tmp_path, {"a.py": STUB} | {f"data/{number}.csv": "" for number in range(4)})
    assert "too large" in get_read_error(tmp_path)
    assert call_cliff_step(read_cliff_submission(write_files(tmp_path, {"a.py": CORRECT}))) == 42


def test_symlinks_are_not_followed(tmp_path):
    write_files(
        tmp_path, {"classmate/a.py": CORRECT, "classmate/helpers.py": HELPERS, "me/x.png": ""}
    )
    (tmp_path / "me/a.py").symlink_to(tmp_path / "classmate/a.py")
    (tmp_path / "me/more").symlink_to(tmp_path / "classmate")
    for path in ("me", "me/a.py", "me/more"):
        assert "is a link" in get_read_error(tmp_path / path)
    write_files(tmp_path, {"me/b.py": f"from more.helpers import K\n{USES_K}"})
    for path in ("me", "me/b.py"):
        assert not hasattr(run_program(read_cliff_submission(tmp_path / path)), "K")


def test_named_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.ipynb")
    assert "not a regular file" in get_read_error(tmp_path)


def test_single_file_imports_helpers_but_not_a_classmates_solution(tmp_path):
    imports_classmate = f"{STUB}\nfrom classmate import *"
    write_files(
        tmp_path,
        {
            "a.py": USES_MODULE,
            "helpers.py": HELPERS,
            "b.py": imports_classmate,
            "classmate.py": CORRECT,
        },
    )
    assert call_cliff_step(read_cliff_submission(tmp_path / "a.py")) == 42
    assert not read_cliff_submission(tmp_path / "b.py").is_attempted("cliff_step")
    assert call_cliff_step(Submission.from_cells([USES_MODULE], ["cliff_step"], tmp_path)) == 42


def test_shared_exercise_alone_is_ambiguous(tmp_path):
    write_files(tmp_path, {"a.py": SHARED_EXERCISE})
    assert read_cliff_submission(tmp_path).is_attempted("epsilon_greedy")
    with pytest.raises(UnreadableError, match="--assignment"):
        BUNDLED_ASSIGNMENTS.find_submissions(tmp_path)


def test_helper_named_like_another_assignments_exercise_is_ignored(tmp_path):
    write_files(
        tmp_path, {"a.py": f"{CORRECT}\ndef greedy_policy(Q): pass\ndef q_values(Q): return Q"}
    )
    assert list(BUNDLED_ASSIGNMENTS.find_submissions(tmp_path)) == ["cliff_walking"]


@pytest.mark.parametrize(
    ("directory", "is_attempted"), [("reference", True), ("assignments", False)]
)
def test_project_directories_contain_every_assignment(directory, is_attempted):
    submissions = BUNDLED_ASSIGNMENTS.find_submissions(ROOT / directory)
    assert list(submissions) == BUNDLED_ASSIGNMENTS.names
    for name, submission in submissions.items():
        assert set(map(submission.is_attempted, BUNDLED_ASSIGNMENTS[name].exercise_names)) == {
            is_attempted
        }


def test_notebook_cells_come_from_the_graded_notebook(tmp_path):
    write_files(
        tmp_path, {"a.ipynb": make_notebook(STUB), "b.ipynb": SOLVED_NOTEBOOK, "b.py": CORRECT}
    )
    assert read_cliff_submission(tmp_path).notebook_cells == [
        {"cell_type": "markdown", "source": "# 悬崖", "metadata": {}},
        {"cell_type": "code", "source": CORRECT, "metadata": {}},
    ]


def test_script_and_helper_file_become_one_notebook_cell_apiece(tmp_path):
    write_files(tmp_path, {"a.py": USES_MODULE, "helpers.py": HELPERS})
    sources = [cell["source"] for cell in read_cliff_submission(tmp_path).notebook_cells]
    assert sources == [USES_MODULE, f"# helpers.py\n{HELPERS}"]


def test_digest_depends_only_on_code(tmp_path):
    def compute_digest(markdown, helpers):
        write_files(
            tmp_path,
            {"a.ipynb": make_notebook(("markdown", markdown), USES_MODULE), "helpers.py": helpers},
        )
        return read_cliff_submission(tmp_path).digest

    assert (
        compute_digest("One.", HELPERS)
        == compute_digest("Two.", HELPERS)
        != compute_digest("One.", "K = 1")
    )


def test_notebook_cells_omit_the_setup_cell(tmp_path):
    write_files(tmp_path, {"a.ipynb": make_notebook("# @title sarsalab set-up\nx = 1", CORRECT)})
    cells = read_cliff_submission(tmp_path).notebook_cells
    assert [cell["source"] for cell in cells] == [CORRECT]
