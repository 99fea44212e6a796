//===- Buffers.h - The buffers that hold a function's values --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H
#define RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H

#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Kernels/Region.h"

namespace rlx {

class Buffers {
public:
  Buffers(Program &program, const Extents &extents)
      : program(program), extents(extents) {}

  /// Whether the op's result is a matrix that there is already.
  bool isAlias(mlir::Operation *op) const;
  /// Adds the operand's buffers to the bundle, unless it has them.
  Expected<Program::Placement> place(Operand operand);

private:
  /// Follows aliases, versions of a cache, and the boundaries of fused regions.
  void resolve(Operand &operand) const;
  Program::Placement add(const Twine &name, Bundle::Kind kind,
                         const MatrixLayout &layout);
  Program::Placement addConstant(const Operand &operand);

  Program &program;
  const Extents &extents;
  llvm::StringMap<unsigned> namesakes;
};

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H
