//===- Experts.cpp - Bringing the rows of each expert together ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Experts.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;

Workload rlx::getExpertWorkload(Operation *op, const Extents &extents) {
  auto experts = cast<ExpertLinearOp>(op);
  int64_t rows = getLayout(experts, extents).rows;
  return {Workload::Kind::Matmul,
          {llvm::divideCeilSigned(rows, experts.getExperts()),
           getWidth(experts.getInput()), getWidth(experts)},
          getFormat(experts.getInput()),
          getFormat(experts.getWeight())};
}

ExpertRows::ExpertRows(ExpertLinearOp op, int64_t tileRows,
                       const Extents &extents)
    : op(op), rows(getLayout(op, extents).rows), experts(op.getExperts()),
      tileRows(tileRows) {}

Scalar ExpertRows::getRow(KernelFrame &frame, Scalar slot) const {
  Scalar tile = frame.b.block(1);
  return isSorted() ? frame.get(getTable()).readOne(tile, slot % tileRows)
                    : tile;
}

Scalar ExpertRows::getId(KernelFrame &frame, Scalar row) const {
  Scalar id =
      frame.get(op.getIds()).readOne(row / op.getTopK(), row % op.getTopK());
  return op.getRanks() ? id - frame.getRank("expert_rank") * experts : id;
}

// A block takes each expert. Its tiles start at the number of whole tiles that
// the rows of earlier experts would fill, plus one for each of those experts,
// so no block needs another's count.
Kernel ExpertRows::buildSort(const KernelSetting &setting) const {
  constexpr int64_t threads = 128;
  KernelFrame frame(setting, {op});
  KernelBuilder &b = frame.b;
  Scalar expert = b.block(0);
  Scalar zero = b.integer(0);
  std::optional<Scalar> used = frame.countRows(op);
  Scalar all = used.value_or(b.integer(rows));
  Scalar share = (all + (threads - 1)) / threads;
  Scalar begin = b.thread() * share;
  Scalar end = min(begin + share, all);
  auto count = [&](Value total, Scalar condition) {
    return b.wrap(total) + select(condition, b.integer(1), 0);
  };

  b.step("Count tokens");
  Matrix counts = Matrix::reserve(b, "counts", {{Element::I32}, threads, 2});
  Values own = b.loop(begin, end, 1, {zero, zero},
                      [&](Scalar row, ValueRange sums) -> Values {
                        Scalar other = getExpert(frame, row);
                        return {count(sums[0], other < expert),
                                count(sums[1], other == expert)};
                      });
  counts.write(b.thread(), zero, {b.wrap(own[0]), b.wrap(own[1])});
  b.barrier();
  b.step("Add the counts");
  auto addCounts = [&](Scalar first, Scalar last, ValueRange start) {
    return b.loop(
        first, last, 1, start, [&](Scalar thread, ValueRange sums) -> Values {
          KernelBuilder::Scalars pair = counts.read(thread, zero, 2);
          return {b.wrap(sums[0]) + pair[0], b.wrap(sums[1]) + pair[1]};
        });
  };
  Values before = addCounts(zero, b.thread(), {zero, zero});
  Values totals = addCounts(b.thread(), b.integer(threads), before);
  Scalar earlier = b.wrap(totals[0]), chosen = b.wrap(totals[1]),
         ahead = b.wrap(before[1]);

  Matrix table = frame.get(getTable());
  auto put = [&](Scalar slot, Scalar row) {
    table.write(slot / tileRows, slot % tileRows, row);
  };
  Scalar start = (earlier / tileRows + expert) * tileRows;
  b.enterMainloop("the thread's tokens");
  b.step("Place the tokens");
  b.loop(begin, end, 1, Value(start + ahead),
         [&](Scalar row, ValueRange slot) -> Values {
           Scalar isOwn = getExpert(frame, row) == expert;
           b.when(isOwn, [&] { put(b.wrap(slot[0]), row); });
           return {count(slot[0], isOwn)};
         });
  b.enterEpilogue();
  b.step("Pad the last tile");
  Scalar next = ((earlier + chosen) / tileRows + expert + 1) * tileRows;
  // The last expert also empties the tiles that unused rows would fill.
  if (used)
    next = select(expert < experts - 1, next, countTiles() * tileRows);
  b.loop(start + chosen + b.thread(), next, threads, {},
         [&](Scalar slot, ValueRange) {
           put(slot, b.integer(-1));
           return Values();
         });
  return frame.finish("sort",
                      llvm::formatv("{0}_by_{1}x{2}", rows, experts, tileRows),
                      {experts, 1, 1}, threads);
}
