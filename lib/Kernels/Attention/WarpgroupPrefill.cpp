//===- WarpgroupPrefill.cpp - Prefill attention on sm_90 ------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// After FlashAttention-3 (Shah et al., 2024). A producer warpgroup copies tiles
// of the paged cache, and two consumers take 64 queries each. TMA is of no use
// here, since a page may be short and its unused rows may hold anything.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/PairDecoder.h"
#include "Kernels/Hopper/GroupSums.h"
#include "Kernels/Hopper/Pipeline.h"
#include "Kernels/Tiles/TileBuilder.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

static constexpr int64_t groups = 2, height = groups * warpgroupRows,
                         tileKeys = 128;
/// A tile lies in shared memory as panels of this many columns.
static constexpr int64_t panelColumns = panelRowBytes / 2,
                         panelBytes = tileKeys * panelRowBytes;
static_assert(height == tileKeys, "queries and keys are staged alike");

namespace {
/// The stages of the queries, the keys or the values.
struct Staged {
  Staged(KernelBuilder &b, StringRef name, int64_t columns, int64_t stages,
         KernelBuilder::Here here = KernelBuilder::Here::current())
      : columns(columns), tiles(StageRing::reserve(
                              b, name, 2 * tileKeys * columns, stages, here)),
        pipeline(b, name, stages, warpgroupThreads, 4 * groups, 1, here) {}

  int64_t columns;
  StageRing tiles;
  Pipeline pipeline;
};

/// One head of one tile of queries, and the keys that any of them sees.
struct Work {
  Work(const Attention &a, Scalar head, QueryTile queries, ValueRange turns)
      : head(head), queries(queries),
        firstPosition(a.batch.getPosition(queries.firstRow)),
        begin(a.getFirstKey(firstPosition)),
        end(a.batch.getPosition(getRow(a.b.integer(height - 1))) + 1),
        tiles((end - begin + (tileKeys - 1)) / tileKeys),
        queryTurn(a.b.wrap(turns[0])), firstTurn(a.b.wrap(turns[1])) {}

  /// A slot beyond the queries repeats the last.
  Scalar getRow(Scalar slot) const {
    return queries.firstRow + min(slot, queries.count - 1);
  }
  Values getNextTurns() const { return {queryTurn + 1, firstTurn + tiles}; }

  Scalar head;
  QueryTile queries;
  Scalar firstPosition, begin, end, tiles, queryTurn, firstTurn;
};

/// The online softmax of a thread's two rows. The totals are the thread's own.
struct RowPair {
  Scalars tops, totals;
};

class WarpgroupKernel {
public:
  explicit WarpgroupKernel(const Attention &a)
      : a(a), b(a.b), half(a.getElement()), softmax(a),
        queries(b, "Q", a.dim, 1), keys(b, "K", a.dim, 2),
        values(b, "V", a.valueDim, 2) {}
  void emit();

private:
  void stage(const Staged &target, Scalar turn, const Matrix &source,
             ArrayRef<Scalar> rows, Scalar firstColumn);
  void produce(const Work &work);

  void await(const Staged &staged, Scalar turn);
  Value startScores(const Work &work, Scalar tile);
  Value startValues(const Work &work, Scalar tile, ValueRange weights,
                    Value sums);
  Scalars takeScores(const Work &work, Scalar tile, Value products,
                     ArrayRef<Scalar> positions);
  /// Turns scores into weights, and returns what is kept of each row's sums.
  Scalars weigh(Scalars &scores, RowPair &rows);
  Values toFragments(ArrayRef<Scalar> weights);
  /// The warpgroups issue their products in turn, so that the softmax of one
  /// runs under the products of the other.
  void awaitTensorCores() {
    kernel::NamedBarrierOp::create(b, getGroup() + 2,
                                   groups * warpgroupThreads);
  }
  void yieldTensorCores() {
    kernel::NamedBarrierOp::create(b, 3 - getGroup(), groups * warpgroupThreads,
                                   /*onlyArrives=*/true);
  }
  Scalar getGroup() { return b.thread() / warpgroupThreads; }
  Values takeTile(const Work &work, Scalar tile, ArrayRef<Scalar> positions,
                  ValueRange state);
  void finish(const Work &work, ArrayRef<Scalar> sums, const RowPair &rows);
  void consume(const Work &work);

  const Attention &a;
  KernelBuilder &b;
  Element half;
  BinarySoftmax softmax;
  Staged queries, keys, values;
};
} // namespace

/// Eight threads take each row of a panel, and so each thread every 16th row.
static constexpr int64_t rowsAtOnce = warpgroupThreads / 8;

