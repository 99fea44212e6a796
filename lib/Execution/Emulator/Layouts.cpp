//===- Layouts.cpp - Matrices for the reference and for kernels -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Layouts.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "Rlx/Support/Codes.h"

using namespace mlir;
using namespace rlx;
using Part = MatrixLayout::Part;

float rlx::readFloat(const char *buffer, Element element, int64_t index) {
  unsigned bits = NumberFormat{element}.getBits();
  uint32_t code = 0;
  std::memcpy(&code, buffer + index * bits / 8, bits / 8);
  return static_cast<float>(
      APFloat(*getSemantics(element), APInt(bits, code)).convertToDouble());
}

uint32_t rlx::encodeFloat(double number, Element element) {
  APFloat value(number);
  bool isInexact = false;
  value.convert(*getSemantics(element), APFloat::rmNearestTiesToEven,
                &isInexact);
  return value.bitcastToAPInt().getZExtValue();
}

static int64_t countRows(const MatrixLayout &layout) {
  return std::max<int64_t>(layout.experts, 1) * layout.rows;
}

/// The entry of a part for a row and a group. The reference has one for each.
static int64_t locate(const MatrixLayout &layout, const Part &part, int64_t row,
                      int64_t group) {
  int64_t tiles = part.rows / std::max<int64_t>(layout.experts, 1);
  int64_t tile = tiles == 1 ? 0 : row % layout.rows / layout.getTileRows();
  return (row / layout.rows * tiles + tile) * part.columns +
         group % part.columns;
}

static void decodeAll(const MatrixLayout &layout, ArrayRef<Bytes> buffers,
                      MutableArrayRef<float> decoded) {
  const NumberFormat &format = layout.format;
  std::vector<Part> parts = layout.getParts();
  std::vector<float> values = listCodeValues(format.element);
  for (auto [index, value] : llvm::enumerate(decoded)) {
    auto [row, column] = std::div(static_cast<int64_t>(index), layout.columns);
    size_t bit = index * format.getBits();
    value = values[(static_cast<uint8_t>(buffers[0][bit / 8]) >> bit % 8) %
                   values.size()];
    for (size_t part = 1; part < parts.size(); ++part)
      value *= readFloat(buffers[part].data(), parts[part].element,
                         locate(layout, parts[part], row,
                                column / format.getGroupWidth(layout.columns)));
  }
}

Expected<Arrays> rlx::convertForReference(Type type, const MatrixLayout &layout,
                                          ArrayRef<Bytes> buffers) {
  ArrayRef<int64_t> shape = getShape(type);
  int64_t rows = layout.rows / (shape.size() == 3 ? shape[1] : 1);
  Arrays arrays;
  if (Error error = getLoweredZeros(type, rows).moveInto(arrays))
    return error;
  if (isa<QuantizedType>(type)) {
    assert(layout.format.zeroPoint == ZeroPoint::None);
    decodeAll(layout, buffers, arrays[0].as<float>());
    return arrays;
  }

  llvm::copy(buffers[0], arrays[0].data.get());
  std::vector<Part> parts = layout.getParts();
  for (size_t part = 1; part < parts.size(); ++part) {
    int64_t groups = parts[part].columns;
    for (int64_t index = 0; index < countRows(layout) * groups; ++index) {
      int64_t entry =
          locate(layout, parts[part], index / groups, index % groups);
      if (parts[part].getEntryBytes() == 1)
        arrays[part].as<char>()[index] = buffers[part][entry];
      else
        arrays[part].as<float>()[index] =
            readFloat(buffers[part].data(), parts[part].element, entry);
    }
  }
  return arrays;
}

Expected<std::vector<Bytes>>
rlx::convertScalesForKernels(const MatrixLayout &layout, const Arrays &arrays) {
  std::vector<Bytes> buffers;
  std::vector<Part> parts = layout.getParts();
  for (auto [part, array] : llvm::drop_begin(llvm::zip_equal(parts, arrays))) {
    Bytes &buffer = buffers.emplace_back(part.getBytes());
    size_t bytes = part.getEntryBytes();
    std::vector<bool> isSet(buffer.size() / bytes);
    for (int64_t index = 0; index < countRows(layout) * part.columns; ++index) {
      int64_t entry =
          locate(layout, part, index / part.columns, index % part.columns);
      uint32_t code = bytes == 1
                          ? array.as<uint8_t>()[index]
                          : encodeFloat(array.as<float>()[index], part.element);
      if (isSet[entry] &&
          std::memcmp(&buffer[entry * bytes], &code, bytes) != 0)
        return llvm::createStringError(
            "its tensors have different scales where " + layout.format.str() +
            " has one");
      std::memcpy(&buffer[entry * bytes], &code, bytes);
      isSet[entry] = true;
    }
  }
  return buffers;
}
