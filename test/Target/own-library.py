# REQUIRES: shared-data, slow
# RUN: %python %s
"""`library=rlx` lacks a kernel exactly where --rlx-compile does."""

import os

from harness import EXAMPLES, SCRATCH, SHARED, run, venn

cases = [(config, "") for config in sorted((SHARED / "configs").iterdir()) if config.is_dir()]
cases += [(EXAMPLES / "llama-3.1-8b", f"kv-dtype={kv}") for kv in ("fp8", "fp8e5m2", "f32", "int8/token", "nvfp4/g16")]
cases += [
    (EXAMPLES / "mixtral-8x7b", f"precision=*:{formats}")
    for formats in ("int2/g64", "int3/g64", "nf4/g64", "int8/channel:int8/token", "mxfp4/g32:mxfp8/g32")
]
outcomes = set()
for model, options in cases:
    (step,) = venn(model, f"library=rlx device=m4-max modes=decode {options}")["runs"]
    lacking = [site["site"] for site in step["sites"] if site["outcome"] not in ("native", "fallback")]
    done = run(model, "-o", os.devnull, f"--rlx-compile=device=m4-max output={SCRATCH.name} {options}")
    assert done.returncode == bool(lacking), (model, options, lacking, done.stderr[:500])
    assert not lacking or any(f" {site}: " in done.stderr for site in lacking), (model, lacking, done.stderr[:500])
    outcomes.add(done.returncode)
assert outcomes == {0, 1}
