//===- ChunkPreparation.cpp - What the tokens of a chunk do to each other -===//
// SPDX-License-Identifier: Apache-2.0
//
// This is the part of a chunked scan that needs no state, and so runs for all
// chunks at once. The algebra is that of Mamba-2 (Dao and Gu, 2024) and of
// Gated Delta Networks (Yang et al., 2024).
//
//===----------------------------------------------------------------------===//

#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Tiles/BlockTiles.h"
#include "Recurrence.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

namespace {
class Preparation {
public:
  Preparation(const Recurrence &r, const ChunkShape &shape, BlockTiles &tiles,
              Scalar head, QueryTile chunk);
  void emit();

private:
  /// The columns of `terms`.
  enum Term : uint8_t { QueryFactor, KeyFactor, Rate, Count = 4 };

  /// A token beyond the chunk repeats the last.
  Scalar getRow(Scalar token) const {
    return chunk.firstRow + min(token, chunk.count - 1);
  }
  Scalar getTerm(Scalar token, Term term) const {
    return terms.readOne(token, b.integer(term));
  }
  Scalars readEight(Value tile, Scalar token, Scalar column);
  /// The decay from one token to a later one, unless the products have it.
  Scalar getDecay(Scalar from, Scalar to) const;
  void sumDecays();
  void findTerms();
  void multiplyPlainly();
  void multiplyWithDecays();
  void storeSquare(const Operand &table,
                   function_ref<Scalar(Scalar, Scalar)> getEntry);
  void solve();
  void storeFactors();
  void storeDecayed();

  const Recurrence &r;
  KernelBuilder &b;
  BlockTiles &tiles;
  ChunkTables tables;
  int64_t tokens;
  Scalar head;
  QueryTile chunk;
  Value queries, keys;
  /// The logarithm of the decay from the chunk's start, for each token.
  Matrix logs, terms;
  /// The products of each query, and of each key, with each key.
  Matrix ofQueries, ofKeys;
};
} // namespace

Preparation::Preparation(const Recurrence &r, const ChunkShape &shape,
                         BlockTiles &tiles, Scalar head, QueryTile chunk)
    : r(r), b(r.b), tiles(tiles), tables(r, shape), tokens(shape.tokens),
      head(head), chunk(chunk),
      queries(tiles.reserve("Q", tokens, r.keyDim).getStage(b, b.integer(0))),
      keys(tiles.reserve("K", tokens, r.keyDim).getStage(b, b.integer(0))),
      logs(Matrix::reserve(
          b, "log decays",
          {{Element::F32}, tokens, r.decaysByChannel ? r.keyDim : 1})),
      terms(Matrix::reserve(b, "norms and rates",
                            {{Element::F32}, tokens, Count})),
      ofQueries(tiles.reserveWindow("Q K^T", tokens, tokens)),
      ofKeys(r.isDelta ? tiles.reserveWindow("K K^T", tokens, tokens)
                       : ofQueries) {}

Scalars Preparation::readEight(Value tile, Scalar token, Scalar column) {
  Scalars words = b.load(tiles.locate(tile, token, column), 16), values;
  for (int64_t index = 0; index < 8; ++index)
    values.push_back(decodeFloat(b, words, index, tiles.element));
  return values;
}

Scalar Preparation::getDecay(Scalar from, Scalar to) const {
  Scalar zero = b.integer(0);
  return r.decaysByChannel
             ? b.real(1)
             : exp(logs.readOne(to, zero) - logs.readOne(from, zero));
}

void Preparation::sumDecays() {
  b.step("Find the decays");
  int64_t length = std::min<int64_t>(logs.columns, 4),
          runs = logs.columns / length;
  b.distribute(tokens * runs, tiles.threads, [&](Scalar index) {
    Scalar token = index / runs, first = index % runs * length;
    Scalars own = r.getLogDecays(getRow(token), head, first, length);
    for (Scalar &log : own)
      log = select(token < chunk.count, log, 0);
    logs.write(token, first, own);
  });
  tiles.wait();
  b.step("Sum the decays");
  b.distribute(logs.columns, tiles.threads, [&](Scalar column) {
    b.unroll(tokens, 8, Value(b.real(0)), [&](Scalar token, ValueRange sum) {
      Scalar next = b.wrap(sum[0]) + logs.readOne(token, column);
      logs.write(token, column, next);
      return Values{next};
    });
  });
}

