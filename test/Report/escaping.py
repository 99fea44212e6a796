# RUN: %python %s
"""The user's text stays text, as GitHub's own parser reads it."""

import os
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

from harness import SCRATCH, run, venn

PLAIN = {"document", "heading", "paragraph", "text", "code", "strong", "list", "item"}
PLAIN |= {"table", "table_header", "table_row", "table_cell"}
TEXTS = ["a|b", "`x`", "<script>alert(1)</script>", "two\nlines", "*a* _b_ ~c~", "[l](u) ![i](u)", "a\\|b\\", "&amp;"]
TEXTS += ["# h", "- item", "1. item", "> quote", "www.example.com http://example.com", "é漢"]


def render(text):
    literal = "".join(f"\\{byte:02X}" for byte in text.encode())
    model = Path(SCRATCH.name) / "model.mlir"
    model.write_text(f"""
      func.func @main(%x: tensor<?x8xbf16>) attributes {{
          rlx.model = #rlx.model<name = "{literal}", type = "{literal}", assumptions = ["{literal}"]>}} {{
        %0 = rlx.add %x, %x {{site = #rlx.site<"{literal}">}} : tensor<?x8xbf16>
        return
      }}""")
    assert venn(model)["runs"][0]["sites"][0]["site"] == text
    markdown = run(model, "-o", os.devnull, "--venn-report=output=-", check=True).stdout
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


reference = render("NAME")
for text in TEXTS:
    nodes = render(text)
    assert {name for name, _ in nodes} <= PLAIN, text
    for tag in ["heading", "item", "table_cell"]:
        assert contents(nodes, tag) == [part.replace("NAME", text) for part in contents(reference, tag)], (text, tag)
