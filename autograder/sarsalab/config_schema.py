"""Typed schemas for the TOML files, and the parser that validates a file against its schema.

A schema is a dataclass. Each field's annotation is the setting's type, and `declare_setting` adds
its description, default and range. This module has the schemas of `assignment.toml` and
`mistakes.toml`; `instructor/course/config_schema.py` has that of `sarsalab.toml`. Students'
machines run this module, so it uses only the standard library.

Validation raises `ValueError` with the key and value, and `read_toml` adds the file's path.
"""

# `declare_setting` returns a dataclass field, not a shared default.
# ruff: noqa: RUF009

import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from sarsalab.errors import ConfigError

MAX_POINTS = 10_000

TomlTable = dict[str, Any]
KeyPath = tuple[str, ...]  # ("limits", "memory_mb") is the key memory_mb in the table [limits].
Bounds = tuple[float, float]  # The minimum and the maximum, both inclusive.
Names = tuple[str, ...]
TextEdits = tuple[tuple[str, str], ...]  # Pairs of old text and new text.


def declare_setting(
    description: str, *, default: object = MISSING, bounds: Bounds | None = None
) -> Any:
    """Declare a field of a schema.

    Args:
        description: What the setting means, in complete sentences.
        default: The value if the file omits the key. Without a default, the key is required.
        bounds: The range of a number, or of the numbers in a table. Every number needs one.

    Returns:
        A dataclass field.
    """
    metadata = {"description": description, "bounds": bounds}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class ExerciseTable:
    """An `[exercises.NAME]` table of `assignment.toml`."""

    points: float = declare_setting("The exercise's autograded points.", bounds=(0, MAX_POINTS))
    checks: str | None = declare_setting(
        "The file that contains the checks. The default is test_NAME.py.", default=None
    )
    uses: Names = declare_setting("The exercises that the solution or the checks call.", default=())
    may_use: Names = declare_setting(
        "The exercises that only some correct solutions call.", default=()
    )
    returns_sequence: str = declare_setting(
        'The function or "Class.method" whose result other exercises may treat as an array.',
        default="",
    )


@dataclass(frozen=True, kw_only=True)
class AssignmentFile:
    """The schema of `assignment.toml`."""

    title: str | None = declare_setting(
        "The English title. The default is the assignment's name.", default=None
    )
    title_zh: str = declare_setting("The Chinese title.", default="")
    exercises: dict[str, ExerciseTable] = declare_setting(
        "One table for each exercise, in lesson order.", default={}
    )


@dataclass(frozen=True, kw_only=True)
class MistakeTable:
    """An `[EXERCISE.MISTAKE]` table of `mistakes.toml`."""

    edits: TextEdits = declare_setting(
        'The replacements that turn the solution into the mistake: [["old text", "new text"]].'
    )
    weight: float | None = declare_setting(
        "The fraction of the exercise's points that the mistake earns. "
        "Without a weight, the checks that pass determine the score.",
        default=None,
        bounds=(0, 1),
    )
    en: str = declare_setting("The hint in English.")
    zh: str = declare_setting("The hint in Chinese.", default="")
    like: str = declare_setting(
        "An earlier exercise whose mistake of the same name supplies the omitted keys.", default=""
    )


@dataclass(frozen=True, kw_only=True)
class ExerciseMistakesTable:
    """An `[EXERCISE]` table of `mistakes.toml`. Each of its subtables is a `MistakeTable`."""

    inlines: Names = declare_setting(
        "The exercises whose code a student may inline in this one. Their mistakes apply here too.",
        default=(),
    )


@contextmanager
def read_toml(path: Path) -> Iterator[TomlTable]:
    """Read a TOML file, and report each validation error in the block as an error in that file.

    Yields:
        The top-level table.

    Raises:
        ConfigError: The file cannot be read or parsed, or the block raised `ValueError` or
            `OSError`.
    """
    try:
        yield tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror or error}") from None
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_table[Schema](schema: type[Schema], value: object, key_path: KeyPath = ()) -> Schema:
    """Validate a table against a schema.

    Args:
        schema: A dataclass whose fields were declared with `declare_setting`.
        value: The table, as `tomllib` returns it.
        key_path: The table's location in the file, for error messages.

    Returns:
        An instance of `schema`, with defaults for the omitted keys.

    Raises:
        ValueError: A key is unknown or missing, or a value has the wrong type or is out of range.
    """
    settings = get_settings(schema)
    table = validate_table(value, key_path, settings)
    values = {}
    for key, setting in settings.items():
        setting_path = (*key_path, key)
        if key in table:
            bounds = setting.metadata["bounds"]
            values[key] = _parse_value(setting.type, table[key], setting_path, bounds)
        elif setting.default is MISSING and setting.default_factory is MISSING:
            description = setting.metadata["description"]
            raise ValueError(f"{format_key(setting_path)} is required. {description}")
    return schema(**values)


