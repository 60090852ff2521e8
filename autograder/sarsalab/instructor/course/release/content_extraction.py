"""Extracts everything that a student could read from a file, for the leak audit."""

import base64
import binascii
import gzip
import html
import io
import json
import re
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from sarsalab.instructor.course.notebook_cells import NotebookCell

BASE64_ZIP_PATTERN = re.compile(rb"UEsDB[A-Za-z0-9+/]+=*")  # As in a standalone notebook.


@dataclass(frozen=True)
class ExtractedContent:
    """The contents of a file and of any archives in it.

    Attributes:
        files: The bytes of every file that is not itself an archive.
        texts: Their text: the strings of a JSON file, and a web page with and without its tags.
        cells: The cells of those that are notebooks.
    """

    files: list[bytes] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    cells: list[NotebookCell] = field(default_factory=list)


def extract_content(content: bytes, skipped_files: Collection[bytes]) -> ExtractedContent:
    """Unpack and decode a file.

    Args:
        content: The file's bytes, in any format.
        skipped_files: The bytes of files to leave out, at any depth of nesting.

    Returns:
        What remains to be searched.
    """
    extracted = ExtractedContent()
    for file_content in _unpack_recursively(content, skipped_files):
        extracted.files.append(file_content)
        # Removing the null bytes also decodes the ASCII characters of UTF-16.
        text = file_content.decode("utf-8-sig", errors="ignore").replace("\0", "")
        if (document := _parse_json_object(text)) is not None:
            extracted.texts.extend(_extract_json_strings(document))
            extracted.cells.extend(_list_notebook_cells(document))
            continue
        extracted.texts.append(text)
        if text.lstrip().startswith("<"):
            extracted.texts.append(html.unescape(re.sub(r"<[^<>]*>", "", text)))
    return extracted


def _unpack_recursively(content: bytes, skipped_files: Collection[bytes]) -> Iterator[bytes]:
    if not content or content in skipped_files:
        return
    members = _read_archive_members(content)
    if not members:
        yield content
    for member in members:
        yield from _unpack_recursively(member, skipped_files)


def _read_archive_members(content: bytes) -> list[bytes]:
    """Return no members if `content` does not open as an archive."""
    with suppress(OSError, EOFError, zlib.error):
        return [gzip.decompress(content)]
    with (
        suppress(zipfile.BadZipFile, RuntimeError),
        zipfile.ZipFile(io.BytesIO(content)) as zip_archive,
    ):
        return [zip_archive.read(name) for name in zip_archive.namelist()]
    with suppress(tarfile.TarError), tarfile.open(fileobj=io.BytesIO(content)) as tar_archive:
        return [stream.read() for stream in map(tar_archive.extractfile, tar_archive) if stream]
    with suppress(binascii.Error):
        if encoded_archives := BASE64_ZIP_PATTERN.findall(content):
            return [BASE64_ZIP_PATTERN.sub(b"", content), *map(base64.b64decode, encoded_archives)]
    return []


def _parse_json_object(text: str) -> dict[str, object] | None:
    if text.lstrip().startswith("{"):
        with suppress(ValueError):
            return dict(json.loads(text))
    return None


def _extract_json_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        # A recording's results are megabytes of expected values, which are public by design.
        is_recording = "starter" in value
        for key, item in value.items():
            if not (is_recording and key == "replies"):
                yield from _extract_json_strings(item)
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield "".join(value)  # A notebook stores a text as a list of lines.
        else:
            for item in value:
                yield from _extract_json_strings(item)


def _list_notebook_cells(document: dict[str, object]) -> list[NotebookCell]:
    cells = document.get("cells")
    if not isinstance(cells, list):
        return []
    return [
        cell
        for cell in cells
        if isinstance(cell, dict) and "source" in cell and isinstance(cell.get("metadata"), dict)
    ]
