//===- Dataflow.cpp - Any IR as a labelled graph --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Dataflow.h"

#include "Labels.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace rlx;

class DataflowGraph::Builder {
public:
  explicit Builder(DataflowGraph &graph) : graph(graph) {}

  void addNodes(Operation *op);
  void finish();

private:
  void addNode(Operation *op, const void *key, LabelId label);
  void addOperand(Value value);
  ValueId addLaterResult(NodeId owner, unsigned number);

  DataflowGraph &graph;
  Labeller labeller;
  /// The op or block argument of each node.
  std::vector<const void *> keys;
  /// The operands that have no number yet, by their place in the graph's list.
  std::vector<std::pair<size_t, Value>> unresolved;
  llvm::DenseMap<std::pair<LabelId, unsigned>, LabelId> laterLabels;
};

static const void *getKey(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getAsOpaquePointer();
}

static unsigned getResultNumber(Value value) {
  auto result = dyn_cast<OpResult>(value);
  return result ? result.getResultNumber() : 0;
}

// Most operands were defined just before. Finding them there spares a large
// graph a hash table of all values, which would not fit in the cache.
void DataflowGraph::Builder::addOperand(Value value) {
  constexpr size_t lookBack = 32;
  auto recent = llvm::reverse(ArrayRef(keys).take_back(lookBack));
  auto found = llvm::find(recent, getKey(value));
  if (found == recent.end() || getResultNumber(value) != 0)
    unresolved.emplace_back(graph.operands.size(), value);
  graph.operands.push_back(found.base() - keys.data() - 1);
}

void DataflowGraph::Builder::addNode(Operation *op, const void *key,
                                     LabelId label) {
  if (op)
    for (OpOperand &operand : op->getOpOperands())
      addOperand(operand.get());
  graph.starts.push_back(graph.operands.size());
  graph.ops.push_back(op);
  graph.valueLabels.push_back(label);
  keys.push_back(key);
}

void DataflowGraph::Builder::addNodes(Operation *op) {
  bool isNode = op->getNumResults() != 0 ||
                !(op->hasTrait<OpTrait::IsTerminator>() ||
                  (op->getNumOperands() == 0 &&
                   op->hasTrait<OpTrait::IsIsolatedFromAbove>()));
  if (isNode)
    addNode(op, op, labeller.intern(op));
  if (op->getNumRegions() == 0 || hasPayload(op))
    return;

  NodeId first = graph.size();
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      for (Value argument : block.getArguments())
        addNode(nullptr, argument.getAsOpaquePointer(),
                labeller.internArgument());
      for (Operation &inner : block)
        addNodes(&inner);
    }
  }
  if (auto dump = dyn_cast<GraphOp>(op))
    graph.parts.push_back({dump.getTitle().str(), first, graph.size() - first});
  else if (auto function = dyn_cast<FunctionOpInterface>(op);
           function && !function.isExternal())
    graph.parts.push_back(
        {function.getName().str(), first, graph.size() - first});
}

ValueId DataflowGraph::Builder::addLaterResult(NodeId owner, unsigned number) {
  auto [label, isNew] = laterLabels.try_emplace(
      {graph.getLabelId(owner), number}, graph.labels.size());
  if (isNew) {
    Label first = graph.getLabel(owner);
    graph.labels.push_back(
        {first.text + "#" + std::to_string(number), first.role});
  }
  graph.laterOwners.push_back(owner);
  graph.valueLabels.push_back(label->second);
  return graph.getNumValues() - 1;
}

void DataflowGraph::Builder::finish() {
  LabelId outside = labeller.internArgument();
  graph.labels = labeller.spell();
  if (unresolved.empty())
    return;
  llvm::DenseMap<const void *, std::optional<NodeId>> owners;
  for (Value value : llvm::make_second_range(unresolved))
    owners.try_emplace(getKey(value));
  for (NodeId node = 0, end = graph.size(); node < end; ++node)
    if (auto wanted = owners.find(keys[node]); wanted != owners.end())
      wanted->second = node;
  // What the roots take from outside is like an argument.
  for (Value value : llvm::make_second_range(unresolved)) {
    if (std::optional<NodeId> &owner = owners[getKey(value)]; !owner) {
      owner = graph.size();
      addNode(nullptr, nullptr, outside);
    }
  }

  llvm::DenseMap<Value, ValueId> later;
  for (auto [place, value] : unresolved) {
    ValueId id = owners[getKey(value)].value_or(0);
    if (unsigned number = getResultNumber(value)) {
      auto [entry, isNew] = later.try_emplace(value);
      id = entry->second = isNew ? addLaterResult(id, number) : entry->second;
    }
    graph.operands[place] = id;
  }
}

DataflowGraph::DataflowGraph(ArrayRef<Operation *> roots) : starts{0} {
  Builder builder(*this);
  for (Operation *root : roots)
    builder.addNodes(root);
  builder.finish();
}
