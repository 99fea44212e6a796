//===- Cascade.cpp - The variant that nobody has measured -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Table.h"
#include "llvm/Support/MathExtras.h"

using namespace rlx;

/// The cascade of MIT-RLX/rlx.
static NamedChoice chooseSgemm(const Workload &workload,
                               const TargetInfo &target,
                               const CascadeOptions &options) {
  auto [m, k, n] = workload.shape;
  bool hasManyTiles = (m / 64) * (n / 64) >= 32;
  double work =
      static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
  // The first that is both wanted and legal.
  const std::pair<StringRef, bool> cascade[] = {
      {"metal_sgemm:mps", work >= options.libraryThreshold},
      {"metal_sgemm:simd64", hasManyTiles && !options.avoidsSimd64},
      {"metal_sgemm:simd64_splitk", !hasManyTiles && options.triesSplitK},
      {"metal_sgemm:mps", m == 1 && n < 64},
      {"metal_sgemm:simd4x4", true},
      {"metal_sgemm:naive", m < 32 && options.isPreciseForFewRows},
      {"metal_sgemm:simd", true},
      {"metal_sgemm:simd_padded", k % 8 == 0 && n >= 8},
      {"metal_sgemm:tiled", true}};
  for (auto [token, isWanted] : cascade)
    if (isWanted && findObstacle(NamedChoice{token}, workload, target,
                                 options.allowsLibraryCalls)
                        .empty())
      return {token};
  return {"metal_sgemm:naive"};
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
      target.getFragmentSize() < 16)
    return {{64, 64, 32}, 2, 2, stages};
  return {
      {128, 128, 32}, 2, 128 / target.warpSize, std::min<int64_t>(stages, 3)};
}

static Choice chooseAttention(const Workload &workload,
                              const TargetInfo &target) {
  constexpr int64_t fewestQueriesForWmma = 12288;
  auto isLegal = [&](NamedChoice choice) {
    return findObstacle(choice, workload, target, /*allowsLibraryCalls=*/false)
        .empty();
  };
  NamedChoice wmma{"attention_wmma"}, warp{"attention_warp"};
  if (workload.shape[0] * workload.shape[1] >= fewestQueriesForWmma &&
      isLegal(wmma))
    return wmma;
  return isLegal(warp) ? warp : NamedChoice{"attention_scalar"};
}

Choice rlx::getDefaultChoice(const Workload &workload, const TargetInfo &target,
                             const CascadeOptions &options) {
  if (workload.kind == Workload::Kind::Attention)
    return chooseAttention(workload, target);
  if (workload.isF32() && target.hasF32MatrixUnit())
    return chooseSgemm(workload, target, options);
  // The more input there is for each byte of the weight, the more rows share
  // it.
  if (workload.shape[0] <= 8)
    return GemvChoice{
        workload.shape[0] == 1 && workload.weight.getBits() > 8 ? 2 : 4, 4};
  if (workload.getHalfType())
    return chooseMma(workload, target);
  return TiledChoice{{64, 64, 16}, 4, 4, 16, 16};
}
