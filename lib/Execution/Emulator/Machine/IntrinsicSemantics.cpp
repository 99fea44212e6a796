//===- IntrinsicSemantics.cpp - What the intrinsics of GPUs do ------------===//
// SPDX-License-Identifier: Apache-2.0

// From the PTX ISA, AMD's CDNA and RDNA 3 ISAs, and the specification of MSL.

#include "Machine.h"
#include "Numbers.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace rlx;

template <bool IsBF16>
static float getHalf(const Thread &lane, size_t operand, size_t element) {
  auto bits = lane.get<uint16_t>(operand, element);
  return IsBF16 ? widenBF16(bits) : widenF16(bits);
}

namespace {
/// The operands of a matrix instruction, gathered from the lanes.
template <size_t Depth = 16>
struct Operands {
  float input[16][Depth] = {};
  /// By column of the result.
  float weight[16][Depth] = {};

  float addProducts(float sum, size_t row, size_t column) const {
    for (size_t k = 0; k < Depth; ++k)
      sum += input[row][k] * weight[column][k];
    return sum;
  }
};
} // namespace

static void getThread(Thread &thread) { thread.put(thread.index); }

template <size_t Axis>
static void getBlock(Thread &thread) {
  thread.put(thread.block->index[Axis]);
}

/// The host would round twice, by way of f32.
template <bool IsBF16>
static void multiplyAdd(Thread &thread) {
  for (size_t i = 0; i < thread.getSite().resultBytes / 2; ++i) {
    double sum = multiplyAddToOdd(getHalf<IsBF16>(thread, 0, i),
                                  getHalf<IsBF16>(thread, 1, i),
                                  getHalf<IsBF16>(thread, 2, i));
    thread.put(IsBF16 ? roundToBF16(sum) : roundToF16(sum), i);
  }
}

//===----------------------------------------------------------------------===//
// NVIDIA
//===----------------------------------------------------------------------===//

static void shuffleButterfly(Warp warp) {
  for (auto [index, lane] : llvm::enumerate(warp)) {
    if (lane.get<uint32_t>(0) != UINT32_MAX || lane.get<uint32_t>(3) != 31)
      return lane.trap("a shuffle of part of a warp is not emulated");
    lane.put(warp[(index ^ lane.get<uint32_t>(2)) % 32].get<uint32_t>(1));
  }
}

/// Each nibble of the selector picks a byte, or with its top bit that one's
/// sign.
static void permuteBytes(Thread &thread) {
  for (size_t i = 0; i < 4; ++i) {
    uint32_t nibble = thread.get<uint32_t>(2) >> 4 * i;
    auto byte = thread.get<uint8_t>(nibble / 4 % 2, nibble % 4);
    thread.put<uint8_t>(nibble & 8 ? (byte >> 7) * 0xFF : byte, i);
  }
}

template <bool Flushes>
static void raiseTwo(Thread &thread) {
  float power = std::exp2(thread.get<float>(0));
  thread.put(Flushes && std::fpclassify(power) == FP_SUBNORMAL ? 0 : power);
}

/// The first operand becomes the upper half.
static void packBF16(Thread &thread) {
  thread.put(roundToBF16(thread.get<float>(1)), 0);
  thread.put(roundToBF16(thread.get<float>(0)), 1);
}

/// Where an element of an 8 x 8 matrix is, among the pairs that lanes hold.
template <bool Transposes>
static size_t locateHalf(size_t row, size_t column) {
  return Transposes ? column * 8 + row : row * 8 + column;
}

/// Each eight lanes name the rows of one matrix, and each four get a row of it,
/// or else a column.
template <size_t Matrices, bool Transposes = false>
static void loadMatrices(Warp warp) {
  for (size_t row = 0; row < 8 * Matrices; ++row) {
    std::array<uint16_t, 8> halves;
    std::memcpy(halves.data(),
                warp[row].machine->access(warp[row], warp[row].get<uint64_t>(0),
                                          {16, 16, /*isShared=*/true},
                                          warp.size()),
                16);
    for (auto [column, half] : llvm::enumerate(halves)) {
      size_t at = locateHalf<Transposes>(row % 8, column);
      warp[at / 2].put(half, row / 8 * 2 + at % 2);
    }
  }
}

template <bool Transposes>
static void storeMatrices(Warp warp) {
  for (auto [row, lane] : llvm::enumerate(warp)) {
    std::array<uint16_t, 8> halves;
    for (auto [column, half] : llvm::enumerate(halves)) {
      size_t at = locateHalf<Transposes>(row % 8, column);
      half = warp[at / 2].get<uint16_t>(1 + row / 8, at % 2);
    }
    std::memcpy(
        lane.machine->access(lane, lane.template get<uint64_t>(0),
                             {16, 16, /*isShared=*/true, /*isStore=*/true}),
        halves.data(), 16);
  }
}

template <size_t Depth>
static void accumulateM16N8(Warp warp, const Operands<Depth> &operands) {
  for (auto [index, lane] : llvm::enumerate(warp))
    for (size_t i = 0; i < 4; ++i)
      lane.put(operands.addProducts(lane.template get<float>(6 + i),
                                    index / 4 + (i & 2 ? 8 : 0),
                                    index % 4 * 2 + i % 2),
               i);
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
  accumulateM16N8(warp, operands);
}

