//===- ChunkPass.cpp - The state, from chunk to chunk ---------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A warp keeps the transposed state of a fragment's rows of values in its
// accumulators. Every product then takes its first operand from registers, and
// its second from tiles that all warps share.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Tiles/BlockTiles.h"
#include "Recurrence.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

namespace {
class PassKernel {
public:
  PassKernel(const Recurrence &r, const ChunkShape &shape, QueryTile rows);
  void emit();

private:
  /// A token beyond the sequence repeats the last.
  Scalar getRow(Scalar turn, Scalar token) const {
    return rows.firstRow + min(turn * tokens + token, rows.count - 1);
  }
  /// The stage of a ring of plain matrices.
  Matrix getStage(Value ring, MatrixLayout layout, Scalar turn) const {
    return {
        b, layout,
        b.advance(ring, turn % shape.stages, layout.getParts()[0].getBytes())};
  }
  Matrix getValues(Scalar turn) const {
    return getStage(values, valueLayout, turn);
  }
  Scalar getFactor(Scalar turn, Scalar token, ChunkTables::Factor which) const {
    return getStage(factors, factorLayout, turn)
        .readOne(token, b.integer(which));
  }
  Scalar getFirstOfWarp() const { return b.warp() * tiles.side; }

  void fetch(Scalar turn);
  Values loadState();
  /// The products of the state with a chunk's queries or keys.
  Value recall(ValueRange state, const TileRing &ring, Scalar turn);
  Value findWrites(ValueRange state, Scalar turn);
  Values update(ValueRange state, Value written, Scalar turn);
  void storeResults(Value sums, Scalar turn);
  void storeState(ValueRange state);

  const Recurrence &r;
  KernelBuilder &b;
  const ChunkShape &shape;
  ChunkTables tables;
  BlockTiles tiles;
  QueryTile rows;
  /// Of a chunk, and the values of a block.
  int64_t tokens, width;
  Scalar head, firstValue;
  TileRing queries, keys, lateKeys, reads, writes;
  MatrixLayout valueLayout, factorLayout;
  Value values, factors;
  Matrix window;
};
} // namespace

static int64_t countBlocks(const Recurrence &r, const ChunkShape &shape) {
  return r.heads * r.valueDim / (shape.warps * r.b.target.getFragmentSize());
}

PassKernel::PassKernel(const Recurrence &r, const ChunkShape &shape,
                       QueryTile rows)
    : r(r), b(r.b), shape(shape), tables(r, shape),
      tiles(b, getFormat(r.query).element, shape.warps * b.target.warpSize),
      rows(rows), tokens(shape.tokens), width(shape.warps * tiles.side),
      head(b.block(0) % countBlocks(r, shape) * width / r.valueDim),
      firstValue(b.block(0) % countBlocks(r, shape) * width % r.valueDim),
      queries(tiles.reserve("Q", tokens, r.keyDim, shape.stages)),
      keys(tiles.reserve("K", tokens, r.keyDim, shape.stages)),
      lateKeys(r.decaysByChannel
                   ? tiles.reserve("late K", tokens, r.keyDim, shape.stages)
                   : keys),
      reads(tiles.reserve("reads", tokens, tokens, shape.stages)),
      writes(r.isDelta ? tiles.reserve("writes", tokens, tokens, shape.stages)
                       : reads),
      valueLayout{{tiles.element}, tokens, width},
      factorLayout{{Element::F32}, tokens, ChunkTables::Count},
      values(b.reserve("V", shape.stages * 2 * tokens * width, shape.stages)),
      factors(b.reserve("factors", shape.stages * 16 * tokens, shape.stages)),
      window(tiles.reserveWindow("output tile", width,
                                 std::max(tokens, shape.keyRun))) {}

