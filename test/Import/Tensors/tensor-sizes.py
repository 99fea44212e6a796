# RUN: %python %s
"""Given safetensors headers, sizes are theirs, and what the graph has no place for is priced from its shapes."""

import math
import os

from harness import (
    TINY,
    assert_near,
    assert_provisional,
    checkpoint,
    first_screen,
    page,
    questions,
    run,
    save_header,
    sites,
    sizes,
    validate,
    venn,
)

WIDTH = {"BF16": 2, "F16": 2, "F32": 4, "I32": 4, "U8": 1, "F8_E4M3": 1, "I64": 8}
PROJECTIONS = {"self_attn.q_proj": (256, 256), "self_attn.k_proj": (128, 256), "self_attn.v_proj": (128, 256)}
PROJECTIONS |= {"self_attn.o_proj": (256, 256), "mlp.gate_proj": (512, 256), "mlp.up_proj": (512, 256)}
PROJECTIONS |= {"mlp.down_proj": (256, 512)}


def each_layer(tensors):
    return {f"model.layers.{i}.{name}": it for i in range(2) for name, it in tensors.items()}


def llama(store=lambda n, k: {"weight": ("BF16", [n, k])}):
    layer = {f"{name}.{part}": it for name, shape in PROJECTIONS.items() for part, it in store(*shape).items()}
    layer |= {f"{name}_layernorm.weight": ("BF16", [256]) for name in ("input", "post_attention")}
    ends = {f"{name}.weight": ("BF16", [1000, 256]) for name in ("model.embed_tokens", "lm_head")}
    return each_layer(layer) | ends | {"model.norm.weight": ("BF16", [256])}


def save(tensors, config=TINY, name="model.safetensors"):
    folder = checkpoint(config)
    save_header(folder / name, tensors)
    return folder


def count(tensors):
    return sum(math.prod(shape) for _, shape in tensors.values())


def weigh(tensors):
    return sum(math.prod(shape) * WIDTH[dtype] for dtype, shape in tensors.values())


def totals(folder, options=""):
    report = validate(sizes(folder, options))
    return report["parameters"], report["weight_bytes"]


PLAIN = llama()
assert totals(save(PLAIN)) == totals(checkpoint(TINY)) == (count(PLAIN), weigh(PLAIN))
assert not sizes(save(PLAIN))["provisional"] and all(sizes(save(PLAIN))["confirmed"].values())
assert not any(sizes(checkpoint(TINY))["confirmed"].values())

# Tensors that are wider, of another shape, or missing.
wider = PLAIN | {"model.norm.weight": ("F32", [256])}
reshaped = PLAIN | each_layer({"mlp.up_proj.weight": ("BF16", [1024, 256])})
headless = {name: it for name, it in PLAIN.items() if name != "lm_head.weight"}
for tensors, is_open in [(wider, False), (reshaped, True), (headless, True)]:
    assert totals(save(tensors)) == (count(tensors), weigh(tensors)) and sizes(save(tensors))["provisional"] == is_open
# A tied copy counts once.
assert totals(save(PLAIN, TINY | {"tie_word_embeddings": True})) == (count(headless), weigh(headless))

