//===- WgmmaUses.h - Where the registers of wgmma flow --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_WGMMAUSES_H
#define RLX_LIB_EXECUTION_EMULATOR_WGMMAUSES_H

#include "llvm/ADT/SmallPtrSet.h"

namespace llvm {
class Function;
class Instruction;
} // namespace llvm

namespace rlx {

/// Calls `accumulatorUse` before each instruction that may see the result of a
/// wgmma, other than those that may pass it on.
void guardAccumulators(llvm::Function &kernel);

/// Each wgmma to which some path leads from a write of its registers, with no
/// `wgmma.fence`.
llvm::SmallPtrSet<const llvm::Instruction *, 4>
findUnfencedProducts(const llvm::Function &kernel);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_WGMMAUSES_H
