# RUN: %pytest %s
"""A measurement counts for its own library, device, op, parameters and run, and nothing else."""

import json
from functools import cache

import pytest
from harness import TINY, assert_near, checkpoint, refusal, run, saved, sites, validate, venn

MODEL = checkpoint(TINY)
# The manifest has no evidence of its own for this device.
OPTIONS = "device=rtx-4090 cost=bound rows=1 modes=decode context=512"


@cache
def unmeasured():
    return sites(venn(MODEL, OPTIONS)["runs"][0])


def evidence(site, **changes):
    own = unmeasured()[site]
    floor = own["time_us"] / own["count"]
    measurement = {"device": "rtx-4090", "library": "vllm-cuda", "op": own["op"], "params": own["params"], "rows": 1}
    measurement |= {"measured_us": floor * changes.pop("slowdown", 1.25), "floor_us": floor, "source": "a run"}
    return saved(json.dumps({"schema": "rlx.evidence/1", "measurements": [measurement | changes]}, indent=1), "e.json")


def shared(*files):
    report = validate(venn(MODEL, f"{OPTIONS} evidence={','.join(map(str, files))}"))
    return {name for name, site in sites(report["runs"][0]).items() if site["class"] == "shared"}, report


def test_measured_sites_are_shared():
    validate(json.loads(evidence("ffn.down").read_text()))
    found, report = shared(evidence("ffn.down"), evidence("attn.attend", mode="decode", context=512))
    assert found == {"ffn.down", "attn.attend"}
    [record] = sites(report["runs"][0])["ffn.down"]["evidence"]
    assert record == {"source": "a run", "percent_of_floor": 80}
    assert not any(item["kind"] == "tune" for item in report["work"])
    assert "match no" not in json.dumps(report)


def test_a_slow_measurement_is_a_job_to_tune():
    _, report = shared(evidence("ffn.down", slowdown=4))
    [job] = [item for item in report["work"] if item["kind"] == "tune"]
    assert job["sites"] == ["ffn.down"]
    assert_near(job["saved_us"], 3 * unmeasured()["ffn.down"]["time_us"], 1e-4)


@pytest.mark.parametrize(
    "changes, note",
    [
        pytest.param({"device": "h200-sxm"}, "do not count here: vllm-cuda on h200-sxm", id="device"),
        pytest.param({"library": "rlx"}, "do not count here: rlx on rtx-4090", id="library"),
        pytest.param({"op": "rlx.expert_linear"}, "1 of 1", id="op"),
        pytest.param({"params": {}}, "1 of 1", id="no-params"),
        pytest.param({"rows": 2}, "1 of 1", id="rows"),
        pytest.param({"mode": "prefill"}, "1 of 1", id="mode"),
        pytest.param({"context": 4096}, "1 of 1", id="context"),
    ],
)
def test_a_measurement_of_something_else_does_not_count(changes, note):
    found, report = shared(evidence("ffn.down", **changes))
    assert not found and note in json.dumps(report)


def test_a_measurement_with_one_other_parameter_does_not_count():
    found, report = shared(evidence("ffn.down", params=unmeasured()["ffn.down"]["params"] | {"k": 513}))
    assert not found and "1 of 1" in json.dumps(report)


def test_sites_of_one_shape_share_a_measurement():
    assert shared(evidence("ffn.gate"))[0] == {"ffn.gate", "ffn.up"}


def test_a_measurement_does_not_count_for_a_fused_site():
    done = run(
        MODEL, "--rlx-fuse", "-o", "/dev/null", f"--venn-report=output=- {OPTIONS} evidence={evidence('ffn.gate')}"
    )
    assert "Measurements that match no unfused site of these runs: 1 of 1." in done.stdout, done.stderr


@pytest.mark.parametrize(
    "changes, words",
    [
        pytest.param({"measured_us": 0}, "measurements[0].measured_us: expected a number above 0", id="no-time"),
        pytest.param({"slowdown": 0.001}, "expected a time from a tenth of floor_us", id="far-below-the-floor"),
        pytest.param({"contxt": 1}, "unknown key 'contxt'", id="unknown-key"),
    ],
)
def test_a_bad_measurement_is_refused(changes, words):
    assert words in refusal(MODEL, f"--venn-report=evidence={evidence('ffn.down', **changes)}")


def test_another_schema_is_refused():
    path = saved('{"schema": "rlx.evidence/2"}', "e.json")
    assert 'e.json:1:2: error: schema: expected "rlx.evidence/1"' in refusal(MODEL, f"--venn-report=evidence={path}")


def test_a_report_never_replaces_its_evidence():
    path = evidence("ffn.down")
    before = path.read_text()
    refusal(MODEL, f"--venn-report=evidence={path} output={path}")
    assert path.read_text() == before
