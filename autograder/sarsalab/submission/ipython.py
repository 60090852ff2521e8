"""Translate IPython syntax to plain Python, preserving every line number."""

import ast
import io
import re
import tokenize
import warnings
from itertools import accumulate

MAX_COMMAS = 50_000  # in one statement
# Parsing an f-string takes time proportional to its field count times its length.
_MAX_FSTRING_COST = 100_000_000
# These two limits keep the time spent on unterminated f-strings linear in the size of a cell.
_MAX_FSTRING_CHARS = 5_000
_MAX_TOKENIZER_FAILURES = 10

_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*(?P<line>%%(?P<name>\w+).*)")
_PYTHON_CELL_MAGICS = {"time", "capture", "prun", "debug"}  # They run their body as Python.
_LINE_MAGIC = re.compile(
    r"(?P<indent>[ \t]*)(?:(?P<target>[\w.]+(?:, ?[\w.]+)*)[ \t]*=[ \t]*)?"
    r"(?P<command>(?:[%!?]|get_ipython\(\)\.\w+\(.*\)$)(?:\\\n|.)*|[\w.]+\?\??[ \t]*$)",
    re.MULTILINE,
)
_RUN_ARGUMENTS = re.compile(r"(?:-\w +)*['\"]?(?P<path>[\w./]+)['\"]? *")
_PYLAB_IMPORTS = "import numpy, numpy as np, matplotlib.pyplot as plt; from numpy import *"

