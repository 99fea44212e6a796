//===- SampleData.cpp - Seeded inputs for a candidate ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SampleData.h"

#include "Rlx/Support/Codes.h"
#include "Rlx/Support/Error.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/DenseSet.h"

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

/// What a scale brings to about 1: the largest code of the buffer before it.
static double findLargestCode(const Bundle &bundle, size_t scales) {
  std::optional<Element> element =
      scales ? findElement(bundle.buffers[scales - 1].type) : std::nullopt;
  return element && NumberFormat{*element}.getBits() <= 8
             ? getLargestValue(*element)
             : 1;
}

static Error cannotDraw(const Bundle::Buffer &buffer) {
  return llvm::createStringError("cannot make data for " + buffer.name +
                                 ", of type " + abbreviate(buffer.type));
}

Expected<std::vector<char>> rlx::drawValues(const Bundle &bundle,
                                            size_t index) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  StringRef name = buffer.name;
  Random random(index);
  std::vector<char> bytes(buffer.bytes);
  std::optional<Element> element = findElement(buffer.type);
  if (!element)
    return cannotDraw(buffer);
  // Small matrices keep the product of two projections within an f16.
  bool isWeight = buffer.kind == Bundle::Kind::Weight;
  bool isMatrix = buffer.shape.size() > 1 && buffer.shape.front() > 1;
  double size =
      isWeight && (isMatrix || name.ends_with(".scales")) ? 1.0 / 16 : 1;
  unsigned bits = NumberFormat{*element}.getBits();
  bool isScaled = StringRef(buffer.type).contains('/');
  std::vector<uint32_t> codes;
  if (isScaled && bits <= 8)
    codes = listFiniteBytes(*element);
  else if (!getSemantics(*element))
    codes = {0, 1, 2, 3}; // Zero points that every width has.
  else if (double unit = size / findLargestCode(bundle, index);
           name.ends_with(".scales"))
    codes = drawFloats(*element, unit / 2, 2 * unit, random);
  else if (name.ends_with(".global_scale") || element == Element::E8M0)
    codes = drawFloats(*element, 0.5, 2, random);
  else
    codes = drawFloats(*element, -size, size, random);

  size_t width = llvm::divideCeil(bits, 8);
  for (size_t at = 0; at + width <= bytes.size(); at += width)
    std::memcpy(&bytes[at], &codes[random() % codes.size()], width);
  return bytes;
}

/// The numbers of a row differ. Real routers have favourites, so the first
/// number is four times as likely as the last.
static void drawChoices(MutableArrayRef<int32_t> indices, size_t width,
                        int64_t limit, Random &random) {
  constexpr double skew = 4;
  llvm::DenseSet<int64_t> taken;
  for (auto [at, index] : llvm::enumerate(indices)) {
    if (at % width == 0)
      taken.clear();
    // The first is 0, so that the first rank has work however few the tokens.
    do {
      double share = at == 0 ? 0 : std::ldexp(random(), -64);
      double place = -std::log1p(share / skew - share) / std::log(skew);
      index = std::min<int64_t>(place * limit, limit - 1);
    } while (!taken.insert(index).second);
  }
}

Expected<std::vector<char>> rlx::drawIndices(const Bundle &bundle, size_t index,
                                             const TuningPlan::Shape &shape,
                                             uint64_t seed) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  StringRef name = buffer.name;
  Random random(seed);
  std::vector<int32_t> indices(buffer.bytes / sizeof(int32_t));
  auto limit = shape.indexLimits.find(name);
  int64_t width = buffer.shape.empty() ? 0 : buffer.shape.back();
  if (name.ends_with(".pages") || name.ends_with(".slots")) {
    // They are scattered, as an engine's are.
    std::iota(indices.begin(), indices.end(), 0);
    llvm::shuffle(indices.begin(), indices.end(), random);
  } else if (name.ends_with(".positions")) {
    // The caches are full.
    int64_t run = bundle.step.rows / bundle.step.sequences;
    for (auto [row, position] : llvm::enumerate(indices))
      position = bundle.step.context - run + row % run;
  } else if (limit != shape.indexLimits.end() && width > 0 &&
             width <= limit->second) {
    drawChoices(indices, width, limit->second, random);
  } else if (!name.ends_with("_rank")) {
    return cannotDraw(buffer);
  }
  std::vector<char> bytes(buffer.bytes);
  std::copy_n(reinterpret_cast<char *>(indices.data()),
              indices.size() * sizeof(int32_t), bytes.begin());
  return bytes;
}
