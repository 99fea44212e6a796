//===- BundleNotes.h - What a bundle tells its callers --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_BUNDLE_BUNDLENOTES_H
#define RLX_LIB_RUNTIME_BUNDLE_BUNDLENOTES_H

#include "Rlx/Support/LLVM.h"

#include <string>
#include <vector>

namespace rlx {

/// Launches that can be made without the others, as `sites` gives them.
struct BundleEntry {
  struct Input {
    size_t buffer;
    /// The site that makes it in the model; empty for an argument of the model.
    std::string source;
  };
  /// A layer that the launches can run, given its weights.
  struct Layer {
    int64_t index;
    std::vector<std::string> weights;
  };

  std::string name;
  size_t firstLaunch = 0, endLaunch = 0;
  std::vector<Input> inputs;
  std::vector<size_t> outputs;
  /// The first is the one that the buffers are named for.
  std::vector<Layer> layers;
};

/// The keys of `bundle.json` that making its launches does not need.
struct BundleNotes {
  int64_t tp = 1, ep = 1;
  /// Empty for a whole function.
  std::vector<BundleEntry> entries;
  /// The file of the C header, if there is one.
  std::string header;
};

} // namespace rlx

#endif // RLX_LIB_RUNTIME_BUNDLE_BUNDLENOTES_H
