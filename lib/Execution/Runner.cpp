//===- Runner.cpp - A model with its sequences ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Runner.h"

#include "Execution/Checkpoint/Calibration.h"
#include "Execution/Checkpoint/DroppedTensors.h"
#include "Execution/Checkpoint/Weights.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static Error checkSignature(func::FuncOp function) {
  ArrayRef<Type> inputs = function.getArgumentTypes();
  Type tokens = RankedTensorType::get(
      ShapedType::kDynamic, IntegerType::get(function.getContext(), 32));
  auto logits = function.getNumResults() == 0
                    ? nullptr
                    : dyn_cast<RankedTensorType>(function.getResultTypes()[0]);
  if (function.getBody().hasOneBlock() && inputs.size() >= 2 &&
      inputs[0] == tokens && isa<BatchType>(inputs[1]) &&
      llvm::all_of(inputs.drop_front(2), llvm::IsaPred<SequenceStateType>) &&
      logits && logits.getRank() == 2 && logits.isDynamicDim(0) &&
      logits.getElementType().isFloat())
    return Error::success();
  return inputError(function.getLoc(),
                    "can only run a function of one block that takes tokens, a "
                    "batch and KV caches, and returns logits first");
}

Expected<Runner::Weights> Runner::loadWeights(func::FuncOp function,
                                              const Safetensors &files) {
  if (Error error = checkSignature(function))
    return error;
  if (Error error = checkTiedHead(function, files))
    return error;
  // It no longer holds once types are widened or taken from the files.
  function.walk([](ProjectionOpInterface op) { op->removeAttr("precision"); });
  Weights weights;
  for (ParamOp param : function.getOps<ParamOp>())
    if (Error error = loadWeight(param, files).moveInto(weights[param]))
      return error;
  if (Error error = checkNothingIsDropped(function, files))
    return error;
  if (Error error = applyCalibration(function, files, weights))
    return error;
  return weights;
}

/// An embedding would quietly give zeros for what its table does not hold.
static Error checkIds(func::FuncOp function, ArrayRef<Row> rows,
                      ArrayRef<int32_t> positions) {
  std::optional<std::string> fault;
  function.walk([&](EmbedOp embed) {
    Value ids = getPassedValue(embed.getTokens());
    bool areTokens = isa<BlockArgument>(ids);
    int64_t size = getShape(embed.getWeight().getType()).front() -
                   static_cast<int64_t>(embed.getOffset());
    if (!areTokens && !ids.getDefiningOp<PositionsOp>())
      return;
    for (auto [row, position] : llvm::zip_equal(rows, positions))
      if (int32_t id = areTokens ? row.token : position;
          !fault && (id < 0 || id >= size))
        fault = llvm::formatv(
            "{0} {1} is out of range: the model has {0}s 0 to {2}",
            areTokens ? "token" : "position", id, size - 1);
  });
  return fault ? llvm::createStringError(*fault) : Error::success();
}

Expected<std::vector<int32_t>> Runner::append(ArrayRef<Row> rows) {
  std::vector<int32_t> positions;
  for (const Row &row : rows) {
    if (row.sequence < 0 || row.sequence >= std::ssize(lengths) ||
        lengths[row.sequence] == capacity)
      return llvm::createStringError("sequence " + Twine(row.sequence) +
                                     " is full, or was never started");
    positions.push_back(lengths[row.sequence]++);
  }
  if (Error error = checkIds(function, rows, positions))
    return error;
  return positions;
}

Error Runner::checkLogitRows(int64_t given, int64_t wanted) {
  if (given == wanted)
    return Error::success();
  return inputError(function.getLoc(),
                    "the logits are not those of rlx.last_token");
}
