//===- TestOperands.h - Random operands for a program and the reference ---===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H
#define RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H

#include "Conversion/RlxToGpu/Planner.h"
#include "Layouts.h"
#include "Runtime/Bundle/BatchTables.h"

#include <random>

namespace rlx {

/// The buffers of a program, and the same values as the reference takes them.
class TestOperands {
public:
  /// A ragged batch gets `usedRows` rows, in sequences of random lengths.
  TestOperands(mlir::FunctionOpInterface function, const Program &program,
               uint64_t seed, int64_t usedRows);

  /// Fills the buffers of an argument or a param.
  void draw(mlir::Value input);
  /// What the buffers of an argument, a param or a result hold now.
  Expected<Arrays> convert(mlir::Value value) const;

  std::vector<Bytes> buffers;

private:
  void drawBatch(int64_t usedRows);
  int64_t countSequences() const { return std::ssize(tables.starts) - 1; }
  Expected<Arrays> convertWhole(mlir::Value value) const;
  Expected<Arrays> convertBatch(mlir::Value batch) const;
  Expected<Arrays> convertPools(mlir::Value value) const;
  MatrixLayout getLayout(mlir::Value value,
                         const Program::Placement &placement) const;
  void drawKeys(MutableArrayRef<int32_t> ids, int64_t width);
  void put(const Program::Placement *placement, ArrayRef<int32_t> numbers);

  const Program &program;
  PlanExtents sizes;
  std::mt19937_64 random;
  /// The sequences differ in length, and their pages are in no order.
  BatchTables tables;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H
