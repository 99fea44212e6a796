# REQUIRES: slow
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""The example notebook runs."""

import html
import shutil

import nbformat
from harness import EXAMPLES, page
from nbclient import NotebookClient


def test_the_notebook_runs_and_shows_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    notebook = nbformat.read(folder / "tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()

    shown = [it.get("data", {}).get("text/html", "") for cell in notebook.cells for it in cell.get("outputs", [])]
    options = f"against={folder}/llama-3.1-8b library={folder}/libraries/in-house.toml device=h100"
    expected = page(folder / "qwen3-30b-a3b", options, form="html")
    assert expected in html.unescape(shown[0]) and (folder / "venn.html").read_text() == expected
    assert any("dataframe" in it and "moe.experts_up" in it for it in shown)
