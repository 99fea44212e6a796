# RUN: %pytest %s
"""rlx-calibrate refuses a faulty command, table or calibration, and names the place."""

import pytest
from calibrating import ALL_REDUCE, DECODE, DEEPEP, DELTA, EXPERTS, GEMM, LATENT, SPARSE, fault, table
from cases import named
from frozen import FROZEN
from harness import saved

FAULTS = {
    "more-kv-heads-than-heads": (
        DECODE,
        (1, 2, 4, 64, 0, "bf16", 16),
        "table.csv:2:5: kv_heads: expected at most q_heads",
    ),
    "more-ranks-than-experts": (
        EXPERTS,
        ("bf16", 1, 64, 64, 2, 8, 1, 9, "balanced"),
        "table.csv:2:20: ep: expected at most experts",
    ),
    "more-key-heads-than-heads": (
        DELTA,
        ("decode", 1, 1, 8, 4, 128),
        "table.csv:2:12: k_heads: expected at most v_heads",
    ),
    "unknown-phase": (
        LATENT,
        ("mixed", 1, 1, 8, 8, 576, 512, "bf16"),
        "2:1: phase: expected one of decode, prefill, not",
    ),
    "fewer-keys-than-queries": (SPARSE, ("top_k", 1, 64, 32), "table.csv:2:12: kv_len: expected at least seq_len"),
    "one-rank": (ALL_REDUCE, ("vllm", 1, 64), "table.csv:2:6: ranks: expected a whole number from 2"),
    "too-many-bytes": (ALL_REDUCE, ("vllm", 2, 2**40 + 1), "bytes: expected a whole number from 1 to 1099511627776"),
    "unknown-engine": (ALL_REDUCE, ("mine", 2, 64), "engine: expected one of vllm, sglang"),
    "more-choices-than-experts": (DEEPEP, ("normal", "combine", 1, 64, 9, 8), "top_k: expected at most experts"),
    "predicted-already": (f"{GEMM},predicted_us", ("bf16", 1, 64, 64, 5), "has a column predicted_us already"),
}


@pytest.mark.parametrize("header, row, words", named(FAULTS))
def test_faulty_table_is_refused(header, row, words):
    assert words in fault("predict", "--device=b200", table(header, [row]))


def test_missing_subcommand_is_refused():
    assert "expected 'fit' or 'predict'" in fault()


def test_term_without_a_scale_is_refused():
    text = (FROZEN / "calibration.toml").read_text().replace("{ scale = 2 }", "{}")
    error = fault("predict", "--device=b200", f"--calibration={saved(text, 'c.toml')}", table(GEMM, []))
    assert "c.toml:14:" in error and "terms.launch.scale: missing; expected a number" in error, error


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_collectives_need_links(command):
    spec = 'schema = "rlx.device/1"\nname = "lone"\narch = "sm_90"\nbandwidth_gbps = 1\npeak_tflops.bf16 = 1\n'
    rows = table(f"{ALL_REDUCE},latency_us", [("vllm", 2, 64, 5)])
    assert "needs link_gbps, which lone does not give" in fault(command, f"--device={saved(spec, 'd.toml')}", rows)


@pytest.mark.parametrize(
    "sample, old, new, words",
    named(
        {
            "kernel-of-a-gemm": (
                "calibration.toml",
                'op = "gemm"',
                'op = "gemm"\nkernel = "decode"',
                "gemm has only one kernel",
            ),
            "kernel-of-another-op": ("calibration-kernels.toml", '"vllm"', '"indexer"', "vllm, sglang"),
            "no-kernel": ("calibration-kernels.toml", 'kernel = "vllm"', "", "kernel: missing"),
        }
    ),
)
def test_wrong_kernel_is_refused(sample, old, new, words):
    edited = saved((FROZEN / sample).read_text().replace(old, new), "c.toml")
    assert words in fault("predict", "--device=b200", f"--calibration={edited}", table(GEMM, []))
