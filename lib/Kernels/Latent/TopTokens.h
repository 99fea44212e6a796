//===- TopTokens.h - The best of a long list of scores --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_LATENT_TOPTOKENS_H
#define RLX_LIB_KERNELS_LATENT_TOPTOKENS_H

#include "Kernels/Builder/KernelFrame.h"

namespace rlx {

/// The most that can be chosen from one list, which is what shared memory
/// sorts.
inline constexpr int64_t mostChosen = 4096;

/// Each row of `result` has equally many places for each of its `lists`, which
/// are rows of `scores`. They get the indices of the highest of the list's
/// `count` scores, from the best down and the first of equals first; -1 pads.
Kernel emitTopTokens(KernelFrame &frame, const Operand &scores,
                     mlir::Value result, int64_t lists,
                     llvm::function_ref<Scalar(Scalar row)> count);

} // namespace rlx

#endif // RLX_LIB_KERNELS_LATENT_TOPTOKENS_H
