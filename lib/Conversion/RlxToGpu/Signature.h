//===- Signature.h - Which regions can share their kernels ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_SIGNATURE_H
#define RLX_LIB_CONVERSION_RLXTOGPU_SIGNATURE_H

#include "Rlx/Dispatch/Choice.h"
#include "Rlx/Kernels/Region.h"
#include "llvm/ADT/SetVector.h"

namespace rlx {

/// The values of some ops in a fixed order, and all else on which their kernels
/// depend. Regions with the same key, as in each layer, share their kernels.
struct Signature {
  Signature(ArrayRef<mlir::Operation *> ops,
            const std::optional<Choice> &choice, const KernelSetting &setting);

  SmallVector<mlir::Operation *> ops;
  llvm::SetVector<mlir::Value> values;
  std::string key;
};

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_SIGNATURE_H
