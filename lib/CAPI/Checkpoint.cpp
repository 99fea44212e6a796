//===- Checkpoint.cpp - Reading weights through the C API -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Execution/Checkpoint/DroppedTensors.h"
#include "Execution/Checkpoint/Shards.h"
#include "Execution/Checkpoint/Weights.h"
#include "Execution/Emulator/Layouts.h"
#include "Result.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Kernels/Region.h"
#include "Rlx/Transforms/Passes.h"
#include "llvm/Support/Path.h"

#include <mutex>

using namespace mlir;
using namespace rlx;

struct RlxCheckpoint {
  Error open(StringRef path);
  Error read(StringRef name, RlxResult &result);

  Parallelism sizes;
  int64_t rank;
  StandaloneModel model;
  Safetensors files;
  llvm::StringMap<ParamOp> params;
  /// Its context is for one thread.
  std::mutex mutex;
};

Error RlxCheckpoint::open(StringRef path) {
  if (std::min(sizes.tp, sizes.ep) < 1 || rank >= std::max(sizes.tp, sizes.ep))
    return llvm::createStringError("there is no rank " + Twine(rank) +
                                   " at tp=" + Twine(sizes.tp) +
                                   " and ep=" + Twine(sizes.ep));
  Expected<ModelInput> input = openModel(path);
  if (!input)
    return input.takeError();
  DialectRegistry registry;
  registerRlx(registry);
  MLIRContext host(registry, MLIRContext::Threading::DISABLED);
  if (Error error = loadStandalone(*input, &host).moveInto(model))
    return error;
  StringRef folder =
      llvm::sys::path::parent_path(input->buffer->getBufferIdentifier());
  if (Error error =
          Safetensors::open(folder.empty() ? "." : folder).moveInto(files))
    return error;

  // The shards are cut from the whole model, so this only checks the sizes.
  if (!sizes.isSingleRank())
    if (Error error = shard(*OwningOpRef(model.module->clone()), sizes))
      return error;
  for (auto function : model.module->getOps<func::FuncOp>()) {
    for (ParamOp param : function.getOps<ParamOp>())
      params.try_emplace(param.getName(), param);
    if (function.getName() != "main")
      continue;
    if (Error error = checkTiedHead(function, files))
      return error;
    if (Error error = checkNothingIsDropped(function, files))
      return error;
  }
  return Error::success();
}

Error RlxCheckpoint::read(StringRef name, RlxResult &result) {
  std::scoped_lock lock(mutex);
  ParamOp param = params.lookup(name);
  if (!param)
    return inputError(files.getFolder(),
                      "the model has no weight '" + abbreviate(name) + "'");
  // Loading a param changes its type to the stored one.
  OwningOpRef<ParamOp> stored = param.clone();
  Expected<Arrays> arrays = loadWeight(*stored, files);
  if (!arrays)
    return arrays.takeError();
  Expected<LoadedWeight> own =
      takeShard(param, {stored->getType(), std::move(*arrays)}, sizes, rank);
  if (!own)
    return own.takeError();

  stored->getResult().setType(own->type);
  MatrixLayout layout = getLayout(stored->getResult(), Extents({}));
  if (std::string obstacle = layout.findObstacle(); !obstacle.empty())
    return inputError(files.getFolder(), name + ": " + obstacle);
  Expected<std::vector<Bytes>> scales =
      convertScalesForKernels(layout, own->arrays);
  if (!scales)
    return inputError(files.getFolder(),
                      name + ": " + toString(scales.takeError()));
  std::vector<MatrixLayout::Part> parts = layout.getParts();
  result.addOutput(
      "", layout.format.str(),
      std::string(own->arrays[0].data.get(), parts.front().getBytes()));
  for (auto [part, bytes] : llvm::zip_equal(llvm::drop_begin(parts), *scales))
    result.addOutput(part.suffix, stringify(part.element),
                     {bytes.begin(), bytes.end()});
  return Error::success();
}

RlxResult *rlxOpenCheckpoint(const char *path, uint32_t tp, uint32_t ep,
                             uint32_t rank, RlxCheckpoint **checkpoint) {
  auto opened = std::make_unique<RlxCheckpoint>(Parallelism{tp, ep}, rank);
  auto *result = new RlxResult;
  result->addError(opened->open(path));
  *checkpoint = result->succeeded ? opened.release() : nullptr;
  return result;
}

RlxResult *rlxReadWeight(RlxCheckpoint *checkpoint, const char *name) {
  auto *result = new RlxResult;
  result->addError(checkpoint->read(name, *result));
  return result;
}

void rlxCheckpointDestroy(RlxCheckpoint *checkpoint) { delete checkpoint; }
