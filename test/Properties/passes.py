# REQUIRES: slow
# RUN: %pytest %s
"""Any pass, with any options, on any valid function gives the reference's result or a located error.

RLX_CASES is the number of cases, and RLX_SEED picks others. A case is one function or model with one command. A batch
of cases shares a process, and a case that fails is run again alone."""

import json
import os
import random
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from products import AMD, NVIDIA
from random_functions import draw_function
from random_models import DEVICES, SEED, draw_config
from tiny_models import BITING

CASES = int(os.environ.get("RLX_CASES", 200))
# The kinds of batch take turns, each with this many cases.
ROUND = [("emulate", 11), ("passes", 25), ("model", 1), ("passes", 25), ("compile", 6), ("emulate", 11)]
ROUND += [("passes", 20), ("model", 1)]

# No verifier has anything to say about a valid input, so an op that one names is a pass's own work.
INTERNAL = re.compile(
    r"LLVM ERROR|Stack dump|Sanitizer|runtime error|Assertion|JIT session|Symbols not found|failed to legalize"
    r"|failed to materialize|unresolved materialization|(?<!suit this op: )'\w+\.[\w.]+' op "
    r"|custom op|expected operation name|use of value|out-of-bounds"
)
# In the MLIR, in the config, or at the pass whose option is at fault.
LOCATED = re.compile(r"(rlx-emulate: error: |within split at )?(cases\.mlir:\d|\S*config\.json:|--[\w-]+:0:0: )")
SUMMARY = re.compile("these differ from the reference|functions could not be checked")
FORMATS = ["bf16", "f16", "f32", "i32", "fp8", "fp8/tensor", "fp8/channel", "fp8/token", "fp8/g8", "fp8/block4x8"]
FORMATS += ["fp8e5m2", "int8", "int8/channel", "int4/g8", "int3/g8", "nf4/g8", "nvfp4/g16", "mxfp4/g32", "mxfp8/g32"]
VARIANTS = ["matmul_gemv:r1_w1", "matmul_gemv:r4_w2", "matmul_mma:16x32x32_w1x1_s2", "matmul_mma:32x32x64_w2x1_s3"]
VARIANTS += ["matmul_tiled:32x32x16_t4x4_b8x8", "matmul_tiled:3x12x12_t1x4_b3x3"]
VARIANTS += [f"attention_{name}" for name in ["warp", "row", "wmma", "scalar"]]


def plan():
    batches, left = [], CASES
    while left > 0:
        kind, count = ROUND[len(batches) % len(ROUND)]
        batches.append((kind, min(count, left)))
        left -= count
    return batches


BATCHES = plan()


def draw_pass(rng, name, rows, is_model=False):
    """A flag of rlx-opt. Its outputs go into the working folder."""

    def some(probability, **choices):
        return [
            f"{key.replace('_', '-')}={rng.choice(of)}" for key, of in choices.items() if rng.random() < probability
        ]

    modes = ["decode", "decode", "prefill"] if rows == 1 else ["multi_seq", "verify", "prefill"]
    mode = rng.choice(modes if rng.random() < 0.93 else ["decode", "multi_seq", "verify", "draft"])
    workload = some(0.7, device=DEVICES) + some(0.7, context=[1, 7, 40, 300]) + [f"rows={rows}"]
    run = [f"modes={mode}", f"verify-rows={max(rows, 2)}", f"prefill-rows={rows}"]
    ranks = some(0.25 if is_model else 0.04, tp=[1, 2, 2, 3, 4], ep=[1, 2])
    formats = some(0.25, kv_dtype=FORMATS)
    if rng.random() < (0.3 if is_model else 0.06):
        formats.append(f"precision=*:{rng.choice(FORMATS)}{rng.choice(['', ':fp8/token', ':' + rng.choice(FORMATS)])}")
    pins = some(0.4, variant=VARIANTS) + some(0.1, library_calls=["true"])
    cost = some(0.3, cost=["bound"])
    library = some(0.4, library=["rlx"])
    report = workload + ranks + formats + some(0.2, memory_gb=[1, 80]) + some(0.8, format=["md", "json", "html"])
    report.append("output=-")
    options = {
        "rlx-bind-dims": [f"dims={rows}"],
        "rlx-raise": some(0.1, dims=[rows]),
        "rlx-shard": ranks,
        "rlx-fuse": workload + run + some(0.2, min_count=[1, 2]),
        "rlx-dispatch": workload + run + pins,
        "rlx-dispatch-report": report + run + pins,
        "rlx-model-report": report,
        "rlx-cone-report": report + run + some(0.3, max_depth=[2, 4], min_count=[1, 2], top=[0, 3]),
        "rlx-profile-report": report
        + run
        + cost
        + library
        + some(0.3 * is_model, flame=["f.svg"], perfetto=["p.json"]),
        "venn-report": report + run + cost + library + some(0.3, detail=["all"], remarks=["false"]),
        "rlx-matrix-report": [f"devices={rng.choice(DEVICES)}", f"rows={rows}", "output=-", *run, *formats],
        "rlx-compile": [*workload, *run, *ranks, *formats, *pins, "output=bundle", *some(0.1, keep_ir=["true"])],
        "rlx-kernel-diagram": [*workload, *run, *ranks, *formats, *pins, "output=diagrams"],
    }.get(name)
    return f"--{name}={' '.join(options)}" if options else f"--{name}"


