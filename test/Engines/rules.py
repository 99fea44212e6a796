# RUN: %pytest %s
"""Each kind of rule changes a made-up engine's reports as the manual says. The figures are worked by hand."""

import json

import pytest
from harness import EXAMPLES, TINY, checkpoint, page, refusal, report, run, saved, sites, sizes, validate, venn

HEADER = 'schema = "rlx.library/1"\nname = "ours"\nversion = "1"\n'
OPS = "embed norm linear quantize rope cache_write attention activation add last_token argmax"
ANYTHING = "".join(
    f'[[family]]\nid = "{op}"\nop = "rlx.{op}"\npoint = [{{ source = "{op}.cu" }}]\n' for op in OPS.split()
)
# 2 layers of 196,608 + 393,216 + 512 weights, two tables of 256,000 and the last norm.
PARAMETERS = 1_692_928
# 2 layers, keys and values, 2 heads of 64, in 16 bits.
TOKEN_BYTES = 1024
FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}


def engine(*rules, families=ANYTHING):
    text = "".join(
        f'[[rule]]\nid = "rule{index}"\nsource = "load.py:1"\n{rule}\n' + 'says = "It acts."\n' * ("says" not in rule)
        for index, rule in enumerate(rules)
    )
    return f"library={saved(HEADER + families + text, 'ours.toml')}"


def decode(model, options):
    return sites(venn(model, f"{options} modes=decode")["runs"][0])


# Findings
@pytest.mark.parametrize(("finding", "verdict"), [("none", "runs"), ("doubts", "unknown"), ("refuses", "blocked")])
def test_a_finding_decides_the_verdict(finding, verdict):
    library = engine(f'finding = "{finding}"\nsays = "It has {{layers}} layers of {{model_type}}, {{odd}}."')
    found = venn(checkpoint(TINY), library)
    validate(found)
    assert found["verdict"] == verdict
    assert [rule["says"] for rule in found["engine"]["rules"]] == ["It has 2 layers of llama, {odd}."]
    assert sizes(checkpoint(TINY), library)["engine"]["starts"] == (finding == "none")
    assert ("Nothing to build" in page(checkpoint(TINY), library)) == (finding == "none")


@pytest.mark.parametrize(
    ("condition", "finding"),
    [
        ('when = { wrapper_type = "heron" }', "refuses"),
        ("when = { layers = 2 }", "doubts"),
        ('at = { op = "rlx.rope" }', "doubts"),
    ],
)
def test_a_refusal_that_rests_on_a_guess_is_a_doubt(condition, finding):
    found = venn(checkpoint(TINY | {"model_type": "heron"}), engine(f'{condition}\nfinding = "refuses"'))
    assert [rule["finding"] for rule in found["engine"]["rules"]] == [finding]


@pytest.mark.parametrize(("finding", "gate"), [("doubts", "unknown"), ("refuses", "blocked")])
def test_a_finding_fails_its_gate(finding, gate):
    library = engine(f'finding = "{finding}"')
    assert "fail-on" in refusal(checkpoint(TINY), f"--venn-report={library} fail-on={gate} output=/dev/null")


@pytest.mark.parametrize(
    ("condition", "acts"),
    [
        ('when = { class = "Heron*", quantizer = "fp8" }', True),
        ('when = { class = "Heron*", quantizer = "awq" }', False),
        ('unless = { class = "Llama*", quantizer = "awq" }', True),
        ('unless = { class = "Llama*", quantizer = "fp8" }', False),
        ('when = { arch = "sm_9*", tp = 2, hidden_size = 256, vocab_size = 1000, mlp_width = 256 }', True),
        ('at = { op = "rlx.linear", sites = "ffn.*", where = { k = 256, n = 256 } }', True),
        ('at = { op = "rlx.linear", sites = "ffn.*", where = { k = 512 } }', False),
        ('at = { op = "rlx.attention" }\nif = "heads * head_dim * tp == hidden_size"', True),
        ('if = "layers > 2"', False),
    ],
)
def test_conditions(condition, acts):
    keys = {"architectures": ["HeronForCausalLM"], "num_key_value_heads": 4, "quantization_config": FP8}
    model = checkpoint(TINY | keys)
    assert bool(venn(model, f"{engine(condition)} tp=2")["engine"]["rules"]) == acts


