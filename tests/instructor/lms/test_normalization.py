"""Parsing of numbers, times and student ids."""

from datetime import datetime

import pytest

from sarsalab.instructor.lms import find_student, parse_number
from sarsalab.instructor.lms.normalization import parse_datetime


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[(cell, 8.5) for cell in ("8.5", "8,5", "\xa08.50 ", "８．５", "+8.5", "8.50E+00")],
        *[(cell, 1000) for cell in ("1000", "1,000.00", "1.000,00", "1\xa0000,0")],
        ("−2", -2),
        *[(cell, None) for cell in ("", "1,000", "1,000,000", "nan", "1e3", "8/10", "50%")],
    ],
)
def test_parse_number_accepts_only_unambiguous_formats(cell, expected):
    assert parse_number(cell) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Oct 1, 2026 905 PM",
        "Thursday, 1 October 2026, 9:05 PM",
        "1 October 2026, 21:05",
        "2026年10月1日 星期四 21:05",
        "2026-10-01 21:05:00",
    ],
)
def test_parse_datetime_accepts_lms_formats(text):
    assert parse_datetime(text) == datetime(2026, 10, 1, 21, 5)


@pytest.mark.parametrize("text", ["-", "", "01/10/2026 21:05", "1 October 2026", "Oct 1 2026 2575"])
def test_parse_datetime_returns_none_for_ambiguous_or_invalid_text(text):
    assert parse_datetime(text) is None


def test_find_student_returns_only_a_unique_match():
    ids = ["007", "08", "8", "Ann"]
    matches = [find_student(text, ids) for text in ("7.0", " ann ", "8", "008", "9", "")]
    assert matches == ["007", "Ann", "8", None, None, None]
