//===- GatheredMma.cpp - Gathered attention on the matrix unit ------------===//
// SPDX-License-Identifier: Apache-2.0
//
// The heads are the rows of the products, so a key is read once for all of
// them. A key is too long for one warp. Each has a quarter of the queries'
// columns, and the warps add up their scores. Each then sums a quarter of the
// values' columns.
//
//===----------------------------------------------------------------------===//

#include "GatheredAttention.h"
#include "Kernels/Tiles/BlockTiles.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

static constexpr int64_t warps = GatheredShape::warps;

namespace {
class GatheredKernel {
public:
  GatheredKernel(KernelFrame &frame, const GatheredAttention &a,
                 const GatheredShape &shape, int64_t splits, Scalar row,
                 Scalar tile);
  void emit(const std::optional<PartialSoftmax> &partials);

private:
  /// The first of `run` columns that is the warp's `index`th, out of `width`.
  /// It may lie beyond them.
  Scalar getColumn(int64_t index, int64_t run, int64_t width) const {
    return (b.warp() * divideCeilSigned(width, warps * run) + index) * run;
  }
  /// Adds the product with some columns of a tile of keys or values.
  Value multiply(Value input, Value tile, Scalar column, Value sums,
                 bool isTransposed) {
    return tiles.multiply(input, tile, column / shape.panel * shape.keys,
                          column % shape.panel, sums, isTransposed);
  }
  TileRing reservePanels(StringRef name, int64_t width) {
    return tiles.reserve(name, width / shape.panel * shape.keys, shape.panel,
                         shape.stages);
  }
  Values loadQueries();
  void fetch(Scalar turn);
  Value findScores(ValueRange queries, Scalar turn);
  void finish(const RowSoftmax &softmax, ValueRange sums,
              const std::optional<PartialSoftmax> &partials);

  KernelFrame &frame;
  KernelBuilder &b;
  const GatheredAttention &a;
  const GatheredShape &shape;
  BlockTiles tiles;
  int64_t splits, dim, valueDim;
  Scalar row, group, firstHead, lastHead, begin, end;
  TileRing keys, values;
};
} // namespace

static int64_t countHeadTiles(const GatheredAttention &a,
                              const GatheredShape &shape) {
  return divideCeilSigned(a.heads / a.groups, shape.heads);
}

GatheredKernel::GatheredKernel(KernelFrame &frame, const GatheredAttention &a,
                               const GatheredShape &shape, int64_t splits,
                               Scalar row, Scalar tile)
    : frame(frame), b(frame.b), a(a), shape(shape),
      tiles(b, a.workload.activation.element, warps * b.target.warpSize),
      splits(splits), dim(a.workload.headDims[0]),
      valueDim(a.workload.headDims[1]), row(row),
      group(tile / countHeadTiles(a, shape)),
      firstHead(group * (a.heads / a.groups) +
                tile % countHeadTiles(a, shape) * shape.heads),
      lastHead((group + 1) * (a.heads / a.groups) - 1), begin(b.integer(0)),
      end(a.countKeys(frame, row)), keys(reservePanels("K", dim)),
      values(a.workload.hasOwnValues ? reservePanels("V", valueDim) : keys) {
  if (splits == 1)
    return;
  Scalar share =
      (end + (splits * shape.keys - 1)) / (splits * shape.keys) * shape.keys;
  begin = min(b.block(1) * share, end);
  end = min(begin + share, end);
}

Values GatheredKernel::loadQueries() {
  b.step("Load the queries");
  Values queries;
  for (int64_t index = 0; index < divideCeilSigned(dim, warps * 16); ++index) {
    Scalar first = getColumn(index, 16, dim);
    queries.push_back(tiles.toInput(mapTiles(
        b, tiles.getZeros(shape.heads, 16),
        [&](Scalar head, Scalar column, ArrayRef<Scalar>) {
          return select(first < dim,
                        a.readQuery(frame, row, min(firstHead + head, lastHead),
                                    min(first, dim - 16) + column),
                        0);
        })));
  }
  return queries;
}

/// The same few threads copy all panels of a key, and so find it only once.
void GatheredKernel::fetch(Scalar turn) {
  b.step("Stage the keys");
  int64_t pieces = shape.panel / 8;
  auto stage = [&](const TileRing &ring, const Matrix &source, int64_t width) {
    b.distribute(shape.keys * pieces, tiles.threads, [&](Scalar index) {
      Scalar key = index / pieces, column = index % pieces * 8;
      Scalar wanted = begin + turn * shape.keys + key;
      Matrix own = source.getRest(min(wanted, end - 1), b.integer(0));
      for (int64_t panel = 0; panel < width / shape.panel; ++panel)
        tiles.copy(tiles.locate(ring.getStage(b, turn),
                                key + panel * shape.keys, column),
                   own, b.integer(0), column + panel * shape.panel,
                   tiles.element);
    });
  };
  stage(keys, a.getKeys(frame, row, group), dim);
  if (a.workload.hasOwnValues)
    stage(values, a.getValues(frame, row, group), valueDim);
  tiles.commit();
}

