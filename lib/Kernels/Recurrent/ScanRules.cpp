//===- ScanRules.cpp - Where each scan can run ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ChunkShape.h"
#include "Dispatch/BuiltinRules.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace rlx;
using Mechanism = Workload::Mechanism;
using llvm::formatv;

ChunkShape::ChunkShape(const Choice &choice, const Workload &workload,
                       const TargetInfo &target)
    : tokens(choice.getParameters()[0]),
      warps(std::gcd(choice.getParameters()[1],
                     workload.headDims[1] / target.getFragmentSize())),
      keyRun(std::gcd<int64_t>(workload.headDims[0], 32)) {
  bool byChannel = workload.mechanism == Mechanism::KimiDelta;
  int64_t keyDim = workload.headDims[0],
          width = warps * target.getFragmentSize();
  int64_t keyTile =
      2 * tokens * static_cast<int64_t>(llvm::bit_ceil<uint64_t>(keyDim));
  int64_t stage =
      (2 + byChannel) * keyTile + tokens * (4 * tokens + 2 * width + 16);
  // Opaque fragments pass through two more windows.
  int64_t windows = (target.hasOpaqueFragments() ? 3 : 1) * width * 4 *
                    (std::max(tokens, keyRun) + 8);
  if (target.hasAsyncCopy() && 2 * stage + windows <= target.getSharedLimit())
    stages = 2;
  int64_t preparation = 2 * keyTile + 8 * tokens * (tokens + 8) +
                        4 * tokens * (4 + (byChannel ? keyDim : 1));
  sharedBytes = std::max(stages * stage + windows, preparation);
}

namespace {
struct ScanRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"scan_serial:t#", "scan_chunked:c#_w#"};
  }

  std::string findBrokenRule(const Choice &choice) const override {
    SmallVector<int64_t> numbers = choice.getParameters();
    if (!isChunked(choice))
      return llvm::is_contained({1, 2, 4, 8, 16, 32}, numbers[0])
                 ? ""
                 : "needs a team of 1, 2, 4, 8, 16 or 32 lanes";
    return llvm::is_contained({16, 32, 64}, numbers[0]) &&
                   llvm::is_contained({1, 2, 4, 8}, numbers[1])
               ? ""
               : "needs chunks of 16, 32 or 64 tokens, and 1, 2, 4 or 8 warps";
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    if (!isChunked(choice))
      return {};
    if (workload.mechanism == Mechanism::Mamba1)
      return "needs heads of several channels, which Mamba-1 does not have";
    if (workload.activation.getBits() != 16)
      return formatv("needs 16-bit inputs, but these have {0} bits",
                     workload.activation.getBits());
    auto [keyDim, valueDim] = workload.headDims;
    // A lane of RDNA holds twice as much of each operand.
    int64_t longest = target.matrixUnit == MatrixUnit::Wmma ? 128 : 256;
    if ((keyDim | valueDim) % 16 != 0 || keyDim > longest)
      return formatv("needs keys and values that are multiples of 16, and keys "
                     "of at most {0}, but they are {1} and {2}",
                     longest, keyDim, valueDim);
    return findSharedObstacle(ChunkShape(choice, workload, target).sharedBytes,
                              target.getSharedLimit());
  }

  std::vector<StringRef> getCandidates() const override {
    return {
        "scan_serial:t4",      "scan_serial:t8",      "scan_serial:t32",
        "scan_chunked:c16_w4", "scan_chunked:c32_w2", "scan_chunked:c32_w4",
        "scan_chunked:c64_w2", "scan_chunked:c64_w4", "scan_chunked:c64_w8"};
  }
};
} // namespace

const VariantRules &rlx::getScanRules() {
  static const ScanRules rules;
  return rules;
}
