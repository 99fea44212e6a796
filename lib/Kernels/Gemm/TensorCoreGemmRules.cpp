//===- TensorCoreGemmRules.cpp - Where the matrix unit can run ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

namespace {
struct TensorCoreGemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_mma:#x#x#_w#x#_s#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    auto mma = std::get<MmaChoice>(choice);
    auto [m, n, k] = mma.block;
    if (!areModest(choice.getParameters()) ||
        !llvm::all_of(std::array{m, n, mma.warpsM, mma.warpsN},
                      llvm::isPowerOf2_64))
      return "needs sizes from 1 to 65536, and powers of two for m, n and the "
             "warps";
    if (k != 32 && k != 64)
      return formatv("has a tile with k={0}; it must be 32 or 64", k);
    if (mma.stages < 2 || mma.stages > 8)
      return formatv("needs 2 to 8 stages, but has {0}", mma.stages);
    if (mma.warpsM * mma.warpsN > 8)
      return formatv("needs {0} warps; the limit is 8",
                     mma.warpsM * mma.warpsN);
    if (m < 16 * mma.warpsM || n < 32 * mma.warpsN)
      return formatv("gives each warp {0}x{1} outputs; the minimum is 16x32",
                     m / mma.warpsM, n / mma.warpsN);
    return {};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    auto mma = std::get<MmaChoice>(choice);
    auto [m, n, k] = mma.block;
    int64_t threads = mma.warpsM * mma.warpsN * target.warpSize;
    if (!workload.getHalfType())
      return "needs operands of one 16-bit type, or quantized ones";
    // Rows that are not aligned take a register for each staged value.
    int64_t staged = workload.shape[1] % 8 == 0 ? 64 : 40;
    if (threads > 256)
      return formatv("needs {0} threads; the limit is 256", threads);
    if (m * n > 64 * threads)
      return formatv("needs {0} accumulators per thread; the limit is 64",
                     llvm::divideCeilSigned(m * n, threads));
    if ((m + n) * k > staged * threads)
      return formatv(
          "stages {0} values per thread in registers; the limit is {1}",
          llvm::divideCeilSigned((m + n) * k, threads), staged);
    return findSharedObstacle(mma.stages * countStageBytes(mma.block, 2),
                              target.getSharedLimit());
  }

  std::vector<StringRef> getCandidates() const override {
    return {"matmul_mma:16x64x64_w1x2_s2",   "matmul_mma:16x64x32_w1x2_s6",
            "matmul_mma:16x128x32_w1x4_s2",  "matmul_mma:16x128x32_w1x4_s4",
            "matmul_mma:32x64x64_w2x2_s4",   "matmul_mma:32x128x32_w1x4_s2",
            "matmul_mma:32x128x32_w1x4_s4",  "matmul_mma:64x64x32_w2x2_s2",
            "matmul_mma:64x64x32_w2x2_s4",   "matmul_mma:64x64x64_w2x2_s3",
            "matmul_mma:64x128x32_w2x2_s2",  "matmul_mma:64x128x32_w2x2_s4",
            "matmul_mma:128x64x32_w2x2_s4",  "matmul_mma:128x128x32_w2x2_s2",
            "matmul_mma:128x128x32_w2x4_s2", "matmul_mma:128x128x32_w2x4_s3",
            "matmul_mma:128x128x32_w4x2_s3"};
  }

  std::vector<StringRef> getExamples() const override {
    return {"matmul_mma:64x64x32_w2x2_s2"};
  }
};
} // namespace

const VariantRules &rlx::getTensorCoreGemmRules() {
  static const TensorCoreGemmRules rules;
  return rules;
}
