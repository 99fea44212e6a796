//===- Features.h - The newer features that have kernels ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_FEATURES_H
#define RLX_LIB_KERNELS_FEATURES_H

#include "Rlx/Support/KernelParam.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace rlx {

/// A kernel parameter with `implied` values, of which kernels take others too.
struct SupportedFeature {
  StringRef op, param;
  /// The further choices. Empty for a flag or a number, which may be anything.
  ArrayRef<StringRef> choices = {};
};

/// Both the compiler and the `rlx` manifest go by this list.
ArrayRef<SupportedFeature> getSupportedFeatures();
/// Names a feature of the op that is not listed; empty if there is none.
std::string findFeatureObstacle(mlir::Operation *op);

} // namespace rlx

#endif // RLX_LIB_KERNELS_FEATURES_H
