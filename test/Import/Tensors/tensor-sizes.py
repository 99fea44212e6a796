# RUN: %pytest %s
"""Given safetensors headers, sizes are theirs, and what the graph has no place for is priced from its shapes."""

import math
import os

import pytest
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
HEADLESS = {name: it for name, it in PLAIN.items() if name != "lm_head.weight"}


def test_the_config_and_the_headers_give_the_same_sizes():
    assert totals(save(PLAIN)) == totals(checkpoint(TINY)) == (count(PLAIN), weigh(PLAIN))


def test_only_headers_confirm_sizes():
    assert not sizes(save(PLAIN))["provisional"] and all(sizes(save(PLAIN))["confirmed"].values())
    assert not any(sizes(checkpoint(TINY))["confirmed"].values())


@pytest.mark.parametrize(
    "tensors, is_open",
    [
        pytest.param(PLAIN | {"model.norm.weight": ("F32", [256])}, False, id="wider"),
        pytest.param(PLAIN | each_layer({"mlp.up_proj.weight": ("BF16", [1024, 256])}), True, id="reshaped"),
        pytest.param(HEADLESS, True, id="missing"),
    ],
)
def test_sizes_follow_tensors_that_differ_from_the_config(tensors, is_open):
    assert totals(save(tensors)) == (count(tensors), weigh(tensors)) and sizes(save(tensors))["provisional"] == is_open


def test_a_tied_copy_counts_once():
    assert totals(save(PLAIN, TINY | {"tie_word_embeddings": True})) == (count(HEADLESS), weigh(HEADLESS))


def test_what_accompanies_quantized_values_is_in_the_bytes_but_is_no_parameter():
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


