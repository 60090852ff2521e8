"""Read a submission and extract the statements that each exercise needs.

Nothing in this package executes student code. docs/submissions.md states the rules.

    filesystem, file_listing, formats      a path -> its files -> their cells
    candidates, file_selection             those files -> the file to grade
    ipython, cells, statements             cells -> top-level statements
    statement_kinds, name_usage, scopes    what one statement is, and which names it uses
    helper_modules, import_setup           the student's own modules
    packages                               the modules that are never the student's
    side_effects, bindings                 which statements give a name its value
    slicing, submission                    an exercise -> its snapshots -> the statements to run
"""

from sarsalab.submission.errors import UnreadableError
from sarsalab.submission.file_selection import find_submissions, read_submission
from sarsalab.submission.ipython import TOKEN_PATTERN, parse_source, split_logical_lines
from sarsalab.submission.models import (
    Dependencies,
    Statement,
    SubmittedCell,
    SyntaxProblem,
    localize_origin,
)
from sarsalab.submission.submission import Submission

__all__ = [
    "TOKEN_PATTERN",
    "Dependencies",
    "Statement",
    "Submission",
    "SubmittedCell",
    "SyntaxProblem",
    "UnreadableError",
    "find_submissions",
    "localize_origin",
    "parse_source",
    "read_submission",
    "split_logical_lines",
]