static void multiplyM16N8K32(Warp warp) {
  Operands<32> operands;
  for (auto [index, lane] : llvm::enumerate(warp)) {
    size_t group = index / 4, quad = index % 4 * 4;
    for (size_t i = 0; i < 16; ++i)
      operands.input[group + (i & 4 ? 8 : 0)][quad + i % 4 + (i & 8 ? 16 : 0)] =
          widenE4M3(lane.get<uint8_t>(i / 4, i % 4));
    for (size_t i = 0; i < 8; ++i)
      operands.weight[group][quad + i % 4 + (i & 4 ? 16 : 0)] =
          widenE4M3(lane.get<uint8_t>(4 + i / 4, i % 4));
  }
  accumulateM16N8(warp, operands);
}

//===----------------------------------------------------------------------===//
// AMD
//===----------------------------------------------------------------------===//

static void permuteBackward(Warp warp) {
  for (Thread &lane : warp)
    lane.put(warp[lane.get<uint32_t>(0) / 4 % warp.size()].get<uint32_t>(1));
}

static float getMfmaFP8(const Thread &lane, size_t operand, size_t element) {
  auto bits = lane.get<uint8_t>(operand, element);
  return lane.machine->code.hasFnuz ? widenE4M3Fnuz(bits) : widenE4M3(bits);
}

template <size_t Depth, float (*Get)(const Thread &, size_t, size_t)>
static void multiplyMfma(Warp warp) {
  if (warp.size() != 64 || warp[0].get<uint32_t>(3) ||
      warp[0].get<uint32_t>(4) || warp[0].get<uint32_t>(5))
    return warp[0].trap("MFMA is emulated for 64 lanes, without broadcasts");
  Operands<Depth> operands;
  for (auto [index, lane] : llvm::enumerate(warp)) {
    for (size_t i = 0; i < Depth / 4; ++i) {
      size_t k = index / 16 * (Depth / 4) + i;
      operands.input[index % 16][k] = Get(lane, 0, i);
      operands.weight[index % 16][k] = Get(lane, 1, i);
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
      return warp[row].trap(
          "the halves of a wave give WMMA different operands");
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
      lane.trap("the lanes of a matrix access give different addresses");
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

std::optional<Semantics> rlx::findRegisterSemantics(StringRef name) {
  auto own = [](void (*run)(Thread &)) { return Semantics{run}; };
  auto together = [](void (*run)(Warp)) { return Semantics{nullptr, run}; };
  if (name.starts_with("fma.") || name.starts_with("fmuladd."))
    return own(name.ends_with("bf16") ? multiplyAdd<true> : multiplyAdd<false>);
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
      .Case("nvvm.read.ptx.sreg.laneid",
            own([](Thread &thread) { thread.put(thread.index % 32); }))
      .Case("nvvm.shfl.sync.bfly.i32", together(shuffleButterfly))
      .Case("nvvm.prmt", own(permuteBytes))
      .Case("nvvm.ex2.approx.f32", own(raiseTwo<false>))
      .Case("nvvm.ex2.approx.ftz.f32", own(raiseTwo<true>))
      .Case("nvvm.ff2bf16x2.rn", own(packBF16))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3",
            together(loadMatrices<2>))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3",
            together(loadMatrices<4>))
      .Case("nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
            together(loadMatrices<4, true>))
      .Case("nvvm.stmatrix.sync.aligned.m8n8.x4.b16.p3",
            together(storeMatrices<false>))
      .Case("nvvm.stmatrix.sync.aligned.m8n8.x4.trans.b16.p3",
            together(storeMatrices<true>))
      .Case("nvvm.mma.m16n8k32.row.col.f32.e4m3.e4m3.f32",
            together(multiplyM16N8K32))
      .Case("nvvm.mma.m16n8k16.row.col.bf16", together(multiplyM16N8K16<true>))
      .Case("nvvm.mma.m16n8k16.row.col.f32.f32",
            together(multiplyM16N8K16<false>))
      .Case("amdgcn.ds.bpermute", together(permuteBackward))
      .Case("amdgcn.mfma.f32.16x16x16bf16.1k",
            together(multiplyMfma<16, getHalf<true>>))
      .Case("amdgcn.mfma.f32.16x16x16f16",
            together(multiplyMfma<16, getHalf<false>>))
      .Case("amdgcn.mfma.f32.16x16x32.fp8.fp8",
            together(multiplyMfma<32, getMfmaFP8>))
      .Case("amdgcn.wmma.f32.16x16x16.bf16.v8f32.v16i16",
            together(multiplyWmma<true>))
      .Case("amdgcn.wmma.f32.16x16x16.f16.v8f32.v16f16",
            together(multiplyWmma<false>))
      .Case("rlx_shuffle_xor", together(shuffleXor))
      .Case("rlx_require_uniform", together(requireUniform))
      .Case("rlx_multiply", together(multiplySimdgroup))
      .Default(std::nullopt);
}
