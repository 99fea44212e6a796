//===- FoldLayers.cpp - One layer for each kind of layer ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "FoldLayers.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Rlx/Support/Limits.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <map>

using namespace mlir;
using namespace rlx;

namespace {
/// The ops of each layer of a function.
class LayerTable {
public:
  explicit LayerTable(Block &body);

  /// Equal for layers that cost the same. Empty for one that shares a weight or
  /// a cache, or trades values with any layer but its neighbours.
  using Signature = std::vector<const void *>;
  Signature getSignature(int64_t layer) const;

  std::vector<SmallVector<Operation *>> ops;

private:
  bool isSelfContained(int64_t layer) const;
  /// How far the op's layer is from this one; 0 if it is in none.
  int64_t getDistance(Operation *op, int64_t layer) const {
    return std::abs(layers.lookup_or(op, layer) - layer);
  }

  DenseMap<Operation *, int64_t> layers;
  DenseMap<StringAttr, int64_t> paramsByName;
};
} // namespace

LayerTable::LayerTable(Block &body) {
  for (Operation &op : body) {
    if (auto param = dyn_cast<ParamOp>(op))
      ++paramsByName[param.getNameAttr()];
    // A view has no site of its own.
    int64_t layer = isa<SplitOp>(op)
                        ? layers.lookup_or(op.getOperand(0).getDefiningOp(), -1)
                        : getLayer(&op).value_or(-1);
    if (layer < 0 || layer >= limits::layers)
      continue;
    layers[&op] = layer;
    ops.resize(std::max<size_t>(ops.size(), layer + 1));
    ops[layer].push_back(&op);
  }
}

bool LayerTable::isSelfContained(int64_t layer) const {
  auto isUsedWithin = [&](Value value, int64_t distance) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      return getDistance(user, layer) <= distance;
    });
  };
  auto isOwn = [&](Value value) {
    if (auto param = value.getDefiningOp<ParamOp>())
      return paramsByName.lookup(param.getNameAttr()) == 1 &&
             param->hasOneUse();
    if (isa<SequenceStateType, WeightType>(value.getType()))
      return isUsedWithin(value, 0);
    return !layers.contains(value.getDefiningOp()) ||
           (getDistance(value.getDefiningOp(), layer) <= 1 &&
            isUsedWithin(value, 1));
  };
  return llvm::all_of(ops[layer], [&](Operation *op) {
    return op->getNumRegions() == 0 && llvm::all_of(op->getOperands(), isOwn) &&
           llvm::all_of(op->getResults(), isOwn);
  });
}

LayerTable::Signature LayerTable::getSignature(int64_t layer) const {
  Signature signature;
  if (!isSelfContained(layer))
    return signature;
  auto addOp = [&](Operation *op) {
    signature.push_back(op->getName().getAsOpaquePointer());
    for (NamedAttribute attribute : op->getAttrDictionary()) {
      if (auto param = dyn_cast<ParamOp>(op);
          param && llvm::is_contained(
                       {param.getNameAttrName(), param.getStoredAttrName()},
                       attribute.getName()))
        continue;
      auto site = dyn_cast<SiteAttr>(attribute.getValue());
      signature.push_back(attribute.getName().getAsOpaquePointer());
      signature.push_back(
          (site ? site.getName() : attribute.getValue()).getAsOpaquePointer());
    }
    for (Type type :
         llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
      signature.push_back(type.getAsOpaquePointer());
  };
  for (Operation *op : ops[layer]) {
    addOp(op);
    for (Value operand : op->getOperands())
      if (auto param = operand.getDefiningOp<ParamOp>())
        addOp(param);
  }
  return signature;
}

static void foldFunction(FunctionOpInterface function) {
  LayerTable table(function.front());
  int64_t count = std::ssize(table.ops);
  // The first layer with each signature names its kind.
  std::map<LayerTable::Signature, int64_t> firsts;
  SmallVector<int64_t> kinds;
  for (int64_t layer : llvm::seq(count)) {
    LayerTable::Signature signature = table.getSignature(layer);
    kinds.push_back(signature.empty()
                        ? layer
                        : firsts.try_emplace(signature, layer).first->second);
  }

  // Fusions reach across layers, so a layer stands only for those that have
  // neighbours like its own.
  std::map<std::array<int64_t, 3>, int64_t> bySurroundings;
  auto models = llvm::to_vector(llvm::seq(count));
  for (int64_t layer = 1; layer + 1 < count; ++layer)
    models[layer] =
        bySurroundings
            .try_emplace({kinds[layer - 1], kinds[layer], kinds[layer + 1]},
                         layer)
            .first->second;

  SmallVector<int64_t> repeats(count, 1);
  for (int64_t first = 1; first + 1 < count; ++first) {
    // A stretch can go if the layers around it then meet as they did its ends.
    int64_t end = first;
    for (int64_t last = first; models[last] != last; ++last)
      if (kinds[last] == kinds[first - 1] && kinds[last + 1] == kinds[first])
        end = last + 1;
    for (int64_t layer = first; layer < end; ++layer) {
      ++repeats[models[layer]];
      int64_t heir = layer + 1 == end ? first - 1 : models[layer];
      for (auto [op, twin] :
           llvm::zip_equal(table.ops[layer], table.ops[heir])) {
        op->replaceAllUsesWith(twin);
        op->erase();
      }
    }
    first = end;
  }
  for (ParamOp param :
       llvm::make_early_inc_range(function.front().getOps<ParamOp>()))
    if (param->use_empty())
      param.erase();
  setRepeats(function, repeats);
}

void rlx::foldLayers(ModuleOp module) {
  for (auto function : module.getOps<FunctionOpInterface>())
    if (function.getFunctionBody().hasOneBlock())
      foldFunction(function);
}
