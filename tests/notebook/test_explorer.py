"""The tile explorer in a browser, without a kernel."""

import pytest
from playwright.sync_api import sync_playwright

from tests.browser_support import require_chromium
from tests.notebook.support import build_solved_cells, start_kernel
from tests.support import import_solution


@pytest.mark.slow
def test_shared_tile_count_matches_tile_coder_as_slider_moves(tmp_path):
    chromium_path = require_chromium()
    cells = build_solved_cells("mountain_car")
    with start_kernel(tmp_path) as kernel:
        for cell_id in ("setup", "given-constants", "TileCoder"):
            kernel.run(cells[cell_id], cell_id)
        [output] = kernel.run(cells["explorer"])
    tile_coder = import_solution("mountain_car").TileCoder(8)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(viewport={"width": 380, "height": 700})
        page.set_content(output.data["text/html"])
        slider = page.get_by_label("B: x")
        observed_counts = set()
        for column in range(26, 38):
            slider.fill(str(column))
            a_x, a_v, b_x, b_v = map(float, page.locator("label span").all_inner_texts())
            a_tiles = set(tile_coder.active_features(a_x, a_v))
            b_tiles = set(tile_coder.active_features(b_x, b_v))
            expected_count = len(a_tiles & b_tiles)
            assert page.locator(".shared").text_content() == str(expected_count)
            observed_counts.add(expected_count)
        assert len(observed_counts) > 3
        assert slider.bounding_box()["width"] >= 80
        browser.close()
