# REQUIRES: slow
# RUN: %python %s
"""When an output of any tool cannot be written, the tool says so, exits with 1, and leaves what was there."""

import json
import os
import resource
import subprocess
from pathlib import Path

from calibrating import GEMM, table
from frozen import thaw, timings
from harness import EXAMPLES, checkpoint, saved
from running import safetensors
from tracing import in_turn, kineto

os.chdir(thaw())


def opt(*arguments, model="checkpoint"):
    return ["rlx-opt", model, *arguments]


def report(name, options, model="checkpoint"):
    return opt("-o", os.devnull, f"--{name}={options}", model=model)


def start(command, path="", largest_file=resource.RLIM_INFINITY, **streams):
    """Runs `command` with `path` for {}. Python's child has the default actions of SIGPIPE and SIGXFSZ."""
    return subprocess.run(
        [str(word).replace("{}", str(path)) for word in command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY)),
        text=True,
        errors="replace",
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def fails(cause, *arguments, **options):
    done = start(*arguments, **options)
    assert done.returncode == 1 and done.stderr.count("error: ") == 1, (done.args, done.returncode, done.stderr)
    assert f"cannot write: {cause}" in done.stderr, (done.args, done.stderr)


def list_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def fails_to_replace(command, path, largest_file=8):
    before = list_files(path.parent)
    fails("File too large", command, path, largest_file)
    assert list_files(path.parent) == before, command


def open_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


FULL, CLOSED = os.open("/dev/full", os.O_WRONLY), open_closed_pipe()

weights = checkpoint(
    {"model_type": "llama", "dtype": "float32", "num_hidden_layers": 1, "num_attention_heads": 1}
    | dict.fromkeys(["hidden_size", "intermediate_size", "vocab_size"], 2)
)
matrices = ["lm_head", "model.embed_tokens"] + [f"model.layers.0.self_attn.{x}_proj" for x in "qkvo"]
matrices += [f"model.layers.0.mlp.{x}_proj" for x in ("gate", "up", "down")]
vectors = ["model.norm", "model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm"]
tensors = dict.fromkeys(matrices, ("F32", [2, 2], bytes(16))) | dict.fromkeys(vectors, ("F32", [2], bytes(8)))
(weights / "model.safetensors").write_bytes(safetensors({f"{name}.weight": own for name, own in tensors.items()}))

TRACE = f"trace={kineto(in_turn(3 * [('tiled_f32_f32_16x64x32', 5)]))} metadata=bundle/metadata.json output=/dev/null"
TABLE = table(f"{GEMM},latency_us", [["bf16", 2**m, 4096, 4096, 20 + 2**m] for m in range(12)])
SAMPLES = saved(timings(json.loads(Path("bundle/tuning.json").read_text()), fast=5))
TUNE = ["rlx-tune", "bundle", f"--timings={SAMPLES}"]
REPORTS = ["venn-report", *(f"rlx-{name}-report" for name in ["model", "matrix", "cone", "dispatch", "profile"])]
EXTRAS = ["flame", "scaled-flame", "folded", "scaled-folded", "perfetto", "evidence"]

# These write to a file, or to standard output for "-".
TO_A_PATH = [
    opt("-o", "{}"),
    opt("-o", "{}", "--emit-bytecode"),
    *(report(name, "output={}") for name in REPORTS),
    *(report("venn-report", f"output={{}} format={name}") for name in ["json", "html"]),
    *(report("rlx-profile-report", f"{TRACE} {name}={{}}", "product.mlir") for name in EXTRAS),
    ["rlx-run", weights, "--tokens=1", "--logits={}"],
    ["rlx-calibrate", "fit", "--device=b200", "--folds=0", TABLE, "-o", "{}"],
    ["rlx-calibrate", "predict", "--device=b200", TABLE, "-o", "{}"],
]
TO_STDOUT = [["rlx-run", weights, "--tokens=1"], ["rlx-emulate", "product.mlir"], [*TUNE, "--dry-run"]]

for command in TO_A_PATH:
    fails("No space left", command, "/dev/full")
    fails_to_replace(command, saved("precious"))
for command in TO_A_PATH + TO_STDOUT:
    fails("No space left", command, "-", stdout=FULL)
    fails("Broken pipe", command, "-", stdout=CLOSED)
for command in [opt(), report("venn-report", "output=-"), *TO_STDOUT]:
    with saved("").open("w") as redirected:
        fails("File too large", command, largest_file=1, stdout=redirected)

# A report's default, where no message can follow. The run ends there, and writes no IR.
for stream in [FULL, CLOSED]:
    for name in REPORTS:
        done = start(opt(f"--{name}"), stderr=stream)
        assert (done.returncode, done.stdout) == (1, ""), (name, done.returncode)
    assert start(["rlx-calibrate", "fit", "--device=b200", TABLE], stderr=stream).returncode == 1

# A reader that leaves in the middle, as `head` does.
with subprocess.Popen(opt(model=EXAMPLES / "deepseek-v3"), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
    assert process.stdout.read(6) == b"module"
    process.stdout.close()
    assert b"cannot write: Broken pipe" in process.stderr.read() and process.wait() == 1

# A folder is not left half new, whichever of its files is too much. The old ones differ from all that would be written.
for command in [
    report("rlx-compile", "output={} candidates=true", "product.mlir"),
    report("rlx-kernel-diagram", "output={} spec=spec.json"),
]:
    folder = saved("").with_name("folder")
    assert start(command, folder).returncode == 0
    sizes = sorted(map(len, list_files(folder).values()))
    for path in list_files(folder):
        path.write_text("precious")
    # The picture in PNG is written by another program, in a folder of its own.
    for size in {sizes[0], sizes[-1 - any(folder.glob("*.png"))]}:
        before = list_files(folder)
        done = start(command, folder, size - 1)
        assert done.returncode == 1 and "File too large" in done.stderr and list_files(folder) == before, done

# The tuner saves its cache, then its journal, then its evidence.
cache, journal = Path("tuning.tsv").resolve(), Path("tuning.journal.tsv")
fails_to_replace([*TUNE, "--cache={}"], cache)
before = journal.read_bytes()
fails("File too large", [*TUNE, "--cache={}"], cache, len(before) + 8)
assert journal.read_bytes() == before and "2.0000" in cache.read_text()
evidence = saved("precious")
fails_to_replace([*TUNE, f"--cache={saved('')}", "--evidence={}"], evidence, 400)
fails("No space left", [*TUNE, f"--cache={saved('')}", "--evidence=/dev/full"])
