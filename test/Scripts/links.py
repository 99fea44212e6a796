# RUN: %pytest %s
"""Every relative link in the repository's Markdown leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote

import pytest
from harness import ROOT

# Build folders hold other projects' pages, so only the folders of sources are searched.
FOLDERS = [
    ".ci",
    ".github",
    "bench",
    "cmake",
    "data",
    "docs",
    "examples",
    "include",
    "lib",
    "schemas",
    "test",
    "tools",
    "utils",
]
PAGES = sorted([*ROOT.glob("*.md"), *(page for folder in FOLDERS for page in (ROOT / folder).rglob("*.md"))])


def read_prose(page):
    return re.sub(r"^ *(`{3,}).*?^ *\1 *$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """As GitHub makes them from the headings. A repeated heading gets a number."""
    text, seen = read_prose(page), Counter()
    anchors = set(re.findall(r'<a (?:id|name)="(.*?)"', text))
    for heading in re.findall(r"^#+ (.*)", text, re.MULTILINE):
        words = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).strip().lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


def list_broken_links(page):
    text = re.sub(r"(`+).+?\1", "", read_prose(page))
    links = re.findall(r'(?:\]\(|^\[[^^\]][^\]]*\]: +|\b(?:src|href)=")([^\s)"]+)', text, re.MULTILINE)
    broken = []
    for link in links:
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in list_anchors(target)):
            broken.append(link)
    return broken


def test_planted_faults_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `top-k` op\n# Twice\n# Twice\n```sh\n# comment\n[a](in-a-block.md)\n```\n"
        "[a](#the-top-k-op) [`b`](page.md#twice-1) [c](https://example.com) `[d](in-code.md)`\n"
        '[e](absent.md) [f](#comment) [g](page.md#twice-2) <img src="absent.png">\n[h]: gone.md\n'
    )
    assert list_broken_links(page) == ["absent.md", "#comment", "page.md#twice-2", "absent.png", "gone.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert list_broken_links(page) == []
