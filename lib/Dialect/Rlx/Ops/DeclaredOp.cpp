//===- DeclaredOp.cpp - An op whose cost is a formula ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Sharder.h"
#include "Rules.h"
#include "StepNames.h"
#include "Support/Expression/Expression.h"
#include "Traffic.h"

using namespace mlir;
using namespace rlx;

/// For one rank.
static Expected<double> evaluate(DeclaredOp op, StringRef formula,
                                 const Step &step) {
  Expected<Expression> expression = Expression::parse(formula);
  if (!expression)
    return expression.takeError();
  // In the order of `stepNames`.
  std::array values{static_cast<double>(step.rows),
                    static_cast<double>(step.sequences),
                    static_cast<double>(step.context),
                    step.countQueryKeyPairs(op.getCacheReach()),
                    step.countVisibleKeys(op.getCacheReach()),
                    static_cast<double>(step.mode == Mode::Prefill)};
  Expected<Expression::Value> value =
      expression->evaluate([&](StringRef name) -> Expression::Value {
        for (auto [own, number] : llvm::zip_equal(stepNames, values))
          if (own == name)
            return number;
        auto constant = op.getConstants().getAs<FloatAttr>(name);
        return constant ? Expression::Value(constant.getValueAsDouble())
                        : Expression::Value();
      });
  if (!value)
    return value.takeError();
  const auto *number = std::get_if<double>(&*value);
  if (!number || *number < 0)
    return llvm::createStringError("it gives no number of at least 0");
  return *number / static_cast<double>(op.getRanks().value_or(1));
}

/// The verifier tries only a few steps, so a formula may still fail here.
static double getCost(DeclaredOp op, StringRef formula,
                      const Extents &extents) {
  double sum = 0;
  for (const Step &part : extents.getStep().getParts()) {
    Expected<double> cost = evaluate(op, formula, part);
    if (cost)
      sum += *cost;
    else
      emitWarning(op.getLoc())
          << "the cost '" << formula << "' of " << op.getWhat()
          << " is taken to be 0, since " << llvm::toString(cost.takeError());
  }
  return sum;
}

LogicalResult DeclaredOp::verify() {
  for (StringRef formula : {getFlopsFormula(), getBytesFormula().value_or("0")})
    for (Mode mode : {Mode::Decode, Mode::Prefill})
      if (Error error =
              evaluate(*this, formula, Step::get(mode, 1, 1)).takeError())
        return emitOpError("cannot evaluate '")
               << formula << "': " << llvm::toString(std::move(error));
  auto isState = [](Type type) {
    return isa<StateType, LatentCacheType>(type);
  };
  return Rules(*this)
      .require(!getInputs().empty() &&
                   isa<RankedTensorType>(getInputs().front().getType()) &&
                   hasStaticWidths(shapeOf(getInputs().front())),
               "expects a tensor as its first input")
      .require(
          llvm::equal(llvm::make_filter_range(getInputs().getTypes(), isState),
                      getNextStates().getTypes()),
          "expects a next version of each cache and state")
      .require(llvm::all_of(getParams(),
                            [](NamedAttribute param) {
                              return isa<IntegerAttr, StringAttr>(
                                  param.getValue());
                            }),
               "expects parameters that are integers, booleans or text")
      .require(!getShardBy() || getParams().getAs<IntegerAttr>(*getShardBy()),
               "expects shard_by to name an integer parameter")
      .require(getActive() > 0 && getActive() <= 1,
               "expects an active share above 0 and up to 1");
}

double DeclaredOp::getFlops(const Extents &extents) {
  return getCost(*this, getFlopsFormula(), extents);
}

/// Declared bytes are all charged to the first input.
double DeclaredOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  if (std::optional<StringRef> formula = getBytesFormula())
    return operand.getOperandNumber() == 0 ? getCost(*this, *formula, extents)
                                           : 0;
  Value value = operand.get();
  if (auto cache = dyn_cast<LatentCacheType>(value.getType()))
    return extents.getStep().countVisibleKeys(getCacheReach()) *
           cache.getBytesPerToken();
  if (isa<WeightType>(value.getType()))
    return getWeightBytes(value) *
           getUsedShare(getActive(), extents.getStep().rows);
  return extents.getBytes(value);
}

double DeclaredOp::getResultBytes(OpResult result, const Extents &extents) {
  if (getBytesFormula())
    return 0;
  auto cache = dyn_cast<LatentCacheType>(result.getType());
  return cache ? static_cast<double>(extents.getStep().rows) *
                     cache.getBytesPerToken()
               : extents.getBytes(result);
}

double DeclaredOp::getActiveShare(OpOperand &) { return getActive(); }

std::optional<int64_t> DeclaredOp::getCacheReach() { return getWindow(); }

ArrayRef<KernelParam> DeclaredOp::getKernelParams() { return {}; }

StringRef DeclaredOp::getStandardOp() {
  return StringAttr::get(getContext(), "declared." + getWhat());
}

ParamValues DeclaredOp::getOwnParams() {
  ParamValues values{{"what", getWhat().str()},
                     {"activation", getFormat(getResult()).str()}};
  for (NamedAttribute param : getParams()) {
    ParamValue &value = values[param.getName().str()];
    if (auto text = dyn_cast<StringAttr>(param.getValue()))
      value = text.str();
    else if (auto flag = dyn_cast<BoolAttr>(param.getValue()))
      value = flag.getValue();
    else
      value = cast<IntegerAttr>(param.getValue()).getValue().getSExtValue();
  }
  return values;
}

void DeclaredOp::shard(Sharder &sharder) {
  if (!getShardBy()) {
    for (OpOperand &operand : getInputsMutable())
      sharder.makeWhole(operand);
    return;
  }
  // The importer has the same parameter divide the first input.
  sharder.reduceOperands(*this);
  Value input = getInputs().front();
  int64_t ranks = sharder.getWholeWidth(input) / getWidth(input);
  sharder.divideLike(getResult(), input);
  for (OpResult next : getNextStates()) {
    Value state = getUpdatedOperand(next)->get();
    auto cache = dyn_cast<LatentCacheType>(state.getType());
    int64_t size = cache ? cache.getDim()
                         : cast<StateType>(state.getType()).getShape().front();
    Sharder::resizeState(state, next, llvm::divideCeilSigned(size, ranks));
  }
  Builder b(getContext());
  NamedAttrList params(getParams());
  params.set(*getShardBy(),
             b.getI64IntegerAttr(getParams()
                                     .getAs<IntegerAttr>(*getShardBy())
                                     .getValue()
                                     .getSExtValue() /
                                 ranks));
  setParamsAttr(params.getDictionary(getContext()));
  setRanks(ranks);
}
