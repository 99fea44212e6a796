//===- OperandRules.cpp - What matrix units need of operands --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinRules.h"
#include "Rlx/Support/Codes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

/// Nothing if a row has one scale, or none.
static std::optional<int64_t> findGroupWidth(const NumberFormat &format,
                                             int64_t k) {
  if (!format.isQuantized() || format.getGroupWidth(k) >= k)
    return std::nullopt;
  return format.getGroupWidth(k);
}

std::string rlx::findPairObstacle(const Workload &workload, int64_t length) {
  // The codes in one word must share a scale.
  constexpr int64_t narrowest = 16;
  int64_t k = workload.shape[1];
  std::optional<int64_t> width = findGroupWidth(workload.weight, k);
  if (workload.isWeightByColumns)
    return "needs a weight of n x k, but this one is k x n";
  if (!workload.getHalfType())
    return "needs operands of one 16-bit type, or quantized ones";
  if (!hasPlainCodes(workload.weight.element))
    return "needs a weight of integers or floats of 2, 4, 8 or 16 bits, but "
           "this one is " +
           workload.weight.str();
  if (!width || *width % length == 0 ||
      (*width >= narrowest && length % *width == 0 && k % length == 0))
    return {};
  return llvm::formatv("needs groups of at least {0} that divide {1} and k, or "
                       "that {1} divides, but these have {2}",
                       narrowest, length, *width);
}

bool rlx::hasFp8Product(const Workload &workload, const TargetInfo &target,
                        int64_t length) {
  return target.fp8Unit != Fp8Unit::None &&
         llvm::all_of(
             std::array{workload.activation, workload.weight},
             [&](const NumberFormat &format) {
               return format.element == Element::FP8 &&
                      findGroupWidth(format, workload.shape[1]).value_or(0) %
                              length ==
                          0;
             });
}

bool rlx::hasGroups(const Workload &workload) {
  return findGroupWidth(workload.activation, workload.shape[1]) ||
         findGroupWidth(workload.weight, workload.shape[1]);
}
