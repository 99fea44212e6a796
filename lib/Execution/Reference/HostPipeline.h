//===- HostPipeline.h - From linalg to the LLVM dialect -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_REFERENCE_HOSTPIPELINE_H
#define RLX_LIB_EXECUTION_REFERENCE_HOSTPIPELINE_H

#include "mlir/IR/BuiltinOps.h"

namespace rlx {

/// Takes functions whose arguments are memrefs, and whose bodies are on
/// tensors.
mlir::LogicalResult lowerForHost(mlir::ModuleOp module);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_REFERENCE_HOSTPIPELINE_H