void PassKernel::fetch(Scalar turn) {
  b.step("Stage the chunk");
  auto stage = [&](const TileRing &ring, const Matrix &source, Scalar column) {
    tiles.stage(ring.getStage(b, turn), source, column,
                [&](Scalar token) { return getRow(turn, token); });
  };
  if (r.decaysByChannel) {
    stage(queries, r.frame.get(tables.queries), head * r.keyDim);
    stage(keys, r.frame.get(tables.keys), head * r.keyDim);
    stage(lateKeys, r.frame.get(tables.lateKeys), head * r.keyDim);
  } else {
    stage(queries, r.frame.get(r.query), r.getKeyColumn(head));
    stage(keys, r.frame.get(r.key), r.getKeyColumn(head));
  }
  stage(reads, r.frame.get(tables.reads), head * tokens);
  if (r.isDelta)
    stage(writes, r.frame.get(tables.writes), head * tokens);
  b.distribute(tokens * width / 8, tiles.threads, [&](Scalar index) {
    Scalar token = index / (width / 8), column = index % (width / 8) * 8;
    tiles.copy(getValues(turn).locate(token, column), r.frame.get(r.value),
               getRow(turn, token), head * r.valueDim + firstValue + column,
               tiles.element);
  });
  b.distribute(tokens, tiles.threads, [&](Scalar token) {
    tiles.copy(
        getStage(factors, factorLayout, turn).locate(token, b.integer(0)),
        r.frame.get(tables.factors), getRow(turn, token),
        head * factorLayout.columns, Element::F32);
  });
  tiles.commit();
}

Values PassKernel::loadState() {
  b.step("Load the state");
  Values state;
  for (int64_t first = 0; first < r.keyDim; first += shape.keyRun)
    state.push_back(
        mapTiles(b, tiles.getZeros(tiles.side, shape.keyRun),
                 [&](Scalar value, Scalar key, ArrayRef<Scalar>) {
                   return r.batch.readState(
                       r.state, rows.firstRow,
                       r.locate(head, key + first,
                                firstValue + getFirstOfWarp() + value),
                       1)[0];
                 }));
  return state;
}

Value PassKernel::recall(ValueRange state, const TileRing &ring, Scalar turn) {
  Value sums = tiles.getZeros(tiles.side, tokens);
  for (auto [index, run] : llvm::enumerate(state))
    sums = tiles.multiply(run, ring.getStage(b, turn), b.integer(0),
                          b.integer(static_cast<int64_t>(index) * shape.keyRun),
                          sums);
  return sums;
}

Value PassKernel::findWrites(ValueRange state, Scalar turn) {
  b.step("Find the writes");
  Value zeros = tiles.getZeros(tiles.side, tokens);
  Value errors = mapTiles(
      b, r.isDelta ? recall(state, keys, turn) : zeros,
      [&](Scalar value, Scalar token, ArrayRef<Scalar> x) {
        Scalar own = getValues(turn).readOne(token, getFirstOfWarp() + value);
        return r.isDelta
                   ? own - x[0] * getFactor(turn, token, ChunkTables::OfKey)
                   : own;
      });
  return r.isDelta
             ? tiles.multiply(tiles.toInput(errors), writes.getStage(b, turn),
                              b.integer(0), b.integer(0), zeros)
             : errors;
}

Values PassKernel::update(ValueRange state, Value written, Scalar turn) {
  b.step("Update the state");
  Value input = tiles.toInput(
      mapTiles(b, written, [&](Scalar, Scalar token, ArrayRef<Scalar> x) {
        return select(turn * tokens + token < rows.count,
                      x[0] * getFactor(turn, token, ChunkTables::OfWrite), 0);
      }));
  Scalar zero = b.integer(0);
  Value kept = mapTiles(b, tiles.fillRows(tiles.side, 0),
                        [&](Scalar, Scalar, ArrayRef<Scalar>) {
                          return getFactor(turn, zero, ChunkTables::OfState);
                        });
  Values next;
  for (Value run : state) {
    int64_t first = std::ssize(next) * shape.keyRun;
    if (r.decaysByChannel)
      run = mapTiles(b, run, [&](Scalar, Scalar key, ArrayRef<Scalar> x) {
        return x[0] *
               r.frame.get(tables.decays)
                   .readOne(getRow(turn, zero), head * r.keyDim + key + first);
      });
    else
      run = gpu::ScaleTileOp::create(b, run, kept);
    next.push_back(tiles.multiply(input, lateKeys.getStage(b, turn), zero,
                                  b.integer(first), run,
                                  /*isTransposed=*/true));
  }
  return next;
}

