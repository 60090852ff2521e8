"""Chromium for the browser tests."""

import shutil

import pytest


def require_chromium():
    """Return the path of the Chromium executable, or skip the test if there is none on PATH."""
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable_path is None:
        pytest.skip("missing system package: chromium")
    return executable_path
