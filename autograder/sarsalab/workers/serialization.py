"""Encodes cases and results as JSON, without losing keys or confusing types.

What JSON lacks becomes an object whose only key is a tag, such as `{"$set": [1, 2]}`. In a result,
every sequence becomes a list, because a student may return any of them. A case keeps its tuples.
Dictionary keys and set members always keep their types.
"""

import json
import numbers
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from sarsalab.errors import GraderError

MAX_ENCODED_ELEMENTS = 1_000_000  # A longer array or range is an unsupported value.
MAX_TYPE_NAME_LENGTH = 40
# Building a dictionary takes quadratic time in the number of keys that have the same hash.
MAX_KEYS_PER_HASH = 256

_DEFAULT_FACTORIES: dict[str, type] = {
    factory.__name__: factory for factory in (bool, int, float, str, tuple, list, set, dict)
}
# `json` encodes these by itself, or through `_convert_numpy_scalar`.
_SCALAR_TYPES = frozenset({type(None), bool, int, float, str, np.float64, np.int64, np.bool_})
_LIST_TYPES = frozenset({list})
_SEQUENCE_TYPES = frozenset({list, tuple})
_STRING_TYPES = frozenset({str})


class UnsupportedTypeError(GraderError):
    """A case, or a result of the reference solution, has a type that cannot be compared."""


@dataclass(frozen=True, eq=False)
class UnsupportedValue:
    """Replaces a value of an unsupported type in a result. It equals no other value."""

    type_name: str

    def __repr__(self) -> str:
        return f"<{self.type_name}>"

    def __bool__(self) -> bool:
        return False  # So that `assert student.call(...)` fails.


def encode_json(data: object, *, keep_types: bool = False, strict: bool = False) -> str:
    """Serialize data as compact JSON, as a worker does with a probe's return value.

    Args:
        data: Any value. Arrays and other sequences become lists, NumPy scalars become numbers, and
            mappings become dictionaries. Sets, strings, booleans and None are unchanged.
        keep_types: Whether a tuple, `defaultdict` or `Counter` keeps its type.
        strict: Whether any other type is an error. If not, it decodes as an `UnsupportedValue`.

    Returns:
        One line of JSON, for `decode_json`.

    Raises:
        UnsupportedTypeError: If `strict` is true and `data` contains an unsupported type.
    """
    return _JSON_ENCODER.encode(_Tagger(keep_types, strict).tag_value(data))


def encode_case(data: object) -> str:
    """Serialize arguments, which keep their types. Raise `UnsupportedTypeError` if one cannot."""
    return encode_json(data, keep_types=True, strict=True)


def decode_json(text: str) -> Any:
    """Parse the output of `encode_json`. Raise `ValueError` if `text` is malformed."""
    if '"$' not in text:
        return json.loads(text)
    try:
        return json.loads(text, object_hook=_decode_object)
    except (TypeError, LookupError) as error:
        raise ValueError(f"A tagged value is malformed: {error!r}") from error


def to_json_compatible(data: object) -> Any:
    """Copy data through `encode_json`. In a probe, use it to snapshot a mutable value.

    Args:
        data: Any value.

    Returns:
        A deep copy made of lists, dictionaries, sets, numbers, strings, booleans and None. It
        equals what the grader would receive from a worker.
    """
    return decode_json(encode_json(data))


def copy_case(data: object) -> Any:
    """Copy arguments through `encode_case`. The copy equals what a worker would receive."""
    return decode_json(encode_case(data))


def contains_unsupported(data: object) -> bool:
    """Return whether `data` contains a value of an unsupported type, at any depth."""
    try:
        encode_json(data, strict=True)
    except UnsupportedTypeError:
        return True
    return False


