# RUN: %python %s
"""The guide's commands run, and show what it says that they do."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import EXAMPLES, ROOT, SCRATCH

work = Path(SCRATCH.name)
shutil.copytree(EXAMPLES, work / "examples")
for block in re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides/bring-up.md").read_text(), re.DOTALL):
    subprocess.run(["sh", "-ec", block], cwd=work, check=True, stdout=subprocess.DEVNULL)
assert re.search(r"`attn.attend` +\| fallback +\|.*\|[^|]* m4-max", (work / "matrix.md").read_text())
assert "head_dim=256 value_dim=256" in (work / "venn.html").read_text()
assert re.search(r"batch 1 \| `attn.attend` \| fallback.*\| native", (work / "changes.md").read_text())


def gate(*arguments):
    return subprocess.run([work / "examples/fork/gate", *arguments], capture_output=True, text=True)


config = work / "examples/new-model/config.json"
config.write_text(config.read_text().replace("160", "176"))
assert "newly fallback: attn.attend" in gate().stderr and gate().returncode == 1
assert gate("accept").returncode == gate().returncode == 0

kernel = work / "examples/fork/kernels/wide_attention.metal"
kernel.write_text("\n\n" + kernel.read_text().replace(", ", ",\r\n\t"))
assert gate().returncode == 0
kernel.write_text(kernel.read_text().replace("160", "96"))
assert re.search(r"kernels.toml:15:\d+: error: .*wide_attention.metal no longer holds", gate().stderr)
kernel.unlink()
assert "wide_attention.metal is not in the source-root" in gate().stderr and gate().returncode == 1
