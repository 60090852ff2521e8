"""A released notebook in JupyterLab, from a wrong answer through its hint to a passing check."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser_support import require_chromium
from tests.instructor.course.support import ASSIGNMENT, NOTEBOOK, get_released_course
from tests.notebook.support import TIMEOUT_SECONDS

WRONG_LINE = "return epsilon_initial * (1 - episode / total_episodes)"
CORRECT_LINE = "return max(epsilon_min, epsilon_initial * (1 - episode / total_episodes))"
# Render the cells outside the viewport too, and make no requests to the internet.
USER_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--LabApp.extension_manager=readonly",
]


def write_user_settings(config_directory):
    for plugin, settings in USER_SETTINGS.items():
        path = config_directory / "lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings), encoding="utf-8")


def wait_for_port(server, runtime_directory):
    # The server writes this page just after it has finished the file that holds its port.
    while not (runtime_directory / f"jpserver-{server.pid}-open.html").exists():
        assert server.poll() is None
        time.sleep(0.1)
    server_info_path = runtime_directory / f"jpserver-{server.pid}.json"
    return json.loads(server_info_path.read_text(encoding="utf-8"))["port"]


@contextmanager
def serve_notebook(notebook_path, home_directory):
    """Start JupyterLab on the loopback address with fresh settings; yield the notebook's URL."""
    write_user_settings(home_directory / "config")
    token = secrets.token_hex()
    environment = {
        **os.environ,
        "JUPYTER_CONFIG_DIR": str(home_directory / "config"),
        "JUPYTER_DATA_DIR": str(home_directory / "data"),
        "JUPYTER_RUNTIME_DIR": str(home_directory / "runtime"),
        "IPYTHONDIR": str(home_directory),
        "JUPYTER_TOKEN": token,
    }
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
    with subprocess.Popen(command, cwd=notebook_path.parent, env=environment) as server:
        try:
            port = wait_for_port(server, home_directory / "runtime")
            yield f"http://127.0.0.1:{port}/lab/tree/{notebook_path.name}?token={token}"
        finally:
            server.terminate()


@contextmanager
def open_notebook(chromium_path, url):
    """Yield the notebook's page once its kernel is idle."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(viewport={"width": 1300, "height": 900})
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page.goto(url)
        page.get_by_text("| Idle").wait_for()
        yield page
        browser.close()


def run_cell(page, cell_text, new_last_line=None):
    """Run the code cell that contains `cell_text`, and return its output area."""
    cell = page.locator(".jp-CodeCell", has=page.locator(".cm-content", has_text=cell_text))
    cell.locator(".cm-content").click()
    if new_last_line:
        page.keyboard.press("ControlOrMeta+End")
        page.keyboard.press("Shift+Home")
        page.keyboard.insert_text(new_last_line)
    page.keyboard.press("Control+Enter")
    return cell.locator(".jp-OutputArea")


@pytest.mark.slow
def test_wrong_answer_shows_hint_and_corrected_answer_passes(tmp_path):
    chromium_path = require_chromium()
    expect.set_options(timeout=60_000)
    release = shutil.copytree(get_released_course() / "release" / ASSIGNMENT, tmp_path / ASSIGNMENT)
    with (
        serve_notebook(release / NOTEBOOK, tmp_path / "home") as url,
        open_notebook(chromium_path, url) as page,
    ):
        expect(run_cell(page, "import check")).to_contain_text("Ready")
        run_cell(page, "N_ROWS, N_COLS =")

        run_cell(page, "def linear_epsilon", WRONG_LINE)
        check_output = run_cell(page, 'check("linear_epsilon")')
        expect(check_output).to_contain_text("Hint:")
        expect(check_output.locator("summary")).to_contain_text("failed")
        expect(run_cell(page, "lab.show_schedule")).to_contain_text("to unlock this experiment")

        run_cell(page, "def linear_epsilon", CORRECT_LINE)
        check_output = run_cell(page, 'check("linear_epsilon")')
        expect(check_output.locator("summary")).to_contain_text("passed · 10 / 10")
        expect(run_cell(page, "lab.show_schedule").locator("img")).to_be_visible()
