//===- TiledGemmRules.cpp - Where a GEMM in f32 can run -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

namespace {
struct TiledGemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_tiled:#x#x#_t#x#_b#x#"};
  }

  // These are the rules of MIT-RLX/rlx, so that both accept the same entries of
  // a tuning cache.
  std::string findBrokenRule(const Choice &choice) const override {
    auto tile = std::get<TiledChoice>(choice);
    auto [m, n, k] = tile.block;
    if (!areModest(choice.getParameters()))
      return "has a size outside the range 1 to 65536";
    int64_t threads = tile.threadsX * tile.threadsY;
    int64_t accumulators = tile.threadM * tile.threadN;
    if (threads > 1024)
      return formatv("needs {0} threads; the limit is 1024", threads);
    if (m != tile.threadsY * tile.threadM || n != tile.threadsX * tile.threadN)
      return formatv(
          "has threads that cover {0}x{1} outputs, but its tile is {2}x{3}",
          tile.threadsY * tile.threadM, tile.threadsX * tile.threadN, m, n);
    if (k % 4 != 0 || n % 4 != 0)
      return formatv(
          "has a tile with k={0} and n={1}; both must be multiples of 4", k, n);
    if (m * k % (4 * threads) != 0 || k * n % (4 * threads) != 0)
      return formatv(
          "has operand tiles of {0} and {1} values; both must be "
          "multiples of {2}, so that each thread loads four at a time",
          m * k, k * n, 4 * threads);
    if (std::string excess =
            findSharedObstacle(countStageBytes(tile.block, 4), 49152);
        !excess.empty())
      return excess;
    if (accumulators > 64)
      return formatv("needs {0} accumulators per thread; the limit is 64",
                     accumulators);
    int64_t registers =
        threads * (accumulators + tile.threadM + tile.threadN + 44);
    if (registers > 65536)
      return formatv("needs about {0} registers per block; the limit is 65536",
                     registers);
    return {};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (target.hasF32MatrixUnit() && workload.isF32())
      return "is not available for f32 on Metal";
    return findSharedObstacle(
        countStageBytes(std::get<TiledChoice>(choice).block, 4),
        target.getSharedLimit());
  }

  std::vector<StringRef> getCandidates() const override {
    return {"matmul_tiled:32x32x16_t4x4_b8x8",
            "matmul_tiled:32x32x32_t2x2_b16x16",
            "matmul_tiled:64x64x16_t4x4_b16x16",
            "matmul_tiled:64x64x32_t4x4_b16x16",
            "matmul_tiled:128x128x8_t8x8_b16x16",
            "matmul_tiled:128x128x16_t8x8_b16x16"};
  }

  std::vector<StringRef> getExamples() const override {
    return {"matmul_tiled:32x32x16_t4x4_b8x8"};
  }
};
} // namespace

const VariantRules &rlx::getTiledGemmRules() {
  static const TiledGemmRules rules;
  return rules;
}
