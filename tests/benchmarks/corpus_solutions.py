"""Assembles complete solutions from the corpus's correct entries, which vary more than styles/."""

import ast
import io
import random
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from itertools import count

from sarsalab.workers.probe import create_module
from tests.benchmarks.baseline_graders import ASSIGNMENT, load_baseline_tests
from tests.benchmarks.notebooks import read_toml
from tests.benchmarks.synthetic_class import CORPUS_DIRECTORY

DEFINITION_LINE = re.compile(r"^ *def .*:$", re.MULTILINE)


def iter_corpus_solutions() -> Iterator[str]:
    """Yield solutions that the baseline tests accept too, so both graders do all their work."""
    directory = CORPUS_DIRECTORY / ASSIGNMENT
    base_source = (directory / "base.py").read_text(encoding="utf-8")
    entry_sources = [
        entry["code"]
        for path in sorted(directory.glob("right_*.toml"))
        for entry in read_toml(path).values()
    ]
    for seed in count():
        shuffled_sources = random.Random(seed).sample(entry_sources, len(entry_sources))
        source = _combine_entries(base_source, shuffled_sources)
        if _is_accepted_by_baseline(source):
            # The comment keeps the grader from reusing one student's result for another.
            yield DEFINITION_LINE.sub(rf"\g<0>  # {seed}", source)


def _combine_entries(base_source: str, entry_sources: list[str]) -> str:
    """Take each entry that redefines no earlier entry's names, and the rest from the base."""
    selected_sources = []
    defined_names: set[str] = set()
    for source in entry_sources:
        names = {node.name for node in ast.parse(source).body if hasattr(node, "name")}
        if defined_names.isdisjoint(names):
            selected_sources.append(source)
            defined_names |= names
    base_statements = [
        ast.unparse(node)
        for node in ast.parse(base_source).body
        if getattr(node, "name", "") not in defined_names
    ]
    return "\n".join(base_statements + selected_sources)


def _is_accepted_by_baseline(source: str) -> bool:
    """Run the fast baseline tests. nbgrader also fails a cell for any output on standard error."""
    test_sources = [test.code for test in load_baseline_tests(include_training=False)]
    with (
        warnings.catch_warnings(action="error"),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            exec("\n".join([source, *test_sources]), vars(create_module("corpus_solution")))
        except Exception:
            return False
    return not stderr.getvalue()
