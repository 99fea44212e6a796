//===- RandomMatrix.cpp - Seeded data in any format -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "RandomMatrix.h"

#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Support/Codes.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

float rlx::readFloat(const char *buffer, Element element, int64_t index) {
  unsigned bits = NumberFormat{element}.getBits();
  uint32_t code = 0;
  std::memcpy(&code, buffer + index * bits / 8, bits / 8);
  return static_cast<float>(
      APFloat(*getSemantics(element), APInt(bits, code)).convertToDouble());
}

/// Floats from `low` to `high`, chosen from a few thousand.
static void drawFloats(Bytes &buffer, Element element, double low, double high,
                       std::mt19937_64 &random) {
  std::vector<uint32_t> codes(4096);
  for (uint32_t &code : codes) {
    APFloat value(std::lerp(low, high, std::ldexp(random(), -64)));
    bool isInexact = false;
    value.convert(*getSemantics(element), APFloat::rmNearestTiesToEven,
                  &isInexact);
    code = value.bitcastToAPInt().getZExtValue();
  }
  size_t bytes = NumberFormat{element}.getBits() / 8;
  for (size_t at = 0; at < buffer.size(); at += bytes)
    std::memcpy(&buffer[at], &codes[random() % codes.size()], bytes);
}

std::vector<Bytes> rlx::drawMatrix(const MatrixLayout &layout,
                                   std::mt19937_64 &random) {
  const NumberFormat &format = layout.format;
  std::vector<MatrixLayout::Part> parts = layout.getParts();
  std::vector<Bytes> buffers;
  for (const MatrixLayout::Part &part : parts)
    buffers.emplace_back(part.getBytes());
  if (!format.isQuantized()) {
    drawFloats(buffers[0], format.element, -1, 1, random);
    return buffers;
  }

  std::vector<float> values = listCodeValues(format.element);
  for (char &byte : buffers[0])
    do
      byte = static_cast<char>(random());
    while (!std::isfinite(values[static_cast<uint8_t>(byte) % values.size()]));
  double unit = 1 / getLargestValue(format.element);
  drawFloats(buffers[1], parts[1].element, unit / 2, 2 * unit, random);
  if (format.zeroPoint == ZeroPoint::Packed)
    for (char &zero : buffers[2])
      zero = static_cast<char>(random() % values.size());
  else if (parts.size() > 2)
    drawFloats(buffers[2], parts[2].element, 0.5, 2, random);
  return buffers;
}

Expected<Arrays> rlx::convertForReference(Type type, const MatrixLayout &layout,
                                          ArrayRef<Bytes> buffers) {
  Arrays arrays;
  for (Type lowered : getLoweredTypes(type))
    if (Error error = Array::getZeros(lowered, layout.rows)
                          .moveInto(arrays.emplace_back()))
      return error;
  std::vector<MatrixLayout::Part> parts = layout.getParts();
  const NumberFormat &format = layout.format;
  // Of the entry of a part for a row and a group.
  auto locate = [&](size_t part, int64_t row, int64_t group) {
    return row / layout.getTileRows() % parts[part].rows * parts[part].columns +
           group % parts[part].columns;
  };
  auto getEntry = [&](size_t part, int64_t row, int64_t group) {
    return readFloat(buffers[part].data(), parts[part].element,
                     locate(part, row, group));
  };

  if (isa<QuantizedType>(type)) {
    if (format.zeroPoint != ZeroPoint::None)
      return llvm::createStringError(
          "cannot draw activations with zero points");
    std::vector<float> values = listCodeValues(format.element);
    for (auto [index, value] : llvm::enumerate(arrays[0].as<float>())) {
      auto [row, column] =
          std::div(static_cast<int64_t>(index), layout.columns);
      size_t bit = index * format.getBits();
      value = values[(static_cast<uint8_t>(buffers[0][bit / 8]) >> bit % 8) %
                     values.size()];
      for (size_t part = 1; part < parts.size(); ++part)
        value *=
            getEntry(part, row, column / format.getGroupWidth(layout.columns));
    }
    return arrays;
  }

  llvm::copy(buffers[0], arrays[0].data.get());
  for (size_t part = 1; part < parts.size(); ++part) {
    int64_t groups = parts[part].columns;
    for (int64_t index = 0; index < layout.rows * groups; ++index) {
      if (parts[part].getEntryBytes() == 1)
        arrays[part].as<char>()[index] =
            buffers[part][locate(part, index / groups, index % groups)];
      else
        arrays[part].as<float>()[index] =
            getEntry(part, index / groups, index % groups);
    }
  }
  return arrays;
}
