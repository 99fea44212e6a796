# RUN: %pytest %s
"""The guide's commands run, and show what it says that they do."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import EXAMPLES, ROOT, SCRATCH


@pytest.fixture(scope="module")
def followed():
    """The folder in which the guide's commands have run."""
    work = Path(SCRATCH.name)
    shutil.copytree(EXAMPLES, work / "examples")
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides/bring-up.md").read_text(), re.DOTALL):
        subprocess.run(["sh", "-ec", block], cwd=work, check=True, stdout=subprocess.DEVNULL)
    return work


@pytest.fixture
def work(followed, tmp_path):
    return shutil.copytree(followed, tmp_path / "work")


def test_matrix_shows_the_fallback(work):
    assert re.search(r"`attn.attend` +\| fallback +\|.*\|[^|]* m4-max", (work / "matrix.md").read_text())


def test_venn_shows_the_padded_head(work):
    assert "head_dim=256 value_dim=256" in (work / "venn.html").read_text()


def test_changes_show_the_new_kernel(work):
    assert re.search(r"batch 1 \| `attn.attend` \| fallback.*\| native", (work / "changes.md").read_text())


def gate(work, *arguments):
    return subprocess.run([work / "examples/fork/gate", *arguments], capture_output=True, text=True)


def test_gate_fails_on_a_new_fallback_until_it_is_accepted(work):
    config = work / "examples/new-model/config.json"
    config.write_text(config.read_text().replace("160", "176"))
    assert "newly fallback: attn.attend" in gate(work).stderr and gate(work).returncode == 1
    assert gate(work, "accept").returncode == gate(work).returncode == 0


def test_gate_follows_the_source_of_a_kernel(work):
    kernel = work / "examples/fork/kernels/wide_attention.metal"
    kernel.write_text("\n\n" + kernel.read_text().replace(", ", ",\r\n\t"))
    assert gate(work).returncode == 0
    kernel.write_text(kernel.read_text().replace("160", "96"))
    assert re.search(r"kernels.toml:15:\d+: error: .*wide_attention.metal no longer holds", gate(work).stderr)


def test_gate_fails_when_a_source_is_gone(work):
    kernel = work / "examples/fork/kernels/wide_attention.metal"
    kernel.unlink()
    assert "wide_attention.metal is not in the source-root" in gate(work).stderr and gate(work).returncode == 1
