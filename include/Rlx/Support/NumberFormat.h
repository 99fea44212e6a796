//===- NumberFormat.h - Number formats and their sizes --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_NUMBERFORMAT_H
#define RLX_SUPPORT_NUMBERFORMAT_H

#include "Rlx/Support/LLVM.h"

#include <cstdint>
#include <optional>
#include <string>

namespace rlx {

/// How one value is encoded.
enum class Element : uint8_t {
  F32,
  F16,
  BF16,
  I32,
  FP8, // E4M3
  FP8E5M2,
  MXFP8,
  NVFP4,
  MXFP4,
  FP4, // The two code books of bitsandbytes.
  NF4,
  Int2,
  Int3,
  Int4,
  Int5,
  Int6,
  Int8,
  E8M0, // A power of two; only for scales.
  MXFP6E2M3,
  MXFP6E3M2,
  Ternary, // -1, 0 or 1, with the codes of Int2.
  // The block formats of GGUF files. A block holds its own scales.
  Q1_0,
  Q2_0,
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q8_0,
  Q8_1,
  Q2_K,
  Q3_K,
  Q4_K,
  Q5_K,
  Q6_K,
  Q8_K,
  IQ1_S,
  IQ1_M,
  IQ2_XXS,
  IQ2_XS,
  IQ2_S,
  IQ3_XXS,
  IQ3_S,
  IQ4_NL,
  IQ4_XS,
  TQ1_0,
  TQ2_0,
};

/// Which values share a scale.
enum class Scaling : uint8_t { None, Tensor, Channel, Token, Group, Block };

/// What accompanies each scale: nothing, an integer as wide as an element, or
/// an offset as wide as the scale.
enum class ZeroPoint : uint8_t { None, Packed, Offset };

/// The arithmetic units of a device.
enum class ComputeClass : uint8_t { F32, BF16, FP8, FP4, Int8 };

StringRef stringify(Element element);
StringRef stringify(ComputeClass unit);
ArrayRef<StringRef> getZeroPointNames();
ArrayRef<StringRef> getComputeClassNames();
std::optional<Element> parseElement(StringRef name);

struct NumberFormat {
  Element element = Element::BF16;
  Scaling scaling = Scaling::None;
  /// The tile under one scale, for `Group` (one row) and `Block`.
  int64_t tileRows = 1;
  int64_t tileColumns = 1;
  /// The encoding of scales, if not the element's usual one.
  std::optional<Element> scale;
  ZeroPoint zeroPoint = ZeroPoint::None;

  /// Reads what `str` writes.
  static Expected<NumberFormat> parse(StringRef spelling);
  /// Such as `bf16` or `fp8/block128x128`; says nothing of how scales and zero
  /// points are stored.
  std::string str() const;
  /// Fails if the parts do not go together.
  Error verify() const;

  /// Without scales. For a block format, the width that its name gives.
  unsigned getBits() const;
  /// False for the formats that plain tensors have.
  bool isQuantized() const;
  /// Whether the values come in blocks that hold their own scales, as in
  /// `q4_k`. Such a format has no `scaling`.
  bool isBlockFormat() const;
  /// The width of a row must be a multiple of this: the size of a group, or of
  /// a block format's block, or else 1.
  int64_t getRowMultiple() const;
  /// `scale`, or else the usual one.
  Element getScaleElement() const;
  /// Whether a scale is a byte that stands for a float.
  bool hasCodedScales() const;
  /// How many values of a row of `width` share a scale.
  int64_t getGroupWidth(int64_t width) const;
  double countScales(double rows, int64_t columns) const;
  /// The size of a matrix, scales included.
  double getBytes(double rows, int64_t columns) const;

  bool operator==(const NumberFormat &) const = default;
};

/// The narrowest unit that can multiply these two as they are. A weight
/// narrower than the activation is widened in registers.
ComputeClass getComputeClass(const NumberFormat &activation,
                             const NumberFormat &weight);

} // namespace rlx

#endif // RLX_SUPPORT_NUMBERFORMAT_H