def get_settings(schema: type) -> dict[str, Field[Any]]:
    """Return the fields of a schema by key."""
    return {setting.name: setting for setting in fields(schema)}


def validate_table(
    value: object, key_path: KeyPath, allowed_keys: Collection[str] | None = None
) -> TomlTable:
    """Return `value`, or raise `ValueError` unless it is a table with only `allowed_keys`."""
    table_name = format_table_name(key_path)
    if not isinstance(value, dict):
        raise ValueError(f"{table_name} must be a table, not {value!r}.")
    for key in value:
        if allowed_keys is not None and key not in allowed_keys:
            choices = ", ".join(allowed_keys)
            raise ValueError(f"{table_name} has no setting {key!r}. It takes {choices}.")
    return value


def validate_names(names: Iterable[str], key_path: KeyPath, allowed_names: Collection[str]) -> None:
    """Raise `ValueError` unless every name in a list setting is one of `allowed_names`."""
    for name in names:
        if name not in allowed_names:
            choices = ", ".join(allowed_names)
            raise ValueError(f"{format_key(key_path)} has {name!r}, which is none of: {choices}.")


def format_table_name(key_path: KeyPath) -> str:
    """Format a table's location as its TOML header, such as `[points.bandits]`."""
    return f"[{'.'.join(key_path)}]" if key_path else "the file"


def format_key(key_path: KeyPath) -> str:
    """Format a key's location, such as `memory_mb in [limits]`."""
    table_path, key = key_path[:-1], key_path[-1]
    return f"{key} in {format_table_name(table_path)}" if table_path else key


def _parse_value(annotation: Any, value: Any, key_path: KeyPath, bounds: Bounds | None) -> object:
    """Validate `value` against a field's annotation, and convert lists and tables."""
    arguments = get_args(annotation)
    if isinstance(annotation, UnionType):  # `T | None`. TOML has no null, so the value is a `T`.
        return _parse_value(arguments[0], value, key_path, bounds)
    if isinstance(annotation, type) and is_dataclass(annotation):
        return parse_table(annotation, value, key_path)
    if get_origin(annotation) is dict:
        table = validate_table(value, key_path)
        if arguments[1] is float:
            table = _flatten_dotted_keys(table)
        return {
            key: _parse_value(arguments[1], item, (*key_path, key), bounds)
            for key, item in table.items()
        }

    is_valid, expected = _check_type(annotation, value, bounds)
    if not is_valid:
        raise ValueError(f"{format_key(key_path)} must be {expected}, not {_format_value(value)}.")
    if annotation == Names:
        return tuple(dict.fromkeys(value))
    if annotation == TextEdits:
        return tuple((old_text, new_text) for old_text, new_text in value)
    return value


def _check_type(annotation: Any, value: Any, bounds: Bounds | None) -> tuple[bool, str]:
    """Return whether a scalar or list is valid, and a description of the valid values."""
    if annotation is bool:
        return isinstance(value, bool), "true or false without quotes"
    if annotation is str:
        return isinstance(value, str), "text in quotes"
    if annotation in (int, float) and bounds:
        minimum, maximum = bounds
        # `isinstance` would accept `true`, because `bool` is a subclass of `int`.
        is_valid = type(value) in (int, annotation) and minimum <= value <= maximum
        noun = "whole number" if annotation is int else "number"
        return is_valid, f"a {noun} from {minimum} to {maximum}"
    if annotation is datetime:
        is_valid = isinstance(value, datetime) and value.tzinfo is None
        return is_valid, "a time without quotes or a time zone, such as 2030-01-31 23:59:00"
    if get_origin(annotation) is Literal:
        choices = get_args(annotation)
        return value in choices, f"one of {', '.join(map(str, choices))}"
    if annotation == Names:
        return _is_string_list(value), 'a list such as ["name"]'
    if annotation == TextEdits:
        is_valid = (
            isinstance(value, list)
            and len(value) > 0
            and all(_is_string_list(edit) and len(edit) == 2 for edit in value)
        )
        return is_valid, 'a list such as [["old text", "new text"]]'
    raise TypeError(f"A schema cannot have a setting of type {annotation} with bounds {bounds}.")


def _is_string_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _format_value(value: object) -> str:
    return str(value) if isinstance(value, datetime) else repr(value)


def _flatten_dotted_keys(table: TomlTable) -> TomlTable:
    """Undo TOML's parsing of an unquoted key such as `Class.method` as a nested table."""
    flat_table = {}
    for key, value in table.items():
        if isinstance(value, dict):
            for inner_key, inner_value in _flatten_dotted_keys(value).items():
                flat_table[f"{key}.{inner_key}"] = inner_value
        else:
            flat_table[key] = value
    return flat_table
