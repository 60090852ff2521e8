"""Imports an assignment's directories by path, under a generated name that cannot collide."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from types import CodeType
from typing import NamedTuple

PACKAGE_PREFIX = "sarsalab_assignment_"


class Package(NamedTuple):
    """A package whose modules are in directories outside `sys.path`.

    Attributes:
        name: The import name. It starts with `PACKAGE_PREFIX` and contains exactly one dot.
        directories: The directories to search for its modules, in order.
        modules: The modules that `import_modules` imports.
    """

    name: str
    directories: Sequence[str]
    modules: Sequence[str] = ()

    def mount(self) -> None:
        """Make the package importable. Calling this again has no effect."""
        if _AssignmentFinder not in sys.meta_path:
            sys.meta_path.insert(0, _AssignmentFinder)
        parent_name, _, _ = self.name.partition(".")
        _register_package(parent_name, [])
        _register_package(self.name, self.directories)

    def import_modules(self) -> None:
        """Mount the package and import each of `modules`."""
        self.mount()
        for module_name in self.modules:
            importlib.import_module(f"{self.name}.{module_name}")


def _register_package(name: str, directories: Sequence[str]) -> None:
    if name not in sys.modules:
        package = module_from_spec(ModuleSpec(name, None, is_package=True))
        package.__path__.extend(directories)
        sys.modules[name] = package


class _UncachedLoader(SourceFileLoader):
    """Bypasses the bytecode cache, which misses an edit of equal size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", optimize=0)


class _AssignmentFinder:
    """Loads every module under `PACKAGE_PREFIX` with `_UncachedLoader`."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if not name.startswith(PACKAGE_PREFIX):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _UncachedLoader(name, spec.origin)
        return spec
