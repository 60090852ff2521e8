"""Reads the image files that a student's Markdown displays, such as `![](drift.png)`."""

import html
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from sarsalab.instructor.reports.manual_grading.figures import MAX_FIGURES, SVG_MIME_TYPE, RawImage
from sarsalab.submission import UnreadableError
from sarsalab.submission.file_listing import iter_submission_files, list_zip_files
from sarsalab.submission.filesystem import FileEntry

MAX_TOTAL_FILE_BYTES = 50_000_000  # for one student, before downscaling

_MIME_TYPES_BY_SUFFIX = {
    ".svg": SVG_MIME_TYPE,
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
# An inline Markdown image, an HTML image, or the definition that a reference-style image uses.
_IMAGE_LINK = re.compile(
    r"!\[[^\]\n]{0,300}\]\( ?<?((?:[^()<>\"\n]|\(\w{0,20}\)){1,300})"
    r"|<img\b[^<>]{0,300}?\bsrc=[\"']?([^\"'<>\n]{1,300})"
    r"|^\[[^\]\n]{1,300}\]: <?([^<>\"\n]{1,300}\.(?:svg|png|jpe?g|gif|webp))",
    re.IGNORECASE | re.MULTILINE,
)
# What an LMS or a browser appends to the name of a file that is uploaded again.
_COPY_SUFFIX = re.compile(r"(?:-\d+| ?\(\d+\))$")


def read_linked_images(markdown: str, submission: Path | None) -> tuple[list[RawImage], list[str]]:
    """Read the submitted files to which the image links in `markdown` refer.

    A link only selects among the submission's files. It is never opened as a path or a URL.

    Args:
        markdown: The student's text, without embedded images.
        submission: The submitted file or directory, or None if it is not available.

    Returns:
        The images, and the targets of the links for which there is no readable image.
    """
    links = _find_image_links(markdown)
    files = _list_image_files(submission) if links and submission else []
    images = []
    missing_links = []
    remaining_bytes = MAX_TOTAL_FILE_BYTES
    for link in links:
        file = _match_file(PurePosixPath(link.replace("\\", "/").casefold()), files)
        data = b""
        if file and file.size <= remaining_bytes:
            remaining_bytes -= file.size
            with suppress(UnreadableError):
                data = file.read_bytes()
        if file and data:
            mime_type = _MIME_TYPES_BY_SUFFIX[file.path.suffix.lower()]
            images.append(RawImage(mime_type, data, caption=link, is_pasted=True))
        else:
            missing_links.append(link)
    return images, missing_links


def _find_image_links(markdown: str) -> list[str]:
    matches = islice(_IMAGE_LINK.finditer(markdown), MAX_FIGURES)
    links = (unquote(html.unescape("".join(match.groups("")))).strip() for match in matches)
    return [link for link in dict.fromkeys(links) if link and not link.startswith("attachment:")]


def _list_image_files(submission: Path) -> list[FileEntry]:
    files = []
    with suppress(UnreadableError):
        for file in iter_submission_files(submission):
            with suppress(UnreadableError):
                files += list_zip_files(file) if file.path.suffix.lower() == ".zip" else [file]
    return [file for file in files if file.path.suffix.lower() in _MIME_TYPES_BY_SUFFIX]


def _match_file(link: PurePosixPath, files: list[FileEntry]) -> FileEntry | None:
    """Return the file with the longest suffix of `link` as its path. An LMS drops directories."""
    paths = {PurePosixPath(str(file.path).casefold()): file for file in files}
    for start in range(len(link.parts)):
        parts = link.parts[start:]
        for path, file in paths.items():
            if path.parts[-len(parts) :] == parts:
                return file
    for path, file in paths.items():
        if _COPY_SUFFIX.sub("", path.stem) + path.suffix == link.name:
            return file
    return None
