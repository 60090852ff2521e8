"""The authoring API for figures is documented."""

import importlib

import pytest

FIGURE_API_MODULES = [
    "sarsalab.notebook",
    "sarsalab.notebook.dials",
    "sarsalab.notebook.experiments",
    "sarsalab.notebook.figures",
    "sarsalab.notebook.kernel",
    "sarsalab.notebook.runs",
]


@pytest.mark.parametrize("module_name", FIGURE_API_MODULES)
def test_every_declared_name_is_documented(module_name):
    module = importlib.import_module(module_name)
    for name in module.__all__:
        value = getattr(module, name)
        if callable(value):
            assert value.__doc__, name
        else:
            assert name in module.__doc__
