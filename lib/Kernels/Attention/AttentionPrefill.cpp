//===- AttentionPrefill.cpp - Many queries, on the matrix unit ------------===//
// SPDX-License-Identifier: Apache-2.0

// A warp keeps the queries and sums of a fragment's rows in registers while
// tiles of keys and values pass through shared memory. So do its scores, for
// the online softmax, which thus needs to know no layout of a fragment.

#include "Attention.h"
#include "Kernels/Builder/NumberCodecs.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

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
/// Swizzled, with rows of 16-bit values.
struct Tile {
  Value address;
  int64_t rows, columns, rowBytes;
};

/// The shared memory of the main loop.
struct Workspace {
  Tile keys, values, weights;
  Matrix scores;
  /// For each warp, a diagonal matrix of the factors of its rows.
  Matrix diagonal;
};

/// The online softmax of a lane's row. Each lane has only its part of the
/// total.
struct RunningSoftmax {
  Scalar top, total;
};

class PrefillKernel {
public:
  explicit PrefillKernel(const Attention &a);
  AttentionLaunch emit();

private:
  Tile reserveTile(StringRef name, int64_t rows, int64_t columns);
  void stage(const Tile &tile, const Matrix &source, Scalar firstColumn,
             function_ref<Scalar(Scalar)> findRow);
  Value loadFragment(const Tile &tile, Scalar row, int64_t column,
                     bool isWeight = false, bool isByColumns = false) {
    auto type = b.getType<kernel::FragmentType>(
        getElementType(b.getContext(), element), /*isSum=*/false);
    return kernel::LoadFragmentOp::create(b, type, tile.address, row,
                                          b.integer(column), tile.rowBytes,
                                          isWeight, isByColumns);
  }
  Value getZeros() {
    return kernel::ZerosOp::create(
        b, b.getType<kernel::FragmentType>(b.getF32Type(), /*isSum=*/true));
  }
  /// A query beyond the sequence's repeats its last.
  Scalar getRow(Scalar slot) {
    return sequenceStart + min(firstQuery + slot, queries - 1);
  }
  Values loadQueries();
  Workspace reserveWorkspace();
  void findScores(const Workspace &shared, ValueRange queryFragments);
  Scalar weigh(const Workspace &shared, Scalar firstKey, Scalar position,
               RunningSoftmax &softmax);
  void addValues(const Workspace &shared, MutableArrayRef<Value> sums);
  void scaleRows(StringRef step, const Matrix &diagonal, Scalar factor,
                 MutableArrayRef<Value> sums);
  void finish(ValueRange sums);

  static constexpr int64_t warps = 4;
  const Attention &a;
  KernelBuilder &b;
  Element element;
  int64_t side, height, threads, queries, tilesPerSequence;
  Scalar head, sequenceStart, firstQuery;
  /// In the softmax, a few adjacent lanes share a row.
  int64_t lanesPerRow;
  Scalar ownSlot, ownPart;
  /// The keys of one turn of the main loop.
  int64_t tileKeys;
};
} // namespace

PrefillKernel::PrefillKernel(const Attention &a)
    : a(a), b(a.b), element(getFormat(a.op.getQuery()).element),
      side(b.target.getFragmentSize()), height(warps * side),
      threads(warps * b.target.warpSize), queries(a.batch.countQueries()),
      tilesPerSequence(llvm::divideCeilSigned(queries, height)),
      head(b.block(0) % a.heads),
      sequenceStart(b.block(0) / a.heads / tilesPerSequence * queries),
      // Those with the most keys start first.
      firstQuery(
          (tilesPerSequence - 1 - b.block(0) / a.heads % tilesPerSequence) *
          height),
      lanesPerRow(b.target.warpSize / side), ownSlot(b.thread() / lanesPerRow),
      ownPart(b.thread() % lanesPerRow),
      tileKeys(std::max(a.dim, a.valueDim) > 128 ? 16 : 32) {}

Tile PrefillKernel::reserveTile(StringRef name, int64_t rows, int64_t columns) {
  auto rowBytes = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(2 * columns));
  return {b.reserve(name, rows * rowBytes), rows, columns, rowBytes};
}

