//===- Step.cpp - The workload of one forward pass ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Step.h"

#include <algorithm>

using namespace rlx;

ArrayRef<StringRef> rlx::getModeNames() {
  static constexpr StringRef names[] = {"decode", "multi_seq", "verify",
                                        "draft", "prefill"};
  return names;
}

StringRef rlx::stringify(Mode mode) {
  return getModeNames()[static_cast<size_t>(mode)];
}

Step Step::get(Mode mode, int64_t rows, int64_t context) {
  if (mode == Mode::Prefill)
    return {mode, rows, 1, rows};
  if (mode == Mode::Verify)
    return {mode, rows, 1, std::max(context, rows)};
  return {mode, rows, rows, context};
}

int64_t Step::getOutputRows() const {
  return mode == Mode::Prefill ? sequences : rows;
}

Step Step::getSingleRow() const {
  return {mode, 1, 1, context - (rows / sequences - 1) / 2};
}

double Step::countVisibleKeys(std::optional<int64_t> window) const {
  int64_t reach = window.value_or(context) + rows / sequences - 1;
  return static_cast<double>(sequences * std::min(context, reach));
}

double Step::countQueryKeyPairs(std::optional<int64_t> window) const {
  // The pairs of the first `tokens` tokens: a triangle, then a band.
  auto pairsUpTo = [&](int64_t tokens) {
    int64_t side = std::min(tokens, window.value_or(tokens));
    return side * (side + 1) / 2 + (tokens - side) * side;
  };
  return static_cast<double>(sequences) *
         static_cast<double>(pairsUpTo(context) -
                             pairsUpTo(context - rows / sequences));
}
