//===- AttentionRules.cpp - Where each attention can run ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

int64_t rlx::getShortestPiece(int64_t headDim, const TargetInfo &target) {
  return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
      llvm::divideCeilSigned(headDim, target.warpSize)));
}

namespace {
struct AttentionRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"attention_scalar", "attention_row", "attention_warp",
            "attention_wmma"};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (choice.is("attention_scalar"))
      return {};
    bool isWmma = choice.is("attention_wmma");
    if (isWmma && workload.activation.getBits() != 16)
      return formatv("needs 16-bit queries, but these have {0} bits",
                     workload.activation.getBits());
    // A lane of RDNA holds twice as much of each operand.
    int64_t longest = target.matrixUnit == MatrixUnit::Wmma ? 128 : 256;
    for (int64_t dim : workload.headDims) {
      int64_t piece = getShortestPiece(dim, target);
      if (isWmma && (dim % 16 != 0 || dim > longest))
        return formatv("needs a head size that is a multiple of 16 and at most "
                       "{0}, but it is {1}",
                       longest, dim);
      if (!isWmma && piece > 32)
        return formatv("needs a head size of at most {0}, but it is {1}",
                       32 * target.warpSize, dim);
      if (!isWmma && dim % piece != 0)
        return formatv("needs a head size that is a multiple of {0}, to divide "
                       "it among a warp's lanes, but it is {1}",
                       piece, dim);
    }
    return {};
  }

  std::vector<StringRef> getCandidates() const override {
    return {"attention_row", "attention_warp", "attention_wmma"};
  }

  std::vector<StringRef> getExamples() const override {
    return {"attention_wmma", "attention_warp"};
  }
};
} // namespace

const VariantRules &rlx::getAttentionRules() {
  static const AttentionRules rules;
  return rules;
}
