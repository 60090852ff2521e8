"""Recognizes a rubric in a source cell, for the manual grading page and the students' solutions."""

import re

NUMBER_PATTERN = r"\d+(?:[.,]\d+)?"
# "- 3: criterion" or "- 3 分：criterion", with any indented continuation lines.
RUBRIC_ITEM = re.compile(
    rf"^[-*+] +\**(?P<points>[-+−]?{NUMBER_PATTERN}) *(?:分|points?|pts?|marks?)?\** *[:：]\**"
    r"(?P<criterion>.*(?:\n+[ \t]+\S.*)*)",
    re.MULTILINE | re.IGNORECASE,
)
_TITLE_WORDS = (
    r"(?:(?:(?:grading|marking|scoring) +)?rubrics?\b"
    r"|(?:mark|marking|grading|scoring) +(?:scheme|guide|guidelines?|criteria|notes?|key)\b"
    r"|(?:grading|marking|scoring)(?= *(?:[:：(*]|\.\*|$))"
    r"|(?:评分|给分|打分|评阅)(?:标准|细则|要点|说明|参考|(?= *[:：（*]|$)))"
)
# A line that starts with a title, or the rest of a line from a title in bold.
RUBRIC_TITLE = re.compile(
    rf"(?:^(?:<\w+>|[^\w\n]|_)*|\*\*){_TITLE_WORDS}.*", re.MULTILINE | re.IGNORECASE
)
_MODEL_ANSWER_TITLE = r"^[^\w\n]*(?:model answer|参考答案)"
_MARKDOWN_RUBRIC = re.compile(
    rf"{RUBRIC_TITLE.pattern}(?s:.*?)(?={_MODEL_ANSWER_TITLE}|\Z)", re.MULTILINE | re.IGNORECASE
)
_COMMENT_RUBRIC = re.compile(
    rf"^[ \t]*#[^\w\n]*{_TITLE_WORDS}.*(?:\n[ \t]*#.*)*\n?", re.MULTILINE | re.IGNORECASE
)
_HTML_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def remove_markdown_rubric(text: str) -> str:
    """Remove all but the model answer from the Markdown of a solution.

    Returns:
        `text` without HTML comments, rubric items, and everything from a rubric's title to a model
        answer's title or the end. A rubric can therefore also be a table or prose.
    """
    return RUBRIC_ITEM.sub("", _MARKDOWN_RUBRIC.sub("", _HTML_COMMENT.sub("", text)))


def remove_comment_rubric(code: str) -> str:
    """Remove each block of comment lines that starts with a rubric's title."""
    return _COMMENT_RUBRIC.sub("", code)
