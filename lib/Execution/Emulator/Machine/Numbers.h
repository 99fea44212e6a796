//===- Numbers.h - Narrow floats, as GPUs compute with them ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_NUMBERS_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_NUMBERS_H

#include "llvm/ADT/bit.h"

#include <cstdint>

namespace rlx {

inline float widenBF16(uint16_t bits) {
  return llvm::bit_cast<float>(uint32_t{bits} << 16);
}
float widenF16(uint16_t bits);
float widenE4M3(uint8_t bits);
float widenE4M3Fnuz(uint8_t bits);

// These round once, to nearest even, and keep subnormals.
uint16_t roundToBF16(double number);
uint16_t roundToF16(double number);

/// `a * b + c` for factors of 16 bits. The sum is rounded to odd, so rounding
/// it again to 16 bits gives what one rounding would.
double multiplyAddToOdd(double a, double b, double c);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_NUMBERS_H