void PassKernel::storeResults(Value sums, Scalar turn) {
  b.step("Stage the result");
  tiles.store(sums, window, getFirstOfWarp(), b.integer(0));
  b.barrier();
  b.step("Store the result");
  b.distribute(tokens * width / 8, tiles.threads, [&](Scalar index) {
    Scalar token = index % tokens, first = index / tokens * 8;
    Scalars results = getValues(turn).read(token, first, 8);
    for (auto [at, own] : llvm::enumerate(results))
      own = r.addSkip(window.readOne(first + at, token), own, head);
    b.when(turn * tokens + token < rows.count, [&] {
      r.frame.get(r.result).write(
          getRow(turn, token), head * r.valueDim + firstValue + first, results);
    });
  });
}

void PassKernel::storeState(ValueRange state) {
  for (auto [index, run] : llvm::enumerate(state)) {
    tiles.wait();
    b.step("Stage the state");
    tiles.store(run, window, getFirstOfWarp(), b.integer(0));
    b.barrier();
    b.step("Store the state");
    b.distribute(width * shape.keyRun / 4, tiles.threads, [&](Scalar place) {
      int64_t runs = (r.isByValues ? shape.keyRun : width) / 4;
      Scalar value = place / runs, key = place % runs * 4;
      if (!r.isByValues)
        std::swap(value, key);
      Scalars elements;
      for (int64_t at = 0; at < 4; ++at)
        elements.push_back(r.isByValues ? window.readOne(value, key + at)
                                        : window.readOne(value + at, key));
      r.batch.writeState(
          r.state, rows.firstRow,
          r.locate(head, key + index * shape.keyRun, firstValue + value),
          elements);
    });
  }
}

void PassKernel::emit() {
  Scalar turns = (rows.count + (tokens - 1)) / tokens;
  if (shape.stages > 1)
    fetch(b.integer(0));
  Values first = loadState();
  b.enterMainloop("chunks");
  Values last =
      b.loop(b.integer(0), turns, 1, first, [&](Scalar turn, ValueRange state) {
        tiles.awaitTurn(turn, turns, shape.stages,
                        [&](Scalar own) { fetch(own); });
        b.step("Round the state");
        auto rounded = llvm::map_to_vector(
            state, [&](Value run) { return tiles.toInput(run); });
        Value written = findWrites(rounded, turn);
        b.step("Read the state");
        Value sums = mapTiles(b, recall(rounded, queries, turn),
                              [&](Scalar, Scalar token, ArrayRef<Scalar> x) {
                                return x[0] * getFactor(turn, token,
                                                        ChunkTables::OfQuery);
                              });
        sums = tiles.multiply(tiles.toInput(written), reads.getStage(b, turn),
                              b.integer(0), b.integer(0), sums);
        storeResults(sums, turn);
        return update(state, written, turn);
      });
  b.enterEpilogue();
  storeState(last);
}

Kernel rlx::emitChunkPass(const Recurrence &r, const ChunkShape &shape) {
  int64_t blocks = countBlocks(r, shape);
  r.batch.withSequence(r.b.block(0) / blocks, [&](QueryTile rows) {
    PassKernel(r, shape, rows).emit();
  });
  return r.finish("pass", {r.batch.countSequences() * blocks, 1, 1},
                  shape.warps * r.b.target.warpSize);
}
