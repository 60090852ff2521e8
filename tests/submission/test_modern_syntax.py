"""Student code may use the syntax of Python 3.12 to 3.15."""

import pytest

from sarsalab.submission import Submission, split_logical_lines
from tests.submission.support import CORRECT, EXERCISES, USES_K, call_cliff_step, run_program

# Every snippet sets K to 42. The word SLOW marks statements that the program must not include.
SNIPPETS = {
    "nested quotes": 'D = {"(": 42}\nK = int(f"{D["("]}")',
    "nested quotes around a hash": 'D = {"#": 42}\nK = max(0, int(f"{D["#"]}"),\n0)',
    "multi-line field": 'N = 142\nK = int(f"{\nN\n% 100  # a " in a comment\n!r}")',
    "nested triple quotes": 'K = int(f"""{len("""\n%a\n""") + 38}""")',
    "backslash in a field": 'K = int(rf"{"\\n".join(["42"])}")',
    "template string": 'D = {"[": 42}\nK = t"{\nD["["]\n!r}".values[0]',
    "type statement": "class Cell: n = 42\ntype Alias = Cell\nK = Alias.__value__.n",
    "alias above its value": "type Alias = Cell\nclass Cell: n = 42\nK = Alias.__value__.n",
    "type statement that overwrites": "Alias = SLOW\ntype Alias = int\nK = Alias.__value__(42)",
    "generic alias": "T = SLOW\ntype Row[T] = list[T]\nK = Row.__value__([42])[0]",
    "generic function": "T = SLOW\ndef get[T: int = int](x: T): return T and x\nK = get(42)",
    "generic class": (
        "T = SLOW\nclass Row[T](list[T]):\n    def get(self): return T and 42\nK = Row().get()"
    ),
    "except without parentheses": (
        "class Stop(Exception): pass\ntry:\n    raise Stop\nexcept KeyError, Stop:\n    K = 42"
    ),
    "except star": "N = 41\ntry:\n    pass\nexcept* KeyError:\n    N = 0\nelse:\n    K = N + 1",
    "lazy import": "lazy import math, absent\nK = math.floor(42.5)",
    "lazy from": "lazy from math import floor as down\nK = down(42.5)",
    "unpacking in a comprehension": "R = [[40], [2]]\nK = sum([*row for row in R])",
    "unpacking in a dict comprehension": "R = [{0: 42}]\nK = {**row for row in R}[0]",
}
# A magic or a syntax error makes the cell go through `split_logical_lines` instead of `ast` alone.
CELL_PREFIXES = {"plain": "", "magic": "%matplotlib inline\n", "syntax error": "x = = 1\n"}


@pytest.mark.parametrize("prefix", CELL_PREFIXES.values(), ids=CELL_PREFIXES)
@pytest.mark.parametrize("snippet", SNIPPETS.values(), ids=SNIPPETS)
def test_program_includes_only_the_dependencies_of_new_syntax(snippet, prefix):
    submission = Submission.from_cells([f"{prefix}{snippet}\n{USES_K}\nprint(SLOW)"], EXERCISES)
    assert not any("SLOW" in item.source for item in submission.get_program(["cliff_step"]))
    assert run_program(submission).failures == []
    assert call_cliff_step(submission) == 42


@pytest.mark.parametrize(
    "statement",
    [
        'x = f"{d["("]} 值"',
        'x = f"值{\n值\n}值" + f"{\n1}"',
        'x = T"{\ny\n!r}"',
        'x = f"{{"',
        'x = "{"',
    ],
)
def test_interpolated_string_is_one_logical_line(statement):
    assert split_logical_lines(f"{statement}\ny = ')'\nz") == [statement, "y = ')'", "z"]


@pytest.mark.parametrize("line", ['print(f"{x")', 'x = f"{y', 'x = f"{\n' * 2_000], ids=len)
def test_unterminated_fstring_does_not_hide_later_statements(line):
    assert call_cliff_step(Submission.from_cells([f"{line}\n{CORRECT}"], EXERCISES)) == 42
