//===- Step.cpp - The workload of one forward pass ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Step.h"

#include "llvm/Support/MathExtras.h"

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

Step Step::getPrefill(int64_t prompts, int64_t tokens, int64_t cached) {
  return {Mode::Prefill, prompts * tokens, prompts, cached + tokens};
}

Step Step::withDecodes(int64_t count, int64_t tokens) const {
  Step own = withoutDecodes();
  if (count == 0)
    return own;
  return {mode,  own.rows + count, own.sequences + count, context, count,
          tokens};
}

Step Step::withoutDecodes() const {
  return {mode, rows - decodes, sequences - decodes, context};
}

SmallVector<Step, 2> Step::getParts() const {
  if (decodes == 0)
    return {*this};
  return {withoutDecodes(), get(decodes == 1 ? Mode::Decode : Mode::MultiSeq,
                                decodes, decodeContext)};
}

Step Step::getShare(int64_t groups) const {
  if (groups == 1)
    return *this;
  int64_t own = llvm::divideCeilSigned(sequences - decodes, groups);
  return Step{mode, own * getNewTokens(), own, context}.withDecodes(
      llvm::divideCeilSigned(decodes, groups), decodeContext);
}

int64_t Step::getOutputRows() const {
  return mode == Mode::Prefill ? sequences : rows;
}

Step Step::getSingleRow() const {
  return {mode, 1, 1, context - (getNewTokens() - 1) / 2};
}

static double countDecodeKeys(const Step &step, std::optional<int64_t> window) {
  return static_cast<double>(
      step.decodes *
      std::min(step.decodeContext, window.value_or(step.decodeContext)));
}

double Step::countVisibleKeys(std::optional<int64_t> window) const {
  int64_t reach = window.value_or(context) + getNewTokens() - 1;
  return static_cast<double>((sequences - decodes) * std::min(context, reach)) +
         countDecodeKeys(*this, window);
}

double Step::countQueryKeyPairs(std::optional<int64_t> window) const {
  // The pairs of the first `tokens` tokens: a triangle, then a band.
  auto pairsUpTo = [&](int64_t tokens) {
    int64_t side = std::min(tokens, window.value_or(tokens));
    return side * (side + 1) / 2 + (tokens - side) * side;
  };
  return static_cast<double>(sequences - decodes) *
             static_cast<double>(pairsUpTo(context) -
                                 pairsUpTo(getCachedTokens())) +
         countDecodeKeys(*this, window);
}
