//===- TensorSizes.cpp - What safetensors headers say of sizes ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TensorSizes.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace rlx;

unsigned rlx::getBits(const StoredTensor &tensor) {
  // Each dtype but BOOL names its width first, as in F8_E4M3.
  StringRef width = StringRef(tensor.dtype).drop_while(llvm::isAlpha);
  uint8_t bits = 0;
  if (width.consumeInteger(10, bits))
    return tensor.dtype.empty() ? 0 : 8;
  return bits;
}

bool rlx::holdsIntegers(const StoredTensor &tensor) {
  // Not GGUF's IQ4_NL and the like, whose shapes count values.
  StringRef kind = StringRef(tensor.dtype).take_while(llvm::isAlpha);
  return kind == "I" || kind == "U";
}

bool rlx::isWideFloat(const StoredTensor &tensor) {
  return llvm::is_contained({"BF16", "F16", "F32", "F64"}, tensor.dtype);
}

double rlx::countBytes(const StoredTensor &tensor) {
  if (tensor.bytes)
    return static_cast<double>(*tensor.bytes);
  return countElements(tensor.shape) * getBits(tensor) / 8;
}

std::optional<Element> rlx::findUsualElement(const TensorList &tensors) {
  llvm::StringMap<double> elements;
  for (const StoredTensor &tensor : llvm::make_second_range(tensors))
    elements[tensor.dtype] += countElements(tensor.shape);
  std::optional<Element> usual;
  double most = 0;
  for (auto [dtype, element] : {std::pair("BF16", Element::BF16),
                                {"F16", Element::F16},
                                {"F32", Element::F32}}) {
    if (elements[dtype] > most) {
      most = elements[dtype];
      usual = element;
    }
  }
  return usual;
}

bool rlx::hasEveryHeader(const TensorList &tensors) {
  llvm::StringSet<> shards;
  size_t promised = 1;
  for (const StoredTensor &tensor : llvm::make_second_range(tensors)) {
    if (tensor.dtype.empty())
      return false;
    // Without an index, only names such as model-00001-of-00004 tell.
    size_t total = 0;
    if (StringRef end = StringRef(tensor.path).rsplit("-of-").second;
        shards.insert(tensor.path).second && !end.consumeInteger(10, total) &&
        end == ".safetensors")
      promised = std::max(promised, total);
  }
  return shards.size() >= promised;
}

int64_t rlx::toSize(double size) {
  // A header may claim any shape, even one whose product is not a number.
  return static_cast<int64_t>(std::ceil(std::fmin(size, 0x1p60)));
}
