//===- Sharder.cpp - Tensor and expert parallelism ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Sharder.h"

#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

//===----------------------------------------------------------------------===//
// Which sizes work
//===----------------------------------------------------------------------===//

static int64_t countRanks(SplitAttr split, Parallelism sizes) {
  return split.getExperts() ? std::max<int64_t>(sizes.tp / sizes.ep, 1)
                            : sizes.tp;
}

/// The units of `part` on one rank, or 0 if it cannot be divided.
static int64_t countLocalUnits(PartAttr part, int64_t ranks) {
  int64_t count = part.getCount();
  if (count % ranks == 0 || part.getRemainder() == Remainder::Pad)
    return llvm::divideCeil(count, ranks);
  return part.getRemainder() == Remainder::Replicate && ranks % count == 0;
}

/// Why a weight cannot be divided, or nothing.
static std::string findObstacle(ParamOp param, Parallelism sizes) {
  SplitAttr split = param.getSplitAttr();
  ArrayRef<int64_t> shape = param.getType().getShape();
  if (split.getExperts() && shape.front() % sizes.ep != 0)
    return llvm::formatv("the {0} experts are not a multiple of {1}",
                         shape.front(), sizes.ep);

  NumberFormat format = param.getType().getFormat();
  int64_t tile = split.getAxis() + 1 == std::ssize(shape) ? format.tileColumns
                                                          : format.tileRows;
  int64_t ranks = countRanks(split, sizes);
  for (PartAttr part : split.getParts()) {
    StringRef name = part.getName();
    int64_t whole = part.getCount() * part.getSize();
    int64_t local = countLocalUnits(part, ranks) * part.getSize();
    if (local == 0)
      return llvm::formatv(
          "{0} is {1}, which is not a multiple {2}of {3}", name,
          part.getCount(),
          part.getRemainder() == Remainder::Replicate ? "or a divisor " : "",
          ranks);
    bool isPadded = part.getRemainder() == Remainder::Pad;
    if (local % tile != 0 && local != whole && whole > tile && !isPadded)
      return llvm::formatv("{0} leaves each rank {1} of the {2} in {3}, which "
                           "is not a multiple of "
                           "the {4} that share a scale in {5}",
                           name, local, whole, param.getName(), tile,
                           format.str());
  }
  return {};
}

namespace {
/// Layers repeat, so there are few kinds of weight.
class Divisibility {
public:
  explicit Divisibility(ModuleOp module) {
    module.walk([&](ParamOp param) {
      if (SplitAttr split = param.getSplitAttr()) {
        kinds.try_emplace({split, param.getType()}, param);
        hasExperts |= split.getExperts();
      }
    });
  }

  /// Empty if the sizes work.
  std::string explain(Parallelism tried) const {
    if (tried.ep > 1 && !hasExperts)
      return "the model has no experts";
    if (tried.tp > 1 && kinds.empty())
      return "no weight says how it may be split, or the model is sharded "
             "already";
    if (tried.tp % tried.ep != 0 && tried.ep % tried.tp != 0)
      return "one of tp and ep must divide the other";
    for (ParamOp param : llvm::make_second_range(kinds))
      if (std::string obstacle = findObstacle(param, tried); !obstacle.empty())
        return obstacle;
    return {};
  }

  std::vector<int64_t> listWorking(Parallelism tried,
                                   int64_t Parallelism::*varied) const {
    std::vector<int64_t> working;
    for (tried.*varied = 1; tried.*varied <= limits::ranks; ++(tried.*varied))
      if (explain(tried).empty())
        working.push_back(tried.*varied);
    return working;
  }

  bool hasExperts = false;

private:
  llvm::MapVector<std::pair<Attribute, Type>, ParamOp> kinds;
};
} // namespace

WorkingSizes rlx::listWorkingSizes(ModuleOp module, Parallelism sizes) {
  if (llvm::errorToBool(checkNotFused(module, "shard")))
    return {};
  Divisibility weights(module);
  return {weights.listWorking(sizes, &Parallelism::tp),
          weights.listWorking(sizes, &Parallelism::ep)};
}

Error rlx::checkParallelism(ModuleOp module, Parallelism sizes) {
  if (Error error = checkNotFused(module, "shard"))
    return error;
  Divisibility weights(module);
  std::string cause = weights.explain(sizes);
  if (cause.empty())
    return Error::success();

  auto listWorking = [&](int64_t Parallelism::*varied) -> std::string {
    std::vector<int64_t> working = weights.listWorking(sizes, varied);
    return working.empty()
               ? "none"
               : llvm::formatv("{0}",
                               llvm::make_range(working.begin(), working.end()))
                     .str();
  };
  std::string advice =
      llvm::formatv("at ep={0}, the tp sizes that work are: {1}", sizes.ep,
                    listWorking(&Parallelism::tp));
  if (weights.hasExperts || sizes.ep > 1)
    advice += llvm::formatv("; at tp={0}, the ep sizes that work are: {1}",
                            sizes.tp, listWorking(&Parallelism::ep));
  return inputError(module.getLoc(),
                    llvm::formatv("cannot shard at tp={0} ep={1}: {2}; {3}",
                                  sizes.tp, sizes.ep, cause, advice));
}

//===----------------------------------------------------------------------===//
// Sharder
//===----------------------------------------------------------------------===//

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

void Sharder::divideWeight(Value weight, SplitAttr split) {
  if (split.getExperts())
    weight.setType(
        resize(weight, 0, getShape(weight.getType()).front() / parallelism.ep));
  Division division{split.getAxis(), ::countRanks(split, parallelism)};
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
  auto cache = dyn_cast<KVCacheType>(state.getType());
  state.setType(cache ? KVCacheType::get(cache.getContext(),
                                         std::max<int64_t>(size, 1),
                                         cache.getDim(), cache.getValueDim(),
                                         cache.getFormat())
                      : resize(state, 0, size));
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
    whole = addCollective<AllGatherOp>(value, resize(value, -1, width),
                                       parallelism.tp, "all_gather");
  operand.set(whole);
}

static void shardFunction(FunctionOpInterface function,
                          Parallelism parallelism) {
  Sharder sharder(parallelism);
  Block &body = function.front();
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
  function.setType(function.cloneTypeWith(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  MLIRContext *context = function.getContext();
  context->getLoadedDialect<RlxDialect>()->getParallelismAttrHelper().setAttr(
      function, ParallelismAttr::get(context, parallelism.tp, parallelism.ep));
}

Error rlx::shard(ModuleOp module, Parallelism parallelism) {
  if (parallelism.isSingleRank())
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
