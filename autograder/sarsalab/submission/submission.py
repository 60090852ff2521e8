"""`Submission`: a student's analyzed code, which can be queried for what an exercise needs."""

import hashlib
import re
from collections.abc import Collection, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import Self

from sarsalab.submission.bindings import Bindings
from sarsalab.submission.file_listing import find_module_file
from sarsalab.submission.formats import normalize_source
from sarsalab.submission.helper_modules import ModuleFinder, StatementCollector
from sarsalab.submission.import_setup import (
    generate_early_imports,
    generate_module_setup,
    slice_helper_modules,
)
from sarsalab.submission.models import (
    Cell,
    Dependencies,
    IndexedStatement,
    Statement,
    SubmittedCell,
    SyntaxProblem,
)
from sarsalab.submission.packages import INSTALLED_PACKAGES
from sarsalab.submission.slicing import ProgramSlice
from sarsalab.submission.statement_kinds import StatementKind

_SETUP_CELL = re.compile(r"#\s*@title sarsalab set-up")  # of a standalone notebook


class Submission:
    """A student's code as of the end of the file. A snapshot is a copy that ends earlier.

    Attributes:
        file: The path of the graded file within the submission, or "" if there is no file.
        cells: The cells that contain code, from the graded file and its helper files.
        notebook_cells: The cells to display and to take written answers from: the graded file's,
            without the set-up cell, then one per helper file. A script is one cell.
        helper_files: The code of the helper files that the graded file imports, by path.
        ungraded_files: By exercise, the other files that may contain a different attempt.
        last_statement: The statement at which a snapshot ends, or None for the end of the file.
        is_at_check: Whether `last_statement` is a call of `check`.
    """

    def __init__(
        self,
        cells: Sequence[Cell],
        exercises: Collection[str],
        find_module: ModuleFinder | None = None,
        file: str = "",
        notebook_cells: Sequence[SubmittedCell] = (),
    ) -> None:
        collector = StatementCollector(cells, find_module, exercises, file)
        self.file = file
        self.cells = collector.cells
        self.helper_files = collector.helper_files
        self.notebook_cells = self._build_notebook_cells(cells, notebook_cells)
        self.ungraded_files: dict[str, list[str]] = {}
        self.last_statement: Statement | None = None
        self.is_at_check = False
        self._statements = collector.main_statements
        self._bindings = Bindings(self._statements, exercises)
        self._helper_bindings = {
            module_name: Bindings(statements, exercises)
            for module_name, statements in collector.helper_statements.items()
        }
        self._end_index = len(self._statements)
        self._allows_earlier_snapshots = True
        self._slice_cache: dict[tuple[tuple[str, ...], frozenset[str], int], ProgramSlice] = {}

    @classmethod
    def from_cells(
        cls, cells: Sequence[str], exercises: Collection[str], helper_directory: Path | None = None
    ) -> Self:
        """Analyze IPython cells that have no file, such as a kernel's history.

        Args:
            cells: The source of the cells, which may contain magics.
            exercises: The exercise names, as "function" or "Class.method".
            helper_directory: Where to look for the student's own modules.

        Returns:
            A submission whose origins are "cell 1", "cell 2" and so on.
        """
        numbered_cells = [
            Cell(f"cell {number}", normalize_source(text)) for number, text in enumerate(cells, 1)
        ]
        find_module = partial(find_module_file, helper_directory) if helper_directory else None
        return cls(numbered_cells, exercises, find_module)

    @property
    def digest(self) -> str:
        """A hash of the code and its source locations, which appear in feedback."""
        other_files = (
            [self.file, sorted(self.ungraded_files.items())] if self.ungraded_files else {}
        )
        return hashlib.sha256(ascii([self.cells, other_files]).encode("ascii")).hexdigest()

    def is_defined(self, exercise: str) -> bool:
        """Return whether `exercise` is present, even as a stub or with a syntax error."""
        if any(exercise in indexed.structure.definitions for indexed in self._statements):
            return True
        for attempt in self._list_attempts(exercise):
            if attempt.kind is StatementKind.CLASS or not attempt.names.immediate.calls:
                return True
        return self.find_syntax_error(exercise) is not None

    def is_attempted(self, exercise: str) -> bool:
        """Return whether `exercise` has a definition that parses and is not a stub."""
        return bool(self._list_attempts(exercise))

    def find_syntax_error(self, exercise: str) -> SyntaxProblem | None:
        """Return the syntax error in `exercise`, if none of its attempts parses."""
        return None if self.is_attempted(exercise) else self.find_unparsable_copy(exercise)

    def find_unparsable_copy(self, exercise: str) -> SyntaxProblem | None:
        """Return the syntax error of an attempt that follows all the attempts that parse."""
        start_index = max((attempt.index for attempt in self._list_attempts(exercise)), default=0)
        for indexed in reversed(self._statements[start_index:]):
            definitions = indexed.structure.definitions
            if indexed.error and any(name in definitions for name in exercise.split(".")):
                return self._make_syntax_problem(indexed.statement, indexed.error)
        return None

    def get_snapshots(self, exercise: str, uses: Collection[str] = ()) -> list[Self]:
        """Return the versions of the code in which `exercise` may be graded.

        Args:
            exercise: The exercise to grade.
            uses: The other exercises that it uses.

        Returns:
            The snapshots at the exercise's first and last `check` call (without one, after its
            last definition), followed by `self`. Snapshots that give `exercise` and `uses` the
            same program count as one.
        """
        attempts = self._list_attempts(exercise)
        if not attempts or not self._allows_earlier_snapshots:
            return [self]
        check_call = re.compile(rf"""\bcheck\(\s*["']{re.escape(exercise)}["']""")
        checks = [
            indexed
            for indexed in self._statements[attempts[0].index :]
            if "check" in indexed.names.immediate.calls and check_call.search(indexed.source)
        ]
        if checks:
            last_statements = [checks[0], checks[-1]]
        else:
            definitions = self._bindings.list_definitions(exercise.partition(".")[0]) or attempts
            last_statements = [definitions[-1]]

        names = [exercise, *uses]
        programs = {self._get_program_sources(names)}
        snapshots = []
        for indexed in last_statements:
            snapshot = copy(self)
            snapshot.last_statement = indexed.statement
            snapshot.is_at_check = bool(checks)
            snapshot._end_index = indexed.index + 1
            program = snapshot._get_program_sources(names)
            if program not in programs:
                programs.add(program)
                snapshots.append(snapshot)
        return [*snapshots, self]

    def get_final_snapshot(self) -> Self:
        """Return a copy without earlier snapshots, which is the state that a kernel holds."""
        snapshot = copy(self)
        snapshot._allows_earlier_snapshots = False
        return snapshot

    def find_reassignments(self, exercise: str, since: Self | None = None) -> dict[str, Statement]:
        """Find the names that `exercise` depends on and that later statements change.

        Args:
            exercise: The exercise whose dependencies to examine.
            since: The snapshot after which to look. By default, look after the first attempt.

        Returns:
            The first statement that changes the name, by name.
        """
        if since:
            start_index = since._end_index
            earlier_sources = set(since._get_program_sources([exercise]))
        else:
            attempt_indices = [attempt.index for attempt in self._list_attempts(exercise)]
            start_index = min(attempt_indices, default=self._end_index) + 1
            earlier_sources = {indexed.source for indexed in self._statements[:start_index]}
        program = self._get_slice([exercise])
        needed_names = program.read_names | {exercise.partition(".")[0]}
        reassignments = {}
        for indexed in reversed(program.statements):
            if indexed.index < start_index or indexed.source in earlier_sources:
                continue
            for name in sorted(indexed.written_names & needed_names):
                if self._bindings[name].is_bound(start_index):
                    reassignments[name] = indexed.statement
        return reassignments

    def get_program(self, names: Sequence[str], replaced: Collection[str] = ()) -> list[Statement]:
        """Return the top-level statements that a worker must run to define `names`.

        Args:
            names: The exercises to define.
            replaced: Exercises to leave out, together with everything that only they need.

        Returns:
            The statements in execution order, including generated ones that set up imports.
        """
        program = self._get_slice(names, replaced)
        return [
            *generate_module_setup(slice_helper_modules(program, self._helper_bindings)),
            *(indexed.statement for indexed in program.statements),
            *generate_early_imports(program),
        ]

    def get_dependencies(
        self, names: Sequence[str], replaced: Collection[str] = ()
    ) -> Dependencies:
        """Return the student's statements, libraries and syntax errors behind `get_program`."""
        program = self._get_slice(names, replaced)
        slices = [program, *slice_helper_modules(program, self._helper_bindings).values()]
        statements = [indexed for part in slices for indexed in part.statements]
        packages = {name.partition(".")[0] for part in slices for name in part.imports}
        own_packages = {name.partition(".")[0] for name in self._helper_bindings}
        return Dependencies(
            statements=[indexed.statement for indexed in statements],
            libraries=sorted(packages - own_packages - INSTALLED_PACKAGES),
            problems=[
                self._make_syntax_problem(indexed.statement, indexed.error)
                for indexed in statements
                if indexed.error
            ],
        )

    def find_called_exercises(self, exercise: str, candidates: Sequence[str]) -> list[str]:
        """Return the `candidates` that `exercise` refers to, directly or through helpers."""
        others = [name for name in candidates if name != exercise]
        read_names = self._get_slice([exercise], others).read_names
        return [name for name in others if name in read_names]

    def get_source_line(self, origin: str, line: int) -> str:
        """Return the text of line number `line` in `origin`, or "" if there is no such line."""
        for cell in self.cells:
            if cell.origin == origin and 0 <= line - cell.line <= cell.text.count("\n"):
                return cell.text.split("\n")[line - cell.line]
        return ""

    def _build_notebook_cells(
        self, cells: Sequence[Cell], notebook_cells: Sequence[SubmittedCell]
    ) -> list[SubmittedCell]:
        result = [cell for cell in notebook_cells if not _SETUP_CELL.match(cell["source"])]
        scripts = [] if result else ["\n".join(cell.text for cell in cells if cell.is_code)]
        scripts += [f"# {path.name}\n{code}" for path, code in self.helper_files.items()]
        result += [SubmittedCell(cell_type="code", source=code, metadata={}) for code in scripts]
        return result

    def _list_attempts(self, exercise: str) -> list[IndexedStatement]:
        global_name = exercise.partition(".")[0]

        def is_attempt(writer: IndexedStatement) -> bool:
            if writer.kind is StatementKind.UNPARSABLE:
                return False
            if writer.structure.definitions.get(exercise):
                return True
            is_binding = global_name in writer.bound_names and not writer.is_stub
            return is_binding and self._bindings.can_bind_callable(writer)

        return [writer for writer in self._bindings[global_name].writers if is_attempt(writer)]

    def _get_slice(self, names: Sequence[str], replaced: Collection[str] = ()) -> ProgramSlice:
        included_names = tuple(name for name in names if name not in replaced)
        key = (included_names, frozenset(replaced), self._end_index)
        if key not in self._slice_cache:
            self._slice_cache[key] = ProgramSlice(self._bindings, *key)
        return self._slice_cache[key]

    def _get_program_sources(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(statement.source for statement in self.get_program(names))

    def _make_syntax_problem(self, statement: Statement, error: SyntaxError) -> SyntaxProblem:
        """Convert the line numbers of `error` from statement-relative to origin-relative."""
        offset = statement.line - 1
        line = offset + (error.lineno or 1)
        message = re.sub(r"(?<=line )\d+", lambda match: str(int(match[0]) + offset), error.msg)
        text = self.get_source_line(statement.origin, line)
        return SyntaxProblem(statement.origin, line, text, message)
