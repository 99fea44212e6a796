//===- ResultError.cpp - How far results are from the reference -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "ResultError.h"

#include "Rlx/Support/Codes.h"
#include "Rlx/Support/Error.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/BitVector.h"

#include <cmath>
#include <map>

using namespace rlx;

namespace {
/// Reads the numbers of one type.
class Decoder {
public:
  static Expected<Decoder> get(StringRef type);

  size_t count(ArrayRef<char> bytes) const { return bytes.size() * 8 / bits; }
  double getValue(ArrayRef<char> bytes, size_t index) const {
    uint32_t code = getCode(bytes, index);
    return values.empty() ? llvm::bit_cast<float>(code) : values[code];
  }
  /// How far a quantizer's result moves if it rounds the other way.
  double getStep(ArrayRef<char> bytes, size_t index) const {
    return steps.empty() ? 0 : steps[getCode(bytes, index)];
  }

private:
  uint32_t getCode(ArrayRef<char> bytes, size_t index) const {
    uint32_t code = 0;
    std::memcpy(&code, &bytes[index * bits / 8], llvm::divideCeil(bits, 8));
    return (code >> (index * bits % 8)) &
           llvm::maskTrailingOnes<uint32_t>(bits);
  }

  unsigned bits = 0;
  /// By code. An f32 has no values, and only a quantized type has steps.
  std::vector<float> values, steps;
};

/// One result of the candidate and of the reference.
struct ResultPair {
  const Bundle::Buffer &buffer;
  ArrayRef<char> actual, expected;
};
} // namespace

/// For each value, the distance to the farther of its two neighbours.
static std::vector<float> listSteps(ArrayRef<float> values) {
  std::vector<float> steps;
  for (float value : values) {
    float below = 0, above = 0;
    for (float other : values) {
      float gap = std::abs(other - value);
      float &nearest = other < value ? below : above;
      if (std::isfinite(gap) && gap > 0 && (nearest == 0 || gap < nearest))
        nearest = gap;
    }
    steps.push_back(std::max(below, above));
  }
  return steps;
}

Expected<Decoder> Decoder::get(StringRef type) {
  std::optional<Element> element = parseElement(type.split('/').first);
  Decoder decoder;
  if (element && !NumberFormat{*element}.isBlockFormat())
    decoder.bits = NumberFormat{*element}.getBits();
  if (decoder.bits == 4 || decoder.bits == 8) {
    decoder.values = listCodeValues(*element);
    decoder.steps = listSteps(decoder.values);
  } else if (element == Element::BF16 || element == Element::F16) {
    for (uint32_t code = 0; code <= UINT16_MAX; ++code)
      decoder.values.push_back(
          llvm::APFloat(*getSemantics(*element), llvm::APInt(16, code))
              .convertToFloat());
  } else if (element != Element::F32) {
    return llvm::createStringError("cannot compare results of type " +
                                   abbreviate(type));
  }
  return decoder;
}

/// The rows of a matrix of i32 that differ.
static llvm::BitVector findOtherChoices(const ResultPair &ids) {
  size_t rows = std::clamp<int64_t>(
      ids.buffer.shape.empty() ? 1 : ids.buffer.shape.front(), 1,
      std::max<int64_t>(ids.buffer.bytes, 1));
  size_t stride = ids.expected.size() / rows;
  llvm::BitVector differs(rows);
  for (size_t row = 0; row < rows; ++row)
    differs[row] = ids.actual.slice(row * stride, stride) !=
                   ids.expected.slice(row * stride, stride);
  return differs;
}

/// `scales` and `skippedRows` may be null.
static Expected<double> compareValues(const ResultPair &result,
                                      const ResultPair *scales,
                                      const llvm::BitVector *skippedRows) {
  Expected<Decoder> codes = Decoder::get(result.buffer.type);
  if (!codes)
    return codes.takeError();
  Expected<Decoder> factors =
      Decoder::get(scales ? scales->buffer.type : "f32");
  if (!factors)
    return factors.takeError();
  size_t count = codes->count(result.expected);
  size_t groups = scales ? factors->count(scales->expected) : 0;
  double difference = 0, largest = 0;
  for (size_t at = 0; at < count; ++at) {
    double own = 1, other = 1;
    if (groups) {
      size_t group = at / llvm::divideCeil(count, groups);
      own = factors->getValue(scales->actual, group);
      other = factors->getValue(scales->expected, group);
    }
    double wanted = other * codes->getValue(result.expected, at);
    double gap = std::abs(own * codes->getValue(result.actual, at) - wanted);
    if (!std::isfinite(gap))
      return NAN;
    largest = std::max(largest, std::abs(wanted));
    if (skippedRows &&
        (*skippedRows)[at / llvm::divideCeil(count, skippedRows->size())])
      continue;
    double step =
        std::max(std::abs(own) * codes->getStep(result.actual, at),
                 std::abs(other) * codes->getStep(result.expected, at));
    difference = std::max(difference, gap - step);
  }
  // A reference of all zeros vouches for nothing.
  return largest > 0 ? difference / largest : NAN;
}

Expected<double> rlx::compareResults(const Bundle &bundle,
                                     const Results &actual,
                                     const Results &expected) {
  if (actual.size() != expected.size())
    return NAN;
  std::vector<ResultPair> pairs;
  for (auto [index, own, other] :
       llvm::zip_equal(bundle.results, actual, expected)) {
    if (own.size() != other.size())
      return NAN;
    pairs.push_back({bundle.buffers[index], own, other});
  }

  // A near tie may go either way, and then the routing weights differ too.
  double worst = 0;
  std::map<std::vector<int64_t>, llvm::BitVector> reroutedByShape;
  for (const ResultPair &pair : pairs) {
    if (pair.buffer.type != "i32")
      continue;
    const llvm::BitVector &rows = reroutedByShape[pair.buffer.shape] =
        findOtherChoices(pair);
    worst = std::max(worst, static_cast<double>(rows.count()) / rows.size());
  }

  for (ArrayRef<ResultPair> rest = pairs; !rest.empty();) {
    const ResultPair &pair = rest.consume_front();
    if (pair.buffer.type == "i32")
      continue;
    bool hasScales = !rest.empty() &&
                     rest.front().buffer.name == pair.buffer.name + ".scales";
    auto rerouted = reroutedByShape.find(pair.buffer.shape);
    Expected<double> error = compareValues(
        pair, hasScales ? &rest.consume_front() : nullptr,
        rerouted == reroutedByShape.end() ? nullptr : &rerouted->second);
    if (!error || std::isnan(*error))
      return error;
    worst = std::max(worst, *error);
  }
  return worst;
}
