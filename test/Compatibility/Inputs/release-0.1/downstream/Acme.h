//===- Acme.h - The dialect of a made-up compiler -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef EXAMPLES_DOWNSTREAM_ACME_H
#define EXAMPLES_DOWNSTREAM_ACME_H

#include "Rlx/Dialect/RlxInterfaces.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "AcmeDialect.h.inc"

#define GET_OP_CLASSES
#include "AcmeOps.h.inc"

#endif // EXAMPLES_DOWNSTREAM_ACME_H
