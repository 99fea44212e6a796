//===- Cascade.cpp - The variant that nobody has measured -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Table.h"
#include "llvm/Support/MathExtras.h"

using namespace rlx;

/// That of MIT-RLX/rlx.
static StringRef chooseSgemm(const Workload &workload,
                             const CascadeOptions &options) {
  auto [m, k, n] = workload.shape;
  bool isWide = m % 64 == 0 && n % 64 == 0;
  int64_t tiles = (m / 64) * (n / 64);
  double work =
      static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
  if (options.allowsLibraryCalls && work >= options.libraryThreshold)
    return "metal_sgemm:mps";
  if (isWide && k % 8 == 0 && tiles >= 32 && !options.avoidsSimd64)
    return "metal_sgemm:simd64";
  if (options.triesSplitK && isWide && tiles < 32 &&
      countMetalSplits(workload) != 0)
    return "metal_sgemm:simd64_splitk";
  if (options.allowsLibraryCalls && m == 1 && n < 64)
    return "metal_sgemm:mps";
  if ((m | k | n) % 32 == 0)
    return "metal_sgemm:simd4x4";
  if (m < 32 && options.isPreciseForFewRows)
    return "metal_sgemm:naive";
  if ((m | k | n) % 8 == 0)
    return "metal_sgemm:simd";
  if (k % 8 == 0 && n >= 8)
    return "metal_sgemm:simd_padded";
  return m >= 16 && n >= 16 ? "metal_sgemm:tiled" : "metal_sgemm:naive";
}

static MmaChoice chooseMma(const Workload &workload, const TargetInfo &target) {
  auto [m, k, n] = workload.shape;
  // Without asynchronous copies, a third stage would hide nothing more.
  int64_t stages = target.hasAsyncCopy() ? 4 : 2;
  if (m <= 32)
    return {{m <= 16 ? 16 : 32, 128, 32}, 1, 4, stages};
  int64_t largeTiles =
      llvm::divideCeilSigned(m, 128) * llvm::divideCeilSigned(n, 128);
  if (m <= 64 || largeTiles < target.multiprocessors ||
      target.backend == Backend::Metal)
    return {{64, 64, 32}, 2, 2, stages};
  return {
      {128, 128, 32}, 2, 128 / target.warpSize, std::min<int64_t>(stages, 3)};
}

static Choice chooseAttention(const Workload &workload,
                              const TargetInfo &target) {
  auto isLegal = [&](NamedChoice choice) {
    return findObstacle(choice, workload, target, false).empty();
  };
  NamedChoice wmma{"attention_wmma"}, warp{"attention_warp"};
  if (workload.shape[0] * workload.shape[1] >= 12288 && isLegal(wmma))
    return wmma;
  return isLegal(warp) ? warp : NamedChoice{"attention_scalar"};
}

Choice rlx::getDefaultChoice(const Workload &workload, const TargetInfo &target,
                             const CascadeOptions &options) {
  if (workload.kind == Workload::Kind::Attention)
    return chooseAttention(workload, target);
  if (workload.isF32() && target.backend == Backend::Metal)
    return NamedChoice{chooseSgemm(workload, options)};
  // The more input there is for each byte of the weight, the more rows share
  // it.
  if (workload.shape[0] <= 8)
    return GemvChoice{
        workload.shape[0] == 1 && workload.weight.getBits() > 8 ? 2 : 4, 4};
  if (workload.getHalfType())
    return chooseMma(workload, target);
  return TiledChoice{{64, 64, 16}, 4, 4, 16, 16};
}
