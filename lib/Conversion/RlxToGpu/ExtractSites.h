//===- ExtractSites.h - A function of only some sites ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_EXTRACTSITES_H
#define RLX_LIB_CONVERSION_RLXTOGPU_EXTRACTSITES_H

#include "Rlx/Support/LLVM.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rlx {

/// On the function: for each instance that it keeps, its `name`, its `inputs`,
/// and the `layers` that it stands for with their `weights`.
inline constexpr llvm::StringLiteral entriesMark = "rlx_gpu.entries";
/// On an op: the index of its entry among those.
inline constexpr llvm::StringLiteral entryMark = "rlx_gpu.entry";
/// On an argument: the name of its buffer, in the place of `argN`.
inline constexpr llvm::StringLiteral nameMark = "rlx_gpu.name";

/// Keeps the ops whose site matches one of the globs, each of which may end in
/// `@LAYER`. Ops of one layer that no other op must run between are an
/// instance, and of instances that are alike only the first stays. What they
/// take from other ops becomes further arguments, and what they give becomes
/// the results.
Error extractSites(mlir::FunctionOpInterface function,
                   ArrayRef<std::string> patterns);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_EXTRACTSITES_H
