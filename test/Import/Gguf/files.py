# RUN: %pytest %s
"""GGUF files in each form that people have, in each format, and with what is unknown or wrong in them."""

import json
import os
import re
import struct
import subprocess

import gguf
import pytest
from gguf_files import (
    LLAMA_KEYS,
    LLAMA_LAYER,
    count_bytes,
    count_values,
    header,
    llama_tensors,
    raw,
    raw_key,
    raw_tensor,
    string,
)
from harness import ROOT, TINY, checkpoint, questions, refusal, run, saved, sizes, validate, venn

TENSORS = llama_tensors()
# Past the data of every other tensor.
FAR = 2**30


def totals(report):
    return report["parameters"], report["weight_bytes"], report["provisional"]


def exact(tensors=TENSORS):
    return count_values(tensors), count_bytes(tensors), False


def formats(report, site):
    return {row["format"]: row["count"] for row in report["sites"] if row["site"] == site}


def without(table, *names):
    return {name: value for name, value in table.items() if not name.endswith(names)}


# Formats
SPELLED = {"MXFP4": "mxfp4/g32", "NVFP4": "nvfp4/g16"}
# The package still has the size that Q8_1 had when its scales were f32.
WEIGHT_TYPES = [kind.name for kind in gguf.GGMLQuantizationType if not re.fullmatch(r"I\d+|F64|Q8_1", kind.name)]


@pytest.mark.parametrize("kind", WEIGHT_TYPES)
def test_each_type_has_its_name_and_size(kind):
    tensors = llama_tensors(kind)
    report = validate(sizes(header(tensors=tensors)))
    assert totals(report) == exact(tensors)
    assert formats(report, "ffn.down") == {SPELLED.get(kind, kind.lower()): 2}


@pytest.mark.parametrize("kind, name, size", [(9, "q8_1", 8 * 36), (42, "q2_0", 4 * 18), (43, "fp8/tensor", 256)])
def test_types_that_the_package_lacks_have_the_size_of_their_struct(kind, name, size):
    data = header(tensors=without(TENSORS, "output.weight") | {n: TENSORS[n] for n in TENSORS if "attn_out" in n})
    data = bytearray(data.read_bytes() + raw_tensor("output.weight", kind, [1000, 256], FAR))
    data[8] += 1
    [row] = [row for row in sizes(saved(bytes(data)))["sites"] if row["site"] == "head.lm_head"]
    assert (row["format"], row["weight_bytes"]) == (name, 1000 * size)


def test_formats_differ_by_tensor_and_a_manifest_tells_them_apart():
    tensors = TENSORS | {"blk.1.attn_v.weight": ("Q6_K", [128, 256])}
    model = header(tensors=tensors)
    assert totals(sizes(model)) == exact(tensors) and formats(sizes(model), "attn.v") == {"q4_k": 1, "q6_k": 1}
    family = 'id = "g"\nop = "rlx.linear"\nparams.weight = "policy"\npoint = [{ source = "a", where.weight = "q4_k" }]'
    library = saved(f'schema = "rlx.library/1"\nname = "x"\nversion = "1"\n[[family]]\n{family}', "x.toml")
    rows = validate(venn(model, f"library={library} rows=1"))["runs"][0]["sites"]
    found = {row["params"]["weight"]: row["class"] for row in rows if row["site"] == "attn.v"}
    assert found["q4_k"] != found["q6_k"] and len(found) == 2


def test_the_scales_of_nvfp4_are_bytes_but_not_parameters():
    tensors = llama_tensors("NVFP4")
    scales = {"blk.0.attn_q.scale": ("F32", [1]), "blk.0.attn_q.input_scale": ("F32", [1])}
    assert totals(sizes(header(tensors=tensors | scales))) == (count_values(tensors), count_bytes(tensors) + 8, False)
    assert sizes(header(tensors=TENSORS | scales))["provisional"]


