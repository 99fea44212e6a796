//===- Dependences.h - Which ops must run before which --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_DEPENDENCES_H
#define RLX_LIB_ANALYSIS_MINING_DEPENDENCES_H

#include "Rlx/Analysis/Dataflow.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace rlx {

/// The edges of a dataflow graph in both directions, with those that only order
/// ops: side effects, values that regions capture, and updates in place.
class Dependences {
public:
  explicit Dependences(const DataflowGraph &graph);

  struct Edge {
    /// At the other end.
    NodeId node;
    ValueId value;
    /// The operand's number; 0 for both of a commutative op's.
    uint16_t slot = 0;
    /// Whether it may lie within a fused region, as far as its user goes.
    bool isByRow = false;
    bool isLocal = true;
  };

  /// A node's operands come first, in order.
  ArrayRef<Edge> getInputs(NodeId node) const { return inputs.of(node); }
  ArrayRef<Edge> getUsers(NodeId node) const { return users.of(node); }
  /// `None` also for an op on a cycle.
  FusionKind getKind(NodeId node) const { return kinds[node]; }
  /// Never falls along an edge.
  uint32_t getRank(NodeId node) const { return ranks[node]; }

  const DataflowGraph &graph;

private:
  struct EdgeLists {
    std::vector<uint32_t> starts;
    std::vector<Edge> edges;

    ArrayRef<Edge> of(NodeId node) const {
      return {edges.data() + starts[node], starts[node + 1] - starts[node]};
    }
  };

  void addOrdering(mlir::Operation *op);
  void invertInputs();
  void rankComponents();

  EdgeLists inputs, users;
  std::vector<FusionKind> kinds;
  std::vector<uint32_t> ranks;
  llvm::DenseMap<mlir::Block *, mlir::Operation *> lastEffects;
  /// Filled on first need.
  llvm::DenseMap<mlir::Operation *, NodeId> nodesByOp;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_DEPENDENCES_H
