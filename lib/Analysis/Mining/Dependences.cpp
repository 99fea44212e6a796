//===- Dependences.cpp - Which ops must run before which ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dependences.h"

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Support/PostOrder.h"
#include "mlir/IR/RegionKindInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

Dependences::Dependences(const DataflowGraph &graph)
    : graph(graph), kinds(graph.size(), FusionKind::None), ranks(graph.size()) {
  bool isSorted = true;
  inputs.edges.reserve(graph.getNumEdges());
  inputs.starts.reserve(graph.size() + 1);
  inputs.starts.push_back(0);
  for (NodeId node = 0; node < graph.size(); ++node) {
    if (Operation *op = graph.getOp(node)) {
      if (op->getNumOperands() != 0)
        kinds[node] = getFusionKind(op);
      bool isFusible = kinds[node] != FusionKind::None;
      bool commutes = isFusible && isCommutative(op);
      for (auto [slot, value] : llvm::enumerate(graph.getOperands(node))) {
        OpOperand &operand = op->getOpOperand(slot);
        inputs.edges.push_back(
            {graph.getOwner(value), value,
             static_cast<uint16_t>(commutes && slot == 1 ? 0 : slot),
             isFusible && readsByRow(operand),
             operand.get().getParentBlock() == op->getBlock()});
      }
      addOrdering(op);
    }
    inputs.starts.push_back(inputs.edges.size());
    for (const Edge &edge : getInputs(node))
      isSorted &= edge.node < node;
  }
  invertInputs();
  if (isSorted)
    std::iota(ranks.begin(), ranks.end(), 0);
  else
    rankComponents();
}

void Dependences::addOrdering(Operation *op) {
  auto runAfter = [&](Operation *other) {
    if (!other || other == op)
      return;
    if (nodesByOp.empty())
      for (NodeId node = 0; node < graph.size(); ++node)
        nodesByOp[graph.getOp(node)] = node;
    if (auto found = nodesByOp.find(other); found != nodesByOp.end())
      inputs.edges.push_back({found->second, found->second});
  };
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    runAfter(use->get().getDefiningOp());
  });
  Block *block = op->getBlock();
  if (!mayHaveSSADominance(*block->getParent()))
    return;
  if (!isMemoryEffectFree(op))
    runAfter(std::exchange(lastEffects[block], op));
  else if (!isSpeculatable(op))
    runAfter(lastEffects.lookup(block));
  for (OpOperand &operand : op->getOpOperands())
    if (isUpdatedInPlace(operand))
      for (Operation *reader : operand.get().getUsers())
        runAfter(block->findAncestorOpInBlock(*reader));
}

void Dependences::invertInputs() {
  users.starts.assign(graph.size() + 1, 0);
  for (const Edge &edge : inputs.edges)
    ++users.starts[edge.node];
  std::partial_sum(users.starts.begin(), users.starts.end(),
                   users.starts.begin());
  // Filled from the back, so that each end becomes a start.
  users.edges.resize(inputs.edges.size());
  for (NodeId node = graph.size(); node-- > 0;)
    for (Edge edge : llvm::reverse(getInputs(node))) {
      NodeId source = std::exchange(edge.node, node);
      users.edges[--users.starts[source]] = edge;
    }
}

/// Kosaraju's algorithm, which finds the components last first.
void Dependences::rankComponents() {
  std::vector<NodeId> order;
  visitInPostOrder(
      graph.size(),
      [&](NodeId node) {
        return llvm::map_range(getInputs(node),
                               [](const Edge &edge) { return edge.node; });
      },
      [&](NodeId node) { order.push_back(node); });

  uint32_t rank = graph.size() + 1;
  std::vector<NodeId> pending;
  for (NodeId root : llvm::reverse(order)) {
    if (ranks[root] != 0)
      continue;
    ranks[root] = --rank;
    for (pending = {root}; !pending.empty();) {
      NodeId node = pending.back();
      pending.pop_back();
      for (const Edge &edge : getUsers(node)) {
        if (ranks[edge.node] == 0) {
          ranks[edge.node] = rank;
          pending.push_back(edge.node);
        }
        if (ranks[edge.node] == rank)
          kinds[node] = FusionKind::None;
      }
    }
  }
}
