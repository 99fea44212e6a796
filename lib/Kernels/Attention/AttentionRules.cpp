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

/// Of `attention_mma` and `attention_wgmma`, which take the cache as it lies.
static std::string findOperandObstacle(const Workload &workload) {
  if (workload.activation.getBits() != 16 || !workload.getHalfType())
    return "needs 16-bit queries, and a cache of their type or of FP8";
  if (workload.weight.scaling != Scaling::None &&
      workload.weight.scaling != Scaling::Tensor)
    return "needs a cache without scales";
  if (workload.hasAlibi)
    return "has no ALiBi";
  for (int64_t dim : workload.headDims)
    if (dim != 64 && dim != 128)
      return formatv("needs a head size of 64 or 128, but it is {0}", dim);
  return {};
}

namespace {
struct AttentionRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"attention_scalar", "attention_row", "attention_warp",
            "attention_wmma",   "attention_mma", "attention_wgmma"};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (choice.is("attention_scalar"))
      return {};
    if (choice.is("attention_mma"))
      return llvm::is_contained({MatrixUnit::Mma, MatrixUnit::Mfma},
                                target.matrixUnit)
                 ? findOperandObstacle(workload)
                 : "needs mma.sync or MFMA";
    if (choice.is("attention_wgmma"))
      return target.hasWarpgroups ? findOperandObstacle(workload)
                                  : "needs wgmma, which only sm_90 has";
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
    return {"attention_row", "attention_warp", "attention_wmma",
            "attention_mma", "attention_wgmma"};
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
