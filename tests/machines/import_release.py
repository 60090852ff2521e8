"""Byte-compiles and imports every Python file in a released directory.

Usage, in the released directory and with the student's Python: import_release.py ASSIGNMENT
Needs `autograder` on PYTHONPATH, and must itself run on Python 3.13.
"""

import compileall
import importlib
import runpy
import sys
from pathlib import Path

from sarsalab.engine.registry import BUNDLED_ROOT, AssignmentRegistry
from sarsalab.notebook import lab_of


def import_package_modules(package_name, directory):
    for path in directory.rglob("*.py"):
        parts = path.relative_to(directory).with_suffix("").parts
        importlib.import_module(".".join([package_name, *parts]).removesuffix(".__init__"))


def main(assignment_name):
    assert compileall.compile_dir(".", quiet=1)

    import_package_modules("sarsalab", Path("autograder/sarsalab"))
    lab_directory = Path("assignments", assignment_name, "lab")
    import_package_modules(lab_of(assignment_name).__name__, lab_directory)
    assignment = AssignmentRegistry(BUNDLED_ROOT)[assignment_name]
    for path in Path("autograder", assignment_name).glob("*.py"):
        assignment.import_module("autograder", path.name)
    conftest_path = Path("autograder/conftest.py").resolve()
    runpy.run_path(str(conftest_path))

    module_files = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    imported_paths = {Path(file).resolve() for file in module_files if file}
    released_paths = {path.resolve() for path in Path().rglob("*.py")}
    missed_paths = released_paths - imported_paths - {conftest_path}
    assert not missed_paths, f"These files were not imported: {missed_paths}"


if __name__ == "__main__":
    main(sys.argv[1])
