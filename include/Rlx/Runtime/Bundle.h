//===- Bundle.h - Kernels, and the order to launch them in ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_BUNDLE_H
#define RLX_RUNTIME_BUNDLE_H

#include "Rlx/Support/Step.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <string>
#include <vector>

namespace rlx {

/// The tokens in a page of a cache, unless a bundle says otherwise.
inline constexpr int64_t pageTokens = 16;

/// How a bundle is told of its sequences.
struct BatchForm {
  int64_t tokensPerPage = pageTokens;
  /// Whether the rows of its step are only a bound, and its buffers say how
  /// many there are and which sequence each belongs to.
  bool isRagged = false;

  int64_t countPages(int64_t tokens) const {
    return (tokens + tokensPerPage - 1) / tokensPerPage;
  }
};

/// An argument that a kernel takes as a `CUtensorMap` of its buffer, which is a
/// row-major matrix with as many rows as fit.
struct TensorMap {
  int64_t argument, elementBytes, columns, boxRows, boxColumns;

  /// A row of a box is swizzled as a whole, unless it is a single piece.
  int64_t getSwizzleBytes() const {
    return boxColumns * elementBytes > 16 ? boxColumns * elementBytes : 0;
  }
};

/// docs/reference/bundles.md describes each field under its key.
struct Bundle {
  enum class Kind : uint8_t {
    Input,
    Weight,
    Cache,
    Constant,
    Scratch,
    Output,
    State
  };
  struct Buffer {
    std::string name;
    Kind kind;
    std::string type;
    std::vector<int64_t> shape;
    int64_t bytes;
    /// For a scratch buffer, its offset within `scratchBytes`.
    int64_t offset = 0;
    /// The contents, if the buffer is a constant.
    std::vector<float> values;

    /// Whether it outlives a step, and holds as many sequences as fit.
    bool isPool() const { return kind == Kind::Cache || kind == Kind::State; }
  };
  struct Kernel {
    std::string name;
    /// Empty for a call of a library.
    std::string file;
    std::string family;
    /// Empty if dispatch has no say in it.
    std::string variant;
    int64_t threads = 0;
    int64_t sharedBytes = 0;
    /// The part of those that its launch must ask for.
    int64_t dynamicSharedBytes = 0;
    std::vector<TensorMap> tensorMaps{};
  };
  /// `result = input * weight`, where the weight is k x n or else n x k.
  struct LibraryCall {
    std::array<int64_t, 3> shape;
    bool transposesWeight;
  };
  struct Launch {
    size_t kernel;
    std::vector<std::string> sites;
    std::optional<int64_t> layer;
    std::array<int64_t, 3> grid{1, 1, 1};
    /// Indices of buffers.
    std::vector<size_t> arguments;
    double bytes = 0;
    double flops = 0;
    std::optional<LibraryCall> call;
    /// Set only for a collective.
    std::optional<int64_t> ranks;
    /// Whether it may start before the launch before it has ended.
    bool isDependent = false;
  };

  std::string arch;
  Step step;
  int64_t scratchBytes = 0;
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<Launch> launches;
  /// The buffer of each result of the function.
  std::vector<size_t> results;
  BatchForm batch{};

  /// Sets the offsets of scratch and its size. Buffers share bytes unless some
  /// launch lies between the first and last uses of both.
  void planScratch();
  /// Whether the last launch so far is a kernel, and not the engine's work.
  bool endsWithKernel() const {
    return !launches.empty() && !kernels[launches.back().kernel].file.empty();
  }
};

inline constexpr StringRef bufferKindNames[] = {
    "input", "weight", "cache", "constant", "scratch", "output", "state"};
inline StringRef stringify(Bundle::Kind kind) {
  return bufferKindNames[static_cast<size_t>(kind)];
}

/// Writes `bundle.json`, which `readBundle` reads.
void writeJson(const Bundle &bundle, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_RUNTIME_BUNDLE_H
