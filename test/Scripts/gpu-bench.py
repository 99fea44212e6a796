# REQUIRES: oracle, slow
# Python cannot load a mock that needs the runtime of a sanitizer.
# UNSUPPORTED: sanitizers
# RUN: %pytest %s
"""bench/gpu, with PyTorch on the CPU and a driver that emulates. Only its CUDA graphs and events are left out."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import EXAMPLES, ROOT, SCRATCH, TINY, checkpoint
from mock_cuda import drive, script

sys.path.insert(0, str(ROOT / "bench"))
from gpu_bench import kit, probes
from gpu_bench import latent_workloads as latent
from gpu_bench import recurrent_workloads as recurrent
from gpu_bench import timed_workloads as timed
from gpu_bench.checked_workloads import list_checks
from gpu_bench.probe import SHARED_BYTES

ORACLE = ["env", "CUDA_VISIBLE_DEVICES=", os.environ["RLX_ORACLE"]]
CONFIG = TINY | {"num_hidden_layers": 1, "vocab_size": 64, "head_dim": 64, "rms_norm_eps": 1e-5}
# These only pair a family and a format that other checks bring, and the emulator's own tests have them.
REPEATS = re.compile(
    r"linear_(?!bf16)\w+_(70|13)|(gemv|mma)_(int4|fp8)|mma8_\w+_channel|split_k_1"
    r"|attention_((scalar|row|warp)_prefill|w?mma_decode|wgmma_prefill)_64|attention_(warp|wmma)_\w+_window"
    r"|gguf_\w+_70|scaled_cache_fp8_prefill"
)
# In a copy of each of these checks, the kernels get another buffer in place of this one.
MISLED = {
    "gguf_q4_k_3": "w",
    "scaled_cache_fp8_decode": "arg1.keys.scales",
    "conv_decode": "bias",
    "mamba1_decode": "a_log",
    "mamba2_prefill": "arg4",
    "gated_delta_prefill": "arg3",
    "kimi_delta_decode": "arg5",
    "mla_mma": "arg1",
    "mla_sparse": "arg4",
    "indexer_bf16": "arg1",
}


def test_every_modelled_intrinsic_has_a_probe():
    sources = "".join(path.read_text() for path in (ROOT / "lib/Execution/Emulator/Machine").glob("*.cpp"))
    # The copies are listed without their prefix.
    modelled = {f"nvvm.{name}" for name in re.findall(r'"(?:nvvm\.|(?=cp\.async\.|prefetch\.))([\w.]+)"', sources)}
    probed = set(re.findall(r"@llvm\.(nvvm\.[\w.]+)", "".join(probe.module() for probe in probes.PROBES)))
    assert modelled == probed


def test_each_aim_is_set_where_it_belongs():
    listed = timed.list_timings(EXAMPLES / "llama-3.1-8b")
    aims = {own.name: [(aim["share"], *aim["peers"]) for aim in own.settings.get("aims", [])] for own in listed}
    assert len(aims) == len(listed)
    assert aims["step_bf16_1"] == aims["step_bf16_16"] == [(0.9, "a copy"), (1, "PyTorch's libraries")]
    assert aims["step_int4_1"] == [(2.3, "step_bf16_1")]
    assert aims["gemm_bf16_1x4096x4096"] == aims["gemm_nvfp4_128x14336x4096"] == [(1, "cuBLAS")]
    assert aims["gemm_bf16_4096x4096x6144"] == [(0.95, "cuBLAS")]
    assert aims["gemm_fp8xfp8_block_4096x4096x28672"] == [(0.95, "torch._scaled_mm")]
    assert aims["attention_decode_16x4096"] == [(1, "cuDNN", "FlashAttention-2")]
    assert aims["attention_prefill_4096"] == [(0.9, "cuDNN")]
    for name in ("mamba1", "mamba2", "gated_delta", "kimi_delta"):
        assert [aims[f"{name}_decode_{batch}"] for batch in (1, 64, 256)] == [[], *[[(0.9, "a copy")]] * 2]
    assert (aims["mla_decode_h16_64x4096"], aims["mla_decode_h128_64x4096"]) == ([(0.8, "a copy")], [])
    assert aims["gated_delta_prefill_4096"] == [(1 / 1.5, "the published kernel")]


def list_timings():
    """One of each kind, and of each rival."""
    steps = [timed.time_step(checkpoint(CONFIG), name, 1, context=32) for name in ("bf16", "int4")]
    return [
        *steps,
        timed.time_decode(CONFIG, 2, 32),
        timed.time_prefill(CONFIG, 32),
        *[timed.time_linear(name, 2, 256, 128) for name in ("bf16", "int4", "fp8xfp8_tensor")],
        timed.time_experts("bf16", 3, (4, 2, 128, 64)),
        recurrent.time_decode(recurrent.delta(1, 1, 16), 64),
        recurrent.time_prefill(recurrent.delta(1, 1, 16), 40, published_us=6),
        latent.time_decode(latent.Mla(16, 32, 16, 16), 2, 32),
        latent.select("indexer_prefill_20", 4, 32, 8, "fp8<token>", "modes=prefill prefill-rows=20"),
        timed.time_linear("q4_k", 2, 256, 32),
        timed.time_scaled_decode(CONFIG, 2, 32),
        timed.add_compiler(steps[0]),
    ]


@pytest.fixture(scope="module")
def prepared():
    folder = Path(SCRATCH.name) / "a kit"
    checks = [own for own in list_checks() if not REPEATS.fullmatch(own.name)]
    kit.prepare(folder, "h100-sxm", checks, list_timings(), keeps_ir=True)
    for bundle in folder.rglob("bundle.json"):
        script(bundle.parent, emulated=True)
    for probe in probes.PROBES:
        ptx = folder / f"probes/{probe.name}.ptx"
        own = {"name": "probe", "arguments": 2, "ir": str(ptx.with_suffix(".ll")), "shared": SHARED_BYTES}
        ptx.write_text(f"// mock {json.dumps(own | {'maps': probe.maps})}\n")
    return folder


def read_contents(folder):
    return json.loads((folder / "kit.json").read_text())


def read_results(folder):
    return {own["name"]: own for own in map(json.loads, (folder / "results.jsonl").read_text().splitlines())}


def test_each_family_on_nvidia_has_a_check(prepared):
    checked = {family for check in read_contents(prepared)["checks"] for family in check["families"]}
    attentions = {f"attention_{own}" for own in ("scalar", "row", "warp", "wmma", "mma", "wgmma")}
    mixers = {"conv", "scan", "pass", "latent_scalar", "latent_mma", "latent_expanded", "indexer", "top"}
    assert checked == {"gemv", "mma", "tiled", "stream", "wgmma", "mma8", *attentions, *mixers}


def test_every_check_passes_and_nothing_is_timed_without_a_gpu(prepared):
    contents = read_contents(prepared)
    count, timings = len(probes.PROBES) + len(contents["checks"]), len(contents["timings"]) + 1
    done = drive(*ORACLE, prepared / "gpu")
    assert f"{count} of {count} passed" in done.stdout, (done.stdout, done.stderr)
    assert done.returncode == 1 and done.stdout.endswith(f"{timings} did not run, since PyTorch finds no GPU.\n")
    assert " us" not in done.stdout
    assert {"cuLaunchKernelEx", "cuTensorMapEncodeTiled", "cuFuncSetAttribute"} <= set(done.log)


def mislead(folder, entry, name):
    """Copies a job, and gives its kernels a twin of the buffer `name`. The twin's contents are drawn anew."""
    entry = entry | {"name": f"misled_{entry['name']}"}
    path = shutil.copytree(folder / entry["name"].removeprefix("misled_"), folder / entry["name"]) / "bundle.json"
    bundle = json.loads(path.read_text())
    buffers = bundle["buffers"]
    index = [own["name"] for own in buffers].index(name)
    for launch in bundle["launches"]:
        launch["arguments"] = [len(buffers) if own == index else own for own in launch["arguments"]]
    # The names of scales must stay in pairs with those of what they scale.
    owner = name.removesuffix(".scales")
    buffers += [buffers[index] | {"name": f"twin.{name}"}]
    buffers += [own | {"name": f"twin.{owner}"} for own in buffers if own["name"] == owner != name]
    path.write_text(json.dumps(bundle))
    return entry


