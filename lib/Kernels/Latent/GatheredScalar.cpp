//===- GatheredScalar.cpp - Gathered attention, as plainly as can be ------===//
// SPDX-License-Identifier: Apache-2.0

#include "GatheredAttention.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

static void attend(KernelFrame &frame, const GatheredAttention &a, Scalar row,
                   Scalar head) {
  KernelBuilder &b = frame.b;
  auto [dim, valueDim] = a.workload.headDims;
  int64_t lanes = b.target.warpSize;
  Scalar group = head / (a.heads / a.groups);
  b.step("Load the query");
  Scalars query;
  for (int64_t first = 0; first < dim; first += lanes) {
    Scalar column = b.lane() + first;
    query.push_back(select(
        column < dim, a.readQuery(frame, row, head, min(column, dim - 1)), 0));
  }
  Values start(2 + llvm::divideCeilSigned(valueDim, lanes), b.real(0));
  start[0] = b.real(lowestScore);
  Scalar count = a.countKeys(frame, row);

  b.enterMainloop("keys");
  Values state = b.loop(
      b.integer(0), count, 1, start, [&](Scalar index, ValueRange carried) {
        b.step("Score and accumulate");
        auto read = [&](const Matrix &rows, size_t part, int64_t width) {
          return rows.readOne(index, min(b.lane() + part * lanes, width - 1));
        };
        Scalar product = b.real(0);
        for (auto [part, x] : llvm::enumerate(query))
          product =
              fma(x, read(a.getKeys(frame, row, group), part, dim), product);
        Scalar score = select(
            a.isSeen(frame, row, group, index),
            b.reduceLanes(Reduction::Sum, product, lanes) * a.scale, -HUGE_VAL);
        Scalar top = max(b.wrap(carried[0]), score);
        Scalar kept = exp(b.wrap(carried[0]) - top), weight = exp(score - top);
        Values next{top, fma(b.wrap(carried[1]), kept, weight)};
        for (auto [part, sum] : llvm::enumerate(carried.drop_front(2)))
          next.push_back(
              fma(read(a.getValues(frame, row, group), part, valueDim), weight,
                  b.wrap(sum) * kept));
        return next;
      });

  b.enterEpilogue();
  b.step("Normalise and store");
  Scalar total =
      addSink(frame, a.sinks, b.wrap(state[1]), b.wrap(state[0]), head);
  for (auto [part, sum] : llvm::enumerate(llvm::drop_begin(state, 2))) {
    Scalar column = b.lane() + part * lanes;
    b.when(column < valueDim, [&] {
      frame.get(a.result).write(row, head * valueDim + column,
                                b.wrap(sum) / total);
    });
  }
}

AttentionLaunch rlx::emitGatheredScalar(KernelFrame &frame,
                                        const GatheredAttention &a) {
  Scalar row = frame.b.block(0) / a.heads;
  frame.b.step("Find the token");
  frame.ifUsed(a.op->getResult(0), row,
               [&] { attend(frame, a, row, frame.b.block(0) % a.heads); });
  return {{frame.extents.getStep().rows * a.heads, 1, 1},
          frame.b.target.warpSize};
}