REWRITES = ["rlx-fuse", "rlx-fuse", "rlx-dispatch", "rlx-shard", "rlx-raise", "canonicalize", "cse"]
REPORTS = ["venn-report", *(f"rlx-{name}-report" for name in ["model", "cone", "dispatch", "profile", "matrix"])]
COMPILERS = ["rlx-compile", "rlx-kernel-diagram"]


def draw_pipeline(rng, rows, last, is_model=False):
    names = ["rlx-bind-dims"] * (rng.random() < 0.03) + rng.sample(REWRITES, rng.choice([0, 0, 1, 2])) + last
    return ["rlx-opt", "-o", os.devnull, *(draw_pass(rng, name, rows, is_model) for name in names)]


def draw_emulation(rng, rows):
    # Metal is rare, since it starts clang for each kernel.
    device = "metal-m4" if rng.random() < 0.03 else rng.choice(NVIDIA + AMD)
    queries = rng.choice([size for size in range(1, rows + 1) if rows % size == 0])
    command = ["rlx-emulate", f"--device={device}", f"--rows={rows}", f"--queries={queries}", "--tolerance=0.05"]
    command += [f"--context={rng.choice([1, 5, 17, 40, 70])}", *["--fuse"] * (rng.random() < 0.7)]
    if rng.random() < 0.4:
        command.append(f"--variant={','.join(rng.sample(VARIANTS, 3))}")
    return command


