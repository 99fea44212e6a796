# REQUIRES: ptxas
# RUN: %pytest %s
"""bench/machine_code.py counts what handwritten PTX is known to do, and each of its checks finds a planted fault."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, SCRATCH

sys.path.insert(0, str(ROOT / "bench"))
from sass import checks
from sass.kernels import load_bundles
from sass.main_loop import find_main_loop
from sass.occupancy import find_occupancy

BUFFERS = [
    {"name": "x", "kind": "scratch", "type": "bf16", "shape": [8, 64]},
    {"name": "w", "kind": "weight", "type": "bf16", "shape": [64, 64]},
    {"name": "w.scales", "kind": "weight", "type": "f32", "shape": [64, 2]},
    {"name": "arg1.pages", "kind": "input", "type": "i32", "shape": [1, 4]},
    {"name": "arg2.keys", "kind": "cache", "type": "bf16", "shape": [64, 64]},
    {"name": "y", "kind": "output", "type": "f32", "shape": [8, 64]},
    {"name": "x.map", "kind": "scratch", "type": "bf16", "shape": [8, 64]},
    {"name": "w.map", "kind": "weight", "type": "bf16", "shape": [64, 64]},
]
POINTERS, MAPS = ["x", "w", "scales", "pages", "keys", "y"], ["xmap", "wmap"]
SUMS = "{%s0, %s1, %s2, %s3}"
WAIT = "griddepcontrol.wait;"
MMA = f"mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {SUMS}, {{%a0, %a1, %a2, %a3}}, {{%t, %t}}, {SUMS};"
WGMMA = f"""wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {SUMS}, %x, %x, 1, 1, 1, 0, 0;
wgmma.commit_group.sync.aligned;"""
DONE, EXP, USE = "wgmma.wait_group.sync.aligned 0;", "ex2.approx.ftz.f32 %e, %e;", "add.f32 %e, %e, %s0;"


def kernel(body, directives=".maxntid 128 .minnctapersm 1"):
    """Each pointer is in the register of its name, `%p` holds in half of the threads, and all values are stored."""
    parameters = [f".param .u64 {name}" for name in POINTERS] + [f".param .align 64 .b8 {name}[128]" for name in MAPS]
    setup = [f"ld.param.u64 %{name}, [{name}]; add.u64 %{name}, %{name}, %at;" for name in POINTERS]
    setup += [f"mov.u64 %{name}, {name}; cvta.param.u64 %{name}, %{name};" for name in MAPS]
    return f""".version 8.0
