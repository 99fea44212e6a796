//===- Model.cpp - A function seen as sites -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Model.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;
using namespace rlx;

static RlxDialect *getDialect(Operation *op) {
  return op->getContext()->getLoadedDialect<RlxDialect>();
}

static FlatSymbolRefAttr getDraftOf(Operation *function) {
  return getDialect(function)->getDraftOfAttrHelper().getAttr(function);
}

Expected<FunctionOpInterface> rlx::findTarget(ModuleOp module,
                                              StringRef target) {
  target.consume_front("@");
  llvm::MapVector<StringRef, FunctionOpInterface> candidates;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (!function.isExternal() && !getDraftOf(function))
      candidates[function.getName()] = function;

  if (target.empty() && candidates.size() == 1)
    return candidates.front().second;
  if (auto function = candidates.lookup(target.empty() ? "main" : target))
    return function;
  auto names = llvm::to_vector(candidates.keys());
  if (!target.empty())
    return inputError(module.getLoc(), unknownName("target", target, names));
  if (names.empty())
    return inputError(module.getLoc(), "there is no function to report on");
  return inputError(module.getLoc(),
                    "there are several functions and no @main; choose a target "
                    "from: " +
                        llvm::join(names, ", "));
}

std::string rlx::nameSite(Operation *op) {
  if (SiteAttr site = getSite(op))
    return site.getName().str();
  if (auto name = op->getLoc()->findInstanceOf<NameLoc>())
    return name.getName().str();
  std::string place = spellPlace(op->getLoc());
  // Every linear layer is the same line of its framework.
  if (auto call = dyn_cast<CallSiteLoc>(op->getLoc()))
    if (std::string caller = spellPlace(call.getCaller());
        !caller.empty() && caller != place)
      place += " from " + caller;
  return place.empty() ? op->getName().getStringRef().str() : place;
}

static ParamValues getLinearParams(Operation *op, const Matmul &matmul) {
  return {{"weight", getFormat(matmul.weight).str()},
          {"activation", getFormat(matmul.input).str()},
          {"output", getFormat(op->getResult(0)).str()},
          {"n", getWidth(op->getResult(0))},
          {"k", getWidth(matmul.input)},
          {"bias", false},
          {"zero_point", getZeroPointNames().front().str()}};
}

static StringRef getStandardOp(Operation *op) {
  if (auto kernel = dyn_cast<KernelOpInterface>(op))
    return kernel.getStandardOp();
  return findMatmul(op) ? LinearOp::getOperationName() : StringRef();
}

ParamValues rlx::getParams(Operation *op) {
  if (auto kernel = dyn_cast<KernelOpInterface>(op))
    return kernel.getParamValues();
  if (std::optional<Matmul> matmul = findMatmul(op))
    return getLinearParams(op, *matmul);
  if (auto extra = dyn_cast<UnexplainedOp>(op))
    return {{"what", extra.getWhat().str()}};
  // Nothing better tells two such ops apart.
  ParamValues params{
      {"operands",
       llvm::formatv("{0}", llvm::make_range(op->operand_type_begin(),
                                             op->operand_type_end()))
           .str()}};
  if (auto role = dyn_cast<RoleOpInterface>(op))
    if (std::string variant = role.getVariant(); !variant.empty())
      params["variant"] = std::move(variant);
  if (auto opaque = dyn_cast<OpaqueOp>(op))
    params["what"] = opaque.getWhat().str();
  return params;
}

bool rlx::mayNeedKernel(Operation *op) {
  if (isa<ParamOp, SplitOp, PositionsOp>(op) ||
      op->hasTrait<OpTrait::IsTerminator>())
    return false;
  return !isMemoryEffectFree(op) || op->getNumRegions() != 0 ||
         !llvm::all_of(op->getOperandTypes(),
                       [](Type type) { return type.isIntOrIndexOrFloat(); });
}

