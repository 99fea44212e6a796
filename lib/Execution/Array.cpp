//===- Array.cpp - Memory that compiled code works on ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Array.h"

#include "Rlx/Conversion/ToLinalg.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

Expected<Array> Array::getZeros(Type type, ArrayRef<int64_t> sizes) {
  auto tensor = cast<RankedTensorType>(type);
  Array array;
  uint64_t bytes = llvm::divideCeil(tensor.getElementTypeBitWidth(), 8);
  for (int64_t size : tensor.getShape()) {
    array.shape.push_back(ShapedType::isDynamic(size) ? sizes.consume_front()
                                                      : size);
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, array.shape.back());
  }
  // Pages that are never written, as in a long cache, then cost nothing.
  array.data.reset(
      static_cast<char *>(std::calloc(std::max<size_t>(bytes, 1), 1)),
      std::free);
  if (!array.data)
    return llvm::createStringError(
        llvm::formatv("out of memory: {0} needs {1} bytes", type, bytes));
  return array;
}

Expected<Array> Array::get(MLIRContext *context, ArrayRef<int32_t> numbers) {
  Expected<Array> array = getZeros(RankedTensorType::get(
      std::ssize(numbers), IntegerType::get(context, 32)));
  if (array)
    llvm::copy(numbers, array->as<int32_t>().begin());
  return array;
}

Expected<Arrays> rlx::getLoweredZeros(Type type, ArrayRef<int64_t> sizes) {
  Arrays arrays;
  for (Type tensor : getLoweredTypes(type))
    if (Error error =
            Array::getZeros(tensor, sizes).moveInto(arrays.emplace_back()))
      return error;
  return arrays;
}
