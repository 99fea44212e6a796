//===- Sharder.cpp - Tensor and expert parallelism ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Sharder.h"

#include "Divisibility.h"
#include "ExpertDispatch.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;

static int64_t sum(const Sharder::Columns &columns,
                   int64_t Sharder::Stretch::*side) {
  int64_t total = 0;
  for (const Sharder::Stretch &stretch : columns)
    total += stretch.*side;
  return total;
}

/// The type of `value` with one dimension changed; -1 is the last. If that
/// breaks its groups, emits an error and keeps the type.
static Type resize(Value value, int64_t axis, int64_t size) {
  Type type = value.getType();
  auto state = dyn_cast<StateType>(type);
  SmallVector<int64_t> shape(state ? state.getShape() : getShape(type));
  shape[axis < 0 ? shape.size() - 1 : axis] = size;
  auto emitError = [&] {
    return mlir::emitError(value.getLoc(), "cannot shard: ");
  };
  Type resized =
      TypeSwitch<Type, Type>(type)
          .Case([&](RankedTensorType tensor) { return tensor.clone(shape); })
          .Case<WeightType, QuantizedType, StateType>([&](auto array) {
            return decltype(array)::getChecked(emitError, type.getContext(),
                                               ArrayRef(shape),
                                               array.getFormat());
          });
  return resized ? resized : type;
}

void Sharder::setSize(Value value, int64_t axis, int64_t size) {
  value.setType(resize(value, axis, size));
}

void Sharder::divideWeight(Value weight, SplitAttr split) {
  if (split.getExperts())
    weight.setType(
        resize(weight, 0, getShape(weight.getType()).front() / parallelism.ep));
  Division division{split.getAxis(), countDividingRanks(split, parallelism)};
  if (division.ranks == 1 || split.getParts().empty())
    return;
  for (PartAttr part : split.getParts())
    division.stretches.push_back(
        {part.getCount() * part.getSize(),
         countLocalUnits(part, division.ranks) * part.getSize()});
  weight.setType(
      resize(weight, division.axis, sum(division.stretches, &Stretch::local)));
  divisions[weight] = std::move(division);
}

Sharder::Columns Sharder::getDivision(Value weight, int64_t axis) const {
  auto found = divisions.find(weight);
  return found != divisions.end() && found->second.axis == axis
             ? found->second.stretches
             : Columns();
}

int64_t Sharder::countRanks(Value weight) const {
  auto found = divisions.find(weight);
  return found == divisions.end() ? 1 : found->second.ranks;
}

Sharder::Columns Sharder::getColumns(Value value) const {
  return columns.lookup_or(value, Columns{{getWidth(value), getWidth(value)}});
}

int64_t Sharder::getWholeWidth(Value value) const {
  return sum(getColumns(value), &Stretch::whole);
}

void Sharder::setColumns(Value value, Columns stretches) {
  if (stretches.empty())
    return;
  value.setType(resize(value, -1, sum(stretches, &Stretch::local)));
  columns[value] = std::move(stretches);
}

void Sharder::divideLike(Value value, Value model) {
  if (!columns.contains(model))
    return;
  int64_t whole = getWidth(value);
  if (whole == getWholeWidth(model))
    return setColumns(value, getColumns(model));
  setColumns(value,
             {{whole, std::max<int64_t>(
                          whole * getWidth(model) / getWholeWidth(model), 1)}});
}

void Sharder::resizeState(Value state, Value next, int64_t size) {
  if (auto cache = dyn_cast<KVCacheType>(state.getType()))
    state.setType(KVCacheType::get(cache.getContext(),
                                   std::max<int64_t>(size, 1), cache.getDim(),
                                   cache.getValueDim(), cache.getFormat()));
  else if (auto latent = dyn_cast<LatentCacheType>(state.getType()))
    state.setType(LatentCacheType::get(latent.getContext(), size,
                                       latent.getFormat(), latent.getIndex(),
                                       latent.getRatio()));
  else
    state.setType(resize(state, 0, size));
  next.setType(state.getType());
}

/// Puts a collective after the op that makes `value`, in that op's block.
template <typename Collective>
static Value addCollective(Value value, Type type, int64_t ranks,
                           StringRef role) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  // A view has no site of its own.
  Operation *source = value.getDefiningOp();
  while (isa_and_nonnull<SplitOp>(source))
    source = source->getOperand(0).getDefiningOp();
  SiteAttr site = source ? getSite(source) : nullptr;
  if (site)
    site = builder.getAttr<SiteAttr>(
        builder.getStringAttr(site.getName().getValue().split('.').first + "." +
                              role),
        site.getLayer());
  return Collective::create(builder, value.getLoc(), type, value, ranks, site);
}

void Sharder::reduce(OpOperand &operand) {
  Value value = operand.get();
  if (countSummands(value) == 1)
    return;
  Value &total = completed[value];
  if (!total)
    total = addCollective<AllReduceOp>(value, value.getType(),
                                       countSummands(value), "all_reduce");
  operand.set(total);
}

void Sharder::reduceOperands(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    reduce(operand);
}

void Sharder::makeWhole(OpOperand &operand) {
  reduce(operand);
  Value value = operand.get();
  if (!columns.contains(value) || getWholeWidth(value) == getWidth(value))
    return;
  int64_t width = getWholeWidth(value);
  Value &whole = completed[value];
  if (!whole)
    whole =
        addCollective<AllGatherOp>(value, resize(value, -1, width),
                                   parallelism.getGroupRanks(), "all_gather");
  operand.set(whole);
}

static void shardFunction(FunctionOpInterface function,
                          Parallelism parallelism) {
  Sharder sharder(parallelism);
  Block &body = function.front();
  SmallVector<Value> expertWeights;
  for (ParamOp param : body.getOps<ParamOp>())
    if (SplitAttr split = param.getSplitAttr(); split && split.getExperts())
      expertWeights.push_back(param);
  // The collectives that are added on the way are not visited.
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body))) {
    if (auto shardable = dyn_cast<ShardOpInterface>(op))
      shardable.shard(sharder);
    else
      op->walk([&](Operation *user) {
        for (OpOperand &operand : user->getOpOperands())
          sharder.makeWhole(operand);
      });
  }
  if (parallelism.dp > 1)
    checkDispatched(expertWeights);
  function.setType(function.cloneTypeWith(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  MLIRContext *context = function.getContext();
  context->getLoadedDialect<RlxDialect>()->getParallelismAttrHelper().setAttr(
      function, ParallelismAttr::get(context, parallelism.tp, parallelism.ep,
                                     parallelism.dp));
}

Error rlx::shard(ModuleOp module, Parallelism parallelism) {
  if (parallelism == Parallelism())
    return Error::success();
  if (Error error = checkParallelism(module, parallelism))
    return error;
  // Splits that do not fit together show as a module that no longer verifies.
  return captureError(module.getContext(), "", [&] {
    for (auto function : module.getOps<FunctionOpInterface>())
      if (function.getFunctionBody().hasOneBlock())
        shardFunction(function, parallelism);
    (void)verify(module);
  });
}