void Preparation::findTerms() {
  b.step("Find norms and rates");
  b.distribute(tokens, tiles.threads, [&](Scalar token) {
    Values squares =
        b.repeat(r.isDelta ? r.keyDim / 8 : 0, Values(2, b.real(0)),
                 [&](Scalar piece, ValueRange sums) {
                   Values next(sums);
                   for (auto [tile, sum] :
                        llvm::zip_equal(std::array{queries, keys}, next))
                     for (Scalar x : readEight(tile, token, piece * 8))
                       sum = fma(x, x, b.wrap(sum));
                   return next;
                 });
    terms.write(token, b.integer(0),
                {r.getQueryFactor(b.wrap(squares[0])),
                 r.getKeyFactor(b.wrap(squares[1])),
                 r.getRate(getRow(token), head), b.real(0)});
  });
  b.barrier();
}

void Preparation::multiplyPlainly() {
  b.step("Multiply");
  Scalar zero = b.integer(0), first = b.warp() * tiles.side;
  auto multiply = [&](Value tile, const Matrix &window) {
    Value input = tiles.loadInput(tile, tiles.side, r.keyDim, first, zero);
    tiles.store(tiles.multiply(input, keys, zero, zero,
                               tiles.getZeros(tiles.side, tokens)),
                window, first, zero);
  };
  multiply(queries, ofQueries);
  if (r.isDelta)
    multiply(keys, ofKeys);
}

/// To scale queries and keys apart by their decays could overflow, so each term
/// gets its own. The rows are folded, to make the triangle of pairs a
/// rectangle.
void Preparation::multiplyWithDecays() {
  b.step("Multiply with decays");
  b.distribute(tokens / 2 * (tokens + 1), tiles.threads, [&](Scalar index) {
    Scalar row = index / (tokens + 1), column = index % (tokens + 1);
    Scalar isFolded = row < column;
    Scalar to = select(isFolded, tokens - 1 - row, row),
           from = select(isFolded, tokens - column, column);
    Values sums = b.repeat(
        r.keyDim / 8, Values(2, b.real(0)), [&](Scalar piece, ValueRange own) {
          Scalars next = b.wrapAll(own);
          for (auto [query, key, earlier, late, early] :
               llvm::zip_equal(readEight(queries, to, piece * 8),
                               readEight(keys, to, piece * 8),
                               readEight(keys, from, piece * 8),
                               logs.read(to, piece * 8, 8),
                               logs.read(from, piece * 8, 8))) {
            Scalar decayed = earlier * exp(late - early);
            next = {fma(query, decayed, next[0]), fma(key, decayed, next[1])};
          }
          return llvm::to_vector_of<Value>(next);
        });
    ofQueries.write(to, from, b.wrap(sums[0]));
    ofKeys.write(to, from, b.wrap(sums[1]));
  });
}

/// Stores a lower triangle, with zeros above it.
void Preparation::storeSquare(const Operand &table,
                              function_ref<Scalar(Scalar, Scalar)> getEntry) {
  int64_t runs = tokens / 8;
  b.distribute(tokens * runs, tiles.threads, [&](Scalar index) {
    Scalar to = index / runs, first = index % runs * 8;
    Scalars entries;
    for (int64_t at = 0; at < 8; ++at)
      entries.push_back(select(to < first + at, b.real(0),
                               getEntry(to, min(first + at, to))));
    b.when(to < chunk.count, [&] {
      r.frame.get(table).write(chunk.firstRow + to, head * tokens + first,
                               entries);
    });
  });
}

/// Each token's error depends on what the earlier ones wrote. A thread solves
/// that for one column, by forward substitution, into `ofQueries`.
void Preparation::solve() {
  b.step("Scale K K^T");
  b.distribute(tokens * tokens, tiles.threads, [&](Scalar index) {
    Scalar to = index / tokens, from = index % tokens;
    b.when(from < to, [&] {
      ofKeys.write(to, from,
                   ofKeys.readOne(to, from) * getDecay(from, to) *
                       getTerm(to, KeyFactor) * getTerm(from, KeyFactor));
    });
  });
  b.barrier();
  b.step("Solve the triangle");
  b.distribute(tokens, tiles.threads, [&](Scalar column) {
    ofQueries.write(column, column, getTerm(column, Rate));
    b.loop(column + 1, b.integer(tokens), 1, {}, [&](Scalar to, ValueRange) {
      Values sum = b.loop(column, to, 1, Value(b.real(0)),
                          [&](Scalar from, ValueRange own) -> Values {
                            return {fma(ofKeys.readOne(to, from),
                                        ofQueries.readOne(from, column),
                                        b.wrap(own[0]))};
                          });
      ofQueries.write(to, column, 0 - getTerm(to, Rate) * b.wrap(sum[0]));
      return Values();
    });
  });
  b.barrier();
  b.step("Store the writes");
  storeSquare(tables.writes, [&](Scalar to, Scalar from) {
    return ofQueries.readOne(to, from);
  });
}

