"""Collects the files of a release other than its notebook and its recording."""

import re
from importlib import metadata
from pathlib import Path

from sarsalab.engine.assignment import Assignment, list_files
from sarsalab.engine.registry import PACKAGE_DIRECTORY
from sarsalab.i18n import Text

# Lower than the project's own minimum versions, because Colab's libraries must satisfy them.
STUDENT_REQUIREMENTS = (
    "gymnasium>=1.2",
    "ipython>=7.34",
    "ipywidgets>=7.7.1",
    "jupyterlab>=4.2",
    "matplotlib>=3.10",
    "numpy>=2.1",
    "psutil>=5.9.5",
    "pytest>=8.4",
    "tqdm>=4.66",
)
# The parts of the package that only the instructor or the reference solution needs.
UNRELEASED_PATHS = ("instructor/", "rl/forced_selection.py")
README = Text(
    """\
1. Keep this folder together, and open a terminal in it. You need Python 3.13 or newer.
2. Install the libraries, once: `python -m pip install -r requirements.txt`
3. Start Jupyter with `python -m jupyterlab`, open `{name}.ipynb`, and work from the top.
4. The notebook checks each exercise. `python -m pytest autograder/` checks the saved file.
5. Save, and submit `{name}.ipynb`.
""",
    """\
1. 请保持这个文件夹完整，并在其中打开终端。需要 Python 3.13 或更新的版本。
2. 安装所需的库（只需一次）：`python -m pip install -r requirements.txt`
3. 用 `python -m jupyterlab` 启动 Jupyter，打开 `{name}.ipynb`，从上往下做。
4. 笔记本会检查每道练习；`python -m pytest autograder/` 检查已保存的文件。
5. 保存后提交 `{name}.ipynb`。
""",
)
_PYTEST_INI = """\
[pytest]
# No conftest.py runs, because a directory passed to --submission may contain one.
addopts = --noconftest -p no:anyio -p {plugin}
pythonpath = autograder
testpaths = autograder
"""


def collect_student_files(assignment: Assignment) -> dict[str, bytes]:
    """Collect the public package, the checks, the lab code and the configuration files.

    Args:
        assignment: The assignment to release.

    Returns:
        File contents by their path relative to the release directory.
    """
    paths = {
        f"autograder/sarsalab/{name}": path for name, path in list_public_package_files().items()
    }
    for name, path in assignment.list_files("autograder").items():
        paths[f"autograder/{assignment.name}/{name}"] = path
    for name, path in assignment.list_files("assignments").items():
        if name == "lab.py" or name.startswith("lab/"):
            paths[f"assignments/{assignment.name}/{name}"] = path

    files = {name: path.read_bytes() for name, path in paths.items()}
    files.update(build_pytest_files("sarsalab.pytest_plugin"))
    requirements = "".join(f"{requirement}\n" for requirement in list_student_requirements())
    files["requirements.txt"] = requirements.encode()
    return files


def list_public_package_files() -> dict[str, Path]:
    """List the package's files that students receive, by their path within the package."""
    files = list_files(PACKAGE_DIRECTORY)
    return {name: path for name, path in files.items() if not name.startswith(UNRELEASED_PATHS)}


def build_pytest_files(plugin: str) -> dict[str, bytes]:
    """Build the files that make `pytest autograder/` load the module named `plugin`."""
    return {
        "pytest.ini": _PYTEST_INI.format(plugin=plugin).encode(),
        "autograder/conftest.py": f'pytest_plugins = ["{plugin}"]\n'.encode(),
    }


def list_student_requirements() -> list[str]:
    """List the requirement specifiers of a release."""
    return list(STUDENT_REQUIREMENTS)


def list_requirements() -> list[str]:
    """List the requirement specifiers of the installed package, without its extras."""
    requirements = metadata.requires("sarsalab") or []
    return [requirement for requirement in requirements if "extra ==" not in requirement]


def get_project_name(requirement: str) -> str:
    """Return the name in a requirement specifier, such as "numpy" for "numpy>=2.1"."""
    return re.split(r"[^\w.-]", requirement)[0]
