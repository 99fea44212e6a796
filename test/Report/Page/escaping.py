# REQUIRES: browser
# RUN: %pytest %s
"""The user's text stays text, as GitHub's own parser, Chromium and an XML parser read it."""

import json
import os
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest
from browser import chromium, figures, html, opened
from harness import run, saved, venn

PLAIN = {"document", "heading", "paragraph", "text", "code", "strong", "list", "item"}
PLAIN |= {"table", "table_header", "table_row", "table_cell"}
TEXTS = ["a|b", "`x`", "<script>alert(1)</script>", "two\nlines", "*a* _b_ ~c~", "[l](u) ![i](u)", "a\\|b\\", "&amp;"]
TEXTS += ["# h", "- item", "1. item", "> quote", "www.example.com http://example.com", "é漢"]
TEXTS += ['" onclick="x', "</title></svg>", "]]><!--", "{0}"]


def inputs(name, note):
    """A model in which everything is called `name`, and the options for a library with the note."""
    literal = "".join(f"\\{byte:02X}" for byte in name)
    model = saved(f"""
      func.func @main(%x: tensor<?x8xbf16>) attributes {{
          rlx.model = #rlx.model<name = "{literal}", type = "{literal}", assumptions = ["{literal}"]>}} {{
        %0 = rlx.add %x, %x {{site = #rlx.site<"{literal}">}} : tensor<?x8xbf16>
        return
      }}""")
    manifest = f"""
      schema = "rlx.library/1"
      name = "lib"
      version = "1"
      family = [{{ id = "add", op = "rlx.add", point = [{{ source = "add.cu" }}] }}]
      per_row = [{{ sites = "*", source = "loop.py", note = {json.dumps(note)} }}]"""
    return model, f"library={saved(manifest, 'lib.toml')} against={model} modes=multi_seq rows=16"


def render(text):
    model, options = inputs(text.encode(), text)
    report = venn(model, options)
    assert report["runs"][0]["sites"][0]["site"] == report["flags"][0]["note"] == report["target"]["name"] == text
    markdown = run(model, "-o", os.devnull, f"--venn-report=output=- {options}", check=True).stdout
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
    done = subprocess.run(["cmark-gfm", "-t", "xml", *extensions], input=markdown.encode(), capture_output=True)
    return [(node.tag.split("}")[1], node) for node in ElementTree.fromstring(done.stdout).iter()]


def contents(nodes, tag):
    leaves = {"text", "code"}
    return [
        "".join(leaf.text or "" for leaf in node.iter() if leaf.tag.split("}")[1] in leaves)
        for name, node in nodes
        if name == tag
    ]


@pytest.fixture(scope="module")
def reference():
    return render("NAME")


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_markdown(reference, text):
    nodes = render(text)
    assert {name for name, _ in nodes} <= PLAIN
    for tag in ["heading", "item", "table_cell"]:
        assert contents(nodes, tag) == [part.replace("NAME", text) for part in contents(reference, tag)], (text, tag)


def browse(browser, text):
    """Every element of the page: its tag, its attributes' names and, if it has no children, its text."""
    with opened(browser, html(*inputs(text.encode(), text))) as page:
        return page.locator("*").evaluate_all(
            """all => all.map((node) => [
              node.tagName,
              node.getAttributeNames().filter((name) => name != "class"),
              node.children.length ? "" : node.textContent,
            ])"""
        )


def drawn(name):
    """The labels and tooltips of the pictures."""
    pictures = figures(html(*inputs(name, "")))
    return [node.text for picture in pictures for node in picture.iter() if node.tag.endswith(("}text", "}title"))]


def shows(found, text):
    """A label may be cut short."""
    return found == text or (found.endswith("…") and text.startswith(found[:-1]))


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def elements(browser):
    return browse(browser, "NAME")


@pytest.fixture(scope="module")
def labels():
    return drawn(b"NAME")


def test_the_name_reaches_every_kind_of_element(elements):
    assert {"TITLE", "H1", "TD", "CODE", "LI", "text", "title"} <= {tag for tag, _, text in elements if "NAME" in text}


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_html(browser, elements, text):
    for found, (tag, names, content) in zip(browse(browser, text), elements, strict=True):
        assert found[:2] == [tag, names] and shows(found[2], content.replace("NAME", text)), found


@pytest.mark.parametrize("text", TEXTS)
def test_text_stays_text_in_svg(labels, text):
    for found, label in zip(drawn(text.encode()), labels, strict=True):
        assert shows(found, label.replace("NAME", text)), found


@pytest.mark.parametrize(
    "name, shown",
    [
        pytest.param(b"a\xffb", "a\ufffdb", id="invalid-utf-8"),
        pytest.param(b"\x00\x1b\r", "␀␛␍", id="control-characters"),
        pytest.param("\x7f\x85\uffff".encode(), "\ufffd" * 3, id="not-printable"),
    ],
)
def test_what_xml_forbids_is_replaced(labels, name, shown):
    assert drawn(name) == [label.replace("NAME", shown) for label in labels]