# Matches a string (terminated or not), a comment, a line continuation, a newline or a bracket.
# It does not look inside replacement fields, so it may end an f-string or a t-string early.
TOKEN_PATTERN = re.compile(
    r'''"""(?:[^"\\]+|\\.|"(?!""))*(?:""")?|"(?:[^"\\\n]+|\\.)*"?|'''
    r"""'''(?:[^'\\]+|\\.|'(?!''))*(?:''')?|'(?:[^'\\\n]+|\\.)*'?|"""
    r"#[^\n]*|\\\n|[\n()\[\]{}]",
    re.DOTALL,
)
_INTERPOLATION_PREFIX = re.compile(r"\b(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_STATEMENT_KEYWORD = re.compile(r"(?:def|class|import|lazy import|lazy from) ")


def parse_source(source: str) -> ast.Module | SyntaxError:
    """Parse `source` without raising or emitting warnings.

    Returns:
        The tree, or the syntax error. Source that would take the parser too much time or memory
        counts as a syntax error.
    """
    if source.count(",") > MAX_COMMAS or source.count("{") * len(source) > _MAX_FSTRING_COST:
        return SyntaxError("too long")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error.with_traceback(None)
    except (ValueError, MemoryError, RecursionError):
        return SyntaxError("too deeply nested")


def strip_cell_magic(text: str) -> str:
    """Return the Python code of a cell: the body of `%%time`, but nothing of `%%bash`."""
    match = _CELL_MAGIC.match(text)
    if not match:
        return text
    if match["name"] not in _PYTHON_CELL_MAGICS:
        return ""
    return text[: match.start("line")] + text[match.end("line") :]


def split_logical_lines(text: str) -> list[str]:
    """Split `text` at the newlines outside strings and brackets, and translate line magics.

    Unlike `tokenize`, this continues after an error: a bracket that is never closed is ignored.

    Returns:
        The logical lines. Joined with newlines, they have the same line numbers as `text`.
    """
    scanner = _TokenScanner(text)
    segments: list[str] = []  # lines, except that a multi-line string stays in one segment
    open_brackets: list[int] = []  # the segment index of every open bracket
    # Per segment: +1 for a matched bracket that opens in it, and -1 for one that closes in it.
    depth_changes = [0] * (text.count("\n") + 2)
    segment_start = offset = 0
    while offset <= len(text):
        if offset == segment_start:
            if _STATEMENT_KEYWORD.match(text, offset):
                open_brackets.clear()
            if not open_brackets and (magic := _LINE_MAGIC.match(text, offset)):
                segments.append(_translate_line_magic(magic) + "\n" * magic[0].count("\n"))
                segment_start = offset = magic.end() + 1
                continue
        token, offset = scanner.find_token(offset)
        if token == "\n":
            segments.append(text[segment_start : offset - 1])
            segment_start = offset
        elif token in "([{":
            open_brackets.append(len(segments))
        elif token in ")]}" and open_brackets:
            depth_changes[open_brackets.pop()] += 1
            depth_changes[len(segments)] -= 1

    lines = []
    first_index = 0
    for end_index, depth in enumerate(accumulate(depth_changes[: len(segments)]), 1):
        if depth == 0:
            lines.append("\n".join(segments[first_index:end_index]))
            first_index = end_index
    return lines


def restore_exported_magic(line: str) -> str | None:
    """Return the magic that nbconvert exported as a `get_ipython()` call, if `line` is one."""
    match parse_source(line):
        case ast.Module([ast.Expr(ast.Call(ast.Attribute(attr=method), arguments))]):
            match method, [getattr(argument, "value", None) for argument in arguments]:
                case "run_line_magic", [str(name), str(options)]:
                    return f"%{name} {options}"
                case "run_cell_magic", [str(name), str(options), str(body)]:
                    return f"%%{name} {options}\n{body}"
    return None


class _TokenScanner:
    """Finds `TOKEN_PATTERN` matches, extending f-strings and t-strings to their real end."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._failure_count = 0

    def find_token(self, offset: int) -> tuple[str, int]:
        """Return the next token and its end offset. The end of the text counts as a newline."""
        match = TOKEN_PATTERN.search(self._text, offset)
        if not match:
            return "\n", len(self._text) + 1
        start, end = match.span()
        has_fields = match[0][0] in "\"'" and "{" in match[0]
        if has_fields and self._failure_count < _MAX_TOKENIZER_FAILURES:
            prefix = _INTERPOLATION_PREFIX.search(self._text, max(start - 2, 0), start)
            if prefix:
                source = self._text[start : start + _MAX_FSTRING_CHARS]
                if length := _measure_fstring(source, is_raw="r" in prefix[0].lower()):
                    end = start + length
                else:
                    self._failure_count += 1
        return self._text[start:end], end


def _measure_fstring(source: str, is_raw: bool) -> int | None:
    """Return the length of the f-string whose opening quote starts `source`, if it is valid."""
    # A t-string has the same lexical structure, and Python 3.13 knows only the f prefix.
    prefix = "rf" if is_raw else "f"
    source = prefix + source
    depth = 0
    try:
        with warnings.catch_warnings(action="ignore"):
            for token in tokenize.generate_tokens(io.StringIO(source).readline):
                if token.type == tokenize.FSTRING_START:
                    depth += 1
                elif token.type == tokenize.FSTRING_END:
                    depth -= 1
                if depth == 0:
                    line, column = token.end
                    earlier_lines = source.split("\n", line)[: line - 1]
                    return sum(len(text) + 1 for text in earlier_lines) + column - len(prefix)
    except (tokenize.TokenError, SyntaxError, ValueError):
        return None
    return None


def _translate_line_magic(magic: re.Match[str]) -> str:
    """Return one line of Python for a magic, shell or help line. Most become `pass`."""
    indent, target, command = magic.group("indent", "target", "command")
    if command.startswith("get_ipython"):
        command = restore_exported_magic(command) or ""
    first_line = re.split("[\r\n]", command.replace("\\\n", " "))[0]
    name, _, arguments = first_line.partition(" ")
    if name == "%time" and arguments.strip():
        assignment = f"{target} = " if target else ""
        return f"{indent}{assignment}{arguments.strip()}"
    if name == "%pylab":
        return f"{indent}{_PYLAB_IMPORTS}"
    if name == "%run" and not indent and (script := _RUN_ARGUMENTS.fullmatch(arguments)):
        module_name = script["path"].removeprefix("./").removesuffix(".py").replace("/", ".")
        if all(part.isidentifier() for part in module_name.split(".")):
            return f"from {module_name} import *"
    return f"{indent}pass"
