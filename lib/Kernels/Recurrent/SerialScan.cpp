//===- SerialScan.cpp - A recurrence, one token after another -------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A team of lanes keeps a few columns of a head's state in registers, from the
// first token of a sequence to its last. So the state is read and written once.
//
//===----------------------------------------------------------------------===//

#include "Recurrence.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

static constexpr int64_t threads = 128;

namespace {
/// What a lane needs of one token.
struct Token {
  Scalars queries, keys, logDecays, values;
  Scalar rate;
};

class SerialKernel {
public:
  SerialKernel(const Recurrence &r, int64_t wanted);
  Kernel emit();

private:
  /// The first key of one of the lane's pieces. It may lie beyond the head.
  Scalar getKey(int64_t index) const { return (member + index * team) * piece; }
  Scalar getSafeKey(int64_t index) const {
    return min(getKey(index), r.keyDim - piece);
  }
  Scalar sumOverTeam(Scalar term) {
    return r.isByValues
               ? b.reduceLanes(Reduction::Sum, term, team)
               : b.reduceLanes(Reduction::Sum, term, b.target.warpSize, teams);
  }
  /// Visits each run of the lane's state that is adjacent in memory, with its
  /// first column and the places of its elements.
  void forEachRun(
      function_ref<void(int64_t piece, Scalar column, ArrayRef<int64_t> places)>
          visit);
  Token load(Scalar row);
  Scalars advance(const Token &token, MutableArrayRef<Scalar> state);
  void scan(QueryTile rows);

  const Recurrence &r;
  KernelBuilder &b;
  /// The adjacent keys in one load; the lanes that share some values, and how
  /// many such teams a warp has.
  int64_t piece, team, teams;
  /// A lane has so many pieces of keys for so many values.
  int64_t pieces, width;
  int64_t units, blocks;
  Scalar member, unit, head, firstValue;
};
} // namespace

static int64_t sizeTeam(int64_t wanted, int64_t keyDim, int64_t piece) {
  constexpr int64_t mostKeys = 32;
  auto roundUp = [](int64_t count) {
    return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(count));
  };
  return std::min(std::max(wanted, roundUp(divideCeilSigned(keyDim, mostKeys))),
                  roundUp(keyDim / piece));
}

// Neighbouring lanes take neighbouring elements of the state, however it lies.
SerialKernel::SerialKernel(const Recurrence &r, int64_t wanted)
    : r(r), b(r.b), piece(std::gcd<int64_t>(r.keyDim, r.isByValues ? 4 : 8)),
      team(sizeTeam(wanted, r.keyDim, piece)), teams(b.target.warpSize / team),
      pieces(divideCeilSigned(r.keyDim, team * piece)),
      width(std::gcd<int64_t>(r.valueDim, pieces * piece <= 16 ? 4 : 2)),
      units(r.heads * r.valueDim / width),
      blocks(divideCeilSigned(units * team, threads)),
      member(r.isByValues ? b.lane() % team : b.lane() / teams),
      unit(b.block(0) % blocks * (threads / team) + b.warp() * teams +
           (r.isByValues ? b.lane() / team : b.lane() % teams)),
      head(min(unit, units - 1) * width / r.valueDim),
      firstValue(min(unit, units - 1) * width % r.valueDim) {}

void SerialKernel::forEachRun(
    function_ref<void(int64_t, Scalar, ArrayRef<int64_t>)> visit) {
  for (int64_t index = 0; index < pieces; ++index) {
    for (int64_t run = 0; run < (r.isByValues ? width : piece); ++run) {
      SmallVector<int64_t> places;
      for (int64_t at = 0; at < (r.isByValues ? piece : width); ++at)
        places.push_back(r.isByValues ? (index * piece + at) * width + run
                                      : (index * piece + run) * width + at);
      visit(index,
            r.isByValues ? r.locate(head, getSafeKey(index), firstValue + run)
                         : r.locate(head, getSafeKey(index) + run, firstValue),
            places);
    }
  }
}