void WarpgroupKernel::stage(const Staged &target, Scalar turn,
                            const Matrix &source, ArrayRef<Scalar> rows,
                            Scalar firstColumn) {
  Scalar thread = b.thread() % warpgroupThreads;
  Value own = b.locateInTile(target.tiles.get(b, turn), thread / 8,
                             thread % 8 * 16, panelRowBytes);
  bool isAsStaged = source.format.element == half;
  PairDecoder decoder(b, source, half, /*appliesScales=*/false,
                      /*usesTable=*/false);
  target.pipeline.acquire(turn);
  for (int64_t panel = 0; panel < target.columns / panelColumns; ++panel) {
    auto getTarget = [&](size_t index) {
      return b.advance(
          own, b.integer(panel * panelBytes + static_cast<int64_t>(index) *
                                                  rowsAtOnce * panelRowBytes));
    };
    SmallVector<Scalars> loaded;
    for (auto [index, row] : llvm::enumerate(rows)) {
      Value from = b.advance(
          source.locate(row, firstColumn + thread % 8 * 8),
          b.integer(panel * panelColumns * source.format.getBits() / 8));
      if (isAsStaged)
        kernel::CopyOp::create(b, getTarget(index), from, b.integer(0) == 0);
      else
        loaded.push_back(b.load(from, 8));
    }
    for (auto [index, codes] : llvm::enumerate(loaded)) {
      Scalars pairs;
      for (unsigned selector : {0x1100, 0x3322, 0x5544, 0x7766})
        pairs.push_back(decoder.decode(
            permuteBytes(b, codes[0], codes[1], selector), 1, {}));
      b.store(getTarget(index), pairs, 16);
    }
  }
  isAsStaged ? target.pipeline.commitCopies(turn)
             : target.pipeline.commitStores(turn);
}

void WarpgroupKernel::produce(const Work &work) {
  auto findRows = [&](function_ref<Scalar(Scalar)> find) {
    Scalars rows;
    for (int64_t first = 0; first < tileKeys; first += rowsAtOnce)
      rows.push_back(find(b.thread() % warpgroupThreads / 8 + first));
    return rows;
  };
  b.step("Stage Q");
  stage(queries, work.queryTurn, a.getQueries(),
        findRows([&](Scalar slot) { return work.getRow(slot); }),
        work.head * a.dim);
  auto stageKeys = [&](Scalar tile) {
    b.step("Find the keys");
    // Keys past the end repeat the last, since a cache may hold NaNs.
    Scalars tokens = findRows([&](Scalar key) {
      return a.batch.findToken(
          work.queries.firstRow,
          min(work.begin + tile * tileKeys + key, work.end - 1));
    });
    b.step("Stage K");
    stage(keys, work.firstTurn + tile, a.getKeys(), tokens,
          work.head / a.group * a.dim);
    return llvm::to_vector_of<Value>(tokens);
  };
  // The consumers take the next keys together with these values.
  Values first = stageKeys(b.integer(0));
  b.enterMainloop("tiles of keys");
  b.loop(b.integer(0), work.tiles, 1, first,
         [&](Scalar tile, ValueRange tokens) {
           b.step("Stage V");
           stage(values, work.firstTurn + tile, a.getValues(),
                 b.wrapAll(tokens), work.head / a.group * a.valueDim);
           return b.when(tile + 1 < work.tiles, tokens,
                         [&] { return stageKeys(tile + 1); });
         });
}

void WarpgroupKernel::await(const Staged &staged, Scalar turn) {
  staged.pipeline.await(turn);
  kernel::ProxyFenceOp::create(b);
}

Value WarpgroupKernel::startScores(const Work &work, Scalar tile) {
  b.step("S = Q K^T");
  Value own = b.advance(queries.tiles.address, getGroup(),
                        warpgroupRows * panelRowBytes);
  Value stage = keys.tiles.get(b, work.firstTurn + tile), products;
  kernel::WgmmaFenceOp::create(b);
  for (int64_t column = 0; column < a.dim; column += 16) {
    int64_t offset =
        column / panelColumns * panelBytes + column % panelColumns * 2;
    products =
        kernel::WgmmaOp::create(b, GroupSums::getType(b, tileKeys), own, stage,
                                products, getUnitType(b, half), offset, offset);
  }
  kernel::WgmmaCommitOp::create(b);
  return products;
}

