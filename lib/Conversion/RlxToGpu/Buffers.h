//===- Buffers.h - The buffers that hold a function's values --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H
#define RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H

#include "Planner.h"

namespace rlx {

class Buffers {
public:
  Buffers(KernelPlan &plan, const KernelSetting &setting, const LeftOps *left)
      : plan(plan), program(plan.program), setting(setting),
        extents(setting.extents), left(left) {}

  /// Whether tensors can pass to and from the host.
  bool hasHost() const { return left != nullptr; }
  /// The value that holds the bytes of this one, before any reshapes.
  mlir::Value findMatrix(mlir::Value value) const;
  /// Whether the op's result is a matrix that there is already.
  bool isAlias(mlir::Operation *op) const;
  /// Adds the operand's buffers to the bundle, unless it has them.
  Expected<Program::Placement> place(Operand operand);

private:
  bool isLeft(mlir::Operation *op) const { return left && left->contains(op); }
  /// Follows aliases, versions of a cache, and the boundaries of fused regions.
  void resolve(Operand &operand) const;
  Program::Placement add(const Twine &name, Bundle::Kind kind,
                         const MatrixLayout &layout);
  Program::Placement addConstant(const Operand &operand);

  KernelPlan &plan;
  Program &program;
  const KernelSetting &setting;
  const Extents &extents;
  const LeftOps *left;
  llvm::StringMap<unsigned> namesakes;
};

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_BUFFERS_H
