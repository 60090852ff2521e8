"""Student-facing text in English and Chinese."""

from dataclasses import dataclass
from typing import Literal, Self

Language = Literal["en", "zh"]
LANGUAGES: tuple[Language, ...] = ("en", "zh")


@dataclass(frozen=True)
class Text:
    """A message and its translation. `text[language]` returns the string for one language.

    Attributes:
        en: The English text.
        zh: The Chinese text. If it is empty, the English text is used.
    """

    en: str
    zh: str = ""

    def __getitem__(self, language: Language) -> str:
        return self.zh if language == "zh" and self.zh else self.en

    def format(self, **values: object) -> Self:
        """Fill the `{placeholders}` in both languages. A `Text` value is localized to match."""

        def format_language(language: Language) -> str:
            localized = {name: _localize_value(value, language) for name, value in values.items()}
            return self[language].format(**localized)

        return type(self)(format_language("en"), format_language("zh"))


def join_lines(*parts: Text | str) -> Text:
    """Join the nonempty parts with newlines. A `str`, such as code, is used in both languages."""

    def join_language(language: Language) -> str:
        return "\n".join(_localize_value(part, language) for part in parts if part)

    return Text(join_language("en"), join_language("zh"))


def _localize_value[T](value: Text | T, language: Language) -> str | T:
    return value[language] if isinstance(value, Text) else value