@pytest.fixture(scope="module")
def spoiled(prepared):
    """A run of all timings, in a kit with a wrong probe, wrong kernels and one that does not load."""
    folder = shutil.copytree(prepared, Path(SCRATCH.name) / "spoiled")
    shuffle = folder / "probes/shuffle.ll"
    shuffle.write_text(shuffle.read_text().replace("i32 21", "i32 20"))
    # The script of the probe names its module by an absolute path.
    ptx = shuffle.with_suffix(".ptx")
    ptx.write_text(ptx.read_text().replace(str(prepared), str(folder)))
    script(folder / "checks/gemv_bf16")
    script(shutil.copytree(folder / "timings/gemm_bf16_2x256x128", folder / "timings/gemm_wrong"))
    next(shutil.copytree(folder / "checks/silu", folder / "timings/gemm_broken").glob("*.ptx")).write_text("")
    contents = read_contents(prepared)
    contents["timings"].insert(0, {"name": "gemm_wrong", "kind": "linear"})
    contents["timings"].append({"name": "gemm_broken", "kind": "linear"})
    entries = {own["name"]: own for own in contents["checks"] + contents["timings"]}
    contents["checks"] += [mislead(folder / "checks", entries[check], name) for check, name in MISLED.items()]
    # A new sequence does not read its state, so only the state that this leaves is wrong.
    contents["timings"].append(mislead(folder / "timings", entries["gated_delta_prefill_40"], "arg5"))
    (folder / "kit.json").write_text(json.dumps(contents))
    names = ["shuffle", "gemv_bf16", "misled", *(own["name"] for own in contents["timings"])]
    only = [f"--only={name}" for name in names]
    done = drive(*ORACLE, ROOT / "test/utils/scripted_kit.py", folder, *only, unified=1, name="NVIDIA H100")
    return done, read_results(folder)


