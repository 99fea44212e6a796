//===- Generation.cpp - Prompts in, tokens and logits out -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Generation.h"

#include <cmath>

using namespace rlx;

/// The rows of the step that starts at `start` in each prompt.
static std::vector<Row> takePromptRows(const Request &request, int64_t start,
                                       int64_t count) {
  std::vector<Row> rows;
  for (auto [sequence, prompt] : llvm::enumerate(request.prompts))
    for (int64_t at = start; at < std::min(start + count, std::ssize(prompt));
         ++at)
      rows.push_back({prompt[at], static_cast<int32_t>(sequence),
                      request.keepsLogits || at + 1 == std::ssize(prompt)});
  return rows;
}

Expected<Generation>
rlx::generate(Runner &model, const Request &request,
              llvm::function_ref<void(const Twine &)> showProgress) {
  int64_t sequences = std::ssize(request.prompts);
  int64_t longest = 0;
  for (const Tokens &prompt : request.prompts)
    longest = std::max(longest, std::ssize(prompt));
  if (Error error = model.reset(sequences, longest + request.newTokens))
    return error;

  Generation result{std::vector<Tokens>(sequences)};
  std::vector<std::vector<float>> kept(sequences);
  Tokens likeliest(sequences);
  auto step = [&](ArrayRef<Row> rows, bool keepsLogits) -> Error {
    Expected<Array> logits = model.step(rows);
    if (!logits)
      return logits.takeError();
    result.vocabulary = logits->shape[1];
    ArrayRef<float> rest = logits->as<float>();
    if (llvm::any_of(rest, [](float logit) { return std::isnan(logit); }))
      return llvm::createStringError(
          "the logits are not numbers; a weight may be "
          "corrupt, or a value has overflowed");
    for (const Row &row : rows) {
      if (!row.wantsLogits)
        continue;
      ArrayRef<float> own = rest.take_front(result.vocabulary);
      rest = rest.drop_front(result.vocabulary);
      likeliest[row.sequence] =
          static_cast<int32_t>(llvm::max_element(own) - own.begin());
      if (keepsLogits)
        llvm::append_range(kept[row.sequence], own);
    }
    return Error::success();
  };

  ArrayRef<int32_t> sizes = request.stepSizes;
  for (int64_t start = 0; start < longest;) {
    showProgress("prompt " + Twine(start) + "/" + Twine(longest));
    int64_t count = sizes.empty()       ? longest
                    : sizes.size() == 1 ? sizes.front()
                                        : sizes.consume_front();
    if (Error error =
            step(takePromptRows(request, start, count), request.keepsLogits))
      return error;
    start += count;
  }
  for (const std::vector<float> &own : kept)
    llvm::append_range(result.logits, own);

  auto unfinished = llvm::to_vector(llvm::seq<int32_t>(sequences));
  for (int64_t count = 1; count <= request.newTokens; ++count) {
    showProgress("generating " + Twine(count) + "/" + Twine(request.newTokens));
    std::vector<Row> rows;
    for (int32_t sequence : std::exchange(unfinished, {})) {
      result.tokens[sequence].push_back(likeliest[sequence]);
      if (llvm::is_contained(request.stopTokens, likeliest[sequence]))
        continue;
      unfinished.push_back(sequence);
      rows.push_back({likeliest[sequence], sequence, true});
    }
    if (rows.empty() || count == request.newTokens)
      break;
    if (Error error = step(rows, /*keepsLogits=*/false))
      return error;
  }
  return result;
}
