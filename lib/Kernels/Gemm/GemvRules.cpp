//===- GemvRules.cpp - Where a GEMV can run -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

namespace {
struct GemvRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_gemv:r#_w#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    auto gemv = std::get<GemvChoice>(choice);
    if (llvm::is_contained({1, 2, 4}, gemv.rows) &&
        llvm::is_contained({1, 2, 4}, gemv.warps))
      return {};
    return formatv("has {0} weight rows and {1} warps; each must be 1, 2 or 4",
                   gemv.rows, gemv.warps);
  }

  std::string findObstacle(const Choice &, const Workload &workload,
                           const TargetInfo &) const override {
    if (workload.shape[0] <= 8)
      return {};
    return formatv("takes at most 8 tokens, but this GEMM has {0}",
                   workload.shape[0]);
  }

  std::vector<StringRef> getCandidates() const override {
    return {"matmul_gemv:r1_w1", "matmul_gemv:r1_w2", "matmul_gemv:r1_w4",
            "matmul_gemv:r2_w1", "matmul_gemv:r2_w2", "matmul_gemv:r2_w4",
            "matmul_gemv:r4_w1", "matmul_gemv:r4_w2", "matmul_gemv:r4_w4"};
  }

  std::vector<StringRef> getExamples() const override {
    return {"matmul_gemv:r1_w1"};
  }
};
} // namespace

const VariantRules &rlx::getGemvRules() {
  static const GemvRules rules;
  return rules;
}
