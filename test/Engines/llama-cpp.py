# RUN: %pytest %s
"""The llama.cpp manifest has the sizes that llama-fit-params gave, and says what does not run on the GPU."""

import sys

import pytest
from gguf_files import header, llama_tensors
from harness import ROOT, TINY, assert_near, checkpoint, sites, sizes, venn

sys.path.insert(0, str(ROOT / "utils/engines"))
from llama_cpp import MODELS, predict, read_record, write_header

LIBRARY = "llama.cpp"
RECORD = read_record()


@pytest.mark.parametrize("case", RECORD, ids=lambda case: "-".join(map(str, case)))
def test_memory(case, tmp_path):
    write_header(MODELS[case.model](), tmp_path / "model.gguf")
    ours, theirs = predict("rlx-opt", tmp_path / "model.gguf", case, LIBRARY), RECORD[case]
    assert_near(ours.weights, theirs.weights, 0.01, "weights")
    assert_near(ours.cache, theirs.cache, 0.01, "cache")


def test_every_model_is_recorded():
    assert {case.model for case in RECORD} == set(MODELS)


def match(model, options):
    return sites(venn(model, f"library={LIBRARY} {options}")["runs"][0])


@pytest.mark.parametrize(
    "kind, options, choice",
    [
        ("Q4_K", "device=h100-sxm modes=decode", "MMVQ"),
        ("Q4_K", "device=h100-sxm modes=prefill", "MMQ"),
        ("Q4_K", "device=m4-max modes=prefill", "mul_mm"),
        ("TQ2_0", "device=m4-max modes=decode", "mul_mv"),
        ("TQ2_0", "device=h100-sxm modes=decode", "CPU"),
        ("NVFP4", "device=h100-sxm modes=decode", "MMVQ"),
        ("NVFP4", "device=m4-max modes=decode", "CPU"),
    ],
)
def test_a_format_that_the_gpu_lacks_is_a_finding(kind, options, choice):
    site = match(header(tensors=llama_tensors(kind)), options)["attn.q"]
    assert site["engine_choice"] == choice
    assert (site["outcome"] == "fallback") == (choice == "CPU")


@pytest.mark.parametrize(
    "head, kv, choice", [(64, "q8_0", "FLASH_ATTN_EXT"), (160, "f16", "SOFT_MAX"), (160, "q8_0", "CPU")]
)
def test_a_quantized_cache_forces_flash_attention(head, kv, choice):
    site = match(checkpoint(TINY | {"head_dim": head}), f"device=h100-sxm modes=decode kv-dtype={kv}")["attn.attend"]
    assert site["engine_choice"] == choice


def load(model):
    engine = sizes(model, f"library={LIBRARY} device=h100-sxm")["engine"]
    return engine["starts"], {rule["id"] for rule in engine["rules"]}


def test_a_checkpoint_must_be_converted():
    starts, rules = load(checkpoint(TINY | {"architectures": ["LlamaForCausalLM"]}))
    assert starts and {"convert", "f16_cache"} <= rules
    starts, rules = load(header())
    assert starts and "convert" not in rules


@pytest.mark.parametrize(
    "keys, rule",
    [
        ({"architectures": ["HeronForCausalLM"]}, "unregistered"),
        ({"model_type": "helium"}, "model_types"),
        ({"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 128}}, "quantizers"),
    ],
)
def test_what_the_converter_cannot_read(keys, rule):
    starts, rules = load(checkpoint(TINY | keys))
    assert not starts and rule in rules
