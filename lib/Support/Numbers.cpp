//===- Numbers.cpp - Numbers as reports print them ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Numbers.h"

#include <array>
#include <charconv>
#include <cmath>

template <typename... Format>
static std::string toChars(double value, Format... format) {
  // The longest double in fixed notation, with room for decimals.
  std::array<char, 400> text;
  return {text.data(),
          std::to_chars(text.begin(), text.end(), value, format...).ptr};
}

std::string rlx::withDecimals(double value, int decimals) {
  return toChars(value, std::chars_format::fixed, decimals);
}

std::string rlx::rounded(double value) {
  constexpr int mostDecimals = 9;
  int decimals = 0;
  double scaled = value;
  for (; scaled > 0 && scaled < 100 && decimals < mostDecimals; ++decimals)
    scaled *= 10;
  return withDecimals(value, decimals);
}

std::string rlx::gigabytes(double bytes, int decimals) {
  return withDecimals(bytes / 1e9, decimals) + " GB";
}

std::string rlx::shortest(double value) {
  bool isWhole = value == std::floor(value) && std::abs(value) < 0x1p63;
  return isWhole ? withDecimals(value, 0) : toChars(value);
}

std::string rlx::percent(double share) {
  if (share == 0 || share == 1)
    return shortest(100 * share) + "%";
  std::string text = withDecimals(100 * share);
  if (text == "0.0")
    return "under 0.1%";
  return text == "100.0" && share < 1 ? "over 99.9%" : text + "%";
}