static Error checkPriceable(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (auto call = dyn_cast<CallOpInterface>(op))
    if (auto callee =
            dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
        callee && !callee.isExternal())
      return inputError(op->getLoc(), "cannot price the ops behind " + name +
                                          "; run --inline first");
  if (isa<RegionBranchOpInterface, LoopLikeOpInterface>(op))
    return inputError(op->getLoc(), "cannot tell how often the ops in " + name +
                                        " run; unroll it first");
  if (Type type = findUnsizedType(op))
    return inputError(
        op->getLoc(),
        llvm::formatv("cannot size {0}: only its first dimension may be "
                      "dynamic; give the other sizes with the option dims",
                      type));
  return Error::success();
}

/// Whether the checkpoint shows that a layer has no such projection. Whatever
/// it has instead is a site of its own.
static bool isDisproved(Operation *op) {
  auto projection = dyn_cast<ProjectionOpInterface>(op);
  auto param = projection && getLayer(op)
                   ? getPassedValue(projection.getMatrix().get())
                         .getDefiningOp<ParamOp>()
                   : nullptr;
  StoredSizeAttr stored = param ? getStoredSize(param) : nullptr;
  return stored && stored.getParameters() == 0;
}

/// The ops that one op of a function stands for, each with its key.
static SmallVector<std::pair<Operation *, SiteKey>>
identifyOps(Operation *outer) {
  SmallVector<std::pair<Operation *, SiteKey>> ops;
  auto add = [&](Operation *op) {
    StringAttr question = getDependsOn(op);
    if (mayNeedKernel(op) && !isDisproved(op))
      ops.emplace_back(op, SiteKey{nameSite(op),
                                   op->getName().getStringRef().str(),
                                   getParams(op),
                                   {},
                                   getStandardOp(op).str(),
                                   question ? question.str() : ""});
  };
  auto fused = dyn_cast<FusedOp>(outer);
  if (!fused) {
    add(outer);
    return ops;
  }
  for (Operation &op : fused.getOps())
    if (getFusionKind(&op) != FusionKind::View)
      add(&op);
  std::vector<SiteKey> launch;
  llvm::append_range(launch, llvm::make_second_range(ops));
  for (SiteKey &key : llvm::make_second_range(ops))
    key.launch = launch;
  return ops;
}

static Expected<Section> collectSites(FunctionOpInterface function) {
  if (!function.getFunctionBody().hasOneBlock())
    return inputError(function.getLoc(),
                      "cannot price a function that has several blocks");
  Section section{function, {}};
  llvm::StringMap<SmallVector<size_t, 1>> byName;
  for (Operation &outer : function.front()) {
    for (auto &[op, key] : identifyOps(&outer)) {
      SmallVector<size_t, 1> &namesakes = byName[key.name];
      const size_t *found = llvm::find_if(
          namesakes, [&](size_t index) { return section.sites[index] == key; });
      if (found == namesakes.end()) {
        found = &namesakes.emplace_back(section.sites.size());
        section.sites.push_back({std::move(key), {}});
      }
      section.sites[*found].ops.push_back(op);
      if (Error error = checkPriceable(op))
        return error;
    }
  }
  return section;
}

static std::vector<std::string> toStrings(ArrayAttr texts) {
  std::vector<std::string> strings;
  if (texts)
    for (StringRef text : texts.getAsValueRange<StringAttr>())
      strings.push_back(text.str());
  return strings;
}

