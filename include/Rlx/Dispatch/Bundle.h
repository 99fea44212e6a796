//===- Bundle.h - Kernels, and the order to launch them in ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_BUNDLE_H
#define RLX_DISPATCH_BUNDLE_H

#include "Rlx/Support/Step.h"

#include <array>
#include <string>
#include <vector>

namespace rlx {

/// docs/kernels.md describes each field under its key.
struct Bundle {
  struct Buffer {
    std::string name;
    /// `input`, `weight`, `output` or `scratch`.
    StringRef kind;
    std::string type;
    std::vector<int64_t> shape;
    int64_t bytes;
  };

  struct Kernel {
    std::string name;
    /// Empty for a library call.
    std::string file;
    std::string family;
    std::string variant;
    int64_t threads = 0;
    int64_t sharedBytes = 0;
  };

  /// `result = input * weight`, where the weight is k x n or else n x k.
  struct LibraryCall {
    std::array<int64_t, 3> shape;
    bool transposesWeight;
  };

  struct Launch {
    size_t kernel;
    std::vector<std::string> sites;
    std::array<int64_t, 3> grid{1, 1, 1};
    /// Indices of buffers.
    std::vector<size_t> arguments;
    double bytes = 0;
    double flops = 0;
    std::optional<LibraryCall> call;
  };

  std::string arch;
  Step step;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  /// The buffer of each result of the function.
  std::vector<size_t> results;
};

} // namespace rlx

#endif // RLX_DISPATCH_BUNDLE_H