def test_a_rule_may_ask_about_its_own_setting():
    rule = 'at = { op = "rlx.cache_write" }\nif = "not done"\ncache = "fp8"\nsets = { done = true }'
    assert sizes(checkpoint(TINY), engine(rule))["engine"]["kv_bytes_per_token"] == TOKEN_BYTES / 2


def test_facts_survive_in_ir():
    model = saved(run(checkpoint(TINY | {"architectures": ["LlamaForCausalLM"]})).stdout, "model.mlir")
    assert venn(model, engine('when = { class = "LlamaForCausalLM" }\nfinding = "refuses"'))["verdict"] == "blocked"


def test_a_setting_chooses_a_family():
    special = '[[family]]\nid = "masked"\nop = "rlx.attention"\nchoice = "MASKED"\nwhen = { masks = true }\n'
    families = f'ordered = true\n{special}point = [{{ source = "masked.cu" }}]\n{ANYTHING}'
    library = engine("when = { vision = true }\nsets = { masks = true }", families=families)
    wrapped = checkpoint({"model_type": "llava", "text_config": TINY, "vision_config": {}})
    assert decode(wrapped, library)["attn.attend"]["engine_choice"] == "MASKED"
    assert decode(checkpoint(TINY), library)["attn.attend"]["engine_choice"] is None


# Rewrites
@pytest.mark.parametrize("name", ["llama-3.1-8b", "qwen3-30b-a3b", "deepseek-v3", "nemotron-3.5-lightning"])
def test_a_cast_gives_the_model_that_the_importer_builds_in_that_type(name):
    config = json.loads((EXAMPLES / name / "config.json").read_text()) | {"dtype": "bfloat16"}
    wide, library = checkpoint(config | {"dtype": "float32"}), engine('when = { dtype = "f32" }\ncasts = "bf16"')
    cast, narrow = (decode(model, library) for model in (wide, checkpoint(config)))
    assert {name: (site["params"], site["bytes"]) for name, site in cast.items()} == {
        name: (site["params"], site["bytes"]) for name, site in narrow.items()
    }


def test_the_model_report_keeps_the_checkpoints_own_sizes():
    found = sizes(checkpoint(TINY | {"dtype": "float32"}), engine('casts = "bf16"'))
    assert (found["weight_bytes"], found["engine"]["weight_bytes"]) == (4 * PARAMETERS, 2 * PARAMETERS)


def test_the_model_report_has_the_engines_sizes_if_only_the_engine_can_shard():
    model = checkpoint(TINY | {"intermediate_size": 384, "quantization_config": FP8})
    library = engine('at = { op = "rlx.linear", sites = "ffn.*" }\ndecodes = "fp8/block64x64"')
    assert "intermediate_size" in refusal(model, "--rlx-model-report=tp=2")
    found = sizes(model, f"{library} tp=2")
    assert found["weight_bytes"] == found["engine"]["weight_bytes"]
    assert "all sizes are those of the engine" in page(model, f"{library} tp=2", "rlx-model-report")


def test_a_cast_leaves_the_cache_that_was_asked_for():
    found = sizes(checkpoint(TINY | {"dtype": "float32"}), engine('casts = "bf16"') + " kv-dtype=f32")
    assert found["engine"]["kv_bytes_per_token"] == 2 * TOKEN_BYTES


def test_a_cast_that_cannot_be_made_is_a_doubt():
    fused = saved(run(checkpoint(TINY | {"dtype": "float32"}), "--rlx-fuse").stdout, "fused.mlir")
    found = venn(fused, engine('casts = "bf16"'))
    assert found["verdict"] == "unknown" and "could not apply" in found["summary"]


