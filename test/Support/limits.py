# REQUIRES: slow
# RUN: %pytest %s
"""Each limit in docs/reference/limits.md is exceeded, by the least that the table allows and under a cap on memory."""

import gzip
import json
import os
import re
import resource
import struct
import subprocess
from contextlib import suppress
from itertools import chain, repeat

import pytest
from calibrating import GEMM, table
from cases import named
from frozen import FROZEN, thaw, timings
from gguf_files import header as gguf_header
from gguf_files import raw, raw_key, raw_tensor
from harness import ROOT, TINY, checkpoint, saved
from mock_cuda import DRIVER
from products import linear, module

MIB = 2**20
MODEL = checkpoint(TINY)


def capped(command, mib=128, pieces=()):
    """The status and all that it prints, with `pieces` as its input."""
    environment, output = dict(os.environ), saved("")
    # ASan reserves terabytes, and has a cap of its own on what is resident.
    if is_sanitized := "RLX_SANITIZED" in environment:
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


def read_limits():
    table = (ROOT / "docs/reference/limits.md").read_text().split("| What | Limit |\n|---|---|\n")[1].split("\n\n")[0]
    return {what: read_number(cell) for what, cell in re.findall(r"\| (.*) \| (.*) \|", table)}


def find_row(start):
    [row] = [what for what in read_limits() if what.startswith(start)]
    return row


# The start of each row that has a case, and the constants of Limits.h that the row stands for.
COVERED = {}


def limit(start, *constants):
    """Gives a case the number in the row that starts so, as its argument `bound`."""
    COVERED.setdefault(start, set()).update(constants)
    return pytest.mark.parametrize("bound", [start], indirect=True, ids=[pytest.HIDDEN_PARAM])


@pytest.fixture
def bound(request):
    return read_limits()[find_row(request.param)]


def too_large(size):
    return f"larger than the limit of {size // MIB} MiB"


# Files
@limit("A JSON, TOML or CSV file", "fileBytes")
def test_size_of_a_config(bound):
    edge(too_large(bound), lambda size: opt(checkpoint(json.dumps(TINY).ljust(size))), bound)
    refused(too_large(bound), opt(sparse(saved("", "config.json"), b"{", 2**33)))


@limit("A JSON, TOML or CSV file")
@pytest.mark.parametrize("option", ["device", "library", "calibration", "baseline", "evidence"])
def test_size_of_the_file_of_an_option(bound, option):
    refused(too_large(bound), venn(f"{option}=/dev/zero"))


@limit("A JSON, TOML or CSV file")
def test_size_of_a_timing_table(bound):
    refused(too_large(bound), ["rlx-calibrate", "predict", "--device=b200", "/dev/zero"])


@limit("A JSON, TOML or CSV file")
def test_size_of_a_kernel_file(bound):
    kernel = sparse(next(thaw().glob("bundle/*.ptx")), b"//", bound + 1)
    refused(too_large(bound), ["env", f"LD_LIBRARY_PATH={DRIVER}", "rlx-test-bundle", kernel.parent])


@limit("A model from a pipe", "pipedBytes")
def test_size_of_a_piped_model(bound):
    too_long = f"from a pipe is larger than the limit of {bound // MIB} MiB"
    refused(too_long, opt("-"), mib=1024, pieces=repeat(b"// endless\n" * 10000))
    refused(too_long, opt("/dev/zero"), mib=1024)


@limit("A model from a pipe")
def test_cap_on_memory_bites(bound):
    assert too_large(bound) not in capped(opt("/dev/zero"), mib=16)[1]


@limit("A safetensors header", "tensorListBytes")
@pytest.mark.parametrize("name", ["model.safetensors", "model.safetensors.index.json"])
def test_size_of_a_list_of_tensors(bound, name):
    start = b"{" if name.endswith(".json") else (bound + 1).to_bytes(8, "little")
    folder = sparse(checkpoint(TINY) / name, start, bound + 9).parent
    refused(too_large(bound), opt(folder), mib=512)


