//===- BlockLayout.cpp - Where a GGUF block keeps its bits ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BlockLayout.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Endian.h"

#include <cmath>

using namespace rlx;
using llvm::APFloat;

// The layouts and the code book are ggml's, as gguf/quants.py of the `gguf`
// package, version 0.19.0, reads them.
static constexpr int8_t nonLinear[] = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static constexpr BlockLayout layouts[] = {
    {.element = Element::Q4_0, .codes = {.low = {2, 4, 16}, .bias = 8}},
    {.element = Element::Q4_1, .codes = {.low = {4, 4, 16}}, .minimum = 2},
    {.element = Element::Q5_0,
     .codes = {.low = {6, 4, 16}, .high = {2, 1, 1}, .bias = 16}},
    {.element = Element::Q5_1,
     .codes = {.low = {8, 4, 16}, .high = {4, 1, 1}},
     .minimum = 2},
    {.element = Element::Q8_0, .codes = {.low = {2, 8, 32}, .isSigned = true}},
    {.element = Element::Q2_K,
     .codes = {.low = {16, 2, 32}},
     .scale = 80,
     .minimum = 82,
     .groupWidth = 16,
     .factors = {.low = {0, 4, 16}}},
    {.element = Element::Q3_K,
     .codes = {.low = {32, 2, 32}, .high = {0, 1, 32}, .bias = 4},
     .scale = 108,
     .groupWidth = 16,
     .factors = {.low = {96, 4, 8}, .high = {104, 2, 4}, .bias = 32}},
    {.element = Element::Q4_K,
     .codes = {.low = {16, 4, 32}},
     .minimum = 2,
     .factors = {.low = {4, 6}},
     .hasSixBitFactors = true},
    {.element = Element::Q5_K,
     .codes = {.low = {48, 4, 32}, .high = {16, 1, 32}},
     .minimum = 2,
     .factors = {.low = {4, 6}},
     .hasSixBitFactors = true},
    {.element = Element::Q6_K,
     .codes = {.low = {0, 4, 64}, .high = {128, 2, 32}, .bias = 32},
     .scale = 208,
     .groupWidth = 16,
     .factors = {.low = {192, 8, 16}, .isSigned = true}},
    {.element = Element::IQ4_NL,
     .codes = {.low = {2, 4, 16}},
     .book = nonLinear},
    {.element = Element::IQ4_XS,
     .codes = {.low = {8, 4, 16}},
     .book = nonLinear,
     .factors = {.low = {4, 4, 1}, .high = {2, 2, 1}, .bias = 32}},
};

const BlockLayout *BlockLayout::find(Element element) {
  for (const BlockLayout &layout : layouts)
    if (layout.element == element)
      return &layout;
  return nullptr;
}

void BlockLayout::draw(MutableArrayRef<char> bytes, double size,
                       std::mt19937_64 &random) const {
  auto getRange = [](const BlockIntegers &integers) {
    return std::exp2(integers.low.bits + integers.high.bits);
  };
  auto drawHalf = [&](char *place, double unit) {
    APFloat value(unit * std::lerp(0.5, 2, std::ldexp(random(), -64)));
    bool isInexact = false;
    value.convert(APFloat::IEEEhalf(), APFloat::rmNearestTiesToEven,
                  &isInexact);
    llvm::support::endian::write16le(place,
                                     value.bitcastToAPInt().getZExtValue());
  };
  for (char &byte : bytes)
    byte = static_cast<char>(random());
  double unit = size / getRange(factors);
  for (; std::ssize(bytes) >= countBytes();
       bytes = bytes.drop_front(countBytes())) {
    drawHalf(&bytes[scale], unit / (book.empty() ? getRange(codes) : 256));
    // Either way, it centres the values.
    if (minimum)
      drawHalf(&bytes[*minimum], factors ? unit / 2 : -unit / 2);
  }
}