def test_decoded_weights_take_plain_inputs():
    library = engine('at = { op = "rlx.linear", where = { weight = "fp8/*" } }\ndecodes = "bf16"')
    model = checkpoint(TINY | {"quantization_config": FP8})
    assert sizes(model, library)["engine"]["weight_bytes"] == 2 * PARAMETERS
    assert "rlx.quantize" not in {site["op"] for site in decode(model, library).values()}


def test_smaller_blocks_keep_a_quantized_input():
    library = engine('at = { op = "rlx.linear", sites = "ffn.down" }\ndecodes = "fp8/block64x64"')
    down = decode(checkpoint(TINY | {"quantization_config": FP8}), library)["ffn.down"]
    assert (down["weight"], down["activation"]) == ("fp8/block64x64", "fp8/g64")


def test_padding_lets_a_model_shard():
    model = checkpoint(TINY | {"intermediate_size": 480, "num_key_value_heads": 4, "head_dim": 64})
    library = engine('at = { op = "rlx.linear", sites = "ffn.*" }\npads = 32')
    # 15 blocks of 32 leave each of 4 ranks 4 blocks.
    found = decode(model, f"{library} tp=4")
    assert (found["ffn.up"]["params"]["n"], found["ffn.down"]["params"]["k"]) == (128, 128)


def test_padding_keeps_heads_and_the_vocabulary_as_they_shard():
    library = engine('at = { op = "rlx.linear" }\npads = 32')
    found = decode(checkpoint(TINY), f"{library} tp=2")
    assert [found[name]["params"]["n"] for name in ("attn.q", "attn.k", "head.lm_head")] == [128, 64, 500]


@pytest.mark.parametrize(("options", "size"), [("", 2000), ("kv-dtype=fp8", 512), ("tp=2", 512)])
def test_the_bytes_of_an_entry_last_until_its_contents_change(options, size):
    library = engine('at = { op = "rlx.cache_write" }\ncache_bytes = "1000"')
    loaded = saved(run(checkpoint(TINY), f"--rlx-apply-engine-rules={library}").stdout, "loaded.mlir")
    assert sizes(loaded, options)["kv_bytes_per_token"] == size


@pytest.mark.parametrize(
    ("action", "size"), [('cache = "fp8"', 512), ('cache_bytes = "2 * kv_heads * head_dim + 8"', 528)]
)
def test_caches(action, size):
    found = sizes(checkpoint(TINY), engine(f'at = {{ op = "rlx.cache_write" }}\n{action}'))
    assert (found["kv_bytes_per_token"], found["engine"]["kv_bytes_per_token"]) == (TOKEN_BYTES, size)


def test_the_pass_leaves_the_rewritten_model():
    model = checkpoint(TINY | {"dtype": "float32"})
    done = run(model, f"--rlx-apply-engine-rules={engine('casts = ' + json.dumps('f16'))} tp=2")
    assert "It acts." in done.stderr and "f32" not in done.stdout and "rlx.all_reduce" in done.stdout
    refusing = engine('finding = "refuses"')
    assert "ours refuses the model" in refusal(model, f"--rlx-apply-engine-rules={refusing}")


# Memory
MEMORY = 'sets = { utilization = 0.5, page_tokens = 100 }\nderives = { reserved_bytes = "1000 * hidden_size" }'


@pytest.mark.parametrize(("options", "free"), [("", 5e6), ("utilization=0.8", 8e6)])
def test_the_tokens_of_cache(options, free):
    found = sizes(checkpoint(TINY), f"{engine(MEMORY)} memory-gb=0.01 context=1000 {options}")
    validate(found)
    tokens = (free - 256_000 - 2 * PARAMETERS) // TOKEN_BYTES // 100 * 100
    assert [found["engine"][key] for key in ("starts", "kv_tokens", "reserved_bytes")] == [True, tokens, 256_000]


@pytest.mark.parametrize(("context", "starts"), [(1300, True), (1301, False)])
def test_one_sequence_must_fit_in_whole_pages(context, starts):
    options = f"{engine(MEMORY)} memory-gb=0.01 context={context}"
    found = sizes(checkpoint(TINY), options)
    assert found["fits"] and found["engine"]["starts"] == starts
    assert ("**starts**" in page(checkpoint(TINY), options, "rlx-model-report")) == starts


