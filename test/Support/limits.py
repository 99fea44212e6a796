# REQUIRES: slow
# RUN: %python %s %if sanitizers %{ --sanitized %}
"""Each limit in docs/reference/limits.md is exceeded, by the least that the table allows and under a cap on memory."""

import gzip
import json
import os
import re
import resource
import subprocess
import sys
from contextlib import suppress
from itertools import chain, repeat

from calibrating import GEMM, table
from frozen import FROZEN, thaw, timings
from harness import ROOT, TINY, checkpoint, saved
from mock_cuda import DRIVER
from products import linear, module

MIB = 2**20
MODEL = checkpoint(TINY)


def capped(command, mib=128, pieces=()):
    """The status and all that it prints, with `pieces` as its input."""
    environment, output = dict(os.environ), saved("")
    # ASan reserves terabytes, and has a cap of its own on what is resident.
    if is_sanitized := "--sanitized" in sys.argv:
        environment["ASAN_OPTIONS"] += f":quarantine_size_mb=8:hard_rss_limit_mb={256 + 1.5 * mib:.0f}"

    def set_cap():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_DATA, (mib * MIB, mib * MIB))

    with output.open("w") as log:
        streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "bufsize": 0}
        process = subprocess.Popen(list(map(str, command)), env=environment, preexec_fn=set_cap, **streams)
    with suppress(BrokenPipeError), process.stdin:
        for piece in pieces:
            process.stdin.write(piece)
    return process.wait(), output.read_text(errors="replace")


def refused(words, command, **options):
    status, text = capped(command, **options)
    assert status == 1 and text.count("error: ") == 1 and str(words) in text, (command, words, status, text[:2000])


def accepted(command, **options):
    status, text = capped(command, **options)
    assert status == 0, (command, text[:2000])
    return text


def edge(words, make_command, limit, step=1):
    accepted(make_command(limit))
    refused(words, make_command(limit + step))


def opt(model, *passes):
    return ["rlx-opt", model, "-o", os.devnull, "--mlir-disable-threading", *passes]


def venn(options):
    return opt(MODEL, f"--venn-report=output={os.devnull} modes=decode,multi_seq {options}")


def config(**changes):
    return opt(checkpoint(TINY | changes))


def ignoring(pattern):
    return config(quantization_config={"quant_method": "fp8", "ignored_layers": [pattern]})


def profile(trace, options=""):
    return opt(MODEL, f"--rlx-profile-report=output={os.devnull} trace={trace} {options}")


def edited(name, old, new):
    """A frozen sample with one change, among copies of the others."""
    path = thaw() / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, str(new), 1))
    return path


def sparse(path, start, size):
    path.write_bytes(start)
    os.truncate(path, size)
    return path


def read_number(cell):
    digits, power, less, unit = re.fullmatch(r"(?:At least )?([\d,]+)(?:\^(\d+))?( − 1)?( .iB)?", cell).groups()
    scale = {None: 1, " MiB": MIB, " GiB": 1024 * MIB}[unit]
    return int(digits.replace(",", "")) ** int(power or 1) * scale - bool(less)


TABLE = (ROOT / "docs/reference/limits.md").read_text().split("| What | Limit |\n|---|---|\n")[1].split("\n\n")[0]
untested = {what: read_number(cell) for what, cell in re.findall(r"\| (.*) \| (.*) \|", TABLE)}
unlisted = set(re.findall(r"int64_t (\w+) =", (ROOT / "include/Rlx/Support/Limits.h").read_text()))


def limit(start, *constants):
    """The number in the row that starts so, which stands for these constants of Limits.h."""
    [row] = [what for what in untested if what.startswith(start)]
    unlisted.difference_update(constants)
    return untested.pop(row)


# Files
size = limit("A JSON, TOML or CSV file", "fileBytes")
TOO_LARGE = f"larger than the limit of {size // MIB} MiB"
edge(TOO_LARGE, lambda size: opt(checkpoint(json.dumps(TINY).ljust(size))), size)
refused(TOO_LARGE, opt(sparse(saved("", "config.json"), b"{", 2**33)))
for option in ["device", "library", "calibration", "baseline", "evidence"]:
    refused(TOO_LARGE, venn(f"{option}=/dev/zero"))