Value WarpgroupKernel::startValues(const Work &work, Scalar tile,
                                   ValueRange weights, Value sums) {
  b.step("O += P V");
  Value stage = values.tiles.get(b, work.firstTurn + tile);
  kernel::WgmmaFenceOp::create(b);
  for (auto [index, fragment] : llvm::enumerate(weights))
    sums = kernel::WgmmaOp::create(b, sums.getType(), fragment, stage, sums,
                                   getUnitType(b, half), 0,
                                   index * 16 * panelRowBytes, panelBytes);
  kernel::WgmmaCommitOp::create(b);
  return sums;
}

Scalars WarpgroupKernel::takeScores(const Work &work, Scalar tile,
                                    Value products,
                                    ArrayRef<Scalar> positions) {
  Scalars scores = takeSums(b, products);
  keys.pipeline.release(work.firstTurn + tile);
  b.step("Online softmax");
  for (Scalar &score : scores)
    score = softmax.getScore(score);
  // Only the tiles at either end have keys that some query does not see.
  Scalar first = work.begin + tile * tileKeys;
  Scalar isPartial = (work.firstPosition < first + (tileKeys - 1)) |
                     (first < a.getFirstKey(work.end - 1));
  return b.wrapAll(b.when(isPartial, llvm::to_vector_of<Value>(scores), [&] {
    Scalar own = first + GroupSums::getColumn(b, 0);
    Values masked;
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      Scalar position = positions[GroupSums::getHalf(index)];
      int64_t offset = index / 4 * 8 + index % 2;
      Scalar isSeen = offset - 1 < position - own;
      if (a.window || a.chunk)
        isSeen = isSeen & (a.getFirstKey(position) - own < offset + 1);
      masked.push_back(select(isSeen, scores[index], -HUGE_VAL));
    }
    return masked;
  }));
}

Scalars WarpgroupKernel::weigh(Scalars &scores, RowPair &rows) {
  Scalars largest{scores[0], scores[2]}, kept;
  for (int64_t index = 0; index < std::ssize(scores); ++index)
    largest[GroupSums::getHalf(index)] =
        max(largest[GroupSums::getHalf(index)], scores[index]);
  for (auto [own, top, total] :
       llvm::zip_equal(largest, rows.tops, rows.totals)) {
    Scalar next =
        max(top, b.reduceLanes(Reduction::Max, own, 4) * softmax.scale);
    kept.push_back(softmax.exp2(top - next));
    top = next;
    total = total * kept.back();
  }
  for (int64_t index = 0; index < std::ssize(scores); ++index) {
    int64_t row = GroupSums::getHalf(index);
    scores[index] = softmax.weigh(scores[index], rows.tops[row]);
    rows.totals[row] = rows.totals[row] + scores[index];
  }
  return kept;
}

/// The sums of 16 columns lie in a thread just as an operand must.
Values WarpgroupKernel::toFragments(ArrayRef<Scalar> weights) {
  Values fragments;
  for (; !weights.empty(); weights = weights.drop_front(8))
    fragments.push_back(pinAll(b, encode(b, weights.take_front(8), half)));
  return fragments;
}

static Values flatten(const RowPair &rows, Value sums, ValueRange weights) {
  Values state{rows.tops[0], rows.tops[1], rows.totals[0], rows.totals[1],
               sums};
  llvm::append_range(state, weights);
  return state;
}

static RowPair getRows(KernelBuilder &b, ValueRange state) {
  return {b.wrapAll(state.slice(0, 2)), b.wrapAll(state.slice(2, 2))};
}

/// The softmax of this tile runs while the last one's values are multiplied.
Values WarpgroupKernel::takeTile(const Work &work, Scalar tile,
                                 ArrayRef<Scalar> positions, ValueRange state) {
  Scalar turn = work.firstTurn + tile;
  RowPair rows = getRows(b, state);
  keys.pipeline.await(turn);
  await(values, turn - 1);
  awaitTensorCores();
  Value products = startScores(work, tile);
  Value pending = startValues(work, tile - 1, state.drop_front(5), state[4]);
  yieldTensorCores();
  kernel::WgmmaWaitOp::create(b, 1);
  Scalars scores = takeScores(work, tile, products, positions);
  Scalars kept = weigh(scores, rows);
  scores = b.getElements(pinAll(b, scores));
  kept = b.getElements(pinAll(b, kept));
  // This returns at once. Without its loop here, ptxas would lift the next wait
  // above the softmax.
  values.pipeline.await(turn - 1);
  kernel::WgmmaWaitOp::create(b, 0);
  Scalars sums = takeSums(b, pending);
  values.pipeline.release(turn - 1);
  b.step("Rescale O");
  for (int64_t index = 0; index < std::ssize(sums); ++index)
    sums[index] = sums[index] * kept[GroupSums::getHalf(index)];
  Value rescaled = pinAll(b, sums);
  return flatten(rows, rescaled, toFragments(scores));
}

