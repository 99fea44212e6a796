//===- DispatchSetup.h - A table, as options ask for it -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TRANSFORMS_DISPATCHSETUP_H
#define RLX_TRANSFORMS_DISPATCHSETUP_H

#include "Rlx/Analysis/Routes.h"
#include "Rlx/Catalog/Device.h"
#include "mlir/IR/Location.h"

namespace rlx {

struct DispatchOptions {
  /// The path of the tuning cache; if empty, the user's.
  StringRef cache;
  ArrayRef<std::string> variants;
  bool allowsLibraryCalls = false;
  bool readsUsersCache = true;
};

/// Reads the cache and the environment. Warnings are put at `loc`.
Expected<DispatchTable> setUpDispatch(const Device &device,
                                      const DispatchOptions &options,
                                      mlir::Location loc);

/// Warns once of each pin that some route could not take.
void warnOfRefusedPins(const Routes &routes, mlir::Location loc);

} // namespace rlx

#endif // RLX_TRANSFORMS_DISPATCHSETUP_H
