//===- Problem.h - What a timing table times ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CALIBRATION_PROBLEM_H
#define RLX_CALIBRATION_PROBLEM_H

#include "Rlx/Support/NumberFormat.h"
#include "llvm/ADT/SmallVector.h"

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
/// `name` must be that of one of them.
Operands getTableFormat(StringRef name);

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

/// The delta rule over the `tokens` that each sequence adds.
struct DeltaShape {
  double sequences, tokens;
  double keyHeads, heads, keyDim, valueDim;
  /// Of one element of the state.
  double stateBytes = 4;
};

/// Causal attention of MLA, without its projections.
struct LatentShape {
  double sequences;
  /// Of each sequence. The keys include the tokens of the queries.
  double queries, keys;
  double heads, keyDim, valueDim;

  double countPairs() const {
    return sequences * queries * (keys - (queries - 1) / 2);
  }
};
/// One kernel of attention to the keys that an indexer selects. The heads and
/// their sizes are those of that kernel.
struct SparseShape : LatentShape {
  double selected;
};

struct LinkShape {
  double ranks;
  /// Of one rank's larger buffer.
  double bytes;
};
/// As an engine does it, with kernels of its own for small sizes.
struct AllReduceShape : LinkShape {};
/// As NCCL does it.
struct CollectiveShape : LinkShape {};

/// Sending the `tokens` of each rank to their experts, or the results back.
struct ExchangeShape {
  double tokens, hidden, topK;
  /// Over all of the `ranks` that divide them.
  double experts, ranks;
};

/// In the order of the shapes of a `Problem`.
enum class TimedOp : uint8_t {
  Gemm,
  Decode,
  Prefill,
  Experts,
  GatedDelta,
  Latent,
  Sparse,
  AllReduce,
  Collective,
  Exchange
};
inline constexpr StringRef timedOpNames[] = {"gemm",
                                             "decode_attention",
                                             "prefill_attention",
                                             "experts",
                                             "gated_delta",
                                             "latent_attention",
                                             "sparse_attention",
                                             "all_reduce",
                                             "collectives",
                                             "deepep"};
inline StringRef stringify(TimedOp op) {
  return timedOpNames[static_cast<size_t>(op)];
}

/// Some tables time several kernels, which share a formula but no constants.
enum class TimedKernel : uint8_t {
  Only,
  Decode,
  Prefill,
  /// Over the latents, and not over keys and values expanded from them.
  AbsorbedPrefill,
  Indexer,
  TopK,
  Attention,
  Vllm,
  Sglang,
  AllReduce,
  AllGather,
  ReduceScatter,
  AllToAll,
  DispatchLowLatency,
  CombineLowLatency,
  DispatchNormal,
  CombineNormal
};
/// Empty for `Only`.
StringRef stringify(TimedKernel kernel);
/// Empty for an op that has only one.
ArrayRef<TimedKernel> getTimedKernels(TimedOp op);
SmallVector<StringRef> getTimedKernelNames(TimedOp op);

struct Problem {
  std::variant<GemmShape, DecodeShape, PrefillShape, ExpertsShape, DeltaShape,
               LatentShape, SparseShape, AllReduceShape, CollectiveShape,
               ExchangeShape>
      shape;
  Operands operands;
  TimedKernel kernel = TimedKernel::Only;

  TimedOp getOp() const { return static_cast<TimedOp>(shape.index()); }
};

} // namespace rlx

#endif // RLX_CALIBRATION_PROBLEM_H
