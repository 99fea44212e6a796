//===- Generation.h - Prompts in, tokens and logits out -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef TOOLS_RLX_RUN_GENERATION_H
#define TOOLS_RLX_RUN_GENERATION_H

#include "Execution/Runner.h"

namespace rlx {

using Tokens = std::vector<int32_t>;

struct Request {
  std::vector<Tokens> prompts;
  /// The tokens of each prompt that each step takes. The last size repeats.
  std::vector<int32_t> stepSizes;
  /// If set, those sizes are upper bounds, and this seeds the real ones.
  std::optional<unsigned> raggedSeed;
  int64_t newTokens;
  /// A sequence ends with the first of these that it generates.
  Tokens stopTokens;
  bool keepsLogits;
};

struct Generation {
  /// For each prompt.
  std::vector<Tokens> tokens;
  /// A row for each token of each prompt, if they were to be kept.
  std::vector<float> logits;
  int64_t vocabulary = 0;
};

/// Runs the prompts as one batch, and continues each greedily.
Expected<Generation>
generate(Runner &model, const Request &request,
         llvm::function_ref<void(const Twine &)> showProgress);

} // namespace rlx

#endif // TOOLS_RLX_RUN_GENERATION_H
