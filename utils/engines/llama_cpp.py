"""Asks llama.cpp how much memory some GGUF models need, and lists how far RLX's model report is from that.

Without --recorded, this installs conda-forge's build and replaces the record. That build has no CUDA or Metal back
end, so it shows nothing about kernels.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from record import CACHE
from subjects import ROOT

BUILD = "9222"
RECORD = ROOT / f"test/Engines/Inputs/llama.cpp-{BUILD}.tsv"
MIB = 2**20
FIT_MARGIN_MIB = 1024
# The context and the format of the cache. The first context is not a whole number of pages.
WORKLOADS = [(4000, "f16"), (32768, "f16"), (32768, "q8_0")]

# The type and shape of each tensor, with the outermost dimension first.
Tensors = dict[str, tuple[str, list[int]]]


class Model(NamedTuple):
    architecture: str
    keys: Mapping[str, Any]
    tensors: Tensors


class Case(NamedTuple):
    model: str
    context: int
    kv: str


class Memory(NamedTuple):
    """In MiB, which llama.cpp rounds down."""

    weights: float
    cache: float
    compute: float


def matrices(kind: str, **shapes: list[int]) -> Tensors:
    return {f"{name}.weight": (kind, shape) for name, shape in shapes.items()}


def norms(width: int, *names: str) -> Tensors:
    return {f"{name}.weight": ("F32", [width]) for name in names}


def attention(kind: str, width: int, queries: int, keys: int) -> Tensors:
    shapes = {"attn_q": [queries, width], "attn_k": [keys, width], "attn_v": [keys, width]}
    return matrices(kind, **shapes, attn_output=[width, queries]) | norms(width, "attn_norm")


def mlp(kind: str, width: int, inner: int, *experts: int, suffix: str = "") -> Tensors:
    shapes = {"gate": [inner, width], "up": [inner, width], "down": [width, inner]}
    return matrices(kind, **{f"ffn_{name}{suffix}": [*experts, *shape] for name, shape in shapes.items()})


def moe(kind: str, width: int, inner: int, experts: int) -> Tensors:
    return mlp(kind, width, inner, experts, suffix="_exps") | matrices("F32", ffn_gate_inp=[experts, width])


def heads(count: int, kv_count: int, size: int, value_size: int = 0) -> dict[str, Any]:
    keys = {"head_count": count, "head_count_kv": kv_count, "key_length": size, "value_length": value_size or size}
    return {f"attention.{key}": value for key, value in keys.items()}


def recurrence(inner: int, state: int, head_count: int, groups: int) -> dict[str, Any]:
    keys = {"inner_size": inner, "state_size": state, "time_step_rank": head_count, "group_count": groups}
    return {f"ssm.{key}": value for key, value in (keys | {"conv_kernel": 4}).items()}


def stack(
    architecture: str, width: int, vocabulary: int, layers: Iterable[Tensors], keys: dict[str, Any], tied: bool = False
) -> Model:
    blocks = list(layers)
    tensors = matrices("Q6_K", token_embd=[vocabulary, width]) | norms(width, "output_norm")
    tensors |= {} if tied else matrices("Q6_K", output=[vocabulary, width])
    tensors |= {f"blk.{index}.{name}": tensor for index, block in enumerate(blocks) for name, tensor in block.items()}
    common = {"block_count": len(blocks), "embedding_length": width, "vocab_size": vocabulary}
    return Model(
        architecture, common | {"context_length": 131072, "attention.layer_norm_rms_epsilon": 1e-5} | keys, tensors
    )


def llama_8b() -> Model:
    layer = attention("Q4_K", 4096, 4096, 1024) | mlp("Q4_K", 4096, 14336) | norms(4096, "ffn_norm")
    finer = layer | matrices("Q6_K", attn_v=[1024, 4096], ffn_down=[4096, 14336])
    return stack("llama", 4096, 128256, [layer, finer] * 16, heads(32, 8, 128) | {"feed_forward_length": 14336})


def qwen3_30b_a3b() -> Model:
    layer = attention("Q5_K", 2048, 4096, 512) | moe("IQ4_XS", 2048, 768, 128)
    layer |= norms(2048, "ffn_norm") | norms(128, "attn_q_norm", "attn_k_norm")
    keys = {"feed_forward_length": 6144, "expert_count": 128, "expert_used_count": 8, "expert_feed_forward_length": 768}
    return stack("qwen3moe", 2048, 151936, [layer] * 48, heads(32, 4, 128) | keys)


def gemma3_27b() -> Model:
    layer = attention("Q4_0", 5376, 4096, 2048) | mlp("Q4_0", 5376, 21504) | norms(128, "attn_q_norm", "attn_k_norm")
    layer |= norms(5376, "ffn_norm", "post_attention_norm", "post_ffw_norm")
    keys = {"feed_forward_length": 21504, "attention.sliding_window": 1024}
    return stack("gemma3", 5376, 262208, [layer] * 62, heads(32, 16, 128) | keys, tied=True)


def gpt_oss_120b() -> Model:
    layer = attention("Q8_0", 2880, 4096, 512) | moe("MXFP4", 2880, 2880, 128)
    layer |= {name.replace(".weight", ".bias"): ("F32", shape[:-1]) for name, (_, shape) in layer.items() if shape[1:]}
    layer |= norms(2880, "post_attention_norm") | norms(64, "attn_sinks")
    keys = {"feed_forward_length": 2880, "expert_feed_forward_length": 2880, "attention.sliding_window": 128}
    keys |= heads(64, 8, 64) | {"expert_count": 128, "expert_used_count": 4}
    model = stack("gpt-oss", 2880, 201088, [layer] * 36, keys)
    # Its width is not a whole number of Q6_K's blocks.
    model.tensors.update(matrices("Q8_0", token_embd=[201088, 2880], output=[201088, 2880]))
    return model


def deepseek_v3() -> Model:
    mla = matrices("Q4_K", attn_q_a=[1536, 7168], attn_q_b=[24576, 1536], attn_output=[7168, 16384])
    mla |= matrices("Q8_0", attn_kv_a_mqa=[576, 7168], attn_k_b=[128, 512, 128], attn_v_b=[128, 128, 512])
    mla |= norms(7168, "attn_norm", "ffn_norm") | norms(1536, "attn_q_a_norm") | norms(512, "attn_kv_a_norm")
    sparse = moe("Q2_K", 7168, 2048, 256) | mlp("Q4_K", 7168, 2048, suffix="_shexp")
    sparse["exp_probs_b.bias"] = ("F32", [256])
    keys = heads(128, 1, 576, 512) | {"attention.key_length_mla": 192, "attention.value_length_mla": 128}
    keys |= {"attention.q_lora_rank": 1536, "attention.kv_lora_rank": 512, "rope.dimension_count": 64}
    keys |= {"feed_forward_length": 18432, "leading_dense_block_count": 3, "expert_feed_forward_length": 2048}
    keys |= {"expert_count": 256, "expert_used_count": 8, "expert_shared_count": 1, "expert_gating_func": 2}
    return stack("deepseek2", 7168, 129280, [mla | mlp("Q4_K", 7168, 18432)] * 3 + [mla | sparse] * 58, keys)


def granite4_h_micro() -> Model:
    rest = mlp("Q8_0", 2048, 8192) | norms(2048, "attn_norm", "ffn_norm")
    mamba = matrices("Q8_0", ssm_in=[8512, 2048], ssm_out=[2048, 4096])
    mamba |= matrices("F32", ssm_conv1d=[4352, 4], ssm_norm=[1, 4096])
    others = {"ssm_a": [64, 1], "ssm_d": [64, 1], "ssm_conv1d.bias": [4352], "ssm_dt.bias": [64]}
    mamba |= {name: ("F32", shape) for name, shape in others.items()}
    kv_heads = [8 * (index % 10 == 5) for index in range(40)]
    layers = [rest | (attention("Q8_0", 2048, 2048, 512) if count else mamba) for count in kv_heads]
    keys = heads(32, 8, 64) | recurrence(4096, 128, 64, 1) | {"attention.head_count_kv": kv_heads}
    return stack("granitehybrid", 2048, 100352, layers, keys | {"feed_forward_length": 8192}, tied=True)


def qwen35_27b() -> Model:
    rest = mlp("Q5_K", 5120, 17408) | norms(5120, "attn_norm", "post_attention_norm")
    full = attention("Q5_K", 5120, 6144, 1024) | matrices("Q5_K", attn_q=[12288, 5120])
    full |= norms(256, "attn_q_norm", "attn_k_norm")
    linear = matrices("Q5_K", attn_qkv=[10240, 5120], attn_gate=[6144, 5120], ssm_out=[5120, 6144])
    linear |= matrices("Q5_K", ssm_alpha=[48, 5120], ssm_beta=[48, 5120]) | norms(128, "ssm_norm")
    linear |= matrices("F32", ssm_conv1d=[10240, 4]) | {"ssm_a": ("F32", [48]), "ssm_dt.bias": ("F32", [48])}
    keys = heads(24, 4, 256) | recurrence(6144, 128, 48, 16) | {"feed_forward_length": 17408}
    keys |= {"full_attention_interval": 4, "rope.dimension_count": 64, "rope.dimension_sections": [11, 11, 10, 0]}
    return stack("qwen35", 5120, 248320, ([linear | rest] * 3 + [full | rest]) * 16, keys)


MODELS = {
    make.__name__: make
    for make in (llama_8b, qwen3_30b_a3b, gemma3_27b, gpt_oss_120b, deepseek_v3, granite4_h_micro, qwen35_27b)
}


def write_header(model: Model, path: Path) -> int:
    """Returns the size that the whole file would have."""
    writer = gguf.GGUFWriter(path, model.architecture)
    writer.add_tokenizer_model("none")
    for key, value in model.keys.items():
        value_type = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"{model.architecture}.{key}", value, value_type)
    data = 0
    for name, (kind, shape) in model.tensors.items():
        values, block = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
        size = math.prod(shape) // values * block
        writer.add_tensor_info(name, shape, np.dtype(np.float32), size, gguf.GGMLQuantizationType[kind])
        data += writer.ggml_pad(size, writer.data_alignment)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return writer.ggml_pad(path.stat().st_size, writer.data_alignment) + data


def install() -> Path:
    """Returns llama-fit-params."""
    prefix = CACHE / f"llama.cpp-{BUILD}"
    if not (prefix / "complete").exists():
        print(f"installing llama.cpp {BUILD} into {prefix}", file=sys.stderr)
        subprocess.check_call(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"llama.cpp={BUILD}=cpu*"]
        )
        (prefix / "complete").touch()
    return prefix / "bin/llama-fit-params"


def ask(program: Path, path: Path, case: Case) -> Memory:
    options = f"-c {case.context} -ctk {case.kv} -ctv {case.kv} --device none --fit-print on"
    done = subprocess.run([program, "-m", path, *options.split()], capture_output=True, text=True)
    for line in done.stdout.splitlines():
        if line.startswith("Host "):
            return Memory(*map(int, line.split()[1:]))
    sys.exit(f"llama.cpp has no answer for {case}:\n{done.stderr[-2000:]}")


def ask_all(program: Path, folder: Path) -> dict[Case, Memory]:
    record: dict[Case, Memory] = {}
    for name, make in MODELS.items():
        path = folder / f"{name}.gguf"
        # llama.cpp wants the whole file, but reads none of its data, so a sparse one will do.
        os.truncate(path, write_header(make(), path))
        record |= {case: ask(program, path, case) for case in (Case(name, *workload) for workload in WORKLOADS)}
        path.unlink()
    return record


def write_record(record: Mapping[Case, Memory]) -> None:
    with RECORD.open("w", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow([*Case._fields, *(f"{field}_mib" for field in Memory._fields)])
        table.writerows([*case, *memory] for case, memory in record.items())


def read_record() -> dict[Case, Memory]:
    rows = [line.split("\t") for line in RECORD.read_text().splitlines()[1:]]
    return {Case(model, int(context), kv): Memory(*map(int, sizes)) for model, context, kv, *sizes in rows}


def predict(rlx_opt: Path, path: Path, case: Case, library: str) -> Memory:
    options = f'library="{library}" device=h100-sxm context={case.context} format=json output=-'
    # The default is left to the manifest.
    options += "" if case.kv == "f16" else f" kv-dtype={case.kv}"
    command = [str(rlx_opt), str(path), "-o", os.devnull, f"--rlx-model-report={options}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    engine = json.loads(done.stdout)["engine"]
    weights, cache, reserve = (engine[f"{part}_bytes"] / MIB for part in ("weight", "sequence", "reserved"))
    return Memory(weights, cache, reserve - FIT_MARGIN_MIB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorded", action="store_true", help="compare with the record, and ask no engine")
    parser.add_argument("--library", default="llama.cpp", help="the manifest (default: the built-in one)")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="RLX's build folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.recorded:
            write_record(ask_all(install(), Path(scratch)))
        for case, theirs in read_record().items():
            path = Path(scratch) / f"{case.model}.gguf"
            write_header(MODELS[case.model](), path)
            ours = predict(options.build / "bin/rlx-opt", path, case, options.library)
            sizes = zip(Memory._fields, ours, theirs, strict=True)
            errors = ", ".join(f"{field} {size} MiB ({own / size - 1:+.2%})" for field, own, size in sizes)
            print(f"llama.cpp on {case.model} with {case.context} tokens of {case.kv}: {errors}")


if __name__ == "__main__":
    main()