Value GatheredKernel::findScores(ValueRange queries, Scalar turn) {
  b.step("S = Q K^T");
  Value zeros = tiles.getZeros(shape.heads, shape.keys), products = zeros;
  for (auto [index, query] : llvm::enumerate(queries))
    products =
        multiply(query, keys.getStage(b, turn),
                 min(getColumn(static_cast<int64_t>(index), 16, dim), dim - 16),
                 products, /*isTransposed=*/false);
  b.step("Share partial sums");
  Matrix window = tiles.reserveWindow("S", warps * shape.heads, shape.keys);
  tiles.store(products, window, b.warp() * shape.heads, b.integer(0));
  b.barrier();

  b.step("Online softmax");
  return mapTiles(b, zeros, [&](Scalar head, Scalar key, ArrayRef<Scalar>) {
    Scalar sum = window.readOne(head, key);
    for (int64_t warp = 1; warp < warps; ++warp)
      sum = sum + window.readOne(head + warp * shape.heads, key);
    Scalar index = begin + turn * shape.keys + key;
    return select((index < end) &
                      a.isSeen(frame, row, group, min(index, end - 1)),
                  sum * a.scale, -HUGE_VAL);
  });
}

void GatheredKernel::finish(const RowSoftmax &softmax, ValueRange sums,
                            const std::optional<PartialSoftmax> &partials) {
  Scalar zero = b.integer(0), own = row * splits + b.block(1);
  Matrix window = tiles.reserveWindow("O", warps * shape.heads, shape.valueRun);
  auto share = [&](Value tile) {
    tiles.wait();
    b.step("Stage O");
    tiles.store(tile, window, b.warp() * shape.heads, zero);
    b.barrier();
    b.step("Store the result");
  };
  b.step("Normalise");
  Value factors =
      mapTiles(b, {softmax.total, softmax.top},
               [&](Scalar head, Scalar, ArrayRef<Scalar> x) {
                 return partials ? b.real(1)
                                 : 1 / addSink(frame, a.sinks, x[0], x[1],
                                               min(firstHead + head, lastHead));
               });
  Values scaled = llvm::map_to_vector(sums, [&](Value run) -> Value {
    return partials ? run : gpu::ScaleTileOp::create(b, run, factors);
  });
  if (partials) {
    share(mapTiles(
        b, {tiles.getZeros(shape.heads, 16), softmax.top, softmax.total},
        [](Scalar, Scalar column, ArrayRef<Scalar> x) {
          return select(column == 0, x[1], x[2]);
        }));
    b.when(b.thread() < min(lastHead + 1 - firstHead, shape.heads), [&] {
      partials->statistics.write(own, (firstHead + b.thread()) * 2,
                                 window.read(b.thread(), zero, 2));
    });
  }
  int64_t runs = shape.valueRun / 8;
  for (auto [index, tile] : llvm::enumerate(scaled)) {
    share(tile);
    b.repeat(divideCeilSigned(shape.heads * runs, b.target.warpSize), {},
             [&](Scalar round, ValueRange) {
               Scalar place = round * b.target.warpSize + b.lane();
               Scalar head = place / runs, within = place % runs * 8;
               Scalar column = getColumn(static_cast<int64_t>(index),
                                         shape.valueRun, valueDim) +
                               within;
               b.when((head < shape.heads) & (firstHead + head < lastHead + 1) &
                          (column < valueDim),
                      [&] {
                        (partials ? partials->sums : frame.get(a.result))
                            .write(partials ? own : row,
                                   (firstHead + head) * valueDim + column,
                                   window.read(b.warp() * shape.heads + head,
                                               within, 8));
                      });
               return Values();
             });
  }
}

void GatheredKernel::emit(const std::optional<PartialSoftmax> &partials) {
  Scalar turns = (end - begin + (shape.keys - 1)) / shape.keys;
  if (shape.stages > 1)
    b.when(0 < turns, [&] { fetch(b.integer(0)); });
  Values queries = loadQueries();
  Values start{tiles.fillRows(shape.heads, lowestScore),
               tiles.fillRows(shape.heads, 0)};
  start.append(divideCeilSigned(valueDim, warps * shape.valueRun),
               tiles.getZeros(shape.heads, shape.valueRun));

  b.enterMainloop("tiles of keys");
  Values state = b.loop(
      b.integer(0), turns, 1, start, [&](Scalar turn, ValueRange carried) {
        tiles.awaitTurn(turn, turns, shape.stages,
                        [&](Scalar own) { fetch(own); });
        RowSoftmax softmax{carried[0], carried[1]};
        Value weights =
            tiles.toInput(softmax.weigh(b, findScores(queries, turn)));
        b.step("Rescale, O += P V");
        Values next{softmax.top, softmax.total};
        for (auto [index, sums] : llvm::enumerate(carried.drop_front(2))) {
          Scalar column =
              getColumn(static_cast<int64_t>(index), shape.valueRun, valueDim);
          next.push_back(
              multiply(weights, values.getStage(b, turn),
                       min(column, valueDim - shape.valueRun),
                       gpu::ScaleTileOp::create(b, sums, softmax.kept),
                       /*isTransposed=*/true));
        }
        return next;
      });
  b.enterEpilogue();
  finish({state[0], state[1]}, ArrayRef(state).drop_front(2), partials);
}

AttentionLaunch
rlx::emitGatheredMma(KernelFrame &frame, const GatheredAttention &a,
                     const GatheredShape &shape, int64_t splits,
                     const std::optional<PartialSoftmax> &partials) {
  KernelBuilder &b = frame.b;
  int64_t tiles = a.groups * countHeadTiles(a, shape);
  b.step("Find the keys");
  frame.ifUsed(a.op->getResult(0), b.block(0) / tiles, [&] {
    GatheredKernel(frame, a, shape, splits, b.block(0) / tiles,
                   b.block(0) % tiles)
        .emit(partials);
  });
  return {{frame.extents.getStep().rows * tiles, splits, 1},
          warps * b.target.warpSize};
}
