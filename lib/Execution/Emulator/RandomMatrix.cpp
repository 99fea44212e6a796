//===- RandomMatrix.cpp - Seeded data in any format -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "RandomMatrix.h"

#include "Rlx/Support/Codes.h"
#include "Support/Gguf/BlockLayout.h"

#include <cmath>

using namespace rlx;

/// Floats from `low` to `high`, chosen from a few thousand.
static void drawFloats(Bytes &buffer, Element element, double low, double high,
                       std::mt19937_64 &random) {
  std::vector<uint32_t> codes(4096);
  for (uint32_t &code : codes)
    code =
        encodeFloat(std::lerp(low, high, std::ldexp(random(), -64)), element);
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
  if (const BlockLayout *blocks = BlockLayout::find(format.element)) {
    blocks->draw(buffers[0], 1, random);
    return buffers;
  }
  if (!layout.hasScales()) {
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
