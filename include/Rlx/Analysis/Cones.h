//===- Cones.h - Repeated cones and chains --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_CONES_H
#define RLX_ANALYSIS_CONES_H

#include "Rlx/Analysis/Dataflow.h"

namespace rlx {

struct MiningOptions {
  /// These bound the depth of a cone, and also the length of a motif.
  int64_t minDepth = 2;
  int64_t maxDepth = 6;
  int64_t minCount = 2;
  /// The rows to keep; 0 is all.
  int64_t top = 20;

  size_t countKept(size_t found) const {
    return top ? std::min<size_t>(top, found) : found;
  }
};

enum class Hint : uint8_t {
  Experts,
  Attention,
  ResidualLinear,
  LinearWithActivation,
  Matmul,
  Other,
};

/// What produces a node, up to some depth.
struct Cone {
  /// With its shared parts named, if it is longer than 4096 characters.
  std::string tree;
  /// The same, from a length that suits a table.
  std::string briefTree;
  int64_t depth;
  int64_t count;
  int64_t score;
  /// The lowest six roots.
  std::vector<int64_t> sites;
  Hint hint;
};

/// A chain in which each op but the last has one use.
struct Motif {
  std::vector<std::string> ops;
  int64_t count;
  int64_t score;
  /// The lowest four starts.
  std::vector<int64_t> sites;
};

/// The best rows, best first.
template <typename Row>
struct Ranking {
  std::vector<Row> rows;
  /// How many there are, those beyond `top` included.
  int64_t found = 0;
};

Ranking<Cone> mineCones(const DataflowGraph &graph,
                        const MiningOptions &options);
Ranking<Motif> mineMotifs(const DataflowGraph &graph,
                          const MiningOptions &options);

} // namespace rlx

#endif // RLX_ANALYSIS_CONES_H
