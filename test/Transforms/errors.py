# RUN: %pytest %s
"""Bad input gets one located diagnostic and exit status 1, and leaves an existing report alone."""

import json
from pathlib import Path

import pytest
from harness import TINY, checkpoint, refusal

REPORT = Path("report.md")


@pytest.fixture(autouse=True)
def in_a_folder_with_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    REPORT.write_text("precious")


@pytest.fixture
def good():
    return checkpoint(TINY)


def refuses(model, options, *expected):
    error = refusal(model, f"--venn-report=output={REPORT} {options}")
    for part in expected:
        assert part in error
    assert REPORT.read_text() == "precious"


def bad_config(changes, *expected):
    refuses(checkpoint(TINY | changes if isinstance(changes, dict) else changes), "", "config.json:", *expected)


def cases(table):
    """Parametrizes a test by named rows of an input, followed by the parts of its diagnostic."""
    return pytest.mark.parametrize(
        "given, expected", [pytest.param(given, expected, id=name) for name, (given, *expected) in table.items()]
    )


def test_an_absent_model_is_refused():
    refuses("absent", "", "absent: no such file")


def test_a_folder_without_a_config_is_refused():
    refuses(".", "", "config.json: cannot read: No such file")


def test_an_absent_compared_model_is_refused(good):
    refuses(good, "against=absent", "absent:", "no such file")


def test_a_compared_model_that_does_not_parse_is_refused(good):
    Path("bad.mlir").write_text("\nnot mlir")
    refuses(good, "against=bad.mlir", "bad.mlir:2:1:")


# In TINY, hidden_size stands on line 5, and a new key on line 10.
SIZE = ":5:3: error: hidden_size: expected an integer from 1 to 16777216, found "


@pytest.mark.parametrize(
    "value, spelled",
    [
        pytest.param("256", '"256"', id="string"),
        pytest.param(0, "0", id="zero"),
        pytest.param(-1, "-1", id="negative"),
        pytest.param(1.5, "1.5", id="fraction"),
        pytest.param(True, "true", id="boolean"),
        pytest.param(2**70, "1.18", id="huge"),
    ],
)
def test_a_size_must_be_a_positive_integer(value, spelled):
    bad_config({"hidden_size": value}, SIZE + spelled)


@cases(
    {
        "nan": ({"hidden_size": float("nan")}, SIZE + "Infinity or NaN"),
        "no-sizes": (json.dumps({"model_type": "llama"}), ":1:1: error: hidden_size: missing"),
        "too-many-layers": ({"num_hidden_layers": 10**6}, ":4:3:", "from 1 to 2048"),
        "too-wide": ({"head_dim": 2**23}, ":10:3:", "wider than the limit"),
        "kv-heads": ({"num_key_value_heads": 3}, ":7:3:", "3 does not divide the 4 attention heads"),
        "dtype": ({"dtype": 16}, ":3:3:", "expected a string"),
        "rope-type": ({"rope_scaling": {"rope_type": 3}}, ":11:5: error: rope_scaling.rope_type: expected a string"),
        "too-few-layer-types": (
            {"model_type": "qwen3", "layer_types": ["full_attention"]},
            "one entry for each of the 2 layers",
        ),
        "top-k": ({"model_type": "mixtral", "num_experts_per_tok": 9}, ":10:3:", "from 1 to 8"),
        "too-many-weights": (
            {"model_type": "mixtral", "hidden_size": 2**23, "intermediate_size": 2**24, "num_experts": 8},
            "limit",
        ),
        "block-size": (
            {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 96]}},
            ":10:3:",
            "multiple of 96",
        ),
        "trailing-comma": ('{\n  "model_type": "llama",\n}', ":3:1: error: invalid JSON"),
        "empty": ("", "the file is empty"),
        "deep-nesting": ('{"a": ' + "[" * 100000, "nested deeper than the limit of 64"),
        "git-lfs": ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        "html": ("<!DOCTYPE html>\n<title>401</title>", "HTML page"),
        "too-many-experts": ({"model_type": "mixtral", "num_experts": 10**6}, ":10:3:", "from 0 to 16384"),
        "too-many-layer-types": ({"layer_types": ["full_attention"] * 5000}, "from 1 to 2048 layers"),
        "quant-method": ({"quantization_config": {"quant_method": 4}}, ":11:5:", "expected a string"),
        "bert": ({"model_type": "bert"}, ":2:3:", "encoder-only"),
        "masked-lm": ({"model_type": "new", "architectures": ["NewForMaskedLM"]}, "encoder-only"),
        "encoder-decoder": ({"is_encoder_decoder": True}, "encoder-decoder"),
    }
)
def test_a_bad_config_is_refused(given, expected):
    bad_config(given, *expected)


def test_a_huge_config_is_refused():
    bad_config("{" + " " * 2**24 + "}", "larger than the limit of 16 MiB")


ADAPTER = {"peft_type": "LORA", "base_model_name_or_path": "org/base"}


def test_an_adapters_config_is_refused_with_its_base_model():
    bad_config(json.dumps(ADAPTER), "an adapter", "org/base")


def test_an_adapters_folder_is_refused():
    folder = checkpoint(TINY, adapter_config=ADAPTER)
    (folder / "config.json").unlink()
    refuses(folder, "", "adapter_config.json:", "an adapter")


def test_a_fault_of_the_quantizers_file_is_located_there():
    refuses(checkpoint(TINY, hf_quant_config={"quantization": {"quant_algo": 3}}), "", "hf_quant_config.json:1:19:")


