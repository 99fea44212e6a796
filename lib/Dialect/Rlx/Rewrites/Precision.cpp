//===- Precision.cpp - Rewrites that change number formats ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/Annotations.h"
#include "Loading.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/Rewrites.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace rlx;

/// Of each kind of vector that a cache holds.
static SmallVector<int64_t> getCachedWidths(Type type) {
  if (auto cache = dyn_cast<KVCacheType>(type))
    return {cache.getDim(), cache.getValueDim()};
  if (auto cache = dyn_cast<LatentCacheType>(type))
    return {cache.getDim()};
  return {};
}

static Error convertCachesIf(ModuleOp module, NumberFormat format,
                             function_ref<bool(Type)> isWanted) {
  std::optional<int64_t> misfit;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](SequenceStateType state) -> Type {
    if (!isWanted(state))
      return state;
    for (int64_t dim : getCachedWidths(state))
      if (dim % std::max(format.tileColumns, format.getRowMultiple()) != 0) {
        misfit = dim;
        break;
      }
    auto fixed = dyn_cast<StateType>(state);
    return fixed ? StateType::get(fixed.getContext(), fixed.getShape(), format)
                 : state.withCacheFormat(format);
  });
  for (auto function : module.getOps<FunctionOpInterface>()) {
    replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/false,
                                          /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    function.setType(replacer.replace(function.getFunctionType()));
  }
  if (misfit)
    return llvm::createStringError(
        "the KV cache's vectors of " + Twine(*misfit) +
        " values are not a multiple of the group size of " + format.str());
  return Error::success();
}

Error rlx::setCacheFormat(ModuleOp module, NumberFormat format) {
  module.walk(forgetEntryBytes);
  return convertCachesIf(module, format,
                         [](Type type) { return !isa<StateType>(type); });
}

Error rlx::convertCaches(ModuleOp module, ArrayRef<Operation *> users,
                         NumberFormat format) {
  llvm::DenseSet<Type> types;
  for (Operation *user : users)
    types.insert_range(user->getOperandTypes());
  return convertCachesIf(module, format,
                         [&](Type type) { return types.contains(type); });
}

Expected<PrecisionOverride> PrecisionOverride::parse(StringRef text) {
  auto [sites, formats] = text.split(':');
  auto [weight, activation] = formats.split(':');
  if (sites.empty() || weight.empty())
    return llvm::createStringError(
        "expected SITES:WEIGHT or SITES:WEIGHT:ACTIVATION, such as "
        "ffn.*:nvfp4/g16; found '" +
        abbreviate(text) + "'");
  PrecisionOverride result{sites.str()};
  if (Error error = NumberFormat::parse(weight).moveInto(result.weight))
    return error;
  if (!activation.empty())
    if (Error error =
            NumberFormat::parse(activation).moveInto(result.activation))
      return error;
  if (result.activation && !result.activation->isQuantized())
    result.activation.reset();
  return result;
}

static void eraseIfUnused(Operation *op) {
  if (!op->use_empty())
    return;
  SmallVector<Value> operands(op->getOperands());
  op->erase();
  for (Value operand : operands)
    if (auto param = operand.getDefiningOp<ParamOp>())
      eraseIfUnused(param);
}

static void setWeightFormat(OpOperand &matrix, ParamOp param, WeightType type) {
  auto forgetBytes = [](ParamOp changed) {
    if (StoredSizeAttr stored = getStoredSize(changed))
      setStoredSize(changed, stored.getParameters(), /*bytes=*/std::nullopt);
  };
  // Even then the tensors may be stored in another format than the type's.
  if (param.getType() == type)
    return forgetBytes(param);
  // A copy, since the weight may be tied to a site that keeps its format.
  auto copy = cast<ParamOp>(OpBuilder(matrix.getOwner()).clone(*param));
  copy.getResult().setType(type);
  copy.removeStoredAttr();
  forgetBytes(copy);
  matrix.set(copy);
  eraseIfUnused(param);
}

