//===- Unpack.h - How quantizers lay out a matrix -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_UNPACK_H
#define RLX_LIB_EXECUTION_CHECKPOINT_UNPACK_H

#include "Rlx/Dialect/RlxAttributes.h"
#include "Safetensors.h"

#include <map>

namespace rlx {

/// One matrix as a checkpoint has it: a whole weight, or one expert or module.
struct StoredMatrix {
  NumberFormat format;
  int64_t rows;
  int64_t columns;
  std::map<TensorRole, MappedTensor> tensors;
  bool isTransposed = false;
  const Conventions *conventions = nullptr;
};

/// Checks the shape of the values, and says whether they are as lowered
/// already.
Expected<bool> checkValues(const StoredMatrix &matrix);
/// Writes the rows of the lowered values, which are zeros so far.
void unpackValues(const StoredMatrix &matrix, char *out);
/// Writes the rows of the other lowered tensors of a quantized matrix.
Error unpackScales(const StoredMatrix &matrix, ArrayRef<char *> outs);
/// Fails unless these zero points of a symmetric matrix, which are not lowered,
/// change nothing.
Error checkIdleZeros(const StoredMatrix &matrix, const MappedTensor &zeros);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_UNPACK_H