BAD_OPTIONS = {
    "device=h1000": "unknown device 'h1000'; choose from: a100-sxm, b200",
    "library=cublas": "unknown library 'cublas'; choose from: llama.cpp, mlx",
    "rows=0": "expected an integer from 1 to 16777216, found '0'",
    "rows=1,x": "found 'x'",
    "context=99999999999999999999": "expected an integer",
    "modes=train": "choose from: decode, multi_seq, verify, draft, prefill",
    "modes=draft": "has no draft section",
    "rows=2 modes=decode": "decode needs a batch size of 1 in the option rows",
    "kv-dtype=fp7": "unknown number format 'fp7'",
    "enable=aiter": "unknown value 'aiter'",
    "fail-on=bad": "choose from: shared,",
    "detail=some": "choose from: gaps, all",
    "cost=measured": "choose from: bound, calibrated",
    "tp=0": "expected an integer from 1 to 1024",
    "memory-gb=lots": "expected a number above 0",
    "precision=ffn": "expected SITES:WEIGHT",
    "precision=fnn.*:fp8/tensor": "unknown site 'fnn.*'; choose from: embed.lookup, attn.q",
    "format=pdf": "choose from: md, json, html",
}


@pytest.mark.parametrize("options", BAD_OPTIONS)
def test_a_bad_option_is_refused_by_name(good, options):
    refuses(good, options, f"--venn-report:0:0: error: option '{options.split('=')[0]}'", BAD_OPTIONS[options])


def test_the_dispatch_report_refuses_a_mode_that_the_model_lacks(good):
    error = refusal(good, "--rlx-dispatch-report=modes=draft")
    assert "option 'modes': the model has no draft section" in error


@cases(
    {
        "absent-device": ("device=absent.toml", "absent.toml:", "cannot read"),
        "absent-folder": ("output=absent/report.md", "absent/report.md:", "cannot write: No such file or directory"),
        "folder-as-output": ("output=.", "cannot write: Is a directory"),
        "full-disk": ("output=/dev/full", "cannot write: No space left"),
    }
)
def test_a_file_that_cannot_be_read_or_written_is_refused(good, given, expected):
    refuses(good, given, *expected)


def test_a_report_never_replaces_its_config(good):
    refuses(good, f"output={good}/config.json", "reports are made from this file")


def bad_toml(option, text, *expected):
    Path("bad.toml").write_text(text)
    refuses(checkpoint(TINY), f"{option}=bad.toml", "bad.toml:", *expected)


DEVICE = 'schema = "rlx.device/1"\nname = "d"\narch = "sm_90"\n'


def test_a_device_needs_a_bandwidth_above_zero():
    bad_toml("device", DEVICE + "bandwidth_gbps = 0", ":4:1:", "bandwidth_gbps: expected a number")


def test_a_device_needs_a_bf16_peak():
    bad_toml("device", DEVICE + "bandwidth_gbps = 1", "peak_tflops.bf16: missing")


def test_a_device_is_no_manifest():
    bad_toml("library", DEVICE, ":1:1:", 'schema: expected "rlx.library/1", found "rlx.device/1"')


TOP = 'schema = "rlx.library/1"\nname = "l"\nversion = "1"\n'
FAMILY = TOP + '[[family]]\nid = "f"\nop = "rlx.norm"\nparams = { width = "compile" }\n'
POINT = FAMILY + '[[family.point]]\nsource = "f.cu"\n'


@cases(
    {
        "unknown-key": (TOP + "compleet = true", ":4:1:", "unknown key 'compleet'; choose from: schema, name"),
        "repeated-key": (TOP + "name = 2", ":4:", "invalid TOML"),
        "deep-nesting": (TOP + "a." * 100000 + "a = 1", "nested deeper"),
        "op-without-dialect": (
            POINT.replace("rlx.norm", "norm"),
            ":6:1:",
            "unknown op 'norm'; choose from: rlx.activation",
        ),
        "parameter-kind": (POINT.replace('"compile"', '"static"'), ":7:12:", "choose from: runtime, compile, policy"),
        "no-points": (FAMILY, ":4:1:", "family[0].point: missing"),
        "unknown-point-key": (POINT + "wher = {}", ":10:1:", "family[0].point[0].wher: unknown key"),
        "unknown-parameter": (
            POINT + "where = { widht = 1 }",
            ":10:11:",
            "unknown rlx.norm parameter 'widht'; choose from: activation, kind",
        ),
        "parameter-without-kind": (POINT + "where = { groups = 1 }", ":10:11:", "give this parameter a kind"),
        "string-for-integer": (POINT + 'where = { width = "8" }', "expected an integer"),
        "multiple-of-zero": (POINT + "where = { width = { multiple_of = 0 } }", "expected an integer from 1"),
        "unknown-value": (POINT + 'where = { kind = "rsm" }', "unknown value 'rsm'; choose from: rms, layer"),
        "unknown-format": (POINT + 'where = { activation = "bf61" }', "unknown number format 'bf61'"),
        "unknown-format-in-braces": (POINT + 'where = { activation = "{bf16,f61}" }', "unknown number format 'f61'"),
        "unknown-dialect": (POINT.replace("rlx.norm", "rxl.norm"), "unknown op 'rxl.norm'"),
        "evidence-without-parameter": (
            POINT + '[[family.evidence]]\ndevice = "d"\nrows = 1\nsource = "s"',
            "evidence[0].where.width: missing",
        ),
        "repeated-id": (POINT + POINT.removeprefix(TOP), ":11:1:", "an earlier family, fusion or rule has this id"),
    }
)
def test_a_bad_manifest_is_refused(given, expected):
    bad_toml("library", given, *expected)