refused(TOO_LARGE, ["rlx-calibrate", "predict", "--device=b200", "/dev/zero"])
kernel = sparse(next(thaw().glob("bundle/*.ptx")), b"//", size + 1)
refused(TOO_LARGE, ["env", f"LD_LIBRARY_PATH={DRIVER}", "rlx-test-bundle", kernel.parent])

size = limit("A model from a pipe", "pipedBytes")
TOO_LONG = f"from a pipe is larger than the limit of {size // MIB} MiB"
refused(TOO_LONG, opt("-"), mib=1024, pieces=repeat(b"// endless\n" * 10000))
refused(TOO_LONG, opt("/dev/zero"), mib=1024)

size = limit("A safetensors header", "tensorListBytes")
for name, start in [("model.safetensors", (size + 1).to_bytes(8, "little")), ("model.safetensors.index.json", b"{")]:
    folder = sparse(checkpoint(TINY) / name, start, size + 9).parent
    refused(f"larger than the limit of {size // MIB} MiB", opt(folder), mib=512)

# Well within that limit, a long name above a long list is not copied for each item.
header = json.dumps({"a" * 10**5: {"dtype": "F32", "shape": [1] * 10**5 + [-1]}}).encode()
(folder := checkpoint(TINY)).joinpath("model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
refused("found -1", opt(folder))

size = limit("A graph dump", "dumpBytes")
for over in [size + 1, 2**33]:
    refused(f"larger than the limit of {size // MIB} MiB", opt(sparse(saved(""), b"0 Input\n", over)))


# Syntax
def circuit(probes=({"sites": "a", "state": "s", "values": 1},), scopes=0, width=1, cycles=2, unprobed="u"):
    declared = "$scope module m $end " * scopes + f"$var wire 1 u {unprobed} $end " + "$upscope $end " * scopes
    declared += f"$var wire 1 c clock $end $var wire 1 g go $end $var wire {width} s s $end $enddefinitions $end 1g "
    trace = saved(declared + "".join(f"#{2 * i} 0c {i % 2}s #{2 * i + 1} 1c\n" for i in range(cycles)))
    metadata = {"schema": "rlx.metadata/1", "circuit": {"clock": "clock", "start": "go", "probes": probes}}
    return profile(trace, f"metadata={saved(json.dumps(metadata))}")


def nest_probes(depth):
    probe = {"state": "s", "values": 1}
    return circuit([probe | {"sites": f"p{i}"} | ({"parent": f"p{i - 1}"} if i else {}) for i in range(depth)])


def nest(depth):
    return "[" * depth + "]" * depth


depth = limit("Nesting", "nesting")
TOO_DEEP = f"nested deeper than the limit of {depth}"
edge(TOO_DEEP, lambda depth: config(unread=json.loads(nest(depth - 1))), depth)
edge(TOO_DEEP, lambda depth: ignoring("re:" + "(" * depth + "a" + ")" * depth), depth)
edge(f"scopes nest deeper than {depth}", lambda depth: circuit(scopes=depth), depth)
edge(f"probes nest deeper than {depth}", nest_probes, depth)
refused(f"nested at most {depth} deep", profile(saved(f'{{"a": {nest(depth + 1)}}}')))
refused(f"nested value depth of {depth}", venn(f"device={saved(f'a = {nest(depth + 1)}', 'a.toml')}"))
refused(TOO_DEEP, venn(f"device={saved('a.' * (depth + 1) + 'a = 1', 'a.toml')}"))

cells = limit("Cells in a row", "csvColumns")
TOO_WIDE = f"wider than the limit of {cells} cells"
PREDICT = ["rlx-calibrate", "predict", "--device=b200"]
edge(TOO_WIDE, lambda cells: [*PREDICT, table(GEMM, [["bf16", 1, 1, 1, *[""] * (cells - 4)]])], cells)
refused(TOO_WIDE, [*PREDICT, table(GEMM + "," * 15 * MIB, [])])

count = limit("Expansions of the braces", "globExpansions")
edge("too many brace", lambda n: venn(f"library={edited('library.toml', 'sm_9*', '{' + 'a,' * (n - 1) + 'b}')}"), count)

size = limit("The length of a regular expression", "expressionSize")
edge(f"above the limit of {size}", lambda size: ignoring("re:" + "a" * size), size)
refused(f"above the limit of {size}", ignoring("re:(((a{255}){255}){255}){1,255}"))
# No limit on its size would bound the time of this one.
refused("back-references are not supported", ignoring(r"re:((.*)*)*\2\2x"))


def chain_modules(length):
    links = "".join(f'm{i} = "{{m{i + 1}}}"\n' for i in range(1, length))
    names = f'"attn.o" = "{{m1}}"\n{links}m{length} = "o"'
    return opt(edited("checkpoint/frozen.toml", '"attn.o" = "model.layers.{i}.mix"', names).parent)


edge("the modules name each other", chain_modules, limit("A chain of `[modules]`"))

# Models
count = limit("Layers", "layers")
edge(f"from 1 to {count}", lambda count: config(num_hidden_layers=count), count)
count = limit("Experts", "experts")
edge(f"to {count}", lambda count: config(model_type="mixtral", num_local_experts=count), count)
count = limit("Ranks", "ranks")
for options in [f"tp={count + 1}", f"ep={count + 1}"]:
    refused(f"from 1 to {count}", venn(options))
edge(f"from 1 to {count}", lambda n: venn(f"device={edited('device.toml', 'links = 2', f'links = {n}')}"), count)
count = limit("Taps", "convolutionWidth")
edge(f"to {count}", lambda count: config(model_type="mamba", conv_kernel=count), count)
size = limit("Any other size", "dimension", "rows")
edge(f"from 1 to {size}", lambda size: config(vocab_size=size), size)
edge(f"from 1 to {size}", lambda size: venn(f"rows=1,{size}"), size)
dynamic = saved("func.func @f(%x: tensor<?xf32>) { return }", "dynamic.mlir")
edge(f"from 1 to {size}", lambda size: opt(dynamic, f"--rlx-bind-dims=dims={size}"), size)
size = limit("Context", "context")
edge(f"from 1 to {size}", lambda size: venn(f"context={size}"), size)
edge(f"to {size}", lambda size: config(model_type="mistral", sliding_window=size), size)
size = limit("Elements of one weight", "weightElements")
edge(f"limit of {size}", lambda size: opt(saved(f"func.func private @f(!rlx.weight<{size}, f32>)", "a.mlir")), size)
edge(f"to {size}", lambda size: venn(f"library={edited('library.toml', 'max = 96', f'max = {size}')}"), size)

# Kernels and devices
size = limit("Bytes of a buffer", "bufferBytes")
refused(f"from 0 to {size}", ["rlx-test-bundle", edited("bundle/bundle.json", "8192", size + 1).parent])
COMPILE = f"--rlx-compile=variant=matmul_tiled:32x32x16_t4x4_b8x8 output={saved('').parent}"
count = limit("Tiles of a kernel")
edge("more blocks than a grid has", lambda n: opt(module(linear(32 * n, 32, 32, "f32", "f32")), COMPILE), count)

most = limit("A rate or a time")
edge("to 1e9", lambda most: venn(f"memory-gb={most}"), most)
edge("to 1e9", lambda most: venn(f"device={edited('device.toml', 'gbps = 1', f'gbps = {most}')}"), most)


def calibrated(old, new):
    return venn(f"device={edited('calibration.toml', old, new).with_name('device.toml')}")


edge("to 1e+09", lambda most: calibrated("launch_us = 3", f"launch_us = {most}"), most)
most = limit("A factor in a calibration")
edge("expected a number from", lambda most: calibrated("scale = 2", f"scale = {most}"), most)
edge("expected a number from", lambda most: calibrated("scale = 2", f"scale = {1 / most}"), most)


# Cones
def cones(options, graph=MODEL):
    return opt(graph, f"--rlx-cone-report=output=- format=json {options}")


depth = limit("Depth of a cone", "coneDepth")
edge(f"from 1 to {depth}", lambda depth: cones(f"max-depth={depth}"), depth)
INT32_MAX = limit("`top`")
for option in ["top", "min-count"]:
    edge(f"to {INT32_MAX}", lambda count, option=option: cones(f"{option}={count}"), INT32_MAX)
count = limit("Nodes of a graph", "nodesForFusions")
for nodes in [count, count + 1]:
    text = accepted(cones("", saved("".join(f"{i} Input\n" for i in range(nodes)))), mib=256)
    assert json.loads(text)["fusions_complete"] == (nodes == count), text

# Traces
size = limit("A trace, unpacked", "traceBytes")
member = b'"a": "'.ljust(2**16 - 2, b"a") + b'",'
pieces = chain([b"{"], repeat(member, size // len(member)))
refused(f"larger than the limit of {size // 2**30} GiB", profile("/dev/stdin"), pieces=pieces)

size = limit("A CSV trace", "traceTextBytes")
for start in [b"Name,Start,Duration\n", b'{"a": "']:
    refused(f"larger than the limit of {size // MIB} MiB", profile(sparse(saved(""), start, size + MIB)), mib=1024)

ratio = limit("Times that a gzipped trace", "packingRatio")
refused(f"limit of {ratio} times", profile(saved(gzip.compress(b"{" + b" " * 17 * MIB))))

count = limit("Kernels of a trace", "traceEvents")
probes = [{"sites": f"p{i}", "state": "s", "values": 1} for i in range(1024)]
refused(f"limit of {count} events", circuit(probes, cycles=2 * (count // 1024 + 1)), mib=2560)

most = limit("Nanoseconds", "traceTime")
edge("2^61", lambda start: profile(saved(f"Name,Start,Duration\na,{start},1\n")), most)
edge("2^61", lambda total: profile(saved(f"Name,Start,Duration\na,0,{total - 1}\nb,0,1\n")), most)
count = limit("Characters of a signal")
edge(f"limit of {count} characters", lambda count: circuit(scopes=1, unprobed="u" * (count - len("m."))), count)
width = limit("Bits of a signal")
edge(f"wider than {width} bits", lambda width: circuit(width=width), width)


# Measurements
def evidence(measured, floor):
    content = json.loads((FROZEN / "evidence.json").read_text())
    content["measurements"][0] |= {"measured_us": measured, "floor_us": floor}
    return venn(f"evidence={saved(json.dumps(content))}")


def fit(rows):
    rows = [["bf16", 2**m, 4096, 4096, 20 + 2**m] for m in range(rows)]
    return ["rlx-calibrate", "fit", "--device=b200", "--folds=0", table(f"{GEMM},latency_us", rows)]


def tune(samples):
    lines = timings(json.loads((FROZEN / "bundle/tuning.json").read_text())).splitlines(keepends=True)
    given = saved(lines[0] + "".join(set(lines[1:])) * samples)
    return ["rlx-tune", FROZEN / "bundle", "--dry-run", f"--timings={given}"]


edge("measured_us", lambda ratio: evidence(ratio, 1), limit("A measured time over"))
edge("measured_us", lambda ratio: evidence(1, ratio), limit("A floor over"))
count = limit("Rows of a timing table")
edge(f"a fit needs {count} rows", fit, count, step=-1)
count = limit("Imported samples")
edge(f"fewer than {count} rows", tune, count, step=-1)


# Open questions
count = limit("Open questions", "openQuestions")
text = accepted([*config(**{f"key{i}": 1 for i in range(count + 1)}), "--rlx-model-report=format=json"])
assert text.count('"kind": "key"') == count and "2 more questions are not listed." in text


# Specs
def spec(**changes):
    content = json.loads((ROOT / "examples/specs/starter.json").read_text())
    for key, change in changes.items():
        content[key] = change(content.get(key))
    return opt(MODEL, f"--rlx-kernel-diagram=spec={saved(json.dumps(content))} output={saved('').parent}")


def change_first(**keys):
    return lambda parts: [parts[0] | keys, *parts[1:]]


count = limit("Entries of a list", "specParts")
edge(f"limit of {count}", lambda count: spec(sources=lambda _: ["a.cu"] * count), count)
refused(f"limit of {count} reads and writes", spec(operations=change_first(writes=["tile"] * count)))
count = limit("Stages in a spec", "specStages")
refused(f"from 1 to {count}", spec(resources=change_first(stages=count + 1)))
count = limit("Characters of an id")
edge(f"an id is up to {count}", lambda count: spec(id=lambda _: "a" * count), count)
edge(f"to {INT32_MAX}", lambda trips: spec(loop=lambda loop: loop | {"trips": trips}), INT32_MAX)
refused(f"to {INT32_MAX}", spec(allocations=change_first(bytes=INT32_MAX + 1)))

assert not untested, f"these rows have no case: {untested}"
assert not unlisted, f"these limits have no row: {unlisted}"
# The cap is one that bites.
assert TOO_LONG not in capped(opt("/dev/zero"), mib=16)[1]