def test_what_is_wrong_is_found_and_costs_no_other_result(spoiled):
    done, results = spoiled
    assert done.returncode == 1, (done.stdout, done.stderr)
    wrong = [
        "shuffle",
        "gemv_bf16",
        *(f"misled_{own}" for own in MISLED),
        "gemm_wrong",
        "misled_gated_delta_prefill_40",
    ]
    assert done.stdout.endswith(f"WRONG: {', '.join(wrong)}\nFAILED: gemm_broken\n"), done.stdout
    assert "CUDA_ERROR_INVALID_PTX ptxas fatal" in results["gemm_broken"]["detail"]
    assert [name for name, own in results.items() if own["us"]] == ["copy", *(own.name for own in list_timings())]


def test_every_rival_that_a_cpu_has_gives_the_right_result(spoiled):
    flash, scaled = "FlashAttention-2", "torch._scaled_mm"
    assert {name: list(own["rivals"]) for name, own in spoiled[1].items() if own["rivals"]} == {
        "step_bf16_1": [f"PyTorch's libraries with {flash}"],
        "step_int4_1": [f"PyTorch's libraries with {flash}"],
        "attention_decode_2x32": [flash],
        "attention_prefill_32": [flash],
        "gemm_bf16_2x256x128": ["cuBLAS"],
        "gemm_int4_2x256x128": ["cuBLAS in bf16", "tinygemm"],
        "gemm_fp8xfp8_tensor_2x256x128": ["cuBLAS in bf16", scaled, f"{scaled} with fast accumulation"],
        "experts_bf16_3x128x64": ["torch._grouped_mm in bf16"],
        "gemm_q4_k_2x256x32": ["cuBLAS in bf16"],
        "attention_decode_fp8_token_2x32": [flash],
        "step_bf16_1_compiled": ["torch.compile"],
    }, spoiled[0].stdout
    assert "cuDNN is not timed: " in spoiled[0].stdout


def test_timings_are_held_against_their_aims(spoiled):
    done, results = spoiled
    # Once each, the step reads the 64 rows of its head and a layer's matrices, and little else.
    weights = 2 * 256 * (64 + 2 * 256 + 2 * 128 + 3 * 512)
    assert weights < results["step_bf16_1"]["bytes"] < 1.1 * weights
    # MLA's bandwidth counts its cache, queries, results and weight, and not its scratch.
    assert results["mla_decode_h16_2x32"]["bytes"] == 2 * (2 * 32 * 48 + 3 * 2 * 256 + 512 * 32)
    for words in [
        "copy: 8.00 us (400 GB/s)",
        f"{results['step_bf16_1']['bytes'] / 8 / 400e3:.1%} of the bandwidth of a copy; the aim of 90% is MISSED",
        "75.0% of the speed of PyTorch's libraries with FlashAttention-2; the aim of 100% is MISSED",
        "100.0% of the speed of step_bf16_1; the aim of 230% is MISSED",
        "75.0% of the speed of cuBLAS in bf16; the aim of 100% is MISSED",
        "gated_delta_decode_64: 4.4% of the bandwidth of a copy; the aim of 90% is MISSED",
        "75.0% of the speed of the published kernel on h100-sxm; the aim of 67% is met",
        "Of 11 aims, 1 are met, 9 missed and 1 not judged.",
    ]:
        assert words in done.stdout, (words, done.stdout)


def test_failure_of_the_driver_is_one_line(prepared):
    done = drive(*ORACLE, prepared / "gpu", fail="cuInit")
    assert (done.returncode, done.stderr) == (1, "gpu: error: cuInit failed with CUDA_ERROR_UNKNOWN\n")


def test_name_that_selects_nothing_is_one_line(prepared):
    done = drive(*ORACLE, prepared / "gpu", "--only=gmem")
    assert (done.returncode, done.stderr) == (1, "gpu: error: nothing in the kit has a name that holds gmem\n")
