# RUN: %pytest %s
"""The schemas that editors apply to TOML files accept real files, and know the same names as the readers."""

import json
import re
import tomllib
from functools import cache

import jsonschema
import pytest
from harness import EXAMPLES, ROOT, TINY, checkpoint, run, saved

FOLDERS = {
    "library": "libraries",
    "device": "devices",
    "architecture": "architectures",
    "calibration": "calibrations",
}
SCHEMAS = {kind: json.loads((ROOT / f"schemas/{kind}.schema.json").read_text()) for kind in FOLDERS}
# Too far from every name for the reader to suggest just one.
TYPO = "qqqqqqqqqqqqqqqq"

LEAST = {
    "library": 'name = "a"\nversion = "1"',
    "device": 'name = "a"\narch = "sm_90"\nbandwidth_gbps = 1\npeak_tflops.bf16 = 1',
    "architecture": 'extends = "llama"',
    "calibration": 'device = "a"\nsource = "a"\nlaunch_us = 1\nmemory_efficiency = 1\ncompute_efficiency = 1',
}
FAMILY = '[[family]]\nid = "a"\nop = "rlx.norm"\n'
POINT = FAMILY + '[[family.point]]\nsource = "a"\n'
FUSION = '[[fusion]]\nid = "a"\nop = "rlx.norm"\nchain = ["rlx.add", "rlx.norm"]\npoint = [{ source = "a" }]\n'
RULE = '[[rule]]\nid = "a"\nsays = "a"\nsource = "a"\n'
FIT = '[[fit]]\nreplay_us = 0\nop = "{}"\nformat = "{}"\n'
KERNELS = {
    op: f'kernel = "{kernel}"\n'
    for op, kernel in {
        "gated_delta": "decode",
        "latent_attention": "decode",
        "sparse_attention": "top_k",
        "all_reduce": "vllm",
        "collectives": "all_gather",
        "deepep": "combine_normal",
    }.items()
}
TIMED_OPS = SCHEMAS["calibration"]["$defs"]["fit"]["properties"]["op"]["enum"]

# A place in a schema, and TOML that has an unknown name, written ?, at that place.
PLACES = [
    *((kind, "", "? = 1") for kind in FOLDERS),
    *(
        ("library", f"$defs/{table}", f"[[{table}]]\n? = 1")
        for table in ("family", "fusion", "use", "rule", "per_row", "kernel", "early")
    ),
    ("library", "$defs/point", POINT + "? = 1"),
    ("library", "$defs/evidence", POINT + "[[family.evidence]]\n? = 1"),
    ("library", "$defs/range", FAMILY + "rows.? = 1"),
    ("library", "$defs/citation/anyOf/1", FAMILY + "point = [{ source.? = 1 }]"),
    ("library", "$defs/fusion/properties/needs/items", FUSION + "needs = [{ ? = 1 }]"),
    ("library", "$defs/rule/properties/at", RULE + "at.? = 1"),
    ("library", "$defs/op/anyOf/0", 'complete = ["rlx.?"]'),
    ("library", "$defs/mode/anyOf/0", FAMILY + 'modes = "?"'),
    ("library", "properties/calibrated_as", 'calibrated_as = "?"'),
    ("library", "properties/units/items", 'units = ["?"]'),
    ("library", "$defs/use/properties/from", 'use = [{ from = "?" }]'),
    ("library", "$defs/family/properties/params/additionalProperties", FAMILY + 'params.kind = "?"'),
    ("library", "$defs/family/properties/materializes", FAMILY + 'materializes = "?"'),
    *(("library", f"$defs/point/properties/{key}", POINT + f'{key} = "?"') for key in ("how", "fp8")),
    *(("library", f"$defs/rule/properties/{key}", RULE + f'{key} = "?"') for key in ("finding", "casts")),
    ("device", "properties/peak_tflops", "peak_tflops.? = 1"),
    ("library", "$defs/serving", "serving.? = 1"),
    ("library", "$defs/serving_error", 'serving = { source = "a", error.a.? = 1 }'),
    ("library", "$defs/quantiles", 'serving = { source = "a", error.a = { runs = 1, tpot.? = 1 } }'),
    ("device", "properties/network", "network.? = 1"),
    ("device", "properties/fp8", 'fp8 = "?"'),
    ("architecture", "properties/towers", "towers.? = {}"),
    ("architecture", "$defs/block", 'fixed.default_layer_type = "a"\nblocks.a = { flops = 1, ? = 1 }'),
    ("calibration", "properties/error", "error.? = 1"),
    ("calibration", "$defs/error", "error.step.? = 1"),
    ("calibration", "$defs/fit", "[[fit]]\n? = 1"),
    ("calibration", "$defs/fit/properties/op", FIT.format("?", "bf16")),
    ("calibration", "$defs/fit/properties/format", FIT.format("gemm", "?")),
    *(("calibration", f"$defs/{op}", FIT.format(op, "bf16") + KERNELS.get(op, "") + "terms.? = 1") for op in TIMED_OPS),
]