class _Tagger:
    """Rewrites a value so that `json` can encode it. See `encode_json` for the arguments."""

    def __init__(self, keep_types: bool, strict: bool) -> None:
        self._keep_types = keep_types
        self._strict = strict

    def tag_value(self, value: Any) -> Any:
        value_type = type(value)
        if value_type in _SCALAR_TYPES:
            return value
        if value_type is list:
            return self._tag_items(value)
        if value_type is dict:
            return self._tag_mapping(value)
        if isinstance(value, np.ndarray) and value.size <= MAX_ENCODED_ELEMENTS:
            items = value.tolist()
            return items if value.dtype.kind in "biuf" else self.tag_value(items)
        if isinstance(value, tuple) and self._keep_types:
            return {"$tuple": self._tag_items(list(value))}
        if isinstance(value, Mapping):
            return self._tag_mapping_subclass(value)
        if isinstance(value, Set):
            return self._tag_set(value)
        is_sequence = isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray)
        if is_sequence and len(value) <= MAX_ENCODED_ELEMENTS:
            return self._tag_items(list(value))
        return self._tag_scalar(value)

    def _tag_items(self, items: list[Any]) -> list[Any]:
        """Avoid a Python call per item in a list or table, which can have thousands of numbers."""
        if _SCALAR_TYPES.issuperset(map(type, items)):
            return items
        row_types = _LIST_TYPES if self._keep_types else _SEQUENCE_TYPES
        if row_types.issuperset(map(type, items)) and _SCALAR_TYPES.issuperset(
            map(type, chain.from_iterable(items))
        ):
            return items
        return list(map(self.tag_value, items))

    def _tag_mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        resembles_tag = len(mapping) == 1 and not _DECODERS.keys().isdisjoint(mapping)
        if resembles_tag or not _STRING_TYPES.issuperset(map(type, mapping)):
            pairs = [[self._tag_key(key), self.tag_value(item)] for key, item in mapping.items()]
            return {"$dict": pairs}
        return {
            key: item if type(item) in _SCALAR_TYPES else self.tag_value(item)
            for key, item in mapping.items()
        }

    def _tag_mapping_subclass(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        tagged = self._tag_mapping(mapping)
        if self._keep_types and isinstance(mapping, Counter):
            return {"$Counter": tagged}
        if self._keep_types and isinstance(mapping, defaultdict) and mapping.default_factory:
            if mapping.default_factory not in _DEFAULT_FACTORIES.values():
                return self._tag_unsupported(type(mapping.default_factory).__name__)
            return {"$defaultdict": [mapping.default_factory.__name__, tagged]}
        return tagged

    def _tag_set(self, members: Set[Any]) -> dict[str, Any]:
        # The order of a set differs between processes, but a case must always have the same hash.
        tagged_members = sorted(map(self._tag_key, members), key=_JSON_ENCODER.encode)
        return {"$frozenset" if isinstance(members, frozenset) else "$set": tagged_members}

    def _tag_key(self, key: object) -> Any:
        if isinstance(key, tuple):
            return {"$tuple": list(map(self._tag_key, key))}
        return self._tag_set(key) if isinstance(key, frozenset) else self._tag_scalar(key)

    def _tag_scalar(self, value: object) -> Any:
        if value is None or isinstance(value, bool | str | np.bool_):
            return value
        if isinstance(value, numbers.Integral) and not isinstance(value, np.timedelta64):
            return int(value)
        if isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64):
            return float(value)
        if isinstance(value, UnsupportedValue):
            if self._keep_types:  # A case that holds a student's result is not the author's error.
                return {"$unsupported": value.type_name}
            return self._tag_unsupported(value.type_name)
        return self._tag_unsupported(type(value).__name__)

    def _tag_unsupported(self, type_name: str) -> dict[str, str]:
        if self._strict:
            raise UnsupportedTypeError(
                f"A value of type {type_name} cannot be sent to a worker or compared. Use numbers, "
                "strings, booleans, None, and lists, tuples, arrays, sets or dictionaries of them."
            )
        return {"$unsupported": type_name}


def _convert_numpy_scalar(value: np.generic) -> object:
    return float(value) if isinstance(value, np.floating) else value.item()


def _decode_object(fields: dict[str, Any]) -> Any:
    if len(fields) == 1:
        [(tag, content)] = fields.items()
        if tag in _DECODERS:
            return _DECODERS[tag](content)
    return fields


def _build_hashed[T](
    build: Callable[[Any], Collection[T]], items: list[Any], keys: Iterable[object]
) -> Collection[T] | UnsupportedValue:
    """Build a dictionary or set from untrusted `items`, unless that would be slow or lose one."""
    if max(Counter(map(hash, keys)).values(), default=0) <= MAX_KEYS_PER_HASH:
        collection = build(items)
        if len(collection) == len(items):  # Distinct NaN keys, for example, decode as one key.
            return collection
    return UnsupportedValue(build.__name__)


def _decode_unsupported(type_name: object) -> UnsupportedValue:
    """Feedback shows the name, which student code can choose."""
    if isinstance(type_name, str) and type_name.isascii() and type_name.isidentifier():
        return UnsupportedValue(type_name[:MAX_TYPE_NAME_LENGTH])
    return UnsupportedValue("object")


_JSON_ENCODER = json.JSONEncoder(
    default=_convert_numpy_scalar, check_circular=False, separators=(",", ":")
)
_DECODERS: dict[str, Callable[[Any], object]] = {
    "$tuple": tuple,
    "$dict": lambda pairs: _build_hashed(dict, pairs, (key for key, _ in pairs)),
    "$set": lambda members: _build_hashed(set, members, members),
    "$frozenset": lambda members: _build_hashed(frozenset, members, members),
    "$Counter": lambda mapping: Counter({**mapping}),
    "$defaultdict": lambda parts: defaultdict(_DEFAULT_FACTORIES[parts[0]], {**parts[1]}),
    "$unsupported": _decode_unsupported,
}
