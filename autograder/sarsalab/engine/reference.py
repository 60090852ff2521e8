"""Reads `reference/<assignment>/`: the solution, its known mistakes and the hidden cases."""

import ast
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

from sarsalab.config_schema import (
    ExerciseMistakesTable,
    MistakeTable,
    TextEdits,
    TomlTable,
    get_settings,
    parse_table,
    read_toml,
    validate_names,
    validate_table,
)
from sarsalab.engine.answer_key import Mistake, MistakePair, Variant
from sarsalab.engine.assignment import Assignment
from sarsalab.errors import AuthoringError, report_authoring_errors
from sarsalab.i18n import Text

BEGIN_MARKER = "### BEGIN SOLUTION"
END_MARKER = "### END SOLUTION"
SOLUTION_REGION = re.compile(f"{BEGIN_MARKER}.*?{END_MARKER}", re.DOTALL)
STUB = "raise NotImplementedError()"
# The first line is the validated assignment's hash. Each other line is a mistake's id, followed by
# the checks that it fails.
VALIDATION_FILE = "proof.txt"
INLINED_HINT = Text(
    "Where your code does the work of `{helper}`: {hint}",
    "在你自己实现 `{helper}` 的那部分代码中：{hint}",
)

Definition = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True, kw_only=True)
class KnownMistake(Mistake):
    """A mistake that `mistakes.toml` defines as text edits of the solution.

    Attributes:
        edits: The replacements, which apply only within the exercise's definition.
        source: The whole solution file with the edits applied.
        file: The TOML file that defines the mistake.
    """

    edits: TextEdits
    source: str
    file: Path


@dataclass
class _MistakeCatalog:
    """The contents of all `mistakes*.toml` files of an assignment."""

    mistakes: dict[str, list[KnownMistake]]  # By exercise.
    inlined_exercises: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By exercise.
    # By exercise and mistake name, for later tables to inherit with `like`.
    tables: dict[tuple[str, str], TomlTable] = field(default_factory=dict)


