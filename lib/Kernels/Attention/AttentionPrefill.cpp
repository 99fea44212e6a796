//===- AttentionPrefill.cpp - Attention on the matrix unit ----------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A warp keeps the queries, scores and sums of a fragment's rows in registers,
// while tiles of keys and values pass through shared memory. Where there is
// room for two of each, the next ones are fetched while these are used.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Kernels/Tiles/BlockTiles.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;

static constexpr int64_t warps = 4;

/// The columns of a head that leave through shared memory at once.
static int64_t getChunk(int64_t valueDim) {
  int64_t chunk = std::min<int64_t>(valueDim, 128);
  while (valueDim % chunk != 0)
    chunk -= 16;
  return chunk;
}

int64_t rlx::countPrefillTiles(const Attention &a) {
  return a.heads * a.valueDim / getChunk(a.valueDim);
}

namespace {
/// The online softmax of each row, and the sums of each chunk of the head.
struct RunningSoftmax : RowSoftmax {
  explicit RunningSoftmax(ValueRange all)
      : RowSoftmax{all[0], all[1]}, sums(all.drop_front(2)) {}
  Values flatten() const {
    Values all{top, total};
    all.append(sums);
    return all;
  }

  Values sums;
};

class PrefillKernel {
public:
  PrefillKernel(const Attention &a, QueryTile queries)
      : a(a), b(a.b), tiles(b, a.getElement(), warps * b.target.warpSize),
        side(tiles.side), height(warps * side), chunk(getChunk(a.valueDim)),
        tileKeys(std::max(a.dim, a.valueDim) > 128 ? 16 : 32),
        head(b.block(0) % a.heads), queries(queries) {}

  void emit();

private:
  /// A slot beyond the tile's queries repeats the last.
  Scalar getRow(Scalar slot) {
    return queries.firstRow + min(slot, queries.count - 1);
  }

  Value loadQueries();
  Value findScores(Value queryTile, Value keys, Scalar firstKey,
                   Value positions);
  void addValues(Value scores, Value values, RunningSoftmax &softmax);
  void finish(RunningSoftmax softmax);

  const Attention &a;
  KernelBuilder &b;
  BlockTiles tiles;
  int64_t side, height, chunk;
  /// The keys of one turn of the main loop.
  int64_t tileKeys;
  Scalar head;
  QueryTile queries;
};
} // namespace

Value PrefillKernel::loadQueries() {
  b.step("Stage Q");
  Value tile = tiles.reserve("Q", height, a.dim).getStage(b, b.integer(0));
  tiles.stage(tile, a.getQueries(), head * a.dim,
              [&](Scalar slot) { return getRow(slot); });
  tiles.commit();
  tiles.wait();
  b.step("Q to registers");
  Value loaded =
      tiles.loadInput(tile, side, a.dim, b.warp() * side, b.integer(0));
  // So that the keys can take its place.
  b.barrier();
  return loaded;
}

Value PrefillKernel::findScores(Value queryTile, Value keys, Scalar firstKey,
                                Value positions) {
  b.step("S = Q K^T");
  Value products = tiles.multiply(queryTile, keys, b.integer(0), b.integer(0),
                                  tiles.getZeros(side, tileKeys));
  b.step("Online softmax");
  return mapTiles(
      b, {products, positions}, [&](Scalar, Scalar column, ArrayRef<Scalar> x) {
        Scalar key = firstKey + column, position = x[1].toBits();
        return select((key < position + 1) &
                          (a.getFirstKey(position) < key + 1),
                      a.getScore(x[0], head, position - key), -HUGE_VAL);
      });
}

void PrefillKernel::addValues(Value scores, Value values,
                              RunningSoftmax &softmax) {
  Value input = tiles.toInput(softmax.weigh(b, scores));
  b.step("Rescale, O += P V");
  for (auto [index, sums] : llvm::enumerate(softmax.sums)) {
    sums = kernel::ScaleTileOp::create(b, sums, softmax.kept);
    sums = tiles.multiply(input, values, b.integer(0),
                          b.integer(static_cast<int64_t>(index) * chunk), sums,
                          /*isTransposed=*/true);
  }
}

