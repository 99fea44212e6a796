//===- SampleData.cpp - Seeded inputs for a bundle of one op --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SampleData.h"

#include "Rlx/Support/Codes.h"
#include "Rlx/Support/Error.h"
#include "llvm/ADT/APFloat.h"

#include <cmath>
#include <numeric>
#include <random>

using namespace rlx;
using llvm::APFloat;
using Random = std::mt19937_64;

/// Unset for a block format too, whose codes have no values of their own.
static std::optional<Element> findElement(StringRef type) {
  std::optional<Element> element = parseElement(type.split('/').first);
  return element && NumberFormat{*element}.isBlockFormat() ? std::nullopt
                                                           : element;
}

/// The encodings of a few thousand floats from `low` to `high`.
static std::vector<uint32_t> drawFloats(Element element, double low,
                                        double high, Random &random) {
  std::vector<uint32_t> codes(4096);
  for (uint32_t &code : codes) {
    APFloat value(std::lerp(low, high, std::ldexp(random(), -64)));
    bool isInexact = false;
    value.convert(*getSemantics(element), APFloat::rmNearestTiesToEven,
                  &isInexact);
    code = value.bitcastToAPInt().getZExtValue();
  }
  return codes;
}

/// The bytes that hold only finite codes.
static std::vector<uint32_t> listFiniteBytes(Element element) {
  std::vector<float> values = listCodeValues(element);
  std::vector<uint32_t> bytes;
  for (uint32_t byte = 0; byte <= UINT8_MAX; ++byte)
    if (std::isfinite(values[byte % values.size()]))
      bytes.push_back(byte);
  return bytes;
}

/// The caches are full, and their pages scattered as an engine's are.
static std::vector<int32_t> drawIndices(const Bundle::Buffer &buffer,
                                        const Step &step, Random &random) {
  std::vector<int32_t> indices(buffer.bytes / sizeof(int32_t));
  std::iota(indices.begin(), indices.end(), 0);
  int64_t run = step.rows / step.sequences;
  if (StringRef(buffer.name).ends_with(".pages"))
    llvm::shuffle(indices.begin(), indices.end(), random);
  else
    for (int32_t &row : indices)
      row = step.context - run + row % run;
  return indices;
}

/// What a scale brings to about 1: the largest code of the buffer before it.
static double findLargestCode(const Bundle &bundle, size_t scales) {
  std::optional<Element> element =
      scales ? findElement(bundle.buffers[scales - 1].type) : std::nullopt;
  return element && NumberFormat{*element}.getBits() <= 8
             ? getLargestValue(*element)
             : 1;
}

Expected<std::vector<char>> rlx::drawBuffer(const Bundle &bundle,
                                            size_t index) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  StringRef name = buffer.name;
  Random random(index);
  std::vector<char> bytes(buffer.bytes);
  if (name.ends_with(".positions") || name.ends_with(".pages")) {
    std::vector<int32_t> indices = drawIndices(buffer, bundle.step, random);
    std::copy_n(reinterpret_cast<char *>(indices.data()),
                indices.size() * sizeof(int32_t), bytes.begin());
    return bytes;
  }

  std::optional<Element> element = findElement(buffer.type);
  if (!element || element == Element::I32)
    return llvm::createStringError("cannot make data for " + name +
                                   ", of type " + abbreviate(buffer.type));
  unsigned bits = NumberFormat{*element}.getBits();
  bool isScaled = StringRef(buffer.type).contains('/');
  std::vector<uint32_t> codes;
  if (isScaled && bits <= 8)
    codes = listFiniteBytes(*element);
  else if (!getSemantics(*element))
    codes = {0, 1, 2, 3}; // Zero points that every width has.
  else if (double unit = 1 / findLargestCode(bundle, index);
           name.ends_with(".scales"))
    codes = drawFloats(*element, unit / 2, 2 * unit, random);
  else if (name.ends_with(".global_scale") || element == Element::E8M0)
    codes = drawFloats(*element, 0.5, 2, random);
  else
    codes = drawFloats(*element, -1, 1, random);

  size_t width = llvm::divideCeil(bits, 8);
  for (size_t at = 0; at + width <= bytes.size(); at += width)
    std::memcpy(&bytes[at], &codes[random() % codes.size()], width);
  return bytes;
}

Expected<double> rlx::compareBuffers(StringRef type, ArrayRef<char> actual,
                                     ArrayRef<char> expected) {
  std::optional<Element> element = parseElement(type);
  if (!element || NumberFormat{*element}.isQuantized() ||
      !getSemantics(*element))
    return llvm::createStringError("cannot compare results of type " +
                                   abbreviate(type));
  unsigned bits = NumberFormat{*element}.getBits();
  auto decode = [&](const char &first) {
    uint32_t code = 0;
    std::memcpy(&code, &first, bits / 8);
    return APFloat(*getSemantics(*element), llvm::APInt(bits, code))
        .convertToDouble();
  };
  double difference = 0, largest = 0;
  for (size_t at = 0; at + bits / 8 <= expected.size(); at += bits / 8) {
    double wanted = decode(expected[at]);
    double gap = std::abs(decode(actual[at]) - wanted);
    if (!std::isfinite(gap))
      return NAN;
    difference = std::max(difference, gap);
    largest = std::max(largest, std::abs(wanted));
  }
  // A reference of all zeros vouches for nothing.
  return largest > 0 ? difference / largest : NAN;
}