void Preparation::storeFactors() {
  b.step("Store the factors");
  b.distribute(tokens, tiles.threads, [&](Scalar token) {
    Scalar zero = b.integer(0), last = b.integer(tokens - 1);
    auto getWhole = [&](Scalar until) {
      return r.decaysByChannel ? b.real(1) : exp(logs.readOne(until, zero));
    };
    Scalar key = getTerm(token, KeyFactor);
    Scalar rate = r.isDelta ? b.real(1) : getTerm(token, Rate);
    b.when(token < chunk.count, [&] {
      r.frame.get(tables.factors)
          .write(chunk.firstRow + token, head * int64_t{ChunkTables::Count},
                 {getWhole(token) * getTerm(token, QueryFactor),
                  getWhole(token) * key, getDecay(token, last) * key * rate,
                  getWhole(last)});
    });
  });
}

void Preparation::storeDecayed() {
  b.step("Store decayed Q, K");
  int64_t runs = r.keyDim / 8;
  b.distribute(tokens * runs, tiles.threads, [&](Scalar index) {
    Scalar token = index / runs, first = index % runs * 8;
    Scalars ownQueries = readEight(queries, token, first),
            ownKeys = readEight(keys, token, first), lateKeys = ownKeys,
            totals = logs.read(b.integer(tokens - 1), first, 8);
    for (auto [at, log] : llvm::enumerate(logs.read(token, first, 8))) {
      ownQueries[at] = ownQueries[at] * exp(log);
      ownKeys[at] = ownKeys[at] * exp(log);
      lateKeys[at] = lateKeys[at] * exp(totals[at] - log);
      totals[at] = exp(totals[at]);
    }
    auto put = [&](const Operand &table, ArrayRef<Scalar> values) {
      r.frame.get(table).write(chunk.firstRow + token, head * r.keyDim + first,
                               values);
    };
    b.when(token < chunk.count, [&] {
      put(tables.queries, ownQueries);
      put(tables.keys, ownKeys);
      put(tables.lateKeys, lateKeys);
    });
    b.when(token == 0, [&] { put(tables.decays, totals); });
  });
}

void Preparation::emit() {
  b.step("Stage Q, K");
  for (auto [tile, source] : {std::pair(queries, r.query), {keys, r.key}})
    tiles.stage(tile, r.frame.get(source), r.getKeyColumn(head),
                [&](Scalar token) { return getRow(token); });
  tiles.commit();
  sumDecays();
  findTerms();
  r.decaysByChannel ? multiplyWithDecays() : multiplyPlainly();
  b.barrier();

  b.step("Store the reads");
  storeSquare(tables.reads, [&](Scalar to, Scalar from) {
    Scalar rate = r.isDelta ? b.real(1) : getTerm(from, Rate);
    return ofQueries.readOne(to, from) * getDecay(from, to) *
           getTerm(to, QueryFactor) * getTerm(from, KeyFactor) * rate;
  });
  storeFactors();
  if (r.decaysByChannel)
    storeDecayed();
  if (r.isDelta)
    solve();
  // The block may go on to another chunk.
  b.barrier();
}

Kernel rlx::emitChunkPreparation(const Recurrence &r, const ChunkShape &shape) {
  const TargetInfo &target = r.b.target;
  BlockTiles tiles(r.b, getFormat(r.query).element,
                   r.decaysByChannel ? 128
                                     : shape.tokens / target.getFragmentSize() *
                                           target.warpSize);
  r.batch.forEachQueryTile(r.heads, shape.tokens, {},
                           [&](Scalar head, QueryTile chunk, ValueRange) {
                             Preparation(r, shape, tiles, head, chunk).emit();
                             return Values();
                           });
  return r.finish("chunks", {r.batch.countBlocks(r.heads, shape.tokens), 1, 1},
                  tiles.threads);
}