void WarpgroupKernel::finish(const Work &work, ArrayRef<Scalar> sums,
                             const RowPair &rows) {
  b.step("Normalise");
  Scalars factors;
  for (auto [top, total] : llvm::zip_equal(rows.tops, rows.totals))
    factors.push_back(1 / a.addSink(b.reduceLanes(Reduction::Sum, total, 4),
                                    BinarySoftmax::getNaturalTop(top),
                                    work.head));
  // Sixteen bytes more, so that the rows of a store fall in different banks.
  NumberFormat format = getFormat(a.result);
  Matrix window = Matrix::reserve(
      b, "O", {format, height, a.valueDim + 128 / format.getBits()});
  b.barrier();
  b.step("Stage O");
  for (int64_t index = 0; index < std::ssize(sums); index += 2) {
    int64_t row = GroupSums::getHalf(index);
    window.write(GroupSums::getRow(b, row), GroupSums::getColumn(b, index),
                 {sums[index] * factors[row], sums[index + 1] * factors[row]});
  }
  b.barrier();
  a.finish(
      {.threads = groups * warpgroupThreads,
       .slots = height,
       .getRow =
           [&](Scalar slot) {
             return select(slot < work.queries.count, work.getRow(slot), -1);
           },
       .tile = work.head,
       .tiles = a.heads,
       .isRagged = true},
      [&](RowSlice whole) {
        return readInPieces(whole, 128 / format.getBits(), [&](RowSlice place) {
          return window.read(place.slot, place.column % a.valueDim,
                             place.length);
        });
      });
}

void WarpgroupKernel::consume(const Work &work) {
  Scalars positions;
  for (int64_t row = 0; row < 2; ++row)
    positions.push_back(
        a.batch.getPosition(work.getRow(GroupSums::getRow(b, row))));
  RowPair rows{Scalars(2, b.real(lowestScore)), Scalars(2, b.real(0))};
  queries.pipeline.await(work.queryTurn);
  await(keys, work.firstTurn);
  Value products = startScores(work, b.integer(0));
  kernel::WgmmaWaitOp::create(b, 0);
  Scalars scores = takeScores(work, b.integer(0), products, positions);
  weigh(scores, rows);
  Value zeros = pinAll(b, Scalars(a.valueDim / 2, b.real(0)));
  Values state = flatten(rows, zeros, toFragments(scores));

  b.when(getGroup() == 1, [&] { yieldTensorCores(); });
  b.enterMainloop("tiles of keys");
  state = b.loop(b.integer(1), work.tiles, 1, state,
                 [&](Scalar tile, ValueRange carried) {
                   return takeTile(work, tile, positions, carried);
                 });
  b.enterEpilogue();
  b.when(getGroup() == 0, [&] { awaitTensorCores(); });
  queries.pipeline.release(work.queryTurn);

  Scalar last = work.tiles - 1;
  await(values, work.firstTurn + last);
  Value pending =
      startValues(work, last, ArrayRef(state).drop_front(5), state[4]);
  kernel::WgmmaWaitOp::create(b, 0);
  Scalars sums = takeSums(b, pending);
  values.pipeline.release(work.firstTurn + last);
  finish(work, sums, getRows(b, state));
}

void WarpgroupKernel::emit() {
  Pipeline::start(b);
  auto forEachWork = [&](void (WarpgroupKernel::*act)(const Work &)) {
    b.waitForEarlierKernels();
    a.batch.forEachQueryTile(
        a.heads, height, Values(2, b.integer(0)),
        [&](Scalar head, QueryTile tile, ValueRange turns) {
          Work work(a, head, tile, turns);
          (this->*act)(work);
          return work.getNextTurns();
        });
  };
  splitRoles(
      b, groups, RoleRegisters{56, 224},
      [&] {
        forEachWork(&WarpgroupKernel::produce);
        // A thread's copies must land before it ends.
        kernel::CommitOp::create(b);
        kernel::WaitOp::create(b, 0);
      },
      [&] { forEachWork(&WarpgroupKernel::consume); });
}

AttentionLaunch rlx::emitWarpgroupPrefill(const Attention &a) {
  WarpgroupKernel(a).emit();
  return {{a.batch.countBlocks(a.heads, height), 1, 1},
          (groups + 1) * warpgroupThreads};
}
