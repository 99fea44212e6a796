//===- Problem.h - What a timing table times ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CALIBRATION_PROBLEM_H
#define RLX_CALIBRATION_PROBLEM_H

#include "Rlx/Support/NumberFormat.h"

#include <variant>

namespace rlx {

/// The formats of a product's operands, as far as its time depends on them.
struct Operands {
  /// As the tables spell it; empty for a pair that no table has.
  StringRef name;
  /// Per element, scales included. Attention's "weight" is its cache.
  double weightBytes = 2;
  double inputBytes = 2;
  ComputeClass unit = ComputeClass::BF16;

  static Operands get(const NumberFormat &weight, const NumberFormat &input);
  bool hasQuantizedInput() const { return inputBytes < 2; }
};

/// Those that tables can name.
ArrayRef<Operands> getTableFormats();

// Sizes are of one rank, and doubles since their products outgrow an integer.

struct GemmShape {
  double m, n, k;
};

struct AttentionShape {
  double sequences;
  /// The tokens of each sequence, including those of this step.
  double tokens;
  double heads, kvHeads, headDim;
  /// 0 for none.
  double window;

  double getVisibleKeys() const {
    return window > 0 ? std::min(window, tokens) : tokens;
  }
};
/// One query for each sequence.
struct DecodeShape : AttentionShape {};
/// Causal, from an empty cache.
struct PrefillShape : AttentionShape {};

enum class Routing : uint8_t { Balanced, Uniform, PowerLaw101, PowerLaw12 };
inline constexpr StringRef routingNames[] = {"balanced", "uniform",
                                             "power_law_1.01", "power_law_1.2"};

/// The choice of experts and their three matrices, on the busiest rank.
struct ExpertsShape {
  double tokens, hidden, inter, topK;
  /// Over all of the `ranks` that divide them.
  double experts, ranks;
  Routing routing;
};

/// In the order of the shapes of a `Problem`.
enum class TimedOp : uint8_t { Gemm, Decode, Prefill, Experts };
inline constexpr StringRef timedOpNames[] = {"gemm", "decode_attention",
                                             "prefill_attention", "experts"};
inline StringRef stringify(TimedOp op) {
  return timedOpNames[static_cast<size_t>(op)];
}

struct Problem {
  std::variant<GemmShape, DecodeShape, PrefillShape, ExpertsShape> shape;
  Operands operands;

  TimedOp getOp() const { return static_cast<TimedOp>(shape.index()); }
};

} // namespace rlx

#endif // RLX_CALIBRATION_PROBLEM_H
