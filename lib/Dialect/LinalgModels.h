//===- LinalgModels.h - Our interfaces on linalg's ops --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_LINALGMODELS_H
#define RLX_LIB_DIALECT_LINALGMODELS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace rlx {
void registerLinalgModels(mlir::DialectRegistry &registry);
} // namespace rlx

#endif // RLX_LIB_DIALECT_LINALGMODELS_H
