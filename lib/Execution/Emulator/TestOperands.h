//===- TestOperands.h - Random operands for a program and the reference ---===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H
#define RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H

#include "Layouts.h"
#include "Rlx/Conversion/ToKernels.h"

#include <random>

namespace rlx {

/// The buffers of a program, and the same values as the reference takes them.
class TestOperands {
public:
  TestOperands(const Program &program, uint64_t seed);

  /// Fills the buffers of an argument or a param.
  void draw(mlir::Value input);
  /// What the buffers of an argument, a param or a result hold now.
  Expected<Arrays> convert(mlir::Value value) const;

  std::vector<Bytes> buffers;

private:
  Expected<Arrays> convertBatch(mlir::Value batch) const;
  Expected<Arrays> convertCache(mlir::Value cache) const;
  void put(const Program::Placement *placement, ArrayRef<int32_t> numbers);

  const Program &program;
  std::mt19937_64 random;
  /// The sequences differ in length, and their pages are in no order.
  std::vector<int32_t> positions, pages;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_TESTOPERANDS_H