void PrefillKernel::stage(const Tile &tile, const Matrix &source,
                          Scalar firstColumn,
                          function_ref<Scalar(Scalar)> findRow) {
  int64_t pieces = tile.columns / 8;
  b.distribute(tile.rows * pieces, threads, [&](Scalar index) {
    Matrix::Piece piece = source.load(findRow(index / pieces),
                                      firstColumn + index % pieces * 8, 8);
    b.store(b.locateInTile(tile.address, index / pieces, index % pieces * 16,
                           tile.rowBytes),
            source.format.element == element
                ? piece.words
                : encode(b, source.decode(piece), element),
            16);
  });
}

/// A barrier must have passed since the last call.
void PrefillKernel::scaleRows(StringRef step, const Matrix &diagonal,
                              Scalar factor, MutableArrayRef<Value> sums) {
  b.when(ownPart == 0,
         [&] { diagonal.write(ownSlot, ownSlot % side, factor); });
  b.barrier();
  b.step(step);
  for (Value &sum : sums)
    sum = kernel::ScaleRowsOp::create(
        b, diagonal.locate(b.warp() * side, b.integer(0)), sum);
}

void PrefillKernel::finish(ValueRange sums) {
  int64_t chunk = getChunk(a.valueDim);
  for (int64_t start = 0; start < a.valueDim; start += chunk) {
    b.barrier();
    b.reservedBytes = 0;
    b.step("Stage O");
    // Eight more, so that the rows of a fragment fall in different banks.
    Matrix window =
        Matrix::reserve(b, "O", {{Element::F32}, height, chunk + 8});
    for (int64_t at = 0; at < chunk; at += side)
      kernel::StoreFragmentOp::create(
          b, window.locate(b.warp() * side, b.integer(at)),
          sums[(start + at) / side], 4 * window.columns);
    b.barrier();
    a.finish(
        {.threads = threads,
         .slots = height,
         .getRow =
             [&](Scalar slot) {
               return select(firstQuery + slot < queries, getRow(slot), -1);
             },
         .tile = (head * a.valueDim + start) / chunk,
         .tiles = countPrefillTiles(a.op),
         .isRagged = true},
        [&](RowSlice whole) {
          return readInPieces(whole, 8, [&](RowSlice place) {
            return window.read(place.slot, place.column % chunk, place.length);
          });
        });
  }
}

Values PrefillKernel::loadQueries() {
  b.step("Stage Q");
  Tile tile = reserveTile("Q", height, a.dim);
  stage(tile, a.getQueries(), head * a.dim,
        [&](Scalar slot) { return getRow(slot); });
  b.barrier();
  b.step("Q to registers");
  Values fragments;
  for (int64_t at = 0; at < a.dim; at += side)
    fragments.push_back(loadFragment(tile, b.warp() * side, at));
  b.barrier();
  b.reservedBytes = 0;
  return fragments;
}

Workspace PrefillKernel::reserveWorkspace() {
  Tile keys = reserveTile("K", tileKeys, a.dim),
       values = reserveTile("V", tileKeys, a.valueDim),
       weights = reserveTile("P", height, tileKeys);
  Matrix scores =
      Matrix::reserve(b, "S", {{Element::F32}, height, tileKeys + 4});
  b.step("Initialise");
  Matrix diagonal =
      Matrix::reserve(b, "row scales", {{Element::F32}, height, side});
  b.distribute(height * side, threads, [&](Scalar index) {
    diagonal.write(index / side, index % side, b.real(0));
  });
  return {keys, values, weights, scores, diagonal};
}

void PrefillKernel::findScores(const Workspace &shared,
                               ValueRange queryFragments) {
  b.step("S = Q K^T");
  for (int64_t key = 0; key < tileKeys; key += side) {
    Value products = getZeros();
    for (auto [index, query] : llvm::enumerate(queryFragments))
      products = kernel::MultiplyOp::create(
          b, query,
          loadFragment(shared.keys, b.integer(key),
                       static_cast<int64_t>(index) * side,
                       /*isWeight=*/true),
          products);
    kernel::StoreFragmentOp::create(
        b, shared.scores.locate(b.warp() * side, b.integer(key)), products,
        4 * shared.scores.columns);
  }
}