@pytest.fixture
def packed():
    return llama(lambda n, k: {"W_q": ("U8", [n // 2, k]), "scale": ("F16", [n, 4])})


def test_the_tensors_of_an_unknown_quantizer_tell_the_bytes_alone(packed):
    folder = save(packed, TINY | {"quantization_config": {"quant_method": "zig"}})
    assert totals(folder) == (count(PLAIN), weigh(packed)) and len(questions(sizes(folder))) == 1
    assert sizes(folder)["confirmed"] == {"parameters": False, "weight_bytes": True}


def test_a_format_that_is_asked_for_has_its_own_size_even_if_the_graph_had_it_already(packed):
    folder = save(packed, TINY | {"quantization_config": {"quant_method": "zig"}})
    assert totals(folder, "precision=*:bf16")[1] == weigh(PLAIN)


@pytest.fixture
def mixer():
    """The tensors of a mechanism that nobody has heard of."""
    return each_layer({"mixer.in.weight": ("BF16", [32768, 256]), "mixer.out.weight": ("BF16", [256, 32768])})


@pytest.fixture
def folder(mixer):
    return save(PLAIN | mixer)


def test_an_unknown_mechanism_counts_towards_the_sizes(mixer, folder):
    assert totals(folder) == (count(PLAIN | mixer), weigh(PLAIN | mixer))


def test_an_unknown_mechanism_is_one_site_one_question_and_here_the_first_job(mixer, folder):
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


def test_an_unknown_mechanism_is_sharded(mixer, folder):
    assert sites(venn(folder, "tp=2")["runs"][0])["mixer"]["bytes"] == weigh(mixer) / 2


def test_confirmed_sizes_are_stated_but_not_that_the_model_fits(mixer, folder):
    text = page(folder, "", "rlx-model-report")
    assert_provisional(text)
    assert f" {count(PLAIN | mixer)} |" in text and not sizes(folder)["fits"]


def test_guessed_sizes_are_not_stated():
    assert str(count(PLAIN)) not in page(checkpoint(TINY | {"model_type": "zig"}), "", "rlx-model-report")


def test_confirmed_sizes_may_prove_that_the_model_does_not_fit(folder):
    report = venn(folder, "memory-gb=0.04")
    assert (report["verdict"], report["provisional"], report["smallest_tp"]) == ("blocked", True, 2)


def test_an_unknown_mechanism_computes_nothing_so_the_model_still_lowers(folder):
    assert run(folder, "--convert-rlx-to-linalg", "-o", os.devnull).returncode == 0
    assert run(folder, "-o", os.devnull, f"--rlx-compile=output={folder}/bundle").returncode == 0


def test_a_token_reads_one_row_of_a_table_and_one_expert():
    """One expert, if nothing says how many. Scales and ids are no parameters."""
    experts = each_layer({f"sidecar.experts.{e}.w.weight": ("BF16", [64, 256]) for e in range(8)})
    table = {"model.ngram_embed.weight": ("BF16", [5000, 256])}
    narrow = each_layer({"mlp.extra.weight": ("F8_E4M3", [256, 256])})
    unlearned = each_layer({"mlp.extra.weight_scale_inv": ("F32", [2, 2]), "mlp.hash.ids": ("I64", [1000, 2])})
    everything = PLAIN | experts | table | narrow | unlearned
    assert totals(save(everything)) == (count(everything) - count(unlearned), weigh(everything))
    found = sites(venn(save(everything))["runs"][0])
    assert_near(found["sidecar.experts.w"]["bytes"], weigh(experts) / 8, 1e-9)
    assert_near(found["ngram_embed"]["bytes"], 512, 1e-9)


def test_a_projection_that_goes_by_another_name_is_priced_once():
    renamed = {name.replace("mlp.up_proj", "mlp.fc1"): it for name, it in PLAIN.items()}
    found = sites(venn(save(renamed))["runs"][0])
    assert totals(save(renamed)) == (count(PLAIN), weigh(PLAIN)) and "mlp.fc1" in found and "ffn.up" not in found


def test_one_shard_of_two_proves_nothing():
    report = sizes(save(HEADLESS, name="model-00001-of-00002.safetensors"))
    assert report["parameters"] == count(PLAIN) and not any(report["confirmed"].values())


@pytest.fixture
def wrapper():
    return {"model_type": "llava", "text_config": TINY, "vision_config": {"hidden_size": 64}}


@pytest.fixture
def towered(wrapper):
    tower = {"vision_tower.blocks.0.weight": ("BF16", [10000, 50000])}
    return save({f"language_model.{name}": it for name, it in PLAIN.items()} | tower, wrapper)


def test_a_tower_takes_memory_but_is_no_part_of_the_decoder(towered):
    assert totals(towered) == (count(PLAIN), weigh(PLAIN)) and not sizes(towered)["provisional"]
    assert sizes(towered)["batches"][0]["memory_bytes"] == sizes(save(PLAIN))["batches"][0]["memory_bytes"] + 10**9
    assert not sizes(towered, "memory-gb=1")["fits"] and venn(towered, "memory-gb=1")["verdict"] == "blocked"


def test_a_tower_has_no_size_without_headers(wrapper):
    assert sizes(checkpoint(wrapper))["model"]["towers"] == [{"name": "vision", "weight_bytes": None}]


@pytest.mark.parametrize("name", ["venn-report", "rlx-model-report"])
def test_the_first_screen_names_a_tower(wrapper, towered, name):
    assert "the vision tower, whose 1.00 GB count towards memory" in first_screen(page(towered, "", name))
    assert "the vision tower" in first_screen(page(checkpoint(wrapper), "", name))


def test_a_tower_under_an_unknown_name_is_a_guess_and_no_work_of_the_decoder(wrapper):
    folder = save(PLAIN | {"vit.blocks.0.weight": ("BF16", [10000, 50000])}, wrapper)
    assert totals(folder) == (count(PLAIN), weigh(PLAIN)) and questions(sizes(folder)) == {("tensor", "vit")}
    assert sizes(folder)["model"]["towers"] == [{"name": "vision", "weight_bytes": 10**9}]


@pytest.mark.parametrize("name", ["embed_tokens.weight", "self_attn.k_scale.weight", "mlp.vision_model.weight"])
def test_a_harmless_name_is_harmless_only_in_its_usual_place(name):
    tensors = PLAIN | each_layer({name: ("BF16", [5000, 256])})
    assert totals(save(tensors)) == (count(tensors), weigh(tensors)) and sizes(save(tensors))["provisional"]


def test_the_tensors_name_the_type_where_the_config_does_not():
    single = {name: ("F32", shape) for name, (_, shape) in PLAIN.items()}
    folder = save(single, {key: value for key, value in TINY.items() if key != "dtype"})
    assert totals(folder) == (count(PLAIN), weigh(single)) and not sizes(folder)["provisional"]
