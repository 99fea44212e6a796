//===- Variants.h - The variant that runs a region ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H
#define RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Table.h"
#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// The anchor whose variant its siblings take; null if the ops have none.
mlir::Operation *findWidestAnchor(ArrayRef<mlir::Operation *> ops);

/// Unset for ops without an anchor.
std::optional<Choice> chooseVariant(ArrayRef<mlir::Operation *> ops,
                                    const DispatchTable &table,
                                    const Extents &extents, BatchForm batch);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H
