//===- Conv.cpp - Causal convolution --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Dialect/Formulas.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

/// The tokens that a thread takes. Only the first tile needs the state.
static constexpr int64_t convTile = 32;

namespace {
/// A thread slides the kernel over a tile of tokens, for a run of channels.
class ConvKernel {
public:
  ConvKernel(KernelFrame &frame, ConvOp op)
      : frame(frame), b(frame.b), op(op), batch(frame, op.getBatch()),
        kept(getWidth(op.getWeight()) - 1),
        run(std::gcd<int64_t>(getWidth(op.getInput()), kept < 8 ? 4 : 1)) {}
  Kernel emit();

private:
  Scalars readInput(Scalar row, Scalar channel) {
    return frame.get(op.getInput()).read(row, channel, run);
  }
  /// The inputs before the tile, by channel and then from the oldest. The
  /// first tile of a sequence also advances the state.
  Values start(QueryTile tile, Scalar channel);
  void slide(QueryTile tile, Scalar channel);

  KernelFrame &frame;
  KernelBuilder &b;
  ConvOp op;
  PagedBatch batch;
  int64_t kept, run;
};
} // namespace

Values ConvKernel::start(QueryTile tile, Scalar channel) {
  b.step("Load the history");
  QueryTile all = batch.getRun(tile.firstRow);
  auto readBefore = [&](Scalar end) {
    Values window(run * kept);
    for (int64_t tap = 0; tap < kept; ++tap)
      for (auto [index, x] : llvm::enumerate(
               readInput(max(end - (kept - tap), all.firstRow), channel)))
        window[index * kept + tap] = x;
    return window;
  };
  Values window = readBefore(tile.firstRow);
  return b.when(tile.firstRow == all.firstRow, window, [&] {
    Scalars old;
    for (int64_t at = 0; at < run * kept; at += run)
      old.append(batch.readState(op.getState(), all.firstRow,
                                 channel * kept + at, run));
    b.step("Advance the state");
    Scalars next = b.wrapAll(readBefore(all.firstRow + all.count));
    // A short sequence leaves some of the old inputs, moved up.
    for (int64_t at = 0; at < run * kept; ++at)
      for (int64_t count = 1; at % kept + count < kept; ++count)
        next[at] = select(all.count == count, old[at + count], next[at]);
    for (int64_t at = 0; at < run * kept; at += run)
      batch.writeState(op.getState(), all.firstRow, channel * kept + at,
                       ArrayRef(next).slice(at, run));
    return llvm::to_vector_of<Value>(old);
  });
}

void ConvKernel::slide(QueryTile tile, Scalar channel) {
  b.step("Load the weights");
  Matrix weight = frame.get(op.getWeight());
  Scalars taps;
  for (int64_t index = 0; index < run; ++index)
    for (int64_t at = 0; at <= kept; at += weight.getPieceLength(8))
      taps.append(weight.read(channel + index, b.integer(at),
                              weight.getPieceLength(8)));
  Scalars biases =
      op.getBias() ? frame.get(op.getBias()).read(b.integer(0), channel, run)
                   : Scalars(run, b.real(0));
  Values window = start(tile, channel);

  b.enterMainloop("tokens");
  b.loop(tile.firstRow, tile.firstRow + tile.count, 1, window,
         [&](Scalar row, ValueRange carried) {
           b.step("Convolve");
           Scalars results = readInput(row, channel);
           Values next;
           for (auto [index, result] : llvm::enumerate(results)) {
             Scalars inputs = b.wrapAll(carried.slice(index * kept, kept));
             inputs.push_back(result);
             llvm::append_range(next, llvm::drop_begin(inputs));
             Scalar sum = biases[index];
             for (auto [tap, x] : llvm::enumerate(inputs))
               sum = fma(x, taps[index * (kept + 1) + tap], sum);
             result = activate(op.getKind(), sum);
           }
           frame.get(op.getResult()).write(row, channel, results);
           return next;
         });
}

Kernel ConvKernel::emit() {
  int64_t tiles = batch.countQueryTiles(convTile);
  return finishByPlaces(
      frame, "conv", tiles, getWidth(op.getInput()) / run,
      /*like=*/nullptr, [&](Scalar index, Scalar place) {
        batch.withQueryTile(index, convTile,
                            [&](QueryTile tile) { slide(tile, place * run); });
      });
}

static std::vector<Kernel> buildConv(Operation *op,
                                     const std::optional<Choice> &,
                                     const KernelSetting &setting) {
  KernelFrame frame(setting, {op});
  std::vector<Kernel> kernels;
  kernels.push_back(ConvKernel(frame, cast<ConvOp>(op)).emit());
  kernels.back().isAnchor = true;
  return kernels;
}

static std::string findConvObstacle(Operation *op) {
  int64_t size = getWidth(cast<ConvOp>(op).getWeight());
  return size <= convTile
             ? ""
             : llvm::formatv(
                   "a convolution has a kernel size of {0}; the limit is {1}",
                   size, convTile)
                   .str();
}

ArrayRef<Mixer> rlx::getConvolutions() {
  static constexpr Mixer mixer{ConvOp::getOperationName(), buildConv,
                               findConvObstacle};
  return mixer;
}
