"""Refresh the generated parts of the docs and data. Usage: generate_docs.py BUILD_DIR [--check]

A block that follows `<!-- excerpt: COMMAND -->` holds what that rlx-opt command prints before its second heading.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from model_table import tabulate_model_types
from reference_examples import add_examples

ROOT = Path(__file__).resolve().parent.parent
EXCERPT = re.compile(r"(<!-- excerpt: rlx-opt (.*?) -->\n)(?:>.*\n)*")


LLAMA = "examples/llama-3.1-8b"
GALLERY = {
    "matmul": (LLAMA, "modes=prefill device=a100-sxm", "mma_bf16_bf16_4096x14336x4096"),
    "wgmma": (LLAMA, "modes=prefill", "wgmma_bf16_bf16_4096x14336x4096"),
    "fused-gemv": (LLAMA, "rows=1", "stream_bf16_bf16_1x4096x6144_add_norm_rope_cache_write"),
    "attention": (LLAMA, "modes=prefill", "attention_wgmma_bf16_bf16_4096x32x128"),
    "warp-specialised-gemm": (os.devnull, "spec=examples/specs/warp-specialised-gemm.json", "warp-specialised-gemm"),
}


def quote_excerpt(build: Path, arguments: str) -> str:
    command = [str(build / "bin/rlx-opt"), *shlex.split(arguments)]
    report = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    opening = report.split("\n## ")[0].replace("# ", "### ", 1)
    return "".join(f"> {line}".rstrip() + "\n" for line in opening.splitlines())


def draw_kernel(build: Path, model: str, options: str, kernel: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        drawing = f"--rlx-kernel-diagram=output={folder} cache={os.devnull} {options}"
        subprocess.run([build / "bin/rlx-opt", model, "-o", os.devnull, drawing], cwd=ROOT, check=True)
        return (Path(folder) / f"{kernel}.svg").read_text()


def generate(build: Path) -> dict[Path, str]:
    pages = {
        page: EXCERPT.sub(lambda found: found[1] + quote_excerpt(build, found[2]), page.read_text())
        for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    }
    for page in (build / "docs").glob("*.md"):
        text = re.sub(r"\n{3,}", "\n\n", add_examples(page.read_text().replace("[TOC]", "")))
        pages[ROOT / "docs/reference" / page.name] = text.strip() + "\n"
    pages[ROOT / "docs/reference/model-types.md"] = tabulate_model_types()
    pages[ROOT / "data/libraries/rlx.toml"] = subprocess.check_output([build / "bin/rlx-manifest"], text=True)
    for name, drawing in GALLERY.items():
        pages[ROOT / f"docs/gallery/{name}.svg"] = draw_kernel(build, *drawing)
    return pages


def main(build: Path, check: bool) -> None:
    for page, text in generate(build).items():
        if page.exists() and page.read_text() == text:
            continue
        if check:
            sys.exit(f"{page.relative_to(ROOT)} is stale; run ./dev docs")
        page.parent.mkdir(exist_ok=True)
        page.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), "--check" in sys.argv)
