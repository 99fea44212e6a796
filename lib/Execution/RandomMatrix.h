//===- RandomMatrix.h - Seeded data in any format -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_RANDOMMATRIX_H
#define RLX_LIB_EXECUTION_RANDOMMATRIX_H

#include "Rlx/Execution/Array.h"
#include "Rlx/Kernels/MatrixLayout.h"

#include <random>

namespace rlx {

using Bytes = std::vector<char>;

/// Entry `index` of a buffer of floats.
float readFloat(const char *buffer, Element element, int64_t index);

/// The buffers of a matrix whose values are about 1 in size.
std::vector<Bytes> drawMatrix(const MatrixLayout &layout,
                              std::mt19937_64 &random);

/// The same matrix as the reference takes a value of `type`.
Expected<Arrays> convertForReference(mlir::Type type,
                                     const MatrixLayout &layout,
                                     ArrayRef<Bytes> buffers);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_RANDOMMATRIX_H
