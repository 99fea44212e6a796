//===- Computable.h - The formats that ops can compute with ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_IR_COMPUTABLE_H
#define RLX_LIB_DIALECT_RLX_IR_COMPUTABLE_H

#include "mlir/IR/Types.h"

#include <string>

namespace rlx {

/// Why an op that takes this type has no meaning, and so neither a lowering nor
/// a kernel; empty if it has one. Reports can still count the type's bytes.
std::string findMeaningObstacle(mlir::Type type);

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_IR_COMPUTABLE_H
