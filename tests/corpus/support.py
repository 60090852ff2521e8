"""Loads the corpus of correct and incorrect solutions."""

import tomllib
from dataclasses import dataclass

from tests.support import ROOT, make_submission


@dataclass(frozen=True)
class Entry:
    """One solution of the corpus. README.md describes the last three fields."""

    assignment: str
    name: str
    source: str
    about: str
    exercise: str = ""
    mistake: str = ""

    def __str__(self):
        return f"{self.assignment}-{self.name}"

    @property
    def submission(self):
        return make_submission(self.assignment, self.source)


def load_entries(file_prefix):
    """Return the entries of all files whose names start with "right" or with "wrong"."""
    entries = []
    for path in sorted(ROOT.glob(f"tests/corpus/*/{file_prefix}*.toml")):
        base_source = path.with_name("base.py").read_text(encoding="utf-8")
        for name, fields in tomllib.loads(path.read_text(encoding="utf-8")).items():
            source = f"{base_source}\n\n{fields.pop('code')}"
            entries.append(Entry(path.parent.name, f"{path.stem}-{name}", source, **fields))
    return entries
