"""Renders untrusted Markdown as HTML that contains none of its author's tags, links or images."""

import html
import re
from functools import cache, lru_cache
from typing import Literal, override
from urllib.parse import unquote
from xml.etree import ElementTree

import mistune

# This library is slow to import, and many answers have no formula.
lazy from latex2mathml.converter import convert_to_element

# Longer input is shown as preformatted text.
MAX_MARKDOWN_CHARACTERS = 10_000
MAX_FORMULA_CHARACTERS = 500

# Macro definitions can expand without bound, and \phantom hides its content.
_UNSAFE_TEX_COMMAND = re.compile(
    r"\\(?:[gex]?def|let\b|(?:re)?new[ce]|provide|Declare|[hv]?phantom)"
)
_ALLOWED_MATHML_ATTRIBUTES = frozenset(
    {"accent", "columnalign", "display", "fence", "linethickness", "stretchy"}
)


def render_markdown(text: str) -> str:
    """Render Markdown as sanitized HTML, or preformatted if it is too long or deeply nested."""
    if len(text) > MAX_MARKDOWN_CHARACTERS:
        return render_preformatted(text)
    try:
        return str(_get_markdown_parser()(text))
    except RecursionError:
        return render_preformatted(text)


def render_preformatted(text: str) -> str:
    """Render text verbatim in a `<pre>` element."""
    return f"<pre>{html.escape(text)}</pre>"


class _SanitizingRenderer(mistune.HTMLRenderer):
    """Renders links as plain text, images as a placeholder, and formulas as MathML."""

    @override
    def link(self, text: str, url: str, title: str | None = None) -> str:
        escaped_url = html.escape(url)
        return text if text == escaped_url else f"{text} ({escaped_url})"

    @override
    def image(self, text: str, url: str, title: str | None = None) -> str:
        # An image that is embedded in the notebook has no name, and its data has been removed.
        name = unquote(url).removeprefix("attachment:")
        return f"<em>[figure: {html.escape(name)}]</em>" if name else "<em>[figure]</em>"

    # Mistune's math plugin looks up these two methods by name.
    def block_math(self, text: str) -> str:
        return _render_formula(text, "block")

    def inline_math(self, text: str) -> str:
        return _render_formula(text, "inline")


@cache
def _get_markdown_parser() -> mistune.Markdown:
    return mistune.create_markdown(
        renderer=_SanitizingRenderer(escape=True), plugins=["math", "strikethrough", "table"]
    )


@lru_cache(maxsize=4096)
def _render_formula(tex: str, display: Literal["block", "inline"]) -> str:
    """Render TeX as MathML, which needs no script, or as source if it is unsafe or invalid."""
    source_html = f"<code>{html.escape(tex)}</code>"
    if len(tex) > MAX_FORMULA_CHARACTERS or _UNSAFE_TEX_COMMAND.search(tex):
        return source_html
    try:
        math_element = convert_to_element(tex, display=display)
    except Exception:  # The exceptions of latex2mathml have no common base class.
        return source_html
    for element in math_element.iter():
        element.attrib = {
            name: value
            for name, value in element.attrib.items()
            if name in _ALLOWED_MATHML_ATTRIBUTES
        }
        element.text = html.unescape(element.text or "")
    return ElementTree.tostring(math_element, encoding="unicode")
