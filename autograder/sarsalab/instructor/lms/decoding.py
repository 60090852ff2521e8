"""Decodes text from Excel and zip programs, which use their computer's encoding unannounced."""

import re

lazy from charset_normalizer import CharsetMatch, from_bytes

_NON_ASCII_WORD = re.compile(r"[^\0-\x7f]{2}")
_NON_ASCII_IN_LATIN_WORD = re.compile(r"[A-Za-z][^\0-\x7f]|[^\0-\x7f][a-z]")


def decode_text(data: bytes, western_encoding: str) -> CharsetMatch:
    """Decode bytes that are in UTF-8, UTF-16, GBK or `western_encoding`.

    Args:
        data: The encoded text.
        western_encoding: The single-byte encoding that the program uses in Western locales.

    Returns:
        The library's match: `str` of it is the text, and `encoding` names the codec.

    Raises:
        ValueError: No encoding fits, or the text is ambiguous.
    """
    encodings = ["utf_8", "utf_16", "gb18030", western_encoding]
    # No threshold, because a list of names does not resemble any language.
    matches = from_bytes(data, cp_isolation=encodings, threshold=float("inf"))
    if not matches:
        raise ValueError(f"its encoding is none of UTF-8, UTF-16, GBK and {western_encoding}")
    # The library ranks Chinese above UTF-8 for some Greek and Russian names.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)
    text = str(best)
    # An accented letter and its successor can form one GBK character: "Très" becomes "Tr鑣".
    if (
        best.encoding == "gb18030"
        and _NON_ASCII_IN_LATIN_WORD.search(text)
        and not _NON_ASCII_WORD.search(text)
    ):
        raise ValueError(f"its encoding could be GBK or {western_encoding}")
    return best
