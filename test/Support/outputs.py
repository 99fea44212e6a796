# REQUIRES: slow
# RUN: %pytest %s
"""When an output of any tool cannot be written, the tool says so, exits with 1, and leaves what was there."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
from calibrating import GEMM, table
from cases import named
from frozen import FROZEN, thaw, timings
from harness import EXAMPLES, checkpoint, saved
from running import safetensors
from tracing import in_turn, kineto


@pytest.fixture(autouse=True)
def among_copies_of_the_samples(monkeypatch):
    monkeypatch.chdir(thaw())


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


@pytest.fixture
def full():
    with open("/dev/full", "wb") as stream:
        yield stream


@pytest.fixture
def closed():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def save_weights():
    weights = checkpoint(
        {"model_type": "llama", "dtype": "float32", "num_hidden_layers": 1, "num_attention_heads": 1}
        | dict.fromkeys(["hidden_size", "intermediate_size", "vocab_size"], 2)
    )
    matrices = ["lm_head", "model.embed_tokens"] + [f"model.layers.0.self_attn.{x}_proj" for x in "qkvo"]
    matrices += [f"model.layers.0.mlp.{x}_proj" for x in ("gate", "up", "down")]
    vectors = ["model.norm", "model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm"]
    tensors = dict.fromkeys(matrices, ("F32", [2, 2], bytes(16))) | dict.fromkeys(vectors, ("F32", [2], bytes(8)))
    (weights / "model.safetensors").write_bytes(safetensors({f"{name}.weight": own for name, own in tensors.items()}))
    return weights


WEIGHTS = save_weights()
TRACE = f"trace={kineto(in_turn(3 * [('tiled_f32_f32_16x64x32', 5)]))} metadata=bundle/metadata.json output=/dev/null"
TABLE = table(f"{GEMM},latency_us", [["bf16", 2**m, 4096, 4096, 20 + 2**m] for m in range(12)])
SAMPLES = saved(timings(json.loads((FROZEN / "bundle/tuning.json").read_text()), fast=5))
TUNE = ["rlx-tune", "bundle", f"--timings={SAMPLES}"]
REPORTS = ["venn-report", *(f"rlx-{name}-report" for name in ["model", "matrix", "cone", "dispatch", "profile"])]
EXTRAS = ["flame", "scaled-flame", "folded", "scaled-folded", "perfetto", "evidence"]
# These write to a file, or to standard output for "-".
TO_A_PATH = {
    "ir": opt("-o", "{}"),
    "bytecode": opt("-o", "{}", "--emit-bytecode"),
    **{name: report(name, "output={}") for name in REPORTS},
    **{f"venn-{name}": report("venn-report", f"output={{}} format={name}") for name in ["json", "html"]},
    **{name: report("rlx-profile-report", f"{TRACE} {name}={{}}", "product.mlir") for name in EXTRAS},
    "logits": ["rlx-run", WEIGHTS, "--tokens=1", "--logits={}"],
    "fit": ["rlx-calibrate", "fit", "--device=b200", "--folds=0", TABLE, "-o", "{}"],
    "predict": ["rlx-calibrate", "predict", "--device=b200", TABLE, "-o", "{}"],
}
TO_STDOUT = {
    "tokens": ["rlx-run", WEIGHTS, "--tokens=1"],
    "emulation": ["rlx-emulate", "product.mlir"],
    "decisions": [*TUNE, "--dry-run"],
}


@pytest.mark.parametrize("command", named(TO_A_PATH))
def test_full_disk_is_reported(command):
    fails("No space left", command, "/dev/full")


@pytest.mark.parametrize("command", named(TO_A_PATH))
def test_failed_write_leaves_the_old_file(command):
    fails_to_replace(command, saved("precious"))


@pytest.mark.parametrize("command", named(TO_A_PATH | TO_STDOUT))
def test_full_stdout_is_reported(command, full):
    fails("No space left", command, "-", stdout=full)


@pytest.mark.parametrize("command", named(TO_A_PATH | TO_STDOUT))
def test_closed_stdout_is_reported(command, closed):
    fails("Broken pipe", command, "-", stdout=closed)


@pytest.mark.parametrize("command", named({"ir": opt(), "venn-report": report("venn-report", "output=-")} | TO_STDOUT))
def test_limit_on_redirected_stdout_is_reported(command):
    with saved("").open("w") as redirected:
        fails("File too large", command, largest_file=1, stdout=redirected)


# A report's default, where no message can follow. The run ends there, and writes no IR.
@pytest.mark.parametrize("stream", ["full", "closed"])
@pytest.mark.parametrize("name", REPORTS)
def test_report_to_a_broken_stderr_ends_the_run(request, name, stream):
    done = start(opt(f"--{name}"), stderr=request.getfixturevalue(stream))
    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize("stream", ["full", "closed"])
def test_fit_fails_with_a_broken_stderr(request, stream):
    assert (
        start(["rlx-calibrate", "fit", "--device=b200", TABLE], stderr=request.getfixturevalue(stream)).returncode == 1
    )


def test_reader_that_leaves_in_the_middle_is_reported():
    with subprocess.Popen(
        opt(model=EXAMPLES / "deepseek-v3"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.read(6) == b"module"
        process.stdout.close()
        assert b"cannot write: Broken pipe" in process.stderr.read() and process.wait() == 1


@pytest.mark.parametrize(
    "command",
    named(
        {
            "bundle": report("rlx-compile", "output={} candidates=true", "product.mlir"),
            "diagrams": report("rlx-kernel-diagram", "output={} spec=spec.json"),
        }
    ),
)
def test_folder_is_not_left_half_new(command):
    """Whichever of its files is too much. The old ones differ from all that would be written."""
    folder = saved("").with_name("folder")
    assert start(command, folder).returncode == 0
    sizes = sorted(map(len, list_files(folder).values()))
    for path in list_files(folder):
        path.write_bytes(path.read_bytes() + b"\n")
    # The picture in PNG is written by another program, in a folder of its own.
    for size in {sizes[0], sizes[-1 - any(folder.glob("*.png"))]}:
        before = list_files(folder)
        done = start(command, folder, size - 1)
        assert done.returncode == 1 and "File too large" in done.stderr and list_files(folder) == before, done


# The tuner saves its cache, then its journal, then its evidence.
def test_tuner_that_cannot_save_its_cache_leaves_everything():
    fails_to_replace([*TUNE, "--cache={}"], Path("tuning.tsv").resolve())


def test_tuner_that_cannot_extend_its_journal_has_saved_its_cache():
    cache, journal = Path("tuning.tsv").resolve(), Path("tuning.journal.tsv")
    before = journal.read_bytes()
    fails("File too large", [*TUNE, "--cache={}"], cache, len(before) + 8)
    assert journal.read_bytes() == before and "2.0000" in cache.read_text()


def test_tuner_that_cannot_save_its_evidence_says_so():
    evidence = saved("precious")
    fails_to_replace([*TUNE, f"--cache={saved('')}", "--evidence={}"], evidence, 400)
    fails("No space left", [*TUNE, f"--cache={saved('')}", "--evidence=/dev/full"])
