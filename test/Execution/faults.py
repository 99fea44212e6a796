# RUN: %python %s
"""A bad checkpoint or request gets one clear error."""

import json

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


good = stored(WHOLE)
expected = logits(good, [[1, 2, 3]])
# A header of any length leaves the tensors at any alignment.
for padding in ("a", "ab", "abc"):
    shifted = safetensors(TENSORS, lambda header, text=padding: header.update(__metadata__={"note": text}))
    assert logits(stored(shifted), [[1, 2, 3]]) == expected
assert 1e-4 < distance(logits(good, [[1, 2, 3]], "--activations=model"), expected) < 5e-2
likeliest = expected[-1].index(max(expected[-1]))
assert rlx_run(good, "--tokens=[1, 2, 3]").stdout == f"{likeliest}\n"

for length in (0, 5, 8, 100):
    refused("cut off within its header", stored(WHOLE[:length]))
refused("it is cut off", stored(WHOLE[:-1]))
refused("it is cut off", spoiled(data_offsets=[40, 2**58]))
refused("needs data_offsets", spoiled(data_offsets=[88, 40]))
refused("needs data_offsets", spoiled(data_offsets=[40]))
refused("data_offsets", spoiled(data_offsets=[-8, 40]))
refused("overlaps another", spoiled(data_offsets=[38, 86]))
refused("has 48 bytes, but its shape and type need 96", spoiled(dtype="F32"))
refused("has 48 bytes", spoiled(shape=[2**40, 2**40, 2**40]))
refused("unknown type F17", spoiled(dtype="F17"))
refused("has type I16", spoiled(dtype="I16"))
refused("wpe.weight has shape [4, 6], but the config implies [6, 4]", spoiled(shape=[4, 6]))
refused("model.wpe.weight is missing", stored(safetensors(TENSORS, lambda header: header.pop("wpe.weight"))))
refused(
    "set tie_word_embeddings to false", stored(safetensors(TENSORS | {"lm_head.weight": ("F16", [5, 4], bytes(40))}))
)
assert logits(stored(safetensors(TENSORS | {"lm_head.weight": TENSORS["wte.weight"]})), [[1, 2, 3]]) == expected
refused("no weights here", checkpoint(CONFIG))
refused("Git LFS", stored(b"version https://git-lfs.github.com/spec/v1\n"))

sharded = stored(
    safetensors({name: data for name, data in TENSORS.items() if name != "ln_f.bias"}), "model-1.safetensors"
)
files = dict.fromkeys(TENSORS, "model-1.safetensors") | {"ln_f.bias": "model-2.safetensors"}
(sharded / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
refused("model-2.safetensors: the tensor ln_f.bias is missing", sharded)

refused("token 5 is out of range: the model has tokens 0 to 4", good, "--tokens=1,5")
refused("position 6 is out of range", good, "--tokens=1", "--generate=7")
for tokens in ("-1", "", "1,,2", "one", "4294967297"):
    refused("--tokens: ", good, f"--tokens={tokens}")
refused("--steps: ", good, "--tokens=1", "--steps=0")
refused("choose from: cpu", good, "--tokens=1", "--on=abacus")
refused("cannot write", good, "--tokens=1", f"--logits={good}/absent/out.npy")
refused("no @main", good, "--tokens=1", f"--ir={saved('module {}')}")
refused("expected a checkpoint", saved(json.dumps(CONFIG), "loose.json"))
refused("cannot lower 'mish'", stored(WHOLE, config=CONFIG | {"activation_function": "mish"}))
