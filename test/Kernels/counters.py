# REQUIRES: slow
# RUN: %pytest %s
"""What the kernels ask of memory, at the widths of Llama-3.1-8B's rows."""

import json
import struct

import pytest
from harness import saved
from layers import attention
from mixers import conv, gated_delta, mla, ssm
from mock_cuda import drive, script
from products import compile_bundle, emulate, linear
from running import pack

FORMATS = ["bf16", "fp8<channel>", "fp8<block = 128x128>", "int8<group = 128>", "int4<group = 128>"]
FORMATS += ["nvfp4<group = 16>", "mxfp4<group = 32>"]


# Every block does the same, so 1024 outputs, as attn.k has, stand for more.
@pytest.mark.parametrize(
    "device, depth, outputs", (("sm_90", 4096, 1024), ("sm_90", 14336, 256), ("gfx942", 4096, 256))
)
def test_a_gemv_reads_each_weight_once_and_coalesced(device, depth, outputs):
    functions = [linear(1, depth, outputs, weight) for weight in FORMATS]
    for weight, launches in zip(FORMATS, emulate(device, functions, "--variant=matmul_gemv:r4_w4"), strict=True):
        parts = [buffer for buffer in launches[0]["buffers"] if buffer["name"].startswith("w")]
        loaded, coalesced = (sum(part[key] for part in parts) for key in ("loaded_bytes", "coalesced_bytes"))
        print(f"{device} {depth} {weight}: {coalesced / loaded:.1%} of {loaded / sum(p['bytes'] for p in parts):.3f}")
        assert parts[0]["loaded_bytes"] == parts[0]["bytes"] == 32 * parts[0]["sectors"]
        assert coalesced >= 0.95 * loaded


@pytest.mark.parametrize("device", ("sm_90", "gfx942"))
def test_a_stream_reads_each_weight_once_and_coalesced(device):
    functions = [linear(1, 4096, 256, weight) for weight in FORMATS]
    for weight, launches in zip(FORMATS, emulate(device, functions, tolerance=1e-2), strict=True):
        codes, *scales = [buffer for buffer in launches[0]["buffers"] if buffer["name"].startswith("w")]
        assert launches[0]["variant"].startswith("matmul_stream")
        assert codes["coalesced_bytes"] == codes["loaded_bytes"] == codes["bytes"] == 32 * codes["sectors"]
        if "fp4" in weight:
            # One load holds the scales of a row's step, which are only half of a sector.
            assert scales[0]["bytes_by_width"][-1] == scales[0]["loaded_bytes"] == scales[0]["bytes"]
        else:
            assert codes["bytes"] >= 0.95 * sum(part["loaded_bytes"] for part in (codes, *scales))


@pytest.mark.parametrize("variant", ("128x128x32_w2x4_s3", "64x64x32_w2x2_s4", "32x128x32_w1x4_s4"))
def test_matrix_unit_has_no_bank_conflicts(variant):
    functions = [linear(128, 4096, 128, weight) for weight in ("bf16", "fp8<block = 128x128>", "int4<group = 128>")]
    for product, _ in emulate("sm_90", functions, f"--variant=matmul_mma:{variant}", tolerance=1e-2):
        assert product["shared_requests"] > 10000 and product["bank_conflicts"] == 0


@pytest.mark.parametrize("heads, kv", [(32, "bf16"), (64, "bf16"), (128, "fp8")])
def test_decode_attention_reads_each_key_and_value_once(heads, kv):
    ((launch, _),) = emulate("sm_90", [attention(heads, 8, 128, kv=kv)], "--context=512")
    for pool in (buffer for buffer in launch["buffers"] if buffer["name"].startswith("arg1.")):
        assert pool["loaded_bytes"] == 512 * 8 * 128 * (1 if kv == "fp8" else 2) == 32 * pool["sectors"]


@pytest.mark.parametrize("device", ("sm_90", "gfx942"))
def test_recurrent_decode_reads_and_writes_its_state_once(device):
    # The heads of Nemotron-H, Mamba, Qwen3-Next and Kimi-Linear, but fewer of them.
    states = {
        conv(512, 4, "bf16"): ("arg1", 512 * 3 * 2),
        ssm(4, 64, 128, 2, "bf16"): ("arg4", 4 * 64 * 128 * 4),
        ssm(512, 1, 16, 1, "bf16", by_column=True): ("arg4", 512 * 16 * 4),
        gated_delta(2, 1, 128, 128, "bf16"): ("arg5", 2 * 128 * 128 * 4),
        gated_delta(2, 2, 128, 128, "bf16", by_channel=True): ("arg5", 2 * 128 * 128 * 4),
    }
    results = emulate(device, list(states), "--rows=3", "--context=9", tolerance=1e-2)
    for (name, size), (launch,) in zip(states.values(), results, strict=True):
        (state,) = (buffer for buffer in launch["buffers"] if buffer["name"] == name)
        assert state["loaded_bytes"] == state["stored_bytes"] == 3 * size, launch["kernel"]


@pytest.mark.parametrize("device, kv", [("sm_90", "bf16"), ("sm_90", "fp8"), ("gfx942", "bf16")])
def test_latent_decode_reads_each_latent_once_for_16_heads(device, kv):
    (launches,) = emulate(device, [mla(16, 512, 64, 16, 16, kv=kv)], "--context=256", tolerance=4e-2)
    pools = [buffer for launch in launches for buffer in launch["buffers"] if buffer["name"] == "arg2.latents"]
    assert sum(pool["loaded_bytes"] for pool in pools) == 256 * 576 * (1 if kv == "fp8" else 2)


def test_decode_attention_splits_a_ragged_batch_by_length():
    options = "max-rows=3 context=1024 keep-ir=true"
    folder, bundle = compile_bundle("h100-sxm", attention(40, 40, 64, "bf16"), options)
    script(folder, emulated=True)
    bundle["results"] = [next(i for i, own in enumerate(bundle["buffers"]) if own["name"].endswith(".parts"))]
    (folder / "bundle.json").write_text(json.dumps(bundle))
    step = {
        "counts": [3, 3],
        "arg2.positions": [1023, 511, 15],
        "arg2.sequences": [0, 1, 2],
        "arg2.starts": [0, 1, 2, 3],
    }
    given = [f"{name}={saved(pack('i', values))}" for name, values in step.items()]
    done = drive("rlx-test-bundle", folder, *given, f"arg2.pages={saved(bytes(4 * 3 * 64))}", text=False)
    assert done.returncode == 0, done.stderr
    # Two blocks on each of 132 multiprocessors are 6.6 for each head, so a block takes 1552 / 6.6 = 235 keys.
    assert struct.unpack("3i", done.stdout) == (4, 2, 1)
