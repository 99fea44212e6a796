# RUN: %python %s
"""Bad input gets one located diagnostic and exit status 1, and leaves an existing report alone."""

import json
import os
from pathlib import Path

from harness import SCRATCH, TINY, checkpoint, refusal

os.chdir(SCRATCH.name)
old = Path("report.md")
old.write_text("precious")
good = checkpoint(TINY)


def refuses(model, options, *expected):
    error = refusal(model, f"--venn-report=output={old} {options}")
    for part in expected:
        assert part in error, f"{part!r} is not in {error!r}"
    assert old.read_text() == "precious"


def bad_config(changes, *expected):
    refuses(checkpoint(TINY | changes if isinstance(changes, dict) else changes), "", "config.json:", *expected)


refuses("absent", "", "absent: no such file")
refuses(".", "", "config.json: cannot read: No such file")
refuses(good, "against=absent", "absent:", "no such file")

# In TINY, hidden_size stands on line 5, and a new key on line 10.
SIZE = ":5:3: error: hidden_size: expected an integer from 1 to 16777216, found "
for value, spelled in [("256", '"256"'), (0, "0"), (-1, "-1"), (1.5, "1.5"), (True, "true"), (2**70, "1.18")]:
    bad_config({"hidden_size": value}, SIZE + spelled)
