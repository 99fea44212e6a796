//===- Raiser.h - Replaces one result with an rlx op ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_FOREIGN_RAISER_H
#define RLX_LIB_FOREIGN_RAISER_H

#include "Rlx/Dialect/RlxOps.h"
#include "Terms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace rlx {

/// The terms of one tensor, and a builder just before it.
class Raiser : public Terms {
public:
  Raiser(mlir::OpResult result, const Extents &extents);

  /// Whether `op` would be dead without the result. If not, an rlx op would
  /// only repeat its work.
  bool absorbs(mlir::Operation *op) const;
  /// Of the result's elements.
  mlir::RankedTensorType getType(ArrayRef<int64_t> sizes) const;
  /// Null for null.
  mlir::Value reshape(mlir::Value tensor, ArrayRef<int64_t> sizes);

  mlir::OpResult result;
  mlir::Type elementType;
  Term *root;
  int64_t count;
  mlir::OpBuilder builder;
};

// Each returns a new op's result with the elements of the raiser's, or else
// null, having made nothing.
mlir::Value raiseActivation(Raiser &raiser);
mlir::Value raiseAttention(Raiser &raiser);
mlir::Value raiseLinear(Raiser &raiser);
mlir::Value raiseNorm(Raiser &raiser);

} // namespace rlx

#endif // RLX_LIB_FOREIGN_RAISER_H
