//===- Extents.h - The size of each value in one step ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_EXTENTS_H
#define RLX_DIALECT_EXTENTS_H

#include "Rlx/Support/Step.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace rlx {

/// Binds dynamic rows to numbers. `analyzeExtents` fills it; ops read it.
class Extents {
public:
  explicit Extents(Step step) : step(step) {}

  const Step &getStep() const { return step; }

  /// The extents of a launch that handles one row alone, static rows included.
  Extents getSingleRow() const;

  /// Dynamic rows that are never bound are the step's.
  void bindRows(mlir::Value value, int64_t rows);

  /// The leading dimension of a value that has a shape.
  int64_t getRows(mlir::Value value) const;
  /// The rows of the op's first activation, or else the step's.
  int64_t getInputRows(mlir::Operation *op) const;
  double countElements(mlir::Value value) const;
  /// The whole value; of a cache, all that the step's sequences hold.
  double getBytes(mlir::Value value) const;

private:
  Step step;
  bool isSingleRow = false;
  llvm::DenseMap<mlir::Value, int64_t> boundRows;
};

} // namespace rlx

#endif // RLX_DIALECT_EXTENTS_H
