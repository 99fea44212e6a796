//===- Layouts.h - Matrices for the reference and for kernels -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_LAYOUTS_H
#define RLX_LIB_EXECUTION_EMULATOR_LAYOUTS_H

#include "Execution/Array.h"
#include "Rlx/Kernels/MatrixLayout.h"

namespace rlx {

using Bytes = std::vector<char>;

/// Entry `index` of a buffer of floats.
float readFloat(const char *buffer, Element element, int64_t index);
/// The bits of the nearest.
uint32_t encodeFloat(double number, Element element);

/// The buffers of a kernel, as the reference takes a value of `type`.
Expected<Arrays> convertForReference(mlir::Type type,
                                     const MatrixLayout &layout,
                                     ArrayRef<Bytes> buffers);
/// The buffers after the first of a quantized weight, from the reference's
/// tensors. Fails if rows that are to share a scale have different ones.
Expected<std::vector<Bytes>> convertScalesForKernels(const MatrixLayout &layout,
                                                     const Arrays &arrays);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_LAYOUTS_H