static ModelInfo describe(const Section &section) {
  FunctionOpInterface function = section.function;
  ModelInfo info{function.getName().str()};
  if (ModelAttr model =
          getDialect(function)->getModelAttrHelper().getAttr(function)) {
    info.name = model.getName().str();
    info.type = model.getType().str();
    if (DictionaryAttr dims = model.getDims())
      for (NamedAttribute dim : dims)
        info.dims[dim.getName().str()] =
            cast<IntegerAttr>(dim.getValue()).getInt();
    info.assumptions = toStrings(model.getAssumptions());
    info.warnings = toStrings(model.getWarnings());
  }
  if (ArrayAttr towers =
          getDialect(function)->getTowersAttrHelper().getAttr(function))
    for (auto tower : towers.getAsRange<TowerAttr>())
      info.towers.push_back({tower.getName().str(), tower.getBytes()});
  if (auto sizes =
          getDialect(function)->getParallelismAttrHelper().getAttr(function))
    info.parallelism = {sizes.getTp(), sizes.getEp(), sizes.getDp()};

  if (function.front().getOps<ParamOp>().empty() &&
      llvm::none_of(function.getArgumentTypes(), llvm::IsaPred<WeightType>))
    info.assumptions.emplace_back(
        "The weights are the function's constant tensors. Its arguments do not "
        "count towards parameters or memory.");

  llvm::MapVector<StringRef, std::set<int64_t>> layers;
  for (const Site &site : section.sites)
    for (Operation *op : site.ops)
      if (std::optional<int64_t> layer = getLayer(op);
          layer && !isa<UnexplainedOp>(op))
        layers[site.getBlock()].insert(*layer);
  for (const auto &[block, members] : layers)
    info.blocks.emplace_back(block, members.size());
  return info;
}

/// The rows of the first op of ours or foreign matmul, or else of the first op
/// with a cost model; unset if some op leaves them open.
static std::optional<int64_t> findStaticRows(const Section &section) {
  Operation *first = nullptr, *known = nullptr;
  for (const Site &site : section.sites) {
    for (Operation *op : site.ops)
      if (llvm::any_of(op->getOperandTypes(), [](Type type) {
            return ShapedType::isDynamicShape(getShape(type));
          }))
        return std::nullopt;
    Operation *op = site.ops.front();
    if (!known && (isa<KernelOpInterface>(op) || findMatmul(op)))
      known = op;
    // Not one that only prepares a weight or an output.
    if (!first && isa<CostOpInterface>(op) && op->getNumOperands() != 0 &&
        readsByRow(op->getOpOperand(0)))
      first = op;
  }
  Extents extents{Step()};
  int64_t rows = known ? getLaunchRows(known, extents)
                       : extents.getInputRows(
                             first ? first : section.sites.front().ops.front());
  return std::clamp<int64_t>(rows, 1, limits::context);
}

Expected<Model> rlx::analyzeModel(FunctionOpInterface function) {
  Model model;
  if (Error error = collectSites(function).moveInto(model.main))
    return error;
  if (model.main.sites.empty())
    return inputError(function.getLoc(),
                      "@" + function.getName() + " has no op to report on");
  model.info = describe(model.main);
  model.staticRows = findStaticRows(model.main);
  model.isPrompt = llvm::any_of(model.main.sites, [](const Site &site) {
    auto attention = dyn_cast<DenseAttentionOp>(site.ops.front());
    return attention && attention.countQueries() > 1;
  });
  model.isForeign = llvm::any_of(model.main.sites, [](const Site &site) {
    return !llvm::isa_and_present<RlxDialect>(site.ops.front()->getDialect());
  });

  for (auto peer : function->getBlock()->getOps<FunctionOpInterface>()) {
    FlatSymbolRefAttr drafted = getDraftOf(peer);
    if (!drafted || drafted.getValue() != function.getName())
      continue;
    if (model.draft)
      return inputError(peer.getLoc(),
                        "a second draft of @" + function.getName());
    if (Error error = collectSites(peer).moveInto(model.draft))
      return error;
  }
  SmallVector<Operation *> functions{function};
  if (model.draft)
    functions.push_back(model.draft->function);
  model.info.open = findOpenQuestions(functions);
  return model;
}

Expected<Model> rlx::analyzeTarget(ModuleOp module, StringRef target) {
  Expected<FunctionOpInterface> function = findTarget(module, target);
  return function ? analyzeModel(*function) : function.takeError();
}
