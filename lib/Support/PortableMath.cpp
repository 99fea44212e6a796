//===- PortableMath.cpp - The same bits on every machine ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/PortableMath.h"

#include <algorithm>
#include <cmath>
#include <numbers>

using namespace rlx;

double portable::log2(double x) {
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);
  if (mantissa < std::numbers::sqrt2 / 2) {
    mantissa *= 2;
    --exponent;
  }
  // The series of 2 artanh(z).
  double z = (mantissa - 1) / (mantissa + 1), sum = 0;
  for (int n = 17; n > 0; n -= 2)
    sum = sum * z * z + 1.0 / n;
  return exponent + 2 * z * sum * std::numbers::log2e;
}

double portable::exp2(double x) {
  x = std::clamp(x, -1000.0, 1000.0);
  double whole = std::floor(x + 0.5);
  double rest = (x - whole) * std::numbers::ln2, sum = 1;
  for (int n = 11; n > 0; --n)
    sum = 1 + sum * rest * (1.0 / n);
  return std::ldexp(sum, static_cast<int>(whole));
}
