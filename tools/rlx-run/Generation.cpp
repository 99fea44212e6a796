//===- Generation.cpp - Prompts in, tokens and logits out -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Generation.h"

#include <cmath>
#include <random>

using namespace rlx;

/// Takes up to `getCount()` more tokens of each prompt, of which `taken` says
/// how many earlier steps had.
static std::vector<Row> takePromptRows(const Request &request,
                                       MutableArrayRef<int64_t> taken,
                                       llvm::function_ref<int64_t()> getCount) {
  std::vector<Row> rows;
  for (auto [sequence, prompt, at] : llvm::enumerate(request.prompts, taken))
    for (int64_t end = std::min(at + getCount(), std::ssize(prompt)); at < end;
         ++at)
      rows.push_back({prompt[at], static_cast<int32_t>(sequence),
                      request.keepsLogits || at + 1 == std::ssize(prompt)});
  return rows;
}

Expected<Generation>
rlx::generate(Runner &model, const Request &request,
              llvm::function_ref<void(const Twine &)> showProgress) {
  int64_t sequences = std::ssize(request.prompts);
  int64_t chunk = request.stepSizes.empty()
                      ? INT32_MAX
                      : *llvm::max_element(request.stepSizes);
  int64_t longest = 0, total = 0, mostRows = 0;
  for (const Tokens &prompt : request.prompts) {
    longest = std::max(longest, std::ssize(prompt));
    total += std::ssize(prompt);
    mostRows += std::min(chunk, std::ssize(prompt));
  }
  if (Error error =
          model.reset(sequences, longest + request.newTokens, mostRows))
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
  std::vector<int64_t> taken(sequences);
  std::mt19937 random(request.raggedSeed.value_or(0));
  for (int64_t done = 0; done < total;) {
    showProgress("prompt " + Twine(done) + "/" + Twine(total));
    int64_t count = sizes.empty()       ? longest
                    : sizes.size() == 1 ? sizes.front()
                                        : sizes.consume_front();
    std::vector<Row> rows = takePromptRows(request, taken, [&]() -> int64_t {
      if (!request.raggedSeed)
        return count;
      // A sequence waits, decodes, or takes a chunk.
      int64_t kind = random() % 4;
      return kind < 2 ? kind : 1 + random() % count;
    });
    if (!rows.empty())
      if (Error error = step(rows, request.keepsLogits))
        return error;
    done += std::ssize(rows);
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
