//===- PortableMath.h - The same bits on every machine --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_PORTABLEMATH_H
#define RLX_SUPPORT_PORTABLEMATH_H

/// The C library's functions round differently from one version to the next.
/// These use only IEEE arithmetic, and are good to about 14 digits.
namespace rlx::portable {
/// The argument must be positive and finite.
double log2(double x);
/// Saturates at 2^-1000 and 2^1000.
double exp2(double x);
inline double pow(double base, double exponent) {
  return exp2(exponent * log2(base));
}
} // namespace rlx::portable

#endif // RLX_SUPPORT_PORTABLEMATH_H
