"""Normalize ids, names, numbers and times as the systems, Excel and people write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime

_TEAM_NAME = re.compile(
    r"\b(?:team|groupe?|gruppe|grupp?o|groep|equip[eo]|pair)\b|[组組队隊]"
    r"|^(?:team|group)\w*$|(?:team|group) \d"  # Canvas removes the spaces.
)
_WORD = re.compile(r"\d+|[^\W\d_]+")
_WEEKDAY = re.compile(r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|(?:星期|周).")
_TIME_OF_DAY = re.compile(r"(?P<hour>\d\d?)[:_.]?(?P<minute>\d\d)(?::\d\d)? ?(?P<meridiem>[ap]m)?$")
# No format accepts 01/02/2026, which is ambiguous.
_DATE_FORMATS = ("%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%Y %m %d")


def split_words(text: str) -> list[str]:
    """Split `text` into sequences of letters or of digits, without case and accents."""
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    return _WORD.findall("".join(char for char in decomposed if not unicodedata.combining(char)))


def normalize_header(header: str) -> str:
    """Reduce a column header to its letters and digits, without case and accents."""
    return "".join(split_words(header))


def generate_name_keys(name: str) -> set[str]:
    """Join every rotation of the words of `name`, since the family name may be first or last."""
    words = split_words(name)
    return {"".join(words[index:] + words[:index]) for index in range(len(words))}


def generate_word_ngrams(text: str) -> set[str]:
    """Join every sequence of consecutive words in `text`."""
    words = split_words(text)
    return {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}


def are_names_compatible(first: str, second: str) -> bool:
    """Return whether both may name one person. Either may add a middle name or a team name."""
    return _contains_name(first, second) or _contains_name(second, first)


def _contains_name(text: str, name: str) -> bool:
    if generate_name_keys(name) & generate_word_ngrams(text):
        return True
    name_words = set(split_words(name))
    return bool(name_words) and name_words <= set(split_words(text))


def normalize_id(text: str) -> str:
    """Remove case, spaces, leading zeros and Excel's number formatting from a student id."""
    compact = "".join(unicodedata.normalize("NFKC", text).casefold().split()).removeprefix("#")
    if re.fullmatch(r"\d{1,3}([,.]\d{3}){2,}", compact):  # 2,024,001
        compact = re.sub(r"\D", "", compact)
    number = re.fullmatch(r"""(?:'|=")?0*(\d+)(?:[.,]0+|")?""", compact)  # '007, ="007", 7.0
    return number[1] if number else compact


def find_student_numbers(text: str) -> set[str]:
    """Find `2024001` and `s2024001` in `hw1-s2024001-ann`. Under four digits is too ambiguous."""
    with_letters = re.findall(r"(?<![a-z\d])[a-z]*\d{4,}[a-z]?(?![a-z\d])", text, re.IGNORECASE)
    return {normalize_id(number) for number in with_letters + re.findall(r"\d{4,}", text)}


def is_team_name(name: str) -> bool:
    """Return whether `name` contains a word for "team" in one of several languages."""
    return bool(_TEAM_NAME.search(" ".join(split_words(name))))


def parse_number(cell: str) -> float | None:
    """Parse a number that has a decimal point or a decimal comma.

    Returns:
        The value, or None if `cell` is not a number or is ambiguous, as `1,000` is.
    """
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if grouped := re.fullmatch(r"(-?\d{1,3})([,. '])(\d{3}(?!\2)[.,]\d+)", text):  # 1,000.00
        text = grouped[1] + grouped[3]
    if not re.fullmatch(r"[-+]?(?![1-9],000$)(?:\d+|\d*[.,]\d+)(?:[eE][-+]\d\d)?", text):
        return None
    return float(text.replace(",", "."))


def parse_datetime(text: str) -> datetime | None:
    """Parse `Oct 1, 2026 905 PM`, `Thursday, 1 October 2026, 21:05` or `2026年10月1日 21:05`.

    Returns:
        A time without a zone, or None if `text` is in another format or language.
    """
    text = " ".join(_WEEKDAY.sub("", text.casefold()).split())
    time_of_day = _TIME_OF_DAY.search(text)
    if not time_of_day:
        return None
    date_words = split_words(text[: time_of_day.start()])
    date_text = " ".join(word for word in date_words if word not in "年月日")
    hour = int(time_of_day["hour"])
    if meridiem := time_of_day["meridiem"]:
        hour = hour % 12 + (12 if meridiem == "pm" else 0)
    for date_format in _DATE_FORMATS:
        with suppress(ValueError):
            date = datetime.strptime(date_text, date_format)
            return date.replace(hour=hour, minute=int(time_of_day["minute"]))
    return None
