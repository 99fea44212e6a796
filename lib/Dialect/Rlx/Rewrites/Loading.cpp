//===- Loading.cpp - What an engine changes as it loads a model -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Loading.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

/// The values of an op that are in f32 whatever the model's type is.
static SmallVector<Value> listWideValues(Operation *op) {
  using Values = SmallVector<Value>;
  Values values =
      TypeSwitch<Operation *, Values>(op)
          .Case<TopKOp, HashRouteOp>([](auto routing) {
            return Values{routing->getOperand(0), routing.getWeights()};
          })
          .Case([&](CompressOp) {
            return Values(op->getOperands().take_front(2));
          })
          .Case([&](HyperConnectOp) {
            return llvm::to_vector(llvm::concat<Value>(
                op->getOperands().drop_front(), op->getResults().drop_front()));
          })
          .Case([&](QuantizeOp) {
            return Values(op->getOperands().drop_front());
          })
          .Default(Values());
  // A convolution's state is only its last inputs.
  if (!isa<ConvOp, FusedOp>(op) && !op->hasTrait<OpTrait::IsTerminator>())
    for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
      if (isa<StateType>(value.getType()))
        values.push_back(value);
  return values;
}

static llvm::DenseSet<Value> findWideValues(ModuleOp module) {
  llvm::SetVector<Value> wide;
  module.walk([&](Operation *op) { wide.insert_range(listWideValues(op)); });
  // Back to the projection that makes each.
  for (size_t index = 0; index < wide.size(); ++index)
    if (Operation *source = wide[index].getDefiningOp();
        isa_and_nonnull<SplitOp, SoftcapOp>(source)) {
      wide.insert_range(source->getResults());
      wide.insert(source->getOperand(0));
    }
  return {wide.begin(), wide.end()};
}

static Type castType(Value value, Element from, Element to) {
  Type type = value.getType();
  if (!isa<RankedTensorType, WeightType, SequenceStateType>(type) ||
      getFormat(value) != NumberFormat{from})
    return type;
  MLIRContext *context = type.getContext();
  return TypeSwitch<Type, Type>(type)
      .Case([&](RankedTensorType tensor) {
        return tensor.clone(getElementType(context, to));
      })
      .Case<WeightType, StateType>([&](auto array) {
        return decltype(array)::get(context, array.getShape(),
                                    NumberFormat{to});
      })
      .Case(
          [&](SequenceStateType cache) { return cache.withCacheFormat({to}); });
}

Error rlx::castModel(ModuleOp module, Element from, Element to,
                     bool keepsCaches) {
  if (Error error = checkNotFused(module, "cast"))
    return error;
  llvm::DenseSet<Value> wide = findWideValues(module);
  auto castValues = [&](ValueRange values) {
    for (Value value : values)
      if ((from != Element::F32 || !wide.contains(value)) &&
          !(keepsCaches && isa<KVCacheType, LatentCacheType>(value.getType())))
        value.setType(castType(value, from, to));
  };
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (!function.getFunctionBody().hasOneBlock())
      continue;
    Block &body = function.front();
    castValues(body.getArguments());
    for (Operation &op : body) {
      auto param = dyn_cast<ParamOp>(op);
      Type stored = param ? param.getType() : Type();
      castValues(op.getResults());
      if (StoredSizeAttr size = param ? getStoredSize(param) : nullptr;
          size && param.getType() != stored)
        setStoredSize(param, size.getParameters(), /*bytes=*/std::nullopt);
      if (auto projection = dyn_cast<ProjectionOpInterface>(op);
          projection && op.hasAttr("precision"))
        op.setAttr("precision",
                   PrecisionAttr::get(op.getContext(),
                                      getFormat(projection.getMatrix().get()),
                                      getFormat(op.getOperand(0))));
    }
    function.setType(function.cloneTypeWith(
        body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  }
  return captureError(module.getContext(), "", [&] { (void)verify(module); });
}

void rlx::allowPadding(Operation *op, int64_t block) {
  for (Value operand : op->getOperands()) {
    auto param = operand.getDefiningOp<ParamOp>();
    SplitAttr split = param ? param.getSplitAttr() : nullptr;
    if (!split)
      continue;
    auto parts = llvm::map_to_vector(split.getParts(), [&](PartAttr part) {
      // A unit of more than a gate and its value is a head, which is whole
      // already.
      bool isWhole =
          part.getSize() > 2 || part.getRemainder() == Remainder::Pad;
      int64_t units = isWhole ? 1 : std::gcd(part.getCount(), block);
      return PartAttr::get(op->getContext(), part.getName(),
                           part.getCount() / units, part.getSize() * units,
                           Remainder::Pad);
    });
    param.setSplitAttr(SplitAttr::get(op->getContext(), split.getAxis(), parts,
                                      split.getExperts()));
  }
}
