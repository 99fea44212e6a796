//===- Numbers.cpp - Narrow floats, as GPUs compute with them -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Numbers.h"

#include <algorithm>
#include <cmath>

using namespace rlx;

static double getPowerOfTwo(int exponent) {
  return llvm::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// The value of a finite code.
template <int Bits, int FractionBits, int Bias>
static float widen(uint32_t code) {
  int exponent = static_cast<int>(code % (1U << (Bits - 1)) >> FractionBits);
  uint32_t significand = code % (1U << FractionBits) | (exponent != 0)
                                                           << FractionBits;
  auto magnitude = static_cast<float>(
      significand * getPowerOfTwo(std::max(exponent, 1) - Bias - FractionBits));
  return code >> (Bits - 1) ? -magnitude : magnitude;
}

float rlx::widenF16(uint16_t bits) {
  if ((bits & 0x7C00) != 0x7C00)
    return widen<16, 10, 15>(bits);
  return (bits & 0x3FF) != 0 ? NAN : bits >> 15 ? -INFINITY : INFINITY;
}

float rlx::widenE4M3(uint8_t bits) {
  return (bits & 0x7F) == 0x7F ? NAN : widen<8, 3, 7>(bits);
}

float rlx::widenE4M3Fnuz(uint8_t bits) {
  return bits == 0x80 ? NAN : widen<8, 3, 8>(bits);
}

template <int FractionBits, int Bias>
static uint16_t roundTo16Bits(double number) {
  constexpr int64_t infinity = 0x7FFF >> FractionBits << FractionBits;
  if (std::isnan(number))
    return 0x7FFF;
  double magnitude = std::min(std::abs(number), getPowerOfTwo(Bias + 1));
  int exponent = std::max(
      static_cast<int>(llvm::bit_cast<uint64_t>(magnitude) >> 52) - 1023,
      1 - Bias);
  // The leading one, and a carry, add to the exponent's field.
  int64_t code =
      (int64_t{exponent + Bias - 1} << FractionBits) +
      std::llrint(magnitude * getPowerOfTwo(FractionBits - exponent));
  return std::min(code, infinity) | std::signbit(number) << 15;
}

uint16_t rlx::roundToBF16(double number) {
  return roundTo16Bits<7, 127>(number);
}

uint16_t rlx::roundToF16(double number) {
  return roundTo16Bits<10, 15>(number);
}

double rlx::multiplyAddToOdd(double a, double b, double c) {
  // The product is exact, and Knuth's two-sum gives the error of the sum.
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || error == 0 || llvm::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}