void PrefillKernel::finish(RunningSoftmax softmax) {
  b.step("Normalise");
  Value factors = mapTiles(b, {softmax.total, softmax.top},
                           [&](Scalar, Scalar, ArrayRef<Scalar> x) {
                             return 1 / a.addSink(x[0], x[1], head);
                           });
  for (Value &sums : softmax.sums)
    sums = kernel::ScaleTileOp::create(b, sums, factors);

  for (auto [index, sums] : llvm::enumerate(softmax.sums)) {
    tiles.wait();
    b.step("Stage O");
    Matrix window = tiles.reserveWindow("O", height, chunk);
    tiles.store(sums, window, b.warp() * side, b.integer(0));
    b.barrier();
    a.finish({.threads = tiles.threads,
              .slots = height,
              .getRow =
                  [&](Scalar slot) {
                    return select(slot < queries.count, getRow(slot), -1);
                  },
              .tile = head * (a.valueDim / chunk) + index,
              .tiles = countPrefillTiles(a),
              .isRagged = true},
             [&](RowSlice whole) {
               return readInPieces(whole, 8, [&](RowSlice place) {
                 return window.read(place.slot, place.column % chunk,
                                    place.length);
               });
             });
  }
}

void PrefillKernel::emit() {
  Value queryTile = loadQueries();
  // Opaque fragments need the room for their way through shared memory.
  int64_t stages = b.target.hasOpaqueFragments() ? 1 : 2;
  TileRing keys = tiles.reserve("K", tileKeys, a.dim, stages);
  TileRing values = tiles.reserve("V", tileKeys, a.valueDim, stages);

  b.step("Find the keys");
  Scalar begin = a.getFirstKey(a.batch.getPosition(queries.firstRow));
  Scalar end = a.batch.getPosition(getRow(b.integer(height - 1))) + 1;
  Scalar turns = (end - begin + (tileKeys - 1)) / tileKeys;
  auto fetch = [&](Scalar turn) {
    b.step("Stage K, V");
    auto findToken = [&](Scalar key) {
      return a.batch.findToken(queries.firstRow,
                               min(begin + turn * tileKeys + key, end - 1));
    };
    tiles.stage(keys.getStage(b, turn), a.getKeys(), head / a.group * a.dim,
                findToken);
    tiles.stage(values.getStage(b, turn), a.getValues(),
                head / a.group * a.valueDim, findToken);
    tiles.commit();
  };
  if (stages > 1)
    fetch(b.integer(0));

  // The bits of an i32 each.
  Value positions = mapTiles(
      b, tiles.fillRows(side, 0), [&](Scalar row, Scalar, ArrayRef<Scalar>) {
        return a.batch.getPosition(getRow(b.warp() * side + row)).fromBits();
      });
  Values start{tiles.fillRows(side, lowestScore), tiles.fillRows(side, 0)};
  start.append(a.valueDim / chunk, tiles.getZeros(side, chunk));

  b.enterMainloop("tiles of keys");
  RunningSoftmax softmax(b.loop(
      b.integer(0), turns, 1, start, [&](Scalar turn, ValueRange carried) {
        tiles.wait();
        if (stages > 1) {
          b.when(turn + 1 < turns, [&] { fetch(turn + 1); });
        } else {
          fetch(turn);
          tiles.wait();
        }
        RunningSoftmax running(carried);
        Value scores = findScores(queryTile, keys.getStage(b, turn),
                                  begin + turn * tileKeys, positions);
        addValues(scores, values.getStage(b, turn), running);
        return running.flatten();
      }));
  b.enterEpilogue();
  finish(softmax);
}

AttentionLaunch rlx::emitPrefill(const Attention &a) {
  KernelBuilder &b = a.b;
  int64_t height = warps * b.target.getFragmentSize();
  // Those with the most keys start first.
  int64_t tiles = a.batch.countQueryTiles(height);
  a.batch.withQueryTile(tiles - 1 - b.block(0) / a.heads, height,
                        [&](QueryTile tile) { PrefillKernel(a, tile).emit(); });
  return {{tiles * a.heads, 1, 1}, warps * b.target.warpSize};
}