class Reference:
    """An assignment's reference solution, and the source code that is derived from it.

    The constructor raises `AuthoringError` if `solution.py` is unparsable, lacks an exercise, or
    has misplaced solution markers.

    Attributes:
        assignment: The assignment.
        path: The path of `solution.py`.
        source: Its text.
    """

    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        self.path = assignment.get_file("reference", "solution.py")
        with report_authoring_errors(self.path):
            self.source = self.path.read_text(encoding="utf-8-sig")
            self._tree = ast.parse(self.source, str(self.path))
        self._spans = {name: self._find_exercise_span(name) for name in assignment.exercise_names}
        self._validate_markers()

    @property
    def mistakes(self) -> dict[str, list[KnownMistake]]:
        """The known mistakes, by exercise. An invalid definition raises `ConfigError`."""
        return self._catalog.mistakes

    @cached_property
    def hidden_case_generators(self) -> dict[str, Callable[..., Iterable[Any]]]:
        """The public functions of `hidden*.py`, by check name. Each takes a NumPy generator."""
        generators: dict[str, Callable[..., Iterable[Any]]] = {}
        for path in self.find_files("hidden*.py"):
            module = self.assignment.import_module("reference", path.name)
            for name, value in vars(module).items():
                is_own_function = inspect.isfunction(value) and value.__module__ == module.__name__
                if is_own_function and not name.startswith("_"):
                    generators[name] = value
        return generators

    def build_starter(self, given: Collection[str] = (), stub: str = STUB) -> str:
        """Return the source with `stub` for each solution, except those of `given` exercises."""

        def replace_region(region: re.Match[str]) -> str:
            return region[0] if self.find_owning_exercise(region) in given else stub

        return SOLUTION_REGION.sub(replace_region, self.source)

    def find_owning_exercise(self, region: re.Match[str]) -> str:
        """Return the exercise that contains a match of `SOLUTION_REGION`, or "" if none does."""
        return next((name for name, span in self._spans.items() if region.start() in span), "")

    def get_substitute_source(self, exercises: Sequence[str]) -> str:
        """Return the source with only `exercises`, their dependencies and the given code."""
        required_names = set(exercises)
        for exercise in exercises:
            required_names |= self.assignment.get_dependencies(exercise)
        top_level_names = {name.partition(".")[0] for name in self.assignment.exercise_names}
        withheld_names = top_level_names - required_names
        return "\n".join(
            ast.unparse(node)
            for node in self._tree.body
            if getattr(node, "name", "") not in withheld_names
        )

    def get_candidate_mistakes(self, exercise: str) -> list[KnownMistake]:
        """Return an exercise's mistakes, then those of the exercises that it may inline."""
        candidates = list(self.mistakes[exercise])
        for helper in self._catalog.inlined_exercises.get(exercise, ()):
            for mistake in self.mistakes[helper]:
                hint = INLINED_HINT.format(helper=helper, hint=mistake.hint)
                candidates.append(replace(mistake, hint=hint, failed_checks=()))
        return candidates

    def get_variant_source(self, variant: Variant) -> str:
        """Return the source of a variant, or "" for a pair whose edits cannot both be applied."""
        if isinstance(variant, KnownMistake):
            return variant.source
        if not isinstance(variant, MistakePair):
            return self.source
        parts = cast(Sequence[KnownMistake], variant.parts)
        first, second = sorted(parts, key=lambda mistake: mistake.id)
        if first.exercise != second.exercise:
            return ""
        return (
            self._apply_edits(first.exercise, first.edits + second.edits)
            or self._apply_edits(first.exercise, second.edits + first.edits)
            or ""
        )

    def find_files(self, pattern: str) -> list[Path]:
        """Return the assignment's reference files that match a glob pattern."""
        files = self.assignment.list_files("reference")
        return [path for name, path in files.items() if Path(name).match(pattern)]

    def _find_exercise_span(self, exercise: str) -> range:
        node = find_definitions(self._tree).get(exercise)
        if node is None:
            raise AuthoringError(f"{self.path} does not define the exercise {exercise}.")
        return get_source_span(node, self.source)

    def _validate_markers(self) -> None:
        """Require markers around every solution, because unmarked code is released to students."""
        regions = list(SOLUTION_REGION.finditer(self.source))
        for marker in BEGIN_MARKER, END_MARKER:
            if self.source.count(marker) != len(regions):
                raise AuthoringError(f"{self.path} has a `{marker}` without its partner.")
        marked_exercises = set()
        for region in regions:
            exercise = self.find_owning_exercise(region)
            if not exercise:
                line_number = self.source.count("\n", 0, region.start()) + 1
                raise AuthoringError(
                    f"{self.path}, line {line_number}: this solution belongs to no exercise in "
                    "assignment.toml."
                )
            marked_exercises.add(exercise)
        for exercise in self._spans:
            if exercise not in marked_exercises:
                raise AuthoringError(
                    f"{self.path}: put the solution of {exercise} between the lines "
                    f"`{BEGIN_MARKER}` and `{END_MARKER}`."
                )

    @cached_property
    def _catalog(self) -> _MistakeCatalog:
        catalog = _MistakeCatalog({exercise: [] for exercise in self._spans})
        for path in self.find_files("mistakes*.toml"):
            with read_toml(path) as file_table:
                validate_table(file_table, (), self._spans)
                for exercise, value in file_table.items():
                    self._add_mistakes(catalog, exercise, validate_table(value, (exercise,)), path)
        return catalog

    def _add_mistakes(
        self, catalog: _MistakeCatalog, exercise: str, exercise_table: TomlTable, path: Path
    ) -> None:
        """Add one `[EXERCISE]` table of the file at `path` to `catalog`."""
        for key, value in exercise_table.items():
            if key in get_settings(ExerciseMistakesTable):
                inlines = parse_table(ExerciseMistakesTable, {key: value}, (exercise,)).inlines
                dependencies = sorted(self.assignment.get_dependencies(exercise))
                validate_names(inlines, (exercise, key), dependencies)
                catalog.inlined_exercises[exercise] = inlines
                continue
            table = validate_table(value, (exercise, key))
            if base_exercise := table.get("like"):
                base_table = catalog.tables.get((str(base_exercise), key))
                if base_table is None:
                    raise ValueError(
                        f"like in [{exercise}.{key}] is {base_exercise!r}, but there is no "
                        f"[{base_exercise}.{key}] above it."
                    )
                table = base_table | table
            catalog.tables[exercise, key] = table
            definition = parse_table(MistakeTable, table, (exercise, key))
            catalog.mistakes[exercise].append(self._build_mistake(exercise, key, definition, path))

    def _build_mistake(
        self, exercise: str, name: str, definition: MistakeTable, path: Path
    ) -> KnownMistake:
        source = self._apply_edits(exercise, definition.edits)
        if source is None:
            raise ValueError(
                f"edits in [{exercise}.{name}] replaces text that the solution of {exercise} "
                f"does not hold: {[old_text for old_text, _ in definition.edits]!r}."
            )
        return KnownMistake(
            name=name,
            hint=Text(definition.en, definition.zh),
            weight=definition.weight,
            exercise=exercise,
            failed_checks=tuple(self._failed_checks.get(f"{exercise}.{name}", ())),
            edits=definition.edits,
            source=source,
            file=path,
        )

    def _apply_edits(self, exercise: str, edits: TextEdits) -> str | None:
        """Return the whole source with one exercise edited, or None if an edit matches nothing."""
        span = self._spans[exercise]
        code = self.source[span.start : span.stop]
        for old_text, new_text in edits:
            if old_text not in code:
                return None
            code = code.replace(old_text, new_text)
        return self.source[: span.start] + code + self.source[span.stop :]

    @cached_property
    def _failed_checks(self) -> dict[str, list[str]]:
        """The checks that each mistake failed during validation, by mistake id."""
        path = self.assignment.get_directory("reference") / VALIDATION_FILE
        lines = path.read_text(encoding="utf-8").splitlines()[1:] if path.exists() else []
        return {mistake_id: checks for mistake_id, *checks in map(str.split, lines)}


def find_definitions(tree: ast.Module | ast.ClassDef, prefix: str = "") -> dict[str, Definition]:
    """Return the functions, classes and methods in source order, by dotted name after `prefix`."""
    definitions: dict[str, Definition] = {}
    for node in tree.body:
        if isinstance(node, Definition):
            definitions[prefix + node.name] = node
        if isinstance(node, ast.ClassDef):
            definitions |= find_definitions(node, f"{prefix}{node.name}.")
    return definitions


def get_source_span(node: Definition, source: str) -> range:
    """Return a definition's character offsets, including decorators and trailing comments."""
    lines = _split_lines(source)
    start_index = min(part.lineno for part in (node, *node.decorator_list)) - 1
    end_index = node.end_lineno or 0
    # The syntax tree omits the comments that end a body, and the end marker is one.
    for index in range(end_index, len(lines)):
        if re.match(rf"[ \t]+#|{END_MARKER}", lines[index]):
            end_index = index + 1
        elif lines[index].strip():
            break
    return range(sum(map(len, lines[:start_index])), sum(map(len, lines[:end_index])))


@cache
def _split_lines(source: str) -> list[str]:
    """Split only at newlines, as the parser does. `str.splitlines` also splits at form feeds."""
    return re.findall(r".*\n?", source)
