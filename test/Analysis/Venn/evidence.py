# RUN: %python %s
"""A measurement counts for its own library, device, op, parameters and run, and nothing else."""

import json

from harness import TINY, assert_near, checkpoint, refusal, run, saved, sites, validate, venn

MODEL = checkpoint(TINY)
# The manifest has no evidence of its own for this device.
OPTIONS = "device=rtx-4090 cost=bound rows=1 modes=decode context=512"
BEFORE = sites(venn(MODEL, OPTIONS)["runs"][0])


def evidence(site, **changes):
    own = BEFORE[site]
    floor = own["time_us"] / own["count"]
    measurement = {"device": "rtx-4090", "library": "vllm-cuda", "op": own["op"], "params": own["params"], "rows": 1}
    measurement |= {"measured_us": floor * changes.pop("slowdown", 1.25), "floor_us": floor, "source": "a run"}
    return saved(json.dumps({"schema": "rlx.evidence/1", "measurements": [measurement | changes]}, indent=1), "e.json")


def shared(*files):
    report = validate(venn(MODEL, f"{OPTIONS} evidence={','.join(map(str, files))}"))
    return {name for name, site in sites(report["runs"][0]).items() if site["class"] == "shared"}, report


validate(json.loads(evidence("ffn.down").read_text()))
found, report = shared(evidence("ffn.down"), evidence("attn.attend", mode="decode", context=512))
assert found == {"ffn.down", "attn.attend"}, found
[record] = sites(report["runs"][0])["ffn.down"]["evidence"]
assert record == {"source": "a run", "percent_of_floor": 80}
assert not any(item["kind"] == "tune" for item in report["work"])
assert "match no" not in json.dumps(report)

found, report = shared(evidence("ffn.down", slowdown=4))
[job] = [item for item in report["work"] if item["kind"] == "tune"]
assert job["sites"] == ["ffn.down"]
assert_near(job["saved_us"], 3 * BEFORE["ffn.down"]["time_us"], 1e-4)

for changes, note in [
    ({"device": "h200-sxm"}, "do not count here: vllm-cuda on h200-sxm"),
    ({"library": "rlx"}, "do not count here: rlx on rtx-4090"),
    ({"op": "rlx.expert_linear"}, "1 of 1"),
    ({"params": BEFORE["ffn.down"]["params"] | {"k": 513}}, "1 of 1"),
    ({"params": {}}, "1 of 1"),
    ({"rows": 2}, "1 of 1"),
    ({"mode": "prefill"}, "1 of 1"),
    ({"context": 4096}, "1 of 1"),
]:
    found, report = shared(evidence("ffn.down", **changes))
    assert not found and note in json.dumps(report), changes

GATE = evidence("ffn.gate")
assert shared(GATE)[0] == {"ffn.gate", "ffn.up"}
done = run(MODEL, "--rlx-fuse", "-o", "/dev/null", f"--venn-report=output=- {OPTIONS} evidence={GATE}")
assert "Measurements that match no unfused site of these runs: 1 of 1." in done.stdout, done.stderr

for path, words in [
    (evidence("ffn.down", measured_us=0), "measurements[0].measured_us: expected a number above 0"),
    (evidence("ffn.down", slowdown=0.001), "expected a time from a tenth of floor_us"),
    (evidence("ffn.down", contxt=1), "unknown key 'contxt'"),
    (saved('{"schema": "rlx.evidence/2"}', "e.json"), 'e.json:1:2: error: schema: expected "rlx.evidence/1"'),
]:
    assert words in (message := refusal(MODEL, f"--venn-report=evidence={path}")), message
path = evidence("ffn.down")
before = path.read_text()
refusal(MODEL, f"--venn-report=evidence={path} output={path}")
assert path.read_text() == before
