//===- Indexer.cpp - The indexers of sparse attention ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/Mixer.h"
#include "Kernels/Tiles/BlockTiles.h"
#include "Rlx/Dialect/RlxOps.h"
#include "TopTokens.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

namespace {
/// Multiplies each head of a token's query by each key of its sequence.
class Scorer {
public:
  /// Takes a key, and a way to get its product with any head.
  using Taker = function_ref<void(
      Scalar row, Scalar key, function_ref<Scalar(Scalar head)> getProduct)>;

  Scorer(KernelFrame &frame, Value query, Value cache, Value batch)
      : frame(frame), b(frame.b), query(query), cache(cache),
        batch(frame, batch),
        dim(cast<LatentCacheType>(cache.getType()).getDim()),
        ratio(cast<LatentCacheType>(cache.getType()).getRatio()),
        heads(getWidth(query) / dim), side(b.target.getFragmentSize()),
        paddedHeads(divideCeilSigned(heads, side) * side),
        warps(b.target.hasOpaqueFragments() ? 2 : 4) {}
  Kernel emit(Taker take);

private:
  bool usesMatrixUnit() const;
  void multiplyTiles(Scalar row, Scalar begin, Scalar end, Taker take);
  void multiplyPlainly(Scalar row, Scalar begin, Scalar end, Taker take);

  KernelFrame &frame;
  KernelBuilder &b;
  Value query, cache;
  PagedBatch batch;
  int64_t dim, ratio, heads, side, paddedHeads, warps;
};
} // namespace

bool Scorer::usesMatrixUnit() const {
  int64_t keys = warps * side,
          rowBytes = 2 * static_cast<int64_t>(llvm::bit_ceil<uint64_t>(dim));
  return getFormat(query).getBits() == 16 && dim % 16 == 0 && dim <= 256 &&
         paddedHeads <= 128 &&
         (paddedHeads + keys) * rowBytes + 4 * paddedHeads * (keys + 8) <=
             b.target.getSharedLimit();
}

void Scorer::multiplyTiles(Scalar row, Scalar begin, Scalar end, Taker take) {
  BlockTiles tiles(b, getFormat(query).element, warps * b.target.warpSize);
  int64_t count = warps * side;
  Scalar zero = b.integer(0);
  Value queries = tiles.reserve("Q", paddedHeads, dim).getStage(b, zero),
        keys = tiles.reserve("K", count, dim).getStage(b, zero);
  Matrix window = tiles.reserveWindow("Q K^T", paddedHeads, count);
  b.step("Stage Q");
  b.distribute(paddedHeads * dim / 8, tiles.threads, [&](Scalar index) {
    Scalar head = index / (dim / 8), column = index % (dim / 8) * 8;
    tiles.copy(tiles.locate(queries, head, column), frame.get(query), row,
               min(head, heads - 1) * dim + column, tiles.element);
  });
  tiles.commit();
  b.enterMainloop("tiles of keys");
  b.loop(begin, end, count, {}, [&](Scalar first, ValueRange) {
    b.step("Stage K");
    tiles.stage(keys, frame.getPool(cache), zero, [&](Scalar key) {
      return batch.findEntry(row, min(first + key, end - 1), ratio);
    });
    tiles.commit();
    tiles.wait();
    b.step("Multiply");
    for (int64_t head = 0; head < paddedHeads; head += side)
      tiles.store(tiles.multiply(tiles.loadInput(queries, side, dim,
                                                 b.integer(head), zero),
                                 keys, b.warp() * side, zero,
                                 tiles.getZeros(side, side)),
                  window, b.integer(head), b.warp() * side);
    b.barrier();
    b.step("Store the scores");
    b.when(b.thread() < min(end - first, count), [&] {
      take(row, first + b.thread(),
           [&](Scalar head) { return window.readOne(head, b.thread()); });
    });
    return Values();
  });
}

void Scorer::multiplyPlainly(Scalar row, Scalar begin, Scalar end, Taker take) {
  Matrix queries = frame.get(query), keys = frame.getPool(cache);
  int64_t run = std::min(keys.getPieceLength(8), queries.getPieceLength(8));
  b.enterMainloop("keys");
  b.loop(
      begin + b.thread(), end, warps * b.target.warpSize, {},
      [&](Scalar key, ValueRange) {
        b.step("Multiply and store");
        Scalar token = batch.findEntry(row, key, ratio);
        take(row, key, [&](Scalar head) {
          return b.wrap(b.repeat(
              dim / run, Value(b.real(0)), [&](Scalar piece, ValueRange own) {
                Scalar sum = b.wrap(own[0]);
                for (auto [x, y] : llvm::zip_equal(
                         queries.read(row, head * dim + piece * run, run),
                         keys.read(token, piece * run, run)))
                  sum = fma(x, y, sum);
                return Values{sum};
              })[0]);
        });
        return Values();
      });
}