# What accompanies quantized values is in the bytes, but is no parameter.
gptq = llama(
    lambda n, k: {
        "qweight": ("I32", [k // 8, n]),
        "scales": ("F16", [k // 128, n]),
        "qzeros": ("I32", [k // 128, n // 8]),
        "g_idx": ("I32", [k]),
    }
)
folder = save(gptq, TINY | {"quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 128}})
assert totals(folder) == (count(PLAIN), weigh(gptq)) and not sizes(folder)["provisional"]
assert totals(folder, "precision=*:bf16") == (count(PLAIN), weigh(PLAIN))

# Of an unknown quantizer, the tensors tell the bytes alone.
packed = llama(lambda n, k: {"W_q": ("U8", [n // 2, k]), "scale": ("F16", [n, 4])})
folder = save(packed, TINY | {"quantization_config": {"quant_method": "zig"}})
assert totals(folder) == (count(PLAIN), weigh(packed)) and len(questions(sizes(folder))) == 1
assert sizes(folder)["confirmed"] == {"parameters": False, "weight_bytes": True}

# A mechanism that nobody has heard of is one site, and here the longest.
mixer = each_layer({"mixer.in.weight": ("BF16", [32768, 256]), "mixer.out.weight": ("BF16", [256, 32768])})
folder = save(PLAIN | mixer)
assert totals(folder) == (count(PLAIN | mixer), weigh(PLAIN | mixer))
report = validate(venn(folder, "modes=decode,prefill prefill-rows=100 cost=bound"))
for step in report["runs"]:
    row = step["sites"][0]
    assert (row["site"], row["outcome"], row["layers"]) == ("mixer", "unknown", [0, 1])
    assert (row["bytes"], row["flops"]) == (weigh(mixer), 2 * step["rows"] * count(mixer))
(question,) = report["open_questions"]
assert (question["kind"], question["name"], question["layers"]) == ("tensor", "mixer", [0, 1])
assert question["weight_share"] == count(mixer) / count(PLAIN | mixer)
job = report["work"][0]
assert (job["kind"], job["sites"], job["rank"]) == ("investigate", ["mixer"], 1)
assert_near(job["saved_us"], weigh(mixer) / 3350e3, 1e-9)
assert sites(venn(folder, "tp=2")["runs"][0])["mixer"]["bytes"] == weigh(mixer) / 2

# Such sizes may be stated, but not that the model fits; and they may prove that it does not.
text = page(folder, "", "rlx-model-report")
assert_provisional(text)
assert f" {count(PLAIN | mixer)} |" in text and not sizes(folder)["fits"]
assert str(count(PLAIN)) not in page(checkpoint(TINY | {"model_type": "zig"}), "", "rlx-model-report")
report = venn(folder, "memory-gb=0.04")
assert (report["verdict"], report["provisional"], report["smallest_tp"]) == ("blocked", True, 2)

# The site computes nothing, so the model still lowers.
assert run(folder, "--convert-rlx-to-linalg", "-o", os.devnull).returncode == 0
assert run(folder, "-o", os.devnull, f"--rlx-compile=output={folder}/bundle").returncode == 0

# A token reads one row of a table, and one expert if nothing says how many. Scales and ids are no parameters.
experts = each_layer({f"sidecar.experts.{e}.w.weight": ("BF16", [64, 256]) for e in range(8)})
table = {"model.ngram_embed.weight": ("BF16", [5000, 256])}
narrow = each_layer({"mlp.extra.weight": ("F8_E4M3", [256, 256])})
unlearned = each_layer({"mlp.extra.weight_scale_inv": ("F32", [2, 2]), "mlp.hash.ids": ("I64", [1000, 2])})
everything = PLAIN | experts | table | narrow | unlearned
assert totals(save(everything)) == (count(everything) - count(unlearned), weigh(everything))
found = sites(venn(save(everything))["runs"][0])
assert_near(found["sidecar.experts.w"]["bytes"], weigh(experts) / 8, 1e-9)
assert_near(found["ngram_embed"]["bytes"], 512, 1e-9)

# A projection that goes by another name is priced once.
renamed = {name.replace("mlp.up_proj", "mlp.fc1"): it for name, it in PLAIN.items()}
found = sites(venn(save(renamed))["runs"][0])
assert totals(save(renamed)) == (count(PLAIN), weigh(PLAIN)) and "mlp.fc1" in found and "ffn.up" not in found

# One shard of two proves nothing.
report = sizes(save(headless, name="model-00001-of-00002.safetensors"))
assert report["parameters"] == count(PLAIN) and not any(report["confirmed"].values())

# A tower is named, and its weights take memory where they are known.
wrapper = {"model_type": "llava", "text_config": TINY, "vision_config": {"hidden_size": 64}}
tower = {"vision_tower.blocks.0.weight": ("BF16", [10000, 50000])}
folder = save({f"language_model.{name}": it for name, it in PLAIN.items()} | tower, wrapper)
assert totals(folder) == (count(PLAIN), weigh(PLAIN)) and not sizes(folder)["provisional"]
assert sizes(folder)["batches"][0]["memory_bytes"] == sizes(save(PLAIN))["batches"][0]["memory_bytes"] + 10**9
assert not sizes(folder, "memory-gb=1")["fits"] and venn(folder, "memory-gb=1")["verdict"] == "blocked"
assert sizes(checkpoint(wrapper))["model"]["towers"] == [{"name": "vision", "weight_bytes": None}]
for name in ("venn-report", "rlx-model-report"):
    assert "the vision tower, whose 1.00 GB count towards memory" in first_screen(page(folder, "", name))
    assert "the vision tower" in first_screen(page(checkpoint(wrapper), "", name))

# A tower under an unknown name is a guess, and no work of the decoder.
folder = save(PLAIN | {"vit.blocks.0.weight": ("BF16", [10000, 50000])}, wrapper)
assert totals(folder) == (count(PLAIN), weigh(PLAIN)) and questions(sizes(folder)) == {("tensor", "vit")}
assert sizes(folder)["model"]["towers"] == [{"name": "vision", "weight_bytes": 10**9}]

# A harmless name is harmless only in its usual place.
for name in ("embed_tokens.weight", "self_attn.k_scale.weight", "mlp.vision_model.weight"):
    tensors = PLAIN | each_layer({name: ("BF16", [5000, 256])})
    assert totals(save(tensors)) == (count(tensors), weigh(tensors)) and sizes(save(tensors))["provisional"], name

# Where the config names no type, the tensors do.
single = {name: ("F32", shape) for name, (_, shape) in PLAIN.items()}
folder = save(single, {key: value for key, value in TINY.items() if key != "dtype"})
assert totals(folder) == (count(PLAIN), weigh(single)) and not sizes(folder)["provisional"]

# A format that the user asks for has its own size, even if the graph had it already.
assert totals(save(packed, TINY | {"quantization_config": {"quant_method": "zig"}}), "precision=*:bf16")[1] == weigh(
    PLAIN
)
