"""Records for the parts of a student's code, with their source locations."""

import re
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from sarsalab.i18n import Text
from sarsalab.submission.statement_kinds import StatementKind
from sarsalab.submission.statements import ParsedStatement


class SubmittedCell(TypedDict):
    """A notebook cell in nbformat 4's layout. Fields of type `object` are not validated."""

    cell_type: Literal["code", "markdown", "raw"]
    source: str
    metadata: dict[str, object]
    id: NotRequired[object]
    attachments: NotRequired[object]
    outputs: NotRequired[object]


@dataclass(frozen=True)
class Cell:
    """The text of a notebook cell, or of a section of a script."""

    origin: str  # "cell 7" or "helpers.py"
    text: str
    line: int = 1  # number of the first line within the origin
    is_code: bool = True  # False for markdown and raw cells


@dataclass(frozen=True)
class Statement:
    """The source of a top-level statement, with the origin and line at which it starts."""

    origin: str
    line: int
    source: str


@dataclass(frozen=True)
class SyntaxProblem:
    """A syntax error, with line numbers relative to its origin."""

    origin: str
    line: int
    text: str  # the offending source line
    message: str


@dataclass(frozen=True)
class Dependencies:
    """The statements and libraries that an exercise depends on."""

    statements: list[Statement]  # as the student wrote them, from any file
    libraries: list[str]  # imported packages that are neither the student's nor always installed
    problems: list[SyntaxProblem]


class IndexedStatement:
    """A parsed statement with its index and its effects in one submission.

    `Bindings` fills in `index`, `mutated_names` and `is_stub` and extends `bound_names`, because
    they depend on the other statements.

    Attributes:
        is_fallback: Whether the statement only supplies names that no earlier code has bound, as
            code in a markdown cell does.
        bound_names: The global names that it binds, directly or through functions that it calls.
        mutated_names: The global names whose objects it mutates, also through aliases and calls.
    """

    def __init__(self, parsed: ParsedStatement, statement: Statement, is_fallback: bool) -> None:
        self.statement = statement
        self.is_fallback = is_fallback
        self.source = parsed.source
        self.structure = parsed.structure
        self.kind = parsed.structure.kind
        self.names = parsed.names
        self.error = parsed.error

        self.index = 0
        self.bound_names = set(parsed.names.bound_names)
        self.mutated_names: set[str] = set()
        self.is_stub = False

    @property
    def written_names(self) -> set[str]:
        """The global names that the statement binds or mutates."""
        return self.bound_names | self.mutated_names

    def is_overwriting(self, name: str) -> bool:
        """Return whether the statement always discards the previous value of `name`."""
        if self.kind is StatementKind.LOOP:
            return name in self.names.loop_variables
        if self.kind in (StatementKind.OTHER, StatementKind.UNPARSABLE):
            return False  # The binding may be in a branch that does not run.
        return name in self.names.bound_names


def localize_origin(origin: str) -> Text:
    """Translate an origin such as "cell 7". A file name is the same in both languages."""
    if not re.fullmatch(r"cell \d+(?: to cell \d+)?", origin):
        return Text(origin)
    return Text(origin, origin.replace("to cell", "至").replace("cell", "单元格"))
