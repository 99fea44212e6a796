//===- RlxGpu.cpp - The rlx_gpu dialect -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxGpu.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Rlx/Dialect/RlxGpuDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "Rlx/Dialect/RlxGpuTypes.cpp.inc"

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxGpu.cpp.inc"

void rlx::gpu::RlxGpuDialect::initialize() {
  addTypes<FragmentType>();
  addOperations<
#define GET_OP_LIST
#include "Rlx/Dialect/RlxGpu.cpp.inc"
      >();
}
