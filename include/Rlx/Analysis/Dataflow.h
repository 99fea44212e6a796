//===- Dataflow.h - Any IR as a labelled graph ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_DATAFLOW_H
#define RLX_ANALYSIS_DATAFLOW_H

#include "Rlx/Dialect/RlxAttributes.h"
#include "mlir/IR/Operation.h"

namespace rlx {

/// Ops and block arguments count from 0, in the order in which they print.
using NodeId = uint32_t;
/// A node's first result has the node's number; other results follow the nodes.
using ValueId = uint32_t;
using LabelId = uint32_t;

/// What ops that do the same have in common.
struct Label {
  /// No two labels of a graph have the same.
  std::string text;
  Role role = Role::Other;
};

/// Leaves out terminators, what only holds other ops, and the bodies of ops
/// with a cost model, which belong to their labels.
class DataflowGraph {
public:
  explicit DataflowGraph(ArrayRef<mlir::Operation *> roots);

  NodeId size() const { return ops.size(); }
  ValueId getNumValues() const { return valueLabels.size(); }
  size_t getNumEdges() const { return operands.size(); }
  /// Null for a block argument.
  mlir::Operation *getOp(NodeId node) const { return ops[node]; }
  NodeId getOwner(ValueId value) const {
    return value < size() ? value : laterOwners[value - size()];
  }
  ArrayRef<ValueId> getOperands(NodeId node) const {
    return {operands.data() + starts[node], starts[node + 1] - starts[node]};
  }
  LabelId getLabelId(ValueId value) const { return valueLabels[value]; }
  const Label &getLabel(ValueId value) const {
    return labels[valueLabels[value]];
  }
  ArrayRef<Label> getLabels() const { return labels; }

  /// A graph of a dump, or a function.
  struct Part {
    std::string name;
    NodeId first;
    NodeId size;
  };
  ArrayRef<Part> getParts() const { return parts; }

private:
  class Builder;

  std::vector<mlir::Operation *> ops;
  std::vector<uint32_t> starts;
  std::vector<ValueId> operands;
  std::vector<NodeId> laterOwners;
  std::vector<LabelId> valueLabels;
  std::vector<Label> labels;
  std::vector<Part> parts;
};

} // namespace rlx

#endif // RLX_ANALYSIS_DATAFLOW_H
