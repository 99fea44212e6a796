//===- Phrases.h - Words and blocks that several reports use --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_PAGE_PHRASES_H
#define RLX_LIB_REPORT_PAGE_PHRASES_H

#include "Rlx/Report/Page.h"
#include "Rlx/Support/Step.h"
#include "llvm/Support/FormatVariadic.h"

namespace rlx {

/// Such as "batch 16". Only options and JSON spell a mode by its token.
inline std::string nameRun(const Step &step) {
  // In the order of `Mode`.
  static constexpr StringRef openings[] = {"batch ", "batch ",
                                           "speculative verify ",
                                           "speculative draft ", "prefill "};
  std::string name = openings[llvm::to_underlying(step.mode)].str();
  if (step.mode != Mode::Prefill)
    return name + std::to_string(step.rows);
  if (int64_t prompts = step.sequences - step.decodes; prompts > 1)
    name += std::to_string(prompts) + " × ";
  name += std::to_string(step.getNewTokens());
  if (int64_t cached = step.getCachedTokens())
    name += " after " + std::to_string(cached) + " cached";
  if (step.decodes > 0)
    name += " with batch " + std::to_string(step.decodes);
  return name;
}

/// Such as "batch 16 at context 4096".
inline std::string nameRunAtContext(const Step &step) {
  return nameRun(step) + " at context " +
         std::to_string(step.decodes > 0 ? step.decodeContext : step.context);
}

/// The first few as code, and how many more there are.
template <typename Range>
Text shortList(const Range &names, size_t mostListed) {
  SmallVector<StringRef> all(names.begin(), names.end());
  Text text = codeList(ArrayRef(all).take_front(mostListed));
  if (all.size() > mostListed)
    text += " and " + std::to_string(all.size() - mostListed) + " more";
  return text;
}

/// "1 kernel" or "2 kernels".
inline std::string printCount(int64_t count, StringRef noun) {
  return std::to_string(count) + " " + noun.str() + (count == 1 ? "" : "s");
}

/// "1, 2, 4"
inline std::string joinNumbers(ArrayRef<int64_t> numbers) {
  return llvm::formatv("{0}", llvm::make_range(numbers.begin(), numbers.end()));
}

/// A section of one sentence an item, unless there are none.
inline void addList(Page &page, Text title, ArrayRef<std::string> sentences) {
  if (sentences.empty())
    return;
  page.emplace_back(Heading{2, std::move(title)});
  page.emplace_back(List{{sentences.begin(), sentences.end()}});
}

} // namespace rlx

#endif // RLX_LIB_REPORT_PAGE_PHRASES_H