.target sm_90a
.address_size 64
.visible .entry planted({", ".join(parameters)}) {directives} {{
.shared .align 128 .b8 tile[1024];
.reg .b64 %at, {", ".join(f"%{name}" for name in POINTERS + MAPS)};
.reg .b32 %t, %v, %n, %a<4>; .reg .f32 %e, %s<4>; .reg .pred %p, %q;
mov.u32 %t, %tid.x; mul.wide.u32 %at, %t, 16; setp.lt.u32 %p, %t, 64; mov.u32 %n, %nctaid.x; cvt.rn.f32.u32 %e, %t;
mov.u32 %v, 0; mov.f32 %s0, 0.0; mov.f32 %s1, 0.0; mov.f32 %s2, 0.0; mov.f32 %s3, 0.0;
{" ".join(setup)}
{body}
st.global.v4.f32 [%y], {SUMS}; st.global.u32 [%y+16], %v; st.global.f32 [%y+32], %e;
}}
"""


def load(name, guard=""):
    return f"{guard} ld.volatile.global.u32 %a0, [%{name}]; xor.b32 %v, %v, %a0;"


def copy(name):
    way = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    return f"{way} [tile], [%{name}, {{%n, %n}}], [tile+512];"


def loop(body, label="again"):
    return f'{label}: .pragma "nounroll"; {body} sub.u32 %n, %n, 1; setp.ne.u32 %q, %n, 0; @%q bra.uni {label};'


def stream(extra=0):
    """Each trip loads 32 bytes of the weight and 16 of the input, and issues `extra` more instructions."""
    pieces = "".join(f"ld.global.v4.u32 {{%a0, %a1, %a2, %a3}}, [%{own}]; {MMA}" for own in ["w", "w+4096", "x"])
    return load("w") + WAIT + loop(pieces + "add.u64 %w, %w, 512; add.u64 %x, %x, 512;" + EXP * extra)


def roles(early=""):
    """Half of the threads copy the weight and wait at their end. The others copy the input after their wait."""
    return f"@%p bra other; {copy('wmap')} {WAIT} ret; other: {early} {WAIT} {copy('xmap')}"


def switch(last):
    """A jump through a table, of whose cases the last loads from `last`."""
    cases = "".join(f"case{i}: {load(f'w+{4 * i}' if i < 7 else last)} bra after;" for i in range(8))
    return f"table: .branchtargets {', '.join(f'case{i}' for i in range(8))}; brx.idx %t, table; {cases} after:"


# The wait on an mbarrier ends a block, so ptxas moves nothing across it.
FENCE = "spin: mbarrier.try_wait.parity.shared::cta.b64 %q, [tile], %v; @!%q bra spin;"
MANY = "".join(f".reg .b32 %m{i}; ld.volatile.global.u32 %m{i}, [%w+{4 * i}];" for i in range(64))
MANY += "".join(f"st.volatile.global.u32 [%y+{4 * i}], %m{i};" for i in range(64))
# For each name: the family, the PTX, the check, and words of its complaint.
CASES = {
    "sound": ("stream", kernel(load("w") + load("scales") + load("pages") + WAIT + load("x")), "wait", None),
    "early input": ("stream", kernel(load("w") + load("x") + WAIT), "wait", "reads x before"),
    "early store": ("rows", kernel(f"st.volatile.global.u32 [%y], %t; {WAIT}"), "wait", "writes y before"),
    "no wait": ("rows", kernel(load("x")), "wait", "never waits"),
    "guarded wait": ("rows", kernel(f"@%p {WAIT} {load('x')}"), "wait", "reads x before"),
    "either pointer": ("stream", kernel(f"selp.b64 %w, %w, %x, %p; {load('w')} {WAIT}"), "wait", "reads x before"),
    "pointer in a loop": ("stream", kernel(loop(load("w") + "mov.b64 %w, %x;") + WAIT), "wait", "reads x before"),
    "loaded pointer": ("rows", kernel(f"ld.global.u64 %w, [%w]; {load('w')} {WAIT}"), "wait", "an unknown address"),
    "early copy": ("rows", kernel(f"cp.async.cg.shared.global [tile], [%x], 16; {WAIT}"), "wait", "reads x before"),
    "old pages": (
        "attention_mma",
        kernel(f"{load('pages')} mad.wide.u32 %keys, %v, 256, %keys; {load('keys')} {WAIT}"),
        "wait",
        None,
    ),
    "cache in a product": ("stream", kernel(load("keys") + WAIT), "wait", "reads arg2.keys before"),
    "roles": ("wgmma", kernel(roles()), "wait", None),
    "early tile": ("wgmma", kernel(roles(copy("xmap"))), "wait", "reads x.map before"),
    "either map": (
        "wgmma",
        kernel(f"selp.b64 %wmap, %wmap, %xmap, %p; {copy('wmap')} {WAIT}"),
        "wait",
        "reads x.map before",
    ),
    "sound switch": ("wgmma", kernel(loop(copy("wmap") + FENCE + switch("scales")) + WAIT + load("x")), "wait", None),
    "early in a switch": ("rows", kernel(switch("x") + WAIT), "wait", "reads x before"),
    "prefetch": ("stream", kernel(load("w") + WAIT), "prefetch", None),
    "prefetch by TMA": ("wgmma", kernel(roles()), "prefetch", None),
    "only scales": ("stream", kernel(load("scales") + WAIT + load("w")), "prefetch", "requests no weights"),
    "late tile": ("wgmma", kernel(WAIT + copy("wmap")), "prefetch", "requests no weights"),
    "overlap": ("attention_wgmma", kernel(loop(WGMMA + EXP + FENCE + DONE)), "overlap", None),
    "no overlap": ("attention_wgmma", kernel(loop(WGMMA + DONE + FENCE + EXP)), "overlap", "only 0 of its 1"),
    "lean": ("stream", kernel(stream()), "limit", None),
    "heavy": ("stream", kernel(stream(50)), "limit", "and the limit is 25"),
    "uncounted": ("stream", kernel(loop(load("x") + MMA)), "limit", "cannot be counted"),
    "quiet": ("wgmma", kernel(loop(WGMMA + DONE)), "assembly", None),
    "spills": ("rows", kernel(MANY, ".maxnreg 24"), "assembly", "bytes of spill"),
    "injected wait": ("wgmma", kernel(loop(WGMMA + USE) + DONE), "assembly", "is injected"),
    "serialized": ("wgmma", kernel(loop(WGMMA + DONE.replace("0", "1") + USE) + DONE), "assembly", "are serialized"),
    "ignored": ("wgmma", kernel("setmaxnreg.inc.sync.aligned.u32 232;", ""), "assembly", "setmaxnreg"),
}


def write_bundle(name):
    family, ptx, *_ = CASES[name]
    folder = Path(SCRATCH.name, name)
    folder.mkdir(exist_ok=True)
    (folder / "planted.ptx").write_text(ptx)
    entry = {"name": "planted", "file": "planted.ptx", "family": family, "variant": family, "shared_bytes": 65536}
    launch = {"kernel": "planted", "grid": [66, 1, 1], "block": [128, 1, 1], "dependent": True}
    launch["arguments"] = list(range(len(BUFFERS)))
    bundle = {"arch": "sm_90", "rows": 1, "sequences": 1, "buffers": BUFFERS, "kernels": [entry], "launches": [launch]}
    (folder / "bundle.json").write_text(json.dumps(bundle))
    return folder


@pytest.fixture(scope="module")
def kernels():
    return {name: own for name, [own] in zip(CASES, load_bundles(list(map(write_bundle, CASES))), strict=True)}


@pytest.mark.parametrize("name", CASES)
def test_check_complains_of_a_planted_fault_and_of_nothing_else(kernels, name):
    *_, check, words = CASES[name]
    complaints = getattr(checks, f"check_{check}")(kernels[name])
    assert (complaints and words in complaints[0]) if words else not complaints, complaints


def test_only_the_weight_counts_as_bytes_but_everything_as_instructions(kernels):
    lean, heavy = (find_main_loop(kernels[name]) for name in ("lean", "heavy"))
    assert (lean.streamed_bytes, lean.count_opcodes()["LDG"], lean.count_opcodes()["HMMA"]) == (32, 3, 3)
    assert lean.per_16_bytes == len(lean.trip) / 2 and lean.per_mma == len(lean.trip) / 3
    assert heavy.count_opcodes()["MUFU"] == 50


def test_occupancy_is_bounded_by_shared_memory_and_by_the_grid(kernels):
    # 228 KiB hold three blocks of 64 + 1 KiB, which are 12 of 64 warps. The 66 blocks fill half of 132 SMs.
    assert find_occupancy(kernels["lean"]) == (3, 12 / 64, 0.5)


def count(*arguments):
    command = [sys.executable, ROOT / "bench/machine_code.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_status_tells_whether_a_bundle_misses():
    lean, heavy = count(write_bundle("lean"), "-v"), count(write_bundle("heavy"))
    assert lean.returncode == 0 and "3 HMMA" in lean.stdout and "not times" in lean.stdout, lean
    assert heavy.returncode == 1 and "MISSED: it issues" in heavy.stdout, heavy


def test_folder_without_a_bundle_is_one_line(tmp_path):
    done = count(tmp_path)
    assert done.returncode == 1 and done.stderr.startswith(f"machine_code.py: error: {tmp_path} is not a bundle")
    assert done.stderr.count("\n") == 1
