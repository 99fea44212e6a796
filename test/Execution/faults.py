# REQUIRES: slow
# RUN: %pytest %s
"""A bad checkpoint or request gets one clear error."""

import json

import pytest
from cases import named
from harness import checkpoint, saved
from running import distance, logits, pack, rlx_run, safetensors

CONFIG = {
    "model_type": "gpt2",
    "dtype": "bfloat16",
    "n_layer": 1,
    "n_embd": 4,
    "n_head": 1,
    "n_positions": 6,
    "vocab_size": 5,
}
SHAPES = {"wte.weight": [5, 4], "wpe.weight": [6, 4], "ln_f.weight": [4], "ln_f.bias": [4]}
for module, shape in {
    "ln_1": [4],
    "ln_2": [4],
    "attn.c_attn": [4, 12],
    "attn.c_proj": [4, 4],
    "mlp.c_fc": [4, 16],
    "mlp.c_proj": [16, 4],
}.items():
    SHAPES |= {f"h.0.{module}.weight": shape, f"h.0.{module}.bias": shape[-1:]}


def tensor(shape):
    count = shape[0] * (shape[1] if len(shape) > 1 else 1)
    return "F16", shape, pack("e", [(7 * i + count) % 11 / 8 - 0.6 for i in range(count)])


TENSORS = {name: tensor(shape) for name, shape in SHAPES.items()}
WHOLE = safetensors(TENSORS)


def stored(data, name="model.safetensors", config=CONFIG):
    folder = checkpoint(config)
    (folder / name).write_bytes(data)
    return folder


def refused(message, folder, *options):
    done = rlx_run(folder, *(options or ["--tokens=1"]))
    errors = [line for line in done.stderr.splitlines() if "error: " in line]
    assert done.returncode == 1 and not done.stdout and len(errors) == 1 and message in errors[0], (
        message,
        done.stderr,
    )


def spoiled(**changes):
    return stored(safetensors(TENSORS, lambda header: header["wpe.weight"].update(changes)))


@pytest.fixture(scope="module")
def good():
    return stored(WHOLE)


@pytest.fixture(scope="module")
def expected(good):
    return logits(good, [[1, 2, 3]])


# A header of any length leaves the tensors at any alignment.
@pytest.mark.parametrize("padding", ("a", "ab", "abc"))
def test_tensors_are_read_at_any_alignment(expected, padding):
    shifted = safetensors(TENSORS, lambda header: header.update(__metadata__={"note": padding}))
    assert logits(stored(shifted), [[1, 2, 3]]) == expected


def test_activations_of_the_model_round_a_little(good, expected):
    assert 1e-4 < distance(logits(good, [[1, 2, 3]], "--activations=model"), expected) < 5e-2


def test_likeliest_token_is_printed(good, expected):
    likeliest = expected[-1].index(max(expected[-1]))
    assert rlx_run(good, "--tokens=[1, 2, 3]").stdout == f"{likeliest}\n"


@pytest.mark.parametrize("length", (0, 5, 8, 100))
def test_file_cut_in_its_header_is_refused(length):
    refused("cut off within its header", stored(WHOLE[:length]))


def test_file_cut_in_its_data_is_refused():
    refused("it is cut off", stored(WHOLE[:-1]))


@pytest.mark.parametrize(
    "changes, message",
    named(
        {
            "end-beyond-the-file": ({"data_offsets": [40, 2**58]}, "it is cut off"),
            "reversed-offsets": ({"data_offsets": [88, 40]}, "needs data_offsets"),
            "one-offset": ({"data_offsets": [40]}, "needs data_offsets"),
            "negative-offset": ({"data_offsets": [-8, 40]}, "data_offsets"),
            "overlap": ({"data_offsets": [38, 86]}, "overlaps another"),
            "wider-type": ({"dtype": "F32"}, "has 48 bytes, but its shape and type need 96"),
            "overflowing-shape": ({"shape": [2**40, 2**40, 2**40]}, "has 48 bytes"),
            "unknown-type": ({"dtype": "F17"}, "unknown type F17"),
            "integer-type": ({"dtype": "I16"}, "has type I16"),
            "transposed": ({"shape": [4, 6]}, "wpe.weight has shape [4, 6], but the config implies [6, 4]"),
        }
    ),
)
def test_faulty_header_entry_is_refused(changes, message):
    refused(message, spoiled(**changes))


def test_missing_tensor_is_named():
    refused("model.wpe.weight is missing", stored(safetensors(TENSORS, lambda header: header.pop("wpe.weight"))))


def test_tied_head_that_differs_is_refused():
    refused(
        "set tie_word_embeddings to false",
        stored(safetensors(TENSORS | {"lm_head.weight": ("F16", [5, 4], bytes(40))})),
    )


def test_tied_head_that_is_a_copy_is_accepted(expected):
    assert logits(stored(safetensors(TENSORS | {"lm_head.weight": TENSORS["wte.weight"]})), [[1, 2, 3]]) == expected


def test_checkpoint_without_weights_is_refused():
    refused("no weights here", checkpoint(CONFIG))


def test_git_lfs_pointer_is_recognised():
    refused("Git LFS", stored(b"version https://git-lfs.github.com/spec/v1\n"))


def test_missing_shard_is_named():
    sharded = stored(
        safetensors({name: data for name, data in TENSORS.items() if name != "ln_f.bias"}), "model-1.safetensors"
    )
    files = dict.fromkeys(TENSORS, "model-1.safetensors") | {"ln_f.bias": "model-2.safetensors"}
    (sharded / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    refused("model-2.safetensors: the tensor ln_f.bias is missing", sharded)


def test_token_beyond_the_vocabulary_is_refused(good):
    refused("token 5 is out of range: the model has tokens 0 to 4", good, "--tokens=1,5")


def test_position_beyond_the_table_is_refused(good):
    refused("position 6 is out of range", good, "--tokens=1", "--generate=7")


@pytest.mark.parametrize("tokens", ("-1", "", "1,,2", "one", "4294967297"))
def test_malformed_tokens_are_refused(good, tokens):
    refused("--tokens: ", good, f"--tokens={tokens}")


def test_empty_step_is_refused(good):
    refused("--steps: ", good, "--tokens=1", "--steps=0")


def test_unknown_executor_is_refused(good):
    refused("choose from: cpu", good, "--tokens=1", "--on=abacus")


def test_unwritable_logits_are_reported(good):
    refused("cannot write", good, "--tokens=1", f"--logits={good}/absent/out.npy")


def test_ir_without_main_is_refused(good):
    refused("no @main", good, "--tokens=1", f"--ir={saved('module {}')}")


def test_loose_config_is_refused():
    refused("expected a checkpoint", saved(json.dumps(CONFIG), "loose.json"))


def test_unknown_activation_is_refused():
    refused("cannot lower 'mish'", stored(WHOLE, config=CONFIG | {"activation_function": "mish"}))
