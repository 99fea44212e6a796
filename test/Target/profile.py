# RUN: %python %s
"""A trace made from bundle.json is attributed launch by launch, through metadata.json."""

import json
import os

from harness import TINY, assert_near, checkpoint, run, saved, sites, validate, venn
from tracing import MODEL, in_turn, kineto, profile, refused, times

for options in ["rows=1", "rows=32 tp=2"]:
    folder = saved("").parent
    done = run(MODEL, "-o", os.devnull, f"--rlx-compile={options} output={folder}")
    assert done.returncode == 0, done.stderr
    launches = json.loads((folder / "bundle.json").read_text())["launches"]
    recorded = validate(json.loads((folder / "metadata.json").read_text()))["launches"]
    assert [(a["sites"], a["layer"]) for a in recorded] == [(b["sites"], b["layer"]) for b in launches]
    assert {launch["location"] for launch in recorded} == {"config.json"}

    # Powers of two, so that a sum says which launches are in it.
    step = [("nccl" if "ranks" in launch else launch["kernel"], 2**i) for i, launch in enumerate(launches)]
    trace = kineto(in_turn(step[3:] + step + step + step[:3]))
    evidence = folder / "evidence.json"
    given = f"{options} metadata={folder}/metadata.json"
    found = profile(trace, given)
    assert found["steps"] == 2 and found["attributed_by"] == "metadata" and found["library"] == "rlx"
    assert found["unattributed_us"] == 2 * sum(us for name, us in step if name == "nccl")
    for index, launch in enumerate(launches):
        rows = [row.split("+") for row, us in times(found).items() if int(us) // 2 >> index & 1]
        assert rows == [] if "ranks" in launch else len(rows) == 1 and set(launch["sites"]) <= set(rows[0]), launch
    unfused = venn(MODEL, f"{options} library=rlx cost=bound")["runs"][0]["sites"]
    bound = sum(site["time_us"] for site in unfused if not site["op"].startswith("rlx.all_"))
    assert_near(sum(site["floor_us"] for site in found["sites"]), 2 * bound, 1e-6)

    steady = [(name, 10) for name, _ in step]
    profile(kineto(in_turn(steady)), f"{given} evidence={evidence}")
    measured = sites(venn(MODEL, f"{options} library=rlx evidence={evidence}")["runs"][0])
    assert {measured[site]["class"] for site in ["attn.k", "attn.attend", "ffn.act"]} == {"shared"}

    names = [name for name, _ in steady]
    rows = "".join(f"{name}.kd,{3 * names.count(name)},{30 * names.count(name)},10,10\n" for name in set(names))
    assert profile(saved("Name,Calls,TotalDurationNs,MinNs,MaxNs\n" + rows), given)["steps"] == 3

assert "another model" in profile(trace, given, checkpoint(TINY | {"intermediate_size": 1024}))["warnings"][0]
assert "never has the bundle's" in profile(kineto(in_turn(step[::-1])), given)["warnings"][0]
assert "compiled for multi_seq at 32" in refused(trace, given.replace("rows=32", "rows=2"))
newer = saved('{"schema": "rlx.metadata/2"}')
assert "which this build reads" in refused(trace, f"metadata={newer}")