def execute(command, name, text):
    """The run, and what is wrong with it if anything is, apart from its numbers."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        done = subprocess.run(
            [*command, name], cwd=folder, capture_output=True, text=True, errors="replace", timeout=300
        )
    done.errors = [line for line in done.stderr.splitlines() if "error: " in line]
    refusals = [line for line in done.errors if not SUMMARY.search(line)]
    if done.returncode != bool(done.errors):
        return done, f"the status is {done.returncode}"
    if INTERNAL.search(done.stderr):
        return done, "there is an internal error"
    return done, None if all(map(LOCATED.match, refusals)) else "an error has no location"


def find_differences(done, texts):
    """The indices of the functions whose error is more than rounding explains."""
    functions = json.loads(done.stdout)["functions"] if done.stdout else []
    errors = {int(f["name"].removeprefix("f").replace("main", "0")): f["error"] for f in functions}
    is_narrow = re.compile("f16|float16|quantized|fp8").search
    return [i for i, error in errors.items() if error is None or error > (0.05 if is_narrow(texts[i]) else 1e-3)]


def check_alone(command, name, text):
    """Whether the case gave a result."""
    done, fault = execute(command, name, text)
    # Some data put a value on the edge between two roundings or two experts. A fault shows with other data too.
    if not fault and command[0] == "rlx-emulate" and find_differences(done, [text]):
        others = (execute([*command, f"--seed={seed}"], name, text) for seed in (1, 2, 3))
        if all(wrong or find_differences(other, [text]) for other, wrong in others):
            fault = f"its error is {json.loads(done.stdout)['functions'][0]['error']}"
    if fault:
        recipe = f"cat > {name} <<'EOF'\n{text.rstrip()}\nEOF\n{shlex.join([*command, name])}"
        pytest.fail(f"With RLX_SEED={SEED}, {fault}:\n\n{recipe}\n\n{done.stderr[:3000]}", pytrace=False)
    return not done.errors or bool(done.stdout)


def check_together(command, functions):
    """How many of the functions gave a result."""
    is_emulated = command[0] == "rlx-emulate"
    texts = [f"func.func @f{index}{text}" for index, text in enumerate(functions)]
    flag, separator = ("--keep-going", "") if is_emulated else ("--split-input-file", "// -----\n")
    done, fault = execute([*command, flag], "cases.mlir", separator.join(texts))
    suspects = range(len(texts)) if fault else find_differences(done, texts) if is_emulated else []
    for index in suspects:
        check_alone(command, "cases.mlir", f"func.func @f0{functions[index]}")
    assert not fault, f"{fault}, but only in a batch:\n{separator.join(texts)}\n{shlex.join(command)}\n{done.stderr}"
    return len(json.loads(done.stdout)["functions"]) if is_emulated else max(0, len(texts) - len(done.errors))


def check_model(rng, rows):
    config = draw_config(rng, rng.choice(sorted(BITING))) | {"vocab_size": rng.choice([32, 50, 96])}
    last = rng.choices(
        [rng.sample(REPORTS, 2), ["convert-rlx-to-linalg"], ["rlx-kernel-diagram"], ["rlx-compile"]], [8, 3, 2, 1]
    )
    command = draw_pipeline(rng, rows, last[0], is_model=True)
    if rng.random() < 0.04:
        config = draw_config(rng, rng.choice(["llama", "mixtral", "qwen3_moe", "gpt_neox", "granite", "olmo2"]))
        config |= {"vocab_size": 50, "num_hidden_layers": 1, "dtype": "float32"}
        config.pop("quantization_config", None)
        command = draw_emulation(rng, rows)
    return check_alone(command, "config.json", json.dumps(config))


def draw_batch(rng, kind, count, rows):
    """A command, and its functions."""
    if kind == "emulate":
        return draw_emulation(rng, rows), [draw_function(rng, rows, 3) for _ in range(count)]
    if kind == "compile":
        return draw_pipeline(rng, rows, [rng.choice(COMPILERS)]), [draw_function(rng, rows, 3) for _ in range(count)]
    last = rng.sample(REPORTS, rng.randint(0, 2)) + ["convert-rlx-to-linalg"] * (rng.random() < 0.5)
    functions = [draw_function(rng, rows, 6, has_kernels=False) for _ in range(count)]
    return draw_pipeline(rng, rows, last or ["venn-report"]), functions


@cache
def count_results(index):
    kind, count = BATCHES[index]
    rng = random.Random(f"{SEED} batch {index}")
    rows = rng.choice([1, 1, 2, 3, 4, 6, 9])
    return check_model(rng, rows) if kind == "model" else check_together(*draw_batch(rng, kind, count, rows))


@pytest.mark.parametrize("index", range(len(BATCHES)), ids=lambda index: f"{BATCHES[index][0]}-{index}")
def test_result_is_right_or_error_is_located(index):
    count_results(index)


def test_most_cases_give_a_result():
    drawn, results = Counter(), Counter()
    for index, (kind, count) in enumerate(BATCHES):
        drawn[kind] += count
        results[kind] += count_results(index)
    print(", ".join(f"{kind}: {results[kind]} results of {count} cases" for kind, count in drawn.items()))
    assert drawn["emulate"] >= CASES / 5
    assert results["emulate"] > drawn["emulate"] / 2 and results.total() > CASES / 2
