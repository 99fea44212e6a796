//===- FormatSyntax.h - Number formats in IR text -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_FORMATSYNTAX_H
#define RLX_DIALECT_FORMATSYNTAX_H

#include "Rlx/Support/NumberFormat.h"
#include "mlir/IR/OpImplementation.h"

namespace rlx {

/// format ::= element (`<` scaling (`,` `scale` `=` element)?
///                                 (`,` `zero` `=` (`packed` | `offset`))?
///                                 `>`)?
/// scaling ::= `tensor` | `channel` | `token` | `group` `=` n | `block` `=` RxC
mlir::ParseResult parseFormat(mlir::AsmParser &parser, NumberFormat &format);
void printFormat(mlir::AsmPrinter &printer, const NumberFormat &format);

// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing hook.
llvm::hash_code hash_value(const NumberFormat &format);

} // namespace rlx

#endif // RLX_DIALECT_FORMATSYNTAX_H
