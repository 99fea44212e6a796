//===- LatentRules.cpp - Where each latent attention can run --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "GatheredShape.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace rlx;
using llvm::formatv;

GatheredShape::GatheredShape(const Choice &choice, const Workload &workload,
                             const TargetInfo &target)
    : heads(choice.getParameters()[0]), keys(choice.getParameters()[1]) {
  auto [dim, valueDim] = workload.headDims;
  panel = std::gcd<int64_t>(std::gcd(dim, valueDim), 64);
  valueRun = panel >= 32 && valueDim % (32 * warps) == 0 ? 32 : 16;
  int64_t stage = 2 * keys * (dim + (workload.hasOwnValues ? valueDim : 0));
  // Opaque fragments pass through another window.
  int64_t windows =
      (target.hasOpaqueFragments() ? 2 : 1) * warps * 4 * heads * (keys + 8);
  if (target.hasAsyncCopy() && 2 * stage + windows <= target.getSharedLimit())
    stages = 2;
  sharedBytes = stages * stage + windows;
}

static std::string findMmaObstacle(const Choice &choice,
                                   const Workload &workload,
                                   const TargetInfo &target) {
  auto [dim, valueDim] = workload.headDims;
  if ((dim | valueDim) % 16 != 0)
    return formatv(
        "needs keys and values that are multiples of 16, but they are "
        "{0} and {1}",
        dim, valueDim);
  GatheredShape shape(choice, workload, target);
  constexpr int64_t mostRows = 1024;
  if (std::max(dim, valueDim) / shape.panel * shape.keys > mostRows)
    return formatv("needs fewer keys at once, for keys of {0}", dim);
  // A lane of RDNA holds twice as much of the queries.
  int64_t bytes =
      shape.heads *
      (4 * valueDim + (target.matrixUnit == MatrixUnit::Wmma ? 4 : 2) * dim);
  constexpr int64_t mostRegisters = 208;
  if (int64_t registers = bytes / (4 * shape.warps * target.warpSize);
      registers > mostRegisters)
    return formatv("needs {0} registers for its queries and accumulators; the "
                   "limit is {1}",
                   registers, mostRegisters);
  return findSharedObstacle(shape.sharedBytes, target.getSharedLimit());
}

namespace {
struct LatentRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"latent_scalar", "latent_mma:h#_k#", "latent_expanded"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    SmallVector<int64_t> numbers = choice.getParameters();
    return numbers.empty() || (llvm::is_contained({16, 32}, numbers[0]) &&
                               llvm::is_contained({16, 32, 64}, numbers[1]))
               ? ""
               : "needs 16 or 32 heads, and 16, 32 or 64 keys";
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (choice.is("latent_scalar"))
      return {};
    if (workload.activation.getBits() != 16)
      return formatv("needs 16-bit queries, but these have {0} bits",
                     workload.activation.getBits());
    if (!choice.is("latent_expanded"))
      return findMmaObstacle(choice, workload, target);
    if (workload.expandedDims[0] == 0)
      return "needs dense MLA with sizes that are multiples of 16, without "
             "max-rows, and from 17 tokens up to 2 GiB of expanded ones";
    Workload expanded = workload;
    expanded.headDims = workload.expandedDims;
    return getAttentionRules().findObstacle(NamedChoice{"attention_wmma"},
                                            expanded, target);
  }

  std::vector<StringRef> getCandidates() const override {
    return {"latent_mma:h16_k16", "latent_mma:h16_k32", "latent_mma:h16_k64",
            "latent_mma:h32_k16", "latent_mma:h32_k32", "latent_expanded"};
  }
};
} // namespace

const VariantRules &rlx::getLatentRules() {
  static const LatentRules rules;
  return rules;
}
