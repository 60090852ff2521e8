"""Extracts the images from a student's notebook. No part of the notebook is trusted."""

import base64
import gzip
import html
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

# Pillow is slow to import, and is needed only for large images.
lazy from PIL import Image, ImageOps

from sarsalab.instructor.course.notebook_cells import NotebookCell, get_cell_source

# Limits for one student.
MAX_FIGURES = 60
MAX_TOTAL_BYTES = 4_000_000
MAX_DOWNSCALED_IMAGES = 8

# Larger images are downscaled. At full resolution, a class's phone photos would take gigabytes.
DOWNSCALE_THRESHOLD_BYTES = 300_000
DOWNSCALED_SIZE = (1600, 1600)  # the bounding box, in pixels
MAX_DECODED_PIXELS = 30_000_000
MAX_CAPTION_CHARACTERS = 200

SVG_MIME_TYPE = "image/svg+xml"
IMAGE_MIME_TYPES = (SVG_MIME_TYPE, "image/png", "image/jpeg", "image/gif", "image/webp")
IMAGE_DATA_URL = re.compile(
    rf"data:(?P<mime_type>{'|'.join(map(re.escape, IMAGE_MIME_TYPES))});"
    r"base64,(?P<data>[A-Za-z0-9+/=]+)"
)
_MARKDOWN_HEADING = re.compile(r"^#+ +(.+)", re.MULTILINE)
_MARKDOWN_PUNCTUATION = re.compile(r"[`*$\\]")
_ALT_ATTRIBUTE = re.compile(r'\balt="([^"]+)"')
_ALT_SEARCH_CHARACTERS = 1000  # on each side of a data URL


@dataclass(frozen=True)
class Figure:
    """An image, compressed for embedding in the page."""

    mime_type: str  # one of IMAGE_MIME_TYPES
    gzipped_data: bytes
    caption: str
    is_pasted: bool  # shown by a Markdown cell, not produced by code


@dataclass(frozen=True)
class RawImage:
    """An image as the student submitted it."""

    mime_type: str
    data: bytes
    caption: str = ""
    is_pasted: bool = False


def extract_figures(
    cells: Sequence[NotebookCell], linked_images: Sequence[RawImage] = ()
) -> tuple[list[Figure], int]:
    """Extract as many images as fit within the limits for one student.

    Args:
        cells: The student's cells.
        linked_images: The submitted image files that the cells display.

    Returns:
        The figures in display order, and the number of images that were omitted.
    """
    images = [*linked_images, *_collect_images(cells)]
    figures = []
    remaining_bytes = MAX_TOTAL_BYTES
    downscaled_count = 0
    for image in images[:MAX_FIGURES]:
        is_large = image.mime_type != SVG_MIME_TYPE and len(image.data) > DOWNSCALE_THRESHOLD_BYTES
        if is_large and downscaled_count < MAX_DOWNSCALED_IMAGES:
            image = _reduce_image_size(image)
            downscaled_count += 1
        if len(image.data) <= remaining_bytes:
            remaining_bytes -= len(image.data)
            figures.append(_compress_image(image))
    return figures, len(images) - len(figures)


def join_multiline_string(value: object) -> str:
    """Join a notebook's string or list of strings, ignoring values of any other type."""
    parts = value if isinstance(value, list) else [value]
    return "".join(part for part in parts if isinstance(part, str))


def _collect_images(cells: Sequence[NotebookCell]) -> list[RawImage]:
    """Return the pasted images, and then the output images from last to first.

    The experiments that a written question asks about are at the end of the notebook.
    """
    pasted_images = []
    output_images = []
    heading = ""
    for cell in cells:
        if cell["cell_type"] == "code":
            for image in _iter_output_images(cell):
                output_images.append(replace(image, caption=image.caption or heading))
            continue
        if headings := _MARKDOWN_HEADING.findall(get_cell_source(cell)):
            heading = _MARKDOWN_PUNCTUATION.sub("", headings[-1])
        for image in _iter_pasted_images(cell):
            caption = image.caption or "Pasted by the student"
            pasted_images.append(replace(image, caption=caption, is_pasted=True))
    return pasted_images + output_images[::-1]


