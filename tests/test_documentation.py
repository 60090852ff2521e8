"""The manual's links, and the paths in its code map, refer to things that exist."""

import re

import pytest

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tests/corpus/README.md"])


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_architecture_names_existing_paths():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`((?:[a-z0-9_]+/)*[a-z0-9_]+\.py)`", text)
    package = ROOT / "autograder/sarsalab"
    assert paths
    assert [
        path for path in paths if not ((package / path).exists() or (ROOT / path).exists())
    ] == []
