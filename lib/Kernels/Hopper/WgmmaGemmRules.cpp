//===- WgmmaGemmRules.cpp - Where matmul_wgmma can run --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "WgmmaShape.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

WgmmaShape::WgmmaShape(const Choice &choice, const Workload &workload)
    : weightBits(workload.weight.getBits()),
      isFp8(workload.activation.isQuantized()),
      scalesSteps(isFp8 && hasGroups(workload)) {
  SmallVector<int64_t> numbers = choice.getParameters();
  tokens = numbers[0];
  outputs = numbers[1];
  stages = numbers[2];
  cluster = numbers[3];
}

int64_t WgmmaShape::countSharedBytes() const {
  // Two strips of the result or a window of it, and then barriers and padding.
  int64_t rest = 4 * std::min<int64_t>(tokens, 64) * (outputs + 4) + 2048;
  return stages * (tokens * (scalesSteps ? 132 : 128) +
                   outputs * getWeightRowBytes()) +
         rest;
}

namespace {
struct WgmmaGemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_wgmma:#x#_s#_c#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    WgmmaShape shape(choice, {});
    if (!llvm::is_contained({16, 32, 64, 128, 256}, shape.tokens) ||
        !llvm::is_contained({64, 128}, shape.outputs))
      return "needs a tile of 16, 32, 64, 128 or 256 tokens by 64 or 128 "
             "outputs";
    if (shape.stages < 2 || shape.stages > 16)
      return formatv("needs 2 to 16 stages, but has {0}", shape.stages);
    if (shape.cluster != 1 && shape.cluster != 2)
      return formatv("needs clusters of 1 or 2 blocks, but has {0}",
                     shape.cluster);
    return {};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    WgmmaShape shape(choice, workload);
    if (!target.hasWarpgroups)
      return "needs wgmma, which only sm_90 has";
    if (shape.isFp8 && !hasFp8Product(workload, target, shape.getDepth()))
      return "takes quantized activations only if both operands are FP8 E4M3, "
             "with groups that are multiples of 128";
    if (std::string obstacle = findPairObstacle(workload, shape.getDepth());
        !obstacle.empty())
      return obstacle;
    if (int64_t grain = 128 / shape.weightBits; workload.shape[1] % grain != 0)
      return formatv("needs a k that is a multiple of {0}, but it is {1}",
                     grain, workload.shape[1]);
    if (shape.scalesSteps && shape.tokens > 128)
      return "needs twice the accumulators for groups of FP8, and so takes at "
             "most 128 tokens";
    return findSharedObstacle(shape.countSharedBytes(),
                              target.getSharedLimit());
  }

  std::vector<StringRef> getCandidates() const override {
    return {"matmul_wgmma:16x64_s8_c1",   "matmul_wgmma:16x128_s5_c1",
            "matmul_wgmma:32x64_s7_c1",   "matmul_wgmma:32x128_s4_c1",
            "matmul_wgmma:32x128_s8_c1",  "matmul_wgmma:64x64_s6_c1",
            "matmul_wgmma:64x128_s4_c1",  "matmul_wgmma:64x128_s7_c1",
            "matmul_wgmma:128x64_s7_c1",  "matmul_wgmma:128x128_s5_c1",
            "matmul_wgmma:128x128_s5_c2", "matmul_wgmma:256x128_s4_c1",
            "matmul_wgmma:256x128_s4_c2"};
  }
};
} // namespace

const VariantRules &rlx::getWgmmaGemmRules() {
  static const WgmmaGemmRules rules;
  return rules;
}
