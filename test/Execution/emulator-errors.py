# RUN: %pytest %s
"""The emulator refuses options, functions and instructions that it cannot honour."""

import subprocess

import pytest
from cases import named
from harness import saved
from products import linear, module


def refusal(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("error: ") == 1, done.stderr
    return done.stderr


PRODUCT = linear(1, 8, 8)
FAULTS = {
    "no-rows": (PRODUCT, "--rows=0", "--rows: expected an integer from 1 to 16777216"),
    "ragged-queries": (PRODUCT, "--queries=2", "--queries: expected a divisor of --rows"),
    "endless-context": (PRODUCT, "--context=4294967295", "--context: expected at most"),
    "beyond-the-tolerance": (PRODUCT, "--tolerance=-1", "differ from the reference: @f0"),
    "activations-with-zero-points": (
        linear(1, 32, 8, activation="int8<group = 32, zero = packed>"),
        "--rows=1",
        "cannot generate random activations with zero points",
    ),
    "scalar-argument": (
        PRODUCT.replace("(%x:", "(%n: index, %x:", 1),
        "--rows=1",
        "cannot generate a random value of this type",
    ),
}


@pytest.mark.parametrize("function, option, words", named(FAULTS))
def test_what_cannot_be_checked_is_refused(function, option, words):
    assert words in refusal("rlx-emulate", module(function), option)


def kernel(body, argument="ptr addrspace(1)"):
    return f"""
        @shared = internal addrspace(3) global [16 x i8] undef, align 16
        define void @kernel({argument} %buffer) {{
          {body}
          ret void
        }}"""


def shuffle(mask):
    return kernel(f"call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 {mask}, i32 0, i32 1, i32 31)")


COPY = "@llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) @shared, ptr addrspace(1) %buffer, i32 8)"
MFMA = """@llvm.amdgcn.mfma.f32.16x16x16f16(
    <4 x half> zeroinitializer, <4 x half> zeroinitializer, <4 x float> zeroinitializer, i32 1, i32 0, i32 0)"""
UNEQUAL_HALVES = """%lane = call i32 @llvm.amdgcn.workitem.id.x()
    %own = uitofp i32 %lane to half
    %a = insertelement <16 x half> zeroinitializer, half %own, i32 0
    call <8 x float> @llvm.amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16(
        <16 x half> %a, <16 x half> %a, <8 x float> zeroinitializer)"""

KERNELS = {
    "integer-argument": (kernel("", "i32"), "sm_90", 32, "one function, which takes only pointers"),
    "inline-assembly": (kernel('call void asm sideeffect "exit;", ""()'), "sm_90", 32, "inline assembly"),
    "partial-warp": (shuffle(-1), "sm_90", 16, "is in a partial warp"),
    "masked-shuffle": (shuffle(1), "sm_90", 32, "a shuffle of part of a warp is not emulated"),
    "partial-copy": (kernel(f"call void {COPY}"), "sm_90", 32, "a partial asynchronous copy is not emulated"),
    "mfma-with-broadcast": (kernel(f"call <4 x float> {MFMA}"), "gfx942", 64, "64 lanes, without broadcasts"),
    "wmma-with-unequal-halves": (kernel(UNEQUAL_HALVES), "gfx1100", 32, "give WMMA different operands"),
}


@pytest.mark.parametrize("text, device, threads, words", named(KERNELS))
def test_kernel_that_cannot_be_emulated_is_refused(text, device, threads, words):
    assert words in refusal("rlx-test-launch", saved(text, "kernel.ll"), device, "none", str(threads), saved(bytes(16)))
