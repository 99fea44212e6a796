//===- Conventions.h - What tensors do not say of their layout ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_CONVENTIONS_H
#define RLX_LIB_EXECUTION_CHECKPOINT_CONVENTIONS_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx {

/// Some quantizers give tensors of one name, type and shape different
/// meanings. Only the checkpoint's config tells which.
struct Conventions {
  /// The usual ones, if the folder has no config that can be read.
  static Conventions read(StringRef folder);

  /// The first format of GPTQ stores each zero point less one.
  bool hasLoweredZeros = true;
  /// Quark's integers are in two's complement, and transposed if in groups.
  bool isQuark = false;
  /// Whether a word has its even codes first, as in AWQ.
  bool isInterleaved = true;
  /// Whether integers that have zero points are in two's complement.
  bool hasSignedZeros = false;
  /// BitNet's first kind of layer divides by the weight's scale.
  bool dividesByScale = false;
  /// If not empty, why 4-bit integers cannot be unpacked.
  std::string obstacle;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_CONVENTIONS_H
