//===- Mutator.cpp - Mutations that keep a text well formed ---------------===//
// SPDX-License-Identifier: Apache-2.0

// Nearly all of libFuzzer's own mutations stop at the syntax of JSON, TOML or
// MLIR. Whole numbers, strings and lines get as far as the meaning.

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/StringExtras.h"

#include <random>

using namespace rlx;
using Random = std::minstd_rand;

static constexpr StringRef edgeValues[] = {
    "0", "1", "2", "3", "7", "16", "33", "-1", "0.5", "1e-320", "1e-40", "1e40",
    "1e308", "null", "true", "[]", "{}", "\"\"",
    // Random bytes are seldom UTF-8.
    "é", "\"é𝛑\"",
    // At the limits, and at the ends of integer types.
    "16777216", "1073741824", "2147483647", "4294967296", "281474976710656",
    "2305843009213693952", "9223372036854775807", "18446744073709551615"};

static bool isInNumber(char c) { return llvm::isDigit(c) || c == '.'; }
static bool isInName(char c) {
  return llvm::isAlnum(c) || StringRef("_./*-").contains(c);
}
static bool isInLine(char c) { return c != '\n' && c != '\f'; }

/// A run of such characters; empty if there is none after a random place.
static StringRef pick(StringRef text, bool (*belongs)(char), Random &random) {
  size_t start = random() % (text.size() + 1);
  while (start > 0 && belongs(text[start - 1]))
    --start;
  return text.drop_front(start).drop_until(belongs).take_while(belongs);
}

/// Writes `text` with `part` of it replaced, and returns the size.
static size_t replace(StringRef text, StringRef part, const Twine &with,
                      uint8_t *out, size_t capacity) {
  size_t start = part.data() - text.data();
  std::string result =
      (text.take_front(start) + with + text.drop_front(start + part.size()))
          .str();
  return std::copy_n(result.begin(), std::min(result.size(), capacity), out) -
         out;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t capacity, unsigned seed) {
  Random random(seed);
  StringRef text = llvm::toStringRef(ArrayRef(data, size));
  auto mutate = [&](bool (*belongs)(char), StringRef with) {
    return replace(text, pick(text, belongs, random), with, data, capacity);
  };
  switch (random() % 6) {
  case 0:
  case 1:
    return mutate(isInNumber, edgeValues[random() % std::size(edgeValues)]);
  case 2:
    return mutate(isInName, pick(text, isInName, random));
  case 3:
    return mutate(isInLine, "");
  default:
    return LLVMFuzzerMutate(data, size, capacity);
  }
}

/// Adds a line of the second input to the first, or takes a name from it.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *first,
                                            size_t firstSize,
                                            const uint8_t *second,
                                            size_t secondSize, uint8_t *out,
                                            size_t capacity, unsigned seed) {
  Random random(seed);
  StringRef text = llvm::toStringRef(ArrayRef(first, firstSize));
  StringRef other = llvm::toStringRef(ArrayRef(second, secondSize));
  if (random() % 3 == 0)
    return replace(text, pick(text, isInName, random),
                   pick(other, isInName, random), out, capacity);
  return replace(text, pick(text, isInLine, random).take_front(0),
                 pick(other, isInLine, random) + "\n", out, capacity);
}

// NOLINTEND(readability-identifier-naming)
