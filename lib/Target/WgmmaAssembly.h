//===- WgmmaAssembly.h - Turns calls into wgmma ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TARGET_WGMMAASSEMBLY_H
#define RLX_LIB_TARGET_WGMMAASSEMBLY_H

namespace llvm {
class Module;
} // namespace llvm

namespace rlx {

/// Replaces the calls that stand for `wgmma` with inline assembly.
void inlineWgmma(llvm::Module &module);

} // namespace rlx

#endif // RLX_LIB_TARGET_WGMMAASSEMBLY_H
