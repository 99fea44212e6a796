//===- Array.h - Memory that compiled code works on -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_ARRAY_H
#define RLX_LIB_EXECUTION_ARRAY_H

#include "Rlx/Support/LLVM.h"
#include "mlir/IR/Types.h"

#include <memory>

namespace rlx {

/// Dense, in row-major order. Copies share their elements.
struct Array {
  SmallVector<int64_t, 4> shape;
  std::shared_ptr<char> data;

  /// Of a tensor type, whose dynamic dimensions take `sizes` in order.
  static Expected<Array> getZeros(mlir::Type type,
                                  ArrayRef<int64_t> sizes = {});
  /// A vector of i32.
  static Expected<Array> get(mlir::MLIRContext *context,
                             ArrayRef<int32_t> numbers);

  template <typename T>
  MutableArrayRef<T> as() const {
    return {reinterpret_cast<T *>(data.get()),
            static_cast<size_t>(llvm::product_of(shape))};
  }
};

/// The tensors of one value of an rlx type.
using Arrays = SmallVector<Array, 1>;

/// `Array::getZeros` of each tensor that stands for a value of `type`.
Expected<Arrays> getLoweredZeros(mlir::Type type, ArrayRef<int64_t> sizes);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_ARRAY_H