bad_config({"hidden_size": float("nan")}, SIZE + "Infinity or NaN")
bad_config(json.dumps({"model_type": "llama"}), ":1:1: error: hidden_size: missing")
bad_config({"num_hidden_layers": 10**6}, ":4:3:", "from 1 to 2048")
bad_config({"head_dim": 2**23}, ":10:3:", "wider than the limit")
bad_config({"num_key_value_heads": 3}, ":7:3:", "3 does not divide the 4 attention heads")
bad_config({"dtype": 16}, ":3:3:", "expected a string")
bad_config({"rope_scaling": {"rope_type": 3}}, ":11:5: error: rope_scaling.rope_type: expected a string")
bad_config({"model_type": "qwen3", "layer_types": ["full_attention"]}, "one entry for each of the 2 layers")
bad_config({"model_type": "mixtral", "num_experts_per_tok": 9}, ":10:3:", "from 1 to 8")
bad_config({"model_type": "mixtral", "hidden_size": 2**23, "intermediate_size": 2**24, "num_experts": 8}, "limit")
bad_config({"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 96]}}, ":10:3:", "multiple of 96")
bad_config('{\n  "model_type": "llama",\n}', ":3:1: error: invalid JSON")
bad_config("", "the file is empty")
bad_config('{"a": ' + "[" * 100000, "nested deeper than the limit of 64")
bad_config("{" + " " * 2**24 + "}", "larger than the limit of 16 MiB")
bad_config("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer")
bad_config("<!DOCTYPE html>\n<title>401</title>", "HTML page")
bad_config({"model_type": "mixtral", "num_experts": 10**6}, ":10:3:", "from 0 to 16384")
bad_config({"layer_types": ["full_attention"] * 5000}, "from 1 to 2048 layers")
bad_config({"quantization_config": {"quant_method": 4}}, ":11:5:", "expected a string")
bad_config({"model_type": "bert"}, ":2:3:", "encoder-only")
bad_config({"model_type": "new", "architectures": ["NewForMaskedLM"]}, "encoder-only")
bad_config({"is_encoder_decoder": True}, "encoder-decoder")
adapter = {"peft_type": "LORA", "base_model_name_or_path": "org/base"}
bad_config(json.dumps(adapter), "an adapter", "org/base")
folder = checkpoint(TINY, adapter_config=adapter)
(folder / "config.json").unlink()
refuses(folder, "", "adapter_config.json:", "an adapter")
refuses(checkpoint(TINY, hf_quant_config={"quantization": {"quant_algo": 3}}), "", "hf_quant_config.json:1:19:")

for options, cause in {
    "device=h1000": "unknown device 'h1000'; choose from: a100-sxm, b200",
    "library=cublas": "unknown library 'cublas'; choose from: mlx",
    "rows=0": "expected an integer from 1 to 16777216, found '0'",
    "rows=1,x": "found 'x'",
    "context=99999999999999999999": "expected an integer",
    "modes=train": "choose from: decode, multi_seq, verify, draft, prefill",
    "modes=draft": "has no draft section",
    "rows=2 modes=decode": "decode needs 1 among the rows",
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
}.items():
    refuses(good, options, f"--venn-report:0:0: error: option '{options.split('=')[0]}'", cause)

error = refusal(good, "--rlx-dispatch-report=modes=draft")
assert "option 'modes': the model has no draft section" in error, error

refuses(good, "device=absent.toml", "absent.toml:", "cannot read")
refuses(good, "output=absent/report.md", "absent/report.md:", "cannot write: No such file or directory")
refuses(good, "output=.", "cannot write: Is a directory")
refuses(good, "output=/dev/full", "cannot write: No space left")
refuses(good, f"output={good}/config.json", "reports are made from this file")


def bad_toml(option, text, *expected):
    Path("bad.toml").write_text(text)
    refuses(good, f"{option}=bad.toml", "bad.toml:", *expected)


DEVICE = 'schema = "rlx.device/1"\nname = "d"\narch = "sm_90"\n'
bad_toml("device", DEVICE + "bandwidth_gbps = 0", ":4:1:", "bandwidth_gbps: expected a number")
bad_toml("device", DEVICE + "bandwidth_gbps = 1", "peak_tflops.bf16: missing")
bad_toml("library", DEVICE, ":1:1:", 'schema: expected "rlx.library/1", found "rlx.device/1"')

TOP = 'schema = "rlx.library/1"\nname = "l"\nversion = "1"\n'
FAMILY = TOP + '[[family]]\nid = "f"\nop = "rlx.norm"\nparams = { width = "compile" }\n'
POINT = FAMILY + '[[family.point]]\nsource = "f.cu"\n'
for text, *expected in [
    (TOP + "compleet = true", ":4:1:", "unknown key 'compleet'; choose from: schema, name"),
    (TOP + "name = 2", ":4:", "invalid TOML"),
    (TOP + "a." * 100000 + "a = 1", "nested deeper"),
    (POINT.replace("rlx.norm", "norm"), ":6:1:", "unknown op 'norm'; choose from: rlx.activation"),
    (POINT.replace('"compile"', '"static"'), ":7:12:", "choose from: runtime, compile, policy"),
    (FAMILY, ":4:1:", "family[0].point: missing"),
    (POINT + "wher = {}", ":10:1:", "family[0].point[0].wher: unknown key"),
    (POINT + "where = { widht = 1 }", ":10:11:", "unknown rlx.norm parameter 'widht'; choose from: activation, kind"),
    (POINT + "where = { groups = 1 }", ":10:11:", "give this parameter a kind"),
    (POINT + 'where = { width = "8" }', "expected an integer"),
    (POINT + "where = { width = { multiple_of = 0 } }", "expected an integer from 1"),
    (POINT + 'where = { kind = "rsm" }', "unknown value 'rsm'; choose from: rms, layer"),
    (POINT + 'where = { activation = "bf61" }', "unknown number format 'bf61'"),
    (POINT + 'where = { activation = "{bf16,f61}" }', "unknown number format 'f61'"),
    (POINT.replace("rlx.norm", "rxl.norm"), "unknown op 'rxl.norm'"),
    (POINT + '[[family.evidence]]\ndevice = "d"\nrows = 1\nsource = "s"', "evidence[0].where.width: missing"),
    (POINT + POINT.removeprefix(TOP), ":11:1:", "an earlier family has this id"),
]:
    bad_toml("library", text, *expected)

Path("bad.mlir").write_text("\nnot mlir")
refuses(good, "against=bad.mlir", "bad.mlir:2:1:")
