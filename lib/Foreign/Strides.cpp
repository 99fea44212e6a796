//===- Strides.cpp - Which element each index reads -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Strides.h"

#include "llvm/ADT/STLExtras.h"

using namespace rlx;

Strides::Strides(ArrayRef<Digit> given) {
  for (Digit digit : given) {
    if (digit.count == 1)
      continue;
    if (!digits.empty() && digits.back().stride == digit.count * digit.stride)
      digit.count *= digits.pop_back_val().count;
    digits.push_back(digit);
  }
}

llvm::hash_code Strides::hash() const {
  llvm::hash_code code(0);
  for (Digit digit : digits)
    code = llvm::hash_combine(code, digit.count, digit.stride);
  return code;
}

std::optional<Strides> Strides::then(const Strides &next) const {
  // Least significant first.
  SmallVector<Digit> composed;
  for (auto [wanted, skipped] : llvm::reverse(digits)) {
    if (skipped == 0) {
      composed.push_back({wanted, 0});
      continue;
    }
    for (auto [count, stride] : llvm::reverse(next.digits)) {
      if (wanted == 1)
        break;
      if (skipped % count == 0) {
        skipped /= count;
        continue;
      }
      int64_t left = count / skipped, taken = std::min(left, wanted);
      if (count % skipped != 0 || std::max(left, wanted) % taken != 0)
        return std::nullopt;
      composed.push_back({taken, stride * skipped});
      wanted /= taken;
      skipped = 1;
    }
  }
  std::ranges::reverse(composed);
  return Strides(composed);
}
