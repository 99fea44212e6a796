# RUN: %python %s
"""One open question makes every report provisional, and no figure comes from nothing."""

import os
import re

from harness import (
    EXAMPLES,
    TINY,
    assert_provisional,
    checkpoint,
    first_screen,
    page,
    questions,
    report,
    run,
    saved,
    sizes,
    validate,
    venn,
)

clean = checkpoint(TINY | {"model_type": "mistral"})
strange = checkpoint(TINY | {"model_type": "mistral", "hc_mult": 4, "hc_eps": 1e-6, "attn_taps": [0, 2]})
stored = saved(run(strange).stdout, "strange.mlir")

for name in ["venn-report", *(f"rlx-{it}-report" for it in ("model", "matrix", "cone", "dispatch", "profile"))]:
    found = validate(report(name, clean, ""))
    assert (found["provisional"], found["open_questions"]) == (False, []), name
    assert "provisional" not in page(clean, "", name).splitlines()[0]
    for model in (strange, stored):
        found = validate(report(name, model, ""))
        assert found["provisional"] and questions(found) == {("key", it) for it in ("hc_mult", "hc_eps", "attn_taps")}
        assert found.get("cost", {}).get("expected_error", []) == []
        for form in ("md", "html"):
            assert_provisional(page(model, "", name, form))

    # A check is a gate too.
    path = saved("", "report.md")
    run(strange, "-o", os.devnull, f"--{name}=output={path}", check=True)
    done = run(strange, "-o", os.devnull, f"--{name}=output={path} check=true")
    assert done.returncode == 0 and "warning: the gate passed, but the report is provisional" in done.stderr, name

found = sizes(strange)
assert (found["fits"], found["max_rows"], found["max_context"]) == (False, 0, 0)
assert found["parameters"] == sizes(clean)["parameters"] and not any(batch["fits"] for batch in found["batches"])

# Questions are grouped by mechanism, and head the work list of every run.
found = venn(strange, f"library={EXAMPLES}/libraries/in-house.toml kv-dtype=fp8")
ranked = sorted((it for it in found["work"] if it["mode"] == "decode"), key=lambda it: it["rank"])
assert [(it["subject"], it["change"]) for it in ranked[:2]] == [("attention", "attn_taps"), ("hc_*", "hc_eps, hc_mult")]
assert len(ranked) > 2 and found["work"][0]["kind"] == "investigate"
# Attention has 196,608 weights and a norm of 256 in the one layer, of 1,692,928 in all.
assert re.search(r"\| attention +\| 1 +\| +11\.6% \|", page(strange).split("## Work")[1])
# The kernel that is missing may not be one that the real model needs.
assert "missing" in {site["outcome"] for site in found["runs"][0]["sites"]} and found["verdict"] == "unknown"


def gate(model, options):
    return run(model, "-o", os.devnull, f"--venn-report=output={os.devnull} {options}")


baseline = saved(page(strange, form="json"), "baseline.json")
for options in ("fail-on=unknown", "fail-on=missing,fallback,unknown", f"fail-on=unknown baseline={baseline}"):
    done = gate(strange, options)
    assert done.returncode == 1 and "make the report provisional: attn_taps, hc_eps, hc_mult" in done.stderr
done = gate(strange, "fail-on=missing")
assert done.returncode == 0 and "the gate passed, but" in done.stderr
assert (gate(clean, "fail-on=missing,unknown").stderr, "the gate" in gate(strange, "").stderr) == ("", False)

# The matrix marks a provisional row, and goes on past a model that it cannot read.
broken = checkpoint('{"model_type": ')
options = f"models={broken},absent,{strange},{EXAMPLES}/llama-3.1-8b devices=h100-sxm"
cells = validate(report("rlx-matrix-report", os.devnull, options))["cells"]
assert [(cell["verdict"], cell["provisional"]) for cell in cells] == [
    *2 * [("unknown", False)],
    ("unknown", True),
    ("runs", False),
]
assert cells[0]["error"].startswith("config.json:1:") and "no such file" in cells[1]["error"]
rows = [line for line in page(os.devnull, options, "rlx-matrix-report").splitlines() if line.startswith("| ")][2:6]
assert "invalid JSON" in rows[0] and ["(provisional)" in row for row in rows] == [False, False, True, False]


def function(*ops, weight="%w: tensor<8x8xbf16>"):
    body = "\n".join(f"%{i + 1} = " + op.replace("%in", f"%{i}") for i, op in enumerate(ops))
    return saved(f"!t = tensor<4x8xbf16>\nfunc.func @main(%0: !t, {weight}) {{\n{body}\nreturn\n}}", "f.mlir")


LINEAR = "rlx.linear %in, %w : (!t, tensor<8x8xbf16>) -> !t"
OPAQUE = 'rlx.opaque "mystery"(%in) : (!t) -> !t'
for ops, has_time in [([LINEAR, LINEAR, OPAQUE], True), ([LINEAR, OPAQUE, OPAQUE], False)]:
    model = function(*ops)
    found = validate(venn(model))
    assert questions(found) == {("op", "rlx.opaque")} and found["has_step_time"] == has_time
    assert found["runs"][0]["total_us"] > 0 and ("tokens/s" in first_screen(page(model))) == has_time
    for name, options in [("venn-report", ""), ("venn-report", "detail=all"), ("rlx-profile-report", "")]:
        text = page(model, options, name).split("## Assumptions")[0]
        assert bool(re.search(r"\d\.\d+ (µs|\|)", text)) == has_time, text
    assert ("<svg" in page(model, form="html")) == has_time

# A plain argument may be a weight or an activation, so nothing says that it fits.
found = sizes(function(LINEAR))
assert (found["fits"], found["max_rows"], found["max_context"], found["provisional"]) == (False, 0, 0, False)
text = page(function(LINEAR), "", "rlx-model-report")
assert "did not find the weights" in text and "Fits" not in text and "unlimited" not in text
typed = "!rlx.weight<8x8, bf16>"
assert sizes(function(LINEAR.replace("tensor<8x8xbf16>", typed), weight=f"%w: {typed}"))["fits"]
