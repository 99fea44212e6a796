# RUN: %pytest %s
"""The emulator runs Hopper's asynchronous instructions, and catches each way of misusing them."""

import re
import subprocess

import harness
import numpy as np
import pytest
from cases import named
from launching import Kernel, assert_fault, encode, integers, launch, run
from products import linear, module

PAIR = '"nvvm.cluster_dim"="2,1,1"'
ROWS, DEPTH, STEPS, STAGES = 100, 296, 5, 2
STAGE_BYTES = 64 * 128 + 16 * 128


def descriptor(offset):
    """Of a K-major tile with the 128-byte swizzle."""
    return f"i64 {1 << 62 | 1024 >> 4 << 32 | offset >> 4}"


def produce(k, rank, full, empty, fault):
    a, b, _ = k.arguments
    for step in range(STEPS):
        stage = step % STAGES
        if fault != "no-empty-wait":
            k.wait(empty[stage], (step // STAGES + 1) % 2)
        k.expect(full[stage], STAGE_BYTES + {"too-many-bytes": 16, "too-few-bytes": -1024}.get(fault, 0))
        k.tma_load(k.shared(stage * STAGE_BYTES), full[stage], a, 64 * step, k.op("mul", rank, 64))
        half = k.at(k.shared(stage * STAGE_BYTES + 8192), k.op("mul", rank, 1024))
        k.tma_load(half, full[stage], b, 64 * step, k.op("mul", rank, 8), mask=3)


def consume(k, rank, full, empty, fault):
    def release(stage):
        with k.threads(0, 2):
            target = k.op("add", rank, 0) if fault == "releases-own-block" else k.thread
            remote = k.cast("addrspacecast", empty[stage], "ptr addrspace(7)")
            remote = k.nvvm("mapa.shared.cluster", remote, target, result="ptr addrspace(7)")
            k.nvvm("mbarrier.arrive.scope.cluster.space.cluster", remote, 1)

    sums = "<8 x float> poison"
    for step in range(STEPS):
        stage = step % STAGES
        if fault != "no-full-wait":
            k.wait(full[stage], step // STAGES % 2)
        if fault != "no-wgmma-fence":
            k.wgmma_fence()
        for part in range(4):
            start = stage * STAGE_BYTES + 32 * part
            sums = k.wgmma("m64n16k16.bf16.ss", sums, descriptor(start), descriptor(start + 8192), step + part > 0)
        k.wgmma_wait(2 if fault == "releases-early" else 1)
        if step > 0:
            release(1 - stage)
    if fault != "no-last-wait":
        k.wgmma_wait()
    return sums if fault == "no-settle" else k.settle(sums)


def write_back(k, rank, sums, fault):
    """The layout of accumulators is the PTX ISA's."""
    tile = k.shared(STAGES * STAGE_BYTES)
    row = k.op("add", k.op("mul", k.op("udiv", k.thread, 32), 16), k.op("udiv", k.op("urem", k.thread, 32), 4))
    corner = k.at(k.at(tile, k.op("mul", row, 64)), k.op("mul", k.op("urem", k.thread, 4), 8))
    if fault == "fence-before-stores":
        k.fence_proxy()
    for i in range(8):
        value = k.let("float", f"extractelement {sums}, i32 {i}")
        k.store(value, k.at(corner, i // 2 % 2 * 8 * 64 + (i // 4 * 8 + i % 2) * 4))
    if fault not in ("no-proxy-fence", "fence-before-stores"):
        k.fence_proxy()
    k.nvvm("barrier.cta.sync.aligned.count", 1, 128)
    with k.threads(0):
        k.tma_store(tile, k.arguments[2], 0, k.op("mul", rank, 64))
        if fault == "overwrites-the-store":
            k.store(0, tile)
        if fault != "no-store-wait":
            k.nvvm("cp.async.bulk.wait.group.read", 0)


def gemm(fault=None):
    """Two blocks share the loads of B. Each has a consumer warpgroup, and a producer lane whose warp goes on."""
    k = Kernel((2, DEPTH, 64, 64, 128), (2, DEPTH, 8, 64, 128), (4, 16, 64, 16, 0), attributes=PAIR)
    rank = k.nvvm("read.ptx.sreg.ctaid.x", result="i32")
    full, empty = ([k.shared(start + 8 * stage) for stage in range(STAGES)] for start in (30000, 30064))
    with k.threads(0):
        k.nvvm("prefetch.tensormap.p0", k.arguments[0])
        for stage in range(STAGES):
            k.nvvm("mbarrier.init.shared", full[stage], 1)
            k.nvvm("mbarrier.init.shared", empty[stage], 2)
        k.nvvm("fence.mbarrier_init.release.cluster")
    if fault == "no-first-cluster-barrier":
        k.barrier()
    else:
        k.cluster_barrier()
    with k.threads(128):
        produce(k, rank, full, empty, fault)
    with k.threads(0, 128):
        write_back(k, rank, consume(k, rank, full, empty, fault), fault)
    if fault != "no-last-cluster-barrier":
        k.cluster_barrier()
    return k


A, B = integers(ROWS, DEPTH, seed=1), integers(16, DEPTH, seed=2)
OPERANDS = encode(A, "bf16"), encode(B, "bf16"), bytes(ROWS * 16 * 4)
GEMM = {"threads": 160, "options": ["--blocks=2"]}


@pytest.mark.parametrize("optimisation", ("none", "marked"))
def test_pipelined_gemm_of_a_ragged_shape(optimisation):
    result = run(gemm(), *OPERANDS, optimisation=optimisation, **GEMM)[2]
    assert np.array_equal(np.frombuffer(result, "<f4"), (A @ B.T).flatten())


def test_tma_counts_only_what_is_in_bounds():
    loaded, _, coalesced, _ = launch(gemm(), *OPERANDS, **GEMM)[0].split()
    assert int(loaded) == int(coalesced) == ROWS * DEPTH * 2


GEMM_FAULTS = {
    "too-many-bytes": "threads 0 to 127 wait for phase 0 of the mbarrier at shared byte 30000, "
    "which lacks 0 of 1 arrivals and 16 bytes",
    "too-few-bytes": "before its asynchronous copy is waited for",
    "no-full-wait": "shared byte",
    "no-empty-wait": "a stage is reused too early",
    "releases-early": "a stage is reused too early",
    "releases-own-block": "a stage is reused too early",
    "overwrites-the-store": "a stage is reused too early",
    "no-proxy-fence": "missing proxy fence",
    "fence-before-stores": "missing proxy fence",
    "no-last-wait": "a read of accumulators before their wait",
    "no-settle": "a read of accumulators before their wait",
    "no-wgmma-fence": "missing wgmma.fence",
    "no-store-wait": "ends with a TMA store in flight",
    "no-first-cluster-barrier": "no barrier since an mbarrier.init",
    "no-last-cluster-barrier": "touches the shared memory of block",
}


@pytest.mark.parametrize("fault", GEMM_FAULTS)
def test_planted_fault_is_caught(fault):
    assert_fault(GEMM_FAULTS[fault], gemm(fault), *OPERANDS, **GEMM)


def test_grid_must_be_whole_clusters():
    assert_fault("cannot be divided into clusters of 2", gemm(), *OPERANDS, threads=160, options=["--blocks=3"])


ONES = encode(np.ones(512), "bf16")


def handoff(fence):
    """A producer warp copies a tile of B with cp.async, and ends. The consumers multiply ones by it."""
    k = Kernel(None, None)
    mbarrier = k.shared(1024)
    with k.threads(0):
        k.nvvm("mbarrier.init.shared", mbarrier, 32)
    k.barrier()
    with k.threads(128, 32):
        for offset in (-2048, -1536):
            k.nvvm(
                "cp.async.cg.shared.global.16", *(k.at(k.own(it, 16), offset) for it in (k.shared(), k.arguments[0]))
            )
        if fence == "writer-before-landing":
            k.fence_proxy()
        if fence == "writer":
            k.nvvm("cp.async.commit.group")
            k.nvvm("cp.async.wait.group", 0)
            k.fence_proxy()
            k.nvvm("mbarrier.arrive.scope.cta.space.cta", mbarrier, 1, result="i64")
        else:
            k.nvvm("cp.async.mbarrier.arrive.noinc.shared", mbarrier)
    with k.threads(0, 128):
        ones = k.load("<4 x i32>", k.arguments[0])
        if fence == "reader-before-wait":
            k.fence_proxy()
        k.wait(mbarrier, 0)
        with k.threads(0, {"reader": 128, "one-warp": 32}.get(fence, 0)):
            k.fence_proxy()
        k.wgmma_fence()
        sums = k.wgmma("m64n8k16.bf16.rs", "<4 x float> poison", ones, descriptor(0), False)
        k.wgmma_wait()
        k.store(k.settle(sums), k.own(k.arguments[1], 16))
    return k


@pytest.mark.parametrize("fence", ("reader", "writer"))
def test_either_side_may_fence_the_proxy(fence):
    assert run(handoff(fence), ONES, bytes(2048), threads=160)[1] == np.full(512, 16, "<f4").tobytes()


@pytest.mark.parametrize("fence", ("none", "writer-before-landing", "reader-before-wait", "one-warp"))
def test_fence_must_lie_between_the_copy_and_the_product(fence):
    assert_fault("missing proxy fence", handoff(fence), ONES, bytes(2048), threads=160)


def accumulate(between=lambda k, sums: sums, use=lambda k, sums: None):
    """A loop of three products of ones, whose accumulators pass through a phi."""
    k = Kernel(None, None)
    ones = k.load("<4 x i32>", k.arguments[0])
    k.store(ones, k.own(k.shared(), 16))
    k.fence_proxy()
    k.barrier()
    k.lines += ["br label %loop", "loop:", "%step = phi i32 [0, %entry], [%next, %loop]"]
    sums = k.let("<4 x float>", "phi <4 x float> [zeroinitializer, %entry], [%sums, %loop]")
    use(k, sums)
    k.wgmma_fence()
    sums = k.wgmma("m64n8k16.bf16.rs", between(k, sums), ones, descriptor(0))
    k.wgmma_wait(1)
    k.lines += [f"%sums = freeze {sums}", "%next = add i32 %step, 1", "%goes_on = icmp ult i32 %next, 3"]
    k.lines += ["br i1 %goes_on, label %loop, label %done", "done:"]
    k.wgmma_wait()
    k.store(k.settle("<4 x float> %sums"), k.own(k.arguments[1], 16))
    return k


def test_accumulators_stay_in_flight_around_a_loop():
    assert run(accumulate(), ONES, bytes(2048), threads=128)[1] == np.full(512, 48, "<f4").tobytes()


@pytest.mark.parametrize("use", named({"settle": Kernel.settle, "add": lambda k, sums: k.op("fadd", sums, sums)}))
def test_use_of_the_last_iterations_accumulators_is_caught(use):
    assert_fault("a read of accumulators before their wait", accumulate(use=use), ONES, bytes(2048), threads=128)


def test_registers_written_after_the_fence_are_caught():
    scaled = accumulate(between=lambda k, sums: k.op("fadd", sums, sums))
    assert_fault("missing wgmma.fence", scaled, ONES, bytes(2048), threads=128)


def test_box_that_overhangs_every_edge_is_padded_with_zeros():
    matrix = np.arange(1, 13, dtype="<u4").reshape(3, 4)
    k = Kernel((4, 4, 5, 12, 0), None)
    k.nvvm("mbarrier.init.shared", k.shared(256), 1)
    k.expect(k.shared(256), 240)
    k.tma_load(k.shared(), k.shared(256), k.arguments[0], -4, -1)
    k.wait(k.shared(256), 0)
    k.store(k.load("<60 x i32>", k.shared()), k.arguments[1])
    assert run(k, matrix, bytes(240), threads=1)[1] == np.pad(matrix, ((1, 1), (4, 4))).tobytes()


def test_block_may_end_once_a_multicast_to_it_has_landed():
    k = Kernel((4, 4, 1, 4, 0), None, attributes=PAIR)
    rank = k.nvvm("read.ptx.sreg.ctaid.x", result="i32")
    k.nvvm("mbarrier.init.shared", k.shared(256), 1)
    k.expect(k.shared(256), 16)
    k.cluster_barrier()
    with k.when(k.op("icmp eq", rank, 0)):
        k.tma_load(k.shared(), k.shared(256), k.arguments[0], mask=3)
    k.wait(k.shared(256), 0)
    k.store(k.load("<4 x i32>", k.shared()), k.at(k.arguments[1], k.op("mul", rank, 16)))
    assert run(k, range(16), bytes(32), threads=1, options=["--blocks=2"])[1] == 2 * bytes(range(16))


BAD_MAPS = {
    "odd-element": ((3, 16, 1, 16, 0), "1, 2, 4 or 8 bytes"),
    "unaligned-rows": ((2, 12, 1, 8, 0), "multiples of 16 bytes"),
    "unaligned-box": ((2, 8, 1, 4, 0), "multiples of 16 bytes"),
    "tall-box": ((2, 8, 257, 8, 0), "from 1 to 256 rows and columns"),
    "box-beyond-the-swizzle": ((2, 8, 1, 128, 128), "must fit in the swizzle"),
    "box-within-the-swizzle": ((2, 8, 1, 32, 128), "is not emulated"),
    "unknown-swizzle": ((2, 8, 1, 8, 16), "0, 32, 64 or 128 bytes"),
    "no-rows": ((2, 16, 1, 8, 0), "at least one row"),
    "four-numbers": ((2, 8, 1, 8), "five integers"),
}


@pytest.mark.parametrize("tensor_map, words", named(BAD_MAPS))
def test_tensor_map_beyond_the_drivers_limits_is_refused(tensor_map, words):
    assert_fault(words, Kernel(tensor_map))


def load_box(k, offset=0, **where):
    k.tma_load(k.shared(offset), k.shared(256), k.arguments[0], **where)


def arrive(k, count):
    k.nvvm("mbarrier.arrive.scope.cta.space.cta", k.shared(256), count, result="i64")


MISUSES = {
    "unaligned-target": (lambda k: load_box(k, 16), "misaligned store of 16 bytes at byte 16"),
    "unaligned-column": (lambda k: load_box(k, column=1), "column 1 is not aligned to 16 bytes"),
    "mask-beyond-the-cluster": (lambda k: load_box(k, mask=3), "multicasts with mask 0x3 in a cluster of 1"),
    "load-in-flight": (load_box, "ends with a TMA load in flight"),
    "cp-async-in-flight": (
        lambda k: k.nvvm("cp.async.cg.shared.global.16", k.shared(), k.arguments[1]),
        "ends with a cp.async in flight",
    ),
    "negative-store": (lambda k: k.tma_store(k.shared(), k.arguments[0], row=-1), "negative coordinate"),
    "not-a-map": (lambda k: k.tma_store(k.shared(), "ptr null"), "not a tensor map"),
    "too-many-arrivals": (lambda k: arrive(k, 2), "arrives 2 times at the mbarrier at shared byte 256"),
    "phase-as-parity": (lambda k: k.wait(k.shared(256), 2), "neither 0 nor 1"),
    "overwritten-mbarrier": (lambda k: (k.store(0, k.shared(260)), arrive(k, 1)), "has been overwritten"),
    "phase-missed": (
        lambda k: (arrive(k, 1), arrive(k, 1), k.wait(k.shared(256), 0)),
        "deadlock:\n  in block (0, 0, 0), thread 0 waits for phase 2 of the mbarrier",
    ),
}


@pytest.mark.parametrize("misuse, words", named(MISUSES))
def test_misuse_by_one_thread_is_caught(misuse, words):
    k = Kernel((2, 8, 1, 8, 0), None)
    k.nvvm("mbarrier.init.shared", k.shared(256), 1)
    misuse(k)
    assert_fault(words, k, bytes(16), bytes(16), threads=1)


def pass_on(producer, consumer, reader=32):
    """Thread 0 writes a word, which `reader` copies. A third warp ends at once."""
    k = Kernel(None)
    with k.threads(0):
        k.store(7, k.shared())
    for first, steps in ((0, producer), (32, consumer)):
        with k.threads(first, 32):
            for name, *operands in steps:
                k.nvvm(name, *operands)
    with k.threads(reader):
        k.store(k.load("i32", k.shared()), k.arguments[0])
    return k


ARRIVE, SYNC = "barrier.cta.arrive.aligned.count", "barrier.cta.sync.aligned.count"
ORDERED = {
    "named-barrier": pass_on([(ARRIVE, 3, 64)], [(SYNC, 3, 64)]),
    "warp-barrier": pass_on([("bar.warp.sync", -1)], [], reader=5),
}


@pytest.mark.parametrize("kernel", named(ORDERED))
def test_barrier_orders_accesses(kernel):
    assert run(kernel, bytes(4), threads=96) == [b"\7\0\0\0"]


UNORDERED = {
    "lanes-without-a-barrier": (pass_on([], [], reader=5), "races for shared byte 0"),
    "barrier-of-another-warp": (pass_on([("bar.warp.sync", -1)], [("bar.warp.sync", -1)]), "races for shared byte 0"),
    "reader-only-arrives": (pass_on([(SYNC, 3, 64)], [(ARRIVE, 3, 64)]), "races for shared byte 0"),
    "different-barriers": (
        pass_on([(SYNC, 3, 64)], [(SYNC, 4, 64)]),
        "threads 32 to 63 wait for barrier 4, which 32 of 64 threads have reached",
    ),
    "different-counts": (pass_on([(SYNC, 3, 64)], [(SYNC, 3, 96)]), "threads at barrier 3, where others expect"),
    "seventeenth-barrier": (pass_on([(SYNC, 16, 32)], [(SYNC, 16, 32)]), "expected a barrier below 16"),
}


@pytest.mark.parametrize("kernel, words", named(UNORDERED))
def test_wrong_barrier_is_caught(kernel, words):
    assert_fault(words, kernel, threads=96)


def test_write_must_follow_every_earlier_read():
    k = Kernel(None)
    k.load("i32", k.shared())
    for first in (0, 64):
        with k.threads(first, 32):
            k.nvvm(SYNC, 1, 64)
    with k.threads(0):
        k.store(0, k.shared())
    # Whichever way the warps run, the middle one is neither the first nor the last to read.
    assert_fault("races for shared byte 0", k, threads=96)


def share_registers(producer, consumer):
    k = Kernel(None, attributes='"nvvm.maxntid"="384" "nvvm.minctasm"="1"')
    with k.threads(256, 128):
        k.nvvm("setmaxnreg.dec.sync.aligned.u32", producer)
    with k.threads(0, 256):
        k.nvvm("setmaxnreg.inc.sync.aligned.u32", consumer)
    with k.threads(0):
        k.store(7, k.arguments[0])
    return k


# CUTLASS's GEMMs and FlashAttention-3 use these.
@pytest.mark.parametrize("counts", ((40, 232), (24, 240)))
def test_registers_that_fit_are_granted(counts):
    assert run(share_registers(*counts), bytes(4), threads=384) == [b"\7\0\0\0"]


BAD_REGISTERS = {
    "too-many": (32, 240, "wait for 240 registers at setmaxnreg, with 168 held and 64 free"),
    "no-multiple-of-8": (36, 232, "multiple of 8 from 24 to 256, not 36"),
    "increase-to-fewer": (40, 160, "cannot increase 168 registers to 160"),
}


@pytest.mark.parametrize("producer, consumer, words", named(BAD_REGISTERS))
def test_wrong_register_count_is_caught(producer, consumer, words):
    assert_fault(words, share_registers(producer, consumer), threads=384)


def test_setmaxnreg_needs_launch_bounds():
    k = Kernel(None)
    k.nvvm("setmaxnreg.dec.sync.aligned.u32", 40)
    assert_fault("needs nvvm.maxntid or nvvm.maxnreg", k, threads=128)


def after_a_writer():
    """The options that first run a kernel which sets byte 67 to 7."""
    k = Kernel(None)
    k.nvvm("griddepcontrol.launch.dependents")
    k.lines.append(f"store i8 7, {k.at(k.arguments[0], 67)}")
    return [f"--after={harness.saved(str(k), 'writer.ll')}"]


def dependent(early, waiting=32):
    """After its wait, thread 0 copies the word that the writer changed."""
    k = Kernel(None)
    early(k, k.arguments[0])
    with k.threads(0, waiting):
        k.nvvm("griddepcontrol.wait")
    with k.threads(0, min(waiting, 1)):
        k.store(k.load("i32", k.at(k.arguments[0], 64)), k.arguments[0])
    return k


def read_neighbours(k, buffer):
    for offset in (66, 68):
        k.let("i8", f"load volatile i8, {k.at(buffer, offset)}")


def test_untouched_bytes_may_be_read_before_the_wait():
    assert run(dependent(read_neighbours), bytes(128), options=after_a_writer())[0][:4] == b"\0\0\0\7"


def test_first_kernel_of_a_graph_does_not_start_early():
    assert run(dependent(lambda k, buffer: k.store(9, k.at(buffer, 64))), bytes(128), threads=1)[0][0] == 9


TOO_EARLY = "a read of the previous kernel's output before griddepcontrol.wait"
EARLY = {
    "load": (lambda k, buffer: k.load("i32", k.at(buffer, 64)), TOO_EARLY),
    "cp-async": (
        lambda k, buffer: k.nvvm("cp.async.cg.shared.global.16", k.own(k.shared(), 16), k.at(buffer, 64)),
        TOO_EARLY,
    ),
    "store": (lambda k, buffer: k.store(0, buffer), "stores to byte 0 of argument 0 before griddepcontrol.wait"),
}


@pytest.mark.parametrize("early, words", named(EARLY))
def test_access_before_the_wait_is_caught(early, words):
    assert_fault(words, dependent(early), bytes(128), options=after_a_writer())


def test_tma_load_before_the_wait_is_caught():
    k = Kernel((2, 8, 8, 8, 0))
    k.nvvm("mbarrier.init.shared", k.shared(256), 1)
    load_box(k)
    k.nvvm("griddepcontrol.wait")
    assert_fault(TOO_EARLY, k, bytes(128), threads=1, options=after_a_writer())


def test_block_that_never_waits_is_caught():
    kernel = dependent(read_neighbours, waiting=0)
    assert_fault("none of its threads has executed griddepcontrol.wait", kernel, bytes(128), options=after_a_writer())


WAIT = '\nllvm.call_intrinsic "llvm.nvvm.griddepcontrol.wait"() : () -> ()'


def emulate_split_k(place):
    """Adds a wait after `place` in both kernels of a split-K GEMV, for a chip whose kernels have none."""
    model, variant = module(linear(1, 4096, 8)), "variant=matmul_gemv:r4_w2"
    kernels = harness.run(model, f"--rlx-lower=device=sm_80 {variant} stop-after=kernels").stdout
    edited, count = re.subn(place, rf"\g<0>{WAIT}", kernels)
    assert count == 2
    command = [
        "rlx-emulate",
        model,
        "--device=sm_80",
        f"--{variant}",
        f"--kernels={harness.saved(edited, 'edited.mlir')}",
    ]
    return subprocess.run(command, capture_output=True, text=True)


def test_launches_of_a_bundle_overlap():
    assert emulate_split_k(r"gpu\.kernel, .*").returncode == 0
    assert re.search(f"finish_.*{TOO_EARLY}", emulate_split_k(r"(?=\n *return\n)").stderr)
