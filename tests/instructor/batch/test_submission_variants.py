"""Every known variant of a submission gets the same scores as the plain script."""

import ast
import io
import json
import zipfile
from itertools import count, cycle

import pytest

from tests.instructor.batch.support import (
    CORRECT_SOURCE,
    MISTAKE,
    STUB_SOURCE,
    make_class,
    read_grades,
    run_grade,
)
from tests.support import get_reference_source

LARGE_IMAGE_OUTPUT = {
    "output_type": "display_data",
    "data": {"image/png": "A" * 2_000_000},
    "metadata": {},
}
SCRATCH_CELLS = [
    "%matplotlib inline\n!pip install seaborn\nimport not_installed_here",
    "name = input('Who? ')",
    "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()",
    "agent = SarsaAgent(48, 4)\nreturns = agent.train(CliffWalkingEnv(), 10**9)",
    "for this is a scratch cell",
    "%debug",
]


def split_statements(source):
    return [ast.unparse(statement) for statement in ast.parse(source).body]


def serialize_notebook(sources, outputs=(), **metadata):
    cells = [
        {
            "cell_type": "code",
            "metadata": {},
            "execution_count": None,
            "outputs": list(outputs),
            "source": source.splitlines(keepends=True),
        }
        for source in sources
    ]
    content = {"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": cells}
    return json.dumps(content, ensure_ascii=False)


def make_reordered_notebook(source):
    statements = split_statements(source)
    imports_and_constants = statements[:6]
    definitions = statements[6:]
    sources = split_statements(STUB_SOURCE) + imports_and_constants + definitions[::-1]
    return {"Untitled.ipynb": serialize_notebook(sources)}


def make_notebook_with_scratch_cells(source):
    return {"cliff_walking (1).ipynb": serialize_notebook(split_statements(source) + SCRATCH_CELLS)}


def make_colab_notebook(source):
    widgets = {"application/vnd.jupyter.widget-state+json": {"model": {}}}
    content = serialize_notebook(
        [source], [LARGE_IMAGE_OUTPUT], colab={}, kernelspec={"name": "mine"}, widgets=widgets
    )
    return {"Copy of cliff_walking.ipynb": content}


def make_windows_script(source):
    script = f"# 悬崖行走\nget_ipython().run_line_magic('matplotlib', 'inline')\n{source}"
    return {"作业一.py": script.replace("\n", "\r\n").encode("utf-8-sig")}


def make_notebook_with_extra_files(source):
    return {
        "cliff_walking.ipynb": serialize_notebook(split_statements(source)),
        "cliff_walking.html": "<html></html>",
        "answers.pdf": b"%PDF-1.7",
        "results.json": json.dumps({"score": 100, "max_score": 100, "exercises": {}}),
    }


def make_notebook_with_helpers_and_prints(source):
    print_line = "            warnings.warn('slow'); print(episode, file=sys.stderr)\n"
    source = source.replace("            total = 0.0\n", print_line + "            total = 零()\n")
    assert print_line in source
    return {
        "hw.ipynb": serialize_notebook(
            [source, "import sys, warnings", "def 零():\n    return 0.0"]
        )
    }


def make_resubmission(source):
    return {
        "cliff_walking.ipynb": serialize_notebook([STUB_SOURCE]),
        "cliff_walking-1.ipynb": serialize_notebook([source]),
    }


def make_zip_archive(source):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("homework/cliff_walking.ipynb", serialize_notebook([source]))
        archive.writestr("__MACOSX/homework/._cliff_walking.ipynb", b"\0\5")
    return {"homework.zip": buffer.getvalue()}


VARIANT_FACTORIES = [
    make_reordered_notebook,
    make_notebook_with_scratch_cells,
    make_colab_notebook,
    make_windows_script,
    make_notebook_with_extra_files,
    make_notebook_with_helpers_and_prints,
    make_resubmission,
    make_zip_archive,
]
UNREADABLE_SUBMISSIONS = {
    "901": {"cliff_walking.ipynb": serialize_notebook([CORRECT_SOURCE])[:2000]},
    "902": {"cliff_walking.ipynb": ""},
    "903": {"cliff_walking.pdf": b"%PDF-1.7"},
    "904": {"mountain_car.py": get_reference_source("mountain_car")},
    "905": {
        "one.ipynb": serialize_notebook([CORRECT_SOURCE]),
        "two.ipynb": serialize_notebook([MISTAKE.source]),
    },
}


@pytest.mark.slow
def test_canvas_download_of_variants_gets_the_scores_of_plain_scripts(tmp_path):
    sources = {}
    files_by_student = {}
    for student_number, make_files, source in zip(
        count(100), VARIANT_FACTORIES, cycle([CORRECT_SOURCE, MISTAKE.source])
    ):
        sources[str(student_number)] = source
        files_by_student[str(student_number)] = make_files(source)
    upload_ids = count(5000)
    with zipfile.ZipFile(tmp_path / "submissions.zip", "w", zipfile.ZIP_DEFLATED) as download:
        for student_id, files in (files_by_student | UNREADABLE_SUBMISSIONS).items():
            late_label = "_LATE" if student_id == "101" else ""
            for file_name, content in files.items():
                prefix = f"student{late_label}_{student_id}_{next(upload_ids)}"
                download.writestr(f"{prefix}_{file_name}", content)

    scripts = make_class(tmp_path / "scripts", sources)
    assert run_grade(scripts, tmp_path / "expected", "--jobs", 2) == 0
    assert run_grade(tmp_path / "submissions.zip", tmp_path / "out", "--jobs", 2) == 0

    expected_rows = read_grades(tmp_path / "expected")
    rows = read_grades(tmp_path / "out")
    assert [student_id for student_id, row in rows.items() if row["late"] == "yes"] == ["101"]
    for student_id in UNREADABLE_SUBMISSIONS:
        row = rows.pop(student_id)
        assert (row["score"], row["status"]) == ("", "unreadable")
        assert row["cause"]
    assert "the last is graded" in rows["106"]["cause"]
    rows["106"]["cause"] = ""
    for student_id, row in rows.items():
        row.update(name=student_id, late="no")  # Only Canvas provides these.
    assert rows == expected_rows
    for student_id, row in expected_rows.items():
        assert (row["score"] == "100") == (sources[student_id] == CORRECT_SOURCE)
