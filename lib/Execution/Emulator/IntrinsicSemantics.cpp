//===- IntrinsicSemantics.cpp - What the intrinsics of GPUs do ------------===//
// SPDX-License-Identifier: Apache-2.0

// From the PTX ISA, AMD's CDNA and RDNA 3 ISAs, and the specification of MSL.

#include "Machine.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace rlx;

static float widenHalf(uint16_t bits) {
  int exponent = bits >> 10 & 31;
  float fraction = static_cast<float>(bits & 1023) / 1024;
  float magnitude =
      exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                     : std::ldexp(fraction + static_cast<float>(exponent != 0),
                                  std::max(exponent, 1) - 15);
  return bits >> 15 ? -magnitude : magnitude;
}

template <bool IsBF16>
static float getHalf(const Thread &lane, size_t operand, size_t element) {
  auto bits = lane.get<uint16_t>(operand, element);
  return IsBF16 ? llvm::bit_cast<float>(uint32_t{bits} << 16) : widenHalf(bits);
}

namespace {
/// The operands of a matrix instruction, gathered from the lanes.
struct Operands {
  float input[16][16] = {};
  /// By column of the result.
  float weight[16][16] = {};

  float addProducts(float sum, size_t row, size_t column) const {
    for (size_t k = 0; k < 16; ++k)
      sum += input[row][k] * weight[column][k];
    return sum;
  }
};
} // namespace

static void getThread(Thread &thread) { thread.put(thread.index); }

template <size_t Axis>
static void getBlock(Thread &thread) {
  thread.put(thread.machine->block[Axis]);
}

//===----------------------------------------------------------------------===//
// NVIDIA
//===----------------------------------------------------------------------===//

static void shuffleButterfly(Warp warp) {
  for (auto [index, lane] : llvm::enumerate(warp)) {
    if (lane.get<uint32_t>(0) != UINT32_MAX || lane.get<uint32_t>(3) != 31)
      return lane.machine->trap(lane,
                                "a shuffle of part of a warp is not emulated");
    lane.put(warp[(index ^ lane.get<uint32_t>(2)) % 32].get<uint32_t>(1));
  }
}

template <bool HasSize>
static void copyAsync(Thread &thread) {
  uint32_t size = HasSize ? thread.get<uint32_t>(2) : 16;
  if (size != 0 && size != 16)
    return thread.machine->trap(thread,
                                "a partial asynchronous copy is not emulated");
  const char *source =
      size ? thread.machine->access(thread, thread.get<uint64_t>(1), {16, 16})
           : nullptr;
  thread.machine->startCopy(thread, thread.get<uint64_t>(0), source);
}

static void commitCopies(Thread &thread) { thread.copies.emplace_back(); }

/// Copies land as late as they may, so that a missing wait shows.
static void waitForCopies(Thread &thread) {
  for (; thread.copies.size() > thread.get<uint32_t>(0) + 1;
       thread.copies.pop_front())
    for (const Thread::Copy &copy : thread.copies.front())
      thread.machine->landCopy(thread, copy);
}

/// Each eight lanes name the rows of one matrix, and each four get a row of it,
/// or else a column.
template <size_t Matrices, bool Transposes = false>
static void loadMatrices(Warp warp) {
  for (size_t row = 0; row < 8 * Matrices; ++row) {
    std::array<uint16_t, 8> halves;
    std::memcpy(halves.data(),
                warp[row].machine->access(warp[row], warp[row].get<uint64_t>(0),
                                          {16, 16, /*isShared=*/true}),
                16);
    for (auto [column, half] : llvm::enumerate(halves)) {
      size_t at = Transposes ? column * 8 + row % 8 : row % 8 * 8 + column;
      warp[at / 2].put(half, row / 8 * 2 + at % 2);
    }
  }
}

template <bool IsBF16>
static void multiplyM16N8K16(Warp warp) {
  Operands operands;
  for (auto [index, lane] : llvm::enumerate(warp)) {
    size_t group = index / 4, pair = index % 4 * 2;
    for (size_t i = 0; i < 8; ++i)
      operands.input[group + (i & 2 ? 8 : 0)][pair + i % 2 + (i & 4 ? 8 : 0)] =
          getHalf<IsBF16>(lane, i / 2, i % 2);
    for (size_t i = 0; i < 4; ++i)
      operands.weight[group][pair + i % 2 + (i & 2 ? 8 : 0)] =
          getHalf<IsBF16>(lane, 4 + i / 2, i % 2);
  }
  for (auto [index, lane] : llvm::enumerate(warp))
    for (size_t i = 0; i < 4; ++i)
      lane.put(operands.addProducts(lane.template get<float>(6 + i),
                                    index / 4 + (i & 2 ? 8 : 0),
                                    index % 4 * 2 + i % 2),
               i);
}

//===----------------------------------------------------------------------===//
// AMD
//===----------------------------------------------------------------------===//

static void permuteBackward(Warp warp) {
  for (Thread &lane : warp)
    lane.put(warp[lane.get<uint32_t>(0) / 4 % warp.size()].get<uint32_t>(1));
}

