//===- Choice.h - Workloads, and the variants that run them ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_CHOICE_H
#define RLX_DISPATCH_CHOICE_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "Rlx/Support/NumberFormat.h"

#include <array>
#include <variant>

namespace rlx {

/// Three bands, each the binary logarithm of a size.
using Bucket = std::array<uint8_t, 3>;
std::string stringify(Bucket bucket);

/// What a variant is chosen for.
struct Workload {
  enum class Kind : uint8_t {
    Matmul,
    Attention,
    /// Attention in which many heads share each key, or keys are chosen.
    Latent,
    Recurrence
  };
  /// Tells apart the ops of the last two kinds, which have keys of their own.
  enum class Mechanism : uint8_t {
    LatentAttention,
    SparseAttention,
    Mamba1,
    Mamba2,
    GatedDelta,
    KimiDelta,
    Lightning
  };
  Kind kind;
  /// m, k and n; or sequences times heads, queries per sequence, and 0.
  std::array<int64_t, 3> shape;
  /// For attention, these are the formats of the queries and the KV cache,
  /// whose place a recurrence's state takes.
  NumberFormat activation, weight;
  /// The head sizes of keys and values. The tuning cache is not keyed by them.
  std::array<int64_t, 2> headDims{};
  /// Whether the weight is k x n. The tuning cache is not keyed by this either.
  bool isWeightByColumns = false;
  /// Whether it is one expert of a grouped GEMM, and m its share of the tokens.
  bool isExpert = false;
  Mechanism mechanism = Mechanism::LatentAttention;
  /// The head sizes of keys and values once latents are expanded; 0 if they
  /// cannot be.
  std::array<int64_t, 2> expandedDims{};
  /// Whether values are more than the start of their keys.
  bool hasOwnValues = false;
  bool hasAlibi = false;

  /// `matmul` for f32, and otherwise such as `matmul_bf16_int4/g128`. That of
  /// an expert starts with `experts` instead.
  std::string getOpToken() const;
  Bucket getBucket() const;
  bool isF32() const;
  /// The 16-bit type in which a matrix unit takes both operands, if one does.
  std::optional<Element> getHalfType() const;

  bool operator==(const Workload &) const = default;
};

/// The kind of an op token, if it is one.
std::optional<Workload::Kind> parseOpToken(StringRef token);

/// A block computes m x n of the result, k at a time.
struct BlockTile {
  int64_t m, n, k;
};

/// Each thread sums `threadM x threadN` results in f32.
struct TiledChoice {
  BlockTile block;
  int64_t threadM, threadN, threadsX, threadsY;
};

/// Each warp streams `rows` rows of the weight.
struct GemvChoice {
  int64_t rows, warps;
};

/// A grid of warps feeds the matrix unit from `stages` tiles in shared memory.
struct MmaChoice {
  BlockTile block;
  int64_t warpsM, warpsN, stages;
};

/// Any other variant, by its token.
struct NamedChoice {
  StringRef token;
};

struct Choice : std::variant<TiledChoice, GemvChoice, MmaChoice, NamedChoice> {
  using variant::variant;

  /// Fails for a token that is unknown, or breaks a rule of all targets.
  static Expected<Choice> parse(StringRef token);
  std::string str() const;
  /// The numbers in its token.
  SmallVector<int64_t> getParameters() const;
  Workload::Kind getKind() const;
  bool is(StringRef token) const {
    const auto *named = std::get_if<NamedChoice>(this);
    return named && named->token == token;
  }
};

/// Why the choice cannot run this very shape here; empty if it can.
std::string findObstacle(const Choice &choice, const Workload &workload,
                         const TargetInfo &target, bool allowsLibraryCalls);

/// The fewest values that a lane can take, if one warp is to span a head.
int64_t getShortestPiece(int64_t headDim, const TargetInfo &target);

/// How many ways `metal_sgemm:simd64_splitk` splits this shape; 0 if it cannot.
int64_t countMetalSplits(const Workload &workload);

} // namespace rlx

#endif // RLX_DISPATCH_CHOICE_H
