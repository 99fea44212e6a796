//===- RlxDialect.h - The rlx dialect -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXDIALECT_H
#define RLX_DIALECT_RLXDIALECT_H

#include "Rlx/Dialect/RlxAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Operation.h"

#include "Rlx/Dialect/RlxDialect.h.inc"

namespace rlx {
/// The op's site, or null. Ops of any dialect may carry one.
inline SiteAttr getSite(mlir::Operation *op) {
  return op->getAttrOfType<SiteAttr>("site");
}

/// Unset for an op outside the layers.
inline std::optional<int64_t> getLayer(mlir::Operation *op) {
  SiteAttr site = getSite(op);
  return site ? site.getLayer() : std::nullopt;
}
} // namespace rlx

#endif // RLX_DIALECT_RLXDIALECT_H
