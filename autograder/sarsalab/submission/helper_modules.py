"""Collect a submission's statements, and those of the student's own modules that it imports."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from sarsalab.i18n import Text
from sarsalab.submission.cells import parse_cells
from sarsalab.submission.errors import TOO_LARGE, UnreadableError
from sarsalab.submission.filesystem import FileEntry
from sarsalab.submission.formats import read_document, split_script
from sarsalab.submission.import_setup import list_module_prefixes
from sarsalab.submission.models import Cell, IndexedStatement, Statement
from sarsalab.submission.packages import GRADER_PACKAGES, INSTALLED_PACKAGES
from sarsalab.submission.statement_kinds import StatementKind
from sarsalab.submission.statements import MAX_STATEMENTS, parse_statements

ModuleFinder = Callable[[str], FileEntry | None]  # from a dotted module name to its file

MAX_MODULES = 10
MAX_IMPORTED_CHARS = 200_000  # in all helper modules together
_SETUP_FUNCTION = "_sarsalab_setup"  # extracts the grader in a standalone notebook
_STATEMENT_LIMIT = Text("10,000 top-level statements", "10,000 条顶层语句")
_PATH_LITERAL = re.compile(r"""["']([-\w./\\]*)["']""")
_WRITEFILE_MAGIC = re.compile(r"\s*%%(?:write)?file +(?P<module>\w+)\.py *\n")
_MAIN_NAMESPACE = ""


class StatementCollector:
    """Parses a file's cells and follows its imports of the student's own modules.

    Attributes:
        main_statements: The statements of the main namespace.
        helper_statements: The statements by module name. A module follows those that it imports.
        helper_files: The code of every helper file that was read.
        cells: The cells that contain code, from every file.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        find_module: ModuleFinder | None,
        exercises: Collection[str],
        file_name: str,
    ) -> None:
        self.helper_statements: dict[str, list[IndexedStatement]] = {}
        self.helper_files: dict[PurePosixPath, str] = {}
        self.cells: list[Cell] = []
        self._find_module = find_module
        self._exercise_globals = {exercise.partition(".")[0] for exercise in exercises}
        self._module_cells = _collect_writefile_modules(cells)
        self._remaining_chars = MAX_IMPORTED_CHARS
        self._search_path = [""]  # directories, as dotted names
        self._visited_modules: set[str] = set()
        self._inlined_modules: dict[tuple[str, str], list[IndexedStatement]] = {}
        self._inlined_imports: set[tuple[str, str, str]] = set()

        # A kernel's history has no file name and no limit: it runs on the student's own machine.
        limit = MAX_STATEMENTS + 1 if file_name else None
        statements = list(islice(self._iter_statements(cells, _MAIN_NAMESPACE), limit))
        if len(statements) == limit:
            raise UnreadableError(TOO_LARGE, file_name, limit=_STATEMENT_LIMIT)
        self.main_statements = list(_attach_unindented_methods(statements, exercises))

    def _iter_statements(self, cells: Sequence[Cell], namespace: str) -> Iterator[IndexedStatement]:
        for cell, parsed_statements in parse_cells(cells, self._exercise_globals):
            self.cells.append(cell)
            for parsed in parsed_statements:
                statement = Statement(cell.origin, cell.line + parsed.line - 1, parsed.source)
                indexed = IndexedStatement(parsed, statement, is_fallback=not cell.is_code)
                yield from self._expand_statement(indexed, namespace)

    def _expand_statement(
        self, indexed: IndexedStatement, namespace: str
    ) -> list[IndexedStatement]:
        """Return what replaces a statement: itself, nothing, or the body of an imported module."""
        if _SETUP_FUNCTION in indexed.bound_names | indexed.names.immediate.calls:
            return []
        self._extend_search_path(indexed)
        if indexed.kind is StatementKind.IMPORT:
            (dotted_name,) = indexed.names.immediate.imports
            module_name, _, name = dotted_name.rpartition(".")
            if dotted_name.partition(".")[0] in (*GRADER_PACKAGES, "__future__"):
                if not dotted_name.startswith("sarsalab") or module_name == "sarsalab.notebook":
                    return []
                # The import never runs, but stays visible to the search for introspection.
                indexed.statement = replace(indexed.statement, source=repr(dotted_name))
                return [indexed]
            # Exercises must share one namespace, in which the grader can observe and replace them.
            may_import_exercise = name == "*" or name in self._exercise_globals
            is_renamed = indexed.bound_names != {name}
            if may_import_exercise and not is_renamed and self._load_cells(module_name):
                return self._inline_module(module_name, name, namespace)
        self._collect_imported_modules(indexed)
        return [indexed]

    def _extend_search_path(self, indexed: IndexedStatement) -> None:
        """Add the directory that a statement such as `sys.path.append("lib")` names."""
        source_prefix = indexed.source[:500]
        if "sys.path." in source_prefix and indexed.kind is not StatementKind.FUNCTION:
            path = "/".join(_PATH_LITERAL.findall(source_prefix))
            self._search_path.append(".".join(re.findall(r"[\w-]+", path)))

    def _collect_imported_modules(self, indexed: IndexedStatement) -> None:
        for references in indexed.names.all_references:
            for dotted_name in sorted(references.imports):
                for name in list_module_prefixes(dotted_name):
                    if name not in self._visited_modules and self._load_cells(name):
                        self._visited_modules.add(name)
                        self.helper_statements[name] = self._parse_module(name, namespace=name)

    def _inline_module(self, module_name: str, name: str, namespace: str) -> list[IndexedStatement]:
        """Return a module's statements on its first import. Those not imported are fallbacks."""
        key = (module_name, namespace)
        new_statements: list[IndexedStatement] = []
        if key not in self._inlined_modules:
            self._inlined_modules[key] = []  # terminates circular imports
            new_statements = self._parse_module(module_name, namespace)
            self._inlined_modules[key] = new_statements
            for statement in new_statements:
                statement.is_fallback = True
        statements = self._inlined_modules[key]
        if statements and (*key, name) not in self._inlined_imports:
            self._inlined_imports.add((*key, name))
            for statement in statements:
                written_names = statement.bound_names | statement.names.immediate.mutations
                if name == "*" or name in written_names:
                    statement.is_fallback = False
        return new_statements

    def _parse_module(self, module_name: str, namespace: str) -> list[IndexedStatement]:
        cells = self._load_cells(module_name)
        self._remaining_chars -= sum(len(cell.text) for cell in cells)
        return list(self._iter_statements(cells, namespace)) if self._remaining_chars >= 0 else []

    def _load_cells(self, module_name: str) -> list[Cell]:
        """Return the cells of one of the student's modules, or [] for any other module."""
        if not module_name or module_name.partition(".")[0] in INSTALLED_PACKAGES:
            return []
        if module_name not in self._module_cells and len(self.helper_files) < MAX_MODULES:
            self._module_cells[module_name] = self._read_module(module_name)
        return self._module_cells.get(module_name, [])

    def _read_module(self, module_name: str) -> list[Cell]:
        if not self._find_module:
            return []
        for directory in islice(dict.fromkeys(self._search_path[:100]), MAX_MODULES):
            if file := self._find_module(f"{directory}.{module_name}".lstrip(".")):
                break
        else:
            return []
        self._search_path.append(module_name.rpartition(".")[0])  # for its relative imports
        try:
            document = read_document(file)
        except UnreadableError:
            return []  # The import fails in the worker, which reports it if an exercise needs it.
        self.helper_files[file.path] = document.code
        return document.cells


def _collect_writefile_modules(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    matches = [
        match for cell in cells if cell.is_code and (match := _WRITEFILE_MAGIC.match(cell.text))
    ]
    return {
        match["module"]: split_script(f"{match['module']}.py", match.string[match.end() :])
        for match in matches[-MAX_MODULES:]
    }


def _attach_unindented_methods(
    statements: list[IndexedStatement], exercises: Collection[str]
) -> Iterator[IndexedStatement]:
    """Yield the statements, adding `Class.method = method` after a method that a class lacks."""
    read_names = {name for indexed in statements for name in indexed.names.immediate.reads}
    implemented_methods = {
        name
        for indexed in statements
        if indexed.kind is StatementKind.CLASS
        for name, is_implemented in indexed.structure.definitions.items()
        if is_implemented
    }
    exercise_by_method = {exercise.partition(".")[2]: exercise for exercise in exercises}
    previous_class = ""
    for indexed in statements:
        yield indexed
        definitions = indexed.structure.definitions
        name = next(iter(definitions), "")
        if indexed.kind is StatementKind.CLASS:
            previous_class = name
        elif indexed.structure.is_method and definitions.get(name) and name not in read_names:
            default_target = f"{previous_class}.{name}" if previous_class else ""
            target = exercise_by_method.get(name, default_target)
            if target and target not in implemented_methods and target not in definitions:
                (patch,) = parse_statements(f"{target} = {name}")
                statement = replace(indexed.statement, source=patch.source)
                yield IndexedStatement(patch, statement, indexed.is_fallback)
