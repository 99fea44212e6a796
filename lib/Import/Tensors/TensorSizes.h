//===- TensorSizes.h - What safetensors headers say of sizes --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORS_TENSORSIZES_H
#define RLX_LIB_IMPORT_TENSORS_TENSORSIZES_H

#include "Rlx/Dialect/RlxAttributes.h"
#include "Rlx/Import/TensorList.h"

namespace rlx {

/// Of one element; 0 if only an index lists the tensor.
unsigned getBits(const StoredTensor &tensor);
/// Integers may each pack several quantized values.
bool holdsIntegers(const StoredTensor &tensor);
/// Whether it is BF16, F16, F32 or F64.
bool isWideFloat(const StoredTensor &tensor);
double countBytes(const StoredTensor &tensor);

/// Which of bf16, f16 and f32 most elements have, if any tensor has one.
std::optional<Element> findUsualElement(const TensorList &tensors);

/// False if there are no tensors, or if some shard of the checkpoint is absent.
bool hasEveryHeader(const TensorList &tensors);

/// A sum of sizes as an attribute holds it.
int64_t toSize(double size);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORS_TENSORSIZES_H
