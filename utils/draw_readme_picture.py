"""Draws docs/venn.png, the README's picture. Takes the build folder; `./dev picture` runs it."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = "against=examples/llama-3.1-8b library=examples/libraries/in-house.toml modes=decode,multi_seq rows=1,128"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder) / "venn.html"
    tool = Path(sys.argv[1]).resolve() / "bin/rlx-opt"
    arguments = ["examples/qwen3-30b-a3b", "-o", "/dev/null", f"--venn-report={OPTIONS} output={report}"]
    subprocess.run([tool, *arguments], cwd=ROOT, check=True)

    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.25)
    page.goto(report.as_uri())
    # The verdict and the diagram, without the sections that lie between them.
    page.evaluate("""() => {
      const figure = document.querySelector("figure");
      figure.style.marginTop = "14px";
      document.querySelector("main").replaceChildren(figure);
      document.querySelectorAll("nav, header > :nth-child(n + 4)").forEach((node) => node.remove());
      document.body.style.padding = "14px";
    }""")
    page.locator("body").screenshot(path=ROOT / "docs/venn.png")
