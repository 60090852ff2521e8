"""Runs every cell of each lesson in a real kernel, both unsolved and solved."""

import re
from xml.etree import ElementTree

import pytest

from sarsalab.engine.settings import Settings
from sarsalab.instructor.authoring.notebook_builder import build_stub_notebook
from tests.notebook.support import (
    build_solved_cells,
    extract_figures,
    find_errors,
    get_code_cells,
    get_output_text,
    start_kernel,
)
from tests.support import BUNDLED_ASSIGNMENTS


def reduce_experiment_size(source):
    """Replace the `runs` and `episodes` arguments in a cell with small values."""
    source = re.sub(r"\bruns=\d+", "runs=1", source)
    return re.sub(r"\bepisodes=(\d+|\[.*?\])", "episodes=3", source)


def is_lab_cell(source):
    return bool(re.search(r"\blab\.", source))


def has_chinese_text(svg):
    # Text that is stored as text is rendered by the browser, so no glyph can be missing.
    text = "".join(ElementTree.fromstring(svg).itertext())
    return bool(re.search("[\u4e00-\u9fff]", text))


@pytest.mark.parametrize("assignment", BUNDLED_ASSIGNMENTS.names)
def test_unsolved_notebook_runs_without_errors(assignment, tmp_path):
    cells = get_code_cells(build_stub_notebook(BUNDLED_ASSIGNMENTS[assignment], Settings()))
    with start_kernel(tmp_path) as kernel:
        outputs_by_cell = kernel.run_all(cells)
    for cell_id, outputs in outputs_by_cell.items():
        output_text = get_output_text(outputs)
        assert not find_errors(outputs), output_text
        if cell_id.startswith("check-"):
            assert "not attempted" in output_text
        if is_lab_cell(cells[cell_id]):
            assert extract_figures(outputs) or "to unlock this experiment" in output_text
    assert re.search(r"\b0 ?/ ?100", get_output_text(outputs_by_cell["total"]))


@pytest.mark.parametrize("assignment", BUNDLED_ASSIGNMENTS.names)
@pytest.mark.parametrize("language", [pytest.param("en", marks=pytest.mark.slow), "zh"])
def test_solved_notebook_has_full_score_and_shows_every_figure(assignment, language, tmp_path):
    cells = {
        cell_id: reduce_experiment_size(source)
        for cell_id, source in build_solved_cells(assignment, language).items()
    }
    with start_kernel(tmp_path) as kernel:
        outputs_by_cell = kernel.run_all(cells)
    for cell_id, outputs in outputs_by_cell.items():
        output_text = get_output_text(outputs)
        assert not find_errors(outputs), output_text
        assert not re.search("unlock this experiment|就能看到实验", output_text)
        if not is_lab_cell(cells[cell_id]):
            continue
        figures = extract_figures(outputs)
        assert figures, cell_id
        assert "<figure: >" not in output_text, f"{cell_id} has no alt text"
        for svg in figures:
            assert has_chinese_text(svg) == (language == "zh"), cell_id
    assert re.search(r"100 ?/ ?100", get_output_text(outputs_by_cell["total"]))
