# REQUIRES: shared-data
# RUN: %pytest %s
"""Sites of real models take what their kernels were measured to take, and each engine has its own constants."""

import csv
import tomllib

import pytest
from calibrating import GEMM, predict
from cases import named
from harness import EXAMPLES, ROOT, SHARED, assert_near, saved, sites, validate, venn

LLAMA, DEEPSEEK = EXAMPLES / "llama-3.1-8b", EXAMPLES / "deepseek-v3"
QWEN, GLM = SHARED / "configs/nvidia--Qwen3.5-397B-A17B-NVFP4", SHARED / "configs/zai-org--GLM-5-FP8"


def measured(table, start, device="h100-sxm"):
    """The time of the row whose cells begin so."""
    rows = csv.reader((SHARED / f"timings/more/{device}/{table}.csv").open())
    [time] = [float(row[-1]) for row in rows if ",".join(row).startswith(f"{start},")]
    return time


def per_layer(model, options, name):
    site = sites(validate(venn(model, options))["runs"][0])[name]
    return site["time_us"] / site["count"]


def decode(rows, context=4096):
    return f"modes=multi_seq rows={rows} context={context}"


PROMPT = "modes=prefill prefill-rows=4096"
# The model, the options, the site, and the rows that it comes near.
CASES = {
    "delta-decode": (QWEN, f"tp=2 {decode(64)}", "gdn.recurrence", "gated_delta", ["decode,64,1,8,32"]),
    "delta-prefill": (QWEN, f"tp=4 {PROMPT}", "gdn.recurrence", "gated_delta", ["prefill,1,4096,4,16"]),
    "mla-one": (DEEPSEEK, "tp=8 modes=decode context=8192", "attn.attend", "latent_attention", ["decode,1,1,8192,16"]),
    "mla-many": (DEEPSEEK, f"tp=8 {decode(128)}", "attn.attend", "latent_attention", ["decode,128,1,4096,16"]),
    "indexer": (GLM, PROMPT, "attn.index", "sparse_attention", ["indexer,1,4096,4096", "top_k,1,4096,4096"]),
    "sparse": (GLM, PROMPT, "attn.attend", "sparse_attention", ["attention,1,4096,4096"]),
    "small-all-reduce": (LLAMA, f"tp=8 {decode(4)}", "attn.all_reduce", "all_reduce", ["vllm,8,32768"]),
    "middling-all-reduce": (LLAMA, f"tp=4 {decode(256)}", "attn.all_reduce", "all_reduce", ["vllm,4,2097152"]),
    "all-reduce-of-sglang": (
        LLAMA,
        f"tp=4 library=sglang {decode(4)}",
        "attn.all_reduce",
        "all_reduce",
        ["sglang,4,32768"],
    ),
}


@pytest.mark.parametrize("model, options, site, table, rows", named(CASES))
def test_site_is_near_its_measured_kernels(model, options, site, table, rows):
    assert_near(per_layer(model, f"device=h100-sxm {options}", site), sum(measured(table, row) for row in rows), 0.2)


def test_mla_prefill_is_priced_in_the_expanded_form():
    """The B200's table has that form, and Hopper's the absorbed one, at 3.4 times the arithmetic."""
    options = "tp=8 modes=prefill prefill-rows=16384"
    expanded = measured("latent_attention", "prefill,1,16384,16384,16,192,128,bf16", "b200")
    assert_near(per_layer(DEEPSEEK, f"device=b200 {options}", "attn.attend"), expanded, 0.2)
    absorbed = measured("latent_attention", "prefill,1,16384,16384,16")
    assert_near(per_layer(DEEPSEEK, f"device=h100-sxm {options}", "attn.attend"), absorbed / 3.4, 0.3)


@pytest.mark.parametrize(
    "options, name",
    named(
        {
            "vllm": ("library=vllm-cuda", "b200"),
            "sglang": ("library=sglang", "b200-sglang"),
            "extended": ("library={fork}", "b200-sglang"),
            "overridden": ("library=sglang calibration=b200", "b200"),
        }
    ),
)
def test_a_library_takes_the_constants_of_its_engine(options, name):
    fork = saved('schema = "rlx.library/1"\nname = "fork"\nversion = "1"\nextends = "sglang"\n', "fork.toml")
    result = venn(LLAMA, f"device=b200 {decode(16)} {options.format(fork=fork)}")
    assert result["cost"]["source"] == tomllib.loads((ROOT / f"data/calibrations/{name}.toml").read_text())["source"]
    [time] = predict("b200", GEMM, [("bf16", 16, 4096, 14336)], f"--calibration={name}")
    assert_near(sites(result["runs"][0])["ffn.down"]["time_us"], 32 * time, 1e-3)
