//===- RandomMatrix.h - Seeded data in any format -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_RANDOMMATRIX_H
#define RLX_LIB_EXECUTION_EMULATOR_RANDOMMATRIX_H

#include "Layouts.h"

#include <random>

namespace rlx {

/// The buffers of a matrix whose values are about 1 in size.
std::vector<Bytes> drawMatrix(const MatrixLayout &layout,
                              std::mt19937_64 &random);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_RANDOMMATRIX_H