Token SerialKernel::load(Scalar row) {
  Token token{.values = r.frame.get(r.value).read(
                  row, head * r.valueDim + firstValue, width),
              .rate = r.getRate(row, head)};
  for (int64_t index = 0; index < pieces; ++index) {
    for (auto [source, own] :
         {std::pair(r.query, &token.queries), {r.key, &token.keys}})
      for (Scalar x : r.frame.get(source).read(
               row, r.getKeyColumn(head) + getSafeKey(index), piece))
        own->push_back((index + 1) * team * piece <= r.keyDim
                           ? x
                           : select(getKey(index) < r.keyDim, x, 0));
    token.logDecays.append(r.getLogDecays(row, head, getSafeKey(index), piece));
  }
  return token;
}

/// Returns the token's results.
Scalars SerialKernel::advance(const Token &token,
                              MutableArrayRef<Scalar> state) {
  auto dot = [&](ArrayRef<Scalar> vector, ArrayRef<Scalar> other,
                 size_t stride) {
    Scalar sum = b.real(0);
    for (auto [index, x] : llvm::enumerate(vector))
      sum = fma(x, other[index * stride], sum);
    return sumOverTeam(sum);
  };
  auto findSquares = [&](ArrayRef<Scalar> vector) {
    return r.isDelta ? dot(vector, vector, 1) : b.real(1);
  };
  Scalar keyFactor = r.getKeyFactor(findSquares(token.keys)),
         queryFactor = r.getQueryFactor(findSquares(token.queries));
  for (auto [index, element] : llvm::enumerate(state))
    element = element * exp(token.logDecays[index / width]);

  Scalars results;
  for (auto [index, value] : llvm::enumerate(token.values)) {
    MutableArrayRef<Scalar> column = state.drop_front(index);
    Scalar error =
        r.isDelta ? value - dot(token.keys, column, width) * keyFactor : value;
    Scalar written = error * (token.rate * keyFactor);
    for (auto [row, key] : llvm::enumerate(token.keys))
      column[row * width] = fma(key, written, column[row * width]);
    results.push_back(r.addSkip(dot(token.queries, column, width) * queryFactor,
                                value, head));
  }
  return results;
}

void SerialKernel::scan(QueryTile rows) {
  b.step("Load the state");
  Values start(pieces * piece * width);
  forEachRun([&](int64_t, Scalar column, ArrayRef<int64_t> places) {
    for (auto [place, element] :
         llvm::zip_equal(places, r.batch.readState(r.state, rows.firstRow,
                                                   column, std::ssize(places))))
      start[place] = element;
  });

  // A small state leaves registers to load several tokens at once.
  int64_t ahead = std::clamp<int64_t>(
      32 / std::ssize(start), 1, std::min<int64_t>(r.batch.countLongest(), 4));
  Scalar end = rows.firstRow + rows.count;
  b.enterMainloop("tokens");
  Values last = b.loop(
      rows.firstRow, end, ahead, start, [&](Scalar first, ValueRange carried) {
        b.step("Load the token");
        std::vector<Token> tokens;
        for (int64_t index = 0; index < ahead; ++index)
          tokens.push_back(
              load(index == 0 ? first : min(first + index, end - 1)));
        b.step("Advance the state");
        Values state(carried);
        for (auto [index, token] : llvm::enumerate(tokens)) {
          auto take = [&] {
            Scalars next = b.wrapAll(state);
            Scalars results = advance(token, next);
            b.when((member == 0) & (unit < units), [&] {
              r.frame.get(r.result).write(
                  first + index, head * r.valueDim + firstValue, results);
            });
            return llvm::to_vector_of<Value>(next);
          };
          state =
              index == 0 ? take() : b.when(first + index < end, state, take);
        }
        return state;
      });

  b.enterEpilogue();
  b.step("Store the state");
  forEachRun([&](int64_t index, Scalar column, ArrayRef<int64_t> places) {
    b.when((unit < units) & (getKey(index) < r.keyDim), [&] {
      r.batch.writeState(r.state, rows.firstRow, column,
                         llvm::map_to_vector(places, [&](int64_t place) {
                           return b.wrap(last[place]);
                         }));
    });
  });
}

Kernel SerialKernel::emit() {
  r.batch.withSequence(b.block(0) / blocks,
                       [&](QueryTile rows) { scan(rows); });
  return r.finish("scan", {r.batch.countSequences() * blocks, 1, 1}, threads);
}

Kernel rlx::emitSerialScan(const Recurrence &r, int64_t team) {
  return SerialKernel(r, team).emit();
}
