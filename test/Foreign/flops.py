# REQUIRES: oracle
# RUN: %python %s %oracle
"""On what torch-mlir exports, the FLOPs are PyTorch's own count, and every report works."""

import sys

from exported import count, export, flops, load, only_run, rewritten
from harness import cones, report, sizes, validate, venn

STATIC = [f"{model}{form}" for model in ["llama", "resnet", "convolutions"] for form in ["", ".tosa"]]
export(sys.argv[1], *STATIC, "llama.bf16", "llama.dynamic", "resnet.dynamic")

for name in [*STATIC, "llama.bf16"]:
    path, facts = load(name)
    assert flops(only_run(path)) == facts["flops"] > 0, name
    assert venn(path)["unpriced"] == [], name
    assert cones(path)["nodes"] > 0, name
    if ".tosa" not in name:
        for form in ["--rlx-raise", "--linalg-generalize-named-ops"]:
            assert flops(only_run(rewritten(path, form))) == facts["flops"], (name, form)

# Two images, and the 1.814 billion multiply-adds that torchvision states for ResNet-18.
assert round(load("resnet")[1]["flops"] / 4e6) == 1814

# They were exported with a batch of 2.
for name, warning in [("llama.dynamic", "nothing is raised across this broadcast"), ("resnet.dynamic", None)]:
    path, facts = load(name)
    for source in [path, rewritten(path, "--rlx-raise", warns=warning)]:
        assert flops(only_run(source, "dims=6")) == 3 * facts["flops"], name
        assert flops(only_run(source, "modes=multi_seq rows=10")) == 5 * facts["flops"], name

for name, op in [("llama", "linalg.matmul"), ("llama.tosa", "tosa.matmul")]:
    path, facts = load(name)
    one = only_run(path)
    assert one["rows"] == 24 and count(one, op) >= 7, name
    assert sizes(path)["parameters"] == facts["parameters"], name
    routes = validate(report("rlx-dispatch-report", path, "cache=/dev/null"))["routes"]
    expected = [[24, 256, 128], [24, 256, 256], [24, 256, 352], [24, 352, 256]]
    assert sorted(route["shape"] for route in routes) == expected, name
    assert any(fusion["saved_us"] > 0 for fusion in cones(path)["fusions"]), name

# A matmul is matched against the kernels of linear layers even before it is raised.
products = [site for site in only_run(load("llama.bf16")[0])["sites"] if site["op"] == "linalg.matmul"]
assert sum(site["count"] for site in products) == 7 and all(site["family"] for site in products)
assert all(site["site"].startswith("linear.py:") and " from modeling_llama.py:" in site["site"] for site in products)

# Steps were measured on language models under vLLM, which says nothing of a ResNet.
errors = venn(load("resnet")[0], "cost=calibrated")["cost"]["expected_error"]
assert "gemm" in (subjects := {error["of"] for error in errors}) and "step" not in subjects
