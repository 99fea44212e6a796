"""Writes small kernels in LLVM IR, and runs them on the emulator."""

import subprocess
from contextlib import contextmanager

import numpy as np
from harness import saved


def launch(text, *buffers, device="sm_90", optimisation="none", threads=32, options=()):
    """What it printed, and the buffers."""
    paths = [saved(bytes(data), "buffer") for data in buffers]
    command = ["rlx-test-launch", saved(str(text), "kernel.ll"), device, optimisation, str(threads), *paths, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout.strip() + done.stderr, [path.read_bytes() for path in paths]


def run(kernel, *buffers, options=(), **settings):
    """The buffers, which must not depend on the order of the threads."""
    (said, forward), (said_reversed, backward) = (
        launch(kernel, *buffers, options=[*options, *order], **settings) for order in ([], ["--reversed"])
    )
    assert "error" not in said + said_reversed, said + said_reversed
    assert forward == backward
    return forward


def assert_fault(words, kernel, *buffers, options=(), **settings):
    """In both orders of the threads."""
    for order in ([], ["--reversed"]):
        said, _ = launch(kernel, *(buffers or [bytes(16)]), options=[*options, *order], **settings)
        assert said.startswith("error: ") and words in said, said


def typed(value):
    """A value is text such as `i64 0`. A bool is an i1, and an int an i32."""
    if isinstance(value, bool):
        return f"i1 {int(value)}"
    return value if isinstance(value, str) else f"i32 {value}"


def type_of(value):
    return typed(value).rsplit(" ", 1)[0]


def bare(value):
    return typed(value).rsplit(" ", 1)[1]


class Kernel:
    """An argument is None for a buffer, or the five numbers of a tensor map."""

    def __init__(self, *arguments, attributes=""):
        kinds = [f'ptr "rlx.tensor_map"="{",".join(map(str, it))}"' if it else "ptr addrspace(1)" for it in arguments]
        self.header = f"@kernel({', '.join(f'{kind} %a{i}' for i, kind in enumerate(kinds))}) {attributes}"
        self.arguments = [f"{'ptr' if it else 'ptr addrspace(1)'} %a{i}" for i, it in enumerate(arguments)]
        self.lines, self.declarations = [], set()
        self.thread = self.nvvm("read.ptx.sreg.tid.x", result="i32")

    def __str__(self):
        start = ["@shared = external addrspace(3) global [0 x i8], align 1024", *sorted(self.declarations)]
        return "\n".join([*start, f"define ptx_kernel void {self.header} {{", "entry:", *self.lines, "ret void", "}"])

    def let(self, result, instruction):
        name = f"%v{len(self.lines)}"
        self.lines.append(instruction if result == "void" else f"{name} = {instruction}")
        return f"{result} {name}"

    def call(self, name, *operands, result="void"):
        self.declarations.add(f"declare {result} @{name}({', '.join(map(type_of, operands))})")
        return self.let(result, f"call {result} @{name}({', '.join(map(typed, operands))})")

    def nvvm(self, name, *operands, result="void"):
        return self.call(f"llvm.nvvm.{name}", *operands, result=result)

    def op(self, name, left, right):
        return self.let("i1" if name.startswith("icmp") else type_of(left), f"{name} {typed(left)}, {bare(right)}")

    def cast(self, name, value, result):
        return self.let(result, f"{name} {value} to {result}")

    def at(self, pointer, offset):
        return self.let(type_of(pointer), f"getelementptr i8, {pointer}, {typed(offset)}")

    def own(self, pointer, stride):
        """The thread's element of an array."""
        return self.at(pointer, self.op("mul", self.thread, stride))

    def shared(self, offset=0):
        return self.at("ptr addrspace(3) @shared", offset)

    def load(self, kind, pointer):
        return self.let(kind, f"load volatile {kind}, {pointer}, align 4")

    def store(self, value, pointer):
        self.lines.append(f"store {typed(value)}, {pointer}, align 4")

    @contextmanager
    def when(self, condition):
        label = f"if{len(self.lines)}"
        self.lines += [f"br {condition}, label %{label}, label %end{label}", f"{label}:"]
        yield
        self.lines += [f"br label %end{label}", f"end{label}:"]

    def threads(self, first, count=1):
        """A block of code that only these threads run."""
        return self.when(self.op("icmp ult", self.op("sub", self.thread, first), count))

    def barrier(self):
        self.nvvm("barrier.cta.sync.aligned.all", 0)

    def cluster_barrier(self):
        self.nvvm("barrier.cluster.arrive")
        self.nvvm("barrier.cluster.wait")

    def fence_proxy(self):
        self.nvvm("fence.proxy.async.shared_cta")

    def expect(self, mbarrier, count):
        self.nvvm("mbarrier.arrive.expect.tx.scope.cta.space.cta", mbarrier, count, result="i64")

    def wait(self, mbarrier, parity):
        label = f"spin{len(self.lines)}"
        self.lines += [f"br label %{label}", f"{label}:"]
        is_done = self.nvvm("mbarrier.try.wait.parity.scope.cta.space.cta", mbarrier, parity, result="i1")
        self.lines += [f"br {is_done}, label %end{label}, label %{label}", f"end{label}:"]

    def tma_load(self, target, mbarrier, tensor_map, column=0, row=0, mask=0):
        target = self.cast("addrspacecast", target, "ptr addrspace(7)")
        flags = [f"i16 {mask}", "i64 0", mask != 0, False, 0]
        self.nvvm("cp.async.bulk.tensor.g2s.tile.2d", target, mbarrier, tensor_map, column, row, *flags)

    def tma_store(self, source, tensor_map, column=0, row=0):
        self.nvvm("cp.async.bulk.tensor.s2g.tile.2d", source, tensor_map, column, row, "i64 0", False)
        self.nvvm("cp.async.bulk.commit.group")

    def wgmma(self, form, sums, a, b, accumulates=True):
        return self.call(f"rlx.wgmma.{form}", sums, a, b, accumulates, result=type_of(sums))

    def wgmma_fence(self):
        self.nvvm("wgmma.fence.sync.aligned")

    def wgmma_wait(self, pending=0):
        """Commits first."""
        self.nvvm("wgmma.commit_group.sync.aligned")
        self.nvvm("wgmma.wait_group.sync.aligned", f"i64 {pending}")

    def settle(self, sums):
        return self.call(f"rlx.wgmma.settle.{sums[1:].split()[0]}", sums, result=type_of(sums))


def integers(*shape, seed=0):
    """Small enough for every format to hold them, and for f32 to sum their products exactly."""
    return np.random.default_rng(seed).integers(-15, 16, shape)


def encode(numbers, kind):
    """The codes of numbers that the format holds exactly."""
    if kind == "f16":
        return numbers.astype("<f2").view("<u2")
    bits = numbers.astype("<f4").view("<u4")
    if kind == "bf16":
        return (bits >> 16).astype("<u2")
    bias = {"e4m3": 7, "e4m3fnuz": 8}[kind]
    return np.where(numbers == 0, 0, bits >> 24 & 0x80 | (bits >> 20 & 0x7FF) - (127 - bias << 3)).astype("u1")
