"""Every message, check title and hint has a Chinese translation with the same placeholders."""

import ast
import re
from string import Formatter

import pytest

from tests.support import BUNDLED_ASSIGNMENTS, ROOT, get_known_mistakes

CHINESE_CHARACTER = re.compile("[\u4e00-\u9fff]")


def find_placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_text_in_the_source_is_translated():
    texts = [
        (path.name, *(argument.value for argument in node.args))
        for path in ROOT.glob("autograder/**/*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Text"
        if all(isinstance(argument, ast.Constant) for argument in node.args)
        if node.args and node.args[0].value
    ]
    assert len(texts) > 100
    for file_name, english, chinese in texts:
        assert find_placeholders(english) == find_placeholders(chinese), (file_name, english)
        has_prose = re.search(r"\b[a-z]{3,} [a-z]{3,}", re.sub(r"{.*?}", "", english))
        assert CHINESE_CHARACTER.search(chinese) or not has_prose, (file_name, english)


@pytest.mark.parametrize(
    "assignment", list(BUNDLED_ASSIGNMENTS), ids=lambda assignment: assignment.name
)
def test_every_check_and_mistake_is_translated(assignment):
    titles = [
        check.title
        for exercise in assignment.exercises
        for check in assignment.load_checks(exercise.name)
    ]
    hints = [
        mistake.hint
        for mistakes in get_known_mistakes(assignment.name).values()
        for mistake in mistakes
    ]
    for text in titles + hints:
        assert CHINESE_CHARACTER.search(text.zh) and not CHINESE_CHARACTER.search(text.en), text
