//===- Step.h - The workload of one forward pass --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_STEP_H
#define RLX_SUPPORT_STEP_H

#include "Rlx/Support/LLVM.h"

#include <cstdint>

namespace rlx {

enum class Mode : uint8_t { Decode, MultiSeq, Verify, Draft, Prefill };

/// In the order of `Mode`.
ArrayRef<StringRef> getModeNames();
StringRef stringify(Mode mode);

/// One forward pass over `sequences` sequences of equal length, except that a
/// prefill may carry `decodes` along.
struct Step {
  Mode mode = Mode::Decode;
  /// Tokens that enter the model, over all sequences.
  int64_t rows = 1;
  int64_t sequences = 1;
  /// Tokens in each sequence's cache, those of this step included.
  int64_t context = 1;
  /// How many of the rows and sequences are not of prompts but decode one token
  /// each, and the context of those.
  int64_t decodes = 0, decodeContext = 0;

  /// Prefill starts from an empty cache, and so ignores `context`.
  static Step get(Mode mode, int64_t rows, int64_t context);
  /// Each of the prompts adds `tokens` to the `cached` ones that it has.
  static Step getPrefill(int64_t prompts, int64_t tokens, int64_t cached = 0);
  /// This prefill, with `count` sequences that decode at `tokens` of context.
  Step withDecodes(int64_t count, int64_t tokens) const;

  /// The step without its `decodes`.
  Step withoutDecodes() const;
  /// The one or two steps of equal sequences that make up this one.
  SmallVector<Step, 2> getParts() const;
  /// The part of the busiest of so many groups, which take whole sequences.
  Step getShare(int64_t groups) const;

  /// What each sequence but the `decodes` adds to its cache, and has before.
  int64_t getNewTokens() const {
    return (rows - decodes) / (sequences - decodes);
  }
  int64_t getCachedTokens() const { return context - getNewTokens(); }
  /// The rows whose logits are wanted.
  int64_t getOutputRows() const;
  /// The step that handles an average one of these rows alone.
  Step getSingleRow() const;

  /// Over all sequences, the cached tokens that some row attends to.
  double countVisibleKeys(std::optional<int64_t> window) const;
  /// Over all rows, the keys that each attends to under a causal mask.
  double countQueryKeyPairs(std::optional<int64_t> window) const;

  bool operator==(const Step &) const = default;
};

} // namespace rlx

#endif // RLX_SUPPORT_STEP_H
