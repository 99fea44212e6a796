# REQUIRES: oracle
# RUN: %pytest %s
"""On what torch-mlir exports, the FLOPs are PyTorch's own count, and every report works."""

import os

import pytest
from cases import named
from exported import count, export, flops, load, only_run, rewritten
from harness import cones, report, sizes, validate, venn

STATIC = [f"{model}{form}" for model in ["llama", "resnet", "convolutions"] for form in ["", ".tosa"]]
ALL_STATIC = [*STATIC, "llama.bf16"]


@pytest.fixture(scope="module", autouse=True)
def export_models():
    export(os.environ["RLX_ORACLE"], *ALL_STATIC, "llama.dynamic", "resnet.dynamic")


@pytest.mark.parametrize("name", ALL_STATIC)
def test_flops_are_those_of_pytorch_and_all_is_priced(name):
    path, facts = load(name)
    assert flops(only_run(path)) == facts["flops"] > 0
    assert venn(path)["unpriced"] == []
    assert cones(path)["nodes"] > 0


@pytest.mark.parametrize("form", ["--rlx-raise", "--linalg-generalize-named-ops"])
@pytest.mark.parametrize("name", [name for name in ALL_STATIC if ".tosa" not in name])
def test_rewriting_keeps_the_flops(name, form):
    path, facts = load(name)
    assert flops(only_run(rewritten(path, form))) == facts["flops"]


def test_resnet_has_its_published_flops():
    # Two images, and the 1.814 billion multiply-adds that torchvision states for ResNet-18.
    assert round(load("resnet")[1]["flops"] / 4e6) == 1814


@pytest.mark.parametrize(
    "name, warning",
    named(
        {
            "llama": ("llama.dynamic", "nothing is raised across this broadcast"),
            "resnet": ("resnet.dynamic", None),
        }
    ),
)
def test_flops_grow_with_a_dynamic_batch(name, warning):
    # They were exported with a batch of 2.
    path, facts = load(name)
    for source in [path, rewritten(path, "--rlx-raise", warns=warning)]:
        assert flops(only_run(source, "dims=6")) == 3 * facts["flops"]
        assert flops(only_run(source, "modes=multi_seq rows=10")) == 5 * facts["flops"]


@pytest.mark.parametrize("name, op", [("llama", "linalg.matmul"), ("llama.tosa", "tosa.matmul")])
def test_every_report_reads_a_llama_block(name, op):
    path, facts = load(name)
    one = only_run(path)
    assert one["rows"] == 24 and count(one, op) >= 7
    assert sizes(path)["parameters"] == facts["parameters"]
    routes = validate(report("rlx-dispatch-report", path, "cache=/dev/null"))["routes"]
    expected = [[24, 256, 128], [24, 256, 256], [24, 256, 352], [24, 352, 256]]
    assert sorted(route["shape"] for route in routes) == expected
    assert any(fusion["saved_us"] > 0 for fusion in cones(path)["fusions"])


def test_matmul_is_matched_as_a_linear_layer_before_raising():
    products = [site for site in only_run(load("llama.bf16")[0])["sites"] if site["op"] == "linalg.matmul"]
    assert sum(site["count"] for site in products) == 7 and all(site["family"] for site in products)
    assert all(
        site["site"].startswith("linear.py:") and " from modeling_llama.py:" in site["site"] for site in products
    )


def test_resnet_claims_no_error_of_a_step():
    # Steps were measured on language models under vLLM, which says nothing of a ResNet.
    errors = venn(load("resnet")[0], "cost=calibrated")["cost"]["expected_error"]
    assert "gemm" in (subjects := {error["of"] for error in errors}) and "step" not in subjects
