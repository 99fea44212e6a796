//===- Rope.h - The angles of rotary embeddings ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_ROPE_H
#define RLX_DIALECT_ROPE_H

#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// Pair `i` of a head turns by `position * frequencies[i]`.
struct RopeTable {
  SmallVector<float> frequencies;
  /// Multiplies the rotated values.
  double magnitude = 1;

  /// A sequence longer than this turns by `longFrequencies`, if there are any.
  /// Else, if `growth` is set, theta grows with the length as in dynamic NTK.
  double shortLength = 0;
  SmallVector<float> longFrequencies;
  std::optional<double> growth;
};

/// Fails, with a diagnostic, if the scaling lacks a parameter.
mlir::FailureOr<RopeTable> getRopeTable(RopeOp op);

} // namespace rlx

#endif // RLX_DIALECT_ROPE_H