/// Turns the scores into weights. Returns what the sums so far are to be
/// multiplied by.
Scalar PrefillKernel::weigh(const Workspace &shared, Scalar firstKey,
                            Scalar position, RunningSoftmax &softmax) {
  b.step("Online softmax");
  int64_t share = tileKeys / lanesPerRow;
  Scalars own = shared.scores.read(ownSlot, ownPart * share, share);
  Scalar top = softmax.top;
  for (auto [index, score] : llvm::enumerate(own)) {
    Scalar key = firstKey + ownPart * share + index;
    score = select((key < position + 1) & (a.getFirstKey(position) < key + 1),
                   a.getScore(score), -HUGE_VAL);
    top = max(top, score);
  }
  top = b.reduceLanes(Reduction::Max, top, lanesPerRow);
  Scalar kept = exp(softmax.top - top);
  softmax = {top, softmax.total * kept};
  for (Scalar &score : own) {
    score = exp(score - top);
    softmax.total = softmax.total + score;
  }
  for (int64_t at = 0, length = std::min<int64_t>(share, 8); at < share;
       at += length)
    b.store(b.locateInTile(shared.weights.address, ownSlot,
                           (ownPart * share + at) * 2, shared.weights.rowBytes),
            encode(b, ArrayRef(own).slice(at, length), element), 2 * length);
  return kept;
}

void PrefillKernel::addValues(const Workspace &shared,
                              MutableArrayRef<Value> sums) {
  for (int64_t key = 0; key < tileKeys; key += side) {
    Value left = loadFragment(shared.weights, b.warp() * side, key);
    for (auto [index, sum] : llvm::enumerate(sums))
      sum = kernel::MultiplyOp::create(
          b, left,
          loadFragment(shared.values, b.integer(key),
                       static_cast<int64_t>(index) * side,
                       /*isWeight=*/true, /*isByColumns=*/true),
          sum);
  }
}

AttentionLaunch PrefillKernel::emit() {
  Values queryFragments = loadQueries();
  Workspace shared = reserveWorkspace();

  Scalar position = a.batch.getPosition(getRow(ownSlot));
  Scalar end = a.batch.getPosition(getRow(b.integer(height - 1))) + 1;
  // The loop carries the fragments of the sums, and then a top and a total.
  Values start(a.valueDim / side, getZeros());
  start.append({b.real(lowestScore), b.real(0)});
  auto takeKeys = [&](Scalar first, ValueRange carried) {
    Values sums(carried.drop_back(2));
    RunningSoftmax softmax{b.wrap(carried[sums.size()]),
                           b.wrap(carried.back())};
    auto findToken = [&](Scalar key) {
      return a.batch.findToken(sequenceStart, min(first + key, end - 1));
    };
    b.barrier();
    b.step("Stage K, V");
    stage(shared.keys, a.getKeys(), head / a.group * a.dim, findToken);
    stage(shared.values, a.getValues(), head / a.group * a.valueDim, findToken);
    b.barrier();
    findScores(shared, queryFragments);
    b.barrier();
    Scalar kept = weigh(shared, first, position, softmax);
    scaleRows("Rescale, O += P V", shared.diagonal, kept, sums);
    addValues(shared, sums);
    sums.append({softmax.top, softmax.total});
    return sums;
  };
  b.enterMainloop("tiles of keys");
  Values state =
      b.loop(a.getFirstKey(a.batch.getPosition(getRow(b.integer(0)))), end,
             tileKeys, start, takeKeys);

  b.enterEpilogue();
  b.barrier();
  b.step("Invert softmax sums");
  Scalar total =
      b.reduceLanes(Reduction::Sum, b.wrap(state.pop_back_val()), lanesPerRow);
  Scalar top = b.wrap(state.pop_back_val());
  scaleRows("Normalise", shared.diagonal, 1 / a.addSink(total, top, head),
            state);
  finish(state);
  return {{a.rows / queries * tilesPerSequence * a.heads, 1, 1}, threads};
}

AttentionLaunch rlx::emitPrefill(const Attention &a) {
  return PrefillKernel(a).emit();
}
