//===- AttentionPrefill.cpp - Attention on the matrix unit ----------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A warp keeps the queries, scores and sums of a fragment's rows in registers,
// while tiles of keys and values pass through shared memory. Where there is
// room for two of each, the next ones are fetched while these are used.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Tiles/TileBuilder.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using kernel::TileLayout;
using Values = KernelBuilder::Values;

static constexpr int64_t warps = 4;

/// The columns of a head that leave through shared memory at once.
static int64_t getChunk(int64_t valueDim) {
  int64_t chunk = std::min<int64_t>(valueDim, 128);
  while (valueDim % chunk != 0)
    chunk -= 16;
  return chunk;
}

int64_t rlx::countPrefillTiles(AttentionOp op) {
  return getWidth(op) / getChunk(op.getCache().getType().getValueDim());
}

namespace {
/// The online softmax of each row, and the sums of each chunk of the head.
struct RunningSoftmax {
  explicit RunningSoftmax(ValueRange all)
      : top(all[0]), total(all[1]), sums(all.drop_front(2)) {}
  Values flatten() const {
    Values all{top, total};
    all.append(sums);
    return all;
  }

  Value top, total;
  Values sums;
};

class PrefillKernel {
public:
  PrefillKernel(const Attention &a, QueryTile queries)
      : a(a), b(a.b), element(getFormat(a.op.getQuery()).element),
        type(getElementType(b.getContext(), element)),
        side(b.target.getFragmentSize()), height(warps * side),
        threads(warps * b.target.warpSize), chunk(getChunk(a.valueDim)),
        tileKeys(std::max(a.dim, a.valueDim) > 128 ? 16 : 32),
        head(b.block(0) % a.heads), queries(queries) {}

  void emit();

private:
  /// A slot beyond the tile's queries repeats the last.
  Scalar getRow(Scalar slot) {
    return queries.firstRow + min(slot, queries.count - 1);
  }
  kernel::RegisterTileType getTile(int64_t rows, int64_t columns,
                                   TileLayout layout) {
    return b.getType<kernel::RegisterTileType>(
        rows, columns, layout == TileLayout::Sums ? b.getF32Type() : type,
        layout);
  }
  Value getZeros(int64_t columns) {
    return kernel::FillOp::create(b, getTile(side, columns, TileLayout::Sums),
                                  b.real(0));
  }
  Value fillRows(double number) {
    return kernel::FillOp::create(b, b.getType<kernel::RowValuesType>(side),
                                  b.real(number));
  }

  void stage(Value tile, const Matrix &source, Scalar firstColumn,
             function_ref<Scalar(Scalar)> findRow);
  void commitStages();
  void waitForStages();
  Value loadQueries();
  Value findScores(Value queryTile, Value keys, Scalar firstKey,
                   Value positions);
  void addValues(Value scores, Value values, RunningSoftmax &softmax);
  void finish(RunningSoftmax softmax);

  const Attention &a;
  KernelBuilder &b;
  Element element;
  Type type;
  int64_t side, height, threads, chunk;
  /// The keys of one turn of the main loop.
  int64_t tileKeys;
  Scalar head;
  QueryTile queries;
};
} // namespace

void PrefillKernel::stage(Value tile, const Matrix &source, Scalar firstColumn,
                          function_ref<Scalar(Scalar)> findRow) {
  auto shape = cast<kernel::SharedTileType>(tile.getType());
  int64_t pieces = shape.getColumns() / 8;
  bool isAsStaged = source.format.element == element;
  b.distribute(shape.getRows() * pieces, threads, [&](Scalar index) {
    Scalar row = findRow(index / pieces), column = index % pieces * 8;
    Value target = kernel::LocateOp::create(
        b, LLVM::LLVMPointerType::get(b.getContext(), kernel::sharedSpace),
        tile, index / pieces, column);
    if (isAsStaged && b.target.hasAsyncCopy()) {
      kernel::CopyOp::create(b, target,
                             source.locate(row, firstColumn + column),
                             b.integer(0) == 0);
      return;
    }
    Matrix::Piece piece = source.load(row, firstColumn + column, 8);
    b.store(target,
            isAsStaged ? piece.words : encode(b, source.decode(piece), element),
            16);
  });
}

void PrefillKernel::commitStages() {
  if (b.target.hasAsyncCopy())
    kernel::CommitOp::create(b);
}

void PrefillKernel::waitForStages() {
  if (b.target.hasAsyncCopy())
    kernel::WaitOp::create(b, 0);
  b.barrier();
}

