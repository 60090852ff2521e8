"""Hints for typing mistakes, such as indentation, that hide an exercise from Python."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from sarsalab.engine.answer_key import Mistake
from sarsalab.engine.diagnostics.error_messages import quote_source_line
from sarsalab.i18n import Text, join_lines
from sarsalab.submission import Submission, SyntaxProblem, split_logical_lines

FULL_WIDTH = Mistake(
    "full_width_punctuation",
    Text(
        "This line has a full-width or curly character, such as `：`, `，`, `（` or `“`. "
        "Switch your keyboard to English, and type the half-width one: "
        '`:`, `,`, `(` or `"`. The same goes for spaces.',
        "这一行里有全角（中文）字符，例如 `：`、`，`、`（` 或 `“`。请把输入法切换到英文，"
        '改用半角的 `:`、`,`、`(` 或 `"`。空格也必须是半角的。',
    ),
)
INDENTATION = Mistake(
    "indentation",
    Text(
        "The indentation is wrong here. Indent each block four spaces more than the line that "
        "opens it: a method's `def` within its `class`, and a body within its `def`.",
        "这里的缩进不对。每个代码块都要比引出它的那一行多缩进四个空格："
        "方法的 `def` 比 `class` 多一级，函数体又比 `def` 多一级。",
    ),
)
BODY_NOT_INDENTED = Mistake(
    "body_not_indented",
    Text(
        "Your code stands outside the function, as it is not indented further than the `def`. "
        "Select its lines and press Tab, until they begin where the docstring does.",
        "你的代码没有比 `def` 多缩进一级，所以不在函数里面。"
        "请选中这些行并按 Tab 键，让它们与文档字符串对齐。",
    ),
)
METHOD_OUTSIDE_CLASS = Text(
    "This `def` stands outside `{class_name}`, so Python does not see it as a method. Indent it, "
    "with its body, like the other methods:",
    "这个 `def` 在 `{class_name}` 的外面，所以 Python 不会把它当作方法。"
    "请把它连同函数体一起缩进，与其他方法对齐：",
)

# How a `SyntaxError` names full-width punctuation, the ideographic space and curly quotes.
_FULL_WIDTH_PATTERN = re.compile(r"U\+(?:FF[0-5].|30[01].|201[89CD])")
_DEF_PATTERN = re.compile(r"\s*def (?P<name>\w+)\s*\((?P<rest>.*)", re.DOTALL)
_DEFINITION_START_PATTERN = re.compile(r"\s*(?:def |class |@)")


class _LogicalLine(NamedTuple):
    number: int
    text: str

    @property
    def indentation(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def classify_syntax_error(problem: SyntaxProblem) -> Mistake | None:
    """Return the typing mistake that a syntax error's message indicates, if any."""
    if _FULL_WIDTH_PATTERN.search(problem.message):
        return FULL_WIDTH
    if "indented block after function" in problem.message:
        return BODY_NOT_INDENTED
    return INDENTATION if "indent" in problem.message else None


def find_unindented_body(submission: Submission, exercise: str) -> SyntaxProblem | None:
    """Find a function body that is indented too little, and so lies outside its `def`.

    Returns:
        The first such line in the last cell that defines the exercise, or None.
    """
    name = exercise.rpartition(".")[2]
    defining_cells = [
        cell
        for cell in submission.cells
        if cell.is_code and re.search(rf"(?:def|class) {name}\b", cell.text)
    ]
    if not defining_cells:
        return None
    cell = defining_cells[-1]
    lines = list(_iter_code_lines(cell.text, cell.line))
    for index, parameters in _find_function_headers(lines, name):
        header = lines[index]
        following_lines = takewhile(
            lambda line: not _DEFINITION_START_PATTERN.match(line.text), lines[index + 1 :]
        )
        outside_lines = [line for line in following_lines if line.indentation <= header.indentation]
        if not outside_lines:
            continue
        first_line = outside_lines[0]
        has_return = any(re.match(r"\s*return\b", line.text) for line in outside_lines)
        if has_return or (
            not submission.is_attempted(exercise)
            and first_line.indentation == header.indentation
            and _is_function_body(outside_lines, name, parameters)
        ):
            text = first_line.text.partition("\n")[0]
            return SyntaxProblem(cell.origin, first_line.number, text, "")
    return None


def explain_unindented_method(submission: Submission, exercise: str) -> Text | None:
    """Return a note if a method's last `def` is unindented and never assigned to its class."""
    class_name, _, method = exercise.partition(".")
    if not method:
        return None
    cells = [cell for cell in submission.cells if cell.is_code]
    if any(re.search(rf"\.{method} *=|setattr\(", cell.text) for cell in cells):
        return None
    header_pattern = re.compile(rf"^(?P<indentation> *)def {method}\(\s*self.*", re.MULTILINE)
    for cell in reversed(cells):
        headers = list(header_pattern.finditer(cell.text))
        if not headers:
            continue
        header = headers[-1]
        if header["indentation"]:
            return None
        line_number = cell.line + cell.text.count("\n", 0, header.start())
        return join_lines(
            METHOD_OUTSIDE_CLASS.format(class_name=class_name),
            quote_source_line(cell.origin, line_number, header[0]),
        )
    return None


def _is_function_body(lines: Sequence[_LogicalLine], name: str, parameters: set[str]) -> bool:
    """Distinguish a body, which uses the parameters, from test code, which calls the function."""
    identifiers = {word for line in lines for word in re.findall(r"\w+", line.text)}
    if name in identifiers:
        return False
    return "self" in identifiers or len(identifiers & parameters) > 1


def _iter_code_lines(source: str, first_line_number: int) -> Iterator[_LogicalLine]:
    """Yield the logical lines that are neither blank nor comments."""
    line_number = first_line_number
    for text in split_logical_lines(source):
        if text.strip() and not text.lstrip().startswith("#"):
            yield _LogicalLine(line_number, text)
        line_number += text.count("\n") + 1


def _find_function_headers(
    lines: Sequence[_LogicalLine], name: str
) -> Iterator[tuple[int, set[str]]]:
    """Yield the index and parameters of the function `name`, or of each method of that class."""
    is_inside_class = False
    for index, line in enumerate(lines):
        if line.indentation == 0:
            is_inside_class = bool(re.match(rf"class {name}\b", line.text))
        header = _DEF_PATTERN.match(line.text)
        if header and (is_inside_class or header["name"] == name):
            parameter_list = header["rest"].rpartition(")")[0]
            yield index, set(re.findall(r"(?:^|,)\s*(\w+)", parameter_list))