Kernel Scorer::emit(Taker take) {
  constexpr int64_t blockKeys = 512;
  const Step &step = frame.extents.getStep();
  Scalar row = b.block(0), begin = b.block(1) * blockKeys;
  b.step("Find the keys");
  frame.ifUsed(query, row, [&] {
    Scalar end = min(begin + blockKeys, (batch.getPosition(row) + 1) / ratio);
    b.when(begin < end, [&] {
      usesMatrixUnit() ? multiplyTiles(row, begin, end, take)
                       : multiplyPlainly(row, begin, end, take);
    });
  });
  Kernel kernel = frame.finish(
      "indexer",
      llvm::formatv("{0}_{1}_{2}x{3}x{4}", getFormat(query).str(),
                    getFormat(cache).str(), step.rows, heads, dim),
      {step.rows,
       divideCeilSigned(divideCeilSigned(step.context, ratio), blockKeys), 1},
      warps * b.target.warpSize);
  kernel.isAnchor = true;
  return kernel;
}

/// For each of a token's `lists`, a score of each run of `length` tokens.
static Operand getScores(Operation *op, StringRef role, const Step &step,
                         int64_t lists, int64_t length) {
  return getScratch(op, role,
                    {{Element::F32},
                     step.rows * lists,
                     divideCeilSigned(step.context, length)});
}

static std::vector<Kernel> buildForTokens(Operation *any,
                                          const std::optional<Choice> &,
                                          const KernelSetting &setting) {
  auto op = cast<IndexSelectOp>(any);
  int64_t ratio = op.getCache().getType().getRatio();
  Operand scores =
      getScores(op, ".scores", setting.extents.getStep(), 1, ratio);
  std::vector<Kernel> kernels;
  KernelFrame frame(setting, {op});
  auto addHeads = [&](Scalar row, Scalar key,
                      function_ref<Scalar(Scalar)> get) {
    KernelBuilder &b = frame.b;
    Values sum = b.repeat(
        getWidth(op.getWeights()), Value(b.real(0)),
        [&](Scalar head, ValueRange own) {
          return Values{fma(max(get(head), 0),
                            frame.get(op.getWeights()).readOne(row, head),
                            b.wrap(own[0]))};
        });
    frame.get(scores).write(row, key, b.wrap(sum[0]));
  };
  kernels.push_back(Scorer(frame, op.getQuery(), op.getCache(), op.getBatch())
                        .emit(addHeads));

  KernelFrame top(setting, {op});
  kernels.push_back(emitTopTokens(top, scores, op, 1, [&](Scalar row) {
    return (PagedBatch(top, op.getBatch()).getPosition(row) + 1) / ratio;
  }));
  return kernels;
}

static std::vector<Kernel> buildForBlocks(Operation *any,
                                          const std::optional<Choice> &,
                                          const KernelSetting &setting) {
  auto op = cast<BlockSelectOp>(any);
  const Step &step = setting.extents.getStep();
  int64_t heads = op.getHeads(), block = static_cast<int64_t>(op.getBlock());
  Operand products = getScores(op, ".products", step, heads, 1),
          scores = getScores(op, ".scores", step, heads, block);
  std::vector<Kernel> kernels;
  KernelFrame frame(setting, {op});
  auto keepHeads = [&](Scalar row, Scalar key,
                       function_ref<Scalar(Scalar)> get) {
    frame.b.repeat(heads, {}, [&](Scalar head, ValueRange) {
      frame.get(products).write(row * heads + head, key, get(head));
      return Values();
    });
  };
  kernels.push_back(Scorer(frame, op.getQuery(), op.getCache(), op.getBatch())
                        .emit(keepHeads));

  KernelFrame pool(setting, {op});
  auto findLargest = [&](Scalar row, Scalar place) {
    KernelBuilder &b = pool.b;
    b.step("Score the blocks");
    Scalar list = row * heads + place / scores.layout.columns,
           own = place % scores.layout.columns;
    Scalar position = PagedBatch(pool, op.getBatch()).getPosition(row);
    Values largest =
        b.loop(own * block, min((own + 1) * block, position + 1), 1,
               Value(b.real(-HUGE_VAL)), [&](Scalar key, ValueRange top) {
                 return Values{max(b.wrap(top[0]),
                                   pool.get(products).readOne(list, key))};
               });
    pool.get(scores).write(
        list, own,
        select(own + op.getLocalBlocks() < position / block + 1,
               b.wrap(largest[0]), HUGE_VAL));
  };
  kernels.push_back(finishByPlaces(pool, "blocks", step.rows,
                                   heads * scores.layout.columns, op,
                                   findLargest));

  KernelFrame top(setting, {op});
  kernels.push_back(emitTopTokens(top, scores, op, heads, [&](Scalar row) {
    return PagedBatch(top, op.getBatch()).getPosition(row) / block + 1;
  }));
  return kernels;
}

static std::string findObstacle(Operation *op) {
  auto blocks = dyn_cast<BlockSelectOp>(op);
  int64_t wanted =
      getWidth(op->getResult(0)) / (blocks ? blocks.getHeads() : 1);
  return wanted <= mostChosen
             ? ""
             : llvm::formatv("an indexer chooses {0} keys; the limit is {1}",
                             wanted, mostChosen)
                   .str();
}

ArrayRef<Mixer> rlx::getIndexers() {
  static constexpr Mixer all[] = {
      {IndexSelectOp::getOperationName(), buildForTokens, ::findObstacle},
      {BlockSelectOp::getOperationName(), buildForBlocks, ::findObstacle}};
  return all;
}
