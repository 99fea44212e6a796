//===- PreparedModel.cpp - A model, as the options change it --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PreparedModel.h"

#include "Options.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Foreign/BindDims.h"
#include "StepOptions.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace rlx;

StringRef rlx::getTargetName(Operation *op) {
  if (auto graph = dyn_cast<GraphOp>(op))
    return graph.getTitle();
  auto function = dyn_cast<FunctionOpInterface>(op);
  return function ? function.getName() : "";
}

Expected<SmallVector<Operation *>>
rlx::selectRoots(ModuleOp module, StringRef target, Mode mode) {
  target.consume_front("@");
  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  SmallVector<Operation *> roots;
  llvm::SetVector<StringRef> names;
  for (Operation &op : module.getOps()) {
    StringRef name = getTargetName(&op);
    if (!name.empty())
      names.insert(name);
    bool isDraft = dialect->getDraftOfAttrHelper().isAttrPresent(&op);
    if (target.empty() ? isDraft == (mode == Mode::Draft) : name == target)
      roots.push_back(&op);
  }
  if (roots.empty() && !target.empty())
    return inputError(module.getLoc(), unknownName("target", target, names));
  if (roots.empty() && mode == Mode::Draft)
    return lacksDraft("the model");
  return roots;
}

/// Unset for the checkpoint's own.
static Expected<std::optional<NumberFormat>> parseCacheFormat(StringRef text) {
  if (text.empty())
    return std::nullopt;
  Expected<NumberFormat> format = NumberFormat::parse(text);
  if (!format)
    return inOption("kv-dtype", format.takeError());
  if (format->getBits() < 8 && format->scaling == Scaling::None &&
      !format->isBlockFormat())
    return optionError("kv-dtype",
                       text + " needs a scaling, such as " + text + "/g16");
  // One scale for a whole cache adds nothing, and manifests do not spell it.
  if (format->scaling == Scaling::Tensor)
    format->scaling = Scaling::None;
  return *format;
}

Expected<Preparation> rlx::parsePreparation(StringRef kvDtype,
                                            ArrayRef<std::string> precision,
                                            StringRef tp, StringRef ep,
                                            StringRef target,
                                            ArrayRef<std::string> dims) {
  Preparation preparation{.dims = dims, .target = target};
  if (Error error = parseCacheFormat(kvDtype).moveInto(preparation.cacheFormat))
    return error;
  if (Error error = parseParallelism(tp, ep).moveInto(preparation.parallelism))
    return error;
  for (const std::string &text : precision)
    if (Error error = PrecisionOverride::parse(text).moveInto(
            preparation.precision.emplace_back()))
      return inOption("precision", std::move(error));
  return preparation;
}

void rlx::addDialectsOfDims(DialectRegistry &registry) {
  registry.insert<tensor::TensorDialect>();
}

Error rlx::prepare(ModuleOp module, const Preparation &preparation) {
  if (!preparation.dims.empty()) {
    Expected<FunctionOpInterface> function =
        findTarget(module, preparation.target);
    if (!function)
      return function.takeError();
    if (Error error = bindDims(*function, preparation.dims))
      return inOption("dims", std::move(error));
  }
  if (preparation.cacheFormat)
    if (Error error = setCacheFormat(module, *preparation.cacheFormat))
      return inOption("kv-dtype", std::move(error));
  if (!preparation.precision.empty())
    if (Error error = overridePrecision(module, preparation.precision))
      return inOption("precision", std::move(error));
  return shard(module, preparation.parallelism);
}

static Expected<FunctionOpInterface> findDraft(ModuleOp module,
                                               FunctionOpInterface target) {
  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  for (auto function : module.getOps<FunctionOpInterface>())
    if (FlatSymbolRefAttr drafted =
            dialect->getDraftOfAttrHelper().getAttr(function);
        drafted && drafted.getValue() == target.getName())
      return function;
  return lacksDraft("the model");
}

Expected<FunctionOpInterface>
rlx::prepareToCompile(ModuleOp module, Expected<Preparation> preparation,
                      const FusionPrices &prices) {
  if (!preparation)
    return preparation.takeError();
  if (Error error = prepare(module, *preparation))
    return error;
  Expected<FunctionOpInterface> function =
      findTarget(module, preparation->target);
  if (function && prices.step.mode == Mode::Draft)
    function = findDraft(module, *function);
  if (function)
    fuseAll(*function, prices);
  return function;
}

Expected<ModuleOp> ModelStore::addTarget(ModuleOp module) {
  whole = module;
  Preparation formats = preparation;
  formats.parallelism = {};
  if (!formats.isEmpty()) {
    whole = *clones.emplace_back(module.clone());
    if (Error error = prepare(whole, formats))
      return error;
  }
  if (preparation.parallelism.isSingleRank())
    return whole;
  module = *clones.emplace_back(whole.clone());
  if (Error error = shard(module, preparation.parallelism))
    return error;
  return module;
}

const Model *ModelStore::reshard(Parallelism sizes, StringRef target) {
  auto [entry, isNew] = resharded.try_emplace({sizes.tp, sizes.ep});
  std::optional<Model> &model = entry->second;
  if (isNew) {
    ModuleOp module = *clones.emplace_back(whole.clone());
    if (!llvm::errorToBool(shard(module, sizes)))
      model = llvm::expectedToOptional(analyzeTarget(module, target));
  }
  return model ? &*model : nullptr;
}

Expected<Model> ModelStore::addCompared(const ModelInput &input,
                                        MLIRContext *host) {
  if (Error error = loadStandalone(input, host).moveInto(loaded.emplace_back()))
    return error;
  ModuleOp module = *loaded.back().module;
  Preparation own{preparation.cacheFormat, {}, preparation.parallelism};
  for (int64_t Parallelism::*size : {&Parallelism::ep, &Parallelism::tp})
    if (!own.parallelism.isSingleRank() &&
        llvm::errorToBool(checkParallelism(module, own.parallelism)))
      own.parallelism.*size = 1;
  if (Error error = prepare(module, own))
    return error;
  return analyzeTarget(module, "");
}
