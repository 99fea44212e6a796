//===- NumberFormat.cpp - Number formats and their sizes ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/NumberFormat.h"

#include "Rlx/Support/Error.h"
#include "Rlx/Support/Limits.h"

#include <cmath>

using namespace rlx;

namespace {
struct ElementInfo {
  StringRef name;
  unsigned bits;
  ComputeClass unit;
  /// The usual encoding of its scales; none if it takes no scale.
  std::optional<Element> scale;
  /// The size of a block format's block; zero for other formats.
  unsigned blockValues = 0, blockBytes = 0;
};
} // namespace

static constexpr ElementInfo block(StringRef name, unsigned bits,
                                   unsigned values, unsigned bytes) {
  return {name, bits, ComputeClass::Int8, Element::F16, values, bytes};
}

// In the order of `Element`.
static constexpr ElementInfo elements[] = {
    {"f32", 32, ComputeClass::F32, {}},
    {"f16", 16, ComputeClass::BF16, {}},
    {"bf16", 16, ComputeClass::BF16, {}},
    {"i32", 32, ComputeClass::F32, {}},
    {"fp8", 8, ComputeClass::FP8, Element::F32},
    {"fp8e5m2", 8, ComputeClass::FP8, Element::F32},
    {"mxfp8", 8, ComputeClass::FP8, Element::E8M0},
    {"nvfp4", 4, ComputeClass::FP4, Element::FP8},
    {"mxfp4", 4, ComputeClass::FP4, Element::E8M0},
    {"fp4", 4, ComputeClass::BF16, Element::F32},
    {"nf4", 4, ComputeClass::BF16, Element::F32},
    {"int2", 2, ComputeClass::Int8, Element::F16},
    {"int3", 3, ComputeClass::Int8, Element::F16},
    {"int4", 4, ComputeClass::Int8, Element::F16},
    {"int5", 5, ComputeClass::Int8, Element::F16},
    {"int6", 6, ComputeClass::Int8, Element::F16},
    {"int8", 8, ComputeClass::Int8, Element::F16},
    {"e8m0", 8, ComputeClass::F32, {}},
    {"mxfp6e2m3", 6, ComputeClass::FP8, Element::E8M0},
    {"mxfp6e3m2", 6, ComputeClass::FP8, Element::E8M0},
    {"ternary", 2, ComputeClass::Int8, Element::BF16},
    // The sizes are those of the structs in ggml's src/ggml-common.h.
    block("q1_0", 1, 128, 18),
    block("q2_0", 2, 64, 18),
    block("q4_0", 4, 32, 18),
    block("q4_1", 4, 32, 20),
    block("q5_0", 5, 32, 22),
    block("q5_1", 5, 32, 24),
    block("q8_0", 8, 32, 34),
    block("q8_1", 8, 32, 36),
    block("q2_k", 2, 256, 84),
    block("q3_k", 3, 256, 110),
    block("q4_k", 4, 256, 144),
    block("q5_k", 5, 256, 176),
    block("q6_k", 6, 256, 210),
    block("q8_k", 8, 256, 292),
    block("iq1_s", 1, 256, 50),
    block("iq1_m", 1, 256, 56),
    block("iq2_xxs", 2, 256, 66),
    block("iq2_xs", 2, 256, 74),
    block("iq2_s", 2, 256, 82),
    block("iq3_xxs", 3, 256, 98),
    block("iq3_s", 3, 256, 110),
    block("iq4_nl", 4, 32, 18),
    block("iq4_xs", 4, 256, 136),
    block("tq1_0", 2, 256, 54),
    block("tq2_0", 2, 256, 66),
};
static_assert(std::size(elements) == static_cast<size_t>(Element::TQ2_0) + 1);

static const ElementInfo &infoOf(Element element) {
  return elements[static_cast<size_t>(element)];
}

StringRef rlx::stringify(Element element) { return infoOf(element).name; }

StringRef rlx::stringify(ComputeClass unit) {
  return getComputeClassNames()[static_cast<size_t>(unit)];
}

ArrayRef<StringRef> rlx::getZeroPointNames() {
  static constexpr StringRef names[] = {"none", "packed", "offset"};
  return names;
}

ArrayRef<StringRef> rlx::getComputeClassNames() {
  static constexpr StringRef names[] = {"f32", "bf16", "fp8", "fp4", "int8"};
  return names;
}

std::optional<Element> rlx::parseElement(StringRef name) {
  for (auto [index, info] : llvm::enumerate(elements))
    if (info.name == name)
      return static_cast<Element>(index);
  return std::nullopt;
}

static bool parseScaling(StringRef text, NumberFormat &format) {
  if (text.consume_front("block")) {
    format.scaling = Scaling::Block;
    auto [rows, columns] = text.split('x');
    return !rows.getAsInteger(10, format.tileRows) &&
           !columns.getAsInteger(10, format.tileColumns);
  }
  if (text.consume_front("g")) {
    format.scaling = Scaling::Group;
    return !text.getAsInteger(10, format.tileColumns);
  }
  format.scaling = text == "tensor"    ? Scaling::Tensor
                   : text == "channel" ? Scaling::Channel
                   : text == "token"   ? Scaling::Token
                                       : Scaling::None;
  return format.scaling != Scaling::None;
}