template <bool IsBF16>
static void multiplyMfma(Warp warp) {
  if (warp.size() != 64 || warp[0].get<uint32_t>(3) ||
      warp[0].get<uint32_t>(4) || warp[0].get<uint32_t>(5))
    return warp[0].machine->trap(
        warp[0], "MFMA is emulated for 64 lanes, without broadcasts");
  Operands operands;
  for (auto [index, lane] : llvm::enumerate(warp)) {
    for (size_t i = 0; i < 4; ++i) {
      operands.input[index % 16][index / 16 * 4 + i] =
          getHalf<IsBF16>(lane, 0, i);
      operands.weight[index % 16][index / 16 * 4 + i] =
          getHalf<IsBF16>(lane, 1, i);
    }
  }
  for (auto [index, lane] : llvm::enumerate(warp))
    for (size_t i = 0; i < 4; ++i)
      lane.put(operands.addProducts(lane.template get<float>(2, i),
                                    index / 16 * 4 + i, index % 16),
               i);
}

template <bool IsBF16>
static void multiplyWmma(Warp warp) {
  Operands operands;
  for (size_t row = 0; row < 16; ++row) {
    if (std::memcmp(warp[row].mailbox[1], warp[row + 16].mailbox[1],
                    2 * Thread::slotBytes) != 0)
      return warp[row].machine->trap(
          warp[row], "the halves of a wave give WMMA different operands");
    for (size_t k = 0; k < 16; ++k) {
      operands.input[row][k] = getHalf<IsBF16>(warp[row], 0, k);
      operands.weight[row][k] = getHalf<IsBF16>(warp[row], 1, k);
    }
  }
  for (auto [index, lane] : llvm::enumerate(warp))
    for (size_t i = 0; i < 8; ++i)
      lane.put(operands.addProducts(lane.template get<float>(2, i),
                                    2 * i + index / 16, index % 16),
               i);
}

//===----------------------------------------------------------------------===//
// Metal, as the shim calls it
//===----------------------------------------------------------------------===//

static void shuffleXor(Warp warp) {
  for (auto [index, lane] : llvm::enumerate(warp))
    lane.put(warp[(index ^ lane.get<uint32_t>(1)) % 32].get<float>(0));
}

static void requireUniform(Warp warp) {
  for (Thread &lane : warp)
    if (lane.get<uint64_t>(0) != warp[0].get<uint64_t>(0))
      lane.machine->trap(
          lane, "the lanes of a matrix access give different addresses");
}

/// Each lane has two adjacent elements of each matrix.
static void multiplySimdgroup(Warp warp) {
  Operands operands;
  for (size_t at = 0; at < 64; ++at) {
    operands.input[at / 8][at % 8] = warp[at / 2].get<float>(at % 2);
    operands.weight[at % 8][at / 8] = warp[at / 2].get<float>(2 + at % 2);
  }
  for (size_t at = 0; at < 64; ++at)
    warp[at / 2].put(operands.addProducts(warp[at / 2].get<float>(4 + at % 2),
                                          at / 8, at % 8),
                     at % 2);
}

std::optional<Semantics> rlx::findSemantics(StringRef name) {
  auto own = [](void (*run)(Thread &)) { return Semantics{run}; };
  auto together = [](void (*run)(Warp)) { return Semantics{nullptr, run}; };
  name.consume_front("llvm.");
  return llvm::StringSwitch<std::optional<Semantics>>(name)
      .Cases({"nvvm.read.ptx.sreg.tid.x", "amdgcn.workitem.id.x", "rlx_thread"},
             own(getThread))
      .Cases({"nvvm.read.ptx.sreg.ctaid.x", "amdgcn.workgroup.id.x",
              "rlx_block_x"},
             own(getBlock<0>))
      .Cases({"nvvm.read.ptx.sreg.ctaid.y", "amdgcn.workgroup.id.y",
              "rlx_block_y"},
             own(getBlock<1>))
      .Cases({"nvvm.read.ptx.sreg.ctaid.z", "amdgcn.workgroup.id.z",
              "rlx_block_z"},
             own(getBlock<2>))
      .Cases({"nvvm.barrier.cta.sync.aligned.all", "amdgcn.s.barrier",
              "rlx_barrier"},
             Semantics())
      .Case("nvvm.read.ptx.sreg.laneid",
            own([](Thread &thread) { thread.put(thread.index % 32); }))
      .Case("nvvm.shfl.sync.bfly.i32", together(shuffleButterfly))
      .Case("nvvm.cp.async.cg.shared.global.16", own(copyAsync<false>))
      .Case("nvvm.cp.async.cg.shared.global.16.s", own(copyAsync<true>))
      .Case("nvvm.cp.async.commit.group", own(commitCopies))
      .Case("nvvm.cp.async.wait.group", own(waitForCopies))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3",
            together(loadMatrices<2>))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3",
            together(loadMatrices<4>))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
            together(loadMatrices<4, true>))
      .Case("nvvm.mma.m16n8k16.row.col.bf16", together(multiplyM16N8K16<true>))
      .Case("nvvm.mma.m16n8k16.row.col.f32.f32",
            together(multiplyM16N8K16<false>))
      .Case("amdgcn.ds.bpermute", together(permuteBackward))
      .Case("amdgcn.mfma.f32.16x16x16bf16.1k", together(multiplyMfma<true>))
      .Case("amdgcn.mfma.f32.16x16x16f16", together(multiplyMfma<false>))
      .Case("amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16i16",
            together(multiplyWmma<true>))
      .Case("amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16",
            together(multiplyWmma<false>))
      .Case("rlx_shuffle_xor", together(shuffleXor))
      .Case("rlx_require_uniform", together(requireUniform))
      .Case("rlx_multiply", together(multiplySimdgroup))
      .Default(std::nullopt);
}
