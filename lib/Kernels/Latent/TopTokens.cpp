//===- TopTokens.cpp - The best of a long list of scores ------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A block takes one list. It bisects for the lowest score that is chosen,
// gathers the chosen ones in shared memory, and sorts only those.
//
//===----------------------------------------------------------------------===//

#include "TopTokens.h"

#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

static constexpr int64_t threads = 256;

namespace {
class Selection {
public:
  Selection(KernelBuilder &b, Matrix scores, Scalar list, Scalar count,
            int64_t wanted)
      : b(b), scores(std::move(scores)), list(list), count(count),
        wanted(wanted),
        chosen(Matrix::reserve(
            b, "chosen tokens",
            {{Element::I32},
             static_cast<int64_t>(llvm::bit_ceil<uint64_t>(wanted)),
             2})) {}

  /// Leaves pairs of a rank and an index in `chosen`, in order.
  const Matrix &run() {
    gather(findThreshold());
    sort();
    return chosen;
  }

private:
  Scalar getRank(Scalar index);
  Scalar tally(Value total, Scalar condition) {
    return b.wrap(total) + select(condition, b.integer(1), 0);
  }
  Scalar findThreshold();
  void gather(Scalar threshold);
  void sort();

  KernelBuilder &b;
  Matrix scores;
  Scalar list, count;
  int64_t wanted;
  Matrix chosen;
};
} // namespace

/// An integer that orders as the score does. Zeros are equal, and a NaN is
/// last.
Scalar Selection::getRank(Scalar index) {
  Scalar score = scores.readOne(list, index);
  Scalar bits =
      select(score == score, select(score == 0, b.real(0), score), -HUGE_VAL)
          .toBits();
  return select(bits < 0, bits ^ INT32_MAX, bits);
}

/// The highest rank that `wanted` scores reach, found bit by bit.
Scalar Selection::findThreshold() {
  int64_t warps = threads / b.target.warpSize;
  Matrix counts = Matrix::reserve(b, "counts", {{Element::F32}, warps, 1});
  Scalar zero = b.integer(0), bits = select(wanted < count, b.integer(32), 0);
  b.enterMainloop("bits of the threshold");
  Values found = b.loop(
      zero, bits, 1, Value(b.integer(INT32_MIN)),
      [&](Scalar bit, ValueRange low) {
        b.step("Count the higher scores");
        Scalar tried = b.wrap(low[0]) + (b.integer(1) << (31 - bit));
        Values own =
            b.loop(b.thread(), count, threads, Value(zero),
                   [&](Scalar index, ValueRange sum) -> Values {
                     return {tally(sum[0], tried - 1 < getRank(index))};
                   });
        Scalar sum = b.reduceLanes(Reduction::Sum, b.wrap(own[0]).toFloat(),
                                   b.target.warpSize);
        b.when(b.lane() == 0, [&] { counts.write(b.warp(), zero, sum); });
        b.barrier();
        b.step("Add the counts");
        Scalar total = b.real(0);
        for (int64_t warp = 0; warp < warps; ++warp)
          total = total + counts.readOne(b.integer(warp), zero);
        b.barrier();
        return Values{select(total < wanted, b.wrap(low[0]), tried)};
      });
  b.enterEpilogue();
  return b.wrap(found[0]);
}

/// Takes all scores above the threshold, and the first of those at it. Each
/// thread has a run of them, so that its place follows from the earlier
/// threads'.
void Selection::gather(Scalar threshold) {
  Scalar zero = b.integer(0), share = (count + (threads - 1)) / threads;
  Scalar begin = b.thread() * share, end = min(begin + share, count);
  auto advance = [&](Scalar index, ValueRange places) -> Values {
    return {tally(places[0], threshold < getRank(index)),
            tally(places[1], threshold == getRank(index))};
  };
  b.step("Count each run");
  Matrix counts = Matrix::reserve(b, "runs", {{Element::I32}, threads, 2});
  counts.write(b.thread(), zero,
               b.wrapAll(b.loop(begin, end, 1, {zero, zero}, advance)));
  b.distribute(chosen.rows, threads, [&](Scalar place) {
    chosen.write(place, zero, {b.integer(INT32_MIN), b.integer(-1)});
  });
  b.barrier();

  b.step("Gather the chosen");
  auto addCounts = [&](Scalar first, Scalar last, ValueRange start) {
    return b.loop(first, last, 1, start, [&](Scalar thread, ValueRange sums) {
      Scalars pair = counts.read(thread, zero, 2);
      return Values{b.wrap(sums[0]) + pair[0], b.wrap(sums[1]) + pair[1]};
    });
  };
  Values before = addCounts(zero, b.thread(), {zero, zero});
  Scalar above = b.wrap(addCounts(b.thread(), b.integer(threads), before)[0]);
  b.loop(begin, end, 1, {before[0], above + b.wrap(before[1])},
         [&](Scalar index, ValueRange places) {
           Scalar rank = getRank(index);
           Scalar place =
               select(threshold < rank, b.wrap(places[0]), b.wrap(places[1]));
           b.when((threshold < rank + 1) & (place < wanted),
                  [&] { chosen.write(place, zero, {rank, index}); });
           return advance(index, places);
         });
  b.barrier();
}

/// A bitonic sort.
void Selection::sort() {
  Scalar zero = b.integer(0);
  b.repeat(llvm::Log2_64(chosen.rows), {}, [&](Scalar level, ValueRange) {
    return b.loop(zero, level + 1, 1, {}, [&](Scalar round, ValueRange) {
      b.step("Sort the chosen");
      Scalar apart = b.integer(1) << (level - round);
      b.distribute(chosen.rows / 2, threads, [&](Scalar pair) {
        Scalar low = 2 * pair - (pair & (apart - 1));
        Scalars first = chosen.read(low, zero, 2),
                second = chosen.read(low + apart, zero, 2);
        Scalar isBehind = (first[0] < second[0]) |
                          ((first[0] == second[0]) & (second[1] < first[1]));
        b.when(isBehind == (((low >> (level + 1)) & 1) == 0), [&] {
          chosen.write(low, zero, second);
          chosen.write(low + apart, zero, first);
        });
      });
      b.barrier();
      return Values();
    });
  });
}

Kernel rlx::emitTopTokens(KernelFrame &frame, const Operand &scores,
                          Value result, int64_t lists,
                          function_ref<Scalar(Scalar)> count) {
  KernelBuilder &b = frame.b;
  int64_t wanted = getWidth(result) / lists;
  Scalar list = b.block(0), row = list / lists;
  b.step("Find the token");
  frame.ifUsed(result, row, [&] {
    Selection selection(b, frame.get(scores), list, count(row), wanted);
    const Matrix &chosen = selection.run();
    b.step("Store the result");
    b.distribute(wanted, threads, [&](Scalar place) {
      frame.get(result).write(row, list % lists * wanted + place,
                              chosen.readOne(place, b.integer(1)));
    });
  });
  return frame.finish("top", Twine(scores.layout.rows) + "x" + Twine(wanted),
                      {scores.layout.rows, 1, 1}, threads);
}
