//===- AttentionScalar.cpp - Attention, as plainly as can be --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attention.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

AttentionLaunch rlx::emitScalar(const Attention &a) {
  constexpr int64_t threads = 64;
  KernelBuilder &b = a.b;
  int64_t length = std::gcd<int64_t>(a.valueDim, 16);
  int64_t places = a.heads * a.valueDim / length;
  int64_t blocksPerRow = divideCeilSigned(places, threads);
  Scalar row = b.block(0) / blocksPerRow;
  Scalar place = b.block(0) % blocksPerRow * threads + b.thread();
  auto attend = [&] {
    Scalar column = place * length;
    Scalar head = column / a.valueDim;
    b.step("Find the keys");
    Scalar position = a.batch.getPosition(row);
    Values start(length + 2, b.real(0));
    start[0] = b.real(lowestScore);
    b.enterMainloop("keys");
    b.step("Score and accumulate");
    Values state = b.loop(
        a.getFirstKey(position), position + 1, 1, start,
        [&](Scalar key, ValueRange carried) {
          Scalar token = a.batch.findToken(row, key);
          Values product = b.repeat(
              a.dim, Value(b.real(0)),
              [&](Scalar at, ValueRange sum) -> Values {
                Scalar query = a.getQueries().readOne(row, head * a.dim + at);
                return {
                    fma(query,
                        a.getKeys().readOne(token, head / a.group * a.dim + at),
                        b.wrap(sum[0]))};
              });
          Scalar score = a.getScore(b.wrap(product[0]), head, position - key);
          Scalar top = max(b.wrap(carried[0]), score);
          Scalar kept = exp(b.wrap(carried[0]) - top),
                 weight = exp(score - top);
          Values next{top, b.wrap(carried[1]) * kept + weight};
          for (Scalar value : a.getValues().read(
                   token, head / a.group * a.valueDim + column % a.valueDim,
                   length))
            next.push_back(
                fma(value, weight, b.wrap(carried[next.size()]) * kept));
          return next;
        });
    b.enterEpilogue();
    b.step("Normalise and store");
    Scalar total = a.addSink(b.wrap(state[1]), b.wrap(state[0]), head);
    a.frame.get(a.result).write(
        row, column,
        llvm::map_to_vector(llvm::drop_begin(state, 2),
                            [&](Value sum) { return b.wrap(sum) / total; }));
  };
  a.frame.ifUsed(a.result, row, [&] {
    b.ifBelow(place, places, blocksPerRow * threads, attend);
  });
  return {{a.rows * blocksPerRow, 1, 1}, threads};
}
