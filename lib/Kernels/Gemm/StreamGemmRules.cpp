//===- StreamGemmRules.cpp - Where matmul_stream can run ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

int64_t rlx::getStreamPiece(const NumberFormat &weight,
                            const TargetInfo &target) {
  // On RDNA, a lane holds a whole row of a fragment.
  return std::max<int64_t>(128 / weight.getBits(),
                           target.matrixUnit == MatrixUnit::Wmma ? 16 : 1);
}

int64_t rlx::getStreamSpan(const NumberFormat &weight,
                           const TargetInfo &target) {
  return getStreamPiece(weight, target) *
         (target.matrixUnit == MatrixUnit::Wmma ? 1 : 4);
}

namespace {
struct StreamGemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_stream:t#_d#_w#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    SmallVector<int64_t> numbers = choice.getParameters();
    if (!llvm::all_of(numbers, [](int64_t number) {
          return llvm::is_contained({1, 2, 4, 8}, number);
        }))
      return "needs 1, 2, 4 or 8 each of tiles, loads and warps";
    if (numbers[0] > 4 || numbers[0] * numbers[1] > 8)
      return formatv("has {0} tiles of {1} loads; the limits are 4 tiles, and "
                     "8 loads in all",
                     numbers[0], numbers[1]);
    return {};
  }

  std::string findObstacle(const Choice &, const Workload &workload,
                           const TargetInfo &target) const override {
    auto [m, k, n] = workload.shape;
    if (target.hasOpaqueFragments())
      return "needs a matrix unit whose layout is known";
    if (m > 16)
      return formatv("takes at most 16 tokens, but this GEMM has {0}", m);
    if (std::string obstacle =
            findPairObstacle(workload, getStreamPiece(workload.weight, target));
        !obstacle.empty())
      return obstacle;
    if (int64_t span = getStreamSpan(workload.weight, target); k % span != 0)
      return formatv("needs a k that is a multiple of {0}, but it is {1}", span,
                     k);
    return {};
  }

  std::vector<StringRef> getCandidates() const override {
    return {"matmul_stream:t1_d2_w8", "matmul_stream:t1_d4_w4",
            "matmul_stream:t1_d4_w8", "matmul_stream:t1_d8_w4",
            "matmul_stream:t1_d8_w8", "matmul_stream:t2_d2_w4",
            "matmul_stream:t2_d2_w8", "matmul_stream:t2_d4_w4",
            "matmul_stream:t2_d4_w8", "matmul_stream:t4_d2_w4"};
  }
};
} // namespace

const VariantRules &rlx::getStreamGemmRules() {
  static const StreamGemmRules rules;
  return rules;
}
