//===- RlxAttributes.h - Attributes of the rlx dialect --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXATTRIBUTES_H
#define RLX_DIALECT_RLXATTRIBUTES_H

#include "Rlx/Dialect/FormatSyntax.h"
#include "mlir/IR/BuiltinAttributes.h"

#include "Rlx/Dialect/RlxEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Rlx/Dialect/RlxAttributes.h.inc"

#endif // RLX_DIALECT_RLXATTRIBUTES_H
