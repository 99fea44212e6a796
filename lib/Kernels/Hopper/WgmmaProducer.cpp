//===- WgmmaProducer.cpp - Fills the stages of matmul_wgmma ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "WgmmaGemm.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;

int64_t WgmmaKernel::countArrivals() const {
  return shape.outputs / tiles.getWeightRun() +
         (tiles.isGathered() ? wgmmaHelpers : 1) +
         (hasTokenScales() ? wgmmaHelpers : 0);
}

void WgmmaKernel::fillStages(Scalar firstTurn,
                             function_ref<void(Scalar, Scalar)> body) {
  b.enterMainloop("tiles of k");
  b.repeat(steps, {}, [&](Scalar step, ValueRange) {
    pipeline.acquire(firstTurn + step);
    body(firstTurn + step, getColumn(step));
    return Values();
  });
}

/// A lane takes each run of adjacent rows.
void WgmmaKernel::loadWeights() {
  int64_t run = tiles.getWeightRun(), rowBytes = shape.getWeightRowBytes();
  kernel::RoleOp::create(b, "Weight loader", shape.outputs / run);
  Scalar box = run == shape.outputs ? b.integer(0) : b.lane();
  forEachTile([&](Scalar firstTurn) {
    Matrix::Source source = tiles.mapWeight(run, rowBytes)
                                .find(b.block(0) * shape.outputs + box * run);
    fillStages(firstTurn, [&](Scalar turn, Scalar column) {
      b.step("Load weights");
      Value barrier = pipeline.expect(turn, run * rowBytes);
      // The elements of a map of narrower codes are bytes.
      kernel::TmaLoadOp::create(
          b, b.advance(weights.get(b, turn), box, run * rowBytes),
          source.buffers[0], source.row,
          column / std::max<int64_t>(8 / shape.weightBits, 1), barrier);
    });
  });
}

/// Each block of a cluster loads a share of the tokens for all of them.
void WgmmaKernel::loadInputs() {
  kernel::RoleOp::create(b, "Input loader", 1);
  int64_t share = shape.tokens / cluster;
  Value map = tiles.mapInput(share, panelRowBytes);
  Scalar first = b.block(0) % cluster * share;
  b.waitForEarlierKernels();
  forEachTile([&](Scalar firstTurn) {
    fillStages(firstTurn, [&](Scalar turn, Scalar column) {
      b.step("Load inputs");
      Value barrier = pipeline.expect(turn, inputs.stageBytes);
      kernel::TmaLoadOp::create(
          b, b.advance(inputs.get(b, turn), first, panelRowBytes), map,
          getFirstToken() + first, column, barrier, cluster);
    });
  });
}

/// Does what TMA cannot: it gathers an expert's tokens, and fetches one scale
/// of each token.
void WgmmaKernel::helpWithInputs() {
  constexpr int64_t pieces = panelRowBytes / 16,
                    rowsAtOnce = wgmmaHelpers / pieces;
  kernel::RoleOp::create(b, "Gatherers", wgmmaHelpers);
  const Matrix &input = product.input;
  Scalar thread = b.thread() % wgmmaHelpers;
  // The table of an expert's tokens is read once for each tile.
  auto findRow = [&](Scalar row) {
    return input.gather(
        1, [source = input.find(getToken(row))](Scalar) { return source; });
  };
  b.waitForEarlierKernels();
  forEachTile([&](Scalar firstTurn) {
    std::vector<Matrix> copied, scaled;
    for (int64_t row = 0; tiles.isGathered() && row < shape.tokens;
         row += rowsAtOnce)
      copied.push_back(findRow(thread / pieces + row));
    for (int64_t row = 0; hasTokenScales() && row < shape.tokens;
         row += wgmmaHelpers)
      scaled.push_back(findRow(thread % shape.tokens + row));

    fillStages(firstTurn, [&](Scalar turn, Scalar column) {
      Scalar zero = b.integer(0);
      if (!copied.empty()) {
        b.step("Gather inputs");
        int64_t length = shape.getDepth() / pieces;
        Scalar own = column + thread % pieces * length;
        Value target = b.locateInTile(inputs.get(b, turn), thread / pieces,
                                      thread % pieces * 16, panelRowBytes);
        for (auto [index, row] : llvm::enumerate(copied))
          kernel::CopyOp::create(
              b,
              b.advance(target, b.integer(index * rowsAtOnce), panelRowBytes),
              row.locate(zero, min(own, product.k - length)), own < product.k);
        pipeline.commitCopies(turn);
      }
      if (scaled.empty())
        return;
      b.step("Stage the scales");
      auto scales = llvm::map_to_vector(scaled, [&](const Matrix &row) {
        return row.readScale(zero, column);
      });
      Value stage =
          b.advance(tokenScales, turn % shape.stages, 4 * shape.tokens);
      b.ifBelow(thread, shape.tokens, wgmmaHelpers, [&] {
        for (auto [index, scale] : llvm::enumerate(scales))
          b.storeFloat(b.advance(stage, thread + index * wgmmaHelpers, 4),
                       scale);
      });
      pipeline.commitStores(turn);
    });
  });
  // A thread's copies must land before it ends.
  if (tiles.isGathered()) {
    kernel::CommitOp::create(b);
    kernel::WaitOp::create(b, 0);
  }
}

/// The weights have a warp to themselves, which runs ahead while the others
/// wait for the earlier kernels.
void WgmmaKernel::produce() {
  Scalar thread = b.thread() % warpgroupThreads;
  b.when(thread < shape.outputs / tiles.getWeightRun(), [&] { loadWeights(); });
  if (!tiles.isGathered())
    b.when(thread == b.target.warpSize, [&] { loadInputs(); });
  if (hasHelpers())
    b.when(warpgroupThreads - wgmmaHelpers - 1 < thread,
           [&] { helpWithInputs(); });
}
