//===- Variants.h - The variant that runs a region ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H
#define RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dispatch/Table.h"

namespace rlx {

/// Unset for ops without an anchor. Siblings take the variant of the widest.
std::optional<Choice> chooseVariant(ArrayRef<mlir::Operation *> ops,
                                    const DispatchTable &table,
                                    const Extents &extents);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_VARIANTS_H
