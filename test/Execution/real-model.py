# REQUIRES: oracle, hub
# RUN: %python %s %oracle %S/Inputs/generate.py HuggingFaceTB/SmolLM2-135M-Instruct
"""Real weights give transformers' 16 greedy tokens."""

import subprocess
import sys

from running import rlx_run

folder, prompt, expected = subprocess.run(
    sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True
).stdout.splitlines()
done = rlx_run(folder, f"--tokens={prompt}", "--generate=16")
assert expected.count(",") == 15 and done.stdout == expected + "\n", (expected, done)

# The prompt and then one step of decode, through the kernels.
done = rlx_run(folder, f"--tokens={prompt}", "--generate=2", "--on=emulator")
assert done.stdout.strip().split(",") == expected.split(",")[:2], (expected, done)