def test_a_cache_may_have_a_block_format():
    assert sizes(header(), "kv-dtype=q4_0")["kv_bytes_per_token"] == 2 * 2 * 2 * (64 // 32) * 18
    assert "not a multiple" in refusal(header(), "--rlx-model-report=kv-dtype=q4_k")


def test_ranks_get_whole_blocks():
    assert "cannot shard: width 128 is not a multiple of the block 256" in refusal(header(), "--rlx-shard=tp=2")
    assert run(header(tensors=llama_tensors("Q8_0")), "--rlx-shard=tp=2").returncode == 0


def test_the_ir_gives_the_same_report():
    ir = saved(run(header()).stdout, "model.mlir")
    assert "!rlx.weight<512x256, q4_k>" in ir.read_text() and totals(sizes(ir)) == exact()


def test_a_header_compiles_but_does_not_run(tmp_path):
    assert run(header(), f"--rlx-compile=device=h100-sxm output={tmp_path}/bundle").returncode == 0
    assert list(tmp_path.glob("bundle/gemv_*_q4_k_*.ptx"))
    done = subprocess.run(["rlx-run", header(), "--tokens=1"], capture_output=True, text=True)
    assert done.returncode == 1 and "cannot run a GGUF file" in done.stderr


@pytest.mark.parametrize(
    "kind, words",
    [
        ("!rlx.weight<4x128, q4_k>", "width 128 is not a multiple of the block 256"),
        ("!rlx.weight<4x256, q4_k<tensor>>", "q4_k takes no scaling"),
        ("!rlx.quantized<?x256, q8_1>", "q8_1 is only for weights and caches"),
    ],
)
def test_misuse_of_a_block_format(kind, words):
    assert words in refusal(saved(f"func.func private @f({kind})", "a.mlir"))


# Ways to store the same weights
def test_embeddings_are_tied_without_an_output():
    tensors = {name: value for name, value in TENSORS.items() if name != "output.weight"}
    assert totals(sizes(header(tensors=tensors))) == exact(tensors)


def test_a_fused_projection_is_three_weights():
    tensors = llama_tensors(layer=without(LLAMA_LAYER, "_q", "_k", "_v") | {"attn_qkv": [512, 256]})
    report = sizes(header(tensors=tensors))
    assert totals(report) == exact(tensors) and report["sites"] == sizes(header())["sites"]


@pytest.mark.parametrize(
    "experts",
    [
        {f"ffn_{name}.{e}": LLAMA_LAYER[f"ffn_{name}"] for name in ["gate", "up", "down"] for e in range(3)},
        {"ffn_gate_up_exps": [3, 1024, 256], "ffn_down_exps": [3, 256, 512]},
    ],
    ids=["apart", "fused"],
)
def test_experts(experts):
    tensors = llama_tensors(layer=without(LLAMA_LAYER, "gate", "up", "down") | experts | {"ffn_gate_inp": [3, 256]})
    assert totals(sizes(header(LLAMA_KEYS | {"expert_count": 3, "expert_used_count": 2}, tensors))) == exact(tensors)


# Ways to give a file
def test_a_whole_file_with_a_large_vocabulary_is_not_read_past_its_header():
    path = header(whole_keys={"tokenizer.ggml.tokens": [str(i) for i in range(50000)], "general.tags": ["a"]})
    os.truncate(path, 2**36)
    assert totals(sizes(path)) == exact()


def test_any_name_a_pipe_and_the_other_byte_order():
    data = header().read_bytes()
    assert totals(sizes(saved(data, "sha256-0123"))) == exact()
    assert totals(sizes(saved(data[:4] + b"\2" + data[5:]))) == exact()
    assert totals(sizes(header(endianess=gguf.GGUFEndian.BIG))) == exact()
    command = ["rlx-opt", "-", "-o", os.devnull, "--rlx-model-report=output=- format=json"]
    assert totals(json.loads(subprocess.run(command, input=data, capture_output=True).stdout)) == exact()


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_a_split_model_by_any_file_or_its_folder(small_first_shard):
    folder = header(split_max_tensors=8, small_first_shard=small_first_shard).parent
    for given in [folder, *folder.iterdir()]:
        report = sizes(given)
        assert totals(report) == exact() and report["model"]["name"] == "model"


def test_a_split_model_must_be_whole():
    first, second, third = sorted(header(split_max_tensors=8).parent.iterdir())
    assert "a name that ends in -00001-of-00003.gguf" in refusal(saved(first.read_bytes(), "model.gguf"))
    assert "this file is an input" in run(first, "-o", third).stderr
    third.write_bytes(second.read_bytes())
    assert f"{third.name}: split.no: expected 2" in refusal(first).replace(":0:0", "").replace("error: ", "")
    third.unlink()
    assert "file 3 of the 3 of this split model is missing" in refusal(first)


def test_a_folder_must_hold_one_model():
    folder = header().parent
    header(architecture="clip", path=folder / "mmproj-F16.gguf")
    assert totals(sizes(folder)) == exact()
    header(path=folder / "other.gguf")
    assert "holds 2 GGUF models; give the path of one: model.gguf, other.gguf" in refusal(folder)


def test_a_config_wins_and_says_so():
    folder = header(path=checkpoint(TINY) / "model.gguf").parent
    assert "The GGUF files beside config.json were not read" in run(folder, "-o", os.devnull).stderr


# What is not understood
@pytest.mark.parametrize(
    "keys, question",
    [
        ({"attention.clamp_kqv": 8.0}, ("key", "llama.attention.clamp_kqv")),
        ({"attention.causal": False}, ("key", "llama.attention.causal")),
        ({"attention.value_length": 32}, ("key", "llama.attention.value_length")),
        ({"attention.sliding_window": 8}, ("key", "sliding_window")),
        ({"attention.head_count_kv": [2, 1]}, ("value", "llama.attention.head_count_kv")),
        ({"rope.scaling.type": "spiral"}, ("value", "rope_parameters.rope_type=spiral")),
    ],
)
def test_an_unknown_key_is_a_question(keys, question):
    assert questions(sizes(header(LLAMA_KEYS | keys))) == {question}


def test_a_key_of_a_config_means_nothing_in_the_metadata():
    report = sizes(header(whole_keys={"hidden_act": "relu"}))
    assert questions(report) == {("key", "metadata.hidden_act")}


@pytest.mark.parametrize("architecture", ["finch", "mistral"])
def test_an_unknown_architecture_is_a_question_until_it_has_a_file(architecture):
    model = header(architecture=architecture)
    report = sizes(model)
    assert totals(report) == (*exact()[:2], True) and ("model_type", architecture) in questions(report)
    (model.parent / f"{architecture}.toml").write_text('schema = "rlx.architecture/1"\nextends = "llama"')
    assert totals(sizes(model)) == exact()


@pytest.mark.parametrize(
    "tensors",
    [
        TENSORS | {"blk.1.attn_gate.weight": ("IQ4_XS", [256, 256])},
        TENSORS | {"blk.2.attn_q.weight": ("Q4_K", [256, 256])},
        TENSORS | {"blk.1.ffn_up.weight": ("Q4_K", [256, 512])},
        TENSORS | {"blk.1.ffn_up.weight": ("Q4_K", [511, 256])},
        without(TENSORS, "1.ffn_up.weight"),
    ],
    ids=["extra", "extra-layer", "transposed", "short", "missing"],
)
def test_a_tensor_that_disagrees_is_a_question_and_is_counted(tensors):
    report = sizes(header(tensors=tensors))
    assert totals(report) == (*exact(tensors)[:2], True) and {kind for kind, _ in questions(report)} == {"tensor"}


def test_an_unknown_type_is_a_question_and_has_the_size_of_its_gap():
    known = raw_tensor("token_embd.weight", 12, [1000, 256])
    report = sizes(saved(raw().replace(known, raw_tensor("token_embd.weight", 200, [1000, 256]))))
    assert totals(report) == (*exact()[:2], True) and questions(report) == {("quantization", "tensor type 200")}


# What is wrong
ERRORS = {
    "not a GGUF file": lambda: b"tjgg\3\0\0\0",
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "at byte 4: GGUF version 1 is not supported": lambda: b"GGUF\1" + raw()[5:],
    "at byte 4: GGUF version 4 is not supported": lambda: b"GGUF\4" + raw()[5:],
    "at byte 33, in the key a: unknown value type 13": lambda: raw([raw_key("a", 13, b"")]),
    "in the key a: the file has this key twice": lambda: raw([raw_key("a", 0, b"1")] * 2),
    "in key 1 of 9: expected a name of 1 to 65535 bytes, found 0": lambda: raw([raw_key("", 0, b"1")]),
    "in the key a: the file ends within its header": lambda: raw([raw_key("a", 9, struct.pack("<IQ", 10, 2**61))]),
    "general.alignment: expected an integer": lambda: raw([raw_key("general.alignment", 4, bytes(4))]),
    "expected a name of 1 to 64 bytes, found 65": lambda: raw(tensors=[raw_tensor("a" * 65)]),
    "in the tensor a: expected at most 4 dimensions": lambda: raw(tensors=[raw_tensor("a", shape=[1] * 5)]),
    "in the tensor a: more elements than the limit": lambda: raw(tensors=[raw_tensor("a", shape=[2**32] * 2)]),
    "rows of 32 values are not a multiple of the 256 in a block of Q4_K": lambda: raw(tensors=[raw_tensor("a", 12)]),
    "an offset that is a multiple of 32": lambda: raw(tensors=[raw_tensor("a", offset=FAR + 1)]),
    "takes 144000 bytes as Q4_K, but a starts 32 bytes after it": lambda: raw(tensors=[raw_tensor("a", offset=32)]),
    "the tensor output.weight twice": lambda: raw(tensors=[raw_tensor("output.weight", offset=FAR)]),
    "general.architecture: missing": lambda: raw().replace(b"general.arch", b"general.arc_"),
    'general.type: this file holds "adapter"': lambda: raw([raw_key("general.type", 8, string("adapter"))]),
    "bert is an encoder": lambda: header(architecture="bert").read_bytes(),
    "only a vocabulary": lambda: header(tensors={}).read_bytes(),
    "llama.embedding_length: missing": lambda: header(without(LLAMA_KEYS, "embedding_length")).read_bytes(),
    "llama.block_count: expected an integer from 1 to 2048": lambda: header(
        LLAMA_KEYS | {"block_count": 2**31}
    ).read_bytes(),
    "llama.attention.head_count_kv: 3 does not divide": lambda: header(
        LLAMA_KEYS | {"attention.head_count_kv": 3}
    ).read_bytes(),
}


@pytest.mark.parametrize("words", ERRORS)
def test_an_error_says_what_and_where(words):
    error = refusal(saved(ERRORS[words](), "model.gguf"))
    assert words in error and "model.gguf" in error


@pytest.mark.parametrize("size", [4, 10, 30, 70, 400, -9, -1])
def test_a_header_that_is_cut_off(size):
    assert "the file ends within its header" in refusal(saved(raw()[:size]))


def test_the_manual_has_the_size_of_each_block():
    rows = re.findall(r"^\| (\d+) \| (`.*\)) \|$", (ROOT / "docs/reference/cost.md").read_text(), re.M)
    listed = {
        name.upper(): (int(values), int(size))
        for values, cell in rows
        for name, size in re.findall(r"`(\w+)` \((\d+)\)", cell)
    }
    blocks = {kind: gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]] for kind in WEIGHT_TYPES if "Q" in kind}
    assert listed == blocks | {"Q8_1": (32, 36), "Q2_0": (64, 18)}
