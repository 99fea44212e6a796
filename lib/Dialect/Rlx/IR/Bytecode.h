//===- Bytecode.h - The version of stored bytecode ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_IR_BYTECODE_H
#define RLX_LIB_DIALECT_RLX_IR_BYTECODE_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace rlx {

struct BytecodeVersion : mlir::DialectVersion {
  explicit BytecodeVersion(uint64_t number) : number(number) {}
  uint64_t number;
};

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_IR_BYTECODE_H
