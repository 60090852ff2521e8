"""Recognizes a secret in a text by the token n-grams that the two share."""

import builtins
import keyword
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

NGRAM_LENGTH = 7
MIN_OVERLAP = 0.6  # The fraction of a secret's n-grams that a text must contain to leak it.
# Quotes, comment signs and backslashes depend on the file format, so they are not tokens.
TOKEN_PATTERN = re.compile(r"\d[\d_]*(?:\.\d*)?|\.?[A-Za-z_][A-Za-z0-9_]*|[^\s\"'`#\\*>]|\*+")
COMMENT_PATTERN = re.compile(r"(?<=\S)[ \t]+#.*|^[ \t]*#.*", re.MULTILINE)
RESERVED_NAMES = {*keyword.kwlist, *dir(builtins), "self"}
NAME_PLACEHOLDER = "name"

type Ngrams = frozenset[tuple[str, ...]]


@dataclass(frozen=True)
class Passage:
    """A text and its n-grams, which are computed on demand."""

    text: str

    @cached_property
    def literal_ngrams(self) -> Ngrams:
        """The n-grams of the exact tokens, ignoring case."""
        return _build_ngrams(TOKEN_PATTERN.findall(self.text.lower()))

    @cached_property
    def code_ngrams(self) -> Ngrams:
        """The n-grams that survive renaming, reformatting and added comments."""
        return _build_ngrams(_tokenize_code(COMMENT_PATTERN.sub("", self.text)))

    @cached_property
    def code_and_comment_ngrams(self) -> Ngrams:
        """`code_ngrams`, plus those of code that is commented out."""
        return self.code_ngrams | _build_ngrams(_tokenize_code(self.text))


@dataclass(frozen=True)
class Secret:
    """A text that students must not receive.

    Attributes:
        name: Its description in an error message, such as "a model answer".
        ngrams: Its `code_ngrams` if `is_code`, and otherwise its `literal_ngrams`.
        is_code: Whether a copy with other identifiers also counts as a leak.
    """

    name: str
    ngrams: Ngrams
    is_code: bool = False

    def is_in(self, passage: Passage) -> bool:
        """Return whether the passage contains at least `MIN_OVERLAP` of the secret's n-grams."""
        if not self.ngrams:
            return False
        ngrams = passage.code_and_comment_ngrams if self.is_code else passage.literal_ngrams
        return len(self.ngrams & ngrams) / len(self.ngrams) >= MIN_OVERLAP


def _tokenize_code(code: str) -> list[str]:
    """Tokenize code, replacing every name that its author chose with a placeholder."""
    normalized_tokens = map(_normalize_token, TOKEN_PATTERN.findall(code))
    tokens = []
    for previous, token in pairwise(["", *normalized_tokens]):
        # The author also chooses the attributes of `self`, so `self.x` counts as one name.
        if previous == "self" and token.startswith("."):
            continue
        tokens.append(NAME_PLACEHOLDER if token == "self" else token)
    return tokens


@lru_cache(10_000)
def _normalize_token(token: str) -> str:
    if token[0].isdigit():
        return repr(float(token.replace("_", "")))
    return NAME_PLACEHOLDER if token.isidentifier() and token not in RESERVED_NAMES else token


def _build_ngrams(tokens: list[str]) -> Ngrams:
    return frozenset(zip(*(tokens[start:] for start in range(NGRAM_LENGTH)), strict=False))
