"""The bundled assignments and the template use only the declared authoring API."""

import ast
import importlib
import inspect

import pytest

from tests.support import BUNDLED_ASSIGNMENTS, ROOT

CHECK_MODULES = [
    "sarsalab.rl",
    "sarsalab.rl.frequency_tests",
    "sarsalab.rl.models",
    "sarsalab.rl.suite",
]
FIGURE_MODULES = [
    "sarsalab.notebook",
    "sarsalab.notebook.dials",
    "sarsalab.notebook.experiments",
    "sarsalab.notebook.figures",
    "sarsalab.notebook.kernel",
    "sarsalab.notebook.runs",
]
API_MODULES = CHECK_MODULES + FIGURE_MODULES

DIRECTORIES = {
    "checks": [f"autograder/{name}" for name in [*BUNDLED_ASSIGNMENTS.names, "shared"]],
    "reference": ["reference"],
    "labs": ["assignments"],
    "template": ["autograder/sarsalab/instructor/authoring/template.data"],
}


def is_declared(qualified_name):
    if qualified_name in API_MODULES:
        return True
    module_name, _, name = qualified_name.rpartition(".")
    return module_name in API_MODULES and name in importlib.import_module(module_name).__all__


def find_sarsalab_names(source):
    """Return the qualified names that `source` imports from sarsalab or reads from its modules."""
    nodes = list(ast.walk(ast.parse(source)))
    names = set()
    imports_by_local_name = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                names.add(prefix + alias.name)
                imports_by_local_name[alias.asname or alias.name] = prefix + alias.name
    for node in nodes:
        if isinstance(node, ast.Attribute):
            owner = imports_by_local_name.get(ast.unparse(node.value))
            if owner in API_MODULES:
                names.add(f"{owner}.{node.attr}")
    return {name for name in names if name.partition(".")[0] == "sarsalab"}


def list_undeclared_names(source):
    return sorted(name for name in find_sarsalab_names(source) if not is_declared(name))


@pytest.mark.parametrize("directories", DIRECTORIES.values(), ids=DIRECTORIES)
def test_assignments_use_only_declared_names(directories):
    paths = [path for directory in directories for path in (ROOT / directory).rglob("*.py")]
    assert paths
    violations = [
        f"{path.relative_to(ROOT)}: {name}"
        for path in paths
        for name in list_undeclared_names(path.read_text(encoding="utf-8"))
    ]
    assert not violations


@pytest.mark.parametrize(
    ("source", "expected_name"),
    [
        ("import sarsalab.engine", "sarsalab.engine"),
        ("from sarsalab.rl import replay", "sarsalab.rl.replay"),
        ("from sarsalab.rl.replay import check_seeds", "sarsalab.rl.replay.check_seeds"),
        ("from sarsalab.rl import suite as s\ns.replay", "sarsalab.rl.suite.replay"),
    ],
)
def test_undeclared_name_is_detected(source, expected_name):
    assert list_undeclared_names(source) == [expected_name]


@pytest.mark.parametrize("module_name", CHECK_MODULES)
def test_declared_functions_and_classes_have_docstrings(module_name):
    module = importlib.import_module(module_name)
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value) or inspect.isclass(value):
            assert value.__doc__, name