Expected<NumberFormat> NumberFormat::parse(StringRef spelling) {
  auto [name, scaling] = spelling.split('/');
  std::optional<Element> element = parseElement(name);
  if (!element) {
    SmallVector<StringRef> names;
    for (const ElementInfo &info : elements)
      if (info.name != stringify(Element::E8M0))
        names.push_back(info.name);
    return llvm::createStringError(unknownName("number format", name, names));
  }
  NumberFormat format{*element};
  if (spelling.contains('/') && !parseScaling(scaling, format))
    return llvm::createStringError(
        unknownName("scaling", scaling,
                    ArrayRef<StringRef>{"tensor", "channel", "token", "g<N>",
                                        "block<R>x<C>"}));
  if (Error error = format.verify())
    return error;
  return format;
}

std::string NumberFormat::str() const {
  std::string name = stringify(element).str();
  switch (scaling) {
  case Scaling::None:
    return name;
  case Scaling::Tensor:
    return name + "/tensor";
  case Scaling::Channel:
    return name + "/channel";
  case Scaling::Token:
    return name + "/token";
  case Scaling::Group:
    return name + "/g" + std::to_string(tileColumns);
  case Scaling::Block:
    return name + "/block" + std::to_string(tileRows) + "x" +
           std::to_string(tileColumns);
  }
  llvm_unreachable("unknown scaling");
}

Error NumberFormat::verify() const {
  auto fault = [&](const Twine &cause) {
    return llvm::createStringError(stringify(element) + " " + cause);
  };
  if (element == Element::E8M0)
    return fault("encodes only scales");
  if (!isQuantized() && scaling != Scaling::None)
    return fault("takes no scale");
  if (isBlockFormat() && scaling != Scaling::None)
    return fault("takes no scaling, since its blocks hold their own scales");
  if (scaling == Scaling::None && (scale || zeroPoint != ZeroPoint::None))
    return fault("has a scale type or zero point but no scaling");
  if (zeroPoint != ZeroPoint::None &&
      infoOf(element).unit != ComputeClass::Int8)
    return fault("takes no zero point");
  if (std::min(tileRows, tileColumns) < 1 ||
      std::max(tileRows, tileColumns) > limits::dimension)
    return fault("needs a group or block size from 1 to " +
                 Twine(limits::dimension));
  return Error::success();
}

unsigned NumberFormat::getBits() const { return infoOf(element).bits; }

bool NumberFormat::isQuantized() const {
  return infoOf(element).scale.has_value();
}

bool NumberFormat::isBlockFormat() const {
  return infoOf(element).blockValues != 0;
}

int64_t NumberFormat::getRowMultiple() const {
  if (isBlockFormat())
    return infoOf(element).blockValues;
  return scaling == Scaling::Group ? tileColumns : 1;
}

Element NumberFormat::getScaleElement() const {
  return scale.value_or(infoOf(element).scale.value_or(Element::F32));
}

bool NumberFormat::hasCodedScales() const {
  return getScaleElement() == Element::E8M0 ||
         getScaleElement() == Element::FP8;
}

int64_t NumberFormat::getGroupWidth(int64_t width) const {
  return scaling == Scaling::Group || scaling == Scaling::Block ? tileColumns
                                                                : width;
}

double NumberFormat::countScales(double rows, int64_t columns) const {
  switch (scaling) {
  case Scaling::None:
    return 0;
  case Scaling::Tensor:
    return 1;
  case Scaling::Channel:
  case Scaling::Token:
    return rows;
  case Scaling::Group:
  case Scaling::Block:
    return std::ceil(rows / static_cast<double>(tileRows)) *
           static_cast<double>(llvm::divideCeil(columns, tileColumns));
  }
  llvm_unreachable("unknown scaling");
}

double NumberFormat::getBytes(double rows, int64_t columns) const {
  if (const ElementInfo &info = infoOf(element); isBlockFormat())
    return rows * info.blockBytes *
           static_cast<double>(llvm::divideCeil(columns, info.blockValues));

  double bits = rows * static_cast<double>(columns) * getBits();
  if (scaling == Scaling::None)
    return bits / 8;

  unsigned scaleBits = infoOf(getScaleElement()).bits;
  unsigned zeroBits = zeroPoint == ZeroPoint::Packed   ? getBits()
                      : zeroPoint == ZeroPoint::Offset ? scaleBits
                                                       : 0;
  bits += countScales(rows, columns) * (scaleBits + zeroBits);
  // NVFP4 scales its FP8 scales by one f32.
  return bits / 8 + (element == Element::NVFP4 ? 4 : 0);
}

ComputeClass rlx::getComputeClass(const NumberFormat &activation,
                                  const NumberFormat &weight) {
  ComputeClass left = infoOf(activation.element).unit;
  ComputeClass right = infoOf(weight.element).unit;
  if (left == right || activation.getBits() > weight.getBits())
    return left;
  // Integers and floats of one width meet only at 16 bits.
  return activation.getBits() == weight.getBits() ? ComputeClass::BF16 : right;
}