/// Gives the input the quantized `type`, or if that is null its plain one.
static void setInputType(OpOperand &input, QuantizedType type) {
  if (input.get().getType() == type)
    return;
  if (auto quantizer = input.get().getDefiningOp<QuantizeOp>()) {
    input.set(quantizer.getInput());
    eraseIfUnused(quantizer);
  }
  if (!type)
    return;

  Value plain = input.get();
  for (Operation *user : plain.getUsers())
    if (auto other = dyn_cast<QuantizeOp>(user);
        other && other.getType() == type && !other.getScale() &&
        other->getBlock() == input.getOwner()->getBlock() &&
        other->isBeforeInBlock(input.getOwner()))
      return input.set(other);
  OpBuilder builder(input.getOwner());
  SiteAttr site =
      plain.getDefiningOp() ? getSite(plain.getDefiningOp()) : nullptr;
  if (!site)
    site = getSite(input.getOwner());
  input.set(QuantizeOp::create(
      builder, input.getOwner()->getLoc(), type, plain, /*scale=*/Value(),
      builder.getAttr<SiteAttr>(
          builder.getStringAttr(site.getName().getValue() + "_quant"),
          site.getLayer())));
}

static void apply(const PrecisionOverride &wanted, ProjectionOpInterface op) {
  MLIRContext *context = op.getContext();
  auto emitError = [&] {
    return op.emitError() << getSite(op).getName().getValue() << ": ";
  };
  auto param = op.getMatrix().get().getDefiningOp<ParamOp>();
  if (!param) {
    emitError() << "its weight is not an rlx.param, so it cannot be changed";
    return;
  }
  auto weight = WeightType::getChecked(
      emitError, context, param.getType().getShape(), wanted.weight);
  if (!weight)
    return;
  setWeightFormat(op.getMatrix(), param, weight);
  if (!op.takesQuantizedInput())
    return;

  OpOperand &input = op->getOpOperand(0);
  QuantizedType type;
  if (wanted.activation)
    type = QuantizedType::getChecked(emitError, context,
                                     getShape(input.get().getType()),
                                     *wanted.activation);
  setInputType(input, type);
  op->setAttr("precision", PrecisionAttr::get(context, wanted.weight,
                                              getFormat(input.get())));
}

/// Weights that keep their element type only get other groups, and so does
/// their input.
static PrecisionOverride planConversion(ProjectionOpInterface op,
                                        NumberFormat format) {
  NumberFormat stored = getFormat(op.getMatrix().get());
  if (stored.element != format.element)
    return {"", format};
  format.scale = stored.scale;
  format.zeroPoint = stored.zeroPoint;
  NumberFormat input = getFormat(op->getOperand(0));
  if (input.scaling == Scaling::Group && format.tileColumns > 1)
    input.tileColumns = format.tileColumns;
  return {"", format,
          input.isQuantized() ? std::optional(input) : std::nullopt};
}

Error rlx::convertWeights(ArrayRef<Operation *> projections,
                          NumberFormat format) {
  auto module = projections.front()->getParentOfType<ModuleOp>();
  if (Error error = checkNotFused(module, "convert the weights of"))
    return error;
  return captureError(module.getContext(), "", [&] {
    for (Operation *op : projections)
      if (auto projection = dyn_cast<ProjectionOpInterface>(op);
          projection && getSite(op))
        apply(planConversion(projection, format), projection);
  });
}

Error rlx::overridePrecision(ModuleOp module,
                             ArrayRef<PrecisionOverride> overrides) {
  if (Error error = checkNotFused(module, "change the precision of"))
    return error;
  SmallVector<ProjectionOpInterface> projections;
  llvm::SetVector<StringRef> sites;
  module.walk([&](ProjectionOpInterface op) {
    if (SiteAttr site = getSite(op)) {
      projections.push_back(op);
      sites.insert(site.getName());
    }
  });

  llvm::DenseMap<Operation *, const PrecisionOverride *> winners;
  for (const PrecisionOverride &wanted : overrides) {
    auto glob = llvm::GlobPattern::create(wanted.sites, limits::globExpansions);
    if (!glob)
      return glob.takeError();
    bool isUsed = false;
    for (ProjectionOpInterface op : projections) {
      if (!glob->match(getSite(op).getName()))
        continue;
      winners[op] = &wanted;
      isUsed = true;
    }
    if (!isUsed)
      return llvm::createStringError(unknownName("site", wanted.sites, sites));
  }
  return captureError(module.getContext(), "", [&] {
    for (ProjectionOpInterface op : projections)
      if (const PrecisionOverride *wanted = winners.lookup(op))
        apply(*wanted, op);
  });
}
