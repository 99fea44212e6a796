//===- Raiser.h - Replaces one result with an rlx op ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_FOREIGN_RAISER_H
#define RLX_LIB_FOREIGN_RAISER_H

#include "Rlx/Dialect/RlxOps.h"
#include "Terms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace rlx {

/// What the raisers of one sweep share.
struct Sweep {
  explicit Sweep(const Step &step) : extents(step) {}

  Extents extents;
  TermPool pool;
  /// Of the ops that the sweep has yet to pass. `isBeforeInBlock` would number
  /// the whole block again after each insertion.
  llvm::DenseMap<mlir::Operation *, unsigned> positions;
};

/// The terms of one tensor, and a builder just before it.
class Raiser : public Terms {
public:
  Raiser(mlir::OpResult result, Sweep &sweep);

  /// Of two ops in one block. Those that the sweep has passed or made are last.
  bool isBefore(mlir::Operation *lhs, mlir::Operation *rhs) const {
    return sweep.positions.lookup_or(lhs, UINT_MAX) <
           sweep.positions.lookup_or(rhs, UINT_MAX);
  }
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

private:
  const Sweep &sweep;
};

// Each returns a new op's result with the elements of the raiser's, or else
// null, having made nothing.
mlir::Value raiseActivation(Raiser &raiser);
mlir::Value raiseAttention(Raiser &raiser);
mlir::Value raiseLinear(Raiser &raiser);
mlir::Value raiseNorm(Raiser &raiser);

} // namespace rlx

#endif // RLX_LIB_FOREIGN_RAISER_H
