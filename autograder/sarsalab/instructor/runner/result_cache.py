"""The on-disk cache of each student's latest result, and of values computed for their pages."""

import hmac
import json
import pickle
import secrets
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import cast

from sarsalab.engine.registry import PACKAGE_DIRECTORY
from sarsalab.engine.result import Result
from sarsalab.instructor.digests import hash_json, hash_path
from sarsalab.instructor.file_io import STATE_DIRECTORY, write_file

RESULT_KIND = "result"


class ResultCache:
    """Stores one entry of each kind per student, for one assignment.

    An entry is a file in three parts, separated by newlines: a signature, the JSON list of cache
    keys for which the entry is valid, and the payload. The signature is an HMAC under a random key
    that belongs to this cache, so an entry that was edited, damaged or copied from another cache
    is a cache miss.

    Args:
        root: The course, or the output directory when there is no course.
        assignment: The name of the assignment.
        reuse: If false, every lookup is a cache miss. Entries are still stored.
    """

    def __init__(self, root: Path, assignment: str, *, reuse: bool = True) -> None:
        self._directory = root / STATE_DIRECTORY / "cache" / assignment
        self._reuse = reuse
        key_path = root / STATE_DIRECTORY / "key"
        if not key_path.exists():
            write_file(key_path, secrets.token_bytes())
        self._signing_key = key_path.read_bytes()

    def load_result(self, student_id: str, cache_key: str) -> Result | None:
        """Return the student's result if it was stored under `cache_key`, otherwise None."""
        payload = self._read_entry(student_id, RESULT_KIND, cache_key)
        return None if payload is None else Result.from_json(json.loads(payload))

    def store_result(self, student_id: str, cache_keys: Sequence[str], result: Result) -> None:
        """Replace the student's result. Any one of `cache_keys` retrieves it."""
        payload = json.dumps(result.to_json()).encode()
        self._write_entry(student_id, RESULT_KIND, cache_keys, payload)

    def delete_result(self, student_id: str) -> None:
        """Delete the student's result, if there is one."""
        self._get_entry_path(student_id, RESULT_KIND).unlink(missing_ok=True)

    def get_or_compute[T](
        self, student_id: str, kind: str, inputs: object, compute: Callable[[], T]
    ) -> T:
        """Return a cached value, or compute and store it if `inputs` or sarsalab has changed.

        Args:
            student_id: The student to whom the value belongs.
            kind: The name of the value, used as the entry's file extension.
            inputs: JSON-compatible data that determines the value.
            compute: Computes the value, which must be picklable. None is not stored.

        Returns:
            The value.
        """
        cache_key = hash_json(kind, _hash_package_source(), inputs)
        payload = self._read_entry(student_id, kind, cache_key)
        if payload is not None:
            # Unpickling is safe: the valid signature shows that this cache wrote the payload.
            return cast(T, pickle.loads(payload))
        value = compute()
        if value is not None:
            self._write_entry(student_id, kind, [cache_key], pickle.dumps(value))
        return value

    def _read_entry(self, student_id: str, kind: str, cache_key: str) -> bytes | None:
        if not self._reuse:
            return None
        try:
            entry = self._get_entry_path(student_id, kind).read_bytes()
        except OSError:
            return None
        signature, _, body = entry.partition(b"\n")
        if not hmac.compare_digest(signature, self._sign(body)):
            return None
        cache_keys_json, _, payload = body.partition(b"\n")
        return payload if cache_key in json.loads(cache_keys_json) else None

    def _write_entry(
        self, student_id: str, kind: str, cache_keys: Sequence[str], payload: bytes
    ) -> None:
        body = json.dumps(cache_keys).encode() + b"\n" + payload
        write_file(self._get_entry_path(student_id, kind), self._sign(body) + b"\n" + body)

    def _get_entry_path(self, student_id: str, kind: str) -> Path:
        return self._directory / f"{hash_json(student_id)[:32]}.{kind}"

    def _sign(self, body: bytes) -> bytes:
        return hmac.digest(self._signing_key, body, "sha256").hex().encode()


@cache
def _hash_package_source() -> str:
    return hash_json([hash_path(path) for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))])
