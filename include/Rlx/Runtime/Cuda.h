//===- Cuda.h - An NVIDIA GPU ---------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_CUDA_H
#define RLX_RUNTIME_CUDA_H

#include "Rlx/Runtime/Accelerator.h"

#include <memory>

namespace rlx {

/// The first GPU that `CUDA_VISIBLE_DEVICES` leaves, for use on this thread.
/// Its functions are loaded from PTX.
Expected<std::unique_ptr<Accelerator>> openCuda();

} // namespace rlx

#endif // RLX_RUNTIME_CUDA_H
