//===- Compress.cpp - The compressor of compressed attention --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;

// The state is a ring of the values and then the scores of the latest tokens.
// One launch reads it for all tokens, and a second one then overwrites it.

static int64_t countSlots(CompressOp op) {
  return op.getRuns() * op.getRatio();
}

/// The value and the score of a token of this step.
static Values readToken(KernelFrame &frame, CompressOp op, Scalar row,
                        Scalar position, Scalar column) {
  return {
      frame.get(op.getValues()).readOne(row, column),
      frame.get(op.getScores()).readOne(row, column) +
          frame.get(op.getBias()).readOne(position % op.getRatio(), column)};
}

static Kernel buildPooling(CompressOp op, const KernelSetting &setting) {
  KernelFrame frame(setting, {op});
  KernelBuilder &b = frame.b;
  PagedBatch batch(frame, op.getBatch());
  int64_t ratio = op.getRatio(), slots = countSlots(op),
          width = getWidth(op.getResult()), whole = getWidth(op.getValues());
  auto pool = [&](Scalar row, Scalar place) {
    Scalar position = batch.getPosition(row), cached = batch.countCached(row);
    Scalar first = position - position % ratio + (ratio - slots);
    b.enterMainloop("tokens of the run");
    b.step("Pool");
    Values sums = b.loop(
        max(first, 0), position + 1, 1, {b.real(-1e30), b.real(0), b.real(0)},
        [&](Scalar token, ValueRange carried) -> Values {
          Scalar column = (token - first) / ratio * width + place;
          Values own = readToken(frame, op, row - position + max(token, cached),
                                 token, column);
          own = b.when(token < cached, own, [&]() -> Values {
            Scalar start = token % slots * (2 * whole) + column;
            return {batch.readState(op.getState(), row, start, 1)[0],
                    batch.readState(op.getState(), row, start + whole, 1)[0]};
          });
          Scalar top = max(b.wrap(carried[0]), b.wrap(own[1]));
          Scalar kept = exp(b.wrap(carried[0]) - top),
                 weight = exp(b.wrap(own[1]) - top);
          return {top, fma(b.wrap(carried[1]), kept, weight),
                  fma(b.wrap(carried[2]), kept, weight * b.wrap(own[0]))};
        });
    b.enterEpilogue();
    b.step("Store the result");
    frame.get(op.getResult())
        .write(row, place, b.wrap(sums[2]) / b.wrap(sums[1]));
  };
  return finishByPlaces(frame, "compress", setting.extents.getStep().rows,
                        width, op.getResult(), pool);
}

static Kernel buildRing(CompressOp op, const KernelSetting &setting) {
  KernelFrame frame(setting, {op});
  KernelBuilder &b = frame.b;
  PagedBatch batch(frame, op.getBatch());
  int64_t slots = countSlots(op), whole = getWidth(op.getValues());
  auto keep = [&](Scalar row, Scalar column) {
    b.step("Advance the state");
    Scalar position = batch.getPosition(row), length = batch.getLength(row);
    auto put = [&](Scalar token, ValueRange pair) {
      for (auto [index, x] : llvm::enumerate(pair))
        batch.writeState(op.getState(), row,
                         token % slots * (2 * whole) + index * whole + column,
                         b.wrap(x));
    };
    b.when(length - position < slots + 1,
           [&] { put(position, readToken(frame, op, row, position, column)); });
    // A new sequence clears what it does not fill.
    b.loop(length, select(position == 0, b.integer(slots), 0), 1, {},
           [&](Scalar token, ValueRange) {
             put(token, Values(2, b.real(0)));
             return Values();
           });
  };
  return finishByPlaces(frame, "ring", setting.extents.getStep().rows, whole,
                        op.getResult(), keep);
}

static std::vector<Kernel> buildCompress(Operation *op,
                                         const std::optional<Choice> &,
                                         const KernelSetting &setting) {
  std::vector<Kernel> kernels;
  kernels.push_back(buildPooling(cast<CompressOp>(op), setting));
  kernels.push_back(buildRing(cast<CompressOp>(op), setting));
  return kernels;
}

ArrayRef<Mixer> rlx::getCompressors() {
  static constexpr Mixer mixer{CompressOp::getOperationName(), buildCompress};
  return mixer;
}
