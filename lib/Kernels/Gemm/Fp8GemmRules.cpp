//===- Fp8GemmRules.cpp - Where matmul_mma8 can run -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

MmaChoice rlx::getFp8Tiles(const Choice &choice) {
  SmallVector<int64_t> n = choice.getParameters();
  return {{n[0], n[1], n[2]}, n[3], n[4], n[5]};
}

/// The variant for 16-bit values whose tiles have as many bytes.
static MmaChoice getTwin(const Choice &choice) {
  MmaChoice twin = getFp8Tiles(choice);
  twin.block.k /= 2;
  return twin;
}

namespace {
struct Fp8GemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_mma8:#x#x#_w#x#_s#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    int64_t k = getFp8Tiles(choice).block.k;
    if (k != 64 && k != 128)
      return formatv("has a tile with k={0}; it must be 64 or 128", k);
    return getTensorCoreGemmRules().findBrokenRule(getTwin(choice));
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (target.fp8Unit == Fp8Unit::None)
      return "needs a matrix unit for FP8";
    if (int64_t k = getFp8Tiles(choice).block.k;
        !hasFp8Product(workload, target, k))
      return formatv(
          "needs two operands of FP8 E4M3, whose groups are multiples of {0}",
          k);
    if (workload.shape[1] % 16 != 0)
      return formatv("needs a k that is a multiple of 16, but it is {0}",
                     workload.shape[1]);
    return getTensorCoreGemmRules().findObstacle(getTwin(choice), workload,
                                                 target);
  }

  std::vector<StringRef> getCandidates() const override {
    return {
        "matmul_mma8:32x128x64_w1x4_s2",   "matmul_mma8:32x128x64_w1x4_s4",
        "matmul_mma8:64x64x128_w2x2_s2",   "matmul_mma8:64x64x128_w2x2_s4",
        "matmul_mma8:128x128x128_w2x2_s2", "matmul_mma8:128x128x128_w2x4_s3"};
  }
};
} // namespace

const VariantRules &rlx::getFp8GemmRules() {
  static const Fp8GemmRules rules;
  return rules;
}