def _compress_image(image: RawImage) -> Figure:
    level = 3 if image.mime_type == SVG_MIME_TYPE else 0  # Raster formats are compressed already.
    return Figure(
        mime_type=image.mime_type,
        gzipped_data=gzip.compress(image.data, level, mtime=0),
        caption=image.caption[:MAX_CAPTION_CHARACTERS],
        is_pasted=image.is_pasted,
    )


def _reduce_image_size(image: RawImage) -> RawImage:
    """Return a downscaled, upright JPEG, or `image` itself if that fails or saves no bytes."""
    jpeg_file = io.BytesIO()
    try:
        original = Image.open(io.BytesIO(image.data), formats=["JPEG", "PNG"])
        original.draft("RGB", DOWNSCALED_SIZE)
        if original.width * original.height > MAX_DECODED_PIXELS:
            return image
        thumbnail = ImageOps.exif_transpose(original).convert("RGBA")
        thumbnail.thumbnail(DOWNSCALED_SIZE)
        opaque = Image.new("RGB", thumbnail.size, "white")
        opaque.paste(thumbnail, mask=thumbnail)
        opaque.save(jpeg_file, "JPEG")
    except Exception:  # Pillow raises many types, and a browser may still display the image.
        return image
    jpeg_data = jpeg_file.getvalue()
    if len(jpeg_data) >= len(image.data):
        return image
    return replace(image, mime_type="image/jpeg", data=jpeg_data)


def _iter_pasted_images(cell: NotebookCell) -> Iterator[RawImage]:
    attachments = cell.get("attachments")
    if isinstance(attachments, dict):
        for bundle in attachments.values():
            yield from _extract_bundle_images(bundle)
    # Colab pastes an image into the cell's source, as a data URL.
    yield from _iter_data_url_images(get_cell_source(cell))


def _iter_output_images(cell: NotebookCell) -> Iterator[RawImage]:
    outputs = cell.get("outputs")
    if not isinstance(outputs, list):
        return
    for output in outputs:
        if isinstance(output, dict):
            yield from _extract_bundle_images(output.get("data"))


def _extract_bundle_images(bundle: object) -> list[RawImage]:
    """Extract the first image format of a MIME bundle, whose formats all show the same thing."""
    if not isinstance(bundle, dict):
        return []
    for mime_type in IMAGE_MIME_TYPES:
        text = join_multiline_string(bundle.get(mime_type))
        # An output stores SVG as text, whereas an attachment stores it as base64.
        if mime_type == SVG_MIME_TYPE and "<" in text:
            return [RawImage(mime_type, text.encode(errors="replace"))]
        if text:
            return [RawImage(mime_type, _decode_base64(text))]
    return list(_iter_data_url_images(join_multiline_string(bundle.get("text/html"))))


def _iter_data_url_images(text: str) -> Iterator[RawImage]:
    for url in IMAGE_DATA_URL.finditer(text):
        yield RawImage(url["mime_type"], _decode_base64(url["data"]), _find_alt_text(text, url))


def _find_alt_text(text: str, url: re.Match[str]) -> str:
    """Return the `alt` attribute of the tag that contains `url`, or an empty string."""
    text_before = text[max(url.start() - _ALT_SEARCH_CHARACTERS, 0) : url.start()]
    text_after = text[url.end() : url.end() + _ALT_SEARCH_CHARACTERS]
    attributes = text_before.rpartition("<")[2] + text_after.partition(">")[0]
    alt_attribute = _ALT_ATTRIBUTE.search(attributes)
    return html.unescape(alt_attribute[1]) if alt_attribute else ""


def _decode_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        return b""  # The page reports an empty image as damaged.
