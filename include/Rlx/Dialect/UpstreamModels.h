//===- UpstreamModels.h - Our interfaces on others' ops -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_UPSTREAMMODELS_H
#define RLX_DIALECT_UPSTREAMMODELS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace rlx {

/// Gives ops of linalg, TOSA, tensor, arith and math our interfaces, whenever
/// their dialects are loaded.
void registerUpstreamModels(mlir::DialectRegistry &registry);

} // namespace rlx

#endif // RLX_DIALECT_UPSTREAMMODELS_H