def test_long_name_above_a_long_list_is_not_copied_for_each_item():
    header = json.dumps({"a" * 10**5: {"dtype": "F32", "shape": [1] * 10**5 + [-1]}}).encode()
    (folder := checkpoint(TINY)).joinpath("model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    refused("found -1", opt(folder))


@limit("The header of a GGUF model", "ggufHeaderBytes")
def test_size_of_a_gguf_header(bound):
    def padded(size):
        data = raw([raw_key("general.a", 8, bytes(8))])
        start, rest = data.split(b"general.a\10\0\0\0" + bytes(8))
        path = saved(start + b"general.a\10\0\0\0" + struct.pack("<Q", size - len(data)), "model.gguf")
        with path.open("r+b") as file:
            file.seek(size - len(rest))
            file.write(rest)
            file.truncate(2**33)
        return opt(path)

    edge(too_large(bound), padded, bound)


@limit("Metadata keys of a GGUF model", "ggufKeys")
def test_keys_of_a_gguf_model(bound):
    own = int.from_bytes(raw()[16:24], "little")
    keys = [raw_key(f"llama.{i}", 0, b"1") for i in range(bound)]
    edge(f"past the limit of {bound}", lambda count: opt(saved(raw(keys[: count - own]))), bound)


@limit("Tensors of a GGUF model", "ggufTensors")
def test_tensors_of_a_gguf_model(bound):
    own = int.from_bytes(raw()[8:16], "little")
    tensors = [raw_tensor(f"blk.0.a.{i}", offset=2**30 + 128 * i) for i in range(bound)]
    edge(f"past the limit of {bound}", lambda count: opt(saved(raw(tensors=tensors[: count - own]))), bound)


@limit("Files of a split GGUF model", "ggufFiles")
def test_files_of_a_gguf_model(bound):
    refused(f"from 0 to {bound}", opt(gguf_header(whole_keys={"split.count": bound + 1})))


@limit("Nesting")
def test_depth_of_gguf_arrays(bound):
    def nested(depth):
        return opt(saved(raw([raw_key("general.a", 9, struct.pack("<IQ", 9, 1) * (depth - 1) + bytes(12))])))

    edge(f"nested deeper than the limit of {bound}", nested, bound)


@limit("Bytes of a buffer")
def test_offset_of_a_gguf_tensor(bound):
    edge(f"at most {bound}", lambda offset: opt(saved(raw(tensors=[raw_tensor("a", offset=offset)]))), bound, step=32)


@limit("A graph dump", "dumpBytes")
def test_size_of_a_graph_dump(bound):
    for over in [bound + 1, 2**33]:
        refused(too_large(bound), opt(sparse(saved(""), b"0 Input\n", over)))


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


def too_deep(depth):
    return f"nested deeper than the limit of {depth}"


@limit("Nesting", "nesting")
def test_nesting_of_a_config(bound):
    edge(too_deep(bound), lambda depth: config(unread=json.loads(nest(depth - 1))), bound)


@limit("Nesting")
def test_nesting_of_a_regular_expression(bound):
    edge(too_deep(bound), lambda depth: ignoring("re:" + "(" * depth + "a" + ")" * depth), bound)


@limit("Nesting")
def test_nesting_of_scopes_and_probes(bound):
    edge(f"scopes nest deeper than {bound}", lambda depth: circuit(scopes=depth), bound)
    edge(f"probes nest deeper than {bound}", nest_probes, bound)


@limit("Nesting")
def test_nesting_of_a_trace(bound):
    refused(f"nested at most {bound} deep", profile(saved(f'{{"a": {nest(bound + 1)}}}')))


@limit("Nesting")
def test_nesting_of_toml_values(bound):
    refused(f"nested value depth of {bound}", venn(f"device={saved(f'a = {nest(bound + 1)}', 'a.toml')}"))


@limit("Nesting")
def test_nesting_of_toml_keys(bound):
    refused(too_deep(bound), venn(f"device={saved('a.' * (bound + 1) + 'a = 1', 'a.toml')}"))


@limit("Dots in a TOML", "tomlDots")
def test_dots_in_toml(bound):
    refused(f"the limit is {bound}", venn(f"device={saved('a.' * (bound + 1) + 'a = 1', 'a.toml')}"))
    # The deepest key that is parsed at all must not overflow the stack.
    refused("nested deeper", venn(f"device={saved('a.' * bound + 'a = 1', 'a.toml')}"), mib=1500)


@limit("Cells in a row", "csvColumns")
def test_cells_in_a_row(bound):
    too_wide = f"wider than the limit of {bound} cells"
    predict = ["rlx-calibrate", "predict", "--device=b200"]
    edge(too_wide, lambda cells: [*predict, table(GEMM, [["bf16", 1, 1, 1, *[""] * (cells - 4)]])], bound)
    refused(too_wide, [*predict, table(GEMM + "," * 15 * MIB, [])])


@limit("Expansions of the braces", "globExpansions")
def test_expansions_of_braces(bound):
    edge(
        "too many brace",
        lambda n: venn(f"library={edited('library.toml', 'sm_9*', '{' + 'a,' * (n - 1) + 'b}')}"),
        bound,
    )


@limit("The length of a regular expression", "expressionSize")
def test_length_of_a_regular_expression(bound):
    edge(f"above the limit of {bound}", lambda size: ignoring("re:" + "a" * size), bound)
    refused(f"above the limit of {bound}", ignoring("re:(((a{255}){255}){255}){1,255}"))


def test_back_references_are_refused():
    # No limit on its size would bound the time of this one.
    refused("back-references are not supported", ignoring(r"re:((.*)*)*\2\2x"))


def deriving(formula):
    derived = f'[derived]\nintermediate_size = "{formula}"\n\n[fixed]'
    return opt(edited("checkpoint/frozen.toml", "[fixed]", derived).parent)


@limit("Bytes of a formula")
def test_length_of_a_formula(bound):
    edge(f"longer than the limit of {bound}", lambda size: deriving("64".rjust(size)), bound)


@limit("Nesting depth")
def test_nesting_of_a_formula(bound):
    edge(f"the limit of {bound}", lambda depth: deriving("(" * (depth - 1) + "64" + ")" * (depth - 1)), bound)


def chain_modules(length):
    links = "".join(f'm{i} = "{{m{i + 1}}}"\n' for i in range(1, length))
    names = f'"attn.o" = "{{m1}}"\n{links}m{length} = "o"'
    return opt(edited("checkpoint/frozen.toml", '"attn.o" = "model.layers.{i}.mix"', names).parent)


@limit("A chain of `[modules]`")
def test_chain_of_modules(bound):
    edge("the modules name each other", chain_modules, bound)


# Models
@limit("Layers", "layers")
def test_layers(bound):
    edge(f"from 1 to {bound}", lambda count: config(num_hidden_layers=count), bound)


@limit("Experts", "experts")
def test_experts(bound):
    edge(f"to {bound}", lambda count: config(model_type="mixtral", num_local_experts=count), bound)


@limit("Ranks", "ranks")
def test_ranks(bound):
    for options in [f"tp={bound + 1}", f"ep={bound + 1}"]:
        refused(f"from 1 to {bound}", venn(options))
    edge(f"from 1 to {bound}", lambda n: venn(f"device={edited('device.toml', 'links = 2', f'links = {n}')}"), bound)


@limit("Taps", "convolutionWidth")
def test_taps_of_a_convolution(bound):
    edge(f"to {bound}", lambda count: config(model_type="mamba", conv_kernel=count), bound)


@limit("Any other size", "dimension", "rows")
def test_sizes_rows_and_dynamic_dimensions(bound):
    edge(f"from 1 to {bound}", lambda size: config(vocab_size=size), bound)
    edge(f"from 1 to {bound}", lambda size: venn(f"rows=1,{size}"), bound)
    dynamic = saved("func.func @f(%x: tensor<?xf32>) { return }", "dynamic.mlir")
    edge(f"from 1 to {bound}", lambda size: opt(dynamic, f"--rlx-bind-dims=dims={size}"), bound)


@limit("Context", "context")
def test_context_and_window(bound):
    edge(f"from 1 to {bound}", lambda size: venn(f"context={size}"), bound)
    edge(f"to {bound}", lambda size: config(model_type="mistral", sliding_window=size), bound)


@limit("Elements of one weight", "weightElements")
def test_elements_of_a_weight(bound):
    edge(
        f"limit of {bound}", lambda size: opt(saved(f"func.func private @f(!rlx.weight<{size}, f32>)", "a.mlir")), bound
    )
    edge(f"to {bound}", lambda size: venn(f"library={edited('library.toml', 'max = 96', f'max = {size}')}"), bound)


# Kernels and devices
@limit("Bytes of a buffer", "bufferBytes")
def test_bytes_of_a_buffer(bound):
    refused(f"from 0 to {bound}", ["rlx-test-bundle", edited("bundle/bundle.json", "8192", bound + 1).parent])


@limit("Tokens in a page")
def test_tokens_in_a_page(bound):
    edge(f"to {bound}", lambda tokens: opt(MODEL, f"--rlx-lower=stop-after=kernels page-tokens={tokens}"), bound)


@limit("Tiles of a kernel")
def test_tiles_of_a_kernel(bound):
    option = f"--rlx-compile=variant=matmul_tiled:32x32x16_t4x4_b8x8 output={saved('').parent}"
    edge(
        f"blocks; the limit is 2147483647x{bound}",
        lambda n: opt(module(linear(32 * n, 32, 32, "f32", "f32")), option),
        bound,
    )


def calibrated(old, new):
    return venn(f"device={edited('calibration.toml', old, new).with_name('device.toml')}")


@limit("A rate or a time")
def test_rates_and_times(bound):
    edge("to 1e9", lambda most: venn(f"memory-gb={most}"), bound)
    edge("to 1e9", lambda most: venn(f"device={edited('device.toml', 'gbps = 1', f'gbps = {most}')}"), bound)
    edge("to 1e+09", lambda most: calibrated("launch_us = 3", f"launch_us = {most}"), bound)


@limit("A factor in a calibration")
def test_factor_in_a_calibration(bound):
    edge("expected a number from", lambda most: calibrated("scale = 2", f"scale = {most}"), bound)
    edge("expected a number from", lambda most: calibrated("scale = 2", f"scale = {1 / most}"), bound)


# Cones
def cones(options, graph=MODEL):
    return opt(graph, f"--rlx-cone-report=output=- format=json {options}")


@limit("Depth of a cone", "coneDepth")
def test_depth_of_a_cone(bound):
    edge(f"from 1 to {bound}", lambda depth: cones(f"max-depth={depth}"), bound)


@limit("`top`")
@pytest.mark.parametrize("option", ["top", "min-count"])
def test_count_of_cones(bound, option):
    edge(f"to {bound}", lambda count: cones(f"{option}={count}"), bound)


@limit("Nodes of a graph", "nodesForFusions")
def test_nodes_searched_for_fusions(bound):
    for nodes in [bound, bound + 1]:
        text = accepted(cones("", saved("".join(f"{i} Input\n" for i in range(nodes)))), mib=256)
        assert json.loads(text)["fusions_complete"] == (nodes == bound)


# Traces
@limit("A trace, unpacked", "traceBytes")
def test_size_of_a_streamed_trace(bound):
    member = b'"a": "'.ljust(2**16 - 2, b"a") + b'",'
    pieces = chain([b"{"], repeat(member, bound // len(member)))
    refused(f"larger than the limit of {bound // 2**30} GiB", profile("/dev/stdin"), pieces=pieces)


@limit("A CSV trace", "traceTextBytes")
@pytest.mark.parametrize(
    "start",
    named(
        {
            "csv": b"Name,Start,Duration\n",
            "json-string": b'{"a": "',
        }
    ),
)
def test_size_of_trace_text_held_in_memory(bound, start):
    refused(too_large(bound), profile(sparse(saved(""), start, bound + MIB)), mib=1024)


@limit("Times that a gzipped trace", "packingRatio")
def test_packing_ratio_of_a_trace(bound):
    refused(f"limit of {bound} times", profile(saved(gzip.compress(b"{" + b" " * 17 * MIB))))


@limit("Kernels of a trace", "traceEvents")
def test_events_of_a_trace(bound):
    probes = [{"sites": f"p{i}", "state": "s", "values": 1} for i in range(1024)]
    refused(f"limit of {bound} events", circuit(probes, cycles=2 * (bound // 1024 + 1)), mib=2560)


@limit("Nanoseconds", "traceTime")
def test_times_of_a_trace(bound):
    edge("2^61", lambda start: profile(saved(f"Name,Start,Duration\na,{start},1\n")), bound)
    edge("2^61", lambda total: profile(saved(f"Name,Start,Duration\na,0,{total - 1}\nb,0,1\n")), bound)


@limit("Characters of a signal")
def test_name_of_a_signal(bound):
    edge(f"limit of {bound} characters", lambda count: circuit(scopes=1, unprobed="u" * (count - len("m."))), bound)


@limit("Bits of a signal")
def test_width_of_a_signal(bound):
    edge(f"wider than {bound} bits", lambda width: circuit(width=width), bound)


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


@limit("A measured time over")
def test_measured_time_over_its_floor(bound):
    edge("measured_us", lambda ratio: evidence(ratio, 1), bound)


@limit("A floor over")
def test_floor_over_its_measured_time(bound):
    edge("measured_us", lambda ratio: evidence(1, ratio), bound)


@limit("Rows of a timing table")
def test_fewest_rows_of_a_fit(bound):
    edge(f"a fit needs {bound} rows", fit, bound, step=-1)


@limit("Imported samples")
def test_fewest_imported_samples(bound):
    edge(f"fewer than {bound} samples", tune, bound, step=-1)


# Open questions
@limit("Open questions", "openQuestions")
def test_open_questions(bound):
    text = accepted([*config(**{f"key{i}": 1 for i in range(bound + 1)}), "--rlx-model-report=format=json"])
    assert text.count('"kind": "key"') == bound and "2 more questions are not listed." in text


# Specs
def spec(**changes):
    content = json.loads((ROOT / "examples/specs/starter.json").read_text())
    for key, change in changes.items():
        content[key] = change(content.get(key))
    return opt(MODEL, f"--rlx-kernel-diagram=spec={saved(json.dumps(content))} output={saved('').parent}")


def change_first(**keys):
    return lambda parts: [parts[0] | keys, *parts[1:]]


@limit("Entries of a list", "specParts")
def test_entries_of_a_spec(bound):
    edge(f"limit of {bound}", lambda count: spec(sources=lambda _: ["a.cu"] * count), bound)
    refused(f"limit of {bound} reads and writes", spec(operations=change_first(writes=["tile"] * bound)))


@limit("Stages in a spec", "specStages")
def test_stages_of_a_spec(bound):
    refused(f"from 1 to {bound}", spec(resources=change_first(stages=bound + 1)))


@limit("Characters of an id")
def test_length_of_an_id(bound):
    edge(f"an id is up to {bound}", lambda count: spec(id=lambda _: "a" * count), bound)


@limit("`top`")
def test_trips_and_bytes_of_a_spec(bound):
    edge(f"to {bound}", lambda trips: spec(loop=lambda loop: loop | {"trips": trips}), bound)
    refused(f"to {bound}", spec(allocations=change_first(bytes=bound + 1)))


# The table itself
def test_every_row_has_a_case():
    assert {find_row(start) for start in COVERED} == set(read_limits())


def test_every_constant_has_a_row():
    constants = set(re.findall(r"int64_t (\w+) =", (ROOT / "include/Rlx/Support/Limits.h").read_text()))
    assert constants and not constants.difference(*COVERED.values())
