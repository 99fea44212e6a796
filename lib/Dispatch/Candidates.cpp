//===- Candidates.cpp - The variants that are worth timing ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Candidates.h"

using namespace rlx;

// `matmul_wmma` is left out: it wins by rounding f32 to f16, which only a user
// may choose.
static constexpr StringRef tokens[] = {
    "matmul_gemv:r1_w1",
    "matmul_gemv:r1_w2",
    "matmul_gemv:r1_w4",
    "matmul_gemv:r2_w1",
    "matmul_gemv:r2_w2",
    "matmul_gemv:r2_w4",
    "matmul_gemv:r4_w1",
    "matmul_gemv:r4_w2",
    "matmul_gemv:r4_w4",
    "matmul_mma:16x64x64_w1x2_s2",
    "matmul_mma:16x64x32_w1x2_s6",
    "matmul_mma:16x128x32_w1x4_s2",
    "matmul_mma:16x128x32_w1x4_s4",
    "matmul_mma:32x64x64_w2x2_s4",
    "matmul_mma:32x128x32_w1x4_s2",
    "matmul_mma:32x128x32_w1x4_s4",
    "matmul_mma:64x64x32_w2x2_s2",
    "matmul_mma:64x64x32_w2x2_s4",
    "matmul_mma:64x64x64_w2x2_s3",
    "matmul_mma:64x128x32_w2x2_s2",
    "matmul_mma:64x128x32_w2x2_s4",
    "matmul_mma:128x64x32_w2x2_s4",
    "matmul_mma:128x128x32_w2x2_s2",
    "matmul_mma:128x128x32_w2x4_s2",
    "matmul_mma:128x128x32_w2x4_s3",
    "matmul_mma:128x128x32_w4x2_s3",
    "matmul_tiled:32x32x16_t4x4_b8x8",
    "matmul_tiled:32x32x32_t2x2_b16x16",
    "matmul_tiled:64x64x16_t4x4_b16x16",
    "matmul_tiled:64x64x32_t4x4_b16x16",
    "matmul_tiled:128x128x8_t8x8_b16x16",
    "matmul_tiled:128x128x16_t8x8_b16x16",
    "metal_sgemm:mps",
    "metal_sgemm:simd4x4",
    "metal_sgemm:simd64",
    "metal_sgemm:simd64_splitk",
    "metal_sgemm:simd",
    "metal_sgemm:simd_padded",
    "metal_sgemm:tiled",
    "attention_row",
    "attention_warp",
    "attention_wmma",
};

Choice rlx::getReferenceChoice(const Workload &workload,
                               const TargetInfo &target) {
  if (workload.kind == Workload::Kind::Attention)
    return NamedChoice{"attention_scalar"};
  if (workload.isF32() && target.backend == Backend::Metal)
    return NamedChoice{"metal_sgemm:naive"};
  return TiledChoice{{32, 32, 16}, 4, 4, 8, 8};
}

static int64_t getTileRows(const Choice &choice) {
  if (const auto *mma = std::get_if<MmaChoice>(&choice))
    return mma->block.m;
  const auto *tiled = std::get_if<TiledChoice>(&choice);
  return tiled ? tiled->block.m : 1;
}

std::vector<Choice> rlx::listCandidates(const Workload &workload,
                                        const TargetInfo &target,
                                        bool allowsLibraryCalls) {
  int64_t tallest =
      std::max(int64_t{2} << workload.getBucket()[0], int64_t{16});
  std::vector<Choice> candidates;
  for (StringRef token : tokens) {
    Choice choice = llvm::cantFail(Choice::parse(token));
    if (getTileRows(choice) <= tallest &&
        findObstacle(choice, workload, target, allowsLibraryCalls).empty())
      candidates.push_back(choice);
  }
  return candidates;
}
