//===- BatchTables.h - What an engine tells a bundle of a step ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_BUNDLE_BATCHTABLES_H
#define RLX_LIB_RUNTIME_BUNDLE_BATCHTABLES_H

#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// The contents of the buffers that describe a batch, as
/// docs/reference/bundles.md gives them.
struct BatchTables {
  /// Adds the rows of one sequence, and its row of the page table.
  void addSequence(int64_t cached, int64_t rows, ArrayRef<int32_t> ownPages) {
    for (int64_t row = 0; row < rows; ++row) {
      positions.push_back(static_cast<int32_t>(cached + row));
      sequences.push_back(static_cast<int32_t>(starts.size() - 1));
    }
    starts.push_back(static_cast<int32_t>(positions.size()));
    pages.insert(pages.end(), ownPages.begin(), ownPages.end());
  }

  /// The start of an input buffer; unset if it is none of these.
  std::optional<std::vector<int32_t>> find(const Bundle::Buffer &buffer) const {
    StringRef name = buffer.name;
    if (buffer.kind != Bundle::Kind::Input)
      return std::nullopt;
    if (name == "counts")
      return std::vector{static_cast<int32_t>(positions.size()),
                         static_cast<int32_t>(wanted.size())};
    for (auto [role, table] : {std::pair(".positions", &positions),
                               {".sequences", &sequences},
                               {".starts", &starts},
                               {".wanted", &wanted},
                               {".pages", &pages},
                               {".slots", &slots}})
      if (name.ends_with(role))
        return *table;
    return std::nullopt;
  }

  std::vector<int32_t> positions, sequences, starts{0}, wanted, pages, slots;
};

} // namespace rlx

#endif // RLX_LIB_RUNTIME_BUNDLE_BATCHTABLES_H