@cache
def validator(kind):
    return jsonschema.Draft202012Validator(SCHEMAS[kind])


def document(kind, text):
    return f'#:schema {kind}.schema.json\nschema = "rlx.{kind}/1"\n{LEAST[kind]}\n{text}\n'


def walk(schema, path=()):
    """Each table within a schema, with its place."""
    if isinstance(schema, dict):
        yield "/".join(path), schema
    if isinstance(schema, (dict, list)):
        for key, value in schema.items() if isinstance(schema, dict) else enumerate(schema):
            yield from walk(value, (*path, str(key)))


def names_of_reader(kind, text):
    """The names that rlx-opt offers in place of the unknown one."""
    content = document(kind, text.replace("?", TYPO))
    if kind == "architecture":
        model, option = checkpoint(TINY | {"model_type": "finch"}), ""
        (model / "finch.toml").write_text(content)
    else:
        model, option = checkpoint(TINY), f"{kind}={saved(content, 'file.toml')}"
    errors = run(model, f"--venn-report=output=- {option}").stderr
    offer = re.search(rf"{TYPO}.*choose from:? (.*)", errors)
    assert offer, errors
    return set(offer[1].split(", "))


@pytest.mark.parametrize("kind", FOLDERS)
def test_real_files_are_valid(kind):
    builtin = sorted((ROOT / "data" / FOLDERS[kind]).glob("*.toml"))
    frozen = (ROOT / "test/Compatibility/Inputs").rglob("*.toml")
    others = [path for path in (*EXAMPLES.rglob("*.toml"), *frozen) if f'"rlx.{kind}/1"' in path.read_text()]
    assert builtin and others
    for path in builtin + others:
        error = jsonschema.exceptions.best_match(validator(kind).iter_errors(tomllib.loads(path.read_text())))
        assert not error, f"{path}: {error.json_path}: {error.message}"


@pytest.mark.parametrize("kind", FOLDERS)
def test_every_key_is_described_and_compared(kind):
    jsonschema.Draft202012Validator.check_schema(SCHEMAS[kind])
    for place, table in walk(SCHEMAS[kind]):
        for key, value in table.get("properties", {}).items():
            assert value.get("description"), f"{place}: {key}"
        if table.get("additionalProperties") is False:
            assert (kind, place) in [entry[:2] for entry in PLACES]


@pytest.mark.parametrize("kind, place, text", PLACES, ids=[f"{kind}:{place}" for kind, place, _ in PLACES])
def test_names_are_those_of_the_reader(kind, place, text):
    table = dict(walk(SCHEMAS[kind]))[place]
    assert "enum" in table or table["additionalProperties"] is False
    assert set(table.get("enum") or table["properties"]) == names_of_reader(kind, text)


def test_facts_are_those_of_the_reader():
    facts = SCHEMAS["library"]["$defs"]["condition"]["properties"]
    assert {*facts, "utilization"} == names_of_reader("library", RULE + "when.? = 1")


@pytest.mark.parametrize(
    "kind, text, right, wrong",
    [
        ("library", POINT, "rlx.norm", "rlx.nrom"),
        ("library", POINT + "where.width.multiple_of = 8", "multiple_of", "multiple"),
        ("library", RULE + "when.vision = true", "true", '"true"'),
        ("library", RULE + 'at.op = "declared.a"\npads = 8', 'at.op = "declared.a"', ""),
        ("device", "memory_gb = 80", "memory_gb", "memory_gib"),
        ("device", "", "bf16", "fp8"),
        ("architecture", "defaults.head_dim = 128", "defaults", "default"),
        ("architecture", "blocks.a.flops = 1", "flops", "bytes"),
        ("calibration", "", "memory_efficiency = 1", "memory_efficiency = 80"),
    ],
)
def test_typo_is_refused(kind, text, right, wrong):
    content = document(kind, text)
    validator(kind).validate(tomllib.loads(content))
    assert not validator(kind).is_valid(tomllib.loads(content.replace(right, wrong)))
