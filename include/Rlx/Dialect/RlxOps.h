//===- RlxOps.h - Ops of the rlx dialect ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXOPS_H
#define RLX_DIALECT_RLXOPS_H

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxOps.h.inc"

#endif // RLX_DIALECT_RLXOPS_H