def test_a_provisional_model_is_not_said_to_start():
    found = sizes(checkpoint(TINY | {"model_type": "heron"}), engine(MEMORY))["engine"]
    assert (found["starts"], found["kv_tokens"]) == (False, 0)


@pytest.mark.parametrize(
    "families", [f"complete = false\n{ANYTHING.replace('rope', 'conv')}", f'archs = ["gfx*"]\n{ANYTHING}']
)
def test_an_engine_that_is_not_described_is_neither_said_to_start_nor_to_fail(families):
    library = engine(families=families)
    found = sizes(checkpoint(TINY), library)["engine"]
    assert (found["starts"], found["obstacles"]) == (False, [])
    assert "does not say what runs" in page(checkpoint(TINY), library, "rlx-model-report")


@pytest.mark.parametrize("options", ["utilization=0.9", "library=vllm-cuda utilization=90"])
def test_a_bad_utilization(options):
    assert "option 'utilization'" in refusal(checkpoint(TINY), f"--rlx-model-report={options}")


# Faults
@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("when = { modeltype = 1 }", "modeltype"),
        ('if = "head_dim > 1"', "head_dim"),
        ('if = "1 +"', "rule[0].if"),
        ('decodes = "bf16"', "needs 'at'"),
        ('at = { op = "rlx.rope" }\npads = 8', "an op that has a weight"),
        ('at = { op = "rlx.linear" }\ncache = "fp8"', "an op that has a cache"),
        ('at = { op = "rlx.attention" }\ncache_bytes = "8"', "an op that writes a cache"),
        ('at = { op = "rlx.attention" }\ncache = "int4"', "needs a scaling"),
        ('sets = { page_tokens = "16" }', "sets.page_tokens"),
        ("sets = { utilization = 90 }", "up to 1"),
        ("when = { utilization = 1 }", "ask with 'if'"),
        ("sets = { tp = 2 }", "no rule can set"),
        ('derives = { size = "1 / (layers - 2)" }', "in the rule rule0"),
        ('derives = { size = "model_type" }', "is not a number"),
    ],
)
def test_faults(rule, words):
    assert words in refusal(checkpoint(TINY), f"--venn-report={engine(rule)}")


# Engines side by side
def test_the_matrix_says_why_not_the_others():
    slow = ANYTHING.replace('id = "attention"\n', 'id = "attention"\nfallback = true\nmaterializes = "scores"\n')
    texts = {
        "picky": ANYTHING + '[[rule]]\nid = "no"\nsays = "It hates Llamas."\nfinding = "refuses"\nsource = "a"\n',
        "slow": slow,
        "fast": ANYTHING,
        "apple": 'archs = ["metal-*"]\n' + ANYTHING,
    }
    paths = [saved(HEADER.replace("ours", name) + text, f"{name}.toml") for name, text in texts.items()]
    options = f"devices=h100-sxm modes=prefill libraries={','.join(map(str, paths))}"
    matrix = report("rlx-matrix-report", EXAMPLES / "llama-3.1-8b", options)
    validate(matrix)
    [ranking] = matrix["engines"]
    reasons = {other["library"]: other["reason"] for other in ranking["others"]}
    assert ranking["best"] == "fast" and list(reasons) == ["slow", "picky", "apple"]
    assert "slow path at attn.attend" in reasons["slow"] and reasons["picky"] == "It hates Llamas."
    assert "not for sm_90" in reasons["apple"]


def test_an_engine_does_not_win_by_being_priced_at_the_roofline():
    paths = [
        saved(HEADER.replace("ours", name) + f"calibrated = {flag}\n" + ANYTHING, f"{name}.toml")
        for name, flag in (("timed", "true"), ("untimed", "false"))
    ]
    matrix = report("rlx-matrix-report", EXAMPLES / "llama-3.1-8b", f"devices=h100-sxm libraries={paths[0]},{paths[1]}")
    timed, untimed = matrix["cells"]
    assert untimed["total_us"] < timed["total_us"] / 1.05 and matrix["engines"][0]["best"] == "timed"
