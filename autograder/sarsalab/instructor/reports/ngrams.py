"""Splits code and prose into hashed n-grams of tokens, for similarity detection.

Tokens are normalized, so that renaming variables or changing comments, layout or letter case
leaves the n-grams unchanged. "Provided" text is what every student received from the assignment.
"""

import builtins
import keyword
import re
import textwrap
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

CODE_NGRAM_LENGTH = 10
PROSE_NGRAM_LENGTH = 6
MAX_PASSAGE_CHARACTERS = 20_000
MAX_TABLE_CELL_CHARACTERS = 60

_RESERVED_NAMES = {*keyword.kwlist, *dir(builtins)}
_TRIPLE_QUOTED_STRING = re.compile(r"""[rRfFbB]?(\"\"\"|''')[\s\S]*?(?:\1|\Z)""")
# A `def` line, and the following lines that are indented further, blank or comments.
_FUNCTION_DEFINITION = re.compile(
    r"^(?P<indent>[ \t]*)def +(?P<name>\w+).*\n?"
    r"(?:(?:(?P=indent)[ \t)].*|[ \t]*(?:#.*)?)(?:\n|\Z))*",
    re.MULTILINE,
)
_SIGNATURE_END = re.compile(r"\)[^():\n]*:")
# Parentheses, commas, semicolons and backslashes vary with the layout, so they are not tokens.
_CODE_TOKEN = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'|\d[\w.]*|\.?\w+|[^\s(),;\\]""")
_CHINESE_RANGE = "\u3400-\u9fff"
# A TeX command, a Chinese character or a sequence of letters. Numbers are not tokens: experiments
# are seeded, so independent students quote the same numbers and tables.
_PROSE_TOKEN = re.compile(rf"\\[A-Za-z]+|[{_CHINESE_RANGE}]|[^\W\d_{_CHINESE_RANGE}]+")
# The same symbol is "\varepsilon" in a cell's source and "ε" when copied from the rendered cell.
_MATH_SYMBOL = re.compile(r"\\[A-Za-z]+|[\u0370-\u03ff\U0001d6a8-\U0001d7cb]")


class Ngram(NamedTuple):
    """The hash of consecutive tokens, and their character offsets in the text."""

    hash_value: int
    start: int
    end: int


@dataclass(frozen=True)
class Passage:
    """A unit of comparison: one function or one written answer.

    Attributes:
        name: The name of the function or the question.
        text: Its text, truncated to `MAX_PASSAGE_CHARACTERS`.
        is_code: Whether it is a function.
        ngram_hashes: The hashes of its n-grams, except those that come from provided text.
    """

    name: str
    text: str
    is_code: bool
    ngram_hashes: frozenset[int]


def build_code_passage(name: str, source: str, provided_hashes: frozenset[int]) -> Passage:
    """Build the passage of a function, without the n-grams in `provided_hashes`."""
    source = source[:MAX_PASSAGE_CHARACTERS]
    ngram_hashes = hash_ngrams(source, is_code=True) - provided_hashes
    return Passage(name, source, is_code=True, ngram_hashes=ngram_hashes)


def build_prose_passage(name: str, text: str, provided_hashes: frozenset[int]) -> Passage:
    """Build the passage of a written answer, without the text that it quotes.

    A quotation rarely matches its source exactly, because each browser copies formulas and links
    differently. To cover these gaps, n-grams that overlap a provided n-gram are excluded too.

    Args:
        name: The name of the question.
        text: The answer, as Markdown.
        provided_hashes: The n-gram hashes of the provided text.

    Returns:
        The passage. Its `ngram_hashes` is empty if the answer only quotes provided text.
    """
    text = text[:MAX_PASSAGE_CHARACTERS]
    ngrams = extract_ngrams(text, is_code=False)
    quoted_indices: set[int] = set()
    for index, ngram in enumerate(ngrams):
        if ngram.hash_value in provided_hashes:
            quoted_indices.update(range(index - PROSE_NGRAM_LENGTH + 1, index + PROSE_NGRAM_LENGTH))
    ngram_hashes = frozenset(
        ngram.hash_value for index, ngram in enumerate(ngrams) if index not in quoted_indices
    )
    return Passage(name, text, is_code=False, ngram_hashes=ngram_hashes)


def extract_functions(code: str) -> Iterator[tuple[str, str]]:
    """Find function definitions by regular expression, since copied code need not parse.

    Yields:
        The name and the dedented source of each function, without docstrings or blank lines.
    """
    for definition in _FUNCTION_DEFINITION.finditer(_TRIPLE_QUOTED_STRING.sub("", code)):
        lines = [line for line in definition[0].split("\n") if line.strip()]
        yield definition["name"], textwrap.dedent("\n".join(lines))


@lru_cache(maxsize=2048)
def hash_ngrams(text: str, *, is_code: bool) -> frozenset[int]:
    """Return the hashes of all n-grams of `text`."""
    return frozenset(ngram.hash_value for ngram in extract_ngrams(text, is_code=is_code))


def extract_ngrams(text: str, *, is_code: bool) -> list[Ngram]:
    """Return the overlapping n-grams of a function's body or of prose, in order."""
    if is_code:
        tokens = _tokenize_function_body(text)
        token_hashes = tuple(_hash_code_token(token[0]) for token in tokens)
        length = CODE_NGRAM_LENGTH
    else:
        tokens = _tokenize_prose(text)
        token_hashes = tuple(_hash_prose_token(token[0]) for token in tokens)
        length = PROSE_NGRAM_LENGTH
    # Unlike a tuple of strings, a tuple of integers has the same hash in every process.
    return [
        Ngram(
            hash(token_hashes[index : index + length]),
            tokens[index].start(),
            tokens[index + length - 1].end(),
        )
        for index in range(len(tokens) - length + 1)
    ]


def _tokenize_function_body(source: str) -> list[re.Match[str]]:
    signature_end = _SIGNATURE_END.search(source)
    tokens = _CODE_TOKEN.finditer(source, signature_end.end() if signature_end else 0)
    return [token for token in tokens if not token[0].startswith("#")]


def _tokenize_prose(text: str) -> list[re.Match[str]]:
    # Tables are skipped because students paste them from the lesson's experiments. Replacing a
    # row with spaces preserves the offsets of the other tokens.
    lines = [" " * len(line) if _is_table_row(line) else line for line in text.split("\n")]
    tokens = _PROSE_TOKEN.finditer("\n".join(lines))
    return [token for token in tokens if not _MATH_SYMBOL.fullmatch(token[0])]


def _is_table_row(line: str) -> bool:
    """Return whether the line is short cells, separated as in Markdown or a copied HTML table."""
    cells = re.split(r"[|\t]", line.strip())
    return len(cells) > 1 and all(len(cell.strip()) <= MAX_TABLE_CELL_CHARACTERS for cell in cells)


@lru_cache(maxsize=65536)
def _hash_code_token(token: str) -> int:
    """Hash a token so that all strings are equal, all variables are equal, and 1.0 equals 1."""
    if token[0] in "\"'":
        token = '"'
    elif token[0].isdigit():
        token = token.removesuffix(".0").removesuffix(".")
    elif token.isidentifier() and token not in _RESERVED_NAMES:
        token = "name"
    return zlib.crc32(token.encode(errors="replace"))


@lru_cache(maxsize=65536)
def _hash_prose_token(token: str) -> int:
    normalized = unicodedata.normalize("NFKC", token).casefold()
    return zlib.crc32(normalized.encode(errors="replace"))