Value PrefillKernel::loadQueries() {
  b.step("Stage Q");
  Value tile =
      TileRing::reserve(b, "Q", height, a.dim, type).getStage(b, b.integer(0));
  stage(tile, a.getQueries(), head * a.dim,
        [&](Scalar slot) { return getRow(slot); });
  commitStages();
  waitForStages();
  b.step("Q to registers");
  Value loaded =
      kernel::LoadTileOp::create(b, getTile(side, a.dim, TileLayout::Input),
                                 tile, b.warp() * side, b.integer(0));
  // So that the keys can take its place.
  b.barrier();
  return loaded;
}

Value PrefillKernel::findScores(Value queryTile, Value keys, Scalar firstKey,
                                Value positions) {
  b.step("S = Q K^T");
  Value keyTile = kernel::LoadTileOp::create(
      b, getTile(tileKeys, a.dim, TileLayout::Weight), keys, b.integer(0),
      b.integer(0));
  Value products = kernel::MultiplyTilesOp::create(b, queryTile, keyTile,
                                                   getZeros(tileKeys));
  b.step("Online softmax");
  return mapTiles(b, {products, positions},
                  [&](Scalar, Scalar column, ArrayRef<Scalar> x) {
                    Scalar key = firstKey + column, position = x[1].toBits();
                    return select((key < position + 1) &
                                      (a.getFirstKey(position) < key + 1),
                                  a.getScore(x[0]), -HUGE_VAL);
                  });
}

void PrefillKernel::addValues(Value scores, Value values,
                              RunningSoftmax &softmax) {
  auto larger = [](Scalar, Scalar, ArrayRef<Scalar> x) {
    return max(x[0], x[1]);
  };
  auto weigh = [](Scalar, Scalar, ArrayRef<Scalar> x) {
    return exp(x[0] - x[1]);
  };
  Value top =
      mapTiles(b, {softmax.top, reduceRows(b, Reduction::Max, scores)}, larger);
  Value kept = mapTiles(b, {softmax.top, top}, weigh);
  Value weights = mapTiles(b, {scores, top}, weigh);
  softmax.top = top;
  softmax.total = mapTiles(
      b, {softmax.total, kept, reduceRows(b, Reduction::Sum, weights)},
      [](Scalar, Scalar, ArrayRef<Scalar> x) { return fma(x[0], x[1], x[2]); });
  Value input = kernel::ConvertTileOp::create(
      b, getTile(side, tileKeys, TileLayout::Input), weights);

  b.step("Rescale, O += P V");
  for (auto [index, sums] : llvm::enumerate(softmax.sums)) {
    sums = kernel::ScaleTileOp::create(b, sums, kept);
    Value valueTile = kernel::LoadTileOp::create(
        b, getTile(chunk, tileKeys, TileLayout::Weight), values, b.integer(0),
        b.integer(static_cast<int64_t>(index) * chunk), /*transposed=*/true);
    sums = kernel::MultiplyTilesOp::create(b, input, valueTile, sums);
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
    waitForStages();
    b.step("Stage O");
    // Eight more, so that the rows of a fragment fall in different banks.
    Matrix window =
        Matrix::reserve(b, "O", {{Element::F32}, height, chunk + 8});
    kernel::StoreTileOp::create(b, sums,
                                window.locate(b.warp() * side, b.integer(0)),
                                4 * window.columns);
    b.barrier();
    a.finish({.threads = threads,
              .slots = height,
              .getRow =
                  [&](Scalar slot) {
                    return select(slot < queries.count, getRow(slot), -1);
                  },
              .tile = head * (a.valueDim / chunk) + index,
              .tiles = countPrefillTiles(a.op),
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
  TileRing keys = TileRing::reserve(b, "K", tileKeys, a.dim, type, stages);
  TileRing values =
      TileRing::reserve(b, "V", tileKeys, a.valueDim, type, stages);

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
    stage(keys.getStage(b, turn), a.getKeys(), head / a.group * a.dim,
          findToken);
    stage(values.getStage(b, turn), a.getValues(), head / a.group * a.valueDim,
          findToken);
    commitStages();
  };
  if (stages > 1)
    fetch(b.integer(0));

  // The bits of an i32 each.
  Value positions =
      mapTiles(b, fillRows(0), [&](Scalar row, Scalar, ArrayRef<Scalar>) {
        return a.batch.getPosition(getRow(b.warp() * side + row)).fromBits();
      });
  Values start{fillRows(lowestScore), fillRows(0)};
  start.append(a.valueDim / chunk, getZeros(chunk));

  b.enterMainloop("tiles of keys");
  RunningSoftmax softmax(b.loop(
      b.integer(0), turns, 1, start, [&](Scalar turn, ValueRange carried) {
        waitForStages();
        if (stages > 1) {
          b.when(turn + 1 < turns, [&] { fetch(turn + 1); });
        } else {
          fetch(turn);
          waitForStages();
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
